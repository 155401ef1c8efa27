"""Writes CSV in which text stays text when a spreadsheet opens it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import IO

import polars as pl

from lazynb.base.notices import warn
from lazynb.sinks.values import TEXTS, as_cells, each_column

# After a sign, only a call or a pipe is a danger, so that -5 and +44 20 stay as they are.
_FORMULA = r"(?s)^(?:=|[-+@].*(?:\||\p{L}\())"


@dataclass
class Formulas:
    """Escapes the cells that a spreadsheet would run, and counts them."""

    are_escaped: bool
    count: int = 0

    def escaped(self, cells: pl.Series) -> pl.Series:
        """The cells, with an apostrophe before each formula."""
        if not self.are_escaped or cells.dtype not in TEXTS:
            return cells
        texts = cells.cast(pl.String)
        is_formula = texts.str.contains(_FORMULA)
        if not is_formula.any():
            return cells
        self.count += int(is_formula.sum())
        return ("'" + texts).zip_with(is_formula, texts)

    def warn(self) -> None:
        """Say how many cells were escaped, if any were."""
        if self.count:
            warn(
                f"{self.count:,} {'cell' if self.count == 1 else 'cells'} that a spreadsheet would "
                "run as a formula got a leading apostrophe. To keep the text as it is, write .xlsx "
                "or give escape_formulas=False (--no-escape-formulas)."
            )


@dataclass(frozen=True)
class CsvOptions:
    """How cells are written. No other format has options."""

    separator: str
    verbatim: Collection[str]  # the columns that came from a CSV, and so are not escaped
    formulas: Formulas


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes], options: CsvOptions) -> None:
    """A header, and then the rows."""

    def cells(column: pl.Series, name: str) -> pl.Series:
        if name in options.verbatim:
            return column
        return options.formulas.escaped(as_cells(column, name, "CSV"))

    def write(rows: pl.DataFrame) -> None:
        # Readers skip an empty line, so a lone null is quoted.
        null = '""' if rows.width == 1 else ""
        rows.write_csv(file, include_header=False, separator=options.separator, null_value=null)

    for number, batch in enumerate(batches):
        rows = each_column(batch, cells)
        if number == 0:
            write(each_column(pl.DataFrame({name: [name] for name in batch.columns}), cells))
        write(rows)
