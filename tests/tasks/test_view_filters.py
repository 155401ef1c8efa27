"""A filter on a view leaves the other rows unscored. MariaDB and Spark cannot do that."""

import json
import re

import pytest

from tests.tasks.test_calibrated_view import FEATURES, customers, with_words
from tests.tasks.views import LiveView, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
MODELS = {
    "plain": {"features": ["plan", "x"]},
    "numbers": {"features": ["x"], "threshold": {"left": 0.3}},
    "everything": {"by": "g", "cost": {("left", "stayed"): 3}},
    "calibrated": {"calibrate": True, "features": FEATURES[:2] + FEATURES[-2:]},
}


def options_of(model, database):
    if model != "everything":
        return MODELS[model]
    options = with_words(database)
    kinds = {"x": "binned", "at": "calendar", **options.get("kinds", {})}
    return MODELS[model] | options | {"kinds": kinds}


def summed(plan, key):
    """A figure's total over a plan in JSON."""
    if isinstance(plan, dict):
        return plan.get(key, 0) + summed([*plan.values()], key)
    return sum(summed(part, key) for part in plan) if isinstance(plan, list) else 0


def duckdb_rows(database, sql):
    [(_, plan)] = database.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}")
    return summed(json.loads(plan), "intermediate_rows")


def postgresql_loops(database, sql):
    database.run("SET jit = off")
    return summed(database.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}")[0][0], "Actual Loops")


def sqlite_steps(database, sql):
    steps = []
    database.connection.set_progress_handler(lambda: steps.append(1), 100)
    database.run(sql)
    database.connection.set_progress_handler(None, 0)
    return len(steps)


def mysql_writes(database, sql):
    """Of rows, to temporary tables."""
    database.run("FLUSH STATUS")
    database.run(sql)
    return int(database.run("SHOW SESSION STATUS LIKE 'Handler_write'")[0][1])


WORK = {
    "duckdb": duckdb_rows,
    "sqlite": sqlite_steps,
    "postgresql": postgresql_loops,
    "mysql": mysql_writes,
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("database", WORK, indirect=True)
def test_more_rows_add_no_work_to_one(database, model):
    frame, rows, work = customers(200), customers(500, seed=1), WORK[database.name]
    few, many = (
        LiveView(database, frame, asked, probabilities=True, **options_of(model, database))
        for asked in (rows[:10], rows)
    )

    def added(where):
        less, more = (work(database, f"SELECT * FROM {view.name} {where}") for view in (few, many))
        return more - less

    assert abs(added("WHERE position_ = 7")) < added("") / 10
    seventh = f"(SELECT * FROM {many.name} WHERE position_ = 7) AS v"
    assert_same(database, seventh, many.model.classify(rows[7], probabilities=True))


@pytest.mark.parametrize("model", MODELS)
def test_clickhouse_filters_as_it_reads(clickhouse_engine, model):
    database, frame = clickhouse_engine, customers(200)
    view = LiveView(database, frame, frame, probabilities=True, **options_of(model, database))
    explain = f"EXPLAIN actions = 1 SELECT * FROM {view.name} WHERE position_ = 7"
    plan = database.connection.raw_query(explain).decode()
    assert re.search("Prewhere filter column: .*position_", plan)
