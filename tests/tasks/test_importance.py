"""Ranking the columns by what they tell about the class."""

import polars as pl
import pytest
from pytest import approx

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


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
