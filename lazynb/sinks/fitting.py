"""Gives values the types of a database's columns, and refuses any that would change."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from lazynb.base.columns import Names
from lazynb.engines.databases.writer import Slot, as_text, cannot_hold, refuse_where
from lazynb.errors import LazyNBError, comma_list
from lazynb.sinks.values import leaves, retyped

_PLAINER = {
    pl.Categorical: pl.String(),
    pl.Enum: pl.String(),
    pl.Null: pl.String(),
    pl.Float16: pl.Float32(),
    pl.Int128: pl.Decimal(38, 0),
    pl.UInt128: pl.Decimal(38, 0),
}
_UNIT_DIGITS = {"ms": 3, "us": 6, "ns": 9}
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def plain_type(dtype: Any) -> Any:
    """The type without what is polars' own, such as categories."""
    if isinstance(dtype, pl.BaseExtension):
        dtype = dtype.ext_storage()
    return retyped(dtype, lambda leaf: _PLAINER.get(leaf.base_type(), leaf))


def matched(names: Sequence[str], slots: Sequence[Slot], title: str) -> dict[str, Slot]:
    """The table's column for each of the result's. It may have others, if they have defaults."""
    paired = Names(slot.name for slot in slots).pair(names)
    unplaced = [name for name in names if name not in paired.values()]
    unfilled = [slot.name for slot in slots if slot.name not in paired and not slot.has_default]
    if unplaced or unfilled:
        differences = [f"the table lacks {comma_list(unplaced)}"] if unplaced else []
        differences += [f"the result lacks {comma_list(unfilled)}"] if unfilled else []
        raise LazyNBError(
            f"The columns of {title} are not those of the result: {', and '.join(differences)}. "
            "Nothing was written. Alter the table, or write to another."
        )
    return {paired[slot.name]: slot for slot in slots if slot.name in paired}


def fitted(
    batch: pl.DataFrame, slots: Mapping[str, Slot], declared: Mapping[str, str]
) -> pl.DataFrame:
    """The batch under the slots' names. `declared` are its columns' types in the same database."""
    columns = {}
    for name, slot in slots.items():
        column = batch.get_column(name).alias("")  # polars takes some names for patterns
        # What polars has no type for was read as text, which its own type takes back.
        is_own_text = column.dtype == pl.String and declared.get(name) == slot.type
        columns[slot.name] = column if is_own_text else _fitted(column, slot)
    return pl.DataFrame(columns)


def _fitted(column: pl.Series, slot: Slot) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.null_count() == len(column):
        dtype = pl.String() if slot.dtype == pl.Unknown else slot.dtype
        return pl.Series([None], dtype=dtype).new_from_index(0, len(column))
    try:
        column = _converted(column, plain_type(column.dtype), slot)
        if column.dtype == pl.String:
            column = _parsed(column, slot)
        if slot.is_in_utc and slot.dtype == pl.Datetime and _sort(column.dtype) == ("time", True):
            unit: Any = getattr(column.dtype, "time_unit", "us")
            column = column.cast(pl.Datetime(unit)).dt.replace_time_zone("UTC")
        if slot.dtype != pl.Unknown:
            column = _converted(column, slot.dtype, slot)
    except pl.exceptions.PolarsError:
        raise cannot_hold(slot, column.drop_nulls().head(1).to_list()[0]) from None
    if slot.length is not None and column.dtype == pl.String:
        refuse_where(column, column.str.len_chars() > slot.length, slot)
    for leaf in leaves(column):
        if leaf.dtype in (pl.Datetime, pl.Duration, pl.Time):
            spare = _UNIT_DIGITS[getattr(leaf.dtype, "time_unit", "ns")] - slot.second_digits
            if spare > 0:
                refuse_where(leaf, leaf.to_physical() % 10**spare != 0, slot)
    return column


def _converted(column: pl.Series, dtype: Any, slot: Slot) -> pl.Series:
    if column.dtype == dtype:
        return column
    if dtype == pl.String and not column.dtype.is_nested():
        return as_text(column)
    if _sort(column.dtype) != _sort(dtype):
        refuse_where(column, column.is_not_null(), slot)
    converted = column.cast(dtype, strict=False)
    refuse_where(column, converted.cast(column.dtype, strict=False).ne_missing(column), slot)
    return converted


def _sort(dtype: Any) -> object:
    """What two types share if a value of one can mean the same in the other."""
    if dtype in (pl.List, pl.Array):
        return "list", _sort(dtype.inner)
    if dtype in (pl.Date, pl.Datetime):
        return "time", getattr(dtype, "time_zone", None) is None
    if dtype in (pl.String, pl.Binary, pl.Categorical, pl.Enum, pl.Null):
        return "text"
    return "number" if dtype.is_numeric() or dtype == pl.Boolean else dtype.base_type()


def _parsed(text: pl.Series, slot: Slot) -> pl.Series:
    """Text, such as a CSV file's, as the numbers or times that the slot holds."""
    dtype = slot.dtype
    if dtype == pl.Boolean:
        parsed = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=dtype)
    elif dtype.is_numeric():
        refuse_where(text, text.str.contains(r"^[+-]?0\d"), slot)  # a code, such as 007
        parsed = text.cast(pl.Float64 if dtype.is_float() else dtype, strict=False)
        if isinstance(dtype, pl.Decimal):
            refuse_where(text, text.str.contains(rf"\.\d{{{dtype.scale},}}[1-9]|[eE]"), slot)
        elif dtype.is_float():
            refuse_where(text, text.str.contains(r"^[+-]?\d{16,}$"), slot)
    elif dtype in (pl.Date, pl.Datetime):
        has_offsets = text.str.contains(r":\d\d(\.\d+)? ?(Z|[+-][\d:]+)$").any()
        zone = "%#z" if has_offsets else ""
        refuse_where(text, text.str.contains(r"\.\d{6,}[1-9]"), slot)
        spaced = text.str.replace("T", " ", literal=True)
        forms = (f"%F{clock}{zone}" for clock in (" %T%.f", " %R", ""))
        read = [spaced.str.to_datetime(form, time_unit="us", strict=False) for form in forms]
        parsed = pl.select(pl.coalesce(read)).to_series()
    else:
        return text
    refuse_where(text, parsed.is_null() & text.is_not_null(), slot)
    return parsed
