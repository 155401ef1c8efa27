"""Explanations and evaluations, as tables, text, HTML and charts."""

import math

import polars as pl
import pytest
from pytest import approx

from lazynb import NaiveBayes
from lazynb.reports.charts.saving import save
from tests.tables import labelled, messy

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
