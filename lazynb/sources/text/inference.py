"""Decides a column's format from how many rows hold each cell, and so never from their order."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

import polars as pl

from lazynb.base.local_times import day_form_of
from lazynb.base.missing import TEXT_MARKS, could_na_be_a_code, is_missing
from lazynb.base.numbers import (
    CURRENCIES,
    ambiguous_cells,
    decimal_mark,
    plain_numbers,
    read_numbers,
)
from lazynb.base.spellings import (
    Spellings,
    commonest_spellings,
    read_booleans,
    spelling_key,
    tidy_text,
)
from lazynb.base.times import read_times
from lazynb.engines.table import CATEGORY_HINTS, TypeHint
from lazynb.errors import comma_list, short_repr
from lazynb.sources.text.cell_counts import RowsOfCells
from lazynb.sources.text.cell_format import DATE_LIKE, PADDED, TRUE_OR_FALSE, CellFormat
from lazynb.sources.text.narrowing import survive
from lazynb.sources.text.options import FileContext

# A unit must be one of these, or set off by a space, so that 12B stays a code.
_UNIT = (
    rf"^[+(-]?\s*([{CURRENCIES}])|\d(?:\s*([%{CURRENCIES}]|°[CF]?|[mck]?[gm]|m?l|lbs?)"
    r"|\s+(\p{L}[\p{L}/]{0,7}))[)-]?$"
)
FEWEST_AMOUNTS = 12  # different ones, below which "36 months" is a category
_FEW_STRAYS = 5  # different ones, which do not make a column of numbers text
_STRAY_SHARE = 0.1  # of the rows, likewise
_MERGES_SHOWN = 3
_OPEN_ENDED = r"^[<>≤≥]=?\s*\d+$|^\d+\s*(\+|more|plus)$"
_TYPED_START = re.compile(r"\W*\d|\s*\w+ \d+, \d{4}")  # of a number or a date
# These match a column's different cells, one on each line.
_WORDS = re.compile(r"(?:(?!true|false|inf|nan|\w+ \d+, \d{4})[a-z].*\n)+", re.I | re.A)
_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,17})\n)+")
_DECIMALS = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?\n)+")
_NOT_THOUSANDS = re.compile(r"\.(?![0-9]{3}\n)")


def infer_format(
    name: str, rows: RowsOfCells, hint: TypeHint, file: FileContext, is_sample: bool = False
) -> CellFormat:
    """The format of a column. Spellings are merged only if `rows` has all of its cells."""
    typed = typed_format(name, rows, hint, file)
    if typed is not None and not typed.is_text:
        missing = file.options.missing or ()
        marks = {cell.strip() for cell in rows if is_missing(cell, missing)} - {""}
        return replace(typed, missing=missing, note=_note(marks, {}))
    text = text_format(rows, hint, file, is_sample)
    return text if typed is None else replace(text, problem=typed.problem)


def text_format(
    rows: RowsOfCells, hint: TypeHint, file: FileContext, is_sample: bool
) -> CellFormat:
    """The format of a column that is known to hold text."""
    values: Counter[str] = Counter()
    for cell, count in rows.items():
        values[tidy_text(cell)] += int(count)
    del values[""]
    missing = file.options.missing
    if missing is None:
        has_others = any(value not in TEXT_MARKS for value in values)
        is_code = hint != "counts" and "NA" in values and has_others and could_na_be_a_code(values)
        is_value = is_code and not file.has_na_among_numbers()
        missing = tuple(mark for mark in TEXT_MARKS if mark != "NA" or not is_value)
    marks = [mark for mark in missing if values.pop(mark, 0)]
    spellings, variants = None, {}
    if hint == "category" and not is_sample:
        spellings = Spellings(values, merges=False)
    elif hint != "counts" and not is_sample:
        commonest = commonest_spellings(values)
        spellings = Spellings(commonest.values(), merges=True)
        rarer = values.keys() - commonest.values()
        variants = {value: commonest[spelling_key(value)] for value in sorted(rarer)}
    note = _note(marks, variants)
    return CellFormat(missing=missing, variants=variants, spellings=spellings, note=note)


def _note(marks: Collection[str], variants: Mapping[str, str]) -> str:
    notes = [f"{comma_list(sorted(marks))} taken as missing"] if marks else []
    for one, other in islice(variants.items(), _MERGES_SHOWN):
        notes.append(f"{short_repr(one)} merged into {short_repr(other)}")
    if len(variants) > _MERGES_SHOWN:
        notes.append(f"{len(variants) - _MERGES_SHOWN:,} more spellings merged")
    return "; ".join(notes)


def typed_format(
    name: str, rows: RowsOfCells, hint: TypeHint, file: FileContext
) -> CellFormat | None:
    """A format of numbers, Booleans or times, or one with a problem; None for plain text."""
    counts: dict[str, float] = {}
    for cell, count in rows.items():
        if not is_missing(cell, file.options.missing or ()):
            counts[cell.strip()] = counts.get(cell.strip(), 0.0) + count
    if not counts:
        return CellFormat(pl.Float64()) if hint == "number" else None
    if plain := _plain_format(counts, hint, file.options.decimal):
        return None if plain.is_text else plain
    cells = pl.Series(sorted(counts))
    shares = pl.Series([counts[cell] for cell in cells]) / sum(counts.values())
    if not cells.str.contains(r"\d").any():
        return None if read_booleans(cells, TRUE_OR_FALSE).has_nulls() else CellFormat(pl.Boolean())
    if timed := _time_format(name, cells, shares, hint):
        return timed
    if hint in CATEGORY_HINTS:
        return _code_format(cells)
    return _number_format(name, cells, shares, hint, file)


def _plain_format(cells: Collection[str], hint: TypeHint, decimal: str | None) -> CellFormat | None:
    """Most columns are plain words or plain numbers, which one pattern can tell. Else None."""
    lines = "\n".join(cells) + "\n"
    if lines.count("\n") > len(cells) or hint == "time":
        return None
    if _WORDS.fullmatch(lines):
        return CellFormat()
    if _INTEGERS.fullmatch(lines):
        return CellFormat(pl.Float64() if hint == "number" else pl.Int64())
    is_pointed = decimal != "," and hint not in CATEGORY_HINTS and _DECIMALS.fullmatch(lines)
    return CellFormat(pl.Float64(), ".") if is_pointed and _NOT_THOUSANDS.search(lines) else None


def depends_on_counts(cells: Collection[str]) -> bool:
    """Whether a column of these cells could have another format if some were commoner."""
    if any(map(_TYPED_START.match, cells)):
        return True
    values = set(map(tidy_text, cells))
    return len(set(map(spelling_key, values))) < len(values)


def _time_format(
    name: str, cells: pl.Series, shares: pl.Series, hint: TypeHint
) -> CellFormat | None:
    # Only a column that is named as the time reads 20240131 as a date.
    start = r"^\d{4}-\d\d-\d\d" + (r"|^(19|20)\d{6}(\D|$|\d{6}$)" if hint == "time" else "")
    if cells.str.contains(start).all():
        for dtype in (pl.Date(), pl.Datetime("us"), pl.Datetime("us", "UTC")):
            if not read_times(cells, dtype).has_nulls():
                return CellFormat(dtype)
    if hint == "category" or shares.filter(~cells.str.contains(DATE_LIKE)).sum() > _STRAY_SHARE:
        return None
    if hint in ("none", "time", "number") and (day_form := day_form_of(cells)):
        has_clock = cells.str.contains(":", literal=True).any()
        return CellFormat(pl.Datetime("us") if has_clock else pl.Date(), day_form=day_form)
    problem = ""
    if hint in ("time", "number"):
        unread = cells.filter(read_times(cells, pl.Datetime("us")).is_null()).append(cells)
        problem = (
            f"Column {short_repr(name)} holds {short_repr(unread[0])}. Write every time as "
            "2024-01-31 or 2024-01-31 12:00:00, all with a zone or none; 01/02/2024 could be "
            "either month."
        )
    return CellFormat(is_date=True, problem=problem)


def _code_format(cells: pl.Series) -> CellFormat | None:
    """Categories become numbers only if that respells none, as it would 3.10 or 038.9."""
    if survive(cells, pl.Int64()):
        return CellFormat(pl.Int64())
    return CellFormat(pl.Float64(), ".") if survive(cells, pl.Float64()) else None


def _number_format(
    name: str, cells: pl.Series, shares: pl.Series, hint: TypeHint, file: FileContext
) -> CellFormat | None:
    unit = _unit(cells, shares, hint)
    mark = file.options.decimal or decimal_mark(cells, unit)
    are_numbers = read_numbers(cells, mark or ".", unit).is_not_null()
    strays = cells.filter(~are_numbers)
    if len(strays) and not (hint == "number" and are_numbers.any()):
        # A text's words may be mostly numbers, so there the share of strays does not count.
        share = 1.0 if hint == "counts" else float(shares.filter(~are_numbers).sum())
        return _stray_problem(name, strays, len(cells) - len(strays), share)
    ambiguous = ambiguous_cells(cells, unit)
    if mark is None and len(ambiguous) and (mark := file.usual_decimal()) is None:
        return CellFormat(problem=decimal_problem(name, ambiguous[0]))
    if hint == "number":
        return CellFormat(pl.Float64(), mark, unit, is_forced=bool(len(strays)))
    plain = plain_numbers(cells, mark or ".", unit)
    if not plain.str.contains(r"^[+-]?\d+$").all():
        return CellFormat(pl.Float64(), mark, unit)
    # 007 and twenty-digit ids are codes, which a number would alter.
    if plain.str.contains(PADDED).any() or plain.cast(pl.Int64, strict=False).has_nulls():
        return None
    return CellFormat(pl.Int64(), mark, unit)


def decimal_problem(name: str, cell: str) -> str:
    """The message for a number that either decimal mark explains."""
    return (
        f"In column {short_repr(name)}, {short_repr(cell)} could have decimals or thousands. Say "
        "which is the decimal mark: decimal='.' or ',' (--decimal)."
    )


def _unit(cells: pl.Series, shares: pl.Series, hint: TypeHint) -> str:
    """The unit that most rows carry, or a currency sign that any does."""
    if not cells.str.contains(_UNIT).any():
        return ""
    units = cells.str.extract_groups(_UNIT).struct.unnest().select(unit=pl.coalesce(pl.all()))
    by_unit = units.with_columns(share=shares).drop_nulls().group_by("unit").sum()
    unit, share = by_unit.sort("share", "unit").row(-1)
    is_measured = len(cells) >= FEWEST_AMOUNTS or hint == "number" or not unit.isalpha()
    return unit if unit in CURRENCIES or (share > 0.5 and is_measured) else ""


def _stray_problem(name: str, strays: pl.Series, numbers: int, share: float) -> CellFormat | None:
    """A problem if the column is mostly numbers; None if it is text."""
    if numbers <= FEWEST_AMOUNTS and strays.str.contains(_OPEN_ENDED).all():
        return None  # 0, 1, 2, 3+
    if share > _STRAY_SHARE and not len(strays) <= min(_FEW_STRAYS, numbers / 3):
        return None
    problem = (
        f"Column {short_repr(name)} holds numbers, but also {short_repr(strays[0])}. Correct that "
        "cell, list it in missing (--missing), or name the column's kind: gaussian reads such "
        "cells as missing, and categorical reads every cell as text (kinds, or --kind "
        f"{short_repr(name + '=gaussian')})."
    )
    return CellFormat(problem=problem)
