"""A calibration as part of a view: its terms and weights are fixed, and their counts are live."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from math import prod
from typing import Any

from lazynb.bayes.calibration.formulas import (
    CLASS_PSEUDO_ROWS,
    LEAST_SHARE,
    LEAST_VARIANCE,
    PARENT_PSEUDO_ROWS,
)
from lazynb.bayes.calibration.terms import Calibration, CellTerm, Curve
from lazynb.bayes.kinds.sql_terms import SqlContext, SqlKey, SqlLookup, SqlTerms
from lazynb.stats.crossing import Categories


def calibration_terms(
    calibrations: Sequence[Calibration], is_class: Callable[[Any], str], sql: SqlContext
) -> list[SqlTerms]:
    """The intercepts, and the terms whose features the rows give.

    The nth terms of all the groups share their columns, so that groups add no work for a row.
    """
    intercepts, cells, curves = [], [], []
    for group, calibration in enumerate(calibrations):
        labels = sql.grid.labels.gather(sql.grid.label[sql.grid.group == group])
        pairs = zip(labels, calibration.intercepts.tolist(), strict=True)
        cases = (f"WHEN {is_class(label)} THEN {sql.dialect.literal(x)}" for label, x in pairs)
        intercepts.append(f"CASE {' '.join(cases)} ELSE 0 END")
        given = [term for term in calibration.terms if sql.aliases.keys() >= {*term.names}]
        cells.append([_lookup(t, group, sql) for t in given if isinstance(t, CellTerm)])
        curves.append([term for term in given if isinstance(term, Curve)])
    lookups = [_of_all_groups(nth, sql) for nth in zip_longest(*cells)]
    parameters = {"intercept": sql.by_group(intercepts)}
    return [
        SqlTerms("m.intercept", parameters=parameters, lookups=lookups),
        *(_curve(f"z{at}", nth, sql) for at, nth in enumerate(zip_longest(*curves))),
    ]


def _unit(term: CellTerm | Curve, group: int, sql: SqlContext) -> str:
    """The weight that a term counts as one row, which is 1 unless the weights are a survey's."""
    if isinstance(term, CellTerm):
        weights, rows = sql.grid.size, term.counts.rows
    else:
        known = sql.grid.statistics.counts[term.feature.name].non_null
        weights, rows = sql.grid.amounts(known), term.moments[0]
    return sql.dialect.literal(float(f"{weights[:, group].sum() / rows.sum():.12g}"))


def _lookup(term: CellTerm, group: int, sql: SqlContext) -> SqlLookup:
    first, *others = axes = term.crossing.axes
    inputs = [sql.aliases[axis.feature.name] for axis in axes]
    is_whole = isinstance(first, Categories) and not others
    if is_whole and first.width - 2 >= sql.levels(first.feature)[group]:
        # By its own values, so that one which appears later has a cell too.
        key = _with_null(sql.categories[first.feature.name], sql)
    else:
        key = SqlKey(term.crossing.sql(sql.dialect, *inputs))
    constants = {
        "unit": _unit(term, group, sql),
        # How many cells share a parent, and a parent's parent; 0 if it has none.
        "width": str(axes[-1].width if others else 0),
        "span": str(prod(axis.width for axis in others) if others[1:] else 0),
    }
    levels, weight = prod(axis.width for axis in axes), sql.dialect.literal(term.weight)
    return SqlLookup(_cell_term, key, levels, constants=constants, weight=weight)


def _with_null(key: SqlKey, sql: SqlContext) -> SqlKey:
    """A category's key, in which null is one more value."""
    null, known = map(sql.dialect.word, ["null", "known"])
    if key.spelling is None:
        spelling = f"CASE WHEN {key.code} IS NULL THEN {null} ELSE {known} END"
        return SqlKey(f"coalesce({key.code}, 0)", spelling)
    code = f"CASE WHEN {key.spelling} IS NULL THEN 1 ELSE 0 END"
    return SqlKey(code, f"coalesce({key.spelling}, {null})")


