"""Where a result is written, and in which format."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl

from lazynb.base.libraries import require
from lazynb.base.paths import Files, format_by_name
from lazynb.errors import LazyNBError, comma_list, error_summary, short_repr
from lazynb.sinks.atomic import atomically, refuse_url
from lazynb.sinks.columnar import write_columnar
from lazynb.sinks.csv_file import Formulas, write_csv
from lazynb.sinks.excel import write_workbook
from lazynb.sinks.json_lines import write_json_lines
from lazynb.sinks.stdout import standard_output

FORMATS = ("csv", "jsonl", "parquet", "arrow", "xlsx")
_FAILURES = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


class _ReadError(Exception):
    """Carries a failure of the rows past the handlers for failures of the output."""


@dataclass(frozen=True)
class Output:
    path: Path | None  # None is standard output
    format: str
    formulas: Formulas

    @classmethod
    def at(
        cls, to: str | os.PathLike[str], file_format: str | None, escape_formulas: bool = True
    ) -> "Output":
        if not isinstance(to, str | os.PathLike) or "\0" in str(to):
            raise LazyNBError(
                f"to must be a path, or '-' for standard output, not {short_repr(to)}."
            )
        path = None if to == "-" else Path(os.path.expanduser(to))  # noqa: PTH111
        suffix, named = "", "csv"
        if path is not None:
            refuse_url(path)
            suffix = path.suffix.lower()
            named = "xlsx" if suffix == ".xlsx" else format_by_name(path) or ""
        file_format = named if file_format is None else file_format
        if file_format not in FORMATS or suffix == ".gz":
            raise LazyNBError(
                f"Cannot tell how to write {short_repr(str(to), 200)}. The formats are "
                f"{comma_list(FORMATS)}: use one as the file's extension, or as format."
            )
        if file_format == "xlsx":
            require("xlsxwriter", "excel")  # before the work, not after it
        return cls(path, file_format, Formulas(escape_formulas))

    def refuse_overwriting(self, training: Sequence[Files]) -> None:
        if self.path is not None and any(files.would_read(self.path) for files in training):
            raise LazyNBError(
                f"Writing {short_repr(str(self.path), 200)} would replace the training table or "
                "become part of it. Write somewhere else."
            )

    def write(self, batches: Iterator[pl.DataFrame], verbatim: Collection[str] = ()) -> None:
        """Write at least one batch. The cells of `verbatim` columns are in this format already."""
        self.formulas.count = 0
        opened = standard_output(self.format) if self.path is None else atomically(self.path)
        try:
            with opened as file:
                self._write(_read(batches), file, frozenset(verbatim))
        except _ReadError as error:
            raise error.args[0] from None
        self.formulas.warn()

    def _write(
        self, batches: Iterator[pl.DataFrame], file: IO[bytes], verbatim: Collection[str]
    ) -> None:
        try:
            if self.format == "csv":
                is_tabbed = self.path is not None and self.path.suffix.lower() in (".tsv", ".tab")
                write_csv(batches, file, "\t" if is_tabbed else ",", verbatim, self.formulas)
            elif self.format == "jsonl":
                write_json_lines(batches, file)
            elif self.format == "xlsx":
                write_workbook(batches, file)
            else:
                write_columnar(batches, file, self.format)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise OSError(error_summary(error)) from None


def _read(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    try:
        for batch in batches:
            if objects := [name for name, dtype in batch.schema.items() if dtype == pl.Object]:
                raise LazyNBError(
                    f"No file can hold the Python objects in {comma_list(objects)}. Convert them "
                    "to text, or leave them out."
                )
            yield batch
    except _FAILURES as error:
        raise _ReadError(error) from None
