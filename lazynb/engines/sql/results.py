"""Turns what a driver returns into frames of known types."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl

from lazynb.errors import LazyNBError, short_repr

Schema = Mapping[str, pl.DataType]
Batches = Iterator[pl.DataFrame]
ROWS_AT_ONCE = 100_000
_ROWS_IN_CACHE = 2_000  # whose Python objects are converted before they leave the processor's cache


class Select(NamedTuple):
    """A statement, the values that it binds, and the schema of its result."""

    sql: str
    values: list[Any]
    schema: Schema


def columns_of(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """The cells of each column. No row is kept, so the garbage collector has none to look at."""
    cells = list(chain.from_iterable(rows))
    return [cells[at::width] for at in range(width)]


def frame_of(rows: Iterable[Sequence[Any]], schema: Schema) -> pl.DataFrame:
    """Rows of Python values as a frame, refusing any that its types would alter."""
    left, pieces = iter(rows), []
    while True:
        columns = zip(
            schema.items(), columns_of(islice(left, _ROWS_IN_CACHE), len(schema)), strict=True
        )
        pieces.append(
            pl.DataFrame({name: _column(cells, dtype) for (name, dtype), cells in columns})
        )
        if len(pieces[-1]) < _ROWS_IN_CACHE:
            return pl.concat(pieces, how="vertical_relaxed", rechunk=True)


def _column(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if (series := _series(values, dtype)) is not None:
        return series
    if dtype in (pl.String, pl.Binary):
        return pl.Series([_spelled(value, dtype) for value in values], dtype=dtype)
    odd = next(value for value in values if _series([value], dtype) is None)
    raise LazyNBError(
        f"A column declared as {dtype} holds {short_repr(odd)}. Correct the value, "
        "or cast the column in a query."
    )


def _series(values: Sequence[Any], dtype: pl.DataType) -> pl.Series | None:
    try:
        if dtype == pl.Boolean:
            return pl.Series(values, dtype=pl.Int64).cast(dtype)
        return pl.Series(values, dtype=dtype)
    except TypeError, OverflowError, pl.exceptions.PolarsError:
        return None


def _spelled(value: Any, dtype: pl.DataType) -> str | bytes | None:
    """A number among text or bytes, with all its digits."""
    if value is None or isinstance(value, bytes):
        return value
    return str(value) if dtype == pl.String else str(value).encode()


def from_text(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Numbers or times as servers spell them. A time with a zone is spelled in UTC."""
    if isinstance(dtype, pl.Datetime):
        times = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us")
        return times.dt.replace_time_zone(dtype.time_zone)
    return text.str.to_date("%Y-%m-%d") if dtype == pl.Date else text.cast(dtype)


def conformed(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """A frame that came through Arrow, with the names and the known types of `schema`."""
    columns = zip(schema.items(), frame.get_columns(), strict=True)
    typed = {n: c if dtype in (c.dtype, pl.Unknown) else c.cast(dtype) for (n, dtype), c in columns}
    return pl.DataFrame(typed)
