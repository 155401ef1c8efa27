"""Writes a DuckDB table through Arrow, in one transaction."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from lazynb.engines.databases.duckdb import DUCKDB
from lazynb.engines.databases.duckdb.connection import dtype_of, session_for
from lazynb.engines.databases.duckdb.files import connect
from lazynb.engines.databases.duckdb.locations import nodes_behind
from lazynb.engines.databases.writer import NOT_A_TABLE, Fitted, Found, Slot, Writer, parts_of
from lazynb.errors import LazyNBError

_SECOND_DIGITS = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9, "time_ns": 9}
# A database in memory has no name of its own, so its tables go by all that is known of them.
_NAMESAKES = """\
SELECT database_name, schema_name, table_name, is_table, in_search_path(database_name, schema_name),
  path, CASE WHEN path IS NULL THEN marks END
FROM (
  SELECT database_name, schema_name, table_name, TRUE AS is_table,
    concat_ws(' ', database_name, table_oid, estimated_size, sql) AS marks FROM duckdb_tables()
  UNION ALL SELECT database_name, schema_name, view_name, FALSE, sql FROM duckdb_views()
) JOIN duckdb_databases() USING (database_name)
WHERE lower(table_name) = lower($1)
ORDER BY database_name <> 'temp' ASC,
  (database_name, schema_name) <> (current_database(), current_schema()) ASC"""
_OF_TABLE = "WHERE database_name = $1 AND schema_name = $2 AND table_name = $3"


class _Stream:
    """A frame as nothing but Arrow's C stream, for which DuckDB needs no pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = pl.DataFrame({f"c{i}": column for i, column in enumerate(frame)})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class _Writer(Writer):
    def __init__(self, session: Any) -> None:
        super().__init__(DUCKDB)
        self._connection = session.connection
        self._is_borrowed = session.is_in_transaction()

    def _rows(self, sql: str, values: Sequence[str] = ()) -> list[Any]:
        return list(self._connection.sql(sql, params=[*values] or None).fetchall())

    def type_of(self, dtype: pl.DataType) -> str | None:
        return str(self._connection.from_arrow(_Stream(pl.DataFrame(schema={"x": dtype}))).types[0])

    def find(self, name: str) -> Found | None:
        if not (candidates := _candidates(self._connection, parts_of(name))):
            return None
        *place, is_table, _, _, _ = found = candidates[0]
        name = ".".join(map(DUCKDB.identifier, place))
        if not is_table:
            return Found(name, frozenset(), obstacle=NOT_A_TABLE)
        sql = f"SELECT column_name FROM duckdb_columns() {_OF_TABLE} AND column_default IS NOT NULL"
        defaults = [column for (column,) in self._rows(sql, place)]
        return Found(name, frozenset([_identity(found)]), self._slots(f"FROM {name}", defaults))

    def has_schema(self, name: str) -> bool:
        return bool(self._databases_for(name))

    def _databases_for(self, name: str) -> list[Any]:
        """Whether it is read-only, for each database that a table of this name could be in."""
        sql = (
            "SELECT readonly FROM duckdb_schemas() JOIN duckdb_databases() USING (database_name) "
            "WHERE lower($1) IN (lower(database_name || '.' || schema_name), lower(database_name)) "
            "OR database_name = current_database() AND lower($1) IN (lower(schema_name), '')"
        )
        return self._rows(sql, [".".join(parts_of(name)[:-1])])

    def _slots(self, sql: str, defaults: Sequence[str] = ()) -> list[Slot]:
        relation = self._connection.sql(sql)
        columns = zip(relation.columns, relation.types, strict=True)
        return [_slot(name, sql_type, name in defaults) for name, sql_type in columns]

    def check_ready(self, table: Found | None) -> None:
        if not (self._is_borrowed and table):
            return
        sql = f"FROM duckdb_constraints() {_OF_TABLE}", f"FROM duckdb_indexes() {_OF_TABLE}"
        if any(self._rows(listing, parts_of(table.name)) for listing in sql):
            raise LazyNBError(
                "DuckDB has no savepoints, so a row that broke one of this table's constraints "
                "would abort your open transaction. Commit or roll back first."
            )

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        empty = (f"CAST(NULL AS {t}) AS {DUCKDB.identifier(n)}" for n, t in types.items())
        slots = self._slots(f"SELECT {', '.join(empty)}")
        self._write(name, f"CREATE TABLE {name} {self.defined(types)}", slots, rows)

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        self._write(table.name, f"DELETE FROM {table.name}" * replaces, table.slots, rows)

    def _write(self, name: str, first: str, slots: Sequence[Slot], rows: Fitted) -> None:
        if (True,) in self._databases_for(name):
            raise LazyNBError("The DuckDB database is open read-only. Open it for writing.")
        if self._is_borrowed:
            self._rehearse(slots, rows)
        with self._transaction():
            if first:
                self._connection.execute(first).fetchall()
            for batch in rows(slots):
                _insert(self._connection, f"{name} {self.listed(batch.columns)}", batch)

    def _rehearse(self, slots: Sequence[Slot], rows: Fitted) -> None:
        """Meets any bad row on another connection, since here it would abort the transaction."""
        with self._connection.cursor() as trial:
            types = {slot.name: slot.type for slot in slots}
            trial.execute(f"CREATE TEMP TABLE trial {self.defined(types)}")
            for batch in rows(slots):
                _insert(trial, f"trial {self.listed(batch.columns)}", batch)
                trial.execute("TRUNCATE trial")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if not self._is_borrowed:
            self._connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # the first error is the one to tell
                if self._is_borrowed:  # as for any interrupted statement, lest a part be committed
                    self._connection.execute("SELECT error('interrupted')").fetchall()
                else:
                    self._connection.rollback()
            raise
        if not self._is_borrowed:
            self._connection.commit()


