"""Reads means and variances off a raw result, and tells which must be taken more carefully."""

from enum import IntEnum

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.engines.raw_counts import RawCounts
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.request import Request
from lazynb.stats.statistics import Moments

# A variance has lost too many digits when it is this small a share of the squared mean: as an
# engine's own function gives it, and as the difference of two sums.
_LEAST_OWN_VARIANCE, LEAST_SUMMED_VARIANCE = 1e-8, 1e-3
# Multiples of this step add up exactly in floats, as long as they stay below this total.
_EXACT_STEP, _EXACT_TOTAL = 2**-10, 2**42


class MomentMethod(IntEnum):
    """How a column's moments are taken. Each step is slower, and used only when it must be."""

    QUICK = 0
    GUARDED = 1  # NaN and infinities become null first
    CENTRED = 2  # and each stratum's values are measured from its own mean, in a second pass


Methods = dict[str, MomentMethod]
# The means, the sums of squared deviations, and which of them are imprecise.
_Moments = tuple[Floats, Floats, np.ndarray]


def moments_of(raw: RawCounts, request: Request, methods: Methods) -> tuple[Moments, Methods]:
    """The moments, and the method to try next for each column whose moments cannot be used."""
    aliases = list(methods)
    names = tuple(request.features[alias].feature.name for alias in aliases)
    count = raw.block(aliases, "count", "size")
    with np.errstate(all="ignore"):
        mean, sum_sq_dev, is_imprecise = _from_own_functions(raw, aliases, count)
        is_summed = np.array([f"{alias}.mean" not in raw.numbers for alias in aliases], dtype=bool)
        if is_summed.any():
            own = mean, sum_sq_dev, is_imprecise
            both = zip(_from_sums(raw, aliases, count), own, strict=True)
            mean, sum_sq_dev, is_imprecise = (np.where(is_summed, *pair) for pair in both)
    mean, sum_sq_dev = np.where(count > 0, mean, 0.0), np.where(count > 0, sum_sq_dev, 0.0)
    is_broken = np.asarray(~(np.isfinite(mean) & np.isfinite(sum_sq_dev)).all(axis=0))
    if any(name.endswith(".strays") and rows.any() for name, rows in raw.numbers.items()):
        is_broken |= np.array([method == MomentMethod.QUICK for method in methods.values()])
    retries = {}
    for at in np.flatnonzero(is_broken | (is_imprecise & (count > 0)).any(axis=0)):
        alias, method = aliases[at], methods[aliases[at]]
        if method < MomentMethod.CENTRED:
            retries[alias] = MomentMethod(method + 1) if is_broken[at] else MomentMethod.CENTRED
        elif is_broken[at]:
            raise LazyNBError(
                f"Column {short_repr(names[at])} holds numbers too large to square (beyond about "
                "1e150). Rescale the column, exclude it, or make it binned."
            )
    sum_sq_weights = count if request.half_life is None else raw.block(aliases, "squares")
    return Moments(names, count, mean, sum_sq_dev, sum_sq_weights), retries


def _from_own_functions(raw: RawCounts, aliases: list[str], count: Floats) -> _Moments:
    mean, sum_sq_dev = raw.block(aliases, "mean"), raw.block(aliases, "variance") * count
    # The mean of a constant such as 0.1 is not that constant, which merging would take for spread.
    is_exact = (count == 1) | ((mean % _EXACT_STEP == 0) & (count * abs(mean) < _EXACT_TOTAL))
    is_far = sum_sq_dev < _LEAST_OWN_VARIANCE * count * mean * mean
    return mean, sum_sq_dev, np.where(sum_sq_dev > 0, is_far, ~is_exact)


def _from_sums(raw: RawCounts, aliases: list[str], count: Floats) -> _Moments:
    offset = raw.block(aliases, "first") / count
    sum_sq_dev = raw.block(aliases, "second") - count * offset * offset
    is_imprecise = sum_sq_dev < LEAST_SUMMED_VARIANCE * count * offset * offset
    return raw.block(aliases, "origin") + offset, np.maximum(sum_sq_dev, 0.0), is_imprecise
