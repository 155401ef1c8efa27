"""The one definition of how a number may be written."""

import re

import polars as pl

CURRENCIES = "$€£¥₹"
# With a point as the decimal mark, Python's `float` reads these just as `read_numbers` does.
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}((,\d{2})*(,\d{3})+|([ '’]\d{3})+)(\.\d+)?$",
    ",": r"^[+-]?[1-9]\d{0,2}((\.\d{3})+|([ '’]\d{3})+)(,\d+)?$",
}


def read_numbers(
    cells: pl.Series, decimal: str, unit: str = "", dtype: pl.DataType | None = None
) -> pl.Series:
    """The cells as numbers, by default floats. Null where a cell is not one."""
    dtype = dtype or pl.Float64()
    if unit or (decimal == "," and cells.str.contains(".", literal=True).any()):
        return plain_numbers(cells, decimal, unit).cast(dtype, strict=False)
    pointed = cells if decimal == "." else cells.str.replace(",", ".", literal=True)
    numbers = pointed.cast(dtype, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    rows = (numbers.is_null() & cells.is_not_null()).arg_true()
    if not cells[rows].str.contains(r"\d").any():
        return numbers
    return numbers.scatter(rows, plain_numbers(cells[rows], decimal).cast(dtype, strict=False))


def plain_numbers(cells: pl.Series, decimal: str, unit: str = "") -> pl.Series:
    """The cells spelled as a program would spell them, if they are numbers."""
    text, thousands = pl.col("cell"), "," if decimal == "." else "."
    plain = (
        pl.when(text.str.contains(_GROUPED[decimal]))
        .then(text.str.replace_all(f"[{thousands} '’]", ""))
        .when(~text.str.contains(thousands, literal=True))
        .then(text)
    )
    frame = _bare(cells, unit).to_frame("cell")
    return frame.select(plain.str.replace(",", ".", literal=True)).to_series().alias(cells.name)


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Without the unit, with ordinary digits and spaces, and with the sign in front."""
    if unit:
        cells = cells.str.replace(unit, "", literal=True)
    if cells.str.len_bytes().sum() != cells.str.len_chars().sum():
        cells = cells.str.normalize("NFKC").str.replace("^−", "-")
    cells = cells.str.strip_chars()
    if cells.str.contains(r"^[+-] |[)-]$").any():
        # Accounts write (4.50) or 4.50- for -4.50. A single digit, as in 2-, is a grade.
        negative = cells.str.replace(r"^\( *(\d.*?) *\)$|^(\d[\d.,' ]*\d) *-$", "-${1}${2}")
        cells = negative.str.replace(r"^([+-]) +", "${1}")
    return cells


def ambiguous_cells(cells: pl.Series, unit: str = "") -> pl.Series:
    """The cells, such as 1.234, that either decimal mark could explain."""
    return cells.filter(_bare(cells, unit).str.contains(_AMBIGUOUS))


def decimal_mark(cells: pl.Series, unit: str = "") -> str | None:
    """The mark under which more of the cells are numbers; None if they do not tell."""
    cells = cells.filter(cells.str.contains("[.,]"))
    point, comma = (read_numbers(cells, mark, unit).count() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def read_loosely(cells: pl.Series, decimal: str, unit: str) -> pl.Series:
    """As `read_numbers`, but a cell that only the other decimal mark explains is read by that."""
    has_unit = bool(unit) and cells.str.contains(unit, literal=True).any()
    numbers = read_numbers(cells, decimal, unit if has_unit else "")
    if numbers.null_count() == cells.null_count():
        return numbers
    rows = numbers.is_null().arg_true()
    return numbers.scatter(rows, read_numbers(cells[rows], "," if decimal == "." else ".", unit))
