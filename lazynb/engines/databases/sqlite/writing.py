"""Writes a SQLite table by batched inserts, in one transaction or savepoint."""

import re
import sqlite3
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.engines.databases.sqlite import SQLITE
from lazynb.engines.databases.sqlite.connection import UNDECLARED, connect, session_for
from lazynb.engines.databases.writer import (
    NOT_A_TABLE,
    Fitted,
    Found,
    Slot,
    Writer,
    as_text,
    cascading_to,
    parts_of,
    refuse_where,
)

_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_TYPES: dict[type, str] = {
    pl.Boolean: "BOOLEAN",
    **dict.fromkeys(_INTEGERS, "INTEGER"),
    **dict.fromkeys((pl.Float32, pl.Float64), "REAL"),
    **dict.fromkeys((pl.String, pl.Time, pl.Duration), "TEXT"),
    pl.Binary: "BLOB",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}
_PLAIN_TYPE = re.compile(r"[A-Za-z]\w*( (INT|PRECISION|BIG INT|CHARACTER))?( ?\([\d, ]+\))?", re.I)


class _Writer(Writer):
    def __init__(self, session: Any) -> None:
        super().__init__(SQLITE, _TYPES)
        self._session, self._run = session, session.run

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        connection = self._session.connection
        begin, keep, undo = "BEGIN IMMEDIATE", "COMMIT", ["ROLLBACK"]
        is_due = self.is_in_lazy_transaction and connection.isolation_level is not None
        if is_due and not connection.in_transaction:
            self._run(begin)
        if connection.in_transaction:
            begin, keep = "SAVEPOINT lazynb", "RELEASE lazynb"
            undo = ["ROLLBACK TO lazynb", keep]
        self._run(begin)
        try:
            yield
            self._run(keep)
        except BaseException:
            for sql in undo if connection.in_transaction else ():
                self._run(sql)
            raise

    def type_of(self, dtype: pl.DataType) -> str | None:
        # Any numeric column would make a float of it.
        is_long = isinstance(dtype, pl.Decimal) and dtype.precision > sys.float_info.dig
        return "TEXT" if is_long else super().type_of(dtype)

    def find(self, name: str) -> Found | None:
        if (found := _located(self._session, name)) is None:
            return None
        schema, table, kind = found
        followers = self._run(
            f"SELECT DISTINCT m.name FROM {_catalog(schema)} AS m, "
            "pragma_foreign_key_list(m.name, :p2) AS k, pragma_foreign_keys AS p "
            "WHERE m.type = 'table' AND p.foreign_keys AND k.\"table\" = :p1 COLLATE NOCASE "
            "AND m.name <> :p1 AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')",
            [table, schema],
        ).fetchall()
        return Found(
            ".".join(map(SQLITE.identifier, (schema, table))),
            frozenset([_identity(self._session, schema, table)]),
            self._slots(schema, table),
            None if kind == "table" else NOT_A_TABLE,
            cascading_to([follower for (follower,) in followers]),
        )

    def has_schema(self, name: str) -> bool:
        known = ["temp", *(schema.lower() for _, schema, _ in _schemas(self._session))]
        return ".".join(parts_of(name)[:-1]).lower() in known

    def _slots(self, schema: str, table: str) -> list[Slot]:
        sql = "SELECT name, type, dflt_value, pk FROM pragma_table_info(:p1, :p2)"
        return [
            _slot(name, spelled, default is not None or (is_key and spelled == "INTEGER"))
            for name, spelled, default, is_key in self._run(sql, [table, schema]).fetchall()
        ]

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        # A declared type is any text at all.
        safe = {
            n: t if _PLAIN_TYPE.fullmatch(t) else SQLITE.identifier(t) for n, t in types.items()
        }
        with self._transaction():
            self._run(f"CREATE TABLE {name} {self.defined(safe)}")
            self._insert(name, [_slot(n, spelled, False) for n, spelled in types.items()], rows)

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        with self._transaction():
            if replaces:
                self._run(f"DELETE FROM {table.name}")
            self._insert(table.name, table.slots, rows)

    def _insert(self, name: str, slots: Sequence[Slot], rows: Fitted) -> None:
        by_name = {slot.name: slot for slot in slots}
        for batch in rows(slots):
            cells = [_cells(column.alias(""), by_name[column.name]).to_list() for column in batch]
            # The table's own ON CONFLICT could drop rows, or roll back the caller's transaction.
            into = f"INSERT OR ABORT INTO {name} {self.listed(batch.columns)}"
            sql = f"{into} VALUES ({', '.join('?' * batch.width)})"
            self._session.connection.executemany(sql, zip(*cells, strict=True))


