"""What a call asks of an engine: which rows, grouped how, and which statistics of each column.

Engines know the columns of a request only by aliases, so that no user's name needs care twice:
`label`, `k0`... for the groups, `fold`, `weight`, `time`, and `x0`... for the features.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from lazynb.base.arrays import Floats
from lazynb.base.columns import Column

# moments: count, mean and squared deviations     sums: count, total, positives and negatives
# levels: rows with each value                    bins: rows in each interval
# words: occurrences of each word                 presence: rows that hold each word
Measure = Literal["moments", "sums", "levels", "bins", "words", "presence"]

MOST_CLASSES = 10_000
# Older rows weigh as much as rows of this many half-lives, so that no weight underflows to 0.
OLDEST_HALF_LIVES = 200.0
# Up to this many values of a column are counted by comparison, in the pass that groups by class.
FEW_VALUES = 3


@dataclass(frozen=True, slots=True)
class FeatureRequest:
    column: Column
    measure: Measure
    values: list[Any] | None = None  # the levels or words to count; None is all of them
    edges: Floats | None = None  # where each bin but the first starts; None: a bin a number
    # When `values` restricts the counts, these say what else the engine must total.
    distinct: bool = True
    smoothing: float = 0.0  # of the sum over absent words

    @property
    def is_numeric(self) -> bool:
        return self.measure in ("moments", "sums", "bins")

    @property
    def is_text(self) -> bool:
        return self.measure in ("words", "presence")

    @property
    def is_compared(self) -> bool:
        return (
            self.measure == "levels"
            and self.values is not None
            and (len(self.values) <= FEW_VALUES)
        )

    @property
    def is_grouped(self) -> bool:
        """Whether the counts come as a table of (stratum, value, count)."""
        return self.measure not in ("moments", "sums") and not self.is_compared

    @property
    def wants_distinct(self) -> bool:
        return self.values is not None and self.distinct


@dataclass(frozen=True)
class Request:
    """Statistics for each stratum: one class of one group (and of one fold, if there are folds)."""

    target: Column
    needs: tuple[FeatureRequest, ...]
    by: tuple[Column, ...] = ()
    groups: tuple[list[Any], ...] | None = None  # the values asked for, of each `by` column
    weight: Column | None = None
    time: Column | None = None
    as_of: float = 0.0
    half_life: float | None = None
    folds: int | Column | None = None
    held_out: tuple[Any] | None = None  # leave this fold out and do not group by fold
    sample: int | None = None  # at most this many rows, chosen by their content
    head: int | None = None  # only the first rows

    @property
    def keys(self) -> list[str]:
        keys = [f"k{i}" for i in range(len(self.by))]
        return [*keys, "fold"] if self.folds is not None and self.held_out is None else keys

    @property
    def stratum(self) -> list[str]:
        return [*self.keys, "label"]

    @cached_property
    def features(self) -> dict[str, FeatureRequest]:
        return {f"x{i}": need for i, need in enumerate(self.needs)}

    @property
    def is_weighted(self) -> bool:
        return self.weight is not None or self.half_life is not None

    @property
    def is_shuffled(self) -> bool:
        return isinstance(self.folds, int) or self.sample is not None

    @cached_property
    def levels(self) -> dict[str, Column]:
        """The columns that are read as categories, by alias."""
        levels = {f"k{i}": column for i, column in enumerate(self.by)}
        if isinstance(self.folds, Column):
            levels["fold"] = self.folds
        levels["label"] = self.target
        # Only a feature may lose a stratum that cannot be read; here the whole row would go astray.
        levels = {a: replace(c, is_forced=False) if c.is_forced else c for a, c in levels.items()}
        features = self.features.items()
        return levels | {alias: need.column for alias, need in features if need.measure == "levels"}

    @cached_property
    def numbers(self) -> dict[str, Column]:
        """The columns that are read as floats (times as seconds), by alias."""
        roles = {"weight": self.weight, "time": self.time}
        features = {alias: need.column for alias, need in self.features.items() if need.is_numeric}
        return {alias: column for alias, column in roles.items() if column} | features

    @cached_property
    def texts(self) -> dict[str, Column]:
        return {alias: need.column for alias, need in self.features.items() if need.is_text}

    @property
    def distinct_aliases(self) -> list[str]:
        """The columns whose different values must be counted beside the asked ones."""
        return [a for a, need in self.features.items() if need.wants_distinct and not need.is_text]

    def needing(self, *needs: FeatureRequest) -> "Request":
        return replace(self, needs=needs)
