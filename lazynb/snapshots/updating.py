"""Adds rows to a snapshot's statistics, or takes them out."""

from collections import Counter
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, as_list, as_series, find_rows
from lazynb.base.columns import Column
from lazynb.base.notices import PendingWarnings
from lazynb.base.values import to_levels, to_numbers
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.kinds.amounts import negative_counts
from lazynb.bayes.scorer import Estimate
from lazynb.engines.polars.rows import counted
from lazynb.engines.polars.table import RowsTable
from lazynb.engines.table import Table
from lazynb.engines.tally import check_classes
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.learning.encoding import read_levels
from lazynb.learning.estimation import request_for
from lazynb.snapshots.exact import MOST_EXACT_VALUES, PowerSums, power_sums
from lazynb.sources.rows import Rows
from lazynb.stats.layout import Feature, Layout
from lazynb.stats.request import FeatureRequest, Request
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums, merged, selected, sum_by

# For some strata, by their keys and label, the power sums of each Gaussian column.
ExactSums: TypeAlias = dict[tuple[Any, ...], list[PowerSums]]
_ROUNDING = 1e-9


def exact_sums_of(table: Table, request: Request, statistics: Statistics) -> ExactSums:
    """From the count tables of a small table's numbers; empty for a large table."""
    moments = statistics.moments
    if not 0 < moments.count.sum() <= MOST_EXACT_VALUES:
        return {}
    needs = [
        FeatureRequest(need.column, "bins") for need in request.needs if need.measure == "moments"
    ]
    # As a key, the weight is not summed in floats.
    keys = (*request.by, *([request.weight] if request.weight else []))
    found = table.aggregate(replace(request, needs=tuple(needs), by=keys, weight=None))
    stratum, weight = find_rows(statistics.strata, found.strata), np.ones(len(found.strata))
    if request.weight:
        weight = found.strata[f"k{len(request.by)}"].cast(pl.Float64).fill_null(0).to_numpy()
    by_column = []
    for counts in found.counts.values():
        kept = stratum[counts.stratum] >= 0
        of, values = (
            counts.stratum[kept],
            np.asarray(counts.values, dtype=np.float64)[counts.value[kept]],
        )
        by_column.append(
            power_sums(stratum[of], values, weight[of], counts.count[kept], len(statistics.size))
        )
    exact_sums = dict(
        zip(statistics.strata.iter_rows(), map(list, zip(*by_column, strict=True)), strict=True)
    )
    exact = np.array([[sums.moments() for sums in line] for line in exact_sums.values()])
    summed = np.stack([moments.count, moments.mean, moments.sum_sq_dev], axis=-1)
    # A table that changed between the two reads has only its first state to go by.
    slack = np.sqrt(moments.sum_sq_dev)[..., None] * (0, 1e-9, 0)
    return exact_sums if (abs(exact - summed) <= 1e-7 * abs(summed) + slack).all() else {}


def with_new_spellings(layout: Layout, rows: Rows, matched: dict[str, str]) -> Layout:
    """The layout, knowing the commonest spelling of each value that the rows bring."""

    def extended(column: Column) -> Column:
        if column.spellings is None or column.name not in matched:
            return column
        values = rows.values(matched[column.name], column, numeric=False)
        counts = Counter(as_list(to_levels(values, column, PendingWarnings())))
        del counts[None]
        return replace(column, spellings=column.spellings.including(counts))

    features = tuple(Feature(extended(f.column), f.kind) for f in layout.features)
    by = tuple(map(extended, layout.by))
    return replace(layout, target=extended(layout.target), features=features, by=by)


