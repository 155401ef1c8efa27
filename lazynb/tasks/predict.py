"""One prediction from start to finish. Every predict method, `score` and `explain` come here."""

from collections.abc import Callable

from lazynb.base.arrays import as_list
from lazynb.base.columns import Names
from lazynb.base.forks import refuse_after_fork
from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import MOST_SIMILAR, Table
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.encoding import encode_rows, match_columns
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import Source, load_rows, with_stable_table
from lazynb.sources.rows import Rows
from lazynb.tasks.answers import Prediction

_SEARCHED_VALUES = 10_000


# 1. Open the table as it is now. If it changes meanwhile, the function runs again.
@with_stable_table
def predict[T](
    table: Table,
    options: Options,
    asked: Rows | Source,
    answer: Callable[[Prediction], T],
    every_column: bool = False,
) -> T:
    """What `answer` makes of the rows' scores. For one row, only its own columns are laid out."""
    rows, notices = load_rows(asked, table.names), Notices()

    # 2. Lay out: give each column a kind, and convert the rows' values for it.
    given = Names(table.names).pair(rows.names) if rows.is_single and not every_column else None
    layout = lay_out(table, options, given)
    matched = match_columns(rows, layout, notices)
    if unasked := {*table.names} - matched.keys() if every_column else notices.absent:
        decide_kinds(table, layout, options, unasked)  # their kinds are told too
    used = layout.narrowed(matched, options)
    encoded = encode_rows(rows, matched, used, notices)

    # 3. Request just the statistics that those values need.
    request = request_for(used, options, encoded)

    # 4. Count, in the table's own engine.
    counted = estimate(table, used, options, request)
    if every_column:  # the counts have decided all but those whose value is missing
        decide_kinds(table, layout, options)

    # 5. Score.
    result = answer(Prediction(rows, Scorer(counted), matched, layout, encoded))

    if notices.unseen:
        texts = {f.name: f.column for f in used.features if f.column.family == "text"}
        notices.suggest(lambda n, start: table.similar(texts[n], start) if n in texts else [])
    table.warnings.update(notices.messages())
    return result


def predict_stored[T](scorer: Scorer, asked: Rows | Source, answer: Callable[[Prediction], T]) -> T:
    """As `predict`, for a snapshot, which has counted already."""
    layout, notices = scorer.estimate.layout, Notices()
    rows = load_rows(asked, layout.names)
    if layout.by or not rows.is_single:  # only these need polars
        refuse_after_fork()
    matched = match_columns(rows, layout, notices)
    encoded = encode_rows(rows, matched, layout, notices)
    result = answer(Prediction(rows, scorer, matched, layout, encoded))

    def similar(name: str, start: str) -> list[str]:
        values = as_list(scorer.estimate.statistics.counts[name].values[:_SEARCHED_VALUES])
        alike = [v for v in values if isinstance(v, str) and v.strip().lower().startswith(start)]
        return alike[:MOST_SIMILAR]

    notices.suggest(similar)
    notices.warn()
    return result
