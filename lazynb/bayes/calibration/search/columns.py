"""The sample's columns as levels: a category's codes, or a number's bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.calibration.search.model import Gaussian, Part
from lazynb.stats.bins import quantile_edges

_MOST_CROSSED = 128  # values of a column in an interaction, each of which a statement has to list
_COMMON_VALUES = 32
_USUAL_SCALES = 1e-100, 1e100  # beyond which a database's arithmetic may fail


class Category:
    """A categorical column of the sample."""

    def __init__(self, column: int, codes: Indices) -> None:
        self.column, self.codes = column, codes
        self.varies = bool(codes.min() < codes.max())
        self._width = int(codes.max()) + 1

    def part(self, bins: int = 0) -> Part:
        """The column as it is. To be crossed (`bins` above 0), it keeps its commonest values."""
        is_long = bins and self._width > _MOST_CROSSED + 1
        return Part(self.column, None, _MOST_CROSSED if is_long else None)

    def pooled(self) -> Part | None:
        """The column with its rare values as one level, if they are most of its values."""
        return Part(self.column, None, _COMMON_VALUES) if self._width > 2 * _COMMON_VALUES else None

    def levels(self, part: Part) -> tuple[Indices, int]:
        """Each row's level, and how many levels there are."""
        if part.most is None:
            return self.codes, self._width
        return np.minimum(self.codes, part.most + 1), part.most + 2


class Number:
    """A numeric column of the sample, sorted once so that any cuts are quick to apply."""

    def __init__(self, column: int, numbers: Floats, weight: Floats) -> None:
        self.column, self.numbers = column, numbers
        known = np.isfinite(numbers)
        # Infinity stands for null, and so ranks last.
        values, self._rank = np.unique(np.where(known, numbers, np.inf), return_inverse=True)
        self.varies = len(values) > 1
        self.values: Floats = values[np.isfinite(values)]
        self._weights: Floats = np.bincount(self._rank, weight)[: len(self.values)].astype(float)
        self._parts: dict[int, Part] = {}

    def part(self, bins: int = 0) -> Part:
        """The column cut into about so many bins of equal weight, or the usual number."""
        if bins not in self._parts:
            cuts = quantile_edges(self.values, self._weights, self._weights.sum(), bins)
            self._parts[bins] = Part(self.column, tuple(cuts.tolist()))
        return self._parts[bins]

    def levels(self, part: Part) -> tuple[Indices, int]:
        """Each row's level, and how many levels there are. Null's is the last."""
        starts, count = self.values.searchsorted(part.cuts or ()), len(self.values)
        lengths = np.diff(np.concatenate([[0], starts, [count, count + 1]]))
        return np.arange(len(lengths)).repeat(lengths).take(self._rank), len(lengths)

    def gaussian(self) -> Gaussian | None:
        """The column's mean and standard deviation, if it has more than two values."""
        if len(self.values) <= 2:
            return None
        unit = abs(self.values).max()  # so that squares neither overflow nor vanish
        values = self.values / unit
        centre = np.average(values, weights=self._weights)
        scale = np.sqrt(np.average((values - centre) ** 2, weights=self._weights)) * unit
        is_usual = scale > _USUAL_SCALES[0] and unit < _USUAL_SCALES[1]
        return Gaussian(self.column, float(centre * unit), float(scale)) if is_usual else None


type SampleColumn = Category | Number


def varying_columns(arrays: list[NDArray[Any]], weight: Floats) -> dict[int, SampleColumn]:
    """The columns that have more than one level, by position."""
    columns = (
        Number(i, array, weight) if array.dtype.kind == "f" else Category(i, array)
        for i, array in enumerate(arrays)
    )
    return {column.column: column for column in columns if column.varies}
