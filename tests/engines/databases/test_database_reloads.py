"""A call sees a table before or after it is reloaded, and never in between."""

import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import psycopg
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.sql.table import SqlTable
from tests import backends
from tests.engines.databases.test_connections import TABLE

SCHEMA = """
DROP SCHEMA IF EXISTS loads CASCADE; CREATE SCHEMA loads; SET search_path = loads;
CREATE TABLE t (n int, y text) PARTITION BY LIST (y);
CREATE TABLE a PARTITION OF t FOR VALUES IN ('A');
CREATE TABLE b PARTITION OF t DEFAULT;
INSERT INTO t VALUES (1, 'A'), (2, 'B'), (3, 'B'), (4, 'B');
CREATE TABLE spare (LIKE t);
CREATE TABLE other AS SELECT * FROM t;
CREATE VIEW v AS SELECT * FROM t;
CREATE FUNCTION f() RETURNS TABLE (n int, y text) LANGUAGE plpgsql STABLE
AS 'BEGIN RETURN QUERY SELECT * FROM loads.t; END'
"""
PARTITION = "TRUNCATE b; INSERT INTO t VALUES (2, 'B'), (3, 'B'), (4, 'B')"
WHOLE = "TRUNCATE t; INSERT INTO t SELECT * FROM other"
PRIOR = {"A": 1 / 3, "B": 2 / 3}


class TestPostgres:
    @pytest.fixture
    def during(self, postgresql_engine):
        """Runs a call while a loader's transaction is open, which commits once the call waits."""
        postgresql_engine.run(SCHEMA)

        def run(load, call):
            with (
                ThreadPoolExecutor(1) as thread,
                psycopg.connect(postgresql_engine.url, options="-c search_path=loads") as loader,
            ):
                loader.execute(load)
                answer = thread.submit(call)
                waiting = "SELECT FROM pg_locks WHERE NOT granted"
                while not (answer.done() or loader.execute(waiting).rowcount):
                    time.sleep(0.01)
            return answer.result()

        yield run
        postgresql_engine.run("DROP SCHEMA loads CASCADE")

    @pytest.mark.parametrize("load", [PARTITION, WHOLE], ids=["partition", "whole"])
    @pytest.mark.parametrize(
        "source",
        [{"table": "t"}, {"table": "v"}, {"query": "TABLE t"}, {"query": "SELECT * FROM f()"}],
        ids=str,
    )
    def test_a_truncated_table(self, postgresql_engine, during, load, source, tmp_path):
        connection = postgresql_engine.connection
        model = NaiveBayes(connection, "y", **source)
        assert during(load, lambda: model.predict_proba({})) == approx(PRIOR)
        during(load, lambda: model.fill(to=tmp_path / "out.csv"))
        assert len(pl.read_csv(tmp_path / "out.csv")) == 4
        other = NaiveBayes(connection, "y", table="other")
        assert len(during(load, lambda: other.classify(connection, **source))) == 4
        to = tmp_path / "rows.csv"
        if "f()" not in str(source):
            assert during(load, lambda: other.classify(connection, to=to, **source)) == 4

    @pytest.mark.parametrize(
        "load",
        [
            "ALTER TABLE other ALTER n TYPE bigint",
            "CREATE TYPE e AS ENUM ('A', 'B'); ALTER TABLE other ALTER y TYPE e USING y::e",
            "DROP TABLE other; CREATE TABLE other AS TABLE t",
            "INSERT INTO spare TABLE t; DROP TABLE other; ALTER TABLE spare RENAME TO other",
        ],
    )
    def test_a_rewritten_table(self, postgresql_engine, during, load):
        model = NaiveBayes(postgresql_engine.url, "y", table="loads.other")
        assert during(load, lambda: model.predict_proba({})) == approx(PRIOR)

    def test_inside_the_callers_transaction(self, postgresql_engine, during):
        model = NaiveBayes(postgresql_engine.connection, "y", table="v")
        postgresql_engine.run("BEGIN")
        assert during(PARTITION, lambda: model.predict_proba({})) == approx(PRIOR)
        postgresql_engine.run("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ")
        with pytest.raises(LazyNBError, match=r"loads\.b was reloaded.*Commit or roll back"):
            during(PARTITION, lambda: model.predict({}))
        postgresql_engine.run("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ")
        postgresql_engine.run(WHOLE)
        assert model.predict_proba({}) == approx(PRIOR)
        postgresql_engine.run("COMMIT")

    def test_a_loader_that_never_rests(self, postgresql_engine, during):
        model, answers = NaiveBayes(postgresql_engine.connection, "y", table="t"), []

        def load():
            with psycopg.connect(postgresql_engine.url, options="-c search_path=loads") as loader:
                while not answers:
                    loader.execute(f"{WHOLE}; SELECT pg_sleep(0.02); COMMIT")

        with ThreadPoolExecutor(1) as thread:
            loading = thread.submit(load)
            try:
                assert [model.predict_proba({}) for _ in range(10)] == [approx(PRIOR)] * 10
            finally:
                answers.append(True)
            loading.result()


