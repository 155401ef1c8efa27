"""Matches the rows to classify with the table's columns, and converts their values."""

import numpy as np
import polars as pl

from lazynb.base.arrays import Index, Values, as_list
from lazynb.base.columns import Column, numbered_names
from lazynb.base.notices import Notices
from lazynb.base.values import to_level, to_levels, to_number
from lazynb.bayes.encoded import EncodedRows
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.sources.rows import Rows
from lazynb.stats.layout import Layout


def match_columns(rows: Rows, layout: Layout, notices: Notices) -> dict[str, str]:
    """For each column of the table that the rows hold, what they call it.

    In one row, a name that is no column is an error. A table of rows may have other columns.
    """
    if rows.is_positional:
        expected = layout.positions
        if len(rows.names) != len(expected):
            raise LazyNBError(
                f"Each row has {len(rows.names)} values, but the model takes {len(expected)}: "
                f"{comma_list(expected)}. Give them in that order, or give named columns."
            )
        return dict(zip(expected, rows.names, strict=True))
    matched = layout.names.pair(rows.names)
    if rows.is_single:
        for name in rows.names if len(matched) < len(rows.names) else ():
            layout.names.require(name, "in the query")
    elif rows.names or rows.length:
        notices.absent = [f.name for f in layout.features if f.name not in matched]
        if layout.features and len(notices.absent) == len(layout.features):
            raise LazyNBError(
                f"The rows have none of the model's columns. They have {comma_list(rows.names)}; "
                f"the model uses {comma_list(notices.absent)}."
            )
        if notices.absent and rows.names == numbered_names(len(rows.names)):
            raise LazyNBError(
                f"The rows have no header and fewer columns than the table, so it is unclear "
                "which they lack. Give their names with header, out of "
                f"{comma_list(layout.names)}."
            )
    return matched


def require_keys(matched: dict[str, str], layout: Layout) -> None:
    """Raise if the rows lack a column that tells their group."""
    if layout.by and (lacking := [c.name for c in layout.by if c.name not in matched]):
        raise LazyNBError(f"The model is by group, so each row needs {comma_list(lacking)}.")


def encode_rows(
    rows: Rows, matched: dict[str, str], layout: Layout, notices: Notices
) -> EncodedRows:
    """The rows' values, each in the form that its feature takes."""
    require_keys(matched, layout)
    asked, row = {}, rows.row
    for feature in layout.features:
        [source] = feature.inputs
        name = matched.get(source.column.name)
        if name is None:
            values = [None] if rows.length == 1 else pl.repeat(None, rows.length, eager=True)
        elif row is not None and source.form != "text":  # a snapshot's answer is mostly this
            value, column = row[name], source.column
            is_level = source.form == "level"
            value = to_level(value, column, notices) if is_level else to_number(value, column)
            asked[feature.name] = [value]
            continue
        else:
            values = rows.values(name, source.column, numeric=source.form == "number")
        asked[feature.name] = source.encode(values, notices)
    keys = [read_levels(rows, matched[column.name], column) for column in layout.by]
    absent = {name: np.ones(rows.length, bool) for name in asked.keys() - matched.keys()}
    absent |= {name: rows.absent[given] for name, given in matched.items() if given in rows.absent}
    for name in notices.unseen.keys() & asked.keys() & matched.keys():
        [source] = next(f for f in layout.features if f.name == name).inputs
        if source.form == "level":
            strays = _strays(
                rows.values(matched[name], source.column, numeric=False), source.column
            )
            if strays.any():
                absent[name] = strays | absent.get(name, False)
    return EncodedRows(rows.length, asked, keys, notices, absent)


def _strays(values: Values, column: Column) -> np.ndarray:
    """Which values the column's type cannot hold. They become null, which they do not mean."""

    def is_stray(value: object) -> bool:
        notices = Notices()
        to_level(value, column, notices)
        return bool(notices.unseen)

    if isinstance(values, list) or values.dtype == pl.Object:
        return np.array([*map(is_stray, values)], np.bool_)
    if column.level_dtype == pl.String:
        return np.zeros(len(values), np.bool_)
    known = values.drop_nulls().unique()
    return np.array([*map(is_stray, as_list(known)), False])[Index(known).find(values)]


def read_levels(rows: Rows, name: str, column: Column) -> Values:
    """Group keys or labels, which unlike a feature's values cannot be skipped."""
    notices = Notices()
    levels = to_levels(rows.values(name, column, numeric=False), column, notices)
    if notices.unseen:
        raise LazyNBError(
            f"Column {short_repr(column.name)} is {column.type}, which cannot hold "
            f"{short_repr(notices.unseen[column.name])}."
        )
    return levels
