"""Calibrates one group: prepares a sample for the search, and makes terms of what that chooses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, as_series
from lazynb.bayes.calibration.search.model import Sample, Selection, Term
from lazynb.bayes.calibration.search.rows import fitted_rows
from lazynb.bayes.calibration.search.selection import select_terms
from lazynb.bayes.calibration.terms import Calibration, CellTerm, Curve
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate, Scorer
from lazynb.engines.table import Table, TableChangedError
from lazynb.learning.term_counts import CHANGED, count_terms
from lazynb.stats.calendar import PARTS
from lazynb.stats.crossing import Axis, Categories, Crossing, DateLevels, Intervals, Standardised
from lazynb.stats.features import Feature
from lazynb.stats.request import Request

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS, _FEWEST_SAMPLED = 16_000_000, 5_000
_MERGED_ROWS = 2_000  # up to which equal rows are merged, since the fit then uses every row
# The search makes its own terms of these. Other kinds keep theirs, and only get a weight.
_SEARCHED_KINDS = ("categorical", "binned", "calendar")
# The rest tell a table of single weighted cases from one of counts.
_FEWEST_CASES, _SHARE_OF_CASES = 100, 0.9
_SPARSENESS = 10  # combinations of values that could occur, for each row
# The share of all weight beyond 1 a row. Whole weights need more, since rows also agree by chance.
_LEAST_SURPLUS, _LEAST_WHOLE_SURPLUS = 0.05, 0.25


def sample_rows(columns: int) -> int:
    """The search holds each cell of its sample several times, so a wide table gives fewer rows."""
    return min(SAMPLE_ROWS, max(_SAMPLE_CELLS // max(columns, 1), _FEWEST_SAMPLED))


def calibrated(counted: Estimate, sample: pl.DataFrame, table: Table, request: Request) -> Estimate:
    """The estimate with its calibration. `request` is the one that `counted` answers."""
    features = counted.layout.features
    if not features or not len(counted.statistics.size):
        return replace(counted, weights=np.zeros((len(features), 1)))
    # The intercepts would undo a prior that the user chose. A cost or a threshold plays no part
    # here, and may name a class that this group or fold lacks.
    plain = replace(counted.options, prior="smoothed", cost={}, threshold={})
    scorer = Scorer(replace(counted, options=plain))
    held = HeldOut(_in_fixed_order(sample), scorer)
    if (held.label < 0).any():
        raise TableChangedError(CHANGED)
    axes = [axis for f in features for axis in _axes(f, held.encoded.asked[f.name])]
    # The search judges each row without itself. A row that counts many cases loses one of them. A
    # single case loses all its weight, or it would vouch for itself and be memorised.
    if _are_single_cases(held):
        own, unit = held.frequency, max(float(held.frequency.mean()), 1.0)
    else:
        own, unit = np.minimum(held.frequency, 1.0), 1.0
    selection = _search(held, axes, own, unit)

    crossings = [_crossing(term, axes, counted) for term in selection.terms]
    gaussians = selection.gaussians
    scaled = [(axes[g.column].feature, Standardised(g.centre, g.scale)) for g in gaussians]
    counts, moments = count_terms(crossings, scaled, counted, table, request, unit)
    terms = [*map(CellTerm, crossings, selection.weights.tolist(), counts, strict=True)]
    curves = [Curve(*scaled[at], g.weight, moments[..., at]) for at, g in enumerate(gaussians)]
    weights = np.zeros((len(features), 1))
    keeps_its_term = [feature.kind not in _SEARCHED_KINDS for feature in features]
    weights[keeps_its_term, 0] = selection.other_weights
    calibration = Calibration(selection.intercepts, terms, curves)
    return replace(counted, weights=weights, calibrations=[calibration])


def _in_fixed_order(sample: pl.DataFrame) -> pl.DataFrame:
    """The sample sorted by label and values, so that an engine's order cannot change the fit."""
    if len(sample) <= _MERGED_ROWS:
        # The fit rounds, so only with copies merged do they give exactly what a weight does.
        copies = pl.col("weight").sum() if "weight" in sample else pl.len().cast(pl.Float64)
        sample = sample.group_by(pl.exclude("weight")).agg(weight=copies)
    lists = pl.selectors.list().as_expr().list.join(" ")
    return sample.sort("label", ~pl.selectors.list() - pl.selectors.by_name("label"), lists)


