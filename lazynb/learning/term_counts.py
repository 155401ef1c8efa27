"""Counts, on the whole table, the terms that calibration chose on a sample of it."""

from dataclasses import replace

import numpy as np

from lazynb.base.arrays import Floats, Index, Indices, as_series
from lazynb.bayes.calibration.terms import PairCounts
from lazynb.bayes.scorer import Estimate
from lazynb.engines.table import Table, TableChangedError
from lazynb.stats.crossing import Categories, Crossing, DateLevels, Standardised
from lazynb.stats.features import Feature, Input
from lazynb.stats.grid import Grid
from lazynb.stats.request import FeatureSpec, Request
from lazynb.stats.statistics import Counts, subtract_or_zero

CHANGED = "The table changed between the passes of calibrate. Try again."


def count_terms(
    crossings: list[Crossing],
    scaled: list[tuple[Feature, Standardised]],
    counted: Estimate,
    table: Table,
    request: Request,
    unit: float,
) -> tuple[list[PairCounts], Floats]:
    """Each crossing's counts, and the scaled numbers' moments (3 by classes by numbers).

    A weight of `unit` counts as one row. The table is read only for what `counted` lacks.
    """
    half_life = counted.options.half_life
    grid = Grid(counted.statistics, half_life)
    known = [_counted_already(crossing, counted, grid) for crossing in crossings]
    specs = [
        FeatureSpec(Feature(f"cells {at}", "categorical", _inputs(crossing), crossing), "levels")
        for at, crossing in enumerate(crossings)
        if known[at] is None
    ]
    specs += [
        FeatureSpec(Feature(f"curve {at}", "gaussian", feature.inputs, standardised), "moments")
        for at, (feature, standardised) in enumerate(scaled)
    ]
    statistics = table.aggregate(request.with_specs(*specs)) if specs else counted.statistics
    if not statistics.strata.equals(counted.statistics.strata):
        raise TableChangedError(CHANGED)
    counts = []
    for at, already in enumerate(known):
        if already is None:
            cells = statistics.counts[f"cells {at}"]
            already = _cell_counts(cells, np.asarray(cells.values, np.intp), grid)
        counts.append(replace(already, rows=already.rows / unit))
    moments, scale = statistics.moments, grid.scale[:, None]
    count, sum_sq_dev = moments.count * scale / unit, moments.sum_sq_dev * scale / unit
    return counts, np.array([count, moments.mean, sum_sq_dev])


def _inputs(crossing: Crossing) -> tuple[Input, ...]:
    return tuple(axis.feature.inputs[0] for axis in crossing.axes)


def _counted_already(crossing: Crossing, counted: Estimate, grid: Grid) -> PairCounts | None:
    """The counts of a lone category, or of a number's usual bins, from the estimate itself."""
    axis, *others = crossing.axes
    counts = counted.statistics.counts[axis.feature.name]
    if others or isinstance(axis, DateLevels):
        return None
    if isinstance(axis, Categories):  # values that it does not list share the next level
        listed = Index(axis.values).find(as_series(counts.values, axis.values.dtype))
        levels = listed % (axis.width - 1)
    elif np.array_equal(axis.cuts, counted.edges[axis.feature.name][0]):
        levels = np.asarray(counts.values, np.intp)
    else:
        return None
    nulls = subtract_or_zero(counted.statistics.size, counts.non_null)
    with_nulls = replace(
        counts,
        stratum=np.append(counts.stratum, np.arange(len(nulls))),
        value=np.append(counts.value, np.full(len(nulls), len(levels))),
        count=np.append(counts.count, nulls),
    )
    return _cell_counts(with_nulls, np.append(levels, axis.width - 1), grid)


def _cell_counts(counts: Counts, cell_of_value: Indices, grid: Grid) -> PairCounts:
    """A count table by cell, given the cell of each of its values."""
    rows = grid.weighed(counts)
    return PairCounts.of(cell_of_value[counts.value], counts.stratum, rows, len(grid.scale))
