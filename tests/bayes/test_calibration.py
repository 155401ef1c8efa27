"""Calibrated probabilities are repeatable, robust, and better than the prior."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import NaiveBayes
from tests.tables import public

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def test_calibration_is_the_same_for_a_row_a_batch_and_every_engine(engine, penguins):
    model, row = (
        engine.model(penguins, "species", calibrate=True),
        {"island": "Dream", "bill_length_mm": 43.0},
    )
    wanted = NaiveBayes(penguins, "species", calibrate=True).predict_proba(
        [row, penguins.row(0, named=True)]
    )
    assert model.predict_proba(row) == approx(wanted.row(0, named=True), abs=1e-9)


def test_a_sample_does_not_depend_on_the_order_of_rows(engine, penguins, monkeypatch):
    unsampled = NaiveBayes(penguins, "species", calibrate=True).predict_proba(penguins)
    monkeypatch.setattr("lazynb.learning.calibration.SAMPLE_ROWS", 100)
    found = [
        engine.model(t, "species", calibrate=True).predict_proba(penguins)
        for t in (penguins, penguins.reverse())
    ]
    assert found[0].to_numpy() == approx(found[1].to_numpy(), abs=1e-9)
    assert found[0].to_numpy() != approx(unsampled.to_numpy(), abs=1e-6)


def test_sentinels_barely_hurt_a_calibrated_model(penguins):
    rng, clean = np.random.default_rng(0), penguins.with_columns(fold=pl.int_range(pl.len()) % 5)
    spoiled = clean.with_columns(
        c.clone().scatter(np.sort(rng.choice(344, 5, replace=False)), 999999999)
        for c in penguins
        if c.dtype.is_numeric()
    )
    before, after = (
        NaiveBayes(t, "species", calibrate=True).evaluate("fold").accuracy for t in (clean, spoiled)
    )
    assert after > before - 0.02 > 0.93


def test_calibration_beats_the_prior_where_the_textbook_does_not():
    loans = public("modeldata", "lending_club")
    plain, calibrated = (
        NaiveBayes(loans, "Class", calibrate=flag).evaluate() for flag in (False, True)
    )
    assert calibrated.log_loss < calibrated.prior_log_loss < plain.log_loss


def test_a_wide_table_is_searched_on_fewer_rows(penguins, monkeypatch):
    model = NaiveBayes(penguins, "species", calibrate=True)
    with monkeypatch.context() as narrow:
        narrow.setattr("lazynb.learning.calibration.SAMPLE_ROWS", 100)
        expected = model.predict_proba(penguins)
    monkeypatch.setattr("lazynb.learning.calibration._FEWEST_SAMPLED", 10)
    monkeypatch.setattr("lazynb.learning.calibration._SAMPLE_CELLS", 100 * (penguins.width - 1))
    assert model.predict_proba(penguins).to_numpy() == approx(expected.to_numpy(), abs=1e-9)
