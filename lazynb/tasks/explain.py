"""Why one row gets its answer: the statistics and the log term of each column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.values import to_builtin
from lazynb.bayes.calibration.terms import CellTerm
from lazynb.bayes.decision import NO_CHOICE, posterior
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Evidence
from lazynb.bayes.kinds.words import Words
from lazynb.bayes.log_odds import contrast, log_odds, runner_up, spread_of_rivals
from lazynb.bayes.scorer import Scorer, Scores
from lazynb.errors import LazyNBError
from lazynb.reports.explanation import STATISTICS, Explanation
from lazynb.stats.crossing import Categories
from lazynb.tasks.answers import Prediction


@dataclass
class _Line:
    """One line of an explanation's table. `term` is by class."""

    column: str | None
    kind: str | None
    evidence: Evidence
    term: Floats
    weight: float | None = None
    value: str | None = None


@np.errstate(all="ignore")
def explain(prediction: Prediction, toward: Any = None) -> Explanation:
    """A line for the prior, for each feature, and for each given column that is left out."""
    scorer, encoded, rows = prediction.scorer, prediction.encoded, prediction.rows
    if rows.length != 1:
        raise LazyNBError(f"explain takes one row, not {rows.length:,}.")
    [scores] = scorer.score(encoded, lambda scores: scores, by_feature=True)
    group, labels = 0 if encoded.group is None else int(encoded.group[0]), scorer.classes.labels
    if group < 0:
        raise LazyNBError(
            "The table has no rows in this row's group, so there is nothing to explain."
        )
    choice = favoured = scorer.classes.choose(scores.joint, scores.present)
    if toward is not None:
        favoured = np.array([scorer.classes.position(toward, "toward")])
    signs = contrast(scores.joint, scores.present, favoured, against_all=toward is not None)
    rival = runner_up(scores.joint, scores.present, favoured) if signs.any() else [NO_CHOICE]

    lines = [_prior_line(scorer, scores, group), *_lines(prediction, scores, group)]
    table = _table(lines, scorer, signs)
    if signs.any():  # so that the column adds up to the log odds
        table[0, "log_odds"] -= spread_of_rivals(signs)[0]
    words = _table([*_word_lines(scorer, encoded, group)], scorer, signs)
    chances = zip(labels, posterior(scores.joint)[:, 0].tolist(), strict=True)
    return Explanation(
        table=table,
        words=words.sort(pl.col("log_odds").abs(), "value", descending=[True, False]),
        prediction=None if choice[0] == NO_CHOICE else labels[choice[0]],
        toward=None if toward is None else labels[favoured[0]],
        runner_up=None if rival[0] == NO_CHOICE else labels[rival[0]],
        probabilities={label: None if np.isnan(p) else p for label, p in chances},
    )


def _prior_line(scorer: Scorer, scores: Scores, group: int) -> _Line:
    options, size = scorer.estimate.options, scorer.grid.size[:, group]
    total = np.full(len(size), size.sum())
    evidence = Evidence({"count": size, "total": total})
    if options.prior in ("smoothed", "empirical"):
        alpha = options.alpha * (options.prior == "smoothed")
        evidence = Evidence.of_share(size, total, int((size > 0).sum()), alpha)
        evidence.statistics["numerator"] *= size > 0
    return _Line(None, "prior", evidence, scores.log_prior[:, 0])


def _lines(prediction: Prediction, scores: Scores, group: int) -> Iterator[_Line]:
    """Every line after the prior's, in the order in which they are shown."""
    scorer, encoded, matched = prediction.scorer, prediction.encoded, prediction.matched
    nothing, terms = np.zeros(scorer.grid.shape[0]), scorer.in_feature_order(scores.terms, 1)
    weights, scored = scorer.weights_of(encoded), {}
    for at, (feature, likelihood, within) in enumerate(scorer.by_feature()):
        evidence = likelihood.evidence(within, encoded.asked[feature.name], group)
        weight = None if weights is None else weights[at, 0]
        if weight == 0 and feature.name in matched:
            evidence = Evidence(note="adds nothing by itself")
        scored[feature.name] = _Line(feature.name, None, evidence, terms[:, at, 0], weight)
    further = _calibrated_lines(scorer, encoded, group)
    scored |= {str(line.column): line for line in further if line.kind is None}

    def written(name: str) -> str | None:
        return _written(prediction.rows.fetch(matched[name])[0]) if name in matched else None

    yield from (line for line in further if line.kind == "intercept")
    for feature in prediction.layout.features:
        line = scored.get(feature.name) or _Line(
            feature.name, None, Evidence(note=MISSING), nothing
        )
        if feature.name in encoded.notices.unseen and not feature.is_words:
            line.evidence = Evidence(note="skipped: never seen")
        yield replace(line, kind=feature.kind, value=written(feature.name))
    yield from (line for line in further if line.kind == "interaction")
    for name, why in prediction.layout.left_out.items():
        if name in matched:
            yield _Line(name, None, Evidence(note=f"left out: {why}"), nothing, value=written(name))


