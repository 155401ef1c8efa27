"""Recognises the numbers and times that pandas left as text, as one odd cell makes it do."""

import re
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.missing import is_missing
from lazynb.base.numbers import CURRENCIES
from lazynb.engines.table import TypeHint
from lazynb.sources.text.cell_counts import CellCounts
from lazynb.sources.text.cell_format import CellFormat
from lazynb.sources.text.inference import FEWEST_AMOUNTS, typed_format
from lazynb.sources.text.options import FileContext

_NUMBER_LIKE = re.compile(rf"[\s+\-−({CURRENCIES}]*\.?\d[\d.,'’\s]*([eE][+-]?\d+)?\D{{0,9}}")
# Where to look, as shares of the length: a column that is half numbers shows one there.
_PLACES = np.random.default_rng(0).random(48)


def frame_text_format(name: str, text: Any, hint: TypeHint) -> CellFormat | None:
    """The format that a CSV file would give an Arrow array or a series; None if it is text."""
    is_asked_for = hint in ("number", "time")
    if not is_asked_for and (hint != "none" or not _may_be_numbers(text)):
        return None
    cells, counts = pl.Series(text).alias(""), CellCounts()
    numbers = cells.cast(pl.Float64, strict=False)
    if not is_asked_for and numbers.is_not_nan().sum() == cells.count():
        return None  # pandas would have read these as numbers, so they are text on purpose
    counts.add(cells)
    form = typed_format(name, counts.rows(), hint, FileContext())
    if form is None or form.dtype.is_numeric() or is_asked_for:
        return form
    is_measure = 2 * numbers.count() >= cells.count() and numbers.n_unique() > FEWEST_AMOUNTS
    return form if form.problem and is_measure else None


def _may_be_numbers(text: Any) -> bool:
    if len(text) > len(_PLACES):
        places = (_PLACES * len(text)).astype(np.intp)
        text = text.gather(places) if isinstance(text, pl.Series) else text.take(places)
    cells = set(text.to_list() if isinstance(text, pl.Series) else text.to_pylist()) - {None}
    return any(map(_NUMBER_LIKE.fullmatch, cells)) or all(map(is_missing, cells))
