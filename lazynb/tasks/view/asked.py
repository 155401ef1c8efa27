"""The rows that a view classifies, with their values under the training rows' aliases."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from lazynb.base.columns import NUMERIC, Column
from lazynb.base.sql_text import named, nested, select
from lazynb.bayes.kinds.sql_terms import SqlKey
from lazynb.engines.sql.table import SqlTable
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.request import Request

_MOST_DIGITS = 38


class AskedRows:
    """`own` passes the rows' columns on as c0, c1 and so on, and `values` reads the model's."""

    def __init__(
        self,
        rows: SqlTable,
        source: str,
        matched: Mapping[str, str],
        request: Request,
        is_calibrated: bool,
    ) -> None:
        self.dialect, self.source, self.names = rows.session.dialect, source, rows.names
        self.own = {f"c{at}": rows.reference(name) for at, name in enumerate(rows.names)}
        self.values: dict[str, str] = {}
        self.categories: dict[str, SqlKey] = {}  # by feature
        for alias, read in request.columns.items():
            if alias in request.keys or alias in request.inputs:
                column, name = read.column, matched[read.column.name]
                [given] = rows.columns([name], {}).values()
                is_category = read.form == "level" and alias not in request.keys
                self._check(given, column, is_exact=is_category and is_calibrated)
                self.values[alias] = self._value(
                    rows.reference(name), given, column, alias, request
                )
                if is_category:
                    self.categories[column.name] = self._key(alias, given, column)

    def select(self, further: Mapping[str, str]) -> str:
        """The rows, with further columns that may use their values."""
        sql = select(named(self.own | self.values), self.source)
        return select(["*", *named(further)], nested(sql, "given")) if further else sql

    def _check(self, given: Column, column: Column, is_exact: bool) -> None:
        # Under calibrate, the library drops the column of a row whose 2.5 is no integer.
        may_stray = (
            is_exact and not _is_long_key(given, column) and column.family in ("integer", "decimal")
        )
        may_stray &= given.family in ("float", "decimal") and given.dtype != column.dtype
        if (may_stray or not _fits(given, column)) and not self.dialect.is_loosely_typed:
            raise LazyNBError(
                f"Column {short_repr(given.name)} is {given.type} in the rows but {column.type} "
                "in the training table. Give sql() a view that casts it."
            )

    def _value(self, x: str, given: Column, column: Column, alias: str, request: Request) -> str:
        dialect = self.dialect
        if column.family == "list":
            return x
        if alias in request.numbers:
            stored = given if _fits(given, column) else column
            return dialect.guarded(x, replace(stored, is_forced=column.is_forced))
        if _is_long_key(given, column) and not dialect.is_loosely_typed:
            scale = getattr(column.dtype, "scale", 0)
            fits = f"abs({x}) < 1e{_MOST_DIGITS - 1 - scale} AND round({x}, {scale}) = {x}"
            return dialect.cast(f"CASE WHEN {fits} THEN {x} END", column.type)
        if column.family == "float" or (alias in request.keys and column.family != "text"):
            x = x if dialect.is_loosely_typed else dialect.cast(x, column.type)
        return dialect.level(x, column)

    def _key(self, x: str, given: Column, column: Column) -> SqlKey:
        """A category as a number or a text that is equal in both tables when the values are."""
        dialect = self.dialect
        if column.level_dtype == pl.String:
            return SqlKey(spelling=x)
        if column.family == "boolean":
            return SqlKey(f"CASE WHEN {x} THEN 1 WHEN NOT {x} THEN 0 END")
        if column.family == "time":
            return SqlKey(dialect.seconds.format(x))
        is_float = given.family == "float" and not (
            dialect.is_loosely_typed or _is_long_key(given, column)
        )
        if column.family == "float" or is_float:
            return SqlKey(f"CAST({x} AS {dialect.double})")
        # A double would lose digits. Adding 0 drops the padding of MySQL's ZEROFILL.
        scales = [c.dtype.scale for c in (given, column) if isinstance(c.dtype, pl.Decimal)]
        number = (
            dialect.cast(x, f"DECIMAL({_MOST_DIGITS}, {max(scales)})") if scales else f"{x} + 0"
        )
        return SqlKey(spelling=dialect.exact_text.format(number))


def _is_long_key(given: Column, column: Column) -> bool:
    """Whether the rows hold decimals that are read as floats only for want of a known precision."""
    is_decimal = given.family == "float" and re.search("(?i)numeric|decimal", given.type)
    return bool(is_decimal) and column.family == "decimal"


def _fits(given: Column, column: Column) -> bool:
    families = {given.family, column.family}
    is_alike = len(families) == 1 or given.type == column.type or families <= NUMERIC
    return is_alike or (given.family, column.family) == ("integer", "text")
