"""What an engine answers, and how answers about different rows merge into one.

Every array has a row for each stratum (one class of one group). Under decay a stratum's weights are
relative to its own newest row; `grid.py` brings the strata of a group to one scale.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Indices, Values, find_rows
from lazynb.stats.request import OLDEST_HALF_LIVES

# A sum of weights that falls to this share of what it was has nothing left in it.
EMPTY_SHARE = 1e-12
_FEW_FOLDS = 10


@dataclass(frozen=True, slots=True)
class Moments:
    """Strata by columns."""

    columns: tuple[str, ...]
    count: Floats
    mean: Floats
    sum_sq_dev: Floats  # the sum of squared deviations; exactly 0 when all values are equal
    sum_sq_weights: Floats  # the sum of squared decay weights; equal to `count` without decay


@dataclass(frozen=True, slots=True)
class Sums:
    """Strata by columns."""

    columns: tuple[str, ...]
    count: Floats
    total: Floats
    positive: Floats
    negative: Floats


@dataclass(frozen=True, slots=True)
class Counts:
    """A sparse table of how often each stratum holds each level, bin or word of one column."""

    values: Values
    stratum: Indices
    value: Indices
    count: Floats
    non_null: Floats  # for each stratum, its rows that are not missing in this column
    # A table restricted to a query's values brings along what only the whole one could tell.
    total: Floats | None = None  # for each stratum, over all values
    distinct: Floats | None = None  # for each stratum, the values that its group holds
    absent: Floats | None = None  # see `absent_words`

    @classmethod
    def summed(
        cls, values: Values, stratum: Indices, value: Indices, count: Floats, non_null: Floats
    ) -> Counts:
        """From entries that may repeat a pair of a stratum and a value."""
        width = max(len(values), 1)
        pairs, sums = sum_by_key(stratum * width + value, count)
        return cls(values, pairs // width, pairs % width, sums, non_null)


@dataclass(frozen=True, slots=True)
class Times:
    """The `time` column of all labelled rows, whatever `as_of` says. Times are in seconds."""

    undated: float  # how many rows have none
    least: float | None
    greatest: float | None


@dataclass(frozen=True, slots=True)
class Statistics:
    """An engine's answer to a `Request`."""

    strata: pl.DataFrame  # the keys and the label of each stratum, sorted
    size: Floats
    frequency: Floats  # `size` before decay
    newest: Floats  # seconds; 0 without decay
    moments: Moments
    sums: Sums
    counts: dict[str, Counts]
    labels: pl.Series | None = None  # every class of the table, if `strata` may lack some
    times: Times | None = None  # from a table's own `aggregate`; merging drops them


def decay(age: Floats, half_life: float | None) -> Floats:
    """The share of a row's weight that is left at this age."""
    if half_life is None:
        return np.ones_like(age)
    return np.power(0.5, np.minimum(age / half_life, OLDEST_HALF_LIVES))


def sum_by(target: Indices, amounts: Floats, length: int) -> Floats:
    """Sum the rows of `amounts` that share a target."""
    if amounts.ndim == 1:
        return np.bincount(target, amounts, length).astype(np.float64, copy=False)
    sums = np.zeros((length, *amounts.shape[1:]))
    np.add.at(sums, target, amounts)
    return sums


def sum_by_key(keys: Indices, amounts: Floats) -> tuple[Indices, Floats]:
    """The different keys in ascending order, and the sum of the amounts of each."""
    different, position = np.unique(keys, return_inverse=True)
    return different, sum_by(position, amounts, len(different))


def max_by(target: Indices, amounts: Floats, length: int) -> Floats:
    """As `sum_by`, for the greatest."""
    greatest = np.full((length, *amounts.shape[1:]), -np.inf)
    np.maximum.at(greatest, target, amounts)
    return greatest


def absent_words(count: Floats, rows: Floats, alpha: float) -> Floats:
    """What lacking a word says, when `count` of a class's `rows` hold it.

    The first result is log((rows - count + alpha) / (rows + alpha)). Where that has no value,
    because every row holds the word, it is 0 and the second result is 1. Engines return both,
    summed over the vocabulary, as `Counts.absent`.
    """
    rest = rows - count + alpha
    possible = rest > EMPTY_SHARE * rows
    certain = ~possible & (rows > 0)
    share = np.divide(rest, rows + alpha, out=np.ones_like(rest), where=possible)
    return np.array([np.log(share), certain])


def merged(
    parts: Sequence[Statistics], half_life: float | None = None, repeats: Sequence[int] | int = 1
) -> Statistics:
    """The statistics of all the parts' rows, each part `repeats` times. Parts may share strata."""
    stacked = pl.concat([part.strata for part in parts])
    strata = stacked.unique().sort(stacked.columns)
    target, length = find_rows(strata, stacked), len(strata)
    times = np.concatenate([part.newest for part in parts])
    newest = max_by(target, times, length)
    copies = np.repeat(np.broadcast_to(repeats, len(parts)), [len(part.size) for part in parts])
    scale = decay(newest[target] - times, half_life) * copies

    def total(arrays: list[Floats], factor: Floats = scale) -> Floats:
        return sum_by(target, (np.concatenate(arrays).T * factor).T, length)

    sums = [part.sums for part in parts]
    starts = np.cumsum([0, *(len(part.size) for part in parts)])
    counts = {}
    for name in parts[0].counts:
        tables = [part.counts[name] for part in parts]
        stratum = np.concatenate([t.stratum + at for t, at in zip(tables, starts, strict=False)])
        amounts = np.concatenate([table.count for table in tables]) * scale[stratum]
        non_null = total([table.non_null for table in tables])
        counts[name] = _merged_counts(tables, target[stratum], amounts, non_null)
    return Statistics(
        strata,
        total([part.size for part in parts]),
        total([part.frequency for part in parts], copies),
        newest,
        _merged_moments([part.moments for part in parts], target, scale[:, None], length),
        Sums(
            sums[0].columns,
            total([part.count for part in sums]),
            total([part.total for part in sums]),
            total([part.positive for part in sums]),
            total([part.negative for part in sums]),
        ),
        counts,
    )


