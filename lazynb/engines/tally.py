"""The raw result of either engine, and its assembly into `Statistics`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Values, find_rows
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.request import MOST_CLASSES, FeatureRequest, Request
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums, Times, sum_by


class MomentMethod(IntEnum):
    """How a column's moments are taken. Each step is slower, and used only when it must be."""

    QUICK = 0
    GUARDED = 1  # NaN and infinities become null first
    CENTRED = 2  # and each stratum's values are measured from its own mean, in a second pass


@dataclass(slots=True)
class RawCounts:
    """`numbers` has a value for each stratum, under names such as "size" and "x3.mean".

    Moments come either as `mean` and `variance`, or as the `first` and `second` sums of the
    distances from an `origin`. A column's `count` may be left out if no value is missing.
    `strays` counts the rows that hold text where an unguarded column should have a number.
    """

    strata: pl.DataFrame
    numbers: dict[str, Floats]
    pairs: dict[str, pl.DataFrame] = field(default_factory=dict)  # stratum, `value` and `count`
    labels: pl.Series | None = None
    times: Times | None = None

    def count(self, alias: str) -> Floats:
        return self.numbers.get(f"{alias}.count", self.numbers["size"])

    def block(self, aliases: list[str], name: str, default: str | None = None) -> Floats:
        """Strata by columns. A number that is not there is the `default` one, or 0."""
        fallback = np.zeros(len(self.strata)) if default is None else self.numbers[default]
        rows = [self.numbers.get(f"{alias}.{name}", fallback) for alias in aliases]
        return np.array(rows).reshape(len(aliases), len(self.strata)).T


def aliases_of(request: Request, measure: str) -> list[str]:
    return [alias for alias, need in request.features.items() if need.measure == measure]


def moments_of(
    tally: RawCounts, request: Request, methods: dict[str, MomentMethod]
) -> Moments | None:
    """The moments; or None, with `methods` raised for the columns that need another try."""
    aliases = list(methods)
    columns = tuple(request.features[alias].column.name for alias in aliases)
    count = tally.block(aliases, "count", "size")
    non_null = count > 0
    is_native = np.array([f"{alias}.mean" in tally.numbers for alias in aliases], dtype=bool)
    with np.errstate(all="ignore"):
        mean, sum_sq_dev = tally.block(aliases, "mean"), tally.block(aliases, "variance") * count
        # An engine's own variance loses digits far from zero, and its mean of a constant such
        # as 0.1 is not that constant, which merging would take for spread.
        exact = (count == 1) | ((mean * 1024 % 1 == 0) & (count * abs(mean) < 2**42))
        vague = np.where(sum_sq_dev > 0, sum_sq_dev < 1e-8 * count * mean * mean, ~exact)
        if not is_native.all():
            offset = tally.block(aliases, "first") / count
            summed = tally.block(aliases, "second") - count * offset * offset
            mean = np.where(is_native, mean, tally.block(aliases, "origin") + offset)
            sum_sq_dev = np.where(is_native, sum_sq_dev, np.maximum(summed, 0.0))
            vague = np.where(is_native, vague, summed < 1e-3 * count * offset * offset)
        broken = np.asarray((non_null & ~np.isfinite(mean + sum_sq_dev)).any(axis=0))
    if any(name.endswith(".strays") and found.any() for name, found in tally.numbers.items()):
        broken |= np.array([level == MomentMethod.QUICK for level in methods.values()])
    settled = True
    for position in (broken | (vague & non_null).any(axis=0)).nonzero()[0]:
        alias = aliases[position]
        if methods[alias] < MomentMethod.CENTRED:
            methods[alias] = (
                MomentMethod(methods[alias] + 1) if broken[position] else MomentMethod.CENTRED
            )
            settled = False
        elif broken[position]:
            raise LazyNBError(
                f"Column {short_repr(columns[position])} holds numbers too large to square (beyond "
                "about 1e150). Rescale the column, exclude it, or make it binned."
            )
    if not settled:
        return None
    sum_sq_weights = count if request.half_life is None else tally.block(aliases, "squares")
    mean, sum_sq_dev = np.where(non_null, mean, 0.0), np.where(non_null, sum_sq_dev, 0.0)
    return Moments(columns, count, mean, sum_sq_dev, sum_sq_weights)


