"""A psycopg2 connection gives all that one of psycopg 3 does."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import psycopg2
import psycopg2.extras
import pytest
from pytest import approx

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.engines.databases.postgres import connection as postgres
from tests import backends
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE

IDLE = psycopg2.extensions.TRANSACTION_STATUS_IDLE


@pytest.fixture(params=[False, True], ids=["manual", "autocommit"])
def connection(cluster, request):
    factory = psycopg2.extras.RealDictCursor
    with closing(psycopg2.connect(cluster.url, cursor_factory=factory)) as connection:
        connection.autocommit = request.param
        yield connection


def run(connection, sql):
    cursor = connection.cursor()
    cursor.execute(sql)
    return cursor.description and [tuple(row.values()) for row in cursor]


def test_it_comes_back_idle(connection, postgresql_engine):
    model = NaiveBayes(connection, "y", table=postgresql_engine.load(TABLE))
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert model.evaluate("loo").rows == 5
    with pytest.raises(LazyNBError, match="no table"):
        NaiveBayes(connection, "y", table="absent").predict(ROW)
    assert connection.info.transaction_status == IDLE
    assert run(connection, "SHOW jit") == [("on",)]


def test_a_callers_transaction_survives(connection, postgresql_engine):
    table = postgresql_engine.load(TABLE)
    model = NaiveBayes(connection, "y", table=table)
    with connection:  # which is a transaction even under autocommit
        assert model.predict_proba(ROW) == approx(ANSWER)
        run(connection, f"INSERT INTO {table} VALUES (5, 'r', 'C')")
        assert model.predict({"x": 5, "c": "r"}) == "C"
        with pytest.raises(LazyNBError, match="division by zero"):
            NaiveBayes(connection, "y", table=table, where="1 / (x - x) > 0").predict(ROW)
        with pytest.raises(LazyNBError, match="READ COMMITTED"):
            model.fill()
        run(connection, f"INSERT INTO {table} VALUES (6, 'r', 'C')")
        assert postgresql_engine.run(f"SELECT count(*) FROM {table}") == [(5,)]
    assert postgresql_engine.run(f"SELECT count(*) FROM {table}") == [(7,)]


def test_a_call_is_one_read_only_snapshot(connection):
    settings = "current_setting('transaction_isolation'), current_setting('transaction_read_only')"
    model = NaiveBayes(connection, "y", query=f"SELECT concat_ws(': ', {settings}) AS y, 1 AS x")
    assert model.predict({}) == "repeatable read: on"


def test_names_and_values_stay_text(connection, postgresql_engine):
    values = ["100%", "%s", "%(a)s", "$1", "it's", "a\\", "\\'; --"]
    frame = pl.DataFrame({"%s $1": values, "y": [f"{value}%" for value in values]})
    table = postgresql_engine.load(frame, '"a%b\'"')
    run(connection, "SET standard_conforming_strings = off")
    model = NaiveBayes(connection, "y", table=table, where="y LIKE '%'")
    assert [model.predict({"%s $1": value}) for value in values] == frame["y"].to_list()


def test_values_keep_their_types(connection):
    query = (
        "SELECT 'A' AS y, 0.1::float8 + 0.2 AS f, 1.50::numeric(5, 2) AS n, '\\x00ff'::bytea AS b, "
        "ARRAY['a', NULL] AS words, DATE '2024-02-01' AS d, "
        "TIMESTAMPTZ '2024-02-01 00:00Z' AS at, '{}'::jsonb AS j"
    )
    times = (date(2024, 2, 1), datetime(2024, 2, 1, tzinfo=UTC))
    assert NaiveBayes(connection, "y", query=query, features=["f"]).fill().rows() == [
        ("A", 0.1 + 0.2, Decimal("1.50"), b"\0\xff", ["a", None], *times, "{}")
    ]


@pytest.mark.filterwarnings("ignore:The rows are far")
def test_large_results_come_in_batches(connection, monkeypatch, tmp_path):
    sizes, frame_of = [], postgres.frame_of
    monkeypatch.setattr(postgres, "ROWS_AT_ONCE", 100)
    monkeypatch.setattr(postgres, "can_export", lambda schema: False)
    monkeypatch.setattr(postgres, "frame_of", lambda r, s: sizes.append(len(r)) or frame_of(r, s))
    query, out = "SELECT generate_series(1, 250) AS x, 'p' AS c", tmp_path / "out.parquet"
    assert NaiveBayes(TABLE, "y").classify(connection, query=query, to=out) == 250
    assert max(sizes) == 100 and pl.read_parquet(out)["x"].to_list() == [*range(1, 251)]
    assert connection.info.transaction_status == IDLE


@pytest.mark.parametrize("in_transaction", [False, True])
def test_ctrl_c_cancels_the_query(connection, in_transaction):
    if in_transaction:
        run(connection, "BEGIN" if connection.autocommit else "SELECT 1")
    status = connection.info.transaction_status
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        NaiveBayes(connection, "y", query="SELECT 1 AS x, 1 AS y FROM pg_sleep(999)").predict({})
    assert connection.info.transaction_status == status
    assert run(connection, "SELECT 1") == [(1,)]


@pytest.mark.parametrize(
    ("server", "client"), [("SQL_ASCII", "SQL_ASCII"), ("LATIN1", "UTF8"), ("UTF8", "LATIN1")]
)
def test_other_encodings(postgresql_engine, server, client):
    name = f"two_{server.lower()}"
    postgresql_engine.run(f"CREATE DATABASE {name} ENCODING '{server}' TEMPLATE template0")
    url = postgresql_engine.url.removesuffix("postgres") + name
    writer = backends.Postgres(url + "?client_encoding=UTF8")
    with writer.connection, closing(psycopg2.connect(url, client_encoding=client)) as connection:
        writer.load(pl.DataFrame({"é": ["ü", "u"], "y": ["ñ", "n"]}))
        model = NaiveBayes(connection, "y")
        assert model.predict({"é": "ü"}) == "ñ"
        with pytest.warns(LazyNBWarning, match="never seen"):
            assert model.predict_proba({"é": "日本"}) == approx({"ñ": 0.5, "n": 0.5})
        assert connection.info.parameter_status("client_encoding") == client
        if client != "UTF8":
            connection.cursor().execute("SELECT 1")
            with pytest.raises(LazyNBError, match="client_encoding=UTF8"):
                model.predict({})


def test_connections_that_cannot_be_used(cluster):
    with closing(psycopg2.connect(cluster.url)) as connection:
        model = NaiveBayes(connection, "y", query="SELECT 1 AS x, 1 AS y")
        with pytest.raises(psycopg2.DataError):
            connection.cursor().execute("SELECT 1 / 0")
        with pytest.raises(LazyNBError, match="Roll it back"):
            model.predict({})
        connection.rollback()
        fatal = "SELECT 1 AS x, pg_terminate_backend(pg_backend_pid()) AS y"
        for failing in (NaiveBayes(connection, "y", query=fatal), model):
            with pytest.raises(LazyNBError, match="connection is closed"):
                failing.predict({})
    waiting = psycopg2.connect(cluster.url, async_=True)
    with closing(waiting), pytest.raises(LazyNBError, match="asynchronous"):
        NaiveBayes(waiting, "y").predict({})


@pytest.mark.parametrize(
    ("absent", "said"), [(["psycopg"], "A A"), (["psycopg", "psycopg2"], "'postgres' extra")]
)
def test_psycopg_3_is_not_needed(postgresql_engine, absent, said):
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from lazynb import NaiveBayes
url, table = sys.argv[1:]
first = NaiveBayes(url.replace("://", "+psycopg2://"), "y", table=table).predict({{}})
import psycopg2
print(first, NaiveBayes(psycopg2.connect(url), "y", table=table).predict({{}}))
"""
    command = [sys.executable, "-c", code, postgresql_engine.url, postgresql_engine.load(TABLE)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert said in (done.stdout + done.stderr).splitlines()[-1]
