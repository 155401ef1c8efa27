"""Whatever `save` writes opens again; anything else is an error at `load`, and a cheap one."""

import io
import json
import math
import random
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import lazynb
from lazynb import LazyNBError, NaiveBayes
from lazynb.snapshots import archive
from tests.snapshots.snapshot_files import SAVED, members_of, mutate, parsed, use, zipped
from tests.snapshots.test_snapshots import TICKETS
from tests.tables import labelled

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
PLAIN, CALIBRATED = SAVED / "format_1.lnb", SAVED / "format_1_calibrated.lnb"
ORDERS = pl.read_csv(SAVED / "orders.csv")
MANY = 60_000_000


def with_value(source, place, value):
    """The members of a file, with one value of its manifest replaced."""
    members = members_of(source)
    part = members["manifest.json"] = json.loads(members["manifest.json"])
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    return members


def assert_refused(path, why=""):
    with pytest.raises(LazyNBError, match=f"is damaged .*{why}"):
        lazynb.load(path)


@pytest.mark.parametrize(
    ("source", "place", "value"),
    [
        (PLAIN, ["version"], "1"),
        (PLAIN, ["names"], ["team"]),
        (PLAIN, ["names", 0], 3),
        (PLAIN, ["left_out"], []),
        (PLAIN, ["left_out", "team"], "\ud800"),
        (PLAIN, ["columns", 1, "use"], "target"),
        (PLAIN, ["columns", 5, "use"], "gamma"),
        (PLAIN, ["columns", 5, "use"], "gaussian"),
        (PLAIN, ["columns", 5, "family"], "float"),
        (PLAIN, ["columns", 6, "use"], "poisson"),
        (PLAIN, ["columns", 6, "unit"], None),
        (PLAIN, ["options", "alpha"], -1),
        (PLAIN, ["prior"], "flat"),
        (PLAIN, ["prior"], [["tech", "much"]]),
        (PLAIN, ["cost", 0, 2], math.nan),
        (PLAIN, ["moments"], []),
        (PLAIN, ["counts", 0], "age"),
        (PLAIN, ["weights"], [[1.0]]),
        (PLAIN, ["exact"], []),
        (PLAIN, ["exact", 0, 0, 0], ["-0x3", "0x1"]),
        (PLAIN, ["exact", 0, 0, 1], ["0x3", "0x0"]),
        (PLAIN, ["exact", 0, 0, 1], ["0x" + "f" * 3000, "0x1"]),
        (PLAIN, ["exact", 0, 0, 3], math.nan),
        (CALIBRATED, ["options", "half_life"], 0.0),
        (CALIBRATED, ["options", "as_of"], "today"),
        (CALIBRATED, ["edges"], {}),
        (CALIBRATED, ["edges", "price"], [[1.0, 2.0, 3.0]]),
        (CALIBRATED, ["edges", "price", 0], [1.0]),
        (CALIBRATED, ["edges", "price", 0], [3.0, 2.0, 1.0]),
        (CALIBRATED, ["edges", "price", 1], [math.nan]),
        (CALIBRATED, ["weights"], None),
        (CALIBRATED, ["weights"], [[1.0, 1.0]]),
        (CALIBRATED, ["weights", 0, 0], math.inf),
        (CALIBRATED, ["weights", 0, 0], -1),
    ],
    ids=lambda value: ascii(getattr(value, "stem", value))[:30],
)
def test_a_wrong_value_in_the_manifest(source, place, value, tmp_path):
    assert_refused(zipped(tmp_path / "s.lnb", with_value(source, place, value)))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("terms", lambda terms: terms[:-1]),
        ("terms", lambda terms: terms + 7),
        ("pairs", lambda pairs: pairs[::-1]),
        ("rows", np.negative),
        ("cuts", lambda cuts: cuts * np.nan),
        ("values", lambda values: values - 5),
        ("weights", np.negative),
        ("intercepts", lambda intercepts: intercepts[1:]),
        ("curves", np.zeros_like),
        ("moments", lambda moments: np.tile(moments, 9)),
    ],
)
def test_wrong_terms_of_a_calibration(name, change, tmp_path):
    members, name = members_of(SAVED / "format_2_calibrated.lnb"), f"calibration/{name}.npy"
    members[name] = change(parsed(name, members[name]))
    assert_refused(zipped(tmp_path / "s.lnb", members))


