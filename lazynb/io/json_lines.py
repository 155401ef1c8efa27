"""Scans JSON records: one on each line, or all in one array."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError, shown
from lazynb.io.decoding import scratch_file


def scan_json(path: Path, title: str, cleanup: ExitStack) -> pl.LazyFrame:
    if not path.stat().st_size:
        raise LazyNBError(f"The file {title} is empty.")
    try:
        return _scan(path)
    except pl.exceptions.ComputeError:
        # polars refuses the NaN that Python's json writes, and names no line for a real fault.
        strict = scratch_file(cleanup)
        with strict.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in _records(path, title))
        return _scan(strict)


def _scan(path: Path) -> pl.LazyFrame:
    # An open file, because polars would take a name such as a[1].jsonl for a glob.
    with path.open("rb") as file:
        plan = pl.scan_ndjson(file, infer_schema_length=None)
    plan.collect_schema()
    return plan


def _records(path: Path, title: str) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(parse_constant=lambda _: None).decode
    with path.open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            is_array = line.lstrip().startswith("[")
            try:
                found = decode(line + file.read() if is_array else line.strip() or "[]")
            except json.JSONDecodeError as error:
                text = error.doc.splitlines()[error.lineno - 1 :][:1] or [""]
                raise LazyNBError(
                    f"Line {number + error.lineno - 1:,} of {title} is not valid JSON "
                    f"({error.msg}): {shown(text[0])}. Give one record on each line, or one array."
                ) from None
            for record in found if isinstance(found, list) else [found]:
                if not isinstance(record, dict):
                    raise LazyNBError(f"{title} holds {shown(record)} where a record should be.")
                yield record
