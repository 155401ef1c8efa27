"""Numbers as a normal distribution in each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence, Likelihood, Settings, Terms
from lazynb.bayes.kinds.parabolas import Parabolas
from lazynb.bayes.kinds.sql_terms import GROUP_WINDOW, SqlContext, SqlTerms
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows
from lazynb.stats.statistics import subtract_or_zero

# Under decay, a class that amounts to fewer equal rows than this has no spread of its own.
LEAST_EFFECTIVE_ROWS = 1.5
# A row that carries all but this share of its class's deviation cannot be subtracted from it.
_FRAGILE = 1e-5
# So many deviations from zero, a database's own mean and variance begin to lose digits.
_FAR = 1000


@dataclass(frozen=True, slots=True)
class Normal:
    """Classes by columns by groups (or rows)."""

    mean: Floats
    variance: Floats  # NaN where the column is skipped
    own_spread: np.ndarray
    log_peak: Floats
    steepness: Floats


def _sql_moments(feature: Feature, sql: SqlContext) -> tuple[dict[str, str], dict[str, str]]:
    """The aggregates of a first scan, and of a second about each class's own mean, if needed."""
    x, safe, moments = (
        sql.aliases[feature.name],
        sql.dialect.above_underflow,
        sql.grid.statistics.moments,
    )
    totals = {f"{x}_n": sql.count(x), f"{x}_min": f"min({x})", f"{x}_max": f"max({x})"}
    at = moments.columns.index(feature.name)
    count, mean, deviation = moments.count[:, at], moments.mean[:, at], moments.sum_sq_dev[:, at]
    is_far = (deviation > 0) & (np.abs(mean) * np.sqrt(count) > _FAR * np.sqrt(deviation))
    if sql.dialect.has_variance and not sql.is_weighted and not is_far.any():
        is_spread, squares = (
            f"min({x}) < max({x})",
            f"{sql.dialect.variance.format(x)} * count({x})",
        )
        totals[f"{x}_centre"] = f"CASE WHEN {is_spread} THEN avg({x}) ELSE min({x}) END"
        totals[f"{x}_deviation"] = f"CASE WHEN {is_spread} THEN {squares} ELSE 0 END"
        return totals, {}
    if sql.grid.decays:
        totals[f"{x}_sq_weights"] = f"sum(CASE WHEN {x} IS NULL THEN 0 ELSE weight * decay END)"
    totals[f"{x}_origin"] = f"sum({sql.weight}{safe(x)}) / nullif({sql.count(x)}, 0)"
    gap, is_spread = safe(f"(t.{x} - c.{x}_origin)"), f"max(c.{x}_min) < max(c.{x}_max)"
    centre = f"max(c.{x}_origin) + sum({sql.weight}{gap}) / max(c.{x}_n)"
    return totals, {
        f"{x}_centre": f"CASE WHEN {is_spread} THEN {centre} ELSE max(c.{x}_min) END",
        f"{x}_deviation": f"CASE WHEN {is_spread} THEN sum({sql.weight}{gap} * {gap}) ELSE 0 END",
    }


def _sql_terms(feature: Feature, sql: SqlContext) -> SqlTerms:
    x, safe = sql.aliases[feature.name], sql.dialect.above_underflow
    over, ddof = f"OVER {GROUP_WINDOW}", sql.ddof
    totals, centred = _sql_moments(feature, sql)
    own_spread = f"{x}_deviation > 0 AND {x}_n > {ddof}"
    if sql.grid.decays:
        least = sql.dialect.literal(LEAST_EFFECTIVE_ROWS)
        own_spread += f" AND {x}_n * {x}_n >= {least} * {x}_sq_weights"
    rows, gap = f"sum({x}_n) {over}", safe(f"({x}_centre - {x}_all)")
    pooled = {f"{x}_all": f"sum({x}_n * {x}_centre) {over} / nullif({rows}, 0)"}
    whole = f"sum({x}_deviation + {x}_n * {gap} * {gap}) {over} / ({rows} - {ddof})"
    variance = (
        f"CASE\n    WHEN {own_spread} THEN {x}_deviation / ({x}_n - {ddof})"
        f"\n    WHEN min({x}_min) {over} < max({x}_max) {over} AND {rows} > {ddof}"
        f"\n    THEN nullif({whole}, 0)\n  END"
    )
    parameters = {f"{x}_mean": f"coalesce({x}_centre, {x}_all)", f"{x}_variance": variance}
    distance = f"{sql.dialect.least}(abs(r.{x} - m.{x}_mean) / sqrt(m.{x}_variance), 1e145)"
    term = (
        f"CASE WHEN r.{x} IS NULL OR m.{x}_variance IS NULL THEN 0 ELSE -0.5e0 * (\n"
        f"      ln({sql.dialect.literal(2 * np.pi)} * m.{x}_variance)\n"
        f"      + power({safe(distance)}, 2)\n    ) END"
    )
    return SqlTerms(term, totals, centred, pooled, parameters)


