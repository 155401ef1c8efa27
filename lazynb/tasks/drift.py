"""Compares some rows with the table, column by column."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.options import Options
from lazynb.bayes.drift.meter import DriftMeter
from lazynb.bayes.drift.stability import SERIOUS, Drift
from lazynb.bayes.scorer import Estimate
from lazynb.engines.table import Table
from lazynb.learning.checks import checked_statistics
from lazynb.learning.estimation import binned, request_for, sampled_edges
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import Source, with_stable_table
from lazynb.sources.rows import Rows
from lazynb.stats.features import Feature
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics
from lazynb.tasks.batches import RowBatches

_DECILES = 10
_SAMPLED_ROWS = 10_000  # which only place the deciles: the rows between them are all counted
_SCHEMA = {
    "column": pl.String,
    "drift": pl.Float64,
    "missing_before": pl.Float64,
    "missing_now": pl.Float64,
    "unseen": pl.Float64,
    "note": pl.String,
}


def drift(source: Source, options: Options, rows: Rows | Source) -> pl.DataFrame:
    """The drift of the rows, which are read once the table has freed its connection."""
    return drift_of_rows(*_prepared(source, options, rows))


@with_stable_table
def _prepared(table: Table, options: Options, rows: Rows | Source) -> tuple[DriftMeter, RowBatches]:
    layout = lay_out(table, options)
    batches = RowBatches(rows, layout)
    return meter_of(table, layout, options), batches


def meter_of(
    table: Table, layout: Layout, options: Options, counted: Estimate | None = None
) -> DriftMeter:
    """A meter that knows each number by its deciles, whatever its kind in the model.

    It takes categories and words from `counted`, a whole estimate of the table's held state.
    """
    table.hold_state()
    layout = replace(layout, features=tuple(map(_as_measured, layout.features)))
    request = request_for(layout, options)
    numbers = tuple(spec for spec in request.specs if spec.feature.kind == "binned")
    edges: dict[str, list[Floats]] = {}
    if numbers:
        sampled = table.aggregate(replace(request, specs=numbers, by=(), sample=_SAMPLED_ROWS))
        for name, counts in sampled.counts.items():
            values = np.asarray(counts.values, np.float64)
            # Values beyond all of the table's get levels of their own.
            ends = (
                [values.min(), np.nextafter(values.max(), values.max() + 1)] if len(values) else []
            )
            edges[name] = [np.union1d(sampled_edges(sampled, name, options, _DECILES), ends)]
    statistics = _statistics(table, binned(request, edges), options, counted)
    return DriftMeter(Estimate(layout, options, statistics, edges), is_thorough=True)


def _statistics(
    table: Table, request: Request, options: Options, counted: Estimate | None
) -> Statistics:
    if counted is not None and not options.learns_bins:
        known, features = counted.statistics, counted.layout.features
        left = [spec for spec in request.specs if spec.feature not in features]
        if not left:
            return known
        rest = checked_statistics(table, request.with_specs(*left), options)
        # They differ if the time of some row has come meanwhile.
        if np.array_equal(rest.frequency, known.frequency):
            return replace(rest, counts=known.counts | rest.counts)
    return checked_statistics(table, request, options)


def _as_measured(feature: Feature) -> Feature:
    is_number = feature.inputs[0].form == "number"
    return replace(feature, kind="binned", transform=None) if is_number else feature


def drift_of_rows(meter: DriftMeter, batches: RowBatches) -> pl.DataFrame:
    """The drift of all the rows."""
    for rows in batches:
        meter.add(batches.encoded(rows))
    return drift_table(meter.drifts(batches.notices.absent))


def drift_table(drifts: list[Drift]) -> pl.DataFrame:
    """The frame that `drift` returns."""
    lines = [
        (d.column, d.index, d.missing_before, d.missing_now, d.unseen, _note(d)) for d in drifts
    ]
    return pl.DataFrame(lines, _SCHEMA, orient="row")


def _note(drift: Drift) -> str | None:
    if drift.is_serious:
        return drift.cause
    if drift.index is not None and drift.index > SERIOUS:
        return "may be chance, with so few rows"
    return "a date: only missing values count" if drift.is_date else None
