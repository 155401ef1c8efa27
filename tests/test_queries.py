"""The forms that a question may take, and what comes back for each."""

import math
from collections import namedtuple
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from tests.tables import labelled

TABLE = labelled("colour size", A=[("r", 1.0), ("r", 2.0), ("b", 2.5)], B=[("b", 8.0), ("b", 9.0)])
ROWS = pl.DataFrame({"colour": ["r", "b"], "size": [1.5, 8.5]})


@pytest.fixture
def model():
    return NaiveBayes(TABLE, "y")


@pytest.mark.parametrize(
    "row",
    [
        {"colour": "b", "size": 8.5},
        {" Colour": "b", "SIZE": "8.5", "y": "ignored"},
        {"colour": np.str_("b"), "size": np.float32(8.5)},
        pd.Series({"colour": "b", "size": 8.5}),
        namedtuple("Row", "colour size")("b", Decimal("8.5")),
        list(ROWS.to_pandas().itertuples())[1],
    ],
)
def test_forms_of_one_row(model, row):
    assert model.predict(row) == "B"
    assert model.predict_proba(row) == approx(model.predict_proba(ROWS).row(1, named=True))


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows,
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_dicts,
        pl.DataFrame.to_numpy,
        pl.DataFrame.rows,
        lambda rows: rows.cast({"colour": pl.Categorical, "size": pl.String}),
        lambda rows: duckdb.connect().from_arrow(rows.to_arrow()),
    ],
)
def test_forms_of_a_table(model, convert):
    assert model.predict(convert(ROWS)).to_list() == ["A", "B"]
    assert model.classify(convert(ROWS)).columns == ["colour", "size", "prediction", "probability"]


def test_pandas_comes_back_with_its_index(model):
    rows = ROWS.to_pandas().set_axis([7, 7]).assign(note=["p", "q"])
    assert model.predict(rows).to_dict() == {7: "B"}
    assert list(model.predict_proba(rows).columns) == ["A", "B"]
    found = model.classify(rows)
    assert (list(found.index), list(found["prediction"]), list(found["note"])) == (
        [7, 7],
        ["A", "B"],
        ["p", "q"],
    )
    assert "prediction" not in rows


def test_the_predict_methods_agree(model):
    joint = model.predict_joint_log_proba(ROWS).to_numpy()
    chances = np.exp(joint) / np.exp(joint).sum(axis=1, keepdims=True)
    assert model.predict_proba(ROWS).to_numpy() == approx(chances)
    assert model.predict_log_proba(ROWS).to_numpy() == approx(np.log(chances))
    assert model.classify(ROWS)["probability"].to_numpy() == approx(chances.max(axis=1))


@pytest.mark.parametrize("rows", [ROWS.clear(), [], ROWS.clear().to_pandas()])
def test_no_rows_in_no_rows_out(model, rows):
    assert (
        len(model.predict(rows)) == len(model.predict_proba(rows)) == len(model.classify(rows)) == 0
    )


@pytest.mark.parametrize("missing", [None, math.nan, math.inf, pd.NA, np.float64("nan")])
def test_missing_values_leave_the_prior(model, missing):
    assert model.predict_proba({"colour": missing, "size": missing}) == approx(
        {"A": 4 / 7, "B": 3 / 7}
    )


def test_a_large_batch_keeps_its_order(model):
    rows = pl.concat([ROWS] * 150_000).with_row_index("n")
    found = model.classify(rows)
    assert found["n"].equals(rows["n"])
    assert (found["prediction"].to_numpy() == np.tile(["A", "B"], 150_000)).all()


def test_absent_columns_are_skipped_with_one_warning(model):
    with pytest.warns(LazyNBWarning, match="lack.*'colour'") as caught:
        found = model.predict_proba(ROWS.select("size"))
    assert len(caught) == 1 and caught[0].filename == __file__
    assert found.row(0, named=True) == approx(model.predict_proba({"size": 1.5}))


