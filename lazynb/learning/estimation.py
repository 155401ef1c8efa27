"""Asks a table for the statistics that a query needs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, as_list, distinct
from lazynb.base.options import Options
from lazynb.base.spellings import look_alikes
from lazynb.bayes import calibration
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.scorer import Estimate
from lazynb.engines.polars.table import PolarsTable, RowsTable
from lazynb.engines.table import Table
from lazynb.engines.tally import check_classes
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.time_check import check_calendar
from lazynb.stats.bins import quantile_edges
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import FeatureRequest, Request
from lazynb.stats.statistics import Statistics, merged, sum_by

# For a larger batch, listing its values costs more than counting all of the table's.
MOST_ROWS_LISTED = 10_000
_MOST_GROUPS_LISTED = 1_000


def request_for(layout: Layout, options: Options, query: EncodedRows | None = None) -> Request:
    """For the query's values and groups; without a query, for all."""
    if query is not None and query.length > MOST_ROWS_LISTED:
        query = None
    asked = {} if query is None or options.calibrate else query.asked
    needs = [
        likelihood_of(f).need(f.column, asked.get(f.name), options.alpha) for f in layout.features
    ]
    request = layout.request(options, needs)
    if query is None or not layout.by:
        return request
    groups = tuple(distinct(keys) + [None] * (None in as_list(keys)) for keys in query.keys)
    return (
        replace(request, groups=groups) if max(map(len, groups)) <= _MOST_GROUPS_LISTED else request
    )


def estimate(table: Table, layout: Layout, options: Options, request: Request) -> Estimate:
    if not (options.calibrate or any(need.measure == "bins" for need in request.needs)):
        return Estimate(layout, options, checked_statistics(table, request, options))
    table.hold_state()
    if not layout.by:
        return _learned(table, layout, options, request)
    nothing = request.needing(*map(unasked, request.needs))
    overview = checked_statistics(table, nothing, options)
    groups = overview.strata.drop("label").unique(maintain_order=True)
    if not len(groups):
        edges = {feature.name: [np.empty(0)] for feature in layout.features}
        return Estimate(layout, options, overview, edges)
    # Bins and weights are learned for each group as its own model would learn them.
    whole = request.needing(*(replace(need, values=None) for need in request.needs))
    parts = [_learned(t, layout, options, r) for t, r in _by_group(table, whole, groups)]
    statistics = merged([part.statistics for part in parts], options.half_life)
    edges = {name: [part.edges[name][0] for part in parts] for name in parts[0].edges}
    weights = [part.weights for part in parts if part.weights is not None]
    return Estimate(
        layout,
        options,
        replace(statistics, labels=overview.labels),
        edges,
        np.hstack(weights) if weights else None,
    )


def _by_group(
    table: Table, request: Request, groups: pl.DataFrame
) -> Iterator[tuple[Table, Request]]:
    if not isinstance(table, PolarsTable):
        for key in groups.iter_rows():
            yield table, replace(request, groups=tuple([value] for value in key))
        return
    parts = pl.concat(table.training_rows(request)).partition_by(groups.columns, as_dict=True)
    for key in groups.iter_rows():
        yield RowsTable(parts[key]), replace(request, groups=None, folds=None, held_out=None)


def _learned(table: Table, layout: Layout, options: Options, request: Request) -> Estimate:
    """An estimate for one group, with bins and perhaps weights taken from a sample of it."""
    sampling = replace(request, sample=calibration.SAMPLE_ROWS)
    only_numbers = (n if n.measure == "bins" else unasked(n) for n in request.needs)
    numbers = sampling.needing(*only_numbers)
    if options.calibrate:
        sample = pl.concat(table.training_rows(sampling))
        plain = replace(numbers, sample=None, folds=None, held_out=None, groups=None)
        sampled = RowsTable(sample).aggregate(plain)
    else:
        sampled = table.aggregate(numbers)
    names = [need.column.name for need in request.needs if need.measure == "bins"]
    edges = {name: [_edges(sampled, name, options)] for name in names}
    needs = (
        replace(n, edges=edges[n.column.name][0]) if n.measure == "bins" else n
        for n in request.needs
    )
    statistics = checked_statistics(table, request.needing(*needs), options)
    found = Estimate(layout, options, replace(statistics, labels=None), edges)
    if options.calibrate:
        return replace(found, weights=calibration.column_weights(found, sample)[:, None])
    return found


def unasked(need: FeatureRequest) -> FeatureRequest:
    """A need that counts nothing, but keeps its column in the hash that folds and samples use."""
    if need.measure == "bins":
        return replace(need, edges=np.empty(0))
    return replace(need, values=[], distinct=False)


def _edges(sampled: Statistics, name: str, options: Options) -> Floats:
    counts = sampled.counts[name]
    values = np.asarray(counts.values, dtype=np.float64)
    scale = Grid(sampled, options.half_life).scale[counts.stratum]
    weights, order = sum_by(counts.value, counts.count * scale, len(values)), values.argsort()
    return quantile_edges(values[order], weights[order], sampled.frequency.sum())


def checked_statistics(table: Table, request: Request, options: Options) -> Statistics:
    statistics = table.aggregate(request)
    # Without smoothing N_i was not asked for, but a class with no values has the share 1 / N_i.
    if not options.alpha and any(
        need.values and not need.distinct and not statistics.counts[need.column.name].non_null.all()
        for need in request.needs
    ):
        statistics = table.aggregate(
            request.needing(*(replace(n, distinct=True) for n in request.needs))
        )
    if (times := statistics.times) is not None and request.time is not None:
        check_calendar(times, request.time, options.half_life)
    labels = statistics.strata["label"] if statistics.labels is None else statistics.labels
    if not len(labels):
        raise _nothing_to_count(table, request, options)
    check_classes(labels.n_unique() if request.keys else len(labels), request)
    if request.weight is not None and "fold" not in request.keys:
        check_weights(statistics, request.weight.name)
    if times is not None and times.undated:
        table.warnings.setdefault(
            "undated",
            f"{times.undated:,.0f} labelled row(s) have no time in {short_repr(options.time)}, "
            "and were left out.",
        )
    is_typed_text = request.target.family == "text" and not request.target.is_from_text
    if is_typed_text and (pair := look_alikes(labels.to_list())):
        table.warnings["labels"] = (
            f"The target {short_repr(options.target)} holds both {short_repr(pair[0])} and "
            f"{short_repr(pair[1])}, which count as different classes. If they mean the same, "
            "spell them alike."
        )
    return statistics


def check_weights(statistics: Statistics, name: str) -> None:
    grid = Grid(statistics, None)
    totals, classes = grid.spread(statistics.frequency).sum(axis=0), grid.present.sum(axis=0)
    for group in np.flatnonzero(totals < classes * (1 - 1e-9))[:1]:
        place = (
            f" in the group {short_repr(grid.groups.row(int(group)))}" if grid.is_grouped else ""
        )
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
        wanted.append(
            f"a time in {short_repr(request.time.name)} no later than as_of (by default, now)"
        )
    return LazyNBError(
        f"The table has no labelled rows to learn from: none has {' and '.join(wanted)}."
    )
