"""Databases are left as they were found, and each call sees one state of them."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests import backends
from tests.tables import labelled

TABLE = labelled("x c", A=[(1.0, "p"), (2.0, "p"), (3.0, "q")], B=[(8.0, "q"), (9.0, "q")])
ROW = {"x": 4, "c": "q"}
ANSWER = NaiveBayes(TABLE, "y").predict_proba(ROW)


TRANSACTIONAL = ["duckdb", "sqlite", "postgresql", "mysql", "mariadb"]


@pytest.fixture(params=TRANSACTIONAL)
def transactional(request):
    return request.getfixturevalue(f"{request.param}_engine")


def test_a_callers_transaction_survives(transactional):
    table, connection = transactional.load(TABLE), transactional.connection
    transactional.run("BEGIN")
    transactional.run(f"INSERT INTO {table} VALUES (5, 'r', 'C')")
    assert NaiveBayes(connection, "y", table=table).predict({"x": 5, "c": "r"}) == "C"
    for options in (
        {"table": "absent"},
        {"table": table, "features": ["absent"]},
        {"table": table, "where": "absent"},
    ):
        with pytest.raises(LazyNBError, match="absent"):
            NaiveBayes(connection, "y", **options).predict({})
    transactional.run("COMMIT")
    assert transactional.run(f"SELECT count(*) FROM {table}") == [(6,)]


def test_no_transaction_is_left_open(transactional):
    model = transactional.model(TABLE)
    model.predict(ROW)
    model.evaluate("loo")
    model.fill()
    if transactional.name == "postgresql":  # where a second BEGIN is no error
        assert transactional.connection.info.transaction_status.name == "IDLE"
        assert transactional.run("SHOW jit") == [("on",)]
    transactional.run("BEGIN")
    transactional.run("ROLLBACK")


def test_duckdb_says_when_the_users_sql_aborted_their_transaction(duckdb_engine):
    model = duckdb_engine.model(TABLE, where="CAST(c AS INTEGER) > 0")
    duckdb_engine.run("BEGIN")
    with pytest.raises(LazyNBError, match="transaction was aborted"):
        model.predict(ROW)


def test_a_duckdb_file_is_read_only_and_held_only_for_the_call(tmp_path):
    path = tmp_path / "t.duckdb"
    writer = backends.DuckDB(path)
    writer.load(TABLE, "t")
    model = NaiveBayes(path, "y", table="t")
    assert model.predict_proba(ROW) == approx(ANSWER)  # while this process has it open
    writer.connection.close()
    before = path.read_bytes()
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert path.read_bytes() == before
    holding = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", holding, path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(LazyNBError, match="locked"):
            model.predict(ROW)
        other.communicate(b"\n")
    assert model.predict_proba(ROW) == approx(ANSWER)


def test_duckdb_sees_nan_in_parquet(tmp_path):
    pl.concat([TABLE, labelled("x c", A=[(np.nan, None)])]).write_parquet(tmp_path / "t.parquet")
    found = NaiveBayes(
        duckdb.connect().read_parquet(str(tmp_path / "t.parquet")), "y"
    ).predict_proba(ROW)
    assert found == approx(NaiveBayes(tmp_path / "t.parquet", "y").predict_proba(ROW))


def test_schemas_views_and_queries(database):
    table = database.load(TABLE)
    if database.name == "sqlite":
        database.run("ATTACH ':memory:' AS crm")
    elif database.name == "clickhouse":
        database.run("CREATE DATABASE IF NOT EXISTS crm")
    else:
        database.run("CREATE SCHEMA IF NOT EXISTS crm")
    using = {"spark": "USING parquet", "clickhouse": "ORDER BY y"}.get(database.name, "")
    database.run("DROP TABLE IF EXISTS crm.leads")
    database.run(f"CREATE TABLE crm.leads {using} AS SELECT * FROM {table}")
    temporary = "TEMPORARY" if database.name in ("duckdb", "sqlite", "postgresql", "spark") else ""
    database.run(f"CREATE {temporary} VIEW v{table} AS SELECT x + 0 AS x, c, y FROM {table}")
    for options in (
        {"table": "crm.leads"},
        {"table": f"v{table}"},
        {"query": f"SELECT * FROM {table};"},
    ):
        assert NaiveBayes(database.connection, "y", **options).predict_proba(ROW) == approx(ANSWER)


def test_a_table_name_stays_a_name(transactional):
    name = 'a.b"`; DROP TABLE t; --'
    transactional.load(TABLE, transactional.quoted(name))
    assert NaiveBayes(transactional.connection, "y", table=name).predict_proba(ROW) == approx(
        ANSWER
    )


def test_a_collation_does_not_merge_values(database):
    table = database.load(labelled(A="aaA", a="AAb"))
    collation = {"duckdb": "NOCASE", "sqlite": "NOCASE", "spark": "UTF8_LCASE"}.get(database.name)
    if database.name in ("mysql", "mariadb"):
        collation = "utf8mb4_general_ci"
    elif database.name == "postgresql":
        collation = "blind"
        database.run(
            "CREATE COLLATION IF NOT EXISTS blind "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    query = f"SELECT x COLLATE {collation} AS x, y COLLATE {collation} AS y FROM {table}"
    if database.name == "clickhouse":  # where only a sort has a collation
        query = f"SELECT * FROM {table} ORDER BY x COLLATE 'en', y COLLATE 'en'"
    found = NaiveBayes(database.connection, "y", query=query).predict_proba({"x": "a"})
    assert found == approx({"A": 0.75, "a": 0.25})


def test_sqlite_text_among_numbers_is_missing(sqlite_engine):
    table = sqlite_engine.load(TABLE)
    sqlite_engine.run(f"INSERT INTO {table} VALUES ('', NULL, 'A'), ('NA', NULL, 'B')")
    sqlite_engine.connection.row_factory = lambda cursor, row: {"row": row}
    wanted = NaiveBayes(
        pl.concat([TABLE, labelled("x c", A=[(None, None)], B=[(None, None)])]), "y"
    )
    for options in ({"table": table}, {"query": f"SELECT * FROM {table}"}):
        found = NaiveBayes(sqlite_engine.connection, "y", **options).predict_proba(ROW)
        assert found == approx(wanted.predict_proba(ROW))


def test_sqlite_without_maths_functions(sqlite_engine):
    frame = TABLE.with_columns(t=pl.int_range(5))
    options = {"kinds": {"c": "bernoulli"}, "time": "t", "half_life": "2s"}
    sqlite_engine.connection.create_function("ln", 1, None)
    wanted = NaiveBayes(frame, "y", **options).predict_proba(ROW)
    assert sqlite_engine.model(frame, **options).predict_proba(ROW) == approx(wanted)
    with pytest.raises(LazyNBError, match="lacks ln"):
        sqlite_engine.model(TABLE).sql(sqlite_engine.load(TABLE))


@pytest.mark.parametrize("name", TRANSACTIONAL)
def test_each_answer_is_that_of_one_state(name, tmp_path, request):
    if name in ("mysql", "mariadb"):
        server = request.getfixturevalue(f"{name}_running")
        reader, writer = backends.MySQL(server), backends.MySQL(server)
    elif name == "postgresql":
        url = request.getfixturevalue("cluster").url
        reader, writer = backends.Postgres(url), backends.Postgres(url)
    else:
        kind = backends.DuckDB if name == "duckdb" else backends.SQLite
        reader, writer = kind(tmp_path / "t"), kind(tmp_path / "t")
    if name == "sqlite":
        writer.run("PRAGMA journal_mode = WAL")
    extra = [(1.7e9, "r", "A"), (np.nan, "s", "B"), (7.0, "q", "C")]
    states = [TABLE, pl.concat([TABLE, pl.DataFrame(extra, TABLE.schema, orient="row")])]
    answers = [approx(NaiveBayes(state, "y").predict_proba(ROW)) for state in states]
    table, spare = writer.load(TABLE), writer.load(states[1].tail(3))
    done = threading.Event()

    def write():
        while not done.is_set():
            for change in (
                f"INSERT INTO {table} SELECT * FROM {spare}",
                f"DELETE FROM {table} WHERE c > 'q' OR y = 'C'",
            ):
                writer.run(change)
                time.sleep(0.001)

    with closing(reader.connection), closing(writer.connection), ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        try:
            model = NaiveBayes(reader.connection, "y", table=table)
            seen = {answers.index(model.predict_proba(ROW)) for _ in range(200)}
        finally:
            done.set()
        writing.result()
    assert seen == {0, 1}


def test_threads_share_a_model(engine):
    model = engine.model(TABLE)
    with ThreadPoolExecutor(4) as threads:
        found = list(
            threads.map(model.predict_proba, [ROW] * (4 if engine.name == "spark" else 60))
        )
    assert found == [approx(ANSWER)] * len(found)


@pytest.mark.parametrize("name", [*TRANSACTIONAL, "clickhouse", "spark"])
def test_ctrl_c_cancels_the_query(name, request):
    database = request.getfixturevalue(f"{name}_engine")
    table = database.load(pl.DataFrame({"n": np.arange(3_000)}))
    joined = ", ".join(f"{table} {alias}" for alias in "abcd")
    endless = f"SELECT a.n + b.n + c.n + d.n AS x, a.n % 2 AS y FROM {joined}"
    if name in ("duckdb", "spark"):  # whose tasks are slow to stop inside a cross join
        endless = "SELECT id AS x, id % 2 AS y FROM range(1000000000000) AS r(id)"
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a shell's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(3 if name == "spark" else 0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        NaiveBayes(database.connection, "y", query=endless).predict({"x": 1})
    assert database.model(TABLE).predict_proba(ROW) == approx(ANSWER)


class TestPostgres:
    def test_a_connection_without_autocommit_comes_back_idle(self, postgresql_engine):
        table = postgresql_engine.load(TABLE)
        with psycopg.connect(
            postgresql_engine.url, row_factory=psycopg.rows.dict_row
        ) as connection:
            model = NaiveBayes(connection, "y", table=table)
            assert model.predict_proba(ROW) == approx(ANSWER)
            assert connection.info.transaction_status.name == "IDLE"
            connection.execute("SELECT 1")
            assert model.predict_proba(ROW) == approx(ANSWER)
            with pytest.raises(LazyNBError, match="READ COMMITTED"):
                model.evaluate()
            connection.execute(f"DELETE FROM {table}")  # and it is still writable

    def test_a_reader_role_and_its_password(self, postgresql_engine, statements):
        table = postgresql_engine.load(TABLE)
        postgresql_engine.run("CREATE ROLE reader LOGIN PASSWORD 'sw0rdfish'")
        postgresql_engine.run(
            f"REVOKE TEMP ON DATABASE postgres FROM PUBLIC; GRANT SELECT ON {table} TO reader"
        )
        url = postgresql_engine.url.replace("postgres@", "reader:sw0rdfish@")
        model = NaiveBayes(url, "y", table=table, kinds={"c": "multinomial"})
        assert model.predict(ROW) == "A" and model.evaluate("loo").rows == 5
        assert "sw0rdfish" not in repr(model) + "".join(statements())
        for wrong in ("sw0rdfish2", "sw0rdfish%zz"):
            with pytest.raises(LazyNBError, match="Cannot connect") as caught:
                NaiveBayes(url.replace("sw0rdfish", wrong), "y", table=table).predict(ROW)
            assert "sw0rdfish" not in str(caught.value) and caught.value.__context__ is None

    def test_a_dropped_column(self, postgresql_engine):
        table = postgresql_engine.load(TABLE)
        model = NaiveBayes(postgresql_engine.connection, "y", table=table)
        postgresql_engine.run(f"ALTER TABLE {table} RENAME x TO gone")
        with pytest.raises(LazyNBError, match="no column 'x'"):
            model.predict(ROW)
        postgresql_engine.run(f"ALTER TABLE {table} RENAME gone TO x")
        assert model.predict_proba(ROW) == approx(ANSWER)

    def test_a_server_stopped_mid_query(self, cluster, postgresql_engine):
        table = postgresql_engine.load(TABLE)
        slow = NaiveBayes(cluster.url, "y", table=table, where="pg_sleep(9) IS NOT NULL")
        stopping = threading.Timer(0.5, cluster.stop)
        stopping.start()
        try:
            with pytest.raises(LazyNBError, match="connection is closed"):
                slow.predict(ROW)
        finally:
            stopping.join()
            cluster.start()
        assert NaiveBayes(cluster.url, "y", table=table).predict_proba(ROW) == approx(ANSWER)

    def test_its_own_types(self, postgresql_engine):
        postgresql_engine.run(
            "CREATE TYPE mood AS ENUM ('up', 'down', 'unused'); CREATE TABLE typed AS SELECT "
            "CAST(y AS mood) AS y, n::numeric AS n, gen_random_uuid() AS u, '{}'::jsonb AS j, "
            "'ab'::char(4) AS p, interval '1 day' AS i, ARRAY[n] AS a "
            "FROM (VALUES ('up', 1), ('up', 2), ('down', 8), (NULL, 9)) AS v (y, n); ANALYZE typed"
        )
        model = NaiveBayes(postgresql_engine.connection, "y", table="typed", exclude="u")
        assert model.predict({"n": 7, "p": "ab"}) == "down"
        assert model.fill()["y"].to_list() == ["up", "up", "down", "down"]


class TestSpark:
    def test_classify_stays_on_the_cluster(self, spark_engine):
        frame = TABLE.rename({"c": "${c} `"}).with_columns(X=pl.lit("other"))
        training = spark_engine.frame(frame).cache()
        views = spark_engine.connection.catalog.listTables()
        model = NaiveBayes(training, "y", exclude=["X"], where="y IS NOT NULL")
        found = model.classify(training.repartition(2), probabilities=True)
        assert type(found) is type(training) and training.storageLevel.useMemory
        assert len(spark_engine.connection.catalog.listTables()) == len(views)
        wanted = NaiveBayes(frame, "y", exclude=["X"]).classify(frame, probabilities=True)
        assert found.columns == wanted.columns
        assert sorted(map(tuple, found.collect())) == [approx(row) for row in wanted.rows()]


def test_a_locked_sqlite_file(tmp_path):
    writer = backends.SQLite(tmp_path / "t.sqlite")
    table = writer.load(TABLE)
    writer.run("BEGIN EXCLUSIVE")
    with (
        closing(sqlite3.connect(tmp_path / "t.sqlite", timeout=0)) as reader,
        closing(writer.connection),
    ):
        with pytest.raises(LazyNBError, match="locked"):
            NaiveBayes(reader, "y", table=table).predict(ROW)
        assert not reader.in_transaction
