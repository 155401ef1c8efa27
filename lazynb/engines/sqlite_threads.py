"""SQLite runs a statement on one thread, deaf to Ctrl-C. Further threads make up for both."""

import queue
import signal
import socket
import sqlite3
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def interruptible(connection: sqlite3.Connection) -> Iterator[None]:
    """Python handles Ctrl-C only between statements, so a thread has to stop the running one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())

    def watch() -> None:
        while signals := reader.recv(64):
            if signal.SIGINT in signals:
                connection.interrupt()
            if previous != -1:
                with suppress(OSError), socket.socket(fileno=socket.dup(previous)) as earlier:
                    earlier.send(signals)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        writer.close()
        watcher.join()
        reader.close()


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
