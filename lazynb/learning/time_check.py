"""Checks that a `time` column dates the rows as the user means it to."""

import re

from lazynb.base.columns import Column
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.statistics import Times

_YEAR, _MONTH, _DAY = r"(1[5-9]|2[0-4]|99)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# By the digits before the point. As Unix seconds, each would be before 1974 or after 2285.
_CALENDARS = {
    "years": _YEAR,
    "years and months": _YEAR + _MONTH,
    "dates without dashes": rf"({_YEAR}|\d\d){_MONTH}{_DAY}",
    "a spreadsheet's serial days": r"[1-7]\d{4}",
    "Julian days": r"(2[3-5]\d\d|(19|20)\d\d)\d{3}",
    "dates and times without dashes": rf"20\d\d{_MONTH}{_DAY}\d{{4}}(\d\d)?",
    "Unix milliseconds, microseconds or nanoseconds": r"\d{11,}",
}
# A half-life under a minute shows that the numbers are meant as they are.
_SHORT_HALF_LIFE = 60


def check_calendar(times: Times, column: Column, half_life: float | None) -> None:
    """Raise if the column holds numbers, and they are plainly not Unix seconds."""
    if column.dtype.is_temporal() or (half_life is not None and half_life < _SHORT_HALF_LIFE):
        return
    if times.least is None or times.greatest is None:
        return
    least, greatest = str(int(times.least)), str(int(times.greatest))
    for calendar, digits in _CALENDARS.items():
        if re.fullmatch(digits, least) and re.fullmatch(digits, greatest):
            raise LazyNBError(
                f"The time column {short_repr(column.name)} holds numbers from {least} to "
                f"{greatest}, which look like {calendar}, but numbers are read as seconds since "
                "1970. Convert the column to dates or to Unix seconds, in the source or with "
                "query."
            )
