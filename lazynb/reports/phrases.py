"""Words a column's values and their odds for a reader, many at a time."""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.stats.features import Feature

_LONGEST_VALUE = 60
_DECADES = 6  # of a ratio, beyond which its digits say nothing more


def value_phrases(feature: Feature, values: pl.Series | Floats) -> Callable[[Indices], pl.Series]:
    """A function that gives, for some of the rows, texts such as `plan = free`."""

    def of_rows(rows: Indices) -> pl.Series:
        chosen = pl.Series("x", values[rows], nan_to_null=True)
        text = _number(feature) if feature.inputs[0].form == "number" else _level()
        phrase = pl.concat_str(pl.lit(f"{feature.name} = "), text)
        missing = pl.lit(f"{feature.name} is missing")
        return chosen.to_frame().select(phrase.fill_null(missing)).to_series()

    return of_rows


def _level() -> pl.Expr:
    text = pl.col("x").cast(pl.String)
    shortened = text.str.head(_LONGEST_VALUE - 1) + "…"
    return pl.when(text.str.len_chars() > _LONGEST_VALUE).then(shortened).otherwise(text)


def _number(feature: Feature) -> pl.Expr:
    x = pl.col("x").fill_nan(None)
    if feature.column.family == "time":
        time, is_date = (
            (x * 1e6).cast(pl.Int64).cast(pl.Datetime("us")),
            feature.column.dtype == pl.Date,
        )
        form = "%A %F" if feature.kind == "calendar" else "%F"
        return time.dt.to_string(form if is_date else f"{form} %R")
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
