"""Writes a snapshot's file."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.columns import Column, column_of
from lazynb.base.paths import format_by_name, path_repr
from lazynb.base.remote.path import RemotePath
from lazynb.base.values import to_text
from lazynb.bayes.scorer import Estimate
from lazynb.errors import LazyNBError, error_summary
from lazynb.sinks.atomic import atomically
from lazynb.snapshots.archive import Archive
from lazynb.snapshots.calibration import calibration_members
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
    to_stored,
)
from lazynb.snapshots.loading import DAMAGE, snapshot_in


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
        snapshot_in(archive, archive.manifest())
    except DAMAGE as error:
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
        "options": {k: np.asarray(v).item() for k, v in to_stored(options, OPTIONS).items()},
        "where": None if options.where is None else str(options.where),
        "prior": prior if isinstance(prior, str) else [[to_text(k), p] for k, p in prior.items()],
        "cost": [[*map(to_text, pair), cost] for pair, cost in options.cost.items()],
        "moments": statistics.moments.columns,
        "sums": statistics.sums.columns,
        "counts": list(statistics.counts),
        "edges": {name: [e.tolist() for e in edges] for name, edges in estimate.edges.items()},
        "weights": None if estimate.weights is None else estimate.weights.tolist(),
        "exact": [
            [*map(_sums_entry, exact_sums.get(k, []))] for k in statistics.strata.iter_rows()
        ],
    }
    if options.threshold:
        manifest["threshold"] = [[to_text(label), p] for label, p in options.threshold.items()]
    members: dict[str, Any] = {
        "types": pl.DataFrame(schema={f"c{i}": c.dtype for i, (_, c) in enumerate(columns)}),
        "cells": statistics.strata,
    }
    members |= to_stored(statistics, CELLS)
    members |= to_stored(statistics.moments, MOMENTS, "moments/")
    members |= to_stored(statistics.sums, SUMS, "sums/")
    for i, counts in enumerate(statistics.counts.values()):
        members[f"counts/{i}/values"] = pl.DataFrame({"value": counts.values})
        members |= to_stored(counts, COUNTS, f"counts/{i}/")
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
    usual = to_stored(column_of("", column.dtype), OPTIONAL_COLUMN)
    unusual = {k: v for k, v in to_stored(column, OPTIONAL_COLUMN).items() if v != usual[k]}
    if column.spellings is not None:
        unusual["merges_spellings"] = column.spellings.merges
    return to_stored(column, COLUMN) | unusual


def _sums_entry(sums: PowerSums) -> list[Any]:
    fractions = (sums.count, sums.total, sums.sum_squares)
    return [*([hex(f.numerator), hex(f.denominator)] for f in fractions), sums.noise]
