"""The options of a model, checked once, before any table is read."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Literal, get_args

import polars as pl

from lazynb.base.times import to_moment
from lazynb.errors import LazyNBError, comma_list, short_repr, suggestion

Kind = Literal[
    "categorical",
    "gaussian",
    "binned",
    "calendar",
    "poisson",
    "multinomial",
    "bernoulli",
    "complement",
]
type Prior = str | Mapping[Any, float]
type Cost = Mapping[tuple[Any, Any], float]

PRIORS = ("smoothed", "empirical", "uniform")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "mo": 2629800, "y": 31557600}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(mo|[smhdwy])\s*"


@dataclass(frozen=True)
class Options:
    """The options of `NaiveBayes` that bear on the model, in checked forms."""

    target: str
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    alpha: float = 1.0
    prior: Prior = "smoothed"
    ddof: int = 0
    where: str | pl.Expr | None = None
    cost: Cost = field(default_factory=dict)
    threshold: Mapping[Any, float] = field(default_factory=dict)  # for one label at most
    weight: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    half_life: float | None = None  # seconds
    as_of: float | None = None  # seconds since 1970
    calibrate: bool = False
    interactions: bool = True

    def __post_init__(self) -> None:
        _check_amount(self.alpha, "alpha")
        object.__setattr__(self, "alpha", float(self.alpha))  # numpy cannot add a Fraction
        if self.ddof not in (0, 1):
            raise LazyNBError(f"ddof must be 0 or 1, not {short_repr(self.ddof)}.")
        if not isinstance(self.where, str | pl.Expr | None):
            raise LazyNBError("where must be a SQL condition or a polars expression.")
        check_flag(self.calibrate, "calibrate")
        check_flag(self.interactions, "interactions")
        if self.threshold and self.cost:
            raise LazyNBError(
                "Give threshold or cost, not both: each says when to predict a class."
            )
        if self.time is None and (self.half_life is not None or self.as_of is not None):
            raise LazyNBError("half_life and as_of need time, the column that dates each row.")
        if self.half_life is not None and self.ddof:
            raise LazyNBError("half_life cannot be used with ddof=1: decayed rows have no count.")
        if not self.alpha and (self.calibrate or "complement" in self.kinds.values()):
            raise LazyNBError("calibrate and the complement kind need an alpha above 0.")

    @property
    def learns_bins(self) -> bool:
        """Whether a sample of all the features is needed before counting."""
        return self.calibrate or "binned" in self.kinds.values()


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    """Raise if an option's name is misspelled."""
    if unknown := [name for name in given if name not in known]:
        name = unknown[0]
        raise LazyNBError(f"{short_repr(name)} is not an option.{suggestion(name, known)}")


def column_name(name: object, option: str) -> str:
    """An option that names one column."""
    # pandas and arrays number their columns.
    if isinstance(name, bool) or not (isinstance(name, str) or hasattr(name, "__index__")):
        raise LazyNBError(f"{option} takes a column's name, not {short_repr(name)}.")
    return str(name)


def column_names(names: object, option: str) -> tuple[str, ...]:
    """An option that names no, one or several columns."""
    if names is None:
        return ()
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(column_name(name, option) for name in several))


def checked_kinds(kinds: object) -> dict[str, Kind]:
    """The `kinds` option."""
    checked = {}
    for name, kind in _mapping(kinds, "kinds", "{column: kind}").items():
        if kind not in get_args(Kind):
            raise LazyNBError(
                f"{short_repr(kind)} is not a kind.{suggestion(str(kind), get_args(Kind))} "
                f"The kinds are {comma_list(get_args(Kind))}."
            )
        checked[column_name(name, "kinds")] = kind
    return checked


def checked_prior(prior: object) -> Prior:
    """The `prior` option."""
    if isinstance(prior, str) and prior in PRIORS:
        return prior
    shares = _mapping(prior, "prior", f"one of {comma_list(PRIORS)}, or {{label: probability}}")
    for label, share in shares.items():
        _check_amount(share, f"The prior of {short_repr(label)}")
    if not any(shares.values()):
        raise LazyNBError("prior must give some class a probability above 0.")
    return {label: float(share) for label, share in shares.items()}


def checked_cost(cost: object) -> Cost:
    """The `cost` option."""
    costs = _mapping(cost, "cost", "{(actual, predicted): cost}")
    for pair, amount in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise LazyNBError(f"Each key of cost is (actual, predicted), not {short_repr(pair)}.")
        if not (isinstance(amount, Real) and math.isfinite(amount)):
            raise LazyNBError(
                f"The cost of {short_repr(pair)} must be a number, not {short_repr(amount)}."
            )
    return {pair: float(amount) for pair, amount in costs.items()}


def checked_threshold(threshold: object) -> dict[Any, float]:
    """The `threshold` option."""
    form = "{label: probability} for one label"
    if len(given := _mapping(threshold, "threshold", form)) > 1:
        raise LazyNBError(f"threshold must be {form}, not {len(given)}. For several, use cost.")
    for label, probability in given.items():
        check_probability(probability, f"The threshold of {short_repr(label)}")
    return {label: float(probability) for label, probability in given.items()}


def duration_seconds(duration: object, option: str) -> float:
    """An option that is a length of time, in seconds."""
    seconds = 0.0
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str) and re.fullmatch(f"(?:{_DURATION_PART})+", duration.strip()):
        parts = re.findall(_DURATION_PART, duration)
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds <= 0:
        raise LazyNBError(
            f"{option} must be a positive timedelta or text such as '30d' (units: "
            f"{', '.join(_SECONDS)}), not {short_repr(duration)}."
        )
    return seconds


def as_of_seconds(as_of: Any) -> float | None:
    """The `as_of` option, in seconds since 1970."""
    try:
        return None if as_of is None else to_moment(as_of).timestamp()
    except AttributeError, OverflowError, ValueError:
        raise LazyNBError(
            "as_of must be a date, a datetime or text such as '2024-01-31', not "
            f"{short_repr(as_of)}."
        ) from None


def check_flag(value: object, option: str) -> None:
    """Raise unless it is True or False."""
    if value not in (True, False):
        raise LazyNBError(f"{option} must be True or False, not {short_repr(value)}.")


def check_probability(value: object, option: str) -> None:
    """Raise unless it is a number from 0 to 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise LazyNBError(f"{option} must be between 0 and 1, not {short_repr(value)}.")


def check_count(value: object, option: str, least: int, most: int) -> None:
    """Raise unless it is a whole number in this range."""
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise LazyNBError(
            f"{option} must be a whole number from {least} to {most:,}, not {short_repr(value)}."
        )


def _check_amount(value: object, what: str) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise LazyNBError(f"{what} must be a number, 0 or more, not {short_repr(value)}.")


def _mapping(value: object, option: str, form: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise LazyNBError(f"{option} must be {form}, not {short_repr(value)}.")
    return value or {}
