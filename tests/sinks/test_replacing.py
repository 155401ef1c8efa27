"""An output is whole or absent, and replaces nothing that the call reads."""

import resource
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import LazyNBError, NaiveBayes
from tests import backends
from tests.jobs import READERS, TABLE, with_files


@pytest.fixture
def folder(tmp_path):
    return with_files(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_bad_last_row_leaves_the_earlier_output(folder, suffix, monkeypatch):
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 3_000)
    out = folder / f"out.{suffix}"
    out.write_text("earlier")
    with (folder / "rows.csv").open("a") as rows:
        rows.write("1,oops\n")
    with pytest.raises(LazyNBError, match="oops"):
        NaiveBayes(TABLE, "y").classify(folder / "rows.csv", to=out)
    assert out.read_text() == "earlier" and len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_full_disk_leaves_the_earlier_output(folder, lazynb_process, suffix):
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    out = folder / f"out.{suffix}"
    out.write_text("earlier")
    arguments = ["classify", "train.csv", "-t", "y", "-i", "rows.csv", "-o", out]
    done = lazynb_process(*arguments, cwd=folder, preexec_fn=little_room, check=False)
    assert "Cannot write" in done.stderr
    assert out.read_text() == "earlier" and len(list(folder.iterdir())) == 3


def heed_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_kill_leaves_the_earlier_output(folder, stop):
    pl.select(x=pl.repeat(1, 20_000_000, dtype=pl.Int8)).write_parquet(folder / "many.parquet")
    (folder / "out.csv").write_text("earlier")
    command = [
        sys.executable,
        "-m",
        "lazynb",
        "classify",
        "train.csv",
        "-t",
        "y",
        "-i",
        "many.parquet",
        "-o",
        "out.csv",
    ]
    with subprocess.Popen(command, cwd=folder, preexec_fn=heed_hangups) as job:
        while not any(p.stat().st_size for p in folder.glob(".out.csv*")):
            assert job.poll() is None, "the job ended before it could be stopped"
            time.sleep(0.01)
        job.send_signal(stop)
    assert job.returncode != 0 and (folder / "out.csv").read_text() == "earlier"
    assert stop == signal.SIGKILL or not list(folder.glob(".out.csv*"))


def test_writing_over_the_training_table_is_refused(folder):
    (folder / "link.csv").symlink_to(folder / "train.csv")
    cases = [
        (folder / "train.csv", "link.csv"),
        (pl.scan_csv(folder / "train.csv"), "train.csv"),
        (f"{folder}/train*.csv", "train_scored.csv"),
    ]
    for source, name in cases:
        with pytest.raises(LazyNBError, match="training table"):
            NaiveBayes(source, "y").classify(folder / "rows.csv", to=folder / name)
        with pytest.raises(LazyNBError, match="training table"):
            NaiveBayes(source, "y").fill(to=folder / name)


@pytest.mark.parametrize(
    "source",
    [
        lambda: "h",
        lambda: "h/*.parquet",
        lambda: "link/../link/**/*.parquet",
        lambda: pl.scan_parquet("h"),
        lambda: pl.sql("SELECT * FROM read_parquet('h/*.parquet')"),
        lambda: pl.scan_parquet("link/*.parquet"),
        lambda: pl.scan_parquet("h/*.parquet").join(TABLE.lazy(), on=["x", "y"]),
    ],
)
@pytest.mark.parametrize("to", ["h/2.parquet", "h/new.parquet", "link/new.parquet", "to.parquet"])
def test_no_part_is_replaced_or_added(tmp_path, monkeypatch, source, to):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h").mkdir()
    (tmp_path / "link").symlink_to("h")
    (tmp_path / "to.parquet").symlink_to("h/later.parquet")
    for number in range(4):
        TABLE.write_parquet(f"h/{number}.parquet")
    model = NaiveBayes(source(), "y")
    with pytest.raises(LazyNBError, match="training table"):
        model.fill(to=to)
    with pytest.raises(LazyNBError, match="training table"):
        model.classify(TABLE, to=to)
    assert model.classify(TABLE, to="made/on/the/way.parquet") == 4
    assert len(pl.read_parquet("made/on/the/way.parquet")) == 4


@pytest.mark.parametrize("suffix", READERS)
def test_the_result_may_replace_its_rows(tmp_path, suffix):
    rows, model = tmp_path / f"rows.{suffix}", NaiveBayes(TABLE, "y")
    getattr(TABLE, {"jsonl": "write_ndjson", "arrow": "write_ipc"}.get(suffix, f"write_{suffix}"))(
        rows
    )
    assert model.classify(rows, to=rows) == 4
    assert_frame_equal(READERS[suffix](rows), model.classify(TABLE))


def test_the_result_replaces_nothing_that_it_does_not_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        TABLE.write_csv(name)
    TABLE.write_excel("book.xlsx")
    TABLE.write_delta("delta")
    database = backends.SQLite(tmp_path / "rows.sqlite")
    table = database.load(TABLE)
    part = next((tmp_path / "delta").rglob("*.parquet"))
    cases = [
        ("*.csv", "a.csv", {}),
        (pl.scan_csv("a.csv").head(1), "a.csv", {}),
        ("book.xlsx", "book.xlsx", {}),
        (pl.scan_delta("delta"), part, {}),
        ("rows.sqlite", "rows.sqlite", {"format": "csv"}),
        (database.connection, "rows.sqlite", {"format": "csv", "table": table}),
    ]
    for rows, to, options in cases:
        before = (tmp_path / to).read_bytes()
        with pytest.raises(LazyNBError, match="Write somewhere else"):
            NaiveBayes(TABLE, "y").classify(rows, to=to, **options)
        assert (tmp_path / to).read_bytes() == before


def test_a_hangup_leaves_no_partial_file_behind_a_script(tmp_path):
    code = (
        "import pathlib, signal; from lazynb.sinks.atomic import atomically\n"
        "with atomically(pathlib.Path('out.csv')): signal.raise_signal(signal.SIGHUP)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, preexec_fn=heed_hangups)
    assert done.returncode == -signal.SIGHUP and not list(tmp_path.iterdir())


def test_a_failure_to_read_is_not_blamed_on_the_output(tmp_path):
    TABLE.write_csv(tmp_path / "t.csv")
    table = pl.scan_csv(tmp_path / "t.csv").with_columns(n=pl.col("y").cast(pl.Int8))
    model = NaiveBayes(table, "y", features=["x"])
    with pytest.raises(LazyNBError, match="Cannot read"):
        model.fill(to=tmp_path / "out.parquet")
    with pytest.raises(LazyNBError, match="Cannot read"):
        model.classify(table, to=tmp_path / "out.csv")
