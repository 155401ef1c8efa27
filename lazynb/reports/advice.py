"""The notes of an evaluation: what is wrong with the model, each with a remedy not yet in use."""

import math
from typing import Any

import numpy as np

from lazynb.base.options import Options
from lazynb.errors import comma_list, short_repr
from lazynb.reports.evaluation import Evaluation, evaluation_of
from lazynb.reports.render import format_value
from lazynb.reports.scorecard import Scorecard

_OVERCONFIDENT = 0.05  # confidence beyond accuracy
_MUCH_WORSE = 1.1  # times the prior's log-loss
_RARE = 0.5  # times the rows of the largest class
_HARDLY_EVER = 0.1  # predictions of a class for each of its rows
_FEWEST_ROWS_OF_A_CLASS = 10  # below which it may go unpredicted by chance
_USEFUL_AUC, _BEYOND_CHANCE = 0.6, 3  # the second in standard errors
_ROUNDING = 1e-9


def evaluation_with_notes(card: Scorecard, method: str) -> Evaluation:
    """The report of all the rows that a scorecard has counted."""
    report = evaluation_of(card, method)
    report.notes.extend(_notes(report, card))
    return report


def _notes(report: Evaluation, card: Scorecard) -> list[str]:
    options, (answered, confidence, right) = card.options, card.bands.sum(axis=1)
    found = [_verdict_by_cost(report, card) if options.cost else _verdict(report, options)]
    claimed, earned = np.array([confidence, right]) / (answered or 1)
    is_much_worse = report.log_loss > _MUCH_WORSE * report.prior_log_loss + _ROUNDING
    if claimed - earned > _OVERCONFIDENT or is_much_worse:
        found.append(
            f"The model is over-confident: it gives its answers {claimed:.1%} on average, and "
            f"{earned:.1%} of them are right. {_remedy_for_confidence(options)}"
        )
    if not _own_rule(options) and (overlooked := _overlooked(report)):
        found.append(
            f"The model hardly ever predicts {comma_list(overlooked)}. If rare classes matter "
            "most, set cost (--cost), threshold (--threshold) or prior='uniform' (--prior uniform)."
        )
    if (unanswered := report.rows - answered) > _ROUNDING * report.rows:
        found.append(f"{format_value(unanswered)} rows got no prediction, and count as wrong.")
    return [note for note in found if note]


def _ranks_well(report: Evaluation) -> bool:
    if report.auc is None:
        return False
    share = report.positive_share
    standard_error = (12 * report.rows * share * (1 - share)) ** -0.5
    return bool(report.auc >= max(_USEFUL_AUC, 0.5 + _BEYOND_CHANCE * standard_error))


def _verdict(report: Evaluation, options: Options) -> str:
    """A note if the accuracy is no better than the baseline, and else nothing."""
    baseline = report.baseline_accuracy
    if report.accuracy > baseline + math.sqrt(baseline * max(1 - baseline, 0) / report.rows):
        return ""
    if not _ranks_well(report):
        return (
            "The model is no better than the baseline of always answering the largest class. "
            + _remedy(options)
        )
    lead = f"The model ranks the rows well (AUC {report.auc:.2f}), but"
    if rule := _own_rule(options):
        return (
            f"{lead} your {rule} gives up accuracy on purpose, so judge it by each class's "
            "precision and recall."
        )
    return (
        f"{lead} answering the likeliest class gains no accuracy on always answering the largest. "
        "Act on the rows with the highest probabilities, as the thresholds show"
        + (" once you name a class with positive (--positive)." if report.positive is None else ".")
    )


def _verdict_by_cost(report: Evaluation, card: Scorecard) -> str:
    """As `_verdict`, by the cost."""
    spread = (card.confusion * (card.costs - report.cost) ** 2).sum() / report.rows
    standard_error = math.sqrt(spread / report.rows)
    if report.cost < report.baseline_cost - standard_error:
        return ""
    lead = "At your costs, the model saves nothing on the best constant decision. "
    if len(report.thresholds):
        threshold, least = report.thresholds.sort("cost", "threshold")["threshold", "cost"].row(0)
        if least < report.baseline_cost - standard_error:
            return lead + (
                f"Predicting {short_repr(report.positive)} from a probability of {threshold:g} "
                f"would cost {format_value(least)} a row: set threshold (--threshold) in place of "
                "cost."
            )
    if _ranks_well(report):
        lead += f"It ranks the rows well (AUC {report.auc:.2f}), but not well enough for them. "
    return lead + _remedy(card.options)


def _has_own_prior(options: Options) -> bool:
    return options.prior not in ("smoothed", "empirical")


def _own_rule(options: Options) -> str:
    """The option by which the user has chosen something other than the likeliest class."""
    rules = {"cost": options.cost, "threshold": options.threshold, "prior": _has_own_prior(options)}
    return next((name for name, is_set in rules.items() if is_set), "")


def _try_calibrate(options: Options) -> str:
    return "Try calibrate=True (--calibrate)" + ("" if options.alpha else " with an alpha above 0")


def _remedy(options: Options) -> str:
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
