"""Writes JSON Lines."""

import json
import re
from collections.abc import Iterable
from typing import IO

import polars as pl

from lazynb.base.columns import Names
from lazynb.engines.table import RECORD
from lazynb.sinks.values import cannot_hold, each_column, leaves, text_ready

_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')


def write_json_lines(batches: Iterable[pl.DataFrame], file: IO[bytes], _: object) -> None:
    """One object on each line."""
    for batch in batches:
        if RECORD in batch.columns:
            records = json_records(batch).to_frame()
            records.write_csv(file, include_header=False, quote_style="never")
        else:
            each_column(batch, _checked).write_ndjson(file)


def json_records(batch: pl.DataFrame) -> pl.Series:
    """Each row as the text of a JSON object."""
    members = {}
    for number, column in enumerate(batch):
        if column.name == RECORD:
            own = column.str.strip_chars().str.strip_prefix("{").str.strip_suffix("}")
            members[str(number)] = own.str.strip_chars().replace("", None)
        else:
            key = json.dumps(column.name, ensure_ascii=False)
            members[str(number)] = f"{key}:" + json_texts(column)
    joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
    return "{" + pl.DataFrame(members).select(joined).to_series() + "}"


def json_texts(column: pl.Series) -> pl.Series:
    """Each value as JSON text."""
    records = _checked(column.alias(""), column.name).to_frame("v").to_struct().struct.json_encode()
    return records.str.strip_prefix('{"v":').str.strip_suffix("}")


def with_member(record: str, name: str, value: str) -> str:
    """The text of an object, with one member set to a JSON text and the others as they were."""
    spans, end, decode = {}, 0, json.JSONDecoder().raw_decode
    while key := _KEY.match(record, end):
        end = decode(record, key.end())[1]
        spans[json.loads(key[1])] = key.end(), end
    if (member := Names(spans).find(name)) is not None:
        return record[: spans[member][0]] + value + record[spans[member][1] :]
    return f"{record[:end] + ',' if spans else '{'}{json.dumps(name, ensure_ascii=False)}:{value}}}"


def _checked(column: pl.Series, name: str) -> pl.Series:
    # NaN is a missing value, and becomes null.
    if any(leaf.dtype.is_float() and leaf.is_infinite().any() for leaf in leaves(column)):
        raise cannot_hold("JSON", "infinity", name)
    return text_ready(column, name, "JSON")
