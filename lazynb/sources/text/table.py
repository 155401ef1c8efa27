"""A table some of whose columns are text cells: CSV, a workbook, or the strings of JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from lazynb.base.columns import NUMERIC, Column, column_of
from lazynb.base.local_times import year_first
from lazynb.base.missing import TEXT_MARKS, could_na_be_a_code
from lazynb.base.numbers import ambiguous_cells
from lazynb.base.spellings import tidy
from lazynb.base.values import read_cells
from lazynb.engines.polars.relay import fed_by
from lazynb.engines.polars.table import PolarsTable, Where, stream
from lazynb.engines.table import RECORD, TypeHint, WrongGuessError
from lazynb.errors import LazyNBError
from lazynb.sources.parts import FileFormat, Parts
from lazynb.sources.text.cell_format import LOCAL_DATE, CellFormat
from lazynb.sources.text.column_formats import ColumnFormats
from lazynb.sources.text.header import NO_HEADER_ADVICE
from lazynb.sources.text.inference import decimal_problem
from lazynb.sources.text.narrowing import narrowed, narrowest, survive
from lazynb.sources.text.options import TextOptions


class TextTable(PolarsTable):
    """Infers the types of its text columns, and converts their cells as it is read."""

    is_parsed = True

    def __init__(
        self, parts: Parts, stored_as: FileFormat, options: TextOptions, where: Where
    ) -> None:
        self.parts, self._stored_as, self.where = parts, stored_as, where
        self.names = list(parts.schema)
        if short := [part for part in parts.parts if part.short_rows]:
            others = f" and {len(short) - 1:,} more file(s)" if short[1:] else ""
            self.warnings["short rows"] = (
                f"{sum(part.short_rows for part in short):,} row(s) of {short[0].title}{others} "
                "have fewer cells than the header. Their last cells were taken as missing."
            )
        if not stored_as.has_records and options.header in (None, True):
            self.naming_advice = NO_HEADER_ADVICE
        self._options = options
        self._formats = ColumnFormats(parts, options, quotes_text=stored_as.has_records)
        self._nested = {name for part in parts.parts for name in part.nested}
        self._decimals: dict[str, str] = {}
        self._day_forms: dict[str, str] = {}

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        formats = self._formats.of([name for name in names if name not in self._nested], hints)
        columns = {name: column_of(name, self.parts.schema[name]) for name in names}
        for name in self._nested.intersection(names):
            columns[name] = replace(columns[name], type="JSON", family="other")
        return columns | {name: form.column(name) for name, form in formats.items()}

    def confirm_types(self) -> bool:
        return self._formats.settle_typed()

    def settle_types(self) -> None:
        self.columns(self.names, {})
        self._formats.settle()

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        if self.where is None:
            yield from self._values(names, most)
            return
        columns = self.columns(list(dict.fromkeys([*names, *self.where_names()])), {})
        schema = {name: column.dtype for name, column in columns.items()}
        # As one plan, since a condition such as x > x.mean() spans the batches.
        with fed_by(self._values(list(schema), None), schema) as typed:
            plan = self.filtered(typed)
            yield from stream(plan if most is None else plan.head(most), len(schema))

    def _values(self, names: list[str], most: int | None) -> Iterator[pl.DataFrame]:
        return map(self._unmarked, self._formats.values(names, most))

    def _unmarked(self, batch: pl.DataFrame) -> pl.DataFrame:
        for at, name in enumerate(batch.columns if self._missing_numbers else ()):
            if self.parts.schema[name].is_numeric():
                numbers = self._without_missing_numbers(batch[name].alias(""))
                batch.replace_column(at, numbers.alias(name))
        return batch

    def typed_rows(
        self, names: list[str], file_format: str | None
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        self.columns(names, {})
        if self._formats.settle():
            raise WrongGuessError
        for cells, own in self.rows_for(file_format):
            yield self._unmarked(self._formats.converted(cells, names)), own

    @cached_property
    def _missing_numbers(self) -> list[float]:
        marks = pl.Series(self._options.missing or (), dtype=pl.String)
        return marks.cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _without_missing_numbers(self, values: pl.Series) -> pl.Series:
        """A column that the file stores as numbers, less those that `missing` lists."""
        if not (self._missing_numbers and values.dtype.is_numeric()):
            return values
        return values.set(values.cast(pl.Float64).is_in(self._missing_numbers), None)

    def rows(self) -> Iterator[pl.DataFrame]:
        return self._formats.cells(self.names)

    def load(self) -> pl.DataFrame:
        self._formats.in_memory = super().load()
        return self._formats.in_memory

    @cached_property
    def _narrower_types(self) -> dict[str, pl.DataType]:
        missing = TEXT_MARKS if self._options.missing is None else self._options.missing
        # A mark such as -999 is a value to whoever reads the output.
        marks = [mark for mark in missing if not survive(pl.Series([mark]), pl.Int64())]
        names = self._formats.names if self._stored_as.is_all_cells else []
        return narrowest(self._formats.cells(names), marks) if names else {}

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        types = self._narrower_types
        return pl.DataFrame(
            {c.name: narrowed(c.alias(""), types[c.name]) if c.name in types else c for c in batch}
        )

    def rows_for(self, file_format: str | None) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        if file_format != self._stored_as.name:
            return super().rows_for(file_format)
        if not self._stored_as.has_records:
            return ((batch, batch) for batch in self.rows())
        # Each JSON record goes on as it was written, with the values of its partition folders.
        stored = {name for part in self.parts.parts for name in part.plan.collect_schema()}
        folders = [name for name in self.names if name not in stored]
        return (
            (batch, pl.DataFrame({RECORD: records} | {name: batch[name] for name in folders}))
            for batch, records in self.parts.with_records()
        )

    def verbatim_columns(self, file_format: str | None) -> list[str]:
        if file_format != self._stored_as.name:
            return []
        return [RECORD] if self._stored_as.has_records else self.names

    def values(self, cells: pl.Series, column: Column, numeric: bool) -> pl.Series:
        name, cells = cells.name, cells.alias("")
        if cells.dtype != pl.String:
            return self._without_missing_numbers(cells)
        if column.family in ("text", "list"):
            return CellFormat(missing=self._text_marks(name, cells, column)).read(cells)
        if self._options.missing:
            cells = CellFormat(missing=self._options.missing).read(cells)
        is_time = column.family == "time" and (numeric or column.dtype != pl.String)
        if is_time and cells.str.strip_chars().str.contains(LOCAL_DATE).any():
            if name not in self._day_forms:
                self._day_forms[name] = self._formats.own_day_form(name)
            cells = year_first(cells, self._day_forms[name])
        if column.family not in (NUMERIC if numeric else ("float",)):
            return tidy(cells)
        return read_cells(cells, replace(column, decimal=self._decimal(name, cells, column)))

    def _text_marks(self, name: str, cells: pl.Series, column: Column) -> tuple[str, ...]:
        """What is missing among query cells. A column of a text file brings its own marks."""
        if self._options.missing is not None or column.is_from_text:
            return self._options.missing or ()
        if not (cells == "NA").any():
            return TEXT_MARKS
        values = tidy(self._formats.head[name].alias("").append(cells).unique()).drop_nulls()
        return TEXT_MARKS[1:] if could_na_be_a_code(values) else TEXT_MARKS

    def _decimal(self, name: str, cells: pl.Series, column: Column) -> str:
        """The mark that decides query cells such as 1.234; any other cell shows its own."""
        if self._options.decimal and self._stored_as.is_all_cells:
            return self._options.decimal
        if name not in self._decimals:
            mark = self._formats.first_decimal(name, column.unit)
            if mark is None:
                if not len(ambiguous := ambiguous_cells(cells, column.unit)):
                    return column.decimal
                mark = self._formats.own_decimal(name, column.unit) or self._options.decimal
                mark = mark or self._formats.usual_decimal("," if column.decimal == "," else None)
                if mark is None:
                    raise LazyNBError(decimal_problem(name, ambiguous[0]))
            self._decimals[name] = mark
        return self._decimals[name]
