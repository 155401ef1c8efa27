"""SampleCounts terms on the sample, and gives each fitted row its log terms without itself."""

from dataclasses import dataclass

import numpy as np

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.calibration.formulas import cell_term, gaussian_term
from lazynb.bayes.calibration.search.columns import varying_columns
from lazynb.bayes.calibration.search.model import Gaussian, Part, Sample, Term
from lazynb.bayes.calibration.search.rows import FittedRows
from lazynb.stats.crossing import Standardised


@dataclass(frozen=True)
class Cells:
    """How a term divides the sample. The cells without a fitted row are never read, so are one."""

    term: Term
    of_row: Indices  # the cell of each row of the sample
    count: int  # of the cells
    chain: tuple[Floats, ...]  # for `cell_term`, with each fitted row left out


class SampleCounts:
    """The sample's leave-one-out statistics, at the fitted rows."""

    def __init__(self, sample: Sample, rows: FittedRows) -> None:
        self.sample, self.rows = sample, rows
        # A trace of weight for every row keeps quantiles and means defined.
        self.columns = varying_columns(sample.columns, sample.weight + np.finfo(float).tiny)
        self._own = rows.is_label * np.minimum(sample.own, sample.weight)[rows.index]
        everything = np.zeros_like(sample.label)
        self._root = Cells((), everything, 1, (self._class_counts(everything, 1),))

    def cells(self, term: Term) -> Cells:
        """The cells of a term."""
        return self.split(self.cells(term[:-1]), term[-1]) if term else self._root

    def split(self, parent: Cells, part: Part) -> Cells:
        """The cells of the term that adds this part to the parent."""
        level, width = self.columns[part.column].levels(part)
        cell = parent.of_row * width + level
        is_read = np.zeros(parent.count * width, dtype=np.bool_)
        is_read[cell.take(self.rows.index)] = True
        of_row = (is_read.cumsum() * is_read).take(cell)
        count = int(np.count_nonzero(is_read)) + 1
        chain = (*parent.chain, self._class_counts(of_row, count))
        return Cells((*parent.term, part), of_row, count, chain)

    def _class_counts(self, cell: Indices, cells: int) -> Floats:
        sample = self.sample
        table = np.bincount(sample.label * cells + cell, sample.weight, sample.classes * cells)
        counts = table.reshape(-1, cells).take(cell.take(self.rows.index), axis=1)
        return np.asarray(counts - self._own, np.float64)

    def log_term(self, source: Term | Gaussian) -> Floats:
        """A term's value, classes by fitted rows."""
        if isinstance(source, Gaussian):
            return self._gaussian_term(source)
        return cell_term(self.cells(source).chain)

    def _gaussian_term(self, gaussian: Gaussian) -> Floats:
        sample = self.sample
        z = Standardised(gaussian.centre, gaussian.scale).of(sample.columns[gaussian.column])
        known = ~np.isnan(z)
        filled, weight = np.where(known, z, 0.0), sample.weight * known
        own, own_z = self._own * known[self.rows.index], filled[self.rows.index]
        count, total, squares = (
            np.bincount(sample.label, weight * filled**power, sample.classes)[:, None]
            - own * own_z**power
            for power in range(3)
        )
        mean = total / np.where(count > 0, count, np.inf)
        return gaussian_term(z[self.rows.index], count, mean, squares - total * mean)
