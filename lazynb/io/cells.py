"""A table some of whose columns are text cells: CSV, Excel, and the strings of JSON Lines.

A column's type is guessed from the first rows and checked against every cell as the table is
read. If a cell disagrees, the whole column is surveyed and the call starts again, so the type
always comes from the whole file and an ordinary file is parsed once.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from lazynb.columns import Column, column_of
from lazynb.engines.polars import PolarsTable, Where, stream
from lazynb.engines.relay import fed_by
from lazynb.engines.table import Hint
from lazynb.errors import LazyNBError, shown
from lazynb.hashing import HashIndex
from lazynb.io.spelling import Spelling, decimal_mark, look_alikes, spelling_of
from lazynb.request import Request
from lazynb.statistics import Statistics
from lazynb.threads import each
from lazynb.values import MISSING_MARKS, not_a_number, tidy

HEAD_ROWS = 2_000
IRREGULAR = "\0irregular"  # true for a row whose number of cells may be wrong


class CellTable(PolarsTable):
    def __init__(
        self,
        plan: pl.LazyFrame,
        cells: Collection[str],
        where: Where,
        decimal: str | None,
        usual_decimal: str | None,
        check_rows: Callable[[], None] = lambda: None,
        keeps_types: bool = False,
    ) -> None:
        self.plan, self.cells, self.where = plan, set(cells), where
        self.decimal, self._usual_decimal, self._check_rows = decimal, usual_decimal, check_rows
        self._keeps_types = keeps_types  # the format tells text from numbers, as JSON does
        self.head = plan.head(HEAD_ROWS).collect()
        self.names = [name for name in self.head.columns if name != IRREGULAR]
        self._hints: dict[str, Hint] = {}
        self._spellings: dict[str, Spelling] = {}
        self._evidence: dict[str, pl.Series] = {}
        self._surveyed: set[str] = set()
        self._tidy_values: dict[str, HashIndex | None] = {}
        self._categories: dict[str, None] = {}

    @cached_property
    def _file_decimal(self) -> str | None:
        marks = {decimal_mark(self.head[name].drop_nulls().head(200)) for name in self.cells}
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else self._usual_decimal

    def _spell(self, name: str, more: pl.Series | None = None) -> Spelling:
        cells = self._evidence.get(name, self.head[name]).alias("")
        if more is not None:
            cells = self._evidence[name] = pl.concat([cells, more.alias("").head(HEAD_ROWS)])
        hint = self._hints.get(name, "none")
        found = Spelling()
        if not (self._keeps_types and hint == "category"):
            found = spelling_of(name, cells, hint, self.decimal, lambda: self._file_decimal)
        self._spellings[name] = found
        return found

    def _spelling(self, name: str) -> Spelling:
        return self._spellings.get(name) or self._spell(name)

    def _is_blank(self, name: str) -> bool:
        """Whether the cells seen so far leave the column's type open."""
        cells = self._evidence.get(name, self.head[name]).alias("")
        is_marked = (cell is None or cell.strip().lower() in MISSING_MARKS for cell in cells)
        return self._spelling(name) == Spelling() and all(is_marked)

    def columns(self, names: Sequence[str], hints: Mapping[str, Hint]) -> dict[str, Column]:
        for name in self.cells.intersection(names):
            if self._hints.setdefault(name, hints.get(name, "none")) != "none":
                self._spell(name)
        if len(self.head) == HEAD_ROWS:
            self._survey(filter(self._is_blank, self.cells.intersection(names)))
        return {name: self._column(name) for name in names}

    def _column(self, name: str) -> Column:
        if name not in self.cells:
            return column_of(name, self.head[name].dtype)
        spelling = self._spelling(name)
        column = column_of(name, spelling.dtype)
        family = "time" if spelling.is_date else column.family
        return replace(
            column,
            family=family,
            tidied=True,
            unit=spelling.unit,
            is_forced=spelling.is_forced,
            problem=spelling.problem,
        )

    def aggregate(self, request: Request) -> Statistics:
        self._categories |= {column.name: None for column in request.levels.values()}
        return super().aggregate(request)

    def caution(self) -> str | None:
        for name in filter(self.cells.__contains__, self._categories):
            if self._spelling(name).dtype == pl.String and (pair := look_alikes(self.head[name])):
                return (
                    f"Column {shown(name)} holds both {shown(pair[0])} and {shown(pair[1])}, which "
                    "count as different values. If they mean the same, spell them alike."
                )
        return None

    def confirm_types(self) -> bool:
        return self._survey(n for n, s in self._spellings.items() if s.dtype != pl.String)

    def _survey(self, names: Iterable[str]) -> bool:
        pending = [name for name in names if name not in self._surveyed]
        self._surveyed.update(pending)
        if not pending or len(self.head) < HEAD_ROWS:
            return False
        before = [self._spelling(name) for name in pending]
        for batch in self._raw(pending):
            for name in pending:
                while True:
                    spelling = _BLANK if self._is_blank(name) else self._spelling(name)
                    strays = spelling.convert(batch[name].alias(""))[1]
                    if not len(strays) or self._spell(name, strays.unique()) == spelling:
                        break
        return before != [self._spelling(name) for name in pending]

    def _raw(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        read = [*names, *({IRREGULAR} & set(self.head.columns))]
        batches: Iterable[pl.DataFrame]
        if len(self.head) < HEAD_ROWS:
            batches = [pl.DataFrame({name: self.head[name] for name in read})]
        else:
            plan = self.plan.select(pl.selectors.by_name(read))
            batches = stream(plan if most is None else plan.head(most), 2 * len(read))
        for batch in batches:
            if IRREGULAR in read and batch.drop_in_place(IRREGULAR).any():
                self._check_rows()
            yield batch

    def _converted(self, cells: pl.Series) -> pl.Series:
        if cells.name not in self.cells:
            return cells
        spelling = self._spelling(cells.name)
        if spelling.dtype == pl.String:
            return self._tidied(cells)
        values, strays = spelling.convert(cells.alias(""))
        if len(strays):
            raise LazyNBError(
                f"Column {shown(cells.name)} changes its type at {shown(strays[0])}. Correct that "
                "cell, or name the column's kind in kinds (--kind)."
            )
        return values.alias(cells.name)

    def _tidied(self, cells: pl.Series) -> pl.Series:
        """Most batches hold only the first rows' values, so tidy ones can be recognised."""
        name, cells = cells.name, cells.alias("")
        if len(cells) > 10 * HEAD_ROWS and name not in self._tidy_values:
            known = tidy(self.head[name].alias("")).extend_constant(None, 1).unique()
            self._tidy_values[name] = HashIndex(known) if len(known) < HEAD_ROWS / 2 else None
        if (index := self._tidy_values.get(name)) is None:
            return tidy(cells).alias(name)
        rows = np.flatnonzero(index.find(cells) < 0)
        others = cells[rows]
        if len(rows) and not (mended := tidy(others)).equals(others):
            cells = cells.scatter(rows, mended)
        return cells.alias(name)

    def _typed(self, names: list[str], most: int | None) -> Iterator[pl.DataFrame]:
        for batch in self._raw(names, most):
            columns = each(self._converted, batch.get_columns(), at_once=len(batch) > HEAD_ROWS)
            yield pl.DataFrame(dict(zip(names, columns, strict=True)))

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        if self.where is None:
            yield from self._typed(names, most)
            return
        columns = self.columns(list(dict.fromkeys([*names, *self.where_names()])), {})
        schema = {name: column.dtype for name, column in columns.items()}
        # As one plan, since a condition such as x > x.mean() spans the batches.
        with fed_by(self._typed(list(schema), None), schema) as typed:
            plan = self.filtered(typed)
            yield from stream(plan if most is None else plan.head(most), len(schema))

    def rows(self) -> Iterator[pl.DataFrame]:
        for batch in self._raw(self.names):
            # In a file of one column, a blank line is a row with a missing value.
            if (
                len(self.names) > 1
                and self.cells >= set(self.names)
                and batch[self.names[-1]].has_nulls()
            ):
                is_blank = pl.all().str.strip_chars().fill_null("") == ""
                batch = batch.filter(~pl.all_horizontal(is_blank))
            yield batch

    def settle_types(self) -> None:
        self._survey(
            n for n in self.cells if self._spelling(n).dtype != pl.String or self._is_blank(n)
        )

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        columns = batch.get_columns()
        return pl.DataFrame(
            {c.name: self._converted(c) if self._is_lossless(c.name) else c for c in columns}
        )

    def _is_lossless(self, name: str) -> bool:
        if name not in self.cells or self._keeps_types:
            return False
        spelling = self._spelling(name)
        if spelling.unit or spelling.is_forced or spelling.dtype in (pl.String, pl.Datetime):
            return False
        return not self.head[name].alias("").str.contains(r"^\s*(\+|0\d)").any()

    def values(self, cells: pl.Series, column: Column, numeric: bool) -> pl.Series:
        name, cells = cells.name, cells.alias("")
        if name not in self.cells:
            return cells
        if column.family not in (("integer", "float", "decimal") if numeric else ("float",)):
            return tidy(cells)
        if self._hints.get(name) != "number" and not self._spelling(name).dtype.is_numeric():
            self._hints[name] = "number"
            self._spell(name)
        spelling = replace(self._spelling(name), dtype=pl.Float64(), is_forced=False)
        values, strays = spelling.convert(cells)
        if (
            len(strays)
            and name not in self._evidence
            and not self.head[name].str.contains("[.,]").any()
        ):
            spelling = replace(self._spell(name, strays), dtype=pl.Float64(), is_forced=False)
            values, strays = spelling.convert(cells)
        if "decimal" in spelling.problem:
            raise LazyNBError(spelling.problem)
        if len(strays) and not column.is_forced:
            raise not_a_number(strays[0], column)
        if spelling.unit not in ("", column.unit):
            raise not_a_number(cells.drop_nulls()[0], column)
        return values


# Explains only the cells that mark a missing value.
_BLANK = Spelling(pl.Date())
