"""Converts query values to the form in which a column of the table is compared."""

import math
from collections.abc import Iterable, Mapping, Sized
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Values, distinct
from lazynb.base.columns import Column
from lazynb.base.local_times import year_first
from lazynb.base.missing import are_missing, is_missing, without_marks
from lazynb.base.notices import Notices
from lazynb.base.numbers import PLAIN_NUMBER, plain_numbers, read_loosely
from lazynb.base.spellings import BOOLEAN_WORDS, read_booleans, tidy, tidy_text
from lazynb.base.times import in_calendar, read_moments, to_moment
from lazynb.base.words import lowered, split_text, split_texts
from lazynb.errors import LazyNBError, short_repr

_PLAIN_TYPES = (str, int, bool)
_TEXTS = (pl.String, pl.Categorical, pl.Enum)
_LARGEST_KEY = 10**39


def to_builtin(value: Any) -> Any:
    """The built-in form of a value, or None for each library's spelling of missing."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal):
        return value if math.isfinite(value) else None
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def to_number(value: Any, column: Column) -> float:
    """A float, NaN when the value is missing."""
    if type(value) is float and math.isfinite(value):
        return value
    value = to_builtin(value)
    if value is None:
        return math.nan
    if isinstance(value, str) and not _is_plain_number(value, column):
        return float(to_numbers([value], column)[0])
    try:
        is_time = column.family == "time" and isinstance(value, date)
        number = to_moment(value).timestamp() if is_time else float(value)
    except TypeError, ValueError, OverflowError:
        raise _not_a_number(value, column) from None
    return number if math.isfinite(number) else math.nan


def _is_plain_number(text: str, column: Column) -> bool:
    is_read_plainly = column.family != "time" and column.decimal == "." and not column.missing
    return is_read_plainly and PLAIN_NUMBER.fullmatch(text) is not None


def read_cells(cells: pl.Series, column: Column) -> pl.Series:
    """Text as the column's numbers, or its times in seconds; null where a cell is missing."""
    cells = without_marks(cells, column.missing)
    if column.family == "time":
        numbers = read_moments(year_first(cells, column.day_form)).dt.epoch("us") / 1e6
    else:
        numbers = read_loosely(cells, column.decimal, column.unit)
    if column.family == "boolean":
        numbers = numbers.fill_null(read_booleans(cells).cast(pl.Float64))
    if numbers.null_count() > cells.null_count() and not column.is_forced:
        unread = cells.filter(numbers.is_null())
        if len(strays := unread.filter(~are_missing(unread))):
            raise _not_a_number(strays[0], column)
    return numbers


def _not_a_number(value: Any, column: Column) -> LazyNBError:
    expected = "a time such as 2024-01-31" if column.family == "time" else "a number"
    return LazyNBError(
        f"Column {short_repr(column.name)} needs {expected}, but got {short_repr(value)}. Correct "
        "the value or, if the column holds categories, name it as categorical in kinds (--kind)."
    )


def to_numbers(values: Values, column: Column) -> list[float] | Floats:
    """`to_number` for each value."""
    if isinstance(values, list):
        if not any(isinstance(value, str) for value in values):
            return [to_number(value, column) for value in values]
        # Text that is no Unicode is no number either, and must not stop polars.
        texts = [v.encode(errors="replace").decode() for v in values if isinstance(v, str)]
        read = iter(to_numbers(pl.Series(texts, dtype=pl.String), column))
        return [next(read) if isinstance(v, str) else to_number(v, column) for v in values]
    if values.dtype in _TEXTS:
        values = read_cells(values.cast(pl.String), column)
    elif column.family == "time" and values.dtype in (pl.Date, pl.Datetime):
        values = in_calendar(values).dt.epoch("us") / 1e6
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        numbers: Floats = values.cast(pl.Float64).to_numpy()
        return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers
    known = distinct(values) if _is_hashable(values) else values.drop_nulls().head(1).to_list()
    converted = np.array([*(to_number(value, column) for value in known), math.nan])
    return converted[Index(known).find(values)]


def to_level(value: Any, column: Column, notices: Notices) -> Any:
    """The value in the column's own type; None when it is missing or cannot occur there."""
    is_exact = column.family == "text" and not (column.is_from_text or column.ignores)
    if is_exact and type(value) is str and value.isascii():
        return value
    value = to_builtin(value)
    if isinstance(value, Sized) and not isinstance(value, str):
        raise LazyNBError(
            f"Column {short_repr(column.name)} takes one value, but got {short_repr(value)}."
        )
    try:
        return None if value is None else _converted(value, column)
    except ArithmeticError, AttributeError, KeyError, TypeError, ValueError:
        notices.unseen.setdefault(column.name, value)
        return None


