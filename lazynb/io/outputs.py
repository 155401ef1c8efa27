"""Writes results so that a file appears whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from lazynb.engines.relay import drain
from lazynb.errors import LazyNBError, listing, reason, shown
from lazynb.paths import Files, format_by_name

FORMATS = ("csv", "jsonl", "parquet", "arrow")


@contextmanager
def atomically(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    target = path.resolve()
    # Hidden, so that no glob over the folder reads it half written.
    beside = target.with_name(f".{target.name[:80]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        if target.exists() and not target.is_file():
            raise LazyNBError(f"Cannot write {shown(str(path), 200)}: it is not a regular file.")
        try:
            with beside.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, beside)
                yield file
                file.flush()
                os.fsync(file.fileno())
            beside.replace(target)
        finally:
            beside.unlink(missing_ok=True)
    except OSError as error:
        raise LazyNBError(
            f"Cannot write {shown(str(path), 200)}: {error.strerror or reason(error)}. "
            "Any earlier file there is unchanged."
        ) from None


@dataclass(frozen=True)
class Output:
    path: Path | None  # None is standard output
    format: str

    @classmethod
    def at(cls, to: str | os.PathLike[str], file_format: str | None) -> "Output":
        if not isinstance(to, str | os.PathLike):
            raise LazyNBError(f"to must be a path, or '-' for standard output, not {shown(to)}.")
        path = None if to == "-" else Path(to).expanduser()
        if file_format is None:
            file_format = "csv" if path is None else format_by_name(path)
        if file_format not in FORMATS or (path is not None and path.suffix.lower() == ".gz"):
            raise LazyNBError(
                f"Cannot tell how to write {shown(str(to), 200)}. The formats are "
                f"{listing(FORMATS)}: use one as the file's extension, or as format."
            )
        return cls(path, file_format)

    @property
    def is_text(self) -> bool:
        """Whether cells can pass through exactly as they were written."""
        return self.format == "csv"

    def refuse_overwriting(self, training: Sequence[Files]) -> None:
        if self.path is not None and any(files.would_read(self.path) for files in training):
            raise LazyNBError(
                f"Writing {shown(str(self.path), 200)} would replace the training table or become "
                "part of it. Write somewhere else."
            )

    def write(self, batches: Iterator[pl.DataFrame]) -> None:
        if self.path is None:
            sys.stdout.flush()
            self._write(batches, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        with atomically(self.path) as file:
            self._write(batches, file)

    def _write(self, batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
        first = next(batches)
        if self.format == "csv":
            if nested := [name for name, dtype in first.schema.items() if dtype.is_nested()]:
                raise LazyNBError(
                    f"CSV cannot hold {listing(nested)}. Write Parquet or JSON Lines."
                )
            is_tabbed = self.path is not None and self.path.suffix.lower() in (".tsv", ".tab")
            for batch in chain([first], batches):
                batch.write_csv(
                    file, include_header=batch is first, separator="\t" if is_tabbed else ","
                )
        elif self.format == "jsonl":
            for batch in chain([first], batches):
                batch.write_ndjson(file)
        else:
            try:
                sink = (
                    pl.LazyFrame.sink_parquet if self.format == "parquet" else pl.LazyFrame.sink_ipc
                )
                drain(chain([first], batches), first.schema, lambda plan: sink(plan, file))
            except pl.exceptions.PolarsError as error:
                raise OSError(reason(error)) from None
