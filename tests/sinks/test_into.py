"""`classify(into=)`, as it is on every database."""

import itertools
import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.polars import spool
from lazynb.engines.sql.table import Selection
from lazynb.sinks import destination
from lazynb.sources.opening import Source, load_rows, open_table
from lazynb.tasks.output_columns import OutputColumns
from tests.backends import backticked

TRAIN = pl.DataFrame({"x": ["a", "a", "b", "b", "a", "b"], "y": ["p", "p", "q", "q", "q", "p"]})
ROWS = pl.DataFrame({"id": [1, 2, 3], "x": ["a", "b", "a"]})
_numbers = itertools.count()


def new_name():
    return f"scored{next(_numbers)}"


def read(database, table):
    return load_rows(Source(database.connection, Selection(table)), []).frame()


def ids(database, table):
    return sorted(number for (number,) in database.run(f"SELECT id FROM {table}"))


def is_there(database, table):
    try:
        read(database, table)
    except LazyNBError as error:
        assert "has no table" in str(error)
        return False
    return True


def stored(database, frame):
    """The name of a real table, where `load` may make a view."""
    if database.name != "spark":
        return database.load(frame)
    database.frame(frame).write.saveAsTable(name := new_name())
    return name


def made(database, columns):
    """An empty table."""
    ending = {"clickhouse": "ENGINE = MergeTree ORDER BY tuple()", "spark": "USING parquet"}
    database.run(f"CREATE TABLE {(name := new_name())} ({columns}) {ending.get(database.name, '')}")
    return name


def only_where_it_replaces(database):
    if database.name == "spark":
        pytest.skip("Spark cannot replace a table of plain files at once")


def test_the_table_is_what_classify_returns(database, tmp_path):
    nb, name, rows = database.model(TRAIN), new_name(), database.load(ROWS)
    options = {"top": 2, "reasons": 1, "probabilities": True, "strict": True, "table": rows}
    summary = tmp_path / "run.json"
    assert nb.classify(database.connection, into=name, summary=summary, **options) == 3
    expected = nb.classify(database.connection, **options)
    assert_frame_equal(read(database, name), expected, check_row_order=False, check_exact=True)
    assert json.loads(summary.read_text())["rows"] == 3


def test_rows_from_a_file_go_to_the_models_database_and_a_snapshots_to_the_rows(database, tmp_path):
    nb, name = database.model(TRAIN), new_name()
    ROWS.write_csv(tmp_path / "rows.csv")
    assert nb.classify(tmp_path / "rows.csv", into=name, mode="append") == 3
    snapshot, rows = NaiveBayes(TRAIN, "y").snapshot(), database.load(ROWS[["x", "id"]][:2])
    assert snapshot.classify(database.connection, table=rows, into=name, mode="append") == 2
    assert ids(database, name) == [1, 1, 2, 2, 3]


def test_replace_keeps_a_view(database):
    only_where_it_replaces(database)
    nb, name = database.model(TRAIN), new_name()
    nb.classify(ROWS, into=name, mode="replace")
    database.run(f"CREATE VIEW {name}_view AS SELECT * FROM {name}")
    assert nb.classify(ROWS[1:], into=name, mode="replace") == 2
    assert ids(database, f"{name}_view") == [2, 3]
    assert nb.classify(ROWS[:0], into=name, mode="replace") == 0
    assert ids(database, f"{name}_view") == []
    with pytest.raises(LazyNBError, match="is a view"):
        nb.classify(ROWS, into=f"{name}_view", mode="append")


def test_create_refuses_a_table_before_counting(database, statements):
    nb, name = database.model(TRAIN), stored(database, ROWS)
    with pytest.raises(LazyNBError, match="exists already"):
        nb.classify(ROWS, into=name)
    assert not [sql for sql in statements() if "GROUP BY" in sql]


def test_a_missing_schema_is_named_and_a_quoted_dot_is_none(database):
    nb, name = database.model(TRAIN), f"nowhere.{new_name()}"
    with pytest.raises(LazyNBError, match="no schema 'nowhere'"):
        nb.classify(ROWS, into=name)
    if database.name != "spark":  # whose catalog takes only plain names
        assert nb.classify(ROWS, into=database.quoted(name)) == len(read(database, name))


def test_other_columns_are_named(database):
    nb, name = database.model(TRAIN), new_name()
    nb.classify(ROWS, into=name)
    with pytest.raises(LazyNBError, match="table lacks 'key', and the result lacks 'id'"):
        nb.classify(ROWS.rename({"id": "key"}), into=name, mode="append")
    assert ids(database, name) == [1, 2, 3]


