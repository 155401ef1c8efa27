"""Why one row got its answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.answers import Question
from lazynb.base.arrays import Floats
from lazynb.base.notices import Notices
from lazynb.base.values import plain
from lazynb.decision import NO_CHOICE, posterior
from lazynb.errors import LazyNBError
from lazynb.kinds.base import MISSING, Evidence
from lazynb.reports import charts
from lazynb.reports.render import Report, cell

_STATISTICS = ("count", "total", "mean", "variance")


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
        chances = [self.probabilities[label] or 0.0 for label in self._compared()]
        said = [
            f"{cell(c, exact=True)} ({p:.1%})"
            for c, p in zip(self._compared(), chances, strict=True)
        ]
        is_by_cost = chances[-1] > chances[0] + 1e-6
        return (", at less expected cost than " if is_by_cost else ", ahead of ").join(said)

    def _compared(self) -> list[Any]:
        compared = [label for label in (self.prediction, self.runner_up) if label is not None]
        return compared or list(self.probabilities)[:2]

    def _log_odds(self) -> pl.Series:
        return self.table[f"log_p_{self.prediction}"] - self.table[f"log_p_{self.runner_up}"]

    def sections(self) -> list[str | pl.DataFrame]:
        rows = list(self.table.iter_rows(named=True))
        shown: dict[str, Any] = {
            "column": self.table["column"].fill_null("(prior)"),
            "value": [row["value"] and cell(row["value"][:40]) for row in rows],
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
        return [
            f"Prediction: {self._headline()}" if self.prediction is not None else self._headline(),
            pl.DataFrame(shown),
            *legend,
        ]

    def plot(self) -> Any:
        """An Altair waterfall from the prior to the decision, winner against runner-up."""
        if self.runner_up is None:
            raise LazyNBError("There is nothing to plot: the row has no two classes to compare.")
        rows = zip(self.table.iter_rows(named=True), self._log_odds().fill_nan(0), strict=True)
        steps = [
            ("prior" if row["column"] is None else cell(f"{row['column']} = {row['value']}"), odds)
            for row, odds in rows
            if row["column"] is None or not (row["note"] or "").startswith(("skipped", "left out"))
        ]
        winner, rival = (cell(label, exact=True) for label in self._compared())
        return charts.waterfall(steps, winner, rival, self._headline())


def _summary(row: dict[str, Any], label: Any) -> str | None:
    count, total, mean, variance = (row[f"{name}_{label}"] for name in _STATISTICS)
    if variance is not None:
        return f"{cell(mean)} ± {cell(variance**0.5)}"
    return None if total is None else f"{cell(count)} of {cell(total)}"


def explained(question: Question) -> Explanation:
    scorer, query, rows = question.scorer, question.query, question.rows
    if rows.length != 1:
        raise LazyNBError(f"explain takes one row, not {rows.length:,}.")
    found = scorer.grid.find_groups(query.keys)
    if found is not None and found[0] < 0:
        raise LazyNBError(
            "The table has no rows in this row's group, so there is nothing to explain."
        )
    group, labels = 0 if found is None else int(found[0]), scorer.classes.labels
    [scores] = scorer.score(query, question.notices, lambda scores: scores)
    size, nothing = scorer.grid.size[:, group], np.zeros(len(labels))
    prior = Evidence({"count": size, "total": nothing + size.sum()})
    lines: list[tuple[str | None, str | None, Evidence, Floats]] = []
    lines.append((None, "prior", prior, scores.log_prior[:, 0]))
    with np.errstate(all="ignore"):
        [(_, _, blocks)] = scorer.terms(query, found, Notices())
        terms = scorer.in_feature_order(blocks, 1)[..., 0].T
        scored = {
            feature.name: (likelihood.evidence(within, query.asked[feature.name], group), term)
            for (feature, likelihood, within), term in zip(scorer.by_feature(), terms, strict=True)
        }
        [choice] = scorer.classes.choose(scores.joint, scores.present)
        chances = posterior(scores.joint)[:, 0].tolist()
    for feature in question.layout.features:
        evidence, term = scored.get(feature.name, (Evidence(note=MISSING), nothing))
        if feature.name in question.notices.unseen:
            evidence = Evidence(note="skipped: never seen")
        lines.append((feature.name, feature.kind, evidence, term))
    for name, why in question.layout.left_out.items():
        if name in question.matched:
            lines.append((name, None, Evidence(note=f"left out: {why}"), nothing))

    def written(name: str | None) -> str | None:
        value = plain(rows.fetch(question.matched[name])[0]) if name in question.matched else None
        return (
            None
            if value is None
            else str(value.to_list() if isinstance(value, pl.Series) else value)
        )

    names, kinds, evidences, log_terms = zip(*lines, strict=True)
    text = {
        "column": names,
        "value": [*map(written, names)],
        "kind": kinds,
        "note": [e.note or None for e in evidences],
    }
    table = {name: pl.Series(values, dtype=pl.String) for name, values in text.items()}
    if (weights := scorer.estimate.weights) is not None:
        weight_of = dict(zip(scored, weights[:, group], strict=True))
        table["weight"] = pl.Series([weight_of.get(name) for name in names], dtype=pl.Float64)
    numbers = {s: [e.statistics.get(s, nothing + np.nan) for e in evidences] for s in _STATISTICS}
    for name, by_line in (numbers | {"log_p": list(log_terms)}).items():
        for label, of_class in zip(labels, np.array(by_line).T, strict=True):
            table[f"{name}_{label}"] = pl.Series(of_class, nan_to_null=True)

    rivals = [k for k in np.argsort(-scores.joint[:, 0], kind="stable") if k != choice and size[k]]
    return Explanation(
        pl.DataFrame(table),
        None if choice == NO_CHOICE else labels[choice],
        labels[rivals[0]] if rivals and choice != NO_CHOICE else None,
        {label: p if p == p else None for label, p in zip(labels, chances, strict=True)},
    )
