"""How good the model is on rows that it has not seen."""

import math
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.options import Options
from lazynb.bayes.decision import NO_CHOICE, Classes, posterior
from lazynb.bayes.scorer import Scores
from lazynb.errors import comma_list
from lazynb.reports import charts
from lazynb.reports.render import Report, format_value
from lazynb.stats.statistics import sum_by

LEAST_PROBABILITY = 1e-15
_BANDS = 10
_OVERCONFIDENT = 0.05  # confidence beyond accuracy
_MUCH_WORSE = 1.1  # times the prior's log-loss
_RARE = 0.5  # times the rows of the largest class
_HARDLY_EVER = 0.1  # predictions of a class for each of its rows
_FEWEST_ROWS_OF_A_CLASS = 10  # below which it may go unpredicted by chance
_ROUNDING = 1e-9
_MOST_CLASSES_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    """The measures of a model on held-out rows, beside those of a baseline."""

    method: str
    rows: float
    accuracy: float
    baseline_accuracy: float  # of always answering the largest class
    log_loss: float
    prior_log_loss: float  # of answering with the prior alone
    confusion: pl.DataFrame  # a row for each actual class, a column for each predicted one
    per_class: pl.DataFrame
    reliability: pl.DataFrame  # by bands of confidence, how often the prediction was right
    notes: list[str] = field(default_factory=list)

    def sections(self) -> list[str | pl.DataFrame]:
        summary = pl.DataFrame(
            {
                "measure": ["accuracy", "log-loss"],
                "model": [f"{self.accuracy:.1%}", f"{self.log_loss:.3f}"],
                "baseline": [
                    f"{self.baseline_accuracy:.1%} (always the largest class)",
                    f"{self.prior_log_loss:.3f} (the prior alone)",
                ],
            }
        )
        title = f"{self.method} on {format_value(self.rows)} rows."
        sections: list[str | pl.DataFrame] = [title, summary, *self.notes, self.per_class]
        if len(self.confusion) <= _MOST_CLASSES_SHOWN:
            sections += ["Rows by actual class and prediction:", self.confusion]
        return sections

    def plot(self) -> Any:
        """An Altair chart of the confusion matrix beside the reliability curve."""
        labels = [format_value(label, exact=True) for label in self.per_class["label"]]
        matrix = self.confusion[:, 1:].to_numpy().astype(np.float64)
        return charts.confusion_and_reliability(labels, matrix, self.reliability)


def outcomes(scores: Scores, label: Indices, classes: Classes) -> Floats:
    """For each row: the choice, its probability, the log-loss and the prior's log-loss."""
    choice, row = classes.choose(scores.joint, scores.present), np.arange(len(label))
    chances, actual = posterior(scores.joint), label * len(row) + row
    by_row = scores.log_prior.shape[1] > 1
    log_prior = scores.log_prior.take(actual if by_row else label)
    log_prior[np.isnan(scores.joint[0])] = -np.inf
    confidence = chances.take(choice * len(row) + row)
    outcome = np.array([choice, confidence, np.log(chances.take(actual)), log_prior])
    outcome[2:] = -np.fmax(outcome[2:], math.log(LEAST_PROBABILITY))
    return outcome


