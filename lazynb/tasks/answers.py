"""What the predict methods return, from a scorer and a query."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.decision import NO_CHOICE, log_posterior, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.sources.frames import to_pandas
from lazynb.sources.rows import Rows
from lazynb.stats.layout import Layout


@dataclass(slots=True)
class Answers(ABC):
    """Rows, and the scorer for them. Each method shapes one kind of answer."""

    rows: Rows
    scorer: Scorer

    @abstractmethod
    def _choices(self) -> Indices:
        """As `Scorer.choices`."""

    @abstractmethod
    def _scores(self, of_joint: Callable[[Floats], Floats]) -> list[Floats]:
        """What the function makes of each range of the rows' joint log-probabilities."""

    def labels(self) -> Any:
        """The label of one row, or a series of them."""
        choices, rows = self._choices(), self.rows
        if rows.is_single:
            return None if choices[0] == NO_CHOICE else self.scorer.classes.labels[choices[0]]
        labels = self.scorer.labels_of(choices)
        return labels if rows.pandas is None else to_pandas(labels, rows.pandas.index)

    def probabilities(self) -> Any:
        """P(class | row)."""
        return self._by_class(posterior)

    def log_probabilities(self) -> Any:
        """log P(class | row)."""
        return self._by_class(log_posterior)

    def joint_log_probabilities(self) -> Any:
        """log P(class, row)."""
        return self._by_class(lambda joint: joint)

    def _by_class(self, of_joint: Callable[[Floats], Floats]) -> Any:
        """A number for each row and class; null where there is none."""
        parts = self._scores(of_joint)
        labels, pandas = self.scorer.classes.labels, self.rows.pandas
        if self.rows.is_single:
            numbers = zip(labels, parts[0][:, 0].tolist(), strict=True)
            return {label: None if isnan(number) else number for label, number in numbers}
        names, table = list(map(str, labels)), np.hstack(parts)
        if pandas is not None:
            return type(pandas)(table.T, index=pandas.index, columns=names)
        return pl.DataFrame(dict(zip(names, table, strict=True)), nan_to_null=True)


@dataclass(slots=True)
class Prediction(Answers):
    """Rows that are scored for each answer."""

    matched: dict[str, str]
    layout: Layout  # may hold features that the answer does not need
    encoded: EncodedRows

    def _choices(self) -> Indices:
        return self.scorer.choices(self.encoded)

    def _scores(self, of_joint: Callable[[Floats], Floats]) -> list[Floats]:
        return self.scorer.score(self.encoded, lambda scores: of_joint(scores.joint))


@dataclass(slots=True)
class ScoredRow(Answers):
    """One row of a model without groups, which has been scored already."""

    joint: Floats

    def _choices(self) -> Indices:
        return self.scorer.classes.choose(self.joint, self.scorer.grid.present)

    def _scores(self, of_joint: Callable[[Floats], Floats]) -> list[Floats]:
        return [of_joint(self.joint)]
