"""Which kind each type of column gets, and which it may be given."""

from datetime import date

import pandas as pd
import polars as pl

from lazynb import NaiveBayes
from tests.tables import labelled


def test_kinds_by_type(engine):
    frame = pl.DataFrame(
        {
            "id": 1,
            "StoreID": 1,
            "store_id": 1,
            "paid": 1,
            "price": 0.5,
            "flag": True,
            "day": date(2024, 1, 1),
        }
        | {"note": ["we could not log in at all"], "y": "A"}
    )
    found = engine.model(frame).describe()
    assert found["kind"].to_list() == [
        None,
        "categorical",
        "categorical",
        "gaussian",
        "gaussian",
        "categorical",
        None,
        "categorical",
        None,
    ]


def test_a_date_can_be_named_gaussian(engine):
    days = [date(2024, 1, day) for day in (1, 2, 20, 22)]
    model = engine.model(labelled(A=days[:2], B=days[2:]), kinds={"x": "gaussian"})
    assert [model.predict({"x": day}) for day in (date(2024, 1, 3), "2024-01-19")] == ["A", "B"]


def test_pandas_columns_of_mixed_objects():
    frame = pd.DataFrame(
        {
            0: [1.0, "NA", 2, 9],
            1: ["u", 1, "u", 1],
            "code": pd.Categorical([1, 1, 2, 2]),
            "y": list("AABB"),
        }
    )
    assert NaiveBayes(frame, "y").describe()["kind"].to_list() == [
        "gaussian",
        "categorical",
        "categorical",
        None,
    ]
