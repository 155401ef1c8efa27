"""The terms that calibration chose for one group, with their counts from the whole table.

Arrays are by the group's own classes, or those classes by rows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.calibration.formulas import cell_term, gaussian_term
from lazynb.bayes.encoded import EncodedRows
from lazynb.stats.crossing import Crossing, Standardised
from lazynb.stats.features import Feature
from lazynb.stats.statistics import sum_by_key


@dataclass(frozen=True, eq=False)
class PairCounts:
    """A sparse table of rows by cell and class. A pair is numbered cell * classes + class."""

    pairs: Indices  # ascending
    rows: Floats
    classes: int

    @classmethod
    def of(cls, cell: Indices, label: Indices, rows: Floats, classes: int) -> PairCounts:
        """From entries in any order, which may repeat a pair."""
        return cls(*sum_by_key(cell * classes + label, rows), classes)

    def at(self, cells: Indices) -> Floats:
        """The rows of each class in these cells: classes by cells."""
        pairs = cells * self.classes + np.arange(self.classes)[:, None]
        nearest = self.pairs.searchsorted(pairs)
        is_held = self.pairs.take(nearest, mode="clip") == pairs
        return np.where(is_held, self.rows.take(nearest, mode="clip"), 0.0)

    def merged(self, width: int) -> PairCounts:
        """The counts without the last axis, which has so many levels."""
        cell, label = np.divmod(self.pairs, self.classes)
        return self.of(cell // width, label, self.rows, self.classes)


@dataclass(frozen=True, eq=False)
class CellTerm:
    """How the classes' shares in a row's cell differ from those without the last axis."""

    crossing: Crossing
    weight: float
    counts: PairCounts

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features that it needs, once each."""
        return tuple(dict.fromkeys(axis.feature.name for axis in self.crossing.axes))

    def title(self, order: list[str]) -> str:
        """Its name in a report, with its features in this order."""
        return " × ".join(sorted(self.names, key=order.index))

    @cached_property
    def chain(self) -> list[tuple[PairCounts, int]]:
        """The counts by no axis, by the first, and so on up to all of them.

        Each comes with how many of the term's own cells make one of its cells.
        """
        chain = [(self.counts, 1)]
        for axis in reversed(self.crossing.axes):
            counts, size = chain[0]
            chain.insert(0, (counts.merged(axis.width), size * axis.width))
        return chain

    def log_term(self, encoded: EncodedRows) -> Floats:
        """Classes by rows, not yet multiplied by the weight."""
        cells, cell = np.unique(self.crossing.cells(encoded.asked), return_inverse=True)
        return cell_term([counts.at(cells // size) for counts, size in self.chain]).take(cell, 1)


@dataclass(frozen=True, eq=False)
class Curve:
    """A bell curve for each class over one number. It still tells values apart beyond the bins."""

    feature: Feature
    standardised: Standardised
    weight: float
    moments: Floats  # the count, the mean and the sum of squared deviations, by classes

    @property
    def names(self) -> tuple[str, ...]:
        """The one feature that it needs."""
        return (self.feature.name,)

    def log_term(self, encoded: EncodedRows) -> Floats:
        """Classes by rows, not yet multiplied by the weight."""
        z = self.standardised.of(np.asarray(encoded.asked[self.feature.name], np.float64))
        return gaussian_term(z, *self.moments[..., None])


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is added to the log prior: an intercept, and each term times its weight."""

    intercepts: Floats
    cell_terms: list[CellTerm]
    curves: list[Curve]

    @property
    def terms(self) -> list[CellTerm | Curve]:
        """The cell terms, then the curves."""
        return [*self.cell_terms, *self.curves]

    def weighted_terms(self, encoded: EncodedRows) -> Iterator[tuple[CellTerm | Curve, Floats]]:
        """Each term that some row gives the features of, and what it adds: classes by rows."""
        for term in self.terms:
            if (is_given := encoded.gives(term.names)).any():
                yield term, term.weight * is_given * term.log_term(encoded)

    def total(self, encoded: EncodedRows) -> Floats:
        """Classes by rows: the intercepts plus the weighted terms."""
        total = self.intercepts[:, None] + np.zeros(encoded.length)
        for _, added in self.weighted_terms(encoded):
            total += added
        return total

    def spare_weights(self, encoded: EncodedRows, own: Mapping[str, float]) -> Floats:
        """What to add to the features' `own` weights, features by rows.

        A feature may have no term only because another says the same. So the share of all weight
        that a row loses with its absent features goes to the given ones that are left idle.
        """
        weighed = [(term.names, term.weight) for term in self.terms]
        weighed += [((name,), weight) for name, weight in own.items() if weight > 0]
        is_idle = {name: encoded.gives([name]) for name in own}
        lost, whole = np.zeros(encoded.length), sum(weight for _, weight in weighed)
        for names, weight in weighed:
            is_given = encoded.gives(names)
            lost += weight / whole * ~is_given
            for name in names:
                is_idle[name] &= ~is_given
        idle = np.array([*is_idle.values()])
        spare: Floats = idle * lost / np.maximum(idle.sum(axis=0), 1)
        return spare
