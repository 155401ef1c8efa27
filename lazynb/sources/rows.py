"""The rows that a question is about, in any of the forms that users hold them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Values
from lazynb.base.columns import Column
from lazynb.base.libraries import is_a
from lazynb.engines.databases.opening import engine_of
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.frames import frame_table, from_objects, unique_names


@dataclass(slots=True)
class Rows:
    """Query rows in memory. `fetch` gives one column, and only if it is used."""

    names: list[str]
    length: int
    fetch: Callable[[str], Values]
    row: Mapping[str, Any] | None = None  # if they are one row, not a table
    is_positional: bool = False
    table: Table | None = None  # that they were read from
    pandas: Any = None
    absent: Mapping[str, np.ndarray] = field(default_factory=dict)  # which mappings lack a name

    @property
    def is_single(self) -> bool:
        """Whether the user gave one row, and so expects one answer."""
        return self.row is not None

    def values(self, name: str, column: Column, numeric: bool) -> Values:
        """A column of the rows, as query values for the table's `column`."""
        cells = self.fetch(name)
        if isinstance(cells, list):
            return cells
        if self.table is None:
            return cells.alias("")  # polars takes a name such as ^a$ for a pattern
        return self.table.values(cells, column, numeric)

    def frame(self, as_written: bool = False) -> pl.DataFrame:
        """All the columns, typed as an output needs them unless `as_written`."""
        columns = {name: self.fetch(name) for name in self.names}
        frame = pl.DataFrame(
            {n: from_objects(c) if isinstance(c, list) else c for n, c in columns.items()}
        )
        return frame if self.table is None or as_written else self.table.typed(frame)


def of_batch(batch: pl.DataFrame, table: Table | None = None) -> Rows:
    """The rows of a frame, which was read from `table` if that is given."""
    return Rows(batch.columns, len(batch), batch.get_column, table=table)


def is_stored(rows: object) -> bool:
    """Whether the rows have to be opened as a table, rather than being in memory."""
    is_location = isinstance(rows, str | os.PathLike | pl.LazyFrame)
    return is_location or engine_of(rows) is not None or callable(rows)


def in_memory_rows(rows: Any) -> Rows:
    """The rows of a mapping, a frame, an array or a list."""
    if (row := _as_mapping(rows)) is not None:
        return Rows(list(row), 1, lambda name: [row[name]], row=row)
    if (table := frame_table(rows)) is not None:
        return Rows(table.names, len(rows), table.series, pandas=table.pandas)
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return of_batch(pl.DataFrame(rows))
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "biuf":
        names = [f"column_{i}" for i in range(rows.shape[1])]
        columns = dict(zip(names, rows.T, strict=True))
        return Rows(names, len(rows), lambda name: pl.Series(columns[name]), is_positional=True)
    if isinstance(rows, list | tuple) or (isinstance(rows, np.ndarray) and rows.ndim == 2):
        return _of_records(rows.tolist() if isinstance(rows, np.ndarray) else list(rows))
    raise _not_rows(rows)


def _as_mapping(row: Any) -> Mapping[str, Any] | None:
    if type(row) is not dict:
        if is_a(row, "pyspark.sql", "Row"):
            row = row.asDict()
        elif isinstance(row, tuple) and hasattr(row, "_asdict"):
            # What `itertuples` gives starts with the index, which is not a column.
            skipped = type(row).__name__ == "Pandas" and "Index"
            row = {name: value for name, value in row._asdict().items() if name != skipped}
        elif is_a(row, "pandas", "Series"):
            row = dict(zip(unique_names(row.index), row.tolist(), strict=True))
        elif not isinstance(row, Mapping):
            return None
    named: Mapping[str, Any] = row
    return named if {*map(type, row)} == {str} else {str(k): v for k, v in row.items()}


def _of_records(records: list[Any]) -> Rows:
    mappings = [row for row in map(_as_mapping, records) if row is not None]
    if len(mappings) == len(records):
        names = list(dict.fromkeys(name for row in mappings for name in row))
        rows = Rows(names, len(records), lambda name: [row.get(name) for row in mappings])
        if any(len(row) < len(names) for row in mappings):
            rows.absent = {name: np.array([name not in row for row in mappings]) for name in names}
        return rows
    if not all(isinstance(row, list | tuple | np.ndarray) for row in records):
        raise _not_rows(records)
    widths = sorted(set(map(len, records)))
    if len(widths) > 1:
        raise LazyNBError(f"The rows differ in length, from {widths[0]} values to {widths[-1]}.")
    columns = {f"column_{i}": list(values) for i, values in enumerate(zip(*records, strict=True))}
    return Rows(list(columns), len(records), columns.__getitem__, is_positional=True)


def _not_rows(rows: object) -> LazyNBError:
    return LazyNBError(
        f"{short_repr(rows)} is neither a row nor a table. Give one row as a mapping such as "
        "{'age': 41}, or several as a frame, a path, a list of mappings or a list of lists."
    )


def header_only(names: list[str]) -> Rows:
    """No rows, with these columns."""
    return Rows(names, 0, lambda name: [])
