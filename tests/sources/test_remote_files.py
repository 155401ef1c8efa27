"""Files on a real S3 server are the same tables as on a disk."""

import gzip
import io
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import obstore
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.remote.path import path_at
from lazynb.engines.polars.table import PolarsTable
from tests.conftest import PENGUINS
from tests.s3_server import Relay

pytest_plugins = ["tests.s3_server"]
WRITERS = {
    "t.csv": pl.DataFrame.write_csv,
    "t.jsonl": pl.DataFrame.write_ndjson,
    "t.json": pl.DataFrame.write_json,
    "t.parquet": pl.DataFrame.write_parquet,
    "t.arrow": pl.DataFrame.write_ipc,
    "t.arrows": pl.DataFrame.write_ipc_stream,
    "t.xlsx": pl.DataFrame.write_excel,
    "t.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "no extension": pl.DataFrame.write_parquet,
    "odd [1] ?#%41+é.parquet": pl.DataFrame.write_parquet,
    "odd [1] ?#%41+é.csv": pl.DataFrame.write_csv,
}


def content(labels, form="parquet"):
    file = io.BytesIO()
    getattr(pl.DataFrame({"x": "a", "y": list(labels)}), f"write_{form}")(file)
    return file.getvalue()


def labels(source, **options):
    return "".join(NaiveBayes(source, "y", **options).fill()["y"])


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_equals_the_local_file(bucket, penguins, tmp_path, name):
    WRITERS[name](penguins, tmp_path / name)
    bucket.put_folder(tmp_path)
    remote = NaiveBayes(f"{bucket.url}/{name}", "species", storage_options=bucket.options)
    local = NaiveBayes(tmp_path / name, "species")
    assert_frame_equal(remote.probabilities(), local.probabilities())
    assert_frame_equal(remote.classify(f"{bucket.url}/{name}"), local.classify(tmp_path / name))