def training_rows(
    rows: Rows, matched: dict[str, str], estimate: Estimate
) -> tuple[pl.DataFrame, Request]:
    """Rows from the user in the form that an engine counts, with their words split."""
    layout = estimate.layout
    roles = [c.name for c in (layout.target, *layout.by, layout.weight, layout.time) if c]
    if rows.length and (lacking := [name for name in roles if name not in matched]):
        raise LazyNBError(f"To be added or removed, rows need {comma_list(lacking)}.")
    request = request_for(layout, estimate.options)
    columns: dict[str, pl.Series] = {}
    for alias, column in (request.levels | request.numbers | request.texts).items():
        dtype = pl.Float64() if alias in request.numbers else column.level_dtype
        dtype = pl.List(dtype) if alias in request.texts else dtype
        name = matched.get(column.name)
        if name is None:
            columns[alias] = pl.Series(dtype=dtype).clear(rows.length)
        elif alias in request.levels:
            columns[alias] = as_series(read_levels(rows, name, column), dtype)
        elif alias in request.numbers:
            numbers = to_numbers(rows.values(name, column, numeric=True), column)
            columns[alias] = pl.Series(np.asarray(numbers, dtype=np.float64), nan_to_null=True)
        else:
            [feature] = [feature for feature in layout.features if feature.name == column.name]
            words = likelihood_of(feature).read(
                rows.values(name, column, False), column, PendingWarnings()
            )
            columns[alias] = as_series(words, dtype)
    split = (
        replace(n, column=replace(n.column, family="list")) if n.is_text else n
        for n in request.needs
    )
    return counted(pl.DataFrame(columns), request), request.needing(*split)


def updated(
    statistics: Statistics, exact_sums: ExactSums, rows: pl.DataFrame, request: Request, sign: int
) -> tuple[Statistics, ExactSums]:
    """With the rows added (a sign of 1) or removed (-1)."""
    try:
        # Floats overflow quietly; the exact sums raise when they are rounded.
        with np.errstate(all="ignore"):
            return _updated(statistics, exact_sums, rows, request, sign)
    except OverflowError:
        raise LazyNBError(
            f"With these rows, one of {comma_list(statistics.moments.columns)} holds numbers too "
            "large to square (beyond about 1e150). Leave those rows out, or rescale the column."
        ) from None


def _updated(
    statistics: Statistics, exact_sums: ExactSums, rows: pl.DataFrame, request: Request, sign: int
) -> tuple[Statistics, ExactSums]:
    change = RowsTable(rows).aggregate(request)
    if change.sums.negative.any():
        raise negative_counts(
            change.sums.columns[change.sums.negative.sum(axis=0).argmax()], "rows"
        )
    together = merged([statistics, change])
    result = together if sign > 0 else _difference(statistics, change, together)
    check_classes(result.strata["label"].n_unique(), request)
    exact_sums, moments = dict(exact_sums), result.moments
    earlier, places = (find_rows(s.strata, change.strata) for s in (statistics, result))
    lines = zip(
        change.strata.iter_rows(), _sums_of(rows, request, change), earlier, places, strict=True
    )
    for key, changes, was, place in lines:
        before = exact_sums.get(key) or _rounded(statistics.moments, was)
        exact_sums[key] = [
            old.plus(new, 1) if sign > 0 else _remainder(old, new, name, request.weight is not None)
            for old, new, name in zip(before, changes, moments.columns, strict=True)
        ]
        for j, sums in enumerate(exact_sums[key]):
            moments.count[place, j], moments.mean[place, j], moments.sum_sq_dev[place, j] = (
                sums.moments()
            )
        if not result.size[place]:
            del exact_sums[key]
    result = replace(result, moments=replace(moments, sum_sq_weights=moments.count))
    _check_fit_together(result, request)
    return _compacted(selected(result, result.size > 0)), exact_sums


def _rounded(moments: Moments, stratum: int) -> list[PowerSums]:
    if stratum < 0:
        return [PowerSums() for _ in moments.columns]
    parts = (moments.count[stratum], moments.mean[stratum], moments.sum_sq_dev[stratum])
    return [
        PowerSums.of_moments(*column) for column in zip(*map(np.ndarray.tolist, parts), strict=True)
    ]


def _sums_of(rows: pl.DataFrame, request: Request, change: Statistics) -> list[list[PowerSums]]:
    strata = len(change.size)
    aliases = [alias for alias, need in request.features.items() if need.measure == "moments"]
    if not aliases or len(rows) * len(aliases) > MOST_EXACT_VALUES:
        return [_rounded(change.moments, stratum) for stratum in range(strata)]
    stratum, once = find_rows(change.strata, rows), np.ones(len(rows))
    weight = rows["weight"].to_numpy() if request.weight else once
    by_column = []
    for values in (rows[alias].to_numpy() for alias in aliases):
        kept = ~np.isnan(values)
        by_column.append(power_sums(stratum[kept], values[kept], weight[kept], once[kept], strata))
    return [list(line) for line in zip(*by_column, strict=True)]


def _never_added(what: str) -> LazyNBError:
    return LazyNBError(f"Some of these rows were never added: {what}. Nothing was removed.")


