"""One command for each method of the library."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from lazynb.cli.flags import (
    SNAPSHOT_SUFFIX,
    Model,
    refuse_replacing,
    separator_named,
    split_names,
    with_model,
)
from lazynb.errors import LazyNBError, escape_controls, escape_controls_by_line, short_repr

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class Form(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


class RowsForm(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"
    arrow = "arrow"
    xlsx = "xlsx"


Row = Annotated[
    list[str] | None,
    Argument(
        metavar="[NAME=VALUE]...", help="The row. Leave out what is unknown.", show_default=False
    ),
]
Format = Annotated[Form, Option("--format", "-f", help="How to print the result.")]
Escape = Annotated[
    bool,
    Option(
        "--escape-formulas/--no-escape-formulas",
        help="In CSV, put an apostrophe before text that a spreadsheet would run.",
    ),
]
Plot = Annotated[
    Path | None, Option(metavar="FILE", help="Save a chart as .png, .svg, .pdf or .html.")
]
Prefix = Annotated[str, Option(metavar="TEXT", help="Goes before the names of the new columns.")]
Least = Annotated[
    float, Option(metavar="P", help="Leave a prediction empty below this probability.")
]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .jsonl, .parquet, .arrow or .xlsx file; else standard output.",
    ),
]
RowsFormat = Annotated[
    RowsForm | None,
    Option(
        "--format",
        "-f",
        help="By default the output's extension; else a table on a terminal, CSV in a pipe.",
    ),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lazynb {version('lazynb')}")
        raise Exit


@app.callback()
def lazynb(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Naive Bayes on a table as it is now, with no training step.

    \b
    Example:
      lazynb predict penguins.csv --target species island=Biscoe body_mass_g=5000
    """


def _row(pairs: list[str] | None) -> dict[str, str | None]:
    row: dict[str, str | None] = {}
    for pair in pairs or []:
        name, is_pair, value = pair.partition("=")
        if not is_pair:
            raise LazyNBError(
                f"Write each value as NAME=VALUE, not {short_repr(pair)}. If SOURCE is a "
                "glob, put it in quotes."
            )
        if name in row:
            raise LazyNBError(f"{short_repr(name)} is given twice.")
        row[name] = value or None
    return row


def _print(frame: Any, form: str, escape: bool, exact: list[str] | None = None) -> None:
    from lazynb.cli.printing import print_frame

    print_frame(frame, form, exact, escape)


def _print_rows(rows: Any, form: RowsForm | None, exact: list[str]) -> None:
    from lazynb.cli.printing import print_rows_as_json

    if form == RowsForm.json:
        print_rows_as_json(rows)
    else:
        _print(rows, "table", False, exact)


def _print_json(value: Any) -> None:
    from lazynb.cli.printing import print_json

    print_json(value)


def _show(report: Any, main_table: Any, form: Form, escape: bool, plot: Path | None) -> None:
    if plot is not None:
        from lazynb.reports.charts import save

        save(report.plot(), plot)
    if form == Form.json:
        _print_json(vars(report))
    elif form == Form.csv:
        _print(main_table, form, escape)
    else:
        print(report)


@app.command()
@with_model
def predict(
    model: Model, row: Row = None, form: Format = Form.table, escape: Escape = True
) -> None:
    """Predict one row, with each class's probability."""
    import polars as pl

    from lazynb.predictor import decision

    label, chances = decision(model.predictor(), _row(row))
    if form == Form.json:
        return _print_json({"prediction": label, "probabilities": chances})
    frame = pl.DataFrame(
        {"label": list(chances), "probability": pl.Series(chances.values(), dtype=pl.Float64)}
    )
    frame = frame.sort("probability", descending=True, maintain_order=True)
    if form == Form.csv:
        return _print(frame.with_columns(predicted=pl.col("label").eq_missing(label)), form, escape)
    print(f"Prediction: {'none' if label is None else escape_controls(str(label))}\n")
    return _print(frame, form, escape, exact=["label"])


def _is_shown(output: str | None, form: RowsForm | None) -> bool:
    """Whether rows are laid out for reading, rather than streamed."""
    if output not in (None, "-"):
        if form == RowsForm.table:
            raise LazyNBError("--format table is for the screen. Leave it out with --output.")
        return False
    return form in (RowsForm.table, RowsForm.json) or (form is None and sys.stdout.isatty())


def _written_as(form: RowsForm | None) -> str | None:
    return form and ("jsonl" if form == RowsForm.json else form.value)


