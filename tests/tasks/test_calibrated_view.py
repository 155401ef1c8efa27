"""A calibrated view equals the library, and recounts the terms that it was given."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from lazynb import LazyNBError
from lazynb.learning import calibration
from tests.tables import messy
from tests.tasks.views import LiveView, assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
PLANS = ["free", "it's\n-- pro */", "{{ team }}", None]


def customers(rows=600, seed=0):
    """Its label depends on a category, its null, a curve, a weekday, words and a parity."""
    rng = np.random.default_rng(seed)
    plan, (a, b, c) = rng.integers(0, 4, rows), rng.integers(0, 2, (3, rows))
    x, day = rng.normal(size=rows), rng.integers(0, 300, rows)
    odds = 1.5 * (plan - 1.5) + 1.5 * x + 5 * (a ^ b) - 3 + 3 * (day % 7 > 4) + 2 * (a * b * c)
    y = odds + rng.logistic(size=rows) > 0
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            "plan": [PLANS[i] for i in plan],
            "a": a == 1,
            "b_code": b,
            "c": [*map(str, c)],
            "x": pl.Series(np.where(rng.random(rows) < 0.05, np.nan, x)).fill_nan(None),
            "copy": x,
            "at": [start + timedelta(days=int(d)) for d in day],
            "note": [["ok then", "so bad", "Bad, bad"][int(k) + rng.integers(2)] for k in y],
            "g": rng.choice(["north", "south"], rows),
            "w": rng.uniform(5, 50, rows),
            "t": 1.6e9 + day * 86400.0,
            "y": np.where(y, "left", "stayed"),
        }
    )


FEATURES = ["plan", "a", "b_code", "c", "x", "at"]
ROWS = customers(30, seed=1).with_columns(
    plan=pl.col("plan").replace("free", "new"), x=pl.col("x") ** 3
)


def with_words(database):
    if database.name == "sqlite":
        return {"features": FEATURES}
    return {"features": [*FEATURES, "note"], "kinds": {"note": "multinomial"}}


def test_it_equals_the_library(database):
    model = database.model(customers(), calibrate=True, **with_words(database))
    sql = assert_matches(database, model, ROWS, probabilities=True)
    assert "z0_variance" in sql and " × " in "".join(model.importance()["column"])
    comments = [line for line in sql.split("\n") if line.startswith("-- The counts")]
    assert len(comments) == 1 and "bins, terms and weights" in comments[0]


def test_with_groups_survey_weights_and_decay(database):
    options = {"by": "g", "weight": "w", "time": "t", "half_life": "400d", **with_words(database)}
    options |= {"prior": {"left": 1, "stayed": 3}, "cost": {("left", "stayed"): 3}}
    assert_matches(database, database.model(customers(), calibrate=True, **options), ROWS)


@pytest.mark.parametrize("lacking", [["x"], ["a", "plan"], ["x", "copy", "at"]], ids=str)
@pytest.mark.parametrize("options", [{}, {"by": "g", "kinds": {"copy": "gaussian"}}], ids=str)
def test_columns_that_the_rows_lack(duckdb_engine, lacking, options):
    model = duckdb_engine.model(
        customers(), calibrate=True, features=[*FEATURES, "copy"], **options
    )
    assert_matches(duckdb_engine, model, ROWS.drop(lacking))


@pytest.mark.parametrize("database", ["duckdb", "postgresql"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_messy_tables(database, seed):
    frame, kinds = messy(seed, rows=200)
    kinds = {name: kind for name, kind in kinds.items() if kind == "categorical" or seed == 0}
    frame = pl.concat([frame, frame[:1].with_columns(g=pl.lit("of one class"))])
    options = {"by": "g", "weight": "w"} if seed % 2 else {"exclude": ["g", "w"]}
    model = database.model(frame, calibrate=True, kinds=kinds, **options)
    assert_matches(database, model, frame[-60:], probabilities=True)


def test_three_columns_crossed(duckdb_engine):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 2, (3, 3000))
    y = 2 * a + 2 * (a ^ b) + 4 * (a ^ b ^ c) + rng.logistic(size=3000) > 4
    frame = pl.DataFrame({"a": a == 1, "b": b == 1, "c": c == 1, "y": y})
    model = duckdb_engine.model(frame, calibrate=True)
    assert "a × b × c" in model.importance()["column"]
    assert_matches(duckdb_engine, model, frame[:30], probabilities=True)


def test_it_follows_an_insert_with_the_same_terms(database, monkeypatch):
    search, selections = calibration.select_terms, []

    def as_at_first(*arguments):
        selections.append(selections[0] if selections else search(*arguments))
        return selections[0]

    monkeypatch.setattr(calibration, "select_terms", as_at_first)
    frame, options = customers(), {"calibrate": True, "interactions": False}
    view = LiveView(database, frame, ROWS, features=["plan", "x", "at"], **options)
    before = view.model.classify(ROWS)
    view.insert(customers(40, seed=2).with_columns(plan=pl.lit("new"), y=pl.lit("left")))
    after = view.model.classify(ROWS)
    assert (after["probability"] - before["probability"]).abs().max() > 0.1
    view.assert_gives(after)


def test_a_later_class_can_be_predicted(duckdb_engine):
    view = LiveView(duckdb_engine, customers(), ROWS, calibrate=True, features=["plan", "x"])
    view.insert(customers(200, seed=2).with_columns(plan=pl.lit("new"), y=pl.lit("paused")))
    found = duckdb_engine.run(f"SELECT DISTINCT plan FROM {view.name} WHERE prediction = 'paused'")
    assert found == [("new",)]


def test_rows_whose_codes_may_be_no_integers_are_refused(duckdb_engine):
    model = duckdb_engine.model(customers(), calibrate=True, features=FEATURES)
    with pytest.raises(LazyNBError, match="'b_code' is DOUBLE in the rows"):
        model.sql(duckdb_engine.load(ROWS.cast({"b_code": pl.Float64})))
