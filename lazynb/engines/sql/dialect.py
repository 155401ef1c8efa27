"""What differs between the SQL of one database and another, as data."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

from lazynb.base.columns import Column, Family
from lazynb.base.sql_text import window
from lazynb.base.words import DOTTED_I, FINAL_SIGMA
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.calendar import FIRST_SECOND

LARGEST = "1.7976931348623157e308"
_SMALLEST_FACTOR = "1e-100"
_BETWEEN = f"{{0}} BETWEEN -{LARGEST} AND {LARGEST}"
# Python has no date for 'infinity', nor for any other year.
IN_CALENDAR = "CASE WHEN date_part('year', {0}) BETWEEN 1 AND 9999 THEN {0} END"


def text_literal(text: str, nul: str = "chr(0)") -> str:
    """A text in standard SQL. `nul` is an expression for the character that quotes cannot hold."""
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", f"' || {nul} || '") + ")" if "\0" in text else quoted


@dataclass(frozen=True)
class Lists:
    """How a database works on lists within one row."""

    of: str  # (elements)
    each: str  # (list, name, expression): the expression of each element, known by that name
    element: str  # (list, place from 1)
    places: str  # (list): the numbers from 1 to its length
    aggregate: str  # ("min", "max" or "sum", list): it skips nulls
    collect: str  # (value, order): an aggregate that gives a list, nulls included
    index: str  # (FROM item of `entry` and `amounts`): a SELECT of one value, `entries`
    find: str  # (list of entries, that value): the amounts of each, found by hashing
    index_is_joined: bool = False  # since a lambda can hold no subquery


@dataclass(frozen=True)
class Dialect:
    """How a database spells things, and what it is good at. Templates take `str.format`."""

    name: str
    seconds: str  # a time as seconds since 1970
    exact_text: str  # text that equals and sorts by its bytes, whatever the column's collation
    same: str  # equality in which null equals null, in a form that a join can hash
    hash: str | None  # of a list of values: an integer from 0 to 2**62
    words: str  # (text, pattern): what `explode` turns into the words of a text
    now: str  # in seconds since 1970, when the statement runs
    utc_offset: str  # in seconds, of the session's time zone
    explode: str = "unnest({0})"  # a select item that gives a row for each element
    explode_join: str = ""  # or, where there is no such item, a table to join
    pieces: str | None = None  # what `explode` turns into the runs between spaces
    long_texts_are_slow: bool = False  # in `words`, which is then only ever given `pieces`
    # Of seconds since 1970, in UTC: the whole hours since the year 1 began, and the month from 1.
    hours: str = f"CAST(floor({{0}} / 3600) AS BIGINT) + {-FIRST_SECOND // 3600}"
    month: str = "date_part('month', DATE '1970-01-01' + CAST(floor({0} / 86400) AS INTEGER))"
    double: str = "DOUBLE"
    text: str = "TEXT"
    type_name: Callable[[str], str] = str  # how a CAST spells a column's type, or a standard one
    lower: str | None = "lower({0})"  # None: `words` has lower-cased them
    byte_length: str = "octet_length({0})"  # of a text
    length: str = "length({0})"  # in characters
    sort_key: str = "{0}"  # what keeps values apart when they are grouped by sorting
    # Texts and integers as one value, where that is quicker to group by. Any column of the
    # group's rows may then be selected.
    one_key: str | None = None
    join_key: str = "{0}"  # a text in a form that a join can index
    row_id: str = "row_number() OVER ()"
    remainder: str = "%"
    least: str = "least"
    bucket: str | None = None  # (number, list of edges): how many edges lie at or below the number
    finite: str | None = _BETWEEN  # None: it has no NaN and no infinity
    count_if: str = "count(*) FILTER (WHERE {0})"
    variance: str = "var_pop({0})"
    nullable: str = "{0}"  # a value that an outer join can make null
    view_ending: str = ""
    materialized: str = "MATERIALIZED "
    placeholder: str = "${0}"
    quote: str = '"'
    never_in_names: tuple[str, ...] = ("\0",)
    text_literal: Callable[[str], str] = text_literal
    text_holds_nul: bool = True
    times_take_offsets: bool = True  # otherwise a time with a zone is written in UTC
    # By type: what makes a cell an ordinary value of its family, before anything else is done.
    readers: Mapping[str, str] = field(default_factory=dict)
    # Values of these families need more than a cast to be compared as categories.
    # {1} stands for `otherwise`.
    levels: Mapping[Family, str] = field(default_factory=lambda: {"time": IN_CALENDAR})
    type_levels: Mapping[str, str] = field(default_factory=dict)  # the same, for single types
    refusal: str | None = None  # fails the statement, unless the cell is a mark for missing
    # By type of text: a literal that a cell equals only byte for byte, with no cast of the cell.
    exact_literals: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    has_variance: bool = True
    is_loosely_typed: bool = False  # any column may hold text
    guard_is_cheap: bool = True  # against NaN: do it always, rather than after finding one
    filters_are_cheap: bool = False  # it tests for null faster than it calls an aggregate
    # A sample is taken at scattered places among the sorted rows, not by each row's own hash.
    samples_by_rank: bool = False
    most_count_tables: float = math.inf  # that are quicker to plan with a part for each
    window_extremes_are_quadratic: bool = False  # it takes min and max anew for each row
    underflow_raises: bool = False
    count_distinct_is_slow: bool = False  # beside a GROUP BY for each column
    grouping_sets_are_fast: bool = False  # to plan and to run, beside several count(DISTINCT)
    escapes_in_names: bool = False  # a backslash does
    unions_need_casts: bool = False  # even between integers
    words_need_python: bool = False
    repeats_named_tables: bool = False  # it computes a table of a WITH clause anew for each use
    # The ways in which a view can score only the rows that pass a filter.
    lists: Lists | None = None
    subqueries_of_rows: Literal["lateral", "scalar"] | None = None  # if it runs them row by row
    has_jsonb: bool = False

    def identifier(self, name: str) -> str:
        """A name in quotes."""
        if any(part in name for part in self.never_in_names):
            shown = short_repr(name)
            raise LazyNBError(f"{self.name} SQL cannot spell the name {shown}. Rename it.")
        name = name.replace("\\", "\\\\") if self.escapes_in_names else name
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def table_names(self, name: str) -> list[str]:
        """The ways to read a table's name, best first: as `schema.table`, and as one name."""
        q = self.quote
        part = f"{q}(?:[^{q}]|{q}{q})+{q}|[^.{q}]+"
        readings = [self.identifier(name)]
        if re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", name):
            parts = (p[1:-1].replace(q * 2, q) if p[0] == q else p for p in re.findall(part, name))
            readings.insert(0, ".".join(map(self.identifier, parts)))
        return list(dict.fromkeys(readings))

    def grouping(self, columns: Mapping[str, Column]) -> list[str]:
        """What to group by, to keep these categories' values apart."""
        # As text, two floats could be the same.
        joined = [x for x, c in columns.items() if c.family in ("text", "integer", "boolean")]
        if self.one_key is None or len(joined) < 2:
            return [*columns]
        return [self.one_key.format(", ".join(joined)), *(x for x in columns if x not in joined)]

    def table_name(self, parts: Iterable[str]) -> str:
        """The name that `table_names` reads as these parts."""
        return ".".join(self.identifier(p) if "." in p or self.quote in p else p for p in parts)

    def literal(self, value: str | bool | int | float) -> str:
        """A value written into a statement."""
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int):
            return f"({value})" if value < 0 else str(value)
        if isinstance(value, float):
            # With an exponent it is a double, not a decimal.
            digits = repr(float(value))
            digits += "" if "e" in digits else "e0"
            return f"({digits})" if digits[0] == "-" else digits
        return self.text_literal(value)

    def word(self, text: str) -> str:
        """A text written into a statement, of the same type as the levels of a text column."""
        return self.exact_text.format(self.text_literal(text))

    def value(self, value: Any, column: Column) -> str:
        """One of a column's levels, written into a statement."""
        return Parameters(self, inline=True)(value, column)

    def cast(self, x: str, type_name: str) -> str:
        """A value as a column's type, or as a standard one such as BIGINT."""
        return f"CAST({x} AS {self.type_name(type_name)})"

    def partitioned(self, keys: Iterable[str]) -> str:
        """A window over the rows that share these keys."""
        return window(map(self.sort_key.format, keys))

    def extreme(
        self, name: Literal["min", "max"], x: str, keys: Iterable[str], over: str = ""
    ) -> str:
        """Of a number, among the rows that share the keys. `over` may name their window."""
        if not self.window_extremes_are_quadratic:
            return f"{name}({x}) {over or self.partitioned(keys)}"
        order = f"{'-' if name == 'min' else ''}{x} DESC"  # which puts nulls last
        return f"first_value({x}) {self.partitioned(keys).removesuffix(')')} ORDER BY {order})"

    def read(self, x: str, column: Column) -> str:
        """A cell as an ordinary value of its family."""
        return self.readers.get(column.type, "{0}").format(x)

    def number(self, x: str, column: Column) -> str:
        """A column as a double, which may be NaN or infinite."""
        if column.family == "boolean":
            return f"CAST({self.cast(self.level(x, column), 'INTEGER')} AS {self.double})"
        x = self.read(x, column)
        if column.family == "time":
            return self.seconds.format(x)
        if self.is_loosely_typed or column.type.upper() == self.double:
            return x
        return f"CAST({x} AS {self.double})"

    def guarded(self, x: str, column: Column) -> str:
        """A column as a double, with null in place of NaN or an infinity."""
        number = self.number(x, column)
        if self.finite is None:
            return number
        value = f"CAST({number} AS REAL)" if self.is_loosely_typed else number
        return f"CASE WHEN {self.finite.format(number)} THEN {value} {self.otherwise(x, column)}END"

    def otherwise(self, x: str, column: Column) -> str:
        """The ELSE of a CASE that reads a cell, for one that is not of its column's type."""
        return f"ELSE {self.refusal.format(x)} " if self.refusal and not column.is_forced else ""

    def above_underflow(self, number: str) -> str:
        """A number that can be multiplied by another without raising."""
        flushed = f"CASE WHEN abs({number}) < {_SMALLEST_FACTOR} THEN 0 ELSE {number} END"
        return flushed if self.underflow_raises else number

    def level(self, x: str, column: Column) -> str:
        """A column as categories."""
        if column.family == "float":
            return self.levels.get("float", "{0}").format(self.guarded(x, column))
        x = self.read(x, column)
        if column.family == "text":
            x = self.type_levels.get(column.type, "{0}").format(x)
            text = f"CAST({x} AS {self.text})"
            if column.ignores == "case":
                return self.lowered(text)
            return self.exact_text.format(f"rtrim({text})" if column.ignores else x)
        return self.levels.get(column.family, "{0}").format(x, self.otherwise(x, column))

    def lowered(self, text: str) -> str:
        """The SQL form of `words.lowered`."""
        if self.lower is None:
            return text
        replaced, spelled = "replace({}, {}, {})".format, self.text_literal
        lower = self.lower.format(replaced(text, *map(spelled, DOTTED_I)))
        return self.exact_text.format(replaced(lower, *map(spelled, FINAL_SIGMA)))

    def level_type(self, column: Column) -> str:
        """The SQL type of what `level` gives."""
        if column.family in ("text", "list") or self.is_loosely_typed:
            return self.text
        return self.double if column.family == "float" else self.type_name(column.type)


class Parameters:
    """Collects the values of one statement, bound where the connection can bind them."""

    def __init__(self, dialect: Dialect, inline: bool) -> None:
        self._dialect, self._inline = dialect, inline
        self.values: list[Any] = []

    def __call__(self, value: Any, column: Column | None = None) -> str:
        dialect = self._dialect
        if column is not None and isinstance(value, date | Decimal):
            if isinstance(value, datetime) and value.tzinfo and not dialect.times_take_offsets:
                value = value.astimezone(UTC).replace(tzinfo=None)
            text = format(value, "f") if isinstance(value, Decimal) else str(value)
            return dialect.cast(self(text), column.type)
        if not dialect.text_holds_nul and isinstance(value, str) and "\0" in value:
            return "NULL"
        if self._inline:
            return dialect.literal(value)
        self.values.append(value)
        return dialect.placeholder.format(len(self.values))
