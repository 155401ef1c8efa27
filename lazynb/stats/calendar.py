"""A time's weekday, month and hour in UTC, alike in numpy, polars and SQL.

Each is computed from seconds since 1970 and numbered from 0. A time outside the years 1 to 9999
is missing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.columns import INTEGER

# Hours count from the start of the year 1, a Monday, so that no remainder is negative.
FIRST_SECOND, _END = -62_135_596_800, 253_402_300_800
_WEEK = 7 * 24
CODES = 12 * _WEEK
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"


class CalendarDialect(Protocol):
    """The templates of a dialect that take seconds since 1970."""

    @property
    def hours(self) -> str: ...
    @property
    def month(self) -> str: ...
    @property
    def remainder(self) -> str: ...
    def cast(self, x: str, type_name: str) -> str: ...


@dataclass(frozen=True)
class DatePart:
    """A transform from seconds to one part's number, which is its position in `levels`."""

    name: str
    levels: tuple[str, ...]
    in_polars: Callable[[pl.Expr], pl.Expr]  # from whole seconds
    in_sql: str  # from {hours}, {month} and the operator {mod}
    output = INTEGER

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        return self.in_polars(_whole_seconds(*inputs))

    def sql(self, dialect: CalendarDialect, *inputs: str) -> str:
        return _sql(self.in_sql, dialect, *inputs)


class CalendarCode:
    """A transform from seconds to all three parts: 168 times the month plus the week's hour."""

    output = INTEGER

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        seconds = _whole_seconds(*inputs)
        return _month(seconds) * _WEEK + _hours(seconds) % _WEEK

    def sql(self, dialect: CalendarDialect, *inputs: str) -> str:
        return _sql(f"({{month}} - 1) * {_WEEK} + {{hours}} {{mod}} {_WEEK}", dialect, *inputs)


def _whole_seconds(x: pl.Expr) -> pl.Expr:
    return pl.when(x.is_between(FIRST_SECOND, _END, "left")).then(x).floor().cast(pl.Int64)


def _hours(seconds: pl.Expr) -> pl.Expr:
    return (seconds - FIRST_SECOND) // 3600


def _month(seconds: pl.Expr) -> pl.Expr:
    return (seconds // 86400).cast(pl.Date).dt.month().cast(pl.Int64) - 1


def _sql(template: str, dialect: CalendarDialect, x: str) -> str:
    hours, month = f"({dialect.hours.format(x)})", dialect.month.format(x)
    value = template.format(hours=hours, month=month, mod=dialect.remainder)
    return (
        f"CASE WHEN {x} >= {FIRST_SECOND} AND {x} < {_END} THEN {dialect.cast(value, 'BIGINT')} END"
    )


WEEKDAY = DatePart(
    "weekday",
    tuple(_WEEKDAYS.split()),
    lambda seconds: _hours(seconds) // 24 % 7,
    f"({{hours}} {{mod}} {_WEEK} - {{hours}} {{mod}} 24) / 24",  # exact, whether or not `/` rounds
)
MONTH = DatePart("month", tuple(_MONTHS.split()), _month, "{month} - 1")
HOUR = DatePart(
    "hour",
    tuple(f"{hour}h" for hour in range(24)),
    lambda seconds: _hours(seconds) % 24,
    "{hours} {mod} 24",
)
PARTS = (WEEKDAY, MONTH, HOUR)
CALENDAR_CODE = CalendarCode()


def parts_of_codes(codes: Indices) -> Indices:
    """The weekdays, months and hours that `CalendarCode` packed, as three rows."""
    return np.array([codes % _WEEK // 24, codes // _WEEK, codes % 24])


def date_parts(seconds: Floats) -> Indices:
    """The weekdays, months and hours of some times, as three rows; -1 where a time is missing."""
    is_known = (seconds >= FIRST_SECOND) & (seconds < _END)
    whole = np.floor(np.where(is_known, seconds, 0.0)).astype(np.int64)
    month = whole.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    hours = (whole - FIRST_SECOND) // 3600
    return np.where(is_known, np.array([hours // 24 % 7, month, hours % 24]), -1)
