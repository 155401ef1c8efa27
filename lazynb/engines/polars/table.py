"""The polars engine. A table arrives in batches, each is counted, and the counts merge.

So a file is parsed once however many statistics are asked for, and need not fit in memory.
"""

import io
import logging
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from lazynb.base.columns import Column, column_of
from lazynb.base.progress import with_progress
from lazynb.engines.polars import rows as polars_rows
from lazynb.engines.polars.batches import count_rows
from lazynb.engines.polars.counts import run
from lazynb.engines.polars.folds import chosen
from lazynb.engines.polars.relay import fed_by
from lazynb.engines.polars.rows import enums_as_text
from lazynb.engines.raw_counts import check_classes
from lazynb.engines.table import MOST_SIMILAR, PASSED_ON, SEARCHED_ROWS, Table, TypeHint, log
from lazynb.errors import LazyNBError, comma_list, error_summary, redacted
from lazynb.stats.request import MOST_CLASSES, Request
from lazynb.stats.statistics import Statistics

Where = str | pl.Expr | None
_VALUES_IN_A_BATCH, _VALUES_IN_A_WIDE_BATCH = 4_250_000, 12_000_000


def batch_rows(columns: int) -> int:
    """How many rows of this width make a batch."""
    columns = max(columns, 1)
    # Each column of a batch has a fixed cost, so that of a wide table may take more room.
    fewest = min(max(_VALUES_IN_A_WIDE_BATCH // columns, 2_000), 20_000)
    return min(max(_VALUES_IN_A_BATCH // columns, fewest), 500_000)


class PolarsTable(Table):
    """A table that polars counts, whatever supplies its batches."""

    where: Where = None
    is_parsed = False  # from text, so that reading it again takes longer than keeping its rows

    @abstractmethod
    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        """At least these columns of the first `most` rows that `where` keeps; never no batch."""

    def _counted(
        self, request: Request, spans: list[pl.DataFrame], guarded: bool
    ) -> Iterator[pl.DataFrame]:
        """The rows that count. Each batch's span of time is added to `spans` on the way."""
        for batch in self.batches(polars_rows.source_names(request), request.head):
            rows = polars_rows.aliased(batch, request, guarded)
            if request.time is not None:
                spans.append(polars_rows.time_span(rows, request))
            yield polars_rows.counted(rows, request)

    def training_rows(self, request: Request) -> Iterator[pl.DataFrame]:
        batches = (
            polars_rows.of_groups(rows, request) for rows in self._counted(request, [], True)
        )
        return map(enums_as_text, chosen(batches, request))

    def typed_rows(
        self, names: list[str], file_format: str | None
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """As `rows_for`, with these columns of each batch as `batches` would give them."""
        return self.rows_for(file_format)

    def rows_beside(self, request: Request, file_format: str | None) -> Iterator[pl.DataFrame]:
        names = list(dict.fromkeys([*polars_rows.source_names(request), *self.where_names()]))
        joined = (
            pl.DataFrame({name: typed[name] for name in names} | {PASSED_ON: _as_struct(own)})
            for typed, own in self.typed_rows(names, file_format)
        )
        for batch in joined if self.where is None else self._kept(joined):
            rows = enums_as_text(polars_rows.aliased(batch, request, guarded=True))
            yield polars_rows.counted(rows.hstack([batch[PASSED_ON]]), request)

    def _kept(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Filtered as one plan, since a condition such as x > x.mean() spans the batches."""
        first = next(batches)
        with fed_by(chain([first], batches), first.schema) as plan:
            yield from stream(self.filtered(plan), len(self.names))

    def aggregate(self, request: Request) -> Statistics:
        labels = []
        spans: list[pl.DataFrame] = []

        def asked_groups() -> Iterator[pl.DataFrame]:
            for rows in self._counted(request, spans, request.is_hashed):
                if request.groups is not None:
                    labels.append(enums_as_text(rows["label"].unique().to_frame())["label"])
                if len(rows) > MOST_CLASSES:
                    check_classes(rows["label"].head(MOST_CLASSES * 3 // 2).n_unique(), request)
                yield polars_rows.of_groups(rows, request)

        statistics = count_rows(chosen(asked_groups(), request), request)
        if spans:
            statistics = replace(statistics, times=polars_rows.times_of(spans))
        return replace(statistics, labels=pl.concat(labels).unique()) if labels else statistics

    def has_rows(self) -> bool:
        return any(len(batch) for batch in self.batches(self.names[:1], 1))

    def similar(self, column: Column, start: str) -> list[str]:
        first = next(self.batches([column.name], SEARCHED_ROWS)).get_column(column.name)
        values = first.alias("").unique().cast(pl.String)
        alike = values.filter(values.str.strip_chars().str.to_lowercase().str.starts_with(start))
        return alike.sort().head(MOST_SIMILAR).to_list()

    def where_names(self) -> list[str]:
        """The columns that `where` may read."""
        if self.where is None:
            return []
        try:
            condition = pl.sql_expr(self.where) if isinstance(self.where, str) else self.where
        except pl.exceptions.PolarsError:
            return self.names
        read = set(condition.meta.root_names())
        plainly = read <= set(self.names) and not condition.meta.has_multiple_outputs()
        return [name for name in self.names if name in read or not plainly]

    def filtered(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """The rows of a plan that `where` keeps."""
        if self.where is None:
            return plan
        try:
            if isinstance(self.where, str):
                plan = plan.sql(f"SELECT * FROM self WHERE (\n{self.where}\n)")
            else:
                plan = plan.filter(self.where)
            plan.collect_schema()
        except pl.exceptions.PolarsError as error:
            cause = error_summary(error)
            raise LazyNBError(f"where is not a condition on this table: {cause}.") from None
        return plan


def _as_struct(rows: pl.DataFrame) -> pl.Series:
    if objects := [name for name, dtype in rows.schema.items() if dtype == pl.Object]:
        raise LazyNBError(
            f"The Python objects in {comma_list(objects)} cannot be carried along with the rows. "
            "Convert them to text, or drop them from the frame."
        )
    return rows.to_struct()


class MemoryTable(PolarsTable):
    """A polars frame."""

    def __init__(self, frame: pl.DataFrame, where: Where = None) -> None:
        self.frame, self.names, self.where = frame, frame.columns, where

    def series(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        return {name: column_of(name, self.series(name).dtype) for name in names}

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        frame = self.frame
        if self.where is not None:
            plan = self.filtered(frame.lazy()).select(pl.selectors.by_name(names))
            frame = plan.collect(engine="in-memory")
        yield frame if most is None else frame.head(most)

    def rows(self) -> Iterator[pl.DataFrame]:
        yield self.frame


class RowsTable(MemoryTable):
    """Batches that `training_rows` gave, to be counted again under the same aliases."""

    def __init__(
        self, batches: Iterable[pl.DataFrame], warnings: dict[str, str] | None = None
    ) -> None:
        super().__init__(next(iter(batches)))
        self._batches = batches
        self.warnings = {} if warnings is None else warnings

    def _counted(
        self, request: Request, spans: list[pl.DataFrame], guarded: bool
    ) -> Iterator[pl.DataFrame]:
        return iter(self._batches)


class LazyTable(PolarsTable):
    """A LazyFrame. One that is `in_memory` is collected whole, and any other is streamed."""

    def __init__(self, plan: pl.LazyFrame, where: Where, in_memory: bool = False) -> None:
        self.plan, self.where, self.in_memory = plan, where, in_memory
        self.schema = plan.collect_schema()
        self.names = self.schema.names()

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        return {name: column_of(name, self.schema[name]) for name in names}

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        plan = self.filtered(self.plan).select(pl.selectors.by_name(names))
        if most is None and not self.in_memory:
            return stream(plan, len(names))
        return iter(run([plan if most is None else plan.head(most)], not self.in_memory))

    def rows(self) -> Iterator[pl.DataFrame]:
        return stream(self.plan, len(self.names))


def stream(plan: pl.LazyFrame, columns: int) -> Iterator[pl.DataFrame]:
    """A plan's rows in batches; one empty batch if there are none."""
    empty = pl.DataFrame(schema=plan.collect_schema())
    return with_progress(gathered(chain([empty], pieces(plan)), batch_rows(columns)))


def pieces(plan: pl.LazyFrame) -> Iterable[pl.DataFrame]:
    """A plan's rows, in whatever pieces polars makes them."""
    if log.isEnabledFor(logging.DEBUG):
        log.debug("polars scan:\n%s", redacted(plan.explain()))
    return plan.collect_batches()


def gathered(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """At least one batch, of this many rows. polars' own `chunk_size` would copy them."""
    held: list[pl.DataFrame] = []
    length, is_first = 0, True
    for frame in frames:
        held.append(frame)
        length += len(frame)
        while length >= rows:
            whole = pl.concat(held)
            yield whole.head(rows)
            held, length, is_first = [whole.slice(rows)], length - rows, False
    if length or is_first:
        yield pl.concat(held)


def rescanned(plan: pl.LazyFrame) -> pl.LazyFrame:
    """A copy of a plan that lists and opens its files anew, not as polars first saw them."""
    try:
        return pl.LazyFrame.deserialize(io.BytesIO(plan.serialize()))
    except (pl.exceptions.PolarsError, ImportError) as error:
        raise LazyNBError(
            f"This LazyFrame scans files, but cannot be scanned afresh ({error_summary(error)}). "
            "Pass a function that builds it instead."
        ) from None
