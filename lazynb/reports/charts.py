"""Altair charts. Users' text reaches them only as data and titles, never as a field name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.libraries import require
from lazynb.errors import LazyNBError, short_repr
from lazynb.sinks.atomic import atomically

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#4a5568"
_MOST_BARS, _MOST_CLASSES = 14, 20
_DARK_SHARE = 0.6  # a cell of the matrix above this needs white text


def _short(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _distinct(names: Sequence[str], width: int = 40) -> list[str]:
    """Shortened, and still different from each other, since an axis merges equal names."""
    distinct: dict[str, None] = {}
    for name in (_short(name, width) for name in names):
        while name in distinct:
            name += " "
        distinct[name] = None
    return list(distinct)


def waterfall(steps: list[tuple[str, float]], winner: str, rival: str, title: str) -> Any:
    """`steps` are the prior's and then each column's log odds for the winner."""
    alt = require("altair", "plot")
    prior, *columns = steps
    columns.sort(key=lambda step: -abs(step[1]))
    if len(rest := columns[_MOST_BARS:]) > 1:
        columns[_MOST_BARS:] = [(f"{len(rest)} other columns", sum(odds for _, odds in rest))]
    names, odds = zip(prior, *columns, strict=True)
    # A zero count under alpha=0 is infinite evidence; it is drawn as the longest bar.
    longest = 1.5 * max([abs(step) for step in odds if np.isfinite(step)] + [1.0])
    ends = np.cumsum(np.clip(odds, -longest, longest)).tolist()
    sides = [f"for {_short(winner)}", f"for {_short(rival)} ", "total"]
    starts, ends = [0.0, *ends[:-1], 0.0], [*ends, ends[-1]]
    bars = pl.DataFrame(
        {
            "step": _distinct([*names, "total"], 70),  # room for three conditions
            "start": starts,
            "end": ends,
            "right": np.maximum(starts, ends),
            "side": [*(sides[int(step < 0)] for step in odds), sides[2]],
            "amount": [f"{step:+.2f}" for step in (*odds, sum(odds))],
        }
    )
    base = alt.Chart(bars).encode(y=alt.Y("step:N", sort=None, title=None).axis(labelLimit=440))
    colour = alt.Color("side:N", title=None).scale(domain=sides, range=[BLUE, ORANGE, GREY])
    axis = f"log odds of {_short(winner)} against {_short(rival)}"
    return alt.layer(
        base.mark_bar().encode(
            x=alt.X("start:Q", title=axis).axis(tickCount=8),
            x2="end:Q",
            color=colour.legend(orient="bottom"),
        ),
        base.mark_text(align="left", dx=4).encode(x="right:Q", text="amount:N"),
        alt.Chart(pl.DataFrame({"zero": [0.0]})).mark_rule(color=GREY).encode(x="zero:Q"),
    ).properties(title=_short(title, 90), width=460, height=alt.Step(26))


def confusion_and_reliability(labels: list[str], confusion: Floats, bands: pl.DataFrame) -> Any:
    """The confusion matrix of the largest classes, beside the reliability curve."""
    alt = require("altair", "plot")
    largest = np.sort(np.argsort(-confusion.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    names, counts = _distinct([labels[i] for i in largest]), confusion[np.ix_(largest, largest)]
    cells = pl.DataFrame(
        {
            "actual": np.repeat(names, len(names)),
            "predicted": np.tile(names, len(names)),
            "rows": counts.ravel(),
            "share": (counts / np.maximum(confusion.sum(axis=1)[largest, None], 1e-300)).ravel(),
        }
    )
    axes = alt.X("predicted:N", sort=None), alt.Y("actual:N", sort=None)
    base = alt.Chart(cells).encode(*axes)
    shade = alt.Color("share:Q", legend=None).scale(
        domain=[0, 1], range=["#ffffff", BLUE], interpolate="rgb"
    )
    is_dark = alt.when(alt.datum.share > _DARK_SHARE)
    ink = is_dark.then(alt.value("white")).otherwise(alt.value("black"))
    side = max(280, 26 * len(names))
    which = f", the {len(names)} largest classes" if len(names) < len(labels) else ""
    matrix = alt.layer(
        base.mark_rect().encode(color=shade),
        base.mark_text().encode(text=alt.Text("rows:Q", format=",.0f"), color=ink),
    ).properties(title="Confusion" + which, width=side, height=side)

    x = alt.X("confidence:Q", title="probability given to the prediction").scale(domain=[0, 1])
    y = alt.Y("accuracy:Q", title="share that were right").scale(domain=[0, 1])
    ideal = alt.Chart(pl.DataFrame({"confidence": [0.0, 1.0], "accuracy": [0.0, 1.0]}))
    measured = alt.Chart(bands).encode(x=x, y=y)
    curve = alt.layer(
        ideal.mark_line(color=ORANGE, strokeDash=[4, 4]).encode(x=x, y=y),
        measured.mark_line(color=BLUE),
        measured.mark_circle(color=BLUE, opacity=1).encode(
            size=alt.Size("rows:Q").scale(range=[20, 300])
        ),
    ).properties(title="Reliability: below the dashes is over-confident", width=280, height=280)
    return alt.hconcat(matrix, curve).resolve_scale(color="independent", size="independent")


def save(chart: Any, path: Path) -> None:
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
