"""Counts a large batch's levels and bins by their codes, which is twice as fast as grouping."""

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.hashing import MOST_VALUES, ROWS_AT_ONCE, HashIndex
from lazynb.base.threads import thread_map
from lazynb.engines.polars.rows import enums_as_text
from lazynb.engines.table import log
from lazynb.stats.bins import bin_of
from lazynb.stats.request import Request

_FEWEST_ROWS = 200_000
_MOST_PAIRS = 100_000  # of stratum and value, in one column's dense table
_SAMPLED_ROWS = 20_000


def crosstabs(
    rows: pl.DataFrame, request: Request, strata: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Whole tables of stratum, `value` and `count`, for the columns that have few enough values."""
    aliases = [
        alias
        for alias, need in request.features.items()
        if need.edges is not None or (need.measure == "levels" and need.values is None)
    ]
    most = min(_MOST_PAIRS // max(len(strata), 1), MOST_VALUES)
    if len(rows) < _FEWEST_ROWS or len(aliases) < 2 or not most:
        return {}
    log.debug("polars crosstab of %s by %s", ", ".join(aliases), ", ".join(request.stratum))
    keys = enums_as_text(rows[request.stratum])
    parts = thread_map(HashIndex(strata).find, list(keys.iter_slices(ROWS_AT_ONCE)))
    weights = rows["weight"].to_numpy() if request.is_weighted else None

    def crosstab(alias: str) -> pl.DataFrame | None:
        need, column = request.features[alias], rows[alias].alias("value").to_frame()
        if need.edges is not None:
            known = pl.DataFrame({"value": [*range(len(need.edges) + 1), None]})
        else:
            known = column[:: len(rows) // _SAMPLED_ROWS].unique()
        index = HashIndex(known)
        count: Floats = np.zeros(0)
        for number, stratum in enumerate(parts):
            start = number * ROWS_AT_ONCE
            values = column.slice(start, ROWS_AT_ONCE)
            if need.edges is not None:
                code = bin_of(values.to_series().to_numpy(), need.edges)
            elif (code := index.find(values)).min() < 0:
                known = known.vstack(values.filter(code < 0).unique())
                index = HashIndex(known)
                code = index.find(values)
            if len(known) > most:
                return None
            code *= len(strata)
            code += stratum
            amounts = None if weights is None else weights[start : start + ROWS_AT_ONCE]
            earlier, size = count, len(known) * len(strata)
            count = np.bincount(code, amounts, size).astype(np.float64)
            count[: len(earlier)] += earlier
        pairs = count.nonzero()[0]
        value, stratum = np.divmod(pairs, len(strata))
        found = strata[stratum].hstack(
            [*enums_as_text(known)[value], pl.Series("count", count[pairs])]
        )
        return found.drop_nulls("value")

    tables = zip(aliases, thread_map(crosstab, aliases), strict=True)
    return {alias: table for alias, table in tables if table is not None}
