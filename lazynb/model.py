"""The lazy model: a table, a target and options. Every call reads the table as it is then."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Unpack

import polars as pl

from lazynb.base import options as checks
from lazynb.base.options import Cost, Options, Prior
from lazynb.engines.sql.table import Selection
from lazynb.errors import LazyNBError, short_repr
from lazynb.predictor import Predictor, Reading
from lazynb.reports.evaluation import Backtest, Evaluation
from lazynb.sinks.output import Output
from lazynb.snapshot import Snapshot
from lazynb.sources.opening import Source, two_connections
from lazynb.sources.rows import Rows
from lazynb.sources.text.options import text_options
from lazynb.tasks.answers import Prediction
from lazynb.tasks.backtest import backtest, check_periods
from lazynb.tasks.classify import BatchClassifier, Job, live_classifier
from lazynb.tasks.cross_classify import cross_classify, suspects
from lazynb.tasks.describe import describe
from lazynb.tasks.drift import drift
from lazynb.tasks.evaluate import cross_validate, evaluate_on
from lazynb.tasks.fill import fill
from lazynb.tasks.folds import checked_folds
from lazynb.tasks.importance import importance
from lazynb.tasks.output_columns import OutputColumns
from lazynb.tasks.outputs import output_of
from lazynb.tasks.predict import predict
from lazynb.tasks.probabilities import probabilities
from lazynb.tasks.snapshot import take_snapshot
from lazynb.tasks.view import prediction_sql

_MOST_SUSPECTS = 10_000_000


class NaiveBayes(Predictor):
    """A naive Bayes model of a table that may keep changing.

    There is no training step. Creating the model reads nothing, and each call counts the table as
    it is at that moment.

    Args:
        source: the table. A polars, pandas, Arrow or Spark frame; a path, folder or glob; a
            connection to DuckDB, SQLite, PostgreSQL, MySQL, MariaDB, ClickHouse or Spark, also
            through SQLAlchemy; the URL of a database or of remote files; or a function that returns
            one of these.
        target: the column to predict. Its values are the classes, or labels.
        table: the name of a database's table, or of a workbook's sheet.
        query: a SELECT to learn from, in place of `table`.
        features: use only these columns. By default, every suitable column is used.
        exclude: leave these columns out.
        kinds: `{column: kind}`, to choose a column's distribution yourself: "categorical",
            "gaussian", "binned", "calendar", "poisson", "multinomial", "bernoulli" or "complement".
            `describe` shows the defaults.
        alpha: what is added to each count, to smooth it. 1 is Laplace's correction, and 0 is
            maximum likelihood.
        prior: the classes' probabilities before any column is seen. "empirical" is their shares of
            the rows, and "smoothed" the same with `alpha`. Or give "uniform", or `{label:
            probability}`.
        ddof: 0 for the population variance of a Gaussian column, or 1 for the sample variance.
        where: learn only from the rows that meet this SQL condition or polars expression. Like
            `query`, it is code: never build it from untrusted text.
        cost: `{(actual, predicted): cost}`, for mistakes that do not cost 1. The label of least
            expected cost is predicted.
        threshold: `{label: p}`, for one label. It is predicted once its probability reaches p, and
            otherwise the likeliest other label is. It cannot be used with `cost`.
        weight: a column that says how many rows each row stands for.
        by: one or more columns. Each group of rows that agree in them gets its own model.
        time: the column that dates each row.
        half_life: the age, such as "30d", at which a row counts half. It needs `time`.
        as_of: leave out the rows dated after this; by default, after now. It needs `time`.
        encoding: a text file's encoding; by default UTF-8.
        separator, decimal: a text file's separator and decimal mark; by default detected.
        header: False if a text file or workbook has no header, or else a list of names for such a
            file's columns.
        missing: the texts that mean a missing value in a text file or workbook, in place of the
            usual NA, ? and so on.
        storage_options: the endpoint and keys for s3:// and other remote paths, as polars takes
            them. No message shows them.
        calibrate: choose and weigh columns, bins and interactions on a sample of the table, for
            better predictions and probabilities. Each call takes longer.
        interactions: False keeps `calibrate` from combining columns.
    """

    _source: Source

    def __init__(
        self,
        source: Any,
        target: str,
        *,
        table: str | None = None,
        query: str | None = None,
        features: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        alpha: float = 1.0,
        prior: Prior = "smoothed",
        ddof: int = 0,
        where: str | pl.Expr | None = None,
        cost: Cost | None = None,
        threshold: Mapping[Any, float] | None = None,
        weight: str | None = None,
        by: str | Iterable[str] | None = None,
        time: str | None = None,
        half_life: str | timedelta | None = None,
        as_of: str | date | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        header: bool | Iterable[str] = True,
        missing: Iterable[str] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        calibrate: bool = False,
        interactions: bool = True,
        **unknown: Any,
    ) -> None:
        if unknown:
            checks.refuse_unknown(
                unknown, inspect.signature(NaiveBayes).parameters.keys() - {"unknown"}
            )
        self._options = Options(
            checks.column_name(target, "target"),
            features=None if features is None else checks.column_names(features, "features"),
            exclude=checks.column_names(exclude, "exclude"),
            kinds=checks.checked_kinds(kinds),
            alpha=alpha,
            prior=checks.checked_prior(prior),
            ddof=ddof,
            where=where,
            cost=checks.checked_cost(cost),
            threshold=checks.checked_threshold(threshold),
            weight=None if weight is None else checks.column_name(weight, "weight"),
            by=checks.column_names(by, "by"),
            time=None if time is None else checks.column_name(time, "time"),
            half_life=None
            if half_life is None
            else checks.duration_seconds(half_life, "half_life"),
            as_of=checks.as_of_seconds(as_of),
            calibrate=calibrate,
            interactions=interactions,
        )
        self._text = text_options(encoding, separator, decimal, header, missing)
        self._storage = storage_options
        self._source = Source(source, Selection(table, query, where), self._text, storage_options)

    def __repr__(self) -> str:
        table = self._source.selection.table
        of_table = "" if table is None else f", table={short_repr(table, 200)}"
        return f"NaiveBayes({self._source}, {short_repr(self._options.target, 200)}{of_table})"

    def _predict[T](
        self, rows: Rows | Source, answer: Callable[[Prediction], T], every_column: bool = False
    ) -> T:
        with two_connections(self._source, rows):
            return predict(self._source, self._options, rows, answer, every_column)

    def _classifier(self, job: Job) -> BatchClassifier:
        with two_connections(self._source, job.rows):
            return live_classifier(self._source, self._options, job)

    def _drift(self, rows: Rows | Source) -> pl.DataFrame:
        with two_connections(self._source, rows):
            return drift(self._source, self._options, rows)

    def probabilities(self) -> pl.DataFrame:
        """A frame of the model's probabilities, with the counts behind them.

        It has a row for each class of the prior, and for each class and value of each column. A
        Gaussian column has a `mean` and a `variance` for each class instead.
        """
        return probabilities(self._source, self._options)

    def describe(self) -> pl.DataFrame:
        """A frame that shows how each column of the table is used, and why.

        It has the `column`, its `type`, its `kind` (null if it is left out) and a `note`.
        """
        return describe(self._source, self._options)

    def importance(self) -> pl.DataFrame:
        """A frame that ranks the columns by how much each alone tells about the class, best first.

        It has the `column`, its `importance` (the mutual information, in bits) and a `note`.
        """
        return importance(self._source, self._options)

    def evaluate(
        self,
        folds: int | str = 5,
        *,
        test: Any = None,
        positive: Any = None,
        **reading: Unpack[Reading],
    ) -> Evaluation:
        """Measure the model on rows that it has not seen, and return an `Evaluation`.

        Args:
            folds: how to cross-validate. A number of folds, "loo" to leave out one row at a time,
                or the name of a column whose values are the folds.
            test: other labelled rows to measure it on, in place of cross-validation.
            positive: the class of interest, for AUC and thresholds. By default it is the class that
                `threshold` names, or the rarer of two.
            reading: how to read `test`, as for `classify`.
        """
        if test is None:
            checks.refuse_unknown(reading, Reading.__annotations__)
            if reading:
                raise LazyNBError(
                    f"{next(iter(reading))} says how to read test, which is not given."
                )
            return cross_validate(self._source, self._options, checked_folds(folds), positive)
        if folds != 5:
            raise LazyNBError("Give folds or test, not both.")
        return evaluate_on(self._classifier(Job(self._table_of(test, reading))), positive)

    def backtest(
        self, every: str | timedelta, periods: int = 10, *, positive: Any = None
    ) -> Backtest:
        """Predict each of the last periods from only the rows before it, and return a `Backtest`.

        The model needs the `time` option.

        Args:
            every: the length of a period, such as "7d" or "1mo".
            periods: how many periods, counted back from the newest row.
            positive: the class of interest, as for `evaluate`.
        """
        check_periods(self._options, every, periods)
        return backtest(self._source, self._options, every, periods, positive)

    def cross_classify(
        self,
        folds: int | str = 5,
        *,
        prefix: str = "",
        probabilities: bool = False,
        min_probability: float = 0.0,
        top: int = 1,
        reasons: int = 0,
        toward: Any = None,
        to: str | os.PathLike[str] | None = None,
        format: str | None = None,
        escape_formulas: bool = True,
        into: str | None = None,
        mode: str = "create",
    ) -> Any:
        """Classify the table's own labelled rows, each by a model that has not seen it.

        `folds` is as for `evaluate`. The other arguments and the result are as for `classify`.
        """
        columns = OutputColumns(prefix, probabilities, min_probability, top, reasons, toward)
        output = output_of(to, format, escape_formulas, self._storage, into, mode, [self._source])
        return cross_classify(self._source, self._options, checked_folds(folds), columns, output)

    def suspects(self, n: int = 100, folds: int | str = 5, *, prefix: str = "") -> Any:
        """The `n` rows of the table whose labels are most likely to be wrong, worst first.

        Each gets the `prediction` and `probability` of a model that has not seen it, and
        `label_probability`, which that model gives to the row's own label. `folds` is as for
        `evaluate`, and `prefix` goes before the names of the new columns.
        """
        checks.check_count(n, "n", 1, _MOST_SUSPECTS)
        return suspects(self._source, self._options, n, checked_folds(folds), prefix)

    def fill(
        self,
        min_probability: float = 0.0,
        *,
        to: str | os.PathLike[str] | None = None,
        format: str | None = None,
        escape_formulas: bool = True,
    ) -> Any:
        """A copy of the table with its missing labels predicted. The source is not changed.

        A label stays missing if its prediction is less likely than `min_probability`. With `to`,
        the copy streams to that file and the number of filled labels is returned. `format` and
        `escape_formulas` are as for `classify`.
        """
        columns = OutputColumns(min_probability=min_probability)
        output = None if to is None else Output.at(to, format, escape_formulas, self._storage)
        return fill(self._source, self._options, columns, output)

    def snapshot(self) -> Snapshot:
        """Count the table now, and return a `Snapshot` that answers without reading it again."""
        taken = Snapshot(*take_snapshot(self._source, self._options), self._text, self._storage)
        _ = taken._scorer  # builds the look-up tables now, and so raises now
        return taken

    def sql(
        self, rows_table: str, *, prefix: str = "", probabilities: bool = False, dbt: bool = False
    ) -> str:
        """The text of a SELECT that classifies a table inside the database, as for a view.

        The statement counts the training table each time it runs.

        Args:
            rows_table: the name of the table to classify.
            prefix: goes before the names of the new columns.
            probabilities: also add `p_<label>` for each class that the table has today.
            dbt: name both tables by `ref()`, for a dbt model.
        """
        return prediction_sql(self._source, self._options, rows_table, prefix, probabilities, dbt)
