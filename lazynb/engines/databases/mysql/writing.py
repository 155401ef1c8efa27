"""Writes a MySQL or MariaDB table by batched inserts, in one transaction or savepoint."""

import re
import uuid
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import polars as pl
import pymysql
from pymysql.constants import ER

from lazynb.engines.databases.mysql import MARIADB, MYSQL, is_mariadb
from lazynb.engines.databases.mysql.connection import NO_SUCH_TABLE, connect, link_for
from lazynb.engines.databases.mysql.link import Link
from lazynb.engines.databases.writer import (
    NOT_A_TABLE,
    Fitted,
    Found,
    Slot,
    Writer,
    cascading_to,
    parts_of,
    refuse_where,
)
from lazynb.engines.sql.decimals import MOST_DIGITS
from lazynb.errors import LazyNBError

_INTEGERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}
_TYPES: dict[type, str] = {
    pl.Boolean: "boolean",
    **{getattr(pl, f"Int{bits}"): name for bits, name in _INTEGERS.items()},
    **{getattr(pl, f"UInt{bits}"): f"{name} unsigned" for bits, name in _INTEGERS.items()},
    pl.Float32: "float",
    pl.Float64: "double",
    pl.String: "longtext CHARACTER SET utf8mb4",
    pl.Binary: "longblob",
    pl.Date: "date",
    pl.Datetime: "datetime(6)",
    pl.Time: "time(6)",
}
# The server refuses what is out of range; these catch what it would round.
_DTYPES: dict[str, pl.DataType] = {
    r"bigint.* unsigned|bit\b": pl.UInt64(),
    r"(tiny|small|medium|big)?int|year": pl.Int64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "datetime": pl.Datetime("us"),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us", "UTC"),
    r"(var)?char|\w*text|enum|set": pl.String(),
}
_SETTINGS = {
    "sql_mode": "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO",
    "collation_connection": "utf8mb4_bin",
    "sql_notes": "1",
    "sql_safe_updates": "0",
    "unique_checks": "1",
}
_STATEMENT_BYTES = 1_000_000  # well within max_allowed_packet
_QUOTED = r"`(?:[^`]|``)+`"


class _Writer(Writer):
    def __init__(self, link: Link, cleanup: ExitStack) -> None:
        super().__init__(MARIADB if is_mariadb(link.connection) else MYSQL, _TYPES)
        self._link, self._run, self._cleanup = link, link.run, cleanup
        link.set(_SETTINGS, cleanup)

    def type_of(self, dtype: pl.DataType) -> str | None:
        return "timestamp(6)" if getattr(dtype, "time_zone", None) else super().type_of(dtype)

    def find(self, name: str) -> Found | None:
        if len(parts := parts_of(name)) > 2:
            return None
        try:
            [(_, definition, *_)] = self._run(f"SHOW CREATE TABLE {name}")
        except pymysql.Error as error:
            if error.args[0] in NO_SUCH_TABLE:
                return None
            raise
        identities = frozenset(_identities(self._link, [parts]))
        if not (engine := re.search(r"^\) ENGINE=(\w+)", definition, re.MULTILINE)):
            return Found(name, identities, obstacle=NOT_A_TABLE)
        obstacle = None
        if engine[1] not in (e for e, _, _, has, *_ in self._run("SHOW ENGINES") if has == "YES"):
            obstacle = (
                f"its storage engine, {engine[1]}, has no transactions, so a failure would leave "
                "it half written. Convert it to InnoDB"
            )
        *schema, table = map(self.dialect.literal, parts)
        followers = self._run(
            "SELECT DISTINCT table_name FROM information_schema.referential_constraints "
            f"WHERE unique_constraint_schema = {schema[0] if schema else 'database()'} "
            f"AND referenced_table_name = {table} AND delete_rule NOT IN ('RESTRICT', 'NO ACTION') "
            f"AND (constraint_schema, table_name) <> (unique_constraint_schema, {table})"
        )
        cascades = cascading_to([follower for (follower,) in followers])
        return Found(name, identities, _slots(self._link, name), obstacle, cascades)

    def has_schema(self, name: str) -> bool:
        schema = self.dialect.literal(".".join(parts_of(name)[:-1]))
        sql = f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {schema}"
        return bool(self._run(sql).fetchall())

    @property
    def _is_borrowed(self) -> bool:
        is_due = self.is_in_lazy_transaction and not self._link.had_autocommit
        return self._link.is_borrowed_transaction or is_due

    def check_ready(self, table: Found | None) -> None:
        if table is None and self._is_borrowed:
            raise LazyNBError(
                f"In {self._link.product}, creating a table would commit your open transaction. "
                "Commit or roll back first, or write to a table that exists."
            )

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        # CREATE TABLE commits at once. So the rows wait in a table that ends with the session,
        # and one statement makes the real one from it.
        parts = [*parts_of(name)[:-1], f"lazynb_{uuid.uuid4().hex}"]
        staged = ".".join(map(self.dialect.identifier, parts))
        nullable = self.defined({column: f"{spelled} NULL" for column, spelled in types.items()})
        self._run(f"CREATE TEMPORARY TABLE {staged} {nullable} ENGINE = InnoDB")
        self._cleanup.callback(self._link.if_open, f"DROP TEMPORARY TABLE {staged}")
        with self._transaction():
            self._insert(staged, _slots(self._link, staged), rows)
        self._run(f"CREATE TABLE {name} ENGINE = InnoDB AS SELECT * FROM {staged}")

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        with self._transaction():
            if replaces:
                self._run(f"DELETE FROM {table.name}")  # TRUNCATE would commit
            self._insert(table.name, table.slots, rows)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if not self._is_borrowed:
            yield  # the link has begun one, and rolls it back in the end
            self._run("COMMIT AND NO CHAIN NO RELEASE")
            return
        self._link.is_borrowed_transaction = True
        self._run("SAVEPOINT lazynb")
        try:
            yield
        except BaseException:
            with suppress(pymysql.Error):  # a deadlock leaves no savepoint
                self._run("ROLLBACK TO SAVEPOINT lazynb")
                self._run("RELEASE SAVEPOINT lazynb")
            raise
        self._run("RELEASE SAVEPOINT lazynb")

    def _insert(self, name: str, slots: Sequence[Slot], rows: Fitted) -> None:
        by_name, batches = {slot.name: slot for slot in slots}, rows(slots)
        first = next(batches)
        if any(by_name[column].type.startswith("timestamp") for column in first.columns):
            self._link.set({"time_zone": "+00:00"}, self._cleanup)
        for batch in filter(len, chain([first], batches)):
            cells = [_literals(column.alias(""), by_name[column.name]) for column in batch]
            tuples = pl.select("(" + pl.concat_str(cells, separator=",") + ")").to_series()
            statements = tuples.str.len_bytes().cast(pl.Int64).cum_sum() // _STATEMENT_BYTES
            for part in pl.DataFrame({"row": tuples, "n": statements}).partition_by("n"):
                values = part["row"].str.join(",").item()
                self._strictly(f"INSERT INTO {name} {self.listed(batch.columns)} VALUES {values}")

    def _strictly(self, sql: str) -> None:
        """Even in strict mode, the server only notes that it has rounded or trimmed a value."""
        if self._run(sql).warning_count:
            for _, code, message in self._run("SHOW WARNINGS"):
                if int(code) == ER.WARN_DATA_TRUNCATED:
                    raise pymysql.DataError(int(code), message)


