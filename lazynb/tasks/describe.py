"""How each column of the table is used, and why."""

import polars as pl

from lazynb.base.options import Options
from lazynb.engines.table import Content, Table
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.layout import lay_out
from lazynb.sources.opening import with_stable_table
from lazynb.stats.features import Feature

_CONTENT_NOTES: dict[Content | None, str] = {
    "prose": "prose: its values mostly differ and hold several words, so the words are counted",
    "unsplit prose": "looks like prose, but this database cannot split it into words",
    "identifiers": "looks like an identifier, but is used because features names it",
}


@with_stable_table
def describe(table: Table, options: Options) -> pl.DataFrame:
    """A row for each column, with its type, its kind and a note."""
    lay_out(table, options)
    table.settle_types()
    layout = lay_out(table, options)
    features = {feature.name: feature for feature in layout.features}
    decide_kinds(table, layout, options)
    rows: list[tuple[str, str, str | None, str | None]] = []
    for name, column in table.columns(table.names, {}).items():
        feature = features.get(name)
        if feature is None or column.problem:
            kind, use = None, layout.left_out.get(name, column.problem)
        else:
            kind, use = feature.kind, _note(feature, table.contents.get(name)) or ""
        rows.append((name, column.type, kind, "; ".join(filter(None, (use, column.note))) or None))
    return pl.DataFrame(
        rows, dict.fromkeys(("column", "type", "kind", "note"), pl.String), orient="row"
    )


def _note(feature: Feature, content: Content | None) -> str | None:
    column = feature.column
    if feature.kind == "calendar":
        return "its weekday, its month and any hour"
    if content in _CONTENT_NOTES:
        return _CONTENT_NOTES[content]
    if column.unit:
        return f"numbers written with {column.unit}"
    if feature.kind == "categorical" and column.family in ("integer", "float"):
        return "codes, not amounts"
    return None
