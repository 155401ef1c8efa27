"""A snapshot's short route for one row answers as the usual one does."""

import math
import warnings
from decimal import Decimal

import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.bayes.plain_row import PlainRowScorer

TABLE = pl.DataFrame(
    {
        "id": range(8),
        "c": ["u", "v", "u", None, "w", "v", "1", "u"],
        "n": [1, 2, 2, 3, 1, None, 3, 3],
        "b": [True, False] * 4,
        "x": [0.5, 1.5, 2.0, 7.0, None, 3.0, 2.5, 9.0],
        "flat": 3.0,
        "w": [1, 2, 1, 3, 1, 1, 2, 1],
        "y": [*"AABBCCAB"],
    }
)
VALUES = [None, "u", "w", "new", "1", 1, 2, 99, True, 1.0, 2.5, Decimal(2), [1], 10**400]
VALUES += [math.nan, math.inf, 1e300]
OPTIONS = [
    {},
    {"alpha": 0},
    {"weight": "w", "prior": "uniform", "threshold": {"C": 0.2}},
    {"cost": {("C", "A"): 20}},
    {"features": ["x"]},
    {"features": ["c", "n"]},
]


def outcome(snapshot, row):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            label, joint = snapshot.predict(row), snapshot.predict_joint_log_proba(row)
            numbers = [*joint.values(), *snapshot.predict_proba(row).values()]
        except LazyNBError as error:
            return str(error), []
    return [label, *(str(warning.message) for warning in caught)], [n or 0 for n in numbers]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_both_routes_agree(options, monkeypatch):
    snapshot = NaiveBayes(TABLE, "y", kinds={"n": "categorical"}, **options).snapshot()
    rows = [{}, *TABLE.to_dicts()]
    rows += [{"c": "v", "x": 2, name: v} for name in [*TABLE.columns, "C", "no"] for v in VALUES]
    assert (
        snapshot._plain_rows.joint({"x": 2.0, "c": "u", "id": 1}) is not None or "alpha" in options
    )
    short = [outcome(snapshot, row) for row in rows]
    monkeypatch.setattr(PlainRowScorer, "joint", lambda self, row: None)
    for row, (texts, numbers) in zip(rows, short, strict=True):
        assert outcome(snapshot, row) == (texts, approx(numbers, rel=1e-12)), row
