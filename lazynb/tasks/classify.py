"""Classifies tables that may not fit in memory: the statistics are taken once, then rows stream."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.paths import path_repr
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.engines.polars.table import PolarsTable
from lazynb.engines.table import Table, TableChangedError
from lazynb.errors import LazyNBError
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.encoding import encode_rows, match_columns
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, open_table, with_stable_table
from lazynb.sources.rows import Rows, header_only, of_batch
from lazynb.stats.layout import Layout
from lazynb.tasks.answers import OutputColumns

_OUTPUT_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Job:
    """Rows to classify, the columns to add to them, and where the result goes."""

    rows: Rows | Source
    columns: OutputColumns | None = None
    output: Output | None = None


class BatchClassifier:
    """Classifies batch after batch of a job's rows. It needs a `scorer` before the first."""

    scorer: Scorer

    def __init__(self, job: Job, layout: Layout) -> None:
        self.job, self.columns, self.notices = job, job.columns or OutputColumns(), Notices()
        self.verbatim: list[str] = []  # the columns that are in the output's format already
        self.header = job.rows if isinstance(job.rows, Rows) else self._header(job.rows, layout)
        self.matched = match_columns(self.header, layout, self.notices)

    def _header(self, source: Source, layout: Layout) -> Rows:
        with open_table(source, layout.names) as table:
            if (output := self.job.output) is not None:
                _refuse_losing_rows(table, output)
                self.verbatim = table.verbatim_columns(output.format)
            table.warnings.clear()  # they come again when the rows are read
            return header_only(table.names)

    def count(self, table: Table, options: Options, layout: Layout) -> None:
        """Take the whole statistics of the columns that the rows have."""
        decide_kinds(table, layout, options, self.notices.absent)
        used = layout.narrowed(self.matched, options)
        self.scorer = Scorer(estimate(table, used, options, request_for(used, options)))

    @contextmanager
    def _opened(self, source: Source) -> Iterator[Table]:
        try:
            with open_table(source, self.scorer.estimate.layout.names) as table:
                if table.names != self.header.names:
                    raise TableChangedError(f"The columns of {source} changed. Try again.")
                yield table
        except TableChangedError as error:  # rows may have gone out, so there is no second try
            raise LazyNBError(str(error)) from None

    def batches(self) -> Iterator[Rows]:
        """The job's rows."""
        if isinstance(rows := self.job.rows, Rows):
            yield rows
            return
        with self._opened(rows) as table:
            yield from (of_batch(batch, table) for batch in table.rows())

    def batches_for(self, file_format: str) -> Iterator[tuple[Rows, pl.DataFrame]]:
        """The job's rows, each batch with what an output in this format gets of it."""
        if isinstance(rows := self.job.rows, Rows):
            yield rows, rows.frame()
            return
        # The rows are closed before the output takes its place, which may be theirs.
        with self._opened(rows) as table:
            yield from checked_rows(table, file_format)

    def encoded(self, rows: Rows) -> EncodedRows:
        """A batch in the form that the scorer takes."""
        return encode_rows(rows, self.matched, self.scorer.estimate.layout, self.notices)

    def added_columns(self, rows: Rows) -> Iterator[pl.DataFrame]:
        """The rows' predictions, in parts that stay small however many the classes."""
        encoded = self.encoded(rows)
        size = _OUTPUT_VALUES_AT_ONCE // len(self.columns.names(self.scorer))
        for start in range(0, max(rows.length, 1), size):
            part = encoded.part(slice(start, start + size))
            yield self.columns.of(self.scorer, part)


@with_stable_table
def live_classifier(table: Table, options: Options, job: Job) -> BatchClassifier:
    """A classifier from the table as it is now. What can be refused is, before the counting."""
    if job.output is not None:
        job.output.refuse_overwriting(table.files)
    layout = lay_out(table, options)
    classifier = BatchClassifier(job, layout)
    if job.columns is not None:
        job.columns.refuse_clash(classifier.header.names, None)
    classifier.count(table, options, layout)
    return classifier


def write_classified(classifier: BatchClassifier, output: Output) -> int:
    """Stream the job's rows to the output with their predictions, and return their number."""
    classifier.columns.refuse_clash(classifier.header.names, classifier.scorer)
    written = 0

    def classified() -> Generator[pl.DataFrame, None, None]:
        nonlocal written
        for rows, frame in classifier.batches_for(output.format):
            written += rows.length
            for added in classifier.added_columns(rows):
                yield frame.head(len(added)).hstack(added)
                frame = frame.slice(len(added))

    with closing(classified()) as batches:
        output.write(batches, classifier.verbatim)
    classifier.notices.warn()
    return written


def checked_rows(table: Table, file_format: str | None) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Each batch of a table and what an output gets of it, and then a check that none changed."""
    for batch, passed_on in table.rows_for(file_format):
        yield of_batch(batch, table), passed_on
    table.check_unchanged()


def _refuse_losing_rows(table: Table, output: Output) -> None:
    """The result may replace a file of rows only if it holds all that the file did."""
    if output.path is None or not any(files.holds(output.path) for files in table.files):
        return
    files = table.files[0]
    if not (isinstance(table, PolarsTable) and files.format == output.format and not files.root):
        raise LazyNBError(
            f"Writing {path_repr(output.path)} would replace a file that the rows are "
            "read from with something else. Write somewhere else."
        )


def classify_on_spark(classifier: BatchClassifier, frame: Any) -> Any:
    """A Spark frame with the predictions, which its executors compute."""
    from lazynb.engines.databases import spark

    classifier.columns.refuse_clash(frame.columns, classifier.scorer)
    classifier.notices.warn()
    used = {column.name for column in classifier.scorer.estimate.layout.asked_columns}
    read = [given for name, given in classifier.matched.items() if name in used]

    def added(batch: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(classifier.added_columns(of_batch(batch)))

    with spark.translated():
        return spark.with_columns(frame, read, added, *classifier.added_columns(classifier.header))
