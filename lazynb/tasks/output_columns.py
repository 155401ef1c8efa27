"""The columns that `classify` adds to rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.columns import name_key
from lazynb.base.options import check_count, check_probability
from lazynb.bayes.decision import NO_CHOICE, first_best, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.log_odds import contrast, log_odds
from lazynb.bayes.scorer import Scorer, Scores
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.sources.frames import to_pandas
from lazynb.sources.rows import Rows
from lazynb.tasks.reasons import reasons

_MOST_COLUMNS = 100  # of each sort
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class OutputColumns:
    """The arguments of `classify` that say which columns to add."""

    prefix: str = ""
    probabilities: bool = False
    min_probability: float = 0.0
    top: int = 1
    reasons: int = 0
    toward: Any = None

    def __post_init__(self) -> None:
        check_probability(self.min_probability, "min_probability")
        check_count(self.top, "top", 1, _MOST_COLUMNS)
        check_count(self.reasons, "reasons", 0, _MOST_COLUMNS)
        if not isinstance(self.prefix, str):
            raise LazyNBError(f"prefix must be text, not {short_repr(self.prefix)}.")
        if self.toward is not None and not self.reasons:
            raise LazyNBError("toward says which class the reasons are for. Ask for reasons too.")

    def names(self, scorer: Scorer | None) -> list[str]:
        """Their names. Without a scorer, only those that do not depend on the classes."""
        ranks = ["", *(f"_{rank}" for rank in range(2, self.top + 1))]
        names = [name + rank for rank in ranks for name in ("prediction", "probability")]
        names += (
            (f"p_{label}" for label in scorer.classes.labels)
            if scorer and self.probabilities
            else ()
        )
        names += (f"reason_{rank}" for rank in range(1, self.reasons + 1))
        return [self.prefix + name for name in names]

    def refuse_clash(self, names: list[str], scorer: Scorer | None) -> None:
        """Raise if rows with these columns have one of the new ones already."""
        refuse_clash(names, self.names(scorer))

    def rows_at_once(self, scorer: Scorer) -> int:
        """So many that what `of` holds stays small, however many the classes or the features."""
        held = scorer.grid.shape[0] + len(scorer.estimate.layout.features) if self.reasons else 0
        return max(_VALUES_AT_ONCE // (len(self.names(scorer)) + held), 1)

    def of(self, scorer: Scorer, encoded: EncodedRows) -> pl.DataFrame:
        """The columns, for some rows."""
        toward = None if self.toward is None else scorer.classes.position(self.toward, "toward")
        parts = scorer.score(
            encoded,
            lambda scores: self._decided(scorer, scores, toward),
            by_feature=self.reasons > 0,
        )
        choices, chances, *why = map(np.hstack, zip(*parts, strict=True))
        columns: list[Any] = []
        for choice, chance in zip(choices, chances, strict=False):
            columns += [scorer.labels_of(choice), chance]
        columns += [*chances[self.top :]]
        if why:
            columns += reasons(scorer, encoded, why[0], why[1], self.reasons)
        return pl.DataFrame(dict(zip(self.names(scorer), columns, strict=True)), nan_to_null=True)

    def _decided(self, scorer: Scorer, scores: Scores, toward: int | None) -> list[np.ndarray]:
        """For a range of rows: the `top` choices and the probabilities, an array of each.

        With reasons, also the contrast and the log odds of each feature, which `reasons` takes.
        """
        choices, chances = _ranked(scorer, scores, self.top), posterior(scores.joint)
        chosen = np.where(
            choices == NO_CHOICE, np.nan, np.take_along_axis(chances, choices, axis=0)
        )
        choices[chosen < self.min_probability] = NO_CHOICE
        decided = [choices, np.vstack([chosen, chances]) if self.probabilities else chosen]
        if not self.reasons:
            return decided
        favoured = choices[0] if toward is None else np.full(choices.shape[1], toward)
        signs = contrast(scores.joint, scores.present, favoured, against_all=toward is not None)
        own = [log_odds(block, signs)[None] for block in scores.terms]
        return [*decided, signs, scorer.in_feature_order(own, len(favoured), classes=1)[0]]


def _ranked(scorer: Scorer, scores: Scores, top: int) -> Indices:
    """The prediction, and then the likeliest of the classes that are left."""
    choices = [scorer.classes.choose(scores.joint, scores.present)]
    left: Floats = scores.joint.copy() if top > 1 else scores.joint
    for _ in range(1, top):
        left[choices[-1], np.arange(left.shape[1])] = -np.inf
        choices.append(first_best(left))
    return np.array(choices)


def refuse_clash(names: list[str], added: list[str]) -> None:
    """Raise if rows with these columns have one of those to be added."""
    taken = set(map(name_key, added))
    if clashes := [name for name in names if name_key(name) in taken]:
        raise LazyNBError(
            f"The rows already have {comma_list(clashes)}. Give the new columns a prefix, "
            "such as prefix='nb_' (--prefix)."
        )


def beside(rows: Rows, matched: dict[str, str], added: pl.DataFrame) -> Any:
    """The rows with the columns added, as pandas if they came so."""
    if rows.pandas is not None:
        return beside_pandas(rows.pandas, added)
    frame = rows.frame()
    if rows.is_positional:
        frame = frame.rename({given: name for name, given in matched.items()})
    return frame.hstack(added) if frame.width else added


def beside_pandas(frame: Any, added: pl.DataFrame) -> Any:
    """A copy of a pandas frame with the columns added."""
    return frame.assign(**{column.name: to_pandas(column, None).array for column in added})
