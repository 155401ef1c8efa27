"""Reads a snapshot's file, and refuses one that is damaged."""

import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.columns import Column, Names, column_of
from lazynb.base.local_times import DAY_FORMS
from lazynb.base.options import Options, checked_cost, checked_prior, checked_threshold
from lazynb.base.paths import path_repr
from lazynb.base.remote.path import RemotePath
from lazynb.base.spellings import Spellings
from lazynb.bayes.scorer import Estimate
from lazynb.errors import LazyNBError, error_summary, escape_controls, short_repr
from lazynb.snapshots.archive import MOST_DIGITS, Archive, expect, growing
from lazynb.snapshots.calibration import read_calibrations
from lazynb.snapshots.checks import ROLES, check_column, check_estimate, check_layout
from lazynb.snapshots.exact import ExactSums, PowerSums
from lazynb.snapshots.format import (
    CELLS,
    COLUMN,
    COUNTS,
    FORMAT,
    MOMENTS,
    OPTIONAL_COLUMN,
    OPTIONS,
    SUMS,
    VERSION,
    from_stored,
    to_stored,
)
from lazynb.stats.features import feature_of
from lazynb.stats.layout import Layout
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums

# A database can hold values apart that are one float, so a count table may repeat a pair.
_MOST_REPEATS = 2_000_000
# What other libraries raise on bytes that they cannot parse has no common type.
DAMAGE = (Exception, pl.exceptions.PanicException)


