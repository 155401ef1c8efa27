"""However a connection is set up, it gives the same answer and goes back as it came."""

import sqlite3
from datetime import UTC, date, datetime

import polars as pl
import psycopg
import pytest
from pytest import approx

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.engines.databases.postgres import connection as postgres
from lazynb.engines.databases.sqlite.connection import read_only_uri
from tests import backends
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE


class TestPostgres:
    @pytest.mark.parametrize("autocommit", [True, False])
    def test_pipeline_mode(self, postgresql_engine, autocommit):
        table = postgresql_engine.load(TABLE.head(4))
        with psycopg.connect(postgresql_engine.url, autocommit=autocommit) as connection:
            model = NaiveBayes(connection, "y", table=table)
            with connection.pipeline():
                connection.execute(f"INSERT INTO {table} VALUES (9, 'q', 'B')")
                assert model.predict_proba(ROW) == approx(ANSWER)
                with pytest.raises(LazyNBError, match="no table"):
                    NaiveBayes(connection, "y", table="absent").predict(ROW)
                assert len(model.classify(connection, table=table)) == 5
        assert postgresql_engine.run(f"SELECT count(*) FROM {table}") == [(5,)]

    @pytest.mark.parametrize("style", ["SQL, DMY", "German, DMY", "Postgres, DMY"])
    def test_output_settings(self, postgresql_engine, style):
        at = datetime(2024, 2, 1, tzinfo=UTC)
        frame = pl.DataFrame({"x": 0.1 + 0.2, "day": date(2024, 2, 1), "at": at, "y": "A"})
        table = postgresql_engine.load(frame)
        postgresql_engine.run(f"SET DateStyle = '{style}'; SET extra_float_digits = 0")
        model = NaiveBayes(postgresql_engine.connection, "y", table=table, where="day = '1/2/2024'")
        assert model.fill().equals(frame)
        assert postgresql_engine.run("SHOW DateStyle") == [(style,)]
        assert postgresql_engine.run("SHOW extra_float_digits") == [("0",)]

    @pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
    def test_other_encodings(self, postgresql_engine, encoding):
        name = encoding.lower()
        postgresql_engine.run(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        url = postgresql_engine.url.removesuffix("postgres") + name
        writer = backends.Postgres(url + "?client_encoding=UTF8")
        with writer.connection, psycopg.connect(url) as connection:
            table = writer.load(pl.DataFrame({"é": ["ü", "u"], "y": ["ñ", "n"]}))
            for source in (url, connection, writer.connection):
                model = NaiveBayes(source, "y", table=table)
                assert model.predict({"é": "ü"}) == "ñ"
                assert model.fill()["é"].to_list() == ["ü", "u"]
                with pytest.warns(LazyNBWarning, match="never seen"):
                    assert model.predict_proba({"é": "日本"}) == approx({"ñ": 0.5, "n": 0.5})
            assert connection.info.parameter_status("client_encoding") == encoding

    def test_a_role_that_may_read_some_columns(self, postgresql_engine):
        table = postgresql_engine.load(TABLE.with_columns(salary=1, old=2))
        postgresql_engine.run(
            f"ALTER TABLE {table} DROP old; CREATE ROLE analyst; "
            f"GRANT SELECT (x, c, y) ON {table} TO analyst; SET ROLE analyst"
        )
        model = NaiveBayes(postgresql_engine.connection, "y", where=f"{table}.x > 0")
        assert model.predict_proba(ROW) == approx(ANSWER)
        assert model.fill().equals(TABLE)
        with pytest.raises(LazyNBError, match="permission denied"):
            NaiveBayes(postgresql_engine.connection, "y", table="pg_authid").predict({})

    def test_an_old_server_is_refused(self, postgresql_engine, monkeypatch):
        monkeypatch.setattr(postgres, "_LEAST_VERSION", 99)
        with pytest.raises(LazyNBError, match="PostgreSQL 99 or later"):
            postgresql_engine.model(TABLE).predict(ROW)


class TestDuckDB:
    def test_an_error_that_says_interrupted_is_an_error(self, duckdb_engine):
        with pytest.raises(LazyNBError, match="interrupted"):
            duckdb_engine.model(TABLE, where="interrupted").predict(ROW)

    @pytest.mark.parametrize("as_relation", [False, True])
    def test_the_callers_result_can_be_fetched_between_calls(self, duckdb_engine, as_relation):
        connection, table = duckdb_engine.connection, duckdb_engine.load(TABLE)
        model = NaiveBayes(connection.table(table) if as_relation else connection, "y")
        connection.execute("BEGIN").execute(f"SELECT *, [x] AS xs, current_date FROM {table}")
        fetched = []
        while row := connection.fetchone():
            fetched.append(row[:3])
            assert model.predict_proba(ROW) == approx(ANSWER)
        assert fetched == TABLE.rows()
        connection.execute("COMMIT").execute("SELECT 1").fetchone()
        assert model.evaluate("loo").rows == 5

    def test_a_huge_unfinished_result_is_given_up_with_a_warning(self, duckdb_engine):
        model = duckdb_engine.model(TABLE)
        duckdb_engine.connection.execute("FROM range(1000000000000)").fetchone()
        with pytest.warns(LazyNBWarning, match="unfinished result"):
            assert model.predict_proba(ROW) == approx(ANSWER)

    @pytest.mark.parametrize(
        "setting",
        [
            "default_order = 'desc'",
            "default_null_order = 'nulls_first'",
            "default_collation = 'nocase'",
            "integer_division = true",
            "ieee_floating_point_ops = false",
        ],
    )
    def test_settings_change_no_answer(self, duckdb_engine, setting):
        frame = pl.DataFrame({"c": [*"pPqq", None], "x": [1, 2, 1, 2, None], "y": [*"aBaB", None]})
        table = duckdb_engine.load(frame)
        model = NaiveBayes(duckdb_engine.connection, "y", table=table)

        def answers():
            view = [row[:4] for row in duckdb_engine.run(model.sql(table))]
            return view, model.predict(frame).to_list(), model.evaluate("loo").accuracy

        wanted = answers()
        duckdb_engine.run(f"SET {setting}")
        assert answers() == wanted


@pytest.mark.parametrize("name", ["duckdb", "sqlite"])
def test_the_only_table_is_in_an_attached_database(request, name):
    database = request.getfixturevalue(f"{name}_engine")
    database.run("ATTACH ':memory:' AS crm")
    database.load(TABLE, "crm.leads")
    assert NaiveBayes(database.connection, "y").predict_proba(ROW) == approx(ANSWER)
    with pytest.raises(LazyNBError, match=r"Its tables are 'crm\.leads'"):
        NaiveBayes(database.connection, "y", table="lead").predict(ROW)


def test_an_old_sqlite_is_refused(sqlite_engine, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(LazyNBError, match=r"SQLite 3\.35 or later"):
        sqlite_engine.model(TABLE).predict(ROW)


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        ("file://server/share/a%20b.db", "file:////server/share/a%20b.db"),
        ("file:///C:/a.db", "file:///C:/a.db"),
        ("file:///a%3F.db", "file:///a%3F.db"),
    ],
)
def test_a_sqlite_uri_names_no_host(given, uri):
    assert read_only_uri(given) == f"{uri}?mode=ro"
