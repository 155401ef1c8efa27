"""Decides what a column of text cells holds, and converts it. The one place that does either."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from lazynb.engines.table import Hint
from lazynb.errors import shown
from lazynb.values import MISSING_MARKS, tidy

# A unit must be one of these, or set off by a space, so that 12B stays a code.
_UNIT = (
    r"^[+-]?\s*([$€£¥₹])|\d(?:\s*([%$€£¥₹]|°[CF]?|[mck]?[gm]|m?l|lbs?)|\s+(\p{L}[\p{L}/]{0,7}))$"
)
_FEWEST_MEASURED = 12  # different amounts, below which "36 months" is a category
_MOST_CATEGORIES = 200  # beyond which a column is free text, where look-alikes are natural
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}((,\d{2})*(,\d{3})+|([ '’]\d{3})+)(\.\d+)?$",
    ",": r"^[+-]?[1-9]\d{0,2}((\.\d{3})+|([ '’]\d{3})+)(,\d+)?$",
}
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_PADDED = r"^[+-]?0\d+$"
_OPEN_ENDED = r"^[<>≤≥]=?\s*\d+$|^\d+\s*(\+|more|plus)$"
_OTHER_DATE = (
    r"^(\d{1,2}[/.-]\d{1,2}[/.-](\d{4}|\d\d)|\d{4}[/.]\d{1,2}[/.]\d{1,2}|\d{1,2}[ -][A-Za-z]{3,9}"
    r"[ -]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T,]+\d{1,2}:\d\d.*)?$"
)
# Over a column's different cells, one on each line.
_WORDS = re.compile(r"(?:(?!true|false|inf|nan|\w+ \d+, \d{4})[a-z].*(?<!\s)\n)+", re.I | re.A)
_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,17})\n)+")
_DECIMALS = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?\n)+")
_NOT_THOUSANDS = re.compile(r"\.(?![0-9]{3}\n)")
_TIME_FORMATS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")


@dataclass(frozen=True)
class Spelling:
    dtype: pl.DataType = field(default_factory=pl.String)
    decimal: str = "."
    unit: str = ""
    is_forced: bool = False  # cells that are not numbers are missing, because `kinds` says so
    is_date: bool = False  # text that spells dates in some local way
    problem: str = ""

    def convert(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and the cells that this spelling does not explain."""
        if self.dtype == pl.String:
            return tidy(cells), cells.clear()
        if not self.dtype.is_numeric():
            cells = tidy(cells)
            values = _booleans(cells) if self.dtype == pl.Boolean else _times(cells, self.dtype)
            return values, _unmarked(cells.filter(values.is_null()))
        if self.decimal == "." and not self.unit:
            values = cells.cast(self.dtype, strict=False)
        elif self.unit or cells.str.contains(".", literal=True).any():
            values = cells.clear(len(cells)).cast(self.dtype)
        else:
            values = cells.str.replace(",", ".", literal=True).cast(self.dtype, strict=False)
        strays = cells.clear()
        if values.null_count() > cells.null_count() and not _are_marks(
            cells.filter(values.is_null())
        ):
            rows = (values.is_null() & cells.is_not_null()).arg_true()
            mended = _plain_numbers(cells[rows], self.decimal, self.unit).cast(
                self.dtype, strict=False
            )
            values = values.scatter(rows, mended)
            strays = _unmarked(tidy(cells[rows].filter(mended.is_null())))
        if self.dtype == pl.Int64:
            suspects = cells.filter(cells.str.starts_with("0") & (cells.str.len_bytes() > 1))
            strays = strays.append(suspects.filter(suspects.str.contains(_PADDED)))
        return values, strays.clear() if self.is_forced else strays


def _are_marks(cells: pl.Series) -> bool:
    """Whether they all say that a value is missing."""
    first = cells.head(100).to_list()
    if not all(cell is None or cell.lower() in MISSING_MARKS for cell in first):
        return False
    return len(cells) <= 100 or not len(_unmarked(cells.unique()))