def test_classify_options(model):
    found = model.classify(
        [{"colour": "b"}, {"size": 1}], probabilities=True, min_probability=0.9, prefix="nb_"
    )
    assert found.columns[2:] == ["nb_prediction", "nb_probability", "nb_p_A", "nb_p_B"]
    assert found["nb_prediction"].to_list() == [None, "A"]
    with pytest.raises(LazyNBError, match="prefix"):
        model.classify(model.classify(ROWS))


def test_score_ignores_unlabelled_rows(model):
    assert (
        model.score(pl.concat([ROWS, ROWS]).with_columns(y=pl.Series(["A", "A", None, "B"])))
        == 2 / 3
    )


def test_a_near_match_is_named(engine):
    model = engine.model(labelled(A=["Basic", "Basic"], B=["Premium"]))
    for slip in ("premium ", "Premum"):
        with pytest.warns(LazyNBWarning, match="did you mean 'Premium'"):
            model.predict({"x": slip})


def test_integer_codes(engine):
    model = engine.model(labelled("store_id", A=[1, 1, 3], B=[2, 2]))
    assert [model.predict({"store_id": two}) for two in (2, "2", 2.0, "2.0")] == ["B"] * 4
    for never in (2.4, "two", 10**30):
        with pytest.warns(LazyNBWarning, match="never seen"):
            assert model.predict({"store_id": never}) == "A"


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([True, False]),
        pl.Series([1, 2], dtype=pl.Int32),
        pl.Series([0.1, 0.2], dtype=pl.Float32),
        pl.Series([Decimal("1.50"), Decimal("2.25")], dtype=pl.Decimal(9, 2)),
        pl.Series([date(2024, 1, 2), date(2024, 1, 3)]),
        pl.Series([datetime(2024, 1, 2, 3), datetime(2024, 1, 2, 4)]),
        pl.Series([datetime(2024, 1, 2, 3, tzinfo=UTC), datetime(2024, 1, 2, 4, tzinfo=UTC)]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_categories_and_labels_of_every_type(engine, values):
    if engine.name == "sqlite" and not (values.dtype.is_integer() or values.dtype == pl.Boolean):
        values = pl.Series([str(value) for value in values])  # as SQLite stores them
    if engine.name == "clickhouse" and values.dtype == pl.Datetime:
        values = values.dt.replace_time_zone("UTC")  # all its times are instants
    frame = pl.DataFrame({"x": values, "y": values})
    model = engine.model(frame, kinds={"x": "categorical"})
    assert model.predict({"x": values[1]}) == model.predict({"x": str(values[1])}) == values[1]
    assert (
        model.predict(frame).to_list()
        == model.snapshot().predict(frame).to_list()
        == values.to_list()
    )


def test_an_enum_counts_the_values_that_it_holds():
    plain = labelled(b="rrb", a="b")
    enums = plain.cast({"x": pl.Enum(["unused", "r", "b"]), "y": pl.Enum(["b", "a", "c"])})
    model = NaiveBayes(enums, "y")
    assert model.predict_proba({"x": "b"}) == NaiveBayes(plain, "y").predict_proba({"x": "b"})
    assert model.predict(enums).dtype == enums["y"].dtype
    with pytest.warns(LazyNBWarning):
        model.predict({"x": "undeclared"})


def test_where(engine):
    sliced = engine.model(TABLE, where="size > 1 -- not the first").predict_proba({"colour": "b"})
    assert sliced == approx(NaiveBayes(TABLE[1:], "y").predict_proba({"colour": "b"}))


def test_a_given_prior(engine):
    assert engine.model(TABLE, prior={"A": 1, "B": 3}).predict_proba({}) == approx(
        {"A": 0.25, "B": 0.75}
    )


def test_costs(engine):
    table = labelled(ok="aaaaaaab", fraud="ab", odd="a")
    assert engine.model(table).predict({"x": "a"}) == "ok"
    wary = engine.model(table, cost={("fraud", "ok"): 20})
    found = wary.classify([{"x": "a"}])
    assert found["prediction"].item() == "fraud"
    assert found["probability"].item() == approx(wary.predict_proba({"x": "a"})["fraud"])
