"""A mask for each class gives what grouping by class does."""

from datetime import date
from decimal import Decimal
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import norm

from lazynb import NaiveBayes
from lazynb.engines.polars import batches, by_class, distinct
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


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("labels", LABELS)
def test_both_routes_agree(labels, sliced, monkeypatch):
    frame, kinds = messy(len(labels), rows=60, text=sliced)
    frame = pl.concat([frame] * 20)
    # The third class has one row, which the sample misses.
    frame = frame.with_columns(y=LABELS[labels][[2 if i == 1 else i % 3 % 2 for i in range(1_200)]])
    model = NaiveBayes(frame, "y", features=list(kinds), kinds=kinds)
    grouped = [model.predict_joint_log_proba(row) for row in frame[:6].to_dicts()]
    monkeypatch.setattr(by_class, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(batches, "_MANY_ROWS", 0)
    if sliced:
        monkeypatch.setattr(by_class, "_ROWS_AT_ONCE", 7)
        monkeypatch.setattr(distinct, "_ROWS_IN_CACHE", 50)
        monkeypatch.setattr(distinct, "_SIFTED_FROM_ROWS", 1)
    monkeypatch.setattr(by_class, "ClassMasks", spy := Mock(wraps=by_class.ClassMasks))
    for row, wanted in zip(frame[:6].to_dicts(), grouped, strict=True):
        assert model.predict_joint_log_proba(row) == approx(wanted, rel=1e-6)
    assert [len(call.args[1]) for call in spy.call_args_list[:1]] == [2]


def test_missing_values_of_the_rare_class_alone_are_counted(monkeypatch):
    table = {
        "y": ["a", "rare", *"ab" * 599],
        "x": [1.0, None] + [2.0, 5.0, 3.0, 7.0] * 299 + [1, 1],
    }
    frame = pl.DataFrame(table).with_columns(c=pl.when(pl.col("x") < 6).then(pl.lit("u")), n="x")
    model = NaiveBayes(frame, "y", kinds={"n": "poisson"})
    grouped = model.predict_joint_log_proba(row := {"x": 2, "c": "u", "n": 3})
    monkeypatch.setattr(by_class, "_FEWEST_ROWS", 0)
    assert model.predict_joint_log_proba(row) == approx(grouped, rel=1e-12)


@pytest.mark.parametrize("offset", [0, 25, 1e3, 1e9])
@pytest.mark.parametrize("scale", [1e-120, 1, 1e120])
def test_a_spread_keeps_its_digits_far_from_zero(offset, scale):
    x = (np.random.default_rng(0).normal(size=30_000) + offset) * scale
    frame = pl.DataFrame({"x": x, "y": [*"ab"] * 15_000})
    found = NaiveBayes(frame, "y", prior="uniform").predict_joint_log_proba({"x": x[0]})
    wanted = [norm.logpdf(x[0], own.mean(), own.std()) - np.log(2) for own in (x[::2], x[1::2])]
    assert [*found.values()] == approx(wanted, abs=1e-10 + offset * 1e-15)
