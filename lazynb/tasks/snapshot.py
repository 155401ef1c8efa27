"""Takes a snapshot of a table, and adds rows to one or removes them."""

from collections import Counter
from dataclasses import replace

import polars as pl

from lazynb.base.arrays import as_list, as_series
from lazynb.base.columns import Column
from lazynb.base.forks import refuse_after_fork
from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.values import to_levels
from lazynb.bayes.scorer import Estimate
from lazynb.engines.polars.rows import counted
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, comma_list
from lazynb.learning.encoding import match_columns, read_levels
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.snapshots import updating
from lazynb.snapshots.exact import ExactSums
from lazynb.sources.opening import Source, load_rows, with_stable_table
from lazynb.sources.rows import Rows
from lazynb.stats.features import feature_of
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request


@with_stable_table
def take_snapshot(table: Table, options: Options) -> tuple[Estimate, ExactSums]:
    """The table's whole statistics and, if they can be updated, their exact sums."""
    layout = lay_out(table, options)
    request = request_for(layout, options)
    taken = estimate(table, layout, options, request)
    if _obstacle(options):
        return taken, {}
    return taken, updating.exact_sums_of(table, request, taken.statistics)


def update_snapshot(
    before: Estimate, exact_sums: ExactSums, asked: Rows | Source, sign: int
) -> tuple[Estimate, ExactSums]:
    """With the rows added (a sign of 1) or removed (-1)."""
    refuse_after_fork()
    if obstacle := _obstacle(before.options):
        raise LazyNBError(
            f"A snapshot taken with {obstacle} cannot add or remove rows. Take a new one."
        )
    rows, notices = load_rows(asked, before.layout.names), Notices()
    if rows.is_positional:
        raise LazyNBError("To be added or removed, rows need named columns and their labels.")
    matched = match_columns(rows, before.layout, notices)
    layout = _with_new_spellings(before.layout, rows, matched)
    frame, request = _training_rows(rows, matched, layout, before.options)
    statistics, exact_sums = updating.updated(before.statistics, exact_sums, frame, request, sign)
    notices.warn()
    declared = layout.target.dtype
    if isinstance(declared, pl.Enum) and not {*frame["label"]} <= {*declared.categories}:
        layout = replace(layout, target=replace(layout.target, type="String", dtype=pl.String()))
    return replace(before, layout=layout, statistics=statistics), exact_sums


def _obstacle(options: Options) -> str | None:
    """The option, if any, that keeps a snapshot from being updated."""
    used = {
        "where": options.where is not None,
        "half_life": options.half_life is not None,
        "calibrate": options.calibrate,
        "binned columns": options.learns_bins,
    }
    return next((name for name, is_used in used.items() if is_used), None)


def _with_new_spellings(layout: Layout, rows: Rows, matched: dict[str, str]) -> Layout:
    """The layout, knowing the commonest spelling of each value that the rows bring."""

    def extended(column: Column) -> Column:
        if column.spellings is None or column.name not in matched:
            return column
        values = rows.values(matched[column.name], column, numeric=False)
        counts = Counter(as_list(to_levels(values, column, Notices())))
        del counts[None]
        return replace(column, spellings=column.spellings.including(counts))

    features = tuple(feature_of(extended(f.column), f.kind) for f in layout.features)
    by = tuple(map(extended, layout.by))
    return replace(layout, target=extended(layout.target), features=features, by=by)


def _training_rows(
    rows: Rows, matched: dict[str, str], layout: Layout, options: Options
) -> tuple[pl.DataFrame, Request]:
    """Rows from the user in the form that an engine counts, with their words split."""
    roles = [c.name for c in (layout.target, *layout.by, layout.weight, layout.time) if c]
    if rows.length and (lacking := [name for name in roles if name not in matched]):
        raise LazyNBError(f"To be added or removed, rows need {comma_list(lacking)}.")
    split = (
        feature_of(replace(f.column, family="list"), f.kind) if f.is_words else f
        for f in layout.features
    )
    request, columns = request_for(replace(layout, features=tuple(split)), options), {}
    for alias, read in request_for(layout, options).columns.items():
        column, dtype = read.column, request.columns[alias].dtype
        if (name := matched.get(column.name)) is None:
            columns[alias] = pl.Series(dtype=dtype).clear(rows.length)
        elif read.form == "level":
            columns[alias] = as_series(read_levels(rows, name, column), dtype)
        else:
            values = rows.values(name, column, numeric=read.form == "number")
            series = pl.Series(read.encode(values, Notices()), dtype=dtype)
            columns[alias] = series.fill_nan(None) if read.form == "number" else series
    return counted(pl.DataFrame(columns), request), request
