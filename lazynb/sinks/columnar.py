"""Writes Parquet and Arrow files that other libraries can open."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

import polars as pl

from lazynb.engines.polars.relay import drain
from lazynb.errors import LazyNBError, short_repr
from lazynb.sinks.values import each_column, retyped

# A group of rows is held in memory until it is written, so a wide table gets shorter ones.
_VALUES_IN_A_GROUP, _MOST_ROWS_IN_A_GROUP = 4_000_000, 122_880


def write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes], _: object) -> None:
    """One Parquet file."""
    _write(batches, lambda plan, rows: plan.sink_parquet(file, row_group_size=rows))


def write_arrow(batches: Iterator[pl.DataFrame], file: IO[bytes], _: object) -> None:
    """One Arrow IPC file."""

    def sink(plan: pl.LazyFrame, rows: int) -> None:
        # pandas cannot read the newest layout of text inside lists.
        is_nested = any(dtype.is_nested() for dtype in plan.collect_schema().dtypes())
        layout = pl.CompatLevel.oldest() if is_nested else pl.CompatLevel.newest()
        plan.sink_ipc(file, record_batch_size=rows, compat_level=layout)

    _write(batches, sink)


def _write(batches: Iterator[pl.DataFrame], sink: Callable[[pl.LazyFrame, int], None]) -> None:
    portable = (each_column(batch, _portable) for batch in batches)
    first = next(portable)
    rows = min(_VALUES_IN_A_GROUP // max(first.width, 1) + 1, _MOST_ROWS_IN_A_GROUP)
    drain(chain([first], portable), first.schema, lambda plan: sink(plan, rows))


def _portable(column: pl.Series, name: str) -> pl.Series:
    dtype = retyped(column.dtype, _portable_type)
    try:
        return column if dtype == column.dtype else column.cast(dtype)
    except pl.exceptions.PolarsError:
        raise LazyNBError(
            f"Column {short_repr(name)} holds an integer of more than 38 digits, which other "
            "programs cannot read from this format. Write CSV, or make the column text."
        ) from None


def _portable_type(dtype: Any) -> Any:
    # Only polars reads 128-bit integers.
    return pl.Decimal(38, 0) if dtype in (pl.Int128, pl.UInt128) else dtype