def test_the_names_that_save_writes(tmp_path):
    model = NaiveBayes(labelled("g c x", A=[(1, "r", 1.5)], B=[(1, "b", 8.0)]), "y", by="g")
    model.snapshot().save(tmp_path / "s.lnb")
    members = {name: parsed(name, data) for name, data in members_of(tmp_path / "s.lnb").items()}
    assert [*members] == [
        *("manifest.json", "types.parquet", "cells.parquet"),
        *("size.npy", "frequency.npy", "newest.npy"),
        *(f"moments/{name}.npy" for name in ("count", "mean", "deviation", "squares")),
        *(f"sums/{name}.npy" for name in ("count", "total", "positive", "negative")),
        "counts/0/values.parquet",
        *(f"counts/0/{name}.npy" for name in ("cell", "value", "count", "filled")),
    ]
    manifest = members["manifest.json"]
    assert [*manifest] == [
        *("format", "version", "names", "left_out", "columns", "options", "where", "prior"),
        *("cost", "moments", "sums", "counts", "edges", "weights", "exact"),
    ]
    assert [*manifest["options"]] == ["alpha", "ddof", "half_life", "as_of", "calibrate"]
    column = manifest["columns"][0]
    assert [*column] == ["use", "name", "type", "family", "tidied", "unit", "is_forced"]
    assert manifest["exact"][0] == [[["0x1", "0x1"], ["0x3", "0x2"], ["0x9", "0x4"], 0.0]]
    assert members["cells.parquet"].columns == ["k0", "label"]
    assert members["counts/0/values.parquet"].columns == ["value"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.lnb")), ids=lambda path: path.stem)
def test_a_stored_file_is_saved_again_with_the_same_content(path, tmp_path):
    lazynb.load(path).save(tmp_path / "s.lnb")
    stored, saved = members_of(path), members_of(tmp_path / "s.lnb")
    assert [*saved] == [*stored]
    for name in stored:
        old, new = parsed(name, stored[name]), parsed(name, saved[name])
        assert old.equals(new) if name.endswith(".parquet") else np.array_equal(old, new), name


def test_unknown_keys_pass(tmp_path):
    wanted = lazynb.load(PLAIN).probabilities()
    for place in (["later"], ["options", "later"], ["columns", 0, "later"]):
        path = zipped(tmp_path / "s.lnb", with_value(PLAIN, place, {"a": ["b"]}))
        assert lazynb.load(path).probabilities().equals(wanted)


@pytest.mark.parametrize("name", [name for name in members_of(PLAIN) if name.endswith(".npy")])
def test_a_wrong_array(name, tmp_path):
    members = members_of(PLAIN)
    array = parsed(name, members[name])
    wrong = [array[1:], array[None], array.astype("U3"), array.astype(object), array.sum()[...]]
    if array.dtype.kind == "i":
        wrong += [-1 - array, array + 4, array + 2**40, array * 1.0]
    else:
        wrong += [array + np.nan, array - np.inf, array.astype(np.int64)]
        wrong += [] if name == "sums/total.npy" else [array + np.inf]
        wrong += [] if name in ("newest.npy", "moments/mean.npy") else [-1 - array]
    for other in wrong:
        assert_refused(zipped(tmp_path / "s.lnb", members | {name: other}))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("types", lambda frame: frame.drop("c7")),
        ("types", lambda frame: frame.cast({"c0": pl.Enum(["tech"])})),
        ("types", lambda frame: frame.cast({"c2": pl.Int8})),
        ("cells", lambda frame: frame[1:]),
        ("cells", lambda frame: frame[[0, 0, 1, 2]]),
        ("cells", lambda frame: frame.rename({"k0": "shop"})),
        ("cells", lambda frame: frame.with_columns(pl.col("label").replace("tech", None))),
        ("cells", lambda frame: frame.with_columns(pl.concat_list("k0"))),
        ("counts/2/values", lambda frame: frame[1:]),
        ("counts/2/values", lambda frame: frame[[0, 0]]),
        ("counts/2/values", lambda frame: pl.DataFrame({"value": [1, 2]})),
        ("counts/2/values", lambda frame: pl.DataFrame({"value": ["a", None]})),
        ("counts/2/values", lambda frame: pl.DataFrame({"value": ["a", "b", "c"]})),
    ],
)
def test_a_wrong_table(name, change, tmp_path):
    members, name = members_of(PLAIN), f"{name}.parquet"
    members[name] = change(parsed(name, members[name]))
    assert_refused(zipped(tmp_path / "s.lnb", members))


