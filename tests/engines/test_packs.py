"""Which columns share a GROUP BY."""

import math
import sqlite3
from contextlib import closing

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


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_sqlite_keeps_apart_the_values_that_share_one_key(encoding, statements):
    texts = pl.Series(["a", "a\0b", "a\0c", 'a","a', "a\\", "null", "[1]", "1", "é", "", None])
    values = dict.fromkeys(["b", "c", "y"], texts) | {
        "n": pl.Series([1, -1, 2**62, 2**62 + 1, None]),
        "f": pl.Series([0.3, 0.1 + 0.2, None]),
    }
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: v[rng.integers(0, len(v), 900)] for name, v in values.items()})
    kinds = dict.fromkeys("nf", "categorical")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA encoding = '{encoding}'")
        connection.execute("CREATE TABLE t (b TEXT, c TEXT, y TEXT, n INTEGER, f REAL)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", frame.rows())
        for features in (["b"], ["b", "c", "n", "f"]):
            options = {"features": features, "kinds": {x: kinds[x] for x in features[2:]}}
            expected = NaiveBayes(frame, "y", **options).probabilities()
            assert_frame_equal(NaiveBayes(connection, "y", **options).probabilities(), expected)
            assert "GROUP BY json_array(label" in statements()[-1]
