"""The tables of a view that count the training rows, and turn the counts into parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.sql_text import group_by, named, nested, select, window_clause
from lazynb.bayes.calibration.sql_terms import calibration_terms
from lazynb.bayes.decision import as_labels
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.kinds.sql_terms import GROUP_WINDOW, SqlContext, SqlKey, SqlTerms
from lazynb.bayes.scorer import Scorer
from lazynb.engines.sql.dialect import Parameters
from lazynb.engines.sql.rows import Relation, TrainingRows, decay, one_of
from lazynb.stats.request import Request
from lazynb.tasks.view.lookups import Lookups


class SqlModel:
    """`tables` ends in `nb_model`, with a row for each class, and any lookups' `nb_terms`."""

    def __init__(
        self, training: Relation, scorer: Scorer, request: Request, categories: Mapping[str, SqlKey]
    ) -> None:
        self.dialect, self.scorer, self.request = training.dialect, scorer, request
        self.options = options = scorer.estimate.options
        self.literal = Parameters(self.dialect, inline=True)
        features = [spec.feature for spec in request.specs]
        self.sql = SqlContext(
            self.dialect,
            request.keys,
            request.is_weighted,
            self.literal(float(options.alpha)),
            int(options.ddof),
            {feature.name: request.alias_of(feature.inputs[0]) for feature in features},
            categories,
            scorer.grid,
            scorer.estimate.edges,
            self._in_group,
        )
        self.terms = self._terms()
        self.lookups = Lookups(
            [x for terms in self.terms for x in terms.lookups], self.sql, self.dialect
        )
        self.derived = _joined(terms.derived for terms in self.terms) | self.lookups.derived
        self.tables: dict[str, str] = {}
        self._training(training)
        self.parameters = self._model(self._classes())
        self.tables |= self.lookups.tables()

    def label(self, label: Any) -> str:
        """A class, written into the statement."""
        [value] = as_labels([label], self.request.target)
        return "NULL" if value is None else self.literal(value, self.request.target)

    def joint(self, looked_up: Iterable[str]) -> str:
        """The joint log-probability of the row `r` and the class `m`, given the lookups' totals."""
        own = (terms.term for terms in self.terms if terms.term)
        return "\n  + ".join(["m.log_prior", *own, *(f"coalesce({x}, 0)" for x in looked_up)])

    def _in_group(self, group: int) -> str:
        values = self.scorer.grid.groups.row(group) if self.request.by else ()
        keys = zip(self.request.keys, values, self.request.by, strict=True)
        return " AND ".join(one_of(k, [x], column, self.literal) for k, x, column in keys)

    def _terms(self) -> list[SqlTerms]:
        estimate, sql, found = self.scorer.estimate, self.sql, []
        weights = self._weights()
        for feature in (spec.feature for spec in self.request.specs):
            write = likelihood_of(feature).sql_terms
            if write is not None and weights is None:
                found.append(write(feature, sql))
            elif write is not None and weights is not None and any(weights[feature.name]):
                weight = sql.by_group([*map(self.literal, weights[feature.name])])
                found.append(_weighed(write(feature, sql), sql.aliases[feature.name], weight))
        if estimate.calibrations:
            found += calibration_terms(
                estimate.calibrations, lambda k: f"label = {self.label(k)}", sql
            )
        return found

    def _weights(self) -> dict[str, list[float]] | None:
        """Under calibrate, each feature's weight in each group, given what the rows lack."""
        names, groups = (
            [f.name for f in self.scorer.estimate.layout.features],
            self.scorer.grid.shape[1],
        )
        absent = {name: np.ones(groups, bool) for name in names if name not in self.sql.aliases}
        one_row_each = EncodedRows(groups, {}, [], absent=absent, group=np.arange(groups))
        weights = self.scorer.weights_of(one_row_each) if names else None
        return None if weights is None else dict(zip(names, weights.tolist(), strict=True))

    def _now(self) -> str | None:
        """The SQL form of the default `as_of`."""
        time, dialect = self.request.time, self.dialect
        if time is None or self.options.as_of is not None:
            return None
        if time.family != "time" or (isinstance(time.dtype, pl.Datetime) and time.dtype.time_zone):
            return f"(SELECT {dialect.now})"
        # Times without a zone may be UTC or local; either way the newest rows must count.
        return f"(SELECT {dialect.now} - {dialect.least}(-{dialect.utc_offset}, 0))"

    def _training(self, training: Relation) -> None:
        """Adds `nb_training`, which every use reads anew, and only for its own columns."""
        request, dialect, stratum = self.request, self.dialect, self.request.stratum
        rows = TrainingRows(training, request, self.literal, now=self._now())
        for key in stratum:
            rows.expressions[key] = dialect.nullable.format(rows.expressions[key])
        sql = rows.chosen()
        if request.is_weighted:
            items = {alias: f"t.{alias}" for alias in [*stratum, *request.inputs]}
            source, share = nested(sql, "t"), "1"
            if request.half_life is not None:
                newest = select([*stratum, "max(time) AS newest"], source, tail=group_by(stratum))
                scale = decay(
                    dialect, f"max(newest) {self.sql.each_group} - newest", request.half_life
                )
                self.tables["nb_newest"] = select(
                    ["*", f"{scale} AS scale"], nested(newest, "dated")
                )
                on = self.sql.same_group("t", "c", ["t.label = c.label"])
                source += f"\nJOIN nb_newest AS c ON {on}"
                share = f"c.scale * {decay(dialect, 'c.newest - t.time', request.half_life)}"
            frequency = "1" if request.weight is None else "t.weight"
            # A negative weight must not make a logarithm raise before `_model` can notice it.
            items |= {
                "frequency": frequency,
                "decay": share,
                "weight": f"abs({frequency}) * {share}",
            }
            sql = select(named(items), source)
        if self.derived:
            sql = select(["*", *named(self.derived)], nested(sql, "counted"))
        self.tables["nb_training"] = sql

    def _classes(self) -> str:
        """Adds the aggregates of each class, and returns the name of their last table."""
        stratum = self.request.stratum
        items = {"n": self.sql.count(), "lightest": "min(frequency)" if self.sql.weight else "1"}
        items |= _joined(terms.totals for terms in self.terms)
        selected = [*stratum, *named(items)]
        self.tables["nb_classes"] = select(selected, "nb_training", tail=group_by(stratum))
        if not (centred := _joined(terms.centred for terms in self.terms)):
            return "nb_classes"
        kept = {name: f"max(c.{name})" for name in items if not name.endswith("_origin")}
        keys = {key: f"c.{key}" for key in stratum}
        on = self.sql.same_group("t", "c", ["t.label = c.label"])
        source = f"nb_training AS t\nJOIN nb_classes AS c ON {on}"
        selected = named(keys | kept | centred)
        self.tables["nb_moments"] = select(selected, source, tail=group_by(keys.values()))
        return "nb_moments"

    def _model(self, classes: str) -> list[str]:
        """Adds each class's log prior and parameters, and returns their names."""
        items = {"share": self._prior_share()} | _joined(terms.pooled for terms in self.terms)
        tail = window_clause(GROUP_WINDOW, self.sql.each_group)
        self.tables["nb_pooled"] = select(["*", *named(items)], classes, tail=tail)
        # The library raises for a class that the prior lacks, or a negative weight. A view
        # cannot, so all its predictions turn null.
        is_sound = "count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0"
        if self.request.by and (self.scorer.estimate.edges or self.options.calibrate):
            # So do those of a later group, which has no bins or terms.
            groups = map(self._in_group, range(self.scorer.grid.shape[1]))
            is_sound += f"\n    AND ({' OR '.join(groups)})"
        items = {"log_prior": f"CASE WHEN {is_sound} THEN ln(nullif(share, 0)) END"}
        items |= _joined(terms.parameters for terms in self.terms)
        self.tables["nb_model"] = select(
            [*self.request.stratum, *named(items)], "nb_pooled", tail=tail
        )
        return list(items)

    def _prior_share(self) -> str:
        prior = self.options.prior
        if isinstance(prior, str):
            return {"smoothed": f"n + {self.sql.alpha}", "empirical": "n", "uniform": "1e0"}[prior]
        cases = (f"WHEN label = {self.label(k)} THEN {self.literal(p)}" for k, p in prior.items())
        return f"CAST(CASE {' '.join(cases)} END AS {self.dialect.double})"


def _weighed(terms: SqlTerms, x: str, weight: str) -> SqlTerms:
    terms = replace(terms, lookups=[replace(lookup, weight=weight) for lookup in terms.lookups])
    if terms.term is None:
        return terms
    parameters = {**terms.parameters, f"{x}_weight": weight}
    return replace(terms, term=f"m.{x}_weight * {terms.term}", parameters=parameters)


def _joined(mappings: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {name: sql for mapping in mappings for name, sql in mapping.items()}
