"""What the sinks share to keep typed values as they are, or refuse them."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError, comma_list, short_repr

TEXTS = (pl.String, pl.Categorical, pl.Enum)
_IN_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}
# polars panics on spelling a date more than about 260,000 years away.
_MOST_DAYS = 95_000_000
_DAYS_TO_1973 = 1_096


def cannot_hold(file_format: str, what: str, name: str) -> LazyNBError:
    """The error for a column that Parquet can hold, and this format cannot."""
    return LazyNBError(
        f"{file_format} cannot hold the {what} in column {short_repr(name)}. Write Parquet, or "
        "leave the column out."
    )


def each_column(batch: pl.DataFrame, change: Callable[[pl.Series, str], pl.Series]) -> pl.DataFrame:
    """`change` gets a column and its name apart, since polars takes some names for patterns."""
    return pl.DataFrame({c.name: change(c.alias(""), c.name) for c in batch.get_columns()})


def leaves(column: pl.Series) -> Iterator[pl.Series]:
    """The plain values in a column, however deep in lists and structs."""
    if isinstance(column.dtype, pl.BaseExtension):
        yield from leaves(column.ext.storage())
    elif column.dtype == pl.Map:
        yield from leaves(column.map.entries())
    elif column.dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from leaves(field.alias(""))
    elif column.dtype.is_nested():
        yield from leaves(column.explode())
    else:
        yield column


def retyped(dtype: Any, change: Callable[[Any], Any]) -> Any:
    """The type with `change` made to each plain type in it."""
    if dtype == pl.List:
        return pl.List(retyped(dtype.inner, change))
    if dtype == pl.Array:
        return pl.Array(retyped(dtype.inner, change), dtype.size)
    if dtype == pl.Map:
        return pl.Map(retyped(dtype.key, change), retyped(dtype.value, change))
    if dtype == pl.Struct:
        return pl.Struct({field.name: retyped(field.dtype, change) for field in dtype.fields})
    return change(dtype)


def text_ready(column: pl.Series, name: str, file_format: str) -> pl.Series:
    """The column, ready for polars to write each of its values as exact text."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    for leaf in leaves(column):
        if leaf.dtype == pl.Binary:
            raise cannot_hold(file_format, "bytes", name)
        if leaf.dtype not in (pl.Date, pl.Datetime):
            continue
        counts: Any = leaf.to_physical()
        day = _IN_A_DAY[leaf.dtype.time_unit] if isinstance(leaf.dtype, pl.Datetime) else 1
        first, last = (counts.min() or 0) // day, (counts.max() or 0) // day
        if max(-first, last) > _MOST_DAYS:
            raise cannot_hold(file_format, "infinite or far-off dates", name)
        if first < _DAYS_TO_1973 and _has_odd_offsets(leaf):
            column = column.cast(retyped(column.dtype, _in_utc))
    return column


def _has_odd_offsets(times: pl.Series) -> bool:
    """Some zones once had offsets with seconds, which polars would round to minutes."""
    is_zoned = getattr(times.dtype, "time_zone", None) is not None
    return is_zoned and (times.dt.base_utc_offset().dt.total_seconds() % 60 != 0).any()


def _in_utc(dtype: Any) -> Any:
    return pl.Datetime(dtype.time_unit, "UTC") if getattr(dtype, "time_zone", None) else dtype


def as_cells(column: pl.Series, name: str, file_format: str) -> pl.Series:
    """As `text_ready`, for a format with one plain value in each cell."""
    column = text_ready(column, name, file_format)
    if column.dtype.is_nested():
        raise cannot_hold(file_format, "lists or structs", name)
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column


def refuse_objects(batch: pl.DataFrame, holder: str) -> None:
    """Raise if a column holds Python objects. `holder` is "file" or "table"."""
    if objects := [name for name, dtype in batch.schema.items() if dtype == pl.Object]:
        raise LazyNBError(
            f"No {holder} can hold the Python objects in {comma_list(objects)}. Convert them to "
            "text, or leave them out."
        )
