"""The lazy model: a table, a target and options. Every call reads the table as it is then."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from typing import Any, TypeVar, Unpack

import polars as pl

from lazynb.base import options as checks
from lazynb.base.options import Cost, Options, Prior
from lazynb.engines.sql.table import Selection
from lazynb.errors import LazyNBError, short_repr
from lazynb.predictor import Predictor, Reading
from lazynb.reports.evaluation import Backtest, Evaluation
from lazynb.sinks.output import Output
from lazynb.snapshot import Snapshot
from lazynb.sources.opening import Source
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

T = TypeVar("T")
_MOST_SUSPECTS = 10_000_000


class NaiveBayes(Predictor):
    """Naive Bayes over a table as it is at each call. Creating one reads nothing.

    Args:
        source: a polars, pandas, Arrow or Spark frame; a path, folder or glob; a connection to
            DuckDB, SQLite, PostgreSQL, MySQL, MariaDB, ClickHouse or Spark, also through
            SQLAlchemy; the URL of a database or of remote files; or a function returning one.
        target: the column to predict.
        table, query: which table of a database (or sheet of a workbook), or a SELECT.
        features, exclude: which columns may be used; by default all that fit a kind.
        kinds: `{column: kind}` where the column's type does not tell: "categorical", "gaussian",
            "binned", "calendar", "poisson", "multinomial", "bernoulli" or "complement".
        alpha: additive smoothing. 1 is Laplace's correction, 0 is maximum likelihood.
        prior: "smoothed", "empirical", "uniform" or `{label: probability}`.
        ddof: 1 for the sample variance.
        where: learn from the rows that meet this SQL condition or polars expression. Like
            `query`, it is code: never build it from untrusted text.
        cost: `{(actual, predicted): cost}`. The label of least expected cost is predicted.
        threshold: `{label: p}`. Predict that label once its probability reaches p, and else the
            likeliest other. Not with `cost`.
        weight: a column that says how many rows each row stands for.
        by: column(s) whose every group gets a model of its own.
        time, half_life, as_of: rows dated after `as_of` (now) are left out, and a row's weight
            halves with each `half_life` ("30d") of its age.
        encoding, separator, decimal: of text files.
        header: False if a text file or workbook has none, or the names of its columns.
        missing: the cells of a text file or workbook that are missing, in place of NA, ? and so on.
        storage_options: for s3:// and other remote paths, as polars takes them. Never shown.
        calibrate: choose and weigh columns, bins and interactions, for the best answer.
        interactions: under `calibrate`, False keeps every term to one column.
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

    def _predict(
        self, rows: Rows | Source, answer: Callable[[Prediction], T], every_column: bool = False
    ) -> T:
        return predict(self._source, self._options, rows, answer, every_column)

    def _classifier(self, job: Job) -> BatchClassifier:
        return live_classifier(self._source, self._options, job)

    def _drift(self, rows: Rows | Source) -> pl.DataFrame:
        return drift(self._source, self._options, rows)

    def probabilities(self) -> pl.DataFrame:
        """The prior and every conditional table, with the counts behind them."""
        return probabilities(self._source, self._options)

    def describe(self) -> pl.DataFrame:
        """How each column is used: `column`, `type`, `kind` (null if left out) and `note`."""
        return describe(self._source, self._options)

    def importance(self) -> pl.DataFrame:
        """The columns by how much each alone tells about the class, in bits, best first."""
        return importance(self._source, self._options)

    def evaluate(
        self,
        folds: int | str = 5,
        *,
        test: Any = None,
        positive: Any = None,
        **reading: Unpack[Reading],
    ) -> Evaluation:
        """How good the model is on rows that it has not seen.

        Args:
            folds: cross-validate over so many folds, "loo" (leave one out), or a column of folds.
            test: labelled rows to judge it on, in place of folds. `table`, `query` and the
                options of text files say how to read them, as in `classify`.
            positive: the class of interest; by default the threshold's, or the rarer of two.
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
        """How well each of the last periods is predicted from the rows before it. Needs `time`.

        Args:
            every: the length of a period, such as "7d" or "1mo", counted back from the newest row.
            periods: how many.
            positive: as for `evaluate`.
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
        """The rows that the model learns from, each classified by a model that has not seen it.

        `folds` is as for `evaluate`, and the other arguments as for `classify`.
        """
        columns = OutputColumns(prefix, probabilities, min_probability, top, reasons, toward)
        output = output_of(to, format, escape_formulas, self._storage, into, mode, [self._source])
        return cross_classify(self._source, self._options, checked_folds(folds), columns, output)

    def suspects(self, n: int = 100, folds: int | str = 5, *, prefix: str = "") -> Any:
        """The `n` labelled rows whose own label is least believable, worst first.

        Each has its columns, the `prediction` and `probability` of a model that has not seen it,
        and `label_probability`, which that model gives to the row's own label.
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

        With `to`, the copy streams to that file and the number of filled labels is returned.
        `format` and `escape_formulas` are as for `classify`.
        """
        columns = OutputColumns(min_probability=min_probability)
        output = None if to is None else Output.at(to, format, escape_formulas, self._storage)
        return fill(self._source, self._options, columns, output)

    def snapshot(self) -> Snapshot:
        """The model of the table as it is now, as look-up tables that answer at once."""
        taken = Snapshot(*take_snapshot(self._source, self._options), self._text, self._storage)
        _ = taken._scorer  # builds the look-up tables now, and so raises now
        return taken

    def sql(
        self, rows_table: str, *, prefix: str = "", probabilities: bool = False, dbt: bool = False
    ) -> str:
        """One SELECT that classifies `rows_table` from the live training table, for a view.

        `probabilities` adds `p_<label>` for today's classes. `dbt` names both tables by `ref()`.
        """
        return prediction_sql(self._source, self._options, rows_table, prefix, probabilities, dbt)
