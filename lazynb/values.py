"""Converts query values to the form in which a column of the table is compared."""

import math
import unicodedata
from collections.abc import Sized
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lazynb.columns import Column
from lazynb.errors import LazyNBError, shown
from lazynb.hashing import MOST_VALUES, HashIndex
from lazynb.notices import Notices

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
# A few values travel as a list, which costs microseconds; many travel as a series.
Values: TypeAlias = list[Any] | pl.Series

# What people and spreadsheets write among numbers to say that there is none, in lower case.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n", "-", "--", "–", "—", "?", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
BOOLEAN_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_PLAIN_TYPES = (str, int, bool)


def plain(value: Any) -> Any:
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


def listed(values: Values) -> list[Any]:
    return values if isinstance(values, list) else values.to_list()


def as_series(values: Values, dtype: pl.DataType) -> pl.Series:
    return pl.Series(values, dtype=dtype) if isinstance(values, list) else values


def distinct(values: Values) -> list[Any]:
    """The values that are not missing, once each."""
    if isinstance(values, pl.Series):
        return values.drop_nulls().unique(maintain_order=True).to_list()
    return [value for value in dict.fromkeys(values) if value is not None]


def to_moment(value: Any) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value.strip())
    return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)


def to_seconds(value: Any) -> float:
    """Seconds since 1970. A time without a zone counts as UTC."""
    moment = to_moment(value)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def to_number(value: Any, column: Column) -> float:
    """A float, NaN when the value is missing."""
    value = plain(value)
    if value is None:
        return math.nan
    try:
        if isinstance(value, str):
            text = value.strip()
            if text.lower() in MISSING_MARKS:
                return math.nan
            if column.family == "time":
                return to_seconds(text)
            if column.family == "boolean" and text.lower() in BOOLEAN_WORDS:
                return float(BOOLEAN_WORDS[text.lower()])
            number = float(text.replace(column.unit, "", 1))
            return number if math.isfinite(number) else math.nan
        if column.family == "time" and isinstance(value, date):
            return to_seconds(value)
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise not_a_number(value, column) from None


def not_a_number(value: Any, column: Column) -> LazyNBError:
    expected = "a time such as 2024-01-31" if column.family == "time" else "a number"
    return LazyNBError(
        f"Column {shown(column.name)} needs {expected}, but got {shown(value)}. Correct the "
        "value or, if the column holds categories, name it as categorical in kinds (--kind)."
    )


def to_numbers(values: Values, column: Column) -> list[float] | Floats:
    if isinstance(values, list):
        return [to_number(value, column) for value in values]
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        numbers: Floats = values.cast(pl.Float64).to_numpy()
        return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers
    known = distinct(values) if _is_hashable(values) else values.drop_nulls().head(1).to_list()
    converted = np.array([*(to_number(value, column) for value in known), math.nan])
    return converted[Index(known).find(values)]


class _CannotOccurError(Exception):
    """The column's type has no such value, as 2.4 among integers."""


def to_level(value: Any, column: Column, notices: Notices) -> Any:
    """The value in the column's own type; None when it is missing or cannot occur there."""
    if type(value) is str and column.family == "text" and value.isascii() and not column.tidied:
        return value
    value = plain(value)
    if isinstance(value, Sized) and not isinstance(value, str):
        raise LazyNBError(f"Column {shown(column.name)} takes one value, but got {shown(value)}.")
    try:
        return None if value is None else _converted(value, column)
    except (_CannotOccurError, ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        notices.unseen.setdefault(column.name, value)
        return None


def to_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # pandas turns integers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _converted(value: Any, column: Column) -> Any:
    if column.level_dtype == pl.String:
        text = to_text(value)
        text.encode()  # a lone surrogate is in no table
        return (unicodedata.normalize("NFC", text.strip()) or None) if column.tidied else text
    if isinstance(value, str) and value.strip().lower() in MISSING_MARKS:
        return None
    if column.family == "boolean":
        return BOOLEAN_WORDS[to_text(value).strip().lower()]
    if column.family == "time":
        return _time_level(to_moment(value), column.dtype)
    if isinstance(value, str):
        value = value.replace(column.unit, "", 1)
    if column.family == "float":
        return plain(np.float32(value) if column.dtype == pl.Float32 else float(value))
    number = Decimal(value if isinstance(value, int) else str(value))
    if abs(number) > 10**39:
        raise _CannotOccurError
    exact = int(number) if column.family == "integer" else number
    if exact != number or pl.Series([exact], dtype=column.dtype, strict=False)[0] != exact:
        raise _CannotOccurError
    return exact


def _time_level(moment: datetime, dtype: pl.DataType) -> date:
    if isinstance(dtype, pl.Datetime):
        utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return utc if dtype.time_zone else utc.replace(tzinfo=None)
    if moment.time() != datetime.min.time():
        raise _CannotOccurError
    return moment.date()


def to_levels(values: Values, column: Column, notices: Notices) -> Values:
    if isinstance(values, list):
        return [to_level(value, column, notices) for value in values]
    dtype = column.level_dtype
    if column.family == "text" and values.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = values.cast(pl.String)
        return tidy(text) if column.tidied else text
    if values.dtype == dtype and column.family != "float":
        return values
    if not _is_hashable(values):
        return pl.Series(to_levels(values.to_list(), column, notices), dtype=dtype)
    known = values.drop_nulls().unique(maintain_order=True)
    converted = [to_level(value, column, notices) for value in known]
    return pl.Series([*converted, None], dtype=dtype).gather(Index(known).find(values))


def tidy(cells: pl.Series) -> pl.Series:
    """Cells of a text file without outer spaces and with composed accents; empty is null."""
    cells = cells.str.strip_chars()
    sizes = cells.str.len_bytes()
    if sizes.min() == 0:
        cells = cells.set(sizes == 0, None)
    if sizes.sum() != cells.str.len_chars().sum():
        written = cells.drop_nulls().unique()
        composed = written.str.normalize("NFC")
        if not composed.equals(written):
            cells = cells.replace(written, composed)
    return cells


def _is_hashable(values: pl.Series) -> bool:
    return not (values.dtype.is_nested() or values.dtype == pl.Object)


class Index:
    """Finds values among distinct known ones."""

    def __init__(self, known: Values) -> None:
        self.known = known
        self._hashed: HashIndex | None = None

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {value: i for i, value in enumerate(listed(self.known))}

    def find(self, values: Values) -> Indices:
        """The position of each value, or -1."""
        if isinstance(values, list):
            return np.array([self.positions.get(value, -1) for value in values], dtype=np.intp)
        if not len(self.known):
            return np.full(len(values), -1, dtype=np.intp)
        if len(self.known) <= MOST_VALUES and values.dtype == pl.String:
            self._hashed = self._hashed or HashIndex(as_series(self.known, values.dtype))
            return self._hashed.find(values)
        known = as_series(self.known, values.dtype)
        found = values.alias("").replace_strict(known, pl.Series(np.arange(len(known))), default=-1)
        return found.to_numpy().astype(np.intp, copy=False)


def find_rows(known: pl.DataFrame, rows: pl.DataFrame) -> Indices:
    """The position of each of `rows` among the distinct `known` rows, or -1. Nulls match."""
    joined = rows.select(known.columns).join(
        known.with_row_index("position"),
        on=known.columns,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    return joined["position"].cast(pl.Int64).fill_null(-1).to_numpy().astype(np.intp, copy=False)
