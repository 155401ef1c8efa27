"""The whole model as one SELECT, for a view that follows the data with no Python anywhere.

Each kind supplies its own terms. `model` counts the training table, `lookups` turns the counts of
values into terms, `lists` or `scores` adds up those of each row, and `choice` decides. The tests
hold all of them to the library.

No one shape lets every planner filter the rows first: DuckDB runs a correlated subquery for all the
rows before it filters them, while SQLite and MySQL have no lists.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.sql_text import select, with_tables
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.scorer import Scorer
from lazynb.engines.sql.rows import Relation
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.encoding import match_columns, require_keys
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.sources.rows import header_only
from lazynb.stats.features import Feature
from lazynb.tasks.output_columns import OutputColumns
from lazynb.tasks.view.asked import AskedRows
from lazynb.tasks.view.choice import Choice
from lazynb.tasks.view.dbt import References
from lazynb.tasks.view.lists import in_lists
from lazynb.tasks.view.model import SqlModel
from lazynb.tasks.view.scores import all_at_once, by_lateral, by_scalar

_SHAPES = {"lateral": by_lateral, "scalar": by_scalar, None: all_at_once}
_MOST_FEATURES = 200
_MOST_GROUPS = 100  # whose own bins or terms are written out
_COVERED = "categorical, gaussian, binned and calendar columns, and multinomial text and lists"


@with_stable_table
def prediction_sql(
    table: Table, options: Options, rows_table: str, prefix: str, probabilities: bool, dbt: bool
) -> str:
    """One SELECT that classifies another table of the same database."""
    if not isinstance(table, SqlTable) or not table.session.names_its_table:
        raise LazyNBError(
            "sql() needs a table or query in a database or a SparkSession, since the statement "
            "has to name it."
        )
    if not isinstance(rows_table, str):
        raise LazyNBError(f"sql() takes the name of a table of rows, not {short_repr(rows_table)}.")
    table.session.require_maths()
    rows, notices = table.sibling(Selection(rows_table)), Notices()
    output, references = OutputColumns(prefix, probabilities), References(dbt)
    output.refuse_clash(rows.names, None)
    source = references.source(table, table.relation.source)
    layout = lay_out(table, options)
    decide_kinds(table, layout, options)
    matched = match_columns(header_only(rows.names), layout, notices)
    require_keys(matched, layout)
    layout = layout.narrowed(matched, options)
    _refuse_uncovered(table, [feature for feature in layout.features if feature.name in matched])
    request = request_for(layout, options)
    scorer = Scorer(estimate(table, layout, options, request))
    output.refuse_clash(rows.names, scorer)
    _refuse_alike(output.names(scorer))
    if _learned(scorer) and (groups := scorer.grid.shape[1]) > _MOST_GROUPS:
        raise LazyNBError(
            f"sql() writes out the {_learned(scorer)} of at most {_MOST_GROUPS} groups, but there "
            f"are {groups:,}. Choose fewer with where, or use classify()."
        )
    relation = replace(table.relation, dialect=table.session.dialect_for(request), source=source)
    sql = view_sql(relation, scorer, rows, references.source(rows, rows.whole), matched, output)
    table.warnings.update(notices.messages())
    return references.finished(sql)


def view_sql(
    training: Relation,
    scorer: Scorer,
    rows: SqlTable,
    source: str,
    matched: Mapping[str, str],
    output: OutputColumns,
) -> str:
    """The statement. `scorer` gives today's classes, bins and weights, and `source` the rows."""
    dialect, layout = training.dialect, scorer.estimate.layout
    given = replace(layout, features=tuple(f for f in layout.features if f.name in matched))
    request = request_for(given, scorer.estimate.options)
    asked = AskedRows(rows, source, matched, request, scorer.estimate.options.calibrate)
    model = SqlModel(training, scorer, request, asked.categories)
    names = output.names(scorer)
    choice = Choice(model, has_probabilities=len(names) > 2)
    if dialect.lists:
        shape = in_lists(model, asked, choice, dialect.lists)
    else:
        shape = _SHAPES[dialect.subqueries_of_rows](model, asked, choice)
    # Qualified, since the rows' own columns may have any of the statement's names.
    columns = zip(
        [*(f"r.{x}" for x in asked.own), *shape.answers], [*rows.names, *names], strict=True
    )
    last = select([f"{x} AS {dialect.identifier(name)}" for x, name in columns], shape.source)
    hints = dict.fromkeys(shape.stored, dialect.materialized)
    if dialect.materialized:
        hints["nb_training"] = f"NOT {dialect.materialized}"
    if learned := _learned(scorer):
        # It holds no name or value, since a line break in one would end it.
        last = (
            f"-- The counts are live. The {learned} are those of {date.today()}.\n"
            f"-- Generate this statement again to renew them.\n{last}"
        )
    return with_tables(model.tables | shape.tables, last, hints) + dialect.view_ending


def _learned(scorer: Scorer) -> str:
    """What the statement keeps as it is today, if anything."""
    if scorer.estimate.options.calibrate:
        return "bins, terms and weights"
    return "bins" if scorer.estimate.edges else ""


def _refuse_alike(names: list[str]) -> None:
    spelled: dict[str, str] = {}
    for name in names:
        if (other := spelled.setdefault(name.lower(), name)) != name:
            raise LazyNBError(
                f"Most databases take {short_repr(other)} and {short_repr(name)} for one column. "
                "Rename one of these classes, or leave probabilities out."
            )


def _refuse_uncovered(table: SqlTable, features: list[Feature]) -> None:
    for feature in features:
        name = short_repr(feature.name)
        if likelihood_of(feature).sql_terms is None:
            kind = "a multinomial count" if feature.kind == "multinomial" else feature.kind
            raise LazyNBError(
                f"sql() covers {_COVERED}, but {name} is {kind}. Exclude it, give it another "
                "kind, or use classify()."
            )
        if feature.is_words and table.session.dialect.words_need_python:
            raise LazyNBError(
                f"sql() cannot use the words of {name}: this database splits text only through a "
                "Python function, which a view cannot call. Exclude it, name it as categorical "
                "in kinds, or use classify()."
            )
    if len(features) > _MOST_FEATURES:
        raise LazyNBError(f"sql() takes at most {_MOST_FEATURES} features. Name some in features.")
