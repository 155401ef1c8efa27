"""The `threshold` option decides when one class is predicted."""

import polars as pl
import pytest

import lazynb
from lazynb import LazyNBError, NaiveBayes
from tests.snapshots.snapshot_files import SAVED
from tests.tables import labelled

TABLE = labelled(A="rrrb", B="rbbg", C="bggg")
ROWS = pl.DataFrame({"x": list("rbg")})


@pytest.mark.parametrize(
    ("least", "wanted"), [(0, "BBB"), (0.25, "BBB"), (0.26, "ABC"), (0.5, "ABC"), (0.6, "AAC")]
)
def test_a_label_is_predicted_once_it_reaches_its_threshold(engine, least, wanted):
    model = engine.model(TABLE, alpha=0, threshold={"B": least})
    assert "".join(model.predict(ROWS)) == wanted


def test_a_group_that_lacks_the_label_never_gets_it():
    table = labelled("g x", A=[(1, "r"), (2, "r")], B=[(1, "b")])
    model = NaiveBayes(table, "y", by="g", threshold={"B": 0})
    assert model.predict([{"g": g, "x": "r"} for g in (1, 2, 3)]).to_list() == ["B", "A", None]


def test_a_saved_snapshot_keeps_its_threshold(tmp_path):
    NaiveBayes(TABLE, "y", threshold={"B": 0.25}).snapshot().save(tmp_path / "s.lnb")
    for path in (tmp_path / "s.lnb", SAVED / "format_3_threshold.lnb"):
        assert "".join(lazynb.load(path).predict(ROWS)) == "BBB"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.3}, "for one label"),
        ({"threshold": {"A": 0.3, "B": 0.3}}, "For several, use cost"),
        ({"threshold": {"A": 30}}, "between 0 and 1"),
        ({"threshold": {"Z": 0.3}}, "threshold names 'Z', which is not a class"),
        ({"threshold": {"A": 0.3}, "cost": {("A", "B"): 2}}, "not both"),
    ],
)
def test_a_wrong_threshold(options, message):
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(TABLE, "y", **options).predict(ROWS)
