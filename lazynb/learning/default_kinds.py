"""Finds the columns that their type calls categories, but that hold prose or identifiers.

`lay_out` lists the columns in question on the table. A call's own counts clear the ordinary ones,
and only the rest are counted again. If one proves to be no category, the call starts over.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from lazynb.base.columns import INTEGER, Column
from lazynb.base.options import Options
from lazynb.engines.table import Content, Table, WrongGuessError
from lazynb.errors import LazyNBError
from lazynb.stats.features import Feature, Input, SqlDialect
from lazynb.stats.layout import Layout
from lazynb.stats.request import FeatureSpec, Request, specs_for
from lazynb.stats.statistics import Counts, Statistics

_FEWEST_VALUES = 50
# The least share of a column's values that differ.
_PROSE_VARIETY, _IDENTIFIER_VARIETY = 0.5, 0.9


def with_distinct(table: Table, request: Request) -> Request:
    """The request, also counting the different values that `check_kinds` looks at."""
    specs = tuple(
        replace(spec, distinct=True)
        if not spec.distinct and spec.values and spec.feature.name in table.undecided
        else spec
        for spec in request.specs
    )
    return replace(request, specs=specs) if specs != request.specs else request


def check_kinds(table: Table, request: Request, statistics: Statistics) -> None:
    """As `decide_kinds`, for the columns that the answer to the request leaves in doubt."""
    doubted = []
    for spec in request.specs:
        name = spec.feature.name
        # A missing value scores the same under any kind.
        if name not in table.undecided or spec.values == []:
            continue
        # Some of the groups say nothing about the whole table.
        if request.groups is not None or _is_varied(statistics.counts[name], bool(request.keys)):
            doubted.append(name)
        else:
            table.contents[name] = "categories"
            del table.undecided[name]
    is_whole = not request.keys and request.groups is None and request.half_life is None
    _decide(table, request, doubted, statistics if is_whole else None)


def decide_kinds(
    table: Table, layout: Layout, options: Options, names: Collection[str] | None = None
) -> None:
    """Count the undecided columns, or those named. Raises WrongGuessError if a layout is wrong."""
    if undecided := [name for name in table.undecided if names is None or name in names]:
        _decide(table, replace(layout, features=()).request(options), undecided, None)


def _decide(table: Table, request: Request, names: list[str], counted: Statistics | None) -> None:
    """Settle what these columns hold. `counted` has their counts for the whole table, if known."""
    if not names:
        return
    columns = [table.undecided[name] for name in names]
    whole = Request(
        request.target, (), weight=request.weight, time=request.time, as_of=request.as_of
    )
    if counted is None:
        specs = specs_for(columns, "categorical", "levels", [])
        counted = table.aggregate(replace(whole, specs=specs))
    contents: dict[str, Content] = dict.fromkeys(names, "categories")
    if varied := [column for column in columns if _is_varied(counted.counts[column.name])]:
        specs = tuple(_phrases(varied, request.weight))
        phrases = table.aggregate(replace(whole, specs=specs, weight=None)).counts
        for column in varied:
            name = column.name
            contents[name] = _content(table, whole, column, counted.counts[name], phrases[name])
    table.contents.update(contents)
    for name in names:
        del table.undecided[name]
    if {*contents.values()} != {"categories"}:
        raise WrongGuessError


def _distinct(counts: Counts, is_grouped: bool = False) -> float:
    """How many different values the column holds; over several groups, at most how many."""
    if counts.distinct is None:
        return len(counts.values)
    return float(counts.distinct.sum() if is_grouped else counts.distinct.max(initial=0))


def _is_varied(counts: Counts, is_grouped: bool = False) -> bool:
    """Whether so many of its values differ that it may be prose or an identifier."""
    values = max(round(counts.non_null.sum()), _FEWEST_VALUES)
    return _distinct(counts, is_grouped) >= _PROSE_VARIETY * values


def _content(
    table: Table, whole: Request, column: Column, levels: Counts, phrases: Counts
) -> Content:
    rows = phrases.non_null.sum()
    # A weight repeats its row, so a table of counts is judged as the rows that it stands for.
    # Weights below 1 do not make values any rarer.
    values = max(rows, round(levels.non_null.sum()))
    variety = _distinct(levels) / values
    if values < _FEWEST_VALUES or variety < _PROSE_VARIETY:
        return "categories"
    if phrases.count.sum() > rows / 2:
        return "prose" if _splits_words(table, whole, column) else "unsplit prose"
    return "identifiers" if variety >= _IDENTIFIER_VARIETY else "categories"


def _splits_words(table: Table, whole: Request, column: Column) -> bool:
    """Whether the table's engine can split the column into words."""
    specs = specs_for([column], "multinomial", "words", [])
    try:
        table.aggregate(Request(whole.target, specs, head=1))
    except LazyNBError:
        return False
    return True


def _phrases(columns: Iterable[Column], weight: Column | None) -> Iterable[FeatureSpec]:
    """Specs that count how many values of each column are of several words."""
    weights = () if weight is None else (Input(weight, "number"),)
    for column in columns:
        inputs = (Input(column, "level"), *weights)
        feature = Feature(column.name, "categorical", inputs, _IsPhrase())
        yield FeatureSpec(feature, "levels", [1], distinct=False)


@dataclass(frozen=True)
class _IsPhrase:
    """1 for a value of several words, else 0; null if it is missing, or its row weighs nothing.

    Splitting into words would not tell, since a UUID has five. A phrase has a space and a letter,
    or is mostly characters of three bytes, as Chinese and Japanese are, which have no spaces.
    """

    output = INTEGER

    def expression(self, *inputs: pl.Expr) -> pl.Expr:
        x = inputs[0].cast(pl.String).str.strip_chars(" ")
        size, length = x.str.len_bytes(), x.str.len_chars()
        has_letter = (size > length) | x.str.contains("[A-Za-z]")
        is_spaced = x.str.contains(" ", literal=True) & has_letter
        is_phrase = (is_spaced | ((length > 1) & (size > 2 * length))).cast(pl.Int64)
        return pl.when(inputs[1] > 0).then(is_phrase) if inputs[1:] else is_phrase

    def sql(self, dialect: SqlDialect, *inputs: str) -> str:
        x = f"trim({dialect.exact_text.format(inputs[0])})"
        size, length = dialect.byte_length.format(x), dialect.length.format(x)
        has_letter = f"({size} > {length} OR lower({x}) <> upper({x}))"
        is_spaced = f"replace({x}, ' ', {dialect.literal('')}) <> {x} AND {has_letter}"
        is_phrase = f"({is_spaced}) OR ({length} > 1 AND {size} > 2 * {length})"
        counts = " AND ".join([f"{inputs[0]} IS NOT NULL", *(f"{w} > 0" for w in inputs[1:])])
        return f"CASE WHEN {counts} THEN CASE WHEN {is_phrase} THEN 1 ELSE 0 END END"
