"""DuckDB connections, relations and database files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from lazynb.base.columns import Column, family_of
from lazynb.base.notices import warn
from lazynb.base.paths import Files
from lazynb.base.sql_text import with_tables
from lazynb.engines.databases.duckdb import DUCKDB
from lazynb.engines.databases.duckdb.files import connect
from lazynb.engines.databases.duckdb.locations import locations
from lazynb.engines.databases.interrupts import interruptible
from lazynb.engines.files import exactly, files_at, fingerprint
from lazynb.engines.sql.results import Batches, Schema, conformed
from lazynb.engines.sql.session import NoSuchTableError, Session, connection_lock
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError, error_summary

_RELATION = "lazynb_relation"
_DTYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "tinyint": pl.Int8(),
    "smallint": pl.Int16(),
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
    "hugeint": pl.Int128(),
    "utinyint": pl.UInt8(),
    "usmallint": pl.UInt16(),
    "uinteger": pl.UInt32(),
    "ubigint": pl.UInt64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    **dict.fromkeys(("varchar", "enum", "uuid"), pl.String()),
    "date": pl.Date(),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms"), pl.Datetime("us")),
    "timestamp_ns": pl.Datetime("ns"),
    "timestamp with time zone": pl.Datetime("us", "UTC"),
}
# Few programs read 128-bit integers, which even sum() gives, so they take the first that fits.
_FOR_HUGEINT = ("BIGINT", "DECIMAL(38, 0)")
# polars cannot take these from Arrow.
_AS_TEXT = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|UHUGEINT|TIME WITH TIME ZONE)\b")
_MOST_ROWS_KEPT = 100_000


def dtype_of(sql_type: Any) -> pl.DataType:
    """The polars type for one of DuckDB's."""
    if sql_type.id == "decimal":
        return pl.Decimal(*(size for _, size in sql_type.children))
    if sql_type.id in ("list", "array"):
        return pl.List(dtype_of(sql_type.children[0][1]))
    return _DTYPES.get(sql_type.id, pl.Unknown())


def _column(name: str, sql_type: Any) -> Column:
    dtype, spelled = dtype_of(sql_type), "ENUM" if sql_type.id == "enum" else str(sql_type)
    column = Column(name, spelled, family_of(dtype), dtype)
    return replace(column, ignores="case") if sql_type.id == "uuid" else column


class _Session(Session):
    """Only `sql()` is used: `execute()` would abort the caller's transaction on any error."""

    dialect = DUCKDB

    def __init__(self, database: DuckDBPyConnection | DuckDBPyRelation) -> None:
        # A relation has no public way to its connection.
        self.connection: DuckDBPyConnection = cast(Any, getattr(database, "_con", database))
        self.binds = self.names_its_table = isinstance(database, DuckDBPyConnection)
        self.database, self.began = database, False

    def relation(self, sql: str, values: list[Any] | None = None) -> DuckDBPyRelation:
        """A statement that has been bound, but not yet run."""
        if isinstance(self.database, DuckDBPyRelation):
            return cast(DuckDBPyRelation, self.database.query(_RELATION, sql))
        return self.database.sql(sql, params=values or None)

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Turns DuckDB's errors into ours."""
        try:
            yield
        except (duckdb.Error, pl.exceptions.PolarsError, RuntimeError) as error:
            # When DuckDB sees Ctrl-C itself, only the text of its error says so.
            if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise LazyNBError(f"DuckDB failed: {error_summary(error)}.{self._advice()}") from None

    def _advice(self) -> str:
        try:
            self.relation("SELECT 1").fetchall()
        except duckdb.Error as error:
            if "aborted" in str(error) and not self.began:
                return " Your open transaction was aborted: roll it back, then repeat its work."
        return ""

    def describe(self, source: str) -> list[Column]:
        with self.translated():
            try:
                relation = self.relation(f"SELECT * FROM {source}")
                return list(map(_column, relation.columns, relation.types, strict=True))
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                if re.search("(Table|Schema|Catalog) .*does not exist", str(error), re.DOTALL):
                    raise NoSuchTableError(error_summary(error)) from None
                raise

    def tables(self) -> list[str]:
        sql = (
            "SELECT nullif(nullif(table_catalog, current_database()), 'temp'), table_schema, "
            "table_name, current_schema() FROM information_schema.tables"
        )
        with self.translated():
            listed = self.connection.sql(sql).fetchall()
        names = []
        for attached, schema, table, current in listed:
            usual = "main" if attached else current
            parts = [attached, None if schema == usual else schema, table]
            names.append(self.dialect.table_name(filter(None, parts)))
        return sorted(names)

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        with self.translated():
            relation = self.relation(sql, values)
            if small:
                yield conformed(pl.DataFrame(relation), schema)
                return
            plan = pl.scan_arrow_c_stream(relation)
            yield conformed(pl.DataFrame(schema=plan.collect_schema()), schema)
            for batch in plan.collect_batches():
                yield conformed(batch, schema)

    def is_in_transaction(self) -> bool:
        """Whether one is open, as its id shows by not moving."""
        ids = [self.connection.sql("SELECT txid_current()").fetchall() for _ in range(2)]
        return ids[0] == ids[1]

    def hold_state(self) -> None:
        if self.began:
            return
        with self.translated():
            if not self.is_in_transaction():  # beginning inside one would abort it
                self.connection.execute("BEGIN TRANSACTION READ ONLY").fetchall()
                self.began = True


