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

    def __init__(self, batches: Iterable[pl.DataFrame], lazily: bool = False) -> None:
        """It reads them all now or, `lazily`, as they are first asked for."""
        self._coming = iter(batches)
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0.0
        self._spans: list[tuple[int, int]] = []  # where each further batch is, and its size
        self._file: IO[bytes] | None = None
        for batch in () if lazily else self._coming:
            self._keep(batch)

    def _keep(self, batch: pl.DataFrame) -> None:
        if not self._held or self._held_bytes < BYTES_IN_MEMORY:
            self._held.append(batch)
            self._held_bytes += batch.estimated_size()
        else:
            self._store(batch)

    def _store(self, batch: pl.DataFrame) -> None:
        stored = batch.write_ipc(None, compression="lz4").getbuffer()
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="lazynb-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._spans.append((self._file.seek(0, io.SEEK_END), self._file.write(stored)))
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
        for batch in self._coming:
            self._keep(batch)
            yield batch
