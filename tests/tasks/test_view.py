"""`sql()` is held to the library, on every dialect."""

import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import product

import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from tests.conftest import DATABASES
from tests.tables import labelled, messy
from tests.tasks.views import LiveView, assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


WITHOUT_SPARK = [name for name in DATABASES if name != "spark"]  # which is slow
OPTIONS = [
    {"alpha": 0, "prior": "empirical"},
    {"weight": "w", "by": "g", "time": "t", "half_life": "2d", "as_of": "2020-09-21"},
    {},
    {"alpha": 0.5, "ddof": 1, "prior": "uniform", "where": "t > 1600000000"},
    {"weight": "w", "by": "g"},
]


@pytest.mark.parametrize(
    ("database", "options"),
    [*product(WITHOUT_SPARK, OPTIONS), *product(["spark"], OPTIONS[:2])],
    indirect=["database"],
    ids=str,
)
def test_messy_tables(database, options):
    for seed in range(1 if database.name == "spark" else 3):
        frame, kinds = messy(seed)
        model = database.model(frame, features=list(kinds), kinds=kinds, **options)
        rows = pl.DataFrame({c.name: c.alias("").shuffle(i) for i, c in enumerate(frame)})
        assert_matches(database, model, rows)


def test_costs_priors_ties_and_unknown_groups(database):
    frame = labelled("g x", b=[(1, "p"), (1, "q"), (2, "p")], a=[(1, "p"), (1, "q")], B=[(1, "r")])
    rows = pl.DataFrame({"g": [1, 1, 2, 3], "x": ["p", "r", "new", "p"]})
    for options in (
        {},
        {"cost": {("B", "a"): 9, ("b", "b"): -0.5}},
        {"prior": {"a": 1, "b": 2, "B": 0}},
        {"threshold": {"a": 0.3}, "alpha": 0},
    ):
        assert_matches(database, database.model(frame, by="g", **options), rows, 1e-9)
    model = database.model(frame.with_columns(pl.col("y").replace("B", "it's")), by="g", alpha=0)
    assert_matches(database, model, rows, 1e-9, probabilities=True)


def test_far_values_do_not_underflow(database):
    model = database.model(labelled(A=[1e-200, 0.0, 1.0], B=[1000.0, 1000.1]))
    assert_matches(database, model, pl.DataFrame({"x": [0.0, 1e-300, 1000.0, 1e30]}))


@pytest.mark.parametrize("database", WITHOUT_SPARK, indirect=True)
def test_more_columns_than_one_join_takes(database):
    frame = pl.DataFrame({f"c{i}": ["a", "ab"[i % 2], "b"] for i in range(90)} | {"y": list("AAB")})
    assert_matches(database, database.model(frame), frame)


@pytest.mark.parametrize(
    "name", ["duckdb", "sqlite", "postgresql", "mysql", "mariadb", "clickhouse"]
)
def test_a_view_follows_the_table(name, request):
    database = request.getfixturevalue(f"{name}_engine")
    table, rows = (
        database.load(labelled(A=[1, 2], B=[8, 9])),
        database.load(pl.DataFrame({"x": [4]})),
    )
    sql = NaiveBayes(database.connection, "y", table=table).sql(rows)
    database.run(f"CREATE VIEW scored_{rows} AS {sql}")
    assert database.run(f"SELECT x, prediction FROM scored_{rows}") == [(4, "A")]
    database.run(f"INSERT INTO {table} VALUES (4, 'C')")
    assert database.run(f"SELECT x, prediction FROM scored_{rows}") == [(4, "C")]


@pytest.mark.parametrize("database", WITHOUT_SPARK, indirect=True)
def test_a_table_that_loses_its_values_and_then_its_rows(database):
    frame = labelled(A="pp", B=["q", None, None])
    view = LiveView(database, frame, pl.DataFrame({"x": ["p", "", None]}))
    database.run(f"DELETE FROM {view.table} WHERE x IS NOT NULL")
    assert database.run(f"SELECT prediction, probability FROM {view.name}") == [("B", 1)] * 3
    database.run(f"DELETE FROM {view.table} WHERE x IS NULL")
    assert database.run(f"SELECT prediction, probability FROM {view.name}") == [(None, None)] * 3


@pytest.mark.parametrize("least", [0, 0.2, 0.6, 1])
def test_thresholds(duckdb_engine, least):
    frame = labelled(a="ppqs", b="pqqqr", c="qr")
    model = duckdb_engine.model(frame, threshold={"a": least}, alpha=0)
    assert_matches(duckdb_engine, model, pl.DataFrame({"x": [*"pqrs", None]}))


