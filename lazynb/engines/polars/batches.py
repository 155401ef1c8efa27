"""Counts batch after batch of training rows, and merges the counts."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from lazynb.base.arrays import Index, as_series
from lazynb.base.hashing import DistinctValues
from lazynb.engines.polars.counts import count_batch
from lazynb.engines.tally import MomentMethod, aliases_of, check_classes
from lazynb.stats.grid import Grid
from lazynb.stats.request import FeatureRequest, Request
from lazynb.stats.statistics import Counts, Statistics, merged, sum_by

# From this size, distinct values are found faster by `DistinctValues` than by an expression.
_MANY_ROWS = 200_000
_SAMPLED_ROWS = 4_000


def count_rows(batches: Iterable[pl.DataFrame], request: Request) -> Statistics:
    stream = iter(batches)
    first = list(islice(stream, 2))
    in_one_go = len(first) == 1 and (len(first[0]) < _MANY_ROWS or bool(request.keys))

    # Where a total depends on every value, the restriction comes after the batches merge.
    # A short table is also quicker to count whole than to filter.
    def is_deferred(alias: str, need: FeatureRequest) -> bool:
        by_group = need.wants_distinct and bool(request.keys) and not in_one_go
        return need.is_text or by_group or (need.is_grouped and _has_few_values(first[0][alias]))

    needs = request.features.items()
    deferred = {a: need for a, need in needs if need.values is not None and is_deferred(a, need)}
    if deferred:
        whole = (replace(n, values=None) if a in deferred else n for a, n in needs)
        request = request.needing(*whole)
    methods = dict.fromkeys(aliases_of(request, "moments"), MomentMethod.QUICK)
    if in_one_go:
        statistics = count_batch(first[0], request, methods)
    else:
        taken = (first.pop(0) for _ in range(len(first)))
        statistics = _count_many(chain(taken, stream), request, methods)
    if deferred:
        grid = Grid(statistics, request.half_life)
        for need in deferred.values():
            name = need.column.name
            statistics.counts[name] = _restricted(statistics.counts[name], need, grid)
    return statistics


def _has_few_values(column: pl.Series) -> bool:
    return (
        len(column) >= _SAMPLED_ROWS and column.head(_SAMPLED_ROWS).n_unique() < _SAMPLED_ROWS / 2
    )


def _count_many(
    batches: Iterator[pl.DataFrame], request: Request, methods: dict[str, MomentMethod]
) -> Statistics:
    distinct = {alias: DistinctValues() for alias in request.distinct_aliases}
    parts: list[Statistics] = []
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        for rows in batches:
            adding = [threads.submit(held.add, rows[alias]) for alias, held in distinct.items()]
            parts.append(count_batch(rows, request, methods, with_distinct=False))
            check_classes(parts[-1].strata["label"].n_unique(), request)
            # Merging only when the backlog has doubled keeps the total work linear.
            if sum(map(_entries, parts)) > 2 * _entries(parts[0]) + 100_000:
                parts = [merged(parts, request.half_life)]
            for task in adding:
                task.result()
    statistics = merged(parts, request.half_life) if len(parts) > 1 else parts[0]
    for alias, held in distinct.items():
        name, count = request.features[alias].column.name, float(held.count())
        counts = statistics.counts[name]
        statistics.counts[name] = replace(counts, distinct=np.full(len(counts.non_null), count))
    return statistics


def _entries(statistics: Statistics) -> int:
    counted = sum(len(counts.count) for counts in statistics.counts.values())
    return len(statistics.size) + statistics.moments.count.size + counted


def _restricted(whole: Counts, need: FeatureRequest, grid: Grid) -> Counts:
    values = need.values or []
    value = Index(values).find(as_series(whole.values, need.column.level_dtype))[whole.value]
    kept = np.flatnonzero(value >= 0)
    return Counts(
        values,
        whole.stratum[kept],
        value[kept],
        whole.count[kept],
        whole.non_null,
        total=sum_by(whole.stratum, whole.count, len(whole.non_null)),
        distinct=grid.distinct(whole)[grid.group],
        absent=grid.absent(whole, need.smoothing) if need.measure == "presence" else None,
    )
