"""The saved form of a snapshot: a ZIP of JSON, Parquet and .npy members. See docs/snapshots.md.

Every member and key named here is part of the format. Changing one needs a new version and a
reader for this one.
"""

import io
import json
import math
import zipfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from lazynb.base.columns import Column, Names, column_of
from lazynb.base.options import Options, checked_cost, checked_prior, checked_threshold
from lazynb.base.paths import format_by_name, path_repr
from lazynb.base.remote.path import RemotePath
from lazynb.base.spellings import Spellings
from lazynb.base.values import to_text
from lazynb.bayes.scorer import Estimate
from lazynb.errors import LazyNBError, error_summary, escape_controls, short_repr
from lazynb.sinks.atomic import atomically
from lazynb.snapshots.archive import MOST_DIGITS, Archive, expect, growing
from lazynb.snapshots.calibration import calibration_members, read_calibrations
from lazynb.snapshots.checks import ROLES, check_column, check_estimate, check_layout
from lazynb.snapshots.exact import ExactSums, PowerSums
from lazynb.stats.features import feature_of
from lazynb.stats.layout import Layout
from lazynb.stats.statistics import Counts, Moments, Statistics, Sums

T = TypeVar("T")
FORMAT, VERSION = "lazynb snapshot", 3
# Each maps the format's names, which never change, to attributes, which may.
_COLUMN = {
    "name": "name",
    "type": "type",
    "family": "family",
    "tidied": "is_from_text",
    "unit": "unit",
    "is_forced": "is_forced",
}
# A column has these only where they differ from its defaults.
_OPTIONAL_COLUMN = {"ignores": "ignores", "decimal": "decimal", "missing": "missing"}
_OPTIONS = {
    "alpha": "alpha",
    "ddof": "ddof",
    "half_life": "half_life",
    "as_of": "as_of",
    "calibrate": "calibrate",
}
_CELLS = {"size": "size", "frequency": "frequency", "newest": "newest"}
_MOMENTS = {
    "count": "count",
    "mean": "mean",
    "deviation": "sum_sq_dev",
    "squares": "sum_sq_weights",
}
_SUMS = {"count": "count", "total": "total", "positive": "positive", "negative": "negative"}
_COUNTS = {"cell": "stratum", "value": "value", "count": "count", "filled": "non_null"}
# A database can hold values apart that are one float, so a count table may repeat a pair.
_MOST_REPEATS = 2_000_000
# What other libraries raise on bytes that they cannot parse has no common type.
_DAMAGE = (Exception, pl.exceptions.PanicException)


def write(path: Path | RemotePath, estimate: Estimate, exact_sums: ExactSums) -> None:
    """Save a snapshot, once it is known to read back."""
    named = format_by_name(path)
    if named and (
        isinstance(path, RemotePath)
        or (path.is_file() and (named == "excel" or not zipfile.is_zipfile(path)))
    ):
        raise LazyNBError(f"Saving as {path_repr(path)} would replace a table. Use .lnb.")
    content = _content(estimate, exact_sums)
    try:
        archive = Archive(content)
        _snapshot(archive, archive.manifest())
    except _DAMAGE as error:
        raise LazyNBError(
            "The snapshot was not saved, because it could not be loaded again "
            f"({error_summary(error)}). Rescale or exclude columns of extreme numbers, and take a "
            "new snapshot."
        ) from None
    with atomically(path) as file:
        file.write(content)


def _content(estimate: Estimate, exact_sums: ExactSums) -> bytes:
    layout, options, statistics = estimate.layout, estimate.options, estimate.statistics
    roles = [("target", layout.target), ("weight", layout.weight), ("time", layout.time)]
    roles += [*(("group", c) for c in layout.by), *((f.kind, f.column) for f in layout.features)]
    columns = [(use, column) for use, column in roles if column is not None]
    prior: Any = options.prior
    # A snapshot that needs nothing newer stays readable by earlier releases.
    needs_2 = estimate.calibrations or any(f.kind == "calendar" for f in layout.features)
    manifest = {
        "format": FORMAT,
        "version": 3 if options.threshold else 2 if needs_2 else 1,
        "names": list(layout.names),
        "left_out": layout.left_out,
        "columns": [{"use": use} | _column_entry(column) for use, column in columns],
        "options": {k: np.asarray(v).item() for k, v in _named(options, _OPTIONS).items()},
        "where": None if options.where is None else str(options.where),
        "prior": prior if isinstance(prior, str) else [[to_text(k), p] for k, p in prior.items()],
        "cost": [[*map(to_text, pair), cost] for pair, cost in options.cost.items()],
        "moments": statistics.moments.columns,
        "sums": statistics.sums.columns,
        "counts": list(statistics.counts),
        "edges": {name: [e.tolist() for e in edges] for name, edges in estimate.edges.items()},
        "weights": None if estimate.weights is None else estimate.weights.tolist(),
        "exact": [[*map(_spelled, exact_sums.get(k, []))] for k in statistics.strata.iter_rows()],
    }
    if options.threshold:
        manifest["threshold"] = [[to_text(label), p] for label, p in options.threshold.items()]
    members: dict[str, Any] = {
        "types": pl.DataFrame(schema={f"c{i}": c.dtype for i, (_, c) in enumerate(columns)}),
        "cells": statistics.strata,
    }
    members |= _named(statistics, _CELLS)
    members |= _named(statistics.moments, _MOMENTS, "moments/")
    members |= _named(statistics.sums, _SUMS, "sums/")
    for i, counts in enumerate(statistics.counts.values()):
        members[f"counts/{i}/values"] = pl.DataFrame({"value": counts.values})
        members |= _named(counts, _COUNTS, f"counts/{i}/")
    if estimate.calibrations:
        members |= calibration_members(estimate)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, member in members.items():
            data = io.BytesIO()
            if isinstance(member, pl.DataFrame):
                member.write_parquet(data)
                archive.writestr(f"{name}.parquet", data.getvalue())
            else:
                np.save(data, member, allow_pickle=False)
                archive.writestr(f"{name}.npy", data.getvalue())
    return content.getvalue()