def _are_single_cases(held: HeldOut) -> bool:
    """Whether the weighted rows are single cases, as in a survey, rather than counts of cases.

    A table of counts has values that come with several classes, or most values that can occur.
    """
    frequency = held.frequency
    surplus = np.maximum(frequency - 1, 0).sum()
    least = _LEAST_SURPLUS if (frequency % 1).any() else _LEAST_WHOLE_SURPLUS
    if len(frequency) < _FEWEST_CASES or surplus < least * frequency.sum():
        return False
    values = held.rows.select(held.inputs)
    is_sparse = math.prod(column.n_unique() for column in values) >= _SPARSENESS * len(values)
    numbers = (column for column in values if column.dtype == pl.Float64)
    is_sparse |= any(column.n_unique() >= _SHARE_OF_CASES * len(values) for column in numbers)
    unique = frequency[values.is_unique().to_numpy()].sum()
    return is_sparse and bool(unique >= _SHARE_OF_CASES * frequency.sum())


def _axes(feature: Feature, sampled: Any) -> list[Axis]:
    """The axes that the search may make of a feature. It chooses a number's cuts itself."""
    if feature.kind == "categorical":
        counts = sampled.alias("value").drop_nulls().value_counts(name="rows")
        commonest_first = counts.sort("rows", "value", descending=[True, False])["value"]
        return [Categories(feature, commonest_first)]
    if feature.kind == "calendar":
        return [DateLevels(feature, part) for part in PARTS]
    return [Intervals(feature, np.empty(0))] if feature.kind == "binned" else []


def _search(held: HeldOut, axes: list[Axis], own: Floats, unit: float) -> Selection:
    """The search's result, in which a column is a position among the axes.

    Each row is judged without `own` of its weight, and a weight of `unit` counts as one row.
    """
    columns = []
    for axis in axes:
        values = held.encoded.asked[axis.feature.name]
        is_number = isinstance(axis, Intervals)
        columns.append(values if is_number else (axis.levels(values) + 1) % axis.width)
    classes, decay = held.scorer.grid.shape[0], held.decay()
    sample = Sample(columns, held.label, classes, held.frequency * decay / unit, own * decay / unit)

    # The log prior and the terms of the kinds that are not searched, each row left out.
    estimate = held.scorer.estimate
    others = tuple(f for f in estimate.layout.features if f.kind not in _SEARCHED_KINDS)
    scorer = Scorer(replace(estimate, layout=replace(estimate.layout, features=others)))
    chosen = fitted_rows(len(held.rows), classes)
    fitted = HeldOut(held.rows[chosen], held.scorer)
    with np.errstate(all="ignore"):
        ranges = list(scorer.terms(fitted.left_out(own[chosen])))
        log_prior = np.hstack([prior for _, prior, _ in ranges])
        blocks = [scorer.in_feature_order(terms, at.stop - at.start) for at, _, terms in ranges]
        other_terms = np.concatenate(blocks, axis=2)
        return select_terms(sample, log_prior, other_terms, estimate.options.interactions)


def _crossing(term: Term, axes: list[Axis], counted: Estimate) -> Crossing:
    """A term of the search, with its columns, cuts and values as those of the table."""
    crossed = []
    for part in term:
        axis = axes[part.column]
        if isinstance(axis, Intervals):
            axis = replace(axis, cuts=np.array(part.cuts, np.float64))
        elif isinstance(axis, Categories) and (len(term) > 1 or part.most):
            axis = replace(axis, values=axis.values[: part.most])
        elif isinstance(axis, Categories):  # alone, it has even the values that the sample lacks
            every = counted.statistics.counts[axis.feature.name].values
            axis = replace(axis, values=as_series(every, axis.values.dtype))
        crossed.append(axis)
    return Crossing(tuple(crossed))
