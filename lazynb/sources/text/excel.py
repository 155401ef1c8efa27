"""Reads a worksheet: numbers, Booleans and times as they are stored, and the rest as text cells."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.base.columns import name_key
from lazynb.base.libraries import require
from lazynb.errors import LazyNBError, comma_list, error_summary, short_repr
from lazynb.sources.parts import Part
from lazynb.sources.text.header import Row, check_footer, column_names, find_header
from lazynb.sources.text.options import FIRST_ROWS, ReadContext

_STORED = r"^(-?\d|true$|false$)"  # how a number, a time or a Boolean starts, as text


def read_sheet(path: Path, title: str, context: ReadContext) -> Part:
    """The named sheet, or else the first visible one that holds a known name."""
    fastexcel = require("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(path)
        name, text = _chosen_sheet(book, title, context)
        rows = _first_rows(text)
        header = find_header(rows, context, title)
        first = header.first_data_row
        filled = text[first:].select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        length = int(filled.arg_true().max() or 0) + filled.any()  # type: ignore[arg-type]
        body = _stored_values(book, name, text, slice(first, first + length))
    except fastexcel.FastExcelError as error:
        raise LazyNBError(f"Cannot read {title} as a workbook: {error_summary(error)}.") from None
    if length:
        check_footer(_first_rows(text[first + length - 1])[0], rows, title)
    held = (at for at, column in enumerate(body, 1) if column.null_count() < length)
    width = max(header.named, *held, 0)
    names = column_names([*header.cells, *[""] * width][:width])
    return Part(pl.LazyFrame(dict(zip(names, body, strict=False))), title, usual_decimal=".")


def _chosen_sheet(book: Any, title: str, context: ReadContext) -> tuple[str, pl.DataFrame]:
    name, first = context.sheet, None
    if name is not None and name not in book.sheet_names:
        raise LazyNBError(
            f"{title} has no sheet {short_repr(name)}. Its sheets are "
            f"{comma_list(book.sheet_names)}."
        )
    for candidate in book.sheet_names if name is None else [name]:
        sheet = book.load_sheet(candidate, header_row=None, skip_rows=0, dtypes="string")
        if name is None and sheet.visible != "visible":
            continue
        text = sheet.to_polars()
        if any(name_key(cell) in context.known for row in _first_rows(text) for cell in row):
            return candidate, text
        if first is None or first[1].is_empty():
            first = candidate, text
    if first is None:
        raise LazyNBError(f"{title} has no visible sheet. Name one with table (--table).")
    return first


def _first_rows(text: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in text.head(FIRST_ROWS).iter_rows()]


def _stored_values(book: Any, name: str, text: pl.DataFrame, rows: slice) -> list[pl.Series]:
    """Each column in the one type that its cells have, or else as text."""
    columns = text[rows].get_columns()

    def load(positions: list[int], **options: Any) -> Iterable[tuple[int, pl.Series]]:
        if not positions:
            return ()
        sheet = book.load_sheet(
            name,
            header_row=None,
            skip_rows=rows.start,
            n_rows=rows.stop - rows.start,
            use_columns=lambda column: column.index in positions,
            **options,
        )
        return zip(positions, sheet.to_polars(), strict=True)

    typed = [at for at, cells in enumerate(columns) if cells.str.contains(_STORED).any()]
    for at, values in load(typed, schema_sample_rows=None):
        columns[at] = _as_stored(columns[at], values)
    mixed = [at for at in typed if _may_hold_numbers(columns[at])]
    for at, exact in load(mixed, dtypes="float"):
        # As text, the reader rounds numbers to nine decimals.
        is_rounded = (columns[at].cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns[at] = exact.cast(pl.String).zip_with(is_rounded, columns[at])
    return columns


def _as_stored(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The reader's own types would turn NA into null, and a Boolean among numbers into 1."""
    if values.dtype in (pl.String, pl.Null) or values.null_count() > cells.null_count():
        return cells
    if values.dtype.is_float():
        if cells.cast(pl.Float64, strict=False).null_count() > cells.null_count():
            return cells
        are_whole = ((values % 1 == 0) & (values.abs() <= 2**53)).all()
        return values.cast(pl.Int64) if are_whole else values
    is_dates = values.dtype == pl.Datetime and (values == values.dt.truncate("1d")).all()
    return values.dt.date() if is_dates else values


def _may_hold_numbers(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).count() > 0
