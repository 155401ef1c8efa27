"""explain, evaluate, importance and calibration."""

import math

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.reports.charts import save
from tests.tables import labelled, messy, public

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"by": "g", "weight": "w"}], ids=str)
def test_an_explanation_sums_to_the_joint(engine, options, text):
    frame, kinds = messy(2, text=text)
    model = engine.model(frame, features=list(kinds), kinds=kinds, **options)
    row = frame.row(7, named=True)
    found = model.explain(row)
    for label, joint in model.predict_joint_log_proba(row).items():
        assert found.table[f"log_p_{label}"].sum() == approx(joint)
    assert found.prediction == model.predict(row)
    assert "(prior)" in repr(found) and "<table" in found._repr_html_()


def test_an_explanation_gives_its_statistics_and_reasons():
    table = labelled(
        "id c x flat new",
        A=[(1, "r", 1.0, 7, "u"), (2, "r", 3.0, 7, "u")],
        B=[(3, "b", 9.0, 7, "u")],
    ).with_columns(z=1)
    found = NaiveBayes(table, "y").explain({"id": 4, "c": "r", "x": 2, "flat": 7, "new": "v"}).table
    lines = {line["column"]: line for line in found.to_dicts()}
    assert (lines["c"]["count_A"], lines["c"]["total_A"]) == (2, 2)
    assert (lines["x"]["mean_A"], lines["x"]["variance_A"]) == (2, 1)
    for column, why in {
        "x": "no spread in B",
        "flat": "no spread",
        "new": "never seen",
        "z": "no value",
        "id": "row number",
    }.items():
        assert why in lines[column]["note"]


def test_text_stays_text(tmp_path):
    nasty = "<script>alert(1)</script>[red]\x1b[2J"
    table = pl.DataFrame({nasty: [nasty, nasty, "b", "b"] * 3, "y": [nasty, nasty, "B", "B"] * 3})
    model = NaiveBayes(table, "y")
    for report in (model.explain({nasty: nasty}), model.evaluate("loo")):
        assert "<script" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()
        assert "[red]" in repr(report) and "\x1b" not in repr(report)
        save(report.plot(), tmp_path / "chart.html")
        page = (tmp_path / "chart.html").read_text()
        assert "<script" not in page and "&lt;script" in page


def test_the_waterfall_ends_at_the_log_odds(penguins):
    found = NaiveBayes(penguins, "species").explain(penguins.row(0, named=True))
    [bars] = [rows for rows in found.plot().to_dict()["datasets"].values() if len(rows) > 1]
    odds = found.probabilities[found.prediction] / found.probabilities[found.runner_up]
    assert (bars[0]["step"], bars[-2]["end"]) == ("prior", approx(math.log(odds)))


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


def test_importance_flags_ids(engine, penguins):
    n = pl.int_range(pl.len())
    table = penguins.with_columns(
        tag=pl.format("p{}", n), serial=n + 500, flat=1.0, story=pl.format("a {} bird", "island")
    )
    found = engine.model(table, "species", kinds={"story": "multinomial"}).importance()
    assert found["column"][0] == "flipper_length_mm"
    assert found.filter(pl.col("note").str.contains("id-like"))["column"].to_list() == [
        "tag",
        "serial",
    ]
    bits = dict(found.select("column", "importance").rows())
    assert (
        bits["story"] > 0.5
        and bits["island"] == approx(0.74, abs=0.01)
        and bits["sex"] < 0.01
        and bits["flat"] == 0
    )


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
    monkeypatch.setattr("lazynb.bayes.calibration.SAMPLE_ROWS", 100)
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


def test_a_value_that_fills_a_bin_gets_its_own():
    table = pl.DataFrame({"x": [*range(-10, 0), *[0] * 44, *range(1, 11)], "y": 1})
    bins = NaiveBayes(table, "y", kinds={"x": "binned"}).probabilities().filter(column="x")
    assert bins.select("value", "count").rows() == [
        ("[-inf, -0.5)", 10),
        ("[-0.5, 0.5)", 44),
        ("[0.5, inf)", 10),
    ]