def test_words(database):
    if database.name == "sqlite":
        with pytest.raises(LazyNBError, match=r"words of 'x'.*Python function"):
            database.model(labelled(A="a"), kinds={"x": "multinomial"}).sql(
                database.load(labelled(A="a"))
            )
        return
    frame, kinds = messy(1, text=True)
    kinds = dict.fromkeys([*kinds][:2], "multinomial")
    rows = pl.DataFrame({c.name: c.alias("").shuffle(i) for i, c in enumerate(frame)})
    model = database.model(frame, features=[*kinds], kinds=kinds, alpha=0)
    assert_matches(database, model, rows)
    options = {"by": "g", "weight": "w", "time": "t", "half_life": "3d"}
    view = LiveView(database, frame, rows, features=[*kinds], kinds=kinds, **options)
    view.insert(frame[20:])
    view.assert_gives(view.model.classify(rows))


@pytest.mark.parametrize("database", ["duckdb", "postgresql", "clickhouse", "spark"], indirect=True)
def test_lists(database):
    frame = pl.DataFrame({"x": [["a", "B", "a"], ["b c"], [], None, ["a", None]], "y": [*"ABABB"]})
    rows = pl.DataFrame({"x": [["a", "a", "new"], ["b"], ["b c", None, "B"], [], None]})
    assert_matches(database, database.model(frame, kinds={"x": "multinomial"}), rows)


def test_bins_and_dates_follow_an_insert(database):
    at = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=37 * i * i) for i in range(40)]
    frame = pl.DataFrame(
        {
            "x": [None if i % 9 == 0 else i * 7 % 23 / 2 + 50 * (i % 2) for i in range(40)],
            "at": [None, *at[1:]],
            "g": ["p", None] * 20,
            "y": ["AB"[i % 3 == 0] for i in range(40)],
        }
    )
    view = LiveView(database, frame, frame, kinds={"x": "binned", "at": "calendar"}, by="g")
    assert "-- The counts are live. The bins are those of 20" in view.sql
    # The same numbers again leave the library's bins where they were.
    view.insert(frame.with_columns(y=pl.Series([*"ABCC"] * 10), at=pl.col("at").reverse()))
    view.assert_gives(view.model.classify(frame))


def test_a_later_group_has_no_bins_and_so_no_answer(duckdb_engine):
    frame = labelled("g x", A=[(1, 1), (1, 2)], B=[(1, 8)])
    rows = pl.DataFrame({"g": [1, 2], "x": [1, 1]})
    view = LiveView(duckdb_engine, frame, rows, by="g", kinds={"x": "binned"})
    view.insert(frame.with_columns(g=pl.col("g") + 1))
    assert duckdb_engine.run(f"SELECT prediction FROM {view.name}") == [("A",), (None,)]


@pytest.mark.parametrize("is_dated", [False, True])
def test_now_is_when_the_view_is_read(database, is_dated):
    def at(frame, seconds):
        t = pl.lit(
            datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None) if is_dated else seconds
        )
        return frame.with_columns(t=t)

    rows = pl.DataFrame({"x": ["p"]})
    view = LiveView(database, at(labelled(A="p"), time.time() - 60), rows, time="t")
    later = [at(labelled(B="pp"), time.time()), at(labelled(C="ppp"), time.time() + 86400)]
    view.insert(pl.concat(later))
    assert database.run(f"SELECT prediction FROM {view.name}") == [("B",)]


@pytest.mark.parametrize(
    ("database", "setting"),
    [
        ("duckdb", "SET TimeZone = 'Asia/Tokyo'"),
        ("postgresql", "SET TimeZone = 'Asia/Tokyo'"),
        ("mysql", "SET time_zone = '+09:00'"),
        ("mariadb", "SET time_zone = '+09:00'"),
        ("spark", "SET TIME ZONE 'Asia/Tokyo'"),
    ],
    indirect=["database"],
)
def test_times_without_a_zone_may_be_local(database, setting, request):
    if database.name == "spark":  # whose session is shared
        request.addfinalizer(lambda: database.run("RESET spark.sql.session.timeZone"))
    now = datetime.now(UTC).replace(tzinfo=None)
    times = [now + timedelta(hours=hours) for hours in (-1, 8, 8, 10, 10, 10)]
    frame = labelled(A="p", B="pp", C="ppp").with_columns(t=pl.Series(times))
    view = LiveView(database, frame, pl.DataFrame({"x": ["p"]}), time="t")
    database.run(setting)
    assert database.run(f"SELECT prediction FROM {view.name}") == [("B",)]


