"""Why one row gets its answer: the statistics and the log term of each column."""

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.notices import PendingWarnings
from lazynb.base.values import to_builtin
from lazynb.bayes.decision import NO_CHOICE, posterior
from lazynb.bayes.kinds.base import MISSING, Evidence
from lazynb.errors import LazyNBError
from lazynb.reports.explanation import STATISTICS, Explanation
from lazynb.tasks.answers import Prediction


def explain(prediction: Prediction) -> Explanation:
    scorer, encoded, rows = prediction.scorer, prediction.encoded, prediction.rows
    if rows.length != 1:
        raise LazyNBError(f"explain takes one row, not {rows.length:,}.")
    found = scorer.grid.find_groups(encoded.keys)
    if found is not None and found[0] < 0:
        raise LazyNBError(
            "The table has no rows in this row's group, so there is nothing to explain."
        )
    group, labels = 0 if found is None else int(found[0]), scorer.classes.labels
    [scores] = scorer.score(encoded, prediction.notices, lambda scores: scores)
    size, nothing = scorer.grid.size[:, group], np.zeros(len(labels))
    prior = Evidence({"count": size, "total": nothing + size.sum()})
    lines: list[tuple[str | None, str | None, Evidence, Floats]] = []
    lines.append((None, "prior", prior, scores.log_prior[:, 0]))
    with np.errstate(all="ignore"):
        [(_, _, blocks)] = scorer.terms(encoded, found, PendingWarnings())
        terms = scorer.in_feature_order(blocks, 1)[..., 0].T
        scored = {
            feature.name: (likelihood.evidence(within, encoded.asked[feature.name], group), term)
            for (feature, likelihood, within), term in zip(scorer.by_feature(), terms, strict=True)
        }
        [choice] = scorer.classes.choose(scores.joint, scores.present)
        chances = posterior(scores.joint)[:, 0].tolist()
    for feature in prediction.layout.features:
        evidence, term = scored.get(feature.name, (Evidence(note=MISSING), nothing))
        if feature.name in prediction.notices.unseen:
            evidence = Evidence(note="skipped: never seen")
        lines.append((feature.name, feature.kind, evidence, term))
    for name, why in prediction.layout.left_out.items():
        if name in prediction.matched:
            lines.append((name, None, Evidence(note=f"left out: {why}"), nothing))

    def written(name: str | None) -> str | None:
        value = (
            to_builtin(rows.fetch(prediction.matched[name])[0])
            if name in prediction.matched
            else None
        )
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
    numbers = {s: [e.statistics.get(s, nothing + np.nan) for e in evidences] for s in STATISTICS}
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
