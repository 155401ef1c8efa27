"""Decimals that may have more digits than polars holds."""

import sys
from dataclasses import replace

import polars as pl

from lazynb.base.columns import Column

MOST_DIGITS = 38  # of a polars decimal


def wide_decimal_as_key(column: Column, whole: int, scale: int) -> Column:
    """The column in a type that keeps apart values with so many digits around their point."""
    if whole + scale <= sys.float_info.dig:
        return column
    if whole + scale > MOST_DIGITS:
        return replace(column, family="text", dtype=pl.String())
    spelled = f"decimal({MOST_DIGITS}, {scale})"
    return Column(column.name, spelled, "decimal", pl.Decimal(MOST_DIGITS, scale))
