"""A database's values are counted as it shows them, and pass through unaltered."""

from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes, load
from lazynb.base.missing import MISSING_MARKS
from lazynb.base.spellings import BOOLEAN_WORDS

LONG = 2**53


def table_of(database, columns, rows):
    """Makes the table `cells` from the SQL of its columns and rows."""
    database.run(
        "DROP TABLE IF EXISTS cells CASCADE"
        if database.name == "postgresql"
        else "DROP TABLE IF EXISTS cells"
    )
    database.run(f"CREATE TABLE cells ({columns})")
    database.run(f"INSERT INTO cells VALUES {rows}")


def model_of(database, **options):
    source = {} if "query" in options else {"table": "cells"}
    return NaiveBayes(database.connection, "y", **source, **options)


@pytest.mark.parametrize(
    ("name", "spelled", "key"),
    [
        ("postgresql", "numeric", LONG),
        ("postgresql", "numeric", 10**30),
        ("postgresql", "numeric(50, 0)", 10**45),
        ("sqlite", "NUMERIC", LONG),
        ("sqlite", "DECIMAL(20, 0)", LONG),
        ("duckdb", "HUGEINT", LONG),
        ("duckdb", "HUGEINT", 10**38 + 2),
    ],
)
def test_long_keys_stay_apart(request, name, spelled, key):
    database = request.getfixturevalue(f"{name}_engine")
    table_of(database, f"shop_id {spelled}, y TEXT", f"({key}, 'A'), ({key + 1}, 'B')")
    model = model_of(database)
    for asked in (model, model.snapshot()):
        assert asked.predict_proba({"shop_id": key + 1}) == approx({"A": 1 / 3, "B": 2 / 3})
    assert model.classify(database.connection, table="cells")["prediction"].to_list() == ["A", "B"]
    assert model_of(database, by="shop_id").predict_proba({"shop_id": key}) == {"A": 1, "B": 0}
    assert [row[2] for row in database.run(model.sql("cells"))] == ["A", "B"]
    for _ in range(4):  # calibration learns nothing from a class of one row
        database.run("INSERT INTO cells SELECT * FROM cells")
    keys = NaiveBayes(database.connection, "shop_id", table="cells", calibrate=True)
    assert int(keys.predict({"y": "B"})) == key + 1


def test_short_numeric_keys_match_at_any_scale(postgresql_engine):
    table_of(postgresql_engine, "code numeric, y text", "(1.50, 'A'), (2, 'B'), ('NaN', 'B')")
    assert model_of(postgresql_engine, prior="uniform").predict({"code": 1.5}) == "A"


def test_an_address_matches_as_it_is_shown(postgresql_engine):
    rows = "('10.0.0.1', 'A'), ('10.0.0.1/24', 'B'), ('::1', 'C')"
    table_of(postgresql_engine, "x inet, y text", rows)
    model = model_of(postgresql_engine)
    for address, label in postgresql_engine.run("SELECT * FROM cells"):
        assert model.predict({"x": address}) == label
    assert model.fill()["x"].to_list() == ["10.0.0.1", "10.0.0.1/24", "::1"]
    assert [row[2] for row in postgresql_engine.run(model.sql("cells"))] == ["A", "B", "C"]


