"""SQLite runs a statement on one core, so a large file is read on several connections."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from sqlite3 import Connection, Error
from typing import Any


def share_a_state(first: Connection, others: list[Connection]) -> bool:
    """Begins a read on each connection to one file, and says if no commit came in between."""

    def versions() -> list[Any]:
        return [other.execute("PRAGMA data_version").fetchall() for other in others]

    try:
        before = versions()
        for connection in (first, *others):
            connection.execute("BEGIN")
            connection.execute("PRAGMA schema_version").fetchall()
        return versions() == before
    except Error:
        return False


def side_by_side(connections: Sequence[Connection], selects: list[str], values: Any) -> list[Any]:
    """The rows of all the statements, each run on whichever connection is free."""
    free = list(connections)  # one for each thread, so never empty when a thread comes

    def run(sql: str) -> list[Any]:
        connection = free.pop()
        try:
            return connection.execute(sql, values).fetchall()
        finally:
            free.append(connection)

    with ThreadPoolExecutor(len(connections)) as threads:
        try:
            return [row for rows in threads.map(run, selects) for row in rows]
        except BaseException:
            for connection in connections:
                connection.interrupt()
            raise