def _affinity(spelled: str) -> str:
    """What a column of this type converts its values to, by SQLite's rules."""
    rules = {"INT": "number", "CHAR|CLOB|TEXT": "text", "BLOB|^$": "", "REAL|FLOA|DOUB": "real"}
    return next((to for words, to in rules.items() if re.search(words, spelled.upper())), "number")


def _slot(name: str, spelled: str, has_default: bool) -> Slot:
    dtype = {"text": pl.String(), "real": pl.Float64()}.get(_affinity(spelled), pl.Unknown())
    return Slot(name, spelled, dtype, has_default, second_digits=9)


def _cells(column: pl.Series, slot: Slot) -> pl.Series:
    """Values that the driver takes, and that SQLite stores as they are."""
    dtype, makes_numbers = column.dtype, _affinity(slot.type) == "number"
    if dtype.is_nested():
        refuse_where(column, column.is_not_null(), slot)
    elif dtype.is_float():
        refuse_where(column, column.is_nan(), slot)  # which would become null
    elif dtype == pl.UInt64:
        refuse_where(column, column >= 2**63, slot)
    elif dtype == pl.String and makes_numbers:
        trimmed = column.str.strip_chars()
        real = trimmed.cast(pl.Float64, strict=False)
        whole = trimmed.cast(pl.Int64, strict=False).cast(pl.String)
        is_kept = whole.eq_missing(column) | real.cast(pl.String).eq_missing(column)
        refuse_where(column, real.is_finite() & ~is_kept, slot)
    elif dtype == pl.Decimal:
        if makes_numbers:
            back = column.cast(pl.Float64).cast(pl.String).cast(dtype, strict=False)
            refuse_where(column, back.ne_missing(column), slot)
        return column.cast(pl.String)
    elif dtype.is_temporal():
        return as_text(column)
    return column


def _catalog(schema: str) -> str:
    return f"{SQLITE.identifier(schema)}.sqlite_master"


def _schemas(session: Any) -> list[tuple[int, str, str]]:
    """Each one's number, name and file, in the order in which SQLite looks for a table."""
    listed = session.run("PRAGMA database_list").fetchall()
    return sorted(listed, key=lambda schema: schema[1] != "temp")


def _located(session: Any, name: str) -> tuple[str, str, str] | None:
    """The schema, the stored name and the type of a table or view."""
    *given, table = parts_of(name)
    for _, schema, _ in _schemas(session):
        if [part.lower() for part in given] in ([], [schema.lower()]):
            sql = f"SELECT name, type FROM {_catalog(schema)} WHERE name = :p1 COLLATE NOCASE"
            for stored, kind in session.run(f"{sql} AND type <> 'trigger'", [table]).fetchall():
                return schema, stored, kind
    return None


def _identity(session: Any, schema: str, table: str) -> Hashable:
    [file] = (file for _, name, file in _schemas(session) if name == schema)
    if not (file and Path(file).exists()):
        return id(session.connection), schema, table
    status = Path(file).stat()
    return status.st_dev, status.st_ino, table


def tables_read(table: Any) -> set[Hashable]:
    """The tables that the program for reading it opens, which include those behind views."""
    session = table.session
    schemas = {number: name for number, name, _ in _schemas(session)}
    named = None if table.is_query else _located(session, table.name)
    read = [named[:2]] if named else []
    program = session.run(f"EXPLAIN SELECT * FROM {table.relation.source}").fetchall()
    for _, operation, _, page, number, *_ in program:
        if operation in ("OpenRead", "ReopenIdx"):
            sql = f"SELECT tbl_name FROM {_catalog(schemas[number])} WHERE rootpage = {page}"
            read += [(schemas[number], name) for (name,) in session.run(sql).fetchall()]
    return {_identity(session, *place) for place in read}


def declared_types(table: Any) -> dict[str, str]:
    """Those of a table or view. The columns of a query have none."""
    return {c.name: c.type for c in table.session.describe(table.whole) if c.type != UNDECLARED}


def open_connection(connection: sqlite3.Connection, cleanup: ExitStack) -> Writer:
    """A writer on a connection, which `cleanup` gives back as it came."""
    return _Writer(session_for(connection, cleanup))


def open_file(path: Path, cleanup: ExitStack) -> Writer:
    """A writer on a database file."""
    return open_connection(cleanup.enter_context(closing(connect(path, writes=True))), cleanup)
