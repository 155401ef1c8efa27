"""Aggregates a few classes by filtering for each, which is about twice as fast as grouping."""

import polars as pl

_FEWEST_ROWS, _MOST_CLASSES = 20_000, 6
_SAMPLED_ROWS = 512


def common_classes(rows: pl.DataFrame) -> pl.Series | None:
    """The labels to filter for, or None if grouping is the faster way."""
    if len(rows) < _FEWEST_ROWS:
        return None
    labels = rows["label"].gather_every(len(rows) // _SAMPLED_ROWS).unique()
    return labels if len(labels) <= _MOST_CLASSES else None


def plans_by_class(
    rows: pl.DataFrame, flags: list[pl.Expr], aggregates: list[pl.Expr], labels: pl.Series
) -> list[pl.LazyFrame]:
    """Together they give what grouping the rows and their `flags` by label gives."""
    each = {f"in {i}": pl.lit(labels.slice(i, 1)).first() for i in range(len(labels))}
    masks = {name: pl.col("label") == label for name, label in each.items()}
    flagged = rows.with_columns(*flags, **masks)
    plan = flagged.lazy()
    plans = [
        plan.filter(name).select(label.alias("label"), *aggregates) for name, label in each.items()
    ]
    if sum(int(flagged[name].sum()) for name in each) < len(rows):  # the sample missed a class
        plans.append(plan.remove(pl.any_horizontal(*each)).group_by("label").agg(aggregates))
    return plans
