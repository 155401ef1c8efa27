"""The SQL form of `bayes.decision`: from each class's score to the row's answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lazynb.bayes.decision import TIE_TOLERANCE
from lazynb.tasks.view.model import SqlModel

# Only a sum that holds `sql_terms.IMPOSSIBLE` is lower. No score is as high as the second.
_LEAST_POSSIBLE, _ABOVE_ANY_SCORE = "-1e299", "1e300"

# From an aggregate's name and an expression of one class, the aggregate over the row's classes.
type OverClasses = Callable[[str, str], str]


@dataclass(frozen=True)
class Choice:
    """`label` and `joint` are the SQL of one class's label and joint log-probability."""

    model: SqlModel
    has_probabilities: bool
    label: str = "label"
    joint: str = "joint"

    def steps(self, over: OverClasses) -> list[dict[str, str]]:
        """The row's aggregates, which the other methods use. Each step uses the earlier ones."""
        sums = {
            "all_odds": f"CASE WHEN best > {_LEAST_POSSIBLE} THEN {over('sum', self._odds)} END"
        }
        for at, label in enumerate(self._named):
            own = f"CASE WHEN {self._is(label)} THEN {self._odds} ELSE 0 END"
            sums[f"odds{at}"] = over("sum", own)
        steps = [{"best": over("max", self.joint)}, sums]
        if self._has_rule:
            steps.append({"most_merit": over("max", self._merit)})
        return steps

    @property
    def is_best(self) -> str:
        """Whether the class may be chosen. Of several, the first label is."""
        most = "most_merit" if self._has_rule else "best"
        return f"{self._merit} >= {most} - {TIE_TOLERANCE}"

    def if_best(self, x: str) -> str:
        """A value of the class, or null if it may not be chosen."""
        return f"CASE WHEN {self.is_best} THEN {x} END"

    @property
    def answers(self) -> dict[str, str]:
        """The view's new columns, given the first of the best classes, or any if there is none."""
        own = map(self.if_best, [self.label, self._probability])
        answers = [*own, *map(self._chance_of, self._listed)]
        return {f"a{at}": sql for at, sql in enumerate(answers)}

    @property
    def _has_rule(self) -> bool:
        """Whether a class's merit is other than its score."""
        return bool(self.model.options.threshold or self.model.options.cost)

    @property
    def _listed(self) -> list[Any]:
        return [*self.model.scorer.classes.labels] if self.has_probabilities else []

    @property
    def _named(self) -> list[Any]:
        """The classes whose probability is needed, whichever is chosen."""
        return [*dict.fromkeys([*self._listed, *(actual for actual, _ in self.model.options.cost)])]

    @property
    def _score(self) -> str:
        return f"CASE WHEN {self.joint} > {_LEAST_POSSIBLE} THEN {self.joint} END"

    @property
    def _odds(self) -> str:
        # PostgreSQL raises when exp() underflows.
        return f"CASE WHEN {self.joint} - best > -500 THEN exp({self.joint} - best) ELSE 0 END"

    @property
    def _probability(self) -> str:
        return f"{self._odds} / all_odds"

    @property
    def _merit(self) -> str:
        """The class of the greatest merit is chosen, and never one whose merit is null."""
        model, options = self.model, self.model.options
        for label, least in options.threshold.items():
            is_reached = f"{self._probability} >= {model.literal(least - TIE_TOLERANCE)}"
            own = f"CASE WHEN {is_reached} THEN {_ABOVE_ANY_SCORE} END"
            return f"CASE WHEN {self._is(label)} THEN {own} ELSE {self._score} END"
        merit = self._probability if options.cost else self._score
        for (actual, predicted), cost in options.cost.items():
            extra = cost - (model.label(actual) != model.label(predicted))
            risk = f"{model.literal(extra)} * {self._chance_of(actual)}"
            merit += f"\n  - CASE WHEN {self._is(predicted)} THEN {risk} ELSE 0 END"
        return merit

    def _is(self, label: Any) -> str:
        return f"{self.label} = {self.model.label(label)}"

    def _chance_of(self, label: Any) -> str:
        """0 for a class that the row's group lacks, and null for a row without an answer."""
        return f"odds{self._named.index(label)} / all_odds"
