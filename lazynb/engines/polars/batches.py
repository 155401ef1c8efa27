"""Counts batch after batch of training rows, and merges the counts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from lazynb.base.arrays import Index, as_series
from lazynb.engines.moments import Methods, MomentMethod
from lazynb.engines.polars.counts import count_batch
from lazynb.engines.polars.distinct import DistinctValues
from lazynb.engines.polars.few_values import has_few_values
from lazynb.engines.raw_counts import check_classes
from lazynb.stats.grid import Grid
from lazynb.stats.request import FeatureSpec, Request
from lazynb.stats.statistics import Counts, Statistics, merged, sum_by

# From this size, `DistinctValues` is faster than polars' own count of them.
_MANY_ROWS = 20_000
_SMALL_BACKLOG = 100_000  # entries of statistics that wait to be merged


def count_rows(batches: Iterable[pl.DataFrame], request: Request) -> Statistics:
    """The statistics of training rows."""
    stream = iter(batches)
    first, in_one_go = [next(stream)], False
    if len(first[0]) < _MANY_ROWS or request.keys:  # otherwise a second batch would only take room
        first += islice(stream, 1)
        in_one_go = len(first) == 1

    # Where a total depends on every value, the restriction comes after the batches merge.
    # A short table is also quicker to count whole than to filter.
    def is_deferred(alias: str, spec: FeatureSpec) -> bool:
        by_group = spec.wants_distinct and bool(request.keys) and not in_one_go
        is_short = spec.is_grouped and alias in first[0] and has_few_values(first[0][alias])
        return spec.feature.is_words or by_group or is_short

    specs = request.features.items()
    deferred = {a: spec for a, spec in specs if spec.values is not None and is_deferred(a, spec)}
    if deferred:
        whole = (replace(s, values=None) if alias in deferred else s for alias, s in specs)
        request = request.with_specs(*whole)
    methods = dict.fromkeys(request.measured_by("moments"), MomentMethod.QUICK)
    if in_one_go:
        statistics, _ = count_batch(first[0], request, methods, {})
    else:
        taken = (first.pop(0) for _ in range(len(first)))
        statistics = _count_many(chain(taken, stream), request, methods)
    if deferred:
        grid = Grid(statistics, request.half_life)
        for spec in deferred.values():
            name = spec.feature.name
            statistics.counts[name] = _restricted(statistics.counts[name], spec, grid)
    return statistics


def _count_many(batches: Iterator[pl.DataFrame], request: Request, methods: Methods) -> Statistics:
    distinct = {alias: DistinctValues() for alias in request.distinct_aliases}
    parts: list[Statistics] = []
    for rows in batches:
        counted, methods = count_batch(rows, request, methods, distinct)
        parts.append(counted)
        check_classes(counted.strata["label"].n_unique(), request)
        # Merging only when the backlog has doubled keeps the total work linear.
        if sum(map(_entries, parts)) > 2 * _entries(parts[0]) + _SMALL_BACKLOG:
            parts = [merged(parts, request.half_life)]
    statistics = merged(parts, request.half_life) if len(parts) > 1 else parts[0]
    for alias, held in distinct.items():
        name, count = request.features[alias].feature.name, float(held.count())
        counts = statistics.counts[name]
        statistics.counts[name] = replace(counts, distinct=np.full(len(counts.non_null), count))
    return statistics


def _entries(statistics: Statistics) -> int:
    counted = sum(len(counts.count) for counts in statistics.counts.values())
    return len(statistics.size) + statistics.moments.count.size + counted


def _restricted(whole: Counts, spec: FeatureSpec, grid: Grid) -> Counts:
    values = spec.values or []
    known = as_series(whole.values, spec.feature.output.level_dtype)
    value = Index(values).find(known)[whole.value]
    kept = np.flatnonzero(value >= 0)
    return Counts(
        values,
        whole.stratum[kept],
        value[kept],
        whole.count[kept],
        whole.non_null,
        total=sum_by(whole.stratum, whole.count, len(whole.non_null)),
        distinct=grid.distinct(whole)[grid.group],
        absent=grid.absent(whole, spec.smoothing) if spec.measure == "presence" else None,
    )
