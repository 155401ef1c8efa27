"""Counts columns of few values in dense tables, where there are many strata.

polars groups quickly only while the groups are few. With 100 classes this is twice as fast.
"""

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.hashing import MOST_VALUES, HashIndex
from lazynb.base.threads import thread_map
from lazynb.engines.polars.rows import enums_as_text
from lazynb.stats.request import Request
from lazynb.stats.statistics import Counts

_SAMPLED_ROWS = 4_000
_FEWEST_ROWS, _FEWEST_STRATA = 50_000, 10
_ROWS_AT_ONCE = 131_072
_MOST_CELLS = 2 * _ROWS_AT_ONCE  # of strata by values


def has_few_values(column: pl.Series) -> bool:
    """Whether it is long, and its first rows repeat their values."""
    return len(column) >= _SAMPLED_ROWS and 2 * column[:_SAMPLED_ROWS].n_unique() < _SAMPLED_ROWS


def dense_counts(rows: pl.DataFrame, request: Request, strata: pl.DataFrame) -> dict[str, Counts]:
    """By alias, the whole count table of each category that proves to have few values."""
    aliases = [a for a in request.grouped_aliases if request.features[a].values is None]
    if not aliases or len(rows) < _FEWEST_ROWS or not _FEWEST_STRATA <= len(strata) <= MOST_VALUES:
        return {}
    keys = pl.DataFrame([*map(rows.get_column, request.stratum)])
    index = HashIndex(strata.cast(keys.schema))
    stratum = thread_map(index.find, [*keys.iter_slices(_ROWS_AT_ONCE)])
    weight = rows["weight"].to_numpy() if request.is_weighted else None
    tables = thread_map(lambda alias: _count(rows[alias], stratum, len(strata), weight), aliases)
    return {alias: table for alias, table in zip(aliases, tables, strict=True) if table}


def _count(
    column: pl.Series, stratum: list[Indices], strata: int, weight: Floats | None
) -> Counts | None:
    """`stratum` has an array for each slice of the rows. None if the values are too many."""
    known = column[:_SAMPLED_ROWS].unique()
    if 2 * len(known) >= _SAMPLED_ROWS or column.dtype.is_float():  # grouping turns -0 into 0
        return None
    index, table = HashIndex(known), np.zeros(0)
    for at, of_slice in enumerate(stratum):
        rows = slice(at * _ROWS_AT_ONCE, (at + 1) * _ROWS_AT_ONCE)
        cell = index.find(values := column[rows])
        if cell.min() < 0:
            missed = np.flatnonzero(cell < 0)
            new = values[missed]
            index = HashIndex(known := pl.concat([known, new.unique()]))
            cell[missed] = index.find(new)
        if len(known) > MOST_VALUES or len(known) * strata > _MOST_CELLS:
            return None
        cell *= strata
        cell += of_slice
        counted = np.bincount(cell, None if weight is None else weight[rows], len(known) * strata)
        counted = counted.astype(np.float64, copy=False)
        counted[: len(table)] += table
        table = counted
    known = enums_as_text(known.to_frame("value"))["value"]
    order = known.arg_sort()[known.null_count() :]
    by_value = table.reshape(-1, strata)[order.to_numpy()]
    value, held = by_value.nonzero()
    return Counts(known[order], held, value, by_value[value, held], by_value.sum(axis=0))
