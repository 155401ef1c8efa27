"""Ranks columns by their mutual information with the class, from aggregates alone."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.options import Options
from lazynb.bayes.information import conditional_entropy, information
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import Table
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.stats.features import feature_of
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import specs_for

_ID_LIKE = "id-like: nearly every row has its own value"
_CROSSED = "interaction: what these columns tell together"
_FEWEST_ROWS_FOR_IDS = 10


@with_stable_table
def importance(table: Table, options: Options) -> pl.DataFrame:
    """The columns by the bits that each alone tells about the class, best first."""
    layout = lay_out(table, options)
    decide_kinds(table, layout, options)
    interactions = _interactions(table, layout, options)
    ids = [*layout.identifiers, *_id_like(table, layout, options)]
    # Words count once a row, and counts by their mean and variance, whatever their kind.
    features = [
        feature_of(f.column, "bernoulli" if f.is_words else "gaussian")
        if f.kind not in ("categorical", "binned", "calendar")
        else f
        for f in layout.features
        if f.name not in ids
    ]
    layout, plain = replace(layout, features=tuple(features)), replace(options, calibrate=False)
    scorer = Scorer(estimate(table, layout, plain, request_for(layout, plain)))
    rows = scorer.grid.size.sum()
    ranked: list[tuple[str, float, str | None]] = []
    ranked += [(title, nats / rows / np.log(2), _CROSSED) for title, nats in interactions.items()]
    with np.errstate(all="ignore"):
        for feature, likelihood, position in scorer.by_feature():
            nats = information(likelihood, position)
            note = "a single value or none" if nats is None else None
            ranked.append((feature.name, max(nats or 0.0, 0.0) / rows / np.log(2), note))
    ranked.sort(key=lambda line: -line[1])
    schema = {"column": pl.String, "importance": pl.Float64, "note": pl.String}
    return pl.DataFrame([*ranked, *((name, 0.0, _ID_LIKE) for name in ids)], schema, orient="row")


def _interactions(table: Table, layout: Layout, options: Options) -> dict[str, float]:
    """The nats of each set of columns that calibration crosses, summed over rows and groups."""
    if not (options.calibrate and options.interactions):
        return {}
    order = [feature.name for feature in layout.features]
    nats: dict[str, float] = defaultdict(float)
    counted = estimate(table, layout, options, request_for(layout, options))
    group_rows = Grid(counted.statistics, options.half_life).size.sum(axis=0)
    for calibration, rows in zip(counted.calibrations, group_rows, strict=False):
        best: dict[str, float] = defaultdict(float)
        for term in calibration.cell_terms:
            if len(term.names) > 1:
                title = term.title(order)
                totals, _ = term.chain[0]
                gain = conditional_entropy(totals) - conditional_entropy(term.counts)
                # A term may count in units of the mean weight, so its gain is scaled to the rows.
                best[title] = max(best[title], gain * rows / totals.rows.sum())
        for title, of_group in best.items():
            nats[title] += of_group
    return nats


def _id_like(table: Table, layout: Layout, options: Options) -> list[str]:
    """Categories too varied to be ranked, and integers that number the rows."""
    categories = [f.column for f in layout.features if f.kind == "categorical"]
    integers = (f.column for f in layout.features if f.column.family == "integer")
    amounts = [column for column in integers if column not in categories]
    request = layout.request(options, specs_for(categories + amounts, "categorical", "levels", []))
    request = replace(request, by=(), weight=None, half_life=None)
    counts = checked_statistics(table, request, options).counts
    rows = {name: table.non_null.sum() for name, table in counts.items()}
    share = {
        name: table.distinct[0] / rows[name]
        for name, table in counts.items()
        if table.distinct is not None and rows[name] >= _FEWEST_ROWS_FOR_IDS
    }
    ids = [column.name for column in categories if share.get(column.name, 0) > 0.5]
    if unique := [column for column in amounts if share.get(column.name) == 1]:
        spread = table.aggregate(
            replace(request, specs=specs_for(unique, "gaussian", "moments"))
        ).moments
        mean = (spread.count * spread.mean).sum(axis=0) / spread.count.sum(axis=0)
        deviations = (spread.sum_sq_dev + spread.count * (spread.mean - mean) ** 2).sum(axis=0)
        # n consecutive integers have a variance of n² / 12; gaps from deleted rows add to it.
        ids += [c.name for c, d in zip(unique, deviations, strict=True) if d < rows[c.name] ** 3]
    return ids
