"""Where a result is written, and in which format."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from lazynb.base.libraries import require
from lazynb.base.paths import Files, format_by_name, path_repr
from lazynb.base.remote.path import RemotePath, path_at
from lazynb.errors import LazyNBError, comma_list, error_summary, short_repr
from lazynb.sinks.atomic import atomically, refuse_url
from lazynb.sinks.columnar import write_arrow, write_parquet
from lazynb.sinks.csv_file import CsvOptions, Formulas, write_csv
from lazynb.sinks.excel import write_workbook
from lazynb.sinks.json_lines import write_json_lines
from lazynb.sinks.stdout import standard_output
from lazynb.sinks.values import refuse_objects


@dataclass(frozen=True)
class Sink:
    """A format that results are written in."""

    name: str  # also its extension; `base.paths` knows the others
    write: Callable[[Iterator[pl.DataFrame], IO[bytes], CsvOptions], None]
    is_text: bool = False
    requires: tuple[str, str] | None = None  # a module, and the extra that provides it


_SINKS = (
    Sink("csv", write_csv, is_text=True),
    Sink("jsonl", write_json_lines, is_text=True),
    Sink("parquet", write_parquet),
    Sink("arrow", write_arrow),
    Sink("xlsx", write_workbook, requires=("xlsxwriter", "excel")),
)
FORMATS = tuple(sink.name for sink in _SINKS)
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class _ReadError(Exception):
    """Carries a failure of the rows past the handlers for failures of the output."""


@dataclass(frozen=True)
class Output:
    """A file or standard output, and its format."""

    path: Path | RemotePath | None  # None is standard output
    sink: Sink
    formulas: Formulas

    @classmethod
    def at(
        cls,
        to: str | os.PathLike[str],
        file_format: str | None,
        escape_formulas: bool = True,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Output:
        """The output that a user's arguments mean. By default its extension gives the format."""
        if not isinstance(to, str | os.PathLike) or "\0" in str(to):
            raise LazyNBError(
                f"to must be a path, or '-' for standard output, not {short_repr(to)}."
            )
        path = None if to == "-" else path_at(to, storage_options)
        extension, named = "", "csv"
        if path is not None:
            refuse_url(path)
            extension = path.suffix.lower().removeprefix(".")
            named = format_by_name(path) or ""
        if file_format is None:
            file_format = extension if extension in FORMATS else named
        if file_format not in FORMATS or extension == "gz":
            raise LazyNBError(
                f"Cannot tell how to write {path_repr(to)}. The formats are "
                f"{comma_list(FORMATS)}: use one as the file's extension, or as format."
            )
        sink = _SINKS[FORMATS.index(file_format)]
        if sink.requires:
            require(*sink.requires)  # before the work, not after it
        return cls(path, sink, Formulas(escape_formulas))

    @property
    def format(self) -> str:
        """One of `FORMATS`."""
        return self.sink.name

    def is_at(self, path: Path | RemotePath) -> bool:
        """Whether this is where it is written, however the two are spelled."""
        if isinstance(self.path, Path) and isinstance(path, Path):
            return self.path.resolve() == path.resolve()
        return self.path == path

    def refuse_overwriting(self, training: Sequence[Files]) -> None:
        """Raise if writing here would change the training table."""
        if self.path is not None and any(files.would_read(self.path) for files in training):
            raise LazyNBError(
                f"Writing {path_repr(self.path)} would replace the training table or "
                "become part of it. Write somewhere else."
            )

    def write(self, batches: Iterator[pl.DataFrame], verbatim: Collection[str] = ()) -> None:
        """Write at least one batch. The cells of `verbatim` columns are in this format already."""
        self.formulas.count = 0
        is_tabbed = self.path is not None and self.path.suffix.lower() in (".tsv", ".tab")
        options = CsvOptions("\t" if is_tabbed else ",", frozenset(verbatim), self.formulas)
        path, sink = self.path, self.sink
        try:
            with atomically(path) if path else standard_output(sink.name, sink.is_text) as file:
                try:
                    sink.write(_read(batches), file, options)
                except _POLARS_FAILURES as error:
                    raise OSError(error_summary(error)) from None
        except _ReadError as error:
            raise error.args[0] from None
        self.formulas.warn()


def _read(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    try:
        for batch in batches:
            refuse_objects(batch, "file")
            yield batch
    except (OSError, *_POLARS_FAILURES) as error:
        raise _ReadError(error) from None
