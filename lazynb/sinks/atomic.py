"""Writes a file so that it appears whole or not at all."""

import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lazynb.base.forks import refuse_after_fork
from lazynb.base.paths import DATABASES, delta_root, format_of, path_repr
from lazynb.errors import LazyNBError, error_summary

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def refuse_url(path: Path) -> None:
    """Raise for a URL, which would otherwise be taken for folders to make."""
    if re.match(r"\w[\w+]+:/", path.as_posix()):
        raise LazyNBError(f"Cannot write {path_repr(path)}: give a local file, not a URL.")


@contextmanager
def atomically(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    refuse_after_fork()
    refuse_url(path)
    target, title = Path(os.path.realpath(path)), path_repr(path)
    # Hidden, so that no glob over the folder reads it half written.
    partial = target.parent / f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial"
    try:
        if target.exists() and (obstacle := _obstacle(target)):
            raise LazyNBError(f"Cannot write {title}: it is {obstacle}. Write somewhere else.")
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        with _removed_on_exit(partial):
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise LazyNBError(
            f"Cannot write {title}: {error.strerror or error_summary(error)}. "
            "Any earlier file there is unchanged."
        ) from None


def _obstacle(target: Path) -> str | None:
    if not target.is_file():
        return "not a regular file"
    file_format = format_of(target)
    if file_format == "parquet" and delta_root([target]):
        return "part of a Delta table"
    return "a database" if file_format in DATABASES else None


@contextmanager
def _removed_on_exit(path: Path) -> Iterator[None]:
    """Also when a signal that the program does not handle ends it."""

    def remove_and_stop(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _STOP_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, remove_and_stop)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
