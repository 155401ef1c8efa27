"""One command for each method of the library."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from lazynb.cli.flags import SNAPSHOT_SUFFIX, Model, log_to_stderr, refuse_replacing, with_model
from lazynb.cli.printing import print_frame, print_prediction, print_report, print_rows
from lazynb.errors import LazyNBError, escape_controls, escape_controls_by_line, short_repr

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_ROW_HELP = "The row. Leave out what is unknown."
_FORMAT_HELP = "By default the output's extension; else a table on a terminal, CSV in a pipe."
_ESCAPE_HELP = "In CSV, put an apostrophe before text that a spreadsheet would run."
_OUTPUT_HELP = "A .csv, .tsv, .jsonl, .parquet, .arrow or .xlsx file; else standard output."
_INPUT_HELP = "A file, glob or database, or - for standard input."
_TEST_HELP = "Labelled rows to judge it on, in place of folds."
_CHART_HELP = "Which to --plot: roc, precision_recall, gains, confusion or reliability."
_RowsFormat = Literal["table", "json", "csv", "jsonl", "parquet", "arrow", "xlsx"]

Row = Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help=_ROW_HELP)]
Format = Annotated[Literal["table", "json", "csv"], Option("--format", "-f", help="How to print.")]
RowsFormat = Annotated[_RowsFormat | None, Option("--format", "-f", help=_FORMAT_HELP)]
Escape = Annotated[bool, Option("--escape-formulas/--no-escape-formulas", help=_ESCAPE_HELP)]
Plot = Annotated[Path | None, Option(metavar="FILE", help="A chart: .png, .svg, .pdf or .html.")]
Chart = Annotated[str | None, Option(metavar="NAME", help=_CHART_HELP)]
Folds = Annotated[str, Option(metavar="N|loo|COLUMN", help="How to hold rows out.")]
Test = Annotated[str | None, Option("--test", "--input", "-i", metavar="ROWS", help=_TEST_HELP)]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The class of interest.")]
Thresholds = Annotated[bool, Option("--thresholds", help="Print only the table of thresholds.")]
Prefix = Annotated[str, Option(metavar="TEXT", help="Goes before the names of the new columns.")]
MinProbability = Annotated[float, Option(metavar="P", help="Leave less likely predictions empty.")]
Input = Annotated[str | None, Option("--input", "-i", metavar="ROWS", help=_INPUT_HELP)]
Output = Annotated[str | None, Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)]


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


def _command(function: Callable[..., None]) -> object:
    return app.command()(with_model(function))


def _folds(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def _check_plot(path: Path | None, read: list[str | None], chart: str | None = None) -> None:
    if chart is not None and path is None:
        raise LazyNBError("Say where to save the chart, with --plot FILE.")
    refuse_replacing(path, [location for location in read if location])


def _save_chart(draw: Callable[[], Any], path: Path | None) -> None:
    if path is not None:
        from lazynb.reports.charts.saving import save

        save(draw(), path)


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


@_command
def predict(model: Model, row: Row = None, form: Format = "table", escape: Escape = True) -> None:
    """Predict one row, with each class's probability."""
    from lazynb.predictor import decision

    print_prediction(*decision(model.predictor(), _row(row)), form, escape)


def _is_shown(output: str | None, form: str | None) -> bool:
    """Whether rows are laid out for reading, rather than streamed."""
    if output not in (None, "-"):
        if form == "table":
            raise LazyNBError("--format table is for the screen. Leave it out with --output.")
        return False
    return form in ("table", "json") or (form is None and sys.stdout.isatty())


def _written_as(form: str | None) -> str | None:
    return "jsonl" if form == "json" else form


