"""Writes a remote file so that it appears whole or not at all."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from lazynb.base.remote.files import remote_format
from lazynb.base.remote.path import RemotePath
from lazynb.sinks.signals import on_stop


class _Stopped(BaseException):
    """Unwinds an upload, so that its parts are removed before a signal ends the program."""


@contextmanager
def uploaded(path: RemotePath) -> Iterator[IO[bytes]]:
    """A file that is uploaded once it is complete. Until then the bucket is not touched."""
    with tempfile.TemporaryFile(prefix="lazynb-") as file:
        yield file
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        try:
            with on_stop(_stop):
                path.bucket.upload(path.key, file, size)
        except _Stopped as stop:
            signal.raise_signal(stop.args[0])
            raise


def _stop(number: int) -> None:
    raise _Stopped(number)


def remote_contents(path: RemotePath) -> str | None:
    """What is there now: a file's format, "delta" for a part of such a table, or "folder"."""
    if path.ends_in_slash or path.bucket.is_folder(path.key) or not path.key:
        return "folder"
    version = path.bucket.version(path.key)
    if version is None or not version.size:
        return None
    file_format = remote_format(path)
    is_delta = file_format == "parquet" and path.at(path.parts[:-1]).delta_root()
    return "delta" if is_delta else file_format