def _literals(column: pl.Series, slot: Slot) -> pl.Series:
    dtype = column.dtype
    # Such text was read in the session's own zone, beside zero timestamps.
    is_local_text = dtype == pl.String and slot.type.startswith("timestamp")
    if dtype.is_nested() or dtype == pl.Duration or is_local_text:
        refuse_where(column, column.is_not_null(), slot)
    if dtype.is_float():
        refuse_where(column, ~column.is_finite(), slot)
        text = column.cast(pl.Float64).cast(pl.String).str.replace(r"^([^e]*)$", "${1}e0")
    elif dtype == pl.Binary:
        text = "X'" + column.bin.encode("hex") + "'"
    elif dtype.is_numeric() or dtype == pl.Boolean:
        text = column.cast(pl.String)
    elif dtype.is_temporal():
        form = "%F" if dtype == pl.Date else "%T%.6f" if dtype == pl.Time else "%F %T%.6f"
        text = "'" + column.dt.to_string(form) + "'"
    else:
        text = "'" + column.cast(pl.String).str.replace_all(r"['\\]", r"\$0") + "'"
    return text.fill_null("NULL")


def _slots(link: Link, name: str) -> list[Slot]:
    slots = []
    for column, spelled, collation, _, _, default, extra, *_ in link.run(
        f"SHOW FULL COLUMNS FROM {name}"
    ):
        spelled = spelled.decode() if isinstance(spelled, bytes) else spelled
        sizes = re.match(r"\w+\((\d+)(?:,(\d+))?\)", spelled)
        dtype = next((t for name, t in _DTYPES.items() if re.match(name, spelled)), pl.Unknown())
        if sizes and sizes[2] and int(sizes[2]) < MOST_DIGITS:
            dtype = pl.Decimal(MOST_DIGITS, int(sizes[2]))
        digits = int(sizes[1]) if sizes and "time" in spelled else 0
        spelled += f" COLLATE {collation}" if collation else ""
        slots.append(Slot(column, spelled, dtype, default is not None or bool(extra), digits))
    return slots


def _identities(link: Link, names: list[list[str]]) -> set[Hashable]:
    sql = "SELECT @@hostname, @@port, database(), @@lower_case_table_names"
    [(host, port, current, folds)] = link.run(sql)
    full = ([current or "", *parts][-2:] for parts in names)
    return {(host, port, *(p if folds == "0" else p.lower() for p in parts)) for parts in full}


def tables_read(table: Any) -> set[Hashable]:
    """The tables in the statement as the optimiser rewrites it, which spells views out."""
    link = table.session.link
    names = [] if table.is_query else [parts_of(table.name)]
    try:
        form = "EXTENDED" if is_mariadb(link.connection) else "FORMAT = TRADITIONAL"
        link.run(f"EXPLAIN {form} SELECT * FROM {table.relation.source}")
        for *_, rewritten in link.run("SHOW WARNINGS"):
            names += map(parts_of, re.findall(rf"{_QUOTED}\.{_QUOTED}", rewritten))
    except pymysql.Error as error:
        if error.args[0] != ER.VIEW_NO_EXPLAIN:  # this user may not see what a view reads
            raise
    return _identities(link, names)


def declared_types(table: Any) -> dict[str, str]:
    """Those of a table or view. The server does not spell those of a query."""
    slots = [] if table.is_query else _slots(table.session.link, table.name)
    return {slot.name: slot.type for slot in slots}


def open_connection(connection: Any, cleanup: ExitStack) -> Writer:
    """A writer on a connection, which `cleanup` gives back as it came."""
    return _Writer(link_for(connection, cleanup, writes=True), cleanup)


def open_url(url: str, cleanup: ExitStack) -> Writer:
    """A writer on a connection that `cleanup` closes."""
    return open_connection(connect(url, cleanup), cleanup)
