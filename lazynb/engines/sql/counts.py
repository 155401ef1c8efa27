"""The SQL aggregates that answer a request, as parts for `statement` to join."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from lazynb.base.sql_text import group_by, named, nested, select, window_clause
from lazynb.engines.moments import Methods, MomentMethod
from lazynb.engines.sql.dialect import LARGEST, Parameters
from lazynb.engines.sql.rows import Relation, TrainingRows, one_of
from lazynb.engines.sql.statement import Part, stratum_columns
from lazynb.engines.sql.words import word_parts
from lazynb.stats.request import MOST_CLASSES, FeatureSpec, Request

# PostgreSQL allows 1,664 items in a SELECT, and every engine plans narrower ones faster.
_FEWEST_IN_A_PART, _MOST_IN_A_PART = 10, 100
_COUNT_TABLES_FOR_A_PART = 5
_STACKED = 25  # columns, among which a row's value is picked one by one
_GROUPING_SETS = 16  # of one part, since the time to plan them grows with their square
_STRATUM = "each_stratum"  # a window
_TOTALS = "each class's totals"


@dataclass
class PlanHints:
    """How to ask, from what is cheap to know about a table. No hint changes the answer."""

    # Columns whose distinct values are counted from one grouping of them all.
    packs: list[list[str]] | None = None
    # Columns whose values are counted from one grouping of them all by class, which is kept.
    shared_packs: list[list[str]] = field(default_factory=list)
    # Values that columns are known to hold. If the scan meets no other, they need no grouping.
    expected: dict[str, list[Any]] = field(default_factory=dict)
    origins: dict[str, float] = field(default_factory=dict)  # typical values
    common_labels: list[Any] = field(default_factory=list)  # each gets a scan without grouping
    collates_literals: bool = False  # in place of cells, by the dialect's `exact_literals`


class Counting:
    """Writes the aggregates of one request."""

    def __init__(
        self,
        relation: Relation,
        request: Request,
        methods: Methods,
        plan_hints: PlanHints,
        bind: Parameters,
    ) -> None:
        self.dialect, self.request, self.methods = relation.dialect, request, methods
        self.plan_hints, self.bind = plan_hints, bind
        self.unguarded = [alias for alias, level in methods.items() if level == MomentMethod.QUICK]
        self.rows = TrainingRows(relation, request, bind, self.unguarded)
        self.size = "sum(weight)" if request.is_weighted else "count(*)"

    def parts(self) -> list[Part]:
        """The SELECTs whose rows together are the answer."""
        request, features = self.request, self.request.features
        totalled = [a for a, s in features.items() if s.values is not None or s.measure != "levels"]
        shared = dict(self._shared_groupings())
        scanned = [alias for alias in totalled if alias not in shared]
        parts: list[Part] = []
        if shared and not scanned and not request.is_weighted:
            table = next(iter(shared.values()))
            parts.append(Part(_TOTALS, table, request.stratum, {"size": "sum(weight)"}))
        else:
            for number, aliases in enumerate(self._chunks(scanned) or [[]]):
                parts += self._stratum_parts(aliases, is_first=number == 0)
        for table, pack in _by_table(totalled, shared).items():
            parts.append(self._packed_totals(pack, table))
        stacks = self._stacks()
        parts += map(self._stacked_pairs, stacks)
        for alias, spec in features.items():
            if spec.feature.is_words:
                parts += word_parts(self.rows, alias, spec, self.bind)
            elif spec.is_grouped and not any(alias in stack for stack in stacks):
                parts.append(self._pairs(alias, spec, shared.get(alias)))
        parts += self._distinct_parts(shared)
        if request.groups is not None:
            label = self.rows.expressions["label"]
            tail = f"GROUP BY 1 LIMIT {MOST_CLASSES + 1}"
            source = self.rows.relation.source
            labels = select([f"{label} AS label"], source, self.rows.counted, tail)
            parts.append(Part("every class", nested(labels, "labels"), ["label"], role="labels"))
        if request.time is not None:
            parts.append(self._times())
        return parts

    def _times(self) -> Part:
        rows = self.rows
        times = select([f"{rows.expressions['time']} AS time"], rows.relation.source, rows.labelled)
        numbers = {
            "undated": "count(*) - count(time)",
            "least": "min(time)",
            "greatest": "max(time)",
        }
        return Part("the span of the times", nested(times, "times"), [], numbers, role="times")

    def _rows_where(self, condition: str) -> str:
        if self.request.is_weighted:
            return _weight_where(condition)
        return self.dialect.count_if.format(condition)

    def _non_null(self, alias: str) -> str:
        if self.request.is_weighted:
            return self._rows_where(f"{alias} IS NOT NULL")
        if self.dialect.filters_are_cheap:
            return f"count(*) - {self._rows_where(f'{alias} IS NULL')}"
        return f"count({alias})"

    def _stratum_parts(self, aliases: list[str], is_first: bool) -> Iterator[Part]:
        request, numbers = self.request, {}
        if is_first:
            numbers["size"] = self.size
            if request.weight is not None:
                numbers["lightest"] = "min(weight)"
            if request.half_life is not None:
                numbers |= {"frequency": "sum(frequency)", "newest": "max(time)"}
        for alias in aliases:
            sums = {"count": self._non_null(alias)} | self._totals(alias, request.features[alias])
            if alias in self.plan_hints.expected:
                sums["others"] = self._others(alias, self.plan_hints.expected[alias])
            numbers |= {f"{alias}.{name}": sql for name, sql in sums.items()}
        unguarded = [alias for alias in aliases if alias in self.unguarded]
        if unguarded and self.dialect.is_loosely_typed:
            # Text sorts after every number.
            strays = " OR ".join(f"{alias} > {LARGEST}" for alias in unguarded)
            numbers[f"{unguarded[0]}.strays"] = self.dialect.count_if.format(strays)
        source = self.rows.source(aliases, [*filter(self._is_bare, aliases)])
        if centred := [a for a in aliases if self.methods.get(a) == MomentMethod.CENTRED]:
            origins = named({f"{alias}_origin": self._centre(alias) for alias in centred})
            tail = window_clause(_STRATUM, self.dialect.partitioned(request.stratum))
            source = nested(select(["*", *origins], source, tail=tail), "centred")
        title, common = _TOTALS, self.plan_hints.common_labels
        labels = [self.bind(label, request.target) for label in common]
        for label in labels:
            only = [f"label = {label}"]
            yield Part(title, source, request.stratum, numbers, only, fixed_label=label)
        rest = [f"label NOT IN ({', '.join(labels)})"] if labels else []
        yield Part(title, source, request.stratum, numbers, rest)

    def _totals(self, x: str, spec: FeatureSpec) -> dict[str, str]:
        if spec.measure == "moments":
            return self._moments(x)
        if spec.measure == "sums":
            return {
                "total": f"sum({x} * weight)" if self.request.is_weighted else f"sum({x})",
                "positive": self._rows_where(f"{x} > 0"),
                "negative": self.dialect.count_if.format(f"{x} < 0"),
            }
        return {
            f"is{i}": self._rows_where(f"{x} = {self._comparand(x, value)}")
            for i, value in enumerate(spec.compared)
        }

    def _is_bare(self, x: str) -> bool:
        """Whether the totals read the column as it is, and collate what they compare it with."""
        spec = self.request.features[x]
        is_plain = spec.measure == "levels" and spec.feature.transform is None
        has_literals = spec.feature.column.type in self.dialect.exact_literals
        return self.plan_hints.collates_literals and is_plain and has_literals

    def _comparand(self, x: str, value: Any) -> str:
        column = self.request.features[x].feature.output
        if self._is_bare(x):
            return self.dialect.exact_literals[column.type](value)
        return self.bind(value, column)

    def _others(self, x: str, values: list[Any]) -> str:
        """An aggregate: the rows with any other value. PostgreSQL 14 hashes IN, but not NOT IN."""
        written = Parameters(self.dialect, inline=True)  # they may be too many to bind
        is_listed = one_of(x, values, self.request.features[x].feature.output, written)
        return self.dialect.count_if.format(f"{is_listed} IS FALSE")

    def _moments(self, x: str) -> dict[str, str]:
        request, dialect = self.request, self.dialect
        if self.methods[x] == MomentMethod.CENTRED:
            sums, distance = {"origin": f"max({x}_origin)"}, f"({x} - {x}_origin)"
        elif dialect.has_variance and not request.is_weighted:
            return {"mean": f"avg({x})", "variance": dialect.variance.format(x)}
        elif x in self.plan_hints.origins:
            sums = {"origin": self.bind(self.plan_hints.origins[x])}
            distance = f"({x} - {sums['origin']})"
        else:
            sums, distance = {}, x
        distance = dialect.above_underflow(distance)
        # SQLite's sum() of integers can overflow; its total() is always a float.
        add = "total" if dialect.is_loosely_typed else "sum"
        weighed = f"weight * {distance}" if request.is_weighted else distance
        sums |= {"first": f"{add}({weighed})", "second": f"{add}({weighed} * {distance})"}
        if request.half_life is not None:
            sums["squares"] = f"sum(CASE WHEN {x} IS NOT NULL THEN weight * decay END)"
        return sums

    def _centre(self, x: str) -> str:
        """The stratum's mean, or exactly its value if it has only one."""
        over = f"OVER {_STRATUM}"
        mean = f"avg({x}) {over}"
        if self.request.is_weighted:
            value = self.dialect.above_underflow(x)
            mean = f"sum(weight * {value}) {over} / nullif({self._non_null(x)} {over}, 0)"
        least = self.dialect.extreme("min", x, self.request.stratum, over)
        greatest = self.dialect.extreme("max", x, self.request.stratum, over)
        return f"CASE WHEN {least} = {greatest} THEN {least} ELSE {mean} END"

    def _shared_groupings(self) -> Iterator[tuple[str, str]]:
        """Adds a table for each shared pack, and gives its aliases, each with the table's name."""
        request, grouping = self.request, self.dialect.grouping
        for number, pack in enumerate(self.plan_hints.shared_packs):
            table = f"lazynb_pack_{number}"
            held = stratum_columns(request) | {x: request.features[x].feature.output for x in pack}
            items, source = [*held, f"{self.size} AS weight"], self.rows.source(pack)
            self.rows.shared[table] = select(items, source, tail=group_by(grouping(held)))
            yield from ((alias, table) for alias in pack)

    def _packed_totals(self, aliases: list[str], table: str) -> Part:
        """What `_stratum_parts` would count, from the far fewer rows of a pack."""
        numbers = {}
        for x in aliases:
            spec = self.request.features[x]
            numbers[f"{x}.count"] = _weight_where(f"{x} IS NOT NULL")
            for i, value in enumerate(spec.compared):
                is_asked = f"{x} = {self.bind(value, spec.feature.output)}"
                numbers[f"{x}.is{i}"] = _weight_where(is_asked)
        return Part(_TOTALS, table, self.request.stratum, numbers)

    def _pairs(self, alias: str, spec: FeatureSpec, shared: str | None) -> Part:
        column, condition = spec.feature.output, self._is_asked(alias)
        title, source = f"the values of {alias}", shared or self.rows.source([alias])
        count = {"count": "sum(weight)" if shared else self.size}
        stratum = self.request.stratum
        return Part(title, source, stratum, count, [condition], (alias, column), role=alias)

    def _is_asked(self, alias: str) -> str:
        spec = self.request.features[alias]
        if spec.values is None:
            return f"{alias} IS NOT NULL"
        return one_of(alias, spec.values, spec.feature.output, self.bind)

    def _stacks(self) -> list[list[str]]:
        """Columns of one type that share a part, where a part for each would cost too much."""
        aliases, dialect = self.request.grouped_aliases, self.dialect
        is_repeated = dialect.repeats_named_tables and self.rows.tables
        if not (is_repeated or len(aliases) > dialect.most_count_tables):
            return []
        by_type: dict[object, list[str]] = {}
        for alias in aliases:
            column = self.request.features[alias].feature.output
            by_type.setdefault((dialect.level_type(column), column.level_dtype), []).append(alias)
        stacks = (s for alike in by_type.values() for s in batched(alike, _STACKED, strict=False))
        return [list(stack) for stack in stacks if len(stack) > 1]

    def _stacked_pairs(self, aliases: list[str]) -> Part:
        """Each row is joined with the place of each column, and gives that column's value."""
        request, dialect = self.request, self.dialect
        column, cases = request.features[aliases[0]].feature.output, []
        for at, alias in enumerate(aliases):
            value = alias
            if dialect.unions_need_casts:
                value = f"CAST({alias} AS {dialect.level_type(column)})"
            cases.append(f"WHEN place = {at} AND {self._is_asked(alias)} THEN {value}")
        places = " UNION ALL ".join(f"SELECT {at} AS place" for at in range(len(aliases)))
        items = [*request.stratum, *(["weight"] if request.is_weighted else []), "place"]
        joined = f"{self.rows.source(aliases)}\nCROSS JOIN ({places}) AS places"
        source = nested(select([*items, f"CASE {' '.join(cases)} END AS held"], joined), "stacked")
        title = f"the values of {', '.join(aliases)}"
        numbers = {"count": self.size, "place": "place"}
        where, held = ["held IS NOT NULL"], ("held", column)
        return Part(title, source, request.stratum, numbers, where, held, stacked=aliases)

    def _distinct_parts(self, shared: dict[str, str]) -> Iterator[Part]:
        keys, aliases = self.request.keys, self.request.distinct_aliases
        title = "how many values each column holds"
        for table, packed in _by_table(aliases, shared).items():
            yield Part(
                title, table, keys, {f"{x}.distinct": f"count(DISTINCT {x})" for x in packed}
            )
        left = [a for a in aliases if a not in shared and a not in self.plan_hints.expected]
        if self.dialect.grouping_sets_are_fast:
            yield from (
                self._by_sets(title, p) for p in batched(left, _GROUPING_SETS, strict=False)
            )
            return
        packs = self.plan_hints.packs
        for pack in self._chunks(left) if packs is None else (p for p in packs if p[0] in left):
            source = self.rows.source(pack)
            if packs is not None:
                held = [*keys, *pack]
                source = nested(select(held, source, tail=group_by(held)), "held")
            # A grouping of one column has made its values distinct already.
            once = "" if packs is not None and len(pack) == 1 else "DISTINCT "
            numbers = {f"{alias}.distinct": f"count({once}{alias})" for alias in pack}
            yield Part(title, source, keys, numbers, sorts=True)

    def _by_sets(self, title: str, aliases: Sequence[str]) -> Part:
        """Each grouping set's rows hold one column's values, and null in the other columns."""
        keys = self.request.keys
        sets = group_by([*keys, f"GROUPING SETS ({', '.join(aliases)})"])
        source = nested(select([*keys, *aliases], self.rows.source(aliases), tail=sets), "held")
        return Part(title, source, keys, {f"{x}.distinct": f"count({x})" for x in aliases})

    def _chunks(self, aliases: Sequence[str]) -> list[list[str]]:
        """The columns of each part that totals them.

        Every row of a count table is padded to the widest part. So beside many count tables the
        parts are narrow, which takes a few more scans.
        """
        parts = sum(spec.is_grouped for spec in self.request.specs) // _COUNT_TABLES_FOR_A_PART
        size = max(len(aliases) // parts, _FEWEST_IN_A_PART) if parts > 3 else _MOST_IN_A_PART
        return [*map(list, batched(aliases, min(size, _MOST_IN_A_PART), strict=False))]


def _weight_where(condition: str) -> str:
    return f"sum(CASE WHEN {condition} THEN weight END)"


def _by_table(aliases: list[str], shared: dict[str, str]) -> dict[str, list[str]]:
    """Those of the aliases that are in shared packs, by their pack's table."""
    packs: dict[str, list[str]] = {}
    for alias in filter(shared.__contains__, aliases):
        packs.setdefault(shared[alias], []).append(alias)
    return packs
