"""MySQL's column types, as the description of a result gives them, and their cells."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from pymysql.constants import FIELD_TYPE, FLAG

from lazynb.base.columns import Column, family_of
from lazynb.engines.sql.decimals import MOST_DIGITS
from lazynb.engines.sql.results import Schema, columns_of, from_text

_BINARY = 63  # the character set of bytes
_NOT_ROUNDED = 31  # the scale of a float that was declared without one
_INTEGERS: dict[int, tuple[str, pl.DataType, pl.DataType]] = {
    FIELD_TYPE.TINY: ("tinyint", pl.Int8(), pl.UInt8()),
    FIELD_TYPE.SHORT: ("smallint", pl.Int16(), pl.UInt16()),
    FIELD_TYPE.INT24: ("mediumint", pl.Int32(), pl.UInt32()),
    FIELD_TYPE.LONG: ("int", pl.Int32(), pl.UInt32()),
    FIELD_TYPE.LONGLONG: ("bigint", pl.Int64(), pl.UInt64()),
}
_OTHERS: dict[int, tuple[str, pl.DataType]] = {
    FIELD_TYPE.FLOAT: ("float", pl.Float32()),
    FIELD_TYPE.DOUBLE: ("double", pl.Float64()),
    FIELD_TYPE.BIT: ("bit", pl.UInt64()),
    FIELD_TYPE.YEAR: ("year", pl.Int16()),
    FIELD_TYPE.DATE: ("date", pl.Date()),
    FIELD_TYPE.DATETIME: ("datetime", pl.Datetime("us")),
    FIELD_TYPE.TIMESTAMP: ("timestamp", pl.Datetime("us", "UTC")),
    FIELD_TYPE.TIME: ("time", pl.Unknown()),
    FIELD_TYPE.JSON: ("json", pl.Unknown()),
    FIELD_TYPE.NULL: ("varchar", pl.String()),
}


def column_of_field(field: Any) -> Column:
    """The column that PyMySQL describes. A TINYINT(1) is taken for a BOOLEAN, which it may be."""
    spelled, dtype = _type(field)
    ignores: Any = "padding" if spelled == "char" else ""
    return Column(field.name, spelled, family_of(dtype), dtype, ignores)


def _type(field: Any) -> tuple[str, pl.DataType]:
    code, scale, is_unsigned = field.type_code, field.scale, bool(field.flags & FLAG.UNSIGNED)
    if field.length == 1 and code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT):
        return "boolean" if code == FIELD_TYPE.TINY else "bit(1)", pl.Boolean()
    if code in _INTEGERS:
        name, signed, unsigned = _INTEGERS[code]
        return (f"{name} unsigned", unsigned) if is_unsigned else (name, signed)
    if code == FIELD_TYPE.NEWDECIMAL:
        precision = max(field.length - bool(scale) - (not is_unsigned), scale, 1)
        if precision > MOST_DIGITS:
            return "wide decimal", pl.Float64()
        return f"decimal({precision}, {scale})", pl.Decimal(precision, scale)
    if code == FIELD_TYPE.DOUBLE and scale < _NOT_ROUNDED:
        return f"double({field.length}, {scale})", pl.Float64()
    if code in _OTHERS:
        return _OTHERS[code]
    if field.charsetnr == _BINARY:
        return "binary", pl.Binary()
    is_padded = code == FIELD_TYPE.STRING and not field.flags & (FLAG.ENUM | FLAG.SET)
    return "char" if is_padded else "varchar", pl.String()


def parsed(rows: Sequence[Any], schema: Schema) -> pl.DataFrame:
    """Rows of cells as the server spells them, as a frame."""
    columns = zip(schema.items(), columns_of(rows, len(schema)), strict=True)
    return pl.DataFrame({name: _parsed(cells, dtype) for (name, dtype), cells in columns})


def _parsed(cells: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Binary:
        return pl.Series(cells, dtype=dtype)
    text = pl.Series(cells).cast(pl.String)
    return text.cast(pl.Int8).cast(dtype) if dtype == pl.Boolean else from_text(text, dtype)
