"""Pairs each labelled row with a model that has not seen it, without refitting.

The rows are counted once by fold, and the other folds' counts are merged for each.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Indices
from lazynb.base.columns import INTEGER
from lazynb.base.options import Options
from lazynb.base.threads import thread_map
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Estimate, Scorer
from lazynb.engines.polars.folds import chosen
from lazynb.engines.polars.spool import Spool
from lazynb.engines.polars.table import MemoryTable, PolarsTable, RowsTable, batch_rows, gathered
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import check_kinds, decide_kinds
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request, Split
from lazynb.stats.statistics import Statistics, without_each_fold

# What gives the training rows of a request, perhaps with further columns to pass on.
Reader = Callable[[Request], Iterable[pl.DataFrame]]

LEAVE_ONE_OUT = "loo"
MOST_FOLDS = 1_000
_MOST_RECOUNTS = 5_000
_ROWS_FOR_THREADS = 20_000
_MOST_ROWS, _MOST_SCORES = 100_000, 4_000_000  # that a thread holds at a time


def checked_folds(folds: object) -> int | str:
    """A number of folds, "loo" or the name of a column."""
    if isinstance(folds, str):
        return folds
    if isinstance(folds, int | np.integer) and 2 <= folds <= MOST_FOLDS:
        return int(folds)
    raise LazyNBError(
        f"folds must be a number from 2 to {MOST_FOLDS:,}, 'loo' or a column's name, "
        f"not {short_repr(folds)}."
    )


class Folds(ABC):
    """Labelled rows, and the models that judge them."""

    method: str
    scorer: Scorer  # one of the models
    statistics: Statistics  # of all the rows
    batches: Iterable[pl.DataFrame]  # to be read once

    @abstractmethod
    def map[T](self, rows: pl.DataFrame, work: Callable[[HeldOut], T]) -> list[tuple[Indices, T]]:
        """Split a batch by the model that judges it, and run `work` on each part.

        Each result comes with the positions of its rows in the batch.
        """


def folds_of(table: Table, options: Options, folds: int | str, read: Reader | None = None) -> Folds:
    """The table's labelled rows in folds: so many, those of a column, or one for each row."""
    column = folds if isinstance(folds, str) and folds != LEAVE_ONE_OUT else None
    layout = lay_out(table, options, fold=column)
    table.hold_state()
    request = request_for(layout, options)
    if folds == LEAVE_ONE_OUT:
        return _LeaveOneOut(table, layout, options, request, read or table.training_rows)
    if options.learns_bins:
        decide_kinds(table, layout, options)
    request = replace(request, split=Split(layout.fold or int(folds)))
    dealt, dealt_request = _dealt(table, options, request, read)

    # Bins must not see the fold that they judge, so with them each fold takes its own pass.
    first = dealt_request.with_specs() if options.learns_bins else dealt_request
    by_fold = checked_statistics(dealt, first, options)
    check_kinds(table, first, by_fold)
    names = by_fold.strata["fold"].unique().sort().to_list()
    if not 2 <= len(names) <= MOST_FOLDS:
        raise LazyNBError(
            f"The labelled rows fall in {len(names):,} fold(s), where 2 to {MOST_FOLDS:,} are "
            "needed. For a tiny table, use folds='loo'."
        )

    def recounted(fold: Any) -> Estimate:
        assert dealt_request.split is not None
        rest = replace(dealt_request, split=replace(dealt_request.split, held_out=(fold,)))
        return estimate(dealt, layout, options, rest)

    if options.learns_bins:
        estimates = {fold: recounted(fold) for fold in names}
    else:
        others = without_each_fold(by_fold, options.half_life)
        estimates = {fold: Estimate(layout, options, rest) for fold, rest in others}
    method = f"{len(names)}-fold cross-validation"
    return ByFold(method, by_fold, estimates, dealt.training_rows(dealt_request))


def _dealt(
    table: Table, options: Options, request: Request, read: Reader | None
) -> tuple[Table, Request]:
    """A table that can count by fold, and the request to make of it.

    Typed files are simply read again. A database's rows must all come out to be scored, and text
    is slow to parse, so those are read once and kept. A frame's folds are hashed only once.
    """
    is_in_memory = isinstance(table, MemoryTable)
    if read is None and isinstance(table, PolarsTable) and not (is_in_memory or table.is_parsed):
        return table, request
    unhashed = replace(request, split=None) if request.hashed_folds else request
    overview = replace(request, split=None).with_specs()
    if request.time is not None:  # only the table itself knows of rows that have no time
        checked_statistics(table, overview, options)
    batches = (read or table.training_rows)(unhashed)
    if not isinstance(table, PolarsTable):  # equal rows are spread within a batch, so none is tiny
        batches = gathered(batches, batch_rows(len(table.names)))
    rows = chosen(batches, request)
    # They are counted as they come, while the database works on the next ones.
    kept = [*rows] if is_in_memory else Spool(rows, lazily=True)
    if not any(map(len, kept)):
        checked_statistics(table, overview, options)  # says why there are none
    by_fold = replace(unhashed, split=unhashed.split or Split(INTEGER))
    return RowsTable(kept, table.warnings), by_fold


