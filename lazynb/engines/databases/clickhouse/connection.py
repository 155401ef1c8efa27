"""ClickHouse clients and URLs, through clickhouse-connect."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import clickhouse_connect
import polars as pl
from clickhouse_connect.driver.exceptions import Error, OperationalError, StreamFailureError
from urllib3.exceptions import HTTPError

from lazynb.base.columns import Column
from lazynb.base.sql_text import nested, select
from lazynb.engines.databases.addresses import Address, connected
from lazynb.engines.databases.clickhouse import CLICKHOUSE, SECURE_SCHEMES
from lazynb.engines.databases.clickhouse.columns import column_of_type
from lazynb.engines.databases.clickhouse.link import FINAL, SHARED_SNAPSHOT, Link
from lazynb.engines.databases.clickhouse.plans import Plan
from lazynb.engines.sql.results import Batches, Schema, conformed
from lazynb.engines.sql.session import NoSuchTableError, Session, connection_lock
from lazynb.engines.sql.statement import Statement
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError, error_summary, escape_controls

_UNKNOWN_TABLE, _UNKNOWN_DATABASE, _INVALID_IDENTIFIER = 60, 81, 703


class _Session(Session):
    binds = False  # bound values travel in the request's URL, which holds few

    def __init__(self, link: Link) -> None:
        self.link, self.room_for_values = link, link.longest_statement / 2
        ending = "\nSETTINGS final = 1" if FINAL in link.in_force else ""
        self.dialect = replace(CLICKHOUSE, view_ending=ending)

    def describe(self, source: str) -> list[Column]:
        try:
            described = self.link.rows(f"DESCRIBE (SELECT * FROM {source})")
        except Error as error:
            code = getattr(error, "code", None)
            if code in (_UNKNOWN_TABLE, _UNKNOWN_DATABASE, _INVALID_IDENTIFIER):
                raise NoSuchTableError(_cause(error)) from None
            raise
        return [column_of_type(name, declared) for name, declared, *_ in described]

    def tables(self) -> list[str]:
        sql = "SELECT name FROM system.tables WHERE database IN (currentDatabase(), '')"
        names = (name for (name,) in self.link.rows(sql) if not name.startswith(".inner"))
        return sorted(self.dialect.table_name([name]) for name in names)

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        self.reads += 1
        try:
            for frame in self.link.frames(sql, small):
                yield conformed(frame, schema)
        except pl.exceptions.ComputeError as error:
            if not re.search("utf-?8", str(error).lower()):
                raise
            raise LazyNBError(
                "A String or FixedString column holds bytes that are not UTF-8 text. Exclude it, "
                "or wrap it in hex() or toValidUTF8() in a query."
            ) from None


class _Table(SqlTable):
    session: _Session
    changed = (
        "The table changed while it was being read, and ClickHouse keeps no snapshot of it for "
        "that long. Try again, or leave out the rows that are arriving with where."
    )

    def _find_table(self, name: str | None) -> tuple[str, list[Column]]:
        found, described = super()._find_table(name)
        if self._lacking_final(found):
            found = nested(f"SELECT * FROM {found} FINAL")
        return self._current(found), described

    def _find_query(self, query: str) -> tuple[str, list[Column]]:
        found, described = super()._find_query(query)
        return self._current(found), described

    def _lacking_final(self, source: str) -> str | None:
        link = self.session.link
        return None if FINAL in link.in_force else Plan(link, source).lacking_final()

    def _current(self, source: str) -> str:
        if name := self._lacking_final(source):
            raise LazyNBError(
                f"Without FINAL, {escape_controls(name)} may give rows that have been replaced, "
                "and this read-only user cannot turn it on for a view or query. Write FINAL after "
                "that table's name, or have final = 1 or readonly = 2 set in the user's profile."
            )
        return source

    @cached_property
    def _has_snapshots(self) -> bool:
        link = self.session.link
        return SHARED_SNAPSHOT in link.in_force and Plan(link, self.whole).has_snapshots

    def result(self, statement: Statement, values: list[Any]) -> pl.DataFrame:
        if len(statement.parts) == 1 or self._has_snapshots:
            return super().result(statement, values)
        self.hold_state()
        result = super().result(statement, values)
        self.check_unchanged()  # now, since parts that disagree cannot be put together
        return result

    def file_state(self) -> object:
        """A checksum of the rows, since no transaction holds them still."""
        known = (name for name, c in self.described.items() if c.dtype != pl.Unknown)
        checksum = f"sum(cityHash64(tuple({', '.join(map(self.reference, known))})))"
        sql = select(["count()", checksum], self.relation.source)
        return self.checksum(lambda: self.session.link.rows(sql))

    def as_key(self, column: Column) -> Column:
        is_wide = column.type == "wide number"
        return replace(column, family="text", dtype=pl.String()) if is_wide else column

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        x = self.reference(column.name)
        if column.dtype == pl.List(pl.String):
            return f"arrayMap(item -> toString(item), {x})", column.dtype
        if column.dtype in (pl.String, pl.Unknown) or column.type == "wide number":
            return f"toString({x})", pl.String()
        return self.session.dialect.read(x, column), column.dtype


def _cause(error: BaseException) -> str:
    """The server's own words, without the statement that it quotes."""
    words = str(error).split("DB::Exception: ")[-1]
    return error_summary(
        Exception(re.split(r"\.? In scope |: while executing| \(version", words)[0])
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (Error, StreamFailureError, HTTPError) as error:
        hint = ""
        if isinstance(error, OperationalError | HTTPError):
            hint = " Check that the server is running and can be reached, and try again."
        elif "Max query size" in str(error):
            hint = " Ask about fewer rows or columns at once, or have max_query_size raised."
        raise LazyNBError(f"ClickHouse failed: {_cause(error)}.{hint}") from None


def open_connection(connection: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a client, or of the DB-API connection around one. Neither is changed."""
    return _Table(_Session(link_for(connection, cleanup)), selection)


def link_for(connection: Any, cleanup: ExitStack) -> Link:
    """The link of a client or connection, whose errors are ours until `cleanup`."""
    client = getattr(connection, "client", connection)
    cleanup.enter_context(connection_lock(client))
    cleanup.enter_context(_translated())
    return Link(client)


def _connect(address: Address, is_secure: bool) -> Any:
    if "protocol" in address.settings:  # which the server would refuse once it had the password
        raise ValueError("write clickhouses:// or secure=true in place of protocol")
    return clickhouse_connect.get_client(
        host=address.host,
        port=address.port,
        username=address.user or "default",
        password=address.password,
        database=address.database,
        secure=address.switch("secure") or is_secure,
        generic_args={name: x for name, x in address.settings.items() if name != "secure"},
        autogenerate_session_id=False,
    )


def open_url(url: str, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table at a URL, on a client that `cleanup` closes."""
    return open_connection(connect(url, cleanup), selection, cleanup)


def connect(url: str, cleanup: ExitStack) -> Any:
    """A client that `cleanup` closes."""
    is_secure = url.startswith(SECURE_SCHEMES)
    client = connected(url, lambda address: _connect(address, is_secure), Error, HTTPError)
    return cleanup.enter_context(closing(client))
