"""The look-up-table form of a model: precomputed once, on request, and then instant."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from lazynb.base.forks import refuse_after_fork
from lazynb.base.remote.path import path_at
from lazynb.bayes.drift.meter import DriftMeter
from lazynb.bayes.plain_row import PlainRowScorer
from lazynb.bayes.scorer import Estimate, Scorer
from lazynb.errors import LazyNBError
from lazynb.learning.checks import check_weights
from lazynb.predictor import Predictor
from lazynb.snapshots import loading, saving
from lazynb.snapshots.exact import ExactSums
from lazynb.sources.opening import Source
from lazynb.sources.rows import Rows
from lazynb.sources.text.options import TextOptions
from lazynb.tasks.answers import Answers, Prediction, ScoredRow
from lazynb.tasks.batches import RowBatches
from lazynb.tasks.classify import BatchClassifier, Job
from lazynb.tasks.drift import drift_of_rows
from lazynb.tasks.predict import predict_stored
from lazynb.tasks.probabilities import probability_table
from lazynb.tasks.snapshot import update_snapshot


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Predictor):
    """A model as it was at one moment, which answers from look-up tables.

    Get one from `NaiveBayes.snapshot` or `lazynb.load`. It never changes, and does not follow its
    table.
    """

    _estimate: Estimate
    _exact_sums: ExactSums
    _text: TextOptions = field(default_factory=TextOptions)
    _storage: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        layout, statistics = self._estimate.layout, self._estimate.statistics
        return (
            f"<Snapshot of {layout.target.name!r}: {statistics.frequency.sum():,.0f} rows, "
            f"{statistics.strata['label'].n_unique():,} classes, {len(layout.features):,} columns>"
        )

    def probabilities(self) -> pl.DataFrame:
        """A frame of the model's probabilities, with the counts behind them.

        It has a row for each class of the prior, and for each class and value of each column. A
        Gaussian column has a `mean` and a `variance` for each class instead.
        """
        refuse_after_fork()
        return probability_table(self._scorer)

    def add(self, rows: Any) -> Snapshot:
        """A new snapshot that has also learned from these labelled rows."""
        return self._updated(rows, +1)

    def remove(self, rows: Any) -> Snapshot:
        """A new snapshot without these labelled rows, which this one must have learned from."""
        return self._updated(rows, -1)

    def save(
        self, path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
    ) -> None:
        """Save it to a path or URL, for `lazynb.load`. The file appears whole or not at all."""
        storage = self._storage if storage_options is None else storage_options
        saving.write(path_at(path, storage), self._estimate, self._exact_sums)

    @cached_property
    def _scorer(self) -> Scorer:
        statistics, weight = self._estimate.statistics, self._estimate.layout.weight
        if not len(statistics.size):
            raise LazyNBError("The snapshot is empty: every row has been removed.")
        if weight is not None:
            check_weights(statistics, weight.name)
        return Scorer(self._estimate)

    @cached_property
    def _plain_rows(self) -> PlainRowScorer:
        return PlainRowScorer(self._scorer)

    def _answer[T](self, rows: Rows | Source, answer: Callable[[Answers], T]) -> T:
        if isinstance(rows, Rows) and rows.row is not None:
            joint = self._plain_rows.joint(rows.row)
            if joint is not None:
                return answer(ScoredRow(rows, self._scorer, joint))
        return self._predict(rows, answer)

    def _predict[T](
        self, rows: Rows | Source, answer: Callable[[Prediction], T], every_column: bool = False
    ) -> T:
        return predict_stored(self._scorer, rows, answer)

    def _classifier(self, job: Job) -> BatchClassifier:
        classifier = BatchClassifier(job, self._estimate.layout)
        classifier.use(self._scorer)
        return classifier

    def _drift(self, rows: Rows | Source) -> pl.DataFrame:
        counted = self._scorer.estimate
        meter = DriftMeter(counted, is_thorough=True)
        return drift_of_rows(meter, RowBatches(rows, counted.layout))

    def _updated(self, rows: Any, sign: int) -> Snapshot:
        updated = update_snapshot(self._estimate, self._exact_sums, self._rows(rows), sign)
        return Snapshot(*updated, self._text, self._storage)


def load(
    path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Snapshot:
    """Open the snapshot that `Snapshot.save` wrote to a path or URL. No code in the file is run."""
    refuse_after_fork()
    return Snapshot(*loading.read(path_at(path, storage_options)), _storage=storage_options)
