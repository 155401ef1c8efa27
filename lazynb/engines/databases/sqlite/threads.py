"""SQLite runs a statement on one core, so a large file is read on several connections."""

import queue
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def share_a_state(first: sqlite3.Connection, others: list[sqlite3.Connection]) -> bool:
    """Begins a read on each connection to one file, and says if no commit came in between."""

    def versions() -> list[Any]:
        return [other.execute("PRAGMA data_version").fetchall() for other in others]

    try:
        before = versions()
        for connection in (first, *others):
            connection.execute("BEGIN")
            connection.execute("PRAGMA schema_version").fetchall()
        return versions() == before
    except sqlite3.Error:
        return False


def side_by_side(
    connections: list[sqlite3.Connection], statements: list[str], values: dict[str, Any]
) -> list[Any]:
    """The rows of all the statements, each run on whichever connection is free."""
    free: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
    for connection in connections:
        free.put(connection)

    def run(sql: str) -> list[Any]:
        connection = free.get()
        try:
            return connection.execute(sql, values).fetchall()
        finally:
            free.put(connection)

    with ThreadPoolExecutor(len(connections)) as threads:
        try:
            return [row for rows in threads.map(run, statements) for row in rows]
        except BaseException:
            for connection in connections:
                connection.interrupt()
            raise
