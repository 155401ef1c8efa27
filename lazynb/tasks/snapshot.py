"""Takes a snapshot of a table, and adds rows to one or removes them."""

from dataclasses import replace

import polars as pl

from lazynb.base.forks import refuse_after_fork
from lazynb.base.notices import PendingWarnings
from lazynb.base.options import Options
from lazynb.bayes.scorer import Estimate
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.learning.encoding import match_columns
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.snapshots import updating
from lazynb.snapshots.updating import ExactSums
from lazynb.sources.opening import Source
from lazynb.sources.rows import Rows
from lazynb.sources.stable import load_rows, with_stable_table


@with_stable_table
def take_snapshot(table: Table, options: Options) -> tuple[Estimate, ExactSums]:
    """The table's whole statistics and, if they can be updated, their exact sums."""
    layout = lay_out(table, options)
    request = request_for(layout, options)
    counted = estimate(table, layout, options, request)
    if _obstacle(options):
        return counted, {}
    return counted, updating.exact_sums_of(table, request, counted.statistics)


def update_snapshot(
    before: Estimate, exact_sums: ExactSums, asked: Rows | Source, sign: int
) -> tuple[Estimate, ExactSums]:
    """With the rows added (a sign of 1) or removed (-1)."""
    refuse_after_fork()
    if obstacle := _obstacle(before.options):
        raise LazyNBError(
            f"A snapshot taken with {obstacle} cannot add or remove rows. Take a new one."
        )
    rows, notices = load_rows(asked, before.layout.finder), PendingWarnings()
    if rows.is_positional:
        raise LazyNBError("To be added or removed, rows need named columns and their labels.")
    matched = match_columns(rows, before.layout, notices)
    layout = updating.with_new_spellings(before.layout, rows, matched)
    frame, request = updating.training_rows(rows, matched, replace(before, layout=layout))
    statistics, exact_sums = updating.updated(before.statistics, exact_sums, frame, request, sign)
    notices.warn()
    declared = layout.target.dtype
    if isinstance(declared, pl.Enum) and not {*frame["label"]} <= {*declared.categories}:
        layout = replace(layout, target=replace(layout.target, type="String", dtype=pl.String()))
    return replace(before, layout=layout, statistics=statistics), exact_sums


def _obstacle(options: Options) -> str | None:
    used = {
        "where": options.where is not None,
        "half_life": options.half_life is not None,
        "calibrate": options.calibrate,
        "binned columns": options.learns_bins,
    }
    return next((name for name, is_used in used.items() if is_used), None)
