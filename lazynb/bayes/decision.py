"""The parts of the model that concern the classes alone: the prior, the posterior, the choice."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Indices, first_true
from lazynb.base.columns import Column
from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.values import to_level
from lazynb.errors import LazyNBError, comma_list, short_repr

TIE_TOLERANCE = 1e-9
NO_CHOICE = -1


def as_labels(given: Iterable[Any], target: Column) -> list[Any]:
    """Labels from the options, in the target's type."""
    return [to_level(label, target, Notices()) for label in given]


class Classes:
    """Arrays here are classes by groups, or classes by rows."""

    def __init__(self, labels: pl.Series, target: Column, options: Options) -> None:
        self.labels: list[Any] = labels.to_list()
        self._options, self._target = options, target
        self._given: Floats | None = None
        if not isinstance(options.prior, str):
            given = dict(zip(as_labels(options.prior, target), options.prior.values(), strict=True))
            if lacking := [label for label in self.labels if label not in given]:
                raise LazyNBError(
                    f"prior lacks a probability for the classes {comma_list(lacking)}."
                )
            self._given = np.array([[given[label]] for label in self.labels])
        self._costs = []
        for pair, cost in options.cost.items():
            actual, predicted = (self.position(label, "cost") for label in pair)
            self._costs.append((actual, predicted, cost - (actual != predicted)))
        self.threshold: tuple[int, float] | None = None  # a class, and its least probability
        for label, least in options.threshold.items():
            self.threshold = self.position(label, "threshold"), least

    def position(self, label: Any, option: str) -> int:
        """Where the class that an option names stands among the labels."""
        [position] = Index(self.labels).find(as_labels([label], self._target))
        if position < 0:
            raise LazyNBError(
                f"{option} names {short_repr(label)}, which is not a class. "
                f"The classes are {comma_list(self.labels)}."
            )
        return int(position)

    def cost_matrix(self) -> Floats:
        """Actual by predicted classes."""
        costs = 1 - np.eye(len(self.labels))
        for actual, predicted, beyond_default in self._costs:
            costs[actual, predicted] += beyond_default
        return costs

    def prior(self, size: Floats) -> Floats:
        """0 for a class without rows."""
        if self._given is not None:
            shares = self._given
        elif self._options.prior == "uniform":
            shares = np.ones(1)
        else:
            shares = size + (self._options.alpha if self._options.prior == "smoothed" else 0.0)
        shares = shares * (size > 0)
        total = shares.sum(axis=0)
        prior: Floats = shares / np.where(total > 0, total, 1.0)
        return prior

    def choose(self, joint: Floats, present: np.ndarray) -> Indices:
        """For each row, the class of least expected cost, or the one that the threshold gives."""
        merit = joint
        if self._costs:
            chances = posterior(joint)
            merit = chances.copy()
            for actual, predicted, beyond_default in self._costs:
                merit[predicted] -= beyond_default * chances[actual]
            merit = np.where(present, merit, -np.inf)
        if self.threshold is not None:
            label, least = self.threshold
            is_reached = (posterior(joint)[label] >= least - TIE_TOLERANCE) & present[label]
            return np.where(is_reached, label, best_other(joint, label))
        return first_best(merit)


def first_best(merit: Floats) -> Indices:
    """For each row, the first class of the greatest merit; NO_CHOICE if none is possible."""
    best = merit.max(axis=0)
    choice = first_true(merit >= best - TIE_TOLERANCE)
    choice[~np.isfinite(best)] = NO_CHOICE
    return choice


def best_other(joint: Floats, label: int | Indices) -> Indices:
    """As `first_best`, without this class, or without one class for each row."""
    return first_best(np.where(np.arange(len(joint))[:, None] == label, -np.inf, joint))


def posterior(joint: Floats) -> Floats:
    """NaN for a row that no class can explain."""
    odds: Floats = joint - np.maximum.reduce(joint)
    np.exp(odds, out=odds)
    odds /= np.add.reduce(odds)
    return odds


def log_posterior(joint: Floats) -> Floats:
    """Joint log-probabilities, normalised over the classes."""
    shifted: Floats = joint - joint.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted
