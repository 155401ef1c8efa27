"""Shows results, for people or for programs: on standard output, in the log or as a chart."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from lazynb.cli.model import Model
from lazynb.errors import LazyNBError, escape_controls, escape_controls_by_line

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS_SHOWN = 2_000
_WIDTH_IN_A_PIPE = 400


def _print_json(value: Any) -> None:
    from lazynb.reports.render import json_text

    print(json_text(value))


def print_frame(
    frame: pl.DataFrame, form: str, escape_formulas: bool, exact: Iterable[str] = ()
) -> None:
    """Print in a --format. A table rounds its numbers, except in the `exact` columns."""
    from lazynb.reports.render import text_table
    from lazynb.sinks.output import Output

    if form == "json":
        _print_json(frame)
    elif form == "csv":
        Output.at("-", "csv", escape_formulas).write(iter([frame]))
    else:
        page = None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
        print(text_table(frame.head(MOST_ROWS_SHOWN), page, exact))
        if (rest := len(frame) - MOST_ROWS_SHOWN) > 0:
            print(f"{rest:,} more rows are not shown; --format csv gives all.", file=sys.stderr)


def print_rows(rows: pl.DataFrame, form: str | None, exact: Iterable[str]) -> None:
    """Print the user's own rows: as a table, or as JSON that keeps every value exact."""
    from lazynb.sinks.json_lines import json_records

    if form != "json":
        return print_frame(rows, "table", False, exact)
    text = f"[{', '.join(json_records(rows))}]"
    return print(re.sub("[^ -~]+", lambda match: json.dumps(match[0])[1:-1], text))


def print_prediction(label: Any, chances: dict[Any, Any], form: str, escape_formulas: bool) -> None:
    """One row's label, and the classes from the likeliest down."""
    import polars as pl

    if form == "json":
        return _print_json({"prediction": label, "probabilities": chances})
    probability = pl.Series(chances.values(), dtype=pl.Float64)
    frame = pl.DataFrame({"label": list(chances), "probability": probability})
    frame = frame.sort("probability", descending=True, maintain_order=True)
    if form == "csv":
        frame = frame.with_columns(predicted=pl.col("label").eq_missing(label))
    else:
        print(f"Prediction: {'none' if label is None else escape_controls(str(label))}\n")
    return print_frame(frame, form, escape_formulas, exact=["label"])


def print_report(report: Any, main_table: pl.DataFrame, form: str, escape_formulas: bool) -> None:
    """Print an explanation or an evaluation. CSV has room only for its main table."""
    if form == "json":
        _print_json({name: part for name, part in vars(report).items() if name[0] != "_"})
    elif form == "csv":
        print_frame(main_table, form, escape_formulas)
    else:
        print(report)


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_controls_by_line(record.getMessage())


def log_to_stderr(level: int) -> None:
    """Show the library's log from this level up, unless it is shown already."""
    log, handler = logging.getLogger("lazynb"), logging.StreamHandler()
    if not log.handlers:
        handler.setFormatter(_EscapingFormatter())
        log.addHandler(handler)
        log.setLevel(level)


def chart_saver(
    model: Model, plot: str | None, rows: str | None = None, chart: str | None = None
) -> Callable[[Callable[[], Any]], None]:
    """A function that saves a chart to --plot, or does nothing without that flag.

    It is made before the work starts, so that a wrong path is refused at once.
    """
    if plot is None:
        if chart is not None:
            raise LazyNBError("Say where to save the chart, with --plot FILE.")
        return lambda draw: None
    from lazynb.reports.charts.saving import save

    path = model.output(plot, [model.source, rows or "-"])
    return lambda draw: save(draw(), path)
