"""Adds rows to a snapshot's statistics, or takes out those that can have been in them."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, find_rows
from lazynb.bayes.kinds.amounts import refuse_negative_counts
from lazynb.engines.polars.table import RowsTable
from lazynb.engines.raw_counts import check_classes
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.snapshots.exact import MOST_EXACT_VALUES, ExactSums, PowerSums, power_sums
from lazynb.stats.request import Request
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums, merged, selected, sum_by

# How far an engine's own moments may lie from the exact ones: relatively, and for a mean near 0.
_ENGINE_ERROR, _MEAN_ERROR = 1e-7, 1e-9
_ROUNDING = 1e-9  # of a sum of weights, below which nothing of it is left
_TOTAL_ROUNDING, _DEVIATION_ROUNDING = 1e-6, 1e-12  # likewise, of the other sums
_NOISE_MARGIN = 1e3  # how many times its estimated rounding a sum may be off
_LARGEST_EXACT = 2**53


def exact_sums_of(table: Table, request: Request, statistics: Statistics) -> ExactSums:
    """A small table's exact sums, from counts of its different numbers. A large one has none."""
    moments, strata = statistics.moments, len(statistics.size)
    if not 0 < moments.count.sum() <= MOST_EXACT_VALUES:
        return {}
    specs = tuple(replace(s, measure="levels") for s in request.specs if s.measure == "moments")
    # As a key, the weight is not summed in floats.
    keys = (*request.by, *([request.weight] if request.weight else []))
    tables = table.aggregate(replace(request, specs=specs, by=keys, weight=None))
    stratum, weight = find_rows(statistics.strata, tables.strata), np.ones(len(tables.strata))
    if request.weight:
        weight = tables.strata[f"k{len(request.by)}"].cast(pl.Float64).fill_null(0).to_numpy()
    by_column = []
    for counts in tables.counts.values():
        kept = stratum[counts.stratum] >= 0
        own, values = counts.stratum[kept], np.asarray(counts.values, float)[counts.value[kept]]
        by_column.append(power_sums(stratum[own], values, weight[own], counts.count[kept], strata))
    lines = [*map(list, zip(*by_column, strict=True))]
    exact = np.array([[sums.moments() for sums in line] for line in lines])
    summed = np.stack([moments.count, moments.mean, moments.sum_sq_dev], axis=-1)
    deviation = np.sqrt(moments.sum_sq_dev)[..., None]
    slack = _ENGINE_ERROR * abs(summed) + deviation * (0, _MEAN_ERROR, 0)
    # A table that changed between the two reads has only its first state to go by.
    is_same = (abs(exact - summed) <= slack).all()
    return dict(zip(statistics.strata.iter_rows(), lines, strict=True)) if is_same else {}


@np.errstate(all="ignore")
def updated(
    statistics: Statistics, exact_sums: ExactSums, rows: pl.DataFrame, request: Request, sign: int
) -> tuple[Statistics, ExactSums]:
    """With the rows added (a sign of 1) or removed (-1)."""
    change = RowsTable([rows]).aggregate(request)
    refuse_negative_counts(change.sums.columns, change.sums.negative.T, "rows")
    result = merged([statistics, change]) if sign > 0 else difference(statistics, change)
    check_classes(result.strata["label"].n_unique(), request)
    exact_sums, moments = dict(exact_sums), result.moments
    earlier, places = (find_rows(s.strata, change.strata) for s in (statistics, result))
    try:
        changes = zip(change.strata.iter_rows(), _sums_of(rows, request, change), strict=True)
        for (key, line), was, place in zip(changes, earlier, places, strict=True):
            before = exact_sums.pop(key, None) or _rounded(statistics.moments, was)
            after = [
                old.plus(new, 1) if sign > 0 else remainder(old, new, name, bool(request.weight))
                for old, new, name in zip(before, line, moments.columns, strict=True)
            ]
            rounded = np.reshape([sums.moments() for sums in after], (-1, 3)).T
            moments.count[place], moments.mean[place], moments.sum_sq_dev[place] = rounded
            if result.size[place]:
                exact_sums[key] = after
    except OverflowError:  # floats overflow quietly, but exact sums raise when they are rounded
        raise LazyNBError(
            f"With these rows, one of {comma_list(moments.columns)} holds numbers too large to "
            "square (beyond about 1e150). Leave those rows out, or rescale the column."
        ) from None
    result = replace(result, moments=replace(moments, sum_sq_weights=moments.count))
    _check_fit_together(result, request)
    return _compacted(selected(result, result.size > 0)), exact_sums


def _rounded(moments: Moments, stratum: int) -> list[PowerSums]:
    """A stratum's power sums from its float moments; zeros for a stratum of -1."""
    if stratum < 0:
        return [PowerSums() for _ in moments.columns]
    parts = (moments.count[stratum], moments.mean[stratum], moments.sum_sq_dev[stratum])
    return [PowerSums.of_moments(*column) for column in np.transpose(parts).tolist()]


