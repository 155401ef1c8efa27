"""Numbers as categories: the quantile bin that each falls in."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.columns import Column
from lazynb.kinds.base import MISSING, Asked, Conditionals, Evidence
from lazynb.kinds.categorical import Categorical
from lazynb.notices import Notices
from lazynb.request import Need
from lazynb.values import Floats, Indices, Values, to_numbers

FEWEST_BINS, MOST_BINS = 4, 32


def quantile_edges(values: Floats, weights: Floats, rows: float) -> Floats:
    """Where to cut distinct, ascending values into about the cube root of `rows` bins."""
    bins = min(max(round(rows ** (1 / 3)), FEWEST_BINS), MOST_BINS)
    if len(values) < 2:
        return np.empty(0)
    # The allowance keeps engines that round their sums differently on the same cuts.
    shares = weights / weights.sum() * bins
    last_in_bin = np.searchsorted(shares.cumsum(), np.arange(1, bins) - 1e-9)
    fills_a_bin = (shares >= 1 - 1e-9).nonzero()[0]
    cuts = np.unique(np.concatenate([last_in_bin, fills_a_bin, fills_a_bin - 1]))
    cuts = cuts[(cuts >= 0) & (cuts < len(values) - 1)]
    below, above = values[cuts], values[cuts + 1]
    halfway = below / 2 + above / 2
    return np.where(halfway > below, halfway, above)


class Binned(Categorical):
    measure = "bins"

    @classmethod
    def read(cls, values: Values, column: Column, notices: Notices) -> Asked:
        return to_numbers(values, column)

    @classmethod
    def need(cls, column: Column, asked: Asked | None, alpha: float) -> Need:
        return Need(column, cls.measure)

    def _edges(self, position: int) -> list[Floats]:
        return self.settings.edges[self.columns[position].name]

    def slots(self, position: int, asked: Asked, group: Indices | None) -> Indices:
        numbers, edges = np.asarray(asked), self._edges(position)
        if group is None:
            bins = np.searchsorted(edges[0], numbers, side="right")
        else:
            padded = np.full((max(map(len, edges)), len(edges)), np.inf)
            for number, of_group in enumerate(edges):
                padded[: len(of_group), number] = of_group
            bins = sum((numbers >= nth[group] for nth in padded), np.zeros(len(group), np.intp))
        bins[np.isnan(numbers)] = -1
        if group is None:
            return np.append(self.lookup.find(position, [*range(len(edges[0]) + 1)], None), -1)[
                bins
            ]
        return self.lookup.find(position, pl.Series(bins), group)

    def note_unseen(
        self, asked: list[Asked], slots: Indices, group: Indices | None, notices: Notices
    ) -> None:
        """Every number falls in some bin."""

    def evidence(self, position: int, asked: Asked, group: int) -> Evidence:
        if np.isnan(asked[0]):
            return Evidence(note=MISSING)
        edges = self._edges(position)[group]
        interval = _interval(edges, int(np.searchsorted(edges, asked[0], side="right")))
        counted = super().evidence(position, asked, group)
        return replace(counted, note=counted.note or f"bin {interval}")

    def conditionals(self, position: int) -> Conditionals:
        table, edges = super().conditionals(position), self._edges(position)
        bins = zip(table.group, table.values or [], strict=True)
        return replace(table, values=[_interval(edges[group], number) for group, number in bins])


def _interval(edges: Floats, number: int) -> str:
    ends = [-np.inf, *edges, np.inf]
    return f"[{ends[number]:.12g}, {ends[number + 1]:.12g})"
