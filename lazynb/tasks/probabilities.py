"""The prior and the conditional tables, as a student would check them by hand."""

import numpy as np
import polars as pl

from lazynb.base.options import Options
from lazynb.bayes.kinds.base import Conditionals
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table

MOST_ROWS = 20_000_000
_NUMBERS = ("count", "total", "probability", "mean", "variance")


@with_stable_table
def probabilities(table: Table, options: Options) -> pl.DataFrame:
    """The `probability_table` of a table as it is now."""
    layout = lay_out(table, options)
    return probability_table(Scorer(estimate(table, layout, options, request_for(layout, options))))


def probability_table(scorer: Scorer) -> pl.DataFrame:
    """A row for each class of the prior, and for each value and class of each column."""
    grid = scorer.grid
    entries = sum(len(counts.values) for counts in grid.statistics.counts.values())
    if entries * grid.shape[0] > MOST_ROWS:
        raise LazyNBError(
            f"The tables of {entries:,} values and {grid.shape[0]:,} classes would have more than "
            f"{MOST_ROWS:,} rows. Exclude the columns with the most values."
        )
    total = np.broadcast_to(grid.size.sum(axis=0), grid.shape)
    prior = {"count": grid.size, "total": total, "probability": scorer.classes.prior(grid.size)}
    parts = [_long(None, Conditionals(np.arange(grid.shape[1]), None, prior), scorer)]
    with np.errstate(all="ignore"):
        for feature, likelihood, position in scorer.by_feature():
            parts.append(_long(feature.name, likelihood.conditionals(position), scorer))
    table = pl.concat(parts)
    group = table.drop_in_place("group")
    if not grid.is_grouped:
        return table
    names = [column.name for column in scorer.estimate.layout.by]
    keys = zip(names, grid.groups[group].get_columns(), strict=True)
    keyed = pl.DataFrame({f"by_{n}" if n in table.columns else n: key for n, key in keys})
    return keyed.hstack(table)[np.argsort(group.to_numpy(), kind="stable")]


def _long(name: str | None, table: Conditionals, scorer: Scorer) -> pl.DataFrame:
    """A conditional table with a row for each of its entries and classes."""
    entry, label = scorer.grid.present[:, table.group].T.nonzero()
    values = [None] * len(table.group) if table.values is None else [*map(str, table.values)]
    lacking = np.full((scorer.grid.shape[0], len(values)), np.nan)
    columns = {
        "group": table.group[entry],
        "column": pl.repeat(name, len(entry), dtype=pl.String, eager=True),
        "value": pl.Series(values, dtype=pl.String).gather(entry),
        "label": scorer.labels_of(label),
    }
    numbers = {number: table.statistics.get(number, lacking)[label, entry] for number in _NUMBERS}
    return pl.DataFrame(columns | numbers, nan_to_null=True)
