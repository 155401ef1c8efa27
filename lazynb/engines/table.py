"""A table as the rest of lazynb sees it, open for the length of one call."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.paths import Files
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics

log = logging.getLogger("lazynb")

# How the options use a column. It settles the type of a text file's cells.
# A "category" is one that `kinds` names; a "label" is a target, a group key or a code.
TypeHint = Literal["none", "category", "label", "number", "counts", "time"]
CATEGORY_HINTS = ("category", "label")
# What a column of text or codes proves to hold. "unsplit prose" is in a database that cannot split.
Content = Literal["categories", "identifiers", "prose", "unsplit prose"]
# How many rows are searched for a near match to a value that was never seen.
SEARCHED_ROWS = 100_000
MOST_SIMILAR = 10


class TableChangedError(Exception):
    """What was read does not describe one state of the table; the call must start again."""


class WrongGuessError(Exception):
    """A column's type or kind is not what it was taken for; the call must start again."""


class Table(ABC):
    """What every engine provides."""

    names: list[str]
    naming_advice = ""  # for a name that is no column's
    files: Sequence[Files] = ()  # that it is read from
    date_partitions: Collection[str] = ()  # the columns whose folders say when rows came
    pandas: Any = None  # the frame, if it is one

    # Raises TableChangedError if its files are not as they were when it was opened.
    check_unchanged: Callable[[], None] = staticmethod(lambda: None)

    @cached_property
    def warnings(self) -> dict[str, str]:
        """By subject, since a call may count the table many times but warns once, at its end."""
        return {}

    @cached_property
    def contents(self) -> dict[str, Content]:
        """By column, as far as this call's counts have shown."""
        return {}

    @cached_property
    def undecided(self) -> dict[str, Column]:
        """The columns that are laid out as categories until their content is known."""
        return {}

    @abstractmethod
    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        """These columns, with their types as they are now."""

    @abstractmethod
    def aggregate(self, request: Request) -> Statistics:
        """Count what is requested."""

    @abstractmethod
    def training_rows(self, request: Request) -> Iterator[pl.DataFrame]:
        """The rows that `aggregate` would count, under the request's aliases."""

    @abstractmethod
    def rows_beside(self, request: Request, file_format: str | None) -> Iterator[pl.DataFrame]:
        """The same, with what an output in this format gets of each, in `PASSED_ON`."""

    @abstractmethod
    def rows(self) -> Iterator[pl.DataFrame]:
        """Every row as it is stored, whatever `where` says, in at least one batch."""

    @abstractmethod
    def has_rows(self) -> bool:
        """Whether `where` leaves any."""

    @abstractmethod
    def similar(self, column: Column, start: str) -> list[str]:
        """A few of a text column's values that begin with these lower-case letters."""

    def hold_state(self) -> None:  # noqa: B027
        """Make all further reads see one state of the table, or raise."""

    def confirm_types(self) -> bool:
        """Check types that were guessed from the first rows against all; say if any changed."""
        return False

    def settle_types(self) -> None:  # noqa: B027
        """Make the type of every column final."""

    def load(self) -> pl.DataFrame:
        """All of `rows`. After this, `typed` and `values` work even once the table is closed."""
        return pl.concat(self.rows())

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A batch of `rows` with the types that a typed output should give it."""
        return batch

    def rows_for(self, file_format: str | None) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each batch of `rows`, and what an output in this format gets of it."""
        return ((batch, self.typed(batch)) for batch in self.rows())

    def verbatim_columns(self, file_format: str | None) -> list[str]:
        """The columns that `rows_for` gives in the format's own spelling."""
        return []

    def values(self, cells: pl.Series, column: Column, numeric: bool) -> pl.Series:
        """A column of a batch of `rows`, as query values for another table's `column`."""
        return cells.alias("")


# The column that holds each row's own JSON object, as text. Other columns are added to it.
RECORD = "\0record"
# The struct that holds a row's own columns, beside a request's aliases.
PASSED_ON = "\x1fown"
