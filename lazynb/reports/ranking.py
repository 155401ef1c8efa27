"""How well a score puts one class's rows ahead of the others, in memory that stays flat."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lazynb.base.arrays import Floats, Indices

_MERGED_AT_ONCE = 4


@dataclass(frozen=True)
class Scored:
    """Different scores from the highest down, and the weight of the rows that have each."""

    scores: Floats
    weights: Floats
    rows: int

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, rows: int, most: int) -> Scored:
        """Exact for up to `most` scores. Beyond that, one stands for a run of its neighbours."""
        if weights is None:
            scores, reached = np.sort(scores)[::-1], np.arange(1.0, len(scores) + 1)
        else:
            order = scores.argsort(kind="stable")[::-1]
            scores, reached = scores[order], weights[order].cumsum()
        kept = np.arange(len(scores)) if len(scores) <= most else _run_ends(reached, rows, most)
        # A run takes in all that tie with its last row, and is scored as its middle row is.
        ends = len(scores) - scores[::-1].searchsorted(scores[kept]) - 1
        totals = reached[ends[np.diff(ends, prepend=-1) > 0]]
        weights = np.diff(totals, prepend=0)
        return cls(scores[reached.searchsorted(totals - weights / 2)], weights, rows)

    @classmethod
    def merged(cls, parts: list[Scored], most: int) -> Scored:
        """The rows of all the parts."""
        scores = np.concatenate([part.scores[::-1] for part in parts])
        weights = np.concatenate([part.weights[::-1] for part in parts])
        return cls.of(scores, weights, sum(part.rows for part in parts), most)

    def reaching(self, scores: Floats) -> Floats:
        """The weight of the rows that have each of these scores or more."""
        higher = (-self.scores).searchsorted(-scores, "right")
        reached: Floats = np.append(0.0, self.weights.cumsum())[higher]
        return reached


def _run_ends(reached: Floats, rows: int, most: int) -> Indices:
    """Precision rests on the first few rows, so the runs start with one row each, and grow."""
    single = most // 8
    shares = np.exp(np.arange(1 + single - most, 1) * (math.log(rows) / (most - single - 1)))
    growing = reached.searchsorted(shares * reached[-1])
    return np.append(np.arange(single), growing[growing >= single])


class ScoreSketch:
    """Gathers scores part by part. Only parts of like size merge, so that errors do not pile up."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._levels: list[list[Scored]] = []

    def add(self, part: Scored) -> None:
        """Take in more rows."""
        for level in self._levels:
            level.append(part)
            if len(level) < _MERGED_AT_ONCE:
                return
            part = Scored.merged(level, self.most)
            level.clear()
        self._levels.append([part])

    def whole(self) -> Scored:
        """All the rows so far."""
        parts = [part for level in self._levels for part in level]
        return Scored.merged(parts, sum(len(part.scores) for part in parts))


class Curve:
    """The rows of a class, and the other rows, that are flagged as the threshold comes down."""

    def __init__(self, own: Scored, others: Scored) -> None:
        scores = np.sort(np.append(own.scores, others.scores))[::-1]
        self.hits, self.false_alarms = own.reaching(scores), others.reaching(scores)

    @cached_property
    def recall(self) -> Floats:
        """The share of the class that is flagged."""
        return self.hits / float(self.hits[-1])

    @cached_property
    def false_positive_rate(self) -> Floats:
        """The share of the other rows that are flagged."""
        return self.false_alarms / float(self.false_alarms[-1])

    @cached_property
    def precision(self) -> Floats:
        """The share of the flagged rows that are of the class."""
        return self.hits / (self.hits + self.false_alarms)

    @property
    def auc(self) -> float:
        """The area under the ROC curve."""
        return float(
            np.trapezoid(np.append(0, self.recall), np.append(0, self.false_positive_rate))
        )

    @property
    def average_precision(self) -> float:
        """The precision at each row of the class, averaged."""
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    def points(self, most: int) -> dict[str, Floats]:
        """Enough of the curve to draw it."""
        progress = self.recall + self.false_positive_rate
        kept = np.unique(progress.searchsorted(np.linspace(0, progress[-1], most)))
        flagged = self.hits + self.false_alarms
        return {
            "flagged": flagged[kept] / flagged[-1],
            "recall": self.recall[kept],
            "false_positive_rate": self.false_positive_rate[kept],
            "precision": self.precision[kept],
        }
