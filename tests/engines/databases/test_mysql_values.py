"""MySQL's and MariaDB's values are counted as they are stored, whatever the session's settings."""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.words import split_text
from tests.engines.databases.test_database_values import model_of, table_of
from tests.tables import labelled, messy
from tests.tasks.test_view import assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.fixture(params=["mysql", "mariadb"])
def server(request):
    return request.getfixturevalue(f"{request.param}_engine")


def counts(model):
    found = model.probabilities().filter(pl.col("value").is_not_null(), pl.col("count") > 0)
    return dict(found.group_by("value").agg(pl.sum("count")).rows())


@pytest.mark.parametrize("charset", ["utf8mb4", "utf8mb3", "latin1", "utf16"])
@pytest.mark.parametrize("spelled", ["VARCHAR(9)", "TEXT"])
def test_categories_are_exact(server, charset, spelled):
    values = ["e", "E", "é", "e ", " e", "", "€", "ß", "ss", "100%", "%s"]
    text = f"{spelled} CHARACTER SET {charset}"
    table_of(server, f"x {text}, y {text}", ", ".join(f"('{v}', '{v}')" for v in values))
    model = model_of(server)
    assert counts(model) == dict.fromkeys(values, 1)
    assert [model.predict({"x": value}) for value in values] == values
    assert model.predict_proba({"x": "中😀"}) == approx(dict.fromkeys(values, 1 / len(values)))
    assert {row[0]: row[2] for row in server.run(model.sql("cells"))} == {x: x for x in values}
    assert model_of(server, by="x").predict_proba({"x": "e "})["e "] == 1


@pytest.mark.parametrize("charset", ["utf8mb4", "latin1"])
def test_a_views_collation_leaves_categories_exact(server, charset):
    table_of(server, f"x VARCHAR(9) CHARACTER SET {charset}, y TEXT", "('e', 'A'), ('E', 'B')")
    server.run(f"CREATE VIEW {charset} AS SELECT x COLLATE {charset}_general_ci AS x, y FROM cells")
    found = NaiveBayes(server.connection, "y", table=charset).predict_proba({"x": "e"})
    server.run(f"DROP VIEW {charset}")
    assert found == approx({"A": 2 / 3, "B": 1 / 3})


def test_a_condition_that_ignores_case_leaves_categories_exact(server):
    table_of(server, "x VARCHAR(9), y TEXT, KEY (x)", "('e', 'A'), ('E', 'B'), ('f', 'B')")
    model = model_of(server, where="x = 'e'")
    assert model.predict_proba({"x": "e"}) == approx({"A": 2 / 3, "B": 1 / 3})
    assert model.predict_proba({"x": "E"}) == approx({"A": 1 / 3, "B": 2 / 3})


