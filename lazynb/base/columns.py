"""A column as every engine describes it, and how a name finds its column."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from lazynb.base.spellings import Spellings
from lazynb.errors import LazyNBError, comma_list, short_repr, suggestion

Family = Literal["text", "boolean", "integer", "float", "decimal", "time", "list", "other"]
NUMERIC: frozenset[Family] = frozenset({"integer", "float", "decimal"})
CATEGORY = "category"  # the type of numbers that pandas was told are categories

_FAMILIES: dict[type, Family] = {
    pl.String: "text",
    pl.Categorical: "text",
    pl.Enum: "text",
    pl.Null: "text",
    pl.Boolean: "boolean",
    pl.Decimal: "decimal",
    pl.Date: "time",
    pl.Datetime: "time",
}
_STRING, _FLOAT = pl.String(), pl.Float64()


@dataclass(frozen=True, slots=True)
class Column:
    """A column's name and type, and how its cells are read."""

    name: str
    type: str  # as the engine spells it
    family: Family
    dtype: pl.DataType
    ignores: Literal["", "padding", "case"] = ""  # what a database's type does not compare
    # The rest applies to columns that were typed from the cells of a text file.
    is_from_text: bool = False  # cells were trimmed and normalised, so query values must be too
    decimal: str = "."  # the mark that decides a number such as 1.234
    unit: str = ""  # written beside every number
    day_form: str = ""  # how dates are written, as a format of `strptime`, unless as 2024-01-31
    is_forced: bool = False  # cells that are not numbers count as missing
    problem: str = ""  # why the column cannot be used until its kind is named
    missing: tuple[str, ...] = ()  # in text, the only marks of no value; among numbers, more
    spellings: Spellings | None = None
    note: str = ""  # what was taken as missing, or merged

    @property
    def level_dtype(self) -> pl.DataType:
        """The type in which the column's values are compared and returned."""
        if self.family in ("text", "list"):
            return _STRING
        return _FLOAT if self.family == "float" else self.dtype


def family_of(dtype: pl.DataType) -> Family:
    """The broad sort of value that a polars type holds."""
    if family := _FAMILIES.get(type(dtype)):
        return family
    if dtype.is_float():
        return "float"
    if dtype.is_integer():
        return "integer"
    if isinstance(dtype, pl.List | pl.Array):
        inner = dtype.inner
        splittable = inner in (pl.String, pl.Categorical, pl.Enum, pl.Null) or inner.is_integer()
        return "list" if splittable else "other"
    return "other"


def column_of(name: str, dtype: pl.DataType) -> Column:
    """The column that a polars series of this type is."""
    return Column(name, type(dtype).__name__, family_of(dtype), dtype)


def numbered_names(count: int) -> list[str]:
    """The names of the columns of a file that has no header."""
    return [f"column_{number}" for number in range(1, count + 1)]


def name_key(name: str) -> str:
    """What names that differ only in case and outer spaces share."""
    return name.strip().casefold()


class Names:
    """Finds a column by its exact name, or by the only name equal but for case and spaces."""

    def __init__(self, names: Iterable[str], advice: str = "") -> None:
        self._exact = dict.fromkeys(names)
        self._advice = advice  # for a name that is nothing like any of them
        self._folded: dict[str, list[str]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._exact)

    def __len__(self) -> int:
        return len(self._exact)

    def __contains__(self, name: object) -> bool:
        return name in self._exact

    def find(self, name: str) -> str | None:
        """The column's exact name, or None."""
        if name in self._exact:
            return name
        if not self._folded:
            index: dict[str, list[str]] = {}
            for known in self._exact:
                index.setdefault(name_key(known), []).append(known)
            self._folded = index
        matches = self._folded.get(name_key(name), [])
        if len(matches) > 1:
            raise LazyNBError(
                f"{short_repr(name)} could be any of the columns {comma_list(matches)}. Use the "
                "exact name."
            )
        return matches[0] if matches else None

    def require(self, name: str, purpose: str) -> str:
        """As `find`, but raises, saying what the column was wanted for."""
        column = self.find(name)
        if column is None:
            near = suggestion(name, self._exact)
            raise LazyNBError(
                f"The table has no column {short_repr(name)} ({purpose}).{near} Its columns are "
                f"{comma_list(self._exact, 30)}. {'' if near else self._advice}".rstrip()
            )
        return column

    def pair(self, given: Iterable[str]) -> dict[str, str]:
        """Each column that `given` names, with the spelling that named it. Exact ones win."""
        paired: dict[str, str] = {}
        loose = []
        for name in given:
            if name in self._exact:
                paired[name] = name
            else:
                loose.append(name)
        for name in loose:
            column = self.find(name)
            if column is None or paired.get(column) == column:
                continue
            if column in paired:
                raise LazyNBError(
                    f"Both {short_repr(paired[column])} and {short_repr(name)} name the column "
                    f"{short_repr(column)}. Keep one of them."
                )
            paired[column] = name
        return paired


INTEGER = Column("integer", "BIGINT", "integer", pl.Int64())
