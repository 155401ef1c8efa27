"""The quick ways to read a long column give what reading each cell as text does."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.sources import parts
from lazynb.sources.text import column_formats

ROWS = 9_000
pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parts, "batch_rows", lambda columns: 2_500)


def decimals(*changes):
    """Lines of a class and a decimal, in which some rows have other cells."""
    cells = [f"{x:.4f}" for x in np.random.default_rng(0).normal(50, 20, ROWS)]
    for row, cell in changes:
        cells[row] = cell
    return [f"{'ab'[i % 3 == 0]},{cell}\n" for i, cell in enumerate(cells)]


def answer(source, row, **options):
    try:
        return NaiveBayes(source, "y", **options).predict_joint_log_proba(row)
    except LazyNBError as error:
        return str(error)


def assert_as_cell_by_cell(source, monkeypatch, row=None, **options):
    row = row or {"x": 45.0}
    quick = answer(source, row, **options)
    monkeypatch.setattr(column_formats.ColumnFormats, "_plain_floats", lambda *_: {})
    monkeypatch.setattr(column_formats, "_FEW_CELLS", 0)
    slow = answer(source, row, **options)
    assert quick == (slow if isinstance(slow, str) else approx(slow, rel=1e-12))
    return quick


@pytest.mark.parametrize("first", ["1.5", "NA", "?", "-999", ""])
@pytest.mark.parametrize(
    "late", ["", " 7", "7 ", '"7.5"', '"1,234.5"', "NA", "nan", "inf", "1e3", "$7", "７", "oops"]
)
def test_floats_parsed_in_the_scan(first, late, tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text(
        "".join(["y,x\n", *decimals((5, first), (8_000, late))])
    )
    found = assert_as_cell_by_cell(path, monkeypatch, missing=["-999"] if first == "-999" else None)
    assert isinstance(found, str) == (late == "oops")


@pytest.mark.parametrize("late", ["7.5", "n/a"])
def test_floats_of_files_that_differ(late, tmp_path, monkeypatch):
    (tmp_path / "1.csv").write_text("".join(["y,x\n", *decimals()]))
    (tmp_path / "2.csv").write_text("y,other\na,1\n")
    (tmp_path / "3.csv").write_text("y,x\n")
    (tmp_path / "4.csv").write_text("".join(["y,X\n", *decimals((8_000, late))]).replace(",", ", "))
    assert list(assert_as_cell_by_cell(tmp_path, monkeypatch)) == ["a", "b"]


def test_rows_that_came_before_a_failed_scan_are_not_trusted(tmp_path, monkeypatch):
    """polars now and then drops an earlier piece before it raises, which this does every time."""
    (path := tmp_path / "t.csv").write_text("".join(["y,x\n", *decimals((8_000, "n/a"))]))
    texts = parts.pieces

    def pieces(plan):
        if plan.collect_schema()["x"] == pl.Float64:
            yield pl.read_csv(path, null_values="n/a")[3_000:].select(plan.collect_schema().names())
            plan.collect()
        yield from texts(plan)

    monkeypatch.setattr(parts, "pieces", pieces)
    assert list(assert_as_cell_by_cell(path, monkeypatch)) == ["a", "b"]


@pytest.mark.parametrize("method", ["evaluate", "snapshot", "suspects", "importance"])
@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"where": "x > 30"}], ids=str)
def test_every_pass_survives_a_late_mark(method, options, tmp_path):
    (path := tmp_path / "t.csv").write_text("".join(["y,x\n", *decimals((8_000, "n/a"))]))
    (clean := tmp_path / "clean.csv").write_text(path.read_text().replace("n/a", ""))
    found, wanted = (getattr(NaiveBayes(p, "y", **options), method)() for p in (path, clean))
    if method == "snapshot":
        found, wanted = (f"{taken.predict_proba({'x': 45})['a']:.9f}" for taken in (found, wanted))
    assert str(found) == str(wanted)


@pytest.mark.parametrize("late", [None, "NA", "007", "oops"])
@pytest.mark.parametrize(
    ("cells", "asked", "kind"),
    [
        (["true", "FALSE", "", "n/a"], True, None),
        (["$1.50", "$20", "-", "$3"], 2, None),
        (["1", "2", "NA", "30"], 2, "gaussian"),
        (["1", "2", "", "30"], 2, "categorical"),
        (["2024-01-31", "2024-06-01", "", "NA"], "2024-01-31", "calendar"),
    ],
)
def test_repeated_cells_are_read_once(cells, asked, kind, late, tmp_path, monkeypatch):
    drawn = np.random.default_rng(0).choice(cells, ROWS).tolist()
    drawn[8_000] = late or drawn[8_000]
    (path := tmp_path / "t.csv").write_text("".join(["y,x\n", *decimals(*enumerate(drawn))]))
    found = assert_as_cell_by_cell(path, monkeypatch, {"x": asked}, kinds=kind and {"x": kind})
    assert late in ("007", "oops") or list(found) == ["a", "b"]
