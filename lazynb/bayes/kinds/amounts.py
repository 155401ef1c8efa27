"""Numeric columns of counts: each a Poisson rate, or together one bag."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats, Indices, Values
from lazynb.base.columns import Column
from lazynb.base.notices import PendingWarnings
from lazynb.base.values import to_numbers
from lazynb.bayes.kinds.base import (
    MISSING,
    Conditionals,
    EncodedColumn,
    Evidence,
    LeftOut,
    Likelihood,
    Settings,
    Terms,
    smoothed,
    stacked,
    subtract_or_zero,
)
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows


def negative_counts(name: str, place: str) -> LazyNBError:
    return LazyNBError(
        f"Column {short_repr(name)} has a negative count in the {place}. Its kind needs counts of "
        "0 or more: correct the value, or make the column gaussian."
    )


class Amounts(Likelihood):
    """A kind that knows each column by its count, its sum and its rows above 0."""

    measure = "sums"

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        sums = grid.statistics.sums
        mine = self.positions_in(sums.columns)
        for column, negative in zip(self.columns, sums.negative[:, mine].T, strict=True):
            if negative.any():
                raise negative_counts(column.name, "table")
        self.sums = [grid.amounts(a[:, mine]) for a in (sums.count, sums.total, sums.positive)]
        self.parameters = self.estimate(*self.sums)

    @staticmethod
    def read_value(value: Any, column: Column, notices: PendingWarnings) -> Any:
        return Amounts.read([value], column, notices)[0]

    @classmethod
    def read(cls, values: Values, column: Column, notices: PendingWarnings) -> EncodedColumn:
        numbers = to_numbers(values, column)
        if np.less(numbers, 0).any():
            raise negative_counts(column.name, "query")
        return numbers

    @abstractmethod
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        """The statistics as a reader would check them; the last is the kind's parameter."""

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        return _x_log_y(x, parameter)

    def terms(
        self,
        asked: list[EncodedColumn],
        group: Indices | None,
        notices: PendingWarnings,
        left_out: LeftOut | None = None,
    ) -> Terms:
        def of_range(rows: slice) -> Floats:
            x = stacked(asked, rows)
            non_null = ~np.isnan(x)
            x[~non_null] = 0.0
            if left_out is None:
                parameter = of_rows([*self.parameters.values()][-1], group, rows)
            else:
                shares = zip(self.sums, (non_null, x, x > 0), strict=True)
                rest = [
                    subtract_or_zero(of_rows(s, group, rows), left_out.at(rows).weight * m)
                    for s, m in shares
                ]
                parameter = [*self.estimate(*rest).values()][-1]
            return np.where(non_null & ~np.isnan(parameter), self.log_terms(x, parameter), 0.0)

        return of_range

    def evidence(self, position: int, asked: EncodedColumn, group: int) -> Evidence:
        if np.isnan(asked[0]):
            return Evidence(note=MISSING)
        return Evidence({n: self.parameters[n][:, position, group] for n in ("count", "total")})

    def conditionals(self, position: int) -> Conditionals:
        statistics = {name: array[:, position] for name, array in self.parameters.items()}
        return Conditionals(np.arange(self.grid.shape[1]), None, statistics)


class Poisson(Amounts):
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        alpha = self.settings.alpha
        # Without smoothing, a class with no values borrows the whole column's rate.
        whole = total.sum(axis=0) / rows.sum(axis=0)
        rate = np.where(rows + alpha > 0, (total + alpha) / (rows + alpha), whole)
        return {"count": total, "total": rows, "mean": rate}

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        counts, position = np.unique(x, return_inverse=True)
        log_factorials = np.array([math.lgamma(min(count, 1e300) + 1) for count in counts])
        terms: Floats = _x_log_y(x, parameter) - parameter - log_factorials[position]
        return terms


class MultinomialColumns(Amounts):
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        bag = np.broadcast_to(total.sum(axis=1, keepdims=True), total.shape)
        share = smoothed(total, bag, len(self.columns), self.settings.alpha)
        return {"count": total, "total": bag, "probability": share}


class ComplementColumns(MultinomialColumns):
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        return super().estimate(rows, total.sum(axis=0) - total, positive)

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        return -_x_log_y(x, parameter)


class BernoulliColumns(Amounts):
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        share = np.minimum(smoothed(positive, rows, 2, self.settings.alpha), 1.0)
        return {"count": positive, "total": rows, "probability": share}

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        return np.where(x > 0, np.log(parameter), np.log1p(-parameter))


def _x_log_y(x: Floats, y: Floats) -> Floats:
    return np.where(x > 0, x * np.log(y), 0.0)