@pytest.fixture
def between_passes(monkeypatch):
    """Makes a change once, after a call has counted a table and before it reads the rows."""

    def arrange(change):
        changes, rows = [change], SqlTable.rows

        def changed_rows(table):
            while changes:
                changes.pop()()
            return rows(table)

        monkeypatch.setattr(SqlTable, "rows", changed_rows)

    return arrange


UNLABELLED = pl.DataFrame([(5.0, "r", None), *[(5.0, "r", "C")] * 9], TABLE.schema, orient="row")


def test_a_duckdb_relation_holds_still(tmp_path, between_passes):
    reader, writer = backends.DuckDB(tmp_path / "t"), backends.DuckDB(tmp_path / "t")
    with reader.connection, writer.connection:
        table = writer.load(TABLE)
        between_passes(lambda: writer.run(f"INSERT INTO {table} VALUES (5, 'q', NULL)"))
        model = NaiveBayes(reader.connection.table(table), "y")
        assert (len(model.fill()), len(model.fill())) == (5, 6)


def test_duckdb_starts_again_when_its_files_change(duckdb_engine, tmp_path, between_passes):
    TABLE.write_parquet(tmp_path / "0.parquet")
    between_passes(lambda: UNLABELLED.write_parquet(tmp_path / "1.parquet"))
    relation = duckdb_engine.connection.read_parquet(str(tmp_path / "*.parquet"))
    assert NaiveBayes(relation, "y").fill()["y"][5] == "C"


class TestSpark:
    @pytest.fixture
    def folder(self, spark_engine, tmp_path):
        TABLE.write_parquet(tmp_path / "0.parquet")
        spark_engine.run(f"CREATE TABLE appended USING parquet LOCATION '{tmp_path}'")
        yield tmp_path
        spark_engine.run("DROP TABLE appended")

    def test_appended_files_count(self, spark_engine, folder):
        spark = spark_engine.connection
        models = [
            NaiveBayes(spark, "y", table="appended"),
            NaiveBayes(spark, "y", query="SELECT y FROM appended WHERE x > 0"),
            NaiveBayes(spark.read.parquet(str(folder)), "y"),
        ]
        for number, model in enumerate(models):
            assert f"new{number}" not in model.predict_proba({})
            TABLE.with_columns(y=pl.lit(f"new{number}")).write_parquet(
                folder / f"n{number}.parquet"
            )
            assert f"new{number}" in model.predict_proba({})

    def test_all_passes_read_the_same_files(self, spark_engine, folder, between_passes):
        model = NaiveBayes(spark_engine.connection, "y", table="appended")
        between_passes(lambda: TABLE.write_parquet(folder / "1.parquet"))
        assert len(model.fill()) == 5

    def test_an_insert_by_the_same_session_is_noticed(self, spark_engine, folder, between_passes):
        new = spark_engine.load(UNLABELLED)
        between_passes(lambda: spark_engine.run(f"INSERT INTO appended SELECT * FROM {new}"))
        filled = NaiveBayes(spark_engine.connection, "y", table="appended").fill()
        assert filled.filter(c="r")["y"].to_list() == ["C"] * 10

    def test_a_cached_table_stays_cached(self, spark_engine, folder):
        spark = spark_engine.connection
        spark_engine.run("CACHE TABLE appended")
        assert NaiveBayes(spark, "y", table="appended").predict({}) == "A"
        assert spark.catalog.isCached("appended")
