"""The charts of an evaluation and of a backtest."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.libraries import require
from lazynb.reports.charts.style import BLUE, GREY, ORANGE, distinct_names

_SIDE = 280
_MOST_CLASSES = 20
_DARK_SHARE = 0.6  # a cell of the matrix above this needs white text
_AXES = {
    "recall": "recall: share of the class that is flagged",
    "precision": "precision: share of flagged rows that are right",
    "false_positive_rate": "share of the other rows that are flagged",
    "flagged": "share of all rows that are flagged, likeliest first",
    "confidence": "probability given to the prediction",
    "accuracy": "share that were right",
}


def overview(charts: list[Any]) -> Any:
    """Two charts to a row."""
    alt = require("altair", "plot")
    return alt.concat(*charts, columns=2).resolve_scale(color="independent", size="independent")


def roc(labels: list[str], curves: pl.DataFrame, auc: float | None) -> Any:
    """`curves` holds the points of each `label`, which is a position among the labels."""
    title = f"ROC: {_mean(curves)}AUC {auc:.3f}"
    return _curves(labels, _from_zero(curves), "false_positive_rate", "recall", (0, 1), title)


def precision_recall(
    labels: list[str], curves: pl.DataFrame, average: float | None, share: float
) -> Any:
    """`share` is the precision of flagging rows by chance."""
    title = f"Precision and recall: {_mean(curves)}average precision {average:.3f}"
    start = curves.unique("label", keep="first").with_columns(recall=0.0)
    points = pl.concat([start, curves])
    return _curves(labels, points, "recall", "precision", (share, share), title, "step-before")


def gains(labels: list[str], curves: pl.DataFrame) -> Any:
    """How much of a class is found by going down the rows from the likeliest."""
    return _curves(labels, _from_zero(curves), "flagged", "recall", (0, 1), "Gains")


def _mean(curves: pl.DataFrame) -> str:
    return "mean " if curves["label"].n_unique() > 1 else ""


def _from_zero(curves: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([curves.unique("label").with_columns(pl.exclude("label") * 0), curves])


def _shares(alt: Any, x: str, y: str) -> dict[str, Any]:
    """Two axes from 0 to 100%."""
    axes = {"x": alt.X(f"{x}:Q", title=_AXES[x]), "y": alt.Y(f"{y}:Q", title=_AXES[y])}
    return {
        name: axis.scale(domain=[0, 1]).axis(format="%", tickCount=5) for name, axis in axes.items()
    }


def _dashes(alt: Any, x: str, y: str, ends: tuple[float, float]) -> Any:
    line = alt.Chart(pl.DataFrame({x: [0.0, 1.0], y: [float(end) for end in ends]}))
    return line.mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(**_shares(alt, x, y))


def _curves(
    labels: list[str],
    curves: pl.DataFrame,
    x: str,
    y: str,
    chance: tuple[float, float],
    title: str,
    interpolate: str = "linear",
) -> Any:
    alt = require("altair", "plot")
    names = pl.Series("class", distinct_names(labels))[curves["label"]]
    points = curves.select(x, y, names).with_row_index("order")
    colours = {"range": [BLUE]} if names.n_unique() == 1 else {"scheme": "tableau10"}
    colour = alt.Color("class:N", title=None).scale(**colours).legend(orient="bottom", columns=4)
    lines = alt.Chart(points).mark_line(interpolate=interpolate)
    lines = lines.encode(**_shares(alt, x, y), color=colour, order="order:Q")
    heading = alt.Title(title, subtitle="The dashes are what chance gives.")
    return alt.layer(_dashes(alt, x, y, chance), lines).properties(
        title=heading, width=_SIDE, height=_SIDE
    )


def confusion(labels: list[str], matrix: Floats) -> Any:
    """The matrix of the largest classes. A cell is shaded by its share of its row."""
    alt = require("altair", "plot")
    largest = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    names, counts = distinct_names([labels[i] for i in largest]), matrix[np.ix_(largest, largest)]
    shares = (counts / np.maximum(matrix.sum(axis=1)[largest, None], 1e-300)).ravel()
    has_room = len(names) <= 6
    cells = pl.DataFrame(
        {
            "actual": np.repeat(names, len(names)),
            "predicted": np.tile(names, len(names)),
            "rows": counts.ravel(),
            "share": shares,
        }
    )
    axes = (
        alt.X("predicted:N", sort=None).axis(
            labelAngle=0 if has_room and max(map(len, names)) < 9 else -45
        ),
        alt.Y("actual:N", sort=None),
    )
    base = alt.Chart(cells).encode(*axes)
    shade = alt.Color("share:Q", legend=None).scale(
        domain=[0, 1], range=["#ffffff", BLUE], interpolate="rgb"
    )
    is_dark = alt.when(alt.datum.share > _DARK_SHARE)
    ink = is_dark.then(alt.value("white")).otherwise(alt.value("black"))
    rows = base.mark_text(dy=-7 * has_room).encode(
        text=alt.Text("rows:Q", format=",.0f"), color=ink
    )
    share = base.mark_text(dy=7).encode(text=alt.Text("share:Q", format=".0%"), color=ink)
    side = max(_SIDE, 30 * len(names))
    which = f", the {len(names)} largest classes" if len(names) < len(labels) else ""
    title = alt.Title("Confusion" + which, subtitle="Shaded by the share of the actual class.")
    layers = [base.mark_rect(stroke="#e2e8f0").encode(color=shade), rows, *[share] * has_room]
    return alt.layer(*layers).properties(title=title, width=side, height=side)


def reliability(bands: pl.DataFrame) -> Any:
    """How often the predictions of each confidence were right."""
    alt = require("altair", "plot")
    measured = alt.Chart(bands).encode(**_shares(alt, "confidence", "accuracy"))
    size = alt.Size("rows:Q").scale(range=[20, 300]).legend(tickCount=4)
    title = alt.Title("Reliability", subtitle="Below the dashes is over-confident.")
    return alt.layer(
        _dashes(alt, "confidence", "accuracy", (0, 1)),
        measured.mark_line(color=BLUE),
        measured.mark_circle(color=BLUE, opacity=1).encode(size=size),
    ).properties(title=title, width=_SIDE, height=_SIDE)


def periods(table: pl.DataFrame) -> Any:
    """Accuracy against the baseline, and log-loss, over time."""
    alt = require("altair", "plot")
    start = table["start"]
    if start.dtype.is_temporal():
        # As UTC on both sides, so that the viewer's own zone shifts no date.
        start = start.cast(pl.Datetime).dt.replace_time_zone(None).dt.epoch("ms")
        x = alt.X("start:T", title="start of the period").scale(type="utc")
    else:
        x = alt.X("start:Q", title="start of the period").scale(zero=False)
    table = table.with_columns(start=start)
    lines = {"accuracy": "the model", "baseline_accuracy": "always the largest class"}
    accuracy = table.rename(lines).unpivot([*lines.values()], index="start")
    colour = alt.Color("variable:N", title=None).scale(
        domain=[*lines.values()], range=[BLUE, ORANGE]
    )
    upper = alt.Chart(accuracy, title="Each period, predicted from the rows before it").encode(
        x=x.title(None),
        y=alt.Y("value:Q", title="accuracy").scale(zero=False).axis(format="%"),
        color=colour.legend(orient="top"),
    )
    lower = alt.Chart(table).encode(
        x=x, y=alt.Y("log_loss:Q", title="log-loss"), color=alt.value(BLUE)
    )
    return alt.vconcat(
        upper.mark_line(point=True).properties(width=2 * _SIDE, height=200),
        lower.mark_line(point=True).properties(width=2 * _SIDE, height=120),
    )
