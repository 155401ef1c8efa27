"""Standard output as a file of bytes, which cannot drive a terminal."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from lazynb.errors import LazyNBError, error_summary, escape_controls_by_line


class _Text(io.RawIOBase):
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    def write(self, data: Any) -> int:
        text = self._decoder.decode(data)
        sys.stdout.write(escape_controls_by_line(text) if sys.stdout.isatty() else text)
        return len(data)


@contextmanager
def standard_output(file_format: str, is_text: bool) -> Iterator[IO[bytes]]:
    """Raises a LazyNBError, caused by the OSError, if it cannot be written."""
    if sys.stdout is None or sys.stdout.closed:
        raise LazyNBError("Cannot write standard output: it is closed. Write to a file.")
    takes_bytes = hasattr(sys.stdout, "buffer") and not sys.stdout.isatty()  # a notebook's does not
    if not takes_bytes and not is_text:
        raise LazyNBError(
            f"{file_format} is not text. Write to a file (--output), or redirect standard output."
        )
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer if takes_bytes else cast(IO[bytes], _Text())
        sys.stdout.flush()
    except OSError as error:
        cause = error.strerror or error_summary(error)
        raise LazyNBError(f"Cannot write standard output: {cause}.") from error
