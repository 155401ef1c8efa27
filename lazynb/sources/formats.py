"""One record for each format of data file. `base.paths` tells which a file is in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lazynb.sources.parts import Part
from lazynb.sources.text.csv_file import read_csv
from lazynb.sources.text.excel import read_sheet
from lazynb.sources.text.json_lines import read_json
from lazynb.sources.text.options import ReadContext


@dataclass(frozen=True)
class FileFormat:
    """How a file is read, given its path and title, and what its columns are like."""

    name: str
    read: Callable[[Path, str, ReadContext], Part]
    is_typed: bool = False  # every column has its type, so none is inferred from text
    is_text: bool = False  # the file has an encoding
    is_all_cells: bool = False  # even its numbers are text
    has_records: bool = False  # each row names its own values, and quotes those that are text


def _read_parquet(path: Path, title: str, _: ReadContext) -> Part:
    return Part(pl.scan_parquet(path, glob=False, hive_partitioning=False), title)


def _read_arrow(path: Path, title: str, _: ReadContext) -> Part:
    with path.open("rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    plan = pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)
    return Part(plan, title)


_FORMATS = (
    FileFormat("csv", read_csv, is_text=True, is_all_cells=True),
    FileFormat("jsonl", read_json, is_text=True, has_records=True),
    FileFormat("excel", read_sheet),
    FileFormat("parquet", _read_parquet, is_typed=True),
    FileFormat("arrow", _read_arrow, is_typed=True),
)
FILE_FORMATS = {file_format.name: file_format for file_format in _FORMATS}