def _unmarked(cells: pl.Series) -> pl.Series:
    cells = cells.drop_nulls()
    return (
        cells.filter(~cells.str.to_lowercase().is_in(list(MISSING_MARKS))) if len(cells) else cells
    )


def _booleans(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)


def _times(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Date:
        return cells.str.to_date("%Y-%m-%d", strict=False)
    text = pl.lit(cells).str.replace("T", " ", literal=True).str.replace(r" ?(Z|UTC)$", "+00:00")
    zone = "%#z" if getattr(dtype, "time_zone", None) else ""
    formats = [form + zone for form in _TIME_FORMATS if not zone or "%H" in form]
    readings = (text.str.to_datetime(form, time_unit="us", strict=False) for form in formats)
    return pl.select(pl.coalesce(readings)).to_series().alias(cells.name)


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Without the unit, and with ordinary digits, spaces and minus signs."""
    if unit:
        cells = cells.str.replace(unit, "", literal=True)
    if cells.str.len_bytes().sum() != cells.str.len_chars().sum():
        cells = cells.str.normalize("NFKC").str.replace("^−", "-")
    return cells.str.strip_chars().str.replace(r"^\((\d.*)\)$", "-$1")


def _plain_numbers(cells: pl.Series, decimal: str, unit: str) -> pl.Series:
    text, thousands = pl.col("cell"), "," if decimal == "." else "."
    ungrouped = text.str.replace_all(f"[{thousands} '’]", "")
    plain = (
        pl.when(text.str.contains(_GROUPED[decimal]))
        .then(ungrouped)
        .when(~text.str.contains(thousands, literal=True))
        .then(text)
    )
    frame = _bare(cells, unit).to_frame("cell")
    return frame.select(plain.str.replace(",", ".", literal=True)).to_series()


def _are_numbers(cells: pl.Series, decimal: str, unit: str = "") -> pl.Series:
    return _plain_numbers(cells, decimal, unit).cast(pl.Float64, strict=False).is_not_null()


def decimal_mark(cells: pl.Series, unit: str = "") -> str | None:
    """The mark under which more of the cells are numbers; None if they do not tell."""
    cells = cells.filter(
        cells.str.contains("[.,]") & (cells.str.count_matches(".", literal=True) < 3)
    )
    point, comma = (_are_numbers(cells, mark, unit).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def spelling_of(
    name: str, cells: pl.Series, hint: Hint, decimal: str | None, usual: Callable[[], str | None]
) -> Spelling:
    """`decimal` is the mark that the user gave; `usual` finds the one that the file tends to."""
    if obvious := _obvious(cells, hint, decimal):
        return obvious
    written = _unmarked(tidy(cells).unique(maintain_order=True))
    if not len(written):
        return Spelling(pl.Float64() if hint == "number" else pl.String())
    if not written.str.contains(r"\d").any():
        is_flag = len(written) <= 8 and not _booleans(written).has_nulls()
        return Spelling(pl.Boolean() if is_flag else pl.String())
    if timed := _time_spelling(name, written, hint):
        return timed
    unit = _unit(written, hint)
    ambiguous = written.filter(_bare(written, unit).str.contains(_AMBIGUOUS))
    mark = decimal or decimal_mark(written, unit) or (usual() if len(ambiguous) else ".")
    are_numbers = _are_numbers(written, mark or ".", unit)
    strays = written.filter(~are_numbers)
    if len(strays) and not (hint == "number" and are_numbers.any()):
        if hint == "category" or not _is_mostly_numbers(cells, written, strays):
            return Spelling()
        return Spelling(
            problem=f"Column {shown(name)} holds numbers, but also {shown(strays[0])}. Correct "
            f"that cell, or name the column's kind: gaussian reads such cells as missing, and "
            f"categorical reads every cell as text (kinds, or --kind {shown(name + '=gaussian')})."
        )
    if mark is None:
        return Spelling(
            problem=f"In column {shown(name)}, {shown(ambiguous[0])} could have decimals or "
            "thousands. Say which is the decimal mark: decimal='.' or ',' (--decimal)."
        )
    plain = _plain_numbers(written.filter(are_numbers), mark, unit)
    if hint == "number":
        return Spelling(pl.Float64(), mark, unit, is_forced=bool(len(strays)))
    if not plain.str.contains(r"^[+-]?\d+$").all():
        return Spelling(pl.Float64(), mark, unit)
    # 007 and twenty-digit ids are codes, which a number would alter.
    if plain.str.contains(_PADDED).any() or plain.cast(pl.Int64, strict=False).has_nulls():
        return Spelling()
    return Spelling(pl.Int64(), mark, unit)


def _obvious(cells: pl.Series, hint: Hint, decimal: str | None) -> Spelling | None:
    """Most columns are plain words or plain numbers, which one pattern can tell."""
    written = {cell for cell in set(cells.to_list()) if cell and cell.lower() not in MISSING_MARKS}
    lines = "\n".join(written) + "\n"
    if not written or lines.count("\n") > len(written):
        return None
    if _WORDS.fullmatch(lines):
        return Spelling()
    if _INTEGERS.fullmatch(lines):
        return Spelling(pl.Float64() if hint == "number" else pl.Int64())
    is_pointed = decimal != "," and _DECIMALS.fullmatch(lines) and _NOT_THOUSANDS.search(lines)
    return Spelling(pl.Float64()) if is_pointed else None


def _time_spelling(name: str, written: pl.Series, hint: Hint) -> Spelling | None:
    if written.str.contains(r"^\d{4}-\d\d-\d\d").any():
        for dtype in (pl.Date(), pl.Datetime("us"), pl.Datetime("us", "UTC")):
            if not _times(written, dtype).has_nulls():
                return Spelling(dtype)
    dated = written.str.contains(r"^\d{4}-\d\d-\d\d|" + _OTHER_DATE)
    if dated.sum() < 0.9 * len(written):
        return None
    problem = ""
    if hint in ("time", "number"):
        unread = written.filter(_times(written, pl.Datetime("us")).is_null())
        problem = (
            f"Column {shown(name)} holds {shown(unread[0])}. Write every time as 2024-01-31 or "
            "2024-01-31 12:00:00, all with a zone or none; 01/02/2024 could be either month."
        )
    return Spelling(is_date=True, problem=problem)


def _unit(written: pl.Series, hint: Hint) -> str:
    """The unit or currency sign that most cells carry."""
    if hint == "category" or written.str.contains(_UNIT).sum() * 2 <= len(written):
        return ""
    groups = written.str.extract_groups(_UNIT).struct.unnest()
    unit: str = groups.select(pl.coalesce(pl.all())).to_series().drop_nulls().mode().sort()[0]
    is_measured = len(written) >= _FEWEST_MEASURED or hint == "number" or not unit.isalpha()
    return unit if is_measured else ""


def _is_mostly_numbers(cells: pl.Series, written: pl.Series, strays: pl.Series) -> bool:
    numbers = len(written) - len(strays)
    if numbers <= _FEWEST_MEASURED and strays.str.contains(_OPEN_ENDED).all():
        return False  # 0, 1, 2, 3+
    if len(strays) <= 5 and numbers >= 3 * len(strays):
        return True
    filled = _unmarked(tidy(cells))
    return filled.is_in(strays.implode()).sum() <= 0.1 * len(filled)


def look_alikes(cells: pl.Series) -> tuple[str, str] | None:
    """Two categories that differ only in case, width, or an invisible or stray last character."""
    written = [cell.strip() for cell in dict.fromkeys(cells.to_list()) if cell]
    first: dict[str, str] = {}
    for cell in written if len(written) <= _MOST_CATEGORIES else []:
        composed = unicodedata.normalize("NFC", cell)
        key = unicodedata.normalize("NFKC", cell).casefold().rstrip(".\0\u200b")
        # Single letters are often codes, in which case matters.
        if len(key) > 1 and first.setdefault(key, composed) != composed:
            return first[key], composed
    return None