class _Table(SqlTable):
    session: _Session
    checked_families = ("time",)

    @property
    def whole_sql(self) -> str:
        """A statement that reads it, with that of any relation spelled out."""
        database, sql = self.session.database, f"SELECT * FROM {self.relation.source}"
        if isinstance(database, DuckDBPyRelation):
            # The public `sql_query` leaves out the values of parameters.
            own = getattr(database, "_registry_text", database.sql_query)()
            sql = with_tables({_RELATION: own}, sql)
        return sql

    @cached_property
    def _locations(self) -> list[str]:
        with self.session.translated():
            return locations(self.session.connection, self.whole_sql)

    @cached_property
    def files(self) -> Sequence[Files]:  # type: ignore[override]
        sql = "SELECT path FROM duckdb_databases()"
        databases = self.session.fetch(sql, [], {"path": pl.String()})["path"]
        return [*exactly(databases), *files_at(self._locations)]

    def file_state(self) -> object:
        return [fingerprint(path) for files in files_at(self._locations) for path in files.paths]

    def type_check(self, column: Column) -> str | None:
        if column.type != "HUGEINT":
            return super().type_check(column)
        x = self.reference(column.name)
        lost = (f"count({x}) > count(TRY_CAST({x} AS {name}))" for name in _FOR_HUGEINT)
        return " + ".join(f"CAST({is_lost} AS INTEGER)" for is_lost in lost)

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        x = self.reference(column.name)
        if column.type == "HUGEINT":
            return f"CAST({x} AS {[*_FOR_HUGEINT, 'VARCHAR'][checked]})", pl.Unknown()
        if checked or _AS_TEXT.search(column.type):
            return f"CAST({x} AS VARCHAR)", pl.String()
        return x, column.dtype if column.family == "integer" else pl.Unknown()

    def as_key(self, column: Column) -> Column:
        if column.type != "HUGEINT":
            return column
        if self.survey({"too_wide": self.type_check(column) or ""})["too_wide"]:
            return replace(column, family="text", dtype=pl.String())
        return replace(column, dtype=pl.Int64())


def open_connection(database: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection or relation, which `cleanup` gives back as it came."""
    if isinstance(database, DuckDBPyRelation):
        selection.refuse_table("A DuckDB relation is a table already: leave out table and query.")
        selection = Selection(_RELATION, where=selection.where)
    return _Table(session_for(database, cleanup), selection)


def session_for(database: Any, cleanup: ExitStack) -> _Session:
    """A session on a connection or relation, which `cleanup` gives back as it came."""
    session = _Session(database)
    connection = session.connection
    cleanup.enter_context(connection_lock(connection))
    with session.translated():
        cleanup.enter_context(result_set_aside(connection))
    cleanup.enter_context(interruptible(connection.interrupt))
    cleanup.callback(lambda: session.began and connection.rollback())
    return session


def open_file(path: Path, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a database file, read-only if DuckDB allows."""
    connection, is_shared = connect(path, cleanup)
    table = open_connection(connection, selection, cleanup)
    if is_shared:
        table.session.hold_state()
    return table


@contextmanager
def result_set_aside(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Frees the connection, and afterwards gives it back the rows that were left to fetch."""
    # DuckDB runs nothing while `execute` has a result open, as it has after `fetchone`.
    description, rows = connection.description, []
    try:
        if description is not None:
            connection.sql("SELECT 1").fetchall()
    except duckdb.ResourceInUseException:
        rows = connection.fetchmany(_MOST_ROWS_KEPT + 1)
        connection.abort()  # a statement that writes has finished by its first row
    try:
        yield
    finally:
        if rows and not _put_back(connection, description, rows):
            warn(
                "The connection had an unfinished result that could not be kept, so its other "
                "rows are gone. To go on fetching them, run that query on connection.cursor()."
            )


def _put_back(connection: duckdb.DuckDBPyConnection, description: Any, rows: list[Any]) -> bool:
    if len(rows) > _MOST_ROWS_KEPT:
        return False
    sql = "SELECT " + ", ".join(
        f"unnest(CAST(${number} AS {sql_type}[])) AS {DUCKDB.identifier(name)}"
        for number, (name, sql_type, *_) in enumerate(description, 1)
    )
    columns = [list(column) for column in zip(*rows, strict=True)]
    # Tried on a connection of its own first, since a failure would abort the caller's transaction.
    with suppress(duckdb.Error), connection.cursor() as trial:
        if repr(trial.execute(sql, columns).fetchall()) == repr(rows):
            connection.execute(sql, columns)
            return True
    return False