def _insert(connection: Any, into: str, batch: pl.DataFrame) -> None:
    connection.register("lazynb_rows", _Stream(batch))
    try:
        connection.execute(f"INSERT INTO {into} FROM lazynb_rows").fetchall()
    finally:
        with suppress(duckdb.Error):
            connection.unregister("lazynb_rows")


def _slot(name: str, sql_type: Any, has_default: bool) -> Slot:
    dtype, spelled = dtype_of(sql_type), str(sql_type)
    if dtype == pl.Int128:  # which polars gives to Arrow in a form of its own
        dtype = pl.Decimal(38, 0)
    elif "Unknown" in str(dtype) or "Int128" in str(dtype):
        dtype = pl.Unknown()
    has_nanoseconds = re.search(r"\bTIME(STAMP)?_NS\b", spelled)
    digits = _SECOND_DIGITS.get(sql_type.id, 9 if has_nanoseconds else 6)
    return Slot(name, spelled, dtype, has_default, digits)


def _candidates(connection: Any, parts: Sequence[str], anywhere: bool = False) -> list[Any]:
    """The tables and views that a name may mean, likeliest first."""
    given = [part.lower() for part in parts[:-1]]

    def fits(database: str, schema: str, is_searched: bool) -> bool:
        if not given:
            return is_searched or anywhere
        if given == [schema]:
            return anywhere or database in ("temp", current.lower()) or is_searched
        return given == [database, schema] or (given == [database] and schema == "main")

    [(current,)] = connection.sql("SELECT current_database()").fetchall()
    found = connection.sql(_NAMESAKES, params=[parts[-1]]).fetchall()
    return [row for row in found if fits(row[0].lower(), row[1].lower(), row[4])]


def _identity(found: Sequence[Any]) -> Hashable:
    _, schema, table, _, _, path, marks = found
    return path and Path(path).resolve(), marks, schema, table


def tables_read(table: Any) -> set[Hashable]:
    """The tables that its SQL names, or that of its views. A view may look in its own schema."""
    connection = table.session.connection
    return {
        _identity(found)
        for node, is_in_view in nodes_behind(connection, table.whole_sql)
        if node.get("type") == "BASE_TABLE"
        for found in _candidates(connection, node["qualified_name"]["path"], is_in_view)
    }


def declared_types(table: Any) -> dict[str, str]:
    """Those of a table, view, query or relation."""
    with table.session.translated():
        relation = table.session.relation(f"SELECT * FROM {table.whole}")
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


def open_connection(database: Any, cleanup: ExitStack) -> Writer:
    """A writer on a connection, or a relation's, which `cleanup` gives back as it came."""
    session = session_for(database, cleanup)
    cleanup.enter_context(session.translated())
    return _Writer(session)


def open_file(path: Path, cleanup: ExitStack) -> Writer:
    """A writer on a database file."""
    return open_connection(connect(path, cleanup, writes=True)[0], cleanup)
