"""Finds values by their 64-bit hashes, whose low bits index a small table directly.

On many rows with few different values, that is several times faster than grouping or joining.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.int64]

# Beyond this many values, a table outgrows the processor's cache and too many share a slot.
MOST_VALUES = 16_384
ROWS_AT_ONCE = 262_144


def hashes_of(values: pl.Series | pl.DataFrame) -> pl.Series:
    """Of each value, or row. They depend on the types, but not on the names."""
    return (values.to_frame() if isinstance(values, pl.Series) else values).hash_rows()


def of_hashes(rows: pl.DataFrame, tests: Iterable[pl.Expr]) -> pl.DataFrame:
    """Tests of each column's `hash`. Streaming keeps a long column's in the processor's cache."""
    plan = rows.lazy().select(pl.all().hash()).select(tests)
    return plan.collect(engine="streaming" if len(rows) > ROWS_AT_ONCE else "in-memory").rechunk()


def as_array(hashes: pl.Series) -> Hashes:
    """Signed, since numpy indexes only by such integers."""
    return hashes.to_numpy().view(np.int64)


class HashIndex:
    """Finds values, or rows, among distinct known ones of the same type."""

    def __init__(self, known: pl.Series | pl.DataFrame) -> None:
        self._hashes = as_array(hashes_of(known))
        self._order = self._hashes.argsort()
        self._ascending = self._hashes[self._order]
        self._mask = 2 ** min(len(known).bit_length() + 6, 18) - 1
        self._slots = np.zeros(self._mask + 1, dtype=np.intp)
        self._slots[self._hashes & self._mask] = np.arange(len(known))

    def find(self, values: pl.Series | pl.DataFrame) -> NDArray[np.intp]:
        """The position of each value, or -1."""
        if len(values) > ROWS_AT_ONCE:
            starts = range(0, len(values), ROWS_AT_ONCE)
            return np.concatenate([self.find(values.slice(s, ROWS_AT_ONCE)) for s in starts])
        hashes = as_array(hashes_of(values))
        position: NDArray[np.intp] = self._slots.take(hashes & self._mask, mode="clip")
        # Either the value is unknown, or it lost its slot to another.
        missed = (self._hashes.take(position, mode="clip") != hashes).nonzero()[0]
        if len(missed):
            sought = hashes[missed]
            nearest = self._order.take(self._ascending.searchsorted(sought), mode="clip")
            position[missed] = np.where(self._hashes[nearest] == sought, nearest, -1)
        return position