def _of_all_groups(lookups: Sequence[SqlLookup | None], sql: SqlContext) -> SqlLookup:
    held = [lookup for lookup in lookups if lookup]
    if len(lookups) == 1:
        return held[0]

    def merged(part: Callable[[SqlLookup], str]) -> str:
        return sql.by_group([part(lookup) if lookup else None for lookup in lookups])

    code = merged(lambda lookup: f"CAST({lookup.key.code} AS {sql.dialect.double})")
    spelling = None
    if any(lookup.key.spelling for lookup in held):
        spelling = merged(lambda lookup: lookup.key.spelling or sql.dialect.word("-"))
    constants = {
        name: sql.by_group([lookup.constants[name] if lookup else None for lookup in lookups])
        for name in held[0].constants
    }
    levels, weight = max(lookup.levels for lookup in held), merged(lambda lookup: lookup.weight)
    return SqlLookup(_cell_term, SqlKey(code, spelling), levels, None, constants, weight)


def _cell_term(sql: SqlContext) -> list[dict[str, str]]:
    """The SQL form of `formulas.cell_term`."""
    numbers = (CLASS_PSEUDO_ROWS, PARENT_PSEUDO_ROWS, LEAST_SHARE)
    in_class, in_parent, least = map(sql.dialect.literal, numbers)

    def share(own: str, whole: str, parent: str) -> str:
        smoothed = f"({own} / unit + {in_parent} * {parent}) / ({whole} / unit + {in_parent})"
        return f"{smoothed} + {least}"

    def wider_share(cell: str, parent: str) -> str:
        keys = ["term", *sql.keys, cell]
        own, whole = (f"sum(n) {sql.dialect.partitioned(k)}" for k in ([*keys, "label"], keys))
        return f"CASE WHEN {cell} IS NULL THEN {parent} ELSE {share(own, whole, parent)} END"

    overall = f"(class_n / unit + {in_class}) / (group_n / unit + {in_class} * classes) + {least}"
    return [
        {
            "parent": "floor(code / nullif(width, 0))",
            "grandparent": "floor(code / nullif(span, 0))",
            "overall": overall,
        },
        {"in_grandparent": wider_share("grandparent", "overall")},
        {"in_parent": wider_share("parent", "in_grandparent")},
        {"log_p": f"ln(({share('n', 'value_n', 'in_parent')}) / in_parent)"},
    ]


def _curve(z: str, curves: Sequence[Curve | None], sql: SqlContext) -> SqlTerms:
    """The SQL form of `formulas.gaussian_term`. z is small, so plain sums are precise enough."""
    dialect, safe = sql.dialect, sql.dialect.above_underflow
    values = [
        c.standardised.sql(dialect, sql.aliases[c.feature.name]) if c else None for c in curves
    ]
    unit = sql.by_group([_unit(c, group, sql) if c else None for group, c in enumerate(curves)])
    totals = {
        f"{z}_n": sql.count(z),
        f"{z}_sum": f"coalesce(sum({sql.weight}{z}), 0)",
        f"{z}_squares": f"coalesce(sum({sql.weight}{safe(z)} * {z}), 0)",
    }
    pooled = {
        f"{z}_average": safe(f"coalesce({z}_sum / nullif({z}_n, 0), 0)"),
        f"{z}_rows": f"{z}_n / {unit}",
        f"{z}_spread": f"({z}_squares - {z}_n * power({safe(f'({z}_sum / nullif({z}_n, 0))')}, 2))"
        f" / {unit}",
    }
    centre = safe(f"({z}_average * {z}_rows / ({z}_rows + 1))")
    variance = f"(coalesce({z}_spread, 0) + {z}_average * {centre} + 1) / ({z}_rows + 1)"
    floor = dialect.literal(LEAST_VARIANCE)
    parameters = {
        f"{z}_centre": centre,
        f"{z}_variance": f"CASE WHEN {variance} > {floor} THEN {variance} ELSE {floor} END",
        f"{z}_weight": sql.by_group([dialect.literal(c.weight) if c else None for c in curves]),
    }
    term = (
        f"coalesce(m.{z}_weight * (power({safe(f'r.{z}')}, 2) - ln(m.{z}_variance)\n"
        f"      - power({safe(f'(r.{z} - m.{z}_centre)')}, 2) / m.{z}_variance) / 2, 0)"
    )
    return SqlTerms(term, totals, {}, pooled, parameters, {z: sql.by_group(values)})
