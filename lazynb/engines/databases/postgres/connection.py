"""PostgreSQL connections and URLs, through psycopg 3 or psycopg2."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Literal
from weakref import WeakSet

import polars as pl

from lazynb.base.columns import Column, family_of
from lazynb.base.libraries import is_a, require
from lazynb.base.progress import with_progress
from lazynb.base.sql_text import nested, select
from lazynb.engines.databases.postgres import POSTGRESQL
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.engines.databases.postgres.exporting import can_export, exported
from lazynb.engines.databases.postgres.pages import by_column, page_ranges
from lazynb.engines.databases.postgres.planning import (
    ESTIMATES,
    Estimates,
    expected_values,
    with_packs,
)
from lazynb.engines.databases.postgres.reloads import LOCKED_TABLES, OutdatedError, explained
from lazynb.engines.polars.rows import only_finite
from lazynb.engines.sql.counts import PlanHints
from lazynb.engines.sql.decimals import MOST_DIGITS, wide_decimal_as_key
from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.results import ROWS_AT_ONCE, Batches, Schema, frame_of
from lazynb.engines.sql.rows import Relation
from lazynb.engines.sql.session import (
    READ_COMMITTED,
    ConnectionLostError,
    NoSuchTableError,
    Session,
    connection_lock,
)
from lazynb.engines.sql.statement import Statement
from lazynb.engines.sql.table import Selection, SqlTable, Stored
from lazynb.errors import LazyNBError, error_summary, redacted
from lazynb.stats.request import Request

_DTYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(),
    "int2": pl.Int16(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "float4": pl.Float32(),
    "float8": pl.Float64(),
    "numeric": pl.Float64(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
    "bytea": pl.Binary(),
    "uuid": pl.String(),
}
_IGNORED: dict[str, Literal["", "padding", "case"]]
_IGNORED = {"bpchar": "padding", "uuid": "case", "inet": "case", "cidr": "case"}
_TEXT_CATEGORIES = "SEI"  # strings, enums and network addresses
_LEAST_VERSION = 14  # for hash_record_extended
_IN_TRANSACTION, _IN_FAILED_TRANSACTION = 2, 3  # libpq's numbers
_ATTEMPTS = 3
_CONNECT_SECONDS = 10
_cursor_numbers = itertools.count()
_in_own_transaction: WeakSet[Any] = WeakSet()


class _Session(Session):
    thread: Executor  # for statements that run while Python works

    def __init__(self, driver: Driver, is_borrowed_transaction: bool) -> None:
        self.driver, self.run, self.binds = driver, driver.run, driver.binds
        self.dialect = replace(POSTGRESQL, text_literal=self._literal)
        self._errors = driver.library.errors
        self._is_borrowed_transaction = is_borrowed_transaction
        self.runs_users_sql = False  # whose functions may read tables that no plan shows

    def _literal(self, text: str) -> str:
        """Null for text that the database's encoding has no way to hold."""
        return POSTGRESQL.text_literal(text) if self.driver.can_hold(text) else "NULL"

    def begin(self, locked: Sequence[str]) -> None:
        """Sets the transaction up, and waits for the `locked` tables before its snapshot."""
        isolation = "" if self._is_borrowed_transaction else "ISOLATION LEVEL REPEATABLE READ, "
        settings = [
            f"SET TRANSACTION {isolation}READ ONLY",
            "SET LOCAL jit = off",  # compiling hundreds of aggregates takes longer than the scan
            "SET LOCAL extra_float_digits = 3",
            "SET LOCAL DateStyle = ISO",  # which keeps the order of day and month for input
        ]
        self.driver.configure(settings)
        for name in locked:
            # The right to read through a view, or some columns, is no right to lock.
            with suppress(self.driver.library.ProgrammingError), self.driver.transaction():
                self.run(f"LOCK TABLE {name} IN ACCESS SHARE MODE")

    def check_snapshot(self) -> None:
        """Raise OutdatedError unless the snapshot shows the rows of all that has been read."""
        tables = self.run(LOCKED_TABLES).fetchall()
        for name, is_view, is_replaced in tables:
            self.runs_users_sql |= is_view
            if is_replaced:
                raise OutdatedError(name, [name for name, *_ in tables])

    def _description(self, items: str, source: str) -> list[Any]:
        with self.driver.transaction():
            return self.run(f"SELECT {items} FROM {source} LIMIT 0").description or []

    def _granted(self, source: str) -> str:
        """The columns of a table that the role may read, as a select list."""
        name = self._literal(source.removesuffix(" AS t"))
        sql = (
            "SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute "
            f"WHERE attrelid = to_regclass({name}) AND attnum > 0 "
            "AND has_column_privilege(attrelid, attnum, 'SELECT')"
        )
        [(items,)] = self.run(sql)
        return items or "*"

    def describe(self, source: str) -> list[Column]:
        try:
            described = self._description("*", source)
        except (self._errors.UndefinedTable, self._errors.FeatureNotSupported) as error:
            raise NoSuchTableError(error_summary(error)) from None
        except self._errors.InsufficientPrivilege:
            if source.startswith("("):
                raise
            described = self._description(self._granted(source), source)
        self.check_snapshot()
        oids = ",".join(str(column.type_code) for column in described)
        sql = (
            "SELECT t.oid, t.typname, t.typcategory, e.typname, e.typcategory FROM pg_type AS t "
            "LEFT JOIN pg_type AS e ON e.oid = t.typelem AND t.typcategory = 'A' "
            f"WHERE t.oid = ANY(CAST('{{{oids}}}' AS oid[]))"
        )
        types = {oid: about for oid, *about in self.run(sql)}
        columns = [_column(column, *types[column.type_code]) for column in described]
        ignored = dict(_IGNORED)
        if any(column.type == "citext" for column in columns) and (unicode := self._with_unicode()):
            self.dialect, ignored["citext"] = unicode, "case"
        return [replace(column, ignores=ignored.get(column.type, "")) for column in columns]

    def tables(self) -> list[str]:
        sql = (
            "SELECT CAST(CAST(c.oid AS regclass) AS text) FROM pg_class AS c "
            "JOIN pg_namespace AS n ON n.oid = c.relnamespace "
            "WHERE c.relkind IN ('r', 'v', 'm', 'p', 'f') "
            "AND has_any_column_privilege(c.oid, 'SELECT') "
            "AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1"
        )
        return [name for (name,) in self.run(sql)]

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        if small:
            yield self.checked(frame_of(self.run(sql, values).fetchall(), schema))
            return
        if not values and self.driver.can_copy and can_export(schema):
            yield from map(self.checked, exported(self.driver, sql, schema))
            return
        # The cursor ends with the call's transaction or savepoint.
        name = f"lazynb_{next(_cursor_numbers)}"
        self.run(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", values)
        while True:
            rows = self.run(f"FETCH {ROWS_AT_ONCE} FROM {name}").fetchall()
            yield self.checked(frame_of(rows, schema))
            if len(rows) < ROWS_AT_ONCE:
                return

    def checked(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A batch, unless it may have come from a table that the snapshot cannot see."""
        if self.runs_users_sql:
            self.check_snapshot()
        return batch

    def has_snapshot(self) -> bool:
        """Whether all its statements see one state of the table."""
        if not self._is_borrowed_transaction:
            return True
        [(isolation,)] = self.run("SHOW transaction_isolation").fetchall()
        return not isolation.startswith("read")

    def hold_state(self) -> None:
        if not self.has_snapshot():
            raise LazyNBError(READ_COMMITTED)

    def dialect_for(self, request: Request) -> Dialect:
        splits_text = any(column.family == "text" for column in request.texts.values())
        if dialect := self._with_unicode() if splits_text else self.dialect:
            return dialect
        raise LazyNBError(
            "PostgreSQL can split text into words only in a UTF8 database that has a Unicode "
            "collation (C.utf8 or ICU). Use such a database, or a text[] column of words."
        )

    def _with_unicode(self) -> Dialect | None:
        """The dialect that lower-cases as Python does, if the database can."""
        sql = (
            "SELECT collname FROM pg_collation WHERE getdatabaseencoding() = 'UTF8' AND collname "
            "IN ('pg_c_utf8', 'C.utf8', 'C.UTF-8', 'und-x-icu') ORDER BY collname = 'und-x-icu'"
        )
        if (best := self.run(sql).fetchone()) is None:
            return None
        collation = self.dialect.identifier(best[0])
        return replace(self.dialect, lower=f"lower({{0}} COLLATE {collation})")


def _column(described: Any, name: str, category: str, item: str | None, of: str | None) -> Column:
    dtype, spelled = dtype_of(name, category), "double precision" if name == "float8" else name
    precision, scale = described.precision, described.scale
    if name == "numeric" and precision and 0 <= scale <= precision <= MOST_DIGITS:
        dtype, spelled = pl.Decimal(precision, scale), f"numeric({precision}, {scale})"
    elif item is not None and of is not None:
        dtype, spelled = pl.List(dtype_of(item, of)), f"{item}[]"
    return Column(described.name, spelled, family_of(dtype), dtype)


def dtype_of(name: str, category: str) -> pl.DataType:
    """The polars type for one in pg_type, by its name and category."""
    return pl.String() if category in _TEXT_CATEGORIES else _DTYPES.get(name, pl.Unknown())


class _Table(SqlTable):
    session: _Session
    checked_families = ("decimal", "time")

    def every_column(self) -> list[str]:
        # A star would ask for the columns that the role was not granted.
        return [self.session.dialect.identifier(name) for name in self.names]

    def plan_hints(self, request: Request) -> PlanHints:
        hints, session = super().plan_hints(request), self.session
        if self.is_query or request.keys or not request.measured_by("levels"):
            return hints
        found = session.run(ESTIMATES.format(session.dialect.literal(self.name))).fetchall()
        estimates = Estimates.of(found)
        # Under a condition, finding the first rows may take a whole scan.
        if self.relation.source == self.whole and session.has_snapshot():
            hints.expected = expected_values(request, estimates, self.count)
        return with_packs(hints, request, estimates)

    def result(self, statement: Statement, values: list[Any]) -> pl.DataFrame:
        request = statement.request
        if not any(request.features[x].feature.transform for x in request.grouped_aliases):
            return super().result(statement, values)
        # It expects as many bins as there are numbers, and so would sort the table on disk.
        self.session.run("SET LOCAL enable_sort = off")
        rows = super().result(statement, values)
        self.session.run("SET LOCAL enable_sort = DEFAULT")
        return rows

    def stream(self, relation: Relation, request: Request, further: Stored) -> Batches:
        whole, parts = self.training_select(relation, request, further), self._parts(request)
        if len(parts) < 2 or not can_export(whole.schema):
            return self.session.stream(*whole)
        # NaN is found more cheaply here than by the server.
        numbers = [alias for alias, source in request.inputs.items() if source.form == "number"]
        selects = (
            self.training_select(replace(relation, source=part), request, further, numbers)
            for part in parts
        )
        batches = with_progress(by_column(self.session.driver, self.session.thread, selects))
        return (rows.with_columns(only_finite(rows[x]) for x in numbers) for rows in batches)

    def _parts(self, request: Request) -> list[str]:
        """FROM items for ranges of the table's pages, if its rows are best read so."""
        # A condition may have an index, which is quicker than looking at every page.
        is_filtered = self.relation.source != self.whole or request.groups or request.since
        if self.is_query or is_filtered or request.is_hashed or request.head:
            return []
        session = self.session
        name = session.dialect.literal(self.name)
        ranges = page_ranges(session.driver, name) if session.has_snapshot() else []
        return [nested(select(["*"], self.name, [pages]), "t") for pages in ranges]

    def as_key(self, column: Column) -> Column:
        if column.type != "numeric":
            return column
        x = self.reference(column.name)
        longest = f"max(length(CAST(trunc(abs({x})) AS TEXT)))"
        digits = self.survey({"whole": longest, "scale": f"max(min_scale({x}))"})
        return wide_decimal_as_key(column, **digits)

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        x = self.reference(column.name)
        if column.family == "list":
            is_text = column.dtype == pl.List(pl.String)
            return f"CAST({x} AS TEXT[])" if is_text else x, column.dtype
        if column.type == "inet":
            return self.session.dialect.level(x, column), pl.String()
        # A numeric without a precision may have more digits than any polars type.
        is_text = column.type == "numeric" or column.family in ("text", "other")
        if checked or (is_text and column.type != "bytea"):
            return f"CAST({x} AS TEXT)", pl.String()
        return x, column.dtype


def _begin(session: _Session, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table, in a transaction that lasts until `cleanup`."""
    locked: list[str] = []
    for _ in range(_ATTEMPTS):
        try:
            with ExitStack() as attempt:
                # Inside the caller's transaction this is a savepoint, which shields it from errors.
                attempt.enter_context(session.driver.transaction(force_rollback=True))
                session.begin(locked)
                # Its last statement must be over before the transaction is.
                session.thread = attempt.enter_context(ThreadPoolExecutor(1, "lazynb"))
                table = _Table(session, selection)
                cleanup.push(attempt.pop_all())
                return table
        except OutdatedError as error:
            outdated, locked = error, error.locked
    raise outdated


def _driver(is_psycopg2: bool) -> type[Driver]:
    if is_psycopg2:
        from lazynb.engines.databases.postgres.with_psycopg2 import Psycopg2

        return Psycopg2
    require("psycopg", "postgres")
    from lazynb.engines.databases.postgres.with_psycopg import Psycopg

    return Psycopg


def driver_for(connection: Any, cleanup: ExitStack) -> Driver:
    """A connection that is fit for use, and whose errors are ours until `cleanup`."""
    cleanup.enter_context(connection_lock(connection))
    driver = _driver(is_a(connection, "psycopg2.extensions", "connection"))(connection)
    cleanup.enter_context(_translated(driver))
    driver.prepare(cleanup)
    if (version := connection.info.server_version // 10_000) < _LEAST_VERSION:
        raise LazyNBError(
            f"lazynb needs PostgreSQL {_LEAST_VERSION} or later, but the server is {version}. "
            "Upgrade it, or export the table to a file."
        )
    if connection.info.transaction_status == _IN_FAILED_TRANSACTION:
        raise LazyNBError("The connection's transaction has failed. Roll it back first.")
    return driver


def open_connection(connection: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection, which `cleanup` gives back as it came."""
    driver = driver_for(connection, cleanup)
    in_transaction = connection.info.transaction_status == _IN_TRANSACTION
    # Rows to classify may be read inside the transaction that holds the training table.
    if connection not in _in_own_transaction:
        cleanup.enter_context(explained(in_transaction))
    if not in_transaction:
        _in_own_transaction.add(connection)
        cleanup.callback(_in_own_transaction.discard, connection)
    session = _Session(driver, in_transaction)
    session.runs_users_sql = selection.query is not None or selection.where is not None
    return _begin(session, selection, cleanup)


@contextmanager
def _translated(driver: Driver) -> Iterator[None]:
    try:
        yield
    except driver.library.Error as error:
        failure, hint = f"PostgreSQL failed: {error_summary(error)}.", ""
        if driver.connection.closed:
            raise ConnectionLostError.after(failure) from None
        if isinstance(error, driver.library.errors.NumericValueOutOfRange):
            hint = " A column may hold numbers too large to square; rescale, exclude or bin it."
        elif isinstance(error, driver.library.errors.CharacterNotInRepertoire):
            hint = " If the database is SQL_ASCII, give its text's encoding as client_encoding."
        raise LazyNBError(failure + hint) from None


def open_url(url: str, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table at a URL, on a connection that `cleanup` closes."""
    return open_connection(connect(url, cleanup), selection, cleanup)


def connect(url: str, cleanup: ExitStack) -> Any:
    """A connection that `cleanup` closes."""
    library = _driver(is_psycopg2=not find_spec("psycopg") and bool(find_spec("psycopg2"))).library
    try:
        timeout = {} if "connect_timeout" in url else {"connect_timeout": _CONNECT_SECONDS}
        connection = library.connect(url, **timeout)
    except (library.Error, UnicodeError) as error:
        cause = error_summary(Exception(redacted(str(error), url)))
    else:
        return cleanup.enter_context(closing(connection))
    # Raised out here, so that the driver's error, which may hold the password, is not attached.
    raise LazyNBError(f"Cannot connect to {redacted(url)}: {cause}.")
