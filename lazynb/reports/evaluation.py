"""How good the model is on rows that it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.reports.charts import judging
from lazynb.reports.render import Report, format_value
from lazynb.reports.scorecard import Scorecard

_MOST_CLASSES_SHOWN = 12
_THRESHOLDS_SHOWN = [0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.99]


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    """The measures of a model on held-out rows, beside those of a baseline.

    Print it, or show it in a notebook, for a summary.

    Attributes:
        method: how the rows were held out.
        rows: how many rows were scored, each counted by its weight.
        accuracy, baseline_accuracy: the share of right answers, for the model and for always
            answering the largest class.
        log_loss, prior_log_loss: the mean of -log P(true class), for the model and for the prior
            alone. Lower is better.
        cost, baseline_cost: the mean cost of a row, for the model and for the best constant answer.
        positive: the class of interest, or None.
        auc, average_precision: how well the rows of `positive` are ranked first. Without that
            class, the mean over all classes.
        thresholds: a frame with, for each `threshold` on the probability of `positive`, the rows
            `flagged` and their `precision`, `recall`, `lift` and `cost`.
        confusion: a frame with a row for each actual class, and a column for each predicted one.
        per_class: a frame of each class's `rows`, `precision`, `recall` and `f1`.
        reliability: a frame with, for each band of `confidence`, the `accuracy` of its `rows`.
        notes: sentences on what is wrong with the model, and what to try.
    """

    method: str
    rows: float
    accuracy: float
    baseline_accuracy: float
    log_loss: float
    prior_log_loss: float
    cost: float
    baseline_cost: float
    positive: Any
    auc: float | None
    average_precision: float | None
    thresholds: pl.DataFrame
    confusion: pl.DataFrame
    per_class: pl.DataFrame
    reliability: pl.DataFrame
    notes: list[str]
    _curves: pl.DataFrame
    _has_costs: bool

    @property
    def positive_share(self) -> float:
        """The share of the rows whose class is `positive`; without it, the mean class's share."""
        rows = dict(self.per_class["label", "rows"].iter_rows())
        if self.positive is None:
            return 1 / sum(count > 0 for count in rows.values())
        return float(rows[self.positive]) / self.rows

    def sections(self) -> list[str | pl.DataFrame]:
        title = f"{self.method} on {format_value(self.rows)} rows."
        sections: list[str | pl.DataFrame] = [title, self._summary(), *self.notes, self.per_class]
        if len(self.confusion) <= _MOST_CLASSES_SHOWN:
            sections += ["Rows by actual class and prediction:", self.confusion]
        if len(self.thresholds):
            is_cheapest = pl.int_range(pl.len()) == pl.col("cost").arg_min()
            shown = self.thresholds.filter(
                pl.col("threshold").is_in(_THRESHOLDS_SHOWN) | is_cheapest
            )
            shown = shown.filter(pl.col("flagged") > 0)
            lead = f"If {self._name(self.positive)} were predicted from each probability on:"
            sections += [lead, shown] if len(shown) else []
        return sections

    def _summary(self) -> pl.DataFrame:
        lines = [
            (
                "accuracy",
                f"{self.accuracy:.1%}",
                f"{self.baseline_accuracy:.1%} (always the largest class)",
            ),
            ("log-loss", f"{self.log_loss:.3f}", f"{self.prior_log_loss:.3f} (the prior alone)"),
        ]
        if self._has_costs:
            baseline = f"{format_value(self.baseline_cost)} (the best constant decision)"
            lines.insert(0, ("cost for a row", format_value(self.cost), baseline))
        if self.auc is not None:
            of = (
                ", mean of the classes"
                if self.positive is None
                else f" of {self._name(self.positive)}"
            )
            chance = f"{self.positive_share:.3f} (chance)"
            lines.append((f"AUC{of}", f"{self.auc:.3f}", "0.500 (chance)"))
            lines.append((f"average precision{of}", f"{self.average_precision:.3f}", chance))
        return pl.DataFrame(lines, ["measure", "model", "baseline"], orient="row")

    @staticmethod
    def _name(label: Any) -> str:
        return format_value(label, exact=True)

    def _charts(self) -> dict[str, Any]:
        """By name, a function that draws each chart."""
        labels = [self._name(label) for label in self.per_class["label"]]
        matrix = self.confusion[:, 1:].to_numpy().astype(np.float64)
        curves, share = self._curves, self.positive_share
        charts = {
            "roc": lambda: judging.roc(labels, curves, self.auc),
            "precision_recall": lambda: judging.precision_recall(
                labels, curves, self.average_precision, share
            ),
            "gains": lambda: judging.gains(labels, curves),
        }
        return (charts if len(curves) else {}) | {
            "confusion": lambda: judging.confusion(labels, matrix),
            "reliability": lambda: judging.reliability(self.reliability),
        }

    def plot(self, chart: str | None = None) -> Any:
        """An Altair chart: "roc", "precision_recall", "gains", "confusion" or "reliability".

        Without a name, an overview of several.
        """
        charts = self._charts()
        if chart is None:
            return judging.overview([draw() for name, draw in charts.items() if name != "gains"])
        if not isinstance(chart, str) or chart not in charts:
            raise LazyNBError(
                f"There is no chart {short_repr(chart)} of these rows. The charts are "
                f"{comma_list(charts)}."
            )
        return charts[chart]()