def _too_little_precision(what: str) -> LazyNBError:
    return LazyNBError(
        f"Removing these rows leaves too little precision in the {what}, most of which they "
        "account for. Take a new snapshot of the remaining rows."
    )


def _remainder(before: PowerSums, removed: PowerSums, name: str, is_weighted: bool) -> PowerSums:
    sums = before.plus(removed, -1)
    slack = _ROUNDING * before.count if is_weighted else 0
    if abs(sums.count) <= slack:
        left_over = abs(sums.total) > 1e-6 * float(before.sum_squares * before.count) ** 0.5
        if left_over if sums.noise or is_weighted else sums.total or sums.sum_squares:
            raise _never_added(f"their values of {short_repr(name)} are not the ones that remain")
        return PowerSums()
    is_one_row = sums.count == 1 and not is_weighted
    tolerance = 1e3 * sums.noise + (1e-12 * float(before.sum_sq_dev) if is_weighted else 0)
    if (
        sums.count < 0
        or sums.sum_sq_dev < -tolerance
        or (is_one_row and sums.sum_sq_dev > tolerance)
    ):
        raise _never_added(f"no set of rows has what would remain of {short_repr(name)}")
    # The last row's value is what remains of the total, with all of the total's rounding.
    is_known = 1e3 * sums.noise < sums.total**2 and 1e6 * sums.noise <= before.variance
    if is_one_row and is_known:
        return replace(sums, sum_squares=sums.total**2, noise=0.0)
    if not sums.is_precise:
        raise _too_little_precision(f"variance of {short_repr(name)}")
    return sums


def _difference(old: Statistics, change: Statistics, together: Statistics) -> Statistics:
    """`old - change`, laid out as `together`, their sum, is."""
    nothing = replace(
        change,
        size=change.size * 0,
        frequency=change.frequency * 0,
        moments=replace(
            change.moments, count=change.moments.count * 0, sum_sq_dev=change.moments.sum_sq_dev * 0
        ),
        sums=Sums(change.sums.columns, *(change.sums.count * 0 for _ in range(4))),
        counts={
            n: replace(c, count=c.count * 0, non_null=c.non_null * 0)
            for n, c in change.counts.items()
        },
    )
    before = merged([old, nothing])

    def rest(was: Floats, both: Floats, what: str) -> Floats:
        left = 2 * was - both
        left = np.where((left % 1 != 0) & (abs(left) <= _ROUNDING * both), 0.0, left)
        if (left < 0).any():
            raise _never_added(f"a count of {what} would fall below 0")
        return left

    size = rest(before.size, together.size, "one class's rows")
    a, b, summed = before.sums, together.sums, comma_list(old.sums.columns)
    sums = Sums(
        a.columns,
        rest(a.count, b.count, summed),
        rest(a.total, b.total, summed),
        rest(a.positive, b.positive, summed),
        a.negative,
    )
    # Whole numbers subtract exactly, as far as floats hold them all.
    least = np.where(b.total < 2**53, 0, _ROUNDING * b.total)
    is_lost = ~np.isfinite(sums.total) | ((sums.positive > 0) & (sums.total <= least))
    for column in np.flatnonzero(is_lost.any(axis=0)):
        raise _too_little_precision(f"sum of {short_repr(a.columns[column])}")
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
    for need in request.needs:
        name = need.column.name
        fits = (non_null[name] <= statistics.size * (1 + _ROUNDING)).all()
        if need.is_text:
            counts = statistics.counts[name]
            most = counts.non_null[counts.stratum]
            most = (
                most * (1 + _ROUNDING) if need.measure == "presence" else np.where(most, np.inf, 0)
            )
            fits &= (counts.count <= most).all()
        if not fits:
            raise _never_added(f"more values of {short_repr(name)} would remain than rows")


def _compacted(statistics: Statistics) -> Statistics:
    """Without the values that no row holds any more."""
    counts = {}
    for name, table in statistics.counts.items():
        kept = table.count > 0
        is_held = sum_by(table.value, table.count, len(table.values)) > 0
        values, value = pl.Series(table.values).filter(is_held), (is_held.cumsum() - 1)[table.value]
        counts[name] = Counts(
            values, table.stratum[kept], value[kept], table.count[kept], table.non_null
        )
    return replace(statistics, counts=counts)