class Gaussian(Likelihood):
    """The normal density with a class's mean and variance."""

    measure, sql_terms = "moments", _sql_terms

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        moments = grid.statistics.moments
        mine = self.positions_in(moments.columns)
        self.count = grid.amounts(moments.count.take(mine, axis=1))
        self.mean = grid.spread(moments.mean.take(mine, axis=1))
        self.sum_sq_dev = grid.amounts(moments.sum_sq_dev.take(mine, axis=1))
        self.sum_sq_weights = grid.amounts(moments.sum_sq_weights.take(mine, axis=1), power=2)
        self.normal = self._normal(self.count, self.mean, self.sum_sq_dev, self.sum_sq_weights)

    def _normal(
        self, count: Floats, mean: Floats, sum_sq_dev: Floats, sum_sq_weights: Floats
    ) -> Normal:
        ddof, non_null = self.settings.ddof, count > 0
        # Offsets from one class's mean are exactly 0 in a constant column.
        origin = np.where(count == count.max(axis=0), mean, -np.inf).max(axis=0)
        offset = mean - origin
        rows = count.sum(axis=0)
        shift = (count * offset).sum(axis=0) / rows
        whole = (sum_sq_dev + count * (offset - shift) ** 2).sum(axis=0) / (rows - ddof)
        whole = np.where((whole > 0) & (rows > ddof), whole, np.nan)
        own_spread = (sum_sq_dev > 0) & (count > ddof)
        if self.grid.decays:
            own_spread &= count * count >= LEAST_EFFECTIVE_ROWS * sum_sq_weights
        variance = np.where(own_spread, sum_sq_dev / (count - ddof), whole)
        log_peak = -0.5 * np.log(2 * np.pi * variance)
        centre = np.where(non_null, mean, origin + shift)
        return Normal(centre, variance, own_spread, log_peak, np.sqrt(0.5 / variance))

    def terms(self, encoded: EncodedRows) -> Terms:
        def of_range(rows: slice) -> Floats:
            x, group = self.stacked(encoded, rows), encoded.group
            if encoded.own_weight is not None and encoded.decay is not None:
                removed = encoded.own_weight[..., rows] * ~np.isnan(x)
                return self._terms_without(x, removed, encoded.decay[rows], group, rows)
            used = [self.normal.mean, self.normal.steepness, self.normal.log_peak]
            if group is not None:
                used = [of_rows(array, group, rows) for array in used]
            return log_density(x, *used)

        return of_range

    def total(self, encoded: EncodedRows) -> Terms:
        by_terms = super().total(encoded)
        is_plain = encoded.group is None and encoded.own_weight is None
        if not (is_plain and self._parabolas.are_precise):
            return by_terms

        def of_range(rows: slice) -> Floats:
            total = self._parabolas.total([encoded.asked[name][rows] for name in self.names])
            return total[:, None] if np.isfinite(total).all() else by_terms(rows)

        return of_range

    @cached_property
    def _parabolas(self) -> Parabolas:
        normal = self.normal
        return Parabolas(normal.mean[..., 0], normal.steepness[..., 0], normal.log_peak[..., 0])

    def _terms_without(
        self, x: Floats, removed: Floats, decay: Floats, group: Indices | None, rows: slice
    ) -> Floats:
        moments = (self.count, self.mean, self.sum_sq_dev, self.sum_sq_weights)
        count, mean, sum_sq_dev, sum_sq_weights = (of_rows(array, group, rows) for array in moments)
        rest = subtract_or_zero(count, removed)
        gap = np.where((removed > 0) & (sum_sq_dev > 0) & (rest > 0), x - mean, 0.0)
        share = np.where(rest > 0, removed / rest, 0.0)
        rest_deviation = np.where(rest > 0, sum_sq_dev - share * count * gap**2, 0.0)
        rest_weights = subtract_or_zero(sum_sq_weights, removed * decay)
        normal = self._normal(rest, mean - share * gap, rest_deviation, rest_weights)
        terms = log_density(x, normal.mean, normal.steepness, normal.log_peak)
        fragile = (rest > 0) & (rest_deviation < _FRAGILE * sum_sq_dev)
        return np.where(fragile.any(axis=0), np.nan, terms)

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        used = {name: array[:, group] for name, array in self._parameters(position).items()}
        if np.isnan(asked[0]):
            return Evidence(note=MISSING)
        if np.isnan(used["variance"]).all():
            return Evidence(note="skipped: the column has no spread")
        borrowing = ~self.normal.own_spread[:, position, group] & self.grid.present[:, group]
        if not borrowing.any():
            return Evidence(used)
        labels = ", ".join(map(str, self.grid.labels.filter(borrowing).head(5)))
        return Evidence(used, f"no spread in {labels}: the whole column's variance is used")

    def conditionals(self, position: int) -> Conditionals:
        return Conditionals(np.arange(self.grid.shape[1]), None, self._parameters(position))

    def _parameters(self, position: int) -> dict[str, Floats]:
        named = {"count": self.count, "mean": self.normal.mean, "variance": self.normal.variance}
        return {name: array[:, position] for name, array in named.items()}


def log_density(x: Floats, mean: Floats, steepness: Floats, log_peak: Floats) -> Floats:
    """The terms of these numbers, from the arrays of a `Normal`."""
    terms = x - mean
    terms *= steepness
    terms *= terms
    np.subtract(log_peak, terms, out=terms)
    # A missing value or a skipped column is NaN for every class alike.
    skipped = np.isnan(terms[0])
    if np.count_nonzero(skipped):
        np.copyto(terms, 0.0, where=skipped)
    return terms
