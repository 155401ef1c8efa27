"""The SQL form of `bayes.decision`: from each class's score to the row's answer."""

from lazynb.base.sql_text import named, select, window
from lazynb.bayes.decision import TIE_TOLERANCE
from lazynb.tasks.view.model import SqlModel

# Only a sum that holds `sql_terms.IMPOSSIBLE` is lower. No score is as high as the second.
_LEAST_POSSIBLE, _ABOVE_ANY_SCORE = "-1e299", "1e300"


def choice(model: SqlModel, row: list[str], answers: int) -> tuple[dict[str, str], list[str]]:
    """The tables from `nb_scores` to `nb_ranked`, and the answers in its row `r` of `place` 1.

    `row` tells one row's scores from another's. After the prediction and its probability, any
    further answers are the probabilities of today's classes.
    """
    each_row = window(row)
    # PostgreSQL raises when exp() underflows.
    odds = "CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END"
    labels = model.scorer.classes.labels[: answers - 2]
    chances = {f"p{at}": _chance_of(model.label(k), each_row) for at, k in enumerate(labels)}
    is_tied = f"merit >= max(merit) {each_row} - {TIE_TOLERANCE}"
    steps = {
        "nb_possible": {"score": f"CASE WHEN joint > {_LEAST_POSSIBLE} THEN joint END"},
        "nb_best": {"best": f"max(score) {each_row}"},
        "nb_posterior": {"probability": f"{odds} / nullif(sum({odds}) {each_row}, 0)"},
        "nb_merit": {"merit": _merit(model, each_row), **chances},
        "nb_ties": {"behind": f"CASE WHEN {is_tied} THEN 0 ELSE 1 END"},
        "nb_ranked": {"place": f"row_number() {window(row, ['behind', 'label'])}"},
    }
    sources = zip(steps.items(), ["nb_scores", *steps], strict=False)
    tables = {name: select(["*", *named(items)], source) for (name, items), source in sources}
    chosen = [f"CASE WHEN r.merit IS NOT NULL THEN r.{x} END" for x in ("label", "probability")]
    return tables, [*chosen, *(f"r.{name}" for name in chances)]


def _chance_of(label: str, each_row: str) -> str:
    """0 for a class that the row's group lacks, and null for a row without an answer."""
    return f"sum(CASE WHEN label = {label} THEN probability ELSE 0 * probability END) {each_row}"


def _merit(model: SqlModel, each_row: str) -> str:
    """The class of the greatest merit is chosen, and never one whose merit is null."""
    options = model.options
    for label, least in options.threshold.items():
        is_reached = f"probability >= {model.literal(least - TIE_TOLERANCE)}"
        own = f"CASE WHEN {is_reached} THEN {_ABOVE_ANY_SCORE} END"
        return f"CASE WHEN label = {model.label(label)} THEN {own} ELSE score END"
    merit = "probability" if options.cost else "score"
    for (actual, predicted), cost in options.cost.items():
        was, said = model.label(actual), model.label(predicted)
        risk = f"{model.literal(cost - (was != said))} * {_chance_of(was, each_row)}"
        merit += f"\n  - CASE WHEN label = {said} THEN {risk} ELSE 0 END"
    return merit
