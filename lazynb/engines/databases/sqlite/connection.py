"""SQLite connections and files, through the standard library."""

import json
import math
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import polars as pl

from lazynb.base.columns import Column, Family
from lazynb.base.paths import Files, path_repr
from lazynb.base.sql_text import select
from lazynb.base.words import split_text
from lazynb.engines.databases.interrupts import interruptible
from lazynb.engines.databases.sqlite import SQLITE, SQLITE_MISSING, UNREADABLE
from lazynb.engines.databases.sqlite.threads import share_a_state, side_by_side
from lazynb.engines.files import exactly
from lazynb.engines.sql.counts import PlanHints
from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.packs import packable
from lazynb.engines.sql.results import ROWS_AT_ONCE, Batches, Schema, frame_of
from lazynb.engines.sql.session import NoSuchTableError, Session, connection_lock
from lazynb.engines.sql.statement import Statement
from lazynb.engines.sql.table import Selection, SqlTable, Stored
from lazynb.engines.table import TypeHint, WrongGuessError, log
from lazynb.errors import LazyNBError, error_summary, escape_controls, short_repr
from lazynb.stats.request import Request
from lazynb.stats.statistics import Statistics

_DECLARED: list[tuple[str, Family, pl.DataType]] = [
    ("BOOL", "boolean", pl.Boolean()),
    ("DATE|TIMESTAMP", "time", pl.String()),
    ("INT", "integer", pl.Int64()),
    ("CHAR|CLOB|TEXT", "text", pl.String()),
    ("REAL|FLOA|DOUB|NUMERIC|DECIMAL", "float", pl.Float64()),
    ("BLOB", "other", pl.Binary()),
]
_LEAST_VERSION = (3, 35)  # for MATERIALIZED
UNDECLARED = "undeclared"
_STORAGE = ["TEXT", "BOOLEAN", "INTEGER", "REAL", "TEXT", "BLOB"]  # from empty to widest
# A class with this share of the rows is cheaper to scan for than to sort out by GROUP BY.
_COMMON_SHARE = 0.12
# A file of this size is scanned on several connections at once.
_LARGE_BYTES = 4_000_000
_MOST_CONNECTIONS = 4
_BUSY_SECONDS = 5.0  # to wait for a writer
_ADVICE = {
    "locked": " Wait for the writer, or switch the file to WAL mode.",
    "thread": " Pass the file's path, or connect with check_same_thread=False.",
}


def _null_in_null_out(function: Callable[..., float]) -> Callable[..., float | None]:
    return lambda *values: None if None in values else function(*values)


def _named(values: Sequence[Any]) -> dict[str, Any]:
    return {f"p{i}": value for i, value in enumerate(values, 1)}


def _column(name: str, declared: str) -> Column:
    for pattern, family, dtype in _DECLARED:
        if re.search(pattern, declared.upper()):
            return Column(name, declared, family, dtype)
    return Column(name, UNDECLARED, "other", pl.Null())


