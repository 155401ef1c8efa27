"""Prints results on standard output, for people or for programs."""

import json
import math
import re
import sys
from typing import Any

import polars as pl

from lazynb.reports.render import text_table
from lazynb.sinks.json_lines import json_records
from lazynb.sinks.output import Output

MOST_ROWS_SHOWN = 2_000


def _strict(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, pl.DataFrame):
        return _strict(value.to_dicts())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    print(json.dumps(_strict(value), default=str))


def print_rows_as_json(rows: pl.DataFrame) -> None:
    """An array of the records that JSON Lines would hold, so that every value is exact."""
    text = f"[{', '.join(json_records(rows))}]"
    print(re.sub("[^ -~]+", lambda found: json.dumps(found[0])[1:-1], text))


def print_frame(
    frame: pl.DataFrame, form: str, exact: list[str] | None, escape_formulas: bool
) -> None:
    if form == "json":
        print_json(frame)
    elif form == "csv":
        Output.at("-", "csv", escape_formulas).write(iter([frame]))
    else:
        page = None if sys.stdout.isatty() else 400
        print(text_table(frame.head(MOST_ROWS_SHOWN), page, exact or []))
        if (rest := len(frame) - MOST_ROWS_SHOWN) > 0:
            print(f"{rest:,} more rows are not shown; --format csv gives all.", file=sys.stderr)
