"""How far some rows have moved from the table, column by column.

Each column's values fall into levels, the last two for unseen and for missing values. Drift is the
population stability index of the levels' shares: the sum of (now - before) x ln(now / before).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Indices, as_series
from lazynb.base.times import are_dates
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.words import flattened
from lazynb.bayes.scorer import Estimate
from lazynb.stats.bins import bin_of, quantile_edges
from lazynb.stats.features import Feature, feature_of
from lazynb.stats.grid import Grid
from lazynb.stats.statistics import Counts, subtract_or_zero, sum_by

SERIOUS = 0.25
UNSEEN, MISSING = -2, -1
_MOST_LEVELS = 30  # beyond which neighbouring values share one
_DEVIATIONS = 4.0  # that chance is allowed, so that about one column in 30,000 goes beyond it
_FEWEST_ROWS = 30  # that can raise an alarm
_FAR_DEVIATIONS = 3.0
_NEARLY_ALL, _A_TAIL = 0.95, 0.25


@dataclass(frozen=True)
class Drift:
    """Of one column."""

    column: str
    index: float | None  # None without rows
    missing_before: float
    missing_now: float | None = None
    unseen: float | None = None
    chance: float = 0.0  # how much of the index few rows can explain
    cause: str = ""
    is_gross: bool = False  # beyond what any real change in the rows would give
    is_date: bool = False

    @property
    def is_serious(self) -> bool:
        """Whether it is beyond `SERIOUS` by more than chance explains."""
        return self.index is not None and self.index - self.chance > SERIOUS


@dataclass(frozen=True)
class _Shift:
    """Drift of a mean, which the levels cannot show."""

    index: float = 0.0
    chance: float = 0.0
    is_up: bool = False


class Profile:
    """A column's levels in the table and in the rows so far. This base knows only nulls."""

    is_date = counts_unseen = False
    is_by_group = True  # the rows are compared with their own groups

    def __init__(self, feature: Feature, size: Floats, known: Floats) -> None:
        """`size` is each group's weight, and `known` its weight in each level of values."""
        self.feature, self.size = feature, size
        missing = subtract_or_zero(size, known.sum(axis=1))
        self.before = np.column_stack([known, np.zeros(len(size)), missing])
        self.now = np.zeros(self.before.shape[1])
        self.rows = 0

    def add(self, asked: Any, group: Indices | None) -> None:
        """Count more rows."""
        if self.feature.inputs[0].form == "number":
            asked = np.asarray(asked, np.float64)
            is_given = ~np.isnan(asked)
            values = asked[is_given]
        else:
            values = as_series(asked, self.feature.inputs[0].dtype)
            is_given, values = values.is_not_null().to_numpy(), values.drop_nulls()
        self.rows += len(is_given)
        self.now[MISSING] += len(is_given) - len(values)
        levels = self._levels(values, None if group is None else group[is_given])
        self.now[:MISSING] += np.bincount(levels, minlength=len(self.now) - 1)

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        return np.zeros(len(values), np.intp)

    def _shares(self, mix: Floats) -> tuple[Floats, Floats]:
        """Of each level, before and now. `mix` weighs the groups."""
        return mix @ self.before / (mix @ self.size), self.now / self.rows

    def _shift(self, mix: Floats) -> _Shift:
        return _Shift()

    def _cause(self, before: Floats, now: Floats, shift: _Shift) -> str:
        return "the mix of values has changed"

    def _is_gross(self, before: Floats, now: Floats, shift: _Shift) -> bool:
        return False

    def drift(self, mix: Floats) -> Drift:
        """So far."""
        mix = mix if self.is_by_group else np.ones(len(mix))
        name, usual = self.feature.name, float(mix @ self.before[:, MISSING] / (mix @ self.size))
        if not self.rows:
            return Drift(name, None, usual)
        before, now = self._shares(mix)
        table_rows = float(self.size[mix > 0].sum())
        terms, shift = _stability_terms(before, now, table_rows, self.rows), self._shift(mix)
        is_empty, cause = now[MISSING] == 1, self._cause(before, now, shift)
        if is_empty:
            cause = "every value is missing"
        elif terms[MISSING] >= max(terms[:MISSING].max(), shift.index):
            cause = f"{'more' if now[MISSING] > usual else 'fewer'} values are missing"
        elif terms[UNSEEN] >= max(terms.max(), shift.index):
            cause = "many values are new"
        levels = np.count_nonzero(before + now) + (shift.index > 0)
        is_gross = usual < 0.5 if is_empty else self._is_gross(before, now, shift)
        return Drift(
            name,
            float(terms.sum()) + shift.index,
            usual,
            float(now[MISSING]),
            float(now[UNSEEN]) if self.counts_unseen else None,
            _chi_squared_bound(max(int(levels) - 1, 1)) * (1 / table_rows + 1 / self.rows)
            + shift.chance,
            cause,
            bool(is_gross) and self.rows >= _FEWEST_ROWS,
            self.is_date,
        )


