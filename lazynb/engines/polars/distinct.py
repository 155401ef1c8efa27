"""Counts the different values of long columns by their 64-bit hashes."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from lazynb.base.hashing import MOST_VALUES, Hashes, as_array, hashes_of, of_hashes
from lazynb.base.threads import thread_map

_ROWS_IN_CACHE = 131_072
_FIRST_ROWS = 256
_SIFTED_FROM_ROWS = 400_000
_SAMPLED_RUNS, _SAMPLED_SHARE = 16, 1 / 64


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

    def common_hashes(self, values: pl.Series) -> pl.Series | None:
        """Those known after a sample of this batch. None if the values are many."""
        if not self._backlog:
            step = len(values) // _SAMPLED_RUNS + 1
            runs = (
                values.slice(at, int(step * _SAMPLED_SHARE) + 1)
                for at in range(0, len(values), step)
            )
            self.add(pl.concat(runs, rechunk=True))
        return None if self._backlog else pl.Series(self._known.view(np.uint64))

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


def sift(
    rows: pl.DataFrame, distinct: Mapping[str, DistinctValues], sought: Mapping[str, Sequence[str]]
) -> dict[str, list[pl.Series]]:
    """Add those columns of a long batch that have few values, and give each its `sought` flags.

    One streamed pass flags the rows that hold a sample's values, so only the others are added.
    """
    if len(rows) < _SIFTED_FROM_ROWS:
        return {}
    samples = thread_map(lambda alias: distinct[alias].common_hashes(rows[alias]), [*distinct])
    common = {a: hashes for a, hashes in zip(distinct, samples, strict=True) if hashes is not None}
    names = {a: {text: f"{a}.{i}" for i, text in enumerate(sought.get(a, ()))} for a in common}
    tests = [pl.col(alias).is_in(hashes.implode()) for alias, hashes in common.items()]
    for alias in common:
        tests += [(pl.col(alias) == pl.lit(t).hash()).alias(n) for t, n in names[alias].items()]
    found = of_hashes(rows[[*common]], tests)
    thread_map(lambda alias: distinct[alias].add(rows[alias].filter(~found[alias])), [*common])
    return {alias: [*map(found.get_column, names[alias].values())] for alias in common}
