"""Fits the terms' weights and the intercepts by Newton's method. The loss is convex."""

from dataclasses import dataclass

import numpy as np

from lazynb.base.arrays import Floats, Singles
from lazynb.bayes.calibration.search.rows import FittedRows

_RIDGE = 1.0
_MOST_STEPS, _MOST_HALVINGS, _MOST_RELEASES = 12, 20, 4
_LEAST_GAIN = 0.5  # nats
_DAMPING = 1e-5  # outweighs the rounding of single precision, so the curvature stays positive
_CHUNK_ROWS = 2_048  # stays in the cache
_LOWEST_SCORE = -30.0  # smaller chances would make slow, subnormal products


@dataclass(frozen=True)
class Fit:
    """Weights and intercepts, with the chances (classes by rows) and penalised loss they give."""

    weights: Floats
    intercepts: Floats
    chances: Singles
    loss: float


@dataclass(frozen=True)
class Problem:
    """The summed log-loss, plus a ridge, plus each weight times its penalty, for weights >= 0."""

    rows: FittedRows
    odds: Singles  # terms by classes by rows: each later class's log term less the first class's
    penalties: Floats

    def at(self, weights: Floats, intercepts: Floats) -> Fit:
        """The fit that has these weights and intercepts."""
        rows = self.rows
        scores = rows.log_prior + intercepts.astype(np.float32)[:, None]
        scores[1:] += np.einsum("t,tcr->cr", weights.astype(np.float32), self.odds)
        scores -= scores.max(axis=0)
        chances = np.exp(np.maximum(scores, _LOWEST_SCORE))
        total = chances.sum(axis=0)
        losses = np.log(total) - scores[rows.label, np.arange(len(total))]
        penalty = (weights * (self.penalties + _RIDGE * weights)).sum()
        loss = (losses * rows.weight).sum(dtype=float) + penalty + _RIDGE * (intercepts**2).sum()
        return Fit(weights, intercepts, chances / total, float(loss))

    def solve(self, weights: Floats, intercepts: Floats) -> Fit:
        """The best fit, starting from these weights and intercepts."""
        fit, terms = self.at(weights, intercepts), len(weights)
        for _ in range(_MOST_STEPS):
            step, before = self._step(fit), fit
            for _ in range(_MOST_HALVINGS):
                fit = self.at(before.weights + step[:terms], before.intercepts + step[terms:])
                if fit.loss <= before.loss:
                    break
                step /= 2
            else:
                return before
            if before.loss - fit.loss < _LEAST_GAIN:
                break
        return fit

    def _step(self, fit: Fit) -> Floats:
        """Newton's step for the weights, then the intercepts."""
        errors = (fit.chances - self.rows.is_label) * self.rows.weight
        by_weight = np.einsum("tcr,cr->t", self.odds, errors[1:]) + self.penalties
        now = np.concatenate([fit.weights, fit.intercepts])
        slope = np.concatenate([by_weight, errors.sum(axis=1)]) + 2 * _RIDGE * now
        lowest = np.concatenate([-fit.weights, np.full(len(fit.intercepts), -np.inf)])
        # A weight that the slope presses against zero stays there, and needs no curvature.
        moves = (lowest < 0) | (slope < 0)
        curvature = self._curvature(moves[: len(fit.weights)].nonzero()[0].tolist(), fit.chances)
        step = np.zeros(len(now))
        step[moves] = _bounded_step(curvature, slope[moves], lowest[moves])
        # Rounding drops the last digits, which may depend on how many threads BLAS has.
        return np.where(step > lowest, np.maximum(step.astype(np.float32), lowest), lowest)

    def _curvature(self, terms: list[int], chances: Singles) -> Floats:
        """The covariance, under the chances, of these terms and of the classes' indicators."""
        count, root_weight = len(terms), np.sqrt(self.rows.weight)
        moments = np.zeros((count + len(chances),) * 2)
        means = np.zeros((len(moments), len(root_weight)), np.float32)
        means[count:] = chances * root_weight
        for later, chance in enumerate(chances[1:]):
            root_chance = np.sqrt(chance)
            scale = root_chance * root_weight
            scaled = self.odds[terms, later]
            scaled *= scale
            moments[:count, :count] += _products(scaled)
            at = count + 1 + later
            moments[at, :count] = moments[:count, at] = np.einsum("tr,r->t", scaled, scale)
            scaled *= root_chance
            means[:count] += scaled
        moments[count:, count:] = np.diag((chances * self.rows.weight).sum(axis=1))
        ridge = np.diag(2 * _RIDGE + _DAMPING * moments.diagonal())
        curvature: Floats = moments - _products(means) + ridge
        return curvature


def _products(vectors: Singles) -> Floats:
    """Every pair's dot product, in double precision so that the order of summing hardly tells."""
    products = np.zeros((len(vectors), len(vectors)))
    for start in range(0, vectors.shape[1], _CHUNK_ROWS):
        chunk = vectors[:, start : start + _CHUNK_ROWS].astype(np.float64)
        products += chunk @ chunk.T
    return products


def _bounded_step(curvature: Floats, slope: Floats, lowest: Floats) -> Floats:
    """The minimum of a quadratic above bounds, by pinning and releasing many at a time."""
    pinned, releases = np.zeros(len(slope), dtype=np.bool_), 0
    while True:
        step, free = np.where(pinned, lowest, 0.0), ~pinned
        tilt = slope + (curvature * step).sum(axis=1)
        step[free] = -np.linalg.solve(curvature[free][:, free], tilt[free])
        if (step < lowest).any():
            pinned |= step < lowest
            continue
        released = pinned & (slope + (curvature * step).sum(axis=1) < 0)
        if not released.any() or releases == _MOST_RELEASES:
            return step
        pinned, releases = pinned & ~released, releases + 1