@app.command()
@with_model
def classify(
    model: Model,
    rows: Annotated[
        str | None,
        Option(
            "--input",
            "-i",
            metavar="ROWS",
            help="A file, glob or database, or - for standard input.",
        ),
    ] = None,
    output: Output = None,
    form: RowsFormat = None,
    escape: Escape = True,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add p_LABEL for each class.")
    ] = False,
    min_probability: Least = 0.0,
    prefix: Prefix = "",
    input_table: Annotated[
        str | None, Option(metavar="NAME", help="The rows' table, in --input or else in SOURCE.")
    ] = None,
    input_query: Annotated[str | None, Option(metavar="SQL", help="A SELECT of the rows.")] = None,
    input_encoding: Annotated[str | None, Option(metavar="NAME", help="If not --encoding.")] = None,
    input_separator: Annotated[
        str | None, Option(metavar="CHAR", help="If not --separator.")
    ] = None,
    input_decimal: Annotated[str | None, Option(metavar=".|,", help="If not --decimal.")] = None,
    input_header: Annotated[
        list[str] | None, Option(metavar="A,B", help="If not --header.")
    ] = None,
    input_no_header: Annotated[
        bool, Option("--input-no-header", help="The rows have none.")
    ] = False,
    input_missing: Annotated[
        list[str] | None, Option(metavar="A,B", help="If not --missing.")
    ] = None,
) -> None:
    """Add a prediction to each row of a table."""
    if rows is None and input_table is None and input_query is None:
        raise LazyNBError("Say which rows to classify, with --input or --input-table.")
    if rows == "-" == model.source:
        raise LazyNBError("Standard input can be SOURCE or --input, not both.")
    is_shown = _is_shown(output, form)
    if model.is_snapshot and output is not None:
        refuse_replacing(Path(output), [model.source])
    result = model.predictor().classify(
        model.readable(rows or model.source),
        prefix=prefix,
        probabilities=probabilities,
        min_probability=min_probability,
        to=None if is_shown else output or "-",
        format=None if is_shown else _written_as(form),
        escape_formulas=escape,
        table=input_table,
        query=input_query,
        encoding=input_encoding,
        separator=separator_named(input_separator),
        decimal=input_decimal,
        header=split_names(input_header) if input_header else False if input_no_header else None,
        missing=split_names(input_missing) if input_missing else None,
    )
    if is_shown:
        _print_rows(result, form, result.columns[: result.columns.index(prefix + "probability")])
    elif output not in (None, "-"):
        print(f"Classified {result:,} rows into {escape_controls(str(output))}.", file=sys.stderr)


@app.command()
@with_model
def fill(
    model: Model,
    output: Output = None,
    form: RowsFormat = None,
    escape: Escape = True,
    min_probability: Least = 0.0,
) -> None:
    """Copy the table with its missing labels predicted."""
    import logging

    # The library reports how many labels it filled at this level.
    log = logging.getLogger("lazynb")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    if _is_shown(output, form):
        table = model.lazy().fill(min_probability)
        _print_rows(table, form, table.columns)
    else:
        model.lazy().fill(
            min_probability, to=output or "-", format=_written_as(form), escape_formulas=escape
        )


@app.command()
@with_model
def describe(model: Model, form: Format = Form.table, escape: Escape = True) -> None:
    """Show how each column is used, and why."""
    _print(model.lazy().describe(), form, escape)


@app.command()
@with_model
def probabilities(model: Model, form: Format = Form.table, escape: Escape = True) -> None:
    """Show the prior and each conditional table, with counts."""
    _print(model.predictor().probabilities(), form, escape, exact=["label"])


@app.command()
@with_model
def explain(
    model: Model,
    row: Row = None,
    form: Format = Form.table,
    escape: Escape = True,
    plot: Plot = None,
) -> None:
    """Show what each column adds to one row's prediction."""
    refuse_replacing(plot, [model.source])
    found = model.predictor().explain(_row(row))
    _show(found, found.table, form, escape, plot)


@app.command()
@with_model
def evaluate(
    model: Model,
    folds: Annotated[str, Option(metavar="N|loo|COLUMN", help="How to hold rows out.")] = "5",
    form: Format = Form.table,
    escape: Escape = True,
    plot: Plot = None,
) -> None:
    """Cross-validate the model against a baseline."""
    refuse_replacing(plot, [model.source])
    found = model.lazy().evaluate(int(folds) if folds.removeprefix("-").isdecimal() else folds)
    _show(found, found.per_class, form, escape, plot)


@app.command()
@with_model
def score(
    model: Model,
    rows: Annotated[
        str, Option("--input", "-i", metavar="ROWS", help="Labelled rows, or - for standard input.")
    ],
) -> None:
    """Print the accuracy on other labelled rows."""
    print(model.predictor().score(model.readable(rows)))


@app.command()
@with_model
def importance(model: Model, form: Format = Form.table, escape: Escape = True) -> None:
    """Rank the columns by what they tell about the class."""
    _print(model.lazy().importance(), form, escape)


@app.command()
@with_model
def sql(
    model: Model,
    rows_table: Annotated[
        str,
        Option("--input-table", "--input", "--rows", metavar="NAME", help="The table to classify."),
    ],
    prefix: Prefix = "",
) -> None:
    """Print one SELECT that classifies a table, for a view."""
    statement = model.lazy().sql(rows_table, prefix=prefix)
    print(escape_controls_by_line(statement) if sys.stdout.isatty() else statement)


@app.command()
@with_model
def snapshot(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.lnb", help="Where to save it.")],
    add: Annotated[list[str] | None, Option(metavar="ROWS", help="Learn these rows too.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="ROWS", help="Forget these rows.")] = None,
) -> None:
    """Save the model as look-up tables, or update saved ones."""
    if output.suffix.lower() != SNAPSHOT_SUFFIX:
        raise LazyNBError(f"End the name in {SNAPSHOT_SUFFIX}, by which commands know a snapshot.")
    tables = [] if model.is_snapshot else [model.source]
    refuse_replacing(output, [*tables, *(add or []), *(remove or [])])
    taken = model.saved() if model.is_snapshot else model.lazy().snapshot()
    for rows in add or []:
        taken = taken.add(model.readable(rows))
    for rows in remove or []:
        taken = taken.remove(model.readable(rows))
    taken.save(output)
    print(
        f"Saved {escape_controls(repr(taken))} as {escape_controls(str(output))}.", file=sys.stderr
    )
