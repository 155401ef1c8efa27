"""What a call asks of an engine: which rows, grouped how, and which statistics of each feature.

Engines know the columns of a request only by aliases, so that no user's name needs care twice:
`label`, `k0`... for the groups, `fold`, `weight`, `time`, `x0`... for the features' inputs, and
`t0`... for the features that are computed from those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.options import Kind
from lazynb.stats.features import Feature, Form, Input, feature_of, input_aliases

# moments: count, mean and squared deviations     sums: count, total, positives and negatives
# levels: rows with each value                    words: occurrences of each word
# presence: rows that hold each word
Measure = Literal["moments", "sums", "levels", "words", "presence"]

MOST_CLASSES = 10_000
# Older rows weigh as much as rows of this many half-lives, so that no weight underflows to 0.
OLDEST_HALF_LIVES = 200.0
# Up to this many values of a column are counted by comparison, in the pass that groups by class.
_FEW_VALUES = 3


@dataclass(frozen=True, slots=True)
class FeatureSpec:
    """What to measure of one feature."""

    feature: Feature
    measure: Measure
    values: list[Any] | None = None  # the levels or words to count; None is all of them
    # When `values` restricts the counts, these say what else the engine must total.
    distinct: bool = True
    smoothing: float = 0.0  # of the sum over absent words

    @property
    def is_compared(self) -> bool:
        """Whether each value is counted by a comparison of its own."""
        is_few = self.values is not None and len(self.values) <= _FEW_VALUES
        return is_few and self.measure == "levels"

    @property
    def compared(self) -> list[Any]:
        """The values that are counted so."""
        return (self.values or []) if self.is_compared else []

    def matches(self, x: pl.Expr, value: Any) -> pl.Expr:
        """Whether the feature has one of those values."""
        return x == (
            value if type(value) is str else pl.lit(value, self.feature.output.level_dtype)
        )

    @property
    def is_grouped(self) -> bool:
        """Whether the counts come as a table of (stratum, value, count)."""
        return self.measure not in ("moments", "sums") and not self.is_compared

    @property
    def wants_distinct(self) -> bool:
        """Whether the feature's different values have to be counted beside the asked ones."""
        return self.values is not None and self.distinct


def specs_for(
    columns: Iterable[Column], kind: Kind, measure: Measure, values: list[Any] | None = None
) -> tuple[FeatureSpec, ...]:
    """The same measure of several columns as they stand."""
    return tuple(FeatureSpec(feature_of(column, kind), measure, values) for column in columns)


@dataclass(frozen=True)
class Split:
    """Deals the rows into folds: `by` a column's values, or into so many by each row's content.

    Only polars deals rows and leaves folds out. To a database, the column is one more key.
    """

    by: Column | int
    held_out: tuple[Any] | None = None  # one fold to leave out; without it, each is counted apart


@dataclass(frozen=True)
class Request:
    """Statistics for each stratum: one class of one group (and of one fold, under a split)."""

    target: Column
    specs: tuple[FeatureSpec, ...]
    by: tuple[Column, ...] = ()
    groups: tuple[list[Any], ...] | None = None  # the values asked for, of each `by` column
    weight: Column | None = None
    time: Column | None = None
    as_of: float = 0.0
    since: float | None = None  # only rows of a later time count
    half_life: float | None = None
    split: Split | None = None
    sample: int | None = None  # at most this many rows, chosen by their content
    head: int | None = None  # only the first rows
    also_read: tuple[Input, ...] = ()  # a row's content, even where no spec measures it

    def with_specs(self, *specs: FeatureSpec) -> Request:
        """Other statistics of the same rows, in the same folds and sample."""
        return replace(self, specs=specs, also_read=tuple(self.inputs.values()))

    @property
    def keys(self) -> list[str]:
        """The aliases that tell one group from another."""
        keys = [f"k{i}" for i in range(len(self.by))]
        return [*keys, "fold"] if self.split and self.split.held_out is None else keys

    @property
    def stratum(self) -> list[str]:
        """The aliases that tell one stratum from another."""
        return [*self.keys, "label"]

    @property
    def is_weighted(self) -> bool:
        """Whether rows differ in how much they count."""
        return self.weight is not None or self.half_life is not None

    @property
    def hashed_folds(self) -> int | None:
        """How many folds the rows' content deals them into."""
        return self.split.by if self.split and isinstance(self.split.by, int) else None

    @property
    def is_hashed(self) -> bool:
        """Whether a hash of its content decides where a row counts."""
        return self.hashed_folds is not None or self.sample is not None

    @cached_property
    def _sources(self) -> list[Input]:
        return [*self.also_read, *(source for s in self.specs for source in s.feature.inputs)]

    @cached_property
    def _aliases(self) -> dict[tuple[str, Form], str]:
        return input_aliases(self._sources)

    def alias_of(self, source: Input) -> str:
        """The alias of one of `inputs`."""
        return self._aliases[source.column.name, source.form]

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The features' inputs, by alias."""
        return {self.alias_of(source): source for source in self._sources}

    @cached_property
    def features(self) -> dict[str, FeatureSpec]:
        """The specs, by the alias of their features' values."""
        return {
            f"t{i}" if spec.feature.transform else self.alias_of(spec.feature.inputs[0]): spec
            for i, spec in enumerate(self.specs)
        }

    def measured_by(self, measure: Measure) -> list[str]:
        """The aliases of the features that have this measure."""
        return [alias for alias, spec in self.features.items() if spec.measure == measure]

    @property
    def grouped_aliases(self) -> list[str]:
        """The aliases of the categories whose counts come as a table."""
        return [a for a in self.measured_by("levels") if self.features[a].is_grouped]

    @property
    def distinct_aliases(self) -> list[str]:
        """The aliases of the categories whose different values must be counted."""
        return [a for a in self.measured_by("levels") if self.features[a].wants_distinct]

    @cached_property
    def levels(self) -> dict[str, Column]:
        """The columns that are read as categories, by alias."""
        keys = {f"k{i}": column for i, column in enumerate(self.by)}
        if self.split and isinstance(self.split.by, Column):
            keys["fold"] = self.split.by
        keys["label"] = self.target
        # Only a feature may lose a cell that cannot be read; here the whole row would go astray.
        keys = {a: replace(c, is_forced=False) if c.is_forced else c for a, c in keys.items()}
        return keys | self._read_as("level")

    @cached_property
    def numbers(self) -> dict[str, Column]:
        """The columns that are read as floats (times as seconds), by alias."""
        roles = {"weight": self.weight, "time": self.time}
        return {a: column for a, column in roles.items() if column} | self._read_as("number")

    @cached_property
    def texts(self) -> dict[str, Column]:
        """The columns that are read as text to split, by alias."""
        return self._read_as("text")

    @property
    def columns(self) -> dict[str, Input]:
        """All that is read, by alias."""
        levels = {alias: Input(column, "level") for alias, column in self.levels.items()}
        return levels | {a: Input(c, "number") for a, c in self.numbers.items()} | self.inputs

    def _read_as(self, form: Form) -> dict[str, Column]:
        return {alias: i.column for alias, i in self.inputs.items() if i.form == form}
