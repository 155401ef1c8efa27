"""The rows under a CSV file's header, in a form that polars can scan.

A regular file is scanned where it lies. Any other is copied, and in the copy each irregular record
is written again as `csv_records` reads it.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from lazynb.base.threads import thread_map
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.parts import FloatColumns
from lazynb.sources.text.csv_check import regular_records
from lazynb.sources.text.csv_records import RecordParser
from lazynb.sources.text.decoding import scratch_file

_BLOCK_BYTES, _TAIL_BYTES = 1_000_000, 4096
# polars takes a file that starts with one of these for a compressed one.
_COMPRESSED_STARTS = (b"x\x01", b"x^", b"(\xb5/\xfd", b"\x1f\x8b")


class _Block(NamedTuple):
    records: memoryview
    has_quotes: bool


@dataclass
class CsvBody:
    """The records of a UTF-8 file from byte `start` on."""

    path: Path
    title: str  # the file as the user knows it
    parser: RecordParser
    start: int
    width: int  # the most cells that a row may have
    named: int  # a row with fewer cells than this is short
    short_rows: int = field(default=0, init=False)

    @cached_property
    def end(self) -> int:
        """Where the last row that holds anything ends."""
        blank = self.parser.separator.encode() + b" \t\r\n"
        with self.path.open("rb") as file:
            for stop in range(file.seek(0, io.SEEK_END), self.start, -_TAIL_BYTES):
                start = file.seek(max(stop - _TAIL_BYTES, self.start))
                if filled := len(file.read(stop - start).rstrip(blank)):
                    return file.seek(start + filled) + len(file.readline())
        return self.start

    def scanner(self, cleanup: ExitStack) -> Callable[[FloatColumns], pl.LazyFrame]:
        """Checks the file, and then scans it into columns that are named by their position.

        They hold the cells as text, but for those that are asked for as floats.
        """
        texts = {str(position): pl.String for position in range(self.width)}
        if self.end == self.start:
            return lambda floats: pl.LazyFrame(schema=texts | dict.fromkeys(floats, pl.Float64))
        with self.path.open("rb") as file:
            above = file.read(self.start)
            is_misread = (above + file.read(4)).startswith(_COMPRESSED_STARTS)
            is_regular, has_quotes = self._check_all(file)
            path, skipped = self.path, above.count(b"\n")
            if is_misread or not is_regular:
                path, skipped, has_quotes = scratch_file(cleanup), 1, True
                with path.open("wb") as copy:
                    copy.write(b"\n")  # so that no cell can make it look compressed
                    copy.writelines(self._regular_copy(file))
        return lambda floats: pl.scan_csv(
            path,
            glob=False,
            separator=self.parser.separator,
            quote_char='"' if has_quotes else None,
            has_header=False,
            skip_lines=skipped,
            schema=texts | dict.fromkeys(floats, pl.Float64),
            null_values={name: mark for name, mark in floats.items() if mark} or None,
        )

    def _check_all(self, file: IO[bytes]) -> tuple[bool, bool]:
        """As `_check`, for the whole body: a run of whole lines on each thread."""
        if self.end < file.seek(0, io.SEEK_END):
            return False, True  # polars would take the blank lines at the end for rows
        step = max((self.end - self.start) // pl.thread_pool_size() + 1, 4 * _BLOCK_BYTES)
        places = range(self.start + step, self.end, step)
        cuts = [file.seek(place) + len(file.readline()) for place in places]
        checks = thread_map(self._check, list(pairwise([self.start, *cuts, self.end])))
        return all(regular for regular, _ in checks), any(quotes for _, quotes in checks)

    def _check(self, span: tuple[int, int]) -> tuple[bool, bool]:
        """Whether a range holds only regular records, and whether it holds quotes."""
        has_quotes = False
        with self.path.open("rb") as file:
            file.seek(span[0])
            while (block := self._regular_block(file, span[1])).records:
                has_quotes |= block.has_quotes
            return file.tell() == span[1], has_quotes

    def _regular_block(self, file: IO[bytes], stop: int) -> _Block:
        """The next block of records if all are regular. If not, nothing is consumed."""
        start = file.tell()
        block = file.read(max(min(_BLOCK_BYTES, stop - start), 0))
        is_unended = start + len(block) == self.end and block[-1:] not in (b"", b"\n")
        regular = regular_records(block + b"\n" * is_unended, self.parser.separator, self.width)
        has_stray_quotes = regular.spans_lines and self._is_each_line_a_row
        records = memoryview(block)[: 0 if has_stray_quotes else regular.size]
        file.seek(start + len(records))
        return _Block(records, regular.has_quotes)

    def _regular_copy(self, file: IO[bytes]) -> Iterator[bytes | memoryview]:
        separator, position = self.parser.separator.encode(), file.seek(self.start)
        while position < self.end:
            if block := self._regular_block(file, self.end).records:
                position += len(block)
                yield block
                continue
            stop = min(position + _BLOCK_BYTES, self.end)
            while position < stop and (line := file.readline()):
                is_whole = line.count(separator) == self.width - 1
                if is_whole and b'"' not in line and b"\r" not in line.removesuffix(b"\r\n"):
                    position += len(line)
                    yield line
                else:
                    yield self._rewritten(self._row_at(file, position))
                    position = file.tell()
            if position < stop:
                return  # the file has been cut short meanwhile, which the caller will notice

    def _row_at(self, file: IO[bytes], position: int) -> list[str] | None:
        """The record that starts here, or None for an empty line."""
        file.seek(position)
        row, lines = self.parser.read(file)
        # Between commas, a cell of two lines is likelier an address than two stray quotes.
        is_suspect = lines > (1 if self.parser.separator == "\t" else 2)
        if row is None or len(row) > self.width or (is_suspect and self._is_each_line_a_row):
            file.seek(position)
            line = file.readline()
            is_cut = not line.endswith(b"\n") and line.count(b'"') % 2
            mended = None if is_cut else self.parser.read_line(line, self.width)
            if mended is None:
                raise self._irregular(position, row)
            return mended
        if len(row) <= 1 < self.width and not "".join(row).strip():
            return None
        if len(row) < self.named:
            if file.tell() >= self.end:
                raise self._irregular(position, row)
            self.short_rows += bool("".join(row).strip())
        return row

    def _rewritten(self, row: list[str] | None) -> bytes:
        if row is None:
            return b""
        cells = [cell and '"' + cell.replace('"', '""') + '"' for cell in row]
        return (self.parser.separator.join(cells + [""] * (self.width - len(row))) + "\n").encode()

    @cached_property
    def _is_each_line_a_row(self) -> bool:
        """Whether every line has a whole row's separators, so that no cell spans lines."""
        separator = self.parser.separator.encode()
        with self.path.open("rb") as file:
            file.seek(self.start)
            counts = (line.count(separator) for line in file if line.strip())
            return self.width > 1 and all(count == self.width - 1 for count in counts)

    def _irregular(self, position: int, row: list[str] | None) -> LazyNBError:
        with self.path.open("rb") as file:
            number, read = 0, 0
            while read <= position and (line := file.readline()):
                number, read = number + 1, read + len(line)
        place = f"Line {number:,} of {self.title}"
        text = short_repr(line.decode(errors="replace").rstrip("\r\n"))
        if row is None:
            return LazyNBError(
                f"{place} has a quote that is unclosed or stray: {text}. Correct it."
            )
        return LazyNBError(
            f"{place} has {len(row)} cells, but the header has {self.named}: {text}. The line may "
            "be a footer, cut short, or hold a separator that needs quotes. Correct it."
        )