class _Session(Session):
    dialect = SQLITE

    def __init__(self, connection: Connection, cleanup: ExitStack) -> None:
        self.connection, self._cleanup = connection, cleanup
        self._functions: set[str] = set()

    def run(self, sql: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Gives plain tuples, whatever the connection's row factory."""
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor.execute(sql, _named(values))

    def describe(self, source: str) -> list[Column]:
        try:
            described = self.run(f"SELECT * FROM {source} LIMIT 0").description
        except sqlite3.OperationalError as error:
            if "no such table" in str(error):
                raise NoSuchTableError(str(error)) from None
            raise
        declared = {}
        if named := re.fullmatch(r'("(?:[^"]|"")*"\.)?("(?:[^"]|"")*") AS t', source):
            pragma = f"PRAGMA {named[1] or ''}table_xinfo({named[2]})"
            declared = {row[1]: row[2] for row in self.run(pragma)}
        return [_column(name, declared.get(name, "")) for name, *_ in described]

    def tables(self) -> list[str]:
        """Those of the main database or, if it has none, the temporary and attached ones."""
        tables: dict[str, list[str]] = {}
        for _, schema, _ in self.run("PRAGMA database_list").fetchall():
            catalog = f"{self.dialect.identifier(schema)}.sqlite_master"
            names = self.run(f"SELECT name FROM {catalog} WHERE type IN ('table', 'view')")
            tables[schema] = sorted(name for (name,) in names if not name.startswith("sqlite_"))
        qualified = (self.dialect.table_name([s, name]) for s in tables for name in tables[s])
        return tables["main"] or list(qualified)

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        cursor = self._cleanup.enter_context(closing(self.run(sql, values)))
        yield frame_of(islice(cursor, ROWS_AT_ONCE), schema)
        while len(batch := frame_of(islice(cursor, ROWS_AT_ONCE), schema)):
            yield batch

    def _has_maths(self) -> bool:
        try:
            self.run("SELECT ln(1), exp(0), power(1, 1)").fetchall()
        except sqlite3.OperationalError:
            return False
        return True

    def require_maths(self) -> None:
        if not self._has_maths():
            raise LazyNBError(
                "This build of SQLite lacks ln() and exp(), which the statement needs. Use a "
                "build with its maths functions, or use classify()."
            )

    def dialect_for(self, request: Request) -> Dialect:
        if request.texts:
            self._define("lazynb_words", 1, lambda text: json.dumps(split_text(text)))
        if (request.texts or request.half_life is not None) and not self._has_maths():
            self._define("ln", 1, _null_in_null_out(math.log))
            self._define("power", 2, _null_in_null_out(math.pow))
        return self.dialect

    def _define(self, name: str, arguments: int, function: Callable[..., Any]) -> None:
        def create(definition: Callable[..., Any] | None) -> None:
            # SQLite refuses to redefine a function while the caller has a cursor half read;
            # then the earlier definition could not be withdrawn either, and still stands.
            with suppress(sqlite3.OperationalError):
                self.connection.create_function(name, arguments, definition, deterministic=True)

        if name not in self._functions:
            self._functions.add(name)
            create(function)
            self._cleanup.callback(create, None)


class _Table(SqlTable):
    readers: Sequence[Connection] = ()  # that all see the session's state of the file
    _has_readable_cells = False  # in all the rows that count, as this call has found

    @cached_property
    def files(self) -> Sequence[Files]:  # type: ignore[override]
        sql = "SELECT file FROM pragma_database_list"
        return exactly(self.session.fetch(sql, [], {"file": pl.String()})["file"])

    def result(self, statement: Statement, values: list[Any]) -> pl.DataFrame:
        if not self.readers or len(selects := statement.independent_selects()) < 2:
            return super().result(statement, values)
        log.debug("sqlite statement, on %d connections:\n%s", len(self.readers), statement.sql)
        # The last, which counts distinct values, takes longest.
        rows = side_by_side(self.readers, selects[::-1], _named(values))
        return frame_of(rows, statement.schema)

    def columns(self, names: Sequence[str], hints: Mapping[str, TypeHint]) -> dict[str, Column]:
        undeclared = [name for name in names if self.described[name].type == UNDECLARED]
        held = self.survey({name: self._storage_rank(name, hints.get(name)) for name in undeclared})
        self.described |= {name: _column(name, _STORAGE[rank]) for name, rank in held.items()}
        for name in names:
            column, hint = self.described[name], hints.get(name)
            if hint == "time" and column.family == "text":
                self.described[name] = replace(column, family="time")
            elif hint in ("number", "counts") or (hint, column.family) == ("category", "boolean"):
                self.described[name] = replace(column, is_forced=column.family != "text")
        return super().columns(names, hints)

    def _storage_rank(self, name: str, hint: TypeHint | None) -> str:
        """An aggregate: the place in `_STORAGE` of the type that an undeclared column has."""
        x = self.reference(name)
        text = f"CASE WHEN {SQLITE_MISSING.format(x)} THEN 0 ELSE 4 END"
        widest = _widest(x, integer="2", text=text)
        if hint in ("category", "label"):
            return widest
        # Some text among many numbers does not make them categories. Text sorts from '' up.
        is_mostly_numbers = f"2 * count(*) FILTER (WHERE +{x} < '') > count({x})"
        return f"CASE WHEN {widest} = 4 AND {is_mostly_numbers} THEN 3 ELSE {widest} END"

    def as_key(self, column: Column) -> Column:
        if column.family != "float":
            return column
        is_long = self.survey({"long": _has_long_integers(self.reference(column.name))})["long"]
        return replace(column, family="integer", dtype=pl.Int64()) if is_long else column

    def aggregate(self, request: Request) -> Statistics:
        try:
            return super().aggregate(request)
        except sqlite3.OperationalError as error:
            if UNREADABLE not in str(error):
                raise
        with self._leniently():
            self._refuse_unreadable(request)
            # SQLite met the cell in a row that a join or a condition goes on to drop.
            return super().aggregate(request)

    def streamed(self, request: Request, further: Stored) -> Iterator[pl.DataFrame]:
        with self._leniently() if self._has_readable_cells else nullcontext():
            batches = super().streamed(request, further)
        try:
            yield from batches
        except sqlite3.OperationalError as error:
            if UNREADABLE not in str(error):
                raise
            with self._leniently():
                self._refuse_unreadable(request)
            self._has_readable_cells = True
            raise WrongGuessError from None

    @contextmanager
    def _leniently(self) -> Iterator[None]:
        self.session.dialect = replace(SQLITE, refusal=None)
        try:
            yield
        finally:
            self.session.dialect = SQLITE

    def _refuse_unreadable(self, request: Request) -> None:
        dialect = self.session.dialect
        for alias, column in (request.levels | request.numbers).items():
            if column.is_forced or column.family == "text":
                continue
            x, is_level = self.reference(column.name), alias in request.levels
            read = dialect.level if is_level else dialect.guarded
            unread = [f"{read(x, column)} IS NULL", f"NOT {SQLITE_MISSING.format(x)}"]
            sql = select([f"quote({x})"], self.relation.source, unread, "LIMIT 1")
            if len(cells := self.session.fetch(sql, [], {"x": pl.String()})):
                raise _unreadable(column, cells.item(), alias in request.inputs, is_level)

    def plan_hints(self, request: Request) -> PlanHints:
        if request.head is not None:
            return PlanHints()
        to_pack = packable(request)
        first = self.sample_first_rows(request, to_pack)
        hints = PlanHints(shared_packs=first.shared_packs(request, to_pack), origins=first.origins)
        if not (request.keys or request.is_weighted or request.is_hashed):
            hints.common_labels = [k for k, share in first.shares.items() if share >= _COMMON_SHARE]
        return hints

    def type_check(self, column: Column) -> str:
        """The place in `_STORAGE` of the narrowest type that every cell survives."""
        x = self.reference(column.name)
        flag = f"2 - ({x} IN (0, 1))" if column.family == "boolean" else "2"
        widest = _widest(x, integer=flag, text="4")
        return f"CASE WHEN {widest} = 3 AND {_has_long_integers(x)} THEN 4 ELSE {widest} END"

    def stored(self, column: Column, checked: int) -> tuple[str, pl.DataType]:
        # A cast to text would keep 15 digits. The plus keeps the caller's converters away.
        return f"+{self.reference(column.name)}", _column(column.name, _STORAGE[checked]).dtype


def _widest(x: str, integer: str, text: str) -> str:
    return (
        f"max(CASE typeof({x}) WHEN 'integer' THEN {integer} WHEN 'real' THEN 3 "
        f"WHEN 'text' THEN {text} WHEN 'blob' THEN 5 END)"
    )


def _has_long_integers(x: str) -> str:
    """An aggregate: whether a float would round one."""
    return f"max(typeof({x}) = 'integer' AND {x} NOT BETWEEN -{2**53} AND {2**53})"


def _unreadable(column: Column, cell: str, is_feature: bool, is_level: bool) -> LazyNBError:
    number = "a whole number" if is_level and column.family == "integer" else "a number"
    wanted = {"boolean": "true or false", "time": "a time such as 2024-01-31 12:00:00"}
    way_out = ", or cast the column to TEXT in a query" if is_level else ""
    if is_feature and column.family != "time" and (column.family == "boolean" or not is_level):
        way_out += ", or name the column's kind in kinds (--kind) to take such cells as missing"
    title = "The time column" if column.family == "time" else "Column"
    return LazyNBError(
        f"{title} {short_repr(column.name)} holds {escape_controls(cell[:60])}, which is not "
        f"{wanted.get(column.family, number)}. Correct the cell{way_out}."
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        hint = next((text for word, text in _ADVICE.items() if word in str(error)), "")
        raise LazyNBError(f"SQLite failed: {error_summary(error)}.{hint}") from None


def session_for(connection: Connection, cleanup: ExitStack) -> _Session:
    """A session on a connection, which `cleanup` gives back as it came."""
    if sqlite3.sqlite_version_info < _LEAST_VERSION:
        raise LazyNBError(
            "lazynb needs SQLite {}.{} or later, but this Python has ".format(*_LEAST_VERSION)
            + f"{sqlite3.sqlite_version}. Use a Python with a newer one, or export the table."
        )
    cleanup.enter_context(_translated())
    cleanup.enter_context(connection_lock(connection))
    session = _Session(connection, cleanup)
    cleanup.callback(setattr, connection, "text_factory", connection.text_factory)
    connection.text_factory = str
    return session


def open_connection(connection: Connection, selection: Selection, cleanup: ExitStack) -> _Table:
    """The table of a connection, which `cleanup` gives back as it came."""
    session = session_for(connection, cleanup)
    # A savepoint is one snapshot, and leaves a caller's transaction open.
    session.run("SAVEPOINT lazynb")
    cleanup.callback(lambda: connection.in_transaction and session.run("RELEASE lazynb"))
    cleanup.enter_context(interruptible(connection.interrupt))
    return _Table(session, selection)


def read_only_uri(file_uri: str) -> str:
    """SQLite refuses a host in a URI, so the server of a UNC path goes after an empty one."""
    return re.sub("^file://(?!/)", "file:////", file_uri) + "?mode=ro"


def connect(path: Path, timeout: float = _BUSY_SECONDS, writes: bool = False) -> Connection:
    """A connection to a file, which it never creates."""
    try:
        address = read_only_uri(path.resolve().as_uri())
        address = address.removesuffix("ro") + "rw" if writes else address
        return sqlite3.connect(address, timeout=timeout, uri=True, check_same_thread=False)
    except sqlite3.Error as error:
        raise LazyNBError(f"Cannot open {path_repr(path)}: {error_summary(error)}.") from None


def owns_file(path: Path) -> bool:
    """Whether the file is SQLite's, even if it is locked or damaged."""
    with closing(connect(path)) as connection:
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB
    return True


def _recover(path: Path) -> None:
    """Lets SQLite undo the work of a writer that was killed, which it cannot do read-only."""
    if Path(f"{path.resolve()}-journal").exists():
        with closing(connect(path, 0, writes=True)) as connection, suppress(sqlite3.Error):
            connection.execute("PRAGMA schema_version")


def open_file(path: Path, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a database file, with several connections if it is large."""
    _recover(path)
    status = path.stat()
    threads = min(pl.thread_pool_size(), _MOST_CONNECTIONS) if status.st_size > _LARGE_BYTES else 1
    first = cleanup.enter_context(closing(connect(path)))
    # They must not wait for a writer that is itself waiting for the first.
    others = [cleanup.enter_context(closing(connect(path, 0))) for _ in range(threads - 1)]
    is_one_file = path.stat().st_ino == status.st_ino
    agree = bool(others) and is_one_file and share_a_state(first, others)
    table = open_connection(first, selection, cleanup)
    table.readers = [first, *others] if agree else ()
    return table
