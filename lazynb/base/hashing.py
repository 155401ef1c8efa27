"""Finds and counts values by their 64-bit hashes, whose low bits index a small table directly.

On many rows with few different values, that is several times faster than grouping or joining.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.int64]

# Beyond this many values, a table outgrows the processor's cache and too many share a slot.
MOST_VALUES = 16_384
ROWS_AT_ONCE = 262_144
_FIRST_ROWS = 8_192
_MASK = 2**16 - 1


def _hashes(values: pl.Series | pl.DataFrame) -> Hashes:
    rows = values.to_frame() if isinstance(values, pl.Series) else values
    return rows.hash_rows().to_numpy().view(np.int64)


class HashIndex:
    """Finds values, or rows, among distinct known ones of the same type."""

    def __init__(self, known: pl.Series | pl.DataFrame) -> None:
        self._hashes = _hashes(known)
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
        hashes = _hashes(values)
        position: NDArray[np.intp] = self._slots.take(hashes & self._mask, mode="clip")
        # Either the value is unknown, or it lost its slot to another.
        missed = (self._hashes.take(position, mode="clip") != hashes).nonzero()[0]
        if len(missed):
            sought = hashes[missed]
            nearest = self._order.take(self._ascending.searchsorted(sought), mode="clip")
            position[missed] = np.where(self._hashes[nearest] == sought, nearest, -1)
        return position


class DistinctValues:
    """Counts the different values of a column that arrives in batches."""

    def __init__(self) -> None:
        self._held: list[pl.Series] = []
        self._has_nulls = False
        # The hash last seen in each slot. No hash starts in a slot that it could belong to.
        self._seen: Hashes | None = np.zeros(_MASK + 1, dtype=np.int64)
        self._seen[0] = 1

    def add(self, values: pl.Series) -> None:
        """Take in one batch."""
        self._has_nulls |= values.has_nulls()
        start = 0 if self._held else _FIRST_ROWS
        if start:
            self._add(_hashes(values.slice(0, start)))
        for offset in range(start, len(values), ROWS_AT_ONCE):
            self._add(_hashes(values.slice(offset, ROWS_AT_ONCE)))

    def _add(self, hashes: Hashes) -> None:
        if self._seen is None:
            self._held.append(pl.Series(hashes))
            # Merging only when the backlog has grown severalfold keeps the total work linear.
            if sum(map(len, self._held)) > 3 * len(self._held[0]) + 4_000_000:
                self._held = [pl.concat(self._held).unique()]
            return
        unseen = hashes[self._seen.take(hashes & _MASK, mode="clip") != hashes]
        if len(unseen):
            self._held.append(pl.Series(unseen).unique())
            new = self._held[-1].to_numpy()
            self._seen[new & _MASK] = new
            if len(new) > MOST_VALUES or len(new) > 0.9 * len(hashes):
                self._seen = None

    def count(self) -> int:
        """How many different values there were, null aside."""
        return pl.concat(self._held).n_unique() - self._has_nulls if self._held else 0