@_command
def classify(
    model: Model,
    rows: Input = None,
    output: Output = None,
    form: RowsFormat = None,
    escape: Escape = True,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each p_LABEL.")] = False,
    min_probability: MinProbability = 0.0,
    prefix: Prefix = "",
    **input_options: Any,
) -> None:
    """Add a prediction to each row of a table."""
    is_shown = _is_shown(output, form)
    if model.is_snapshot and output is not None:
        refuse_replacing(Path(output), [model.source])
    result = model.predictor().classify(
        model.rows(rows, input_options),
        prefix=prefix,
        probabilities=probabilities,
        min_probability=min_probability,
        to=None if is_shown else output or "-",
        format=None if is_shown else _written_as(form),
        escape_formulas=escape,
        **input_options,
    )
    if is_shown:
        print_rows(result, form, result.columns[: result.columns.index(prefix + "probability")])
    elif output not in (None, "-"):
        print(f"Classified {result:,} rows into {escape_controls(str(output))}.", file=sys.stderr)


@_command
def fill(
    model: Model,
    output: Output = None,
    form: RowsFormat = None,
    escape: Escape = True,
    min_probability: MinProbability = 0.0,
) -> None:
    """Copy the table with its missing labels predicted."""
    log_to_stderr(logging.INFO)  # at which the library reports how many labels it filled
    if _is_shown(output, form):
        table = model.lazy().fill(min_probability)
        print_rows(table, form, table.columns)
    else:
        model.lazy().fill(
            min_probability, to=output or "-", format=_written_as(form), escape_formulas=escape
        )


@_command
def describe(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Show how each column is used, and why."""
    print_frame(model.lazy().describe(), form, escape)


@_command
def probabilities(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Show the prior and each conditional table, with counts."""
    print_frame(model.predictor().probabilities(), form, escape, exact=["label"])


@_command
def explain(
    model: Model, row: Row = None, form: Format = "table", escape: Escape = True, plot: Plot = None
) -> None:
    """Show what each column adds to one row's prediction."""
    _check_plot(plot, [model.source])
    report = model.predictor().explain(_row(row))
    _save_chart(report.plot, plot)
    print_report(report, report.table, form, escape)


@_command
def evaluate(
    model: Model,
    folds: Folds = "5",
    test: Test = None,
    positive: Positive = None,
    thresholds: Thresholds = False,
    form: Format = "table",
    escape: Escape = True,
    plot: Plot = None,
    chart: Chart = None,
    **input_options: Any,
) -> None:
    """Judge the model on rows that it has not seen, against a baseline."""
    _check_plot(plot, [model.source, test], chart)
    rows = model.rows(test, input_options) if test or input_options else None
    report = model.lazy().evaluate(_folds(folds), test=rows, positive=positive, **input_options)
    _save_chart(lambda: report.plot(chart), plot)
    _print_evaluation(report, report.per_class, thresholds, form, escape)


@_command
def backtest(
    model: Model,
    every: Annotated[str, Option(metavar="AGE", help="The length of a period, as 7d or 1mo.")],
    periods: Annotated[int, Option(metavar="N", help="How many, back from the newest row.")] = 10,
    positive: Positive = None,
    thresholds: Thresholds = False,
    form: Format = "table",
    escape: Escape = True,
    plot: Plot = None,
    chart: Chart = None,
) -> None:
    """Judge the model period by period, knowing only the past."""
    _check_plot(plot, [model.source], chart)
    report = model.lazy().backtest(every, periods, positive=positive)
    _save_chart(lambda: report.plot(chart), plot)
    _print_evaluation(report, report.periods, thresholds, form, escape)


def _print_evaluation(
    report: Any, main_table: Any, thresholds: bool, form: str, escape: bool
) -> None:
    if not thresholds:
        return print_report(report, main_table, form, escape)
    if report.positive is None:
        raise LazyNBError("Say which class the thresholds are for, with --positive.")
    return print_frame(report.thresholds, form, escape)


@_command
def score(model: Model, rows: Input = None, form: Format = "table", **input_options: Any) -> None:
    """Print the accuracy on other labelled rows."""
    accuracy = model.predictor().score(model.rows(rows, input_options), **input_options)
    forms = {"table": "{}", "json": '{{"accuracy": {}}}', "csv": "accuracy\n{}"}
    print(forms[form].format(accuracy))


@_command
def importance(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Rank the columns by what they tell about the class."""
    print_frame(model.lazy().importance(), form, escape)


@_command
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


@_command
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
    print(escape_controls(f"Saved {taken!r} as {output}."), file=sys.stderr)
