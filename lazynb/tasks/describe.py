"""How each column of the table is used, and why."""

from dataclasses import replace

import polars as pl

from lazynb.base.options import Options
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.stats.features import Feature
from lazynb.stats.layout import Layout
from lazynb.stats.request import Request, specs_for

_ROWS_LOOKED_AT = 500
_PROSE_WORDS, _PROSE_VARIETY = 3.5, 0.5


@with_stable_table
def describe(table: Table, options: Options) -> pl.DataFrame:
    """A row for each column, with its type, its kind and a note."""
    lay_out(table, options)
    table.settle_types()
    layout = lay_out(table, options)
    features = {feature.name: feature for feature in layout.features}
    prose = _prose(table, layout)
    rows: list[tuple[str, str, str | None, str | None]] = []
    for name, column in table.columns(table.names, {}).items():
        feature = features.get(name)
        if feature is None or column.problem:
            kind, use = None, layout.left_out.get(name, column.problem)
        else:
            kind, use = feature.kind, _note(feature, name in prose) or ""
        rows.append((name, column.type, kind, "; ".join(filter(None, (use, column.note))) or None))
    return pl.DataFrame(
        rows, dict.fromkeys(("column", "type", "kind", "note"), pl.String), orient="row"
    )


def _note(feature: Feature, is_prose: bool) -> str | None:
    column = feature.column
    if is_prose:
        return "looks like prose; give it the kind multinomial to count its words"
    if feature.kind == "calendar":
        return "its weekday, its month and any hour"
    if column.unit:
        return f"numbers written with {column.unit}"
    if feature.kind == "categorical" and column.family in ("integer", "float"):
        return "codes, not amounts"
    return None


def _prose(table: Table, layout: Layout) -> set[str]:
    """The categorical columns whose first values are long and mostly different."""
    texts = [
        f.column for f in layout.features if (f.kind, f.column.family) == ("categorical", "text")
    ]
    first = Request(
        layout.target, specs_for(texts, "categorical", "levels", []), head=_ROWS_LOOKED_AT
    )
    levels = table.aggregate(first).counts
    varied = [
        column
        for column in texts
        if (counts := levels[column.name]).distinct is not None
        and counts.distinct.max(initial=0) > _PROSE_VARIETY * counts.non_null.sum()
    ]
    if not varied:
        return set()
    try:
        words = table.aggregate(replace(first, specs=specs_for(varied, "multinomial", "words", [])))
    except LazyNBError:
        return set()  # this database cannot split words, so the advice would not help
    return {
        name
        for name, counts in words.counts.items()
        if counts.total is not None and counts.total.sum() >= _PROSE_WORDS * counts.non_null.sum()
    }
