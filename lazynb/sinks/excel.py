"""Writes an Excel workbook, in which text is always text and no value is rounded or cut."""

import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import polars as pl

from lazynb.base.libraries import require
from lazynb.errors import LazyNBError, short_repr
from lazynb.sinks.values import TEXTS, as_cells, cannot_hold, each_column

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_ROWS_AT_ONCE = 1_000
# Excel's calendar is wrong before this, and it shows only so many digits of a number.
_FIRST_DAY, _DIGITS = date(1900, 3, 1), 15


class _Exact(float):
    """xlsxwriter formats numbers to 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


def write_workbook(batches: Iterable[pl.DataFrame], file: IO[bytes], _: object) -> None:
    """One sheet, with a header."""
    xlsxwriter = require("xlsxwriter", "excel")
    with tempfile.TemporaryDirectory(prefix="lazynb-") as folder:
        # Writing cells is slow, so all rows are checked first, and wait on the disk.
        parts = list(_checked_parts(batches, Path(folder)))
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(zipped := Path(folder) / "book.xlsx", options)
        sheet = book.add_worksheet()
        styles = {
            pl.Date: book.add_format({"num_format": "yyyy-mm-dd"}),
            pl.Datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        schema = pl.read_ipc_schema(parts[0])
        column_styles = [styles.get(dtype.base_type()) for dtype in schema.values()]
        for column, (name, style) in enumerate(zip(schema, column_styles, strict=True)):
            _write_cell(sheet, 0, column, name, None)
            if style is not None:
                sheet.set_column(column, column, 19)  # a narrower one shows ###
        for row, values in enumerate(_rows(parts), 1):
            for column, value in enumerate(values):
                _write_cell(sheet, row, column, value, column_styles[column])
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        with zipped.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _checked_parts(batches: Iterable[pl.DataFrame], folder: Path) -> Iterator[Path]:
    rows = 0
    for number, batch in enumerate(batches):
        rows += len(batch)
        if rows > _MOST_ROWS or batch.width > _MOST_COLUMNS:
            raise LazyNBError(
                f"An Excel sheet holds at most {_MOST_ROWS:,} rows under its header and "
                f"{_MOST_COLUMNS:,} columns, and the result has more. Write CSV or Parquet."
            )
        if _has_long_text(pl.Series(batch.columns)):
            name = short_repr(max(batch.columns, key=len))
            raise LazyNBError(f"The name {name} is too long for Excel. Rename the column.")
        each_column(batch, _checked).write_ipc(part := folder / f"{number}.arrow")
        yield part


def _checked(column: pl.Series, name: str) -> pl.Series:
    column = as_cells(column, name, "Excel")
    if column.dtype in TEXTS and _has_long_text(column.cast(pl.String)):
        raise cannot_hold("Excel", f"text of more than {_LONGEST_CELL:,} characters", name)
    return column


def _has_long_text(texts: pl.Series) -> bool:
    # Excel counts in UTF-16, where an emoji is two characters.
    long = texts.filter(texts.str.len_bytes() > _LONGEST_CELL)
    return any(len(text.encode("utf-16-le")) > 2 * _LONGEST_CELL for text in long)


def _rows(parts: list[Path]) -> Iterator[tuple[Any, ...]]:
    for part in parts:
        for rows in pl.read_ipc(part.read_bytes()).iter_slices(_ROWS_AT_ONCE):
            yield from zip(*(_values(column.alias("")) for column in rows), strict=True)


def _values(column: pl.Series) -> list[Any]:
    """Dates and times as Excel's own where it has them, and else as ISO text."""
    if not column.dtype.is_temporal():
        return column.to_list()
    texts = column.dt.to_string("iso").to_list()
    if column.dtype == pl.Time or getattr(column.dtype, "time_zone", None):
        return texts
    fits = column.dt.date().is_between(_FIRST_DAY, date.max)
    if column.dtype == pl.Datetime:
        fits &= column.dt.nanosecond() % 1_000_000 == 0
    own = column.zip_with(fits, column.clear(len(column)))
    return [value or text for value, text in zip(own, texts, strict=True)]


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, date):
        days = value - type(value)(1899, 12, 30)
        sheet.write_number(row, column, _Exact(days / timedelta(days=1)), style)
    elif isinstance(value, str):
        if value.startswith("<r>") and value.endswith("</r>"):
            # xlsxwriter would take it for its own XML.
            sheet.write_rich_string(row, column, value[0], value[1], value[2:])
        else:
            sheet.write_string(row, column, value)
    elif _is_a_number(value):
        sheet.write_number(row, column, _Exact(value))
    else:
        sheet.write_string(row, column, f"{value:f}" if isinstance(value, Decimal) else str(value))


def _is_a_number(value: float | Decimal) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    number = float(value)
    return abs(number) < 10**_DIGITS and Decimal(f"{number:.{_DIGITS}g}") == value
