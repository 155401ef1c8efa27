"""The raw result of either engine, and its assembly into `Statistics`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Values, find_rows
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.request import MOST_CLASSES, FeatureSpec, Request
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums, Times, sum_by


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
    tables: dict[str, Counts] = field(default_factory=dict)  # finished ones, in place of `pairs`

    def count(self, alias: str) -> Floats:
        """For each stratum, its rows that are not missing in a feature."""
        return self.numbers.get(f"{alias}.count", self.numbers["size"])

    def block(self, aliases: list[str], name: str, default: str | None = None) -> Floats:
        """Strata by columns. A number that is not there is the `default` one, or 0."""
        fallback = np.zeros(len(self.strata)) if default is None else self.numbers[default]
        rows = [self.numbers.get(f"{alias}.{name}", fallback) for alias in aliases]
        return np.array(rows).reshape(len(aliases), len(self.strata)).T


def check_classes(classes: int, request: Request) -> None:
    """Raise if the target has too many classes to be one."""
    if classes > MOST_CLASSES:
        raise LazyNBError(
            f"The target {short_repr(request.target.name)} has more than {MOST_CLASSES:,} "
            "classes, so it is probably a measurement or an id. Choose a column of labels, or "
            "bin this one."
        )


def assembled(raw: RawCounts, request: Request, moments: Moments) -> Statistics:
    """The statistics that an engine's raw result stands for."""
    numbers, size = raw.numbers, raw.numbers["size"]
    if request.weight is not None and (numbers["lightest"] < 0).any():
        raise LazyNBError(
            f"The weight column {short_repr(request.weight.name)} has a negative value. "
            "A weight is a number of rows: 0 or more."
        )
    summed = request.measured_by("sums")
    sums = Sums(
        tuple(request.features[alias].feature.name for alias in summed),
        raw.block(summed, "count", "size"),
        *(raw.block(summed, name) for name in ("total", "positive", "negative")),
    )
    counted = (a for a, spec in request.features.items() if spec.measure not in ("moments", "sums"))
    specs = request.features
    counts = {specs[alias].feature.name: _counts(raw, alias, specs[alias]) for alias in counted}
    newest = numbers["newest"] if "newest" in numbers else np.zeros(len(size))
    frequency = numbers.get("frequency", size)
    strata, labels = raw.strata, raw.labels
    return Statistics(strata, size, frequency, newest, moments, sums, counts, labels, raw.times)


def _counts(raw: RawCounts, alias: str, spec: FeatureSpec) -> Counts:
    if alias in raw.tables:
        return raw.tables[alias]
    numbers, non_null = raw.numbers, raw.count(alias)
    distinct = numbers.get(f"{alias}.distinct")
    if spec.is_compared and spec.values is not None:
        matches = [numbers[f"{alias}.is{i}"] for i in range(len(spec.values))]
        dense = np.array(matches).reshape(len(matches), len(non_null))
        value, stratum = dense.nonzero()
        count = dense[value, stratum]
        return Counts(spec.values, stratum, value, count, non_null, distinct=distinct)
    pairs = raw.pairs[alias]
    if raw.strata.width == 1:
        stratum = Index(raw.strata["label"]).find(pairs["label"])
    else:
        stratum = find_rows(raw.strata, pairs)
    count = pairs["count"].cast(pl.Float64).to_numpy()
    values: Values
    if spec.feature.inputs[0].form == "number":
        distinct_numbers, value = np.unique(pairs["value"].to_numpy(), return_inverse=True)
        values = pl.Series("value", distinct_numbers, pairs["value"].dtype)
    else:
        values = pairs["value"].unique(maintain_order=True) if spec.values is None else spec.values
        value = Index(values).find(pairs["value"])
    if spec.values is None and not spec.feature.is_words:
        non_null = sum_by(stratum, count, len(non_null))
    absent = None
    if f"{alias}.absent" in numbers:
        absent = np.column_stack([numbers[f"{alias}.absent"], numbers[f"{alias}.certain"]])
    total = numbers.get(f"{alias}.total")
    return Counts(values, stratum, value, count, non_null, total, distinct, absent)


def by_stratum(
    strata: pl.DataFrame, result: pl.DataFrame, names: Mapping[str, str]
) -> dict[str, Floats]:
    """A result's numbers for each stratum or each group, renamed, in the order of `strata`."""
    keys = [key for key in strata.columns if key in result.columns]
    table = np.zeros((len(result) + 1, len(names)))
    table[:-1] = result.select(pl.col(list(names)).fill_null(0)).to_numpy()
    row = find_rows(result.select(keys), strata) if keys else np.zeros(len(strata), dtype=np.intp)
    return dict(zip(names.values(), table[row].T, strict=True))
