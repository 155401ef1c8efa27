"""What writing a table needs from a database.

Each database's package has a module `writing`. Its `open_connection`, `open_file` and `open_url`
give a `Writer`. Of a table that is open for reading, its `tables_read` gives the identity of each
stored table behind it, and its `declared_types` the type of each column.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from lazynb.engines.sql.dialect import Dialect
from lazynb.errors import LazyNBError, comma_list, short_repr


@dataclass(frozen=True)
class Slot:
    """A column that is written to, and what it can hold."""

    name: str
    type: str  # as `declared_types` would spell it
    dtype: pl.DataType  # Unknown leaves it to the database to judge a value
    has_default: bool = False
    second_digits: int = 6  # of a fraction of a second
    length: int | None = None  # of a text, if the database would cut one without a word
    is_in_utc: bool = False  # so a time without a zone keeps its figures in it


@dataclass(frozen=True)
class Found:
    """A table or view that is there already."""

    name: str  # as SQL spells it
    identities: frozenset[Hashable]  # of the stored tables that writing to it would change
    slots: Sequence[Slot] = ()
    obstacle: str | None = None  # to writing it, as a clause and a way out
    obstacle_to_replacing: str | None = None


NOT_A_TABLE = "it is a view, or another thing that is no ordinary table. Name a table"
# The rows, with the names and types of these columns. Each call goes through all of them anew.
Fitted = Callable[[Sequence[Slot]], Iterator[pl.DataFrame]]


@dataclass
class Writer(ABC):
    """A connection, for the length of one write. Each write is all or nothing."""

    dialect: Dialect
    types: Mapping[Any, str] = field(default_factory=dict)  # by polars type, for new columns
    # SQLAlchemy has begun a transaction, which the driver may leave to its next statement.
    is_in_lazy_transaction: bool = False

    @abstractmethod
    def find(self, name: str) -> Found | None:
        """What has this name, which is spelled as in SQL."""

    @abstractmethod
    def has_schema(self, name: str) -> bool:
        """Whether there is a place for a table of this name, which has several parts."""

    @abstractmethod
    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        """Makes a table with these columns and rows."""

    @abstractmethod
    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        """Adds rows to a table, or puts them in place of its own."""

    def check_ready(self, table: Found | None) -> None:  # noqa: B027
        """Raise if the connection's state keeps it from filling this table, or making one."""

    def type_of(self, dtype: pl.DataType) -> str | None:
        """The type of a new column for such values, if the database has one."""
        if isinstance(dtype, pl.Decimal):
            return f"DECIMAL({dtype.precision}, {dtype.scale})"
        return self.types.get(type(dtype))

    def listed(self, names: Iterable[str]) -> str:
        """Columns' names, in brackets."""
        return f"({', '.join(map(self.dialect.identifier, names))})"

    def defined(self, types: Mapping[str, str]) -> str:
        """Columns' names and types, in brackets."""
        return f"({', '.join(f'{self.dialect.identifier(n)} {t}' for n, t in types.items())})"


def parts_of(name: str) -> list[str]:
    """The schema, if any, and the table, of a name that `Dialect.table_names` has spelled."""
    q = name[0]
    return [part.replace(q * 2, q) for part in re.findall(f"{q}((?:[^{q}]|{q}{q})*){q}", name)]


def cascading_to(tables: Sequence[str]) -> str | None:
    """The obstacle to emptying a table that these others follow by a foreign key."""
    if not tables:
        return None
    return (
        f"emptying it would delete or change rows of {comma_list(tables)}, through a foreign key. "
        "Append to it, or write to another table"
    )


def as_text(column: pl.Series) -> pl.Series:
    """Plain values as exact text. A cast would drop the fraction of a time's second."""
    if column.dtype.is_temporal():
        return column.dt.to_string("%T%.f" if column.dtype == pl.Time else "iso")
    return column.cast(pl.String)


def cannot_hold(slot: Slot, value: object) -> LazyNBError:
    """The error for a value that a column would alter."""
    return LazyNBError(
        f"The column {short_repr(slot.name)}, of the type {short_repr(slot.type)}, cannot hold "
        f"{short_repr(value)} as it is. Nothing was written. Convert or leave out that column of "
        "the rows, or write to a table whose column has another type."
    )


def refuse_where(column: pl.Series, is_altered: pl.Series, slot: Slot) -> None:
    """Raise if the slot would alter any of these values."""
    if is_altered.any():
        first = column.filter(is_altered).head(1)
        is_spelled = first.dtype.is_temporal() or first.dtype == pl.Decimal
        raise cannot_hold(slot, (as_text(first) if is_spelled else first).to_list()[0])
