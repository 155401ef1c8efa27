"""Classifies tables that may not fit in memory: the statistics are taken once, then rows stream."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import polars as pl

from lazynb.base.notices import PendingWarnings
from lazynb.bayes.scorer import Scorer
from lazynb.engines.polars.table import PolarsTable
from lazynb.engines.table import Table, TableChangedError
from lazynb.errors import LazyNBError, short_repr
from lazynb.learning.encoding import encode_rows, match_table
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, open_table
from lazynb.sources.rows import Rows, in_memory_rows, is_stored, of_batch
from lazynb.tasks.answers import OutputColumns
from lazynb.tasks.knowledge import Knowledge

Consult = Callable[[Callable[[Knowledge], Any]], Any]
_VERDICTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Job:
    scorer: Scorer
    matched: dict[str, str]
    output_columns: OutputColumns
    notices: PendingWarnings

    @classmethod
    def prepare(cls, knowledge: Knowledge, header: Rows, output_columns: OutputColumns) -> "Job":
        notices, layout = PendingWarnings(), knowledge.layout(None)
        matched = match_table(header, layout, notices)
        return cls(
            knowledge.scorer(knowledge.narrowed(layout, matched), None),
            matched,
            output_columns,
            notices,
        )

    def judge(self, rows: Rows) -> pl.DataFrame:
        query = encode_rows(rows, self.matched, self.scorer.estimate.layout, self.notices)
        return self.output_columns.of(self.scorer, query, self.notices)

    def beside(self, rows: Rows, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """`frame` with the rows' verdicts, in parts that stay small however many the classes."""
        query = encode_rows(rows, self.matched, self.scorer.estimate.layout, self.notices)
        size = _VERDICTS_AT_ONCE // len(self.output_columns.names(self.scorer))
        for start in range(0, max(rows.length, 1), size):
            part = query.part(slice(start, start + size))
            yield frame.slice(start, size).hstack(
                self.output_columns.of(self.scorer, part, self.notices)
            )


def header_only(names: list[str]) -> Rows:
    return Rows(names, 0, lambda name: [])


def classify_to(
    with_stable_table: Consult, source: Source, output_columns: OutputColumns, output: Output
) -> int:
    """Stream the classified rows to the output, and return how many there were."""
    given = None if is_stored(source.origin) else in_memory_rows(source.origin)

    def prepare(knowledge: Knowledge) -> tuple[Job, list[str], list[str]]:
        output.refuse_overwriting(knowledge.files)
        header, verbatim = given, []
        if header is None:
            with open_table(source, [*knowledge.names]) as table:
                _refuse_losing_rows(table, output)
                header, verbatim = header_only(table.names), table.verbatim_columns(output.format)
                table.warnings.clear()  # they come again when the rows are read
        output_columns.refuse_clash(header.names, None)
        job = Job.prepare(knowledge, header, output_columns)
        output_columns.refuse_clash(header.names, job.scorer)
        return job, header.names, verbatim

    job, names, verbatim = with_stable_table(prepare)
    written = 0

    def classified(rows: Rows, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        nonlocal written
        written += rows.length
        yield from job.beside(rows, frame)

    def batches() -> Generator[pl.DataFrame, None, None]:
        if given is not None:
            yield from classified(given, given.frame())
            return
        # The rows are closed before the output takes its place, which may be theirs.
        with open_table(source, [*job.scorer.estimate.layout.finder]) as table:
            if table.names != names:
                raise TableChangedError(f"The columns of {source} changed. Try again.")
            for rows, frame in checked_rows(table, output.format):
                yield from classified(rows, frame)

    try:
        with closing(batches()) as result:
            output.write(result, verbatim)
    except TableChangedError as error:
        raise LazyNBError(str(error)) from None
    job.notices.warn()
    return written


def _file_format(table: Table) -> str | None:
    """Of the files that lazynb itself opened, as opposed to those under a scan or a database."""
    return table.files[0].format if isinstance(table, PolarsTable) and table.files else None


def _refuse_losing_rows(table: Table, output: Output) -> None:
    """The result may replace a file of rows only if it holds all that the file did."""
    if output.path is None or not any(files.holds(output.path) for files in table.files):
        return
    if _file_format(table) != output.format or table.files[0].root is not None:
        raise LazyNBError(
            f"Writing {short_repr(str(output.path), 200)} would replace a file that the rows are "
            "read from with something else. Write somewhere else."
        )


def checked_rows(table: Table, file_format: str | None) -> Iterator[tuple[Rows, pl.DataFrame]]:
    for batch, passed_on in table.rows_for(file_format):
        yield of_batch(batch, table), passed_on
    table.check_unchanged()  # before the output takes its place


def classify_on_spark(with_stable_table: Consult, frame: Any, output_columns: OutputColumns) -> Any:
    from lazynb.engines.databases import spark

    job: Job = with_stable_table(
        lambda knowledge: Job.prepare(knowledge, header_only(frame.columns), output_columns)
    )
    output_columns.refuse_clash(frame.columns, job.scorer)
    job.notices.warn()
    used = {column.name for column in job.scorer.estimate.layout.asked_columns}
    read = [given for name, given in job.matched.items() if name in used]
    with spark.translated():
        added = job.judge(header_only(frame.columns))
        return spark.with_columns(frame, read, lambda batch: job.judge(of_batch(batch)), added)
