"""`sql()` is held to the library, on every dialect."""

import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests.tables import labelled, messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def assert_matches(database, model, rows, tolerance=1e-6):
    sql = model.sql(database.load(rows.with_columns(n=pl.int_range(pl.len()))))
    found = database.run(f"SELECT prediction, probability FROM ({sql}) AS v ORDER BY n")
    wanted = model.classify(rows)
    assert [label for label, _ in found] == wanted["prediction"].to_list()
    assert [p for _, p in found] == approx(wanted["probability"].to_list(), abs=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0, "prior": "empirical"},
        {"alpha": 0.5, "ddof": 1, "prior": "uniform", "where": "t > 1600000000"},
        {"weight": "w", "by": "g"},
    ],
    ids=str,
)
def test_messy_tables(database, options):
    for seed in range(1 if database.name == "spark" else 5):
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
    ):
        assert_matches(database, database.model(frame, by="g", **options), rows, 1e-9)


def test_far_values_do_not_underflow(database):
    model = database.model(labelled(A=[1e-200, 0.0, 1.0], B=[1000.0, 1000.1]))
    assert_matches(database, model, pl.DataFrame({"x": [0.0, 1e-300, 1000.0, 1e30]}))


def test_more_columns_than_one_join_takes(sqlite_engine):
    frame = pl.DataFrame({f"c{i}": ["a", "ab"[i % 2], "b"] for i in range(90)} | {"y": list("AAB")})
    assert_matches(sqlite_engine, sqlite_engine.model(frame), frame)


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


@pytest.mark.parametrize(
    "options", [{"kinds": {"x": "poisson"}}, {"calibrate": True}, {"time": "x"}]
)
def test_what_it_cannot_express_is_refused(duckdb_engine, options):
    frame = labelled(A=[1], B=[2])
    with pytest.raises(LazyNBError, match=r"sql\(\)"):
        duckdb_engine.model(frame, **options).sql(duckdb_engine.load(frame))
    with pytest.raises(LazyNBError, match="in a database"):
        NaiveBayes(frame, "y").sql("rows")
