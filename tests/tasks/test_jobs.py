"""Streaming classify and fill: order, pass-through and bounded memory."""

import logging
import os
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import NaiveBayes
from tests.jobs import READERS, TABLE, with_files
from tests.tables import labelled


@pytest.fixture
def folder(tmp_path):
    return with_files(tmp_path)


@pytest.mark.parametrize("suffix", READERS)
def test_one_model_streams_every_row_in_order(folder, suffix, monkeypatch, statements):
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 3_000)
    model, out = NaiveBayes(folder / "train.csv", "y"), folder / f"out.{suffix}"
    assert model.classify(folder / "rows.csv", to=out, probabilities=True) == 20_000
    assert sum("AGGREGATE" in text for text in statements()) == 1
    assert_frame_equal(
        READERS[suffix](out), model.classify(pl.read_csv(folder / "rows.csv"), probabilities=True)
    )


def test_rows_from_a_database(database, tmp_path):
    rows = pl.DataFrame(
        {"code": ["007", None], "x": [1.0, 9.0], "flag": [True, None], "n": [2**40, 1]}
    )
    model = NaiveBayes(database.connection, "y", table=database.load(TABLE))
    model.classify(database.connection, table=database.load(rows), to=tmp_path / "out.parquet")
    assert_frame_equal(
        pl.read_parquet(tmp_path / "out.parquet"), NaiveBayes(TABLE, "y").classify(rows)
    )


def test_other_columns_pass_through(tmp_path):
    lines = [
        "zip,phone,price,x,note",
        '00501,+4412,1.5,1.0,"a, ""b"""',
        "10001,+331,NA,9, padded ",
    ]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    model = NaiveBayes(TABLE, "y")
    model.classify(tmp_path / "rows.csv", to=tmp_path / "out.csv")
    assert [
        line.rsplit(",", 2)[0] for line in (tmp_path / "out.csv").read_text().splitlines()
    ] == lines
    typed = model.classify(tmp_path / "rows.csv")
    assert typed.select("zip", "phone", "price").rows() == [
        ("00501", "+4412", 1.5),
        ("10001", "+331", None),
    ]


def test_a_blank_line_in_a_single_column_is_a_row(tmp_path):
    pl.DataFrame({"x": [1.0, None, 9.0]}).write_csv(tmp_path / "rows.csv")
    assert NaiveBayes(TABLE, "y").predict(tmp_path / "rows.csv").to_list() == ["A", "A", "B"]


def test_no_rows_still_give_a_file(tmp_path):
    for suffix in ("csv", "parquet"):
        NaiveBayes(TABLE, "y").classify(TABLE.clear().lazy(), to=tmp_path / f"out.{suffix}")
        assert READERS[suffix](tmp_path / f"out.{suffix}").columns == [
            "x",
            "y",
            "prediction",
            "probability",
        ]


GAPPY = pl.DataFrame(
    {"x": [1.0, 2.0, 1.5, 8.0, 9.0, 8.5, 5.0], "y": [1, 1, None, 2, 1, None, None]}
)


def test_fill(engine, caplog):
    caplog.set_level(logging.INFO, "lazynb")
    model = engine.model(GAPPY, where="x < 9")
    assert model.fill(0.9)["y"].to_list() == [1, 1, 1, 2, 1, 2, 2]
    assert "Filled 3 of 3" in caplog.text
    assert engine.model(GAPPY).fill(min_probability=0.8)["y"].to_list() == [
        1,
        1,
        1,
        2,
        1,
        None,
        None,
    ]


def test_fill_pandas_and_files(tmp_path):
    frame = labelled(A=[1.0, 2.0], B=[8.0, 9.0, 8.5]).to_pandas().set_axis(list("vwxyz"))
    frame.loc["z", "y"] = None
    assert NaiveBayes(frame, "y").fill()["y"].to_dict() == dict(zip("vwxyz", "AABBB", strict=True))
    assert frame["y"].isna().sum() == 1
    (tmp_path / "t.csv").write_text("x,y\n1.0,1\n2.00,1\n8,2\n9,2\n8.5,NA\n1.5,\n")
    assert NaiveBayes(tmp_path / "t.csv", "y").fill(to=tmp_path / "out.csv") == 2
    assert (tmp_path / "out.csv").read_text() == "x,y\n1.0,1\n2.00,1\n8,2\n9,2\n8.5,2\n1.5,1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_many_classes_stream_in_bounded_memory(tmp_path, suffix):
    code = f"""
import polars as pl
from lazynb import NaiveBayes
model = NaiveBayes(pl.select(y=pl.int_range(1_000), x=pl.lit("a")), "y")
rows = pl.select(x=pl.repeat("a", 100_000))
model.classify(rows, to="out.{suffix}", probabilities=True)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    two_threads = os.environ | {"POLARS_MAX_THREADS": "2"}
    peak = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=two_threads)
    assert int(peak) < 600_000  # in kilobytes; the probabilities alone are 800,000
    scan = pl.scan_parquet if suffix == "parquet" else pl.scan_ipc
    assert scan(tmp_path / f"out.{suffix}").select(pl.sum("p_999")).collect().item() == approx(100)