def test_copies_are_private_and_removed(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    modes, aggregate = [], PolarsTable.aggregate

    def noting(*arguments):
        modes.extend(folder.stat().st_mode & 0o777 for folder in tmp_path.iterdir())
        return aggregate(*arguments)

    monkeypatch.setattr(PolarsTable, "aggregate", noting)
    url = bucket.put("t.csv", "Titel\n\nPreis;Rückgabe\n1.299,50;ja\n19,90;nein\n".encode("cp1252"))
    assert NaiveBayes(url, "rückgabe", encoding="cp1252").predict({"preis": 1100}) == "ja"
    with pytest.raises(LazyNBError, match=r"s3://.*t\.csv' is not UTF-8"):
        NaiveBayes(url, "rückgabe").predict({})
    assert set(modes) == {0o700} and not list(tmp_path.iterdir())


TREE = {
    "t/year=2023/part-0.parquet": "A",
    "t/year=2024/part-0.parquet": "B",
    "t/year=2024/part-1": "C",
    "t/year=__HIVE_DEFAULT_PARTITION__/a.parquet": "D",
    "t/_temporary/part-9.parquet": "E",
    "t/.hidden.parquet": "F",
    "t/jan.parquet/part-0.parquet": "G",
    "t/city=a%2Fb/top.parquet": "H",
    "t/top.parquet": "I",
    "t2/other.parquet": "J",
}


@pytest.mark.parametrize(
    "place",
    [
        *("t", "t/", "t//year=2024", "t/*.parquet", "t/**/*.parquet", "t/**", "t/year=202?"),
        *(
            "t/*/part-[01].parquet",
            "t*/*.parquet",
            "t/_temporary/*",
            "t/_temporary",
            "**/o*",
            "t/*",
        ),
    ],
)
def test_folders_and_globs_equal_local_ones(bucket, tmp_path, monkeypatch, place):
    others = {"t/_SUCCESS": b"", "t/README.md": b"notes", "t/empty.parquet": b""}
    for key, data in ({key: content(label) for key, label in TREE.items()} | others).items():
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(data)
    bucket.put_folder(tmp_path)
    monkeypatch.chdir(tmp_path)
    remote = NaiveBayes(f"{bucket.url}/{place}", "y", features=["x"]).fill()
    assert_frame_equal(remote, NaiveBayes(place, "y", features=["x"]).fill())


def test_a_whole_bucket_of_text_partitions(bucket):
    bucket.put("n=1/a.csv", content("A", "csv"))
    bucket.put("n=2/a.csv", content("B", "csv"))
    assert NaiveBayes(bucket.url, "y").fill().rows() == [("a", "A", 1), ("a", "B", 2)]
    bucket.put("n=3/a.parquet", content("C"))
    with pytest.raises(LazyNBError, match=r"mixes formats: 's3://.*n=2/a\.csv' is csv"):
        labels(bucket.url)


@pytest.mark.parametrize("held", [False, True], ids=["path", "scan"])
@pytest.mark.parametrize("form", ["parquet", "csv", "ipc", "ndjson"])
def test_each_call_sees_new_and_replaced_objects(bucket, form, held):
    bucket.put(f"t/1.{form}", content("AB", form))
    source = f"{bucket.url}/t/*.{form}"
    if held:
        source = getattr(pl, f"scan_{form}")(source, storage_options=bucket.options)
    nb = NaiveBayes(source, "y")
    assert "".join(nb.fill()["y"]) == "AB"
    bucket.put(f"t/1.{form}", content("BB", form))
    assert "".join(nb.fill()["y"]) == "BB"
    bucket.put(f"t/2.{form}", content("CCC", form))
    assert nb.predict({"x": "a"}) == "C"
    bucket.store.delete(f"t/1.{form}")
    assert "".join(nb.fill()["y"]) == "CCC"


@pytest.mark.parametrize("place", ["t/1.parquet", "t", "t/*", "t/1.csv", "scan"])
def test_a_change_during_the_call_is_noticed(bucket, monkeypatch, place):
    form = "csv" if "csv" in place else "parquet"
    bucket.put(f"t/1.{form}", content("AAB", form))
    changes, aggregate = ["ABB"], PolarsTable.aggregate

    def then_changed(*arguments):
        statistics = aggregate(*arguments)
        if changes:
            bucket.put(f"t/1.{form}", content(changes.pop(), form))
        return statistics

    monkeypatch.setattr(PolarsTable, "aggregate", then_changed)
    source = f"{bucket.url}/{place}"
    if place == "scan":
        source = pl.scan_parquet(f"{bucket.url}/t/*.parquet", storage_options=bucket.options)
    assert NaiveBayes(source, "y").predict({"x": "a"}) == "B"
    changes += ["A" * n for n in range(1, 30)]
    with pytest.raises(LazyNBError, match="changed while it was being read"):
        NaiveBayes(source, "y").predict({"x": "a"})


def test_parquet_is_read_by_column(bucket):
    numbers = np.random.default_rng(0).normal(size=(40_000, 50))
    wide = pl.DataFrame(numbers).with_columns(y=pl.col("column_7") > 0)
    wide.write_parquet(file := io.BytesIO())
    url = bucket.put("wide.parquet", file.getvalue())
    with Relay(bucket.server) as relay:
        assert NaiveBayes(url, "y", storage_options=relay.options).predict({"column_7": 2}) is True
    size = len(file.getvalue())
    assert size / 60 < relay.passed["down"] < size / 10


@pytest.mark.parametrize("held", [False, True], ids=["path", "scan"])
def test_a_delta_table_is_read_by_its_log(bucket, tmp_path, held):
    def write(label, mode):
        frame = pl.DataFrame({"x": "a", "y": [label]})
        frame.write_delta(tmp_path / "d", mode=mode, delta_write_options={"partition_by": "x"})
        bucket.put_folder(tmp_path)

    write("A", "error")
    options = bucket.options | {"AWS_S3_ALLOW_UNSAFE_RENAME": "true", "allow_http": "true"}
    url = f"{bucket.url}/d"
    source = pl.scan_delta(url, storage_options=options) if held else url
    nb = NaiveBayes(source, "y", storage_options=options)
    assert nb.predict({}) == "A"
    write("B", "overwrite")
    assert nb.fill().rows() == [("a", "B")]
    for parts in (f"{url}/x=a", f"{url}/**/*.parquet", bucket.url, f"{bucket.url}/*/*/*.parquet"):
        with pytest.raises(LazyNBError, match=f"Delta table '{url}'"):
            labels(parts)
    with pytest.raises(LazyNBError, match=f"Delta table '{url}'"):
        labels(pl.scan_parquet(f"{url}/**/*.parquet", storage_options=bucket.options))
    part = next(key for key in bucket.listed() if key.endswith(".parquet"))
    with pytest.raises(LazyNBError, match=r"part of a Delta table|training table"):
        nb.fill(to=f"{bucket.url}/{part}")


@pytest.mark.parametrize(("key", "form"), [("t.csv", "csv"), ("t.pq", "parquet"), ("t", "parquet")])
def test_a_presigned_link(bucket, key, form):
    bucket.put(key, content("AB", form))
    assert labels(obstore.sign(bucket.store, "GET", key, timedelta(hours=1))) == "AB"


def test_a_scan_of_listed_files(bucket):
    urls = [bucket.put(f"{label}.parquet", content(label)) for label in "ABC"]
    assert labels(pl.scan_parquet(urls, storage_options=bucket.options)) == "ABC"


@pytest.mark.parametrize("key", ["t", "t.csv"])
def test_an_empty_object(bucket, key):
    with pytest.raises(LazyNBError, match="is empty"):
        labels(bucket.put(key, b""))


def test_a_url_in_a_path(bucket):
    with pytest.raises(LazyNBError, match="Give it as text"):
        labels(Path(bucket.url) / "t.csv")


def test_a_database_file_is_refused(bucket):
    with pytest.raises(LazyNBError, match="is a database"):
        labels(bucket.put("t.duckdb", "anything"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("S3A://b//t/./x/../a.csv", "s3://b/t/a.csv"),
        ("gcs://b/t/", "gs://b/t"),
        ("abfss://c@a.dfs.core.windows.net/t", "abfss://c@a.dfs.core.windows.net/t"),
    ],
)
def test_spellings(written, meant):
    assert path_at(written).url == meant


def test_the_command_line(bucket, lazynb):
    url = bucket.put("p.csv", PENGUINS.read_bytes())
    flags = [f"--storage-option={name}={value}" for name, value in bucket.options.items()]
    lazynb("classify", url, "-t", "species", "-i", url, "-o", f"{bucket.url}/out.csv", *flags)
    local = lazynb("classify", PENGUINS, "-t", "species", "-i", PENGUINS).stdout
    assert_frame_equal(pl.read_csv(bucket.get("out.csv")), pl.read_csv(local.encode()))
