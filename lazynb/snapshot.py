"""The look-up-table form of a model: precomputed once, on request, and then instant."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from lazynb.base.forks import refuse_after_fork
from lazynb.base.notices import PendingWarnings
from lazynb.base.options import Options
from lazynb.bayes.scorer import Estimate, Scorer
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.learning.encoding import match_row, match_table
from lazynb.learning.estimation import check_weights, estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.predictor import Predictor
from lazynb.snapshots import file as snapshot_file
from lazynb.snapshots import updating
from lazynb.snapshots.updating import ExactSums
from lazynb.sources.text.options import TextOptions
from lazynb.tasks.knowledge import Knowledge, Stored

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Predictor):
    """A model as it was at one moment. Get one from `NaiveBayes.snapshot` or `lazynb.load`."""

    _estimate: Estimate
    _exact_sums: ExactSums
    _text: TextOptions = field(default_factory=TextOptions)

    def __repr__(self) -> str:
        layout, statistics = self._estimate.layout, self._estimate.statistics
        return (
            f"<Snapshot of {layout.target.name!r}: {statistics.frequency.sum():,.0f} rows, "
            f"{statistics.strata['label'].n_unique():,} classes, {len(layout.features):,} columns>"
        )

    def add(self, rows: Any) -> "Snapshot":
        """A snapshot that has also learned these labelled rows."""
        return self._updated(rows, +1)

    def remove(self, rows: Any) -> "Snapshot":
        """A snapshot that has forgotten these rows, which it must have learned."""
        return self._updated(rows, -1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `lazynb.load`. It appears whole or not at all."""
        snapshot_file.write(Path(path).expanduser(), self._estimate, self._exact_sums)

    @cached_property
    def _knowledge(self) -> Stored:
        statistics, weight = self._estimate.statistics, self._estimate.layout.weight
        if not len(statistics.size):
            raise LazyNBError("The snapshot is empty: every row has been removed.")
        if weight is not None:
            check_weights(statistics, weight.name)
        return Stored(Scorer(self._estimate))

    def _consult(self, work: Callable[[Knowledge], T]) -> T:
        return work(self._knowledge)

    def _updated(self, rows: Any, sign: int) -> "Snapshot":
        refuse_after_fork()
        found, layout = self._estimate, self._estimate.layout
        if obstacle := _obstacle(found.options):
            raise LazyNBError(
                f"A snapshot taken with {obstacle} cannot add or remove rows. Take a new one."
            )
        given, notices = self._reader(rows)(layout.finder), PendingWarnings()
        if given.is_positional:
            raise LazyNBError("To be added or removed, rows need named columns and their labels.")
        matched = (
            match_row(given, layout.finder)
            if given.is_single
            else match_table(given, layout, notices)
        )
        layout = updating.with_new_spellings(layout, given, matched)
        frame, request = updating.training_rows(given, matched, replace(found, layout=layout))
        statistics, exact_sums = updating.updated(
            found.statistics, self._exact_sums, frame, request, sign
        )
        notices.warn()
        declared = layout.target.dtype
        if isinstance(declared, pl.Enum) and not {*frame["label"]} <= {*declared.categories}:
            layout = replace(
                layout, target=replace(layout.target, type="String", dtype=pl.String())
            )
        return Snapshot(
            replace(found, layout=layout, statistics=statistics), exact_sums, self._text
        )


def _obstacle(options: Options) -> str | None:
    used = {
        "where": options.where is not None,
        "half_life": options.half_life is not None,
        "calibrate": options.calibrate,
        "binned columns": options.learns_bins,
    }
    return next((name for name, is_used in used.items() if is_used), None)


def snapshot_of(table: Table, options: Options, text: TextOptions) -> Snapshot:
    layout = lay_out(table, options)
    request = request_for(layout, options)
    found = estimate(table, layout, options, request)
    exact_sums = (
        {} if _obstacle(options) else updating.exact_sums_of(table, request, found.statistics)
    )
    snapshot = Snapshot(found, exact_sums, text)
    snapshot._consult(lambda _: None)  # builds the tables now, and so raises now
    return snapshot


def load(path: str | os.PathLike[str]) -> Snapshot:
    """The snapshot that `Snapshot.save` wrote. Loading runs no code from the file."""
    refuse_after_fork()
    return Snapshot(*snapshot_file.read(Path(path).expanduser()))
