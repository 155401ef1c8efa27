"""The predict methods, shared by the lazy model and the snapshot."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, Unpack

import polars as pl

from lazynb.base.forks import refuse_after_fork
from lazynb.base.libraries import is_a
from lazynb.base.options import refuse_unknown
from lazynb.engines.sql.table import Selection
from lazynb.reports.explanation import Explanation
from lazynb.sources.opening import Source
from lazynb.sources.rows import Rows, in_memory_rows, is_stored
from lazynb.sources.text.options import TextOptions, text_options
from lazynb.tasks.answers import Answers, Prediction
from lazynb.tasks.classify import (
    BatchClassifier,
    Job,
    classify_in_memory,
    classify_on_spark,
    with_columns,
    write_classified,
)
from lazynb.tasks.evaluate import accuracy_on
from lazynb.tasks.explain import explain
from lazynb.tasks.output_columns import OutputColumns
from lazynb.tasks.outputs import output_of
from lazynb.tasks.watch import Watch


class Reading(TypedDict, total=False):
    """The keyword arguments, shown as `**reading`, that say how to read a method's rows.

    Each means what it does for `NaiveBayes`.

    Args:
        table, query: which rows to take, if they are in a database or a workbook.
        encoding, separator, decimal, header, missing: how to read a file of rows, if not as the
            model's own files are read.
        storage_options: for remote rows and outputs, if not the model's own.
    """

    table: str | None
    query: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    header: bool | Iterable[str] | None
    missing: Iterable[str] | None
    storage_options: Mapping[str, Any] | None


class Predictor(ABC):
    """The methods that ask a model about rows.

    `rows` is either one row or a table. One row is a mapping, a pandas Series or a named tuple, and
    may leave out what is unknown. A table is a frame, a relation, a path, a list of mappings, or a
    2-D array or list of lists in the order of the features. A pandas table gives pandas back, with
    its index; any other table gives polars.
    """

    _source: Source | None = None  # of the training table, which a snapshot no longer has
    _text = TextOptions()
    _storage: Mapping[str, Any] | None = None

    @abstractmethod
    def _predict[T](
        self, rows: Rows | Source, answer: Callable[[Prediction], T], every_column: bool = False
    ) -> T: ...

    @abstractmethod
    def _classifier(self, job: Job) -> BatchClassifier: ...

    @abstractmethod
    def _drift(self, rows: Rows | Source) -> pl.DataFrame: ...

    @abstractmethod
    def probabilities(self) -> pl.DataFrame:
        """A frame of the model's probabilities, with the counts behind them.

        It has a row for each class of the prior, and for each class and value of each column. A
        Gaussian column has a `mean` and a `variance` for each class instead.
        """

    def predict(self, rows: Any) -> Any:
        """The predicted label of one row, or a Series of labels for a table."""
        return self._answer(self._rows(rows), Answers.labels)

    def predict_proba(self, rows: Any) -> Any:
        """`{label: probability}` for one row; for a table, a frame with a column for each class."""
        return self._answer(self._rows(rows), Answers.probabilities)

    def predict_log_proba(self, rows: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        return self._answer(self._rows(rows), Answers.log_probabilities)

    def predict_joint_log_proba(self, rows: Any) -> Any:
        """As `predict_log_proba`, but not normalised: log P(class) + each log P(value | class)."""
        return self._answer(self._rows(rows), Answers.joint_log_probabilities)

    def score(self, rows: Any, **reading: Unpack[Reading]) -> float:
        """The accuracy on these labelled rows: the share whose own label is predicted."""
        return accuracy_on(self._classifier(Job(self._table_of(rows, reading))))

    def explain(self, row: Any, *, toward: Any = None) -> Explanation:
        """An `Explanation` of what the prior and each column contributed to one row's prediction.

        It compares the prediction with the runner-up. If `toward` names a class, it compares that
        class with all the rest.
        """
        return self._predict(self._rows(row), lambda p: explain(p, toward), every_column=True)

    def classify(
        self,
        rows: Any,
        *,
        prefix: str = "",
        probabilities: bool = False,
        min_probability: float = 0.0,
        top: int = 1,
        reasons: int = 0,
        toward: Any = None,
        strict: bool = False,
        summary: str | os.PathLike[str] | None = None,
        to: str | os.PathLike[str] | None = None,
        format: str | None = None,
        escape_formulas: bool = True,
        into: str | None = None,
        mode: str = "create",
        **reading: Unpack[Reading],
    ) -> Any:
        """The rows with two more columns: `prediction` and its `probability`.

        A Spark frame gives a Spark frame. With `to` or `into`, the result is written there in
        batches, whole or not at all, and the number of rows is returned.

        Args:
            prefix: goes before the names of the new columns.
            probabilities: also add `p_<label>` for each class.
            min_probability: leave the prediction null where its probability is below this.
            top: how many classes to give. With 3, also add `prediction_2`, `probability_2`,
                `prediction_3` and `probability_3`.
            reasons: how many reasons to add, as `reason_1` and so on. They are the values that most
                favour the prediction over the runner-up, such as "plan = free (3.1x)".
            toward: give the reasons for this class against all the rest, whatever is predicted.
            strict: fail, leaving no output, if there are no rows, or if a feature is absent or
                has drifted far.
            summary: write the run's counts, warnings and drift to this file, as JSON.
            to: write the result to this file. "-" is standard output, where a failure may leave
                part of it.
            format: "csv", "jsonl", "parquet", "arrow" or "xlsx", if the name in `to` does not tell.
            escape_formulas: in CSV, put an apostrophe before text that a spreadsheet would run.
            into: write the result to this table, in the rows' database or else in the model's.
            mode: how to write `into`. "create" refuses a table that exists, "append" adds to its
                rows, and "replace" replaces them.
            reading: `table` or `query`, if `rows` is a database; and `encoding`, `separator`,
                `decimal`, `header`, `missing` or `storage_options`, if they differ from the
                model's.
        """
        columns = OutputColumns(prefix, probabilities, min_probability, top, reasons, toward)
        asked = self._table_of(rows, reading)
        storage = reading.get("storage_options") or self._storage
        output = output_of(to, format, escape_formulas, storage, into, mode, [asked, self._source])
        job = Job(asked, columns, output, Watch.of(strict, summary, output, storage))
        with job.watch.summarised():
            if output is not None:
                return write_classified(self._classifier(job), output)
            if is_a(rows, "pyspark.sql", "DataFrame"):
                return classify_on_spark(self._classifier(job), rows)
            if job.watch.is_thorough:
                return classify_in_memory(self._classifier(job))
            return self._predict(asked, lambda prediction: with_columns(prediction, columns))

    def drift(self, rows: Any, **reading: Unpack[Reading]) -> pl.DataFrame:
        """A frame of how far these rows have moved from the table, column by column, worst first.

        It has the `column`; its `drift`, the population stability index, of which under 0.1 is
        little and over 0.25 is much; the shares `missing_before`, `missing_now` and `unseen`; and a
        `note` on what has changed.
        """
        return self._drift(self._table_of(rows, reading))

    def _table_of(self, rows: Any, reading: Reading) -> Rows | Source:
        """Rows that may have to be streamed."""
        refuse_after_fork()
        given: dict[str, Any] = dict(reading)
        refuse_unknown(given, Reading.__annotations__)
        selection = Selection(given.pop("table", None), given.pop("query", None))
        storage = given.pop("storage_options", None) or self._storage
        text = text_options(**given).over(self._text)
        if is_stored(rows):
            return Source(rows, selection, text, storage)
        selection.refuse_table("table and query are for databases; these rows are a table already.")
        return in_memory_rows(rows)

    def _answer[T](self, rows: Rows | Source, answer: Callable[[Answers], T]) -> T:
        """As `_predict`, for an answer that needs only the rows' scores."""
        return self._predict(rows, answer)

    def _rows(self, rows: Any) -> Rows | Source:
        """Stored rows are not read yet: the table's names will help to locate their header."""
        is_source = type(rows) is not dict and is_stored(rows)
        return (
            Source(rows, Selection(), self._text, self._storage)
            if is_source
            else in_memory_rows(rows)
        )


def label_and_probabilities(predictor: Predictor, rows: Any) -> tuple[Any, Any]:
    """What `predict` and `predict_proba` give, from one reading of the table."""
    return predictor._answer(predictor._rows(rows), lambda p: (p.labels(), p.probabilities()))
