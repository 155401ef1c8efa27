"""Chooses which columns share a GROUP BY, since a scan costs a row store more than a wider key."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lazynb.stats.calendar import CODES, CalendarCode, DatePart
from lazynb.stats.crossing import Crossing
from lazynb.stats.features import Bins, Feature
from lazynb.stats.request import Request

_MOST_GROUPS = 10_000  # of a pack, by class, where the first rows are all that is known


@dataclass(frozen=True)
class FirstRows:
    """A glimpse of a table, to plan a statement by."""

    origins: dict[str, float]  # by alias: a typical value of each number that lies far from zero
    shares: dict[Any, float]  # of each class
    distinct: dict[str, float]  # by name: how many values, in the columns that repeat theirs

    def shared_packs(self, request: Request, aliases: Sequence[str]) -> list[list[str]]:
        """Those of the categories that can share a grouping, in their packs."""
        levels = {a: most_levels(request.features[a].feature, self.distinct) for a in aliases}
        packs = packed(levels, _MOST_GROUPS / max(len(self.shares), 1))
        return [pack for pack in packs if len(pack) > 1]


def packable(request: Request) -> list[str]:
    """None under `by`, whose groups multiply a pack's rows by a number that is not known."""
    return [] if request.keys else request.grouped_aliases


def most_levels(feature: Feature, estimates: Mapping[str, float]) -> float:
    """How many values a feature has, null included, from estimates for some of the columns."""
    match feature.transform:
        case None:
            return estimates.get(feature.column.name, math.inf) + 1
        case Bins(edges=edges):
            return len(edges) + 2
        case Crossing(axes=axes):
            return math.prod(axis.width for axis in axes)
        case DatePart(levels=levels):
            return len(levels) + 1
        case CalendarCode():
            return CODES + 1
    return math.inf


def packed(levels: Mapping[str, float], most_groups: float) -> list[list[str]]:
    """The fewest packs, about even, that each stay within so many groups or hold one column."""
    alone = [[alias] for alias, count in levels.items() if count > most_groups]
    widths = {alias: math.log(count) for alias, count in levels.items() if count <= most_groups}
    if not widths:
        return alone
    room = math.log(max(most_groups, 2))
    for count in range(max(math.ceil(sum(widths.values()) / room), 1), len(widths)):
        packs: list[tuple[float, list[str]]] = [(0.0, []) for _ in range(count)]
        for alias in sorted(widths, key=widths.__getitem__, reverse=True):
            width, narrowest = packs[0]
            heapq.heapreplace(packs, (width + widths[alias], [*narrowest, alias]))
        if max(packs)[0] <= room:
            return alone + [pack for _, pack in sorted(packs) if pack]
    return alone + [[alias] for alias in widths]
