"""The whole model as one SELECT, for a view that follows the data with no Python anywhere.

This is the only place where the formulas stand a second time. The tests hold it to the library.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from lazynb.base.columns import NUMERIC, Column
from lazynb.base.notices import PendingWarnings
from lazynb.base.options import Options
from lazynb.base.sql_text import group_by, named, nested, order_by, select, window, with_tables
from lazynb.bayes.decision import TIE_TOLERANCE, Classes, as_labels
from lazynb.engines.sql.dialect import Parameters
from lazynb.engines.sql.rows import TrainingRows
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.encoding import match_columns, require_keys
from lazynb.learning.estimation import checked_statistics, request_for, unasked
from lazynb.learning.layout import lay_out
from lazynb.sources.rows import Rows
from lazynb.sources.stable import with_stable_table
from lazynb.stats.layout import Layout
from lazynb.tasks.answers import OutputColumns

MOST_FEATURES = 200
_JOINS_AT_ONCE = 20  # SQLite joins at most 64 tables
_EACH_ROW = window(["row_id"])


@with_stable_table
def prediction_sql(table: Table, options: Options, rows_table: str, prefix: str) -> str:
    if not isinstance(table, SqlTable) or not table.session.names_its_table:
        raise LazyNBError(
            "sql() needs a table or query in a database (DuckDB, PostgreSQL, SQLite or a "
            "SparkSession), since the statement has to name it."
        )
    if options.time is not None or options.calibrate:
        raise LazyNBError(
            "sql() cannot express time, half_life, as_of or calibrate. Use classify()."
        )
    if not isinstance(rows_table, str):
        raise LazyNBError(f"sql() takes the name of a table of rows, not {short_repr(rows_table)}.")
    table.session.require_maths()
    rows, notices = table.sibling(Selection(rows_table)), PendingWarnings()
    OutputColumns(prefix).refuse_clash(rows.names, None)
    layout = lay_out(table, options)
    matched = match_columns(Rows(rows.names, 1, lambda name: []), layout, notices)
    require_keys(matched, layout)
    layout = layout.narrowed(matched, options)
    for feature in layout.features:
        if feature.kind not in ("categorical", "gaussian"):
            raise LazyNBError(
                f"sql() covers categorical and gaussian columns, but {short_repr(feature.name)} is "
                f"{feature.kind}. Exclude it, or use classify()."
            )
    if len(layout.features) > MOST_FEATURES:
        raise LazyNBError(
            f"sql() takes at most {MOST_FEATURES} features. Choose some with features."
        )
    # Today's classes, weights and strata must pass the checks of any other call.
    needs = map(unasked, request_for(layout, options).needs)
    labels = checked_statistics(table, layout.request(options, [*needs]), options).strata["label"]
    Classes(labels.unique(), layout.target, options)
    sql = View(table, layout, options).classifying(rows, matched, prefix)
    table.warnings.update(notices.messages())
    return sql


class View:
    def __init__(self, table: SqlTable, layout: Layout, options: Options) -> None:
        self.dialect, self.options = table.session.dialect, options
        self.request = request_for(layout, options)
        self.literal = Parameters(self.dialect, inline=True)
        self.alpha = self.literal(float(options.alpha))
        self.keys, self.stratum = self.request.keys, self.request.stratum
        self.each_group = window(self.keys)
        self.weight = "" if layout.weight is None else "weight * "
        features = self.request.features.items()
        self.normal = [alias for alias, need in features if need.measure == "moments"]
        self.levelled = [alias for alias, need in features if need.measure == "levels"]
        self.tables = {
            "nb_training": TrainingRows(table.relation, self.request, self.literal).chosen()
        }

    def classifying(self, rows: SqlTable, matched: dict[str, str], prefix: str) -> str:
        self._classes()
        self._model()
        for alias in self.levelled:
            self._likelihoods(alias)
        self._rows(rows, matched)
        self._scores()
        self._choice()
        name = self.dialect.identifier
        items = [f"c{i} AS {name(column)}" for i, column in enumerate(rows.names)]
        items.append(f"CASE WHEN best IS NOT NULL THEN label END AS {name(prefix + 'prediction')}")
        items.append(f"probability AS {name(prefix + 'probability')}")
        return with_tables(
            self.tables, select(items, "nb_ranked", ["place = 1"], order_by(["row_id"]))
        )

    def _count(self, x: str | None = None) -> str:
        if not self.weight:
            return f"CAST(count({x or '*'}) AS {self.dialect.double})"
        return f"sum(CASE WHEN {x} IS NULL THEN 0 ELSE weight END)" if x else "sum(weight)"

    def _same(self, left: str, right: str, also: Iterable[str] = ()) -> str:
        same = [self.dialect.same.format(f"{left}.{key}", f"{right}.{key}") for key in self.keys]
        return " AND ".join([*same, *also]) or "1 = 1"

    def _classes(self) -> None:
        """Counts and extremes, then moments about each class's own mean."""
        items = {"n": self._count(), "lightest": "min(weight)" if self.weight else "1"}
        items |= {f"{x}_n": self._count(x) for x in (*self.levelled, *self.normal)}
        for x in self.normal:
            total = f"sum({self.weight}{self.dialect.above_underflow(x)})"
            items |= {f"{x}_min": f"min({x})", f"{x}_max": f"max({x})"}
            items[f"{x}_origin"] = f"{total} / nullif({self._count(x)}, 0)"
        self.tables["nb_classes"] = select(
            [*self.stratum, *named(items)], "nb_training", tail=group_by(self.stratum)
        )
        kept = {name: f"max(c.{name})" for name in items if not name.endswith("_origin")}
        for x in self.normal:
            gap, n = self.dialect.above_underflow(f"(t.{x} - c.{x}_origin)"), f"max(c.{x}_n)"
            first, is_spread = f"sum({self.weight}{gap})", f"max(c.{x}_min) < max(c.{x}_max)"
            mean = f"max(c.{x}_origin) + {first} / {n}"
            kept[f"{x}_mean"] = f"CASE WHEN {is_spread} THEN {mean} ELSE max(c.{x}_min) END"
            kept[f"{x}_deviation"] = (
                f"CASE WHEN {is_spread} THEN sum({self.weight}{gap} * {gap}) ELSE 0 END"
            )
        if self.normal:
            keys = [f"c.{key}" for key in self.stratum]
            on = self._same("t", "c", ["t.label = c.label"])
            joined = f"nb_training AS t\nJOIN nb_classes AS c ON {on}"
            self.tables["nb_moments"] = select([*keys, *named(kept)], joined, tail=group_by(keys))

    def _model(self) -> None:
        """A row for each class: its log prior, and the mean and variance that it uses."""
        over, ddof, source = self.each_group, int(self.options.ddof), "nb_classes"
        items = {"share": self._prior_share()}
        for x in self.normal:
            source, total = "nb_moments", f"sum({x}_n * {x}_mean) {over}"
            items[f"{x}_all"] = f"{total} / nullif(sum({x}_n) {over}, 0)"
        self.tables["nb_pooled"] = select(["*", *named(items)], source)
        # The library raises for a class that the prior lacks, or a negative weight. A view
        # cannot, so all its predictions turn null.
        is_sound = "count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0"
        items = {"log_prior": f"CASE WHEN {is_sound} THEN ln(nullif(share, 0)) END"}
        for x in self.normal:
            gap = self.dialect.above_underflow(f"({x}_mean - {x}_all)")
            whole = (
                f"sum({x}_deviation + {x}_n * {gap} * {gap}) {over} / (sum({x}_n) {over} - {ddof})"
            )
            items[f"{x}_mean"] = f"coalesce({x}_mean, {x}_all)"
            own, varies = f"{x}_deviation / ({x}_n - {ddof})", f"min({x}_min) {over} < max({x}_max)"
            items[f"{x}_variance"] = (
                f"CASE\n    WHEN {x}_deviation > 0 AND {x}_n > {ddof} THEN {own}"
                f"\n    WHEN {varies} {over} AND sum({x}_n) {over} > {ddof}"
                f"\n    THEN nullif({whole}, 0)\n  END"
            )
        self.tables["nb_model"] = select([*self.stratum, *named(items)], "nb_pooled")

    def _label(self, label: object) -> str:
        [value] = as_labels([label], self.request.target)
        return "NULL" if value is None else self.literal(value, self.request.target)

    def _prior_share(self) -> str:
        prior = self.options.prior
        if isinstance(prior, str):
            return {"smoothed": f"n + {self.alpha}", "empirical": "n", "uniform": "1e0"}[prior]
        cases = (f"WHEN label = {self._label(k)} THEN {self.literal(p)}" for k, p in prior.items())
        return f"CAST(CASE {' '.join(cases)} END AS {self.dialect.double})"

    def _likelihoods(self, x: str) -> None:
        """log P(value | class) for every value that the group holds; null stands for log 0."""
        counts, held = f"nb_{x}_counts", [*self.keys, x]
        items = [*self.stratum, x, f"{self._count()} AS n"]
        self.tables[counts] = select(
            items, "nb_training", [f"{x} IS NOT NULL"], group_by([*self.stratum, x])
        )
        levels = f"CAST(count(*) {self.each_group} AS {self.dialect.double}) AS levels"
        on = self._same("f", "c", ["f.label = c.label", f"f.{x} = v.{x}"])
        source = (
            f"{nested(select([*held, levels], counts, tail=group_by(held)), 'v')}\n"
            f"JOIN nb_classes AS c ON {self._same('v', 'c')}\n"
            f"LEFT JOIN {counts} AS f ON {on}"
        )
        share = f"nullif(coalesce(f.n, 0) + {self.alpha}, 0) / (c.{x}_n + {self.alpha} * v.levels)"
        log_p = f"CASE WHEN c.{x}_n = 0 THEN -ln(v.levels) ELSE ln({share}) END AS log_p"
        self.tables[f"nb_{x}"] = select(
            [*(f"c.{key}" for key in self.stratum), f"v.{x}", log_p], source
        )

    def _rows(self, rows: SqlTable, matched: dict[str, str]) -> None:
        items = {"row_id": self.dialect.row_id}
        items |= {f"c{i}": rows.reference(name) for i, name in enumerate(rows.names)}
        for alias, column in (self.request.levels | self.request.numbers).items():
            if alias not in ("label", "weight"):
                name = matched[column.name]
                [given] = rows.columns([name], {}).values()
                items[alias] = self._asked(rows.reference(name), given, column, alias)
        self.tables["nb_rows"] = select(named(items), rows.whole)

    def _asked(self, x: str, given: Column, column: Column, alias: str) -> str:
        dialect, families = self.dialect, {given.family, column.family}
        fits = (
            len(families) == 1
            or given.type == column.type
            or families <= NUMERIC
            or (given.family, column.family) == ("integer", "text")
        )
        if not (fits or dialect.is_loosely_typed):
            raise LazyNBError(
                f"Column {short_repr(given.name)} is {given.type} in the rows but {column.type} "
                "in the training table. Give sql() a view that casts it."
            )
        if alias in self.normal:
            return dialect.guarded(
                x, replace(given if fits else column, is_forced=column.is_forced)
            )
        if column.family == "float" or (alias in self.keys and column.family != "text"):
            x = x if dialect.is_loosely_typed else f"CAST({x} AS {column.type})"
        return dialect.level(x, column)

    def _scores(self) -> None:
        """A row for each row and class, whose `score` is the joint log-probability or null."""
        terms = ["m.log_prior"]
        for x in self.normal:
            distance = (
                f"{self.dialect.least}(abs(r.{x} - m.{x}_mean) / sqrt(m.{x}_variance), 1e150)"
            )
            terms.append(
                f"CASE WHEN r.{x} IS NULL OR m.{x}_variance IS NULL THEN 0 ELSE -0.5e0 * (\n"
                f"      ln({self.literal(2 * math.pi)} * m.{x}_variance)\n"
                f"      + power({self.dialect.above_underflow(distance)}, 2)\n    ) END"
            )
        source, score = (
            f"nb_rows AS r\nLEFT JOIN nb_model AS m ON {self._same('r', 'm')}",
            "score_0",
        )
        sql = select(["r.*", "m.label", "\n  + ".join(terms) + f" AS {score}"], source)
        for stage, start in enumerate(range(0, len(self.levelled), _JOINS_AT_ONCE), 1):
            # The limit stops SQLite from merging the stages back into one join.
            self.tables[f"nb_{score}"] = sql + "\nLIMIT -1" * self.dialect.is_loosely_typed
            source, terms = f"nb_{score} AS s", [f"s.{score}"]
            for x in self.levelled[start : start + _JOINS_AT_ONCE]:
                on = self._same(f"nb_{x}", "s", [f"nb_{x}.label = s.label", f"nb_{x}.{x} = s.{x}"])
                source += f"\nLEFT JOIN nb_{x} ON {on}"
                terms.append(f"CASE WHEN nb_{x}.{x} IS NULL THEN 0 ELSE nb_{x}.log_p END")
            score = f"score_{stage}"
            sql = select(["s.*", "\n  + ".join(terms) + f" AS {score}"], source)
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
