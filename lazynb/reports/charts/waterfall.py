"""The chart of an explanation."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.libraries import require
from lazynb.reports.charts.style import BLUE, GREY, ORANGE, distinct_names
from lazynb.reports.render import shortened

_MOST_BARS = 14
_NEGLIGIBLE = 0.05  # of the longest bar


def waterfall(steps: list[tuple[str, float]], winner: str, rival: str, title: str) -> Any:
    """`steps` are the prior's and then each term's log odds for the winner."""
    alt = require("altair", "plot")
    prior, *columns = steps
    columns.sort(key=lambda step: -abs(step[1]))
    sizes = [abs(odds) for _, odds in columns]
    least = _NEGLIGIBLE * max(filter(np.isfinite, sizes), default=0)
    kept = min(sum(size > least for size in sizes), _MOST_BARS)
    if len(rest := columns[kept:]) > 1:
        columns[kept:] = [(f"{len(rest)} smaller terms", sum(odds for _, odds in rest))]
    names, odds = zip(prior, *columns, strict=True)
    # A zero count under alpha=0 is infinite evidence; it is drawn as the longest bar.
    longest = 1.5 * max([abs(step) for step in odds if np.isfinite(step)] + [1.0])
    ends = np.cumsum(np.clip(odds, -longest, longest)).tolist()
    sides = [f"for {shortened(winner)}", f"for {shortened(rival)} ", "total"]
    starts, ends = [0.0, *ends[:-1], 0.0], [*ends, ends[-1]]
    bars = pl.DataFrame(
        {
            "step": distinct_names([*names, "total"], 70),  # room for three conditions
            "start": starts,
            "end": ends,
            "right": np.maximum(starts, ends),
            "side": [*(sides[int(step < 0)] for step in odds), sides[2]],
            "amount": [f"{step:+.2f}" for step in (*odds, sum(odds))],
        }
    )
    base = alt.Chart(bars).encode(y=alt.Y("step:N", sort=None, title=None).axis(labelLimit=440))
    colour = alt.Color("side:N", title=None).scale(domain=sides, range=[BLUE, ORANGE, GREY])
    axis = f"log odds of {shortened(winner)} against {shortened(rival)}"
    return alt.layer(
        base.mark_bar().encode(
            x=alt.X("start:Q", title=axis).axis(tickCount=8),
            x2="end:Q",
            color=colour.legend(orient="bottom"),
        ),
        base.mark_text(align="left", dx=4).encode(x="right:Q", text="amount:N"),
        alt.Chart(pl.DataFrame({"zero": [0.0]})).mark_rule(color=GREY).encode(x="zero:Q"),
    ).properties(title=shortened(title, 90), width=460, height=alt.Step(26))
