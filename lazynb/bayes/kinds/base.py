"""What every kind provides.

One likelihood serves all the columns of its kind at once, so that a wide table costs few numpy
calls. Log terms have the shape (classes, columns, rows); a skipped value has the term 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.sql_terms import SqlWriter
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid
from lazynb.stats.request import FeatureSpec, Measure

type Terms = Callable[[slice], Floats]
MISSING = "skipped: no value"


@dataclass(frozen=True, slots=True)
class Settings:
    """The options that the kinds share."""

    alpha: float
    ddof: int
    edges: Mapping[str, list[Floats]]  # of each binned column, for each group


@dataclass(frozen=True, slots=True)
class Evidence:
    """The statistics behind one term, each by class."""

    statistics: dict[str, Floats] = field(default_factory=dict)
    note: str = ""

    @classmethod
    def of_share(cls, count: Floats, total: Floats, outcomes: float, alpha: float) -> Evidence:
        """Of a share that is smoothed over so many outcomes."""
        fraction = {"numerator": count + alpha, "denominator": total + alpha * outcomes}
        return cls({"count": count, "total": total} | fraction)


@dataclass(frozen=True, slots=True)
class Conditionals:
    """A column's whole conditional table. Each array is classes by entries."""

    group: Indices
    values: list[Any] | None
    statistics: dict[str, Floats]


class Likelihood(ABC):
    """P(value | class), for all the features of one kind."""

    measure: ClassVar[Measure]
    # The same formulas for one feature, if the kind can be part of a view.
    sql_terms: ClassVar[SqlWriter | None] = None

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        self.names = [feature.name for feature in features]
        self.grid, self.settings = grid, settings

    @classmethod
    def spec(cls, feature: Feature, asked: Any, alpha: float) -> FeatureSpec:
        """What the engine must count to score `asked`, or any value if that is None."""
        return FeatureSpec(feature, cls.measure)

    @abstractmethod
    def terms(self, encoded: EncodedRows) -> Terms:
        """A function from a range of the rows to their log terms.

        For a row that is left out, a term is NaN if subtracting it leaves too little precision.
        """

    def total(self, encoded: EncodedRows) -> Terms:
        """As `terms`, but summed over the features: classes by 1 by rows."""
        terms = self.terms(encoded)
        return lambda rows: np.add.reduce(terms(rows), 1, keepdims=True)

    @abstractmethod
    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        """What stands behind a column's term for a query of one row."""

    @abstractmethod
    def conditionals(self, position: int) -> Conditionals:
        """A feature's whole conditional table."""

    def positions_in(self, measured: tuple[str, ...]) -> list[int]:
        """Where each of its features stands among these."""
        position = {name: i for i, name in enumerate(measured)}
        return [position[name] for name in self.names]

    def stacked(self, encoded: EncodedRows, rows: slice) -> Floats:
        """Its features' numbers, as features by rows."""
        columns = map(encoded.asked.__getitem__, self.names)
        return np.array([*columns] if encoded.length == 1 else [c[rows] for c in columns], float)
