"""Judges the model on rows that it has not seen: by cross-validation, or on other labelled rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index, as_series
from lazynb.base.options import Options
from lazynb.base.threads import thread_map
from lazynb.base.values import to_numbers
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.encoding import read_levels
from lazynb.reports.advice import evaluation_with_notes
from lazynb.reports.evaluation import Evaluation
from lazynb.reports.scorecard import Scorecard
from lazynb.sources.opening import with_stable_table
from lazynb.sources.rows import Rows
from lazynb.stats.statistics import Statistics, sum_by
from lazynb.tasks.classify import BatchClassifier
from lazynb.tasks.folds import Folds, folds_of, rows_at_once, scorer_of


@with_stable_table
def cross_validate(table: Table, options: Options, folds: int | str, positive: Any) -> Evaluation:
    """How well each of the table's rows is predicted by the model of the other folds."""
    dealt = folds_of(table, options, folds)
    card = scorecard_for(dealt, positive)
    for rows in dealt.batches:
        dealt.map(rows, lambda held: bool(card.add(held)))  # so that no outcomes are kept
    return evaluation_with_notes(card, dealt.method)


def scorecard_for(dealt: Folds, positive: Any) -> Scorecard:
    """An empty one for these rows."""
    return Scorecard(dealt.scorer, _sizes(dealt.statistics, dealt.scorer), positive)


def _sizes(statistics: Statistics, scorer: Scorer) -> Floats:
    label = Index(scorer.grid.labels).find(statistics.strata["label"])
    return sum_by(label, statistics.frequency, len(scorer.grid.labels))


def evaluate_on(classifier: BatchClassifier, positive: Any) -> Evaluation:
    """How well the labels of the classifier's own rows are predicted."""
    scorer = classifier.scorer
    while True:
        card = Scorecard(scorer, _sizes(scorer.estimate.statistics, scorer), positive)
        labels = scorer.grid.labels
        for rows, encoded in _labelled(classifier):
            labels = pl.concat([labels, rows["label"]]).unique()
            if len(labels) == len(card.labels):
                _add(card, scorer, rows, encoded)
        if len(labels) == len(card.labels):
            break
        # A class that the table lacks still needs its line in the report.
        layout = scorer.estimate.layout
        target = replace(layout.target, dtype=layout.target.level_dtype)  # an enum may lack it too
        scorer = scorer_of(replace(scorer.estimate, layout=replace(layout, target=target)), labels)
    classifier.rows.notices.warn()
    return evaluation_with_notes(card, "Hold-out test")


def _add(card: Scorecard, scorer: Scorer, rows: pl.DataFrame, encoded: EncodedRows) -> None:
    size = rows_at_once(scorer)

    def add(start: int) -> None:
        part = slice(start, start + size)
        card.add(HeldOut(rows[part], scorer, encoded.part(part)))

    thread_map(add, range(0, len(rows), size))


def accuracy_on(classifier: BatchClassifier) -> float:
    """The share of the classifier's labelled rows whose own label is predicted."""
    scorer, right, total = classifier.scorer, 0, 0
    for rows, encoded in _labelled(classifier, is_weighted=False):
        label = Index(scorer.grid.labels).find(rows["label"])
        right += int(((scorer.choices(encoded) == label) & (label >= 0)).sum())
        total += len(rows)
    classifier.rows.notices.warn()
    return right / total


def _labelled(
    classifier: BatchClassifier, is_weighted: bool = True
) -> Iterator[tuple[pl.DataFrame, EncodedRows]]:
    """The rows that count: their `label`, keys and any `weight`, and their features."""
    layout, matched = classifier.scorer.estimate.layout, classifier.rows.matched
    title, has_any = short_repr(layout.target.name), False
    if layout.target.name not in matched:
        raise LazyNBError(f"To be scored, the rows need their true labels in {title}.")
    keys = {f"k{i}": column for i, column in enumerate(layout.by)} | {"label": layout.target}
    for rows in classifier.rows:
        encoded = classifier.rows.encoded(rows)
        levels = {alias: (read_levels(rows, matched[c.name], c), c) for alias, c in keys.items()}
        frame = pl.DataFrame({a: as_series(v, c.level_dtype) for a, (v, c) in levels.items()})
        counts = frame["label"].is_not_null().to_numpy()
        if is_weighted and (weight := _weights(rows, classifier)) is not None:
            frame, counts = frame.with_columns(weight=weight), counts & (weight > 0)
        if counts.any():
            has_any = True
            yield frame.filter(counts), encoded.taken(np.flatnonzero(counts))
    if not has_any:
        raise LazyNBError(f"None of the rows has a label in {title}.")


def _weights(rows: Rows, classifier: BatchClassifier) -> Floats | None:
    """Those of the model's weight column, if the rows have it."""
    column = classifier.scorer.estimate.layout.weight
    if column is None or (name := classifier.rows.matched.get(column.name)) is None:
        return None
    weights = np.asarray(to_numbers(rows.values(name, column, numeric=True), column), np.float64)
    if (weights < 0).any():
        raise LazyNBError(f"The rows have a negative weight in {short_repr(column.name)}.")
    return weights
