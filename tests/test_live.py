"""The same model follows its table, and reads no more of it than it must."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.sql import table as sql
from tests import backends
from tests.tables import labelled

START = labelled(A=[1.0, 2.0], B=[8.0, 9.0])
STATES = {
    "insert": pl.concat([START, labelled(A=[6.0])]),
    "update": labelled(A=[1.0, 4.5], B=[8.0, 9.0]),
    "new class": pl.concat([START, labelled(C=[5.0])]),
    "delete": START,
    "new column": START.with_columns(z=pl.Series(list("uvvv"))),
}


def assert_follows(model, write):
    for name, state in {"start": START, **STATES}.items():
        write(state)
        row = {"x": 5, "z": "u"} if "z" in state.columns else {"x": 5}
        assert model.predict_proba(row) == approx(NaiveBayes(state, "y").predict_proba(row)), name


def test_a_database_table(database):
    model = NaiveBayes(database.connection, "y", table="live")
    assert_follows(model, lambda state: database.load(state, "live"))


@pytest.mark.parametrize("name", ["duckdb", "sqlite", "postgresql", "mysql", "mariadb"])
def test_each_statement_shows_in_the_next_answer(name, request):
    database = request.getfixturevalue(f"{name}_engine")
    table = database.load(START)
    model = NaiveBayes(database.connection, "y", table=table)
    first = model.predict_proba({"x": 5})
    database.run(f"INSERT INTO {table} VALUES (5, 'C')")
    assert model.predict({"x": 5}) == "C"
    database.run(f"UPDATE {table} SET y = 'D' WHERE y = 'C'")
    assert model.predict({"x": 5}) == "D"
    database.run(f"DELETE FROM {table} WHERE y = 'D'")
    assert model.predict_proba({"x": 5}) == first


def test_a_duckdb_relation(duckdb_engine):
    duckdb_engine.load(START, "live")
    model = NaiveBayes(duckdb_engine.connection.table("live").filter("x > 0"), "y")
    assert set(model.predict_proba({"x": 5})) == {"A", "B"}
    duckdb_engine.run("INSERT INTO live VALUES (5, 'it''s')")
    assert model.predict({"x": 5}) == "it's"


@pytest.mark.parametrize("suffix", ["duckdb", "sqlite", "db"])
@pytest.mark.parametrize("kind", [backends.DuckDB, backends.SQLite])
def test_a_database_file(tmp_path, kind, suffix):
    path = tmp_path / f"a b?.{suffix if suffix == 'db' else kind.name}"

    def write(state):
        engine = kind(path)
        engine.load(state, "only_table")
        engine.connection.close()

    assert_follows(NaiveBayes(path, "y"), write)


WRITERS = {
    "a[1].parquet": pl.DataFrame.write_parquet,
    "a[1].csv": pl.DataFrame.write_csv,
    "a[1].jsonl": pl.DataFrame.write_ndjson,
    "a[1].arrow": pl.DataFrame.write_ipc,
    "a.arrows": pl.DataFrame.write_ipc_stream,
    "a.xlsx": pl.DataFrame.write_excel,
    "a.csv.gz": lambda state, path: state.to_pandas().to_csv(path, index=False),
    "delta": lambda state, path: state.write_delta(
        path, mode="overwrite", delta_write_options={"schema_mode": "overwrite"}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_replaced_file(tmp_path, name):
    assert_follows(
        NaiveBayes(tmp_path / name, "y"), lambda state: WRITERS[name](state, tmp_path / name)
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_scan_that_the_user_holds(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    getattr(START, f"write_{suffix}")(path)
    scan = getattr(pl, f"scan_{suffix}")(path)
    scan.collect()
    assert_follows(NaiveBayes(scan, "y"), lambda state: getattr(state, f"write_{suffix}")(path))


@pytest.mark.parametrize("source", ["glob", "folder", "scan"])
def test_a_file_added_to_a_glob(tmp_path, source):
    START.write_parquet(tmp_path / "1.parquet")
    pattern = str(tmp_path / "*.parquet")
    model = NaiveBayes(
        {"glob": pattern, "folder": tmp_path, "scan": pl.scan_parquet(pattern)}[source], "y"
    )
    assert set(model.predict_proba({"x": 5})) == {"A", "B"}
    labelled(C=[5.0]).write_parquet(tmp_path / "2.parquet")
    assert model.predict({"x": 5}) == "C"


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow],
)
def test_a_function(convert):
    held = []
    assert_follows(NaiveBayes(lambda: convert(held[-1]), "y"), held.append)


def test_frames_changed_in_place():
    frame, pandas = START.clone(), START.to_pandas()
    models = [NaiveBayes(frame, "y"), NaiveBayes(pandas, "y")]
    assert [len(model.predict_proba({"x": 5})) for model in models] == [2, 2]
    frame.extend(labelled(C=[5.0]))
    pandas.loc[len(pandas)] = [5.0, "C"]
    assert [model.predict({"x": 5}) for model in models] == ["C", "C"]


def test_the_constructor_reads_nothing_and_no_call_leaves_anything(tmp_path):
    NaiveBayes(lambda: pytest.fail("read too early"), "y")
    model = NaiveBayes(tmp_path / "later.csv", "y")
    before = pickle.dumps(model)
    START.write_csv(tmp_path / "later.csv")
    assert model.predict({"x": 1}) == "A"
    assert pickle.dumps(model) == before


def test_each_call_aggregates_again(engine, statements):
    model = engine.model(START)
    model.predict({"x": 1})
    first = statements()
    model.predict({"x": 1})
    assert len(statements()) == len(first) > 0


def test_unasked_columns_are_not_read(engine, statements):
    def run_for(table, row):
        if engine.name == "polars":
            NaiveBayes(table, "y").predict(row)
        else:
            NaiveBayes(engine.connection, "y", table=engine.load(table, "live")).predict(row)
        return statements()

    # polars' plans show aliases, so only a comparison can tell that a column is absent.
    wide = START.with_columns(other=pl.lit("u"))
    unasked = run_for(wide, {"x": 1})
    assert unasked == run_for(START, {"x": 1})
    assert unasked != run_for(wide, {"x": 1, "other": "u"})


def test_an_unasked_column_of_a_file_is_not_read(tmp_path):
    path = tmp_path / "t.parquet"
    START.with_columns(damaged=pl.lit("u")).write_parquet(path)
    chunk = pq.read_metadata(path).row_group(0).column(2)
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert NaiveBayes(path, "y").predict({"x": 1}) == "A"
    with pytest.raises(LazyNBError, match="Cannot read"):
        NaiveBayes(path, "y").predict({"x": 1, "damaged": "u"})


def test_an_unasked_column_is_never_computed():
    def explode(_):
        raise AssertionError("computed")

    plan = START.lazy().with_columns(z=pl.col("x").map_batches(explode, pl.Float64))
    assert NaiveBayes(plan, "y").predict({"x": 1}) == "A"
    relation = duckdb.connect().sql(
        "SELECT range AS x, range > 4 AS y, error('computed')::INT AS z FROM range(9)"
    )
    assert NaiveBayes(relation, "y").predict({"x": 8}) is True


def test_what_comes_back_does_not_grow(database, monkeypatch):
    sizes, fetch = [], sql.Session.fetch

    def measured(*arguments):
        result = fetch(*arguments)
        sizes[-1] += result.height * result.width
        return result

    monkeypatch.setattr(sql.Session, "fetch", measured)
    for rows in (60, 6_000):
        n = np.arange(rows)
        words = [f"w{i} w{i // 2} common" for i in n]
        frame = pl.DataFrame(
            {"c": n.astype(str), "x": n / rows, "m": words, "b": words, "y": n % 3}
        )
        model = database.model(frame, kinds={"m": "multinomial", "b": "bernoulli"})
        sizes.append(0)
        model.predict({"c": "7", "x": 0.5, "m": "w7 common", "b": "w7"})
    assert 0 < sizes[1] <= sizes[0]


def test_a_file_replaced_during_a_call_is_read_again(tmp_path, monkeypatch):
    from lazynb.engines.polars import table as polars

    path, count = tmp_path / "t.parquet", polars.count_rows
    START.write_parquet(path)
    replacements = [STATES["new class"]]

    def count_then_replace(*arguments, **options):
        for state in replacements[-1:]:
            state.write_parquet(tmp_path / "next")
            (tmp_path / "next").replace(path)
            del replacements[-1]
        return count(*arguments, **options)

    monkeypatch.setattr(polars, "count_rows", count_then_replace)
    assert NaiveBayes(path, "y").predict({"x": 5}) == "C"
    replacements += [START] * 9
    with pytest.raises(LazyNBError, match="changed while"):
        NaiveBayes(path, "y").predict({"x": 5})
