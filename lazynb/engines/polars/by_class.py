"""Counts a few classes by a mask for each, which is about twice as fast as grouping.

Each column is read once, in slices that stay in the processor's cache while all classes use them.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial, reduce
from operator import call, or_
from typing import cast

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.hashing import hashes_of, of_hashes
from lazynb.base.threads import thread_map
from lazynb.engines.moments import LEAST_SUMMED_VARIANCE
from lazynb.engines.polars.distinct import DistinctValues, sift
from lazynb.engines.table import log
from lazynb.stats.request import FeatureSpec, Request

_FEWEST_ROWS, _MOST_CLASSES = 20_000, 6
_SAMPLED_ROWS = 512
_ROWS_AT_ONCE = 262_144

Numbers = dict[str, Floats]  # for each class, under the names that `RawCounts` gives them


class ClassMasks:
    """The rows of each class that a sample holds, and the `rest`, if it missed any."""

    def __init__(self, label: pl.Series, labels: pl.Series) -> None:
        self.labels = labels
        tests = ((pl.first() == pl.lit(h, pl.UInt64)).alias(str(h)) for h in labels.hash())
        self.masks = of_hashes(label.to_frame(), tests).get_columns()
        self.size = np.array([mask.sum() for mask in self.masks], dtype=np.float64)
        self.rest = None if self.size.sum() == len(label) else ~reduce(or_, self.masks)
        self._slices = [
            (start, [mask.slice(start, _ROWS_AT_ONCE) for mask in self.masks])
            for start in range(0, len(label), _ROWS_AT_ONCE)
        ]

    def _count(self, flag: pl.Series) -> Floats:
        """How many rows of each class have the flag."""
        return np.array([(flag & mask).sum() for mask in self.masks], dtype=np.float64)

    def totals(
        self, rows: pl.DataFrame, request: Request, distinct: Mapping[str, DistinctValues]
    ) -> Numbers:
        """Of rows that all weigh 1, whose values are also added to `distinct`."""
        log.debug("polars counts %s by a mask for each class", ", ".join(request.features))
        tasks: list[Callable[[], Numbers]] = []
        sought = {a: request.features[a].compared for a in distinct if rows[a].dtype == pl.String}
        sifted = sift(rows, distinct, sought)
        texts = [text for of_column in sought.values() for text in of_column]
        hashes = dict(zip(texts, hashes_of(pl.Series(texts)), strict=True)) if texts else {}
        for alias, spec in request.features.items():
            column = rows.get_column(alias)
            if spec.measure == "moments":
                tasks.append(partial(self._moments, column))
            elif spec.measure == "sums":
                tasks.append(partial(self._sums, column))
            elif alias in sifted and alias in sought:
                tasks.append(partial(self._flagged, column, sifted[alias]))
            else:  # these take longest, so they go first
                held = None if alias in sifted else distinct.get(alias)
                tasks.insert(0, partial(self._levels, column, spec, held, hashes))
        numbers = {"size": self.size}
        for of_column in thread_map(call, tasks):
            numbers |= of_column
        return numbers

    def _non_null(self, x: pl.Series) -> Numbers:
        return {f"{x.name}.count": self._count(x.is_not_null())} if x.has_nulls() else {}

    def _levels(
        self,
        x: pl.Series,
        spec: FeatureSpec,
        distinct: DistinctValues | None,
        hashes: Mapping[str, int],
    ) -> Numbers:
        """Text that has to be hashed anyway is compared by its `hashes`."""
        if distinct is not None and x.dtype == pl.String:
            flags = distinct.add(x, [hashes[value] for value in spec.compared])
        else:
            matches = (spec.matches(pl.first(), value) for value in spec.compared)
            flags = [x.to_frame().select(match).to_series() for match in matches]
            if distinct is not None:
                distinct.add(x)
        return self._flagged(x, flags)

    def _flagged(self, x: pl.Series, flags: list[pl.Series]) -> Numbers:
        return self._non_null(x) | {f"{x.name}.is{i}": self._count(f) for i, f in enumerate(flags)}

    def _sums(self, x: pl.Series) -> Numbers:
        return self._non_null(x) | {
            f"{x.name}.total": np.array([x.filter(mask).sum() for mask in self.masks], np.float64),
            f"{x.name}.positive": self._count(x > 0),
            f"{x.name}.negative": self._count(x < 0),
        }

    def _moments(self, x: pl.Series) -> Numbers:
        found = []
        for start, masks in self._slices:
            part = x.slice(start, _ROWS_AT_ONCE)
            for own in map(part.filter, masks):
                found.append(_count_mean_variance(own))
        moments = np.array(found).reshape(-1, len(self.masks), 3).transpose(2, 0, 1)
        count, mean, variance = _pooled(*moments) if len(self._slices) > 1 else moments[:, 0]
        return {f"{x.name}.count": count, f"{x.name}.mean": mean, f"{x.name}.variance": variance}


def _count_mean_variance(x: pl.Series) -> tuple[int, float, float]:
    count = x.count()
    if not count:
        return 0, 0.0, 0.0
    mean = float(x.sum()) / count
    # A sum of squares takes half the time of `var`, but loses digits far from zero.
    variance = cast(float, x.dot(x)) / count - mean * mean
    if not LEAST_SUMMED_VARIANCE * mean * mean < variance < math.inf:
        return count, cast(float, x.mean()), cast(float, x.var(0))
    return count, mean, variance


@np.errstate(all="ignore")
def _pooled(count: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """The moments of each class, from arrays of slices by classes."""
    rows = count.sum(axis=0)
    whole = (count * mean).sum(axis=0) / rows
    return rows, whole, (count * (variance + (mean - whole) ** 2)).sum(axis=0) / rows


def class_masks(rows: pl.DataFrame, request: Request) -> ClassMasks | None:
    """None if grouping is the faster way, or the only one."""
    if len(rows) < _FEWEST_ROWS or request.keys or request.is_weighted:
        return None
    label = rows.get_column("label")
    labels = label.gather_every(len(label) // _SAMPLED_ROWS).unique().sort()
    return ClassMasks(label, labels) if len(labels) <= _MOST_CLASSES else None
