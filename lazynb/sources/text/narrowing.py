"""Gives text cells a narrower type only where each of them survives it unaltered."""

from collections.abc import Collection, Iterable

import polars as pl

from lazynb.sources.text.cell_format import CellFormat

NARROWER = (pl.Int64(), pl.Float64(), pl.Boolean(), pl.Date())


def narrowest(
    batches: Iterable[pl.DataFrame], missing: Collection[str] = ()
) -> dict[str, pl.DataType]:
    """For each column of text that has one, the first of `NARROWER` that all its cells survive."""
    candidates: dict[str, list[pl.DataType]] = {}
    for batch in batches:
        for column in batch:
            types, cells = candidates.get(column.name, NARROWER), column.alias("")
            if types and len(cells := cells.filter(~cells.is_in(["", *missing]))):
                candidates[column.name] = [
                    dtype for dtype in types if survive(cells[:1], dtype) and survive(cells, dtype)
                ]
    return {name: types[0] for name, types in candidates.items() if types}


def narrowed(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The cells in a narrower type; null where one does not fit."""
    return cells.cast(dtype, strict=False) if dtype.is_numeric() else CellFormat(dtype).read(cells)


def survive(cells: pl.Series, dtype: pl.DataType) -> bool:
    """Whether every cell is the ordinary spelling of a value of this type."""
    values = narrowed(cells, dtype)
    if values.has_nulls():
        return False
    spelled = values.cast(pl.String)
    if dtype == pl.Boolean:
        return bool((spelled == cells.str.to_lowercase()).all())
    respelled = spelled != cells
    if dtype != pl.Float64 or not respelled.any():
        return not respelled.any()
    # Programs differ over 18 and 18.0, and over 0.00001, 1e-5 and 1e-05.
    cells, spelled = cells.filter(respelled), spelled.filter(respelled)
    is_ordinary = cells.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?(e[+-]\d+)?$")
    return bool((is_ordinary & (_digits(cells) == _digits(spelled))).all())


def _digits(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace_all(r"e.*|[-.]", "").str.strip_chars("0")