def _merged_moments(parts: list[Moments], target: Indices, scale: Floats, length: int) -> Moments:
    counts = np.concatenate([part.count for part in parts]) * scale
    means = np.concatenate([part.mean for part in parts])
    count = sum_by(target, counts, length)
    # Measuring from the heaviest part's mean keeps equal means exactly equal, and is precise.
    heaviest = counts == max_by(target, counts, length)[target]
    origin = max_by(target, np.where(heaviest, means, -np.inf), length)
    shifts = sum_by(target, counts * (means - origin[target]), length)
    mean = origin + np.divide(shifts, count, out=np.zeros_like(count), where=count > 0)
    within = np.concatenate([part.sum_sq_dev for part in parts]) * scale
    between = counts * (means - mean[target]) ** 2
    sum_sq_weights = sum_by(
        target, np.concatenate([part.sum_sq_weights for part in parts]) * scale**2, length
    )
    sum_sq_dev = sum_by(target, within + between, length)
    return Moments(parts[0].columns, count, mean, sum_sq_dev, sum_sq_weights)


def _merged_counts(
    tables: list[Counts], stratum: Indices, amounts: Floats, non_null: Floats
) -> Counts:
    values = tables[0].values
    if all(table.values is values for table in tables):
        value = np.concatenate([table.value for table in tables])
    else:
        known = [pl.Series("value", table.values) for table in tables]
        values = pl.concat(known).unique(maintain_order=True)
        index = Index(values)
        value = np.concatenate([index.find(k)[t.value] for k, t in zip(known, tables, strict=True)])
    return Counts.summed(values, stratum, value, amounts, non_null)


def selected(statistics: Statistics, keep: np.ndarray) -> Statistics:
    """The statistics of the strata that the mask keeps. Count tables must be whole."""
    renumbered = np.cumsum(keep) - 1
    counts = {}
    for name, table in statistics.counts.items():
        kept = keep[table.stratum]
        stratum = renumbered[table.stratum[kept]]
        counts[name] = Counts(
            table.values, stratum, table.value[kept], table.count[kept], table.non_null[keep]
        )
    m, s = statistics.moments, statistics.sums
    return Statistics(
        statistics.strata.filter(keep),
        statistics.size[keep],
        statistics.frequency[keep],
        statistics.newest[keep],
        Moments(m.columns, m.count[keep], m.mean[keep], m.sum_sq_dev[keep], m.sum_sq_weights[keep]),
        Sums(s.columns, s.count[keep], s.total[keep], s.positive[keep], s.negative[keep]),
        counts,
    )


def of_fold(statistics: Statistics, fold: object) -> Statistics:
    """The statistics of one fold, as if there were no others."""
    return _unfolded(statistics, statistics.strata["fold"].eq_missing(fold).to_numpy())


def _unfolded(statistics: Statistics, keep: np.ndarray) -> Statistics:
    kept = selected(statistics, keep)
    return replace(kept, strata=kept.strata.drop("fold"))


def without_each_fold(
    statistics: Statistics, half_life: float | None, outside: Sequence[Statistics] = ()
) -> Iterator[tuple[Any, Statistics]]:
    """Each fold in order, with the statistics of all the others and of any rows `outside` them.

    They are merged rather than subtracted, to keep their precision. Many folds are halved, so
    that each half is merged only once for all the folds of the other.
    """

    def merging(keep: np.ndarray) -> Statistics:
        return merged([_unfolded(statistics, keep), *outside], half_life)

    folds = statistics.strata["fold"].unique().sort()
    place = Index(folds).find(statistics.strata["fold"])
    if len(folds) <= _FEW_FOLDS:
        yield from ((fold, merging(place != at)) for at, fold in enumerate(folds))
        return
    for half in (place < len(folds) // 2, place >= len(folds) // 2):
        yield from without_each_fold(selected(statistics, half), half_life, [merging(~half)])


def smoothed(count: Floats, total: Floats, outcomes: Floats | float, alpha: float) -> Floats:
    """Additive smoothing, in which nothing out of nothing is an even share."""
    if alpha:
        return (count + alpha) / (total + alpha * outcomes)
    return np.where(total > 0, count / total, np.divide(1.0, outcomes))


def subtract_or_zero(amount: Floats, removed: Floats) -> Floats:
    """`amount - removed`, exactly 0 where only rounding would remain."""
    rest = amount - removed
    return np.where(rest > EMPTY_SHARE * amount, rest, 0.0)
