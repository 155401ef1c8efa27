"""Numeric columns of counts: each a Poisson rate, or together one bag."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence, Likelihood, Settings, Terms
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows
from lazynb.stats.statistics import smoothed, subtract_or_zero


def refuse_negative_counts(names: Sequence[str], negative: np.ndarray, place: str) -> None:
    """Raise if `negative`, which has a line for each name, is not 0 throughout."""
    if negative.any():
        name = names[int(negative.any(axis=1).argmax())]
        raise LazyNBError(
            f"Column {short_repr(name)} has a negative count in the {place}. Its kind needs "
            "counts of 0 or more: correct the value, or make the column gaussian."
        )


class Amounts(Likelihood):
    """A kind that knows each column by its count, its sum and its rows above 0."""

    measure = "sums"

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        sums = grid.statistics.sums
        mine = self.positions_in(sums.columns)
        refuse_negative_counts(self.names, sums.negative[:, mine].T, "table")
        self.sums = [grid.amounts(a[:, mine]) for a in (sums.count, sums.total, sums.positive)]
        self.parameters = self.estimate(*self.sums)

    @abstractmethod
    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        """The statistics as a reader would check them; the last is the kind's parameter."""

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        """The log terms of counts, given the kind's parameter."""
        return _x_log_y(x, parameter)

    def terms(self, encoded: EncodedRows) -> Terms:
        def of_range(rows: slice) -> Floats:
            x = self.stacked(encoded, rows)
            refuse_negative_counts(self.names, x < 0, "query")
            non_null = ~np.isnan(x)
            x[~non_null] = 0.0
            if encoded.own_weight is None:
                parameter = of_rows([*self.parameters.values()][-1], encoded.group, rows)
            else:
                sums = (of_rows(sums, encoded.group, rows) for sums in self.sums)
                own = (encoded.own_weight[..., rows] * share for share in (non_null, x, x > 0))
                parameter = [
                    *self.estimate(*map(subtract_or_zero, sums, own, strict=True)).values()
                ][-1]
            return np.where(non_null & ~np.isnan(parameter), self.log_terms(x, parameter), 0.0)

        return of_range

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        if np.isnan(asked[0]):
            return Evidence(note=MISSING)
        return Evidence({n: self.parameters[n][:, position, group] for n in ("count", "total")})

    def conditionals(self, position: int) -> Conditionals:
        statistics = {name: array[:, position] for name, array in self.parameters.items()}
        return Conditionals(np.arange(self.grid.shape[1]), None, statistics)


class Poisson(Amounts):
    """Each column has its own rate."""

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
    """The columns share one total."""

    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        bag = np.broadcast_to(total.sum(axis=1, keepdims=True), total.shape)
        share = smoothed(total, bag, len(self.names), self.settings.alpha)
        return {"count": total, "total": bag, "probability": share}


class ComplementColumns(MultinomialColumns):
    """A column counts against a class by its share in all the others."""

    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        return super().estimate(rows, total.sum(axis=0) - total, positive)

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        return -_x_log_y(x, parameter)


class BernoulliColumns(Amounts):
    """Only whether a count is above 0 matters."""

    def estimate(self, rows: Floats, total: Floats, positive: Floats) -> dict[str, Floats]:
        share = np.minimum(smoothed(positive, rows, 2, self.settings.alpha), 1.0)
        return {"count": positive, "total": rows, "probability": share}

    def log_terms(self, x: Floats, parameter: Floats) -> Floats:
        return np.where(x > 0, np.log(parameter), np.log1p(-parameter))


def _x_log_y(x: Floats, y: Floats) -> Floats:
    return np.where(x > 0, x * np.log(y), 0.0)
