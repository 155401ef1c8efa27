"""Cross-validation without refits: aggregate once by fold, merge the other folds, then stream."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.options import Options
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Scores
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.reports.evaluation import Evaluation, Scorecard, outcomes
from lazynb.sources.opening import with_stable_table
from lazynb.stats.grid import Grid
from lazynb.stats.layout import Layout
from lazynb.stats.statistics import Statistics, merged
from lazynb.tasks.folds import folds_of

_MOST_CLASSES_EVALUATED = 2_000


@with_stable_table
def evaluate(table: Table, options: Options, folds: int | str) -> Evaluation:
    """How well each row is predicted by a model that has not seen it."""
    dealt = folds_of(table, options, folds)
    card = _scorecard(dealt.statistics)
    for rows in dealt.batches:
        dealt.map(rows, lambda held: card.add(held.label, held.frequency, _outcomes(held)))
    strata = dealt.statistics.strata.drop("fold", strict=False)
    whole = merged([replace(dealt.statistics, strata=strata, counts={})], options.half_life)
    return _evaluation(card, dealt.method, whole, dealt.layout, options)


def _scorecard(statistics: Statistics) -> Scorecard:
    labels = statistics.strata["label"].unique().sort()
    if len(labels) > _MOST_CLASSES_EVALUATED:
        raise LazyNBError(
            f"evaluate takes at most {_MOST_CLASSES_EVALUATED:,} classes, not {len(labels):,}."
        )
    return Scorecard(labels)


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
