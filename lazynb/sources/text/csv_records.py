"""Decides what the cells of a CSV file are, through Python's `csv` module."""

import importlib.util
import re
from dataclasses import dataclass
from typing import IO, Any

LONGEST_CELL = 100_000_000
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# Stands in for a carriage return inside a line, at which `csv` would end the record.
_RETURN = "\ud800"


def _private_csv() -> Any:
    """A copy of the parser with its own size limit, since `csv` has one for the whole process."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(LONGEST_CELL)
    return module


_csv = _private_csv()


@dataclass(frozen=True)
class RecordParser:
    """Splits the lines of one file into cells."""

    separator: str
    is_spaced: bool = False  # a space follows each separator

    def read(self, file: IO[bytes]) -> tuple[list[str] | None, int]:
        """The next record, or None if its quotes do not pair up, and how many lines it took."""
        reader = self._reader(map(_decoded, file), strict=True)
        try:
            return _restored(next(reader)), reader.line_num
        except _csv.Error:
            return None, reader.line_num

    def read_line(self, line: bytes, width: int | None = None) -> list[str] | None:
        """One line whose quotes may be stray, as `width` cells. None if it has no such reading."""
        text = _decoded(line).rstrip("\r\n")
        escaped = self._closed(text.replace('\\"', '""'), strict=True)
        split = [_unquoted(cell) for cell in text.split(self.separator)]
        readings = filter(None, (escaped, split, self._closed(text, strict=False)))
        return next((_restored(row) for row in readings if width in (None, len(row))), None)

    def _closed(self, text: str, strict: bool) -> list[str] | None:
        """The cells of a line that leaves no quote open."""
        reader = self._reader([text, ""], strict)
        try:
            row: list[str] = next(reader)
        except _csv.Error:
            return None
        return row if reader.line_num == 1 else None

    def _reader(self, lines: Any, strict: bool) -> Any:
        return _csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.is_spaced, strict=strict
        )


def _decoded(line: bytes) -> str:
    text = line.decode()
    inner = text.rstrip("\r\n")
    return inner.replace("\r", _RETURN) + text[len(inner) :] if "\r" in inner else text


def _restored(row: list[str]) -> list[str]:
    return [cell.replace(_RETURN, "\r") for cell in row]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell
