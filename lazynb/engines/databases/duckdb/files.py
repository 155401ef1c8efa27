"""Opens DuckDB's files, each of which a process can have either read-only or for writing."""

import threading
from contextlib import ExitStack
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from lazynb.base.paths import path_repr
from lazynb.errors import LazyNBError, error_summary

_turns = threading.Condition()
_readers: list[tuple[Path, int]] = []  # each file that a call has open to read, and its thread
_waiting: list[Path] = []  # to be written


def connect(
    path: Path, cleanup: ExitStack, writes: bool = False
) -> tuple[DuckDBPyConnection, bool]:
    """A connection until `cleanup`, and whether it is read-write only because another in here is.

    A writer waits for the other threads' readers, and new readers wait for it to connect.
    """
    file, thread = path.resolve(), threading.get_ident()
    with _turns:
        if writes:
            _waiting.append(file)
            try:
                _turns.wait_for(lambda: all(t == thread for f, t in _readers if f == file))
            finally:
                _waiting.remove(file)
                _turns.notify_all()
        elif all(t != thread for _, t in _readers):  # or a writer may be waiting for this thread
            _turns.wait_for(lambda: file not in _waiting)
        connection, is_shared = _opened(path, writes)
        if not (writes or is_shared):
            _readers.append((file, thread))
            cleanup.callback(_leave, file, thread)
    return cleanup.enter_context(connection), is_shared


def _leave(file: Path, thread: int) -> None:
    with _turns:
        _readers.remove((file, thread))
        _turns.notify_all()


def _opened(path: Path, writes: bool) -> tuple[DuckDBPyConnection, bool]:
    title = path_repr(path)
    try:
        try:
            return duckdb.connect(path, read_only=not writes), False
        except duckdb.ConnectionException:
            # This process has the file open for writing, and DuckDB allows only one mode.
            return duckdb.connect(path), True
    except duckdb.ConnectionException:
        raise LazyNBError(
            f"This process has {title} open with settings of its own, and DuckDB allows only one "
            "set. Pass lazynb that connection, or its SQLAlchemy engine."
        ) from None
    except duckdb.Error as error:
        if "lock" in str(error).lower():
            held = "open" if writes else "open for writing"
            raise LazyNBError(
                f"The database {title} is locked: another process has it {held}. Close "
                "it there, or pass lazynb that process's own connection."
            ) from None
        raise LazyNBError(f"Cannot open {title}: {error_summary(error)}.") from None
