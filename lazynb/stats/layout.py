"""Which columns of a table a model uses, and for what."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from lazynb.base.columns import Column, Names
from lazynb.base.options import Options
from lazynb.errors import LazyNBError
from lazynb.stats.features import Feature
from lazynb.stats.request import FeatureSpec, Request

# Numeric columns of these kinds share one total, so all of them are read if one is.
POOLED_KINDS = ("multinomial", "complement")
# Why a column is left out. Snapshots store it, and `positions` knows the column by it.
IDENTIFIER = "an identifier: nearly every row has its own value; name it in kinds to use it"


@dataclass(frozen=True)
class Layout:
    """The use of each column, as the table and the options now are."""

    names: Names  # of all the table's columns
    target: Column
    features: tuple[Feature, ...]
    left_out: dict[str, str]  # why
    by: tuple[Column, ...] = ()
    weight: Column | None = None
    time: Column | None = None
    fold: Column | None = None

    @property
    def asked_columns(self) -> list[Column]:
        """The columns that a query may give."""
        return [*(feature.column for feature in self.features), *self.by]

    @property
    def identifiers(self) -> list[str]:
        """The columns that are left out because nearly every row has its own value."""
        return [name for name, why in self.left_out.items() if why == IDENTIFIER]

    @property
    def positions(self) -> list[str]:
        """The columns of a row without names."""
        names = [feature.column.name for feature in self.features]
        # An identifier keeps its place, or a row's length would change as the table grows.
        if identifiers := self.identifiers:
            placed = {*names, *identifiers}
            names = [name for name in self.names if name in placed]
        return [*names, *(column.name for column in self.by)]

    def narrowed(self, asked: Collection[str], options: Options) -> Layout:
        """With only the features that an answer about the `asked` columns depends on."""
        if options.learns_bins:
            return self
        numbers = (f for f in self.features if f.name in asked and not f.is_words)
        pools = {f.kind for f in numbers}.intersection(POOLED_KINDS)
        kept = (f for f in self.features if f.name in asked or (f.kind in pools and not f.is_words))
        return replace(self, features=tuple(kept))

    def request(self, options: Options, specs: Collection[FeatureSpec] = ()) -> Request:
        """For these statistics of the rows that count."""
        for feature in self.features:
            if feature.column.problem:
                raise LazyNBError(feature.column.problem)
        return Request(
            self.target,
            tuple(specs),
            self.by,
            weight=self.weight,
            time=self.time,
            as_of=self._now() if options.as_of is None else options.as_of,
            half_life=options.half_life,
        )

    def _now(self) -> float:
        if self.time is None or self.time.family != "time":
            return time.time()
        zoned = isinstance(self.time.dtype, pl.Datetime) and self.time.dtype.time_zone
        # Times without a zone may be UTC or local; either way the newest rows must count.
        return time.time() + (0 if zoned else max(time.localtime().tm_gmtoff, 0))
