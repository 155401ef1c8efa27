"""Lays the strata of some statistics out as classes by groups, the shape that the maths uses."""

from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lazynb.base.arrays import Floats, Index, Indices, Values, as_series, find_rows
from lazynb.errors import LazyNBError
from lazynb.stats.statistics import Counts, Statistics, absent_words, decay, max_by, sum_by

MOST_CELLS = 50_000_000


class Grid:
    """Each stratum's class and group, and the scale that decay gives it there."""

    def __init__(self, statistics: Statistics, half_life: float | None) -> None:
        self.statistics = statistics
        self.decays = half_life is not None
        strata = statistics.strata
        self.is_grouped = strata.width > 1
        self.labels = strata["label"]
        self.label: Indices = np.arange(len(strata))
        self.group: Indices = np.zeros(len(strata), dtype=np.intp)
        self.groups = pl.DataFrame()
        self._has_gaps = self.is_grouped or statistics.labels is not None
        if self._has_gaps:
            every = self.labels if statistics.labels is None else statistics.labels
            self.labels = every.unique().sort()
            self.label = Index(self.labels).find(strata["label"])
        if self.is_grouped:
            self.groups = strata.drop("label").unique(maintain_order=True)
            self.group = find_rows(self.groups, strata)
        self.shape = (len(self.labels), max(len(self.groups), 1))
        if self.shape[0] * self.shape[1] > MOST_CELLS:
            raise LazyNBError(
                f"{self.shape[1]:,} groups of {self.shape[0]:,} classes are more than the "
                f"{MOST_CELLS:,} pairs that one call can hold. Ask about fewer groups at a time."
            )
        self.scale = np.ones(len(strata))
        if self.decays:
            newest = max_by(self.group, statistics.newest, self.shape[1])
            self.scale = decay(newest[self.group] - statistics.newest, half_life)
        self.size = self.amounts(statistics.size)
        self.present = self.size > 0

    def with_counts(self, counts: dict[str, Counts]) -> Grid:
        """The same strata, with other count tables."""
        grid = copy(self)
        grid.statistics = replace(self.statistics, counts=counts)
        return grid

    def spread(self, by_stratum: Floats) -> Floats:
        """Strata (by columns) as classes (by columns) by groups."""
        if not self._has_gaps:
            return by_stratum[..., None]
        dense = np.zeros((self.shape[0], *by_stratum.shape[1:], self.shape[1]))
        dense[self.label, ..., self.group] = by_stratum
        return dense

    def amounts(self, by_stratum: Floats, power: int = 1) -> Floats:
        """As `spread`, for sums of weights, which decay brings to the group's scale."""
        return self.spread((by_stratum.T * self.scale**power).T if self.decays else by_stratum)

    def weighed(self, counts: Counts) -> Floats:
        """Each of the counts, which decay brings to its group's scale."""
        return counts.count * self.scale[counts.stratum]

    def totals(self, counts: Counts) -> Floats:
        """Classes by groups: the counts of all values together."""
        if counts.total is not None:
            return self.amounts(counts.total)
        return self.amounts(sum_by(counts.stratum, counts.count, len(self.scale)))

    def distinct(self, counts: Counts) -> Floats:
        """For each group, how many values it holds."""
        levels = np.zeros(self.shape[1])
        if counts.distinct is not None:
            levels[self.group] = counts.distinct
            return levels
        width = max(len(counts.values), 1)
        held = np.unique(self.group[counts.stratum] * width + counts.value)
        return levels + np.bincount(held // width, minlength=len(levels))

    def absent(self, counts: Counts, alpha: float) -> Floats:
        """For each stratum, the two results of `absent_words` summed over its vocabulary."""
        if counts.absent is not None:
            return counts.absent
        scale = self.scale[counts.stratum]
        by_word = absent_words(counts.count * scale, counts.non_null[counts.stratum] * scale, alpha)
        return sum_by(counts.stratum, by_word.T, len(self.scale))

    def find_groups(self, keys: list[Values]) -> Indices | None:
        """The group of each query row, -1 if it has no rows; None when there are no groups."""
        if not self.is_grouped:
            return None
        columns = zip(self.groups.schema.items(), keys, strict=True)
        asked = {alias: as_series(values, dtype) for (alias, dtype), values in columns}
        return find_rows(self.groups, pl.DataFrame(asked))


def of_rows[Scalar: np.generic](
    by_group: NDArray[Scalar], group: Indices | None, rows: slice = slice(None)
) -> NDArray[Scalar]:
    """An array whose last axis is the groups, for these query rows. One group broadcasts."""
    return by_group if group is None else by_group.take(group[rows], axis=-1)
