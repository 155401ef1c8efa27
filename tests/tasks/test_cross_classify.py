"""Each labelled row is classified by a model that has not seen it, and odd labels stand out."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.polars import spool
from tests.conftest import PENGUINS
from tests.tables import labelled, messy, public

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
ASKED = {"probabilities": True, "top": 2}


def refitted(frame, fold, asked=ASKED, **options):
    parts = [
        NaiveBayes(frame.filter(fold != name), "y", **options).classify(
            frame.filter(fold == name).drop_nulls("y"), **asked
        )
        for name in fold.unique()
    ]
    return pl.concat(parts, how="diagonal").sort("n")


def assert_alike(found, wanted, width):
    """In the added columns. A refit has no column for a class that its rows lack."""
    added = ["n", *found.columns[width:]]
    chances = pl.col("^p_.*$").fill_null(0)
    found, wanted = (frame[added].with_columns(chances).sort("n") for frame in (found, wanted))
    assert_frame_equal(found, wanted, check_dtypes=False, rel_tol=1e-4, abs_tol=1e-5)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", [{}, {"by": "g", "time": "t", "half_life": "9d"}], ids=str)
def test_it_equals_refitting_each_fold(engine, options, text):
    frame, kinds = messy(5, rows=45, text=text)
    frame = frame.with_columns(n=pl.int_range(45), fold=pl.int_range(45) % 3)
    options = options | {"features": list(kinds), "kinds": kinds}
    found = engine.model(frame, **options).cross_classify("fold", **ASKED)
    assert found.columns[: frame.width] == frame.columns
    assert_alike(found, refitted(frame, frame["fold"], **options), frame.width)


def test_leaving_one_out_with_reasons():
    frame, kinds = messy(6, rows=25, text=True)
    frame, options = frame.with_columns(n=pl.int_range(25)), {"features": [*kinds], "kinds": kinds}
    found = NaiveBayes(frame, "y", **options).cross_classify("loo", reasons=1)
    wanted = refitted(frame, frame["n"], {"reasons": 1}, **options)
    ratio = pl.col("reason_1").str.extract(r"\(([^(]*)$")  # equal words may come in any order
    assert_alike(found.with_columns(ratio), wanted.with_columns(ratio), frame.width)


def test_calibration_does_not_see_the_fold(penguins):
    frame = penguins.rename({"species": "y"}).with_columns(n=pl.int_range(344))
    frame, options = (
        frame.with_columns(fold=pl.col("n") % 2),
        {"calibrate": True, "exclude": ["n", "fold"]},
    )
    found = NaiveBayes(frame, "y", **options).cross_classify("fold", **ASKED)
    assert_alike(found, refitted(frame, frame["fold"], **options), frame.width)


def test_its_folds_are_those_of_evaluate_and_where_applies(engine, penguins):
    frame = penguins.with_columns(
        pl.col("bill_length_mm").fill_null(np.nan), pl.col("sex").replace("NA", None)
    )
    model = engine.model(frame, "sex", where="island <> 'Dream'")
    found, report = model.cross_classify(probabilities=True), model.evaluate()
    own = pl.when(sex="male").then("p_male").otherwise("p_female")
    assert len(found) == report.rows and "Dream" not in found["island"]
    assert found.select(-own.log().mean()).item() == approx(report.log_loss)
    alone = NaiveBayes(frame, "sex", where="island <> 'Dream'").evaluate()
    assert report.log_loss == approx(alone.log_loss)


def test_cells_of_a_file_pass_through_as_they_were(tmp_path):
    lines = [f"00{i},1.{i}0,{'' if i == 3 else 'AB'[i % 2]}" for i in range(9)]
    (tmp_path / "t.csv").write_text("\n".join(["id,x,y", *lines, ""]))
    model = NaiveBayes(tmp_path / "t.csv", "y", where="x > 1.05")
    assert model.cross_classify(2, to=tmp_path / "out.csv") == 7
    written = [line.rsplit(",", 2)[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert written[1:] == [*lines[1:3], *lines[4:]]
    with pytest.raises(LazyNBError, match="would replace the training table"):
        model.cross_classify(to=tmp_path / "t.csv")


def test_pandas_comes_back_with_its_index(penguins):
    frame = penguins.to_pandas().set_axis([f"p{i}" for i in range(344)]).assign(thing=object())
    found = NaiveBayes(frame, "sex").cross_classify()
    assert found.drop(columns=["prediction", "probability"]).equals(frame[frame["sex"].notna()])
    assert NaiveBayes(frame, "sex").suspects(3).index.isin(found.index).all()


def test_rows_beyond_memory_wait_in_a_file(sqlite_engine, penguins, monkeypatch):
    model = sqlite_engine.model(penguins, "species", calibrate=True)
    wanted = model.cross_classify("year")
    monkeypatch.setattr(spool, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("lazynb.engines.databases.sqlite.connection.ROWS_AT_ONCE", 50)
    assert_frame_equal(model.cross_classify("year"), wanted, rel_tol=1e-4)


@pytest.mark.parametrize("calibrate", [False, True])
def test_most_suspects_are_flipped_rows(calibrate):
    frame = public("palmerpenguins", "penguins").with_row_index("id")
    flipped = np.random.default_rng(0).choice(len(frame), round(0.03 * len(frame)), replace=False)
    other = {"Adelie": "Chinstrap", "Chinstrap": "Gentoo", "Gentoo": "Adelie"}
    frame[flipped, "species"] = frame["species"][flipped].replace(other)
    found = NaiveBayes(frame, "species", calibrate=calibrate).suspects(len(flipped))
    assert found["id"].is_in(flipped.tolist()).mean() > 0.6
    assert found["label_probability"].is_sorted()
    assert found.columns == [*frame.columns, "prediction", "probability", "label_probability"]


def test_suspects_on_every_engine(engine):
    table = labelled(A=[1.0, 1.1, 1.2, 1.3, 1.4, 9.1], B=[9.0, 9.2, 9.3, 8.9, 8.8])
    [worst] = engine.model(table).suspects(1, "loo").to_dicts()
    assert (worst["x"], worst["y"], worst["prediction"]) == (9.1, "A", "B")
    with pytest.raises(LazyNBError, match="already have 'label_probability'"):
        engine.model(table.with_columns(label_probability=1)).suspects()


def test_on_the_command_line(lazynb):
    model, flags = NaiveBayes(PENGUINS, "species"), [PENGUINS, "-t", "species", "--folds", "year"]
    found = pl.read_csv(lazynb("cross-classify", *flags).stdout.encode(), infer_schema=False)
    assert found["prediction"].equals(model.cross_classify("year")["prediction"])
    found = json.loads(lazynb("suspects", *flags, "-n", "2", "-f", "json").stdout)
    assert [row["label_probability"] for row in found] == approx(
        model.suspects(2, "year")["label_probability"].to_list()
    )


def test_python_objects_are_refused_by_name():
    table = labelled(A="rr", B="bb").with_columns(thing=pl.Series([object()] * 4))
    with pytest.raises(LazyNBError, match="Python objects in 'thing'"):
        NaiveBayes(table, "y").suspects(folds=2)
