"""Sifting a long batch finds the values that adding all its rows does."""

import numpy as np
import polars as pl
import pytest

from lazynb.engines.polars.distinct import DistinctValues, sift

ROWS = 1_200_000


def test_sifting_finds_rare_values_and_flags_the_sought():
    rng = np.random.default_rng(0)
    few = pl.Series(rng.integers(0, 3, ROWS)).cast(pl.String)
    rows = pl.DataFrame(
        {
            "one rare": few.clone().scatter(ROWS - 1, "rare"),
            "one null": few.clone().scatter(ROWS - 1, None),
            "many nulls": few.set(few == "2", None),
            "long tail": pl.Series(rng.zipf(1.5, ROWS)).cast(pl.String),
            "sorted": pl.Series(np.arange(ROWS) // 50).cast(pl.String),
            "categorical": few.cast(pl.Categorical),
            "zeros": pl.Series(rng.choice([0.0, -0.0, 1.5], ROWS)),
            "unique": np.arange(ROWS),
        }
    )
    sought = dict.fromkeys(rows.columns[:5], ("1", "rare", "never"))
    held = {name: DistinctValues() for name in rows.columns}
    flags = sift(rows, held, sought)
    assert list(flags) == rows.columns[:-1]
    for name in flags:
        assert held[name].count() == rows[name].drop_nulls().n_unique(), name
        for text, flag in zip(sought.get(name, ()), flags[name], strict=True):
            assert flag.equals(rows[name].eq_missing(text), check_names=False), (name, text)


@pytest.mark.parametrize("rows", [10, ROWS])
def test_nothing_is_sifted_from_columns_of_many_values(rows):
    frame = pl.DataFrame({"id": np.arange(rows)})
    assert sift(frame, {"id": DistinctValues()}, {}) == sift(frame, {}, {}) == {}
