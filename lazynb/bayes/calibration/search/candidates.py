"""Finds the parts that would best explain a fit's errors within a parent's cells."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lazynb.base.arrays import Indices, Singles
from lazynb.bayes.calibration.search.columns import SampleColumn
from lazynb.bayes.calibration.search.counting import Cells, SampleCounts
from lazynb.bayes.calibration.search.model import Part
from lazynb.bayes.calibration.search.rows import FittedRows

# Slope and curvature are the halves of a complex number, so that one pass totals both.
type Errors = NDArray[np.complex64]

_SEARCH_BINS = 64
_CANDIDATE_BINS = (4, 8, 16, 32, 64)
_MOST_CELLS = 32_768
_MOST_CLASSES = 4
_BLOCK_COLUMNS = 32
_SHRINKAGE = 2.0
_LEAST_FREEDOM = 1e-6
_CUT_COST = 1.0  # the best of many cuts gains something by chance


@dataclass(frozen=True)
class _FinestLevels:
    """A column at its finest levels, and the parts that can be made by merging runs of them."""

    level: Indices  # of each fitted row
    width: int
    bounds: dict[Part, Indices]  # the finest level at which each bin starts, then the width


class _Block:
    """Columns of like width, padded to one width so as to be scored together."""

    def __init__(self, columns: list[_FinestLevels]) -> None:
        self.columns = columns
        self.width = max(column.width for column in columns)
        self.parts = [part for column in columns for part in column.bounds]
        self._costs = np.array([_CUT_COST * (len(part.cuts or ()) == 1) for part in self.parts])
        self._first_parts = np.cumsum([0, *(len(column.bounds) for column in columns)]).tolist()
        bounds = [
            of_part + i * (self.width + 1)
            for i, column in enumerate(columns)
            for of_part in column.bounds.values()
        ]
        self._starts = np.concatenate([of_part[:-1] for of_part in bounds])
        self._ends = np.concatenate([of_part[1:] for of_part in bounds])
        self._first_bins = np.cumsum([0, *(len(of_part) - 1 for of_part in bounds[:-1])])

    def best(self, cell: Indices, cells: int, errors: Errors) -> Iterator[tuple[float, Part]]:
        """Each column's best part within these cells, if it gains."""
        totals = self._bin_totals(cell, cells, errors)
        inverse = 1 / (totals.imag + _SHRINKAGE)
        chi, freedom = (
            np.add.reduceat(np.einsum("bk,bk->b", numerator, inverse), self._first_bins)
            for numerator in (totals.real**2, totals.imag)
        )
        # A part gains by how far its chi-squared is above what its degrees of freedom explain.
        ratio = np.maximum(chi / (freedom + _LEAST_FREEDOM), 1)
        gains = (freedom + _LEAST_FREEDOM) * (ratio - 1 - np.log(ratio)) - self._costs
        for start, end in pairwise(self._first_parts):
            if gains[at := start + int(gains[start:end].argmax())] > 0:
                yield float(gains[at]), self.parts[at]

    def _bin_totals(self, cell: Indices, cells: int, errors: Errors) -> Errors:
        """The errors' totals, by the bins of every part and by class and cell."""
        stride = len(errors) * cells
        table = np.zeros((len(self.columns), self.width + 1, stride), np.complex64)
        for column, of_column in zip(self.columns, table, strict=True):
            index, flat = column.level * stride + cell, of_column[1:].ravel()
            for i, of_class in enumerate(errors):
                np.add.at(flat[i * cells :], index, of_class)
        below = table.cumsum(axis=1, out=table).reshape(-1, stride)
        totals = below.take(self._ends, axis=0)
        totals -= below.take(self._starts, axis=0)
        return totals


class Scanner:
    """Scores every way to split a parent's cells, by a chi-squared test on the errors."""

    def __init__(self, counts: SampleCounts) -> None:
        self._index = counts.rows.index
        alike = defaultdict(list)
        for source in counts.columns.values():
            column = _finest(source, self._index)
            alike[column.width.bit_length() // 2].append(column)
        self._blocks = [
            _Block(columns[start : start + _BLOCK_COLUMNS])
            for columns in alike.values()
            for start in range(0, len(columns), _BLOCK_COLUMNS)
        ]

    @np.errstate(all="ignore")
    def splits(self, parent: Cells, errors: Errors) -> list[tuple[float, Part]]:
        """The gain and the best part of each column that gains."""
        cell = parent.of_row.take(self._index)
        blocks = (block for block in self._blocks if parent.count * block.width <= _MOST_CELLS)
        return [split for block in blocks for split in block.best(cell, parent.count, errors)]


def errors_of(rows: FittedRows, chances: Singles) -> Errors:
    """The loss's slope and curvature for the least certain classes, by row."""
    curvature = chances * (1 - chances) * rows.weight
    most = 1 if len(chances) == 2 else _MOST_CLASSES  # one of two classes mirrors the other
    classes = np.argsort(-curvature.sum(axis=1), kind="stable")[:most]
    slope = (chances[classes] - rows.is_label[classes]) * rows.weight
    return np.asarray(slope + 1j * curvature[classes], np.complex64)


def _finest(column: SampleColumn, index: Indices) -> _FinestLevels:
    finest = column.part(_SEARCH_BINS)
    level, width = column.levels(finest)
    if finest.cuts is None:
        return _FinestLevels(level.take(index), width, {finest: np.arange(width + 1)})
    # Coarser quantiles are among the finest. Null, the last level, stays a bin of its own.
    parts = [*map(column.part, _CANDIDATE_BINS), *(Part(finest.column, (c,)) for c in finest.cuts)]
    bounds = {
        part: np.array([0, *(bisect(finest.cuts, c) for c in part.cuts or ()), width - 1, width])
        for part in parts
    }
    return _FinestLevels(level.take(index), width, bounds)
