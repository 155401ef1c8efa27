"""What the predict methods return, from a scorer and a query."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.columns import name_key
from lazynb.base.options import check_probability
from lazynb.bayes.decision import NO_CHOICE, log_posterior, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer, Scores
from lazynb.errors import LazyNBError, comma_list, short_repr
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

    def _choices(self) -> Indices:
        choose = self.scorer.classes.choose
        parts = self.scorer.score(self.encoded, lambda s: choose(s.joint, s.present))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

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

    def names(self, scorer: Scorer | None) -> list[str]:
        """Without a scorer, those that do not depend on the classes."""
        labels = scorer.classes.labels if scorer and self.probabilities else []
        names = ["prediction", "probability", *(f"p_{label}" for label in labels)]
        return [self.prefix + name for name in names]

    def refuse_clash(self, names: list[str], scorer: Scorer | None) -> None:
        """Raise if rows with these columns have one of the new ones already."""
        taken = set(map(name_key, self.names(scorer)))
        if clashes := [name for name in names if name_key(name) in taken]:
            raise LazyNBError(
                f"The rows already have {comma_list(clashes)}. Give the new columns a prefix, "
                "such as prefix='nb_' (--prefix)."
            )

    def of(self, scorer: Scorer, encoded: EncodedRows) -> pl.DataFrame:
        """The columns, for some rows."""

        def decide(scores: Scores) -> tuple[Indices, Floats]:
            choice = scorer.classes.choose(scores.joint, scores.present)
            chances = posterior(scores.joint)
            chosen = np.take_along_axis(chances, choice[None], axis=0)
            choice[chosen[0] < self.min_probability] = NO_CHOICE
            return choice, np.vstack([chosen, chances]) if self.probabilities else chosen

        choices, chances = zip(*scorer.score(encoded, decide), strict=True)
        columns = [scorer.labels_of(np.concatenate(choices)), *np.hstack(chances)]
        return pl.DataFrame(dict(zip(self.names(scorer), columns, strict=True)), nan_to_null=True)

    def beside(self, prediction: Prediction) -> Any:
        """The prediction's rows with the columns added."""
        rows = prediction.rows
        self.refuse_clash(rows.names, prediction.scorer)
        added = self.of(prediction.scorer, prediction.encoded)
        if rows.pandas is not None:
            return rows.pandas.assign(**{c.name: to_pandas(c, None).array for c in added})
        frame = rows.frame()
        if rows.is_positional:
            frame = frame.rename({given: name for name, given in prediction.matched.items()})
        return frame.hstack(added) if frame.width else added