class Scorecard:
    """Totals of held-out rows, whose size does not grow with their number."""

    def __init__(self, labels: pl.Series) -> None:
        self.labels = labels
        self.confusion = np.zeros((len(labels), len(labels) + 1))  # the last is no prediction
        self.losses = np.zeros(2)
        self.bands = np.zeros((3, _BANDS))
        self._adding = threading.Lock()

    def add(self, label: Indices, weight: Floats, outcome: Floats) -> None:
        """Count rows, given their `outcomes`. Threads may do so at once."""
        choice, width = outcome[0].astype(np.intp), len(self.labels) + 1
        pair = label * width + np.where(choice == NO_CHOICE, width - 1, choice)
        answered, confidence = weight * (choice != NO_CHOICE), np.fmax(outcome[1], 0.0)
        band = np.minimum((confidence * _BANDS).astype(np.intp), _BANDS - 1)
        bands = [sum_by(band, answered * x, _BANDS) for x in (1, confidence, choice == label)]
        with self._adding:
            np.add.at(self.confusion.reshape(-1), pair, weight)
            self.losses += (outcome[2:] * weight).sum(axis=1)
            self.bands += bands

    def evaluation(self, method: str, majority: float, options: Options) -> Evaluation:
        """The report. `majority` is the weight of the rows that the baseline gets right."""
        actual, counts = self.confusion.sum(axis=1), self.confusion[:, :-1]
        rows, right, predicted = float(actual.sum()), counts.diagonal(), counts.sum(axis=0)
        whole = pl.Int64 if rows < 2**62 and (self.confusion % 1 == 0).all() else pl.Float64
        names = [str(label) for label in self.labels]
        corner = "actual"
        while corner in names:
            corner += "_"
        matrix = {n: pl.Series(c).cast(whole) for n, c in zip(names, counts.T, strict=True)}
        with np.errstate(all="ignore"):
            per_class = {
                "label": self.labels,
                "rows": pl.Series(actual).cast(whole),
                "precision": pl.Series(right / predicted, nan_to_null=True),
                "recall": pl.Series(right / actual, nan_to_null=True),
                "f1": pl.Series(2 * right / (actual + predicted), nan_to_null=True),
            }
        weight, confidence, correct = self.bands[:, self.bands[0] > 0]
        bands = {"confidence": confidence / weight, "accuracy": correct / weight, "rows": weight}
        log_loss, prior_log_loss = (self.losses / rows).tolist()
        report = Evaluation(
            method,
            rows,
            float(right.sum()) / rows,
            majority / rows,
            log_loss,
            prior_log_loss,
            pl.DataFrame({corner: self.labels} | matrix),
            pl.DataFrame(per_class),
            pl.DataFrame(bands),
        )
        report.notes.extend(_notes(report, confidence.sum(), weight.sum(), options))
        return report


def _notes(report: Evaluation, confidence: float, answered: float, options: Options) -> list[str]:
    """What is wrong, each with a remedy that is not yet in use."""
    notes, baseline = [], report.baseline_accuracy
    standard_error = math.sqrt(baseline * max(1 - baseline, 0) / report.rows)
    if report.accuracy <= baseline + standard_error:
        notes.append(
            "The model is no better than the baseline of always answering the largest class. "
            + _remedy_for_accuracy(report, options)
        )
    claimed, earned = np.array([confidence, report.accuracy * report.rows]) / (answered or 1)
    is_much_worse = report.log_loss > _MUCH_WORSE * report.prior_log_loss + _ROUNDING
    if claimed - earned > _OVERCONFIDENT or is_much_worse:
        notes.append(
            f"The model is over-confident: it gives its answers {claimed:.1%} on average, and "
            f"{earned:.1%} of them are right. {_remedy_for_confidence(options)}"
        )
    if not (options.cost or _has_own_prior(options)) and (overlooked := _overlooked(report)):
        notes.append(
            f"The model hardly ever predicts {comma_list(overlooked)}. If rare classes matter "
            "most, set cost (--cost), or prior='uniform' (--prior uniform)."
        )
    if (unanswered := report.rows - answered) > _ROUNDING * report.rows:
        notes.append(f"{format_value(unanswered)} rows got no prediction, and count as wrong.")
    return notes


def _has_own_prior(options: Options) -> bool:
    return options.prior not in ("smoothed", "empirical")


def _try_calibrate(options: Options) -> str:
    return "Try calibrate=True (--calibrate)" + ("" if options.alpha else " with an alpha above 0")


def _remedy_for_accuracy(report: Evaluation, options: Options) -> str:
    if (options.cost or _has_own_prior(options)) and report.log_loss < report.prior_log_loss:
        return (
            f"Its log-loss is better, and your {'cost' if options.cost else 'prior'} may give up "
            "accuracy on purpose, so judge it by each class's precision and recall."
        )
    remedy = "Try more rows or other columns" if options.calibrate else _try_calibrate(options)
    if options.calibrate and not options.interactions:
        remedy = "Try leaving interactions on"
    return f"{remedy}, and see in importance() whether any column tells the classes apart."


def _remedy_for_confidence(options: Options) -> str:
    if not options.calibrate:
        return f"{_try_calibrate(options)}, or exclude columns that repeat each other."
    if _has_own_prior(options):
        return "Try the default prior, which follows the shares of the classes in these rows."
    return "Try more rows or fewer columns."


def _overlooked(report: Evaluation) -> list[Any]:
    """The rare classes that are hardly ever predicted."""
    actual = report.per_class["rows"].to_numpy()
    predicted = report.confusion[:, 1:].to_numpy().sum(axis=0)
    is_rare = (actual >= _FEWEST_ROWS_OF_A_CLASS) & (actual < _RARE * actual.max())
    return report.per_class["label"].filter(is_rare & (predicted < _HARDLY_EVER * actual)).to_list()
