"""The notes of `evaluate` name a remedy that helps, and never one that is in use."""

import numpy as np
import polars as pl
import pytest

from lazynb import NaiveBayes

COST = {("rare", "usual"): 10}


def table(shift, share=0.1, copies=1):
    rng = np.random.default_rng(0)
    noise, is_rare = rng.normal(size=1000), rng.random(1000) < share
    columns = {f"x{i}": noise + shift * is_rare for i in range(copies)}
    return pl.DataFrame(columns | {"y": np.where(is_rare, "rare", "usual")})


def note(frame, about, **options):
    notes = NaiveBayes(frame, "y", **options).evaluate().notes
    return "".join(note for note in notes if about in note)


def test_a_model_no_better_than_the_baseline():
    assert "calibrate=True" in note(table(0), "no better")
    assert "alpha above 0" in note(table(0), "no better", alpha=0)
    calibrated = note(table(0), "no better", calibrate=True)
    assert "more rows or other columns" in calibrated
    assert "calibrate" not in calibrated and "interactions" not in calibrated


def test_an_over_confident_model():
    copies = table(2, share=0.3, copies=12)
    assert "calibrate=True" in note(copies, "over-confident")
    assert not note(copies, "over-confident", calibrate=True)


def test_a_prior_that_makes_a_calibrated_model_over_confident():
    found = note(table(0), "over-confident", calibrate=True, prior={"rare": 0.9, "usual": 0.1})
    assert "default prior" in found and "calibrate" not in found


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_rare_class_that_is_hardly_ever_predicted(calibrate):
    found = note(table(0.6), "hardly ever", calibrate=calibrate)
    assert "'rare'" in found and "set cost" in found and "prior='uniform'" in found
    assert not note(table(4), "hardly ever", calibrate=calibrate)


@pytest.mark.parametrize("options", [{"cost": COST}, {"prior": "uniform"}], ids=str)
def test_cost_and_prior_help_a_rare_class_and_explain_the_lost_accuracy(options):
    found = NaiveBayes(table(0.6), "y", **options).evaluate()
    assert found.per_class.filter(label="rare")["recall"].item() > 0.5
    assert "no better" not in repr(found) and "Try" not in repr(found)
    if "cost" in options:
        assert found.cost < found.baseline_cost and "cost for a row" in repr(found)
    else:
        assert "your prior" in found.notes[0]


def test_a_model_that_ranks_well_is_not_called_useless():
    [verdict, _] = NaiveBayes(table(0.8), "y").evaluate().notes
    assert "ranks the rows well (AUC 0.7" in verdict and "thresholds" in verdict


def test_the_verdict_goes_by_cost():
    assert "saves nothing" in note(table(0), "At your costs", cost=COST)
    assert "cost" not in note(table(0), "At your costs", cost=COST).split(". ")[-1]


def test_a_cost_that_is_too_small_is_not_suggested_again():
    assert not note(table(0.6), "set cost", cost={("rare", "usual"): 1.01})


def test_interactions_are_advised_when_they_were_turned_off():
    a, b = np.random.default_rng(0).random((2, 400)) < 0.5
    table = pl.DataFrame({"a": a, "b": b, "y": a ^ b})
    notes = NaiveBayes(table, "y", calibrate=True, interactions=False).evaluate().notes
    assert "leaving interactions on" in " ".join(notes)