def test_what_is_read_is_refused(database):
    train, rows, connection = stored(database, TRAIN), stored(database, ROWS), database.connection
    database.run(f"CREATE VIEW {train}_inner AS SELECT * FROM {train}")
    database.run(f"CREATE VIEW {train}_outer AS SELECT x, y FROM {train}_inner")
    schema = {"duckdb": "main", "sqlite": "main", "postgresql": "public"}.get(database.name)
    schema = schema or ("lazynb" if database.name in ("mysql", "mariadb") else "default")
    quoted = backticked if database.name == "spark" else database.quoted
    nb = NaiveBayes(connection, "y", table=train)
    for spelling in (train, train.upper(), quoted(train), f"{schema}.{quoted(train)}"):
        with pytest.raises(LazyNBError, match="the training table"):
            nb.classify(ROWS, into=spelling, mode="replace")
    for options in ({"table": f"{train}_outer"}, {"query": f"SELECT * FROM {train} WHERE x > ''"}):
        with pytest.raises(LazyNBError, match="the training table"):
            NaiveBayes(connection, "y", **options).classify(ROWS, into=train, mode="append")
    for options in ({"table": rows}, {"query": f"SELECT x FROM {schema}.{rows}"}):
        with pytest.raises(LazyNBError, match="the rows are read from"):
            nb.classify(connection, into=rows, mode="append", **options)
    assert len(read(database, train)) == 6 and ids(database, rows) == [1, 2, 3]


@pytest.mark.parametrize("mode", ["create", "append", "replace"])
@pytest.mark.parametrize("failure", [LazyNBError, KeyboardInterrupt])
def test_a_failure_midway_leaves_things_as_they_were(database, monkeypatch, mode, failure):
    if mode == "replace":
        only_where_it_replaces(database)
    nb, name, calls = database.model(TRAIN), new_name(), itertools.count()
    if mode != "create":
        nb.classify(ROWS[:1], into=name)
    tables = tables_of(database)

    def fitted(*arguments, whole=destination.fitted):
        if next(calls) == 2:
            raise failure("the third batch")
        return whole(*arguments)

    monkeypatch.setattr(OutputColumns, "rows_at_once", lambda *_: 1)
    monkeypatch.setattr(destination, "fitted", fitted)
    with pytest.raises(failure, match="the third batch"):
        nb.classify(ROWS, into=name, mode=mode)
    assert tables_of(database) == tables
    assert mode == "create" or ids(database, name) == [1]


def tables_of(database):
    with open_table(Source(database.connection, Selection(query="SELECT 1 AS x")), []) as table:
        return table.session.tables()


