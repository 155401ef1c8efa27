"""The chart of `drift`."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.libraries import require
from lazynb.bayes.drift.stability import SERIOUS
from lazynb.errors import LazyNBError
from lazynb.reports.charts.style import BLUE, GREY, ORANGE, distinct_names
from lazynb.reports.render import format_value

_MOST_BARS = 25
_LONGEST_BAR = 1.0  # so that one broken column does not flatten the rest


def plot_drift(drift: pl.DataFrame) -> Any:
    """An Altair chart of what `drift` returns, with a bar for each of the worst columns."""
    alt = require("altair", "plot")
    if not (isinstance(drift, pl.DataFrame) and {"column", "drift", "note"} <= {*drift.columns}):
        raise LazyNBError("plot_drift takes the frame that drift() returns.")
    worst = drift.drop_nulls("drift").head(_MOST_BARS)
    amounts = (f"{index:.2f}" if np.isfinite(index) else "" for index in worst["drift"])
    sides = [f"up to {SERIOUS}", f"over {SERIOUS}"]
    bars = pl.DataFrame(
        {
            "name": distinct_names([format_value(name) for name in worst["column"]]),
            "length": worst["drift"].clip(upper_bound=_LONGEST_BAR),
            "side": [sides[index > SERIOUS] for index in worst["drift"]],
            "text": [
                f"{a}  {note or ''}".strip() for a, note in zip(amounts, worst["note"], strict=True)
            ],
        }
    )
    x = alt.X("length:Q", title=f"population stability index (bars end at {_LONGEST_BAR:g})")
    x = x.scale(domain=[0, _LONGEST_BAR]).axis(values=[0, 0.1, SERIOUS, 0.5, 1], format=".2~f")
    base = alt.Chart(bars).encode(x=x, y=alt.Y("name:N", sort=None, title=None))
    colour = alt.Color("side:N", legend=None).scale(domain=sides, range=[BLUE, ORANGE])
    limit = alt.Chart(pl.DataFrame({"length": [SERIOUS]})).encode(x=x)
    which = f", the worst {len(worst)} of {len(drift):,}" if len(drift) > _MOST_BARS else ""
    return alt.layer(
        limit.mark_rule(color=GREY, strokeDash=[4, 4]),
        base.mark_bar().encode(color=colour),
        base.mark_text(align="left", dx=4).encode(text="text:N"),
    ).properties(title="Drift by column" + which, width=400, height=alt.Step(20))
