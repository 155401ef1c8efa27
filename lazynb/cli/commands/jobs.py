"""The commands that make tables and snapshots."""

import logging
import sys
from typing import Annotated, Any, Literal

from typer import Option

from lazynb.cli import parsing
from lazynb.cli.app import command
from lazynb.cli.arguments import (
    Escape,
    Folds,
    Input,
    MinProbability,
    Output,
    Prefix,
    Probabilities,
    Reasons,
    RowsFormat,
    Top,
    Toward,
)
from lazynb.cli.model import SNAPSHOT_SUFFIX, Model
from lazynb.cli.printing import log_to_stderr, print_rows
from lazynb.errors import LazyNBError, escape_controls

_STRICT_HELP = "Fail, leaving no output, on no rows or on a feature that is absent or drifted."
_SUMMARY_HELP = "Write the run's counts, warnings and drift here, as JSON."
_INTO_HELP = "Write this table of the rows' database, or else of SOURCE."
_MODE_HELP = "How to write --into: create refuses a table that exists."
Into = Annotated[str | None, Option(metavar="TABLE", help=_INTO_HELP)]
Mode = Annotated[Literal["create", "append", "replace"], Option(help=_MODE_HELP)]


def _is_shown(output: str | None, form: str | None) -> bool:
    """Whether rows are laid out for reading, rather than streamed."""
    if output not in (None, "-"):
        if form == "table":
            raise LazyNBError("--format table is for the screen. Leave it out with --output.")
        return False
    return form in ("table", "json") or (form is None and sys.stdout.isatty())


def _destination(
    output: str | None,
    form: str | None,
    escape: bool,
    into: str | None = None,
    mode: str = "create",
) -> dict[str, Any]:
    """The library's arguments for where rows go."""
    if into is not None and (output is not None or form is not None):
        raise LazyNBError("--into writes a table. Leave out --output and --format.")
    if into is not None or mode != "create":
        return {"into": into, "mode": mode}
    if _is_shown(output, form):
        return {}
    return {
        "to": output or "-",
        "format": "jsonl" if form == "json" else form,
        "escape_formulas": escape,
    }


def _report_classified(result: Any, output: str | None, form: str | None, prefix: str) -> None:
    """Print the rows; or, if they were written elsewhere, how many there were."""
    if not isinstance(result, int):
        own = result.columns[: result.columns.index(prefix + "prediction")]
        labels = [name for name in result.columns if name.startswith(prefix + "prediction")]
        print_rows(result, form, own + labels)
    elif output not in (None, "-"):
        print(f"Classified {result:,} rows into {escape_controls(str(output))}.", file=sys.stderr)


@command
def classify(
    model: Model,
    rows: Input = None,
    output: Output = None,
    into: Into = None,
    mode: Mode = "create",
    form: RowsFormat = None,
    escape: Escape = True,
    probabilities: Probabilities = False,
    min_probability: MinProbability = 0.0,
    top: Top = 1,
    reasons: Reasons = 0,
    toward: Toward = None,
    prefix: Prefix = "",
    strict: Annotated[bool, Option("--strict", help=_STRICT_HELP)] = False,
    summary: Annotated[str | None, Option(metavar="FILE", help=_SUMMARY_HELP)] = None,
    **input_options: Any,
) -> None:
    """Add a prediction to each row of a table."""
    for written in filter(None, (output, summary)) if model.is_snapshot else ():
        model.output(written, [model.source])
    result = model.predictor().classify(
        model.rows(rows, input_options),
        prefix=prefix,
        probabilities=probabilities,
        min_probability=min_probability,
        top=top,
        reasons=reasons,
        toward=toward,
        strict=strict,
        summary=summary,
        **_destination(output, form, escape, into, mode),
        **input_options,
    )
    _report_classified(result, into or output, form, prefix)


@command
def cross_classify(
    model: Model,
    folds: Folds = "5",
    output: Output = None,
    into: Into = None,
    mode: Mode = "create",
    form: RowsFormat = None,
    escape: Escape = True,
    probabilities: Probabilities = False,
    min_probability: MinProbability = 0.0,
    top: Top = 1,
    reasons: Reasons = 0,
    toward: Toward = None,
    prefix: Prefix = "",
) -> None:
    """Classify the labelled rows, each by a model that has not seen it."""
    result = model.lazy().cross_classify(
        parsing.folds(folds),
        prefix=prefix,
        probabilities=probabilities,
        min_probability=min_probability,
        top=top,
        reasons=reasons,
        toward=toward,
        **_destination(output, form, escape, into, mode),
    )
    _report_classified(result, into or output, form, prefix)


@command
def fill(
    model: Model,
    output: Output = None,
    form: RowsFormat = None,
    escape: Escape = True,
    min_probability: MinProbability = 0.0,
) -> None:
    """Copy the table with its missing labels predicted."""
    log_to_stderr(logging.INFO)  # at which the library reports how many labels it filled
    destination = _destination(output, form, escape)
    table = model.lazy().fill(min_probability, **destination)
    if not destination:
        print_rows(table, form, table.columns)


@command
def snapshot(
    model: Model,
    output: Annotated[str, Option("--output", "-o", metavar="FILE.lnb", help="Where to save it.")],
    add: Annotated[list[str] | None, Option(metavar="ROWS", help="Learn these rows too.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="ROWS", help="Forget these rows.")] = None,
) -> None:
    """Save the model as look-up tables, or update saved ones."""
    if not output.lower().endswith(SNAPSHOT_SUFFIX):
        raise LazyNBError(f"End the name in {SNAPSHOT_SUFFIX}, by which commands know a snapshot.")
    tables = [] if model.is_snapshot else [model.source]
    model.output(output, [*tables, *(add or []), *(remove or [])])
    taken = model.saved() if model.is_snapshot else model.lazy().snapshot()
    for rows in add or []:
        taken = taken.add(model.readable(rows))
    for rows in remove or []:
        taken = taken.remove(model.readable(rows))
    taken.save(output)
    print(escape_controls(f"Saved {taken!r} as {output}."), file=sys.stderr)
