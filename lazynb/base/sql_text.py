"""Lays SQL out for reading."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence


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
    """A statement in brackets, as a FROM item if it has an alias."""
    # Indenting would change a name or a text that spans lines, so those are left as they are.
    spans_lines = any(line.count(q) % 2 for line in sql.split("\n") for q in "'\"`")
    body = sql if spans_lines or "$$" in sql else textwrap.indent(sql, "  ", lambda _: True)
    return f"(\n{body}\n)" + (f" AS {alias}" if alias else "")


def group_by(keys: Iterable[str]) -> str:
    """The clause, or nothing without keys."""
    listed = ", ".join(keys)
    return f"GROUP BY {listed}" if listed else ""


def order_by(keys: Iterable[str]) -> str:
    """With the direction spelled out, since a DuckDB setting can turn the default round."""
    return "ORDER BY " + ", ".join(f"{key} ASC" for key in keys)


def window(keys: Iterable[str], order: Sequence[str] = ()) -> str:
    """An OVER clause."""
    listed = ", ".join(keys)
    parts = [f"PARTITION BY {listed}" if listed else "", order_by(order) if order else ""]
    return f"OVER ({' '.join(filter(None, parts))})"


def window_clause(name: str, over: str) -> str:
    """Gives an OVER clause a name. MySQL allows a SELECT only 127 windows without one."""
    return f"WINDOW {name} AS {over.removeprefix('OVER ')}"


def named(expressions: Mapping[str, str]) -> list[str]:
    """Select items under their aliases."""
    return [sql if sql == alias else f"{sql} AS {alias}" for alias, sql in expressions.items()]


def with_tables(
    tables: Mapping[str, str], sql: str, materialized: str | Mapping[str, str] = ""
) -> str:
    """A statement after a WITH clause of these tables, with one hint for all, or some by name."""
    hints = dict.fromkeys(tables, materialized) if isinstance(materialized, str) else materialized
    defined = ",\n".join(
        f"{name} AS {hints.get(name, '')}{nested(x)}" for name, x in tables.items()
    )
    return f"WITH {defined}\n{sql}" if tables else sql
