"""What differs between the SQL of the four engines, as data. Templates take `str.format`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from lazynb.base.columns import Column, Family
from lazynb.base.missing import MISSING_MARKS
from lazynb.base.numbers import BOOLEAN_WORDS
from lazynb.base.words import DOTTED_I, FINAL_SIGMA
from lazynb.errors import LazyNBError, short_repr

LARGEST = "1.7976931348623157e308"
_BETWEEN = f"{{0}} BETWEEN -{LARGEST} AND {LARGEST}"
# Python has no date for 'infinity', nor for any other year.
_IN_CALENDAR = "CASE WHEN date_part('year', {0}) BETWEEN 1 AND 9999 THEN {0} END"
UNREADABLE = "lazynb cannot read the cell "


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Dialect:
    name: str
    double: str
    text: str
    seconds: str  # a time as seconds since 1970
    exact_text: str  # text that equals and sorts by its bytes, whatever the column's collation
    same: str  # equality in which null equals null, in a form that a join can hash
    hash: str  # of a list of values: an integer from 0 to 2**62
    words: str  # (text, pattern): what `explode` turns into the words of a text
    explode: str  # a select item that gives a row for each element
    explode_join: str = ""  # or, where there is no such item, a table to join
    pieces: str | None = None  # what `explode` turns into the runs between spaces
    lower: str | None = "lower({0})"  # None: `words` has lower-cased them
    row_id: str = "row_number() OVER ()"
    least: str = "least"
    finite: str = _BETWEEN
    count_if: str = "count(*) FILTER (WHERE {0})"
    materialized: str = "MATERIALIZED "
    placeholder: str | None = "${0}"  # None: values are written into the statement
    quote: str = '"'
    # Values of these families need more than a cast to be compared as categories.
    # {1} stands for `otherwise`.
    levels: Mapping[Family, str] = field(default_factory=dict)
    type_levels: Mapping[str, str] = field(default_factory=dict)  # the same, for single types
    refusal: str | None = None  # fails the statement, unless the cell is a mark for missing
    has_variance: bool = True
    is_loosely_typed: bool = False  # any column may hold text
    guard_is_cheap: bool = True  # against NaN: do it always, rather than after finding one
    underflow_raises: bool = False
    count_distinct_is_slow: bool = False  # beside a GROUP BY for each column

    def identifier(self, name: str) -> str:
        # Spark substitutes variables even inside quotes.
        if "\0" in name or (self.name == "spark" and "${" in name):
            raise LazyNBError(
                f"{self.name} SQL cannot spell the name {short_repr(name)}. Rename it."
            )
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

    def table_name(self, parts: Iterable[str]) -> str:
        """The name that `table_names` reads as these parts."""
        return ".".join(self.identifier(p) if "." in p or self.quote in p else p for p in parts)

    def literal(self, value: str | bool | int | float) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int):
            return f"({value})" if value < 0 else str(value)
        if isinstance(value, float):
            # With an exponent it is a double, not a decimal.
            digits = repr(float(value))
            digits += "" if "e" in digits else "e0"
            return f"({digits})" if digits[0] == "-" else digits
        if self.name == "spark" and re.search(r"['\\$\x00-\x1f]", value):
            return f"CAST(X'{value.encode().hex()}' AS STRING)"
        quoted = _quoted(value)
        if self.name == "postgresql" and "\\" in value:
            return "E" + quoted.replace("\\", "\\\\")
        nul = "char(0)" if self.name == "sqlite" else "chr(0)"
        return "(" + quoted.replace("\0", f"' || {nul} || '") + ")" if "\0" in value else quoted

    def number(self, x: str, column: Column) -> str:
        """A column as a double, which may be NaN or infinite."""
        if column.family == "time":
            return self.seconds.format(x)
        if column.family == "boolean":
            x = f"CAST({self.level(x, column)} AS INTEGER)"
        elif self.is_loosely_typed or column.type.upper() == self.double:
            return x
        return f"CAST({x} AS {self.double})"

    def guarded(self, x: str, column: Column) -> str:
        """A column as a double, with null in place of NaN or an infinity."""
        number = self.number(x, column)
        value = f"CAST({number} AS REAL)" if self.is_loosely_typed else number
        return f"CASE WHEN {self.finite.format(number)} THEN {value} {self.otherwise(x, column)}END"

    def otherwise(self, x: str, column: Column) -> str:
        """The ELSE of a CASE that reads a cell, for one that is not of its column's type."""
        if self.refusal is None or column.is_forced:
            return ""
        return f"ELSE {self.refusal.format(x)} "

    def above_underflow(self, number: str) -> str:
        """A number that can be multiplied by another without raising."""
        return (
            f"CASE WHEN abs({number}) < 1e-100 THEN 0 ELSE {number} END"
            if self.underflow_raises
            else number
        )

    def level(self, x: str, column: Column) -> str:
        """A column as categories."""
        if column.family == "text":
            x = self.type_levels.get(column.type, "{0}").format(x)
            text = f"CAST({x} AS {self.text})"
            if column.ignores == "case":
                return self.lowered(text)
            return self.exact_text.format(f"rtrim({text})" if column.ignores else x)
        if column.family == "float":
            return self.guarded(x, column)
        return self.levels.get(column.family, "{0}").format(x, self.otherwise(x, column))

    def lowered(self, text: str) -> str:
        """The SQL form of `words.lowered`."""
        if self.lower is None:
            return text
        lower = self.lower.format("replace({}, '{}', '{}')".format(text, *DOTTED_I))
        return self.exact_text.format("replace({}, '{}', '{}')".format(lower, *FINAL_SIGMA))

    def level_type(self, column: Column) -> str:
        if column.family in ("text", "list") or self.is_loosely_typed:
            return self.text
        return self.double if column.family == "float" else column.type


