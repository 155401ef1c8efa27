"""PostgreSQL through psycopg 3."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import IO, Any

import psycopg
from psycopg.rows import tuple_row

from lazynb.engines.databases.postgres.driver import Driver


class Psycopg(Driver):
    """psycopg 3 has transactions and savepoints of its own, and cancels on Ctrl-C."""

    library = psycopg
    binds = True
    connection: psycopg.Connection[Any]

    def prepare(self, cleanup: ExitStack) -> None:
        self._catch_up()

    def transaction(self, force_rollback: bool = False) -> AbstractContextManager[object]:
        return self.connection.transaction(force_rollback=force_rollback)

    def configure(self, settings: list[str]) -> None:
        settings = [*settings, f"SET LOCAL client_encoding = '{self.best_encoding()}'"]
        # A pipeline takes one statement at a time.
        for sql in settings if self.connection.pgconn.pipeline_status else ["; ".join(settings)]:
            self.run(sql)

    def run(self, sql: str, values: Sequence[Any] = (), binary: bool = False) -> Any:
        """Runs raw, which leaves % in names alone, and unprepared, to stay right after ALTER."""
        cursor = psycopg.RawCursor(self.connection, row_factory=tuple_row)
        bound = [None if isinstance(v, str) and not self.can_hold(v) else v for v in values]
        cursor.execute(sql, bound or None, prepare=False, binary=binary)
        self._catch_up()
        return cursor

    def copy(self, sql: str, chunks: Iterator[bytes]) -> None:
        with psycopg.RawCursor(self.connection).copy(sql) as copy:
            for chunk in chunks:
                copy.write(chunk)

    def export(self, sql: str, file: IO[bytes]) -> None:
        with psycopg.RawCursor(self.connection).copy(sql) as copy:
            file.writelines(copy)

    @property
    def can_copy(self) -> bool:
        return not self.connection.pgconn.pipeline_status

    @property
    def codec(self) -> str:
        return self.connection.info.encoding

    def _catch_up(self) -> None:
        """In pipeline mode, waits for the results of all that has been sent."""
        if self.connection.pgconn.pipeline_status:
            with self.connection.pipeline():
                pass
