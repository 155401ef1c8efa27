"""Several files as one table: columns are matched by name, and no value is altered to fit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.base.columns import Names, family_of
from lazynb.base.progress import with_progress
from lazynb.engines.polars.table import batch_rows, gathered, pieces
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.text.options import ReadContext

# Columns of text to be parsed as floats, each with its mark for a missing one, or with "".
type FloatColumns = Mapping[str, str]


@dataclass
class Part:
    """One file of a table."""

    plan: pl.LazyFrame
    title: str  # the file as the user knows it
    usual_decimal: str | None = None  # the mark that files of its kind use, if they agree
    is_tiny: bool = False  # so that its rows take no more memory than its plan
    short_rows: int = 0  # that lack their last cells
    partition: dict[str, pl.Series] = field(default_factory=dict)  # one value each
    nested: Sequence[str] = ()  # the columns that hold JSON arrays or objects, as text
    records: pl.LazyFrame | None = None  # the text of each JSON record
    with_floats: Callable[[FloatColumns], pl.LazyFrame] | None = None  # gives `plan` so parsed

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        """Its own columns, and then those of its partition folders."""
        own = self.plan.collect_schema()
        names = Names(own)
        folders = self.partition.items()
        return own | {name: value.dtype for name, value in folders if not names.find(name)}

    def column(self, name: str) -> pl.Expr:
        """One column of `schema`."""
        if name in self.partition and name not in self.plan.collect_schema():
            return pl.repeat(self.partition[name].item(), pl.len(), dtype=self.schema[name])
        return pl.selectors.by_name(name).as_expr()


class Parts:
    """With `falls_back_to_text`, a column whose types differ between files is read as text."""

    def __init__(self, parts: Sequence[Part], falls_back_to_text: bool) -> None:
        self.parts, self._falls_back_to_text = parts, falls_back_to_text
        types: dict[str, dict[pl.DataType, str]] = {}
        self._own_names: list[dict[str, str]] = []
        for part in parts:
            own = Names(types).pair(part.schema)
            paired = set(own.values())
            own |= {name: name for name in part.schema if name not in paired}
            self._own_names.append(own)
            for name, spelled in own.items():
                types.setdefault(name, {}).setdefault(part.schema[spelled], part.title)
        self._types = types
        self._tiny_files: dict[int, pl.DataFrame] = {}
        self.schema = {name: self._common_type(held) for name, held in types.items()}

    def _common_type(self, types: Iterable[pl.DataType]) -> pl.DataType:
        known = [dtype for dtype in types if dtype != pl.Null] or [pl.Null()]
        if len(known) == 1:
            return known[0]
        if not all(_are_alike(known[0], other) for other in known):
            return pl.String() if self._falls_back_to_text else known[0]
        times = [dtype for dtype in known if isinstance(dtype, pl.Datetime | pl.Duration)]
        if times:  # polars would pick the coarsest unit
            return min(times, key=lambda dtype: ("ns", "us", "ms").index(dtype.time_unit))
        if family_of(known[0]) == "text":
            return pl.String()
        empty = (pl.DataFrame(schema={"x": dtype}) for dtype in known)
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]

    def plan(self, number: int, names: Iterable[str]) -> pl.LazyFrame:
        """These columns of one file, in the table's types."""
        part, own = self.parts[number], self._own_names[number]
        if not part.partition and part.schema == self.schema:
            return part.plan.select(pl.selectors.by_name(list(names)))
        return part.plan.select(self._column(part, own.get(n), n).alias(n) for n in names)

    def _column(self, part: Part, own_name: str | None, name: str) -> pl.Expr:
        dtype = self.schema[name]
        if own_name is None or part.schema[own_name] == pl.Null:
            return pl.repeat(None, pl.len(), dtype=dtype)
        column = part.column(own_name)
        if part.schema[own_name] == dtype:
            return column
        return column.map_batches(partial(self._widened, name, part), dtype, is_elementwise=True)

    def _widened(self, name: str, part: Part, values: pl.Series) -> pl.Series:
        dtype, values = self.schema[name], values.alias("")
        if values.null_count() == len(values):
            return pl.Series(dtype=dtype).clear(len(values))
        if dtype == pl.String and self._falls_back_to_text and not values.dtype.is_nested():
            return values.cast(dtype)
        if _are_alike(values.dtype, dtype):
            widened = values.cast(dtype, strict=False)
            if values.dtype.is_nested() or widened.cast(values.dtype, strict=False).equals(values):
                return widened
        other, title = next(item for item in self._types[name].items() if item[0] != values.dtype)
        raise LazyNBError(
            f"Column {short_repr(name)} is {values.dtype} in {part.title} but {other} in {title}, "
            "and no one type holds all its values unaltered. Give it one type in all the files."
        )

    def batches(self, names: Sequence[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        """The first `most` rows, in at least one batch."""

        def read(left: int | None) -> Iterator[pl.DataFrame]:
            yield pl.DataFrame(schema={name: self.schema[name] for name in names})
            for number in range(len(self.parts)):
                for piece in self._pieces(number, names, left) if left != 0 else ():
                    yield piece
                    left = None if left is None else left - len(piece)

        return with_progress(gathered(read(most), max(batch_rows(len(names)), most or 0)))

    def with_floats(self, floats: FloatColumns) -> Parts:
        """The same files, with these columns parsed if their format allows it."""
        parts = [
            replace(part, plan=part.with_floats({own[n]: floats[n] for n in floats if n in own}))
            for part, own in zip(self.parts, self._own_names, strict=True)
            if part.with_floats is not None
        ]
        return Parts(parts, self._falls_back_to_text) if len(parts) == len(self.parts) else self

    def with_records(self) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Batches of JSON files' rows, each with the text of its records."""
        texts = (p for part in self.parts if part.records is not None for p in pieces(part.records))
        records = map(pl.DataFrame.to_series, gathered(texts, batch_rows(len(self.schema))))
        return zip(self.batches(list(self.schema)), records, strict=True)

    def _pieces(
        self, number: int, names: Sequence[str], most: int | None
    ) -> Iterable[pl.DataFrame]:
        if self.parts[number].is_tiny:
            if number not in self._tiny_files:
                self._tiny_files[number] = self.plan(number, self.schema).collect()
            return [pl.DataFrame({name: self._tiny_files[number][name][:most] for name in names})]
        plan = self.plan(number, names)
        return pieces(plan) if most is None else [plan.head(most).collect()]


def _are_alike(one: pl.DataType, other: pl.DataType) -> bool:
    """Whether the types mean the same sort of thing, so that one may be widened to the other."""
    if isinstance(one, pl.List) and isinstance(other, pl.List):
        inner: Any = (one.inner, other.inner)
        return pl.Null in inner or _are_alike(*inner)
    if one.is_numeric() or other.is_numeric():
        return one.is_numeric() and other.is_numeric()
    is_zoned = {bool(getattr(dtype, "time_zone", None)) for dtype in (one, other)}
    if family_of(one) in ("text", "time"):
        return family_of(one) == family_of(other) and len(is_zoned) == 1
    return type(one) is type(other)


@dataclass(frozen=True)
class FileFormat:
    """How a file is read, given its path and title, and what its columns are like."""

    name: str
    read: Callable[[Path, str, ReadContext], Part]
    is_typed: bool = False  # every column has its type, so none is inferred from text
    is_text: bool = False  # the file has an encoding
    is_all_cells: bool = False  # even its numbers are text
    has_records: bool = False  # each row names its own values, and quotes those that are text
