"""The commands that say how good the model, the labels or some new rows are."""

from typing import Annotated, Any

from typer import Option

from lazynb.cli import parsing
from lazynb.cli.app import command
from lazynb.cli.arguments import (
    Chart,
    Escape,
    Folds,
    Format,
    Input,
    Plot,
    Positive,
    Prefix,
    Test,
    Thresholds,
)
from lazynb.cli.model import Model
from lazynb.cli.printing import chart_saver, print_frame, print_report, print_rows
from lazynb.errors import LazyNBError


@command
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
    """Judge the model on rows that it has not seen."""
    save_chart = chart_saver(model, plot, test, chart)
    rows = model.rows(test, input_options) if test or input_options else None
    report = model.lazy().evaluate(
        parsing.folds(folds), test=rows, positive=positive, **input_options
    )
    save_chart(lambda: report.plot(chart))
    _print_evaluation(report, report.per_class, thresholds, form, escape)


@command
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
    save_chart = chart_saver(model, plot, chart=chart)
    report = model.lazy().backtest(every, periods, positive=positive)
    save_chart(lambda: report.plot(chart))
    _print_evaluation(report, report.periods, thresholds, form, escape)


def _print_evaluation(
    report: Any, main_table: Any, thresholds: bool, form: str, escape: bool
) -> None:
    if not thresholds:
        return print_report(report, main_table, form, escape)
    if report.positive is None:
        raise LazyNBError("Say which class the thresholds are for, with --positive.")
    return print_frame(report.thresholds, form, escape)


@command
def score(model: Model, rows: Input = None, form: Format = "table", **input_options: Any) -> None:
    """Print the accuracy on other labelled rows."""
    accuracy = model.predictor().score(model.rows(rows, input_options), **input_options)
    forms = {"table": "{}", "json": '{{"accuracy": {}}}', "csv": "accuracy\n{}"}
    print(forms[form].format(accuracy))


@command
def suspects(
    model: Model,
    n: Annotated[int, Option("--rows", "-n", metavar="N", help="How many to list.")] = 100,
    folds: Folds = "5",
    prefix: Prefix = "",
    form: Format = "table",
    escape: Escape = True,
) -> None:
    """List the rows whose labels are probably wrong."""
    rows = model.lazy().suspects(n, parsing.folds(folds), prefix=prefix)
    if form == "csv":
        return print_frame(rows, form, escape)
    return print_rows(rows, form, rows.columns[:-2])


@command
def drift(
    model: Model,
    rows: Input = None,
    form: Format = "table",
    escape: Escape = True,
    plot: Plot = None,
    **input_options: Any,
) -> None:
    """Show how far some rows have moved from the table."""
    from lazynb.reports.charts.drift import plot_drift

    save_chart = chart_saver(model, plot, rows)
    table = model.predictor().drift(model.rows(rows, input_options), **input_options)
    save_chart(lambda: plot_drift(table))
    print_frame(table, form, escape)
