"""Takes rows out of a snapshot's statistics, refusing any that cannot have been in them."""

from dataclasses import replace

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.snapshots.exact import PowerSums
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics, Sums, merged

_ROUNDING = 1e-9  # of a sum of weights, below which nothing of it is left
_TOTAL_ROUNDING, _DEVIATION_ROUNDING = 1e-6, 1e-12  # likewise, of the other sums
_NOISE_MARGIN = 1e3  # how many times its estimated rounding a sum may be off
_LARGEST_EXACT = 2**53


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
    """`old - change`, but for the moments, with the strata and values of both."""
    before, together = merged([old, change], repeats=(1, 0)), merged([old, change])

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


def check_fit_together(statistics: Statistics, request: Request) -> None:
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
