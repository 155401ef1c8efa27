"""The whole model as one SELECT, for a view that follows the data with no Python anywhere.

Each kind supplies its own terms. The prior and the decision stand here a second time, and the
tests hold them to the library.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from lazynb.base.columns import NUMERIC, Column
from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.sql_text import group_by, named, order_by, select, window, with_tables
from lazynb.bayes.decision import TIE_TOLERANCE, Classes, as_labels
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.kinds.sql_terms import SqlContext
from lazynb.engines.sql.dialect import Parameters
from lazynb.engines.sql.rows import TrainingRows
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.checks import checked_statistics
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.encoding import match_columns, require_keys
from lazynb.learning.estimation import request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.sources.rows import header_only
from lazynb.stats.layout import Layout
from lazynb.tasks.output_columns import OutputColumns

_MOST_FEATURES = 200
_JOINS_AT_ONCE = 20  # SQLite joins at most 64 tables
_EACH_ROW = window(["row_id"])


@with_stable_table
def prediction_sql(table: Table, options: Options, rows_table: str, prefix: str) -> str:
    """One SELECT that classifies another table of the same database."""
    if not isinstance(table, SqlTable) or not table.session.names_its_table:
        raise LazyNBError(
            "sql() needs a table or query in a database or a SparkSession, since the statement "
            "has to name it."
        )
    if options.time is not None or options.calibrate:
        raise LazyNBError(
            "sql() cannot express time, half_life, as_of or calibrate. Use classify()."
        )
    if not isinstance(rows_table, str):
        raise LazyNBError(f"sql() takes the name of a table of rows, not {short_repr(rows_table)}.")
    table.session.require_maths()
    rows, notices = table.sibling(Selection(rows_table)), Notices()
    OutputColumns(prefix).refuse_clash(rows.names, None)
    layout = lay_out(table, options)
    decide_kinds(table, layout, options)
    matched = match_columns(header_only(rows.names), layout, notices)
    require_keys(matched, layout)
    layout = layout.narrowed(matched, options)
    for feature in layout.features:
        if likelihood_of(feature).sql_terms is None:
            is_prose = table.contents.get(feature.name) == "prose"
            other = ", name it as categorical in kinds" if is_prose else ""
            raise LazyNBError(
                f"sql() covers categorical and gaussian columns, but {short_repr(feature.name)} is "
                f"{feature.kind}. Exclude it{other}, or use classify()."
            )
    if len(layout.features) > _MOST_FEATURES:
        raise LazyNBError(f"sql() takes at most {_MOST_FEATURES} features. Name some in features.")
    # Today's classes, weights and cells must pass the checks of any other call.
    specs = (replace(s, values=[], distinct=False) for s in request_for(layout, options).specs)
    labels = checked_statistics(table, layout.request(options, [*specs]), options).strata["label"]
    Classes(labels.unique(), layout.target, options)
    sql = View(table, layout, options).classifying(rows, matched, prefix)
    table.warnings.update(notices.messages())
    return sql


class View:
    """Builds the SELECT as a chain of named tables."""

    def __init__(self, table: SqlTable, layout: Layout, options: Options) -> None:
        self.dialect, self.options = table.session.dialect, options
        self.request = request = request_for(layout, options)
        self.literal = Parameters(self.dialect, inline=True)
        weight = "" if layout.weight is None else "weight * "
        alpha = self.literal(options.alpha)
        self.sql = SqlContext(self.dialect, request.keys, weight, alpha, int(options.ddof))
        writers = {x: likelihood_of(spec.feature).sql_terms for x, spec in request.features.items()}
        self.terms = [write(x, self.sql) for x, write in writers.items() if write]
        rows, nullable = TrainingRows(table.relation, request, self.literal), self.dialect.nullable
        rows.expressions = {alias: nullable.format(x) for alias, x in rows.expressions.items()}
        self.tables = {"nb_training": rows.chosen()}

    def classifying(self, rows: SqlTable, matched: dict[str, str], prefix: str) -> str:
        """The rows, with `prediction` and `probability`."""
        self._model(self._classes())
        self.tables |= _joined(terms.tables for terms in self.terms)
        if self.dialect.joins_qualify_names:
            self._name_joined_columns()
        self._scores(self._rows(rows, matched))
        self._choice()
        name = self.dialect.identifier
        # Qualified, since the rows' own columns may have any of these names.
        items = [f"r.c{i} AS {name(column)}" for i, column in enumerate(rows.names)]
        label = "CASE WHEN r.best IS NOT NULL THEN r.label END"
        items.append(f"{label} AS {name(prefix + 'prediction')}")
        items.append(f"r.probability AS {name(prefix + 'probability')}")
        best = select(items, "nb_ranked AS r", ["r.place = 1"], order_by(["r.row_id"]))
        return with_tables(self.tables, best) + self.dialect.view_ending

    def _name_joined_columns(self) -> None:
        """Gives each category's table of terms a list of its columns."""
        stratum = self.request.stratum
        named = {f"nb_{x}": ", ".join([*stratum, x, "log_p"]) for x in self.request.features}
        tables = self.tables.items()
        self.tables = {f"{t} ({named[t]})" if t in named else t: sql for t, sql in tables}

    def _all_of(self, table: str, columns: list[str]) -> list[str]:
        """The select items that pass on the columns of one table of a join."""
        if self.dialect.joins_qualify_names:
            return [f"{table}.{column} AS {column}" for column in columns]
        return [f"{table}.*"]

    def _classes(self) -> str:
        """Adds the aggregates of each class, and returns the name of their last table."""
        stratum = self.request.stratum
        items = {"n": self.sql.count(), "lightest": "min(weight)" if self.sql.weight else "1"}
        items |= _joined(terms.totals for terms in self.terms)
        selected = [*stratum, *named(items)]
        self.tables["nb_classes"] = select(selected, "nb_training", tail=group_by(stratum))
        if not (centred := _joined(terms.centred for terms in self.terms)):
            return "nb_classes"
        kept = {name: f"max(c.{name})" for name in items if not name.endswith("_origin")}
        keys, on = (
            [f"c.{key}" for key in stratum],
            self.sql.same_group("t", "c", ["t.label = c.label"]),
        )
        source = f"nb_training AS t\nJOIN nb_classes AS c ON {on}"
        selected = named(dict(zip(stratum, keys, strict=True)) | kept | centred)
        self.tables["nb_moments"] = select(selected, source, tail=group_by(keys))
        return "nb_moments"

    def _model(self, classes: str) -> None:
        """A row for each class: its log prior, and each feature's parameters."""
        items = {"share": self._prior_share()} | _joined(terms.pooled for terms in self.terms)
        self.tables["nb_pooled"] = select(["*", *named(items)], classes)
        # The library raises for a class that the prior lacks, or a negative weight. A view
        # cannot, so all its predictions turn null.
        is_sound = "count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0"
        items = {"log_prior": f"CASE WHEN {is_sound} THEN ln(nullif(share, 0)) END"}
        items |= _joined(terms.parameters for terms in self.terms)
        self.tables["nb_model"] = select([*self.request.stratum, *named(items)], "nb_pooled")

    def _label(self, label: object) -> str:
        [value] = as_labels([label], self.request.target)
        return "NULL" if value is None else self.literal(value, self.request.target)

    def _prior_share(self) -> str:
        prior = self.options.prior
        if isinstance(prior, str):
            return {"smoothed": f"n + {self.sql.alpha}", "empirical": "n", "uniform": "1e0"}[prior]
        cases = (f"WHEN label = {self._label(k)} THEN {self.literal(p)}" for k, p in prior.items())
        return f"CAST(CASE {' '.join(cases)} END AS {self.dialect.double})"

    def _rows(self, rows: SqlTable, matched: dict[str, str]) -> list[str]:
        """Adds the rows to classify, and returns the names of their columns."""
        items = {"row_id": self.dialect.row_id}
        items |= {f"c{i}": rows.reference(name) for i, name in enumerate(rows.names)}
        for alias, column in (self.request.levels | self.request.numbers).items():
            if alias not in ("label", "weight"):
                name = matched[column.name]
                [given] = rows.columns([name], {}).values()
                items[alias] = self._asked(rows.reference(name), given, column, alias)
        self.tables["nb_rows"] = select(named(items), rows.whole)
        return list(items)

    def _asked(self, x: str, given: Column, column: Column, alias: str) -> str:
        dialect, families = self.dialect, {given.family, column.family}
        is_alike = len(families) == 1 or given.type == column.type or families <= NUMERIC
        fits = is_alike or (given.family, column.family) == ("integer", "text")
        if not (fits or dialect.is_loosely_typed):
            raise LazyNBError(
                f"Column {short_repr(given.name)} is {given.type} in the rows but {column.type} "
                "in the training table. Give sql() a view that casts it."
            )
        if alias in self.request.numbers:
            stored = given if fits else column
            return dialect.guarded(x, replace(stored, is_forced=column.is_forced))
        if column.family == "float" or (alias in self.request.keys and column.family != "text"):
            x = x if dialect.is_loosely_typed else dialect.cast(x, column.type)
        return dialect.level(x, column)

    def _scores(self, columns: list[str]) -> None:
        """A row for each row and class, whose `score` is the joint log-probability or null."""
        joined = [terms for terms in self.terms if terms.join]
        summed = ["m.log_prior", *(terms.term for terms in self.terms if not terms.join)]
        source = f"nb_rows AS r\nLEFT JOIN nb_model AS m ON {self.sql.same_group('r', 'm')}"
        score = "score_0"
        carried, columns = [*self._all_of("r", columns), "m.label"], [*columns, "label"]
        sql = select([*carried, "\n  + ".join(summed) + f" AS {score}"], source)
        for stage, start in enumerate(range(0, len(joined), _JOINS_AT_ONCE), 1):
            # The limit stops SQLite from merging the stages back into one join.
            self.tables[f"nb_{score}"] = sql + "\nLIMIT -1" * self.dialect.is_loosely_typed
            of_stage = joined[start : start + _JOINS_AT_ONCE]
            source = "\n".join([f"nb_{score} AS s", *(terms.join for terms in of_stage)])
            summed, score = [f"s.{score}", *(terms.term for terms in of_stage)], f"score_{stage}"
            sql = select(
                [*self._all_of("s", columns), "\n  + ".join(summed) + f" AS {score}"], source
            )
        self.tables[f"nb_{score}"] = sql
        items = ["*", f"{score} AS score", f"max({score}) {_EACH_ROW} AS best"]
        self.tables["nb_scores"] = select(items, f"nb_{score}")

    def _choice(self) -> None:
        # PostgreSQL raises when exp() underflows.
        odds = "CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END"
        chance = f"{odds} / nullif(sum({odds}) {_EACH_ROW}, 0) AS probability"
        self.tables["nb_posterior"] = select(["*", chance], "nb_scores")
        merit = "probability" if self.options.cost else "score"
        for (actual, predicted), cost in self.options.cost.items():
            was, said = self._label(actual), self._label(predicted)
            risk = f"sum(CASE WHEN label = {was} THEN probability ELSE 0 END) {_EACH_ROW}"
            beyond_default = self.literal(cost - (was != said))
            merit += f"\n  - CASE WHEN label = {said} THEN {beyond_default} * {risk} ELSE 0 END"
        self.tables["nb_merit"] = select(["*", f"{merit} AS merit"], "nb_posterior")
        is_tied = f"merit >= max(merit) {_EACH_ROW} - {TIE_TOLERANCE}"
        behind = f"CASE WHEN {is_tied} THEN 0 ELSE 1 END AS behind"
        self.tables["nb_ties"] = select(["*", behind], "nb_merit")
        place = f"row_number() {window(['row_id'], ['behind', 'label'])} AS place"
        self.tables["nb_ranked"] = select(["*", place], "nb_ties")


def _joined(mappings: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {name: sql for mapping in mappings for name, sql in mapping.items()}
