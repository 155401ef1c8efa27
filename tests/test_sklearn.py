import numpy as np
from pytest import approx
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lazynb import NaiveBayes
from lazynb.sklearn import LazyNBClassifier


@parametrize_with_checks([LazyNBClassifier(), LazyNBClassifier(calibrate=True)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_mixed_frames_and_arrays(penguins):
    rows, y = penguins.drop("species"), penguins["species"].to_numpy()
    options = {
        "prior": {"Adelie": 1, "Chinstrap": 2, "Gentoo": 3},
        "cost": {("Chinstrap", "Adelie"): 5},
    }
    model = NaiveBayes(penguins, "species", **options)
    for X in (rows, rows.to_pandas(), rows.to_numpy(), rows.rows()):
        fitted = LazyNBClassifier(**options).fit(X, y)
        assert fitted.predict_proba(X) == approx(model.predict_proba(rows).to_numpy())
        assert list(fitted.predict(X)) == model.predict(rows).to_list()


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
