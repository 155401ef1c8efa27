"""Dense count tables equal those that grouping gives."""

from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes
from lazynb.engines.polars import few_values
from tests.engines.test_by_class import LABELS

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
ROWS = 9_000


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"by": "g"}], ids=str)
@pytest.mark.parametrize("labels", ["text", "enum", "float"])
def test_both_routes_agree(labels, options, monkeypatch):
    rng, late = np.random.default_rng(0), np.arange(ROWS) > 6_000
    # Each column's third value comes late, and so do most of those of the last two.
    columns = {
        name: values.extend_constant(None, 1)[rng.integers(-1, 2 + late, ROWS)]
        for name, values in LABELS.items()
    }
    columns |= {"many": rng.integers(0, 5 + 3_000 * late), "more": rng.integers(0, 5 + 50 * late)}
    frame = pl.DataFrame(columns).with_columns(
        y=LABELS[labels][rng.integers(0, 3, ROWS)],
        g=pl.Series(["a", None])[rng.integers(0, 2, ROWS)],
        w=rng.random(ROWS),
        x=rng.random(ROWS),
    )
    kinds = dict.fromkeys(columns, "categorical") | {"x": "binned"}
    model = NaiveBayes(frame, "y", features=list(kinds), kinds=kinds, **options)
    grouped = model.probabilities(), model.predict_proba(frame[-50:])
    limits = {"_FEWEST_ROWS": 0, "_FEWEST_STRATA": 0, "_ROWS_AT_ONCE": 2_500, "_MOST_CELLS": 2_000}
    for name, limit in limits.items():
        monkeypatch.setattr(few_values, name, limit)
    monkeypatch.setattr(few_values, "Counts", spy := Mock(wraps=few_values.Counts))
    assert_frame_equal(model.probabilities(), grouped[0], rel_tol=1e-12)
    assert_frame_equal(model.predict_proba(frame[-50:]), grouped[1], rel_tol=1e-12)
    assert spy.call_count >= len(LABELS)
