"""AUC, average precision, thresholds and costs equal those of scikit-learn on the same answers."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics

from lazynb import LazyNBError, NaiveBayes
from lazynb.reports.ranking import Curve, Scored, ScoreSketch
from tests.conftest import PENGUINS
from tests.tables import labelled, public

COST = {("Yes", "No"): 20, ("No", "Yes"): 2, ("Yes", "Yes"): 0.5}


@pytest.fixture(scope="module")
def credit():
    return public("ISLR", "Default").rename({"default": "y"}).head(4_000)


def measured(actual, chance, weight=None):
    both = (metrics.roc_auc_score, metrics.average_precision_score)
    return [measure(actual, chance, sample_weight=weight) for measure in both]


def test_a_hold_out_set(engine, credit):
    train, test = credit[::2], credit[1::2]
    model = engine.model(train, cost=COST)
    reading = {"table": engine.load(test)} if engine.connection else {}
    found = model.evaluate(test=engine.connection or test, **reading)
    rows = model.classify(test, probabilities=True)
    assert (found.positive, found.rows) == ("Yes", len(test))
    assert found.accuracy == approx(model.score(engine.connection or test, **reading))
    assert [found.auc, found.average_precision] == approx(
        measured(rows["y"] == "Yes", rows["p_Yes"])
    )
    assert found.log_loss == approx(metrics.log_loss(rows["y"], rows["p_Yes"]))
    assert found.cost == approx(np.mean([COST.get(p, 0) for p in rows["y", "prediction"].rows()]))
    assert found.baseline_cost == approx(20 * (test["y"] == "Yes").mean())


@pytest.mark.parametrize("threshold", [0.005, 0.2, 0.5, 0.999])
def test_each_line_of_the_thresholds_is_what_the_option_gives(penguins, threshold):
    model = NaiveBayes(penguins, "species", features=["body_mass_g", "sex"])
    line = model.evaluate(positive="Chinstrap").thresholds.filter(threshold=threshold)
    options = {"features": ["body_mass_g", "sex"], "threshold": {"Chinstrap": threshold}}
    found = NaiveBayes(penguins, "species", **options).evaluate()
    _, rows, precision, recall, _ = found.per_class.row(1)
    lift = precision and precision * len(penguins) / rows
    wanted = (threshold, found.confusion["Chinstrap"].sum(), precision, recall, lift, found.cost)
    assert found.positive == "Chinstrap" and line.row(0) == approx(wanted)


def test_several_classes_give_the_mean_of_each_against_the_rest(penguins):
    train, test = penguins[::2], penguins[1::2].with_columns(w=pl.int_range(pl.len()) % 3)
    model = NaiveBayes(train.with_columns(w=1), "species", features=["body_mass_g"], weight="w")
    chances, found = model.predict_proba(test), model.evaluate(test=test)
    each = [measured(test["species"] == chance.name, chance, test["w"]) for chance in chances]
    assert [found.auc, found.average_precision] == approx(np.mean(each, axis=0))
    assert found.positive is None and found.thresholds.is_empty()


@pytest.mark.parametrize("share", [0.0005, 0.3])
@pytest.mark.parametrize("shape", ["smooth", "ties", "weighted", "sorted"])
def test_a_sketch_of_many_rows_stays_close_and_small(share, shape):
    rng = np.random.default_rng(0)
    is_own = rng.random(400_000) < share
    scores = rng.normal(size=len(is_own)) + 2.5 * is_own
    if shape == "ties":
        scores = np.where(abs(scores) < 2, scores.round(), scores)
    weights = rng.lognormal(size=len(scores)) if shape == "weighted" else None
    order = scores.argsort() if shape == "sorted" else np.arange(len(scores))
    sides = []
    for side in (is_own, ~is_own):
        sketch = ScoreSketch(4_096)
        for at in np.array_split(order[side[order]], 64):
            sketch.add(
                Scored.of(scores[at], None if weights is None else weights[at], len(at), 4_096)
            )
        sides.append(sketch.whole())
    curve = Curve(*sides)
    assert [curve.auc, curve.average_precision] == approx(
        measured(is_own, scores, weights), abs=0.002
    )
    assert len(sides[1].scores) <= 4_096


@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["A", "B"])], ids=str)
def test_a_class_that_the_table_lacks_counts_as_wrong(dtype):
    model = NaiveBayes(labelled(A="rr", B="b").cast({"y": dtype}), "y")
    test = labelled(A="r", B="b", C="rb").vstack(pl.DataFrame({"x": ["r"], "y": [None]}))
    found = model.evaluate(test=test)
    assert found.confusion.rows() == [("A", 1, 0, 0), ("B", 0, 1, 0), ("C", 1, 1, 0)]
    assert (found.accuracy, found.positive, model.score(test)) == (0.5, "B", 0.5)


def test_many_classes_stay_close_with_smaller_sketches():
    rng = np.random.default_rng(0)
    y = rng.zipf(1.5, 60_000) % 30
    table = pl.DataFrame({"x": rng.normal(y / 4), "z": rng.normal(y % 5), "y": y})
    model = NaiveBayes(table, "y")
    each = [measured(y == int(chance.name), chance) for chance in model.predict_proba(table)]
    found = model.evaluate(test=table)
    assert [found.auc, found.average_precision] == approx(np.mean(each, axis=0), abs=0.002)


def test_the_baselines_go_by_group():
    table = labelled("g x", A=[(1, "r")] * 6 + [(2, "r")] * 2, B=[(1, "r")] * 2 + [(2, "r")] * 10)
    found = NaiveBayes(table, "y", by="g", cost={("A", "B"): 4}).evaluate(test=table)
    assert (found.baseline_accuracy, found.baseline_cost) == approx((16 / 20, 10 / 20))


def test_rows_of_one_class_have_no_auc():
    found = NaiveBayes(labelled(A="rr", B="b"), "y").evaluate(test=labelled(A="rb"))
    assert found.auc is None and "AUC" not in repr(found)
    found.plot().to_dict()
    with pytest.raises(LazyNBError, match="no chart 'roc'"):
        found.plot("roc")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positive": "Z"}, "positive names 'Z', which is not a class"),
        ({"test": pl.DataFrame({"x": ["r"]})}, "need their true labels"),
        ({"test": [{"x": "r", "y": None}]}, "None of the rows has a label"),
        ({"test": [], "folds": 3}, "not both"),
        ({"table": "t"}, "how to read test"),
        ({"postive": "A"}, "not an option"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(labelled(A="rrrbb", B="bbbrr"), "y").evaluate(**arguments)


def test_on_the_command_line(lazynb, tmp_path):
    model = [PENGUINS, "-t", "species"]
    wanted = NaiveBayes(PENGUINS, "species").evaluate(test=PENGUINS, positive="Adelie")
    judged = ["evaluate", *model, "--test", PENGUINS, "--positive", "Adelie"]
    found = json.loads(lazynb(*judged, "-f", "json").stdout)
    assert (found["auc"], len(found["thresholds"])) == (approx(wanted.auc), len(wanted.thresholds))
    done = lazynb(
        *judged, "--thresholds", "-f", "csv", "--chart", "gains", "--plot", tmp_path / "g.svg"
    )
    assert done.stdout.startswith("threshold,flagged,precision,recall,lift,cost\n")
    assert "Gains" in (tmp_path / "g.svg").read_text()
    scored = lazynb("score", *model, "-i", PENGUINS, "--format", "json").stdout
    assert json.loads(scored) == {"accuracy": approx(wanted.accuracy)}