def by_arrow(values):
    data = io.BytesIO()
    pq.write_table(pa.table({"value": values}), data, compression="zstd")
    return data.getvalue()


def claiming(shape):
    data = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(data, header)
    return data.getvalue() + bytes(32)


def inflating_members():
    """Changes to a small file that would each take 60 MB or far more to read."""
    members, text = members_of(PLAIN), "a" * MANY
    manifest, values = members["manifest.json"], "counts/2/values.parquet"
    yield {"manifest.json": manifest + b" " * MANY}
    yield {"manifest.json": b"[" * MANY}
    yield {"manifest.json": b"[" * 1_000_000}
    yield {"manifest.json": manifest[:-1] + b', "more": [' + b"[]," * (MANY // 3) + b"0]}"}
    yield with_value(PLAIN, ["more"], text)
    yield with_value(PLAIN, ["more"], [text[:1000]] * (MANY // 1000))
    yield with_value(PLAIN, ["names", 0], text)
    yield with_value(PLAIN, ["names"], [text[:60]] * (MANY // 30))
    yield with_value(PLAIN, ["exact", 0, 0, 1, 0], "0x" + text)
    yield {"size.npy": np.zeros(MANY // 8)}
    yield {"size.npy": members["size.npy"] + bytes(MANY)}
    yield {"moments/mean.npy": claiming((4, 10**9))}
    yield {"cells.parquet": members["cells.parquet"] + bytes(MANY)}
    yield {values: b"PAR1" + bytes(MANY) + members[values]}
    yield {values: pl.DataFrame({"value": np.zeros(MANY // 4, np.int64)})}
    yield {values: by_arrow([np.zeros(MANY // 4), [1.0]])}
    yield {values: by_arrow(pa.array([bytes(MANY // 2), b"a" * (MANY // 2)], pa.binary(MANY // 2)))}
    yield {"more.bin": bytes(MANY)}
    zeros = np.zeros(MANY // 2, np.int32)
    yield {"counts/2/cell.npy": zeros, "counts/2/value.npy": zeros}
    yield {
        "cells.parquet": pl.DataFrame({"k0": zeros, "label": zeros}),
        "size.npy": np.zeros(len(zeros)),
    }


# The peak of resident memory, unlike `ru_maxrss`, starts afresh in a new program.
MEASURE = """
import pathlib, re, sys, lazynb

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

lazynb.load(sys.argv[1])
start = peak()
for path in sys.argv[2:]:
    try:
        lazynb.load(path)
    except lazynb.LazyNBError as error:
        print((peak() - start) // 1000, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_small_files_that_inflate_are_refused_before_they_do(tmp_path):
    paths = [
        zipped(tmp_path / f"{i}.lnb", members_of(PLAIN) | changed)
        for i, changed in enumerate(inflating_members())
    ]
    command = [sys.executable, "-c", MEASURE, PLAIN, *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == len(paths)
    assert all("is damaged" in line for line in lines)
    megabytes = [int(line.split()[0]) for line in lines]
    # The last two agree in their shapes, so that only their first rows give them away.
    assert max(megabytes[:-2]) < 55 and max(megabytes) < 250, lines


def test_a_compression_that_cannot_be_read_in_pieces(tmp_path):
    assert_refused(zipped(tmp_path / "s.lnb", members_of(PLAIN), zipfile.ZIP_BZIP2), "compression")


LONG, ROW = 'é"\\' * 400_000, np.arange(10_000)
CATEGORIES = ["a" * 10_000 + str(i) for i in range(300)]
LARGE = {
    "long values": lambda: ({"c": ["a" * MANY, "b"], "y": [1, 2]}, {}),
    "long labels": lambda: ({"x": [1, 2], "y": [LONG, "b"]}, {"prior": {LONG: 1, "b": 2}}),
    "long threshold": lambda: ({"x": [1, 2], "y": [LONG, "b"]}, {"threshold": {LONG: 0.3}}),
    "long names": lambda: ({LONG: [1, 2], LONG + "s": date(2024, 1, 1), "y": [1, 2]}, {}),
    "long where": lambda: ({"c": ["a", "b"], "y": [1, 2]}, {"where": f"c <> '{LONG}'"}),
    "long enum": lambda: (
        {"x": [1, 2], "y": pl.Series(CATEGORIES[:2], dtype=pl.Enum(CATEGORIES))},
        {},
    ),
    "extreme floats": lambda: (
        {"y": ROW[:4000] // 2, "x": [1e150, 5e-324] * 2000, "w": [1.0, 5e-324] * 2000},
        {"weight": "w"},
    ),
    "overflowed total": lambda: (
        {"x": [1e308, 1e308, 0], "y": [1, 1, 2]},
        {"kinds": {"x": "bernoulli"}},
    ),
}


# These are large against a tenth of the room that `load` allows any file, which is quicker.
REPETITIVE = {
    "ids": lambda: ({"c": np.arange(100_000).astype(str), "y": np.arange(100_000) % 2}, {}),
    "groups of zeros": lambda: ({"g": ROW // 2, "y": ROW % 2, "x": 0.0}, {"by": "g"}),
    "classes": lambda: ({"g": ROW // 1_000, "y": ROW % 1_000, "c": "a"}, {"by": "g"}),
    "costs": lambda: (
        {"x": ROW[:135], "y": ROW[:135]},
        {"cost": dict.fromkeys(np.ndindex(135, 135), 1)},
    ),
}


@pytest.mark.parametrize("name", [*LARGE, *REPETITIVE])
def test_large_and_repetitive_snapshots_open(name, tmp_path, monkeypatch):
    if name in REPETITIVE:
        for limit in ("SPARE_BYTES", "_SPARE_ITEMS"):
            monkeypatch.setattr(archive, limit, getattr(archive, limit) // 10)
    columns, options = (LARGE | REPETITIVE)[name]()
    table = pl.DataFrame(columns)
    snapshot = NaiveBayes(table, "y", **options).snapshot()
    snapshot.save(tmp_path / "s.lnb")
    loaded = lazynb.load(tmp_path / "s.lnb")
    assert loaded.predict_joint_log_proba(table[:3]).equals(
        snapshot.predict_joint_log_proba(table[:3])
    )


def test_an_emptied_snapshot_opens(tmp_path):
    table = labelled("c x", A=[("r", 1.0)], B=[("b", 8.0)])
    NaiveBayes(table, "y").snapshot().remove(table).save(tmp_path / "s.lnb")
    assert lazynb.load(tmp_path / "s.lnb").add(table).predict({"c": "b"}) == "B"


def test_every_engine_saves_a_snapshot_that_opens(engine, tmp_path):
    table = TICKETS.drop("tags").with_columns(day=pl.date(2024, 1, "rows"), paid=pl.col("age") > 30)
    kinds = {"text": "bernoulli", "calls": "poisson", "day": "categorical", "rows": "binned"}
    snapshot = engine.model(table, "team", kinds=kinds, by="shop").snapshot()
    snapshot.save(tmp_path / "s.lnb")
    assert lazynb.load(tmp_path / "s.lnb").probabilities().equals(snapshot.probabilities())


def test_what_would_not_load_is_not_saved(tmp_path):
    snapshot = lazynb.load(PLAIN)
    snapshot._estimate.statistics.size[0] = np.nan
    with pytest.raises(LazyNBError, match="was not saved"):
        snapshot.save(tmp_path / "s.lnb")
    assert not [*tmp_path.iterdir()]


def test_random_damage_gives_a_result_or_an_error(tmp_path):
    results = []
    for seed in range(200):
        source, rows = [(PLAIN, TICKETS), (CALIBRATED, ORDERS)][seed % 2]
        mutate(source, tmp_path / "s.lnb", random.Random(seed))
        results.append(use(tmp_path / "s.lnb", rows))
    assert min(results) == 0 and max(results) == 8


def test_a_date_beyond_the_calendar_opens(tmp_path):
    days = pl.Series([1, 2**31 - 1], dtype=pl.Int32).cast(pl.Date)
    table, path = labelled(A=[date(1970, 1, 2)], B=[date(1970, 1, 3)]), tmp_path / "s.lnb"
    NaiveBayes(table, "y", kinds={"x": "categorical"}).snapshot().save(path)
    members, name = members_of(path), "counts/0/values.parquet"
    members[name] = pl.DataFrame(
        {"value": days[parsed(name, members[name])["value"].rank("min") - 1]}
    )
    taken = lazynb.load(zipped(path, members))
    assert taken.predict_proba(days.to_frame("x"))["A"].to_list() == approx([2 / 3, 1 / 2])
    assert taken.probabilities()["value"].drop_nulls().unique().to_list() == ["1970-01-02"]
