"""Where the edges of bins fall."""

import polars as pl
import pytest

from lazynb import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def test_a_value_that_fills_a_bin_gets_its_own():
    table = pl.DataFrame({"x": [*range(-10, 0), *[0] * 44, *range(1, 11)], "y": 1})
    bins = NaiveBayes(table, "y", kinds={"x": "binned"}).probabilities().filter(column="x")
    assert bins.select("value", "count").rows() == [
        ("[-inf, -0.5)", 10),
        ("[-0.5, 0.5)", 44),
        ("[0.5, inf)", 10),
    ]
