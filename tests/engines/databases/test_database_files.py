"""No call writes over, or into, the files that a database's table is read from."""

import pytest

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.databases.duckdb import connection as duckdb
from tests import backends
from tests.engines.databases.test_connections import ROW, TABLE


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h é").mkdir()
    for number in range(4):
        TABLE.write_parquet(tmp_path / "h é" / f"{number}.parquet")
    return tmp_path / "h é"


def assert_guarded(model, *paths):
    for path in paths:
        with pytest.raises(LazyNBError, match="training table"):
            model.classify(TABLE, to=path, format="parquet")
        with pytest.raises(LazyNBError, match="training table"):
            model.fill(to=path, format="parquet")
    assert model.classify(TABLE, to="elsewhere.parquet") == 5


@pytest.mark.parametrize(
    "source",
    [
        lambda c: (c.read_parquet("h é/*.parquet").filter("x > 0"), {}),
        lambda c: (c.sql("FROM read_parquet(?)", params=["h é/*.parquet"]).limit(99), {}),
        lambda c: (c.view("outer_view"), {}),
        lambda c: (c, {"table": "outer_view"}),
        lambda c: (c, {"table": "h é/*.parquet"}),
        lambda c: (c, {"query": "FROM read_parquet('h é')"}),
        lambda c: (c, {"query": "WITH w AS (FROM parts()) FROM w"}),
        lambda c: (c, {"query": "FROM read_parquet([getvariable('folder') || '/*.parquet'])"}),
    ],
)
def test_duckdb_over_files(duckdb_engine, parts, source):
    duckdb_engine.run("""
        CREATE VIEW "é AS v" (x, c, y) AS FROM 'h é/*.parquet';
        CREATE VIEW outer_view AS FROM "é AS v";
        CREATE MACRO parts() AS TABLE FROM 'h é/*.parquet';
        SET VARIABLE folder = 'h é'
    """)
    origin, options = source(duckdb_engine.connection)
    assert_guarded(NaiveBayes(origin, "y", **options), parts / "2.parquet", parts / "new.parquet")


def test_a_call_that_writes_nothing_looks_for_no_files(duckdb_engine, parts, monkeypatch):
    monkeypatch.delattr(duckdb, "locations")
    relation = duckdb_engine.connection.read_parquet("h é/*.parquet")
    assert NaiveBayes(relation, "y").predict(ROW) == "A"


@pytest.mark.parametrize("kind", [backends.DuckDB, backends.SQLite])
def test_a_connections_own_files(parts, kind):
    database = kind(parts / "main.data")
    database.run("ATTACH 'more.data' AS more")
    assert_guarded(database.model(TABLE), parts / "main.data", "more.data")
    database.connection.close()


def test_spark_over_files(spark_engine, parts):
    spark = spark_engine.connection
    frame = spark.read.parquet(str(parts))
    frame.createOrReplaceTempView("parts")
    for model in (NaiveBayes(frame, "y"), NaiveBayes(spark, "y", table="parts")):
        assert_guarded(model, parts / "2.parquet", parts / "new.parquet")
    one = NaiveBayes(spark.read.parquet(str(parts / "0.parquet")), "y")
    assert_guarded(one, parts / "0.parquet")
    assert one.classify(TABLE, to=parts / "new.parquet") == 5


def test_a_view_in_a_duckdb_file(parts):
    writer = backends.DuckDB("views.duckdb")
    with writer.connection:
        writer.run("CREATE VIEW v AS FROM 'h é/*.parquet'")
    assert_guarded(NaiveBayes("views.duckdb", "y"), "views.duckdb", parts / "2.parquet")
