"""What the SQL engine needs from a connection to a database."""

import math
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.libraries import is_a, require
from lazynb.base.paths import Files
from lazynb.base.progress import with_progress
from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.results import Batches, Schema
from lazynb.engines.table import log
from lazynb.errors import LazyNBError
from lazynb.stats.request import Request

# Why `hold_state` fails inside a caller's transaction of that isolation.
READ_COMMITTED = (
    "This call reads the table more than once, and the connection's open READ COMMITTED "
    "transaction could show it changing in between. Commit or roll back first, or use "
    "REPEATABLE READ."
)
_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()
_locks_guard = threading.Lock()


def connection_lock(connection: object) -> Any:
    """A lock that lets one thread at a time use a borrowed connection."""
    with _locks_guard:
        return _locks.setdefault(id(connection), threading.RLock())


class ConnectionLostError(LazyNBError):
    """The server, or the way to it, has gone."""

    @classmethod
    def after(cls, failure: str) -> ConnectionLostError:
        """With a way out, after the sentence that says what failed."""
        return cls(
            f"{failure} The connection is closed: connect again, or pass a URL, which reconnects."
        )


class NoSuchTableError(Exception):
    """A table, or one that a query names, is not in the database."""


class Session(ABC):
    """A connection, for the length of one call. It turns its driver's errors into ours."""

    dialect: Dialect
    binds = True
    names_its_table = True  # by a name that outlives the call
    room_for_values = math.inf  # bytes of a statement that lists of values may take
    reads = 0  # how many statements have read a table, if `SqlTable.checksum` needs to know

    @abstractmethod
    def describe(self, source: str) -> list[Column]:
        """The columns of a FROM item; raises NoSuchTableError."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The names that a user could give as `table`."""

    @abstractmethod
    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        """A result in at least one batch. A `small` one needs no cursor on the server."""

    def fetch(self, sql: str, values: list[Any], schema: Schema) -> pl.DataFrame:
        """A small result, whole."""
        log.debug("%s statement:\n%s", self.dialect.name, sql)
        return pl.concat(self.batches(sql, values, schema, small=True))

    def stream(self, sql: str, values: list[Any], schema: Schema) -> Batches:
        """A result of any size, in batches."""
        log.debug("%s statement:\n%s", self.dialect.name, sql)
        return with_progress(self.batches(sql, values, schema, small=False))

    def hold_state(self) -> None:  # noqa: B027
        """See `Table.hold_state`."""

    def require_maths(self) -> None:  # noqa: B027
        """Raise unless the database itself has ln, exp and power."""

    def dialect_for(self, request: Request) -> Dialect:
        """The dialect, once the connection has all that this request needs."""
        return self.dialect


@dataclass(frozen=True)
class Database:
    """A database's dialect, and how to tell its sources without importing its driver."""

    dialect: Dialect
    module: str  # that has `open_connection` and, as needed, `open_file` and `open_url`
    driver: str
    classes: tuple[str, ...]  # of the driver, that `open_connection` takes
    formats: tuple[str, ...] = ()  # of its files, as `paths.format_of` names them
    schemes: tuple[str, ...] = ()  # that its URLs start with
    extra: str | None = None  # that installs the driver

    def recognises(self, origin: object) -> bool:
        """Whether this is one of its connections, URLs or files."""
        if isinstance(origin, Files):
            return origin.format in self.formats
        if isinstance(origin, str):
            return origin.startswith(self.schemes)
        return is_a(origin, self.driver, *self.classes)

    def load(self) -> Any:
        """Its `module`, which may import the driver."""
        if self.extra is not None:
            require(self.driver, self.extra)
        return import_module(self.module)
