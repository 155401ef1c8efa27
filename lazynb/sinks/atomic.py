"""Writes a file so that it appears whole or not at all."""

import os
import re
import shutil
import signal
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lazynb.base.forks import refuse_after_fork
from lazynb.base.paths import DATABASES, delta_root, format_of, path_repr
from lazynb.base.remote.path import RemotePath
from lazynb.errors import LazyNBError, error_summary
from lazynb.sinks.signals import on_stop
from lazynb.sinks.upload import remote_contents, uploaded

_OBSTACLES: dict[str | None, str] = {
    "folder": "not a regular file",
    "delta": "part of a Delta table",
    **dict.fromkeys(DATABASES, "a database"),
}


def refuse_url(path: Path | RemotePath) -> None:
    """Raise for a URL that cannot be written, and that might be taken for folders to make."""
    if re.match(r"\w[\w+]+:/", path.as_posix()) if isinstance(path, Path) else path.bucket.is_web:
        raise LazyNBError(
            f"Cannot write {path_repr(path)}: give a local file, or an s3://, gs:// or az:// URL "
            "as text."
        )


@contextmanager
def atomically(path: Path | RemotePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and stored."""
    refuse_after_fork()
    refuse_url(path)
    title = path_repr(path)
    try:
        contents = _contents(path) if isinstance(path, Path) else remote_contents(path)
        if obstacle := _OBSTACLES.get(contents):
            raise LazyNBError(f"Cannot write {title}: it is {obstacle}. Write somewhere else.")
        with _renamed(path) if isinstance(path, Path) else uploaded(path) as file:
            yield file
    except OSError as error:
        raise LazyNBError(
            f"Cannot write {title}: {error.strerror or error_summary(error)}. "
            "Any earlier file there is unchanged."
        ) from None


def _contents(path: Path) -> str | None:
    target = Path(os.path.realpath(path))
    if not target.is_file():
        return "folder" if target.exists() else None
    file_format = format_of(target)
    return "delta" if file_format == "parquet" and delta_root([target]) else file_format


@contextmanager
def _renamed(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    # Hidden, so that no glob over the folder reads it half written.
    partial = target.parent / f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial"

    def remove_and_stop(number: int) -> None:
        partial.unlink(missing_ok=True)
        signal.raise_signal(number)

    if not target.parent.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
    with on_stop(remove_and_stop):
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
