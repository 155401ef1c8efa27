"""Finds the table in a CSV file, and scans its cells as text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lazynb.errors import LazyNBError, shown
from lazynb.io.cells import IRREGULAR
from lazynb.io.header import check_footer, header_names, header_row

_SEPARATORS = ",;\t|"
_LOOKED_AT = 100  # lines searched for the header
_ALWAYS_CHECKED_BYTES = 4_000_000
_EXTRA = "\0extra"


@dataclass
class DelimitedFile:
    path: Path  # UTF-8
    title: str  # as the user knows it
    separator: str
    names: list[str]
    skipped: int  # lines, to the end of the header
    widths: set[int]  # the numbers of cells that a row may have
    is_spaced: bool  # a space follows each separator
    is_checked: bool = False

    def scan(self) -> pl.LazyFrame:
        fields = [f"c{i}" for i in range(len(self.names))]
        plan = pl.scan_csv(
            self.path,
            glob=False,
            separator=self.separator,
            has_header=False,
            skip_lines=self.skipped,
            schema=dict.fromkeys([*fields, _EXTRA], pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        cells = [pl.col(field) for field in fields]
        if self.is_spaced:
            cells = [
                cell.str.replace(r'^ +"(.*)"$', "$1").str.strip_chars_start() for cell in cells
            ]
        # polars pads a short row and, when it reads only some columns, overlooks a long one.
        irregular = pl.col(fields[-1]).is_null() | pl.col(_EXTRA).is_not_null()
        named = (cell.alias(name) for cell, name in zip(cells, self.names, strict=True))
        return plan.select(*named, irregular.alias(IRREGULAR))

    def check_rows(self) -> None:
        """Raises for the first row with too few or too many cells."""
        if self.is_checked:
            return
        self.is_checked = True
        line = pl.first().str.replace_all('"[^"]*"', "")
        cells = line.str.count_matches(self.separator, literal=True) + 1
        odd = (cells != len(self.names)) & (line.str.strip_chars(self.separator + " \r") != "")
        lines = pl.scan_lines(self.path, glob=False).slice(self.skipped)
        if not lines.select(odd.any()).collect().item():
            return
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            for number, row in _records(file, self.separator):
                fits = len(row) in self.widths and not "".join(row[len(self.names) :]).strip()
                if number > self.skipped and not fits and "".join(row).strip():
                    raise LazyNBError(
                        f"Line {number:,} of {self.title} has {len(row)} cells, but the header has "
                        f"{len(self.names)}: {shown(self.separator.join(row))}. The line may be a "
                        "footer, cut short, or hold a separator that needs quotes. Correct it."
                    )


def _records(lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    return ((reader.line_num, row) for row in reader)


def _sniffed(lines: list[str], known: Collection[str]) -> str:
    """The separator of the first line that names a known column, or else of the first line."""
    folded = {name.strip().casefold() for name in known if name.strip()}

    def names_a_column(line: str) -> bool:
        cells = re.split(f"[{_SEPARATORS}]", line.casefold())
        return len(cells) > 1 and any(cell.strip('" \r\n') in folded for cell in cells)

    line = next(filter(names_a_column, lines), next(filter(str.strip, lines), ""))
    try:
        return csv.Sniffer().sniff(re.sub('"[^"]*"|\'', "", line), _SEPARATORS).delimiter
    except csv.Error:
        return ","


def delimited_file(
    path: Path, title: str, separator: str | None, known: Collection[str]
) -> DelimitedFile:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = [line for _, line in zip(range(_LOOKED_AT), file, strict=False)]
    if "\0" in "".join(lines[:1]):
        raise UnicodeError("it holds NUL bytes, as UTF-16 does")
    separator = separator or _sniffed(lines, known)
    records = list(_records(iter(lines), separator))
    rows = [row for _, row in records]
    position = header_row(rows, known, title)
    below = [row for row in rows[position + 1 :] if "".join(row).strip()]
    names = header_names(rows[position], below, title)
    widths = {len(names), len(rows[position]), *(len(r) for r in below[:1] if len(r) > len(names))}
    skipped = records[position][0]
    is_spaced = lines[skipped - 1].count(separator + " ") >= len(names) - 1 > 0
    found = DelimitedFile(path, title, separator, names, skipped, widths, is_spaced)
    size = path.stat().st_size
    with path.open("rb") as binary:
        binary.seek(max(size - 65_536, 0))
        tail = io.StringIO(binary.read().decode(errors="ignore"), newline=None).readlines()
    last = [line for line in tail if line.strip(separator + " \n")][-1:]
    if below:
        check_footer(next(_records(iter(last), separator))[1], below, title)
    if size <= _ALWAYS_CHECKED_BYTES:
        found.check_rows()
    return found
