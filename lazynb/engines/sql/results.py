"""Turns what a driver returns into frames of known types."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError, short_repr

Schema = Mapping[str, pl.DataType]
ROWS_AT_ONCE = 100_000


def frame_of(rows: list[Any], schema: Schema) -> pl.DataFrame:
    """Rows of Python values as a frame, refusing any that its types would alter."""
    columns = zip(*rows, strict=True) if rows else ([] for _ in schema)
    series = {}
    for (name, dtype), values in zip(schema.items(), columns, strict=True):
        try:
            if dtype == pl.Boolean:
                series[name] = pl.Series(values, dtype=pl.Int64).cast(dtype)
            else:
                series[name] = pl.Series(values, dtype=dtype)
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            if dtype in (pl.String, pl.Binary):
                series[name] = pl.Series([_spelled(value, dtype) for value in values], dtype=dtype)
                continue
            odd = next(v for v in values if v is not None and not _fits(v, dtype))
            raise LazyNBError(
                f"A column declared as {dtype} holds {short_repr(odd)}. Correct the value, "
                "or cast the column in a query."
            ) from None
    return pl.DataFrame(series)


def _spelled(value: Any, dtype: pl.DataType) -> str | bytes | None:
    """A number among text or bytes, with all its digits."""
    if value is None or isinstance(value, bytes):
        return value
    return str(value) if dtype == pl.String else str(value).encode()


def _fits(value: Any, dtype: pl.DataType) -> bool:
    try:
        pl.Series([value], dtype=dtype)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        return False
    return True


def conformed(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """A frame that came through Arrow, with the names and the known types of `schema`."""
    columns = zip(schema.items(), frame.get_columns(), strict=True)
    return pl.DataFrame(
        {
            name: column if dtype in (column.dtype, pl.Unknown) else column.cast(dtype)
            for (name, dtype), column in columns
        }
    )