def to_text(value: Any) -> str:
    """A value as a column of text would spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    # pandas turns integers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _converted(value: Any, column: Column) -> Any:
    """Raises if the column's type has no such value, as it has no 2.4 among integers."""
    if column.level_dtype == pl.String:
        text = to_text(value)
        text.encode()  # a lone surrogate is in no table
        if column.ignores:
            return text.rstrip(" ") if column.ignores == "padding" else lowered(text)
        if not column.is_from_text:
            return text
        if isinstance(value, int | float) and column.spellings and not column.spellings.merges:
            return column.spellings.find(value) or text
        return _respelled(tidy_text(text), column)
    if isinstance(value, str) and is_missing(value, column.missing):
        return None
    if column.family == "boolean":
        return BOOLEAN_WORDS[to_text(value).strip().lower()]
    if column.family == "time":
        if isinstance(value, str) and column.day_form:
            value = year_first(pl.Series([value]), column.day_form).item()
        return _time_level(value, column.dtype)
    if isinstance(value, str) and not _is_plain_number(value, column):
        marks = column.decimal + ".,"
        spelled = (plain_numbers(pl.Series([value]), mark, column.unit)[0] for mark in marks)
        value = next(filter(None, spelled), "")
    if column.family == "float":
        return to_builtin(np.float32(value) if column.dtype == pl.Float32 else float(value))
    number = Decimal(value if isinstance(value, int) else str(value))
    if abs(number) > _LARGEST_KEY:
        raise ValueError(value)
    exact = int(number) if column.family == "integer" else number
    if exact != number or pl.Series([exact], dtype=column.dtype, strict=False)[0] != exact:
        raise ValueError(value)
    return exact


def _respelled(text: str, column: Column) -> str | None:
    """A tidy cell as the text file's column spells it; None if it marks a missing value."""
    if not text or text in column.missing:
        return None
    return (column.spellings and column.spellings.merges and column.spellings.find(text)) or text


def _time_level(value: Any, dtype: pl.DataType) -> date:
    if isinstance(dtype, pl.Datetime):
        return to_moment(value) if dtype.time_zone else to_moment(value).replace(tzinfo=None)
    moment = value if isinstance(value, datetime) else to_moment(value)
    if moment.time() != datetime.min.time():
        raise ValueError(value)
    return moment.date()


def to_levels(values: Values, column: Column, notices: Notices) -> Values:
    """`to_level` for each value."""
    if isinstance(values, list):
        return [to_level(value, column, notices) for value in values]
    dtype = column.level_dtype
    if values.dtype in (pl.Date, pl.Datetime):
        values = in_calendar(values)
    if dtype == pl.String and values.dtype in _TEXTS:
        text = values.cast(pl.String)
        if not (column.is_from_text or column.ignores):
            return text
        written = text.drop_nulls().unique()
        levels = pl.Series([_converted(cell, column) for cell in written], dtype=dtype)
        is_changed = levels.ne_missing(written)
        return text.replace(written.filter(is_changed), levels.filter(is_changed))
    if values.dtype == dtype and column.family != "float":
        return values
    if not _is_hashable(values):
        return pl.Series(to_levels(values.to_list(), column, notices), dtype=dtype)
    known = values.drop_nulls().unique(maintain_order=True)
    converted = [to_level(value, column, notices) for value in known]
    return pl.Series([*converted, None], dtype=dtype).gather(Index(known).find(values))


def to_words(values: Values, column: Column) -> Values:
    """Each text or list as its list of words; None where it is missing."""
    if isinstance(values, list):
        return [_words_of(to_builtin(value), column) for value in values]
    if column.family == "list" and isinstance(values.dtype, pl.List | pl.Array):
        return values.alias("").cast(pl.List(pl.String)).list.drop_nulls()
    if column.family == "text" and values.dtype in _TEXTS:
        texts = values.cast(pl.String)
        texts = without_marks(tidy(texts), column.missing) if column.is_from_text else texts
        return pl.select(split_texts(pl.lit(texts))).to_series()
    return pl.Series(to_words(values.to_list(), column), dtype=pl.List(pl.String))


def _words_of(value: Any, column: Column) -> list[str] | None:
    if column.is_from_text and isinstance(value, str):
        value = _respelled(tidy_text(value), column)
    if value is None:
        return None
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    if column.family == "text" and not is_several and not isinstance(value, Mapping):
        return split_text(to_text(value))
    if column.family == "list" and is_several:
        return [to_text(item) for item in map(to_builtin, value) if item is not None]
    if column.family == "list" and isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    raise LazyNBError(
        f"Column {short_repr(column.name)} takes a {column.family}, not {short_repr(value)}."
    )


def _is_hashable(values: pl.Series) -> bool:
    return not (values.dtype.is_nested() or values.dtype == pl.Object)
