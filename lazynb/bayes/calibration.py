"""Learns how much each column's evidence should count, so that probabilities can be trusted."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.decision import log_posterior
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate, Scorer

SAMPLE_ROWS = 50_000
_MOST_TERMS = 1_000_000  # rows by columns by classes, in the fit
_FEWEST_ROWS, _MOST_ROWS = 2_000, 30_000
_LARGEST_WEIGHT, _USUAL_WEIGHT, _PULL = 3.0, 0.5, 2.0
_LARGEST_TERM = 1e3


def column_weights(estimate: Estimate, sample: pl.DataFrame) -> Floats:
    """The weights that give the sample's rows, each left out in turn, the least log-loss."""
    # A cost may name a class that this group or fold lacks, and plays no part here.
    scorer = Scorer(replace(estimate, options=replace(estimate.options, cost={})))
    columns = len(estimate.layout.features)
    if not columns:
        return np.empty(0)
    rows = min(max(_MOST_TERMS // (columns * scorer.grid.shape[0]), _FEWEST_ROWS), _MOST_ROWS)
    if len(sample) > rows:
        # Evenly through the sorted rows: every class in proportion, and alike on every engine.
        keys = [name for name, dtype in sample.schema.items() if not dtype.is_nested()]
        sample = sample.sort(keys)[np.linspace(0, len(sample) - 1, rows).astype(np.intp)]
    held = HeldOut(sample, scorer)
    left_out = held.left_out(np.minimum(held.frequency, 1.0))
    with np.errstate(all="ignore"):
        ranges = list(scorer.terms(left_out))
        log_prior = np.hstack([prior for _, prior, _ in ranges])
        blocks = [scorer.in_feature_order(terms, at.stop - at.start) for at, _, terms in ranges]
        terms = np.concatenate(blocks, axis=2)
        terms = np.nan_to_num(terms - terms.max(axis=0)).clip(-_LARGEST_TERM, 0)
        # The only row of its class cannot be predicted without itself.
        usable = np.isfinite(log_prior[held.label, np.arange(len(sample))])
        weight = (held.frequency * held.decay())[usable]
        return _fit(terms[..., usable], log_prior[:, usable], held.label[usable], weight)


def _fit(terms: Floats, log_prior: Floats, label: Indices, weight: Floats) -> Floats:
    """Newton's method within bounds. The loss is convex, so the optimum is unique."""
    row = np.arange(len(label))
    observed = terms[label, :, row].T @ weight

    def loss(w: Floats) -> tuple[float, Floats]:
        log_chances = log_posterior(log_prior + w @ terms)
        penalty = _PULL / 2 * ((w - _USUAL_WEIGHT) ** 2).sum()
        return penalty - log_chances[label, row] @ weight, np.exp(log_chances)

    w: Floats = np.full(terms.shape[1], _USUAL_WEIGHT)
    current, chances = loss(w)
    for _ in range(100):
        expected = np.einsum("kcr,kr->cr", terms, chances)
        slope = expected @ weight - observed + _PULL * (w - _USUAL_WEIGHT)
        curvature = _PULL * np.eye(len(w))
        for of_class, chance in zip(terms, chances, strict=True):
            spread = (of_class - expected) * np.sqrt(chance * weight)
            curvature += spread @ spread.T
        step: Floats = _bounded_step(curvature, slope, -w, _LARGEST_WEIGHT - w)
        if abs(step).max() < 1e-7:
            return w + step
        for _ in range(40):
            tried, chances = loss(w + step)
            if tried <= current + 1e-12 * abs(current):
                break
            step /= 2
        w, current = w + step, tried
    return w


def _bounded_step(curvature: Floats, slope: Floats, low: Floats, high: Floats) -> Floats:
    """The minimum of a quadratic within a box, by freeing and pinning coordinates."""
    step = np.zeros(len(slope))
    for _ in range(10 * len(slope)):
        tilt = slope + curvature @ step
        pinned = ((step <= low) & (tilt > 0)) | ((step >= high) & (tilt < 0))
        while True:
            free, move = ~pinned, np.zeros(len(slope))
            move[free] = -np.linalg.solve(curvature[np.ix_(free, free)], tilt[free])
            outward = ((step <= low) & (move < 0)) | ((step >= high) & (move > 0))
            if not outward.any():
                break
            pinned |= outward
        if abs(move).max() < 1e-13:
            break
        bound = np.where(move > 0, high, low)
        room = np.where(move == 0, np.inf, (bound - step) / move)
        length = min(room.min(), 1.0)
        step = np.where(room <= length, bound, step + length * move)
    return step
