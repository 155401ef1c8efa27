"""Why one row got its answer."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError
from lazynb.reports.charts.waterfall import waterfall
from lazynb.reports.render import Report, format_value

STATISTICS = ("count", "total", "mean", "variance")
_TIE = 1e-6  # probabilities closer than this are equal
_LONGEST_VALUE, _LONGEST_CONDITIONS = 40, 160


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """`table` has a row for the prior and for each column. For each class it holds the statistics
    used, such as `count_<label>`, and `log_p_<label>`, which sums to the joint log-probability."""

    table: pl.DataFrame
    prediction: Any
    runner_up: Any
    probabilities: dict[Any, float | None]

    def _headline(self) -> str:
        if self.prediction is None:
            return "No prediction: every class has probability 0"
        chances = {label: self.probabilities[label] or 0.0 for label in self._compared()}
        said = [f"{format_value(label, exact=True)} ({p:.1%})" for label, p in chances.items()]
        is_by_rule = max(chances.values()) > chances[self.prediction] + _TIE
        return (", which the cost or threshold prefers to " if is_by_rule else ", ahead of ").join(
            said
        )

    def _compared(self) -> list[Any]:
        compared = [label for label in (self.prediction, self.runner_up) if label is not None]
        return compared or list(self.probabilities)[:2]

    def _log_odds(self) -> pl.Series:
        return self.table[f"log_p_{self.prediction}"] - self.table[f"log_p_{self.runner_up}"]

    def sections(self) -> list[str | pl.DataFrame]:
        rows = list(self.table.iter_rows(named=True))
        shown: dict[str, Any] = {
            "column": [
                row["column"] if row["column"] is not None else f"({row['kind']})" for row in rows
            ],
            "value": [_value(row) for row in rows],
        }
        for label in self._compared():
            shown[f"in {label}"] = [_summary(row, label) for row in rows]
        if "weight" in self.table.columns:
            shown["weight"] = self.table["weight"]
        legend = []
        if self.runner_up is not None:
            shown["log odds"] = self._log_odds().round(2)
            legend = [
                f"Positive log odds favour {self.prediction}, negative ones {self.runner_up}."
            ]
        if self.table["note"].is_not_null().any():
            shown["note"] = self.table["note"]
        lead = "" if self.prediction is None else "Prediction: "
        return [lead + self._headline(), pl.DataFrame(shown), *legend]

    def plot(self) -> Any:
        """An Altair waterfall from the prior to the decision, winner against runner-up."""
        if self.runner_up is None:
            raise LazyNBError("There is nothing to plot: the row has no two classes to compare.")
        rows = zip(self.table.iter_rows(named=True), self._log_odds().fill_nan(0), strict=True)
        steps = [(_step_name(row), odds) for row, odds in rows if self._is_used(row)]
        winner, rival = (format_value(label, exact=True) for label in self._compared())
        return waterfall(steps, winner, rival, self._headline())

    def _is_used(self, row: dict[str, Any]) -> bool:
        """Whether a line is part of the score: one that was skipped has no statistics."""
        labels = self.probabilities
        return any(_summary(row, label) is not None or row[f"log_p_{label}"] for label in labels)


def _step_name(row: dict[str, Any]) -> str:
    if row["column"] is None or row["kind"] == "interaction":
        return format_value(row["value"] or row["kind"])
    return format_value(f"{row['column']} = {row['value']}")


def _value(row: dict[str, Any]) -> str | None:
    longest = _LONGEST_CONDITIONS if row["kind"] == "interaction" else _LONGEST_VALUE
    return row["value"] and format_value(row["value"][:longest])


def _summary(row: dict[str, Any], label: Any) -> str | None:
    count, total, mean, variance = (row[f"{name}_{label}"] for name in STATISTICS)
    if variance is not None:
        return f"{format_value(mean)} ± {format_value(variance**0.5)}"
    if count is None and total is not None:
        return f"{format_value(total)} rows"  # a date has a count for each of its parts
    return None if total is None else f"{format_value(count)} of {format_value(total)}"
