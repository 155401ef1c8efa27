"""The formats of data files, and how files in them open as one polars table."""

import re
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from lazynb.base.columns import name_key
from lazynb.base.libraries import require
from lazynb.base.missing import TEXT_MARKS
from lazynb.base.paths import Files, path_repr
from lazynb.base.remote.files import RemoteFiles
from lazynb.engines.polars.table import LazyTable, Where
from lazynb.engines.table import Table
from lazynb.sources.parts import FileFormat, Part, Parts
from lazynb.sources.remote import downloaded, scanned_parts
from lazynb.sources.text.csv_file import read_csv
from lazynb.sources.text.decoding import as_utf8
from lazynb.sources.text.excel import read_sheet
from lazynb.sources.text.json_lines import read_json
from lazynb.sources.text.narrowing import narrowed, narrowest
from lazynb.sources.text.options import ReadContext, TextOptions
from lazynb.sources.text.table import TextTable

_TINY_BYTES = 16_000
_PARTITION_DATE = re.compile(r"(19|20)\d\d(-?(0[1-9]|1[0-2])(-?[0-3]\d([T _-]?\d[\d:.+Z-]*)?)?)?")
_DATE_PARTS = ("month", "week", "day", "hour")


def _read_parquet(path: Path, title: str, _: ReadContext) -> Part:
    return Part(pl.scan_parquet(path, glob=False, hive_partitioning=False), title)


def _read_arrow(path: Path, title: str, _: ReadContext) -> Part:
    with path.open("rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    plan = pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)
    return Part(plan, title)


# `base.paths` tells which of these a file is in.
_FORMATS = (
    FileFormat("csv", read_csv, is_text=True, is_all_cells=True),
    FileFormat("jsonl", read_json, is_text=True, has_records=True),
    FileFormat("excel", read_sheet),
    FileFormat("parquet", _read_parquet, is_typed=True),
    FileFormat("arrow", _read_arrow, is_typed=True),
)
FILE_FORMATS = {file_format.name: file_format for file_format in _FORMATS}


def open_files(
    files: Files,
    sheet: str | None,
    where: Where,
    text: TextOptions,
    known: Collection[str],
    cleanup: ExitStack,
) -> Table:
    """The files as one table. `known` are names that the header is likely to hold."""
    if files.format == "delta":
        deltalake = require("deltalake", "delta")
        try:
            return LazyTable(_scan_delta(files), where)
        except deltalake.exceptions.DeltaError as error:
            raise OSError(str(error)) from None
    file_format = FILE_FORMATS[files.format]
    context = ReadContext(text, sheet, {name_key(name) for name in known} - {""}, cleanup)

    def read(path: Path, title: str) -> Part:
        if not file_format.is_text:
            return file_format.read(path, title, context)
        decoded = as_utf8(path, text.encoding, cleanup)
        part = file_format.read(decoded, title, context)
        return replace(part, is_tiny=decoded.stat().st_size < _TINY_BYTES)

    if not isinstance(files, RemoteFiles):
        parts = [read(path, path_repr(path)) for path in files.paths]
    elif files.format == "parquet" and not files.place.bucket.is_web:
        parts = scanned_parts(files)
    else:
        parts = [read(copy, path_repr(path)) for path, copy in downloaded(files, cleanup).items()]
    _add_partitions(files, parts)
    joined = Parts(parts, falls_back_to_text=not file_format.is_typed)
    if not file_format.is_typed:
        return TextTable(joined, file_format, text, where)
    plan = pl.concat((joined.plan(i, joined.schema) for i in range(len(parts))), parallel=False)
    return LazyTable(plan, where)


def _scan_delta(files: Files) -> pl.LazyFrame:
    if isinstance(files, RemoteFiles):
        return pl.scan_delta(files.place.url, **files.place.bucket.settings.for_polars())
    return pl.scan_delta(files.location)


def date_partitions(files: Files) -> list[str]:
    """The `name=value` folders whose values are dates, or the smaller parts that go with one."""
    partitions = [] if files.format == "delta" else files.partitions()
    names = dict.fromkeys(name for partition in partitions for name in partition)
    values = {name: {partition.get(name) for partition in partitions} - {None} for name in names}
    dated = [n for n in names if values[n] and all(_is_a_date(n, str(v)) for v in values[n])]
    return dated and [name for name in names if name in dated or name_key(name) in _DATE_PARTS]


def _is_a_date(name: str, value: str) -> bool:
    # Four or six digits may as well be a shop's number.
    is_named_so = re.search("date|day|month|year|period|^(dt|ds|yr|ym)$", name_key(name))
    return bool(_PARTITION_DATE.fullmatch(value) and (is_named_so or len(value) > 6))


def _add_partitions(files: Files, parts: list[Part]) -> None:
    """Gives each file the values of the `name=value` folders above it."""
    partitions = files.partitions()
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        cells = pl.Series("cells", [partition.get(name) for partition in partitions], pl.String)
        dtype = narrowest([cells.to_frame()], TEXT_MARKS).get("cells")
        values = cells if dtype is None else narrowed(cells, dtype)
        for position, part in enumerate(parts):
            part.partition[name] = values.slice(position, 1)
