"""Ranks columns by their mutual information with the class, from aggregates alone."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.options import Options
from lazynb.bayes.calibration.terms import PairCounts
from lazynb.bayes.decision import log_posterior
from lazynb.bayes.kinds.base import Likelihood
from lazynb.bayes.kinds.calendar import Calendar
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.gaussian import Gaussian
from lazynb.bayes.kinds.words import Words
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import Table
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.stats.features import feature_of
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import specs_for
from lazynb.stats.statistics import EMPTY_SHARE, sum_by

_ID_LIKE = "id-like: nearly every row has its own value"
_CROSSED = "interaction: what these columns tell together"
_FEWEST_ROWS_FOR_IDS = 10
_MOST_CLASSES_INTEGRATED = 200
# Points and weights that integrate over a standard normal distribution.
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(41)


@with_stable_table
def importance(table: Table, options: Options) -> pl.DataFrame:
    """The columns by the bits that each alone tells about the class, best first."""
    layout = lay_out(table, options)
    decide_kinds(table, layout, options)
    interactions = _interactions(table, layout, options)
    ids = [*layout.identifiers, *_id_like(table, layout, options)]
    # Words count once a row, and counts by their mean and variance, whatever their kind.
    features = [
        feature_of(f.column, "bernoulli" if f.is_words else "gaussian")
        if f.kind not in ("categorical", "binned", "calendar")
        else f
        for f in layout.features
        if f.name not in ids
    ]
    layout, plain = replace(layout, features=tuple(features)), replace(options, calibrate=False)
    scorer = Scorer(estimate(table, layout, plain, request_for(layout, plain)))
    rows = scorer.grid.size.sum()
    ranked: list[tuple[str, float, str | None]] = []
    ranked += [(title, nats / rows / np.log(2), _CROSSED) for title, nats in interactions.items()]
    with np.errstate(all="ignore"):
        for feature, likelihood, position in scorer.by_feature():
            nats = _information(likelihood, position)
            note = "a single value or none" if nats is None else None
            ranked.append((feature.name, max(nats or 0.0, 0.0) / rows / np.log(2), note))
    ranked.sort(key=lambda line: -line[1])
    schema = {"column": pl.String, "importance": pl.Float64, "note": pl.String}
    return pl.DataFrame([*ranked, *((name, 0.0, _ID_LIKE) for name in ids)], schema, orient="row")


def _interactions(table: Table, layout: Layout, options: Options) -> dict[str, float]:
    """The nats of each set of columns that calibration crosses, summed over rows and groups."""
    if not (options.calibrate and options.interactions):
        return {}
    order = [feature.name for feature in layout.features]
    nats: dict[str, float] = defaultdict(float)
    counted = estimate(table, layout, options, request_for(layout, options))
    group_rows = Grid(counted.statistics, options.half_life).size.sum(axis=0)
    for calibration, rows in zip(counted.calibrations, group_rows, strict=False):
        best: dict[str, float] = defaultdict(float)
        for term in calibration.cell_terms:
            if len(term.names) > 1:
                title = term.title(order)
                classes, _ = term.chain[0]
                # A term may count in units of the mean weight, so its gain is scaled to the rows.
                gain = (_doubt(classes) - _doubt(term.counts)) * rows / classes.rows.sum()
                best[title] = max(best[title], gain)
        for title, of_group in best.items():
            nats[title] += of_group
    return nats


def _doubt(counts: PairCounts) -> float:
    """The class's entropy within the cells, in nats over all rows, plus what chance took off."""
    cells, cell = np.unique(counts.pairs // counts.classes, return_inverse=True)
    of_cell = sum_by(cell, counts.rows, len(cells))
    freedom = np.count_nonzero(counts.rows) - np.count_nonzero(of_cell)
    with np.errstate(all="ignore"):
        return float(_weighed_log(counts.rows, of_cell[cell] / counts.rows).sum() + freedom / 2)


def _id_like(table: Table, layout: Layout, options: Options) -> list[str]:
    """Categories too varied to be ranked, and integers that count the rows off."""
    coded = [f.column for f in layout.features if f.kind == "categorical"]
    integers = (f.column for f in layout.features if f.column.family == "integer")
    counting = [column for column in integers if column not in coded]
    request = layout.request(options, specs_for(coded + counting, "categorical", "levels", []))
    request = replace(request, by=(), weight=None, half_life=None)
    counts = checked_statistics(table, request, options).counts
    rows = {name: table.non_null.sum() for name, table in counts.items()}
    share = {
        name: table.distinct[0] / rows[name]
        for name, table in counts.items()
        if table.distinct is not None and rows[name] >= _FEWEST_ROWS_FOR_IDS
    }
    ids = [column.name for column in coded if share.get(column.name, 0) > 0.5]
    if unique := [column for column in counting if share.get(column.name) == 1]:
        spread = table.aggregate(
            replace(request, specs=specs_for(unique, "gaussian", "moments"))
        ).moments
        mean = (spread.count * spread.mean).sum(axis=0) / spread.count.sum(axis=0)
        deviations = (spread.sum_sq_dev + spread.count * (spread.mean - mean) ** 2).sum(axis=0)
        # n consecutive integers have a variance of n² / 12; gaps from deleted rows add to it.
        ids += [c.name for c, d in zip(unique, deviations, strict=True) if d < rows[c.name] ** 3]
    return ids


def _information(likelihood: Likelihood, position: int) -> float | None:
    """In nats, summed over the rows that have a value; None if the column cannot vary."""
    if isinstance(likelihood, Gaussian):
        return _of_normals(likelihood, position)
    if isinstance(likelihood, Calendar):
        parts = (_information(likelihood.parts, at) for at, _ in likelihood.parts_of(position))
        told = [max(nats, 0.0) for nats in parts if nats is not None]
        # The parts of a few dates repeat each other.
        return min(sum(told), _entropy(likelihood.grid)) if told else None
    assert isinstance(likelihood, Categorical | Words)
    grid = likelihood.grid
    counts = grid.statistics.counts[likelihood.names[position]]
    if len(counts.values) < 2:
        return None
    count, label = counts.count * grid.scale[counts.stratum], grid.label[counts.stratum]
    group, non_null = grid.group[counts.stratum], grid.amounts(counts.non_null)
    _, first, value = np.unique(group * len(counts.values) + counts.value, True, True)
    of_value, of_class = sum_by(value, count, len(first)), non_null[label, group]
    rows = non_null.sum(axis=0)
    held = _weighed_log(count, count * rows[group] / (of_value[value] * of_class))
    classes = (non_null > 0).sum(axis=0)
    if isinstance(likelihood, Categorical):
        # Chance alone gives half a nat for each degree of freedom.
        chance = (np.maximum(grid.distinct(counts) - 1, 0) * np.maximum(classes - 1, 0)).sum() / 2
        return float(held.sum() - chance)
    lacking, whole = of_class - count, rows[group[first]]
    rest = whole - of_value
    by_word = sum_by(value, held + _weighed_log(lacking, lacking / of_class), len(first))
    by_word += _weighed_log(rest, whole / rest)
    return _saturated(np.maximum(by_word - classes[group[first]] - 1, 0).sum(), grid)


def _weighed_log(weight: Floats, ratio: Floats) -> Floats:
    return np.where(weight > EMPTY_SHARE, weight * np.log(ratio), 0.0)


def _entropy(grid: Grid) -> float:
    """Of the classes, summed over the rows: the most that a column can tell."""
    return float(_weighed_log(grid.size, grid.size.sum(axis=0) / grid.size).sum())


def _saturated(nats: float, grid: Grid) -> float:
    """Words repeat each other, so their sum is bent under the most that a column can tell."""
    most = _entropy(grid)
    return most * -float(np.expm1(-nats / most)) if most else 0.0


def _of_normals(gaussian: Gaussian, position: int) -> float | None:
    normal, count = gaussian.normal, gaussian.count[:, position]
    mean, variance = normal.mean[:, position], normal.variance[:, position]
    if np.isnan(variance).all():
        return None
    log_share, nats = np.log(count / count.sum(axis=0)), 0.0
    for k, stands_for in _representatives(count.sum(axis=1)):
        x = mean[k] + np.sqrt(variance[k]) * _NODES[:, None, None]
        log_density = normal.log_peak[:, position] - (x - mean) ** 2 / (2 * variance)
        gain = log_posterior(np.moveaxis(log_density + log_share, 1, 0))[k] - log_share[k]
        nats += stands_for * np.nansum(count[k] * (_MASSES @ gain)) / _MASSES.sum()
    return float(nats)


def _representatives(rows: Floats) -> list[tuple[int, float]]:
    """Each class takes a pass over all, so of very many an even sample stands for the rest."""
    if len(rows) <= _MOST_CLASSES_INTEGRATED:
        return [(k, 1.0) for k in range(len(rows))]
    step = rows.sum() / _MOST_CLASSES_INTEGRATED
    drawn = rows.cumsum().searchsorted((np.arange(_MOST_CLASSES_INTEGRATED) + 0.5) * step)
    return [(k, step / rows[k]) for k in drawn.tolist()]