def check_classes(classes: int, request: Request) -> None:
    if classes > MOST_CLASSES:
        raise LazyNBError(
            f"The target {short_repr(request.target.name)} has more than {MOST_CLASSES:,} "
            "classes, so it is probably a measurement or an id. Choose a column of labels, or "
            "bin this one."
        )


def assembled(tally: RawCounts, request: Request, moments: Moments) -> Statistics:
    numbers, size = tally.numbers, tally.numbers["size"]
    if request.weight is not None and (numbers["lightest"] < 0).any():
        raise LazyNBError(
            f"The weight column {short_repr(request.weight.name)} has a negative value. "
            "A weight is a number of rows: 0 or more."
        )
    summed = aliases_of(request, "sums")
    sums = Sums(
        tuple(request.features[alias].column.name for alias in summed),
        tally.block(summed, "count", "size"),
        *(tally.block(summed, name) for name in ("total", "positive", "negative")),
    )
    counts = {
        need.column.name: _counts(tally, alias, need)
        for alias, need in request.features.items()
        if need.measure not in ("moments", "sums")
    }
    newest = numbers["newest"] if "newest" in numbers else np.zeros(len(size))
    frequency = numbers.get("frequency", size)
    return Statistics(
        tally.strata, size, frequency, newest, moments, sums, counts, tally.labels, tally.times
    )


def _counts(tally: RawCounts, alias: str, need: FeatureRequest) -> Counts:
    numbers, non_null = tally.numbers, tally.count(alias)
    distinct = numbers.get(f"{alias}.distinct")
    if need.is_compared and need.values is not None:
        found = [numbers[f"{alias}.is{i}"] for i in range(len(need.values))]
        dense = np.array(found).reshape(len(found), len(non_null))
        value, stratum = dense.nonzero()
        return Counts(
            need.values, stratum, value, dense[value, stratum], non_null, distinct=distinct
        )
    pairs = tally.pairs[alias]
    if tally.strata.width == 1:
        stratum = Index(tally.strata["label"]).find(pairs["label"])
    else:
        stratum = find_rows(tally.strata, pairs)
    count = pairs["count"].cast(pl.Float64).to_numpy()
    values: Values
    if need.is_numeric:
        distinct_numbers, value = np.unique(pairs["value"].to_numpy(), return_inverse=True)
        values = pl.Series("value", distinct_numbers, pairs["value"].dtype)
    else:
        values = pairs["value"].unique(maintain_order=True) if need.values is None else need.values
        value = Index(values).find(pairs["value"])
    if need.values is None and not need.is_text:
        non_null = sum_by(stratum, count, len(non_null))
    absent = None
    if f"{alias}.absent" in numbers:
        absent = np.column_stack([numbers[f"{alias}.absent"], numbers[f"{alias}.certain"]])
    total = numbers.get(f"{alias}.total")
    return Counts(values, stratum, value, count, non_null, total, distinct, absent)


def by_stratum(
    strata: pl.DataFrame, found: pl.DataFrame, names: Mapping[str, str]
) -> dict[str, Floats]:
    """Numbers that were found for each stratum or each group, in the order of `strata`."""
    keys = [key for key in strata.columns if key in found.columns]
    table = np.zeros((len(found) + 1, len(names)))
    table[:-1] = found.select(pl.col(list(names)).fill_null(0)).to_numpy()
    row = find_rows(found.select(keys), strata) if keys else np.zeros(len(strata), dtype=np.intp)
    return dict(zip(names.values(), table[row].T, strict=True))
