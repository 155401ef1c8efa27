"""The polars expressions that count a batch of training rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.words import split_texts
from lazynb.engines.moments import Methods, MomentMethod, moments_of
from lazynb.engines.polars.by_class import class_masks
from lazynb.engines.polars.distinct import DistinctValues, sift
from lazynb.engines.polars.few_values import dense_counts
from lazynb.engines.polars.rows import WEIGHT, enums_as_text, finite, non_null_weight, weight_where
from lazynb.engines.raw_counts import RawCounts, assembled, by_stratum
from lazynb.engines.table import log
from lazynb.errors import redacted
from lazynb.stats.request import OLDEST_HALF_LIVES, FeatureSpec, Request
from lazynb.stats.statistics import Statistics

# The streaming engine groups faster, but takes longer to start than a small frame does to group.
_STREAM_FROM_ROWS = 20_000
_FIRST_ROWS = 200
_PLANS_AT_ONCE = 32


def run(plans: Sequence[pl.LazyFrame], stream: bool) -> list[pl.DataFrame]:
    """The results of the plans, which are logged."""
    if log.isEnabledFor(logging.DEBUG):
        for plan in plans:
            log.debug("polars plan:\n%s", redacted(plan.explain()))
    if len(plans) == 1:
        return [plans[0].collect(engine="streaming" if stream else "in-memory")]
    return pl.collect_all(plans, engine="streaming" if stream else "in-memory") if plans else []


def count_batch(
    rows: pl.DataFrame, request: Request, methods: Methods, distinct: Mapping[str, DistinctValues]
) -> tuple[Statistics, Methods]:
    """The statistics of training rows, and the methods that their moments proved to need.

    The different values of the columns in `distinct` are added there, and not counted here.
    """
    if request.half_life is not None:
        rows = _decayed(rows, request, request.half_life)
    if computed := _computed_features(request):
        rows = rows.with_columns(computed)
    raw = _totals(rows, request, methods, distinct)
    moments, retries = moments_of(raw, request, methods)
    while retries:
        methods = methods | retries
        kept = {name: n for name, n in raw.numbers.items() if name.partition(".")[0] not in retries}
        raw.numbers = kept | _in_order(_grouped(rows, request, retries, [], [])).numbers
        moments, retries = moments_of(raw, request, methods)
    raw.tables = dense_counts(rows, request, raw.strata)
    grouped = [a for a, spec in request.features.items() if spec.is_grouped and a not in raw.tables]
    raw.pairs = dict(_count_tables(rows, request, grouped))
    if not distinct:
        raw.numbers |= _distinct(rows, request, raw.strata)
    return assembled(raw, request, moments), methods


def _computed_features(request: Request) -> list[pl.Expr]:
    return [
        transform.expression(*map(pl.col, map(request.alias_of, spec.feature.inputs))).alias(alias)
        for alias, spec in request.features.items()
        if (transform := spec.feature.transform)
    ]


def _decayed(rows: pl.DataFrame, request: Request, half_life: float) -> pl.DataFrame:
    age = (pl.col("time").max().over(request.stratum) - pl.col("time")) / half_life
    frequency = pl.lit(1.0) if request.weight is None else WEIGHT
    rows = rows.with_columns(frequency=frequency, decay=0.5 ** age.clip(0, OLDEST_HALF_LIVES))
    return rows.with_columns(weight=pl.col("frequency") * pl.col("decay"))


def _size(request: Request) -> pl.Expr:
    return WEIGHT.sum() if request.is_weighted else pl.len()


def _totals(
    rows: pl.DataFrame, request: Request, methods: Methods, distinct: Mapping[str, DistinctValues]
) -> RawCounts:
    """All that there is one of for each stratum."""
    masks = None if any(methods.values()) else class_masks(rows, request)
    if masks is None:
        left = distinct.keys() - sift(rows, distinct, {})
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            adding = [threads.submit(distinct[alias].add, rows[alias]) for alias in left]
            raw = _grouped(rows, request, methods, *_aggregates(rows, request))
        for task in adding:
            task.result()
        return _in_order(raw)
    strata = enums_as_text(masks.labels.to_frame())
    raw = RawCounts(strata, masks.totals(rows, request, distinct))
    if masks.rest is not None:
        rare = _grouped(rows.filter(masks.rest), request, methods, *_aggregates(rows, request))
        lacking = rare.numbers["size"]  # the count of a column that misses no value
        each = {
            name: np.append(n, rare.numbers.get(name, lacking)) for name, n in raw.numbers.items()
        }
        raw = RawCounts(pl.concat([strata, rare.strata]), each)
    return _in_order(raw)


def _aggregates(rows: pl.DataFrame, request: Request) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Flags for the rows to count, and every aggregate of a stratum but the moments."""
    flags: dict[str, pl.Expr] = {}
    totals = [_size(request).alias("size")]
    if request.weight is not None:
        totals.append(WEIGHT.min().alias("lightest"))
    if request.half_life is not None:
        totals += [pl.col("frequency").sum(), pl.col("time").max().alias("newest")]
    for alias, spec in request.features.items():
        if spec.measure == "moments":
            continue
        x = pl.col(alias)
        own, counted = {}, {"count": x.is_not_null()} if rows[alias].has_nulls() else {}
        if spec.measure == "sums":
            own["total"] = (x * WEIGHT if request.is_weighted else x).sum()
            own["positive"] = weight_where(x > 0, request)
            own["negative"] = (x < 0).sum()
        counted |= {f"is{i}": spec.matches(x, value) for i, value in enumerate(spec.compared)}
        flags |= {f"{alias}.{name}": flag for name, flag in counted.items()}
        totals += [total.alias(f"{alias}.{name}") for name, total in own.items()]
    if flags:
        totals.append(weight_where(pl.col(list(flags)), request))
    return [flag.alias(name) for name, flag in flags.items()], totals


