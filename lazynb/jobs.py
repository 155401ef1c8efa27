"""Classifies tables that may not fit in memory: the statistics are taken once, then rows stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from lazynb.answers import Verdicts
from lazynb.engines.table import Table, TableChangedError
from lazynb.errors import LazyNBError
from lazynb.io.outputs import Output
from lazynb.io.rows import Rows, at_hand, is_stored, of_batch
from lazynb.io.sources import Source, open_table
from lazynb.knowledge import Knowledge
from lazynb.notices import Notices
from lazynb.query import match_table, read_query
from lazynb.scoring import Scorer

Consult = Callable[[Callable[[Knowledge], Any]], Any]


@dataclass(frozen=True)
class Job:
    scorer: Scorer
    matched: dict[str, str]
    verdicts: Verdicts
    notices: Notices

    @classmethod
    def prepare(cls, knowledge: Knowledge, header: Rows, verdicts: Verdicts) -> "Job":
        notices, layout = Notices(), knowledge.layout(None)
        matched = match_table(header, layout, notices)
        return cls(
            knowledge.scorer(knowledge.narrowed(layout, matched), None), matched, verdicts, notices
        )

    def judge(self, rows: Rows) -> pl.DataFrame:
        query = read_query(rows, self.matched, self.scorer.estimate.layout, self.notices)
        return self.verdicts.of(self.scorer, query, self.notices)


def header_only(names: list[str]) -> Rows:
    return Rows(names, 0, lambda name: [])


def classify_to(consult: Consult, source: Source, verdicts: Verdicts, output: Output) -> int:
    given = None if is_stored(source.origin) else at_hand(source.origin)

    def prepare(knowledge: Knowledge) -> Job:
        output.refuse_overwriting(knowledge.files)
        header = given
        if header is None:
            with open_table(source, [*knowledge.names]) as table:
                header = header_only(table.names)
        verdicts.refuse_clash(header.names, None)
        job = Job.prepare(knowledge, header, verdicts)
        verdicts.refuse_clash(header.names, job.scorer)
        return job

    job: Job = consult(prepare)
    written = 0

    def classified(rows: Rows) -> pl.DataFrame:
        nonlocal written
        written += rows.length
        return rows.frame(as_written=output.is_text).hstack(job.judge(rows))

    if given is not None:
        output.write(iter([classified(given)]))
    else:
        try:
            with open_table(source, [*job.scorer.estimate.layout.finder]) as table:
                if not set(job.matched.values()) <= set(table.names):
                    raise TableChangedError(f"The columns of {source} changed. Try again.")
                output.write(map(classified, checked_rows(table, not output.is_text)))
        except TableChangedError as error:
            raise LazyNBError(str(error)) from None
    job.notices.warn()
    return written


def checked_rows(table: Table, typed: bool) -> Iterator[Rows]:
    if typed:
        table.settle_types()
    for batch in table.rows():
        yield of_batch(batch, table)
    table.check_unchanged()  # before the output takes its place


def classify_on_spark(consult: Consult, frame: Any, verdicts: Verdicts) -> Any:
    from lazynb.engines import spark

    job: Job = consult(
        lambda knowledge: Job.prepare(knowledge, header_only(frame.columns), verdicts)
    )
    verdicts.refuse_clash(frame.columns, job.scorer)
    job.notices.warn()
    used = {column.name for column in job.scorer.estimate.layout.asked_columns}
    read = [given for name, given in job.matched.items() if name in used]
    with spark.translated():
        added = job.judge(header_only(frame.columns))
        return spark.with_columns(frame, read, lambda batch: job.judge(of_batch(batch)), added)
