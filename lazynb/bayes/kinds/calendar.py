"""Dates and times, as three categories: the weekday, the month and the hour."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence, Likelihood, Settings, Terms
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.lookup import UNKNOWN
from lazynb.bayes.kinds.sql_terms import (
    SqlContext,
    SqlKey,
    SqlLookup,
    SqlTerms,
    smoothed_share,
)
from lazynb.stats.calendar import HOUR, PARTS, DatePart, date_parts, parts_of_codes
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid
from lazynb.stats.request import Measure
from lazynb.stats.statistics import Counts


class _Parts(Categorical):
    """Each part of each calendar feature as a feature of its own, asked by its number."""

    def slots(self, position: int, asked: Any, group: Indices | None) -> Indices:
        if group is not None:
            return self.lookup.find(position, pl.Series(asked), group)
        levels = PARTS[position % len(PARTS)].levels
        of_level = self.lookup.find(position, [*range(len(levels)), None], None)
        return of_level.take(np.asarray(asked))

    def all_slots(self, encoded: EncodedRows) -> list[Indices]:
        # Every new month starts unseen, which is no mistake to warn of.
        return [self.slots(i, encoded.asked[n], encoded.group) for i, n in enumerate(self.names)]


def _sql_terms(feature: Feature, sql: SqlContext) -> SqlTerms:
    x = sql.aliases[feature.name]
    keys = ((SqlKey(part.sql(sql.dialect, x)), len(part.levels)) for part in PARTS)
    return SqlTerms(lookups=[SqlLookup(smoothed_share, key, levels) for key, levels in keys])


class Calendar(Likelihood):
    """The sum of the parts' log terms. A date's hour has one value, and so the term 0."""

    measure: ClassVar[Measure] = "levels"
    sql_terms = _sql_terms

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        parts = [replace(f, name=f"{f.name} {part.name}") for f in features for part in PARTS]
        tables = [table for name in self.names for table in _by_part(grid.statistics.counts[name])]
        counts = {part.name: table for part, table in zip(parts, tables, strict=True)}
        self.parts: Categorical = _Parts(parts, grid.with_counts(counts), settings)

    def parts_of(self, position: int) -> list[tuple[int, DatePart]]:
        """A feature's parts and their positions in `parts`, without an hour that is always 0."""
        found = list(enumerate(PARTS, position * len(PARTS)))
        hours = self.parts.grid.statistics.counts[self.parts.names[found[-1][0]]].values
        return [(at, part) for at, part in found if part is not HOUR or any(hours)]

    def terms(self, encoded: EncodedRows) -> Terms:
        numbers = (row for name in self.names for row in _parts_asked(encoded.asked[name]))
        asked = dict(zip(self.parts.names, numbers, strict=True))
        of_parts = self.parts.terms(replace(encoded, asked=asked))

        def of_range(rows: slice) -> Floats:
            terms = of_parts(rows)
            summed: Floats = terms[:, 0::3] + terms[:, 1::3] + terms[:, 2::3]
            return summed

        return of_range

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        numbers = _parts_asked(asked)
        if numbers[0, 0] < 0:
            return Evidence(note=MISSING)
        said, statistics = [], {}
        for (at, part), number in zip(self.parts_of(position), numbers, strict=False):
            said.append(part.levels[number[0]])
            if self.parts.slots(at, number, np.array([group]))[0] == UNKNOWN:
                said[-1] += " (never seen)"
            else:
                statistics["total"] = self.parts.non_null[:, at, group]
        return Evidence(statistics, ", ".join(said))

    def conditionals(self, position: int) -> Conditionals:
        tables, values = [], []
        for at, part in self.parts_of(position):
            tables.append(self.parts.conditionals(at))
            values += [part.levels[number] for number in tables[-1].values or []]
        statistics = {s: np.hstack([t.statistics[s] for t in tables]) for s in tables[0].statistics}
        return Conditionals(np.concatenate([t.group for t in tables]), values, statistics)


def _parts_asked(seconds: Any) -> Indices:
    return date_parts(np.asarray(seconds, dtype=np.float64))


def _by_part(codes: Counts) -> list[Counts]:
    """A table of calendar codes, summed into one for each part."""
    tables = []
    for numbers in parts_of_codes(np.asarray(codes.values, dtype=np.intp)[codes.value]):
        held, value = np.unique(numbers, return_inverse=True)
        summed = Counts.summed(pl.Series(held), codes.stratum, value, codes.count, codes.non_null)
        tables.append(summed)
    return tables
