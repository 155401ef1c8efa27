"""Each mistake is one LazyNBError that names its cause."""

import numpy as np
import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from tests.tables import labelled

TABLE = labelled("age plan", A=[(1.0, "p"), (2.0, "q")], B=[(8.0, "q")])


@pytest.mark.parametrize(
    ("frame", "options", "row", "message"),
    [
        (TABLE.clear(), {}, {}, "table is empty"),
        (TABLE, {"where": "age > 99"}, {}, "No row.*where"),
        (
            TABLE.with_columns(y=pl.lit(None, pl.String)),
            {},
            {"age": 1, "plan": "p"},
            "no labelled rows",
        ),
        (TABLE, {"target": "yy"}, {}, "no column 'yy'.*columns are 'age', 'plan', 'y'"),
        (TABLE, {}, {"agee": 1}, "Did you mean 'age'"),
        (TABLE, {}, {"age": "old"}, "'age' needs a number.*'old'"),
        (TABLE, {}, {"plan": ["p"]}, "one value"),
        (TABLE, {"where": "nothing > 1"}, {}, "nothing"),
        (TABLE, {"kinds": {"plan": "gaussian"}}, {}, None),
        (TABLE, {"prior": {"A": 1}}, {}, "prior lacks.*'B'"),
        (TABLE, {"cost": {("A", "C"): 2}}, {}, "'C', which is not a class"),
        (TABLE, {"by": "plan"}, {"age": 1}, "needs 'plan'"),
        (TABLE.with_columns(w=-1.0), {"weight": "w"}, {}, "negative"),
        (TABLE.with_columns(w=1 / 3), {"weight": "w"}, {}, "add up to 1, less than its 2 classes"),
        (
            TABLE.with_columns(n=-1),
            {"kinds": {"n": "poisson"}},
            {"n": 1},
            "negative count in the table",
        ),
        (TABLE, {"kinds": {"age": "multinomial"}}, {"age": -1}, "negative count in the query"),
        (TABLE.with_columns(pl.col("age") * 1e200), {}, {"age": 1}, "too large to square"),
        (TABLE, {"time": "plan"}, {}, "time column 'plan'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_on_every_engine(engine, frame, options, row, message):
    with pytest.raises(LazyNBError, match=message or "cannot be gaussian"):
        engine.model(frame, **options).predict(row if message else {"plan": 1})


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int64])
def test_a_measurement_as_the_target(engine, dtype):
    frame = pl.DataFrame({"x": 1.0, "y": np.arange(10_001)}).cast({"y": dtype})
    with pytest.raises(LazyNBError, match="more than 10,000 classes"):
        engine.model(frame).predict({"x": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": "1"}, "alpha"),
        ({"alhpa": 1}, "Did you mean 'alpha'"),
        ({"ddof": 2}, "ddof"),
        ({"prior": "flat"}, "prior must be"),
        ({"kinds": {"age": "gausian"}}, "Did you mean 'gaussian'"),
        ({"kinds": ["age"]}, "kinds must be"),
        ({"cost": {"A": 1}}, "actual, predicted"),
        ({"where": 3}, "where"),
        ({"half_life": "30d"}, "need time"),
        ({"time": "t", "half_life": "soon"}, "half_life"),
        ({"time": "t", "half_life": "1d", "ddof": 1}, "ddof"),
        ({"time": "t", "as_of": "yesterday"}, "as_of"),
        ({"encoding": "utf-99"}, "not an encoding"),
        ({"separator": "ab"}, "separator"),
        ({"table": "t", "query": "q"}, "not both"),
        ({"calibrate": True, "alpha": 0}, "alpha above 0"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes("never read", "y", **options)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pl.DataFrame({"other": [1]}), "none of the model's columns"),
        ([[1.0]], "takes 2"),
        ([[1.0, "p"], [1.0]], "differ in length"),
        (42, "neither a row nor a table"),
        ("nowhere.csv", "No file matches 'nowhere.csv'"),
        ({"AGE": 1, "Age": 2}, "Both"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(TABLE, "y").predict(rows)


@pytest.mark.parametrize(
    "name", ["t.parquet", "t.arrow", "t.jsonl", "t.xlsx", "t.duckdb", "t.sqlite", "t.db", "t.csv"]
)
@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x00 not what its name says" * 9])
def test_damaged_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LazyNBError):
        NaiveBayes(tmp_path / name, "y").predict({})


def test_a_missing_table_lists_the_others(database):
    database.load(TABLE, "customers")
    with pytest.raises(LazyNBError, match=r"no table 'custmers'\. Did you mean 'customers'"):
        NaiveBayes(database.connection, "y", table="custmers").predict({})


def test_not_a_source():
    with pytest.raises(LazyNBError, match="int is not a table"):
        NaiveBayes(42, "y").predict({})


@pytest.mark.parametrize(
    "url", ["mssql+pyodbc:///?odbc_connect=UID%3Da%3BPWD%3Dhunter2", "databricks://h?token=hunter2"]
)
def test_other_databases_secrets_are_not_shown(url):
    assert "hunter2" not in repr(NaiveBayes(url, "y"))
