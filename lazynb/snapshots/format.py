"""The saved form of a snapshot: a ZIP of JSON, Parquet and .npy members. See docs/snapshots.md.

Every member and key named here, in `saving` or in `calibration` is part of the format. Changing one
needs a new version and a reader for this one.
"""

from typing import Any

FORMAT, VERSION = "lazynb snapshot", 3
# Each maps the format's names, which never change, to attributes, which may.
COLUMN = {
    "name": "name",
    "type": "type",
    "family": "family",
    "tidied": "is_from_text",
    "unit": "unit",
    "is_forced": "is_forced",
}
# A column has these only where they differ from its defaults.
OPTIONAL_COLUMN = {
    "ignores": "ignores",
    "decimal": "decimal",
    "missing": "missing",
    "day_form": "day_form",
}
OPTIONS = {
    "alpha": "alpha",
    "ddof": "ddof",
    "half_life": "half_life",
    "as_of": "as_of",
    "calibrate": "calibrate",
}
CELLS = {"size": "size", "frequency": "frequency", "newest": "newest"}
MOMENTS = {
    "count": "count",
    "mean": "mean",
    "deviation": "sum_sq_dev",
    "squares": "sum_sq_weights",
}
SUMS = {"count": "count", "total": "total", "positive": "positive", "negative": "negative"}
COUNTS = {"cell": "stratum", "value": "value", "count": "count", "filled": "non_null"}


def to_stored(holder: object, names: dict[str, str], folder: str = "") -> dict[str, Any]:
    """An object's attributes, under the format's names."""
    return {folder + name: getattr(holder, attribute) for name, attribute in names.items()}


def from_stored(stored: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """The reverse of `to_stored`. Names that the format lacks are ignored."""
    return {attribute: stored[name] for name, attribute in names.items()}
