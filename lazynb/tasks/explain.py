"""Why one row gets its answer: the statistics and the log term of each column."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.values import to_builtin
from lazynb.bayes.decision import NO_CHOICE, posterior
from lazynb.bayes.kinds.base import MISSING, Evidence
from lazynb.errors import LazyNBError
from lazynb.reports.explanation import STATISTICS, Explanation
from lazynb.tasks.answers import Prediction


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
    lines: list[tuple[Any, Any, Evidence, Floats]] = [
        (None, "prior", prior, scores.log_prior[:, 0])
    ]
    with np.errstate(all="ignore"):
        [(_, _, blocks)] = scorer.terms(encoded)
        terms = scorer.in_feature_order(blocks, 1)[..., 0].T
        scored = {
            feature.name: (likelihood.evidence(within, encoded.asked[feature.name], group), term)
            for (feature, likelihood, within), term in zip(scorer.by_feature(), terms, strict=True)
        }
        [choice] = scorer.classes.choose(scores.joint, scores.present)
        chances = posterior(scores.joint)[:, 0].tolist()
    for feature in prediction.layout.features:
        evidence, term = scored.get(feature.name, (Evidence(note=MISSING), nothing))
        if feature.name in encoded.notices.unseen and not feature.is_words:
            evidence = Evidence(note="skipped: never seen")
        lines.append((feature.name, feature.kind, evidence, term))
    for name, why in prediction.layout.left_out.items():
        if name in prediction.matched:
            lines.append((name, None, Evidence(note=f"left out: {why}"), nothing))

    names, kinds, evidences, log_terms = zip(*lines, strict=True)
    written = {name: _written(rows.fetch(given)[0]) for name, given in prediction.matched.items()}
    text = {"column": names, "value": [*map(written.get, names)], "kind": kinds}
    text["note"] = [evidence.note or None for evidence in evidences]
    table = {name: pl.Series(values, dtype=pl.String) for name, values in text.items()}
    if (weights := scorer.estimate.weights) is not None:
        weight_of = dict(zip(scored, weights[:, group], strict=True))
        table["weight"] = pl.Series([weight_of.get(name) for name in names], dtype=pl.Float64)
    numbers = {s: [e.statistics.get(s, nothing + np.nan) for e in evidences] for s in STATISTICS}
    for name, by_line in (numbers | {"log_p": list(log_terms)}).items():
        for label, of_class in zip(labels, np.array(by_line).T, strict=True):
            table[f"{name}_{label}"] = pl.Series(of_class, nan_to_null=True)

    rivals = [k for k in np.argsort(-scores.joint[:, 0], kind="stable") if k != choice and size[k]]
    return Explanation(
        pl.DataFrame(table),
        None if choice == NO_CHOICE else labels[choice],
        labels[rivals[0]] if rivals and choice != NO_CHOICE else None,
        {label: None if np.isnan(p) else p for label, p in zip(labels, chances, strict=True)},
    )


def _written(value: Any) -> str | None:
    value = value.to_list() if isinstance(value, pl.Series) else to_builtin(value)
    return None if value is None else str(value)
