"""Cross-validation without refits: aggregate once by fold, merge the other folds, then stream."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.columns import INTEGER
from lazynb.base.options import Options
from lazynb.base.threads import thread_map
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate, Scorer, Scores
from lazynb.engines.polars.table import MemoryTable, RowsTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import check_kinds, decide_kinds
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.reports.evaluation import Evaluation, Scorecard, outcomes
from lazynb.sources.opening import with_stable_table
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request, Split
from lazynb.stats.statistics import Statistics, merged, without_fold

LEAVE_ONE_OUT = "loo"
_MOST_FOLDS, _MOST_CLASSES_EVALUATED, _MOST_RECOUNTS = 1_000, 2_000, 5_000
_ROWS_OF_A_FOLD = 100_000  # that a thread scores at a time


def checked_folds(folds: object) -> int | str:
    """A number of folds, or a name."""
    if isinstance(folds, str):
        return folds
    if isinstance(folds, int | np.integer) and 2 <= folds <= _MOST_FOLDS:
        return int(folds)
    raise LazyNBError(
        f"folds must be a number from 2 to {_MOST_FOLDS:,}, 'loo' or a column's name, "
        f"not {short_repr(folds)}."
    )


@with_stable_table
def evaluate(table: Table, options: Options, folds: int | str) -> Evaluation:
    """How well each row is predicted by a model that has not seen it."""
    column = folds if isinstance(folds, str) and folds != LEAVE_ONE_OUT else None
    layout = lay_out(table, options, fold=column)
    table.hold_state()
    request = request_for(layout, options)
    if folds == LEAVE_ONE_OUT:
        return _leave_one_out(table, layout, options, request)
    if options.learns_bins:
        decide_kinds(table, layout, options)
    opened, split = table, Split(layout.fold or int(folds))
    # Rows in memory need their folds hashed only once.
    if isinstance(table, MemoryTable) and layout.fold is None and layout.time is None:
        rows = pl.concat(table.training_rows(replace(request, split=split)))
        if len(rows):
            table, split = RowsTable(rows, table.warnings), Split(INTEGER)
    request = replace(request, split=split)

    # Bins must not see the fold that they judge, so with them each fold takes its own pass.
    first = request.with_specs() if options.learns_bins else request
    by_fold = checked_statistics(table, first, options)
    check_kinds(opened, first, by_fold)  # `table` may be only a copy of its rows
    names = by_fold.strata["fold"].unique().sort().to_list()
    if not 2 <= len(names) <= _MOST_FOLDS:
        raise LazyNBError(
            f"The labelled rows fall in {len(names):,} fold(s); evaluate needs 2 to "
            f"{_MOST_FOLDS:,}. For a tiny table, use folds='loo'."
        )
    card, scorers = _scorecard(by_fold), {}
    for fold in names:
        if options.learns_bins:
            rest = replace(request, split=Split(split.by, (fold,)))
            others = estimate(table, layout, options, rest)
        else:
            others = Estimate(layout, options, without_fold(by_fold, fold, options.half_life))
        scorers[fold] = _scorer(others, card.labels)

    def score(part: pl.DataFrame) -> None:
        for (fold,), rows in part.partition_by("fold", as_dict=True).items():
            if fold not in scorers:
                raise LazyNBError("The table changed during evaluate. Try again.")
            held = HeldOut(rows, scorers[fold])
            card.add(held.label, held.frequency, _outcomes(held))

    for batch in table.training_rows(request):
        thread_map(score, list(batch.iter_slices(_ROWS_OF_A_FOLD * len(names))))
    unsplit = replace(by_fold, strata=by_fold.strata.drop("fold"), counts={})
    whole = merged([unsplit], options.half_life)
    return _evaluation(card, f"{len(names)}-fold cross-validation", whole, layout, options)


def _scorecard(statistics: Statistics) -> Scorecard:
    labels = statistics.strata["label"].unique().sort()
    if len(labels) > _MOST_CLASSES_EVALUATED:
        raise LazyNBError(
            f"evaluate takes at most {_MOST_CLASSES_EVALUATED:,} classes, not {len(labels):,}."
        )
    return Scorecard(labels)


def _scorer(counted: Estimate, labels: pl.Series) -> Scorer:
    """One that knows every class, and gives those that its rows lack probability 0."""
    return Scorer(replace(counted, statistics=replace(counted.statistics, labels=labels)))


def _evaluation(
    card: Scorecard, method: str, whole: Statistics, layout: Layout, options: Options
) -> Evaluation:
    majority = Grid(whole, None).spread(whole.frequency).max(axis=0).sum()
    if layout.target.dtype != pl.Null:
        card.labels = card.labels.cast(layout.target.dtype)
    return card.evaluation(method, float(majority), options)


def _outcomes(held: HeldOut) -> Floats:
    def of_range(scores: Scores) -> Floats:
        return outcomes(scores, held.label[scores.rows], held.scorer.classes)

    return np.hstack(held.scorer.score(held.encoded, of_range))


def _leave_one_out(table: Table, layout: Layout, options: Options, request: Request) -> Evaluation:
    if options.learns_bins:
        raise LazyNBError(
            "folds='loo' cannot be used with binned columns or calibrate, whose bins would have "
            "seen each row. Use a number of folds."
        )
    whole = checked_statistics(table, request, options)
    card, scorer = _scorecard(whole), Scorer(Estimate(layout, options, whole))
    if options.half_life is not None and not layout.weight:
        _check_recounts(whole.frequency.sum())
    rows = pl.concat(table.training_rows(request))
    if len(rows) < 2:
        raise LazyNBError("evaluate needs at least two labelled rows.")
    held = HeldOut(rows, scorer)
    # Subtraction fails for a row that holds nearly all of its class's spread, and decay is
    # measured from a row that may be the one left out. Those rows are counted out exactly.
    results, is_fragile = np.empty((4, len(rows))), np.ones(len(rows), dtype=bool)
    if options.half_life is None:

        def record(scores: Scores) -> None:
            results[:, scores.rows] = outcomes(scores, held.label[scores.rows], scorer.classes)
            is_fragile[scores.rows] = np.isnan(scores.joint).any(axis=0)

        scorer.score(held.left_out(held.frequency), record)
    _check_recounts(is_fragile.sum())
    for row in np.flatnonzero(is_fragile).tolist():
        others = RowsTable(pl.concat([rows[:row], rows[row + 1 :]]))
        asked = request_for(layout, options, held.encoded.part(slice(row, row + 1)))
        specs = (replace(spec, distinct=True) for spec in asked.specs)
        counted = others.aggregate(replace(request, specs=tuple(specs), groups=asked.groups))
        alone = _scorer(Estimate(layout, options, counted), card.labels)
        results[:, row] = _outcomes(HeldOut(rows[row : row + 1], alone))[:, 0]
    card.add(held.label, held.frequency, results)
    return _evaluation(card, "Leave-one-out", whole, layout, options)


def _check_recounts(rows: float) -> None:
    if rows > _MOST_RECOUNTS:
        raise LazyNBError(
            f"folds='loo' would have to recount the table for more than {_MOST_RECOUNTS:,} rows, "
            "as it does under half_life and for classes of two rows. Use a number of folds."
        )
