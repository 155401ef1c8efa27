"""Classifies tables that may not fit in memory: the statistics are taken once, then rows stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lazynb.answers import Verdicts
from lazynb.engines.table import Table, TableChangedError, log
from lazynb.errors import LazyNBError
from lazynb.io.outputs import Output
from lazynb.io.rows import Rows, at_hand, is_stored, of_batch
from lazynb.io.sources import Source, open_table
from lazynb.knowledge import Knowledge, Live
from lazynb.notices import Notices
from lazynb.options import Options
from lazynb.query import match_table, read_levels, read_query
from lazynb.scoring import Scorer
from lazynb.values import as_series, to_text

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


def _header(names: list[str]) -> Rows:
    return Rows(names, 0, lambda name: [])


def classify_to(consult: Consult, source: Source, verdicts: Verdicts, output: Output) -> int:
    given = None if is_stored(source.origin) else at_hand(source.origin)

    def prepare(knowledge: Knowledge) -> Job:
        output.refuse_overwriting(knowledge.files)
        header = given
        if header is None:
            with open_table(source, [*knowledge.names]) as table:
                header = _header(table.names)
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
                output.write(map(classified, _checked_rows(table, not output.is_text)))
        except TableChangedError as error:
            raise LazyNBError(str(error)) from None
    job.notices.warn()
    return written


def _checked_rows(table: Table, typed: bool) -> Iterator[Rows]:
    if typed:
        table.settle_types()
    for batch in table.rows():
        yield of_batch(batch, table)
    table.check_unchanged()  # before the output takes its place


def classify_on_spark(consult: Consult, frame: Any, verdicts: Verdicts) -> Any:
    from lazynb.engines import spark

    job: Job = consult(lambda knowledge: Job.prepare(knowledge, _header(frame.columns), verdicts))
    verdicts.refuse_clash(frame.columns, job.scorer)
    job.notices.warn()
    used = {column.name for column in job.scorer.estimate.layout.asked_columns}
    read = [given for name, given in job.matched.items() if name in used]
    with spark.translated():
        added = job.judge(_header(frame.columns))
        return spark.with_columns(frame, read, lambda batch: job.judge(of_batch(batch)), added)


def fill(table: Table, options: Options, verdicts: Verdicts, output: Output | None) -> Any:
    """The table with its missing labels predicted; or, with an output, how many were filled."""
    if output is not None:
        output.refuse_overwriting(table.files)
    table.hold_state()
    job = Job.prepare(Live(table, options), _header(table.names), verdicts)
    target = job.scorer.estimate.layout.target
    as_written = output is not None and output.is_text
    filled = missing = 0

    def mended(rows: Rows) -> pl.DataFrame:
        nonlocal filled, missing
        gaps = as_series(read_levels(rows, target.name, target), target.level_dtype).is_null()
        unlabelled = of_batch(rows.frame(as_written=True).filter(gaps), table)
        predicted = job.judge(unlabelled)["prediction"]
        where = gaps.arg_true().filter(predicted.is_not_null())
        filled, missing = filled + len(where), missing + len(predicted)
        frame = rows.frame(as_written)
        labels = frame.get_column(target.name).alias("")
        new = predicted.drop_nulls()
        if labels.dtype == pl.String and new.dtype != pl.String:
            new = pl.Series([to_text(label) for label in new], dtype=pl.String)
        position = np.arange(len(labels))
        position[where.to_numpy()] = len(labels) + np.arange(len(where))
        labels = pl.concat([labels, new.alias("").cast(labels.dtype)]).gather(position)
        return frame.replace_column(rows.names.index(target.name), labels.alias(target.name))

    result: Any
    if table.pandas is not None and output is None:
        result = _filled_pandas(table, job)
        filled, missing = result[1:]
        result = result[0]
    else:
        batches = map(mended, _checked_rows(table, not as_written))
        if output is None:
            result = pl.concat(batches)
        else:
            try:
                output.write(batches)
            except TableChangedError as error:
                raise LazyNBError(str(error)) from None
            result = filled
    log.info("Filled %s of %s missing labels.", f"{filled:,}", f"{missing:,}")
    job.notices.warn()
    return result


def _filled_pandas(table: Table, job: Job) -> tuple[Any, int, int]:
    target, frame = job.scorer.estimate.layout.target, table.pandas.copy()
    labels = read_levels(at_hand(frame), target.name, target)
    gaps = np.flatnonzero(as_series(labels, target.level_dtype).is_null().to_numpy())
    predicted = job.judge(at_hand(frame.iloc[gaps]))["prediction"]
    known = predicted.is_not_null().to_numpy()
    if known.any():
        frame.iloc[gaps[known], table.names.index(target.name)] = predicted.drop_nulls().to_list()
    return frame, int(known.sum()), len(gaps)
