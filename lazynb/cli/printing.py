"""Prints results on standard output, for people or for programs."""

import json
import math
import sys
from typing import Any

import polars as pl

from lazynb.errors import inert
from lazynb.reports.render import text_table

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


def print_frame(frame: pl.DataFrame, form: str, exact: list[str] | None = None) -> None:
    if form == "json":
        print_json(frame)
    elif form == "csv" and sys.stdout.isatty():
        print("\n".join(map(inert, frame.write_csv().splitlines())))
    elif form == "csv":
        sys.stdout.flush()
        sys.stdout.buffer.write(frame.write_csv().encode())
    else:
        page = None if sys.stdout.isatty() else 400
        print(text_table(frame.head(MOST_ROWS_SHOWN), page, exact or []))
        if (rest := len(frame) - MOST_ROWS_SHOWN) > 0:
            print(f"{rest:,} more rows are not shown; --format csv gives all.", file=sys.stderr)