@pytest.mark.parametrize(
    ("spelled", "cells", "values"),
    [
        ("ENUM('z', '2', '1')", ["'z'", "'1'"], ["z", "1"]),
        ("SET('p', 'q')", ["'q,p'", "''"], ["p,q", ""]),
        ("CHAR(4)", ["'p '", "'P'"], ["p", "P"]),
        ("BIT(1)", ["1", "0"], [True, False]),
        ("BIT(64)", ["300", str(2**64 - 1)], [300, 2**64 - 1]),
        ("BOOLEAN", ["TRUE", "FALSE"], [True, False]),
        ("TINYINT(1)", ["1", "2"], [1, 2]),
        ("YEAR", ["2024", "1999"], [2024, 1999]),
        ("BIGINT UNSIGNED", [str(2**64 - 2), str(2**64 - 1)], [2**64 - 2, 2**64 - 1]),
        ("INT(5) ZEROFILL", ["7", "8"], [7, 8]),
        ("DECIMAL(38, 2)", [f"{10**35}.01", "-1.5"], [Decimal(f"{10**35}.01"), Decimal("-1.5")]),
        ("DOUBLE(6, 2)", ["1.25", "1.5"], [1.25, 1.5]),
        ("DATE", ["'0001-01-01'", "'9999-12-31'"], [date.min, date.max]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_type_as_category_class_group_and_row(server, spelled, cells, values):
    table_of(server, f"x {spelled}, y {spelled}", ", ".join(f"({c}, {c})" for c in cells))
    model = model_of(server, kinds={"x": "categorical"})
    found = [model.predict({"x": value}) for value in values]
    assert [(x, type(x)) for x in found] == [(x, type(x)) for x in values]
    rows = model.classify(server.connection, table="cells")
    assert rows["x"].to_list() == rows["prediction"].to_list() == values
    assert model_of(server, by="x").predict(rows).to_list() == values
    assert [row[3] for row in server.run(model.sql("cells"))] == approx([2 / 3] * 2)


@pytest.mark.parametrize("key", [2**53, 10**34])
@pytest.mark.parametrize("spelled", ["DECIMAL(65, 0)", "DECIMAL(65, 30)"])
def test_wide_decimals_stay_apart(server, spelled, key):
    table_of(server, f"shop_id {spelled}, y TEXT", f"({key}, 'A'), ({key + 1}, 'B')")
    model = model_of(server)
    assert model.predict_proba({"shop_id": key + 1}) == approx({"A": 1 / 3, "B": 2 / 3})
    assert model.classify(server.connection, table="cells")["prediction"].to_list() == ["A", "B"]


def test_other_types_pass_through(server):
    row = """(0.123456789, '30:00:00', '{"a": 1}', X'00ff', NULL, 'A')"""
    table_of(server, "f FLOAT, t TIME, j JSON, b BLOB, n BLOB, y TEXT", row)
    found = model_of(server, features=["f"]).classify(server.connection, table="cells").row(0)
    assert found[:6] == (approx(0.123456789, 1e-7), "30:00:00", '{"a": 1}', b"\0\xff", None, "A")


@pytest.mark.parametrize("spelled", ["DATE", "DATETIME", "TIMESTAMP NULL"])
@pytest.mark.parametrize("kind", ["gaussian", "calendar", "categorical"])
def test_dates_that_are_none_are_missing(server, spelled, kind):
    server.run("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
    cells = ["2024-01-02", "2024-03-05", "0000-00-00", "2024-00-07", "2024-02-30", "2024-06-08"]
    rows = ", ".join(f"('{cell}', '{y}')" for cell, y in zip(cells, "AABBAB", strict=True))
    table_of(server, f"x {spelled}, y TEXT", rows)
    days = pl.Series(cells).str.to_date("%Y-%m-%d", strict=False)
    days = days if spelled == "DATE" else days.cast(pl.Datetime)
    frame, model = pl.DataFrame({"x": days, "y": [*"AABBAB"]}), model_of(server, kinds={"x": kind})
    wanted = NaiveBayes(frame, "y", kinds={"x": kind}).classify(frame)["probability"]
    found = model.classify(server.connection, table="cells")
    assert found["probability"].to_list() == approx(wanted.to_list())
    assert found["x"][2].startswith("0000-00-00")


def test_a_timestamp_is_one_instant_in_every_zone(server):
    times = [datetime(2024, 1, 1, hour, 0, 0, 5, tzinfo=UTC) for hour in (1, 23)]
    table = server.load(pl.DataFrame({"x": times, "y": ["A", "B"]}))
    server.run("SET time_zone = '+05:30'")
    for kind in ("categorical", "calendar", "gaussian"):
        model = NaiveBayes(server.connection, "y", table=table, kinds={"x": kind})
        assert [model.predict({"x": time}) for time in times] == ["A", "B"]
        rows = model.classify(server.connection, table=table)
        assert rows["x", "prediction"].rows() == [*zip(times, "AB", strict=True)]
    # The user's own SQL stays in the session's zone.
    late = NaiveBayes(server.connection, "y", table=table, where="x >= '2024-01-02'")
    assert late.predict_proba({}) == {"B": 1}


MODES = "ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY,HIGH_NOT_PRECEDENCE,PAD_CHAR_TO_FULL_LENGTH"


@pytest.mark.parametrize("mode", [MODES, "", "TRADITIONAL", "ORACLE", "EMPTY_STRING_IS_NULL"])
def test_any_sql_mode(server, mode):
    if server.name == "mysql" and mode in ("ORACLE", "EMPTY_STRING_IS_NULL"):
        mode = "NO_UNSIGNED_SUBTRACTION"  # the others are MariaDB's
    frame, kinds = messy(1, rows=80, text=True)
    odd = pl.Series(["a\\", "it's", "", "%s", '"', "\0", "\n", "é"] * 10)
    frame = frame.with_columns(odd.alias("50% `é` %s"), day=pl.from_epoch("t").dt.date())
    kinds |= {"50% `é` %s": "categorical", "day": "calendar"}
    table = server.load(frame.rename({"50% `é` %s": "odd"}))
    server.run(f"ALTER TABLE {table} RENAME COLUMN odd TO `50% ``é`` %s`")
    plain, plain_kinds = messy(2)
    viewed = server.model(plain, features=list(plain_kinds), kinds=plain_kinds, by="g")
    server.run(f"SET sql_mode = '{mode}', sql_select_limit = 1")
    bags = {name: "bernoulli" for name, kind in kinds.items() if kind == "multinomial"}
    for more in ({}, {"time": "t", "half_life": "1d", "by": "g"}, {"kinds": kinds | bags}):
        options = {"features": list(kinds), "kinds": kinds} | more
        model = NaiveBayes(server.connection, "y", table=table, **options)
        wanted = NaiveBayes(frame, "y", **options).predict_proba(frame)
        assert_frame_equal(model.predict_proba(frame), wanted, abs_tol=1e-6)
    server.run("SET sql_select_limit = DEFAULT")
    if mode != "EMPTY_STRING_IS_NULL":  # which would load other rows
        assert_matches(server, viewed, plain)


@pytest.mark.parametrize("length", [300, 2_000, 70_000])
def test_long_keys_that_differ_at_the_end(server, length):
    long = [f"{'😀' * length}{end}" for end in "ab"]
    frame = pl.DataFrame(
        {
            "g": [long[n % 2] for n in range(12)],
            "x": [long[n % 3 == 0] if n % 2 else long[0] for n in range(12)],
            "f": [1.7e9 + n * n for n in range(12)],
            "y": [long[n % 5 < 2] for n in range(12)],
        }
    )
    for options in ({}, {"by": "g"}, {"by": "g", "time": "f", "half_life": "60s"}):
        model, wanted = server.model(frame, **options), NaiveBayes(frame, "y", **options)
        assert_frame_equal(model.predict_proba(frame), wanted.predict_proba(frame), abs_tol=1e-6)
    server.run("SET sort_buffer_size = 64000000")
    assert_matches(server, server.model(frame, by="g"), frame)


def test_every_capital_is_lowered_as_elsewhere(server):
    capitals = [c for c in map(chr, range(sys.maxunicode)) if c.lower() != c]
    text = " ".join(f"a{capital}b" for capital in capitals) + r' \u0001 "x",\ ""'
    model = server.model(labelled(A=[text]), kinds={"x": "multinomial"})
    assert set(counts(model)) == set(split_text(text))


def test_a_text_too_long_to_split_is_an_error(server):
    [(most,)] = server.run("SELECT @@max_allowed_packet")
    query = f"SELECT repeat('a ', {most // 4}) AS x, 'A' AS y"
    with pytest.raises(LazyNBError, match="max_allowed_packet"):
        model_of(server, query=query, kinds={"x": "multinomial"}).predict({"x": "a"})


def test_numbers_too_large_to_square(server):
    with pytest.raises(LazyNBError, match="too large to square"):
        server.model(labelled(A=[1e200, -1e200], B=[1.0, 2.0])).predict({"x": 1})


@pytest.mark.parametrize(
    "options", [{"exclude": ["t"]}, {"time": "t", "half_life": "100s"}], ids=str
)
def test_mariadb_reads_each_row_a_bounded_number_of_times(mariadb_engine, options):
    row = pl.int_range(2_000)
    frame = pl.select(y=row % 2, t=1.6e9 + row, far=pl.when(row % 7 > 0).then(1e9 + row % 5))

    def reads():
        return sum(
            int(n) for _, n in mariadb_engine.run("SHOW SESSION STATUS LIKE 'Handler_read%'")
        )

    model, before = mariadb_engine.model(frame, **options), reads()
    expected = NaiveBayes(frame, "y", **options).predict_proba({"far": 1e9})
    assert model.predict_proba({"far": 1e9}) == pytest.approx(expected)
    assert len(frame) < reads() - before < 200 * len(frame)
