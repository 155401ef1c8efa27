"""The terms in play during the search, with their fitted weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lazynb.base.arrays import Floats, Singles
from lazynb.bayes.calibration.search.model import Gaussian, Selection, Term
from lazynb.bayes.calibration.search.newton import Fit, Problem
from lazynb.bayes.calibration.search.rows import FittedRows

_USUAL_PENALTY = 1.0
_LARGEST_TERM = 1e3
_PRUNINGS = 2
_COLUMN_CHARGE, _INTERACTION_CHARGE = 0.25, 1.0  # nats that a term must gain to be kept
_LEAST_WEIGHT = 1e-6


@dataclass
class Member:
    """A term's leave-one-out values at the fitted rows, and its penalty for each unit of weight."""

    source: Term | Gaussian | int  # the last is a position among the other terms
    odds: Singles  # as in `Problem`
    penalty: float = _USUAL_PENALTY

    @classmethod
    def of(cls, source: Term | Gaussian | int, log_term: Floats) -> Member:
        """From a finite log term, classes by rows."""
        return cls(source, (log_term[1:] - log_term[0]).astype(np.float32))

    @classmethod
    def of_other(cls, position: int, log_term: Floats) -> Member:
        """From a log term of another kind, which may be huge, infinite or undefined."""
        with np.errstate(invalid="ignore", over="ignore"):
            below_best = np.nan_to_num(log_term - log_term.max(axis=0))
        return cls.of(position, below_best.clip(-_LARGEST_TERM, 0))

    @property
    def parts(self) -> Term:
        """The term's parts, or none if it is not made of cells."""
        return () if isinstance(self.source, Gaussian | int) else self.source

    @property
    def charge(self) -> float:
        """The nats that the term must be worth to survive pruning."""
        return _INTERACTION_CHARGE if len(self.parts) > 1 else _COLUMN_CHARGE

    @cached_property
    def spread(self) -> float:
        """How much the term varies over rows, once centred over classes."""
        classes, centred = len(self.odds) + 1, self.odds - self.odds.mean(axis=1, keepdims=True)
        squares = (centred**2).sum() - (centred.sum(axis=0) ** 2).sum() / classes
        return float(np.sqrt(max(float(squares), 0)))

    def likeness(self, other: Member) -> float:
        """The correlation of two terms over rows, once centred over classes."""
        difference = Member((), self.odds - other.odds).spread
        covariance = (self.spread**2 + other.spread**2 - difference**2) / 2
        return covariance / (self.spread * other.spread or np.inf)

    def deviation(self, rows: FittedRows, chances: Singles) -> float:
        """The standard deviation of the loss's slope in this weight, were the chances right."""
        expected = self.odds * chances[1:]
        variance = (expected * self.odds).sum(axis=0) - expected.sum(axis=0) ** 2
        return float(np.sqrt(max((variance * rows.weight).sum(), 0)))


@dataclass(frozen=True)
class Ensemble:
    """Members, and the fit that weights them."""

    rows: FittedRows
    members: list[Member]
    fit: Fit

    @classmethod
    def fitted(
        cls, rows: FittedRows, weighted: Sequence[tuple[Member, float]], intercepts: Floats
    ) -> Ensemble:
        """The best fit of these members, starting from these weights and intercepts."""
        members = [member for member, _ in weighted]
        odds = np.array([member.odds for member in members], np.float32)
        odds = odds.reshape(len(members), *rows.is_label[1:].shape)
        problem = Problem(rows, odds, np.array([member.penalty for member in members]))
        return cls(rows, members, problem.solve(np.array([w for _, w in weighted]), intercepts))

    def weighted(self) -> list[tuple[Member, float]]:
        """Each member with its weight."""
        return list(zip(self.members, self.fit.weights.tolist(), strict=True))

    def survivors(self) -> list[tuple[Member, float]]:
        """Each member whose weight is above zero, with that weight."""
        return [(member, weight) for member, weight in self.weighted() if weight > 0]

    def joined_by(self, new: list[Member]) -> Ensemble:
        """Refitted with these members, and without the interactions of weight zero."""
        kept = [(m, weight) for m, weight in self.weighted() if weight > 0 or len(m.parts) < 2]
        return self.fitted(self.rows, kept + [(m, 0.0) for m in new], self.fit.intercepts)

    def replacing(self, old: Member, new: Member) -> Ensemble:
        """Refitted with one member's weight and penalty handed to another."""
        kept = {member.source: (member, weight) for member, weight in self.survivors()}
        if old.source not in kept:
            return self
        old, weight = kept.pop(old.source)
        member, held = kept.get(new.source, (replace(new, penalty=old.penalty), 0.0))
        kept[new.source] = member, held + weight
        return self.fitted(self.rows, list(kept.values()), self.fit.intercepts)

    def pruned(self) -> Ensemble:
        """Refitted with a flat charge on each term, which frees the strong and drops the weak."""
        ensemble = self
        for _ in range(_PRUNINGS):
            charged = [
                (replace(member, penalty=member.charge / max(weight, _LEAST_WEIGHT)), weight)
                for member, weight in ensemble.survivors()
            ]
            ensemble = self.fitted(self.rows, charged, ensemble.fit.intercepts)
        return ensemble

    def selection(self, others: int) -> Selection:
        """The survivors by kind, given how many other terms there were."""
        terms, weights, gaussians, other_weights = [], [], [], np.zeros(others)
        for member, weight in self.survivors():
            if isinstance(member.source, int):
                other_weights[member.source] = weight
            elif isinstance(member.source, Gaussian):
                gaussians.append(member.source._replace(weight=weight))
            else:
                terms.append(member.source)
                weights.append(weight)
        # Intercepts offset the terms' bias. Alone, they could only spoil the prior.
        intercepts = self.fit.intercepts * bool(self.survivors())
        return Selection(terms, np.array(weights), gaussians, other_weights, intercepts)
