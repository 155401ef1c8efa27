"""Whether what a snapshot's file holds is a model, so that no later call can trip over it."""

from typing import get_args

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, find_rows
from lazynb.base.columns import NUMERIC, Column, Family, family_of
from lazynb.base.options import Kind
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.scorer import Estimate
from lazynb.errors import short_repr
from lazynb.snapshots.archive import MOST_EDGES, expect
from lazynb.stats.calendar import CODES
from lazynb.stats.layout import Layout
from lazynb.stats.request import MOST_CLASSES
from lazynb.stats.statistics import Statistics

ROLES = ("target", "weight", "time", "group")
LARGEST_WEIGHT = 1e6
_VAST, _ROUNDING = 1e200, 1e-6


def check_column(column: Column, use: str) -> None:
    """Its use is known, and fits its type."""
    name = short_repr(column.name)
    expect(
        use in (*ROLES, *get_args(Kind)), f"column {name} has the unknown kind {short_repr(use)}"
    )
    families: set[Family] = {*NUMERIC, "boolean", "time"}
    if use in ("target", "group", "categorical"):
        families |= {"text"}
    elif use in ("multinomial", "bernoulli", "complement"):
        families |= {"text", "list"}
    elif use == "calendar":
        families = {"time"}
    # SQLite and text files hold their dates as text.
    is_dated = column.family == "time" and (column.dtype == pl.String or use == "time")
    is_typed = is_dated or column.family == family_of(column.dtype)
    expect(is_typed and column.family in families, f"column {name} has the wrong type")


def check_layout(layout: Layout, moments: list[str], sums: list[str], counts: list[str]) -> None:
    """Each column has one use, and each feature the statistics that its kind needs."""
    roles = [c for c in (layout.target, layout.weight, layout.time) if c]
    names = [column.name for column in (*roles, *layout.asked_columns)]
    expect(len({*names} & {*layout.names}) == len(names), "a column is unknown or used twice")
    wanted: dict[str, list[str]] = {"moments": [], "sums": [], "counts": []}
    for feature in layout.features:
        wanted.get(likelihood_of(feature).measure, wanted["counts"]).append(feature.name)
    expect([moments, sums, counts] == [*wanted.values()], "its statistics are of other columns")


def check_estimate(estimate: Estimate) -> None:
    """The labels, values, numbers, bins and weights are ones that a table could give."""
    layout, statistics = estimate.layout, estimate.statistics
    strata = statistics.strata
    keys = {f"k{i}": column.level_dtype for i, column in enumerate(layout.by)}
    schema = pl.Schema(keys | {"label": layout.target.level_dtype})
    expect(strata.schema == schema, "its cells have the wrong columns")
    labels = strata["label"]
    expect(not labels.has_nulls(), "a label is missing")
    expect(labels.n_unique() <= MOST_CLASSES, f"it has more than {MOST_CLASSES:,} classes")
    if isinstance(layout.target.dtype, pl.Enum):
        expect({*labels} <= {*layout.target.dtype.categories}, "a label is not of its type")
    for feature in layout.features:
        if (counts := statistics.counts.get(feature.name)) is not None:
            values = pl.Series(counts.values)
            dtype = pl.Int64() if feature.kind == "binned" else feature.output.level_dtype
            is_sound = values.dtype == dtype and not values.has_nulls()
            if is_sound and feature.kind == "calendar":
                is_sound = values.is_between(0, CODES - 1).all()
            expect(is_sound, f"the values of {short_repr(feature.name)} are not of its type")
    _check_numbers(statistics)
    _check_bins_and_weights(estimate)


def _check_numbers(statistics: Statistics) -> None:
    moments, sums = statistics.moments, statistics.sums
    # Weights near the largest float overflow their cell's sums, as counts near it do a total.
    is_vast = (statistics.size > _VAST) & (statistics.frequency > _VAST)

    def are_counts(amounts: Floats, may_overflow: np.ndarray = is_vast) -> bool:
        return bool(((amounts >= 0) & (np.isfinite(amounts).T | may_overflow).T).all())

    by_stratum = [statistics.size, statistics.frequency, sums.count, sums.positive]
    by_stratum += [moments.count, moments.sum_sq_dev, moments.sum_sq_weights]
    tables = statistics.counts.values()
    expect(
        all(map(are_counts, [*by_stratum, *(table.non_null for table in tables)]))
        and all(are_counts(table.count, is_vast[table.stratum]) for table in tables)
        and (sums.total >= 0).all()
        and not sums.negative.any(),
        "a count is negative or not finite",
    )
    expect(statistics.size.all(), "a class has no rows")
    is_finite = np.isfinite(moments.mean).all() and np.isfinite(statistics.newest).all()
    expect(is_finite, "a mean or a time is not finite")


def _check_bins_and_weights(estimate: Estimate) -> None:
    layout, statistics, weights = estimate.layout, estimate.statistics, estimate.weights
    binned = {feature.name for feature in layout.features if feature.kind == "binned"}
    expect({*estimate.edges} == binned, "its bin edges are of other columns")
    if not estimate.options.learns_bins:
        expect(weights is None, "it has weights but is not calibrated")
        return
    group = np.zeros(len(statistics.size), dtype=np.intp)
    if layout.by:
        keys = statistics.strata.drop("label")
        group = find_rows(keys.unique(maintain_order=True), keys)
    groups = group.max(initial=0) + 1
    for name, by_group in estimate.edges.items():
        counts = statistics.counts[name]
        bins = np.asarray(counts.values)[counts.value]
        expect(
            len(by_group) == groups
            and all(map(_are_edges, by_group))
            and (bins >= 0).all()
            and (bins <= np.array([*map(len, by_group)])[group[counts.stratum]]).all(),
            f"the bin edges of {short_repr(name)} do not fit its bins",
        )
    if weights is None:
        expect(not (estimate.options.calibrate and layout.features), "it lacks its weights")
    else:
        fits = estimate.options.calibrate and weights.shape == (len(layout.features), groups)
        expect(fits and are_weights(weights), "its weights do not fit")


def are_weights(weights: Floats) -> bool:
    """Whether a fit could have given these."""
    return bool(((weights > -_ROUNDING) & (weights < LARGEST_WEIGHT)).all())


def _are_edges(edges: Floats) -> bool:
    if edges.ndim != 1 or len(edges) > MOST_EDGES:
        return False
    return bool(np.isfinite(edges).all() and (edges[:-1] <= edges[1:]).all())