def _word_lines(scorer: Scorer, encoded: EncodedRows, group: int) -> Iterator[_Line]:
    """A line for each known word of the text columns."""
    weights = scorer.weights_of(encoded)
    for at, (feature, likelihood, within) in enumerate(scorer.by_feature()):
        weight = None if weights is None else weights[at, 0]
        if isinstance(likelihood, Words) and weight != 0:
            found = likelihood.by_word(within, encoded)
            for word, slot, term in zip(
                found.vocabulary[found.word], found.slot, found.terms.T, strict=True
            ):
                evidence = likelihood.word_evidence(within, slot, group)
                yield _Line(feature.name, "word", evidence, term * (weight or 1), weight, word)


def _calibrated_lines(scorer: Scorer, encoded: EncodedRows, group: int) -> list[_Line]:
    """The intercept, and the further terms summed for each column and each interaction."""
    if not scorer.estimate.calibrations:
        return []
    size, order = scorer.grid.size[:, group], [f.name for f in scorer.estimate.layout.features]

    def spread(of_own_classes: Floats) -> Floats:
        every = np.zeros(len(size))
        every[scorer.classes_of_groups[group]] = of_own_classes.ravel()
        return every

    lines: dict[frozenset[str], _Line] = {}
    for further in scorer.further_terms(encoded):
        term = further.term
        line = _Line(term.names[0], None, Evidence(note="by a bell curve"), np.zeros(len(size)))
        key = frozenset(term.names)
        if isinstance(term, CellTerm):
            conditions = term.crossing.conditions(encoded.asked, order)
            count = spread(term.counts.at(term.crossing.cells(encoded.asked)))
            count *= size.sum() / term.counts.rows.sum()  # it may count in units of a mean weight
            said = " and ".join(conditions)
            line.evidence = Evidence({"count": count, "total": size})
            if len(term.names) > 1:
                line.column, line.kind, line.value = term.title(order), "interaction", said
                key = frozenset(conditions)
            elif not isinstance(term.crossing.axes[0], Categories):
                line.evidence = replace(line.evidence, note=said)
        line = lines.setdefault(key, line)
        line.term += further.terms[:, 0]
        line.weight = (line.weight or 0.0) + term.weight
    intercepts = spread(scorer.estimate.calibrations[group].intercepts)
    return [_Line(None, "intercept", Evidence(), intercepts), *lines.values()]


def _table(lines: list[_Line], scorer: Scorer, signs: Floats) -> pl.DataFrame:
    labels = scorer.classes.labels
    text = {
        "column": [line.column for line in lines],
        "value": [line.value for line in lines],
        "kind": [line.kind for line in lines],
        "note": [line.evidence.note or None for line in lines],
    }
    table = {name: pl.Series(values, dtype=pl.String) for name, values in text.items()}
    if scorer.estimate.weights is not None:
        table["weight"] = pl.Series([line.weight for line in lines], dtype=pl.Float64)
    lacking = np.full(len(labels), np.nan)
    numbers = {s: [line.evidence.statistics.get(s, lacking) for line in lines] for s in STATISTICS}
    numbers["log_p"] = [line.term for line in lines]
    by_class = {
        name: np.reshape(of_lines, (-1, len(labels))).T for name, of_lines in numbers.items()
    }
    for name, array in by_class.items():
        for label, of_class in zip(labels, array, strict=True):
            table[f"{name}_{label}"] = pl.Series(of_class, nan_to_null=True)
    odds = log_odds(by_class["log_p"][..., None], signs)[:, 0]
    table["log_odds"] = pl.Series(odds if signs.any() else odds * np.nan, nan_to_null=True)
    return pl.DataFrame(table)


def _written(value: Any) -> str | None:
    """A value as the user gave it, as text."""
    value = value.to_list() if isinstance(value, pl.Series) else to_builtin(value)
    return None if value is None else str(value)
