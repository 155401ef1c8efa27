"""How much a column tells about the class: their mutual information, in nats over all rows."""

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.bayes.calibration.terms import PairCounts
from lazynb.bayes.decision import log_posterior
from lazynb.bayes.kinds.base import Likelihood
from lazynb.bayes.kinds.calendar import Calendar
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.gaussian import Gaussian
from lazynb.bayes.kinds.words import Words
from lazynb.stats.grid import Grid
from lazynb.stats.statistics import EMPTY_SHARE, Counts, sum_by

_MOST_CLASSES_INTEGRATED = 200
# Points and weights that integrate over a standard normal distribution.
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(41)


def information(likelihood: Likelihood, position: int) -> float | None:
    """Of one of a likelihood's columns, over the rows that have a value. None if it is constant."""
    if isinstance(likelihood, Gaussian):
        return _of_normals(likelihood, position)
    if isinstance(likelihood, Calendar):
        parts = (information(likelihood.parts, at) for at, _ in likelihood.parts_of(position))
        told = [max(nats, 0.0) for nats in parts if nats is not None]
        # The parts of a few dates repeat each other.
        return min(sum(told), _entropy(likelihood.grid)) if told else None
    assert isinstance(likelihood, Categorical | Words)
    counts = likelihood.grid.statistics.counts[likelihood.names[position]]
    if len(counts.values) < 2:
        return None
    return _of_counts(counts, likelihood.grid, are_words=isinstance(likelihood, Words))


def _of_counts(counts: Counts, grid: Grid, are_words: bool) -> float:
    """From a count table. Each word is a column of its own, which a row holds or lacks."""
    count, label = grid.weighed(counts), grid.label[counts.stratum]
    group, non_null = grid.group[counts.stratum], grid.amounts(counts.non_null)
    # From here on, the same value in two groups is two values.
    _, first, value = np.unique(
        group * len(counts.values) + counts.value, return_index=True, return_inverse=True
    )
    of_value, of_class = sum_by(value, count, len(first)), non_null[label, group]
    rows = non_null.sum(axis=0)
    held = _weighed_log(count, count * rows[group] / (of_value[value] * of_class))
    classes = (non_null > 0).sum(axis=0)
    if not are_words:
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
    """Words repeat each other, so their sum is made to level off at the classes' entropy."""
    most = _entropy(grid)
    return most * -float(np.expm1(-nats / most)) if most else 0.0


def _of_normals(gaussian: Gaussian, position: int) -> float | None:
    """Integrates, over each class's bell curve, what a value adds to that class's log share."""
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
    """The classes to integrate over, each with the number of such classes that it stands for.

    The work grows with the square of the classes, so of very many only a sample is used.
    """
    if len(rows) <= _MOST_CLASSES_INTEGRATED:
        return [(k, 1.0) for k in range(len(rows))]
    step = rows.sum() / _MOST_CLASSES_INTEGRATED
    drawn = rows.cumsum().searchsorted((np.arange(_MOST_CLASSES_INTEGRATED) + 0.5) * step)
    return [(k, step / rows[k]) for k in drawn.tolist()]


def conditional_entropy(counts: PairCounts) -> float:
    """The entropy of the class given the cell, corrected for what small cells gain by chance."""
    cells, cell = np.unique(counts.pairs // counts.classes, return_inverse=True)
    of_cell = sum_by(cell, counts.rows, len(cells))
    freedom = np.count_nonzero(counts.rows) - np.count_nonzero(of_cell)
    with np.errstate(all="ignore"):
        return float(_weighed_log(counts.rows, of_cell[cell] / counts.rows).sum() + freedom / 2)
