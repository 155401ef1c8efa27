"""How a column of text cells is written, and their conversion into values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from lazynb.base.columns import Column, column_of
from lazynb.base.local_times import SHOWS_ITS_DAY, read_local_times
from lazynb.base.missing import are_missing, without_marks
from lazynb.base.numbers import CURRENCIES, read_numbers
from lazynb.base.spellings import Spellings, read_booleans, tidy
from lazynb.base.times import read_times

PADDED = r"^\s*[+-]?0\d+\s*$"
LOCAL_DATE = (
    r"^(\d{1,2}[/.-]\d{1,2}[/.-](\d{4}|\d\d)|\d{4}[/.]\d{1,2}[/.]\d{1,2}|"
    r"\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T,]+\d{1,2}:\d\d.*)?$"
)
DATE_LIKE = rf"^\d{{4}}-\d\d-\d\d.*$|{LOCAL_DATE}"
# Other words for a Boolean, such as F or no, may well be categories, so they stay text.
TRUE_OR_FALSE = ("true", "false")


@dataclass(frozen=True)
class CellFormat:
    """Two equal formats read every cell alike."""

    dtype: pl.DataType = field(default_factory=pl.String)
    decimal: str | None = None  # None: no cell shows the mark
    unit: str = ""
    is_forced: bool = False  # cells that are not numbers are missing, because `kinds` says so
    day_form: str = ""  # of dates that do not start as 2024-01-31 does
    is_date: bool = False  # text that spells dates in a way that cannot be read for certain
    problem: str = ""
    missing: tuple[str, ...] = ()  # in text, the only marks; among numbers, further ones
    variants: Mapping[str, str] = field(default_factory=dict)  # and their commonest spellings
    spellings: Spellings | None = field(default=None, compare=False)
    note: str = field(default="", compare=False)  # what was taken as missing, or merged

    @property
    def is_text(self) -> bool:
        """Whether the cells are words, rather than numbers, Booleans or times."""
        return self.dtype == pl.String and not self.is_date

    def column(self, name: str) -> Column:
        """The column that cells of this format make."""
        column = column_of(name, self.dtype)
        return replace(
            column,
            family="time" if self.is_date else column.family,
            is_from_text=True,
            decimal=self.decimal or ".",
            unit=self.unit,
            day_form=self.day_form,
            is_forced=self.is_forced,
            problem=self.problem,
            missing=self.missing,
            spellings=self.spellings,
            note=self.note,
        )

    def read(self, cells: pl.Series) -> pl.Series:
        """The values; null where a cell is missing, or is a stray."""
        if self.dtype == pl.String:
            values = tidy(cells)
            changes = {**self.variants, **dict.fromkeys(self.missing)}
            is_changed = changes and values.is_in(list(changes)).any()
            return values.replace(changes) if is_changed else values
        cells = without_marks(cells, self.missing)
        if self.dtype.is_numeric():
            return read_numbers(cells, self.decimal or ".", self.unit, self.dtype)
        if self.dtype == pl.Boolean:
            return read_booleans(cells, TRUE_OR_FALSE)
        if self.day_form:
            return read_local_times(cells, self.day_form, self.dtype)
        return read_times(cells, self.dtype)

    def keeps(self, cells: pl.Series) -> bool:
        """Whether these cells are all known values, which `read` would leave as they are."""
        known = self.spellings.values if self.spellings else []
        return len(cells) <= len(known) + 1 and not {*cells.to_list()}.difference(known, [None])

    def strays(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The cells that `read` could not read, and that are no marks of a missing value."""
        if self.is_forced or self.dtype == pl.String or values.null_count() == cells.null_count():
            return cells.clear()
        unread = cells.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
        return unread.filter(~are_missing(unread, self.missing))

    def is_put_in_doubt(self, cells: pl.Series, values: pl.Series) -> bool:
        """Whether a column with these further cells could have another format."""
        if len(self.strays(cells, values)):
            return True
        if self.is_date:
            are_dates = (tidy(cells).str.contains(DATE_LIKE) | are_missing(cells)).all()
            return not are_dates or bool(cells.str.contains(SHOWS_ITS_DAY).any())
        if not self.dtype.is_numeric():
            return False
        doubts = [PADDED] * (self.dtype == pl.Int64) + [r"\d[.,]|[.,]\d"] * (self.decimal is None)
        if not self.unit or self.unit in CURRENCIES:
            return bool(doubts) and bool(cells.str.contains("|".join(doubts)).any())
        is_bare = values.is_not_null() & ~cells.str.contains(self.unit, literal=True)
        return bool(is_bare.any() or (doubts and cells.str.contains("|".join(doubts)).any()))