@pytest.mark.parametrize("name", ["duckdb", "postgresql"])
@pytest.mark.parametrize("spelled", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_an_infinite_date_is_missing_and_passes_through(request, name, spelled, tmp_path):
    database = request.getfixturevalue(f"{name}_engine")
    rows = "('infinity', 'A'), ('2024-01-01', 'B'), ('2024-01-02', 'A'), ('-infinity', NULL)"
    table_of(database, f"x {spelled}, y TEXT", rows)
    model = model_of(database, kinds={"x": "categorical"})
    assert model.probabilities().filter(column="x")["value"].n_unique() == 2
    assert model.snapshot().predict({"x": None}) == "A"
    assert model.fill(to=tmp_path / "out.csv") == 1
    written = pl.read_csv(tmp_path / "out.csv")["x"]
    assert (written[0], written[3]) == ("infinity", "-infinity")
    assert model_of(database, kinds={"x": "gaussian"}).fill()["y"][3] == "A"


def test_an_infinite_date_in_a_frame_is_missing():
    days = pl.Series([2**31 - 1, 0, 1], dtype=pl.Int32).cast(pl.Date)
    model = NaiveBayes(pl.DataFrame({"x": days, "y": list("AAB")}), "y", kinds={"x": "categorical"})
    assert model.probabilities().filter(column="x")["value"].n_unique() == 2
    assert model.predict(pl.DataFrame({"x": days})).to_list() == ["A", "A", "B"]


def test_postgres_columns_keep_their_types_unless_a_cell_would_not_survive(postgresql_engine):
    columns = "a numeric(10, 2), b numeric(10, 2), c date, d date, y text"
    rows = "(1.5, 1.5, '9999-12-31', '0044-03-15 BC', 'A'), (2, 'NaN', NULL, NULL, NULL)"
    table_of(postgresql_engine, columns, rows)
    assert model_of(postgresql_engine).fill().rows() == [
        (Decimal("1.50"), "1.50", date.max, "0044-03-15 BC", "A"),
        (Decimal("2.00"), "NaN", None, None, "A"),
    ]


@pytest.mark.parametrize("number", [3, 2**70, 2**127 - 1])
def test_pandas_opens_a_hugeint(duckdb_engine, tmp_path, number):
    rows = f"({number}, 1), ({number}, NULL)"
    table_of(duckdb_engine, "total HUGEINT, y HUGEINT", rows)
    query = "SELECT total, y AS z FROM cells"
    model = model_of(duckdb_engine)
    model.classify(duckdb_engine.connection, query=query, to=tmp_path / "out.parquet")
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert (int(found["total"][0]), found["prediction"][0]) == (number, 1)


class TestSQLite:
    @pytest.mark.parametrize(
        ("spelled", "cells", "wanted"),
        [
            ("REAL", ["1234567.123456789", "''"], ["1234567.123456789", ""]),
            ("NUMERIC", [LONG + 1, 1.5], [str(LONG + 1), "1.5"]),
            ("NUMERIC", [1, 1.5], [1.0, 1.5]),
            ("BOOLEAN", [1, 2], [1, 2]),
            ("BOOLEAN", [1, 0], [True, False]),
            ("BLOB", ["x'00'", "1234567.123456789"], [b"\0", b"1234567.123456789"]),
        ],
    )
    def test_cells_pass_through(self, sqlite_engine, spelled, cells, wanted):
        table_of(sqlite_engine, f"x {spelled}, y TEXT", ", ".join(f"({c}, 'A')" for c in cells))
        found = model_of(sqlite_engine, exclude="x").fill()["x"].to_list()
        assert list(map(repr, found)) == list(map(repr, wanted))

    @pytest.mark.parametrize("spelled", ["INTEGER", "REAL", "BOOLEAN", "DATE"])
    def test_every_mark_is_missing_in_a_category(self, sqlite_engine, spelled):
        marked = ", ".join(f"(' {mark.upper()}', 'B')" for mark in MISSING_MARKS)
        table_of(sqlite_engine, f"x {spelled}, y TEXT", f"(0, 'A'), (1, 'B'), {marked}")
        model = model_of(sqlite_engine, kinds={"x": "categorical"}, prior="uniform")
        for asked in (model, model.snapshot()):
            assert asked.predict_proba({"x": 1}) == approx({"A": 1 / 3, "B": 2 / 3})

    def test_every_boolean_word_is_read(self, sqlite_engine):
        rows = ", ".join(f"(' {w.upper()}', '{meant}')" for w, meant in BOOLEAN_WORDS.items())
        table_of(sqlite_engine, "x BOOLEAN, y TEXT", rows)
        assert model_of(sqlite_engine, alpha=0).predict_proba({"x": True})["True"] == 1

    @pytest.mark.parametrize(
        ("spelled", "cell", "kind", "options"),
        [
            ("REAL", "'1,200'", "gaussian", {}),
            ("REAL", "'1,200'", "gaussian", {"query": "SELECT * FROM cells"}),
            ("INTEGER", "'1,200'", "binned", {"calibrate": True}),
            ("BOOLEAN", "'maybe'", "categorical", {}),
            ("BOOLEAN", "2", "categorical", {}),
        ],
    )
    @pytest.mark.filterwarnings("ignore:Values never seen")
    def test_an_unreadable_cell_is_named(self, sqlite_engine, spelled, cell, kind, options):
        rows = f"(0, 'A'), (1, 'A'), (1, 'B'), ({cell}, 'B'), ({cell}, NULL)"
        table_of(sqlite_engine, f"x {spelled}, y TEXT", rows)
        model = model_of(sqlite_engine, **options)
        for call in (lambda: model.predict({"x": 1}), model.snapshot, model.evaluate):
            with pytest.raises(LazyNBError, match=f"'x' holds {cell}.* kinds"):
                call()
        declared = model_of(sqlite_engine, kinds={"x": kind}, **options)
        found = declared.predict_proba({"x": 1})
        assert declared.fill()["y"].null_count() == 0
        sqlite_engine.run(f"UPDATE cells SET x = NULL WHERE x = {cell}")
        assert found == approx(declared.predict_proba({"x": 1}))

    @pytest.mark.parametrize(
        ("columns", "options"),
        [
            ("x REAL, y BOOLEAN", {}),
            ("x REAL, y INTEGER", {}),
            ("y TEXT, x REAL", {"weight": "x"}),
            ("y TEXT, x INTEGER", {"by": "x"}),
            ("y TEXT, x DATE", {"time": "x"}),
            ("y TEXT, x INTEGER", {"kinds": {"x": "categorical"}}),
        ],
    )
    def test_an_unreadable_cell_loses_no_row(self, sqlite_engine, columns, options):
        table_of(sqlite_engine, columns, "(1, 1), (0, '12:30')")
        with pytest.raises(LazyNBError, match="holds '12:30'"):
            model_of(sqlite_engine, **options).probabilities()

    def test_a_cell_outside_the_selection_is_no_error(self, sqlite_engine):
        table_of(sqlite_engine, "k INTEGER, y INTEGER", "(1, 1), (1, 1), (1, 1), (2, 'odd')")
        query = "SELECT y FROM cells CROSS JOIN (SELECT 1 AS k UNION SELECT 3) USING (k)"
        assert model_of(sqlite_engine, where="k = 1").predict({}) == 1
        assert model_of(sqlite_engine, query=query, where="y <> 'odd'").predict({}) == 1

    def test_the_view_names_an_unreadable_cell(self, sqlite_engine):
        table_of(sqlite_engine, "x REAL, y TEXT", "(1, 'A'), (2, 'B')")
        select = model_of(sqlite_engine).sql("cells")
        sqlite_engine.run("INSERT INTO cells VALUES ('1,200', 'A')")
        with pytest.raises(Exception, match="1,200"):
            sqlite_engine.run(select)
        with pytest.raises(LazyNBError, match="1,200"):
            model_of(sqlite_engine).sql("cells")


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1"


@pytest.mark.parametrize(
    ("name", "spelled", "cells", "asked"),
    [
        ("postgresql", "char(5)", ["ab", "ab ", "cd"], "ab   "),
        ("postgresql", "citext", ["Écru", "ÉCRU", "Red"], "éCRu"),
        ("postgresql", "inet", ["::a", "::A", "::b"], "::A"),
        ("postgresql", "uuid", [f"{UUID}1", f"{UUID}1", f"{UUID}2"], f"{UUID.upper()}1"),
        ("duckdb", "uuid", [f"{UUID}1", f"{UUID}1", f"{UUID}2"], f"{UUID.upper()}1"),
    ],
)
def test_values_match_as_their_type_compares_them(request, tmp_path, name, spelled, cells, asked):
    database = request.getfixturevalue(f"{name}_engine")
    if spelled == "citext":
        database.run("CREATE EXTENSION IF NOT EXISTS citext")
    rows = ", ".join(f"('{cell}', '{label}')" for cell, label in zip(cells, "AAB", strict=True))
    table_of(database, f"x {spelled}, y {'citext' if spelled == 'citext' else 'TEXT'}", rows)
    model = model_of(database, prior="uniform")
    model.snapshot().save(tmp_path / "saved")
    for source in (model, load(tmp_path / "saved")):
        assert source.predict_proba({"x": asked}) == approx({"A": 9 / 13, "B": 4 / 13})
        assert source.predict(pl.DataFrame({"x": [asked] * 20_000})).unique().to_list() == ["A"]
        for cell, label in database.run("SELECT * FROM cells"):
            assert source.predict({"x": cell}) == label
    assert model_of(database, by="x").predict_proba({"x": asked}) == {"A": 1, "B": 0}
    rows = database.load(pl.DataFrame({"x": [asked]}))
    assert database.run(model.sql(rows)) == [(asked, "A", approx(9 / 13))]
