"""Numbers as categories: the quantile bin that each falls in."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.sql_terms import (
    SqlContext,
    SqlKey,
    SqlLookup,
    SqlTerms,
    smoothed_share,
)
from lazynb.stats.bins import bin_of
from lazynb.stats.features import Bins, Feature
from lazynb.stats.request import FeatureSpec


def _sql_terms(feature: Feature, sql: SqlContext) -> SqlTerms:
    x, edges = sql.aliases[feature.name], sql.edges[feature.name]
    key = SqlKey(sql.by_group([Bins(of_group).sql(sql.dialect, x) for of_group in edges]))
    return SqlTerms(lookups=[SqlLookup(smoothed_share, key, sql.levels(feature).max())])


class Binned(Categorical):
    """Until its edges are known, a feature is counted by each different number."""

    sql_terms = _sql_terms

    @classmethod
    def spec(cls, feature: Feature, asked: Any, alpha: float) -> FeatureSpec:
        return FeatureSpec(feature, cls.measure)

    def _edges(self, position: int) -> list[Floats]:
        return self.settings.edges[self.names[position]]

    def slots(self, position: int, asked: Any, group: Indices | None) -> Indices:
        numbers, edges = np.asarray(asked), self._edges(position)
        if group is None:
            of_bin = self.lookup.find(position, [*range(len(edges[0]) + 1), None], None)
            return of_bin.take(bin_of(numbers, edges[0]))
        padded = np.full((max(map(len, edges)), len(edges)), np.inf)
        for number, of_group in enumerate(edges):
            padded[: len(of_group), number] = of_group
        bins = sum((numbers >= nth[group] for nth in padded), np.zeros(len(group), np.intp))
        bins[np.isnan(numbers)] = -1
        return self.lookup.find(position, pl.Series(bins), group)

    def all_slots(self, encoded: EncodedRows) -> list[Indices]:
        # Every number falls in some bin, so none is unseen.
        asked, group = encoded.asked, encoded.group
        return [self.slots(i, asked[name], group) for i, name in enumerate(self.names)]

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        if np.isnan(asked[0]):
            return Evidence(note=MISSING)
        edges = self._edges(position)[group]
        interval = _interval(edges, int(bin_of(np.asarray(asked), edges)[0]))
        counted = super().evidence(position, asked, group)
        return replace(counted, note=counted.note or f"bin {interval}")

    def conditionals(self, position: int) -> Conditionals:
        table, edges = super().conditionals(position), self._edges(position)
        bins = zip(table.group, table.values or [], strict=True)
        return replace(table, values=[_interval(edges[group], number) for group, number in bins])


def _interval(edges: Floats, number: int) -> str:
    ends = [-np.inf, *edges, np.inf]
    return f"[{ends[number]:.12g}, {ends[number + 1]:.12g})"
