"""Writes JSON Lines."""

import json
from collections.abc import Collection, Iterable
from typing import IO

import polars as pl

from lazynb.io.sink_types import cannot_hold, each_column, leaves, spellable


def write_json_lines(
    batches: Iterable[pl.DataFrame], file: IO[bytes], verbatim: Collection[str]
) -> None:
    """A `verbatim` column holds JSON texts, and null where a record lacks the key."""
    for batch in batches:
        if verbatim:
            lines = json_records(batch, verbatim).to_frame()
            lines.write_csv(file, include_header=False, quote_style="never")
        else:
            each_column(batch, _checked).write_ndjson(file)


def json_records(batch: pl.DataFrame, verbatim: Collection[str] = ()) -> pl.Series:
    """Each row as the text of a JSON object."""
    members = {}
    for number, column in enumerate(batch):
        # In JSON a line end can only be space between tokens.
        texts = (
            column.alias("").str.replace_all("[\r\n]", " ")
            if column.name in verbatim
            else json_texts(column)
        )
        members[str(number)] = json.dumps(column.name, ensure_ascii=False) + ":" + texts
    joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
    return "{" + pl.DataFrame(members).select(joined).to_series() + "}"


def json_texts(column: pl.Series) -> pl.Series:
    """Each value as JSON text."""
    records = _checked(column.alias(""), column.name).to_frame("v").to_struct().struct.json_encode()
    return records.str.strip_prefix('{"v":').str.strip_suffix("}")


def _checked(column: pl.Series, name: str) -> pl.Series:
    if any(leaf.dtype.is_float() and not leaf.is_finite().all() for leaf in leaves(column)):
        raise cannot_hold("JSON", "NaN or infinity", name)
    return spellable(column, name, "JSON")
