"""Dates in a local form give what ISO dates do, where the column shows which form it is."""

from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import LazyNBError, NaiveBayes, load
from lazynb.sources.text import column_formats

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
# The first 28 fall on days up to 12, and so could be read either way.
TIMES = [datetime(2024, 3, 1) + timedelta(hours=10 * n, minutes=n) for n in range(150)]
FORMS = [
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%-m/%-d/%Y",
    "%m-%d-%Y",
    "%Y/%-m/%-d",
    "%-d %b %Y",
    "%d-%b-%Y",
    "%B %-d, %Y",
    "%d.%m.%Y %H:%M",
    "%d/%m/%Y, %H:%M:%S",
    "%-m/%-d/%Y %-H:%M",
    "%-m/%-d/%Y %-I:%M:%S %p",
    "%b %-d, %Y %-I:%M\u202f%p",
]


def spelled(form, times=TIMES):
    return pl.Series(times).dt.to_string(form)


def written(path, cells):
    labels = ["ab"[time.weekday() > 4 or time.day == 2] for time in TIMES[: len(cells)]]
    pl.DataFrame({"d": cells, "c": (list("uvv") * 50)[: len(cells)], "y": labels}).write_csv(path)
    return path


def clean(folder, form):
    return written(folder / "clean.csv", spelled("%F %T" if ":" in form else "%F"))


@pytest.mark.parametrize("head", [20, 50, 2_000])
@pytest.mark.parametrize("form", FORMS)
def test_the_table_gives_the_clean_files_answer(tmp_path, monkeypatch, form, head):
    monkeypatch.setattr(column_formats, "HEAD_ROWS", head)
    files = clean(tmp_path, form), written(tmp_path / "local.csv", spelled(form))
    for options in [{"kinds": {"d": "calendar"}}, {"time": "d", "half_life": "9d"}]:
        wanted, found = (NaiveBayes(file, "y", **options).probabilities() for file in files)
        assert_frame_equal(found, wanted)


@pytest.mark.parametrize("head", [20, 2_000])
def test_calibration_uses_them(tmp_path, monkeypatch, head):
    monkeypatch.setattr(column_formats, "HEAD_ROWS", head)
    files = clean(tmp_path, ""), written(tmp_path / "local.csv", spelled("%d.%m.%Y"))
    row = {"d": "2024-06-01", "c": "u"}
    wanted, found = (NaiveBayes(file, "y", calibrate=True).predict_proba(row) for file in files)
    assert found == approx(wanted)
    assert found["b"] > 0.5


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y %H:%M"])
def test_a_question_is_read_as_the_table_is(tmp_path, form):
    table = written(tmp_path / "t.csv", spelled(form))
    model = NaiveBayes(table, "y", features=["d"], kinds={"d": "calendar"})
    model.snapshot().save(tmp_path / "t.lnb")
    wanted = model.predict_proba({"d": datetime(2024, 3, 2)})
    [cell] = spelled(form, [datetime(2024, 3, 2)])
    for asked in (model, load(tmp_path / "t.lnb")):
        assert asked.predict_proba({"d": cell}) == approx(wanted)
        rows = written(tmp_path / "rows.csv", [cell])
        assert asked.predict_proba(rows).row(0, named=True) == approx(wanted)


@pytest.mark.parametrize("own", ["%F", "%d/%m/%Y"])
def test_a_file_of_rows_goes_by_its_own_form(tmp_path, own):
    model = NaiveBayes(written(tmp_path / "t.csv", spelled(own)), "y", kinds={"d": "calendar"})
    rows = written(tmp_path / "rows.csv", spelled("%m/%d/%Y"))
    assert_frame_equal(model.predict_proba(rows), model.predict_proba(clean(tmp_path, "")))


def test_dates_that_the_table_keeps_as_text_are_matched_as_text(tmp_path):
    table = written(tmp_path / "t.csv", ["01/03/2024", "02/03/2024"] * 2)
    model = NaiveBayes(table, "y", features=["d"])
    rows = written(tmp_path / "rows.csv", ["01/03/2024", "02/03/2024", "29/03/2024"])
    assert model.predict_proba(rows).row(1, named=True) == model.predict_proba({"d": "02/03/2024"})


def test_a_pandas_column_is_read_alike(tmp_path):
    frame = pd.read_csv(written(tmp_path / "t.csv", spelled("%d.%m.%Y")))
    tables = clean(tmp_path, ""), frame
    wanted, found = (NaiveBayes(t, "y", time="d", half_life="9d").probabilities() for t in tables)
    assert_frame_equal(found, wanted)


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["13/02/2024", "02/13/2024"],
        ["29/07/24", "30/07/24"],
        ["29/07/2024", "2024-07-03"],  # a spreadsheet may have swapped the second's day and month
        ["29/07/2024", "31/02/2024"],
        ["29/07/2024 10:00 CET", "30/07/2024 10:00 CET"],
    ],
    ids=" and ".join,
)
def test_any_doubt_is_an_error(tmp_path, cells):
    with pytest.raises(LazyNBError, match="Write every time as"):
        NaiveBayes(written(tmp_path / "t.csv", cells), "y", time="d").predict({"c": "u"})
