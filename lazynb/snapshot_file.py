"""The saved form of a snapshot: a ZIP of JSON, Parquet and .npy members. See docs/snapshots.md.

Every name below is part of the format. Changing one needs a new version and a reader for this one.
"""

import io
import json
import zipfile
import zlib
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazynb.columns import Column, Names
from lazynb.errors import LazyNBError, reason, shown
from lazynb.exact import PowerSums
from lazynb.io.outputs import atomically
from lazynb.layout import Feature, Layout
from lazynb.options import Options
from lazynb.scoring import Estimate
from lazynb.statistics import Counts, Moments, Statistics, Sums
from lazynb.updating import Ledger
from lazynb.values import to_text

FORMAT, VERSION = "lazynb snapshot", 1
_COLUMN = ("name", "type", "family", "tidied", "unit", "is_forced")
_OPTIONS = ("alpha", "ddof", "half_life", "as_of", "calibrate")
_CELLS = ("size", "frequency", "newest")
_MOMENTS = ("count", "mean", "deviation", "squares")
_SUMS = ("count", "total", "positive", "negative")
_COUNTS = ("cell", "value", "count", "filled")


def write(path: Path, estimate: Estimate, ledger: Ledger) -> None:
    layout, options, statistics = estimate.layout, estimate.options, estimate.statistics
    roles = [("target", layout.target), ("weight", layout.weight), ("time", layout.time)]
    roles += [*(("group", c) for c in layout.by), *((f.kind, f.column) for f in layout.features)]
    columns = [(use, column) for use, column in roles if column is not None]
    prior: Any = options.prior
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "names": list(layout.finder),
        "left_out": layout.left_out,
        "columns": [{"use": use} | {k: getattr(c, k) for k in _COLUMN} for use, c in columns],
        "options": {name: np.asarray(getattr(options, name)).item() for name in _OPTIONS},
        "where": None if options.where is None else str(options.where),
        "prior": prior if isinstance(prior, str) else [[to_text(k), p] for k, p in prior.items()],
        "cost": [[*map(to_text, pair), cost] for pair, cost in options.cost.items()],
        "moments": statistics.moments.columns,
        "sums": statistics.sums.columns,
        "counts": list(statistics.counts),
        "edges": {name: [e.tolist() for e in edges] for name, edges in estimate.edges.items()},
        "weights": None if estimate.weights is None else estimate.weights.tolist(),
        "exact": [[*map(_spelled, ledger.get(key, []))] for key in statistics.cells.iter_rows()],
    }
    members: dict[str, Any] = {
        "types": pl.DataFrame(schema={f"c{i}": c.dtype for i, (_, c) in enumerate(columns)}),
        "cells": statistics.cells,
    }
    members |= {name: getattr(statistics, name) for name in _CELLS}
    members |= {f"moments/{name}": getattr(statistics.moments, name) for name in _MOMENTS}
    members |= {f"sums/{name}": getattr(statistics.sums, name) for name in _SUMS}
    for i, counts in enumerate(statistics.counts.values()):
        members[f"counts/{i}/values"] = pl.DataFrame({"value": counts.values})
        members |= {f"counts/{i}/{name}": getattr(counts, name) for name in _COUNTS}
    with atomically(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, member in members.items():
            data = io.BytesIO()
            if isinstance(member, pl.DataFrame):
                member.write_parquet(data)
                archive.writestr(f"{name}.parquet", data.getvalue())
            else:
                np.save(data, member, allow_pickle=False)
                archive.writestr(f"{name}.npy", data.getvalue())


def _spelled(sums: PowerSums) -> list[Any]:
    fractions = (sums.count, sums.total, sums.squares)
    return [*([hex(f.numerator), hex(f.denominator)] for f in fractions), sums.noise]


def _parsed(spelled: list[Any]) -> PowerSums:
    count, total, squares = (Fraction(int(top, 16), int(bottom, 16)) for top, bottom in spelled[:3])
    return PowerSums(count, total, squares, float(spelled[3]))


def read(path: Path) -> tuple[Estimate, Ledger]:
    title = shown(str(path), 200)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LazyNBError(f"Cannot read {title}: {error.strerror}.") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise ValueError("it is another program's file")
            if manifest["version"] > VERSION:
                raise LazyNBError(
                    f"{title} is a snapshot of format {manifest['version']}, from a newer lazynb; "
                    f"this one reads format {VERSION}. Upgrade lazynb."
                )
            return _version_1(archive, manifest)
    except (
        zipfile.BadZipFile,
        zlib.error,
        pl.exceptions.PolarsError,
        ArithmeticError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise LazyNBError(
            f"{title} is damaged or is not a lazynb snapshot ({reason(error)}). Save it again."
        ) from None


def _version_1(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> tuple[Estimate, Ledger]:
    def frame(name: str) -> pl.DataFrame:
        return pl.read_parquet(archive.read(f"{name}.parquet"))

    def arrays(folder: str, names: tuple[str, ...]) -> dict[str, Any]:
        return {
            n: np.load(io.BytesIO(archive.read(f"{folder}{n}.npy")), allow_pickle=False)
            for n in names
        }

    columns = [
        (about["use"], Column(dtype=dtype, **{key: about[key] for key in _COLUMN}))
        for about, dtype in zip(manifest["columns"], frame("types").dtypes, strict=True)
    ]
    of_use = dict(columns)
    roles = ("target", "weight", "time", "group")
    layout = Layout(
        Names(manifest["names"]),
        of_use["target"],
        tuple(Feature(column, use) for use, column in columns if use not in roles),
        manifest["left_out"],
        tuple(column for use, column in columns if use == "group"),
        of_use.get("weight"),
        of_use.get("time"),
    )
    prior = manifest["prior"]
    options = Options(
        layout.target.name,
        kinds={feature.name: feature.kind for feature in layout.features},
        prior=prior if isinstance(prior, str) else dict(prior),
        cost={(actual, predicted): cost for actual, predicted, cost in manifest["cost"]},
        where=manifest["where"],
        time=None if layout.time is None else layout.time.name,
        **{name: manifest["options"][name] for name in _OPTIONS},
    )
    statistics = Statistics(
        frame("cells"),
        moments=Moments(tuple(manifest["moments"]), **arrays("moments/", _MOMENTS)),
        sums=Sums(tuple(manifest["sums"]), **arrays("sums/", _SUMS)),
        counts={
            name: Counts(frame(f"counts/{i}/values")["value"], **arrays(f"counts/{i}/", _COUNTS))
            for i, name in enumerate(manifest["counts"])
        },
        **arrays("", _CELLS),
    )
    edges = {name: [*map(np.array, edges)] for name, edges in manifest["edges"].items()}
    weights = None
    if manifest["weights"]:
        weights = np.array(manifest["weights"], dtype=np.float64)
    exact = zip(statistics.cells.iter_rows(), manifest["exact"], strict=True)
    ledger = {key: [*map(_parsed, line)] for key, line in exact if line}
    return Estimate(layout, options, statistics, edges, weights), ledger
