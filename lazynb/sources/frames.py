"""In-memory frames of polars, pandas and Arrow, recognised without importing their libraries."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.columns import CATEGORY, NUMERIC, Column, column_of
from lazynb.base.libraries import is_a, require
from lazynb.base.missing import is_missing
from lazynb.base.values import to_builtin, to_text
from lazynb.engines.polars.table import MemoryTable, PolarsTable, Where, batch_rows
from lazynb.engines.table import TypeHint
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.text.cell_format import CellFormat
from lazynb.sources.text.frame_text import frame_text_format

_FEWEST_ROWS_CONVERTED = 100_000


def frame_table(frame: Any, where: Where = None) -> MemoryTable | ArrowTable | None:
    """None if it is no in-memory frame."""
    if isinstance(frame, pl.DataFrame):
        return MemoryTable(frame, where)
    if is_a(frame, "pandas", "DataFrame"):
        return PandasTable(frame, where)
    if is_a(frame, "pyarrow", "Table", "RecordBatch"):
        return ArrowTable(unique_names(frame.column_names), len(frame), frame.column, where)
    return None


class ArrowTable(PolarsTable):
    """`fetch` gives a column, as an Arrow array or a polars series, and only if it is used.

    Text is converted a batch at a time: fresh memory for all of it costs more than counting it.
    """

    def __init__(
        self, names: list[str], length: int, fetch: Callable[[str], Any], where: Where
    ) -> None:
        self.names, self.where, self._length = names, where, length
        self._fetch = cache(fetch)

    def series(self, name: str) -> pl.Series:
        """One whole column."""
        return pl.Series(self._fetch(name))

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        return {name: column_of(name, pl.Series(self._fetch(name)[:0]).dtype) for name in names}

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        if self.where is not None:
            # In one piece, since a condition such as x > x.mean() spans the batches.
            read = list(dict.fromkeys([*names, *self.where_names()]))
            yield from MemoryTable(self._values(read), self.where).batches(names, most)
            return
        length = self._length if most is None else min(most, self._length)
        size = max(batch_rows(len(names)), _FEWEST_ROWS_CONVERTED)
        for start in range(0, max(length, 1), size):
            yield self._values(names, start, min(start + size, length))

    def rows(self) -> Iterator[pl.DataFrame]:
        yield self._slice(self.names)

    def typed_rows(
        self, names: list[str], file_format: str | None
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """A pandas frame that goes to no file gives only its rows' positions, to be taken by."""
        is_kept = self.pandas is not None and file_format is None
        own = pl.DataFrame({"position": np.arange(self._length)}) if is_kept else self.load()
        yield self._values(names), own

    def _values(self, names: list[str], start: int = 0, stop: int | None = None) -> pl.DataFrame:
        return self._slice(names, start, stop)

    def _slice(self, names: list[str], start: int = 0, stop: int | None = None) -> pl.DataFrame:
        parts = {name: self._fetch(name)[start:stop] for name in names}
        arrays = {name: part for name, part in parts.items() if not isinstance(part, pl.Series)}
        if arrays:
            # As one table, which polars converts on all its threads.
            positions = [*map(str, range(len(arrays)))]
            table = sys.modules["pyarrow"].table([*arrays.values()], positions)
            parts |= zip(arrays, pl.DataFrame(table).get_columns(), strict=True)
        return pl.DataFrame(parts)


class PandasTable(ArrowTable):
    """Also reads the numbers and times that pandas left as text."""

    def __init__(self, frame: Any, where: Where) -> None:
        self.pandas = frame
        self._formats: dict[str, CellFormat | None] = {}
        labels = dict(zip(unique_names(frame.columns), frame.columns, strict=True))
        super().__init__(list(labels), len(frame), lambda n: _from_pandas(frame[labels[n]]), where)

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        columns = super().columns(names, hints)
        types = dict(zip(self.names, self.pandas.dtypes, strict=True))
        for name, column in columns.items():
            if column.family in NUMERIC and types[name].name == "category":
                columns[name] = replace(column, type=CATEGORY)
            elif column.dtype == pl.String:
                if name not in self._formats:
                    hint = hints.get(name, "none")
                    self._formats[name] = frame_text_format(name, self._fetch(name), hint)
                if form := self._formats[name]:
                    columns[name] = form.column(name)
        return columns

    def _values(self, names: list[str], start: int = 0, stop: int | None = None) -> pl.DataFrame:
        frame = self._slice(names, start, stop)
        for position, name in enumerate(names):
            if form := self._formats.get(name):
                frame.replace_column(position, form.read(frame[name].alias("")).alias(name))
        return frame


def unique_names(labels: Any) -> list[str]:
    """Column labels as names. Raises if two are the same."""
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise LazyNBError(f"Two columns are named {short_repr(name)}. Rename one.")
    return names


def _from_pandas(column: Any) -> Any:
    if column.dtype in (np.float64, np.int64):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    arrow = require("pyarrow", "pandas")
    try:
        array = arrow.array(column, from_pandas=True)
        pl.Series(array[:1])  # raises for a type that polars lacks
    except arrow.ArrowException, OverflowError, TypeError, pl.exceptions.PolarsError:
        return from_objects(column.tolist())
    return array


def from_objects(objects: list[Any]) -> pl.Series:
    """Python values of mixed types: numbers if the rest only mark missing ones, else text."""
    values = [to_builtin(value) for value in objects]
    unmarked = [None if isinstance(v, str) and is_missing(v) else v for v in values]
    types = set(map(type, unmarked)) - {type(None)}
    try:
        if types and types <= {int, float}:
            return pl.Series(unmarked, dtype=pl.Float64 if float in types else None)
        return pl.Series(values)
    except TypeError, ValueError, OverflowError, pl.exceptions.PolarsError:
        if all(isinstance(value, str | int | float | None) for value in values):
            return pl.Series([None if value is None else to_text(value) for value in values])
        return pl.Series(values, dtype=pl.Object)


def to_pandas(series: pl.Series, index: Any) -> Any:
    """A pandas series, with this index if one is given."""
    # With numpy's types, one null would turn integer or boolean labels into floats or objects.
    keep_type = series.has_nulls() and (series.dtype.is_integer() or series.dtype == pl.Boolean)
    converted = series.to_pandas(use_pyarrow_extension_array=keep_type)
    return converted if index is None else converted.set_axis(index)
