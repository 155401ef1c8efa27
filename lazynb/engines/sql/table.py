"""The SQL engine: everything about a database table that is the same for every connection."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats
from lazynb.base.columns import NUMERIC, Column
from lazynb.base.sql_text import nested, select
from lazynb.engines.files import change_check
from lazynb.engines.moments import Methods, MomentMethod, moments_of
from lazynb.engines.raw_counts import RawCounts, assembled, check_classes
from lazynb.engines.sql.counts import Counting, PlanHints
from lazynb.engines.sql.dialect import Parameters
from lazynb.engines.sql.packs import FirstRows
from lazynb.engines.sql.results import Batches, Select
from lazynb.engines.sql.rows import Relation, TrainingRows
from lazynb.engines.sql.session import NoSuchTableError, Session
from lazynb.engines.sql.statement import Statement
from lazynb.engines.table import (
    MOST_SIMILAR,
    PASSED_ON,
    SEARCHED_ROWS,
    Table,
    TypeHint,
    WrongGuessError,
)
from lazynb.errors import LazyNBError, comma_list, short_repr, suggestion
from lazynb.stats.request import MOST_CLASSES, Request
from lazynb.stats.statistics import Statistics

Stored = Mapping[str, tuple[str, pl.DataType]]  # by column: how to select it, and as which type

_MOST_BOUND = 20_000  # SQLite builds allow 32,766 values in a statement
_MOST_PACKS = 32
_FIRST_ROWS = 200
_FAR_DEVIATIONS = 15  # from zero, beyond which sums of squares lose digits
_LISTED = 30  # tables that a message names


@dataclass(frozen=True)
class Selection:
    """Which rows of a database."""

    table: str | None = None
    query: str | None = None
    where: str | pl.Expr | None = None

    def refuse_table(self, complaint: str) -> None:
        """Raise if `table` or `query` is given, for a source that is a table already."""
        if self.table is not None or self.query is not None:
            raise LazyNBError(complaint)


class SqlTable(Table):
    """A table, view or query, as `t` in statements that its session runs."""

    checked_families: tuple[str, ...] = ()  # whose cells may be NaN or an infinite date
    changed = (
        "The table's files changed while they were being read. Try again when their writer is done."
    )

    def __init__(self, session: Session, selection: Selection) -> None:
        self.session = session
        if not isinstance(selection.where, str | None):
            raise LazyNBError("A database takes where as a SQL condition, not a polars expression.")
        name, query = selection.table, selection.query
        self.is_query = query is not None
        self.name, described = self._find_table(name) if query is None else self._find_query(query)
        self.described = {column.name: column for column in described}
        self.names = list(self.described)
        if len(self.names) < len(described):
            raise LazyNBError("Two columns of the query have the same name. Rename one with AS.")
        self.whole = f"{self.name} AS t"
        source = self.whole
        if selection.where is not None:
            named = self.name if query is None else self.whole
            # In one pair of brackets, Spark takes WHERE (flag) for an alias and its column.
            condition = f"({nested(selection.where)})"
            source = nested(select(self.every_column(), named, [condition]), "t")
        self.relation = Relation(session.dialect, source, self.reference)
        self._keys: set[str] = set()  # the columns that have been through `as_key`
        self._is_held = False
        self._checksums: dict[int, object] = {}

    def _find_query(self, query: str) -> tuple[str, list[Column]]:
        sql = nested(query.strip().rstrip(";"))
        try:
            return sql, self.session.describe(f"{sql} AS t")
        except NoSuchTableError as error:
            raise LazyNBError(f"The query names a table that is not there: {error}.") from None

    def _find_table(self, name: str | None) -> tuple[str, list[Column]]:
        if name is None:
            if len(tables := self.session.tables()) != 1:
                held = f"It has {comma_list(tables, _LISTED)}." if tables else "It has none."
                raise LazyNBError(f"Say which table of the database, with table or query. {held}")
            [name] = tables
        for reading in self.session.dialect.table_names(name):
            with suppress(NoSuchTableError):
                return reading, self.session.describe(f"{reading} AS t")
        tables = self.session.tables()
        held = f"Its tables are {comma_list(tables, _LISTED)}" if tables else "It has no tables"
        near = suggestion(name, tables)
        raise LazyNBError(f"The database has no table {short_repr(name)}.{near} {held}.")

    def every_column(self) -> list[str]:
        """The select list that gives all the columns."""
        return ["*"]

    def sibling(self, selection: Selection) -> SqlTable:
        """Another table of the same database."""
        return type(self)(self.session, selection)

    def reference(self, name: str) -> str:
        """A column in SQL. Unqualified, a missing one would be a string to SQLite."""
        return f"t.{self.session.dialect.identifier(name)}"

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        return {name: self.described[name] for name in names}

    def hold_state(self) -> None:
        self.session.hold_state()
        if not self._is_held:
            self._is_held, self.check_unchanged = True, change_check(self.file_state, self.changed)

    def file_state(self) -> object:
        """Changes with any of the table's files that no transaction holds still."""
        return ()

    def checksum(self, scan: Callable[[], object]) -> object:
        """A `file_state` that takes a scan, and so is taken anew only after another read."""
        if (reads := self.session.reads) not in self._checksums:
            self._checksums = {reads: scan()}
        return self._checksums[reads]

    def parameters(self) -> Parameters:
        """For the values of one new statement."""
        return Parameters(self.session.dialect, inline=not self.session.binds)

    def plan_hints(self, request: Request) -> PlanHints:
        """How to lay out the statement for this request."""
        aliases = request.distinct_aliases
        groups = self.session.dialect.count_distinct_is_slow and len(aliases) <= _MOST_PACKS
        plan_hints = PlanHints([[alias] for alias in aliases] if groups else None)
        needs_origins = request.is_weighted and bool(request.measured_by("moments"))
        to_pack = self.aliases_to_pack(request)
        if needs_origins or to_pack:
            first = self.sample_first_rows(request, to_pack)
            plan_hints.origins = first.origins if needs_origins else {}
            plan_hints.shared_packs = first.shared_packs(request, to_pack)
        return plan_hints

    def aliases_to_pack(self, request: Request) -> list[str]:
        """The categories that share groupings, if the first rows show them to have few values."""
        return []

    def sample_first_rows(self, request: Request, to_pack: Sequence[str]) -> FirstRows:
        """What the first rows say of the classes, the numbers and the categories `to_pack`."""
        aliases = request.measured_by("moments")
        specs = [request.features[alias] for alias in aliases]
        grouped = (request.features[alias] for alias in to_pack)
        specs += [replace(s, values=[], distinct=True) for s in grouped if not s.feature.transform]
        first = Request(request.target, tuple(specs), head=_FIRST_ROWS)
        methods = dict.fromkeys(first.measured_by("moments"), MomentMethod.CENTRED)
        counted = self.count(first, methods, PlanHints())
        if not len(counted.size):
            return FirstRows({}, {}, {})
        moments, largest = counted.moments, counted.size.argmax()
        mean, rows = moments.mean[largest], moments.count[largest]
        far = (rows * mean**2 > _FAR_DEVIATIONS**2 * moments.sum_sq_dev[largest]).nonzero()[0]
        shares = dict(zip(counted.strata["label"], counted.size / counted.size.sum(), strict=True))
        distinct = {
            name: float(counts.distinct[0])
            for name, counts in counted.counts.items()
            if counts.distinct is not None and 3 * counts.distinct[0] <= counts.non_null.sum()
        }
        return FirstRows({aliases[i]: float(mean[i]) for i in far}, shares, distinct)

    def survey(self, aggregates: Mapping[str, str]) -> dict[str, int]:
        """An integer for each name, from one scan of the whole table; 0 in place of null."""
        if not aggregates:
            return {}
        items = (f"coalesce({sql}, 0) AS n{i}" for i, sql in enumerate(aggregates.values()))
        schema = dict.fromkeys(aggregates, pl.Int64())
        return self.session.fetch(select(items, self.whole), [], schema).row(0, named=True)

    def as_key(self, column: Column) -> Column:
        """A column that is used as categories, in a type that keeps its values apart."""
        return column

    def _settle_keys(self, request: Request) -> None:
        # Only now is it known which columns are categories, so that no other pays for a survey.
        new = {c.name: c for c in request.levels.values() if c.name not in self._keys}
        self._keys.update(new)
        if retyped := {name: key for name, c in new.items() if (key := self.as_key(c)) != c}:
            self.described |= retyped
            raise WrongGuessError

    def aggregate(self, request: Request) -> Statistics:
        self._settle_keys(request)
        if request.target.family in ("float", "decimal", "time"):
            self._refuse_a_measurement(request)
        request = _within_bounds(request, self.session.room_for_values)
        return self.count(request, self.first_methods(request), self.plan_hints(request))

    def first_methods(self, request: Request) -> Methods:
        """How each column's moments are tried first."""
        first = MomentMethod.GUARDED if self.session.dialect.guard_is_cheap else MomentMethod.QUICK
        return dict.fromkeys(request.measured_by("moments"), first)

    def statement(
        self, request: Request, methods: Methods, plan_hints: PlanHints, bind: Parameters
    ) -> Statement:
        """The one statement that counts all that is requested."""
        counting = Counting(self._relation_for(request), request, methods, plan_hints, bind)
        return Statement(counting.rows, counting.parts())

    def _relation_for(self, request: Request) -> Relation:
        return replace(self.relation, dialect=self.session.dialect_for(request))

    def result(self, statement: Statement, values: list[Any]) -> pl.DataFrame:
        """The statement's rows."""
        return self.session.fetch(statement.sql, values, statement.schema)

    def count(self, request: Request, methods: Methods, plan_hints: PlanHints) -> Statistics:
        """As `aggregate`, in the way that the methods and the hints say."""
        # Each try takes everything again, so that the answer comes from one statement.
        while True:
            bind = self.parameters()
            statement = self.statement(request, methods, plan_hints, bind)
            raw = statement.read(self.result(statement, bind.values))
            moments, retries = moments_of(raw, request, methods)
            if not retries:
                raw.numbers |= self._distinct_where_expected(raw, request, plan_hints.expected)
                return assembled(raw, request, moments)
            methods = methods | retries

    def _distinct_where_expected(
        self, raw: RawCounts, request: Request, expected: Mapping[str, list[Any]]
    ) -> dict[str, Floats]:
        """A column with no other value has just the expected ones. The rest take a second look."""
        distinct = {a: np.full(len(raw.strata), float(len(v))) for a, v in expected.items()}
        if wrong := [alias for alias in expected if raw.numbers[f"{alias}.others"].any()]:
            again = request.with_specs(*(replace(request.features[a], values=[]) for a in wrong))
            counts = self.count(again, {}, PlanHints([[alias] for alias in wrong])).counts
            for alias in wrong:
                distinct[alias][:] = counts[request.features[alias].feature.name].distinct
        return {f"{alias}.distinct": count for alias, count in distinct.items()}

    def _refuse_a_measurement(self, request: Request) -> None:
        first = Request(request.target, (), head=MOST_CLASSES * 3 // 2)
        rows = TrainingRows(self._relation_for(first), first, self.parameters())
        sql = select(["count(DISTINCT label) AS n"], rows.source([]))
        check_classes(self.session.fetch(sql, [], {"n": pl.Int64()}).item(), request)

    def training_rows(self, request: Request) -> Iterator[pl.DataFrame]:
        return self.streamed(request, {})

    def rows_beside(self, request: Request, file_format: str | None) -> Iterator[pl.DataFrame]:
        stored = self._stored()
        for batch in self.streamed(request, {f"c{i}": s for i, s in enumerate(stored.values())}):
            own = dict(zip(stored, batch.get_columns()[-len(stored) :], strict=True))
            yield batch[:, : -len(stored)].hstack([pl.DataFrame(own).to_struct(PASSED_ON)])

    def streamed(self, request: Request, further: Stored) -> Iterator[pl.DataFrame]:
        """The request's training rows, with any further columns."""
        self._settle_keys(request)
        return self.stream(self._relation_for(request), request, further)

    def stream(self, relation: Relation, request: Request, further: Stored) -> Batches:
        """As `streamed`, once the types are settled."""
        return self.session.stream(*self.training_select(relation, request, further))

    def training_select(
        self, relation: Relation, request: Request, further: Stored, unguarded: Sequence[str] = ()
    ) -> Select:
        """The statement for `stream`."""
        bind = self.parameters()
        rows = TrainingRows(relation, request, bind, unguarded)
        columns = request.columns
        schema = {alias: columns[alias].dtype for alias in rows.aliases}
        sql = rows.beside(_items(further)) if further else rows.chosen()
        return Select(sql, bind.values, schema | _schema(further))

    def type_check(self, column: Column) -> str | None:
        """An aggregate for `stored`, if the column's type does not tell what polars can hold."""
        if column.family not in self.checked_families:
            return None
        x = self.reference(column.name)
        return f"count({x}) - count({self.session.dialect.level(x, column)})"

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        """How to select a column so that polars can hold it, given its `type_check`."""
        return self.reference(column.name), column.dtype

    def _stored(self) -> Stored:
        columns = self.described.items()
        checks = self.survey({name: sql for name, c in columns if (sql := self.type_check(c))})
        return {name: self.stored(column, checks.get(name, 0)) for name, column in columns}

    def rows(self) -> Iterator[pl.DataFrame]:
        stored = self._stored()
        return self.session.stream(select(_items(stored), self.whole), [], _schema(stored))

    def values(self, cells: pl.Series, column: Column, numeric: bool) -> pl.Series:
        cells = cells.alias("")
        if cells.dtype == pl.String and column.family == "time":
            return cells.replace(["infinity", "-infinity"], None)
        if cells.dtype == pl.String and column.is_forced and column.family in NUMERIC:
            return cells.str.strip_chars().cast(pl.Float64, strict=False)
        return cells

    def has_rows(self) -> bool:
        sql = select(["1 AS n"], self.relation.source, tail="LIMIT 1")
        return len(self.session.fetch(sql, [], {"n": pl.Int64()})) > 0

    def similar(self, column: Column, start: str) -> list[str]:
        bind, dialect = self.parameters(), self.session.dialect
        text = f"{dialect.exact_text.format(self.reference(column.name))} AS x"
        first = nested(select([text], self.relation.source, tail=f"LIMIT {SEARCHED_ROWS}"), "s")
        alike = f"substr(lower(trim(x)), 1, {len(start)}) = {bind(start)}"
        sql = select(["DISTINCT x"], first, [alike], f"LIMIT {MOST_SIMILAR}")
        return self.session.fetch(sql, bind.values, {"x": pl.String()})["x"].to_list()


def _items(stored: Stored) -> list[str]:
    return [f"{sql} AS c{i}" for i, (sql, _) in enumerate(stored.values())]


def _schema(stored: Stored) -> dict[str, pl.DataType]:
    return {name: dtype for name, (_, dtype) in stored.items()}


def _within_bounds(request: Request, room: float) -> Request:
    """The request, asking for whole count tables in place of its longest lists of values."""

    def share(values: list[Any]) -> float:
        spelled = len(ascii(values)) / room if room < math.inf else 0
        return max(len(values) / _MOST_BOUND, spelled)

    sizes = np.array([share(spec.values or []) for spec in request.specs])
    if sizes.sum() <= 1:
        return request
    order = sizes.argsort()
    whole = set(order[sizes[order].cumsum() > 1].tolist())
    specs = (replace(n, values=None) if i in whole else n for i, n in enumerate(request.specs))
    return request.with_specs(*specs)
