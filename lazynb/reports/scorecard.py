"""Scores held-out rows, and keeps totals whose size does not grow with their number."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices, find_rows
from lazynb.bayes.decision import NO_CHOICE, TIE_TOLERANCE, best_other, posterior
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Scorer, Scores
from lazynb.errors import LazyNBError
from lazynb.reports.ranking import Curve, Scored, ScoreSketch
from lazynb.stats.statistics import sum_by

LEAST_PROBABILITY = 1e-15
MOST_CLASSES_EVALUATED = 2_000
_BANDS = 10
_STEPS = 1_000  # of probability, by which rows are counted for the thresholds
_THRESHOLDS = np.array([1, 2, 5, *range(10, 1_000, 10), 995, 998, 999])
_SKETCHED_SCORES, _SMALLEST_SKETCH, _LARGEST_SKETCH = 2**13, 512, 4_096
_SMALL_BACKLOG = 1_000  # totals that wait to be added up
_CURVES_KEPT, _POINTS_ON_A_CURVE = 10, 200


@dataclass(frozen=True)
class Outcomes:
    """What a model made of some labelled rows. Each array has an entry for each row."""

    label: Indices
    weight: Floats
    choice: Indices
    other: Indices  # the likeliest class but the positive one, if there is such a class
    confidence: Floats
    loss: Floats
    prior_loss: Floats
    chances: Floats  # of the classes that are ranked, by rows
    by_class: pl.DataFrame  # the `weight` of each `label` in each group


class Scorecard:
    """`scorer` stands for all the models: they have the same classes and costs."""

    def __init__(self, scorer: Scorer, size: Floats, positive: Any) -> None:
        """`size` is each class's weight in the table, by which the rarer of two is known."""
        self.labels, count = scorer.labels_of(np.arange(len(size))), len(size)
        if count > MOST_CLASSES_EVALUATED:
            raise LazyNBError(
                f"At most {MOST_CLASSES_EVALUATED:,} classes can be evaluated, not {count:,}."
            )
        self.options, self.positive = scorer.estimate.options, _positive(scorer, size, positive)
        costs = scorer.classes.cost_matrix()
        # The last column is for no prediction, which is as bad as the worst one.
        self.costs = np.column_stack([costs, costs.max(axis=1, initial=0 if count > 1 else 1)])
        self.confusion = np.zeros((count, count + 1))
        self.losses = np.zeros(2)
        self.bands = np.zeros((3, _BANDS))
        self.by_class = ClassTotals()
        self._steps = np.zeros((4, _STEPS + 1))
        self._ranked = list(range(count)) if self.positive is None else [self.positive]
        self._most = min(
            max(_SKETCHED_SCORES // len(self._ranked), _SMALLEST_SKETCH), _LARGEST_SKETCH
        )
        self._sketches = [(ScoreSketch(self._most), ScoreSketch(self._most)) for _ in self._ranked]
        self._adding = threading.Lock()

    def add(self, held: HeldOut) -> Outcomes:
        """Score and count some rows. Threads may do so at once."""
        rows = self._outcomes(held)
        label, weight, width = rows.label, rows.weight, len(self.labels) + 1
        answered = weight * (rows.choice != NO_CHOICE)
        band = np.minimum((rows.confidence * _BANDS).astype(np.intp), _BANDS - 1)
        amounts = (1, rows.confidence, rows.choice == label)
        bands = [sum_by(band, answered * amount, _BANDS) for amount in amounts]
        # Not by matrix products, whose own threads would spin against those that score.
        losses = [(loss * weight).sum() for loss in (rows.loss, rows.prior_loss)]
        steps = 0.0 if self.positive is None else self._by_step(rows, self.positive)
        weights = weight if "weight" in held.rows else None
        ranked = zip(self._ranked, rows.chances, strict=True)
        scored = [self._scored(chance, label == k, weights) for k, chance in ranked]
        with self._adding:
            np.add.at(self.confusion.reshape(-1), label * width + rows.choice % width, weight)
            self.losses += losses
            self.bands += bands
            self._steps += steps
            self.by_class.add(rows.by_class)
            for (own, others), (of_own, of_others) in zip(self._sketches, scored, strict=True):
                own.add(of_own)
                others.add(of_others)
        return rows

    def _outcomes(self, held: HeldOut) -> Outcomes:
        def of_range(scores: Scores) -> tuple[np.ndarray, ...]:
            joint, label = scores.joint, held.label[scores.rows]
            choice, row = held.scorer.classes.choose(joint, scores.present), np.arange(len(label))
            chances, actual = np.fmax(posterior(joint), 0.0), label * len(row) + row
            log_prior = scores.log_prior.take(actual if scores.log_prior.shape[1] > 1 else label)
            log_prior[np.isnan(joint[0])] = -np.inf
            logs = np.fmax([np.log(chances.take(actual)), log_prior], math.log(LEAST_PROBABILITY))
            confidence = chances.take(choice * len(row) + row)
            if self.positive is None:
                return choice, choice, confidence, *-logs, chances
            other = best_other(joint, self.positive)
            return choice, other, confidence, *-logs, chances[self._ranked]

        parts = zip(*held.scorer.score(held.encoded, of_range), strict=True)
        choice, other, confidence, loss, prior_loss, chances = map(np.hstack, parts)
        by_class = _by_class(held, len(self.labels))
        return Outcomes(
            held.label,
            held.frequency,
            choice,
            other,
            confidence,
            loss,
            prior_loss,
            chances,
            by_class,
        )

    def _scored(self, chance: Floats, is_own: np.ndarray, weights: Floats | None) -> list[Scored]:
        sides = (np.flatnonzero(is_own), np.flatnonzero(~is_own))
        return [
            Scored.of(
                chance.take(at), None if weights is None else weights[at], len(at), self._most
            )
            for at in sides
        ]

    def _by_step(self, rows: Outcomes, positive: int) -> Floats:
        """By the positive class's probability: rows, its rows, and the costs of flagging or not."""
        step = ((rows.chances[0] + TIE_TOLERANCE) * _STEPS).astype(np.intp)
        costs = self.costs[rows.label, positive], self.costs[rows.label, rows.other]
        amounts = (1, rows.label == positive, *costs)
        return np.array([sum_by(step, rows.weight * amount, _STEPS + 1) for amount in amounts])

    def thresholds(self) -> pl.DataFrame:
        """What each threshold on the positive class would give; no rows without such a class."""
        at = _THRESHOLDS[: 0 if self.positive is None else None]
        from_step = self._steps[:, ::-1].cumsum(axis=1)[:, ::-1]
        (rows, own, _, unflagged), (flagged, hits, flagging, spared) = (
            from_step[:, 0],
            from_step[:, at],
        )
        with np.errstate(all="ignore"):
            table = {
                "threshold": at / _STEPS,
                "flagged": flagged,
                "precision": hits / flagged,
                "recall": hits / own,
                "lift": hits / flagged * rows / own,
                "cost": (flagging + unflagged - spared) / rows,
            }
        return pl.DataFrame(table, nan_to_null=True)

    def ranking(self) -> tuple[float | None, float | None, pl.DataFrame]:
        """The AUC, the average precision, and the points of the largest classes' curves."""
        largest = np.argsort(-self.confusion.sum(axis=1)[self._ranked], kind="stable")[
            :_CURVES_KEPT
        ]
        measures, points = [], []
        for at, sketches in enumerate(self._sketches):
            own, others = (sketch.whole() for sketch in sketches)
            if own.rows and others.rows:
                curve = Curve(own, others)
                measures.append((curve.auc, curve.average_precision))
                if at in largest:
                    drawn = pl.DataFrame(curve.points(_POINTS_ON_A_CURVE))
                    points.append(drawn.with_columns(label=self._ranked[at]))
        if not measures:
            return None, None, pl.DataFrame()
        auc, average_precision = np.mean(measures, axis=0).tolist()
        return auc, average_precision, pl.concat(points or [pl.DataFrame()])


def _positive(scorer: Scorer, size: Floats, named: Any) -> int | None:
    """The class of interest: the one named, or the threshold's, or the rarer of two."""
    if named is not None:
        return scorer.classes.position(named, "positive")
    if scorer.classes.threshold is not None:
        return scorer.classes.threshold[0]
    held: Sequence[int] = np.flatnonzero(size).tolist()
    return min(reversed(held), key=lambda label: size[label]) if len(held) == 2 else None


def _by_class(held: HeldOut, classes: int) -> pl.DataFrame:
    if not held.encoded.keys:
        weights = sum_by(held.label, held.frequency, classes)
        return pl.DataFrame({"label": np.arange(classes), "weight": weights})
    keys = held.rows.select(f"k{i}" for i in range(len(held.encoded.keys)))
    return _summed(keys.with_columns(label=held.label, weight=held.frequency))


def _summed(weights: pl.DataFrame) -> pl.DataFrame:
    return weights.group_by(pl.exclude("weight")).sum()


class ClassTotals:
    """The weight of each class in each group, which tells what a constant answer would score."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []

    def add(self, by_class: pl.DataFrame) -> None:
        """Take in `Outcomes.by_class`."""
        self._parts.append(by_class)
        if sum(map(len, self._parts)) > 2 * len(self._parts[0]) + _SMALL_BACKLOG:
            self._parts = [_summed(pl.concat(self._parts))]

    def _dense(self, classes: int) -> Floats:
        weights = _summed(pl.concat(self._parts))
        keys = weights.drop("label", "weight")
        group = find_rows(keys.unique(), keys) if keys.width else np.zeros(len(weights), np.intp)
        dense = np.zeros((group.max() + 1, classes))
        dense[group, weights["label"].to_numpy()] = weights["weight"].to_numpy()
        return dense

    def largest(self, classes: int) -> float:
        """The weight of each group's largest class, summed."""
        return float(self._dense(classes).max(axis=1).sum())

    def least_cost(self, costs: Floats) -> float:
        """The cost of each group's best constant answer, summed."""
        return float((self._dense(len(costs)) @ costs).min(axis=1).sum())
