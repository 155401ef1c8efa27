"""Writes a chart to a file."""

from pathlib import Path
from typing import Any

from lazynb.base.libraries import require
from lazynb.base.remote.path import RemotePath
from lazynb.errors import LazyNBError, short_repr
from lazynb.sinks.atomic import atomically


def save(chart: Any, path: Path | RemotePath) -> None:
    """Write a chart in the format that the extension names."""
    convert, kind = require("vl_convert", "plot"), path.suffix.lower()
    makers = {
        ".png": lambda spec: convert.vegalite_to_png(spec, scale=2),
        ".svg": lambda spec: convert.vegalite_to_svg(spec).encode(),
        ".pdf": convert.vegalite_to_pdf,
        # A drawing rather than a script, so that the page needs no network and runs nothing.
        ".html": lambda spec: (
            f'<!DOCTYPE html><meta charset="utf-8">{convert.vegalite_to_svg(spec)}'.encode()
        ),
    }
    if kind not in makers:
        raise LazyNBError(f"Save the chart as {', '.join(makers)}, not {short_repr(path.name)}.")
    picture = makers[kind](chart.to_dict())
    with atomically(path) as file:
        file.write(picture)
