"""Joins the parts of an answer into one statement, which sees one state of the table.

A row of the result is (part, the stratum's keys and label, a value, numbers). Values have a result
column for each SQL type. Reading the result back gives a `RawCounts`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lazynb.base.columns import INTEGER, Column
from lazynb.base.sql_text import group_by, named, nested, select, with_tables
from lazynb.engines.raw_counts import RawCounts, by_stratum, check_classes
from lazynb.engines.sql.rows import TrainingRows
from lazynb.stats.request import MOST_CLASSES, Request
from lazynb.stats.statistics import Times

_MOST_IN_A_UNION = 200  # SQLite allows 500
_FEW_NUMBERS, _FEW_PARTS = 2, 20


@dataclass(frozen=True)
class Part:
    """One SELECT of the statement."""

    title: str
    source: str
    keys: list[str]
    numbers: dict[str, str] = field(default_factory=dict)
    where: list[str] = field(default_factory=list)
    value: tuple[str, Column] | None = None
    role: str = "numbers"  # or "labels" or "times", or the alias whose pairs these are
    stacked: Sequence[str] = ()  # or the aliases of several, told apart by their `place`
    fixed_label: str | None = None  # the part is about one class, so it needs no grouping
    sorts: bool = False  # it counts distinct values, for which a database may group by sorting


def stratum_columns(request: Request) -> dict[str, Column]:
    """By alias."""
    return {key: request.levels.get(key, INTEGER) for key in request.stratum}


class Statement:
    """The parts as one UNION ALL, in `sql`, whose result has this `schema`."""

    def __init__(self, rows: TrainingRows, parts: list[Part]) -> None:
        self.request, self.parts, self.dialect = rows.request, parts, rows.relation.dialect
        self._typed = stratum_columns(self.request)
        self._slots: dict[tuple[str, pl.DataType], str] = {}
        for part in parts:
            if part.value is not None:
                slot = self._slots.setdefault(self._type(part.value[1]), f"v{len(self._slots)}")
                self._typed[slot] = part.value[1]
        width = max(len(part.numbers) for part in parts)
        self.schema: dict[str, pl.DataType] = {"part": pl.Int64()}
        self.schema |= {name: column.level_dtype for name, column in self._typed.items()}
        self.schema |= {f"n{i}": pl.Float64() for i in range(width)}
        self._width, self._rows = width, rows
        tables = rows.tables | rows.shared
        self.sql = with_tables(tables, self._union(width), self.dialect.materialized)

    def independent_selects(self) -> list[str]:
        """Statements whose rows together are this one's; none if all its parts share work."""
        if self._rows.tables or self.request.texts:
            return []
        readers: dict[str, list[str]] = {table: [] for table in self._rows.shared}
        alone: list[str] = []
        for number, part in enumerate(self.parts):
            readers.get(part.source, alone).append(self._select(number, part, self._width))
        return alone + [
            with_tables({table: sql}, _union_all(readers[table]), self.dialect.materialized)
            for table, sql in self._rows.shared.items()
        ]

    def _type(self, column: Column) -> tuple[str, pl.DataType]:
        return self.dialect.level_type(column), column.level_dtype

    def _union(self, width: int) -> str:
        numbered = list(enumerate(self.parts))
        narrow = [(i, part) for i, part in numbered if len(part.numbers) <= _FEW_NUMBERS < width]
        if len(narrow) <= _FEW_PARTS:
            return _union_all([self._select(i, part, width) for i, part in numbered])
        # Many narrow parts are padded to the full width once, not each.
        wide = [self._select(i, p, width) for i, p in numbered if len(p.numbers) > _FEW_NUMBERS]
        inner = _union_all([self._select(i, part, _FEW_NUMBERS) for i, part in narrow])
        padding = ["NULL"] * (width - _FEW_NUMBERS)
        return _union_all([*wide, select(["narrow.*", *padding], nested(inner, "narrow"))])

    def _select(self, number: int, part: Part, width: int) -> str:
        given = {key: key for key in part.keys}
        grouped = list(part.keys)
        if part.fixed_label is not None:
            given["label"], grouped = part.fixed_label, []
        if part.value is not None:
            value, slot = part.value[0], self._type(part.value[1])
            is_cast = self.dialect.unions_need_casts
            given[self._slots[slot]] = f"CAST({value} AS {slot[0]})" if is_cast else value
            columns = {key: self._typed[key] for key in grouped}
            columns |= {"place": INTEGER} if part.stacked else {}
            grouped = self.dialect.grouping(columns | {value: part.value[1]})
        if part.sorts:
            grouped = [*dict.fromkeys([*map(self.dialect.sort_key.format, grouped), *grouped])]
        items = {"part": str(number)}
        for name, column in self._typed.items():
            items[name] = given.get(name) or f"CAST(NULL AS {self.dialect.level_type(column)})"
        for i, sql in enumerate(part.numbers.values()):
            items[f"n{i}"] = f"CAST({sql} AS {self.dialect.double})"
        selected = named(items)
        if padding := range(len(part.numbers), width):
            # A union takes its names and types from its first SELECT.
            spelled = number == 0 or width <= _FEW_NUMBERS
            null = f"CAST(NULL AS {self.dialect.double}) AS n{{}}" if spelled else "NULL"
            selected.append(", ".join(map(null.format, padding)))
        sql = select(selected, part.source, part.where, group_by(grouped))
        if "size" in part.numbers and not self.request.keys:
            sql = select(["*"], nested(f"{sql}\nLIMIT {MOST_CLASSES + 1}", "classes"))
        return f"-- {part.title}\n{sql}"

    def read(self, result: pl.DataFrame) -> RawCounts:
        """The statement's result, taken apart again."""
        stratum = self.request.stratum
        by_part = {key[0]: rows for key, rows in result.partition_by("part", as_dict=True).items()}
        tables: dict[tuple[str, ...], tuple[Part, list[pl.DataFrame]]] = {}
        pairs: dict[str, pl.DataFrame] = {}
        labels = times = None
        for number, part in enumerate(self.parts):
            rows = by_part[number] if number in by_part else result.clear()
            if part.value is not None:
                slot = self._slots[self._type(part.value[1])]
                renamed = {slot: "value", "n0": "count"}
                table = rows[[*stratum, *renamed]].rename(renamed)
                stacked = {a: table.filter(rows["n1"] == at) for at, a in enumerate(part.stacked)}
                pairs |= stacked or {part.role: table}
            elif part.role == "labels":
                labels = rows["label"]
            elif part.role == "times":
                times = Times(*rows["n0", "n1", "n2"].row(0))
            else:
                tables.setdefault(tuple(part.numbers), (part, []))[1].append(rows)
        strata = pl.concat(next(iter(tables.values()))[1])[stratum].sort(stratum)
        check_classes(strata["label"].n_unique(), self.request)
        numbers: dict[str, np.ndarray] = {}
        for part, frames in tables.values():
            names = {f"n{i}": name for i, name in enumerate(part.numbers)}
            numbers |= by_stratum(strata, pl.concat(frames)[[*part.keys, *names]], names)
        return RawCounts(strata, numbers, pairs, labels, times)


def _union_all(selects: list[str]) -> str:
    if len(selects) > _MOST_IN_A_UNION:
        starts = range(0, len(selects), _MOST_IN_A_UNION)
        unions = (_union_all(selects[start : start + _MOST_IN_A_UNION]) for start in starts)
        return _union_all([select(["*"], nested(union, "parts")) for union in unions])
    return "\nUNION ALL\n".join(selects)
