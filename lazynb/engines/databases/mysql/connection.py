"""MySQL and MariaDB connections and URLs, through PyMySQL."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl
import pymysql
from pymysql.constants import ER
from pymysql.cursors import SSCursor

from lazynb.base.columns import Column
from lazynb.engines.databases.addresses import Address, connected
from lazynb.engines.databases.mysql import MARIADB, MYSQL, is_mariadb
from lazynb.engines.databases.mysql.columns import column_of_field, parsed
from lazynb.engines.databases.mysql.link import Link, linked
from lazynb.engines.databases.writer import parts_of
from lazynb.engines.polars.spool import Spool
from lazynb.engines.sql.counts import PlanHints
from lazynb.engines.sql.decimals import wide_decimal_as_key
from lazynb.engines.sql.packs import packable
from lazynb.engines.sql.results import ROWS_AT_ONCE, Batches, Schema
from lazynb.engines.sql.session import (
    READ_COMMITTED,
    ConnectionLostError,
    NoSuchTableError,
    Session,
    connection_lock,
)
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.engines.table import TypeHint
from lazynb.errors import LazyNBError, comma_list, error_summary, short_repr
from lazynb.stats.request import Request

NO_SUCH_TABLE = (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR, ER.NO_DB_ERROR, ER.WRONG_TABLE_NAME)
_OUT_OF_RANGE, _TABLE_CHANGED = 1690, 1412
_ADVICE = {
    ER.CANT_REOPEN_TABLE: " It cannot read a temporary table twice at once. Use an ordinary one.",
    _OUT_OF_RANGE: " A column may hold numbers too large to square; rescale, exclude or bin it.",
    _TABLE_CHANGED: " A table was reloaded after the transaction began. Commit or roll back first.",
    ER.WARN_ALLOWED_PACKET_OVERFLOWED: " Raise that setting, or shorten the text in a query.",
}
# After these, the server goes on with null in place of a value.
_LOST_VALUES = (ER.WARN_ALLOWED_PACKET_OVERFLOWED, ER.REGEXP_ERROR)
_WITHOUT_SNAPSHOTS = ("myisam", "mrg_myisam", "aria", "memory", "csv")
_URL_SETTINGS = ("ssl", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "charset")


class _Session(Session):
    binds = False  # PyMySQL would only write the values into the statement itself
    room_for_values = 2**20  # well within the usual max_allowed_packet

    def __init__(self, link: Link) -> None:
        self.link = link
        self.dialect = MARIADB if is_mariadb(link.connection) else MYSQL

    def describe(self, source: str) -> list[Column]:
        try:
            cursor = self.link.run(f"SELECT * FROM {source} LIMIT 0")
        except pymysql.Error as error:
            if error.args[0] in NO_SUCH_TABLE:
                raise NoSuchTableError(error.args[1]) from None
            if error.args[0] == ER.DUP_FIELDNAME:
                raise LazyNBError(
                    "Two columns of the query have the same name. Rename one with AS."
                ) from None
            raise
        # A cursor's public description lacks the character set and the sign.
        return [column_of_field(field) for field in cursor._result.fields]

    def tables(self) -> list[str]:
        """Those of the connection's database or, if it has none, of all but the server's own."""
        sql = (
            "SELECT database(), table_schema, table_name FROM information_schema.tables "
            "WHERE table_schema = database() OR (database() IS NULL AND table_schema "
            "NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys'))"
        )
        found = self.link.run(sql)
        return sorted(self.dialect.table_name(name[1:] if own else name) for own, *name in found)

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        self.reads += 1
        # An unread result blocks the connection, and the server drops a reader that pauses.
        yield from self.link.cancellably(lambda: Spool(self._read(sql, schema)))

    def _read(self, sql: str, schema: Schema) -> Batches:
        with SSCursor(self.link.connection) as cursor:
            cursor.execute(sql)
            try:
                yield parsed(cursor.fetchmany(ROWS_AT_ONCE), schema)
                while rows := cursor.fetchmany(ROWS_AT_ONCE):
                    yield parsed(rows, schema)
            finally:
                # Or PyMySQL would go on to read the rest from a socket that has gone.
                cursor._result.unbuffered_active &= self.link.connection.open
            has_warnings = cursor.warning_count
        for _, code, message in self.link.connection.show_warnings() if has_warnings else ():
            if int(code) in _LOST_VALUES:
                raise pymysql.DataError(int(code), message)

    def hold_state(self) -> None:
        if self.link.isolation == "READ-COMMITTED":
            raise LazyNBError(READ_COMMITTED)


class _Table(SqlTable):
    session: _Session
    checked_families = ("time",)
    changed = (
        "The table changed while it was being read, and its storage engine keeps no snapshots. "
        "Try again, or convert it to InnoDB."
    )

    @cached_property
    def _flags(self) -> set[str]:
        """The TINYINT(1) columns that may yet prove to hold more than 0 and 1."""
        return {name for name, column in self.described.items() if column.type == "boolean"}

    @cached_property
    def _storage_engine(self) -> str | None:
        """None for a query or a view. SHOW CREATE TABLE would need a further privilege for one."""
        if self.is_query:
            return None
        *_, schema, table = "database()", *map(self.session.dialect.literal, parts_of(self.name))
        sql = (
            "SELECT engine FROM information_schema.tables "
            f"WHERE table_schema = {schema} AND table_name = {table}"
        )
        return next((engine.lower() for (engine,) in self.session.link.run(sql) if engine), None)

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        flags = [name for name in names if name in self._flags]
        beyond = self.survey({name: f"max({self.reference(name)} NOT IN (0, 1))" for name in flags})
        self._flags.difference_update(flags)
        for name in filter(beyond.get, flags):
            self.described[name] = Column(name, "tinyint", "integer", pl.Int16())
        return super().columns(names, hints)

    def plan_hints(self, request: Request) -> PlanHints:
        # A view's or a query's own COLLATE could outrank that of a literal.
        is_table = self._storage_engine is not None
        return replace(super().plan_hints(request), collates_literals=is_table)

    def aliases_to_pack(self, request: Request) -> list[str]:
        aliases = [] if self.session.dialect.repeats_named_tables else packable(request)
        return aliases if len(aliases) > 2 else []

    def as_key(self, column: Column) -> Column:
        if column.type != "wide decimal":
            return column
        x = self.reference(column.name)
        fraction = f"trim(TRAILING '0' FROM substring_index(abs({x}) MOD 1, '.', -1))"
        lengths = {"whole": f"truncate(abs({x}), 0)", "scale": fraction}
        digits = self.survey({name: f"max(char_length({sql}))" for name, sql in lengths.items()})
        return wide_decimal_as_key(column, **digits)

    def type_check(self, column: Column) -> str | None:
        if column.type == "boolean":
            return f"max({self.reference(column.name)} NOT IN (0, 1))"
        return super().type_check(column)

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        x, dialect = self.reference(column.name), self.session.dialect
        if column.type == "boolean" and checked:
            return x, pl.Int16()
        if column.type == "wide decimal":
            return dialect.level(x, replace(column, family="text")), pl.String()
        if checked or column.dtype == pl.Unknown:
            return f"CAST({x} AS {dialect.text})", pl.String()
        # The server would spell a FLOAT with six digits.
        read = dialect.number if column.type == "float" else dialect.read
        return read(x, column), column.dtype

    def values(self, cells: pl.Series, column: Column, numeric: bool) -> pl.Series:
        cells = super().values(cells, column, numeric)
        if cells.dtype != pl.String or column.family != "time":
            return cells
        day = cells.str.head(10)
        is_unreal = day.str.to_date("%Y-%m-%d", strict=False).is_null() | (day < "0001")
        return cells.set(day.str.contains(r"^\d{4}-\d\d-\d\d$") & is_unreal, None)

    def file_state(self) -> object:
        """A checksum of a table whose storage engine, such as MyISAM, keeps no snapshots."""
        if self._storage_engine not in _WITHOUT_SNAPSHOTS:
            return ()
        return self.checksum(lambda: list(self.session.link.run(f"CHECKSUM TABLE {self.name}")))


@contextmanager
def _translated(connection: Any) -> Iterator[None]:
    try:
        yield
    except pymysql.Error as error:
        product = "MariaDB" if is_mariadb(connection) else "MySQL"
        cause = error_summary(Exception(error.args[-1] or "it cannot be reached"))
        failure = f"{product} failed: {cause}."
        if not connection.open:
            raise ConnectionLostError.after(failure) from None
        raise LazyNBError(failure + _ADVICE.get(error.args[0], "")) from None


def link_for(connection: Any, cleanup: ExitStack, writes: bool = False) -> Link:
    """The link of a connection, which `cleanup` gives back as it came."""
    cleanup.enter_context(connection_lock(connection))
    cleanup.enter_context(_translated(connection))
    return cleanup.enter_context(linked(connection, writes))


def open_connection(connection: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection, which `cleanup` gives back as it came."""
    link = link_for(connection, cleanup)
    if link.isolation == "READ-UNCOMMITTED":
        raise LazyNBError(
            "The connection's open READ UNCOMMITTED transaction could show rows that are half "
            "written. Commit or roll back first."
        )
    return _Table(_Session(link), selection)


def _connect(address: Address) -> Any:
    settings, context = address.settings, None
    if unknown := [name for name in settings if name not in _URL_SETTINGS]:
        raise ValueError(
            f"the setting {short_repr(unknown[0])} is not one of {comma_list(_URL_SETTINGS)}; "
            "for others, pass a PyMySQL connection"
        )
    if address.switch("ssl") or settings.keys() & {"ssl_ca", "ssl_cert"}:
        context = ssl.create_default_context(cafile=settings.get("ssl_ca"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which MySQL's own certificates fail
        if "ssl_cert" in settings:
            context.load_cert_chain(settings["ssl_cert"], settings.get("ssl_key"))
    return pymysql.connect(
        host=address.host,
        port=address.port,
        user=address.user,
        password=address.password.encode(),  # PyMySQL would use Latin-1
        database=address.database,
        unix_socket=settings.get("unix_socket"),
        ssl=context,
    )


def open_url(url: str, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table at a URL, on a connection that `cleanup` closes."""
    return open_connection(connect(url, cleanup), selection, cleanup)


def connect(url: str, cleanup: ExitStack) -> Any:
    """A connection that `cleanup` closes."""
    connection = connected(url, _connect, pymysql.Error, RuntimeError)
    return cleanup.enter_context(connection)
