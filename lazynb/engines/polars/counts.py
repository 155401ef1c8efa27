"""The polars expressions that count a batch of training rows."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.words import split_texts
from lazynb.engines.polars.rows import enums_as_text, finite
from lazynb.engines.table import log
from lazynb.engines.tally import MomentMethod, RawCounts, assembled, by_stratum, moments_of
from lazynb.stats.request import OLDEST_HALF_LIVES, FeatureRequest, Request
from lazynb.stats.statistics import Statistics

# The streaming engine groups faster, but takes longer to start than a small frame does to group.
_STREAM_FROM_ROWS = 20_000
_WEIGHT = pl.col("weight")


def run(plans: Sequence[pl.LazyFrame], stream: bool) -> list[pl.DataFrame]:
    if log.isEnabledFor(logging.DEBUG):
        for plan in plans:
            log.debug("polars plan:\n%s", plan.explain())
    if len(plans) == 1:
        return [plans[0].collect(engine="streaming" if stream else "in-memory")]
    return pl.collect_all(plans, engine="streaming" if stream else "in-memory") if plans else []


def count_batch(
    rows: pl.DataFrame,
    request: Request,
    methods: dict[str, MomentMethod],
    with_distinct: bool = True,
) -> Statistics:
    """The statistics of training rows. `methods` rises for the columns that prove to need it."""
    if request.half_life is not None:
        rows = _decayed(rows, request, request.half_life)
    stream = len(rows) >= _STREAM_FROM_ROWS
    nullable = {alias for alias in request.features if rows.get_column(alias).has_nulls()}
    tally = raw_counts_of(
        rows.lazy(), request, methods, totals_of(request, nullable), nullable, stream
    )
    tried = dict(methods)
    while (moments := moments_of(tally, request, methods)) is None:
        again = {alias: level for alias, level in methods.items() if level != tried[alias]}
        tried = dict(methods)
        kept = {k: v for k, v in tally.numbers.items() if k.partition(".")[0] not in again}
        tally.numbers = (
            kept | raw_counts_of(rows.lazy(), request, again, [], nullable, stream).numbers
        )
    grouped = {alias: need for alias, need in request.features.items() if need.is_grouped}
    plans = [_pairs(rows.lazy(), request, alias, need) for alias, need in grouped.items()]
    tally.pairs |= zip(grouped, map(enums_as_text, run(plans, stream)), strict=True)
    if with_distinct:
        tally.numbers |= _distinct(rows, request, tally.strata)
    return assembled(tally, request, moments)


def _decayed(rows: pl.DataFrame, request: Request, half_life: float) -> pl.DataFrame:
    age = (pl.col("time").max().over(request.stratum) - pl.col("time")) / half_life
    frequency = pl.lit(1.0) if request.weight is None else _WEIGHT
    rows = rows.with_columns(frequency=frequency, decay=0.5 ** age.clip(0, OLDEST_HALF_LIVES))
    return rows.with_columns(weight=pl.col("frequency") * pl.col("decay"))


def _rows_where(condition: pl.Expr, request: Request) -> pl.Expr:
    return (condition * _WEIGHT).sum() if request.is_weighted else condition.sum()


def _non_null(x: pl.Expr, request: Request) -> pl.Expr:
    return _rows_where(x.is_not_null(), request) if request.is_weighted else x.count()


def _size(request: Request) -> pl.Expr:
    return _WEIGHT.sum() if request.is_weighted else pl.len()


def totals_of(request: Request, nullable: set[str]) -> list[pl.Expr]:
    """Every aggregate of a stratum but the moments. The `nullable` columns may hold nulls."""
    totals = [_size(request).alias("size")]
    if request.weight is not None:
        totals.append(_WEIGHT.min().alias("lightest"))
    if request.half_life is not None:
        totals += [pl.col("frequency").sum(), pl.col("time").max().alias("newest")]
    for alias, need in request.features.items():
        if need.measure == "moments":
            continue
        x, found = pl.col(alias), {}
        if alias in nullable:
            found["count"] = _non_null(x, request)
        if need.measure == "sums":
            found["total"] = (x * _WEIGHT if request.is_weighted else x).sum()
            found["positive"] = _rows_where(x > 0, request)
            found["negative"] = (x < 0).sum()
        elif need.is_compared:
            for i, value in enumerate(need.values or []):
                literal = value if type(value) is str else pl.lit(value, need.column.level_dtype)
                found[f"is{i}"] = _rows_where(x == literal, request)
        totals += [total.alias(f"{alias}.{name}") for name, total in found.items()]
    return totals


def raw_counts_of(
    rows: pl.LazyFrame,
    request: Request,
    methods: dict[str, MomentMethod],
    totals: list[pl.Expr],
    nullable: set[str],
    stream: bool,
) -> RawCounts:
    """The `totals` of each stratum, and the moments of the columns in `methods`."""
    plan = rows
    if guarded := [alias for alias, level in methods.items() if level >= MomentMethod.GUARDED]:
        plan = plan.with_columns(finite(pl.col(alias)).alias(alias) for alias in guarded)
    centred = [alias for alias, level in methods.items() if level == MomentMethod.CENTRED]
    shifted = [alias for alias in methods if request.is_weighted and alias not in centred]
    totals, origins = list(totals), _typical_values(rows, shifted)
    if counted := [
        alias for alias in methods if methods[alias] >= MomentMethod.GUARDED or alias in nullable
    ]:
        totals.append(_non_null(pl.col(counted), request).name.suffix(".count"))
    if native := [alias for alias in methods if alias not in origins and alias not in centred]:
        x = pl.col(native)
        totals += [x.mean().name.suffix(".mean"), x.var(0).name.suffix(".variance")]
    if centred:
        plan = plan.with_columns(_centre(pl.col(a), request).alias(f"{a}.origin") for a in centred)
        totals += [pl.col(f"{alias}.origin").max() for alias in centred]
    if shifted or centred:
        starts = origins | {alias: pl.col(f"{alias}.origin") for alias in centred}
        plan = plan.with_columns(pl.col(alias) - start for alias, start in starts.items())
        totals += _sums(pl.col(list(starts)), request)
    [found] = run([plan.group_by(request.stratum).agg(totals)], stream)
    strata = enums_as_text(pl.DataFrame([found.drop_in_place(key) for key in request.stratum]))
    if request.keys or request.target.family != "text" or strata["label"].has_nulls():
        order = strata.select(pl.arg_sort_by(request.stratum)).to_series().to_numpy()
        strata = strata[order]
    else:
        labels = strata["label"].to_list()  # on a small table, each call to polars shows
        order = np.array(sorted(range(len(labels)), key=labels.__getitem__), dtype=np.intp)
        strata = strata["label"].sort().to_frame()
    table: Floats = found.to_numpy().astype(np.float64, copy=False)[order]
    numbers = dict(zip(found.columns, table.T, strict=True))
    numbers |= {f"{alias}.origin": np.full(len(strata), at) for alias, at in origins.items()}
    return RawCounts(strata, numbers)


def _typical_values(rows: pl.LazyFrame, aliases: list[str]) -> dict[str, float]:
    """The median of each column's first rows."""
    if not aliases:
        return {}
    middle = finite(pl.col(aliases)).quantile(0.5, "higher").fill_null(0.0)
    return rows.head(200).select(middle).collect(engine="in-memory").row(0, named=True)


