"""Transforms for calibration: the cell of several columns crossed, and a standardised number.

Each gives the same result in numpy, for the rows that are asked about, as in polars and in SQL.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, Indices, Values
from lazynb.base.columns import INTEGER
from lazynb.base.values import to_text
from lazynb.stats.bins import bin_of
from lazynb.stats.calendar import PARTS, DatePart, date_parts
from lazynb.stats.features import NUMBER, Bins, Feature, SqlDialect

_LARGEST_Z = 5.0
_TINY = 1e-80


@dataclass(frozen=True, eq=False)
class Intervals:
    """A number's levels: one for each bin, and then one for null."""

    feature: Feature
    cuts: Floats

    @property
    def width(self) -> int:
        """How many levels there are."""
        return len(self.cuts) + 2

    def levels(self, asked: Any) -> Indices:
        """The level of each of the feature's values."""
        return bin_of(np.asarray(asked, np.float64), self.cuts)

    def expression(self, x: pl.Expr) -> pl.Expr:
        """`levels` in polars."""
        return Bins(self.cuts).expression(x).fill_null(self.width - 1)

    def sql(self, dialect: SqlDialect, x: str) -> str:
        """`levels` in SQL."""
        return f"coalesce({Bins(self.cuts).sql(dialect, x)}, {self.width - 1})"

    def condition(self, level: int, value: Any) -> str:
        """What the rows at a level other than null's have in common."""
        ends = self.cuts[max(level - 1, 0) : level + 1]
        if self.feature.column.family == "integer":
            spelled = [str(math.ceil(end)) for end in ends]
        else:
            spelled = [_short(end, value) for end in ends]
        if len(spelled) == 2:
            return "from {} to under {}".format(*spelled)
        if not spelled:
            return "is given"
        return f"{spelled[0]} or more" if level else f"under {spelled[0]}"


def _short(cut: float, value: float) -> str:
    """A cut in few digits, but enough to leave the value on its side of it."""
    spellings = (f"{cut:.{digits}g}" for digits in range(4, 18))
    rounded = next(text for text in spellings if (value < float(text)) == (value < cut))
    return f"{float(rounded):.17g}" if "e+" in rounded and abs(cut) < 1e15 else rounded


@dataclass(frozen=True, eq=False)
class Categories:
    """A category's levels: one for each listed value, one for any other, and one for null."""

    feature: Feature
    values: pl.Series

    @property
    def width(self) -> int:
        """How many levels there are."""
        return len(self.values) + 2

    @cached_property
    def _index(self) -> Index:
        return Index(self.values)

    def levels(self, asked: Values) -> Indices:
        """The level of each of the feature's values."""
        is_null = [v is None for v in asked] if isinstance(asked, list) else asked.is_null()
        return np.where(is_null, self.width - 1, self._index.find(asked) % (self.width - 1))

    def expression(self, x: pl.Expr) -> pl.Expr:
        """`levels` in polars."""
        listed, levels = self.values.extend_constant(None, 1), np.arange(self.width)
        own = pl.Series(np.delete(levels, -2))
        return x.cast(listed.dtype).replace_strict(listed, own, default=self.width - 2)

    def sql(self, dialect: SqlDialect, x: str) -> str:
        """`levels` in SQL."""
        values = (dialect.value(value, self.feature.column) for value in self.values)
        cases = "".join(f" WHEN {x} = {value} THEN {at}" for at, value in enumerate(values))
        return f"CASE WHEN {x} IS NULL THEN {self.width - 1}{cases} ELSE {self.width - 2} END"

    def condition(self, level: int, value: Any) -> str:
        """What the rows at a level other than null's have in common."""
        return f"= {to_text(value)}" if level < len(self.values) else "is a rare value"


@dataclass(frozen=True, eq=False)
class DateLevels:
    """A time's weekdays, months or hours, and then a level for null."""

    feature: Feature
    part: DatePart

    @property
    def width(self) -> int:
        """How many levels there are."""
        return len(self.part.levels) + 1

    def levels(self, asked: Any) -> Indices:
        """The level of each of the feature's values."""
        parts = date_parts(np.asarray(asked, np.float64))
        levels: Indices = parts[PARTS.index(self.part)] % self.width
        return levels

    def expression(self, x: pl.Expr) -> pl.Expr:
        """`levels` in polars."""
        return self.part.expression(x).fill_null(self.width - 1)

    def sql(self, dialect: SqlDialect, x: str) -> str:
        """`levels` in SQL."""
        return f"coalesce({self.part.sql(dialect, x)}, {self.width - 1})"

    def condition(self, level: int, value: Any) -> str:
        """What the rows at a level other than null's have in common."""
        return f"= {self.part.levels[level]}"


type Axis = Intervals | Categories | DateLevels


@dataclass(frozen=True, eq=False)
class Crossing:
    """Numbers each combination of its axes' levels, the last axis counting fastest."""

    axes: tuple[Axis, ...]
    output = INTEGER

    def _combined(self, levels: Sequence[Any]) -> Any:
        steps = zip(self.axes[1:], levels[1:], strict=True)
        return reduce(lambda cell, step: cell * step[0].width + step[1], steps, levels[0])

    def cells(self, asked: dict[str, Any]) -> Indices:
        """The cell of each row, from its values by feature."""
        cells: Indices = self._combined([a.levels(asked[a.feature.name]) for a in self.axes])
        return cells

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        levels = [axis.expression(x) for axis, x in zip(self.axes, inputs, strict=True)]
        cell: pl.Expr = self._combined(levels)
        return cell

    def sql(self, dialect: SqlDialect, *inputs: str) -> str:
        cell = self.axes[0].sql(dialect, inputs[0])
        for axis, x in zip(self.axes[1:], inputs[1:], strict=True):
            cell = f"({cell}) * {axis.width} + {axis.sql(dialect, x)}"
        return cell

    def conditions(self, asked: dict[str, Any], order: list[str]) -> list[str]:
        """What puts one row in its cell, in words, for each axis in this order of features."""
        conditions = []
        for axis in sorted(self.axes, key=lambda axis: order.index(axis.feature.name)):
            values = asked[axis.feature.name]
            level = int(axis.levels(values)[0])
            words = "is missing" if level == axis.width - 1 else axis.condition(level, values[0])
            conditions.append(f"{axis.feature.name} {words}")
        return list(dict.fromkeys(conditions))


@dataclass(frozen=True)
class Standardised:
    """A number's distance from a centre in units of a scale, clipped so that no outlier rules."""

    centre: float
    scale: float
    output = NUMBER

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.centre - _LARGEST_Z * self.scale, self.centre + _LARGEST_Z * self.scale

    def of(self, numbers: Floats) -> Floats:
        """NaN where a number is not finite."""
        z = (numbers.clip(*self._bounds) - self.centre) / self.scale
        return np.where(np.isfinite(numbers), z, np.nan)

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        [x] = inputs
        return (x.clip(*self._bounds) - self.centre) / self.scale

    def sql(self, dialect: SqlDialect, *inputs: str) -> str:
        [x], (low, high) = inputs, map(dialect.literal, self._bounds)
        clipped = f"CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END"
        distance = f"({clipped} - {dialect.literal(self.centre)})"
        if abs(self.centre) < _TINY:  # from any other centre, a distance is 0 or far from underflow
            distance = dialect.above_underflow(distance)
        return f"{distance} / {dialect.literal(self.scale)}"
