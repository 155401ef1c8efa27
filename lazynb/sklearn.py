"""lazynb as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.libraries import require
from lazynb.base.options import Cost, Prior
from lazynb.errors import LazyNBError, short_repr
from lazynb.model import NaiveBayes
from lazynb.sources.frames import frame_table, from_objects

require("sklearn", "sklearn")
from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402

_LABEL, _WEIGHT = "lazynb label", "lazynb weight"


class LazyNBClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes on mixed columns with missing values. `fit` only copies the table.

    The parameters are those of `lazynb.NaiveBayes`. An array's columns are named 0, 1, ...
    """

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        exclude: Any = None,
        alpha: float = 1.0,
        prior: Prior = "smoothed",
        ddof: int = 0,
        cost: Cost | None = None,
        calibrate: bool = False,
        interactions: bool = True,
    ) -> None:
        self.kinds = kinds
        self.exclude = exclude
        self.alpha = alpha
        self.prior = prior
        self.ddof = ddof
        self.cost = cost
        self.calibrate = calibrate
        self.interactions = interactions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LazyNBClassifier":
        """Keep the rows as the table to count. Nothing is computed yet."""
        y = validation.validate_data(self, y=y)
        multiclass.check_classification_targets(y)
        table = self._frame(X, reset=True)
        validation.check_consistent_length(table, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        roles = [pl.Series(_LABEL, codes)]
        if sample_weight is not None:
            weights = validation.check_array(sample_weight, ensure_2d=False, dtype=np.float64)
            if weights.shape != codes.shape or not weights.any():
                raise LazyNBError(
                    "sample_weight needs one weight for each row, not all of them zero."
                )
            # scikit-learn's weights are relative, and often sum to 1; lazynb's count rows.
            if weights.sum() < len(np.unique(codes[weights > 0])):
                weights = weights * len(weights) / weights.sum()
            roles.append(pl.Series(_WEIGHT, weights))
        # polars shares memory with the caller's arrays, and gathering is its one way to copy.
        self.table_ = table.hstack(roles)[np.arange(len(table))]
        self.model_ = self._model()
        return self

    def predict(self, X: Any) -> Any:
        rows = self._query(X)
        # With alpha=0 no class may fit a row; scikit-learn has no null, so it gets the first.
        return self.classes_[self.model_.predict(rows).fill_null(0).to_numpy()]

    def predict_proba(self, X: Any) -> Any:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Any:
        rows = self._query(X)
        return self._by_class(self.model_.predict_log_proba(rows))

    def predict_joint_log_proba(self, X: Any) -> Any:
        rows = self._query(X)
        return self._by_class(self.model_.predict_joint_log_proba(rows))

    def _by_class(self, logs: pl.DataFrame) -> Any:
        """A class whose rows all weigh 0 is not in the model, and has probability 0."""
        table = np.full((len(logs), len(self.classes_)), -np.inf)
        table[:, [int(code) for code in logs.columns]] = logs.to_numpy()
        return table

    def _model(self) -> NaiveBayes:
        codes = {label: code for code, label in enumerate(self.classes_.tolist())}
        prior, cost = self.prior, self.cost
        if isinstance(prior, Mapping):
            prior = {codes[label]: share for label, share in prior.items() if label in codes}
            if lacking := [label for label, code in codes.items() if code not in prior]:
                raise LazyNBError(
                    f"prior lacks a probability for the class {short_repr(lacking[0])}."
                )
        try:
            cost = cost and {(codes[a], codes[b]): amount for (a, b), amount in cost.items()}
        except KeyError as error:
            raise LazyNBError(f"cost names {error}, which is not a class.") from None
        options = self.get_params() | {"prior": prior, "cost": cost}
        weight = _WEIGHT if _WEIGHT in self.table_.columns else None
        return NaiveBayes(self.table_, _LABEL, weight=weight, **options)

    def _query(self, X: Any) -> pl.DataFrame:
        validation.check_is_fitted(self)
        rows = self._frame(X, reset=False)
        return pl.DataFrame(dict(zip(self.table_.columns, rows.get_columns(), strict=False)))

    def _frame(self, X: Any, reset: bool) -> pl.DataFrame:
        if (table := frame_table(X)) is not None:
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
            return next(table.rows())
        # As objects, a row's numbers stay numbers beside its texts.
        mixed = isinstance(X, Sequence) and np.asarray(X).dtype.kind in "US"
        array = np.array(X, dtype=object) if mixed else X
        array = validation.validate_data(
            self, array, reset=reset, dtype=None, ensure_all_finite=False
        )
        is_plain = array.dtype.kind in "biuf"
        columns = (pl.Series(c) if is_plain else from_objects(c.tolist()) for c in array.T)
        return pl.DataFrame({str(i): column for i, column in enumerate(columns)})
