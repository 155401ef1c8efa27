"""ClickHouse's types, current rows, settings and HTTP client, all through chdb."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import clickhouse_connect.dbapi
import numpy as np
import polars as pl
import pytest
import sqlalchemy
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.words import split_text
from lazynb.engines.sql.table import SqlTable
from tests import backends, clickhouse_http
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE
from tests.engines.databases.test_database_values import model_of
from tests.tables import labelled, messy
from tests.tasks.test_view import assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
UUID = "61f0c404-5cb3-11e7-907b-a6006ad3dba"
NOON = datetime(2024, 1, 2, 12, tzinfo=UTC)


@pytest.fixture
def house(clickhouse_engine):
    return clickhouse_engine


@pytest.fixture
def front(chdb_running):
    with closing(clickhouse_http.Front()) as running:
        yield running


def table_of(house, columns, *inserts, engine="MergeTree ORDER BY tuple()"):
    """Makes the table `cells`, with a part for each insert."""
    house.run("DROP TABLE IF EXISTS cells SYNC")
    house.run(f"CREATE TABLE cells ({columns}) ENGINE = {engine}")
    house.run("SYSTEM STOP MERGES cells")
    for rows in inserts:
        house.run(f"INSERT INTO cells VALUES {rows}")


@pytest.mark.parametrize(
    ("spelled", "cells", "values"),
    [
        ("LowCardinality(Nullable(String))", ["'a'", "'a '"], ["a", "a "]),
        ("LowCardinality(String)", ["''", "'A'"], ["", "A"]),
        ("Enum('z)' = 1, '1' = 2, 'unused' = 3)", ["'z)'", "'1'"], ["z)", "1"]),
        ("FixedString(3)", ["'a'", "'abc'"], ["a", "abc"]),
        ("Nullable(UUID)", [f"'{UUID}0'", f"'{UUID}1'"], [f"{UUID}0", f"{UUID}1"]),
        ("IPv4", ["'1.2.3.4'", "'1.2.3.5'"], ["1.2.3.4", "1.2.3.5"]),
        ("Bool", ["true", "false"], [True, False]),
        ("UInt64", [2**64 - 2, 2**64 - 1], [2**64 - 2, 2**64 - 1]),
        ("UInt256", [2**200, 2**200 + 1], [str(2**200), str(2**200 + 1)]),
        ("SimpleAggregateFunction(max, Int8)", [-1, 2], [-1, 2]),
        ("Decimal(38, 2)", [f"{10**35}.01", "-1.5"], [Decimal(f"{10**35}.01"), Decimal("-1.5")]),
        ("Date", ["'1970-01-01'", "'2149-01-01'"], [date(1970, 1, 1), date(2149, 1, 1)]),
        (
            "DateTime('Asia/Tokyo')",
            ["'2024-01-02 21:00:00'", "'2024-01-02 22:00:00'"],
            [NOON, NOON.replace(hour=13)],
        ),
        (
            "DateTime64(9, 'UTC')",
            ["'2024-01-02 12:00:00'", "'2024-01-02 12:00:00.000001'"],
            [NOON, NOON.replace(microsecond=1)],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_type_as_category_class_group_and_row(house, spelled, cells, values):
    table_of(house, f"x {spelled}, y {spelled}", ", ".join(f"({c}, {c})" for c in cells))
    house.run("SET session_timezone = 'America/St_Johns'")
    model = model_of(house, kinds={"x": "categorical"})
    found = [model.predict({"x": value}) for value in values]
    assert [(x, type(x)) for x in found] == [(x, type(x)) for x in values]
    assert model.snapshot().predict({"x": values[1]}) == values[1]
    rows = model.classify(house.connection, table="cells")
    assert rows["x"].to_list() == rows["prediction"].to_list() == values
    assert model_of(house, by="x").predict(rows).to_list() == values
    assert [row[3] for row in house.run(model.sql("cells"))] == approx([2 / 3] * 2)


def test_arrays_are_bags_and_other_types_pass_through(house):
    columns = (
        "a Array(LowCardinality(String)), n Array(UInt8), f Array(Float32), m Map(String, Int8)"
    )
    rows = "(['p', 'P'], [1], [0.5], {'k': 1}, 'A'), ([], [2, 2], [], {}, 'B')"
    table_of(house, f"{columns}, y String", rows)
    bags = {"features": ["a", "n"], "kinds": {"a": "bernoulli", "n": "multinomial"}}
    found = model_of(house, **bags).classify(house.connection, table="cells")
    assert found.row(0)[:5] == (["p", "P"], [1], [0.5], "{'k':1}", "A")
    wanted = NaiveBayes(found, "y", **bags).classify(found["a", "n"])
    assert found["probability"].to_list() == approx(wanted["probability"].to_list())


def test_bytes_that_are_no_text(house):
    table_of(house, "x String, y String", r"('\xff', 'A')")
    with pytest.raises(LazyNBError, match="toValidUTF8"):
        model_of(house).probabilities()


def test_names_that_are_also_aliases(house):
    frame, kinds = messy(4)
    names = ["label", "x0", "weight", "c1", "place", "row_id", "n0", "best", "a\\`b", "time"]
    renamed = dict(zip(kinds, names, strict=True))
    frame, kinds = frame.rename(renamed), {renamed[name]: kind for name, kind in kinds.items()}
    options = {"features": names, "kinds": kinds, "weight": "w", "by": "g"}
    assert_matches(house, house.model(frame, **options), frame)
    options |= {"time": "t", "half_life": "1d"}
    wanted = NaiveBayes(frame, "y", **options).predict_proba(frame)
    assert_frame_equal(house.model(frame, **options).predict_proba(frame), wanted, abs_tol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e3, 1.7e9])
def test_variances_are_precise(house, offset):
    model = house.model(labelled(A=(offset + np.arange(10.0)).tolist() * 100))
    assert model.probabilities()["variance"].drop_nulls().item() == approx(8.25, rel=1e-12)


CHANGES = {
    "ReplacingMergeTree": ["(1, 'old', 1), (2, 'kept', 1)", "(1, 'new', 1)"],
    "CollapsingMergeTree(s)": ["(1, 'old', 1), (2, 'kept', 1)", "(1, 'old', -1), (1, 'new', 1)"],
}
CURRENT = {"kept": 0.5, "new": 0.5}


@pytest.fixture(params=CHANGES)
def replaced(request, house):
    engine = f"{request.param} ORDER BY k"
    table_of(house, "k Int8, y String, s Int8", *CHANGES[request.param], engine=engine)
    house.run("CREATE OR REPLACE VIEW over_cells AS SELECT * FROM cells")
    return house


@pytest.mark.parametrize("readonly", [0, 2])
def test_only_current_rows_count(replaced, readonly):
    view = model_of(replaced, features=["k"]).sql("cells")
    replaced.run(f"CREATE OR REPLACE VIEW scored AS {view}")
    assert sorted(replaced.run("SELECT prediction FROM scored")) == [("kept",), ("new",)]
    replaced.run(f"SET readonly = {readonly}")
    for source in ({"table": "cells"}, {"table": "over_cells"}, {"query": "SELECT * FROM cells"}):
        model = NaiveBayes(replaced.connection, "y", **source)
        assert model.predict_proba({}) == approx(CURRENT)
        assert sorted(model.classify(replaced.connection, **source)["y"]) == sorted(CURRENT)
    assert model_of(replaced, where="k = 1").predict_proba({}) == {"new": 1}
    assert replaced.run("SELECT getSetting('final')") == [(False,)]


def test_a_user_who_may_change_no_setting(replaced):
    frame, kinds = messy(2, text=True)
    options = {"features": list(kinds), "kinds": kinds, "time": "t", "half_life": "1d"}
    query = f"SELECT * FROM {replaced.load(frame)}"
    replaced.run("SET readonly = 1")
    found = model_of(replaced, query=query, **options).predict_proba(frame)
    assert_frame_equal(found, NaiveBayes(frame, "y", **options).predict_proba(frame), abs_tol=1e-6)
    for source in ({}, {"where": "k > 0"}, {"query": "SELECT * FROM cells FINAL"}):
        assert model_of(replaced, **source).predict_proba({}) == approx(CURRENT)
    for source in ({"table": "over_cells"}, {"query": "SELECT * FROM cells"}):
        with pytest.raises(LazyNBError, match=r"Without FINAL, default\.cells"):
            NaiveBayes(replaced.connection, "y", **source).predict({})


@pytest.mark.parametrize(
    "settings",
    [
        "count_distinct_implementation = 'uniq'",
        "max_rows_to_group_by = 1000, group_by_overflow_mode = 'any'",
    ],
)
def test_settings_that_would_change_an_answer(house, settings):
    model = house.model(TABLE)
    house.run(f"SET {settings}, join_use_nulls = 1, aggregate_functions_null_for_empty = 1")
    assert model.predict_proba(ROW) == approx(ANSWER)
    house.run("SET readonly = 1")
    with pytest.raises(LazyNBError, match="is locked"):
        model.predict(ROW)


@pytest.mark.parametrize("readonly", [0, 1])
def test_a_sessions_limit_and_offset_cut_nothing(house, readonly):
    table = house.load(TABLE)
    house.run(f"SET limit = 1, offset = 1, readonly = {readonly}")
    model = NaiveBayes(house.connection, "y", table=table)
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert len(model.classify(house.connection, table=table)) == 5


def test_a_statement_longer_than_the_default_limit(house):
    frame = pl.DataFrame({"x": [f"{n:060}" for n in range(6_000)], "y": np.arange(6_000) % 2})
    model = house.model(frame, kinds={"x": "categorical"})
    assert model.predict(frame).to_list() == frame["y"].to_list()
    house.run("SET readonly = 1")
    assert model.predict(frame).to_list() == frame["y"].to_list()


@pytest.mark.parametrize("engine", ["MergeTree ORDER BY tuple()", "Memory"])
def test_each_answer_is_that_of_one_state(house, engine):
    table_of(house, "x String, y String", "('v0', 'c0')", engine=engine)
    house.run("SYSTEM START MERGES cells")
    model, done, sizes = model_of(house, kinds={"x": "categorical"}), threading.Event(), set()

    def write():
        with closing(backends.ClickHouse().connection) as writer:
            for n in range(1, 200):
                writer.raw_query(f"INSERT INTO cells VALUES ('v{n}', 'c{n}')")
                if done.wait(0.002 if engine != "Memory" else 0.1):
                    return

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        for _ in range(25):
            try:
                found = model.predict_joint_log_proba({"x": "v0"})
            except LazyNBError as error:
                assert engine == "Memory" and "changed while" in str(error)
                continue
            # One part counts the classes, and another the values.
            assert found["c0"] == approx(np.log(1 / len(found) * 2 / (1 + len(found))))
            sizes.add(len(found))
        done.set()
        writing.result()
    assert len(sizes) > 1


@pytest.mark.parametrize("changes", [1, 9])
def test_several_passes_see_one_state_or_fail(house, monkeypatch, changes):
    table = house.load(TABLE.with_columns(y=pl.Series(["A", "A", None, "B", "B"])))
    rows, inserts = SqlTable.rows, [f"INSERT INTO {table} VALUES (3, 'q', 'C')"] * changes

    def changed_first(self):
        if inserts:
            house.run(inserts.pop())
        return rows(self)

    monkeypatch.setattr(SqlTable, "rows", changed_first)
    model = NaiveBayes(house.connection, "y", table=table)
    if changes == 1:
        assert model.fill().filter(x=3)["y"].to_list() == ["C", "C"]
    else:
        with pytest.raises(LazyNBError, match="changed while"):
            model.fill()


def test_every_capital_is_lowered_as_elsewhere(house):
    capitals = [c for c in map(chr, range(sys.maxunicode)) if c.lower() != c]
    text = " ".join(f"a{capital} {capital}b" for capital in capitals)
    found = house.model(labelled(A=[text]), kinds={"x": "multinomial"}).probabilities()
    assert set(found["value"].drop_nulls()) == set(split_text(text))


def test_rows_come_in_batches(house, monkeypatch):
    monkeypatch.setattr("lazynb.engines.databases.clickhouse.link.ROWS_AT_ONCE", 2)
    model = house.model(TABLE)
    for rows in (TABLE, TABLE.clear()):
        found = model.classify(house.connection, table=house.load(rows))
        assert_frame_equal(found, model.classify(rows))


def test_a_missing_table(house):
    house.load(TABLE, "customers")
    for name in ("customer", "a.customers", "a.b.customers"):
        with pytest.raises(LazyNBError, match=r"no table.*Did you mean 'customers'"):
            NaiveBayes(house.connection, "y", table=name).predict({})


class TestOverHttp:
    def test_urls_and_connections(self, house, front, lazynb, statements):
        table = house.load(TABLE)
        connection = clickhouse_connect.dbapi.connect(dsn=front.url)
        engine = sqlalchemy.create_engine(front.url.replace("clickhouse:", "clickhousedb:"))
        with_options = f"{front.url}?secure=false&connect_timeout=5&max_threads=1"
        for source in (with_options, connection, connection.client, engine, engine.url):
            model = NaiveBayes(source, "y", table=table)
            assert model.predict_proba(ROW) == approx(ANSWER)
            assert len(model.classify(source, table=table)) == 5
            assert "sw0rd" not in repr(model) + "".join(statements())
        assert "A" in lazynb("predict", front.url, "--table", table, "--target", "y", "x=4").stdout
        with pytest.raises(LazyNBError, match="no table 'absent'"):
            NaiveBayes(front.url, "y", table="absent").predict(ROW)

    def test_passwords_are_not_shown(self, front):
        for wrong in ("sw0rd2", "sw0rd/x", "sw0rd[x", "sw0rd?x=1", "sw0rd#"):
            with pytest.raises(LazyNBError, match="Cannot connect") as caught:
                NaiveBayes(front.url.replace("sw0rd", wrong), "y").predict(ROW)
            assert "sw0rd" not in str(caught.value) and caught.value.__context__ is None

    def test_a_secure_url_never_talks_in_the_clear(self, front):
        address = front.url.removeprefix("clickhouse")
        for url in (f"clickhouses{address}", f"clickhouse+https{address}", f"{front.url}?secure=1"):
            with pytest.raises(LazyNBError, match=r"Cannot connect.*SSL"):
                NaiveBayes(url, "y").predict(ROW)

    @pytest.mark.parametrize(
        ("ending", "message"),
        [(b"", "broke off"), (b"Code: 241. DB::Exception: Memory limit\n", "Memory limit")],
    )
    def test_a_result_that_breaks_off(self, house, front, ending, message):
        front.alter = lambda sql, result: result[:-40] + ending if "Arrow" in sql else result
        table = house.load(TABLE)
        with pytest.raises(LazyNBError, match=message):
            NaiveBayes(TABLE, "y").classify(front.url, table=table)
        with pytest.raises(LazyNBError, match=message):
            NaiveBayes(front.url, "y", table=table).predict(ROW)

    def test_a_server_that_is_gone(self, house, front):
        client = clickhouse_connect.get_client(dsn=front.url)
        model = NaiveBayes(client, "y", table=house.load(TABLE))
        front.close()
        with pytest.raises(LazyNBError, match="Check that the server is running"):
            model.predict(ROW)

    def test_ctrl_c_stops_the_statement(self, house, front):
        client = clickhouse_connect.get_client(dsn=front.url)
        endless = "SELECT number AS x, number % 2 AS y FROM numbers(1000000000000)"
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            NaiveBayes(client, "y", query=endless).predict({"x": 1})
        signal.signal(signal.SIGINT, handler)
        assert house.run("SELECT count() FROM system.processes") == [(1,)]
        assert client.command("SELECT 1") == 1
