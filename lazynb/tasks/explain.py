"""Why one row gets its answer: the statistics and the log term of each column."""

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
from lazynb.bayes.scorer import Scorer
from lazynb.errors import LazyNBError
from lazynb.reports.explanation import STATISTICS, Explanation
from lazynb.stats.crossing import Categories
from lazynb.tasks.answers import Prediction


@dataclass
class _Line:
    column: str | None
    kind: str | None
    evidence: Evidence
    term: Floats
    weight: float | None = None
    value: str | None = None  # if not the row's own


def explain(prediction: Prediction) -> Explanation:
    """A line for the prior, for each feature, and for each given column that is left out."""
    scorer, encoded, rows = prediction.scorer, prediction.encoded, prediction.rows
    if rows.length != 1:
        raise LazyNBError(f"explain takes one row, not {rows.length:,}.")
    [scores] = scorer.score(encoded, lambda scores: scores)
    group, labels = 0 if encoded.group is None else int(encoded.group[0]), scorer.classes.labels
    if group < 0:
        raise LazyNBError(
            "The table has no rows in this row's group, so there is nothing to explain."
        )
    size, nothing = scorer.grid.size[:, group], np.zeros(len(labels))
    prior = Evidence({"count": size, "total": nothing + size.sum()})
    lines = [_Line(None, "prior", prior, scores.log_prior[:, 0])]
    with np.errstate(all="ignore"):
        [(_, _, blocks)] = scorer.terms(encoded)
        terms = scorer.in_feature_order(blocks, 1)[..., 0].T
        scored = {
            feature.name: (likelihood.evidence(within, encoded.asked[feature.name], group), term)
            for (feature, likelihood, within), term in zip(scorer.by_feature(), terms, strict=True)
        }
        [choice] = scorer.classes.choose(scores.joint, scores.present)
        chances = posterior(scores.joint)[:, 0].tolist()
    weights = scorer.weights_of(encoded)
    weight_of = {} if weights is None else dict(zip(scored, weights[:, 0], strict=True))
    further = _calibrated_lines(scorer, encoded, group)
    lines += [line for line in further if line.kind == "intercept"]
    alone = {line.column: line for line in further if line.kind is None}
    for feature in prediction.layout.features:
        evidence, term = scored.get(feature.name, (Evidence(note=MISSING), nothing))
        line = _Line(feature.name, feature.kind, evidence, term, weight_of.get(feature.name))
        if feature.name in alone:
            line = replace(alone[feature.name], kind=feature.kind)
        elif line.weight == 0 and feature.name in prediction.matched:
            line.evidence = Evidence(note="adds nothing by itself")
        if feature.name in encoded.notices.unseen and not feature.is_words:
            line.evidence = Evidence(note="skipped: never seen")
        lines.append(line)
    lines += [line for line in further if line.kind == "interaction"]
    for name, why in prediction.layout.left_out.items():
        if name in prediction.matched:
            lines.append(_Line(name, None, Evidence(note=f"left out: {why}"), nothing))

    written: dict[str | None, str | None]
    written = {name: _written(rows.fetch(given)[0]) for name, given in prediction.matched.items()}
    text = {
        "column": [line.column for line in lines],
        "value": [line.value or written.get(line.column) for line in lines],
        "kind": [line.kind for line in lines],
        "note": [line.evidence.note or None for line in lines],
    }
    table = {name: pl.Series(values, dtype=pl.String) for name, values in text.items()}
    if weights is not None:
        table["weight"] = pl.Series([line.weight for line in lines], dtype=pl.Float64)
    evidences, log_terms = [line.evidence for line in lines], [line.term for line in lines]
    numbers = {s: [e.statistics.get(s, nothing + np.nan) for e in evidences] for s in STATISTICS}
    for name, by_line in (numbers | {"log_p": log_terms}).items():
        for label, of_class in zip(labels, np.array(by_line).T, strict=True):
            table[f"{name}_{label}"] = pl.Series(of_class, nan_to_null=True)

    rivals = [k for k in np.argsort(-scores.joint[:, 0], kind="stable") if k != choice and size[k]]
    return Explanation(
        pl.DataFrame(table),
        None if choice == NO_CHOICE else labels[choice],
        labels[rivals[0]] if rivals and choice != NO_CHOICE else None,
        {label: None if np.isnan(p) else p for label, p in zip(labels, chances, strict=True)},
    )


def _calibrated_lines(scorer: Scorer, encoded: EncodedRows, group: int) -> list[_Line]:
    """The intercept, and the further terms summed for each column and each interaction."""
    if not scorer.estimate.calibrations:
        return []
    calibration, size = scorer.estimate.calibrations[group], scorer.grid.size[:, group]

    order = [feature.name for feature in scorer.estimate.layout.features]

    def spread(of_own_classes: Floats) -> Floats:
        every = np.zeros(len(size))
        every[scorer.classes_of_groups[group]] = of_own_classes.ravel()
        return every

    lines: dict[frozenset[str], _Line] = {}
    for term in (term for term in calibration.terms if encoded.gives(term.names)[0]):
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
        line.term += spread(term.weight * term.log_term(encoded))
        line.weight = (line.weight or 0.0) + term.weight
    return [_Line(None, "intercept", Evidence(), spread(calibration.intercepts)), *lines.values()]


def _written(value: Any) -> str | None:
    value = value.to_list() if isinstance(value, pl.Series) else to_builtin(value)
    return None if value is None else str(value)
