"""A feature: a name, the columns that it is made from, and how it is computed from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import polars as pl

from lazynb.base.arrays import Floats, Values
from lazynb.base.columns import INTEGER, Column
from lazynb.base.notices import Notices
from lazynb.base.options import Kind
from lazynb.base.values import to_levels, to_numbers, to_words
from lazynb.stats.calendar import CALENDAR_CODE, CalendarDialect

# How an engine reads a column: as categories, as floats (times as seconds), or as text to split.
Form = Literal["level", "number", "text"]
NUMBER = Column("number", "DOUBLE", "float", pl.Float64())


@dataclass(frozen=True, slots=True)
class Input:
    """A column, as an engine is to read it."""

    column: Column
    form: Form

    @property
    def dtype(self) -> pl.DataType:
        """Of the values that an engine reads."""
        if self.form == "number":
            return pl.Float64()
        return pl.List(pl.String) if self.column.family == "list" else self.column.level_dtype

    def encode(self, values: Values, notices: Notices) -> Any:
        """Values from anywhere in the same form."""
        if self.form == "level":
            return to_levels(values, self.column, notices)
        return (to_numbers if self.form == "number" else to_words)(values, self.column)


class SqlDialect(CalendarDialect, Protocol):
    """What the maths may ask of a database's dialect."""

    @property
    def double(self) -> str: ...
    @property
    def exact_text(self) -> str: ...
    @property
    def length(self) -> str: ...
    @property
    def byte_length(self) -> str: ...
    @property
    def same(self) -> str: ...
    @property
    def least(self) -> str: ...
    @property
    def bucket(self) -> str | None: ...
    @property
    def literal(self) -> Callable[[Any], str]: ...
    @property
    def has_variance(self) -> bool: ...
    @property
    def variance(self) -> str: ...
    def word(self, text: str) -> str: ...
    def value(self, value: Any, column: Column) -> str: ...
    def partitioned(self, keys: Iterable[str]) -> str: ...
    def above_underflow(self, number: str) -> str: ...


class Transform(Protocol):
    """Computes a feature from its inputs, alike in polars and in SQL."""

    @property
    def output(self) -> Column: ...
    def expression(self, *inputs: pl.Expr) -> pl.Expr: ...
    def sql(self, dialect: SqlDialect, *inputs: str) -> str: ...


@dataclass(frozen=True, slots=True)
class Feature:
    """Without a transform, it is its one input."""

    name: str
    kind: Kind
    inputs: tuple[Input, ...]
    transform: Transform | None = None

    @property
    def column(self) -> Column:
        """The column that a row gives it by."""
        return self.inputs[0].column

    @property
    def output(self) -> Column:
        """The type of its values."""
        if self.transform is not None:
            return self.transform.output
        return NUMBER if self.inputs[0].form == "number" else self.column

    @property
    def is_words(self) -> bool:
        """Whether it is a bag of words."""
        return self.inputs[0].form == "text"


def feature_of(column: Column, kind: Kind) -> Feature:
    """A column, used as this kind."""
    if kind == "calendar":
        return Feature(column.name, kind, (Input(column, "number"),), CALENDAR_CODE)
    is_text = column.family in ("text", "list")
    form: Form = "level" if kind == "categorical" else "text" if is_text else "number"
    return Feature(column.name, kind, (Input(column, form),))


def input_aliases(inputs: Iterable[Input]) -> dict[tuple[str, Form], str]:
    """`x0`, `x1` and so on, for each different column and form in turn."""
    different = dict.fromkeys((source.column.name, source.form) for source in inputs)
    return {key: f"x{position}" for position, key in enumerate(different)}


@dataclass(frozen=True, eq=False)
class Bins:
    """The number of edges that lie at or below a number; null for null."""

    edges: Floats
    output = INTEGER

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        [x] = inputs
        bins = x.bin_intervals(self.edges.tolist(), labels=False) if len(self.edges) else x * 0
        return bins.cast(pl.Int64)

    def sql(self, dialect: SqlDialect, *inputs: str) -> str:
        [x] = inputs
        if dialect.bucket is not None and len(self.edges):
            return dialect.bucket.format(x, ", ".join(map(dialect.literal, self.edges.tolist())))

        def search(first: int, last: int) -> str:
            if first == last:
                return str(first)
            middle = (first + last) // 2
            edge, above = dialect.literal(float(self.edges[middle])), search(middle + 1, last)
            return f"CASE WHEN {x} < {edge} THEN {search(first, middle)} ELSE {above} END"

        return f"CASE WHEN {x} IS NOT NULL THEN {search(0, len(self.edges))} END"
