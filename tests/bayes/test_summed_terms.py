"""Many rows are scored without each feature's own term, and get the same answers."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes
from lazynb.bayes import scorer
from lazynb.bayes.kinds import parabolas
from tests.tables import messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.fixture
def assert_routes_agree(monkeypatch):
    monkeypatch.setattr(parabolas, "_MULTIPLIED_AT_ONCE", 1_000)

    def check(ask):
        answers = []
        for least in (0, math.inf):
            monkeypatch.setattr(scorer, "_SUMMED_FROM_ROWS", least)
            answers.append(ask())
        assert_frame_equal(*answers, rel_tol=1e-12, abs_tol=1e-10)

    return check


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0}, {"by": "g"}, {"weight": "w", "time": "t", "half_life": "3d"}],
    ids=str,
)
def test_messy_tables(assert_routes_agree, seed, options):
    frame, kinds = messy(seed, rows=300, text=True)
    kinds = {name: kind for name, kind in kinds.items() if kind != "complement"}
    model = NaiveBayes(frame[:200], "y", features=list(kinds), kinds=kinds, **options)
    assert_routes_agree(lambda: model.predict_log_proba(frame))


@pytest.mark.parametrize("folds", [3, "loo"])
def test_rows_that_are_held_out(assert_routes_agree, folds):
    frame, kinds = messy(5, rows=200)
    kinds = {name: kind for name, kind in kinds.items() if kind != "complement"}
    model = NaiveBayes(frame, "y", features=list(kinds), kinds=kinds)
    assert_routes_agree(lambda: model.cross_classify(folds=folds))


@pytest.mark.parametrize("scale", [1e-140, 1, 1e140])
@pytest.mark.parametrize(("centre", "gap"), [(0, 1), (1e9, 1), (0, 130), (0, 1e7)])
def test_numbers_of_any_size(assert_routes_agree, scale, centre, gap):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    # The last two classes overlap, however far they are from the first and narrowest.
    x = scale * rng.normal(centre + gap * (y > 0), np.where(y > 0, 1.0, 0.5))
    frame = pl.DataFrame({"x": x, "constant": 1.0, "y": y})
    odd = pl.DataFrame({"x": [None, 0.0, 1e200, -1e308], "constant": [1e300, None, 1.0, 2.0]})
    for rows in (frame, odd, *odd.iter_slices(1)):
        assert_routes_agree(lambda rows=rows: NaiveBayes(frame, "y").predict_log_proba(rows))


@pytest.mark.parametrize(("classes", "columns"), [(3, 3), (4, 8), (100, 8), (2, 100)])
def test_equal_rows_tie_exactly(classes, columns):
    numbers = pl.DataFrame(np.random.default_rng(0).normal(size=(1_000, columns)))
    model = NaiveBayes(numbers.with_columns(y=np.arange(1_000) % classes), "y")
    for length in (7, 1_001, 20_007):
        assert model.predict_proba(numbers[np.zeros(length, int)]).n_unique() == 1
