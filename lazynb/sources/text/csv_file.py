"""Finds the table in a CSV file: its separator, its header and its rows."""

import codecs
import csv
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from lazynb.base.columns import name_key
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.parts import FloatColumns, Part
from lazynb.sources.text.csv_body import CsvBody
from lazynb.sources.text.csv_records import RecordParser
from lazynb.sources.text.header import Header, Row, check_footer, column_names, find_header
from lazynb.sources.text.options import FIRST_ROWS, ReadContext

_SEPARATORS = ",;\t|"
_LAST_LINE_BYTES = 65_536
_QUOTED_BETWEEN_SPACES = re.compile(r'"[^"]*"( ("[^"]*"|[^ ",;\t|]+))+\s*')


def read_csv(path: Path, title: str, context: ReadContext) -> Part:
    """A UTF-8 file's cells, as text."""
    with path.open("rb") as file:
        top = 3 if file.read(3) == codecs.BOM_UTF8 else 0
        file.seek(top)
        lines = [line.decode() for line in islice(file, FIRST_ROWS)]
        _refuse_other_formats(lines, path, title)
        parser = _parser(lines, context.options.separator, context.known)
        file.seek(top)
        rows, starts = _first_rows(file, parser)
        header = find_header(rows, context, title)
        below = [row for row in rows[header.first_data_row :] if "".join(row).strip()]
        file.seek(starts[header.position])
        if _lacks_row_names(header, below, parser, is_quoted=file.read(1) == b'"'):
            header = replace(header, cells=["", *header.cells])
        # A separator at the end of each line adds a blank cell.
        is_ended = bool(below) and not "".join(below[0][len(header.cells) :]).strip()
        width = max(len(header.cells), len(below[0]) if is_ended else 0)
        body = CsvBody(path, title, parser, starts[header.first_data_row], width, header.named)
        if below:
            file.seek(start := max(body.end - _LAST_LINE_BYTES, body.start))
            last = file.read(body.end - start).rstrip(b"\r\n").rpartition(b"\n")[2]
            footer = parser.read_line(last.decode(errors="ignore").encode())
            check_footer(footer or [], below, title)
    scan = body.scanner(context.cleanup)
    positions = {name: str(at) for at, name in enumerate(_names(scan({}), header, body))}

    def plan(floats: FloatColumns) -> pl.LazyFrame:
        cells = scan({positions[name]: mark for name, mark in floats.items() if name in positions})
        if parser.is_spaced:
            cells = cells.with_columns(pl.col(pl.String).str.strip_chars_start(" "))
        return cells.select(pl.col(at).alias(name) for name, at in positions.items())

    decimal = "." if parser.separator == "," else None
    return Part(plan({}), title, decimal, short_rows=body.short_rows, with_floats=plan)


def _refuse_other_formats(lines: list[str], path: Path, title: str) -> None:
    if "\0" in "".join(lines[:1]):
        raise UnicodeError("it holds NUL bytes, as UTF-16 does")
    first = next((line for line in lines if line.strip() and line[0] != "%"), "")
    if path.suffix.lower() == ".arff" or re.match(r"@relation\s", first, re.IGNORECASE):
        raise LazyNBError(
            f"{title} is an ARFF file, which lazynb does not read. Save it as CSV, or pass the "
            "frame that scipy.io.arff reads from it."
        )


def _parser(lines: list[str], separator: str | None, known: Collection[str]) -> RecordParser:
    """For the first line that names a known column, or else the first that is no title."""

    def names_a_column(line: str) -> bool:
        cells = re.split(f'[{_SEPARATORS}]|" "', line)
        return len(cells) > 1 and any(name_key(cell.strip('" \r\n')) in known for cell in cells)

    line = next(filter(names_a_column, lines), next(filter(str.strip, lines), ""))
    unquoted = re.sub('"[^"]*"|\'', "", line)
    if separator is None and _QUOTED_BETWEEN_SPACES.fullmatch(line):
        separator = " "
    try:
        separator = separator or csv.Sniffer().sniff(unquoted, _SEPARATORS).delimiter
    except csv.Error:
        separator = ","
    spaced = unquoted.count(separator + " ")
    is_spaced = separator != " " and spaced == unquoted.count(separator) > 0
    return RecordParser(separator, is_spaced)


def _first_rows(file: IO[bytes], parser: RecordParser) -> tuple[list[Row], list[int]]:
    """The first records, where each starts, and where the last ends."""
    rows: list[Row] = []
    starts = [file.tell()]
    while len(rows) < FIRST_ROWS and (line := file.readline()):
        file.seek(starts[-1])
        row, _ = parser.read(file)
        if row is None:
            file.seek(starts[-1] + len(line))
        rows.append(row or parser.read_line(line) or [])
        starts.append(file.tell())
    return rows, starts


def _lacks_row_names(
    header: Header, below: list[Row], parser: RecordParser, is_quoted: bool
) -> bool:
    """Whether each row starts with its own name, which the header omits, as R writes tables."""
    if {len(row) for row in below} != {len(header.cells) + 1} or not any(r[-1] for r in below):
        return False
    are_different = len({row[0] for row in below}) == len(below)
    return are_different and (is_quoted or parser.separator in " \t")


def _names(plan: pl.LazyFrame, header: Header, body: CsvBody) -> list[str]:
    """Of the columns, less any at the end that have neither a name nor a value."""
    width = header.named
    if width < body.width:
        unnamed = pl.nth(range(width, body.width)).str.strip_chars()
        first_values = plan.select(unnamed.filter(unnamed != "").first()).collect().row(0)
        for position, value in enumerate(first_values, width):
            if value is not None and position >= len(header.cells):
                raise LazyNBError(
                    f"A row of {body.title} has more cells than the header; {short_repr(value)} is "
                    "left over. Put quotes around a cell that holds the separator."
                )
            width = width if value is None else position + 1
    return column_names(header.cells[:width])
