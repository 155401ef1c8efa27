"""Scans JSON records: one on each line, or all in one array.

Python's `json` decides what a file holds. polars alone reads a file of flat records with ordinary
numbers, where the two cannot differ.
"""

import glob
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.parts import Part
from lazynb.sources.text.decoding import scratch_file
from lazynb.sources.text.options import ReadContext

# More digits than a float is sure to keep.
_LONG_NUMBER = r"-?(\d{16}|0?\.?0*[1-9](\.?\d){17})"
_AFTER_PUNCTUATION = r"[:\[,]\s*"
_UNUSUAL_NUMBER = re.compile(
    rf"{_AFTER_PUNCTUATION}({_LONG_NUMBER}|NaN|-?Infinity|[\d.-]+[eE]\+?\d{{3}})"
)
_BETWEEN_RECORDS = re.compile(r"\s*([\[,\]]|$)\s*")
_DECODER = json.JSONDecoder()
# None, one of the names below, a list of its items' shape, or a dict of its members' shapes.
type Shape = Any
_DTYPES = {
    None: pl.Null(),
    "bool": pl.Boolean(),
    "int": pl.Int64(),
    "long": pl.Int64(),  # too long for a float
    "float": pl.Float64(),
    "str": pl.String(),
    "irregular": pl.String(),  # arrays or objects that differ, kept as JSON text
}
_WIDER = {frozenset({"int", "float"}): "float", frozenset({"int", "long"}): "long"}
_DEEPEST = 16


def read_json(path: Path, title: str, context: ReadContext) -> Part:
    """The records of a UTF-8 file."""
    lines = pl.scan_lines(path, glob=False).filter(pl.first().str.contains(r"\S"))
    try:
        plan = _scan_flat(path, lines)
    except pl.exceptions.PolarsError:
        plan = None
    part = _decoded(path, title, context) if plan is None else Part(plan, title, records=lines)
    if not part.plan.collect_schema():
        raise LazyNBError(f"The file {title} is empty.")
    return replace(part, usual_decimal=".")


def _scan_flat(path: Path, lines: pl.LazyFrame) -> pl.LazyFrame | None:
    """None for nested objects, whose types polars merges in quadratic time, or long numbers."""
    line = pl.first().str
    is_unusual, has_booleans = (
        lines.select(
            unusual=line.contains(rf"^\s*[^{{\s]|{_AFTER_PUNCTUATION}(\{{|{_LONG_NUMBER})").any(),
            booleans=line.contains(f"{_AFTER_PUNCTUATION}(true|false)").any(),
        )
        .collect()
        .row(0)
    )
    if is_unusual:
        return None
    plan = pl.scan_ndjson(glob.escape(str(path)), infer_schema_length=None)
    plan.collect_schema()
    if has_booleans:  # one among numbers fails only once it is read
        plan.select((pl.selectors.numeric() | pl.selectors.list()).null_count()).collect()
    return plan


def _decoded(path: Path, title: str, context: ReadContext) -> Part:
    """Through copies: one of the records as they are written, and one that polars can read."""
    written, strict = scratch_file(context.cleanup), scratch_file(context.cleanup)
    shapes: dict[str, Shape] = {}
    careful = json.JSONDecoder(parse_constant=lambda _: None, parse_float=_float, parse_int=_int)
    with written.open("w", encoding="utf-8") as lines, strict.open("w", encoding="utf-8") as copy:
        for record, text in _records(path, title):
            if not isinstance(record, dict):
                raise LazyNBError(f"{title} holds {short_repr(record)} where a record should be.")
            lines.write(text + "\n")
            if _UNUSUAL_NUMBER.search(text):
                text = json.dumps(record := careful.decode(text))
            copy.write(text + "\n")
            for name, value in record.items():
                shapes[name] = merged_shape(shapes.get(name), shape_of(value))
    schema = {name: dtype_of(shape) for name, shape in shapes.items()}
    return Part(
        pl.scan_ndjson(glob.escape(str(strict)), schema=schema) if schema else pl.LazyFrame(),
        title,
        nested=[name for name, shape in shapes.items() if is_irregular(shape)],
        records=pl.scan_lines(written, glob=False),
    )


def _float(text: str) -> float | str:
    is_kept = not re.match(_LONG_NUMBER, text) and abs(float(text)) < float("inf")
    return float(text) if is_kept else text


def _int(text: str) -> int | str:
    return int(text) if len(text) <= 20 and abs(int(text)) < 2**63 else text


def _records(path: Path, title: str) -> Iterator[tuple[Any, str]]:
    """Each record, and its text on one line."""
    with path.open(encoding="utf-8-sig", newline="\n") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.lstrip().startswith("["):
                    yield from _items(line + file.read())
                elif text := line.strip():
                    yield _DECODER.decode(text), text
            except json.JSONDecodeError as error:
                text = error.doc.split("\n")[error.lineno - 1]
                raise LazyNBError(
                    f"Line {number + error.lineno - 1:,} of {title} is not valid JSON "
                    f"({error.msg}): {short_repr(text)}. Give one record on each line, or one "
                    "array."
                ) from None
            except LazyNBError:
                raise
            except (RecursionError, ValueError) as error:
                raise LazyNBError(f"Line {number:,} of {title} cannot be read: {error}.") from None


def _items(array: str) -> Iterator[tuple[Any, str]]:
    position, expected = 0, "["
    while (mark := _BETWEEN_RECORDS.match(array, position)) and mark[1] and mark[1] in expected:
        position = mark.end()
        if mark[1] == "]":
            if position == len(array):
                return
            break
        if mark[1] == "[" and array.startswith("]", position):
            expected = "]"
            continue
        item, end = _DECODER.raw_decode(array, position)
        yield item, re.sub(r"\s*[\r\n]\s*", " ", array[position:end])
        position, expected = end, ",]"
    raise json.JSONDecodeError("Expecting ',' or the end of the array", array, position)


def shape_of(value: Any, depth: int = 0) -> Shape:
    """The shape of one decoded value."""
    if not isinstance(value, list | dict):
        is_long = type(value) is int and abs(value) > 2**53
        return None if value is None else "long" if is_long else type(value).__name__
    if depth > _DEEPEST or value == {}:
        return "irregular"
    if isinstance(value, dict):
        return {key: shape_of(member, depth + 1) for key, member in value.items()}
    shape = None
    for item in value:
        shape = merged_shape(shape, shape_of(item, depth + 1))
    return [shape]


def merged_shape(one: Shape, other: Shape) -> Shape:
    """The shape that holds the values of both."""
    if one is None or other is None or one == other:
        return other if one is None else one
    if isinstance(one, list) and isinstance(other, list):
        return [merged_shape(one[0], other[0])]
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: merged_shape(shape, other[key]) for key, shape in one.items()}
    if isinstance(one, str) and isinstance(other, str) and "irregular" not in (one, other):
        return _WIDER.get(frozenset({one, other}), "str")
    return "irregular"


def is_irregular(shape: Shape) -> bool:
    """Whether some of the arrays or objects differ, so that no polars type holds them."""
    if isinstance(shape, list | dict):
        return any(map(is_irregular, shape.values() if isinstance(shape, dict) else shape))
    return bool(shape == "irregular")


def dtype_of(shape: Shape) -> pl.DataType:
    """The type in which values of this shape are read."""
    if is_irregular(shape):
        return pl.String()
    if isinstance(shape, list):
        return pl.List(dtype_of(shape[0]))
    if isinstance(shape, dict):
        return pl.Struct({key: dtype_of(member) for key, member in shape.items()})
    return _DTYPES[shape]
