"""What the SQL engine needs from a connection to a database."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.progress import with_progress
from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.results import Schema
from lazynb.engines.table import (
    log,
)
from lazynb.stats.request import Request

_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()
_locks_guard = threading.Lock()


def connection_lock(connection: object) -> Any:
    """A lock that makes threads take turns on a borrowed connection."""
    with _locks_guard:
        return _locks.setdefault(id(connection), threading.RLock())


class NoSuchTableError(Exception):
    pass


class Session(ABC):
    """A connection, for the length of one call. It turns its driver's errors into ours."""

    dialect: Dialect
    binds = True
    names_its_table = True  # by a name that outlives the call

    @abstractmethod
    def describe(self, source: str) -> list[Column]:
        """The columns of a FROM item; raises NoSuchTableError."""

    @abstractmethod
    def tables(self) -> list[str]: ...

    @abstractmethod
    def batches(
        self, sql: str, values: list[Any], schema: Schema, small: bool = False
    ) -> Iterator[pl.DataFrame]:
        """A result in at least one batch. A `small` one needs no cursor on the server."""

    def fetch(self, sql: str, values: list[Any], schema: Schema) -> pl.DataFrame:
        log.debug("%s statement:\n%s", self.dialect.name, sql)
        return pl.concat(self.batches(sql, values, schema, small=True))

    def stream(self, sql: str, values: list[Any], schema: Schema) -> Iterator[pl.DataFrame]:
        log.debug("%s statement:\n%s", self.dialect.name, sql)
        return with_progress(self.batches(sql, values, schema))

    def hold_state(self) -> None:  # noqa: B027
        """See `Table.hold_state`."""

    def require_maths(self) -> None:  # noqa: B027
        """Raise unless the database itself has ln, exp and power."""

    def dialect_for(self, request: Request) -> Dialect:
        """The dialect, once the connection has all that this request needs."""
        return self.dialect
