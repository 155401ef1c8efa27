"""What the predict methods return, from a scorer and a query."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices, as_series
from lazynb.base.columns import name_key
from lazynb.base.notices import PendingWarnings
from lazynb.base.options import check_probability
from lazynb.bayes.decision import NO_CHOICE, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer, Scores
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.learning.encoding import read_levels
from lazynb.sources.frames import to_pandas
from lazynb.sources.rows import Rows
from lazynb.stats.layout import Layout


@dataclass(slots=True)
class Prediction:
    rows: Rows
    matched: dict[str, str]
    layout: Layout  # may hold features that the answer does not need
    query: EncodedRows
    scorer: Scorer
    notices: PendingWarnings

    def choices(self) -> Indices:
        choose = self.scorer.classes.choose
        found = self.scorer.score(self.query, self.notices, lambda s: choose(s.joint, s.present))
        return found[0] if len(found) == 1 else np.concatenate(found)


def labels_of(scorer: Scorer, choices: Indices) -> pl.Series:
    labels, dtype = scorer.grid.labels, scorer.estimate.layout.target.dtype
    if dtype != pl.Null:
        labels = labels.cast(dtype)
    position = np.where(choices == NO_CHOICE, len(labels), choices)
    return labels.extend_constant(None, 1).gather(position).alias("prediction")


def predictions(question: Prediction) -> Any:
    choices, rows = question.choices(), question.rows
    if rows.is_single:
        return None if choices[0] == NO_CHOICE else question.scorer.classes.labels[choices[0]]
    labels = labels_of(question.scorer, choices)
    return labels if rows.pandas is None else to_pandas(labels, rows.pandas.index)


def by_class(question: Prediction, of_joint: Callable[[Floats], Floats]) -> Any:
    """A number for each row and class; null where there is none."""
    scorer, rows = question.scorer, question.rows
    found = scorer.score(question.query, question.notices, lambda scores: of_joint(scores.joint))
    labels = scorer.classes.labels
    if rows.is_single:
        numbers = zip(labels, found[0][:, 0].tolist(), strict=True)
        return {label: number if number == number else None for label, number in numbers}
    table = np.hstack(found)
    if rows.pandas is not None:
        return type(rows.pandas)(table.T, index=rows.pandas.index, columns=list(map(str, labels)))
    return pl.DataFrame(dict(zip(map(str, labels), map(_nullable, table), strict=True)))


def _nullable(numbers: Floats) -> pl.Series:
    return pl.Series(numbers, nan_to_null=True)


def accuracy(question: Prediction) -> float:
    scorer, rows = question.scorer, question.rows
    target = scorer.estimate.layout.target
    if target.name not in question.matched:
        raise LazyNBError(
            f"To be scored, the rows need their true labels in {short_repr(target.name)}."
        )
    actual = as_series(read_levels(rows, question.matched[target.name], target), target.level_dtype)
    if actual.null_count() == len(actual):
        raise LazyNBError(f"None of the rows has a label in {short_repr(target.name)}.")
    predicted = labels_of(scorer, question.choices()).cast(actual.dtype)
    return float((predicted == actual).sum()) / (len(actual) - actual.null_count())


@dataclass(frozen=True)
class OutputColumns:
    """The columns that `classify` adds."""

    prefix: str = ""
    probabilities: bool = False
    min_probability: float = 0.0

    def __post_init__(self) -> None:
        check_probability(self.min_probability, "min_probability")
        if not isinstance(self.prefix, str):
            raise LazyNBError(f"prefix must be text, not {short_repr(self.prefix)}.")

    def names(self, scorer: Scorer) -> list[str]:
        each = [f"p_{label}" for label in scorer.classes.labels] if self.probabilities else []
        return [self.prefix + name for name in ("prediction", "probability", *each)]

    def refuse_clash(self, names: list[str], scorer: Scorer | None) -> None:
        added = [self.prefix + "prediction", self.prefix + "probability"]
        taken = set(map(name_key, added if scorer is None else self.names(scorer)))
        if clashes := [name for name in names if name_key(name) in taken]:
            raise LazyNBError(
                f"The rows already have {comma_list(clashes)}. Give the new columns a prefix, "
                "such as prefix='nb_' (--prefix)."
            )

    def of(self, scorer: Scorer, query: EncodedRows, notices: PendingWarnings) -> pl.DataFrame:
        def judge(scores: Scores) -> tuple[Indices, Floats]:
            choice = scorer.classes.choose(scores.joint, scores.present)
            chances = posterior(scores.joint)
            chosen = np.take_along_axis(chances, choice[None], axis=0)
            choice[chosen[0] < self.min_probability] = NO_CHOICE
            return choice, np.vstack([chosen, chances]) if self.probabilities else chosen

        choices, chances = zip(*scorer.score(query, notices, judge), strict=True)
        columns = [labels_of(scorer, np.concatenate(choices)), *map(_nullable, np.hstack(chances))]
        return pl.DataFrame(dict(zip(self.names(scorer), columns, strict=True)))

    def beside(self, question: Prediction) -> Any:
        """The question's rows with the verdicts."""
        rows = question.rows
        self.refuse_clash(rows.names, question.scorer)
        added = self.of(question.scorer, question.query, question.notices)
        if rows.pandas is not None:
            return rows.pandas.assign(**{c.name: to_pandas(c, None).array for c in added})
        frame = rows.frame()
        if rows.is_positional:
            frame = frame.rename({given: name for name, given in question.matched.items()})
        return frame.hstack(added) if frame.width else added
