"""Judges the model period by period, each time knowing only the rows before the period.

The past is counted once, in the table's own engine. The last periods' rows must come out to be
scored, so they are counted here, and each period's counts are merged into those before it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.columns import INTEGER, Column
from lazynb.base.options import Options, check_count, duration_seconds
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate
from lazynb.engines.polars.spool import Spool
from lazynb.engines.polars.table import RowsTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import check_kinds, decide_kinds
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.reports.advice import evaluation_with_notes
from lazynb.reports.evaluation import Backtest
from lazynb.reports.scorecard import ClassTotals, Scorecard
from lazynb.sources.opening import with_stable_table
from lazynb.stats.request import Request, Split
from lazynb.stats.statistics import Statistics, merged, of_fold
from lazynb.tasks.evaluate import scorecard_for
from lazynb.tasks.folds import MOST_FOLDS, ByFold

# Seconds as floats round, so a row exactly one period old could land on either side of the edge.
_HALF_A_MICROSECOND = 5e-7


def check_periods(options: Options, every: object, periods: object) -> None:
    """Raise unless a backtest can be run with these arguments."""
    if options.time is None:
        raise LazyNBError("backtest needs time (--time), the column that dates each row.")
    duration_seconds(every, "every")
    check_count(periods, "periods", 1, MOST_FOLDS)


@with_stable_table
def backtest(
    table: Table, options: Options, every: str | timedelta, periods: int, positive: Any
) -> Backtest:
    """Judge those of the last periods that have rows, and also rows before them."""
    layout = lay_out(table, options)
    assert layout.time is not None
    table.hold_state()
    request = request_for(layout, options)
    overview = checked_statistics(table, replace(request.with_specs(), half_life=None), options)
    edges = _edges(*_span(table, request, overview), every, periods)

    def dated(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(fold=edges.searchsorted(rows["time"].to_numpy()) - 1)

    if options.learns_bins:
        decide_kinds(table, layout, options)
    recent = Spool(map(dated, table.training_rows(replace(request, since=float(edges[0])))))
    by_fold = replace(
        request.with_specs() if options.learns_bins else request, split=Split(INTEGER)
    )
    by_period = RowsTable(recent).aggregate(by_fold)
    held = by_period.strata["fold"].unique().sort().to_list()
    if options.learns_bins:  # which must not see the period either, so each takes its own pass
        pasts = (replace(request, as_of=float(edges[period])) for period in held)
        estimates = [estimate(table, layout, options, past) for past in pasts]
    else:
        first = table.aggregate(replace(request, as_of=float(edges[0])))
        *counted, whole = _merged_forward(first, by_period, held, options.half_life)
        check_kinds(table, request, whole)
        estimates = [Estimate(layout, options, statistics) for statistics in counted]

    method = f"Backtest of {len(held)} period{'s' * (len(held) > 1)}"
    dealt = ByFold(method, overview, dict(zip(held, estimates, strict=True)), recent)
    card, totals = scorecard_for(dealt, positive), {period: _Period() for period in held}
    for rows in recent:
        for _, (period, part) in dealt.map(rows, lambda held_out: _judged(held_out, card)):
            totals[period].add(*part)
    lines = pl.DataFrame([period.line(len(card.labels)) for period in totals.values()])
    report = evaluation_with_notes(card, method)
    start, rows_type = _as_time(lines["start"], layout.time), report.per_class["rows"].dtype
    return Backtest(
        **vars(report), periods=lines.with_columns(start, pl.col("rows").cast(rows_type))
    )


def _span(table: Table, request: Request, overview: Statistics) -> tuple[float, float]:
    """The times of the oldest and the newest row that count."""
    times = overview.times
    assert times is not None and times.least is not None and times.greatest is not None
    if times.greatest <= request.as_of:
        return times.least, times.greatest
    # Engines report the newest row that counts only under decay.
    decayed = table.aggregate(replace(request.with_specs(), half_life=1.0))
    return times.least, float(decayed.newest.max())


def _edges(oldest: float, newest: float, every: str | timedelta, periods: int) -> Floats:
    """The time after which each period starts. Periods that have no past are left out."""
    steps = np.arange(periods, 0, -1)
    if isinstance(every, str) and (months := re.fullmatch(r"\s*(\d+)\s*(mo|y)\s*", every)):
        edges = _months_before(newest, steps * float(months[1]) * (12 if months[2] == "y" else 1))
    else:
        edges = newest - steps * duration_seconds(every, "every")
    edges = edges[edges + _HALF_A_MICROSECOND >= oldest] + _HALF_A_MICROSECOND
    if not len(edges):
        raise LazyNBError(
            f"All the rows fall within one period of {short_repr(every)}, so none has a past to "
            "be predicted from. Choose a shorter one."
        )
    return edges


def _months_before(seconds: float, months: Floats) -> Floats:
    """By the calendar, so that monthly rows fall one to a period. A month's end stays its end."""
    day, time_of_day = np.datetime64(int(seconds // 86400), "D"), seconds % 86400
    month, a_day, a_month = day.astype("M8[M]"), np.timedelta64(1, "D"), np.timedelta64(1, "M")
    is_last = (day + a_day).astype("M8[M]") != month
    earlier = month - np.minimum(months, 1e6).astype(np.int64) * a_month
    last_days = (earlier + a_month).astype("M8[D]") - a_day
    days = last_days if is_last else np.minimum(earlier + (day - month.astype("M8[D]")), last_days)
    edges: Floats = days.astype(np.int64) * 86400.0 + time_of_day
    return edges


def _merged_forward(
    past: Statistics, by_period: Statistics, periods: list[int], half_life: float | None
) -> Iterator[Statistics]:
    """The statistics before each period, and then those of all the rows."""
    yield past
    for period in periods:
        yield (past := merged([past, of_fold(by_period, period)], half_life))


def _judged(held: HeldOut, card: Scorecard) -> tuple[int, tuple[float, Floats, pl.DataFrame]]:
    """Add one period's rows to the scorecard. Gives the period, and what `_Period.add` takes."""
    rows = card.add(held)
    amounts = np.array([np.ones(len(held.rows)), rows.choice == rows.label, rows.loss])
    start = float(held.rows["time"].to_numpy().min())
    return held.rows["fold"][0], (start, (amounts * rows.weight).sum(axis=1), rows.by_class)


class _Period:
    """The running totals of one period."""

    def __init__(self) -> None:
        self.start, self.totals, self.by_class = np.inf, np.zeros(3), ClassTotals()

    def add(self, start: float, totals: Floats, by_class: pl.DataFrame) -> None:
        self.start, self.totals = min(self.start, start), self.totals + totals
        self.by_class.add(by_class)

    def line(self, classes: int) -> dict[str, float]:
        rows, right, loss = self.totals.tolist()
        return {
            "start": self.start,
            "rows": rows,
            "accuracy": right / rows,
            "log_loss": loss / rows,
            "baseline_accuracy": self.by_class.largest(classes) / rows,
        }


def _as_time(seconds: pl.Series, column: Column) -> pl.Series:
    """In the column's own type, if it holds dates or times."""
    if column.family != "time":
        return seconds
    times = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    if zone := getattr(column.dtype, "time_zone", None):
        return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return times.dt.date() if column.dtype == pl.Date else times
