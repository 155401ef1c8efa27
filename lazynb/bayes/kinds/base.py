"""What every kind provides.

One likelihood serves all the columns of its kind at once, so that a wide table costs few numpy
calls. Log terms have the shape (classes, columns, rows); a skipped value has the term 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, ClassVar, TypeAlias

import numpy as np

from lazynb.base.arrays import Floats, Indices, Values
from lazynb.base.columns import Column
from lazynb.base.notices import PendingWarnings
from lazynb.base.values import to_number, to_numbers
from lazynb.bayes.kinds.sql_terms import SqlContext, SqlTerms
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid
from lazynb.stats.request import FeatureSpec, Measure
from lazynb.stats.statistics import EMPTY_SHARE

# A query column as a kind's `read` left it. It can be sliced, and its length is the row count.
EncodedColumn: TypeAlias = Any
Terms: TypeAlias = Callable[[slice], Floats]
MISSING = "skipped: no value"


@dataclass(frozen=True, slots=True)
class Settings:
    """The options that the kinds share."""

    alpha: float
    ddof: int
    edges: Mapping[str, list[Floats]]  # of each binned column, for each group


@dataclass(frozen=True, slots=True)
class LeftOut:
    """What scored rows put into the statistics themselves."""

    weight: Floats  # classes, 1, rows: the row's weight in its own class, 0 in the others
    decay: Floats  # rows

    def at(self, rows: slice) -> "LeftOut":
        """For a range of the rows."""
        return LeftOut(self.weight[..., rows], self.decay[rows])


@dataclass(frozen=True, slots=True)
class Evidence:
    """The statistics behind one term, each by class."""

    statistics: dict[str, Floats] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True, slots=True)
class Conditionals:
    """A column's whole conditional table. Each array is classes by entries."""

    group: Indices
    values: list[Any] | None
    statistics: dict[str, Floats]


class Likelihood(ABC):
    """P(value | class), for all the features of one kind."""

    measure: ClassVar[Measure]
    # The same formulas for the feature with this alias, if the kind can be part of a view.
    sql_terms: ClassVar[Callable[[str, SqlContext], SqlTerms] | None] = None

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        self.columns = [feature.column for feature in features]
        self.names = [feature.name for feature in features]
        self.grid = grid
        self.settings = settings

    @staticmethod
    def read_value(value: Any, column: Column, notices: PendingWarnings) -> Any:
        """Convert the value of a single row, or raise."""
        return value if type(value) is float and isfinite(value) else to_number(value, column)

    @classmethod
    def read(cls, values: Values, column: Column, notices: PendingWarnings) -> EncodedColumn:
        """`read_value` for a table's column."""
        return to_numbers(values, column)

    @classmethod
    def spec(cls, feature: Feature, asked: EncodedColumn | None, alpha: float) -> FeatureSpec:
        """What the engine must count to score `asked`, or any value if that is None."""
        return FeatureSpec(feature, cls.measure)

    @abstractmethod
    def terms(
        self,
        asked: list[EncodedColumn],
        group: Indices | None,
        notices: PendingWarnings,
        left_out: LeftOut | None = None,
    ) -> Terms:
        """A function from a range of the query's rows to their log terms.

        With `left_out`, each row is scored as if it were not in the table, and a term is NaN
        where subtracting the row would leave too little precision.
        """

    @abstractmethod
    def evidence(self, position: int, asked: EncodedColumn, group: int) -> Evidence:
        """What stands behind a column's term for a query of one row."""

    @abstractmethod
    def conditionals(self, position: int) -> Conditionals:
        """A feature's whole conditional table."""

    def positions_in(self, measured: tuple[str, ...]) -> list[int]:
        """Where each of its features stands among these."""
        position = {name: i for i, name in enumerate(measured)}
        return [position[name] for name in self.names]


def stacked(asked: list[EncodedColumn], rows: slice) -> Floats:
    """Columns by rows."""
    whole = len(asked[0]) == 1
    return np.array(asked if whole else [numbers[rows] for numbers in asked], dtype=np.float64)


def smoothed(count: Floats, total: Floats, outcomes: Floats | float, alpha: float) -> Floats:
    """Additive smoothing, in which nothing out of nothing is an even share."""
    if alpha:
        return (count + alpha) / (total + alpha * outcomes)
    return np.where(total > 0, count / total, np.divide(1.0, outcomes))


def subtract_or_zero(amount: Floats, removed: Floats) -> Floats:
    """`amount - removed`, exactly 0 where only rounding would remain."""
    rest = amount - removed
    return np.where(rest > EMPTY_SHARE * amount, rest, 0.0)
