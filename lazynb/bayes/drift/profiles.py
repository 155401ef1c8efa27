"""The levels of each sort of column."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Indices, as_series
from lazynb.bayes.drift.stability import CHANCE_DEVIATIONS, MISSING, UNSEEN, Profile, Shift
from lazynb.bayes.kinds.words import flattened
from lazynb.stats.bins import bin_of, quantile_edges
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid
from lazynb.stats.statistics import Counts, subtract_or_zero, sum_by

_FAR_DEVIATIONS = 3.0
_NEARLY_ALL, _A_TAIL = 0.95, 0.25


class DateProfile(Profile):
    """New rows have new dates, so only missing ones count."""

    is_date = True


class MeanProfile(Profile):
    """For numbers known only by their moments: the index of two bell curves of equal spread."""

    def __init__(self, feature: Feature, grid: Grid) -> None:
        moments = grid.statistics.moments
        at = moments.columns.index(feature.name)
        self.count, self.sum_sq_dev = (
            grid.amounts(m[:, at]) for m in (moments.count, moments.sum_sq_dev)
        )
        mean = grid.spread(moments.mean[:, at])
        self.origin = mean.flat[self.count.argmax()]
        self.mean, self.sums = mean - self.origin, np.zeros(2)
        super().__init__(feature, grid.size.sum(axis=0), self.count.sum(axis=0)[:, None])

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        offsets = values - self.origin
        self.sums += (offsets.sum(), (offsets * offsets).sum())
        return super()._levels(values, group)

    def _shift(self, mix: Floats) -> Shift:
        count, rows = self.count * mix, self.now[0]
        mean = (count * self.mean).sum() / count.sum()
        variance = (self.sum_sq_dev * mix + count * (self.mean - mean) ** 2).sum() / count.sum()
        if not (rows and variance > 0):  # a column without spread plays no part in the model
            return Shift()
        own_mean, own_square = self.sums / rows
        # By the rows' own spread, since in a long-tailed column one row can move their mean.
        chance = (
            CHANCE_DEVIATIONS**2 * (own_square - own_mean**2) / (rows - 1) if rows > 1 else np.inf
        )
        amounts = np.array([(own_mean - mean) ** 2, chance]) / variance * rows / self.rows
        index, chance = np.nan_to_num(amounts).tolist()
        return Shift(index, chance, own_mean > mean)

    def _cause(self, before: Floats, now: Floats, shift: Shift) -> str:
        return f"the values are {'higher' if shift.is_up else 'lower'}"

    def _is_gross(self, before: Floats, now: Floats, shift: Shift) -> bool:
        return shift.index - shift.chance > _FAR_DEVIATIONS**2


class BinProfile(Profile):
    """For binned numbers. `edges` holds an array for each group, or one for all."""

    def __init__(self, feature: Feature, grid: Grid, edges: list[Floats]) -> None:
        counts, self.edges = grid.statistics.counts[feature.name], edges
        level = np.asarray(counts.values, np.intp)[counts.value]
        known = _by_level(counts, level, max(map(len, edges)) + 1, grid)
        super().__init__(feature, grid.size.sum(axis=0), known)

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        if group is None or len(self.edges) == 1:
            return bin_of(values, self.edges[0])
        levels = np.empty(len(values), np.intp)
        for number in np.unique(group):
            levels[group == number] = bin_of(values[group == number], self.edges[number])
        return levels

    def _cause(self, before: Floats, now: Floats, shift: Shift) -> str:
        below = [shares[:UNSEEN].cumsum() / shares[:UNSEEN].sum() for shares in (before, now)]
        gaps = below[0] - below[1]
        if abs(gaps.sum()) < 0.5 * abs(gaps).sum():
            return "the values are spread differently"
        return f"the values are {'higher' if gaps.sum() > 0 else 'lower'}"

    def _is_gross(self, before: Floats, now: Floats, shift: Shift) -> bool:
        held = np.flatnonzero(before[:UNSEEN])
        ends = np.append(held[:1], held[-1:])
        return bool(((now[ends] >= _NEARLY_ALL) & (before[ends] <= _A_TAIL)).any())


class CategoryProfile(Profile):
    """For categories, and for words, whose shares are those of all the words in the texts."""

    counts_unseen = True

    def __init__(self, feature: Feature, grid: Grid, counts: Counts, levels: int) -> None:
        dtype = pl.String() if feature.is_words else feature.output.level_dtype
        values = as_series(counts.values, dtype)
        totals = sum_by(counts.value, grid.weighed(counts), len(values))
        self.index, self.level = Index(values), _pooled(values, totals, levels)
        level, width = self.level[counts.value], int(self.level[-1])
        self.known = _by_level(counts, level, width, grid)
        # The values that occur only once.
        self.singles = _by_level(counts, level, width, grid, totals[counts.value] <= 1)
        non_null = grid.amounts(counts.non_null).sum(axis=0)[:, None]
        super().__init__(feature, grid.size.sum(axis=0), non_null * np.full(width, 1 / width))

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        if self.feature.is_words:
            counts_once = self.feature.kind == "bernoulli"
            _, values = flattened(values.list.unique() if counts_once else values)
        levels: Indices = self.level[self.index.find(values)]
        return levels

    def _shares(self, mix: Floats) -> tuple[Floats, Floats]:
        before, now = super()._shares(mix)
        if given := now[:MISSING].sum():
            now[:MISSING] *= (1 - now[MISSING]) / given
        else:  # texts without a word
            now[MISSING] = 1.0
        scale = (1 - before[MISSING]) / ((mix @ self.known).sum() or 1.0)
        before[:UNSEEN], singles = mix @ self.known * scale, mix @ self.singles * scale
        # New rows hold about as many new values as the table has values that occur once.
        if expected := min(singles.sum(), now[UNSEEN]):
            before[:UNSEEN] = subtract_or_zero(before[:UNSEEN], singles * expected / singles.sum())
            before[UNSEEN] = expected
        return before, now

    def _is_gross(self, before: Floats, now: Floats, shift: Shift) -> bool:
        return bool(now[UNSEEN] >= _NEARLY_ALL and before[UNSEEN] <= _A_TAIL)


def _pooled(values: pl.Series, totals: Floats, levels: int) -> Indices:
    """Each value's level, and last that of unseen values.

    Neighbours in sort order are pooled, not values of like frequency, whose luck would not repeat.
    """
    order = values.arg_sort().to_numpy()
    level = order.argsort()
    if len(values) > levels:
        edges = quantile_edges(np.arange(len(values), dtype=np.float64), totals[order], 0, levels)
        level = edges[: None if levels > 1 else 0].searchsorted(level, "right")
    return np.append(level, level.max(initial=0) + 1)


def _by_level(counts: Counts, level: Indices, width: int, grid: Grid, chosen: Any = 1) -> Floats:
    """Groups by levels, given the level of each entry of the counts."""
    weights = grid.weighed(counts) * chosen
    cells = sum_by(grid.group[counts.stratum] * width + level, weights, grid.shape[1] * width)
    return cells.reshape(-1, width)
