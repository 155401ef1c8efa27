"""Reads a worksheet as text cells, which are then typed as a CSV file's are."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError, listing, reason, require, shown
from lazynb.io.header import check_footer, header_names, header_row


def sheet_cells(path: Path, sheet: str | None, known: Collection[str]) -> pl.DataFrame:
    fastexcel, title = require("fastexcel", "excel"), shown(str(path), 200)
    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise LazyNBError(
                f"{title} has no sheet {shown(sheet)}. Its sheets are {listing(book.sheet_names)}."
            )
        sheets = (_cells(book, name) for name in (book.sheet_names if sheet is None else [sheet]))
        cells = next(sheets)
        if not _names_any(cells, known):
            cells = next((other for other in sheets if _names_any(other, known)), cells)
    except fastexcel.FastExcelError as error:
        raise LazyNBError(f"Cannot read {title} as a workbook: {reason(error)}.") from None
    rows = _first_rows(cells)
    position = header_row(rows, known, title)
    names = header_names(rows[position], rows[position + 1 :], title)
    body = cells[position + 1 :, : len(names)].filter(pl.any_horizontal(pl.all().is_not_null()))
    if len(body):
        check_footer(_first_rows(body.tail(1))[0], rows, title)
    return pl.DataFrame(dict(zip(names, body.get_columns(), strict=True)))


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    text, numbers = (
        book.load_sheet(sheet, header_row=None, dtypes=t).to_polars() for t in ("string", "float")
    )
    exact = []
    for shown_as, number in zip(text, numbers, strict=True):
        # As text, the reader rounds numbers to nine decimals.
        is_rounded = (shown_as.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact.append(number.cast(pl.String).zip_with(is_rounded, shown_as))
    return pl.DataFrame(exact)


def _first_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.head(100).iter_rows()]


def _names_any(cells: pl.DataFrame, known: Collection[str]) -> bool:
    found = {cell.strip().casefold() for row in _first_rows(cells) for cell in row}
    return any(name.strip().casefold() in found for name in known if name)
