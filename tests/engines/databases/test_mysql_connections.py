"""MySQL and MariaDB connections go back as they came, and each call sees one committed state."""

import os
import signal
import threading
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import sqlalchemy
from pymysql import converters
from pymysql.cursors import DictCursor, SSCursor
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.sql.table import SqlTable
from lazynb.sources.opening import engine_of
from tests import backends
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE
from tests.tables import labelled

VARIABLES = "SHOW SESSION VARIABLES WHERE variable_name NOT REGEXP 'timestamp|statement_id|seed'"


@pytest.fixture(params=["mysql", "mariadb"])
def server(request):
    return request.getfixturevalue(f"{request.param}_engine")


def another(server, **options):
    engine = backends.MySQL(server.server)
    engine.connection.close()
    engine.connection = server.server.connect(**options)
    return closing(engine)


@pytest.mark.parametrize(
    "options",
    [
        {"autocommit": False, "cursorclass": DictCursor},
        {"conv": converters.conversions | dict.fromkeys([5, 253], lambda cell: cell[:60])},
        {"charset": "latin1", "use_unicode": False},
        {"init_command": "SET completion_type = 'CHAIN', character_set_results = NULL"},
        {"ssl_disabled": False, "cursorclass": SSCursor},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_connection_goes_back_as_it_came(server, options):
    table = server.load(TABLE.rename({"c": "类"}).with_columns(y=pl.col("y") + "😀"))
    with another(server, **options) as own:
        before, attributes = own.run(VARIABLES), dict(vars(own.connection))
        model = NaiveBayes(own.connection, "y", table=table)
        found = model.predict_proba({"x": 4, "类": "q"})
        assert found == approx({f"{label}😀": p for label, p in ANSWER.items()})
        assert len(model.classify(own.connection, table=table)) == 5
        with pytest.raises(LazyNBError, match="absent"):
            NaiveBayes(own.connection, "y", table=table, where="absent").predict({})
        assert own.run(VARIABLES) == before
        changed = {name for name, x in vars(own.connection).items() if attributes[name] != x}
        assert changed <= {"_result", "_affected_rows", "_next_seq_id", "server_status"}
        server.run(f"INSERT INTO {table} VALUES (5, 'r', 'C')")
        assert model.predict({"x": 5, "类": "r"}) == "C"
        server.run("SET lock_wait_timeout = 1")
        server.run(f"DROP TABLE {table}")  # which an open transaction would block


def test_a_transaction_that_a_select_began_is_kept(server):
    table = server.load(TABLE)
    with another(server, autocommit=False) as own:
        own.run(f"SELECT * FROM {table}")
        server.run(f"DELETE FROM {table}")
        assert NaiveBayes(own.connection, "y", table=table).predict_proba(ROW) == approx(ANSWER)
        assert len(own.run(f"SELECT * FROM {table}")) == 5


def test_table_locks_are_kept(server):
    table = server.load(TABLE)
    server.run(f"LOCK TABLES {table} AS t READ")
    assert NaiveBayes(server.connection, "y", table=table).predict({}) == "A"
    with pytest.raises(Exception, match="not locked"):
        server.run(f"SELECT * FROM {table}")


def test_a_temporary_table(server):
    server.run(f"CREATE TEMPORARY TABLE brief AS SELECT * FROM {server.load(TABLE)}")
    model = NaiveBayes(server.connection, "y", table="brief")
    if server.name == "mariadb":
        assert model.predict_proba(ROW) == approx(ANSWER)
    else:
        with pytest.raises(LazyNBError, match="temporary table twice"):
            model.predict(ROW)


def test_an_unread_result_is_kept(server):
    model = server.model(TABLE)
    with server.connection.cursor(SSCursor) as cursor:
        cursor.execute("SELECT 1 UNION SELECT 2")
        with pytest.raises(LazyNBError, match="not fully read"):
            model.predict(ROW)
        assert cursor.fetchall() == [(1,), (2,)]
    assert model.predict_proba(ROW) == approx(ANSWER)


@pytest.mark.parametrize("level", ["READ COMMITTED", "READ UNCOMMITTED"])
def test_weaker_isolation(server, level):
    table = server.load(TABLE)
    model = NaiveBayes(server.connection, "y", table=table)
    server.run(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}")
    with another(server, autocommit=False) as writer:
        writer.run(f"DELETE FROM {table}")
        assert model.evaluate("loo").rows == 5
        server.run("BEGIN")
        with pytest.raises(LazyNBError, match=level):
            model.evaluate("loo")


@pytest.mark.parametrize("storage", ["InnoDB", "MyISAM"])
def test_several_passes_see_one_state(server, storage, monkeypatch):
    table = server.load(TABLE.with_columns(y=pl.Series(["A", "A", None, "B", "B"])))
    server.run(f"ALTER TABLE {table} ENGINE = {storage}")
    server.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    rows, changes = SqlTable.rows, [f"UPDATE {table} SET y = lower(y)"]

    def changed_first(self):
        with another(server) as writer:
            while changes:
                writer.run(changes.pop())
        return rows(self)

    monkeypatch.setattr(SqlTable, "rows", changed_first)
    filled = NaiveBayes(server.connection, "y", table=table).fill()
    assert set(filled["y"]) == ({"A", "B"} if storage == "InnoDB" else {"a", "b"})


def test_the_users_sql_cannot_write(server):
    table = server.load(TABLE)
    server.run(
        f"CREATE FUNCTION f{table}() RETURNS INT DETERMINISTIC "
        f"BEGIN DELETE FROM {server.load(TABLE)}; RETURN 1; END"
    )
    with pytest.raises(LazyNBError, match="READ ONLY"):
        NaiveBayes(server.connection, "y", table=table, where=f"f{table}()").predict(ROW)


def test_ctrl_c_stops_the_statement_and_keeps_the_transaction(server):
    table = server.load(pl.DataFrame({"n": np.arange(3_000)}))
    endless = f"SELECT a.n + b.n + c.n AS x, a.n % 2 AS y FROM {table} a, {table} b, {table} c"
    server.run("BEGIN")
    server.run(f"INSERT INTO {table} VALUES (-1)")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        NaiveBayes(server.connection, "y", query=endless).predict({"x": 1})
    signal.signal(signal.SIGINT, handler)
    assert server.run(f"SELECT min(n) FROM {table}") == [(-1,)]
    server.run("ROLLBACK")
    assert server.run(f"SELECT min(n) FROM {table}") == [(0,)]


def test_rows_come_in_batches(server, monkeypatch):
    monkeypatch.setattr("lazynb.engines.databases.mysql.connection.ROWS_AT_ONCE", 2)
    monkeypatch.setattr("lazynb.engines.polars.spool.BYTES_IN_MEMORY", 1)
    table = server.load(TABLE)
    found = NaiveBayes(server.connection, "y", table=table).classify(server.connection, table=table)
    assert found.rows() == [approx(row) for row in NaiveBayes(TABLE, "y").classify(TABLE).rows()]


def test_a_server_that_dies(server):
    table = server.load(labelled(A=[1.0], B=[2.0]))
    by_url = NaiveBayes(server.url, "y", table=table)
    model = NaiveBayes(server.connection, "y", table=table, where="sleep(60) = 0")
    killer = threading.Timer(0.3, server.server.stop)
    killer.start()
    try:
        for _ in range(2):
            with pytest.raises(LazyNBError, match="The connection is closed"):
                model.predict({"x": 1})
        killer.join()
        with pytest.raises(LazyNBError, match="Cannot connect"):
            by_url.predict({"x": 1})
    finally:
        killer.join()
        server.server.start()
    server.connection = server.server.connect()
    assert NaiveBayes(server.url, "y", table=server.load(TABLE)).predict(ROW) == "A"


def test_a_reader_and_its_password(server, statements, lazynb):
    table = server.load(TABLE)
    server.run("CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'sw0rd@fïsh'")
    server.run(f"GRANT SELECT ON {table} TO reader@'127.0.0.1'")
    url = server.url.replace("root@", "reader:sw0rd%40f%C3%AFsh@")
    model = NaiveBayes(url, "y", kinds={"c": "multinomial"})
    assert model.predict(ROW) == "A" and model.evaluate("loo").rows == 5
    assert "sw0rd" not in repr(model) + "".join(statements())
    assert "A" in lazynb("predict", url, "--target", "y", "x=4").stdout
    for wrong in ("sw0rd2", "sw0rd/x", "sw0rd[x", "sw0rd?x=1", "sw0rd#"):
        with pytest.raises(LazyNBError, match="Cannot connect") as caught:
            NaiveBayes(url.replace("sw0rd", wrong), "y").predict(ROW)
        assert "sw0rd" not in str(caught.value) and caught.value.__context__ is None


def test_a_reader_of_a_view_needs_only_select(server):
    server.run(f"CREATE VIEW granted AS SELECT * FROM {server.load(TABLE)}")
    server.run("CREATE USER viewer@'127.0.0.1'")
    server.run("GRANT SELECT ON granted TO viewer@'127.0.0.1'")
    model = NaiveBayes(server.url.replace("root@", "viewer@"), "y", table="granted")
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert model.evaluate("loo").rows == 5


def test_urls_and_sqlalchemy(server):
    table, url = server.load(TABLE), server.url.replace("://", "+pymysql://")
    engine = sqlalchemy.create_engine(url)
    either = "mysql://" + server.url.split("://")[1]
    for source in (url, engine, either, f"{either}?charset=utf8mb4"):
        model = NaiveBayes(source, "y", table=table)
        assert model.predict_proba(ROW) == approx(ANSWER)
        assert len(model.classify(source, table=table)) == 5
    engine.dispose()
    assert engine_of(server.connection) == server.name
    nowhere = server.url.removesuffix("lazynb")
    assert NaiveBayes(nowhere, "y", table=f"lazynb.{table}").predict(ROW) == "A"
    with pytest.raises(LazyNBError, match="'sslmode' is not one of"):
        NaiveBayes(f"{server.url}?sslmode=require", "y", table=table).predict(ROW)
    # One server has no TLS, and nobody vouches for the other's certificate.
    with pytest.raises(LazyNBError, match=r"Cannot connect.*SSL"):
        NaiveBayes(f"{server.url}?ssl=true", "y", table=table).predict(ROW)
