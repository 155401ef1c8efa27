"""The command that prints the model as SQL."""

import sys
from typing import Annotated

from typer import Option

from lazynb.cli.app import command
from lazynb.cli.arguments import Prefix, Probabilities
from lazynb.cli.model import Model
from lazynb.errors import escape_controls_by_line


@command
def sql(
    model: Model,
    rows_table: Annotated[
        str,
        Option("--input-table", "--input", "--rows", metavar="NAME", help="The table to classify."),
    ],
    prefix: Prefix = "",
    probabilities: Probabilities = False,
    dbt: Annotated[bool, Option("--dbt", help="Name both tables by ref(), for dbt.")] = False,
) -> None:
    """Print one SELECT that classifies a table, for a view."""
    statement = model.lazy().sql(rows_table, prefix=prefix, probabilities=probabilities, dbt=dbt)
    print(escape_controls_by_line(statement) if sys.stdout.isatty() else statement)