def scorer_of(counted: Estimate, labels: pl.Series) -> Scorer:
    """A scorer that knows all these classes, and gives probability 0 to those without rows."""
    return Scorer(replace(counted, statistics=replace(counted.statistics, labels=labels)))


def rows_at_once(scorer: Scorer) -> int:
    """How many rows to give a thread."""
    return min(_MOST_SCORES // len(scorer.grid.labels), _MOST_ROWS)


class ByFold(Folds):
    """Rows whose column `fold` says which estimate judges them."""

    def __init__(
        self,
        method: str,
        statistics: Statistics,
        estimates: dict[Any, Estimate],
        batches: Iterable[pl.DataFrame],
    ) -> None:
        self.method, self.statistics, self.batches = method, statistics, batches
        labels = statistics.strata["label"].unique()
        self._scorers = {fold: scorer_of(counted, labels) for fold, counted in estimates.items()}
        self.scorer = next(iter(self._scorers.values()))

    def map[T](self, rows: pl.DataFrame, work: Callable[[HeldOut], T]) -> list[tuple[Indices, T]]:
        def of_fold(places: pl.Series) -> tuple[Indices, T]:
            part = rows[places]  # only now, so that its memory serves the next part too
            scorer = self._scorers.get(part["fold"][0])
            if scorer is None or (held := HeldOut(part, scorer)).label.min() < 0:
                raise LazyNBError("The table changed while it was being read. Try again.")
            return places.to_numpy(), work(held)

        size = rows_at_once(self.scorer) * len(self._scorers)
        slices = rows[["fold"]].with_row_index("place").iter_slices(size)
        parts = [part["place"] for numbered in slices for part in numbered.partition_by("fold")]
        return thread_map(of_fold, parts, at_once=len(rows) >= _ROWS_FOR_THREADS)


class _LeaveOneOut(Folds):
    """Each row is subtracted from the statistics. All the rows are one batch, in memory."""

    method = "Leave-one-out"

    def __init__(
        self, table: Table, layout: Layout, options: Options, request: Request, read: Reader
    ) -> None:
        if options.learns_bins:
            raise LazyNBError(
                "folds='loo' cannot be used with binned columns or calibrate, whose bins would "
                "have seen each row. Use a number of folds."
            )
        self._layout, self._options, self._request = layout, options, request
        self.statistics = checked_statistics(table, request, options)
        self.scorer = Scorer(Estimate(layout, options, self.statistics))
        if options.half_life is not None and not layout.weight:
            _check_recounts(self.statistics.frequency.sum())
        self.batches = [rows := pl.concat(read(request))]
        if len(rows) < 2:
            raise LazyNBError("To hold a row out, the table needs at least two labelled rows.")

    def map[T](self, rows: pl.DataFrame, work: Callable[[HeldOut], T]) -> list[tuple[Indices, T]]:
        # Subtraction fails for a row that holds nearly all of its class's spread, and decay is
        # measured from a row that may be the one left out. For those, the rest are recounted.
        # `work` may add to totals, so they have to be found by a scoring pass before it.
        scorer, is_fragile = self.scorer, np.ones(len(rows), dtype=bool)
        if self._options.half_life is None:
            encoded = HeldOut(rows, scorer).subtracted().encoded
            parts = scorer.score(encoded, lambda scores: np.isnan(scores.joint).any(axis=0))
            is_fragile = np.concatenate(parts)
        _check_recounts(int(is_fragile.sum()))
        done = [
            (at, work(self._recounted(rows, at.item(), scorer))) for at in np.argwhere(is_fragile)
        ]
        if len(sturdy := np.flatnonzero(~is_fragile)):
            done.append((sturdy, work(HeldOut(rows[sturdy], scorer).subtracted())))
        return done

    def _recounted(self, rows: pl.DataFrame, at: int, whole: Scorer) -> HeldOut:
        row, others = rows[at : at + 1], RowsTable([pl.concat([rows[:at], rows[at + 1 :]])])
        asked = request_for(self._layout, self._options, HeldOut(row, whole).encoded)
        specs = tuple(replace(spec, distinct=True) for spec in asked.specs)
        counted = others.aggregate(replace(self._request, specs=specs, groups=asked.groups))
        return HeldOut(
            row, scorer_of(Estimate(self._layout, self._options, counted), whole.grid.labels)
        )


def _check_recounts(rows: float) -> None:
    if rows > _MOST_RECOUNTS:
        raise LazyNBError(
            f"folds='loo' would have to recount the table for more than {_MOST_RECOUNTS:,} rows, "
            "as it does under half_life and for classes of two rows. Use a number of folds."
        )
