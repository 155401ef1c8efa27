"""A table of many columns stays within each database's limits on a statement."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes

_rng = np.random.default_rng(0)
# So far from zero, every number needs a second pass about its class's own mean.
WIDE = pl.DataFrame(
    {f"x{i}": 1e6 + _rng.normal(size=30) for i in range(45)}
    | {f"c{i}": _rng.choice([*"stuvw"], 30) for i in range(25)}
    | {"y": [*"ab"] * 15, "w": [1, 2, 3] * 10}
)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_batch_is_as_polars_has_it(database, weight):
    expected = NaiveBayes(WIDE, "y", weight=weight).predict_log_proba(WIDE)
    assert_frame_equal(database.model(WIDE, weight=weight).predict_log_proba(WIDE), expected)


def test_drift_is_as_polars_has_it(database):
    expected = NaiveBayes(WIDE, "y").drift(WIDE[:20]).sort("column")
    assert_frame_equal(database.model(WIDE).drift(WIDE[:20]).sort("column"), expected)


def test_a_view_is_as_the_library_has_it(database):
    table = database.load(WIDE)
    model = NaiveBayes(database.connection, "y", table=table)
    found = database.run(f"SELECT prediction FROM ({model.sql(table)}) AS v ORDER BY x0")
    assert [label for (label,) in found] == model.predict(WIDE.sort("x0")).to_list()
