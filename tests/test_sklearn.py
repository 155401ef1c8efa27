from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lazynb import NaiveBayes
from lazynb.sklearn import LazyNBClassifier


@parametrize_with_checks([LazyNBClassifier(), LazyNBClassifier(calibrate=True)])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    check(estimator)


def test_mixed_frames_and_arrays(penguins):
    rows, y = penguins.drop("species"), penguins["species"].to_numpy()
    options = {
        "prior": {"Adelie": 1, "Chinstrap": 2, "Gentoo": 3},
        "cost": {("Chinstrap", "Adelie"): 5},
    }
    model = NaiveBayes(penguins, "species", **options)
    sequences = [kind(rows.rows()) for kind in (list, tuple, deque)]
    for X in (rows, rows.to_pandas(), rows.to_numpy(), *sequences):
        fitted = LazyNBClassifier(**options).fit(X, y)
        assert fitted.predict_proba(X) == approx(model.predict_proba(rows).to_numpy())
        assert list(fitted.predict(X)) == model.predict(rows).to_list()


@pytest.mark.parametrize("kind", [list, tuple, deque])
def test_rows_of_numbers_and_text_keep_their_numbers(kind):
    X = kind([(1.0, "a"), (2.0, "a"), (8.0, "a"), (9.0, "a")])
    fitted = LazyNBClassifier().fit(X, [0, 0, 1, 1])
    assert list(fitted.predict(kind([(1.5, "a"), (8.5, "a")]))) == [0, 1]


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, None],
        lambda x: pd.DataFrame({"x": x}, copy=False),
        lambda x: pl.DataFrame({"x": x}),
        lambda x: pa.table({"x": x}),
    ],
    ids=["numpy", "pandas", "polars", "arrow"],
)
def test_editing_the_inputs_after_fit_changes_nothing(view, dtype):
    x, y, weights = np.array([1, 2, 4, 7, 9], dtype), np.array([0, 0, 1, 1, 1]), np.arange(1.0, 6)
    prior, rows = {0: 1, 1: 3}, view(x.copy())
    fitted = LazyNBClassifier(prior=prior).fit(view(x), y, weights)
    before = fitted.predict_proba(rows)
    x[0], y[:], weights[0], prior[0] = 50, 7, 100, 9
    assert (fitted.predict_proba(rows) == before).all()
    assert list(fitted.classes_) == [0, 1]


@pytest.mark.parametrize("library", [pd, pl])
def test_editing_a_frame_after_fit_changes_nothing(library):
    columns = {"x": [1.0, 2.0, 4.0, 7.0], "c": ["u", "u", "v", "u"]}
    X, rows = library.DataFrame(columns), library.DataFrame(columns)
    fitted = LazyNBClassifier().fit(X, [0, 0, 1, 1])
    before, cells = fitted.predict_proba(rows), X.loc if library is pd else X
    cells[0, "x"], cells[0, "c"] = 50.0, "v"
    assert (fitted.predict_proba(rows) == before).all()


def test_pipelines_and_searches(penguins):
    rows, y = penguins.drop("species").to_pandas(), penguins["species"].to_numpy()
    scaled = make_pipeline(StandardScaler(), LazyNBClassifier())
    assert cross_val_score(scaled, rows.select_dtypes(np.number).iloc[:, :4], y).mean() > 0.93
    search = GridSearchCV(
        LazyNBClassifier(exclude="year"),
        {"alpha": [1, 1e6], "calibrate": [False, True]},
        scoring="neg_log_loss",
    )
    assert search.fit(rows, y).best_params_["alpha"] == 1


def test_partial_fit_equals_fitting_all_the_rows(penguins):
    frame = penguins.to_pandas()
    y, options = frame.pop("species"), {"cost": {("Gentoo", "Adelie"): 3}}
    weights = np.where(frame.index < 200, 1, 2)
    whole, growing = LazyNBClassifier(**options).fit(frame, y, weights), LazyNBClassifier(**options)
    growing.partial_fit(frame[3:4], y[3:4], classes=["Gentoo", "Adelie"])  # its numbers are missing
    assert growing.predict_proba(frame[3:4]).tolist() == [[1, 0]]
    for rows in (slice(0, 3), slice(4, 200)):
        growing.partial_fit(frame[rows], y[rows])
    growing.partial_fit(frame[200:], y[200:], sample_weight=weights[200:])
    assert growing.classes_.tolist() == whole.classes_.tolist()
    assert growing.predict_proba(frame) == pytest.approx(whole.predict_proba(frame))
    with pytest.raises(ValueError, match="same types"):
        growing.partial_fit(frame[:2].assign(year="new"), y[:2])


def test_the_class_prior_and_a_threshold():
    X, y = [[0], [0], [0], [1]], ["a", "a", "b", "a"]
    assert LazyNBClassifier().fit(X, y).class_prior_ == pytest.approx([4 / 6, 2 / 6])
    assert LazyNBClassifier(prior={"a": 1, "b": 3}).fit(X, y).class_prior_.tolist() == [0.25, 0.75]
    assert LazyNBClassifier(threshold={"b": 0.01}).fit(X, y).predict([[0]]).tolist() == ["b"]
