"""The polars type that holds every JSON value of a column unaltered."""

from typing import Any, TypeAlias

import polars as pl

# None, one of the names below, a list of its items' shape, or a dict of its members' shapes.
Shape: TypeAlias = Any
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