def test_categories_of_every_type(database):
    pairs = {
        "decimal": ([Decimal("1.50"), Decimal("2.00")], [Decimal("1.500"), Decimal("2.001")]),
        "whole": ([Decimal("1.50"), Decimal("2.00")], [2, 1]),
        "large": ([2**60, 2**60 + 1], [2**60 + 1, 5]),
        "by_float": ([1, 2], [2.0, 1.4]),
        "day": ([date(2024, 1, 2), date(2024, 1, 3)], [date(2024, 1, 2), date(2024, 1, 4)]),
    }
    if database.name == "sqlite":
        pairs = {name: pairs[name] for name in ("large", "day")}
    frame, rows = (pl.DataFrame({n: pair[i] for n, pair in pairs.items()}) for i in (0, 1))
    frame = pl.concat([frame, frame[:1]]).with_columns(y=pl.Series([*"ABA"]))
    assert_matches(database, database.model(frame, kinds=dict.fromkeys(pairs, "categorical")), rows)


def test_texts_stay_apart_under_any_collation(database):
    if database.name == "duckdb":
        database.run("SET default_collation = 'nocase.noaccent'")
    long = "x" * 2000
    frame = labelled(
        "c d n",
        a=[("p", "e", 1), ("p ", long + "1", 1)],
        A=[("P", "é", 2), ("", long + "2", 1), ("P", "E", 2)],
    )
    assert_matches(database, database.model(frame, kinds={"n": "categorical"}), frame)


def test_a_negative_weight_turns_every_prediction_null(database):
    frame = labelled("x w", A=[("p", 2)], B=[("q", 2)])
    view = LiveView(database, frame, pl.DataFrame({"x": ["p"]}), weight="w")
    view.insert(labelled("x w", B=[("p", -9)]))
    assert database.run(f"SELECT prediction, probability FROM {view.name}") == [(None, None)]


@pytest.mark.parametrize(
    "labels", [[0.1 + 0.2, 0.3], [2**60 + 1, 2**60], ["a\0b", '["a"]']], ids=ascii
)
def test_sqlite_gives_a_label_exactly(sqlite_engine, labels):
    frame = pl.DataFrame({"x": ["p", "q"], "y": labels})
    assert_matches(sqlite_engine, sqlite_engine.model(frame), frame)


@pytest.mark.parametrize("database", WITHOUT_SPARK, indirect=True)
def test_rows_that_are_alike_each_get_an_answer(database):
    rows = database.load(pl.DataFrame({"x": [-0.0, -0.0, 1.0, None, None]}))
    frame = labelled(A=[1.0, 1.0, 1.0], B=[0.0, 0.0])
    sql = database.model(frame, kinds={"x": "categorical"}).sql(rows)
    found = database.run(f"SELECT prediction FROM ({sql}) AS v")
    assert sorted(label for (label,) in found) == [*"AAABB"]


@pytest.mark.parametrize(
    ("values", "kind"),
    [([1], "poisson"), ([1], "multinomial"), (["a"], "bernoulli"), (["a"], "complement")],
)
def test_what_it_cannot_express_is_refused(duckdb_engine, values, kind):
    frame = labelled(A=values, B=values)
    with pytest.raises(LazyNBError, match=rf"sql\(\) covers .* 'x' is .*{kind}"):
        duckdb_engine.model(frame, kinds={"x": kind}).sql(duckdb_engine.load(frame))


def test_other_refusals(duckdb_engine):
    frame = labelled(A=[1], B=[2])
    with pytest.raises(LazyNBError, match="in a database"):
        NaiveBayes(frame, "y").sql("rows")
    rows = duckdb_engine.load(frame.with_columns(p_A=0))
    with pytest.raises(LazyNBError, match="already have 'p_A'"):
        duckdb_engine.model(frame).sql(rows, probabilities=True)
    with pytest.raises(LazyNBError, match="'p_B' and 'p_b' for one column"):
        duckdb_engine.model(labelled(b=[1], B=[2])).sql(rows, probabilities=True)
    many = pl.concat(frame.with_columns(g=g) for g in range(101))
    with pytest.raises(LazyNBError, match="at most 100 groups"):
        duckdb_engine.model(many, by="g", kinds={"x": "binned"}).sql(duckdb_engine.load(many))
