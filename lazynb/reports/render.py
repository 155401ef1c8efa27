"""Tables for a terminal and for a notebook. Whatever a cell holds is shown as text."""

import html
import io
import json
import math
import shutil
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from lazynb.errors import escape_controls

_LONGEST_CELL, _MOST_HTML_ROWS = 200, 200


def format_value(value: Any, exact: bool = False) -> str:
    """A value as short, safe text. A float is rounded unless it is to be `exact`."""
    if value is None:
        return ""
    if isinstance(value, float) and not exact:
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return shortened(escape_controls(str(value)[: _LONGEST_CELL + 1]), _LONGEST_CELL)


def shortened(text: str, width: int = 40) -> str:
    """With an ellipsis in place of what does not fit."""
    return text if len(text) <= width else text[: width - 1] + "…"


def json_text(value: Any, indent: int | None = None) -> str:
    """A frame becomes a list of records."""
    return json.dumps(_strict(value), default=str, indent=indent)


def _strict(value: Any) -> Any:
    """A value that JSON can hold: keys become text, frames records, and infinity and NaN null."""
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if hasattr(value, "to_dicts"):
        return _strict(value.to_dicts())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def text_table(frame: pl.DataFrame, width: int | None = None, exact: Iterable[str] = ()) -> str:
    """Numbers are rounded for reading, except in the `exact` columns."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        side: Any = "right" if dtype.is_numeric() else "left"
        table.add_column(Text(escape_controls(name)), justify=side, overflow="fold")
    unrounded = [name in set(exact) for name in frame.columns]
    for row in frame.iter_rows():
        table.add_row(*map(Text, map(format_value, row, unrounded, strict=True)))
    # Too narrow a page would squeeze columns out of existence.
    width = max(width or shutil.get_terminal_size((120, 0)).columns, 12 * frame.width)
    page = io.StringIO()
    Console(file=page, width=width, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _html_text(text: str) -> str:
    # Notebooks typeset text between dollar signs, unless each sign is in an element of its own.
    return html.escape(text).replace("$", "<span>$</span>")


def _html_table(frame: pl.DataFrame) -> str:
    sides = ["right" if dtype.is_numeric() else "left" for dtype in frame.dtypes]

    def line(tag: str, values: Sequence[Any]) -> str:
        cells = (
            f'<{tag} style="text-align:{side};padding:2px 10px">{_html_text(text)}</{tag}>'
            for text, side in zip(map(format_value, values), sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in frame.head(_MOST_HTML_ROWS).iter_rows())
    hidden = len(frame) - _MOST_HTML_ROWS
    rest = _html_paragraph(f"and {hidden:,} more rows") if hidden > 0 else ""
    head = f"<thead>{line('th', frame.columns)}</thead>"
    return f'<table style="margin:1em 0">{head}<tbody>{body}</tbody></table>{rest}'


def _html_paragraph(text: str) -> str:
    return f"<p>{_html_text(escape_controls(text))}</p>"


class Report:
    """Shows itself from `sections`: sentences and tables."""

    def sections(self) -> list[str | pl.DataFrame]:
        """What is shown, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            escape_controls(s) if isinstance(s, str) else text_table(s) for s in self.sections()
        )

    def _repr_html_(self) -> str:
        sections = self.sections()
        parts = (_html_paragraph(s) if isinstance(s, str) else _html_table(s) for s in sections)
        return f"<div>{''.join(parts)}</div>"
