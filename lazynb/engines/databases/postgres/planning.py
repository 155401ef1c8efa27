"""Lays a statement out by what ANALYZE has found, so that it scans the table less often."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lazynb.base.arrays import as_list
from lazynb.engines.moments import Methods
from lazynb.engines.sql.counts import PlanHints
from lazynb.engines.sql.packs import most_levels, packed
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics

ESTIMATES = (
    "SELECT s.attname, s.n_distinct, c.reltuples FROM pg_class AS c "
    "JOIN pg_namespace AS n ON n.oid = c.relnamespace "
    "JOIN pg_stats AS s ON s.schemaname = n.nspname AND s.tablename = c.relname "
    "WHERE c.oid = to_regclass({0}) AND s.n_distinct > 0"
)
# Columns share a grouping while its groups stay few enough to hash in memory.
_MOST_GROUPS, _MOST_GROUPS_BY_CLASS = 30_000, 25_000
FIRST_ROWS = 20_000  # in which a column's values are looked for
_ROWS_FOR_A_VALUE = 10  # among those, or some would be missed by chance
_LEAST_ROWS = 10 * FIRST_ROWS  # of a table in which looking is worth its while


@dataclass(frozen=True)
class Estimates:
    """The planner's idea of a table, which may be out of date."""

    rows: float
    distinct: Mapping[str, float]  # of the columns that have few values

    @classmethod
    def of(cls, found: list[Any]) -> Estimates:
        """From the result of `ESTIMATES`."""
        return cls(max((rows for *_, rows in found), default=0), {n: d for n, d, _ in found})


def with_packs(hints: PlanHints, request: Request, estimates: Estimates) -> PlanHints:
    """The hints, with the columns that are grouped or counted for their values in packs."""
    features, grouped = request.features, request.grouped_aliases
    counted = [alias for alias in request.distinct_aliases if alias not in hints.expected]
    levels = {a: most_levels(features[a].feature, estimates.distinct) for a in [*grouped, *counted]}
    if not grouped:
        return hints if hints.packs is None else replace(hints, packs=packed(levels, _MOST_GROUPS))
    most = _MOST_GROUPS_BY_CLASS / estimates.distinct.get(request.target.name, 1)
    # A column of many values is better filtered to the asked ones, or not grouped by class.
    shared = [pack for pack in packed(levels, most) if levels[pack[0]] <= most]
    return replace(hints, shared_packs=shared)


def expected_values(
    request: Request,
    estimates: Estimates,
    count: Callable[[Request, Methods, PlanHints], Statistics],
) -> dict[str, list[Any]]:
    """The values of the first rows, for each column of which they are probably all the values."""
    if request.grouped_aliases or request.time or request.is_hashed or estimates.rows < _LEAST_ROWS:
        return {}
    specs = {
        alias: replace(spec, values=None)
        for alias in request.distinct_aliases
        if (spec := request.features[alias]).feature.transform is None
        and most_levels(spec.feature, estimates.distinct) <= FIRST_ROWS / _ROWS_FOR_A_VALUE
    }
    if not specs:
        return {}
    first = replace(request.with_specs(*specs.values()), head=FIRST_ROWS)
    found, expected = count(first, {}, PlanHints()).counts, {}
    for alias, spec in specs.items():
        counts = found[spec.feature.name]
        # A value that came once suggests others that did not come at all.
        is_rare = np.bincount(counts.value, counts.count) <= 1
        if len(counts.values) >= estimates.distinct[spec.feature.column.name] and not is_rare.any():
            expected[alias] = as_list(counts.values)
    return expected
