"""Answers a plain question about large columnar files inside the scan itself.

Handing batches to Python costs a fifth more, mostly in fresh memory for the read-ahead.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from lazynb.engines.polars.counts import raw_counts_of, run, totals_of
from lazynb.engines.tally import (
    MomentMethod,
    RawCounts,
    aliases_of,
    assembled,
    check_classes,
    moments_of,
)
from lazynb.stats.request import MOST_CLASSES, Request
from lazynb.stats.statistics import Statistics

_LARGE_BYTES = 30_000_000


def are_large(paths: Iterable[Path]) -> bool:
    return sum(path.stat().st_size for path in paths if path.is_file()) >= _LARGE_BYTES


def _is_plain(request: Request) -> bool:
    chooses_rows = request.is_shuffled or request.head or request.folds or request.time
    return (
        not (chooses_rows or request.by or request.is_weighted)
        and all(need.is_compared or need.measure == "moments" for need in request.needs)
        and all(
            c.family not in ("float", "time") and c.dtype != pl.Null
            for c in request.levels.values()
        )
        and all(column.family != "time" for column in request.numbers.values())
    )


def count_scan(plan: pl.LazyFrame, request: Request) -> Statistics | None:
    """None if the request, or a column's NaN or distance from zero, needs the batches."""
    if not _is_plain(request):
        return None
    named = pl.selectors.by_name
    rows = plan.select(
        *(named(column.name).alias(alias) for alias, column in request.levels.items()),
        *(named(c.name).cast(pl.Float64).alias(alias) for alias, c in request.numbers.items()),
    )
    first = rows.select("label").drop_nulls().head(MOST_CLASSES * 3 // 2).collect()
    check_classes(first.n_unique(), request)
    methods, nullable = (
        dict.fromkeys(aliases_of(request, "moments"), MomentMethod.QUICK),
        set(request.features),
    )
    tally = raw_counts_of(
        rows, request, methods, totals_of(request, nullable), nullable, stream=True
    )
    # Filtering the rows would copy them all; the unlabelled ones make a stratum of their own.
    if tally.strata["label"].has_nulls():
        rows, kept = rows.drop_nulls("label"), tally.strata["label"].is_not_null().to_numpy()
        tally = RawCounts(tally.strata.filter(kept), {k: n[kept] for k, n in tally.numbers.items()})
    if (moments := moments_of(tally, request, methods)) is None:
        return None
    if aliases := request.distinct_aliases:
        [found] = run([rows.select(pl.col(aliases).hash().n_unique())], stream=True)
        for alias, count in found.row(0, named=True).items():
            has_nulls = (tally.count(alias) < tally.numbers["size"]).any()
            tally.numbers[f"{alias}.distinct"] = np.full(
                len(tally.strata), float(count - has_nulls)
            )
    return assembled(tally, request, moments)
