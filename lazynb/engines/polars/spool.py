"""Keeps batches that were read once, so that one call can read them again in bounded memory."""

import io
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl

from lazynb.errors import LazyNBError

BYTES_IN_MEMORY = 64 * 2**20


class Spool:
    """The first batches stay in memory. The rest go to a scratch file, which has no name."""

    def __init__(self, batches: Iterable[pl.DataFrame]) -> None:
        self._held: list[pl.DataFrame] = []
        self._spans: list[tuple[int, int]] = []  # where each further batch is, and its size
        self._file: IO[bytes] | None = None
        size = 0.0
        for batch in batches:
            if not self._held or size < BYTES_IN_MEMORY:
                self._held.append(batch)
                size += batch.estimated_size()
            else:
                self._store(batch)

    def _store(self, batch: pl.DataFrame) -> None:
        stored = batch.write_ipc(None, compression="lz4").getbuffer()
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="lazynb-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._spans.append((self._file.tell(), self._file.write(stored)))
            self._file.flush()
        except OSError as error:
            raise LazyNBError(
                f"Cannot keep the rows in {tempfile.gettempdir()} while they are used: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from self._held
        for start, size in self._spans:
            assert self._file is not None
            self._file.seek(start)
            yield pl.read_ipc(io.BytesIO(self._file.read(size)))
