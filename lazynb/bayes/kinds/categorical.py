"""Categories, by their smoothed share of each class."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from lazynb.base.arrays import Floats, Indices, distinct
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence, Likelihood, Settings, Terms
from lazynb.bayes.kinds.lookup import UNKNOWN, Lookup
from lazynb.bayes.kinds.sql_terms import (
    SqlContext,
    SqlLookup,
    SqlTerms,
    SqlWriter,
    smoothed_share,
)
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows
from lazynb.stats.request import FeatureSpec, Measure
from lazynb.stats.statistics import smoothed, subtract_or_zero

# Up to this many terms are computed once and looked up; beyond it, for each range of rows.
_MOST_TABULATED = 8_000_000
_ROWS_FOR_A_LOOP = 200  # from which adding feature by feature, in the cache, is quicker


def _sql_terms(feature: Feature, sql: SqlContext) -> SqlTerms:
    key = sql.categories[feature.name]
    return SqlTerms(lookups=[SqlLookup(smoothed_share, key, sql.levels(feature).max())])


class Categorical(Likelihood):
    """The smoothed share of a class's rows that hold the value."""

    measure: ClassVar[Measure] = "levels"
    sql_terms: ClassVar[SqlWriter | None] = _sql_terms

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        tables = [grid.statistics.counts[feature.name] for feature in features]
        self.lookup = Lookup(tables, grid)
        self.non_null = grid.amounts(np.array([table.non_null for table in tables]).T)
        self.levels = np.array([grid.distinct(table) for table in tables])
        self.tabulated: Floats | None = None
        if self.lookup.slots * self.lookup.classes <= _MOST_TABULATED:
            # Slots by classes, so that a row's terms are fetched in one piece.
            self.tabulated = np.zeros((self.lookup.slots + 1, self.lookup.classes))
            every = np.arange(self.lookup.slots)
            self.tabulated[:-1] = np.log(self._shares(every)["probability"]).T

    @classmethod
    def spec(cls, feature: Feature, asked: Any, alpha: float) -> FeatureSpec:
        values = None if asked is None else distinct(asked)
        # Without smoothing, N_i matters only to a class that has no values: see `estimation`.
        return FeatureSpec(feature, cls.measure, values, distinct=bool(values) and alpha > 0)

    def _shares(self, slots: Indices) -> dict[str, Floats]:
        table, group = self.lookup.table[slots], self.lookup.group[slots]
        count, total = self.lookup.counts(slots), self.non_null[:, table, group]
        share = smoothed(count, total, self.levels[table, group], self.settings.alpha)
        return {"count": count, "total": total, "probability": share}

    def slots(self, position: int, asked: Any, group: Indices | None) -> Indices:
        """Where in the look-up each of a feature's values has its counts."""
        return self.lookup.find(position, asked, group)

    def all_slots(self, encoded: EncodedRows) -> Sequence[Indices] | Indices:
        """For each feature, the rows' slots. Values that the table lacks are noted."""
        asked, group = [*map(encoded.asked.__getitem__, self.names)], encoded.group
        if type(asked[0]) is list and encoded.length == 1 and group is None:
            of_row = self.lookup.find_row(asked)
            if UNKNOWN not in of_row.ravel().tolist():
                return of_row
            slots = list(of_row)
        else:
            slots = [self.slots(i, values, group) for i, values in enumerate(asked)]
        for name, values, found in zip(self.names, asked, slots, strict=True):
            if not np.count_nonzero(is_unknown := found == UNKNOWN):
                continue
            rows = (is_unknown & (group is None or group >= 0)).nonzero()[0]
            new = [values[r] for r in rows] if type(values) is list else values[rows].drop_nulls()
            for value in distinct(new if isinstance(new, list) else new[:100]):
                encoded.notices.add_unseen(name, value)
        return slots

    def terms(self, encoded: EncodedRows) -> Terms:
        slots = np.asarray(self.all_slots(encoded))
        group, own_weight = encoded.group, encoded.own_weight

        def of_range(rows: slice) -> Floats:
            if own_weight is None and self.tabulated is not None:
                return self.tabulated.take(slots[:, rows], axis=0).transpose(2, 0, 1)
            count = self.lookup.counts(slots[:, rows])
            total, levels = of_rows(self.non_null, group, rows), of_rows(self.levels, group, rows)
            if own_weight is not None:
                # A value that only this row holds is skipped, so `levels` needs no change.
                count, total = (subtract_or_zero(n, own_weight[..., rows]) for n in (count, total))
            shares = smoothed(count, total, levels, self.settings.alpha)
            return np.where(count.any(axis=0), np.log(shares), 0.0)

        return of_range

    def total(self, encoded: EncodedRows) -> Terms:
        tabulated, is_short = self.tabulated, encoded.length < _ROWS_FOR_A_LOOP
        if tabulated is None or is_short or encoded.own_weight is not None:
            return super().total(encoded)
        first, *others = self.all_slots(encoded)

        def of_range(rows: slice) -> Floats:
            total = tabulated.take(first[rows], axis=0)
            for slots in others:
                total += tabulated.take(slots[rows], axis=0)
            return total.T[:, None]

        return of_range

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        slots = self.slots(position, asked, np.array([group]))
        if slots[0] == UNKNOWN:
            return Evidence(note=MISSING if asked[0] is None else "skipped: never seen")
        shares = self._shares(slots)
        count, total, levels = (
            shares["count"][:, 0],
            shares["total"][:, 0],
            self.levels[position, group],
        )
        return Evidence.of_share(count, total, levels, self.settings.alpha)

    def conditionals(self, position: int) -> Conditionals:
        slots, values = self.lookup.of_table(position)
        return Conditionals(self.lookup.group[slots], values, self._shares(slots))
