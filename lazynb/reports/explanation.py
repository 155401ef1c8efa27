"""Why one row got its answer."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from lazynb.errors import LazyNBError
from lazynb.reports.charts.waterfall import waterfall
from lazynb.reports.render import Report, format_value
from lazynb.reports.textbook import fraction, product

Line = dict[str, Any]
STATISTICS = ("count", "total", "mean", "variance", "numerator", "denominator")
_TIE = 1e-6  # probabilities closer than this are equal
_LONGEST_VALUE, _LONGEST_CONDITIONS = 40, 160
_MOST_WORDS_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """What the prior and each column contributed to one row's prediction.

    Print it, or show it in a notebook, for a summary.

    Attributes:
        table: a frame with a line for the prior and for each column. For each class it holds the
            statistics used, such as `count_<label>`, and the log term `log_p_<label>`, whose sum is
            the class's joint log-probability. `log_odds` is how far the line favours the class that
            is explained.
        words: the same for each known word of the text columns, strongest first. Their terms are
            included in their column's line of `table`.
        prediction: the predicted label.
        toward: the class that is compared with all the rest, if one was named. Otherwise the
            prediction is compared with the runner-up.
        runner_up: the likeliest class other than the one that is explained.
        probabilities: `{label: probability}`.
    """

    table: pl.DataFrame
    words: pl.DataFrame
    prediction: Any
    toward: Any
    runner_up: Any
    probabilities: dict[Any, float | None]

    def _compared(self) -> list[Any]:
        """The class that is explained, and its rival."""
        favoured = self.prediction if self.toward is None else self.toward
        compared = [label for label in (favoured, self.runner_up) if label is not None]
        return compared or list(self.probabilities)[:2]

    def _sides(self) -> tuple[str, str]:
        favoured, rival = (format_value(label, exact=True) for label in self._compared())
        is_against_all = self.toward is not None and len(self.probabilities) > 2
        return favoured, "the rest" if is_against_all else rival

    def _said(self, label: Any) -> str:
        return f"{format_value(label, exact=True)} ({self.probabilities[label] or 0:.1%})"

    def _headline(self) -> str:
        if self.prediction is None:
            return "No prediction: every class has probability 0"
        if self.toward not in (None, self.prediction):
            return (
                f"Prediction: {self._said(self.prediction)}. The case for {self._said(self.toward)}"
            )
        chances = [self.probabilities[label] or 0.0 for label in self._compared()]
        link = (
            ", which the cost or threshold prefers to "
            if max(chances) > chances[0] + _TIE
            else ", ahead of "
        )
        return "Prediction: " + link.join(map(self._said, self._compared()))

    def _with_words(self, most: int | None = None) -> list[tuple[Line, list[Line]]]:
        """Each line of the table, with the strongest of its words."""
        words = self.words.partition_by("column", as_dict=True)
        return [
            (line, words.get((line["column"],), self.words.clear())[:most].to_dicts())
            for line in self.table.iter_rows(named=True)
        ]

    def sections(self) -> list[str | pl.DataFrame]:
        lines = []
        for line, words in self._with_words(_MOST_WORDS_SHOWN):
            totals = {f"total_{label}": None for label in self.probabilities if words}
            lines += [line | totals, *words]  # the words have the counts
        shown: dict[str, Any] = {"column": map(_title, lines), "value": map(_value, lines)}
        for label in self._compared():
            shown[f"in {label}"] = [_summary(line, label) for line in lines]
        if "weight" in self.table.columns:
            shown["weight"] = [line["weight"] for line in lines]
        legend = []
        if self.runner_up is not None:
            shown["log odds"] = [round(line["log_odds"], 2) + 0.0 for line in lines]
            legend = ["Positive log odds favour {}, negative ones {}.".format(*self._sides())]
        if self.table["note"].is_not_null().any():
            shown["note"] = [line["note"] for line in lines]
        if (hidden := len(self.table) + len(self.words) - len(lines)) > 0:
            legend.append(f"Weaker words that are not shown: {hidden:,}.")
        frame = pl.DataFrame({name: list(values) for name, values in shown.items()})
        return [self._headline(), frame, *([" ".join(legend)] if legend else []), *self._products()]

    def _products(self) -> list[str | pl.DataFrame]:
        """Each class's product of probabilities, as textbooks print it; none under `calibrate`."""
        if "weight" in self.table.columns:
            return []
        factors = [part for line in self._parts() for part in line if self._is_used(part)]
        lines = [
            (format_value(label, exact=True), product(factors, label)) for label in self._compared()
        ]
        return [pl.DataFrame(lines, ["class", "P(class) × each P(value | class)"], orient="row")]

    def _parts(self) -> list[list[Line]]:
        """The table's lines, with a text replaced by its words and by the words that it lacks."""
        amounts = ["log_odds", *(f"log_p_{label}" for label in self.probabilities)]
        parts = []
        for line, words in self._with_words():
            if words and line["kind"] == "bernoulli":
                rest = {n: (line[n] or 0) - sum(word[n] or 0 for word in words) for n in amounts}
                rest = {
                    name: 0.0 if math.isnan(amount) else amount for name, amount in rest.items()
                }
                words.append(line | rest | {"kind": "absent words"})
            parts.append(words or [line])
        return parts

    def plot(self) -> Any:
        """An Altair waterfall from the prior to the log odds of the class that is explained."""
        if self.runner_up is None:
            raise LazyNBError("There is nothing to plot: the row has no two classes to compare.")
        lines = (part for line in self._parts() for part in line if self._is_used(part))
        steps = [(_step_name(line), line["log_odds"]) for line in lines]
        return waterfall(steps, *self._sides(), self._headline())

    def _is_used(self, line: Line) -> bool:
        """Whether a line is part of the score: one that was skipped has no statistics."""
        labels = self.probabilities
        return any(_summary(line, label) is not None or line[f"log_p_{label}"] for label in labels)


def _title(line: Line) -> str:
    if line["column"] is None:
        return f"({line['kind']})"
    return "" if line["kind"] == "word" else str(line["column"])


def _step_name(line: Line) -> str:
    if line["column"] is None or line["kind"] == "interaction":
        return format_value(line["value"] or line["kind"])
    forms = {"word": '{} has "{}"', "absent words": "the words that {} lacks"}
    form = "{} is missing" if line["value"] is None else forms.get(line["kind"], "{} = {}")
    return format_value(form.format(line["column"], line["value"]))


def _value(line: Line) -> str | None:
    longest = _LONGEST_CONDITIONS if line["kind"] == "interaction" else _LONGEST_VALUE
    text = line["value"] and format_value(line["value"][:longest])
    return f'"{text}"' if line["kind"] == "word" else text


def _summary(line: Line, label: Any) -> str | None:
    count, total, mean, variance = (line[f"{name}_{label}"] for name in STATISTICS[:4])
    if variance is not None:
        return f"{format_value(mean)} ± {format_value(variance**0.5)}"
    if total is None:
        return None
    if count is None:
        return f"{format_value(total)} rows"  # a date has a count for each of its parts
    is_smoothed = line[f"numerator_{label}"] not in (None, count) and "weight" not in line
    smoothed = f" → {fraction(line, label)}" if is_smoothed else ""
    return f"{format_value(count)} of {format_value(total)}{smoothed}"
