"""What the predict methods return, from a scorer and a query."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.bayes.decision import NO_CHOICE, log_posterior, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.sources.frames import to_pandas
from lazynb.sources.rows import Rows
from lazynb.stats.layout import Layout


@dataclass(slots=True)
class Prediction:
    """Rows, and the scorer for them. Each method scores them, and shapes one kind of answer."""

    rows: Rows
    matched: dict[str, str]
    layout: Layout  # may hold features that the answer does not need
    encoded: EncodedRows
    scorer: Scorer

    def labels(self) -> Any:
        """The label of one row, or a series of them."""
        choices, rows = self.scorer.choices(self.encoded), self.rows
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
        parts = self.scorer.score(self.encoded, lambda s: of_joint(s.joint))
        labels, pandas = self.scorer.classes.labels, self.rows.pandas
        if self.rows.is_single:
            numbers = zip(labels, parts[0][:, 0].tolist(), strict=True)
            return {label: None if isnan(number) else number for label, number in numbers}
        names, table = list(map(str, labels)), np.hstack(parts)
        if pandas is not None:
            return type(pandas)(table.T, index=pandas.index, columns=names)
        return pl.DataFrame(dict(zip(names, table, strict=True)), nan_to_null=True)