def _grouped(
    rows: pl.DataFrame,
    request: Request,
    methods: Methods,
    flags: list[pl.Expr],
    totals: list[pl.Expr],
) -> RawCounts:
    """The `totals` of each stratum, and the moments of the columns in `methods`."""
    plan, moments = moment_aggregates(rows, request, methods)
    grouped = plan.with_columns(flags).group_by(request.stratum).agg(*totals, *moments)
    [result] = run([grouped], len(rows) >= _STREAM_FROM_ROWS)
    strata = enums_as_text(pl.DataFrame([result.drop_in_place(key) for key in request.stratum]))
    table: Floats = result.to_numpy().astype(np.float64, copy=False)
    return RawCounts(strata, dict(zip(result.columns, table.T, strict=True)))


def _in_order(raw: RawCounts) -> RawCounts:
    strata = raw.strata
    if strata.width == 1 and strata.to_series().is_sorted():
        return raw
    order = (
        strata["label"].arg_sort()
        if strata.width == 1
        else strata.select(pl.arg_sort_by(strata.columns)).to_series()
    )
    table = np.array([*raw.numbers.values()]).take(order.to_numpy(), axis=1)
    return RawCounts(strata[order], dict(zip(raw.numbers, table, strict=True)))


def _count_tables(
    rows: pl.DataFrame, request: Request, grouped: list[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each plan takes memory while it runs, and time for every column that its frame has."""
    carried = [*request.stratum, *(["weight"] if request.is_weighted else [])]
    for aliases in batched(grouped, _PLANS_AT_ONCE, strict=False):
        narrow = pl.DataFrame([*map(rows.get_column, [*carried, *aliases])]).lazy()
        plans = [_pairs(narrow, request, alias, request.features[alias]) for alias in aliases]
        tables = run(plans, len(rows) >= _STREAM_FROM_ROWS)
        yield from zip(aliases, map(enums_as_text, tables), strict=True)


def _pairs(rows: pl.LazyFrame, request: Request, alias: str, spec: FeatureSpec) -> pl.LazyFrame:
    """How many rows of each stratum hold each value."""
    x = pl.col(alias)
    if spec.feature.is_words:
        return _word_pairs(rows.with_columns(value=x).drop(alias), request, spec)
    if spec.values is not None:
        asked = pl.Series(spec.values, dtype=spec.feature.output.level_dtype)
        rows = rows.filter(x.cast(asked.dtype).is_in(asked.implode()))
    counts = rows.group_by(*request.stratum, x.alias("value")).agg(count=_size(request))
    return counts.drop_nulls("value")


def _word_pairs(texts: pl.LazyFrame, request: Request, spec: FeatureSpec) -> pl.LazyFrame:
    value, keys = pl.col("value"), [*request.stratum, "value"]
    is_split = spec.feature.output.family == "list"
    if spec.measure == "presence":
        words = (value if is_split else split_texts(value)).list.unique()
        by_word = texts.with_columns(words).explode("value").group_by(keys)
        return by_word.agg(count=_size(request)).drop_nulls("value")
    # Splitting at spaces is far cheaper than the word pattern, which then sees each piece once.
    pieces = texts if is_split else texts.with_columns(value.str.split(" "))
    counts = pieces.explode("value").group_by(keys).agg(count=_size(request))
    if not is_split:
        words_of_pieces = counts.with_columns(split_texts(value)).explode("value")
        counts = words_of_pieces.group_by(keys).agg(pl.col("count").cast(pl.Float64).sum())
    return counts.drop_nulls("value")


def _distinct(rows: pl.DataFrame, request: Request, strata: pl.DataFrame) -> dict[str, Floats]:
    """For each stratum, the number of values that its group holds in each column."""
    aliases = request.distinct_aliases
    names = {alias: f"{alias}.distinct" for alias in aliases}
    if not aliases:
        return {}
    if request.keys:
        plan = rows.lazy().group_by(request.keys).agg(pl.col(aliases).drop_nulls().n_unique())
        return by_stratum(strata, enums_as_text(run([plan], stream=False)[0]), names)
    counts = [rows.get_column(alias).n_unique() for alias in aliases]
    return {
        names[alias]: np.full(len(strata), float(count - rows.get_column(alias).has_nulls()))
        for alias, count in zip(aliases, counts, strict=True)
    }


def moment_aggregates(
    rows: pl.DataFrame, request: Request, methods: Methods
) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """The rows, prepared as the methods need, and the aggregates to take of each stratum."""
    plan, aggregates = rows.lazy(), []
    guarded = [alias for alias, method in methods.items() if method >= MomentMethod.GUARDED]
    if guarded:
        plan = plan.with_columns(finite(pl.col(alias)).alias(alias) for alias in guarded)
    if nullable := [alias for alias in methods if alias in guarded or rows[alias].has_nulls()]:
        aggregates.append(non_null_weight(pl.col(nullable), request).name.suffix(".count"))
    origins = {a: _centre(a, request) for a, m in methods.items() if m == MomentMethod.CENTRED}
    others = [alias for alias in methods if alias not in origins]
    if others and request.is_weighted:  # polars has no weighted variance
        origins |= _typical_values(rows, others)
    elif others:
        x = pl.col(others)
        aggregates += [x.mean().name.suffix(".mean"), x.var(0).name.suffix(".variance")]
    if origins:
        plan = plan.with_columns(origin.alias(f"{a}.origin") for a, origin in origins.items())
        plan = plan.with_columns(pl.col(alias) - pl.col(f"{alias}.origin") for alias in origins)
        aggregates += [pl.col(f"{alias}.origin").max() for alias in origins]
        aggregates += _power_sums(pl.col(list(origins)), request)
    return plan, aggregates


def _typical_values(rows: pl.DataFrame, aliases: list[str]) -> dict[str, pl.Expr]:
    """The median of each column's first rows."""
    middle = finite(pl.col(aliases)).quantile(0.5, "higher").fill_null(0.0)
    medians = rows.head(_FIRST_ROWS).select(middle).row(0, named=True)
    return {alias: pl.lit(median, pl.Float64) for alias, median in medians.items()}


def _centre(alias: str, request: Request) -> pl.Expr:
    """The stratum's mean, or exactly its value if it has only one."""
    x = pl.col(alias)
    mean = (x * WEIGHT).sum() / non_null_weight(x, request) if request.is_weighted else x.mean()
    return pl.when(x.min() == x.max()).then(x.min()).otherwise(mean).over(request.stratum)


def _power_sums(distance: pl.Expr, request: Request) -> list[pl.Expr]:
    weighed = distance * WEIGHT if request.is_weighted else distance
    sums = {"first": weighed, "second": weighed * distance}
    if request.half_life is not None:
        sums["squares"] = distance.is_not_null() * WEIGHT * pl.col("decay")
    return [terms.sum().name.suffix(f".{name}") for name, terms in sums.items()]
