"""The one definition of the cells that say that a value is missing."""

import re
from collections.abc import Collection, Iterable

import polars as pl

# Among numbers, Booleans and times, in any case.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n", "-", "--", "–", "—", "?", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Among words only these, as spelled, since "None" or "-" may be an answer.
TEXT_MARKS = ("NA", "N/A", "#N/A", "null", "NULL", "NaN", "\\N", "?")
_CODE = re.compile(r"(?!YES$)[A-Z]{2,5}")


def is_missing(cell: str, also: Collection[str] = ()) -> bool:
    """Whether a cell among numbers, Booleans or times says that it has no value."""
    cell = cell.strip()
    return cell.lower() in MISSING_MARKS or cell in also


def are_missing(cells: pl.Series, also: Collection[str] = ()) -> pl.Series:
    """`is_missing` for each cell; true for nulls."""
    cells = cells.str.strip_chars()
    missing = cells.str.to_lowercase().is_in(list(MISSING_MARKS))
    return (missing | cells.is_in(list(also)) if also else missing).fill_null(True)


def without_marks(cells: pl.Series, marks: Collection[str]) -> pl.Series:
    """The cells, with null in place of these marks."""
    return cells.set(cells.str.strip_chars().is_in(marks), None) if marks else cells


def could_na_be_a_code(values: Iterable[str]) -> bool:
    """Whether NA stands alone or among codes such as EU and APAC, and so may be one of them."""
    are_codes = [bool(_CODE.fullmatch(value)) for value in values if value not in TEXT_MARKS]
    return not are_codes or 2 * sum(are_codes) > len(are_codes)
