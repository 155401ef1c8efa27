"""Published worked examples, and the cases that other implementations get wrong."""

import math
import re
import tracemalloc

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.naive_bayes import GaussianNB

from lazynb import LazyNBWarning
from tests import reference
from tests.tables import CHINA, LI_HANG, WATERMELONS, WEATHER, WEATHER_IN_NUMBERS, labelled, public


def joints(model, row):
    return {label: math.exp(log) for label, log in model.predict_joint_log_proba(row).items()}


def test_li_hang(engine):
    row, kinds = {"X1": 2, "X2": "S"}, {"X1": "categorical"}
    unsmoothed = engine.model(LI_HANG, kinds=kinds, alpha=0)
    assert joints(unsmoothed, row) == approx({1: 1 / 45, -1: 1 / 15})
    assert unsmoothed.predict(row) == -1
    table = unsmoothed.probabilities().filter(column="X1", value="2", label=-1)
    assert table.select("count", "total", "probability").row(0) == approx((2, 6, 2 / 6))
    assert joints(engine.model(LI_HANG, kinds=kinds), row) == approx({1: 5 / 153, -1: 28 / 459})


def test_zhou_zhihua(engine):
    model, row = engine.model(WATERMELONS, alpha=0, ddof=1), WATERMELONS.row(0, named=True)
    assert joints(model, row) == approx({"是": 0.05237872, "否": 6.858424e-5}, rel=1e-6)
    densities = (
        model.explain(row).table.tail(3).head(2).select(pl.col("log_p_是", "log_p_否").exp())
    )
    assert densities.to_numpy().T.ravel() == approx([1.959, 0.788, 1.203, 0.066], abs=1e-3)


def test_witten_and_frank(engine):
    nominal = engine.model(WEATHER, alpha=0)
    row = {"outlook": "s", "temperature": "c", "humidity": "h", "windy": True}
    assert nominal.predict_proba(row)["y"] == approx(0.205, abs=1e-3)
    assert nominal.predict_proba(row | {"outlook": None})["y"] == approx(0.41, abs=1e-3)
    numeric = engine.model(WEATHER_IN_NUMBERS, alpha=0, ddof=1)
    found = joints(numeric, row | {"temperature": 66, "humidity": 90})
    assert found == approx({"y": 0.000036, "n": 0.000136}, abs=5e-7)


def test_iris_as_in_r(engine):
    iris = public("datasets", "iris")
    found = engine.model(iris, "Species", ddof=1).predict_proba(iris.row(0, named=True))
    assert found["versicolor"] == approx(2.981309e-18, rel=1e-6, abs=0)
    assert found["virginica"] == approx(2.152373e-25, rel=1e-6, abs=0)


def test_iris_as_in_scikit_learn(engine):
    iris = public("datasets", "iris")
    numbers = iris.drop("Species").to_numpy()
    peer = GaussianNB(var_smoothing=0).fit(numbers, iris["Species"])
    found = engine.model(iris, "Species", prior="empirical").predict_proba(numbers)
    assert found.to_numpy() == approx(peer.predict_proba(numbers), abs=1e-9)
    two = iris.head(100).sample(fraction=1, shuffle=True, seed=0)
    model = engine.model(two.head(70), "Species", prior="empirical")
    assert model.predict([[4.4, 3.2, 1.3, 0.2]]).to_list() == ["setosa"]
    assert model.score(two.tail(30)) == 1.0


def test_a_survey_with_unanswered_questions(engine):
    kinds = dict.fromkeys(["region", "sex", "education", "income"], "categorical")
    survey = public("carData", "Chile").select(*kinds, y="vote").gather_every(5)
    voters = survey.drop("y").unique(maintain_order=True)
    rows = pl.concat([voters.drop_nulls().head(10), voters.filter(pl.col("income").is_null())[:10]])
    found = engine.model(survey, kinds=kinds, alpha=0).predict_proba(rows)
    table = survey.to_dicts()
    assert found.to_dicts() == [
        approx(reference.posterior(reference.joint(table, row, kinds, alpha=0)), abs=1e-9)
        for row in rows.to_dicts()
    ]


@pytest.mark.parametrize(
    ("kind", "yes"), [("multinomial", 0.6897586118), ("bernoulli", 0.1910667888)]
)
def test_manning_raghavan_and_schuetze(engine, kind, yes):
    model = engine.model(CHINA, kinds={"text": kind}, prior="empirical")
    found = model.predict_proba({"text": "Chinese Chinese Chinese Tokyo Japan"})
    assert found["yes"] == approx(yes, abs=1e-9)


@pytest.fixture
def model(engine):
    return lambda frame, **options: engine.model(frame, prior="empirical", **options)


