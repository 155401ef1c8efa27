"""Turns a batch of a polars table into training rows: aliased, converted and filtered."""

import math

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.times import in_calendar
from lazynb.stats.request import Request
from lazynb.stats.statistics import Times

WEIGHT = pl.col("weight")


def source_names(request: Request) -> list[str]:
    """The table's columns that a request reads."""
    columns = (request.levels | request.numbers | request.texts).values()
    return list(dict.fromkeys(column.name for column in columns))


def weight_where(condition: pl.Expr, request: Request) -> pl.Expr:
    """An aggregate: how many rows meet the condition, by their weights."""
    return (condition * WEIGHT).sum() if request.is_weighted else condition.sum()


def non_null_weight(x: pl.Expr, request: Request) -> pl.Expr:
    """An aggregate: how many rows have a value, by their weights."""
    return weight_where(x.is_not_null(), request) if request.is_weighted else x.count()


def finite(numbers: pl.Expr) -> pl.Expr:
    """With null for NaN and infinities."""
    return pl.when(numbers.is_finite()).then(numbers)


def only_finite(numbers: pl.Series) -> pl.Series:
    """As `finite`, and quick if they all are."""
    return numbers if math.isfinite(numbers.sum()) else numbers.set(~numbers.is_finite(), None)


def _level(values: pl.Series, column: Column) -> pl.Series:
    if column.family == "float":
        return only_finite(values.cast(pl.Float64))
    if values.dtype.is_temporal():
        return in_calendar(values)
    # Enums and categoricals stay as they are, because they group faster than text.
    return values.cast(pl.String) if column.dtype == pl.Null else values


def _number(values: pl.Series, column: Column) -> pl.Series:
    if column.family == "time":
        return values.dt.epoch("us") / 1e6
    return values if isinstance(column.dtype, pl.Float64) else values.cast(pl.Float64)


def aliased(batch: pl.DataFrame, request: Request, guarded: bool) -> pl.DataFrame:
    """The request's columns, under their aliases and in their forms."""
    # To be counted, moments may keep NaN: finding it in the result is cheaper than looking.
    columns, unguarded = {}, set(() if guarded else request.measured_by("moments"))
    for alias, column in request.levels.items():
        columns[alias] = _level(batch.get_column(column.name).alias(alias), column)
    for alias, column in request.numbers.items():
        numbers = _number(batch.get_column(column.name).alias(alias), column)
        columns[alias] = numbers if alias in unguarded else only_finite(numbers)
    for alias, column in request.texts.items():
        dtype = pl.List(pl.String) if column.family == "list" else pl.String
        columns[alias] = batch.get_column(column.name).alias(alias).cast(dtype)
    return pl.DataFrame(list(columns.values()))


def _labelled(rows: pl.DataFrame, request: Request) -> list[pl.Expr]:
    conditions = [pl.col("label").is_not_null()] if rows["label"].has_nulls() else []
    if request.weight is not None:
        conditions.append(WEIGHT != 0)
    return conditions


def time_span(rows: pl.DataFrame, request: Request) -> pl.DataFrame:
    """One batch's share of `Times`, as a row."""
    time, conditions = pl.col("time"), _labelled(rows, request)
    time = time.filter(conditions) if conditions else time
    return rows.select(undated=time.null_count(), least=time.min(), greatest=time.max())


def times_of(spans: list[pl.DataFrame]) -> Times:
    """The `Times` of all the batches."""
    whole = pl.col("undated").cast(pl.Float64).sum(), pl.min("least"), pl.max("greatest")
    return Times(*pl.concat(spans).select(whole).row(0))


def counted(rows: pl.DataFrame, request: Request) -> pl.DataFrame:
    """The rows that count: with a label, a weight and a time no later than `as_of`."""
    conditions = _labelled(rows, request)
    if request.time is not None:
        conditions.append(pl.col("time") <= request.as_of)
    if request.since is not None:
        conditions.append(pl.col("time") > request.since)
    return rows.filter(conditions) if conditions else rows


def of_groups(rows: pl.DataFrame, request: Request) -> pl.DataFrame:
    """The rows of the groups that the request asks about."""
    if request.groups is None:
        return rows
    asked = zip(request.keys, request.by, request.groups, strict=False)
    return rows.filter(
        pl.col(key)
        .cast(column.level_dtype)
        .is_in(pl.Series(values, dtype=column.level_dtype).implode(), nulls_equal=True)
        for key, column, values in asked
    )


def enums_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """With enums and categoricals as text, which every engine sorts and compares alike."""
    coded = [name for name, t in frame.schema.items() if isinstance(t, pl.Enum | pl.Categorical)]
    return frame.cast(dict.fromkeys(coded, pl.String)) if coded else frame
