"""How good the model is on rows that it has not seen."""

import math
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.decision import NO_CHOICE, Classes, posterior
from lazynb.bayes.scorer import Scores
from lazynb.reports import charts
from lazynb.reports.render import Report, format_value
from lazynb.stats.statistics import sum_by

LEAST_PROBABILITY = 1e-15
_BANDS = 10
_OVERCONFIDENT = 0.05
_MOST_CLASSES_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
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
        is_small = len(self.confusion) <= _MOST_CLASSES_SHOWN
        confusion: list[str | pl.DataFrame] = [
            "Rows by actual class and prediction:",
            self.confusion,
        ]
        title = f"{self.method} on {format_value(self.rows)} rows."
        return [title, summary, *self.notes, self.per_class, *(confusion if is_small else [])]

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
    found = np.array(
        [choice, chances.take(choice * len(row) + row), np.log(chances.take(actual)), log_prior]
    )
    found[2:] = -np.fmax(found[2:], math.log(LEAST_PROBABILITY))
    return found


class Scorecard:
    """Totals of held-out rows, whose size does not grow with their number."""

    def __init__(self, labels: pl.Series) -> None:
        self.labels = labels
        self.confusion = np.zeros((len(labels), len(labels) + 1))  # the last is no prediction
        self.losses = np.zeros(2)
        self.bands = np.zeros((3, _BANDS))
        self._adding = threading.Lock()

    def add(self, label: Indices, weight: Floats, found: Floats) -> None:
        choice, width = found[0].astype(np.intp), len(self.labels) + 1
        pair = label * width + np.where(choice == NO_CHOICE, width - 1, choice)
        answered, confidence = weight * (choice != NO_CHOICE), np.fmax(found[1], 0.0)
        band = np.minimum((confidence * _BANDS).astype(np.intp), _BANDS - 1)
        bands = [sum_by(band, answered * x, _BANDS) for x in (1, confidence, choice == label)]
        with self._adding:
            np.add.at(self.confusion.reshape(-1), pair, weight)
            self.losses += (found[2:] * weight).sum(axis=1)
            self.bands += bands

    def evaluation(self, method: str, majority: float, is_calibrated: bool) -> Evaluation:
        actual, counts = self.confusion.sum(axis=1), self.confusion[:, :-1]
        rows, right, said = float(actual.sum()), counts.diagonal(), counts.sum(axis=0)
        whole = pl.Int64 if (self.confusion % 1 == 0).all() else pl.Float64
        names = [str(label) for label in self.labels]
        corner = "actual"
        while corner in names:
            corner += "_"
        matrix = {
            name: pl.Series(column).cast(whole)
            for name, column in zip(names, counts.T, strict=True)
        }
        with np.errstate(all="ignore"):
            per_class = {
                "label": self.labels,
                "rows": pl.Series(actual).cast(whole),
                "precision": pl.Series(right / said, nan_to_null=True),
                "recall": pl.Series(right / actual, nan_to_null=True),
                "f1": pl.Series(2 * right / (actual + said), nan_to_null=True),
            }
        weight, confidence, correct = self.bands[:, self.bands[0] > 0]
        reliability = {
            "confidence": confidence / weight,
            "accuracy": correct / weight,
            "rows": weight,
        }
        log_loss, prior_log_loss = (self.losses / rows).tolist()
        found = Evaluation(
            method,
            rows,
            float(right.sum()) / rows,
            majority / rows,
            log_loss,
            prior_log_loss,
            pl.DataFrame({corner: self.labels} | matrix),
            pl.DataFrame(per_class),
            pl.DataFrame(reliability),
        )
        found.notes.extend(
            _notes(found, float(confidence.sum()), float(weight.sum()), is_calibrated)
        )
        return found


def _notes(found: Evaluation, confidence: float, answered: float, is_calibrated: bool) -> list[str]:
    notes, baseline = [], found.baseline_accuracy
    luck = math.sqrt(baseline * max(1 - baseline, 0) / found.rows)
    remedy = (
        "Try more rows or fewer columns" if is_calibrated else "Try calibrate=True (--calibrate)"
    )
    if found.accuracy <= baseline + luck:
        notes.append(
            f"The model is no better than the baseline of always answering the largest class. "
            f"{remedy}, see in importance() whether any column tells the classes apart, or set "
            "cost if the rare classes matter most."
        )
    claimed, earned = (
        confidence / max(answered, 1e-300),
        found.accuracy * found.rows / max(answered, 1e-300),
    )
    if claimed - earned > _OVERCONFIDENT or found.log_loss > 1.1 * found.prior_log_loss + 1e-9:
        notes.append(
            f"The model is over-confident: it gives its answers {claimed:.1%} on average, and "
            f"{earned:.1%} of them are right. {remedy}, or exclude columns that repeat each other."
        )
    if (unanswered := found.rows - answered) > 1e-9 * found.rows:
        notes.append(f"{format_value(unanswered)} rows got no prediction, and count as wrong.")
    return notes
