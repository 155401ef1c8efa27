"""Classifies tables that may not fit in memory: the statistics are taken once, then rows stream."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from lazynb.base.notices import Notices
from lazynb.base.options import Options
from lazynb.base.paths import path_repr
from lazynb.base.threads import thread_map
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.engines.polars.spool import Spool
from lazynb.engines.polars.table import PolarsTable
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError
from lazynb.learning.default_kinds import decide_kinds
from lazynb.learning.encoding import encode_rows
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.sinks.destination import Destination
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, load_rows, with_stable_table
from lazynb.sources.rows import Rows, header_only, of_batch
from lazynb.stats.layout import Layout
from lazynb.tasks.answers import Prediction
from lazynb.tasks.batches import RowBatches
from lazynb.tasks.drift import meter_of
from lazynb.tasks.output_columns import OutputColumns, beside
from lazynb.tasks.watch import Watch


@dataclass(frozen=True)
class Job:
    """Rows to score, any columns to add to them, where the result goes, and what watches them."""

    rows: Rows | Source
    columns: OutputColumns | None = None
    output: Output | Destination | None = None
    watch: Watch = field(default_factory=Watch)


class BatchClassifier:
    """Classifies batch after batch of a job's rows, once it has been given a scorer to `use`."""

    scorer: Scorer

    def __init__(self, job: Job, layout: Layout) -> None:
        self.job, self.columns = job, job.columns or OutputColumns()
        self.verbatim: list[str] = []  # the columns that are in the output's format already
        self.rows = RowBatches(job.rows, layout, self._inspect)
        job.watch.may_write = True
        # A single row may leave features out, unless the run is strict.
        if job.watch.strict and self.rows.header.is_single:
            matched = self.rows.matched
            self.rows.notices.absent = [f.name for f in layout.features if f.name not in matched]
        if isinstance(job.output, Destination):
            job.output.refuse_existing()
        if job.columns is not None:
            job.columns.refuse_clash(self.rows.header.names, None)

    def _inspect(self, table: Table) -> None:
        """Refuse an output that would harm the rows' own table, and note that table's types."""
        self.job.watch.refuse_replacing(table.files)
        if isinstance(output := self.job.output, Destination):
            output.refuse_changing(table, "the table that the rows are read from")
            output.keep_types(table)
        elif output is not None:
            _refuse_losing_rows(table, output)
            self.verbatim = table.verbatim_columns(output.format)

    def count(self, table: Table, options: Options) -> None:
        """Take the whole statistics of the columns that the rows have."""
        layout = self.rows.layout
        decide_kinds(table, layout, options, self.rows.notices.absent)
        if (watch := self.job.watch).is_thorough:
            table.hold_state()
        used = layout.narrowed(self.rows.matched, options)
        counted = estimate(table, used, options, request_for(used, options))
        if watch.is_thorough:
            watch.meter = meter_of(table, layout, options, counted)
        self.use(Scorer(counted))

    def use(self, scorer: Scorer) -> None:
        """Score with this from now on."""
        self.scorer, self.rows.layout = scorer, scorer.estimate.layout
        if self.job.columns is not None:
            self.job.columns.refuse_clash(self.rows.header.names, scorer)

    def added_columns(self, rows: Rows, watch: Watch | None = None) -> Iterator[pl.DataFrame]:
        """The rows' predictions, in parts that stay small."""
        return _in_parts(self.scorer, self.rows.encoded(rows), self.columns, watch)


def _in_parts(
    scorer: Scorer, encoded: EncodedRows, columns: OutputColumns, watch: Watch | None
) -> Iterator[pl.DataFrame]:
    """The added columns, for a few rows at a time. The watch sees the rows all at once."""
    if watch is not None:
        watch.see(scorer.estimate, encoded)
    size, threads = columns.rows_at_once(scorer), pl.thread_pool_size() if columns.reasons else 1
    size = max(size // threads, 1)  # the scorer has threads of its own, but the reasons do not
    parts = [encoded.part(slice(at, at + size)) for at in range(0, max(encoded.length, 1), size)]
    for first in range(0, len(parts), threads):
        for added in thread_map(partial(columns.of, scorer), parts[first : first + threads]):
            if watch is not None:
                watch.count(added)
            yield added


@with_stable_table
def live_classifier(table: Table, options: Options, job: Job) -> BatchClassifier:
    """A classifier from the table as it is now. A bad job is refused before any counting."""
    refuse_changing_training(job.output, table)
    job.watch.refuse_replacing(table.files)
    classifier = BatchClassifier(job, lay_out(table, options))
    classifier.count(table, options)
    return classifier


def refuse_changing_training(output: Output | Destination | None, table: Table) -> None:
    """Raise if writing the output would change the training table."""
    if isinstance(output, Destination):
        output.refuse_changing(table, "the training table")
    elif output is not None:
        output.refuse_overwriting(table.files)


def with_columns(prediction: Prediction, columns: OutputColumns) -> Any:
    """Rows in memory with their predictions, from the statistics of their own values alone."""
    scorer, encoded, watch = prediction.scorer, prediction.encoded, Watch()
    columns.refuse_clash(prediction.rows.names, scorer)
    added = pl.concat(_in_parts(scorer, encoded, columns, watch))
    watch.check(encoded.notices)
    return beside(prediction.rows, prediction.matched, added)


def classify_in_memory(classifier: BatchClassifier) -> Any:
    """As `with_columns`, for a job with `strict` or a `summary`, which needs whole statistics."""
    batches, watch = classifier.rows, classifier.job.watch
    rows = load_rows(batches.rows, batches.layout.names)
    added = pl.concat(classifier.added_columns(rows, watch))
    watch.check(batches.notices)
    batches.notices.warn()
    return beside(rows, batches.matched, added)


def write_classified(classifier: BatchClassifier, output: Output | Destination) -> int:
    """Stream the job's rows to the output with their predictions, and return their number."""
    watch, written = classifier.job.watch, 0

    def with_predictions() -> Generator[pl.DataFrame]:
        nonlocal written
        for rows, frame in classifier.rows.for_output(output.format):
            written += rows.length
            for added in classifier.added_columns(rows, watch):
                yield frame.head(len(added)).hstack(added)
                frame = frame.slice(len(added))
        watch.check(classifier.rows.notices)

    with closing(with_predictions()) as batches:
        if isinstance(output, Destination):
            output.write(batches)
        else:
            # What standard output has been given cannot be taken back.
            waits = watch.strict and output.path is None
            output.write(iter(Spool(batches)) if waits else batches, classifier.verbatim)
    classifier.rows.notices.warn()
    return written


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

    batches, watch = classifier.rows, classifier.job.watch
    if watch.is_thorough:  # which takes every row through this process once
        for rows in batches:
            deque(classifier.added_columns(rows, watch), maxlen=0)
        watch.check(batches.notices)
    batches.notices.warn()
    used = {column.name for column in batches.layout.asked_columns}
    read = [given for name, given in batches.matched.items() if name in used]
    scorer, matched, columns = classifier.scorer, batches.matched, classifier.columns

    def added(batch: pl.DataFrame | None) -> pl.DataFrame:
        """Executors get a copy of this function, so it must hold no session."""
        rows = header_only(read) if batch is None else of_batch(batch)
        encoded = encode_rows(rows, matched, scorer.estimate.layout, Notices())
        return pl.concat(_in_parts(scorer, encoded, columns, None))

    with spark.translated():
        return spark.with_columns(frame, read, added, added(None))
