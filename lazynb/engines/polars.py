"""The polars engine. A table arrives in batches, each is counted, and the counts merge.

So a file is parsed once however many statistics are asked for, and need not fit in memory.
"""

import io
import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from lazynb.columns import Column, column_of
from lazynb.engines import polars_rows
from lazynb.engines.polars_counts import count_batch, count_distinct, distinct_aliases, run
from lazynb.engines.polars_rows import as_text
from lazynb.engines.table import MOST_SIMILAR, SEARCHED_ROWS, Hint, Table, log
from lazynb.engines.tally import check_classes
from lazynb.errors import LazyNBError, reason
from lazynb.grid import Grid
from lazynb.progress import tracked
from lazynb.request import MOST_CLASSES, Request
from lazynb.statistics import Counts, Statistics, add_up, merged
from lazynb.values import Index, as_series

Where = str | pl.Expr | None
_VALUES_IN_A_BATCH = 4_000_000


def batch_rows(columns: int) -> int:
    return min(max(_VALUES_IN_A_BATCH // max(columns, 1), 2_000), 500_000)


class PolarsTable(Table):
    where: Where = None

    @abstractmethod
    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        """At least these columns of the first `most` rows that `where` keeps; never no batch."""

    def _counted(self, request: Request) -> Iterator[pl.DataFrame]:
        for batch in self.batches(polars_rows.source_names(request), request.head):
            yield polars_rows.counted(polars_rows.aliased(batch, request), request)

    def training_rows(self, request: Request) -> Iterator[pl.DataFrame]:
        batches = (polars_rows.of_groups(rows, request) for rows in self._counted(request))
        return map(as_text, polars_rows.chosen(batches, request))

    def aggregate(self, request: Request) -> Statistics:
        labels = []

        def asked_groups() -> Iterator[pl.DataFrame]:
            for rows in self._counted(request):
                if request.groups is not None:
                    labels.append(as_text(rows["label"].unique().to_frame())["label"])
                if len(rows) > MOST_CLASSES:
                    check_classes(rows["label"].head(MOST_CLASSES * 3 // 2).n_unique(), request)
                yield polars_rows.of_groups(rows, request)

        statistics = count_rows(polars_rows.chosen(asked_groups(), request), request)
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
        plainly = read <= set(self.names) and "cs." not in str(condition)
        return [name for name in self.names if name in read or not plainly]

    def filtered(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        if self.where is None:
            return plan
        try:
            if isinstance(self.where, str):
                plan = plan.sql(f"SELECT * FROM self WHERE (\n{self.where}\n)")
            else:
                plan = plan.filter(self.where)
            plan.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise LazyNBError(f"where is not a condition on this table: {reason(error)}.") from None
        return plan


def count_rows(batches: Iterable[pl.DataFrame], request: Request) -> Statistics:
    """The statistics of batches of training rows."""
    words = [need for need in request.needs if need.is_text and need.values is not None]
    if words:
        # The totals depend on every word, so the restriction comes after the batches merge.
        request = request.needing(
            *(replace(n, values=None) if n.is_text else n for n in request.needs)
        )
    stream = iter(batches)
    first = list(islice(stream, 2))
    if len(first) == 1:
        statistics = count_batch(first[0], request)
    else:
        statistics = _count_many(chain((first.pop(0) for _ in range(2)), stream), request)
    if words:
        grid = Grid(statistics, request.half_life)
        for need in words:
            whole = statistics.counts[need.column.name]
            absent = grid.absent(whole, need.smoothing) if need.measure == "presence" else None
            restricted = _restricted(whole, need.values or [], grid)
            statistics.counts[need.column.name] = replace(restricted, absent=absent)
    return statistics


def _count_many(batches: Iterable[pl.DataFrame], request: Request) -> Statistics:
    aliases = distinct_aliases(request)
    parts: list[Statistics] = []
    seen: dict[str, list[pl.DataFrame]] = {alias: [] for alias in aliases}
    for rows in batches:
        parts.append(count_batch(rows, request, with_distinct=False))
        check_classes(parts[-1].cells["label"].n_unique(), request)
        plans = [_values_held(rows, request, alias) for alias in aliases]
        for alias, held in zip(aliases, run(plans, stream=False), strict=True):
            seen[alias].append(as_text(held))
            # Merging only when the backlog has doubled keeps the total work linear.
            if sum(map(len, seen[alias])) > 2 * len(seen[alias][0]) + 100_000:
                seen[alias] = [pl.concat(seen[alias]).unique()]
        if sum(map(_entries, parts)) > 2 * _entries(parts[0]) + 100_000:
            parts = [merged(parts, request.half_life)]
    statistics = merged(parts, request.half_life)
    for alias, frames in seen.items():
        [distinct] = count_distinct(pl.concat(frames), request, [alias], statistics.cells).values()
        name = request.features[alias].column.name
        statistics.counts[name] = replace(statistics.counts[name], distinct=distinct)
    return statistics


def _entries(statistics: Statistics) -> int:
    counted = sum(len(counts.count) for counts in statistics.counts.values())
    return len(statistics.size) + statistics.moments.count.size + counted


def _values_held(rows: pl.DataFrame, request: Request, alias: str) -> pl.LazyFrame:
    value = pl.col(alias)
    plan = rows.lazy().drop_nulls(alias) if rows[alias].has_nulls() else rows.lazy()
    if request.features[alias].column.family == "text":
        value = value.cast(pl.String).hash()
    return (
        plan.select(*request.keys, value).unique() if request.keys else plan.select(value.unique())
    )


def _restricted(whole: Counts, values: list[str], grid: Grid) -> Counts:
    value = Index(values).find(as_series(whole.values, pl.String()))[whole.value]
    kept = np.flatnonzero(value >= 0)
    total = add_up(whole.cell, whole.count, len(whole.filled))
    distinct = grid.distinct(whole)[grid.group]
    return Counts(
        values, whole.cell[kept], value[kept], whole.count[kept], whole.filled, total, distinct
    )


class MemoryTable(PolarsTable):
    """A frame of any library. `fetch` converts a column, and is called for those in use."""

    def __init__(self, names: list[str], fetch: Callable[[str], pl.Series], where: Where) -> None:
        self.names, self.where = names, where
        self._fetch = fetch
        self._fetched: dict[str, pl.Series] = {}

    def series(self, name: str) -> pl.Series:
        if name not in self._fetched:
            self._fetched[name] = self._fetch(name)
        return self._fetched[name]

    def columns(self, names: Sequence[str], hints: Mapping[str, Hint]) -> dict[str, Column]:
        return {name: column_of(name, self.series(name).dtype) for name in names}

    def batches(self, names: list[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        frame = self._frame(dict.fromkeys([*names, *self.where_names()]))
        if self.where is not None:
            frame = self.filtered(frame.lazy()).collect(engine="in-memory")
        yield frame if most is None else frame.head(most)

    def rows(self) -> Iterator[pl.DataFrame]:
        yield self._frame(self.names)

    def _frame(self, names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame({name: self.series(name) for name in names})


class RowsTable(MemoryTable):
    """Rows that `training_rows` gave, to be counted again under the same aliases."""

    def __init__(self, rows: pl.DataFrame) -> None:
        super().__init__(rows.columns, rows.get_column, None)
        self._rows = rows

    def _counted(self, request: Request) -> Iterator[pl.DataFrame]:
        yield self._rows


class LazyTable(PolarsTable):
    def __init__(self, plan: pl.LazyFrame, where: Where, in_memory: bool = False) -> None:
        self.plan, self.where, self.in_memory = plan, where, in_memory
        self.schema = plan.collect_schema()
        self.names = self.schema.names()

    def columns(self, names: Sequence[str], hints: Mapping[str, Hint]) -> dict[str, Column]:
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
    if log.isEnabledFor(logging.DEBUG):
        log.debug("polars scan:\n%s", plan.explain())
    empty = True
    for batch in tracked(plan.collect_batches(chunk_size=batch_rows(columns))):
        empty = False
        yield batch
    if empty:
        yield pl.DataFrame(schema=plan.collect_schema())


def rescanned(plan: pl.LazyFrame) -> pl.LazyFrame:
    """A copy of a plan that lists and opens its files anew, not as polars first saw them."""
    try:
        return pl.LazyFrame.deserialize(io.BytesIO(plan.serialize()))
    except (pl.exceptions.PolarsError, ImportError) as error:
        raise LazyNBError(
            f"This LazyFrame scans files, but cannot be scanned afresh ({reason(error)}). "
            "Pass a function that builds it instead."
        ) from None
