"""In-memory frames of polars, pandas and Arrow, recognised without importing their libraries."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from lazynb.columns import CATEGORY, NUMERIC, Column
from lazynb.engines.polars import MemoryTable, Where
from lazynb.engines.table import Hint
from lazynb.errors import LazyNBError, require, shown
from lazynb.values import MISSING_MARKS, plain, to_text


def is_a(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def frame_table(frame: Any, where: Where = None) -> MemoryTable | None:
    """None if it is no in-memory frame."""
    if isinstance(frame, pl.DataFrame):
        return MemoryTable(frame.columns, frame.get_column, where)
    if is_a(frame, "pandas", "DataFrame"):
        return PandasTable(frame, where)
    if is_a(frame, "pyarrow", "Table", "RecordBatch"):
        names = unique_names(frame.column_names)
        return MemoryTable(names, lambda name: pl.Series(frame.column(name)), where)
    return None


class PandasTable(MemoryTable):
    def __init__(self, frame: Any, where: Where) -> None:
        self.pandas = frame
        self.labels = dict(zip(unique_names(frame.columns), frame.columns, strict=True))
        super().__init__(list(self.labels), lambda n: _from_pandas(frame[self.labels[n]]), where)

    def columns(self, names: Sequence[str], hints: Mapping[str, Hint]) -> dict[str, Column]:
        columns = super().columns(names, hints)
        for name, column in columns.items():
            if column.family in NUMERIC and self.pandas[self.labels[name]].dtype.name == "category":
                columns[name] = replace(column, type=CATEGORY)
        return columns


def unique_names(labels: Any) -> list[str]:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise LazyNBError(f"Two columns are named {shown(name)}. Rename one.")
    return names


def _from_pandas(column: Any) -> pl.Series:
    arrow = require("pyarrow", "pandas")
    try:
        return pl.Series(arrow.array(column, from_pandas=True))
    except (arrow.ArrowException, OverflowError, TypeError, pl.exceptions.PolarsError):
        return from_objects(column.tolist())


def from_objects(objects: list[Any]) -> pl.Series:
    """Python values of mixed types: numbers if the rest only mark missing ones, else text."""
    values = [plain(value) for value in objects]
    unmarked = [
        None if isinstance(value, str) and value.strip().lower() in MISSING_MARKS else value
        for value in values
    ]
    types = set(map(type, unmarked)) - {type(None)}
    try:
        if types and types <= {int, float}:
            return pl.Series(unmarked, dtype=pl.Float64 if float in types else None)
        return pl.Series(values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if all(isinstance(value, str | int | float | None) for value in values):
            return pl.Series([None if value is None else to_text(value) for value in values])
        return pl.Series(values, dtype=pl.Object)


def to_pandas(series: pl.Series, index: Any) -> Any:
    # With numpy's types, one null would turn integer or boolean labels into floats or objects.
    keep_type = series.has_nulls() and (series.dtype.is_integer() or series.dtype == pl.Boolean)
    converted = series.to_pandas(use_pyarrow_extension_array=keep_type)
    return converted if index is None else converted.set_axis(index)
