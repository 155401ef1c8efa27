"""The predict methods, shared by the lazy model and the snapshot."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import polars as pl

from lazynb.base.columns import Names
from lazynb.base.forks import refuse_after_fork
from lazynb.base.libraries import is_a
from lazynb.base.notices import EXAMPLES, PendingWarnings
from lazynb.bayes.decision import log_posterior, posterior
from lazynb.engines.sql.table import Selection
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, nearest
from lazynb.learning.encoding import encode_rows, match_row, match_table
from lazynb.reports.explanation import Explanation
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, with_stable_table
from lazynb.sources.rows import Rows, in_memory_rows, is_stored, of_batch
from lazynb.sources.text.options import TextOptions, text_options
from lazynb.stats.layout import Layout
from lazynb.tasks import answers
from lazynb.tasks import classify as jobs
from lazynb.tasks.answers import OutputColumns, Prediction
from lazynb.tasks.explain import explained
from lazynb.tasks.knowledge import Knowledge
from lazynb.tasks.probabilities import probability_table

T = TypeVar("T")


class Predictor(ABC):
    """`rows` is one row (a mapping, a pandas Series, a named tuple) or a table (a frame, a
    relation, a path, a list of mappings, or a 2-D array or list of lists in feature order).
    A pandas table gives pandas back, with its index; any other table gives polars."""

    _text = TextOptions()

    @abstractmethod
    def _consult(self, work: Callable[[Knowledge], T]) -> T: ...

    def predict(self, rows: Any) -> Any:
        """The label of one row, or a Series of labels."""
        return self._answer(rows, answers.predictions)

    def predict_proba(self, rows: Any) -> Any:
        """`{label: probability}` for one row, or a frame with a column for each class."""
        return self._answer(rows, lambda question: answers.by_class(question, posterior))

    def predict_log_proba(self, rows: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        return self._answer(rows, lambda question: answers.by_class(question, log_posterior))

    def predict_joint_log_proba(self, rows: Any) -> Any:
        """log P(class) + the sum of log P(value | class), before normalising."""
        return self._answer(rows, lambda question: answers.by_class(question, lambda joint: joint))

    def score(self, rows: Any) -> float:
        """The share of the labelled rows whose own label is predicted."""
        refuse_after_fork()
        return self._answer(rows, answers.accuracy)

    def explain(self, row: Any) -> Explanation:
        """What the prior and each column contributed to the answer for one row."""
        return self._answer(row, explained, whole_layout=True)

    def probabilities(self) -> pl.DataFrame:
        """The prior and every conditional table, with the counts behind them."""
        refuse_after_fork()
        return self._consult(
            lambda known: probability_table(known.scorer(known.layout(None), None))
        )

    def classify(
        self,
        rows: Any,
        *,
        prefix: str = "",
        probabilities: bool = False,
        min_probability: float = 0.0,
        to: str | os.PathLike[str] | None = None,
        format: str | None = None,
        escape_formulas: bool = True,
        table: str | None = None,
        query: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        header: bool | Iterable[str] | None = None,
        missing: Iterable[str] | None = None,
    ) -> Any:
        """`rows` plus `prediction` and its `probability`. A Spark frame gives a Spark frame.

        Args:
            prefix: goes before the names of the new columns.
            probabilities: also add `p_<label>` for each class.
            min_probability: leave the prediction null below this.
            to: stream the result to this file ("-" is standard output) and return the number
                of rows. The file appears whole or not at all.
            format: "csv", "jsonl", "parquet", "arrow" or "xlsx", if `to` does not show it.
            escape_formulas: in CSV, put an apostrophe before text that a spreadsheet would run.
            table, query: which rows, if `rows` is a database.
            encoding, separator, decimal, header, missing: of a file of rows, if not the model's.
        """
        refuse_after_fork()
        output_columns = OutputColumns(prefix, probabilities, min_probability)
        text = text_options(encoding, separator, decimal, header, missing).over(self._text)
        source = Source(rows, Selection(table, query), text)
        if not is_stored(rows) and (table is not None or query is not None):
            raise LazyNBError("table and query are for databases; these rows are a table already.")
        if to is not None:
            output = Output.at(to, format, escape_formulas)
            return jobs.classify_to(self._consult, source, output_columns, output)
        if is_a(rows, "pyspark.sql", "DataFrame"):
            return jobs.classify_on_spark(self._consult, rows, output_columns)
        return self._answer(source if is_stored(rows) else rows, output_columns.beside)

    def _reader(self, rows: Any) -> Callable[[Names], Rows]:
        """Stored rows are read once the table's names are known, which locate their header."""
        if type(rows) is not dict and is_stored(rows):
            rows = Source(rows, text=self._text)
        if isinstance(rows, Source):
            return lambda names: with_stable_table(rows, [*names], _loaded)
        given = in_memory_rows(rows)
        return lambda names: given

    def _answer(
        self, rows: Any, respond: Callable[[Prediction], T], whole_layout: bool = False
    ) -> T:
        read = self._reader(rows)

        def work(knowledge: Knowledge) -> tuple[T, PendingWarnings]:
            found, notices = read(knowledge.names), PendingWarnings()
            if found.is_single:
                matched = match_row(found, knowledge.names)
                layout = knowledge.layout(None if whole_layout else matched)
            else:
                layout = knowledge.layout(None)
                matched = match_table(found, layout, notices)
            if layout.by or not found.is_single:  # a snapshot answers the rest without polars
                refuse_after_fork()
            used = knowledge.narrowed(layout, matched)
            query = encode_rows(found, matched, used, notices)
            scorer = knowledge.scorer(used, query)
            answer = respond(Prediction(found, matched, layout, query, scorer, notices))
            if notices.unseen:
                _find_near_matches(knowledge, used, notices)
            return answer, notices

        answer, notices = self._consult(work)
        notices.warn()
        return answer


def decision(predictor: Predictor, rows: Any) -> tuple[Any, Any]:
    """What `predict` and `predict_proba` give, from one reading of the table."""
    return predictor._answer(
        rows, lambda asked: (answers.predictions(asked), answers.by_class(asked, posterior))
    )


def _loaded(table: Table) -> Rows:
    return of_batch(table.load(), table)


def _find_near_matches(knowledge: Knowledge, layout: Layout, notices: PendingWarnings) -> None:
    for name, value in list(notices.unseen.items())[:EXAMPLES]:
        if not (isinstance(value, str) and value.strip().isprintable()):
            continue
        folded = value.strip().lower()
        for start in dict.fromkeys([folded, folded[:2]]):
            others = [other for other in knowledge.similar(layout, name, start) if other != value]
            if (match := nearest(value, others)) is not None:
                notices.near[name] = match
                break