def _centre(x: pl.Expr, request: Request) -> pl.Expr:
    """The stratum's mean, or exactly its value if it has only one."""
    mean = x.mean()
    if request.is_weighted:
        mean = (x * _WEIGHT).sum() / _non_null(x, request)
    return pl.when(x.min() == x.max()).then(x.min()).otherwise(mean).over(request.stratum)


def _sums(distance: pl.Expr, request: Request) -> list[pl.Expr]:
    weighed = distance * _WEIGHT if request.is_weighted else distance
    sums = {"first": weighed, "second": weighed * distance}
    if request.half_life is not None:
        sums["squares"] = distance.is_not_null() * _WEIGHT * pl.col("decay")
    return [terms.sum().name.suffix(f".{name}") for name, terms in sums.items()]


def _pairs(rows: pl.LazyFrame, request: Request, alias: str, need: FeatureRequest) -> pl.LazyFrame:
    x = pl.col(alias)
    carried = [*request.stratum, *(["weight"] if request.is_weighted else [])]
    if need.is_text:
        return _word_pairs(rows.select(*carried, value=x), request, need)
    if need.edges is not None:
        x = x.bin_intervals(need.edges.tolist(), labels=False) if len(need.edges) else x * 0
        x = x.cast(pl.Int64)
    elif need.values is not None:
        asked = pl.Series(need.values, dtype=need.column.level_dtype)
        rows = rows.filter(x.cast(asked.dtype).is_in(asked.implode()))
    counts = rows.group_by(*request.stratum, x.alias("value")).agg(count=_size(request))
    return counts.drop_nulls("value")


def _word_pairs(texts: pl.LazyFrame, request: Request, need: FeatureRequest) -> pl.LazyFrame:
    value, keys = pl.col("value"), [*request.stratum, "value"]
    is_split = need.column.family == "list"
    if need.measure == "presence":
        words = (value if is_split else split_texts(value)).list.unique()
        counts = texts.with_columns(words).explode("value").group_by(keys)
        return counts.agg(count=_size(request)).drop_nulls("value")
    # Splitting at spaces is far cheaper than the word pattern, which then sees each piece once.
    pieces = texts if is_split else texts.with_columns(value.str.split(" "))
    found = pieces.explode("value").group_by(keys).agg(count=_size(request))
    if not is_split:
        words_of_pieces = found.with_columns(split_texts(value)).explode("value")
        found = words_of_pieces.group_by(keys).agg(pl.col("count").cast(pl.Float64).sum())
    return found.drop_nulls("value")


def _distinct(rows: pl.DataFrame, request: Request, strata: pl.DataFrame) -> dict[str, Floats]:
    """For each stratum, the number of values that its group holds in each column."""
    aliases = request.distinct_aliases
    names = {alias: f"{alias}.distinct" for alias in aliases}
    if not aliases:
        return {}
    if request.keys:
        plan = rows.lazy().group_by(request.keys).agg(pl.col(aliases).drop_nulls().n_unique())
        return by_stratum(strata, enums_as_text(run([plan], stream=False)[0]), names)
    columns = [rows.get_column(alias) for alias in aliases]
    if len(rows) < _STREAM_FROM_ROWS // 4:
        found = [column.n_unique() for column in columns]
    else:
        # Telling texts apart by their 64-bit hashes is up to five times as fast.
        values = [
            pl.col(c.name).hash() if c.dtype == pl.String else pl.col(c.name) for c in columns
        ]
        plan = rows.lazy().select(value.n_unique() for value in values)
        found = list(run([plan], stream=False)[0].row(0))
    return {
        names[column.name]: np.full(len(strata), float(count - column.has_nulls()))
        for column, count in zip(columns, found, strict=True)
    }
