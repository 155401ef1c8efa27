"""Reads the members of a snapshot's ZIP archive, each only once its size is accounted for.

A saved snapshot can be of any size and compress a thousandfold, so no fixed size or ratio tells
it from a file that is made to fill memory. See docs/limits.md.
"""

import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from lazynb.errors import error_summary

SPARE_BYTES = 2_000_000  # of a member, beyond what its content accounts for
# A sum of products of three floats has at most about 1,600 hexadecimal digits.
MOST_DIGITS = 2_000
MOST_EDGES = 100  # 31 quantiles, and both sides of each value that fills a bin
_ITEMS_IN_A_BYTE = 4  # names and labels differ, so each takes room even when compressed
# Parquet's pages are compressed already, so long text in them gains little from the ZIP.
_MOST_PAGE_RATIO = 100
_BYTES_PER_VALUE = 32  # twice the widest number
_FOOTER_PER_SCHEMA_BYTE = 8  # the footer repeats some of what the schema says
_SPARE_ITEMS = 200_000
_SHORT_TEXT = 64
_FIRST_READ_BYTES = 2**26
_GROWING_KEYS = (
    *("names", "left_out", "columns", "where", "prior", "cost", "threshold"),
    *("moments", "sums", "counts", "edges", "weights", "exact"),
)


class Extent(NamedTuple):
    """The shape of a table."""

    rows: int
    columns: int


def expect(condition: object, otherwise: str) -> None:
    """Raise a ValueError that says what is wrong with a file, unless the condition holds."""
    if not condition:
        raise ValueError(otherwise)


def growing(first: int, length: int) -> Iterator[int]:
    """Ever longer starts of `length` rows, so that repeats show before all are in memory."""
    while first < length:
        yield first
        first *= 4
    yield length


class Archive:
    """Members are named without their extension. What is wrong with one is a ValueError."""

    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._size = len(content)
        self._opened: set[zipfile.ZipInfo] = set()
        self._extents: dict[str, Extent] = {}

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], int]]:
        """A member and its size. Give `read` a size, or it inflates more than was declared."""
        about = self._zip.getinfo(name)
        self._opened.add(about)
        try:
            # zipfile cannot inflate its other methods a piece at a time.
            is_plain = about.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            expect(is_plain, "it has a compression that lazynb does not write")
            with self._zip.open(about) as file:
                yield file, about.file_size
        except ValueError as error:
            raise ValueError(f"{name}: {error_summary(error)}") from None

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of an array, from its header."""
        with self._open(f"{name}.npy") as (file, size):
            return _header(file, size)[0]

    def array(self, name: str, dtype: type[np.generic], first: int | None = None) -> Any:
        """An array of this kind of number, or the `first` items of a flat one."""
        with self._open(f"{name}.npy") as (file, size):
            shape, is_fortran, stored = _header(file, size)
            expect(stored.kind == np.dtype(dtype).kind, f"it holds {stored}")
            shape = shape if first is None else (first,)
            flat = np.frombuffer(file.read(math.prod(shape) * stored.itemsize), stored)
            return flat.reshape(shape, order="F" if is_fortran else "C").astype(dtype)

    def extent(self, name: str) -> Extent:
        """The shape of a table, from its footer alone."""
        if name not in self._extents:
            packed = self._zip.getinfo(f"{name}.parquet").compress_size
            with self._open(f"{name}.parquet") as (file, size):
                self._extents[name] = _extent(file, size, packed, has_enums=name == "types")
        return self._extents[name]

    def frame(self, name: str) -> pl.DataFrame:
        """A table whose rows all differ."""
        length, width = self.extent(name)
        with self._open(f"{name}.parquet") as (file, size):
            data = file.read(size)
            for rows in growing(_FIRST_READ_BYTES // (_BYTES_PER_VALUE * width) + 2, length):
                frame = pl.read_parquet(data, n_rows=rows)
                expect(frame.shape == (rows, width), "it lacks rows or columns")
                # Rows can share one long text, which comparing them would copy for each.
                is_small = frame.estimated_size() < _FIRST_READ_BYTES
                for head in map(frame.head, growing(rows if is_small else 2, rows)):
                    expect(not rows or head.n_unique() == len(head), "its rows repeat")
            return frame

    def cells(self) -> pl.DataFrame:
        """Each cell's group keys and label."""
        rows = self.extent("cells").rows
        expect(self.shape("size") == (rows,), "cells.parquet and size.npy differ in length")
        return self.frame("cells")

    def manifest(self) -> Any:
        """The parsed manifest. A large one is measured first, in outline."""
        if self._zip.getinfo("manifest.json").file_size > SPARE_BYTES:
            by_cell = MOST_EDGES * (len(self.cells()) + 1) * self.extent("types").columns
            with self._open("manifest.json") as (file, size):
                needed = _needed(json.loads(_outline(file, by_cell, self._size)))
                expect(size <= SPARE_BYTES + needed, "it is larger than its content")
        with self._open("manifest.json") as (file, size):
            return json.loads(file.read(size).decode())

    def check_unread(self) -> None:
        """Raise if the members that were never opened are large."""
        unread = sum(about.file_size for about in self._zip.infolist() if about not in self._opened)
        expect(unread <= SPARE_BYTES, "it has large members that are no part of a snapshot")


