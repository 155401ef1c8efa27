"""Wherever a connection breaks, a call gives the right result or says truly what became of it."""

import gc
import socket
from contextlib import closing, suppress

import polars as pl
import pytest
import sqlalchemy
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.databases.mysql import connection as mysql
from tests.stress.relay import Relay

TABLE = pl.DataFrame({"y": [*"ab"] * 20, "c": [*"uvwv"] * 10, "x": range(40)})
LAST_MESSAGES = 14


@pytest.fixture(params=["postgresql", "mariadb"])
def served(request):
    database = request.getfixturevalue(f"{request.param}_engine")
    with closing(Relay(database.url)) as relay:
        yield database, relay


def test_a_read_is_right_or_fails(served):
    database, relay = served
    model = NaiveBayes(relay.url, "y", table=database.load(TABLE))
    relay.messages, failures = 0, 0
    expected = model.evaluate(2).log_loss
    for limit in range(1, relay.messages + 1):
        relay.messages, relay.limit = 0, limit
        try:
            assert model.evaluate(2).log_loss == approx(expected)
        except LazyNBError:
            failures += 1
    assert failures > 5


@pytest.mark.parametrize("mode", ["create", "append"])
def test_a_write_that_fails_was_not_made_or_says_that_it_may_be(served, mode):
    database, relay = served
    model, doubts = NaiveBayes(relay.url, "y", table=(train := database.load(TABLE))), 0
    into = f"{train}_out"
    if mode == "append":
        model.classify(TABLE, into=into)

    def written():
        sql = f"SELECT count(*) FROM information_schema.tables WHERE table_name = '{into}'"
        if not database.run(sql)[0][0]:
            return 0
        [(rows,)] = database.run(f"SELECT count(*) FROM {into}")
        database.run(f"DROP TABLE {into}" if mode == "create" else f"DELETE FROM {into}")
        return rows

    relay.messages = 0
    model.classify(TABLE, into=into, mode=mode)
    written()
    for limit in range(relay.messages - LAST_MESSAGES, relay.messages + 1):
        relay.messages, relay.limit = 0, limit
        try:
            assert model.classify(TABLE, into=into, mode=mode) == written() == len(TABLE)
        except LazyNBError as error:
            is_in_doubt = "may have been written" in str(error)
            assert written() in ((0, len(TABLE)) if is_in_doubt else (0,))
            doubts += is_in_doubt
    assert doubts


def test_a_pool_does_not_get_a_dead_connection_back(served, caplog):
    database, relay = served
    driver = "+psycopg:" if database.name == "postgresql" else "+pymysql:"
    pool = sqlalchemy.create_engine(relay.url.replace(":", driver, 1))
    model = NaiveBayes(pool, "y", table=database.load(TABLE))
    expected = model.predict_proba({"c": "u"})
    relay.limit = relay.messages + 4
    with pytest.raises(LazyNBError, match="connection is closed"):
        model.predict({"c": "u"})
    assert model.predict_proba({"c": "u"}) == expected and not caplog.records
    pool.dispose()


def test_a_result_that_breaks_off_leaves_no_reader_behind(mariadb_engine, monkeypatch):
    connection, parsed = mariadb_engine.server.connect(), mysql.parsed

    def parse_and_hang_up(rows, schema):
        if "label" in schema:
            with suppress(OSError):
                connection._sock.shutdown(socket.SHUT_RDWR)
        return parsed(rows, schema)

    monkeypatch.setattr(mysql, "ROWS_AT_ONCE", 1_000)
    monkeypatch.setattr(mysql, "parsed", parse_and_hang_up)
    query = "SELECT seq MOD 2 AS y, seq AS x FROM seq_1_to_5000000"
    with pytest.raises(LazyNBError, match="Lost connection"):
        NaiveBayes(connection, "y", query=query).evaluate()
    gc.collect()  # at which pytest would report an error in a finaliser
