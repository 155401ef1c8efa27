"""Columns of values, as lists or series, and how values are found among others."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lazynb.base.hashing import MOST_VALUES, HashIndex
from lazynb.base.times import in_calendar

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Indices = NDArray[np.intp]
# A few values travel as a list, which costs microseconds; many travel as a series.
type Values = list[Any] | pl.Series


def as_list(values: Values) -> list[Any]:
    """Python values. A date that Python cannot hold becomes None."""
    if isinstance(values, list):
        return values
    return (in_calendar(values) if values.dtype in (pl.Date, pl.Datetime) else values).to_list()


def as_series(values: Values, dtype: pl.DataType) -> pl.Series:
    """A series; a list is given this type."""
    return pl.Series(values, dtype=dtype) if isinstance(values, list) else values


def distinct(values: Values) -> list[Any]:
    """The values that are not missing, once each."""
    if isinstance(values, pl.Series):
        return values.drop_nulls().unique(maintain_order=True).to_list()
    return [value for value in dict.fromkeys(values) if value is not None]


def first_true(flags: NDArray[np.bool_]) -> Indices:
    """Down each column, the place of the first true flag, or the column's length if none is."""
    # `argmax` would go through the columns one by one.
    from_last = np.arange(len(flags), 0, -1, dtype=np.min_scalar_type(len(flags)))[:, None]
    place: Indices = len(flags) - (flags * from_last).max(axis=0).astype(np.intp)
    return place


class Index:
    """Finds values among distinct known ones."""

    def __init__(self, known: Values) -> None:
        self.known = known
        self._hashed: HashIndex | None = None

    @cached_property
    def positions(self) -> dict[Any, int]:
        """The position of each known value."""
        return {value: i for i, value in enumerate(as_list(self.known)) if value is not None}

    def find(self, values: Values) -> Indices:
        """The position of each value, or -1."""
        if isinstance(values, list):
            return np.array([self.positions.get(value, -1) for value in values], dtype=np.intp)
        if not len(self.known):
            return np.full(len(values), -1, dtype=np.intp)
        if len(self.known) <= MOST_VALUES and values.dtype == pl.String:
            self._hashed = self._hashed or HashIndex(as_series(self.known, values.dtype))
            return self._hashed.find(values)
        known = as_series(self.known, values.dtype)
        at = values.alias("").replace_strict(known, pl.Series(np.arange(len(known))), default=-1)
        return at.to_numpy().astype(np.intp, copy=False)


def find_rows(known: pl.DataFrame, rows: pl.DataFrame) -> Indices:
    """The position of each of `rows` among the distinct `known` rows, or -1. Nulls match."""
    keys, numbered = known.columns, known.with_row_index("position")
    joined = rows.select(keys).join(numbered, keys, "left", nulls_equal=True, maintain_order="left")
    return joined["position"].cast(pl.Int64).fill_null(-1).to_numpy().astype(np.intp, copy=False)
