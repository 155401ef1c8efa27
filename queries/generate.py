"""Writes the SQL that lazynb runs for the penguins. Usage: make queries

The statements come from the library's own builders. Their values are written in rather than
bound, so that each file runs as it stands.
"""

from pathlib import Path

import polars as pl

from lazynb.base.columns import Column, family_of
from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.bayes.scorer import Scorer
from lazynb.engines.databases import DATABASES
from lazynb.engines.polars.table import MemoryTable
from lazynb.engines.sql.session import Session
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.learning.encoding import encode_rows
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sources.rows import in_memory_rows
from lazynb.tasks.output_columns import OutputColumns
from lazynb.tasks.view import view_sql

FOLDER = Path(__file__).parent
DIALECTS = [database.dialect for database in DATABASES]
IN_FULL = "duckdb"  # the other dialects show the first statement alone
SCHEMA = {
    "species": pl.String(),
    "island": pl.String(),
    "bill_length_mm": pl.Float64(),
    "body_mass_g": pl.Int64(),
    "sex": pl.String(),
}
ROW = {"island": "Dream", "bill_length_mm": 45, "body_mass_g": 3500}
FEATURES = ("island", "body_mass_g")
# Each file's first line, the model's options, and the row that is asked about.
STATEMENTS = {
    "one_row": (f"The statistics behind predict({ROW}).", {}, ROW),
    "whole_tables": ("The statistics behind a large batch or a snapshot.", {}, None),
    "by_group": (
        "The same row with sex='male', under by='sex'.",
        {"by": ("sex",)},
        ROW | {"sex": "male"},
    ),
    "words": (
        "The island read as multinomial text.",
        {"kinds": {"island": "multinomial"}},
        {"island": "Dream"},
    ),
}


class Described(Session):
    """Knows the penguins' columns and runs nothing."""

    binds = False
    tables = batches = None

    def __init__(self, dialect):
        self.dialect = dialect

    def describe(self, source):
        types = {pl.String: self.dialect.text, pl.Float64: self.dialect.double, pl.Int64: "BIGINT"}
        return [Column(name, types[type(t)], family_of(t), t) for name, t in SCHEMA.items()]


def files(dialect):
    """The text of each file of a dialect, by name."""
    table, texts = SqlTable(Described(dialect), Selection("penguins")), {}
    for name, (title, settings, row) in STATEMENTS.items():
        options = Options("species", **settings)
        layout = lay_out(table, options, row)
        query = row and encode_rows(
            in_memory_rows(row), {key: key for key in row}, layout, Notices()
        )
        request = request_for(layout, options, query)
        hints = table.plan_hints(request)
        sql = table.statement(request, table.first_methods(request), hints, table.parameters()).sql
        legend = ", ".join(f"{a} is {spec.feature.name}" for a, spec in request.features.items())
        texts[f"{name}.sql"] = f"-- {title}\n-- {legend}.\n{sql};\n"
        if dialect.name != IN_FULL:
            return texts
    return texts | {
        "view.sql": f"-- What sql('penguins') gives, with features={FEATURES}.\n{view(table)};\n"
    }


def view(table):
    options = Options("species", features=FEATURES)
    penguins = MemoryTable(
        pl.read_csv(FOLDER.parent / "examples" / "penguins.csv", null_values="NA")
    )
    layout = lay_out(table, options)
    scorer = Scorer(estimate(penguins, layout, options, request_for(layout, options)))
    matched = {name: name for name in SCHEMA}
    return view_sql(table.relation, scorer, table, table.whole, matched, OutputColumns())


if __name__ == "__main__":
    for dialect in DIALECTS:
        (FOLDER / dialect.name).mkdir(exist_ok=True)
        for name, text in files(dialect).items():
            (FOLDER / dialect.name / name).write_text(text, encoding="utf-8")
