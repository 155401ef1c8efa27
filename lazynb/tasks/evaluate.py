"""Cross-validation without refits: aggregate once by fold, merge the other folds, then stream."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.columns import column_of
from lazynb.base.notices import PendingWarnings
from lazynb.base.options import Options
from lazynb.base.threads import thread_map
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate, Scorer
from lazynb.engines.polars.table import MemoryTable, RowsTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.estimation import checked_statistics, estimate, request_for, unasked
from lazynb.learning.layout import lay_out
from lazynb.reports.evaluation import Evaluation, Scorecard, outcomes
from lazynb.sources.stable import with_stable_table
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics, merged, without_fold

LEAVE_ONE_OUT = "loo"
MOST_FOLDS, MOST_CLASSES_EVALUATED, MOST_RECOUNTS = 1_000, 2_000, 5_000
_ROWS_OF_A_FOLD = 100_000  # that a thread scores at a time


def checked_folds(folds: object) -> int | str:
    if isinstance(folds, str):
        return folds
    if isinstance(folds, int | np.integer) and 2 <= folds <= MOST_FOLDS:
        return int(folds)
    raise LazyNBError(
        f"folds must be a number from 2 to {MOST_FOLDS:,}, 'loo' or a column's name, "
        f"not {short_repr(folds)}."
    )


@with_stable_table
def evaluate(table: Table, options: Options, folds: int | str) -> Evaluation:
    column = folds if isinstance(folds, str) and folds != LEAVE_ONE_OUT else None
    layout = lay_out(table, options, fold=column)
    table.hold_state()
    request = request_for(layout, options)
    if folds == LEAVE_ONE_OUT:
        return _leave_one_out(table, layout, options, request)
    request = replace(request, folds=folds if isinstance(folds, int) else layout.fold)
    # Rows that are at hand need their folds hashed only once.
    is_at_hand = isinstance(table, MemoryTable) and isinstance(folds, int)
    if is_at_hand and layout.time is not None:
        # Only the table itself knows of the rows that have no time.
        checked_statistics(table, layout.request(options), options)
    if is_at_hand and len(rows := pl.concat(table.training_rows(request))):
        table, request = RowsTable(rows), replace(request, folds=column_of("fold", pl.Int64()))
    # Bins must not see the fold that they judge, so with them each fold takes its own pass.
    first = request.needing(*map(unasked, request.needs)) if options.learns_bins else request
    by_fold = checked_statistics(table, first, options)
    names = by_fold.strata["fold"].unique().sort().to_list()
    if not 2 <= len(names) <= MOST_FOLDS:
        raise LazyNBError(
            f"The labelled rows fall in {len(names):,} fold(s); evaluate needs 2 to "
            f"{MOST_FOLDS:,}. For a tiny table, use folds='loo'."
        )
    card = _scorecard(by_fold)
    scorers = {}
    for fold in names:
        if options.learns_bins:
            found = estimate(table, layout, options, replace(request, held_out=(fold,)))
        else:
            found = Estimate(layout, options, without_fold(by_fold, fold, options.half_life))
        scorers[fold] = _scorer(found, card.labels)

    def judge(part: pl.DataFrame) -> None:
        for (fold,), rows in part.partition_by("fold", as_dict=True).items():
            if fold not in scorers:
                raise LazyNBError("The table changed during evaluate. Try again.")
            held = HeldOut(rows, scorers[fold])
            card.add(held.label, held.frequency, _outcomes(held))

    for batch in table.training_rows(request):
        thread_map(judge, list(batch.iter_slices(_ROWS_OF_A_FOLD * len(names))))
    whole = merged(
        [replace(by_fold, strata=by_fold.strata.drop("fold"), counts={})], options.half_life
    )
    method = f"{len(names)}-fold cross-validation"
    return _evaluation(card, method, whole, layout, options)


def _scorecard(statistics: Statistics) -> Scorecard:
    labels = statistics.strata["label"].unique().sort()
    if len(labels) > MOST_CLASSES_EVALUATED:
        raise LazyNBError(
            f"evaluate takes at most {MOST_CLASSES_EVALUATED:,} classes, not {len(labels):,}."
        )
    return Scorecard(labels)


def _scorer(found: Estimate, labels: pl.Series) -> Scorer:
    """One that knows every class, and gives those that its rows lack probability 0."""
    return Scorer(replace(found, statistics=replace(found.statistics, labels=labels)))


def _evaluation(
    card: Scorecard, method: str, whole: Statistics, layout: Layout, options: Options
) -> Evaluation:
    majority = Grid(whole, None).spread(whole.frequency).max(axis=0).sum()
    if layout.target.dtype != pl.Null:
        card.labels = card.labels.cast(layout.target.dtype)
    return card.evaluation(method, float(majority), options.calibrate)


def _outcomes(held: HeldOut) -> Floats:
    scorer = held.scorer
    found = scorer.score(
        held.query, PendingWarnings(), lambda s: outcomes(s, held.label[s.rows], scorer.classes)
    )
    return np.hstack(found)


def _leave_one_out(table: Table, layout: Layout, options: Options, request: Request) -> Evaluation:
    if options.learns_bins:
        raise LazyNBError(
            "folds='loo' cannot be used with binned columns or calibrate, whose bins would have "
            "seen each row. Use a number of folds."
        )
    whole = checked_statistics(table, request, options)
    card, scorer = _scorecard(whole), Scorer(Estimate(layout, options, whole))
    if (
        options.half_life is not None
        and whole.frequency.sum() > MOST_RECOUNTS
        and not layout.weight
    ):
        raise _too_many_recounts()
    rows = pl.concat(table.training_rows(request))
    if len(rows) < 2:
        raise LazyNBError("evaluate needs at least two labelled rows.")
    held = HeldOut(rows, scorer)
    # Subtraction fails for a row that holds nearly all of its class's spread, and decay is
    # measured from a row that may be the one left out. Those rows are counted out exactly.
    found, fragile = np.empty((4, len(rows))), np.ones(len(rows), dtype=bool)
    if options.half_life is None:
        with np.errstate(all="ignore"):
            for scores in scorer.scores(
                held.query, PendingWarnings(), held.left_out(held.frequency)
            ):
                found[:, scores.rows] = outcomes(scores, held.label[scores.rows], scorer.classes)
                fragile[scores.rows] = np.isnan(scores.joint).any(axis=0)
    if fragile.sum() > MOST_RECOUNTS:
        raise _too_many_recounts()
    for row in np.flatnonzero(fragile).tolist():
        others = RowsTable(pl.concat([rows[:row], rows[row + 1 :]]))
        asked = request_for(layout, options, held.query.part(slice(row, row + 1)))
        needs = (replace(need, distinct=True) for need in asked.needs)
        counted = others.aggregate(replace(request, needs=tuple(needs), groups=asked.groups))
        alone = _scorer(Estimate(layout, options, counted), card.labels)
        found[:, row] = _outcomes(HeldOut(rows[row : row + 1], alone))[:, 0]
    card.add(held.label, held.frequency, found)
    return _evaluation(card, "Leave-one-out", whole, layout, options)


def _too_many_recounts() -> LazyNBError:
    return LazyNBError(
        f"folds='loo' would have to recount the table for more than {MOST_RECOUNTS:,} rows, as it "
        "does under half_life and for classes of two rows. Use a number of folds."
    )