@dataclass(frozen=True, repr=False)
class Backtest(Evaluation):
    """An `Evaluation` of the last periods together, each predicted from the rows before it.

    Attributes:
        periods: a frame of each period's `start` (the time of its first row), `rows`, `accuracy`,
            `log_loss` and `baseline_accuracy`.
    """

    periods: pl.DataFrame

    def sections(self) -> list[str | pl.DataFrame]:
        sections = super().sections()
        sections.insert(2 + len(self.notes), self.periods)
        return sections

    def _charts(self) -> dict[str, Any]:
        return {"periods": lambda: judging.periods(self.periods)} | super()._charts()

    def plot(self, chart: str | None = None) -> Any:
        """An Altair chart of the periods over time; or, by its name, any chart of an evaluation."""
        return super().plot("periods" if chart is None else chart)


def evaluation_of(card: Scorecard, method: str) -> Evaluation:
    """The report of all the rows that a scorecard has counted, as yet without notes."""
    actual, counts = card.confusion.sum(axis=1), card.confusion[:, :-1]
    rows, right, predicted = float(actual.sum()), counts.diagonal(), counts.sum(axis=0)
    whole = pl.Int64 if rows < 2**62 and (card.confusion % 1 == 0).all() else pl.Float64
    names = [str(label) for label in card.labels]
    corner = "actual"
    while corner in names:
        corner += "_"
    matrix = {name: pl.Series(c).cast(whole) for name, c in zip(names, counts.T, strict=True)}
    with np.errstate(all="ignore"):
        per_class = {
            "label": card.labels,
            "rows": pl.Series(actual).cast(whole),
            "precision": pl.Series(right / predicted, nan_to_null=True),
            "recall": pl.Series(right / actual, nan_to_null=True),
            "f1": pl.Series(2 * right / (actual + predicted), nan_to_null=True),
        }
    weight, confidence, correct = card.bands[:, card.bands[0] > 0]
    bands = {"confidence": confidence / weight, "accuracy": correct / weight, "rows": weight}
    auc, average_precision, curves = card.ranking()
    return Evaluation(
        method=method,
        rows=rows,
        accuracy=float(right.sum()) / rows,
        baseline_accuracy=card.by_class.largest(len(names)) / rows,
        log_loss=float(card.losses[0]) / rows,
        prior_log_loss=float(card.losses[1]) / rows,
        cost=float((card.confusion * card.costs).sum()) / rows,
        baseline_cost=card.by_class.least_cost(card.costs[:, :-1]) / rows,
        positive=None if card.positive is None else card.labels[card.positive],
        auc=auc,
        average_precision=average_precision,
        thresholds=card.thresholds().cast({"flagged": whole}),
        confusion=pl.DataFrame({corner: card.labels} | matrix),
        per_class=pl.DataFrame(per_class),
        reliability=pl.DataFrame(bands),
        notes=[],
        _curves=curves,
        _has_costs=bool(card.options.cost),
    )
