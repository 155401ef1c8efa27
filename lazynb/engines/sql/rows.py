"""The SQL that selects a request's training rows, under the request's aliases."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from itertools import batched
from typing import Any

from lazynb.base.columns import Column
from lazynb.base.sql_text import named, nested, order_by, select, window
from lazynb.engines.sql.dialect import Dialect, Parameters
from lazynb.stats.request import OLDEST_HALF_LIVES, Request

_MOST_HASHED = 100  # arguments of one call
_SCATTER = 2_654_435_761  # 2**32 over the golden ratio, which spreads consecutive numbers evenly


@dataclass(frozen=True)
class Relation:
    """A table as SQL names it."""

    dialect: Dialect
    source: str  # a FROM item with the alias t
    reference: Callable[[str], str]  # from a column's name to `t."name"`


class TrainingRows:
    """The rows that a request counts.

    A plain request reads the table anew in each part of a statement, and only that part's columns.
    One that needs window functions computes them once, in a shared table.
    """

    def __init__(
        self,
        relation: Relation,
        request: Request,
        bind: Parameters,
        unguarded: Iterable[str] = (),
        now: str | None = None,
    ) -> None:
        """`now` is an expression to use in place of the request's `as_of`."""
        self.relation, self.request = relation, request
        dialect, reference = relation.dialect, relation.reference
        levels = request.levels.items()
        self.expressions = {alias: dialect.level(reference(c.name), c) for alias, c in levels}
        skip = set() if request.is_hashed else set(unguarded)
        for alias, column in request.numbers.items():
            read = dialect.number if alias in skip else dialect.guarded
            self.expressions[alias] = read(reference(column.name), column)
        for alias, column in request.texts.items():
            x = reference(column.name)
            self.expressions[alias] = x if column.family == "list" else dialect.level(x, column)

        label = self.expressions["label"]
        if request.target.family == "text" and request.target.type not in dialect.type_levels:
            label = reference(request.target.name)
        self.labelled = [f"{label} IS NOT NULL"]
        if request.weight is not None:
            self.labelled.append(f"{self.expressions['weight']} <> 0")
        self.counted = list(self.labelled)
        if request.time is not None:
            latest = now or dialect.literal(request.as_of)
            self.counted.append(f"{self.expressions['time']} <= {latest}")
        if request.since is not None:
            self.counted.append(f"{self.expressions['time']} > {dialect.literal(request.since)}")
        asked = zip(request.keys, request.by, request.groups or (), strict=False)
        self.conditions = self.counted + [
            one_of(self.expressions[key], values, column, bind) for key, column, values in asked
        ]

        self.aliases = list(self.expressions)
        self.tables: dict[str, str] = {}
        self.shared: dict[str, str] = {}  # further tables that several parts read
        if request.is_hashed or request.half_life is not None:
            self.tables["lazynb_training"] = self._decayed(self.chosen())

    def source(self, aliases: Iterable[str], bare: Container[str] = ()) -> str:
        """A FROM item with at least these features, the stratum's columns and the weight.

        The `bare` ones may keep their column's own collation.
        """
        request, read, computed = self.request, [], {}
        for alias in aliases:
            feature = request.features[alias].feature
            read += (inputs := [*map(request.alias_of, feature.inputs)])
            if feature.transform is not None:
                computed[alias] = feature.transform.sql(self.relation.dialect, *inputs)
        source = "lazynb_training"
        if not self.tables:
            weight = ["weight"] if request.weight is not None else []
            needed = dict.fromkeys([*request.stratum, *weight, *read])
            source = nested(self._read(needed, () if computed else bare), "training")
        return nested(select(["*", *named(computed)], source), "computed") if computed else source

    def _read(self, aliases: Iterable[str], bare: Container[str] = ()) -> str:
        columns, reference = self.request.levels, self.relation.reference
        items = named(
            {x: reference(columns[x].name) if x in bare else self.expressions[x] for x in aliases}
        )
        # Without an offset, SQLite may sort the whole table first.
        limit = "" if self.request.head is None else f"LIMIT {self.request.head} OFFSET 0"
        return select(items, self.relation.source, self.conditions, limit)

    def beside(self, items: list[str]) -> str:
        """All the columns of the rows, and then these items of the table."""
        return select([*named(self.expressions), *items], self.relation.source, self.conditions)

    def chosen(self) -> str:
        """All the columns of the rows, or of those that the sample keeps."""
        request, dialect = self.request, self.relation.dialect
        sql = self._read(self.expressions)
        if not request.is_hashed:
            return sql
        if dialect.samples_by_rank:
            rank = f"row_number() {window([], self._sort_keys())}"
            key = f"{rank} * {_SCATTER} {dialect.remainder} {2**32} AS row_key"
            source = nested(select(["*", key], nested(sql, "counted")), "numbered")
            order = "row_key"
        else:
            sql = select(["*", f"{self._hash(self.aliases)} AS content"], nested(sql, "counted"))
            # Equal rows get consecutive keys, so that they are sampled like any others.
            key = f"content + row_number() {window(['content'], ['content'])} AS row_key"
            source = nested(select(["*", key], nested(sql, "hashed")), "numbered")
            order = self._hash(["row_key"])
        return select(self.aliases, source, tail=f"{order_by([order])} LIMIT {request.sample}")

    def _sort_keys(self) -> list[str]:
        """Several texts go by their hash, if there is one, since a sort's keys must be short."""
        numbers = list(self.request.numbers)
        others = [alias for alias in self.aliases if alias not in numbers]
        is_hashed = self.relation.dialect.hash is not None and len(others) > 1
        return numbers + ([self._hash(others)] if is_hashed else others)

    def _hash(self, values: list[str]) -> str:
        template = self.relation.dialect.hash
        assert template is not None
        hashes = [
            template.format(", ".join(p)) for p in batched(values, _MOST_HASHED, strict=False)
        ]
        return hashes[0] if len(hashes) == 1 else self._hash(hashes)

    def _decayed(self, sql: str) -> str:
        request = self.request
        if request.half_life is None:
            return sql
        dialect, half_life = self.relation.dialect, request.half_life
        newest = dialect.extreme("max", "time", request.stratum)
        dated = {"decay": decay(dialect, f"{newest} - time", half_life)}
        if any(spec.measure == "presence" for spec in request.specs):
            age = f"{dialect.extreme('max', 'time', request.keys)} - {newest}"
            dated["scale"] = decay(dialect, age, half_life)
        # Qualified, or ClickHouse would take it for the new weight.
        frequency = "1" if request.weight is None else "dated.weight"
        items = [alias for alias in [*self.aliases, *dated] if alias != "weight"]
        items += [f"{frequency} AS frequency", f"{frequency} * decay AS weight"]
        return select(items, nested(select(["*", *named(dated)], nested(sql, "chosen")), "dated"))


def decay(dialect: Dialect, age: str, half_life: float) -> str:
    """The SQL form of `statistics.decay`."""
    half_lives = f"({age}) / {dialect.literal(half_life)}"
    return f"power(0.5e0, {dialect.least}({half_lives}, {dialect.literal(OLDEST_HALF_LIVES)}))"


def one_of(expression: str, values: list[Any], column: Column, bind: Parameters) -> str:
    """The condition that an expression has one of these values, which may include null."""
    known = ", ".join(bind(value, column) for value in values if value is not None)
    conditions = [f"{expression} IN ({known})"] if known else []
    if None in values:
        conditions.append(f"{expression} IS NULL")
    return f"({' OR '.join(conditions) or '1 = 0'})"
