"""Deals training rows into folds and samples, by their content rather than their place."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lazynb.base.hashing import ROWS_AT_ONCE
from lazynb.base.threads import thread_map
from lazynb.engines.polars.rows import enums_as_text
from lazynb.engines.table import PASSED_ON
from lazynb.stats.request import Request

Keys = NDArray[np.uint64]
# Multiplying by 2**64 over the golden ratio spreads consecutive keys evenly.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def chosen(batches: Iterable[pl.DataFrame], request: Request) -> Iterator[pl.DataFrame]:
    """Applies the request's folds and sample."""
    sample = None
    for rows in batches:
        if request.is_hashed:
            rows = _dealt(rows, request)
        if request.split and request.split.held_out:
            is_kept = enums_as_text(rows[["fold"]])["fold"].ne_missing(*request.split.held_out)
            rows = rows.filter(is_kept).drop("fold")
        if request.sample is None:
            yield rows
            continue
        sample = rows if sample is None else pl.concat([sample, rows])
        if len(sample) > request.sample:
            order = sample["order"].to_numpy()
            sample = sample[np.sort(order.argpartition(request.sample)[: request.sample])]
    if sample is not None:
        yield sample.drop("order")


def _dealt(rows: pl.DataFrame, request: Request) -> pl.DataFrame:
    """With their `fold`, and their `order` in the sample if they can come early enough for it."""
    parts = list(rows.drop("fold", PASSED_ON, strict=False).iter_slices(ROWS_AT_ONCE))
    keys = np.concatenate([np.empty(0, np.uint64), *thread_map(_row_keys, parts)])
    if folds := request.hashed_folds:
        rows = rows.hstack([pl.Series("fold", (keys % folds).view(np.int64))])
    if request.sample is None:
        return rows
    keys *= _SCATTER
    rows, share = rows.hstack([pl.Series("order", keys)]), 3 * request.sample / max(len(rows), 1)
    return rows if share >= 1 else rows[np.flatnonzero(keys < np.uint64(share * 2**64))]


def _row_keys(rows: pl.DataFrame) -> Keys:
    """Hashes. Equal rows get consecutive ones, so that they spread over folds like any others."""
    hashes: Keys = enums_as_text(rows).hash_rows().to_numpy()
    ascending = np.sort(hashes)
    if (ascending[1:] != ascending[:-1]).all():
        return hashes
    is_first = np.append(True, ascending[1:] != ascending[:-1])
    position = np.arange(len(hashes), dtype=np.uint64)
    keys = np.empty_like(hashes)
    keys[hashes.argsort()] = ascending + position - np.maximum.accumulate(position * is_first)
    return keys
