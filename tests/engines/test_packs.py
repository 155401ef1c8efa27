"""Which columns share a GROUP BY."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes
from lazynb.engines.sql.packs import packed


@pytest.mark.parametrize("most", [0.5, 1, 40, 10_000])
def test_each_column_is_in_one_pack_within_bounds(most):
    counts = [1, 1, math.inf, *np.random.default_rng(0).integers(2, 300, 400).tolist()]
    levels = {f"x{i}": count for i, count in enumerate(counts)}
    packs = packed(levels, most)
    assert sorted(alias for pack in packs for alias in pack) == sorted(levels)
    for pack in packs:
        assert len(pack) == 1 or math.prod(levels[alias] for alias in pack) <= max(most, 2)


def test_packs_are_few_and_even():
    packs = packed({"a": 2, "b": 3, "c": 50, "d": 40, "e": 1_000}, 150)
    assert sorted(map(sorted, packs)) == [["a", "c"], ["b", "d"], ["e"]]


def test_mysql_counts_packed_columns_as_polars_does(mysql_engine, statements):
    rng, values = np.random.default_rng(0), pl.Series(["a", "A", "a ", "á", "x" * 2_000, None])
    frame = pl.DataFrame({name: values[rng.integers(0, 6, 300)] for name in ("b", "c", "d", "y")})
    with pytest.warns(match="different classes"):
        expected = NaiveBayes(frame, "y").probabilities()
        assert_frame_equal(mysql_engine.model(frame).probabilities(), expected)
    assert "lazynb_pack_0" in statements()[-1]