def _extent(file: IO[bytes], size: int, packed: int, has_enums: bool) -> Extent:
    """Measure a Parquet file that takes `packed` bytes of the ZIP, without holding its pages."""
    file.seek(size - 8)
    footer_size = int.from_bytes(file.read(4), "little") + 8
    expect(file.read(4) == b"PAR1" and footer_size < size, "it is not Parquet")
    most = SPARE_BYTES + _MOST_PAGE_RATIO * packed
    # The categories of enums are in the footer, uncompressed, and can be of any length.
    expect(has_enums or footer_size <= most, "it is larger than its content")
    file.seek(size - footer_size)
    footer = b"PAR1" + file.read(footer_size)
    plan = pl.scan_parquet(footer)
    dtypes, rows = plan.collect_schema().dtypes(), plan.select(pl.len()).collect().item()
    expect(not rows or not any(dtype.is_nested() for dtype in dtypes), "its columns are nested")
    expect(not rows or pl.Binary not in dtypes, "its values are too wide")
    if has_enums:
        schema = pl.read_parquet_metadata(footer).get("ARROW:schema", "")
        most += _FOOTER_PER_SCHEMA_BYTE * len(schema)
    expect(size <= most + _BYTES_PER_VALUE * rows * len(dtypes), "it is larger than its content")
    return Extent(rows, len(dtypes))


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    expect(np.lib.format.read_magic(file) == (1, 0), "it has an unknown header")
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    expect(dtype.str[1:] in ("f8", "i8", "i4"), f"it holds {dtype}")
    is_filled = size - file.tell() == math.prod(shape) * dtype.itemsize
    expect(is_filled and min(shape, default=-1) >= 0, f"its size does not fit the shape {shape}")
    return shape, is_fortran, dtype


def _outline(file: IO[bytes], by_cell: int, compressed: int) -> str:
    """A manifest's JSON, read piece by piece, with a short mark in place of each long string.

    The mark gives the string's length. It raises once there are more items than the archive's cells
    (`by_cell`) and its `compressed` size can account for.
    """
    outline, items, checksums = bytearray(), 0, set()
    text, length, checksum, is_text, escape = b"", 0, 0, False, b""
    while chunk := file.read(2**20):
        chunk = (escape + chunk).replace(b"\\\\", b"__").replace(b'\\"', b"_'")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        for number, piece in enumerate(chunk.removesuffix(escape).replace(b"\\", b"_").split(b'"')):
            if number and is_text:
                mark = b"\\u0000%d at %d" % (length, len(outline))
                outline += b'"%b"' % (text if length <= _SHORT_TEXT else mark)
                checksums.add(checksum)
                text, length, checksum = b"", 0, 0
            is_text ^= number > 0
            if is_text:
                text, length = (text + piece)[:_SHORT_TEXT], length + len(piece)
                checksum = zlib.crc32(piece, checksum)
            else:
                outline += piece
                items += len(piece) - len(piece.translate(None, b"[{:,"))
        # Apart from the cells' items, the most that texts can make is a cost for each pair.
        by_text = _ITEMS_IN_A_BYTE * min(compressed, len(checksums) ** 2)
        expect(items <= _SPARE_ITEMS + by_cell + by_text, "it has more items than it can need")
        expect(len(outline) <= SPARE_BYTES + 2 * _SHORT_TEXT * items, "it is padded")
    return outline.decode()


def _needed(outline: Any) -> int:
    """The bytes that a manifest needs. Only names, labels and `where` can be of any length."""

    def lengths(*parts: Any) -> list[int]:
        return [*map(int, re.findall(r"\\u0000(\d+)", json.dumps(parts)))]

    known = {key: outline.get(key) for key in _GROWING_KEYS}
    described = [*known["left_out"], *(about["name"] for about in known["columns"])]
    free = {*lengths(known["names"])} & {*lengths(described)}
    free |= {*lengths(known["where"], known["prior"], known["cost"], known["threshold"])}
    bounded = lengths(known["exact"], known["columns"], known["left_out"])
    texts = sum(n for n in lengths(known) if n in free)
    return len(json.dumps(known)) + texts + sum(min(n, MOST_DIGITS) for n in bounded)