def _column_entry(column: Column) -> dict[str, Any]:
    usual = _named(column_of("", column.dtype), _OPTIONAL_COLUMN)
    unusual = {k: v for k, v in _named(column, _OPTIONAL_COLUMN).items() if v != usual[k]}
    if column.spellings is not None:
        unusual["merges_spellings"] = column.spellings.merges
    return _named(column, _COLUMN) | unusual


def _column(entry: dict[str, Any], dtype: pl.DataType) -> Column:
    flags = ("tidied", "is_forced")
    stored: dict[str, Any] = {k: _typed(entry[k], bool if k in flags else str) for k in _COLUMN}
    stored = _named(column_of("", dtype), _OPTIONAL_COLUMN) | entry | stored
    stored["missing"] = tuple(_typed(mark, str) for mark in stored["missing"])
    expect(stored["decimal"] in (".", ","), "a decimal mark is unknown")
    expect(stored["ignores"] in ("", "padding", "case"), "a way to compare text is unknown")
    merges = entry.get("merges_spellings")
    spellings = None if merges is None else Spellings([], _typed(merges, bool))
    attributes = _attributes(stored, _COLUMN | _OPTIONAL_COLUMN)
    return Column(dtype=dtype, spellings=spellings, **attributes)


def _restore_spellings(layout: Layout, statistics: Statistics) -> None:
    values = {name: counts.values for name, counts in statistics.counts.items()}
    keys = zip((*layout.by, layout.target), statistics.strata, strict=True)
    values |= {column.name: strata.drop_nulls() for column, strata in keys}
    for column in (layout.target, *layout.asked_columns):
        if column.spellings is not None:
            expect(column.dtype == pl.String, "a column that is not text has spellings")
            column.spellings.complete(values[column.name])


def _named(holder: object, names: dict[str, str], folder: str = "") -> dict[str, Any]:
    """Attributes under the format's names."""
    return {folder + name: getattr(holder, attribute) for name, attribute in names.items()}


def _attributes(stored: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """The reverse of `_named`. Names that the format lacks are ignored."""
    return {attribute: stored[name] for name, attribute in names.items()}


def _spelled(sums: PowerSums) -> list[Any]:
    fractions = (sums.count, sums.total, sums.sum_squares)
    return [*([hex(f.numerator), hex(f.denominator)] for f in fractions), sums.noise]


def read(path: Path | RemotePath) -> tuple[Estimate, ExactSums]:
    """What `write` saved."""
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
            return _snapshot(archive, manifest)
    except MemoryError:
        raise LazyNBError(f"There is not enough free memory to load {title}.") from None
    except _DAMAGE as error:
        raise LazyNBError(
            f"{title} is damaged or is not a lazynb snapshot "
            f"({escape_controls(error_summary(error))}). Save it again."
        ) from None
    raise LazyNBError(
        f"{title} is a snapshot of format {short_repr(version)}, from a newer lazynb; "
        f"this one reads up to format {VERSION}. Upgrade lazynb."
    )


def _typed(value: Any, wanted: type[T]) -> T:
    if not isinstance(value, wanted):
        raise ValueError(f"its manifest has {short_repr(value)} in place of a {wanted.__name__}")
    if isinstance(value, str):
        value.encode()  # JSON can spell a lone surrogate, which no column can hold
    return value


def _snapshot(archive: Archive, manifest: dict[str, Any]) -> tuple[Estimate, ExactSums]:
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
    exact_sums = {key: [*map(_parsed, line)] for key, line in exact if line}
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
        **_attributes(manifest["options"], _OPTIONS),
    )
    expect(options.half_life is None or _typed(options.half_life, float) > 0, "half_life is wrong")
    expect(options.as_of is None or math.isfinite(_typed(options.as_of, float)), "as_of is wrong")
    return options


def _statistics(archive: Archive, manifest: dict[str, Any]) -> Statistics:
    strata = archive.extent("cells").rows

    def arrays(folder: str, names: dict[str, str], *width: int) -> dict[str, Any]:
        stored = {name: _floats(archive, folder + name, (strata, *width)) for name in names}
        return _attributes(stored, names)

    moments, sums = tuple(manifest["moments"]), tuple(manifest["sums"])
    return Statistics(
        archive.cells(),
        moments=Moments(moments, **arrays("moments/", _MOMENTS, len(moments))),
        sums=Sums(sums, **arrays("sums/", _SUMS, len(sums))),
        counts={
            name: _counts(archive, f"counts/{i}/", strata)
            for i, name in enumerate(manifest["counts"])
        },
        **arrays("", _CELLS),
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
    return Counts(archive.frame(f"{folder}values")["value"], **_attributes(stored, _COUNTS))


def _parsed(spelled: list[Any]) -> PowerSums:
    *fractions, noise = spelled
    count, total, squares = (_fraction(*fraction) for fraction in fractions)
    expect(min(count, squares) >= 0 and noise >= 0, "an exact sum is negative")
    return PowerSums(count=count, total=total, sum_squares=squares, noise=float(noise))


def _fraction(top: str, bottom: str) -> Fraction:
    expect(max(len(top), len(bottom)) <= MOST_DIGITS, "an exact sum has too many digits")
    denominator = int(bottom, 16)
    expect(denominator.bit_count() == 1, "an exact sum is not a sum of floats")
    return Fraction(int(top, 16), denominator)