class Parameters:
    """Collects the values of one statement, bound where the connection can bind them."""

    def __init__(self, dialect: Dialect, inline: bool) -> None:
        self._dialect = dialect
        self._placeholder = None if inline else dialect.placeholder
        self.values: list[Any] = []

    def __call__(self, value: Any, column: Column | None = None) -> str:
        if column is not None and isinstance(value, date | Decimal):
            text = format(value, "f") if isinstance(value, Decimal) else str(value)
            return f"CAST({self(text)} AS {column.type})"
        if self._dialect.name == "postgresql" and isinstance(value, str) and "\0" in value:
            return "NULL"  # no text in PostgreSQL holds one
        if self._placeholder is None:
            return self._dialect.literal(value)
        self.values.append(value)
        return self._placeholder.format(len(self.values))


DUCKDB = Dialect(
    "duckdb",
    double="DOUBLE",
    text="VARCHAR",
    seconds="epoch({0})",
    exact_text='CAST({0} AS VARCHAR) COLLATE "C"',
    same="{0} IS NOT DISTINCT FROM {1}",
    hash="CAST(hash({0}) >> 2 AS BIGINT)",
    words="regexp_extract_all({0}, {1})",
    explode="unnest({0})",
    pieces="string_split({0}, ' ')",
    # BETWEEN would trust Parquet statistics, which ignore NaN.
    finite="isfinite({0})",
    count_if="count_if({0})",
    levels={"time": _IN_CALENDAR},
)
POSTGRESQL = Dialect(
    "postgresql",
    double="DOUBLE PRECISION",
    text="TEXT",
    seconds="date_part('epoch', {0})",
    exact_text='CAST({0} AS TEXT) COLLATE "C"',
    same="ARRAY[{0}] = ARRAY[{1}]",
    hash="(hash_record_extended(ROW({0}), 0) & 4611686018427387903)",
    words="regexp_matches({0}, {1}, 'g')",
    explode="unnest({0})",
    pieces="string_to_array({0}, ' ')",
    # Zero times NaN or an infinity is NaN.
    levels={"decimal": "CASE WHEN {0} * 0 = 0 THEN {0} END", "time": _IN_CALENDAR},
    type_levels={
        "inet": "abbrev(CAST({0} AS INET))",  # as text, an address would gain /32
        "numeric": "trim_scale(nullif({0}, 'NaN'))",  # too long for a decimal
    },
    guard_is_cheap=False,
    underflow_raises=True,
    count_distinct_is_slow=True,
)


def _is_among(words: Iterable[str]) -> str:
    """SQLite's test that a cell is one of these words, but for case and outer spaces."""
    listed = ", ".join(map(_quoted, sorted(words)))
    return f"lower(trim({{0}}, char(9, 10, 13, 32, 160))) IN ({listed})"


SQLITE_MISSING = _is_among(MISSING_MARKS | {"inf", "-inf"})
SQLITE = Dialect(
    "sqlite",
    double="REAL",
    text="TEXT",
    seconds=(
        # julianday() would also take '2024' or '12:30' for a day.
        "CASE WHEN typeof({0}) <> 'text' THEN {0} WHEN {0} GLOB '????-*' OR {0} GLOB '24?????*' "
        "THEN round((julianday({0}) - 2440587.5) * 86400, 3) END"
    ),
    exact_text="CAST({0} AS TEXT) COLLATE BINARY",
    same="{0} IS {1}",
    hash="lazynb_hash({0})",
    words="lazynb_words({0})",
    explode="element.value",
    explode_join=", json_each({0}) AS element",
    lower=None,
    least="min",
    placeholder=":p{0}",
    levels={
        "integer": "CASE WHEN typeof({0}) = 'integer' THEN {0} {1}END",
        "boolean": (
            "CASE WHEN {0} IN (0, 1) THEN CAST({0} AS INTEGER) "
            f"WHEN {_is_among(word for word, is_true in BOOLEAN_WORDS.items() if is_true)} THEN 1 "
            f"WHEN {_is_among(BOOLEAN_WORDS)} THEN 0 {{1}}END"
        ),
        "time": f"CASE WHEN NOT {SQLITE_MISSING} THEN CAST({{0}} AS TEXT) END",
    },
    # A SELECT cannot raise in SQLite, but a bad JSON path fails it, and the error quotes the path.
    refusal=(
        f"CASE WHEN NOT {SQLITE_MISSING} THEN json_extract('0', '{UNREADABLE}' || quote({{0}})) END"
    ),
    has_variance=False,
    is_loosely_typed=True,
    guard_is_cheap=False,
)
SPARK = Dialect(
    "spark",
    double="DOUBLE",
    text="STRING",
    seconds=(
        "CASE WHEN typeof({0}) = 'timestamp' THEN unix_micros(CAST({0} AS TIMESTAMP)) / 1e6 "
        "ELSE unix_date(CAST({0} AS DATE)) * 86400e0 + hour({0}) * 3600 + minute({0}) * 60 "
        "+ extract(SECOND FROM CAST({0} AS TIMESTAMP_NTZ)) END"
    ),
    exact_text="CAST({0} AS STRING)",
    same="{0} <=> {1}",
    hash="shiftrightunsigned(xxhash64({0}), 2)",
    words="regexp_extract_all({0}, {1}, 0)",
    explode="explode({0})",
    pieces="split({0}, ' ')",
    count_if="count_if({0})",
    row_id="monotonically_increasing_id()",
    materialized="",
    placeholder=None,
    quote="`",
    levels={"time": _IN_CALENDAR},
    count_distinct_is_slow=True,
)
