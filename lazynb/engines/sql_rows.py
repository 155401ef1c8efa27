"""The SQL that selects a request's training rows, under the request's aliases."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lazynb.columns import Column
from lazynb.engines.dialects import Dialect, Parameters
from lazynb.request import OLDEST_HALF_LIVES, Request

_MOST_HASHED = 100  # SQLite's functions take 127 arguments


@dataclass(frozen=True)
class Relation:
    """A table as SQL names it."""

    dialect: Dialect
    source: str  # a FROM item with the alias t
    reference: Callable[[str], str]  # from a column's name to `t."name"`


def select(items: Iterable[str], source: str, where: Iterable[str] = (), tail: str = "") -> str:
    """A SELECT laid out for reading. Every line break in it is outside quotes."""
    items, conditions = list(items), list(where)
    line = ", ".join(items)
    sql = f"SELECT {line}" if len(line) < 80 else "SELECT\n  " + ",\n  ".join(items)
    sql += f"\nFROM {source}"
    if conditions:
        sql += "\nWHERE " + "\n  AND ".join(conditions)
    return f"{sql}\n{tail}" if tail else sql


def nested(sql: str, alias: str = "") -> str:
    # Indenting would change a name or a text that spans lines, so those are left as they are.
    spans_lines = any(line.count(q) % 2 for line in sql.split("\n") for q in "'\"`")
    body = sql if spans_lines or "$$" in sql else textwrap.indent(sql, "  ", lambda _: True)
    return f"(\n{body}\n)" + (f" AS {alias}" if alias else "")


def group_by(keys: Iterable[str]) -> str:
    listed = ", ".join(keys)
    return f"GROUP BY {listed}" if listed else ""


def order_by(keys: Iterable[str]) -> str:
    """With the direction spelled out, since a DuckDB setting can turn the default round."""
    return "ORDER BY " + ", ".join(f"{key} ASC" for key in keys)


def window(keys: Iterable[str], order: Sequence[str] = ()) -> str:
    listed = ", ".join(keys)
    parts = [f"PARTITION BY {listed}" if listed else "", order_by(order) if order else ""]
    return f"OVER ({' '.join(filter(None, parts))})"


def named(expressions: Mapping[str, str]) -> list[str]:
    return [sql if sql == alias else f"{sql} AS {alias}" for alias, sql in expressions.items()]


def with_tables(tables: Mapping[str, str], sql: str, materialized: str = "") -> str:
    defined = ",\n".join(f"{name} AS {materialized}{nested(body)}" for name, body in tables.items())
    return f"WITH {defined}\n{sql}" if tables else sql


class TrainingRows:
    """Plain requests read the table anew in each part of a statement, and only the columns
    of that part. Those that need window functions compute them once, in a shared table."""

    def __init__(
        self, relation: Relation, request: Request, bind: Parameters, unguarded: Iterable[str] = ()
    ) -> None:
        self.relation, self.request = relation, request
        dialect, reference = relation.dialect, relation.reference
        self.expressions = {
            alias: dialect.level(reference(c.name), c) for alias, c in request.levels.items()
        }
        skip = set() if request.is_shuffled else set(unguarded)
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
            self.counted.append(f"{self.expressions['time']} <= {dialect.literal(request.as_of)}")
        asked = zip(request.keys, request.by, request.groups or (), strict=False)
        self.conditions = self.counted + [
            one_of(self.expressions[key], values, column, bind) for key, column, values in asked
        ]
        if request.held_out is not None and isinstance(request.folds, Column):
            held = one_of(self.expressions.pop("fold"), [*request.held_out], request.folds, bind)
            self.conditions.append(f"NOT coalesce({held}, FALSE)")

        self.aliases = list(self.expressions)
        if isinstance(request.folds, int) and request.held_out is None:
            self.aliases.append("fold")
        self.tables: dict[str, str] = {}
        self.shared: dict[str, str] = {}  # further tables that several parts read
        if request.is_shuffled or request.half_life is not None:
            self.tables["lazynb_training"] = self._decayed(self.chosen())

    def source(self, aliases: Iterable[str]) -> str:
        """A FROM item with at least these columns, and those of the cell and its weight."""
        if self.tables:
            return "lazynb_training"
        weight = ["weight"] if self.request.weight is not None else []
        return nested(
            self._read(dict.fromkeys([*self.request.cell, *weight, *aliases])), "training"
        )

    def _read(self, aliases: Iterable[str]) -> str:
        items = named({alias: self.expressions[alias] for alias in aliases})
        # Without an offset, SQLite may sort the whole table first.
        limit = "" if self.request.head is None else f"LIMIT {self.request.head} OFFSET 0"
        return select(items, self.relation.source, self.conditions, limit)

    def chosen(self) -> str:
        """All the columns of the rows that the folds and the sample keep."""
        request, dialect = self.request, self.relation.dialect
        sql = self._read(self.expressions)
        if not request.is_shuffled:
            return sql
        hashed = [alias for alias in self.expressions if alias != "fold"]
        while len(hashed) > 1 or "(" not in hashed[0]:
            parts = [hashed[i : i + _MOST_HASHED] for i in range(0, len(hashed), _MOST_HASHED)]
            hashed = [dialect.hash.format(", ".join(part)) for part in parts]
        sql = select(["*", f"{hashed[0]} AS content"], nested(sql, "counted"))
        # Equal rows get consecutive keys, so that they spread over folds like any others.
        key = f"content + row_number() {window(['content'], ['content'])} AS row_key"
        source = nested(select(["*", key], nested(sql, "hashed")), "numbered")
        items, conditions, tail = list(self.expressions), [], ""
        if isinstance(request.folds, int):
            fold = f"row_key % {request.folds}"
            if request.held_out is None:
                items.append(f"{fold} AS fold")
            else:
                conditions.append(f"{fold} <> {int(request.held_out[0])}")
        if request.sample is not None:
            tail = f"{order_by([dialect.hash.format('row_key')])} LIMIT {request.sample}"
        return select(items, source, conditions, tail)

    def _decayed(self, sql: str) -> str:
        request = self.request
        if request.half_life is None:
            return sql
        dialect = self.relation.dialect

        def decay(newest: str, time: str) -> str:
            age = f"({newest} - {time}) / {dialect.literal(request.half_life or 0.0)}"
            return f"power(0.5e0, {dialect.least}({age}, {dialect.literal(OLDEST_HALF_LIVES)}))"

        newest = f"max(time) {window(request.cell)}"
        dated = {"decay": decay(newest, "time")}
        if any(need.measure == "presence" for need in request.needs):
            dated["scale"] = decay(f"max(time) {window(request.keys)}", newest)
        frequency = "1" if request.weight is None else "weight"
        items = [alias for alias in [*self.aliases, *dated] if alias != "weight"]
        items += [f"{frequency} AS frequency", f"{frequency} * decay AS weight"]
        return select(items, nested(select(["*", *named(dated)], nested(sql, "chosen")), "dated"))


def one_of(expression: str, values: list[Any], column: Column, bind: Parameters) -> str:
    known = ", ".join(bind(value, column) for value in values if value is not None)
    conditions = [f"{expression} IN ({known})"] if known else []
    if None in values:
        conditions.append(f"{expression} IS NULL")
    return f"({' OR '.join(conditions) or '1 = 0'})"
