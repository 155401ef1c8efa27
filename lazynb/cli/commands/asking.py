"""The commands that ask about one row, or about the model itself."""

from lazynb.cli import parsing
from lazynb.cli.app import command
from lazynb.cli.arguments import Escape, Format, Plot, Row, Toward
from lazynb.cli.model import Model
from lazynb.cli.printing import chart_saver, print_frame, print_prediction, print_report


@command
def predict(model: Model, row: Row = None, form: Format = "table", escape: Escape = True) -> None:
    """Predict one row, with each class's probability."""
    from lazynb.predictor import label_and_probabilities

    label, chances = label_and_probabilities(model.predictor(), parsing.row(row))
    print_prediction(label, chances, form, escape)


@command
def explain(
    model: Model,
    row: Row = None,
    toward: Toward = None,
    form: Format = "table",
    escape: Escape = True,
    plot: Plot = None,
) -> None:
    """Show what each column adds to one row's prediction."""
    save_chart = chart_saver(model, plot)
    report = model.predictor().explain(parsing.row(row), toward=toward)
    save_chart(report.plot)
    print_report(report, report.table, form, escape)


@command
def describe(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Show how each column is used, and why."""
    print_frame(model.lazy().describe(), form, escape)


@command
def probabilities(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Show the prior and each conditional table, with counts."""
    print_frame(model.predictor().probabilities(), form, escape, exact=["label"])


@command
def importance(model: Model, form: Format = "table", escape: Escape = True) -> None:
    """Rank the columns by what they tell about the class."""
    print_frame(model.lazy().importance(), form, escape)
