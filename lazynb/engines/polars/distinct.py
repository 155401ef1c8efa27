"""Counts the different values of long columns by their 64-bit hashes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lazynb.base.hashing import MOST_VALUES, Hashes, as_array, hashes_of

_ROWS_IN_CACHE = 131_072
_FIRST_ROWS = 256


def _unique(hashes: Hashes) -> Hashes:
    """Quicker than `np.unique`."""
    ascending = np.sort(hashes)
    is_first = np.ones(len(hashes), dtype=bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return ascending[is_first]


class DistinctValues:
    """Counts the different values of a column that arrives in batches."""

    def __init__(self) -> None:
        self._known: Hashes = np.empty(0, np.int64)
        self._slots = self._known  # most of those, each where its low bits say
        self._backlog: list[pl.Series] = []  # in place of both, once the values are many
        self._has_nulls = False

    def add(self, values: pl.Series, sought: Sequence[int] = ()) -> list[pl.Series]:
        """Take in one batch, and tell which of its rows have each of the `sought` hashes."""
        self._has_nulls |= values.has_nulls()
        found: list[list[pl.Series]] = [[] for _ in sought]
        for start in range(0, len(values), _ROWS_IN_CACHE):
            hashed = hashes_of(values.slice(start, _ROWS_IN_CACHE))
            for flags, target in zip(found, sought, strict=True):
                flags.append(hashed == target)
            hashes = as_array(hashed)
            if not len(self._known):  # so that few of the other rows have to be sorted
                values_seen = len(_unique(hashes[:_FIRST_ROWS]))
                self._learn(hashes[: max(values_seen * 32, _FIRST_ROWS)])
            self._add(hashes)
        return [flags[0] if len(flags) == 1 else pl.concat(flags, rechunk=True) for flags in found]

    def _add(self, hashes: Hashes) -> None:
        if self._backlog:
            self._backlog.append(pl.Series(hashes))
            # Merging only when the backlog has grown severalfold keeps the total work linear.
            if sum(map(len, self._backlog)) > 3 * len(self._backlog[0]) + 4_000_000:
                self._backlog = [pl.concat(self._backlog).unique()]
            return
        # Two separate arrays of this size would go back to the system after each use.
        slot, held = np.empty((2, len(hashes)), np.int64)
        np.bitwise_and(hashes, len(self._slots) - 1, out=slot)
        if len(new := hashes[self._slots.take(slot, out=held, mode="clip") != hashes]):
            self._learn(new)

    def _learn(self, hashes: Hashes) -> None:
        known = _unique(np.concatenate([self._known, hashes]))
        if len(known) > MOST_VALUES:
            self._backlog = [pl.Series(known)]
        elif len(known) > len(self._known):
            self._slots = np.full(2 ** min(max(len(known).bit_length() + 6, 12), 16), known[0])
            self._slots[known & (len(self._slots) - 1)] = known
        self._known = known

    def count(self) -> int:
        """How many different values there were, null aside."""
        count = pl.concat(self._backlog).n_unique() if self._backlog else len(self._known)
        return count - self._has_nulls
