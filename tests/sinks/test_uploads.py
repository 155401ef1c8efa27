"""A remote output is whole or absent, and replaces nothing that the call reads."""

import signal
import subprocess
import sys
import time
from datetime import timedelta

import obstore
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.remote.path import path_at
from lazynb.engines.files import files_at
from lazynb.sinks.atomic import atomically
from tests.jobs import TABLE
from tests.s3_server import Relay
from tests.sources.test_remote_files import content

pytest_plugins = ["tests.s3_server"]
ROWS = pl.DataFrame({"x": [1, 2, 9]})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx"])
def test_each_format_equals_the_local_output(bucket, tmp_path, suffix):
    nb, name = NaiveBayes(TABLE, "y"), f"out.{suffix}"
    bucket.put(f"a/{name}", "earlier")
    assert nb.classify(ROWS, to=f"{bucket.url}/a/{name}") == nb.classify(ROWS, to=tmp_path / name)
    read = pl.read_excel if suffix == "xlsx" else lambda data: data
    uploaded, local = read(bucket.get(f"a/{name}")), read((tmp_path / name).read_bytes())
    assert uploaded.equals(local) if suffix == "xlsx" else uploaded == local
    assert bucket.listed() == [f"a/{name}"]


@pytest.mark.parametrize("size", [0, 20_000_000])
def test_any_size_arrives_whole(bucket, size):
    data, path = bytes(range(250)) * (size // 250), path_at(f"{bucket.url}/model.lnb")
    with atomically(path) as file:
        file.write(data)
    assert path.read_bytes() == data and not bucket.server.unfinished_uploads()


def test_a_bad_last_row_leaves_the_earlier_output(bucket, monkeypatch):
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 3_000)
    rows, out = (
        bucket.put("rows.csv", "x\n" + "1\n" * 20_000 + "oops\n"),
        bucket.put("o.csv", "old"),
    )
    with pytest.raises(LazyNBError, match="oops"):
        NaiveBayes(TABLE, "y").classify(rows, to=out)
    assert bucket.get("o.csv") == b"old" and bucket.listed() == ["o.csv", "rows.csv"]


UPLOAD = """
import signal, sys
from lazynb.base.remote.path import path_at
from lazynb.sinks.atomic import atomically
signal.signal(signal.SIGINT, signal.default_int_handler)
with atomically(path_at(sys.argv[1], {"endpoint": sys.argv[2]})) as file:
    file.truncate(int(sys.argv[3]))
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_kill_during_the_upload_leaves_the_earlier_output(bucket, stop):
    out, before = bucket.put("out.csv", "earlier"), bucket.server.unfinished_uploads()
    with Relay(bucket.server) as relay:
        command = [sys.executable, "-c", UPLOAD, out, relay.options["aws_endpoint_url"], str(10**9)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
            while relay.passed["up"] < 1_000_000:
                assert job.poll() is None, "the job ended before it could be stopped"
                time.sleep(0.01)
            assert bucket.server.unfinished_uploads() != before
            job.send_signal(stop)
    assert job.returncode == -stop and bucket.get("out.csv") == b"earlier"
    assert stop == signal.SIGKILL or bucket.server.unfinished_uploads() == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_an_upload_is_not_held_in_memory(bucket):
    script = UPLOAD + "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    endpoint, peaks = bucket.options["aws_endpoint_url"], []
    for size in (1, 300_000_000):
        command = [sys.executable, "-c", script, f"{bucket.url}/big", endpoint, str(size)]
        peaks.append(1024 * int(subprocess.check_output(command)))
    assert bucket.store.head("big")["size"] == size and peaks[1] - peaks[0] < size / 2
    bucket.store.delete("big")


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("s3://B/t/a.csv", "s3://B/t/a.csv"),
        ("s3a://B/t/a.csv", "S3://B//t/./a.csv"),
        ("s3://B/t//a.csv", "s3a://B/u/../t/a.csv"),
        ("s3://B/t/*.csv", "s3a://B/t/new.csv"),
        ("s3://B/**/*.csv", "s3://B/new/er/new.csv"),
        ("s3://B/t/", "s3://B/t/n=1/new.csv"),
        ("s3://B/t", "s3://B/t"),
        ("s3://B", "s3://B/new.csv"),
        ("scan s3a://B/t/a.csv", "s3://B/t/a.csv"),
        ("scan s3://B/t/*.csv", "s3://B/t/new.csv"),
        ("link", "s3://B/t/a.csv"),
    ],
)
def test_the_training_table_is_never_written(bucket, source, output):
    bucket.put("t/a.csv", data := content("AB", "csv"))
    source, output = source.replace("B", bucket.name), output.replace("B", bucket.name)
    if source == "link":
        source = obstore.sign(bucket.store, "GET", "t/a.csv", timedelta(hours=1))
    elif source.startswith("scan"):
        source = pl.scan_csv(source.removeprefix("scan "), storage_options=bucket.options)
    nb = NaiveBayes(source, "y")
    with pytest.raises(LazyNBError, match="training table"):
        nb.fill(to=output, format="csv")
    with pytest.raises(LazyNBError, match="training table"):
        nb.classify(pl.DataFrame({"x": ["a"]}), to=output, format="csv")
    assert bucket.listed() == ["t/a.csv"] and bucket.get("t/a.csv") == data


@pytest.mark.parametrize(("source", "output"), [("t", "t2/a.csv"), ("t/*.csv", "t/out.parquet")])
def test_a_place_beside_the_training_table_may_be(bucket, source, output):
    bucket.put("t/a.csv", content("AB", "csv"))
    NaiveBayes(f"{bucket.url}/{source}", "y").fill(to=f"{bucket.url}/{output}")
    assert output in bucket.listed()


def test_what_another_engine_reads_is_known_by_its_place():
    [files] = files_at(["s3a://b/t/*.parquet"])
    assert files.would_read(path_at("s3://b/t/new.parquet"))
    assert not files.would_read(path_at("s3://c/t/new.parquet"))


def test_rows_are_replaced_only_by_all_that_they_held(bucket):
    nb, rows = NaiveBayes(TABLE, "y"), bucket.put("r/a.csv", ROWS.write_csv())
    for given, form in ((rows, "parquet"), (f"{bucket.url}/r", "csv")):
        with pytest.raises(LazyNBError, match="file that the rows are read from"):
            nb.classify(given, to=rows.replace("s3:", "s3a:"), format=form)
    nb.classify(rows, to=rows)
    assert_frame_equal(pl.read_csv(bucket.get("r/a.csv")), nb.classify(ROWS))


@pytest.mark.parametrize(
    ("key", "obstacle"),
    [("f", "not a regular"), ("new/", "not a regular"), ("store", "a database")],
)
def test_folders_and_databases_are_not_replaced(bucket, key, obstacle):
    bucket.put("f/part-0.csv", "x\n1\n")
    bucket.put("store", "SQLite format 3\0")
    with pytest.raises(LazyNBError, match=obstacle):
        NaiveBayes(TABLE, "y").classify(ROWS, to=f"{bucket.url}/{key}", format="csv")
