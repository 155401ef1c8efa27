"""Counts a table, and refuses or warns of what the counts show to be wrong with it."""

import re
from dataclasses import replace

from lazynb.base.columns import Column
from lazynb.base.options import Options
from lazynb.base.spellings import look_alikes
from lazynb.engines.raw_counts import check_classes
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.default_kinds import check_kinds, with_distinct
from lazynb.stats.grid import Grid
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics, Times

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
_ROUNDING = 1e-9


def checked_statistics(table: Table, request: Request, options: Options) -> Statistics:
    """The table's answer to a request, if a model can be made of it."""
    request = with_distinct(table, request)
    statistics = table.aggregate(request)
    # Without smoothing only a class that has no values needs the number of different ones.
    lacking = (s.feature.name for s in request.specs if s.values and not s.distinct)
    if not options.alpha and not all(statistics.counts[name].non_null.all() for name in lacking):
        specs = (replace(spec, distinct=True) for spec in request.specs)
        statistics = table.aggregate(request.with_specs(*specs))
    if statistics.times is not None and request.time is not None:
        _check_calendar(statistics.times, request.time, options.half_life)
        if undated := statistics.times.undated:
            rows = f"{undated:,.0f} labelled row(s) have no time in {short_repr(options.time)}"
            table.warnings.setdefault("undated", f"{rows}, and were left out.")
    labels = statistics.strata["label"] if statistics.labels is None else statistics.labels
    if not len(labels):
        raise _nothing_to_count(table, request, options)
    check_classes(labels.n_unique() if request.keys else len(labels), request)
    if request.weight is not None and "fold" not in request.keys:
        check_weights(statistics, request.weight.name)
    check_kinds(table, request, statistics)
    is_typed_text = request.target.family == "text" and not request.target.is_from_text
    if is_typed_text and (pair := look_alikes(labels.to_list())):
        table.warnings["labels"] = (
            f"The target {short_repr(options.target)} holds both {short_repr(pair[0])} and "
            f"{short_repr(pair[1])}, which count as different classes. If they mean the same, "
            "spell them alike."
        )
    return statistics


def check_weights(statistics: Statistics, name: str) -> None:
    """Raise if a group's weights add up to less than a row for each class."""
    grid = Grid(statistics, None)
    totals, classes = grid.spread(statistics.frequency).sum(axis=0), grid.present.sum(axis=0)
    if (is_light := totals < classes * (1 - _ROUNDING)).any():
        group = int(is_light.argmax())
        place = f" in the group {short_repr(grid.groups.row(group))}" if grid.is_grouped else ""
        raise LazyNBError(
            f"The weights in {short_repr(name)} add up to {totals[group]:.4g}{place}, less than "
            f"its {classes[group]} classes, so smoothing would swamp them. A weight is a number "
            "of rows: scale normalised weights up to add to the row count."
        )


def _nothing_to_count(table: Table, request: Request, options: Options) -> LazyNBError:
    if not table.has_rows():
        cause = "The table is empty" if options.where is None else "No row of the table meets where"
        return LazyNBError(f"{cause}, so there is nothing to learn from.")
    wanted = [f"a label in {short_repr(request.target.name)}"]
    if request.weight is not None:
        wanted.append(f"a weight above 0 in {short_repr(request.weight.name)}")
    if request.time is not None:
        name = short_repr(request.time.name)
        wanted.append(f"a time in {name} no later than as_of (by default, now)")
    lacking = " and ".join(wanted)
    return LazyNBError(f"The table has no labelled rows to learn from: none has {lacking}.")


def _check_calendar(times: Times, column: Column, half_life: float | None) -> None:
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
