"""Asks a table for the statistics that some rows need."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, as_list, distinct
from lazynb.base.options import Options
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.scorer import Estimate
from lazynb.engines.polars.table import PolarsTable, RowsTable
from lazynb.engines.table import Table
from lazynb.learning import calibration
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import decide_kinds
from lazynb.stats.bins import quantile_edges
from lazynb.stats.features import Bins
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import FeatureSpec, Request
from lazynb.stats.statistics import Statistics, merged, sum_by

# For a larger batch, listing its values costs more than counting all of the table's.
_MOST_ROWS_LISTED = 10_000
_MOST_GROUPS_LISTED = 1_000


def request_for(layout: Layout, options: Options, rows: EncodedRows | None = None) -> Request:
    """For the rows' values and groups; without rows, for all."""
    if rows is not None and rows.length > _MOST_ROWS_LISTED:
        rows = None
    asked = {} if rows is None or options.calibrate else rows.asked
    specs = [likelihood_of(f).spec(f, asked.get(f.name), options.alpha) for f in layout.features]
    if options.calibrate and rows is not None and rows.length == 1 and not rows.absent:
        # Calibration cuts numbers its own way. Their usual bins only stand in for absent columns,
        # and show whether a batch has drifted.
        specs = [_in_one_bin(spec) if spec.feature.kind == "binned" else spec for spec in specs]
    request = layout.request(options, specs)
    if rows is None or not layout.by:
        return request
    groups = tuple(distinct(keys) + [None] * (None in as_list(keys)) for keys in rows.keys)
    are_few = max(map(len, groups)) <= _MOST_GROUPS_LISTED
    return replace(request, groups=groups) if are_few else request


def _in_one_bin(spec: FeatureSpec) -> FeatureSpec:
    return replace(spec, values=[0], distinct=False)


def estimate(table: Table, layout: Layout, options: Options, request: Request) -> Estimate:
    """Count what is requested. Bins and calibration first look at a sample of each group."""
    if not (options.calibrate or any(feature.kind == "binned" for feature in layout.features)):
        return Estimate(layout, options, checked_statistics(table, request, options))
    table.hold_state()
    if layout.by or request.split:  # otherwise the counts tell, before anything is fitted
        decide_kinds(table, layout, options, [feature.name for feature in layout.features])
    if not layout.by:
        return _learned(table, layout, options, request)
    overview = checked_statistics(table, request.with_specs(), options)
    groups = overview.strata.drop("label").unique(maintain_order=True)
    if not len(groups):
        edges = {feature.name: [np.empty(0)] for feature in layout.features}
        nothing = table.aggregate(binned(request, edges))
        return Estimate(layout, options, nothing, edges)
    # Bins and weights are learned for each group as its own model would learn them.
    whole = request.with_specs(*(replace(spec, values=None) for spec in request.specs))
    parts = [_learned(t, layout, options, r) for t, r in _by_group(table, whole, groups)]
    statistics = merged([part.statistics for part in parts], options.half_life)
    edges = {name: [part.edges[name][0] for part in parts] for name in parts[0].edges}
    weights = [part.weights for part in parts if part.weights is not None]
    statistics = replace(statistics, labels=overview.labels)
    calibrations = [of_group for part in parts for of_group in part.calibrations]
    stacked = np.hstack(weights) if weights else None
    return Estimate(layout, options, statistics, edges, stacked, calibrations)


def _by_group(
    table: Table, request: Request, groups: pl.DataFrame
) -> Iterator[tuple[Table, Request]]:
    if not isinstance(table, PolarsTable):
        for key in groups.iter_rows():
            yield table, replace(request, groups=tuple([value] for value in key))
        return
    parts = pl.concat(table.training_rows(request)).partition_by(groups.columns, as_dict=True)
    for key in groups.iter_rows():
        yield RowsTable([parts[key]]), replace(request, groups=None, split=None)


def _learned(table: Table, layout: Layout, options: Options, request: Request) -> Estimate:
    """An estimate for one group, with bins and perhaps further terms chosen on a sample of it."""
    searched = len(layout.features) if options.calibrate else 0
    sampling = replace(request, sample=calibration.sample_rows(searched))
    specs = [spec for spec in request.specs if spec.feature.kind == "binned"]
    edges = {spec.feature.name: [np.empty(0)] for spec in specs}
    numbers, sampled_table = sampling.with_specs(*(s for s in specs if s.values is None)), table
    if options.calibrate:
        sample = pl.concat(table.training_rows(sampling))
        numbers = replace(numbers, sample=None, split=None, groups=None)
        sampled_table = RowsTable([sample])
    if numbers.specs:
        sampled = sampled_table.aggregate(numbers)
        edges |= {name: [sampled_edges(sampled, name, options)] for name in sampled.counts}
    statistics = checked_statistics(table, binned(request, edges), options)
    counted = Estimate(layout, options, replace(statistics, labels=None), edges)
    return calibration.calibrated(counted, sample, table, request) if options.calibrate else counted


def binned(request: Request, edges: dict[str, list[Floats]]) -> Request:
    """With its binned features counted by these edges."""
    specs = list(request.specs)
    for at, spec in enumerate(specs):
        if spec.feature.kind == "binned":
            bins = Bins(edges[spec.feature.name][0])
            specs[at] = replace(spec, feature=replace(spec.feature, transform=bins))
    return request.with_specs(*specs)


def sampled_edges(sampled: Statistics, name: str, options: Options, bins: int = 0) -> Floats:
    """Where to cut a column, from the counts of its different values in a sample."""
    counts = sampled.counts[name]
    values = np.asarray(counts.values, dtype=np.float64)
    rows = Grid(sampled, options.half_life).weighed(counts)
    weights, order = sum_by(counts.value, rows, len(values)), values.argsort()
    return quantile_edges(values[order], weights[order], sampled.frequency.sum(), bins)