def read(path: Path | RemotePath) -> tuple[Estimate, ExactSums]:
    """What `saving.write` saved."""
    title = path_repr(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LazyNBError(f"Cannot read {title}: {error.strerror or error}.") from None
    try:
        archive = Archive(content)
        manifest = archive.manifest()
        expect(manifest["format"] == FORMAT, "it is another program's file")
        version = _typed(manifest["version"], int)
        if version <= VERSION:
            return snapshot_in(archive, manifest)
    except MemoryError:
        raise LazyNBError(f"There is not enough free memory to load {title}.") from None
    except DAMAGE as error:
        raise LazyNBError(
            f"{title} is damaged or is not a lazynb snapshot "
            f"({escape_controls(error_summary(error))}). Save it again."
        ) from None
    raise LazyNBError(
        f"{title} is a snapshot of format {short_repr(version)}, from a newer lazynb; "
        f"this one reads up to format {VERSION}. Upgrade lazynb."
    )


def _typed[T](value: Any, wanted: type[T]) -> T:
    """A value of the manifest, if it has this type."""
    if not isinstance(value, wanted):
        raise ValueError(f"its manifest has {short_repr(value)} in place of a {wanted.__name__}")
    if isinstance(value, str):
        value.encode()  # JSON can spell a lone surrogate, which no column can hold
    return value


def snapshot_in(archive: Archive, manifest: dict[str, Any]) -> tuple[Estimate, ExactSums]:
    """What an archive holds. If that is no snapshot, it raises one of `DAMAGE`."""
    layout = _layout(archive, manifest)
    check_layout(layout, manifest["moments"], manifest["sums"], manifest["counts"])
    options, statistics = _options(layout, manifest), _statistics(archive, manifest)
    edges = {
        name: [np.array(of_group, dtype=np.float64) for of_group in by_group]
        for name, by_group in manifest["edges"].items()
    }
    weights = np.array(manifest["weights"], dtype=np.float64) if manifest["weights"] else None
    estimate = Estimate(layout, options, statistics, edges, weights)
    check_estimate(estimate)
    if manifest["version"] >= 2 and options.calibrate and layout.features:
        estimate = replace(estimate, calibrations=read_calibrations(archive, estimate))
    _restore_spellings(layout, statistics)
    exact = zip(statistics.strata.iter_rows(), manifest["exact"], strict=True)
    exact_sums = {key: [*map(_power_sums, line)] for key, line in exact if line}
    widths = {*map(len, exact_sums.values())}
    expect(widths <= {len(statistics.moments.columns)}, "its exact sums are of other columns")
    archive.check_unread()
    return estimate, exact_sums


def _layout(archive: Archive, manifest: dict[str, Any]) -> Layout:
    described, types = manifest["columns"], archive.extent("types")
    expect((types.rows, types.columns) == (0, len(described)), "its types are of other columns")
    columns = []
    for about, dtype in zip(described, archive.frame("types").dtypes, strict=True):
        column = _column(about, dtype)
        check_column(column, about["use"])
        columns.append((about["use"], column))
    uses, of_use = [use for use, _ in columns], dict(columns)
    expect(max(map(uses.count, ("target", "weight", "time"))) == 1, "two columns share a role")
    return Layout(
        Names(_typed(name, str) for name in _typed(manifest["names"], list)),
        of_use["target"],
        tuple(feature_of(column, use) for use, column in columns if use not in ROLES),
        {name: _typed(why, str) for name, why in manifest["left_out"].items()},
        tuple(column for use, column in columns if use == "group"),
        of_use.get("weight"),
        of_use.get("time"),
    )


def _column(entry: dict[str, Any], dtype: pl.DataType) -> Column:
    flags = ("tidied", "is_forced")
    stored: dict[str, Any] = {k: _typed(entry[k], bool if k in flags else str) for k in COLUMN}
    stored = to_stored(column_of("", dtype), OPTIONAL_COLUMN) | entry | stored
    stored["missing"] = tuple(_typed(mark, str) for mark in stored["missing"])
    expect(stored["decimal"] in (".", ","), "a decimal mark is unknown")
    expect(stored["day_form"] in ("", *DAY_FORMS), "a form of dates is unknown")
    expect(stored["ignores"] in ("", "padding", "case"), "a way to compare text is unknown")
    merges = entry.get("merges_spellings")
    spellings = None if merges is None else Spellings([], _typed(merges, bool))
    attributes = from_stored(stored, COLUMN | OPTIONAL_COLUMN)
    return Column(dtype=dtype, spellings=spellings, **attributes)


def _restore_spellings(layout: Layout, statistics: Statistics) -> None:
    """Tell each text column the spellings of its values, which only the statistics store."""
    values = {name: counts.values for name, counts in statistics.counts.items()}
    keys = zip((*layout.by, layout.target), statistics.strata, strict=True)
    values |= {column.name: strata.drop_nulls() for column, strata in keys}
    for column in (layout.target, *layout.asked_columns):
        if column.spellings is not None:
            expect(column.dtype == pl.String, "a column that is not text has spellings")
            column.spellings.complete(values[column.name])


def _options(layout: Layout, manifest: dict[str, Any]) -> Options:
    prior, costs = manifest["prior"], manifest["cost"]
    options = Options(
        layout.target.name,
        kinds={feature.name: feature.kind for feature in layout.features},
        prior=checked_prior(prior if isinstance(prior, str) else dict(prior)),
        cost=checked_cost({(actual, predicted): cost for actual, predicted, cost in costs}),
        threshold=checked_threshold(dict(manifest["threshold"]) if manifest["version"] > 2 else {}),
        where=manifest["where"],
        time=None if layout.time is None else layout.time.name,
        **from_stored(manifest["options"], OPTIONS),
    )
    expect(options.half_life is None or _typed(options.half_life, float) > 0, "half_life is wrong")
    expect(options.as_of is None or math.isfinite(_typed(options.as_of, float)), "as_of is wrong")
    return options


def _statistics(archive: Archive, manifest: dict[str, Any]) -> Statistics:
    strata = archive.extent("cells").rows

    def arrays(folder: str, names: dict[str, str], *width: int) -> dict[str, Any]:
        stored = {name: _floats(archive, folder + name, (strata, *width)) for name in names}
        return from_stored(stored, names)

    moments, sums = tuple(manifest["moments"]), tuple(manifest["sums"])
    return Statistics(
        archive.cells(),
        moments=Moments(moments, **arrays("moments/", MOMENTS, len(moments))),
        sums=Sums(sums, **arrays("sums/", SUMS, len(sums))),
        counts={
            name: _counts(archive, f"counts/{i}/", strata)
            for i, name in enumerate(manifest["counts"])
        },
        **arrays("", CELLS),
    )


def _floats(archive: Archive, name: str, shape: tuple[int, ...]) -> Any:
    expect(archive.shape(name) == shape, f"{name}.npy does not have the shape {shape}")
    return archive.array(name, np.float64)


def _counts(archive: Archive, folder: str, strata: int) -> Counts:
    shape, values = archive.shape(f"{folder}cell"), archive.extent(f"{folder}values").rows
    fits = len(shape) == 1 and shape == archive.shape(f"{folder}value")
    expect(fits and values <= shape[0], f"the members of {folder} differ in length")
    for first in growing(2 * _MOST_REPEATS, shape[0]):
        stratum, value = (archive.array(folder + n, np.intp, first) for n in ("cell", "value"))
        is_within = (stratum >= 0) & (stratum < strata) & (value >= 0) & (value < values)
        expect(is_within.all(), f"an index in {folder} is out of range")
        if first > _MOST_REPEATS:
            repeats = first - pl.Series(stratum * values + value).n_unique()
            expect(repeats <= _MOST_REPEATS, f"the entries of {folder} repeat")
    expect(np.bincount(value, minlength=values).all(), f"a value in {folder} has no count")
    stored = {"cell": stratum, "value": value, "count": _floats(archive, f"{folder}count", shape)}
    stored["filled"] = _floats(archive, f"{folder}filled", (strata,))
    return Counts(archive.frame(f"{folder}values")["value"], **from_stored(stored, COUNTS))


def _power_sums(spelled: list[Any]) -> PowerSums:
    *fractions, noise = spelled
    count, total, squares = (_fraction(*fraction) for fraction in fractions)
    expect(min(count, squares) >= 0 and noise >= 0, "an exact sum is negative")
    return PowerSums(count=count, total=total, sum_squares=squares, noise=float(noise))


def _fraction(top: str, bottom: str) -> Fraction:
    expect(max(len(top), len(bottom)) <= MOST_DIGITS, "an exact sum has too many digits")
    denominator = int(bottom, 16)
    expect(denominator.bit_count() == 1, "an exact sum is not a sum of floats")
    return Fraction(int(top, 16), denominator)
