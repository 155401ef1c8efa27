"""Naive Bayes as a query: fresh predictions from tables that keep changing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lazynb.base import forks  # noqa: F401  (it has to be watching before any fork)
from lazynb.errors import LazyNBError, LazyNBWarning

if TYPE_CHECKING:
    from lazynb.model import NaiveBayes
    from lazynb.reports.charts.drift import plot_drift
    from lazynb.snapshot import Snapshot, load

__all__ = ["LazyNBError", "LazyNBWarning", "NaiveBayes", "Snapshot", "load", "plot_drift"]

# Imported on first use, so that `lazynb --help` does not wait for polars.
_HOMES = {
    "NaiveBayes": "lazynb.model",
    "Snapshot": "lazynb.snapshot",
    "load": "lazynb.snapshot",
    "plot_drift": "lazynb.reports.charts.drift",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lazynb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
