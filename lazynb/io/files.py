"""Opens data files as a polars table."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lazynb.engines.polars import LazyTable, Where
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, require, shown
from lazynb.io.cells import CellTable
from lazynb.io.decoding import as_utf8
from lazynb.io.delimited import delimited_file
from lazynb.io.excel import sheet_cells
from lazynb.io.json_lines import scan_json
from lazynb.io.spelling import spelling_of
from lazynb.paths import Files


@dataclass(frozen=True)
class TextOptions:
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise LazyNBError(
                f"{shown(self.encoding)} is not an encoding. Try utf-8, utf-16, cp1252 or gbk."
            ) from None
        separator = self.separator
        is_a_byte = isinstance(separator, str) and len(separator.encode()) == 1
        if separator is not None and not (is_a_byte and separator not in '"\r\n'):
            raise LazyNBError(f"separator must be one ASCII character, not {shown(separator)}.")
        if self.decimal not in (None, ".", ","):
            raise LazyNBError(f"decimal must be '.' or ',', not {shown(self.decimal)}.")

    def over(self, other: "TextOptions") -> "TextOptions":
        return TextOptions(
            self.encoding or other.encoding,
            self.separator or other.separator,
            self.decimal or other.decimal,
        )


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
    if files.format in ("parquet", "arrow"):
        plan = _joined(files, [_scan_binary(path, files.format) for path in files.paths])
        return LazyTable(plan, where, is_cheap_to_rescan=True)
    if files.format == "excel":
        plans = [sheet_cells(path, sheet, known).lazy() for path in files.paths]
        return CellTable(_joined(files, plans), _text_names(plans), where, text.decimal, ".")
    paths = [as_utf8(path, text.encoding, files.format, cleanup) for path in files.paths]
    titles = [shown(str(path), 200) for path in files.paths]
    if files.format == "jsonl":
        plans = [scan_json(p, title, cleanup) for p, title in zip(paths, titles, strict=True)]
        plan = _joined(files, plans)
        # One "NA" among numbers turns the whole column into strings.
        return CellTable(plan, _text_names([plan]), where, text.decimal, ".", keeps_types=True)
    found = [
        delimited_file(p, t, text.separator, known) for p, t in zip(paths, titles, strict=True)
    ]
    plans = [file.scan() for file in found]

    def check_rows() -> None:
        for file in found:
            file.check_rows()

    usual = "." if all(file.separator == "," for file in found) else None
    return CellTable(
        _joined(files, plans), _text_names(plans), where, text.decimal, usual, check_rows
    )


def _scan_binary(path: Path, file_format: str) -> pl.LazyFrame:
    if file_format == "parquet":
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    with path.open("rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    return pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)


def _text_names(plans: list[pl.LazyFrame]) -> set[str]:
    schemas = (plan.collect_schema() for plan in plans)
    return {name for schema in schemas for name, dtype in schema.items() if dtype == pl.String}


def _joined(files: Files, plans: list[pl.LazyFrame]) -> pl.LazyFrame:
    """The files as one table, matched by column name, with their partition folders as columns."""
    partitions = [files.partition(path) for path in files.paths]
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        cells = pl.Series([partition.get(name) for partition in partitions], dtype=pl.String)
        values = spelling_of(name, cells, "category", ".", lambda: ".").convert(cells)[0]
        plans = [
            plan
            if name in plan.collect_schema()
            else plan.with_columns(pl.lit(value, values.dtype).alias(name))
            for plan, value in zip(plans, values, strict=True)
        ]
    if len(plans) == 1:
        return plans[0]
    _check_types_agree(files, plans)
    return pl.concat(plans, how="diagonal_relaxed", parallel=False)


def _check_types_agree(files: Files, plans: list[pl.LazyFrame]) -> None:
    """Numbers in one file and text in another would otherwise all become text."""
    numeric: dict[str, Path] = {}
    textual: dict[str, Path] = {}
    for path, plan in zip(files.paths, plans, strict=True):
        for name, dtype in plan.collect_schema().items():
            if dtype.is_numeric() or dtype == pl.String:
                (textual if dtype == pl.String else numeric).setdefault(name, path)
    if files.format != "jsonl" and (mixed := [name for name in numeric if name in textual]):
        raise LazyNBError(
            f"Column {shown(mixed[0])} holds numbers in {shown(str(numeric[mixed[0]]), 200)} but "
            f"text in {shown(str(textual[mixed[0]]), 200)}. Give it one type in all the files."
        )
