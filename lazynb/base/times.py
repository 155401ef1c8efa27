"""The one definition of how a date or a time may be written, with its year first."""

import re
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from lazynb.base.local_times import first_readings

# Python's `fromisoformat` reads these just as `read_times` does.
_PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?", re.ASCII)
_YEAR_FIRST = r"^(\d{4}-|\d{8}(\D|$|\d{6}$))"
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_DAYS = ("%Y-%m-%d", "%Y%m%d")
_CLOCKS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y%m%d %H%M%S", "%Y%m%d%H%M%S")


_DATE_AS_TEXT = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])($|-[0-3]\d($|[T _-]\d))")


def read_times(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The cells as dates, as times without a zone or as times with one. Null for any other."""
    text = pl.col("cell").str.strip_chars()
    # The parser would take 2024011 for a date, and 24-01-31 for one in the year 24.
    # Python has no year 0.
    text = pl.when(text.str.contains(_YEAR_FIRST) & ~text.str.starts_with("0000")).then(text)
    forms = list(_DAYS)
    if isinstance(dtype, pl.Datetime):
        text = text.str.replace("T", " ", literal=True).str.replace(r" ?(Z|U C|UTC)$", "+00:00")
        forms = [form + "%#z" for form in _CLOCKS] if dtype.time_zone else [*_CLOCKS, *_DAYS]
    prepared = cells.to_frame("cell").select(text).to_series()
    return first_readings(prepared, forms, dtype).alias(cells.name)


def read_moments(cells: pl.Series) -> pl.Series:
    """The cells as times in UTC, each with a zone or without. Null where a cell is neither."""
    naive = read_times(cells, pl.Datetime("us")).dt.replace_time_zone("UTC")
    if naive.null_count() == cells.null_count():
        return naive
    return naive.fill_null(read_times(cells, pl.Datetime("us", "UTC")))


def in_calendar(times: pl.Series) -> pl.Series:
    """With null for a database's 'infinity' and any other year that Python has no date for."""
    days = times.cast(pl.Date).to_physical()
    return times.set(~days.is_between(_FIRST_DAY, _LAST_DAY).fill_null(True), None)


def are_dates(values: list[Any] | pl.Series) -> bool:
    """Whether the first values are all texts that start as 2024-01 or 2024-01-31 does."""
    first = list(values[:100])
    return bool(first) and all(isinstance(v, str) and _DATE_AS_TEXT.match(v) for v in first)


def to_moment(value: str | date) -> datetime:
    """A date, a time or the text of one as a time in UTC, which is assumed where no zone is."""
    if isinstance(value, str):
        is_plain = _PLAIN_TIME.fullmatch(value)
        moment = datetime.fromisoformat(value) if is_plain else read_moments(pl.Series([value]))[0]
        if moment is None:
            raise ValueError(value)
    elif isinstance(value, datetime):
        moment = value
    else:
        moment = datetime(value.year, value.month, value.day)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
