"""lazynb as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.columns import INTEGER
from lazynb.base.libraries import require
from lazynb.base.options import Cost, Prior, checked_cost, checked_threshold
from lazynb.bayes.decision import Classes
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

    classes_: Any
    table_: pl.DataFrame

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        exclude: Any = None,
        alpha: float = 1.0,
        prior: Prior = "smoothed",
        ddof: int = 0,
        cost: Cost | None = None,
        threshold: Mapping[Any, float] | None = None,
        calibrate: bool = False,
        interactions: bool = True,
    ) -> None:
        self.kinds = kinds
        self.exclude = exclude
        self.alpha = alpha
        self.prior = prior
        self.ddof = ddof
        self.cost = cost
        self.threshold = threshold
        self.calibrate = calibrate
        self.interactions = interactions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LazyNBClassifier:
        """Keep the rows as the table to count. Nothing is computed yet."""
        return self._keep(X, y, sample_weight, None, is_first=True)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> LazyNBClassifier:
        """Add the rows to the table. `classes` is optional, and may name classes yet to come."""
        return self._keep(X, y, sample_weight, classes, is_first=not hasattr(self, "table_"))

    @property
    def class_prior_(self) -> Any:
        """The prior probability of each of `classes_`."""
        validation.check_is_fitted(self)
        options = replace(self.model_._options, cost={}, threshold={})
        label = self.table_[_LABEL].to_numpy()
        weight = self.table_[_WEIGHT].to_numpy() if options.weight else None
        size = np.bincount(label, weight, len(self.classes_)).astype(np.float64)
        classes = Classes(pl.Series(range(len(size))), INTEGER, options)
        return classes.prior(size[:, None])[:, 0]

    def _keep(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, is_first: bool
    ) -> LazyNBClassifier:
        y = validation.validate_data(LazyNBClassifier(), y=y)  # on itself, it would forget names
        multiclass.check_classification_targets(y)
        table = self._frame(X, reset=True) if is_first else self._query(X)
        validation.check_consistent_length(table, y)
        known = [
            labels
            for labels in (classes, None if is_first else self.classes_)
            if labels is not None
        ]
        multiclass.unique_labels(y, *known)  # refuses numbers among texts
        labels = np.unique(np.concatenate([y, *known]))
        codes = labels.searchsorted(y)
        roles = [pl.Series(_LABEL, codes)]
        if sample_weight is not None:
            roles.append(pl.Series(_WEIGHT, _weights(sample_weight, codes)))
        # polars shares memory with the caller's arrays, and gathering is its one way to copy.
        table = table.hstack(roles)[np.arange(len(table))]
        if not is_first:
            recoded = pl.Series(_LABEL, labels.searchsorted(self.classes_))[self.table_[_LABEL]]
            table = _stacked(self.table_.with_columns(recoded), table)
        self.classes_, self.table_ = labels, table
        self.model_ = self._model()
        return self

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        rows = self._query(X)
        # With alpha=0 no class may fit a row; scikit-learn has no null, so it gets the first.
        return self.classes_[self.model_.predict(rows).fill_null(0).to_numpy()]

    def predict_proba(self, X: Any) -> Any:
        """An array of each row's probabilities, with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        rows = self._query(X)
        return self._by_class(self.model_.predict_log_proba(rows))

    def predict_joint_log_proba(self, X: Any) -> Any:
        """As `predict_log_proba`, but not normalised."""
        rows = self._query(X)
        return self._by_class(self.model_.predict_joint_log_proba(rows))

    def _by_class(self, logs: pl.DataFrame) -> Any:
        """A class whose rows all weigh 0 is not in the model, and has probability 0."""
        table = np.full((len(logs), len(self.classes_)), -np.inf)
        table[:, [int(code) for code in logs.columns]] = logs.to_numpy()
        return table

    def _model(self) -> NaiveBayes:
        codes = {label: code for code, label in enumerate(self.classes_.tolist())}
        prior = self.prior
        if isinstance(prior, Mapping):
            prior = {codes[label]: share for label, share in prior.items() if label in codes}
            if lacking := [label for label, code in codes.items() if code not in prior]:
                raise LazyNBError(
                    f"prior lacks a probability for the class {short_repr(lacking[0])}."
                )
        # The table may lack a class that is yet to come, and a cost or threshold with it.
        held = set(self.table_[_LABEL].unique())

        def code(label: Any, option: str) -> int:
            if label not in codes:
                raise LazyNBError(f"{option} names {short_repr(label)}, which is not a class.")
            return codes[label]

        costs = {
            (code(a, "cost"), code(b, "cost")): x for (a, b), x in checked_cost(self.cost).items()
        }
        least = {code(k, "threshold"): p for k, p in checked_threshold(self.threshold).items()}
        options = self.get_params() | {
            "prior": prior,
            "cost": {pair: amount for pair, amount in costs.items() if held.issuperset(pair)},
            "threshold": {label: p for label, p in least.items() if label in held},
        }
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


def _weights(sample_weight: Any, codes: Any) -> Any:
    weights = validation.check_array(sample_weight, ensure_2d=False, dtype=np.float64)
    if weights.shape != codes.shape or not weights.any():
        raise LazyNBError("sample_weight needs one weight for each row, not all of them zero.")
    # scikit-learn's weights are relative, and often sum to 1; lazynb's count rows.
    if weights.sum() < len(np.unique(codes[weights > 0])):
        return weights * len(weights) / weights.sum()
    return weights


def _stacked(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Rows that came without weights weigh 1."""
    for name in new.columns:
        kinds = {t[name].dtype.is_numeric() for t in (old, new) if name in t and t[name].count()}
        if len(kinds) > 1:
            raise LazyNBError(
                f"Column {short_repr(name)} was {old[name].dtype}, but is now {new[name].dtype}. "
                "Give every batch the same types."
            )
    parts = [
        table.with_columns(pl.lit(None).alias(c.name) for c in table if not c.count())
        for table in (old, new)
    ]
    whole = pl.concat(parts, how="diagonal_relaxed")
    return whole.with_columns(pl.col(_WEIGHT).fill_null(1.0)) if _WEIGHT in whole else whole