def test_rows_beyond_memory_are_written(database, monkeypatch):
    monkeypatch.setattr(spool, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(OutputColumns, "rows_at_once", lambda *_: 1)
    assert database.model(TRAIN).classify(ROWS, into=(name := new_name())) == 3
    assert ids(database, name) == [1, 2, 3]


@pytest.mark.parametrize("database", ["duckdb", "postgresql", "mysql", "clickhouse"], indirect=True)
def test_many_batches_go_in_and_come_out(database):
    note = pl.format('line\n"{}",\n', pl.int_range(210_000))
    rows = pl.select(id=pl.int_range(210_000), x=pl.lit("a"), note=note)
    nb, first, second = database.model(TRAIN[:2]), new_name(), new_name()
    assert nb.classify(rows, into=first) == len(rows)
    assert nb.classify(database.connection, table=first, into=second, prefix="new_") == len(rows)
    assert_frame_equal(read(database, second)[rows.columns].sort("id"), rows)


def test_names_and_values_stay_as_they_are(database):
    texts = ["", None, "NULL", "\\N", "\\.", "a\r\nb,\t\"c\" 'd' \\", " é😀 ", "%s ?", "007"]
    values = {
        "text": texts,
        "x\"); DROP %s `t` 'a.b' \\ ?": [-(2**63), 2**63 - 1, None],
        "^.*$": [0.1 + 0.2, 1e-300, 1.7976931348623157e308, 5e-324, None],
        "flag": [True, False],
        "day": [date(1950, 1, 2)],
        "naive": [datetime(2024, 3, 31, 2, 30, 0, 123456)],
        "zoned": [datetime(2024, 10, 27, 0, 30, 0, 1, UTC)],
        "money": [Decimal("12345678901234567890.123456789")],
    }
    rows = pl.DataFrame({n: (v + [None] * 9)[:9] for n, v in values.items()} | {"x": ["a"] * 9})
    rows = rows.with_row_index("id").with_columns(pl.col("zoned").dt.convert_time_zone("CET"))
    name = new_name() + ("" if database.name == "spark" else " %s ';--\\")
    assert database.model(TRAIN).classify(rows, into=name) == 9
    back = read(database, name).sort("id")
    for column in values:
        expected, found = rows.get_column(column).to_list(), back.get_column(column).to_list()
        if database.name == "sqlite" and column in ("day", "naive", "zoned", "money"):
            expected = [value and str(value) for value in expected]
        elif (database.name, column) == ("clickhouse", "naive"):
            found = [value and value.replace(tzinfo=None) for value in found]
        elif column == "zoned":
            expected = [value and value.astimezone(UTC) for value in expected]
        assert found == expected, column


@pytest.mark.parametrize(
    ("value", "refusing"),
    [
        (math.nan, {"sqlite", "mysql", "mariadb"}),
        (math.inf, {"mysql", "mariadb"}),
        ("a\0b", {"postgresql"}),
        (time(1, 2, 3, 4), {"clickhouse", "spark"}),
        (2**64 - 1, {"sqlite"}),
        (["a", None, 'b"\\,'], {"sqlite", "mysql", "mariadb"}),
    ],
    ids=lambda case: "refused" if isinstance(case, set) else repr(case),
)
def test_an_awkward_value_is_kept_or_refused(database, value, refusing):
    nb, name = database.model(TRAIN), new_name()
    rows = pl.DataFrame({"x": ["a"], "v": [value]})
    if database.name in refusing:
        with pytest.raises(LazyNBError, match=r"cannot hold|has no type|0x00|TIME is not"):
            nb.classify(rows, into=name)
        assert not is_there(database, name)
    else:
        nb.classify(rows, into=name)
        assert str(read(database, name)["v"].to_list()[0]) == str(value)


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("INTEGER", 2.0, 2.5),
        ("INTEGER", "7", "007"),
        ("DECIMAL(6, 2)", 1.25, 1.255),
        ("DECIMAL(6, 2)", "1.250", "1.255"),
        ("DATE", "2024-01-02", "2024-01-02 03:04:05"),
        ("DATE", datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)),
        ("DOUBLE", 2**53, 2**53 + 1),
    ],
)
def test_a_column_takes_only_what_it_holds_exactly(database, declared, good, bad):
    if database.name == "sqlite" and declared != "DOUBLE" and bad != "007":
        pytest.skip("SQLite stores it as it is, whatever the column's type")
    columns = f"id INTEGER, x VARCHAR(9), v {declared}, prediction VARCHAR(9), probability DOUBLE"
    if database.name == "postgresql":
        columns = columns.replace("DOUBLE", "float8")
    nb, name = database.model(TRAIN), made(database, columns)
    assert nb.classify([{"id": 1, "x": "a", "v": good}], into=name, mode="append") == 1
    with pytest.raises(LazyNBError, match=r"column 'v'.* cannot hold"):
        nb.classify([{"id": 2, "x": "a", "v": bad}], into=name, mode="append")
    assert ids(database, name) == [1]


def test_a_strict_run_that_fails_writes_nothing(database):
    nb, name = database.model(TRAIN.with_columns(z="x")), new_name()
    with pytest.raises(LazyNBError, match="strict"):
        nb.classify(ROWS, into=name, strict=True)
    assert not is_there(database, name)


def test_cross_classified_rows_are_written_once_the_table_is_closed(database):
    train, name = stored(database, TRAIN.with_row_index("id").cast({"id": pl.Int64})), new_name()
    nb = NaiveBayes(database.connection, "y", table=train, features=["x"])

    def write(table):
        return nb.cross_classify("loo", into=table, mode="append")

    assert write(name) == 6
    assert_frame_equal(read(database, name), nb.cross_classify("loo"), check_row_order=False)
    with pytest.raises(LazyNBError, match="the training table"):
        write(train)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"into": "t", "to": "t.csv"}, "Give only one"),
        ({"into": "t", "mode": "overwrite"}, "mode must be one of"),
        ({"mode": "append"}, "Name one with into"),
        ({"into": ""}, "name of a table"),
        ({"into": "t"}, "neither is in a database"),
    ],
)
def test_wrong_arguments(options, complaint):
    with pytest.raises(LazyNBError, match=complaint):
        NaiveBayes(TRAIN, "y").classify(ROWS, **options)