def _sums_of(rows: pl.DataFrame, request: Request, change: Statistics) -> list[list[PowerSums]]:
    """The power sums of the rows, by stratum and column; exact unless the rows are many."""
    strata, aliases = len(change.size), request.measured_by("moments")
    if not aliases or len(rows) * len(aliases) > MOST_EXACT_VALUES:
        return [_rounded(change.moments, stratum) for stratum in range(strata)]
    stratum, once = find_rows(change.strata, rows), np.ones(len(rows))
    weight = rows["weight"].to_numpy() if request.weight else once
    by_column = []
    for values in (rows[alias].to_numpy() for alias in aliases):
        kept = ~np.isnan(values)
        by_column.append(power_sums(stratum[kept], values[kept], weight[kept], once[kept], strata))
    return [list(line) for line in zip(*by_column, strict=True)]


def _compacted(statistics: Statistics) -> Statistics:
    """Without the values that no row holds any more."""
    counts = {}
    for name, table in statistics.counts.items():
        kept = table.count > 0
        is_held = sum_by(table.value, table.count, len(table.values)) > 0
        values, value = pl.Series(table.values).filter(is_held), (is_held.cumsum() - 1)[table.value]
        stratum, count = table.stratum[kept], table.count[kept]
        counts[name] = Counts(values, stratum, value[kept], count, table.non_null)
    return replace(statistics, counts=counts)


def _never_added(what: str) -> LazyNBError:
    return LazyNBError(f"Some of these rows were never added: {what}. Nothing was removed.")


def _too_little_precision(what: str) -> LazyNBError:
    return LazyNBError(
        f"Removing these rows leaves too little precision in the {what}, most of which they "
        "account for. Take a new snapshot of the remaining rows."
    )


def remainder(before: PowerSums, removed: PowerSums, name: str, is_weighted: bool) -> PowerSums:
    """`before - removed`, if some set of rows has such sums and they are still precise."""
    sums, title = before.plus(removed, -1), short_repr(name)
    if abs(sums.count) <= (_ROUNDING * before.count if is_weighted else 0):
        is_left_over = bool(sums.total or sums.sum_squares)
        if sums.noise or is_weighted:
            size = float(before.sum_squares * before.count) ** 0.5
            is_left_over = abs(sums.total) > _TOTAL_ROUNDING * size
        if is_left_over:
            raise _never_added(f"their values of {title} are not the ones that remain")
        return PowerSums()
    is_one_row, noise = sums.count == 1 and not is_weighted, _NOISE_MARGIN * sums.noise
    tolerance = noise + (_DEVIATION_ROUNDING * float(before.sum_sq_dev) if is_weighted else 0)
    if (
        sums.count < 0
        or sums.sum_sq_dev < -tolerance
        or (is_one_row and sums.sum_sq_dev > tolerance)
    ):
        raise _never_added(f"no set of rows has what would remain of {title}")
    # The last row's value is what remains of the total, with all of the total's rounding.
    if is_one_row and noise < sums.total**2 and _NOISE_MARGIN * noise <= before.variance:
        return replace(sums, sum_squares=sums.total**2, noise=0.0)
    if not sums.is_precise:
        raise _too_little_precision(f"variance of {title}")
    return sums


def difference(old: Statistics, change: Statistics) -> Statistics:
    """`old - change`, with the strata and values of both. The moments are left to the caller."""
    before, together = merged([old, change], repeats=(1, 0)), merged([old, change])

    def rest(was: Floats, both: Floats, what: str) -> Floats:
        left = 2 * was - both
        left = np.where((left % 1 != 0) & (abs(left) <= _ROUNDING * both), 0.0, left)
        if (left < 0).any():
            raise _never_added(f"a count of {what} would fall below 0")
        return left

    size = rest(before.size, together.size, "one class's rows")
    a, b, summed = before.sums, together.sums, comma_list(old.sums.columns)
    pairs = (a.count, b.count), (a.total, b.total), (a.positive, b.positive)
    count, total, positive = (rest(*pair, summed) for pair in pairs)
    sums = Sums(a.columns, count, total, positive, a.negative)
    # Whole numbers subtract exactly, as far as floats hold them all.
    least = np.where(b.total < _LARGEST_EXACT, 0, _ROUNDING * b.total)
    is_lost = ~np.isfinite(sums.total) | ((sums.positive > 0) & (sums.total <= least))
    if is_lost.any():
        raise _too_little_precision(f"sum of {short_repr(a.columns[is_lost.any(axis=0).argmax()])}")
    counts = {
        name: replace(
            was,
            count=rest(was.count, together.counts[name].count, short_repr(name)),
            non_null=rest(was.non_null, together.counts[name].non_null, short_repr(name)),
        )
        for name, was in before.counts.items()
    }
    return replace(before, size=size, frequency=size, sums=sums, counts=counts)


def _check_fit_together(statistics: Statistics, request: Request) -> None:
    """No column can have more values than its stratum has rows, nor words without texts."""
    non_null = dict(zip(statistics.moments.columns, statistics.moments.count.T, strict=True))
    non_null |= dict(zip(statistics.sums.columns, statistics.sums.count.T, strict=True))
    non_null |= {name: counts.non_null for name, counts in statistics.counts.items()}
    for spec in request.specs:
        name = spec.feature.name
        fits = (non_null[name] <= statistics.size * (1 + _ROUNDING)).all()
        if spec.feature.is_words:
            counts = statistics.counts[name]
            most = counts.non_null[counts.stratum]
            is_once = spec.measure == "presence"
            most = most * (1 + _ROUNDING) if is_once else np.where(most, np.inf, 0)
            fits &= (counts.count <= most).all()
        if not fits:
            raise _never_added(f"more values of {short_repr(name)} would remain than rows")
