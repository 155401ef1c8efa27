"""How many rows hold each cell of a column, in bounded memory and whatever their order."""

from collections.abc import Mapping

import polars as pl

RowsOfCells = Mapping[str, float]
MOST_CELLS = 100_000
_CELL = pl.col("cell")
# Integers, other numbers and text are sampled apart, so that one stray among numbers is kept.
_CELL_SORT = _CELL.cast(pl.Float64, strict=False).is_not_null().cast(pl.UInt32) + (
    _CELL.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(_CELL)
)


class CellCounts:
    """Exact up to `MOST_CELLS` different cells; beyond that, a sample chosen by hash.

    Unless it `counts_rows`, it only finds the different cells, in half the time.
    """

    def __init__(self, counts_rows: bool = True) -> None:
        self.counts_rows = counts_rows
        self._batches = [pl.DataFrame(schema={"cell": pl.String, "rows": pl.UInt32})]
        self._halvings = [0, 0, 0]

    def add(self, cells: pl.Series) -> pl.Series:
        """Count a batch, and return its different cells."""
        cells = cells.alias("cell") if self.counts_rows else cells.alias("cell").unique()
        self._batches.append(batch := cells.value_counts(name="rows"))
        if sum(map(len, self._batches[1:])) > MOST_CELLS:
            self._merge()
        return batch["cell"]

    def rows(self) -> dict[str, float]:
        """The rows that each cell stands for."""
        counts = self._merge()
        return dict(counts.select("cell", pl.col("rows") * 2.0 ** self._halved()).iter_rows())

    @property
    def is_sample(self) -> bool:
        """Whether `rows` left cells out."""
        return any(self._halvings)

    def _merge(self) -> pl.DataFrame:
        counts = self._sampled(pl.concat(self._batches, how="vertical_relaxed"))
        counts = counts.group_by("cell").agg(pl.col("rows").cast(pl.Int64).sum())
        while len(counts) > MOST_CELLS:
            sizes = counts.group_by(_CELL_SORT).len().filter(pl.col("len") > MOST_CELLS)
            if sizes.is_empty():
                break
            for sort in sizes["cell"]:
                self._halvings[sort] += 1
            counts = self._sampled(counts)
        self._batches = [counts]
        return counts

    def _halved(self) -> pl.Expr:
        return pl.lit(pl.Series(self._halvings)).gather(_CELL_SORT) if self.is_sample else pl.lit(0)

    def _sampled(self, counts: pl.DataFrame) -> pl.DataFrame:
        return counts.drop_nulls().filter(_CELL.hash().bitwise_leading_zeros() >= self._halved())