def test_the_prior_counts_once(model):
    table = labelled("c x", A=[("r", 1), ("r", 3), ("r", 1), ("b", 3)], B=[("b", 3), ("b", 5)])
    assert model(table).predict_proba({"c": "b", "x": 3})["A"] == approx(8 / 17)


def test_new_and_missing_values_keep_their_rows(model):
    with pytest.warns(LazyNBWarning, match="'g' in 'x'"):
        found = model(labelled(A="rrb", B="b")).predict_proba(pl.DataFrame({"x": ["g", None, "b"]}))
    assert found["A"].to_list() == approx([0.75, 0.75, 9 / 14])


def test_new_values_are_no_vote_for_the_smallest_class(model):
    table = labelled("a b c", A=[("u", "u", "u")] * 98, B=[("u", "u", "u")] * 2)
    with pytest.warns(LazyNBWarning):
        assert model(table).predict_proba(dict.fromkeys("abc", "new"))["B"] == approx(0.02)


def test_a_missing_value_does_not_drop_its_row(model):
    found = model(labelled(A=["r", "r", None, None], B="rb")).predict_proba({"x": "r"})
    assert found["A"] == approx(0.75)


def test_a_class_without_spread(model):
    assert model(labelled(A=[5, 5, 5], B=[4, 6, 8])).predict([[5], [5.001]]).to_list() == ["A", "A"]
    assert model(labelled(A=[1, 2, 3], B=[10])).predict({"x": 9.9}) == "B"
    assert model(labelled(A=[7], B=[7, 7, 7])).predict_proba({"x": 7})["B"] == approx(0.75)


def test_one_columns_units_do_not_affect_another(model):
    table = labelled("a b", A=[(0.01, 1), (0.02, 3)], B=[(0.08, 1), (0.09, 3)])
    plain = model(table).predict_log_proba({"a": 0.015, "b": 2})
    scaled = model(table.with_columns(pl.col("b") * 1e6)).predict_log_proba({"a": 0.015, "b": 2e6})
    assert scaled == approx(plain)


def test_more_columns_than_one_select_allows(engine, model):
    # InnoDB allows 1,017 columns, and fewer if their widths add up to half a page.
    most = {"postgresql": 790, "sqlite": 999, "spark": 150, "mysql": 500, "mariadb": 500}
    half = most.get(engine.name, 1000)
    names = [f"c{i}" for i in range(2 * half)]
    table = pl.DataFrame({name: ["a", "b"] for name in names} | {"y": ["A", "B"]})
    row = dict(zip(names, "a" * (half + 1) + "b" * (half - 1), strict=True))
    assert model(table).predict_proba(row)["A"] == approx(0.8)


def test_no_possible_class_is_null(model):
    unsmoothed = model(labelled("a b", A=[("r", "s")], B=[("b", "t")]), alpha=0)
    with pytest.warns(LazyNBWarning, match="probability 0"):
        assert unsmoothed.predict({"a": "r", "b": "t"}) is None
    with pytest.warns(LazyNBWarning, match="probability 0"):
        assert unsmoothed.predict_proba({"a": "r", "b": "t"}) == {"A": None, "B": None}


def test_labels_keep_their_type(model):
    found = model(pl.DataFrame({"x": list("rrbb"), "y": [10, 10, 30, 30]})).predict({"x": "b"})
    assert (found, type(found)) == (30, int)


def test_a_row_number_is_left_out(model, penguins):
    row = penguins.row(200, named=True)
    numbered = model(
        penguins.sort("species").with_row_index("id").cast({"id": pl.Int64}), target="species"
    )
    plain = model(penguins, target="species")
    assert numbered.predict_proba(row | {"id": 344}) == approx(plain.predict_proba(row))


def test_memory_follows_the_pairs_asked_for(model):
    number = np.arange(100_000)
    table = pl.DataFrame({"x": number.astype(str), "y": number % 1000})
    many = model(table, kinds={"x": "categorical"})
    tracemalloc.start()
    found = many.predict({"x": "54321"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == 321
    assert peak < 20_000_000


def test_a_batch_aggregates_once_and_warns_once(engine, model, statements):
    asked = model(labelled(A="rrb", B="b"))
    with pytest.warns(LazyNBWarning) as caught:
        assert asked.predict(pl.DataFrame({"x": ["g"] * 10_000})).to_list() == ["A"] * 10_000
    assert len(caught) == 1
    aggregations = [text for text in statements() if "GROUP BY" in text or "AGGREGATE" in text]
    if engine.name == "sqlite":  # which first looks for the classes in a few rows
        assert re.search(r"LIMIT \d{1,3}\b", aggregations.pop(0))
    assert len(aggregations) == 1


def test_ties_go_to_the_first_label(engine):
    table = labelled(b=[1.0, 2.0], a=[1.0, 2.0], B=[1.0, 2.0 + 1e-13])
    assert engine.model(table).predict({"x": 1.2}) == "B"
