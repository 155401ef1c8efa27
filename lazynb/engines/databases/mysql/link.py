"""A PyMySQL connection while lazynb has it: set up, in a transaction, and given back as it came."""

import copy
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import pymysql
from pymysql.constants import SERVER_STATUS
from pymysql.cursors import Cursor

from lazynb.engines.databases.mysql import is_mariadb
from lazynb.engines.sql.cancelling import cancellable
from lazynb.errors import LazyNBError

_LEAST_VERSIONS = {"MySQL": (8, 0, 17), "MariaDB": (10, 11)}  # for their collations
_SORT_BYTES = 64 * 2**20  # MySQL fails to sort rows of long texts unless several fit
# Cells come as the server spells them, past the caller's converters.
_DRIVER_SETTINGS = {"decoders": {}, "use_unicode": True, "encoding": "utf8"}
_SETTINGS = {
    "character_set_client": "utf8mb4",
    "character_set_results": "utf8mb4",
    "sql_select_limit": str(2**64 - 1),
}
_SERVER = "@@hostname, @@port"
_links: WeakKeyDictionary[Any, Link] = WeakKeyDictionary()


class Link:
    """Runs statements so that Ctrl-C cancels them, and leaves the connection usable."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.product = "MariaDB" if is_mariadb(connection) else "MySQL"
        self.isolation = "REPEATABLE-READ"
        self.is_borrowed_transaction = self.had_autocommit = False
        self._thread, self._server = "", ["", ""]

    def run(self, sql: str) -> Any:
        """A cursor that holds the whole result."""
        cursor = Cursor(self.connection)
        self.cancellably(lambda: cursor.execute(sql))  # without values, it leaves % alone
        return cursor

    def cancellably[T](self, work: Callable[[], T]) -> T:
        """Does anything that waits for the server."""
        return cancellable(work, self._cancel)

    def _cancel(self) -> None:
        if not (self._thread and self.connection.open):
            return
        # The copy logs in as the original did, on a socket of its own.
        other = copy.copy(self.connection)
        other._sock = other._rfile = other._result = other.init_command = None
        with suppress(pymysql.Error):
            other.connect()
            with closing(other):
                cursor = Cursor(other)
                cursor.execute(f"SELECT {_SERVER}")
                # Behind a load balancer, the number could be that of another session.
                if list(cursor.fetchone()) == self._server:
                    cursor.execute(f"KILL QUERY {self._thread}")
                    return
        with suppress(OSError, AttributeError):
            self.connection._sock.shutdown(socket.SHUT_RDWR)

    def begin(self, cleanup: ExitStack, writes: bool) -> None:
        """Sets the session up until `cleanup`, in a snapshot unless it is in a transaction."""
        connection = self.connection
        self._refuse_unread_results()
        for name, value in _DRIVER_SETTINGS.items():
            cleanup.callback(setattr, connection, name, getattr(connection, name))
            setattr(connection, name, value)
        self.run("DO 0")  # the driver does not notice a transaction that a SELECT began
        is_in_transaction = connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        self.had_autocommit = connection.get_autocommit()
        version = self._version()
        prefix = "tx" if self.product == "MariaDB" and version < (11, 1) else "transaction"
        settings = dict(_SETTINGS)
        if self.product == "MySQL":
            settings["sort_buffer_size"] = str(_SORT_BYTES)
        if not is_in_transaction:
            # START TRANSACTION would release the caller's table locks.
            settings[f"{prefix}_isolation"] = self.isolation
            settings |= {} if writes else {f"{prefix}_read_only": "1"}
            settings["autocommit"] = "0"
        asked = ["connection_id()", *_SERVER.split(", "), f"@@{prefix}_isolation"]
        self._thread, *self._server, isolation = self._values(asked)
        self.set(settings, cleanup)
        self.is_borrowed_transaction = bool(is_in_transaction)
        if is_in_transaction:
            self.isolation = isolation
        else:
            cleanup.callback(self._end_transaction)

    def _end_transaction(self) -> None:
        if not self.is_borrowed_transaction:
            self.if_open("ROLLBACK AND NO CHAIN NO RELEASE")

    def set(self, settings: Mapping[str, str], cleanup: ExitStack) -> None:
        """Changes the session's settings until `cleanup`."""
        before = self._values([f"@@{name}" for name in settings])
        cleanup.callback(self.if_open, _assignments(dict(zip(settings, before, strict=True))))
        self.run(_assignments(settings))

    def _values(self, items: list[str]) -> list[Any]:
        # As bytes, which no setting converts.
        found = self.run("SELECT " + ", ".join(f"CAST({x} AS BINARY)" for x in items) + " LIMIT 1")
        return [x if x is None else x.decode() for x in found.fetchone()]

    def if_open(self, sql: str) -> None:
        """Runs a statement that tidies up, unless the connection has gone."""
        if self.connection.open:
            self.run(sql)

    def _refuse_unread_results(self) -> None:
        # PyMySQL has no public way to tell, and its next statement would throw them away.
        result = self.connection._result
        if result is not None and (result.unbuffered_active or result.has_next):
            raise LazyNBError(
                "The connection has a result that is not fully read, which another statement "
                "would discard. Read or close its cursor first, or give lazynb another connection."
            )

    def _version(self) -> tuple[int, ...]:
        spelled = self.connection.server_version.removeprefix("5.5.5-")  # as MariaDB 10 begins
        version, least = tuple(map(int, re.findall(r"\d+", spelled)[:3])), _LEAST_VERSIONS
        if version < least[self.product]:
            raise LazyNBError(
                f"lazynb needs {self.product} {'.'.join(map(str, least[self.product]))} or later, "
                f"but the server is {spelled}. Upgrade it, or export the table to a file."
            )
        return version


def _assignments(settings: Mapping[str, str | None]) -> str:
    def spelled(value: str | None) -> str:
        return "NULL" if value is None else value if value.isdigit() else f"'{value}'"

    return "SET SESSION " + ", ".join(f"{name} = {spelled(x)}" for name, x in settings.items())


@contextmanager
def linked(connection: Any, writes: bool = False) -> Iterator[Link]:
    """The connection's link. Rows to classify share that of their training table."""
    if connection in _links:
        yield _links[connection]
        return
    with ExitStack() as cleanup:
        link = _links[connection] = Link(connection)
        cleanup.callback(_links.pop, connection)
        link.begin(cleanup, writes)
        yield link
