"""The polars expressions for the moments of a batch, by each column's method."""

import polars as pl

from lazynb.engines.moments import Methods, MomentMethod
from lazynb.engines.polars.rows import WEIGHT, finite, non_null_weight
from lazynb.stats.request import Request

_FIRST_ROWS = 200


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
