"""Takes saved snapshots apart, damages them, and puts them to every use."""

import contextlib
import io
import json
import math
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

import lazynb

SAVED = Path(__file__).parent / "data"
ODD_VALUES = [
    *(None, True, 0, -1, 2, 0.5, 1e308, 5e-324, 10**400, math.nan, math.inf, [], [[]], {}, [1.0]),
    *("", "x", "\ud800", "0x0", "-0x1", "0x" + "f" * 900, "0x1" + "0" * 900, "uniform"),
    *("target", "group", "weight", "time", "categorical", "gaussian", "binned", "poisson"),
    *("multinomial", "bernoulli", "complement", "text", "list", "integer", "float", "boolean"),
]
ODD_NUMBERS = [0, -1, 1, 7, 0.5, 5e-324, 1e18, 1e308, -1e308, math.nan, math.inf]
ODD_TYPES = [
    *(pl.String, pl.Int8, pl.Int64, pl.Float32, pl.Float64, pl.Boolean, pl.Date, pl.Binary),
    *(pl.Datetime("ns", "UTC"), pl.Decimal(5, 2), pl.Categorical, pl.Enum(["a"]), pl.Null),
    *(pl.List(pl.String), pl.Array(pl.Int8, 2), pl.Struct({"a": pl.Int8}), pl.Time),
]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def parsed(name, data):
    if name.endswith(".json"):
        return json.loads(data)
    return np.load(io.BytesIO(data)) if name.endswith(".npy") else pl.read_parquet(data)


def spelled(member):
    data = io.BytesIO()
    if isinstance(member, np.ndarray):
        np.save(data, member)
    elif isinstance(member, pl.DataFrame):
        member.write_parquet(data)
    else:
        return member if isinstance(member, bytes) else json.dumps(member).encode()
    return data.getvalue()


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, spelled(member))
    return path


def mutate(source, path, rng):
    """Write a copy of a snapshot with one random change."""
    members = members_of(source)
    ending = rng.choice([".json", ".npy", ".parquet"])
    name = rng.choice([name for name in members if name.endswith(ending)])
    choice = rng.random()
    if choice < 0.05:
        path.write_bytes(_other_bytes(source.read_bytes(), rng))
        return
    if choice < 0.07:
        del members[name]
    elif choice < 0.12:
        members[name] = members[rng.choice([name for name in members if name.endswith(ending)])]
    elif choice < 0.4:
        members[name] = _other_bytes(members[name], rng)
    else:
        change = {".json": _other_json, ".npy": _other_array, ".parquet": _other_frame}[ending]
        members[name] = change(parsed(name, members[name]), rng)
    zipped(path, members)


def _other_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 3])):
        at, new = rng.randrange(len(data)), rng.randbytes(1)
        data = data[:at] + rng.choice([new] * 6 + [b"", new * 2, b"\xff" * 4]) + data[at + 1 :]
    return data


def _other_json(value, rng):
    if not (value and isinstance(value, list | dict)):
        return rng.choice(ODD_VALUES)
    key, choice = (
        rng.choice([*value] if isinstance(value, dict) else range(len(value))),
        rng.random(),
    )
    if choice < 0.05:
        del value[key]
    elif choice < 0.1 and isinstance(value, list):
        value.insert(key, rng.choice(value))
    else:
        value[key] = rng.choice(ODD_VALUES) if choice < 0.15 else _other_json(value[key], rng)
    return value


@np.errstate(all="ignore")
def _other_array(array, rng):
    if array.size and rng.random() < 0.7:
        place = rng.choice([rng.randrange(array.size), slice(None)])
        array.flat[place] = np.array(rng.choice(ODD_NUMBERS)).astype(array.dtype)
        return array
    recast = array.astype(rng.choice(["f4", ">f8", "i4", "i8", "u8", "?", "U3", "O"]))
    return rng.choice([array[1:], array[::-1], array.T, array[None], array.ravel(), recast])


def _other_frame(frame, rng):
    name, dtype = rng.choice(frame.columns), rng.choice(ODD_TYPES)
    column = pl.Series(name, dtype=dtype).clear(len(frame))
    with contextlib.suppress(pl.exceptions.PolarsError):
        numbers = pl.Series(name, range(len(frame)), pl.Int64) * rng.choice([1, -1, 10**9])
        column = numbers.cast(rng.choice([dtype, frame[name].dtype]), strict=False)
    changed = [frame.with_columns(column)] * 4
    changed += [frame[1:], frame.reverse(), pl.concat([frame, frame]), frame.rename({name: "z"})]
    return rng.choice(changed)


def use(path, rows):
    """Load a file and call everything; the number of calls that gave a result."""
    calls = [
        lambda snapshot: snapshot.predict(rows.row(0, named=True)),
        lambda snapshot: snapshot.classify(rows, probabilities=True),
        lambda snapshot: snapshot.score(rows),
        lambda snapshot: str(snapshot.explain(rows.row(1, named=True))),
        lambda snapshot: snapshot.probabilities(),
        lambda snapshot: snapshot.add(rows).predict_proba(rows),
        lambda snapshot: snapshot.remove(rows[:1]).predict_proba(rows),
        repr,
    ]
    results = 0
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(lazynb.LazyNBError):
        snapshot = lazynb.load(path)
        for call in calls:
            with contextlib.suppress(lazynb.LazyNBError):
                call(snapshot)
                results += 1
    return results
