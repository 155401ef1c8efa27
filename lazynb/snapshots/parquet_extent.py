"""What reading a Parquet file would take, told from its footer and page headers alone.

polars sets aside whatever these claim, and shows the page headers to no one.
"""

from dataclasses import dataclass
from typing import IO, Any

_TEXT = 6  # the physical type BYTE_ARRAY
_SHARED_PREFIXES = 7  # the encoding DELTA_BYTE_ARRAY, whose texts outgrow their page
_WIDEST_VALUE = 16  # bytes, of a decimal
_SPARE_ENTRIES = 2**16  # a dictionary of integers may span their whole range
_LONGEST_KEPT = 64


@dataclass(frozen=True, slots=True)
class Extent:
    rows: int
    columns: int
    stored: int  # bytes of the pages
    inflated: int  # bytes of the pages, once decompressed
    schema: int  # bytes of the Arrow schema, which holds the categories of enums


def expect(condition: object, otherwise: str) -> None:
    """Raise a ValueError that says what is wrong with a file, unless the condition holds."""
    if not condition:
        raise ValueError(otherwise)


def extent_of(file: IO[bytes], size: int, most_fields: int) -> Extent:
    """Measure a file of flat columns, or raise if its pages hold more than its rows need."""
    file.seek(size - 8)
    length = int.from_bytes(file.read(4), "little")
    expect(file.read(4) == b"PAR1" and length < size - 8, "it is not Parquet")
    file.seek(size - 8 - length)
    thrift = _Thrift(file, most_fields)
    # The numbers are the field ids of parquet.thrift: here of FileMetaData.
    footer = thrift.struct()
    (root, *fields), rows, groups = footer[2], footer[3], footer.get(4, [])
    expect(len(fields) <= (1 if rows else 3) * root[5], "its columns are nested")
    expect(all(field.get(2, 0) <= _WIDEST_VALUE for field in fields), "its values are too wide")
    expect(rows == sum(abs(group[3]) for group in groups), "its row groups do not add up")
    stored = inflated = end = 0
    for group in groups:
        for chunk in (column[3] for column in group[1]):
            start = chunk.get(11) or chunk[9]
            expect(end <= start <= start + chunk[7] <= size, "its columns overlap")
            end = start + chunk[7]
            file.seek(start)
            pages = _inflated(thrift, end, group[3])
            most = 2 * _WIDEST_VALUE * (group[3] + _SPARE_ENTRIES)
            expect(chunk[1] == _TEXT or pages <= most, "its pages are larger than their rows")
            expect(chunk[7] <= 2 * pages + 2**16, "its pages are padded")
            stored, inflated = stored + chunk[7], inflated + pages
    schemas = [pair[2] for pair in footer.get(5, []) if pair[1] == b"ARROW:schema"]
    schema = next((length for length in schemas if isinstance(length, int)), 0)
    return Extent(rows, root[5], stored, inflated, schema)


def _inflated(thrift: "_Thrift", end: int, rows: int) -> int:
    """The decompressed bytes of one column's pages in one row group."""
    inflated = values = 0
    while thrift.file.tell() < end:
        page = thrift.struct()
        expect(min(page[2], page[3]) >= 0, "a page has a negative size")
        if 7 in page:
            expect(0 <= page[7][1] <= rows + _SPARE_ENTRIES, "a dictionary outnumbers its rows")
        else:
            count, encoding = (page[5][1], page[5][2]) if 5 in page else (page[8][1], page[8][4])
            expect(encoding != _SHARED_PREFIXES, "it has an encoding that lazynb does not write")
            values += abs(count)
        inflated += page[2]
        thrift.file.seek(page[3], 1)
    expect(values == rows, "its pages do not hold its rows")
    return inflated


class _Thrift:
    """Reads Thrift's compact protocol. A long string is skipped, and stands as its length."""

    def __init__(self, file: IO[bytes], most_fields: int) -> None:
        self.file, self._left = file, most_fields

    def struct(self) -> dict[int, Any]:
        """The fields by their ids."""
        fields, number = {}, 0
        while head := self._byte():
            self._spend(1)
            number = number + (head >> 4) if head >> 4 else self._integer()
            kind = head & 15
            fields[number] = kind == 1 if kind in (1, 2) else self._value(kind)
        return fields

    def _value(self, kind: int) -> Any:
        match kind:
            case 1 | 2 | 3:
                return self._byte()
            case 4 | 5 | 6:
                return self._integer()
            case 8:
                if (length := self._unsigned()) <= _LONGEST_KEPT:
                    return self.file.read(length)
                self.file.seek(length, 1)
                return length
            case 9:
                length, item = divmod(self._byte(), 16)
                length = self._unsigned() if length == 15 else length
                self._spend(length)
                return [self._value(item) for _ in range(length)]
            case 12:
                return self.struct()
        raise ValueError("it is not Parquet")

    def _spend(self, fields: int) -> None:
        self._left -= fields
        expect(self._left >= 0, "it has more metadata than a file of this size can need")

    def _byte(self) -> int:
        byte = self.file.read(1)
        expect(byte, "it is cut short")
        return byte[0]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self._byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError("it is not Parquet")

    def _integer(self) -> int:
        number = self._unsigned()
        return (number >> 1) ^ -(number & 1)
