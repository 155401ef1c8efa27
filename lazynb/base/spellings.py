"""When two spellings of a category or a Boolean, such as `Yes` and `yes`, are one value."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property

import polars as pl

from lazynb.base.numbers import read_loosely

BOOLEAN_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)


def tidy_text(cell: str) -> str:
    """A cell without outer spaces and with composed accents."""
    return unicodedata.normalize("NFC", cell.strip())


def tidy(cells: pl.Series) -> pl.Series:
    """`tidy_text` for each cell; an empty one becomes null."""
    cells = cells.str.strip_chars()
    sizes = cells.str.len_bytes()
    if sizes.min() == 0:
        cells = cells.set(sizes == 0, None)
    if sizes.sum() != cells.str.len_chars().sum():
        cells = cells.str.normalize("NFC")
    return cells


def spelling_key(value: str) -> str:
    """What is left of a value without its case, its width, and a stray last character."""
    key = unicodedata.normalize("NFKC", value).rstrip("\0\u200b")
    if key[-1:] == "." and key[-2:-1].isalpha():
        key = key[:-1]
    # Single letters are often codes, in which case matters.
    return key.casefold() if len(key) > 1 else key


def look_alikes(values: Iterable[str]) -> tuple[str, str] | None:
    """Two of these different values that would be one in a text file."""
    first: dict[str, str] = {}
    for value in sorted(values):
        if (other := first.setdefault(spelling_key(value.strip()), value)) != value:
            return other, value
    return None


def commonest_spellings(rows: Mapping[str, float]) -> dict[str, str]:
    """For each key, the spelling that most rows use; among equals, the first in sort order."""
    rarest_first = sorted(rows, key=lambda value: (-rows[value], not value.isascii(), value))[::-1]
    return {spelling_key(value): value for value in rarest_first}


class Spellings:
    """The values of a text file's column, which a question may spell in any way.

    Unless it `merges`, spellings stay apart and only a number finds its text: 2.5 finds "2.50".
    """

    def __init__(self, values: Iterable[str], merges: bool) -> None:
        self.values, self.merges = list(values), merges
        # While the values are those of the first rows only, what was asked and not found.
        self.misses: list[str | float] | None = None

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {spelling_key(value): value for value in self.values} if self.merges else {}

    @cached_property
    def _by_number(self) -> dict[float, str]:
        values = pl.Series(sorted(self.values, reverse=True), dtype=pl.String)
        values = values.filter(values.str.contains(r"\d[.,]\d"))
        return dict(zip(read_loosely(values, ".", ""), values, strict=True))

    def find(self, asked: str | float) -> str | None:
        """The column's own spelling of a value, if it has one."""
        if isinstance(asked, str):
            spelling = self._by_key.get(spelling_key(asked))
        else:
            spelling = self._by_number.get(asked)
        if spelling is None and self.misses is not None:
            self.misses.append(asked)
        return spelling

    def complete(self, values: Iterable[str]) -> bool:
        """Learn the whole column's values, and say whether they respell any that was missed."""
        misses, self.misses, self.values = self.misses or [], None, list(values)
        for cached in ("_by_key", "_by_number"):
            vars(self).pop(cached, None)
        return any(self.find(asked) not in (None, asked) for asked in misses)

    def including(self, rows: Mapping[str, float]) -> Spellings:
        """With further values, which so many rows hold. Known values keep their spelling."""
        known = commonest_spellings(rows) | self._by_key if self.merges else {}
        return Spellings(known.values() if known else {*self.values, *rows}, self.merges)


def read_booleans(cells: pl.Series, words: Iterable[str] = BOOLEAN_WORDS) -> pl.Series:
    """The cells as Booleans. Null where a cell is none of these `BOOLEAN_WORDS`."""
    meanings = {word: BOOLEAN_WORDS[word] for word in words}
    lowered = cells.str.strip_chars().str.to_lowercase()
    return lowered.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
