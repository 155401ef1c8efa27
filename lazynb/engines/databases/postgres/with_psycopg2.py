"""PostgreSQL through psycopg2."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any

import psycopg2
from psycopg2 import extensions

from lazynb.engines.databases.interrupts import interruptible
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.errors import LazyNBError


def _as_bytes(text: str | None, cursor: Any) -> bytes | None:
    return None if text is None else bytes(psycopg2.BINARY(text, cursor))


# psycopg2's own reader gives a memoryview.
_BYTES = extensions.new_type(psycopg2.BINARY.values, "lazynb_bytes", _as_bytes)


class _Chunks:
    """The file that COPY reads. It keeps its own failure, of which psycopg2 keeps only the text."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.failure: BaseException | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            return next(self._chunks, b"")
        except BaseException as error:
            self.failure = error
            raise

    readline = read


class Psycopg2(Driver):
    """psycopg2 only pastes values into a statement, so the dialect writes them, and % stays %."""

    library = psycopg2
    binds = False

    def prepare(self, cleanup: ExitStack) -> None:
        if self.connection.async_:
            raise LazyNBError("lazynb cannot use an asynchronous connection. Give an ordinary one.")
        if self.connection.closed:
            raise psycopg2.InterfaceError("connection already closed")
        # psycopg2 does not notice SET LOCAL client_encoding, and its own way rolls back.
        current = self.connection.info.parameter_status("client_encoding")
        if current in ("UTF8", best := self.best_encoding()):
            return
        if not self.is_idle():
            raise LazyNBError(
                f"The connection's client_encoding is {current}, which psycopg2 cannot change in "
                f"a transaction. Commit or roll back first, or connect with client_encoding={best}."
            )
        self.connection.set_client_encoding(best)
        cleanup.callback(self._if_open, partial(self.connection.set_client_encoding, current))

    @contextmanager
    def transaction(self, force_rollback: bool = False) -> Iterator[None]:
        keep, undo = self._begin()
        try:
            # It ends before the rollback, which a late cancellation would otherwise hit.
            with interruptible(self._cancel):
                yield
        except BaseException:
            with suppress(psycopg2.Error):  # the first error is the one to tell
                undo()
            raise
        (undo if force_rollback else keep)()

    def _begin(self) -> tuple[Callable[[], object], Callable[[], object]]:
        """Begins, and gives the ways to commit and to roll back."""
        if not self.is_idle():
            self.run("SAVEPOINT lazynb")
            undo = "ROLLBACK TO lazynb; RELEASE lazynb"
            return partial(self.run, "RELEASE lazynb"), partial(self.run, undo)
        # What psycopg2 begins by itself, as even autocommit does inside `with`, it has to end.
        self.run("SHOW server_version")
        if not self.is_idle():
            return self.connection.commit, self.connection.rollback
        self.run("BEGIN")
        return partial(self.run, "COMMIT"), partial(self.run, "ROLLBACK")

    def configure(self, settings: list[str]) -> None:
        self.run("; ".join(settings))

    def run(self, sql: str, values: Sequence[Any] = (), binary: bool = False) -> Any:
        cursor = self.connection.cursor(cursor_factory=extensions.cursor)
        extensions.register_type(_BYTES, cursor)
        try:
            cursor.execute(sql)
        except extensions.QueryCanceledError:
            time.sleep(0)  # a pending Ctrl-C is raised here, and not halfway through cleaning up
            raise
        return cursor

    def copy(self, sql: str, chunks: Iterator[bytes]) -> None:
        file = _Chunks(chunks)
        try:
            self._copy(sql, file)
        except psycopg2.Error as error:
            raise file.failure or error from None

    def export(self, sql: str, file: IO[bytes]) -> None:
        self._copy(sql, file)

    def _copy(self, sql: str, file: object) -> None:
        try:
            self.connection.cursor(cursor_factory=extensions.cursor).copy_expert(sql, file)
        except extensions.QueryCanceledError:
            time.sleep(0)  # as in `run`
            raise

    @property
    def can_copy(self) -> bool:
        return extensions.get_wait_callback() is None  # which gevent and the like set

    @property
    def codec(self) -> str:
        return str(extensions.encodings[self.best_encoding()])

    def _cancel(self) -> None:
        with suppress(psycopg2.Error):  # the server may have gone
            self.connection.cancel()

    def _if_open(self, action: Callable[[], object]) -> None:
        if not self.connection.closed:
            action()
