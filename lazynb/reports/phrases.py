"""Words a column's values and their odds for a reader, many at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.stats.features import Feature

_LONGEST_VALUE = 60
_DECADES = 6  # of a ratio, beyond which its digits say nothing more


@dataclass(frozen=True)
class Cells:
    """Some values of a feature, which are yet to be worded."""

    feature: Feature
    values: pl.Series | Floats


def worded(parts: Sequence[pl.Series | Cells]) -> list[pl.Series]:
    """The parts, with texts such as `plan = free` in place of cells.

    Cells that are written alike are worded together, since each call into polars has a fixed cost.
    """
    texts: dict[int, pl.Series] = {}
    alike: dict[str, dict[int, Cells]] = {}
    for at, part in enumerate(parts):
        if isinstance(part, Cells):
            alike.setdefault(_form(part.feature), {})[at] = part
        else:
            texts[at] = part
    for form, cells in alike.items():
        phrases, start = _phrases(form, [*cells.values()]), 0
        for at, part in cells.items():
            texts[at] = phrases.slice(start, len(part.values))
            start += len(part.values)
    return [texts[at] for at in range(len(parts))]


def _form(feature: Feature) -> str:
    """How its values are written: "level", "number", or the format of a time."""
    if feature.inputs[0].form != "number":
        return "level"
    if feature.column.family != "time":
        return "number"
    day = "%A %F" if feature.kind == "calendar" else "%F"
    return day if feature.column.dtype == pl.Date else f"{day} %R"


def _phrases(form: str, parts: list[Cells]) -> pl.Series:
    values = [pl.Series("x", part.values, nan_to_null=True) for part in parts]
    if form == "level":
        values = [x if x.dtype == pl.String else x.cast(pl.String) for x in values]
    owner = np.arange(len(parts)).repeat([*map(len, values)])
    names = pl.Series("name", [part.feature.name for part in parts]).gather(owner)
    texts = (
        pl.concat(values, rechunk=True)
        .to_frame()
        .select(_level() if form == "level" else _number(form))
    )
    verb = pl.when(pl.col("x").is_null()).then(pl.lit(" is missing")).otherwise(pl.lit(" = "))
    phrase = pl.concat_str("name", verb, "x", ignore_nulls=True)
    return texts.hstack([names]).select(phrase).to_series()


def _level() -> pl.Expr:
    text = pl.col("x")
    shortened = text.str.head(_LONGEST_VALUE - 1) + "…"
    return pl.when(text.str.len_chars() > _LONGEST_VALUE).then(shortened).otherwise(text)


def _number(form: str) -> pl.Expr:
    x = pl.col("x").fill_nan(None)
    if form != "number":
        return (x * 1e6).cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string(form)
    rounded = pl.when(x.abs() < 100).then(x.round_sig_figs(4)).otherwise(x.round(2))
    return rounded.cast(pl.String).str.strip_suffix(".0")


def ratios(log_odds: Floats) -> pl.Series:
    """Positive log odds as ratios of two digits, each as in ` (3.1x)`."""
    logs = np.minimum(log_odds / np.log(10), _DECADES + 1)
    decade = logs.astype(np.intp)
    digits = np.rint(10 ** (logs - decade + 1)).astype(np.intp)
    return _ratios().gather(np.minimum(decade * 90 + digits - 10, _DECADES * 90 + 1))


@cache
def _ratios() -> pl.Series:
    """Every text that `ratios` can give, in order: 90 for each power of ten, and two more."""
    numbers = [
        digits * 10 ** (decade - 1) for decade in range(_DECADES) for digits in range(10, 100)
    ]
    texts = [
        f"{number:.1f}" if number < 10 else f"{number:,}" for number in [*numbers, 10**_DECADES]
    ]
    return pl.Series([*(f" ({text}x)" for text in texts), f" (over {texts[-1]}x)"])
