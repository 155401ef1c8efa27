"""Cross-validation gives what a model fitted without each fold would."""

import math

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests.tables import labelled, messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def refitted(frame, fold, **options):
    """Accuracy and log-loss by building a model without each fold."""
    right = loss = total = 0
    for name in set(fold):
        held = np.array(fold) == name
        rows = frame.filter(held).drop_nulls("y")
        model = NaiveBayes(frame.filter(~held), "y", **options)
        found = model.classify(rows, probabilities=True)
        for row in found.to_dicts():
            weight = (row["w"] or 0) if "weight" in options else 1
            right += weight * (row["prediction"] == row["y"])
            loss -= weight * math.log(max(row.get(f"p_{row['y']}") or 0, 1e-15))
            total += weight
    return approx((right / total, loss / total), rel=1e-5)


OPTIONS = [
    {},
    {"alpha": 0},
    {"weight": "w", "ddof": 1},
    {"by": "g"},
    {"time": "t", "half_life": "2d"},
]


@pytest.fixture(scope="module")
def refits():
    """What refitting gave for each case, which is the same whatever the engine."""
    return {}


@pytest.mark.xdist_group("refits")
@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("folds", ["fold", "loo"])
def test_evaluate_equals_refitting(engine, options, text, folds, refits):
    frame, kinds = messy(5, rows=30, text=text)
    if options.get("alpha") == 0:
        kinds = {name: kind for name, kind in kinds.items() if kind != "complement"}
    options = options | {"features": list(kinds), "kinds": kinds}
    frame = frame.with_columns(fold=pl.int_range(30) % (30 if folds == "loo" else 3))
    if (case := (str(options), text, folds)) not in refits:
        refits[case] = refitted(frame, frame["fold"], **options)
    found = engine.model(frame, **options).evaluate(folds)
    assert (found.accuracy, found.log_loss) == refits[case]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_many_folds_equal_refitting(options):
    frame, kinds = messy(5, rows=60, text=True)
    kinds = {name: kind for name, kind in kinds.items() if kind != "complement"}
    options = options | {"features": list(kinds), "kinds": kinds}
    number = pl.Series(np.arange(60) % 23)
    frame = frame.with_columns(fold=number.replace(7, None))
    found = NaiveBayes(frame, "y", **options).evaluate("fold")
    assert (found.accuracy, found.log_loss) == refitted(frame, number, **options)


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "complement", "gaussian"])
def test_leave_one_out_of_numbers_with_an_outlier(kind):
    table = labelled(
        "a b", A=[(1, 0), (2, 1), (4, 0), (9999999999, 3)], B=[(5, 2), (5, 0), (6, 4), (5, 1)]
    )
    options = {"kinds": {"a": kind, "b": kind}}
    found = NaiveBayes(table, "y", **options).evaluate("loo")
    assert (found.accuracy, found.log_loss) == refitted(table, range(8), **options)


@pytest.mark.parametrize(
    "options", [{"calibrate": True}, {"kinds": {"body_mass_g": "binned"}, "by": "sex"}], ids=str
)
def test_nothing_of_a_fold_leaks_into_its_bins_or_weights(engine, penguins, options):
    frame = penguins.rename({"species": "y"}).with_columns(fold=pl.int_range(pl.len()) % 2)
    found = engine.model(frame, **options).evaluate("fold")
    assert (found.accuracy, found.log_loss) == refitted(
        frame, frame["fold"], exclude="fold", **options
    )


def test_hashed_folds_are_repeatable_and_spread_equal_rows(engine):
    table = labelled(A="r" * 40 + "b" * 10, B="b" * 30)
    found = engine.model(table).evaluate()
    shuffled = engine.model(table.sample(fraction=1, shuffle=True, seed=1)).evaluate()
    assert (found.accuracy, found.baseline_accuracy, found.rows) == (70 / 80, 50 / 80, 80)
    assert shuffled.log_loss == approx(found.log_loss)
    assert found.confusion.rows() == [("A", 40, 10), ("B", 0, 30)]
    assert found.per_class.select("precision", "recall").rows() == [(1, 0.8), (0.75, 1)]
    assert found.prior_log_loss == approx(0.6616, abs=1e-3)
    assert engine.model(table, calibrate=True).evaluate(2).accuracy == 70 / 80


def test_evaluate_says_what_is_wrong():
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=600), rng.random(600) < 0.3
    assert "no better than the baseline" in repr(
        NaiveBayes(pl.DataFrame({"x": noise, "y": y}), "y").evaluate()
    )
    copies = pl.DataFrame({f"x{i}": noise + 2 * y for i in range(12)} | {"y": y})
    assert "over-confident" in repr(NaiveBayes(copies, "y").evaluate())
    assert NaiveBayes(copies, "y", calibrate=True).evaluate().notes == []
    with pytest.raises(LazyNBError, match="loo"):
        NaiveBayes(copies, "y", calibrate=True).evaluate("loo")


def test_folds_do_not_follow_the_label_when_two_columns_are_equal(engine):
    x = pl.int_range(200, eager=True) * 0.5
    table = pl.DataFrame({"a": x, "b": x, "y": x > 50})
    assert engine.model(table, "y").evaluate(2).accuracy > 0.9