def _stability_terms(before: Floats, now: Floats, table_rows: float, rows: float) -> Floats:
    """A level that is empty on one side is taken to hold half a row there."""
    p = np.where(before > 0, before, np.minimum(now, 0.5 / table_rows))
    q = np.where(now > 0, now, np.minimum(before, 0.5 / rows))
    terms: Floats = (q - p) * np.log(np.divide(q, p, out=np.ones_like(q), where=p > 0))
    return terms


def _chi_squared_bound(degrees: int) -> float:
    """By Wilson and Hilferty's approximation."""
    variance = 2 / (9 * degrees)
    return degrees * (1 - variance + _DEVIATIONS * math.sqrt(variance)) ** 3


class _Dates(Profile):
    """New rows have new dates, so only missing ones count."""

    is_date = True


class _Means(Profile):
    """For numbers that are known only by their moments: the index of two like bell curves."""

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
        self.sums += (offsets.sum(), offsets @ offsets)
        return super()._levels(values, group)

    def _shift(self, mix: Floats) -> _Shift:
        count, rows = self.count * mix, self.now[0]
        mean = (count * self.mean).sum() / count.sum()
        variance = (self.sum_sq_dev * mix + count * (self.mean - mean) ** 2).sum() / count.sum()
        if not (rows and variance > 0):  # a column without spread plays no part in the model
            return _Shift()
        own_mean, own_square = self.sums / rows
        # By the rows' own spread, since in a long-tailed column one row can move their mean.
        chance = _DEVIATIONS**2 * (own_square - own_mean**2) / (rows - 1) if rows > 1 else np.inf
        amounts = np.array([(own_mean - mean) ** 2, chance]) / variance * rows / self.rows
        index, chance = np.nan_to_num(amounts).tolist()
        return _Shift(index, chance, own_mean > mean)

    def _cause(self, before: Floats, now: Floats, shift: _Shift) -> str:
        return f"the values are {'higher' if shift.is_up else 'lower'}"

    def _is_gross(self, before: Floats, now: Floats, shift: _Shift) -> bool:
        return shift.index - shift.chance > _FAR_DEVIATIONS**2


class _Bins(Profile):
    """`edges` are each group's, or one array for all."""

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

    def _cause(self, before: Floats, now: Floats, shift: _Shift) -> str:
        below = [shares[:UNSEEN].cumsum() / shares[:UNSEEN].sum() for shares in (before, now)]
        gaps = below[0] - below[1]
        if abs(gaps.sum()) < 0.5 * abs(gaps).sum():
            return "the values are spread differently"
        return f"the values are {'higher' if gaps.sum() > 0 else 'lower'}"

    def _is_gross(self, before: Floats, now: Floats, shift: _Shift) -> bool:
        held = np.flatnonzero(before[:UNSEEN])
        ends = np.append(held[:1], held[-1:])
        return bool(((now[ends] >= _NEARLY_ALL) & (before[ends] <= _A_TAIL)).any())


class _Categories(Profile):
    """Also words, whose shares are those of all the words in the texts."""

    counts_unseen = True

    def __init__(self, feature: Feature, grid: Grid, counts: Counts, levels: int) -> None:
        values = as_series(
            counts.values, pl.String() if feature.is_words else feature.output.level_dtype
        )
        totals = sum_by(counts.value, counts.count * grid.scale[counts.stratum], len(values))
        # In their own order, not by frequency, whose luck would not repeat in new rows.
        rank = values.arg_sort().arg_sort().to_numpy().astype(np.float64)
        if len(values) > levels:
            edges = quantile_edges(np.sort(rank), totals[rank.argsort()], 0, levels)
            rank = bin_of(rank, edges if levels > 1 else edges[:0]).astype(np.float64)
        self.index, self.level = (
            Index(values),
            np.append(rank, rank.max(initial=0) + 1).astype(np.intp),
        )
        level, width = self.level[counts.value], int(self.level[-1])
        self.known = _by_level(counts, level, width, grid)
        self.singles = _by_level(counts, level, width, grid, totals[counts.value] <= 1)
        non_null = grid.amounts(counts.non_null).sum(axis=0)[:, None]
        super().__init__(feature, grid.size.sum(axis=0), non_null * np.full(width, 1 / width))

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        if self.feature.is_words:
            values = flattened(
                values.list.unique() if self.feature.kind == "bernoulli" else values
            )[1]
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

    def _is_gross(self, before: Floats, now: Floats, shift: _Shift) -> bool:
        return bool(now[UNSEEN] >= _NEARLY_ALL and before[UNSEEN] <= _A_TAIL)


