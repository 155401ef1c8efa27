"""Opens data files as a polars table."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from lazynb.base.libraries import require
from lazynb.base.missing import TEXT_MARKS
from lazynb.base.paths import Files
from lazynb.engines.polars.table import LazyTable, Where
from lazynb.engines.table import Table
from lazynb.errors import short_repr
from lazynb.sources.parts import Part, Parts
from lazynb.sources.text.csv_file import read_csv
from lazynb.sources.text.decoding import as_utf8
from lazynb.sources.text.excel import read_sheet
from lazynb.sources.text.json_lines import read_json
from lazynb.sources.text.narrowing import narrowed, narrowest
from lazynb.sources.text.options import TextOptions
from lazynb.sources.text.table import TextTable

_TINY_BYTES = 16_000


def open_files(
    files: Files,
    sheet: str | None,
    where: Where,
    text: TextOptions,
    known: Collection[str],
    cleanup: ExitStack,
) -> Table:
    """`known` are names that the header is likely to hold."""
    if files.format == "delta":
        deltalake = require("deltalake", "delta")
        try:
            return LazyTable(pl.scan_delta(files.location), where)
        except deltalake.exceptions.DeltaError as error:
            raise OSError(str(error)) from None

    def read(path: Path) -> Part:
        title = short_repr(str(path), 200)
        if files.format in ("parquet", "arrow"):
            return Part(_scan_binary(path, files.format), title)
        if files.format == "excel":
            return read_sheet(path, title, sheet, text, known)
        decoded = as_utf8(path, text.encoding, cleanup)
        if files.format == "jsonl":
            part = read_json(decoded, title, cleanup)
        else:
            part = read_csv(decoded, title, text, known, cleanup)
        return replace(part, is_tiny=decoded.stat().st_size < _TINY_BYTES)

    parts = [read(path) for path in files.paths]
    _add_partitions(files, parts)
    if files.format not in ("parquet", "arrow"):
        return TextTable(Parts(parts, falls_back_to_text=True), files.format, text, where)
    joined = Parts(parts, falls_back_to_text=False)
    plan = pl.concat((joined.plan(i, joined.schema) for i in range(len(parts))), parallel=False)
    return LazyTable(plan, where, is_cheap_to_rescan=True)


def _scan_binary(path: Path, file_format: str) -> pl.LazyFrame:
    if file_format == "parquet":
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    with path.open("rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    return pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)


def _add_partitions(files: Files, parts: list[Part]) -> None:
    """Gives each file the values of the `name=value` folders above it."""
    partitions = [files.partition(path) for path in files.paths]
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        cells = pl.Series("cells", [partition.get(name) for partition in partitions], pl.String)
        dtype = narrowest([cells.to_frame()], TEXT_MARKS).get("cells")
        values = cells if dtype is None else narrowed(cells, dtype)
        for position, part in enumerate(parts):
            part.partition[name] = values.slice(position, 1)
