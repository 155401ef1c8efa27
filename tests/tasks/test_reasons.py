"""`top`, `reasons` and `toward`, and the explanations that reasons must agree with."""

import math
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.reports.phrases import ratios
from tests.conftest import PENGUINS
from tests.tables import CHINA, LI_HANG, labelled, messy, public

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def assert_agree(model, rows, toward=None, most=4):
    """Each row's reasons are the strongest steps of its explanation."""
    found = model.classify(rows, reasons=most, toward=toward)
    given = found.select(f"reason_{rank + 1}" for rank in range(most))
    for row, reasons in zip(rows.to_dicts(), given.rows(), strict=True):
        why = model.explain(row, toward=toward)
        lines = [x for parts in why._parts() for x in parts if x["column"] is not None]
        lines = [x for x in lines if (x["log_odds"] or 0) > math.log(1.05)]
        odds = sorted((x["log_odds"] for x in lines), reverse=True)[:most]
        said = [re.fullmatch(r"(?s)(.*)( \([^(]*x\))", r).groups() for r in reasons if r]
        assert [ratio for _, ratio in said] == ratios(np.array(odds)).to_list()
        for (phrase, _), amount in zip(said, odds, strict=True):
            tied = [x for x in lines if x["log_odds"] == approx(amount)]
            assert any(names(phrase, x) for x in tied), (phrase, tied)
    return given


def names(phrase, line):
    forms = {"word": '{column} has "{value}"', "absent words": "the words that {column} lacks"}
    form = (forms | {"interaction": "{value}", "bernoulli": forms["absent words"]}).get(
        line["kind"]
    )
    return phrase == form.format(**line) if form else phrase.startswith(line["column"] + " ")


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("toward", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0}, {"calibrate": True}, {"by": "g", "weight": "w"}], ids=str
)
def test_reasons_agree_with_explain(options, toward, text):
    frame, kinds = messy(4, text=text)
    kinds = {name: k for name, k in kinds.items() if k != "complement" or "alpha" not in options}
    model = NaiveBayes(frame, "y", features=list(kinds), kinds=kinds, **options).snapshot()
    assert_agree(model, frame, frame["y"][2] if toward else None)


@pytest.mark.parametrize("by", [None, "chas"])
def test_interactions_are_reasons_too(by):
    frame = public("MASS", "Boston").with_columns(y=(pl.col("rm") > 6.2) ^ (pl.col("age") > 70))
    model = NaiveBayes(frame, "y", calibrate=True, by=by).snapshot()
    assert assert_agree(model, frame[::6])["reason_1"].str.contains(" and ").mean() > 0.5


def test_on_every_engine(engine):
    frame = CHINA.with_columns(plan=pl.Series(["free", "free", "pro", "pro"]))
    model = engine.model(frame, kinds={"text": "multinomial"})
    row = [{"text": "Chinese Chinese Chinese Tokyo", "plan": "free"}]
    found = model.classify(row, top=2, reasons=3).row(0)[2:]
    assert found[:4:2] == ("yes", "no") and found[1] + found[3] == approx(1)
    assert found[4:] == ('text has "chinese" (7.2x)', "plan = free (1.8x)", None)
    against = model.classify(row, reasons=1, toward="no")
    assert against["prediction", "reason_1"].row(0) == ("yes", 'text has "tokyo" (3.1x)')


def test_values_are_worded_for_a_reader():
    rows = [(1234567.891, 0.123456, True, "x" * 99), (1234000.0, 0.1, True, "x" * 99)]
    table = labelled(
        "big small flag long", A=rows, B=[(5.0, 9.0, False, "z"), (7.0, 8.0, False, "z")]
    )
    found = NaiveBayes(table, "y").classify(table[0].drop("y"), reasons=4).row(0)[-4:]
    assert sorted(found) == [
        "big = 1234567.89 (over 1,000,000x)",
        "flag = true (3.0x)",
        f"long = {'x' * 59}… (3.0x)",
        "small = 0.1235 (over 1,000,000x)",
    ]


