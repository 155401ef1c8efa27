"""Filtering for each class gives what grouping by class does."""

from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from pytest import approx

from lazynb import NaiveBayes
from lazynb.engines.polars import by_class, counts
from tests.tables import messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
LABELS = {
    "text": pl.Series(["a", "", "rare"]),
    "enum": pl.Series(["b", "a", "c"], dtype=pl.Enum(["c", "b", "a"])),
    "categorical": pl.Series(["b", "a", "c"], dtype=pl.Categorical),
    "float": pl.Series([-0.0, 0.1, 2.5], dtype=pl.Float32),
    "integer": pl.Series([1, -1, 7], dtype=pl.Int8),
    "decimal": pl.Series([Decimal("1.10"), Decimal("2"), Decimal("3")]),
    "date": pl.Series([date(2024, 1, day) for day in (1, 2, 3)]),
}


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("labels", LABELS)
def test_both_routes_agree(labels, streams, monkeypatch):
    frame, kinds = messy(len(labels), rows=60, text=streams)
    frame = pl.concat([frame] * 20)
    # The third class has one row, which the sample misses.
    frame = frame.with_columns(y=LABELS[labels][[2 if i == 1 else i % 3 % 2 for i in range(1_200)]])
    model = NaiveBayes(frame, "y", features=list(kinds), kinds=kinds)
    grouped = [model.predict_joint_log_proba(row) for row in frame[:6].to_dicts()]
    monkeypatch.setattr(by_class, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(counts, "_MOST_VALUES_COPIED", 0 if streams else 10**9)
    assert len(by_class.common_classes(frame.rename({"y": "label"}))) == 2
    for row, wanted in zip(frame[:6].to_dicts(), grouped, strict=True):
        assert model.predict_joint_log_proba(row) == approx(wanted, rel=1e-6)
