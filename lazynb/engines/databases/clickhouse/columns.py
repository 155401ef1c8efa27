"""ClickHouse's column types, from their names."""

import re
from typing import Any

import polars as pl

from lazynb.base.columns import Column, family_of
from lazynb.engines.sql.decimals import MOST_DIGITS

_WRAPPED = re.compile(r"(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )(.*)\)", re.S)
_TEXTS = re.compile(r"String|FixedString|Enum|UUID|IPv[46]|Nothing")
_WITHOUT_CASE = ("UUID", "IPv6")


def column_of_type(name: str, declared: str) -> Column:
    """The column that DESCRIBE gives this type."""
    spelled, dtype = _type(declared)
    ignores: Any = "case" if spelled in _WITHOUT_CASE else ""
    return Column(name, spelled, family_of(dtype), dtype, ignores)


def _type(declared: str) -> tuple[str, pl.DataType]:
    if wrapped := _WRAPPED.fullmatch(declared):
        return _type(wrapped[1])
    name, _, arguments = declared.removesuffix(")").partition("(")
    if _TEXTS.match(name):
        return name, pl.String()
    if re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)", name):
        return name, getattr(pl, name)()
    if name == "Decimal":
        precision, scale = map(int, arguments.split(","))
        if precision <= MOST_DIGITS:
            return declared, pl.Decimal(precision, scale)
    if re.fullmatch(r"U?Int(128|256)|Decimal|BFloat16", name):
        return "wide number", pl.Float64()
    if name in ("Date", "Date32"):
        return "Date", pl.Date()
    if name == "DateTime64" and int(arguments[0]) > 6:
        return "DateTime64(9)", pl.Datetime("ns", "UTC")
    if name in ("DateTime", "DateTime64"):
        return "DateTime", pl.Datetime("us", "UTC")
    if name == "Array":
        item = _type(arguments)[1]
        is_plain = item == pl.String or item.is_numeric()
        if is_plain and _type(arguments)[0] != "wide number":
            return declared, pl.List(item)
    return declared, pl.Boolean() if name == "Bool" else pl.Unknown()