def test_users_text_stays_text_in_a_spreadsheet(tmp_path):
    table = labelled(A=["{0}$1", "{0}$1"], B=["b"]).rename({"x": "=cmd|^.*$"})
    NaiveBayes(table, "y").classify(table[0], reasons=1, to=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().endswith(",'=cmd|^.*$ = {0}$1 (2.2x)\n")


def test_top_follows_the_decision_and_runs_out():
    table = labelled(A="rrrr", B="rrb", C="b")
    found = NaiveBayes(table, "y", alpha=0, threshold={"B": 0.3}).classify([{"x": "r"}], top=4)
    assert found.row(0)[1:] == approx(("B", 1 / 3, "A", 2 / 3, None, None, None, None))
    assert found.columns[3:5] == ["prediction_2", "probability_2"]
    unsure = NaiveBayes(table, "y").classify([{"x": "r"}], top=2, reasons=1, min_probability=0.9)
    assert unsure["prediction", "prediction_2", "reason_1"].row(0) == (None, None, None)


def test_toward_adds_up_to_the_odds_against_all_the_rest(penguins):
    why = NaiveBayes(penguins, "species").explain({"bill_length_mm": 44}, toward="Chinstrap")
    chance = why.probabilities["Chinstrap"]
    assert why.table["log_odds"].sum() == approx(math.log(chance / (1 - chance)))
    assert "negative ones the rest" in repr(why) and "against the rest" in str(why.plot().to_dict())


def test_a_student_sees_the_fractions_and_their_product():
    why = repr(NaiveBayes(LI_HANG, "y", kinds={"X1": "categorical"}).explain({"X1": 2, "X2": "S"}))
    assert "3 of 6 → 4/9" in why and f"7/17 × 3/9 × 4/9 = {28 / 459:.4g}" in why
    model = NaiveBayes(CHINA, "y", kinds={"text": "multinomial"}, prior="empirical")
    why = model.explain({"text": "Chinese Chinese Chinese Tokyo Japan"})
    assert "3/4 × (6/14)^3 × 1/14 × 1/14 = 0.0003012" in repr(why)
    assert why.words["value"].to_list() == ["chinese", "japan", "tokyo"]
    assert why.words["log_p_no"].sum() == approx(why.table["log_p_no"][1])


def test_the_waterfall_folds_negligible_terms():
    noise = {f"n{i}": np.random.default_rng(i).normal(size=2_000) for i in range(6)}
    table = pl.DataFrame(noise | {"x": [*"rb"] * 1_000, "y": [*"AB"] * 1_000})
    chart = NaiveBayes(table, "y").explain(table.row(0, named=True)).plot().to_dict()
    [bars] = [rows for rows in chart["datasets"].values() if len(rows) > 1]
    assert [bar["step"] for bar in bars] == ["prior", "x = r", "6 smaller terms", "total"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top": 0}, "top must be a whole number from 1"),
        ({"reasons": True}, "reasons must be a whole number"),
        ({"toward": "A"}, "Ask for reasons too"),
        ({"reasons": 1, "toward": "Z"}, "toward names 'Z', which is not a class"),
        ({"reasons": 1}, "already have 'reason_1'"),
    ],
)
def test_wrong_arguments(arguments, message):
    rows = [{"x": "r"} | ({} if "toward" in arguments else {"reason_1": ""})]
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(labelled(A="r", B="b"), "y").classify(rows, **arguments)


def test_on_the_command_line(lazynb):
    flags = ["--top", "2", "--reasons", "2", "--toward", "Gentoo"]
    found = lazynb("classify", PENGUINS, "-t", "species", "-i", PENGUINS, *flags).stdout
    wanted = NaiveBayes(PENGUINS, "species").classify(PENGUINS, top=2, reasons=2, toward="Gentoo")
    assert pl.read_csv(found.encode())["prediction_2", "reason_2"].equals(
        wanted["prediction_2", "reason_2"]
    )
    why = lazynb("explain", PENGUINS, "-t", "species", "island=Dream", "--toward", "Gentoo")
    assert "The case for Gentoo" in why.stdout


def test_a_long_batch_of_several_groups_gets_each_groups_words():
    table = labelled("g text", A=[(1, "up"), (2, "down")], B=[(1, "down"), (2, "up")])
    model = NaiveBayes(table, "y", by="g", kinds={"text": "multinomial"})
    rows = pl.DataFrame({"g": [1, 2] * 70_000, "text": "up down up"})
    assert set(model.classify(rows, reasons=1)["reason_1"]) == {'text has "up" (4.0x)'}
