"""The index of one column, and how much of it chance explains."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices, as_series
from lazynb.stats.features import Feature
from lazynb.stats.statistics import subtract_or_zero

SERIOUS = 0.25  # an index
UNSEEN, MISSING = -2, -1  # the positions of the last two levels
CHANCE_DEVIATIONS = 4.0  # so that about one column in 30,000 goes beyond them
_FEWEST_ROWS = 30  # whose drift can be called gross


@dataclass(frozen=True)
class Drift:
    """How far one column has moved."""

    column: str
    index: float | None  # None without rows
    missing_before: float
    missing_now: float | None = None
    unseen: float | None = None
    chance: float = 0.0  # how much of the index few rows can explain
    cause: str = ""
    is_gross: bool = False  # beyond what any real change in the rows would give
    is_date: bool = False

    @property
    def is_serious(self) -> bool:
        """Whether it is beyond `SERIOUS` by more than chance explains."""
        return self.index is not None and self.index - self.chance > SERIOUS


@dataclass(frozen=True)
class Shift:
    """Drift of a mean, which the levels cannot show."""

    index: float = 0.0
    chance: float = 0.0
    is_up: bool = False


class Profile:
    """A column's levels in the table, and in the rows so far.

    This base tells only known values from missing ones. Subclasses divide the known values into
    levels.
    """

    is_date = counts_unseen = False
    is_by_group = True  # the rows are compared with their own groups

    def __init__(self, feature: Feature, size: Floats, known: Floats) -> None:
        """`size` is each group's weight, and `known` its weight in each level of values."""
        self.feature, self.size = feature, size
        missing = subtract_or_zero(size, known.sum(axis=1))
        self.before = np.column_stack([known, np.zeros(len(size)), missing])
        self.now = np.zeros(self.before.shape[1])
        self.rows = 0

    def add(self, asked: Any, group: Indices | None) -> None:
        """Count more rows."""
        if self.feature.inputs[0].form == "number":
            asked = np.asarray(asked, np.float64)
            is_given = ~np.isnan(asked)
            values = asked[is_given]
        else:
            dtype = pl.List(pl.String) if self.feature.is_words else self.feature.inputs[0].dtype
            values = as_series(asked, dtype)
            is_given, values = values.is_not_null().to_numpy(), values.drop_nulls()
        self.rows += len(is_given)
        self.now[MISSING] += len(is_given) - len(values)
        levels = self._levels(values, None if group is None else group[is_given])
        self.now[:MISSING] += np.bincount(levels, minlength=len(self.now) - 1)

    def _levels(self, values: Any, group: Indices | None) -> Indices:
        """The level of each of these values, none of which is missing."""
        return np.zeros(len(values), np.intp)

    def _shares(self, mix: Floats) -> tuple[Floats, Floats]:
        """Each level's share, in the table and in the rows. `mix` is as for `drift`."""
        return mix @ self.before / (mix @ self.size), self.now / self.rows

    def _shift(self, mix: Floats) -> Shift:
        return Shift()

    def _cause(self, before: Floats, now: Floats, shift: Shift) -> str:
        """How the known values have changed, in words."""
        return "the mix of values has changed"

    def _is_gross(self, before: Floats, now: Floats, shift: Shift) -> bool:
        """Whether the change is so large that the data must be broken."""
        return False

    def drift(self, mix: Floats) -> Drift:
        """The drift of the rows so far. `mix` weighs the table's groups as the rows mix them."""
        mix = mix if self.is_by_group else np.ones(len(mix))
        name, usual = self.feature.name, float(mix @ self.before[:, MISSING] / (mix @ self.size))
        if not self.rows:
            return Drift(name, None, usual)
        before, now = self._shares(mix)
        table_rows = float(self.size[mix > 0].sum())
        terms, shift = _stability_terms(before, now, table_rows, self.rows), self._shift(mix)
        is_empty, cause = now[MISSING] == 1, self._cause(before, now, shift)
        if is_empty:
            cause = "every value is missing"
        elif terms[MISSING] >= max(terms[:MISSING].max(), shift.index):
            cause = f"{'more' if now[MISSING] > usual else 'fewer'} values are missing"
        elif terms[UNSEEN] >= max(terms.max(), shift.index):
            cause = "many values are new"
        levels = np.count_nonzero(before + now) + (shift.index > 0)
        is_gross = usual < 0.5 if is_empty else self._is_gross(before, now, shift)
        return Drift(
            name,
            float(terms.sum()) + shift.index,
            usual,
            float(now[MISSING]),
            float(now[UNSEEN]) if self.counts_unseen else None,
            _chi_squared_bound(max(int(levels) - 1, 1)) * (1 / table_rows + 1 / self.rows)
            + shift.chance,
            cause,
            bool(is_gross) and self.rows >= _FEWEST_ROWS,
            self.is_date,
        )


def _stability_terms(before: Floats, now: Floats, table_rows: float, rows: float) -> Floats:
    """What each level adds to the index. One that is empty on a side gets half a row there."""
    p = np.where(before > 0, before, np.minimum(now, 0.5 / table_rows))
    q = np.where(now > 0, now, np.minimum(before, 0.5 / rows))
    terms: Floats = (q - p) * np.log(np.divide(q, p, out=np.ones_like(q), where=p > 0))
    return terms


def _chi_squared_bound(degrees: int) -> float:
    """The most that chance gives a chi-squared variable, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * degrees)
    return degrees * (1 - variance + CHANCE_DEVIATIONS * math.sqrt(variance)) ** 3