def _by_level(counts: Counts, level: Indices, width: int, grid: Grid, chosen: Any = 1) -> Floats:
    """Groups by levels, given the level of each entry of the counts."""
    weights = counts.count * grid.scale[counts.stratum] * chosen
    cells = sum_by(grid.group[counts.stratum] * width + level, weights, grid.shape[1] * width)
    return cells.reshape(-1, width)


def _profile(feature: Feature, counted: Estimate, grid: Grid, is_thorough: bool) -> Profile:
    statistics, name, size = counted.statistics, feature.name, grid.size.sum(axis=0)
    counts = statistics.counts.get(name)
    if counts is not None:
        non_null = counts.non_null
    else:
        measured = statistics.moments if feature.kind == "gaussian" else statistics.sums
        non_null = measured.count[:, measured.columns.index(name)]
    known = grid.amounts(non_null).sum(axis=0)[:, None]
    is_category = counts is not None and feature.inputs[0].form != "number" and is_thorough
    if feature.column.family == "time" or (
        counts and is_category and not feature.is_words and are_dates(counts.values)
    ):
        return _Dates(feature, size, known)
    if feature.kind == "binned":
        return _Bins(feature, grid, counted.edges[name])
    if feature.kind == "gaussian":
        return _Means(feature, grid)
    if counts and is_category:
        return _Categories(feature, grid, counts, _MOST_LEVELS)
    return Profile(feature, size, known)


def _key_profiles(counted: Estimate, grid: Grid) -> Iterator[Profile]:
    """A job may well be about one group, so of a key only new and missing values count."""
    strata, size = counted.statistics.strata, counted.statistics.size
    for column, keys in zip(counted.layout.by, strata, strict=False):
        values = keys.drop_nulls().unique()
        value = Index(values).find(keys)
        held = np.flatnonzero(value >= 0)
        counts = Counts(values, held, value[held], size[held], size * (value >= 0))
        profile = _Categories(feature_of(column, "categorical"), grid, counts, 1)
        profile.is_by_group = False
        yield profile


class DriftMeter:
    """Compares batch after batch of rows with the statistics of an estimate.

    Unless it `is_thorough`, it looks only for what is gross, and needs no whole count tables.
    """

    def __init__(self, counted: Estimate, is_thorough: bool) -> None:
        self._grid = grid = Grid(counted.statistics, counted.options.half_life)
        features = counted.layout.features
        self._features = [_profile(feature, counted, grid, is_thorough) for feature in features]
        self._keys = [*_key_profiles(counted, grid)]
        self._rows = np.zeros(grid.shape[1] + 1)  # of each group; the last is for unknown ones

    @np.errstate(all="ignore")
    def add(self, encoded: EncodedRows) -> None:
        """Count more rows. Features that they were not encoded for stay without any."""
        group = self._grid.find_groups(encoded.keys)
        np.add.at(self._rows, 0 if group is None else group, encoded.length if group is None else 1)
        for profile in self._features:
            if profile.feature.name in encoded.asked:
                profile.add(encoded.asked[profile.feature.name], group)
        for profile, keys in zip(self._keys, encoded.keys, strict=True):
            profile.add(keys, None)

    @np.errstate(all="ignore")
    def drifts(self, absent: list[str]) -> list[Drift]:
        """Worst first. The features that are `absent` from the rows have drifted without limit."""
        size = self._grid.size.sum(axis=0)
        mix = np.divide(self._rows[:-1], size, out=np.zeros(len(size)), where=size > 0)
        mix += (self._rows[-1] + (not self._rows.any())) / size.sum()
        drifts = [profile.drift(mix) for profile in (*self._features, *self._keys)]
        lacking = "absent from the rows"
        drifts = [
            Drift(d.column, math.inf, d.missing_before, cause=lacking) if d.column in absent else d
            for d in drifts
        ]
        return sorted(drifts, key=lambda drift: -(drift.index or 0))
