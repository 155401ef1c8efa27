"""Writes a PostgreSQL table by COPY, in one transaction or savepoint."""

import io
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import polars as pl

from lazynb.base.sql_text import select
from lazynb.engines.databases.postgres import POSTGRESQL
from lazynb.engines.databases.postgres.connection import connect, driver_for, dtype_of
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.engines.databases.writer import (
    NOT_A_TABLE,
    Fitted,
    Found,
    Slot,
    Writer,
    cascading_to,
    parts_of,
)
from lazynb.engines.sql.decimals import MOST_DIGITS
from lazynb.errors import LazyNBError, short_repr

_TYPES: dict[type, str] = {
    pl.Boolean: "boolean",
    **dict.fromkeys((pl.Int8, pl.UInt8, pl.Int16), "smallint"),
    **dict.fromkeys((pl.UInt16, pl.Int32), "integer"),
    **dict.fromkeys((pl.UInt32, pl.Int64), "bigint"),
    pl.UInt64: "numeric(20, 0)",
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.String: "text",
    pl.Binary: "bytea",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Time: "time",
    pl.Duration: "interval",
}
_ROWS_IN_A_CHUNK = 5_000  # so few that the server parses one while polars spells the next
# A replica gives its tables the same identities.
_IDENTITY = "current_database(), CAST(oid AS bigint), relname"
_WITH_PARTITIONS = """\
WITH RECURSIVE family AS (
  SELECT CAST(to_regclass({0}) AS oid) AS member
  UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
)"""
# A domain or an array is judged by the type inside it.
_COLUMNS = """\
SELECT a.attname, format_type(a.atttypid, a.atttypmod),
  a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL,
  coalesce(e.typname, b.typname), coalesce(e.typcategory, b.typcategory), e.oid IS NOT NULL,
  format_type(b.oid, greatest(a.atttypmod, t.typtypmod))
FROM pg_attribute AS a JOIN pg_type AS t ON t.oid = a.atttypid
JOIN pg_type AS b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
LEFT JOIN pg_type AS e ON e.oid = b.typelem AND b.typcategory = 'A'
WHERE a.attrelid = to_regclass({0}) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""


class _Writer(Writer):
    def __init__(self, driver: Driver) -> None:
        super().__init__(POSTGRESQL, _TYPES)
        self._driver, self._run = driver, driver.run

    @contextmanager
    def _transaction(self, force_rollback: bool = False) -> Iterator[None]:
        if self.is_in_lazy_transaction and not force_rollback:
            self._run("SELECT")  # which begins it, unless under autocommit
        is_own = self._driver.is_idle()
        with self._driver.transaction(force_rollback):
            if is_own:  # so that a DELETE sees the rows of a writer that it has waited for
                self._run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            yield

    def type_of(self, dtype: pl.DataType) -> str | None:
        if isinstance(dtype, pl.List | pl.Array):
            inner: Any = dtype.inner
            item = None if inner.is_nested() else self.type_of(inner)
            return item and f"{item}[]"
        return "timestamptz" if getattr(dtype, "time_zone", None) else super().type_of(dtype)

    def find(self, name: str) -> Found | None:
        literal = self.dialect.literal(name)
        with self._transaction(force_rollback=True):
            self._refuse_long(parts_of(name))
            kind = self._run(f"SELECT relkind FROM pg_class WHERE oid = to_regclass({literal})")
            if (found := kind.fetchone()) is None:
                return None
            family = _WITH_PARTITIONS.format(literal)
            members = f"{family} SELECT {_IDENTITY} FROM pg_class JOIN family ON oid = member"
            followers = self._run(
                f"{family} SELECT DISTINCT CAST(CAST(conrelid AS regclass) AS text) "
                "FROM pg_constraint JOIN family ON confrelid = member "
                "WHERE confdeltype IN ('c', 'n', 'd') AND conrelid NOT IN (TABLE family)"
            )
            return Found(
                name,
                frozenset(self._run(members)),
                self._slots(name),
                None if found[0] in "rp" else NOT_A_TABLE,
                cascading_to([follower for (follower,) in followers]),
            )

    def has_schema(self, name: str) -> bool:
        schema = self.dialect.literal(parts_of(name)[-2])
        with self._transaction(force_rollback=True):
            sql = f"SELECT {schema} = 'pg_temp' OR to_regnamespace(quote_ident({schema})) > 0"
            return bool(self._run(sql).fetchone()[0])

    def _refuse_long(self, names: list[str]) -> None:
        listed = ", ".join(map(self.dialect.literal, names))
        sql = f"SELECT x FROM unnest(ARRAY[{listed}]) AS x WHERE CAST(CAST(x AS name) AS text) <> x"
        if long := self._run(sql).fetchone():
            raise LazyNBError(
                f"PostgreSQL would cut the name {short_repr(long[0], 200)} short, since it is "
                "longer than 63 bytes. Use a shorter one."
            )

    def _slots(self, name: str) -> list[Slot]:
        return [_slot(*row) for row in self._run(_COLUMNS.format(self.dialect.literal(name)))]

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        with self._transaction():
            definition = self.defined(types)
            self._refuse_long(list(types))
            self._run(f"CREATE TABLE {name} {definition}")
            self._copy(name, rows(self._slots(name)))

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        with self._transaction():
            if replaces:
                # Other writers wait, and readers do not. After TRUNCATE, a reader with an older
                # snapshot would find no rows at all.
                self._run(f"LOCK TABLE {table.name} IN SHARE ROW EXCLUSIVE MODE")
                self._run(f"DELETE FROM {table.name}")
            self._copy(table.name, rows(table.slots))

    def _copy(self, name: str, batches: Iterator[pl.DataFrame]) -> None:
        first = next(batches)
        sql = f"COPY {name} {self.listed(first.columns)} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
        self._driver.copy(sql, chain.from_iterable(map(_chunks, chain([first], batches))))


def _slot(
    name: str, spelled: str, has_default: bool, base: str, category: str, is_array: bool, full: str
) -> Slot:
    sizes = [int(size) for size in re.findall(r"(?<=[(,])-?\d+(?=[,)])", full)]
    dtype = dtype_of(base, category)
    if base == "numeric":
        dtype = pl.Unknown()
        if sizes and 0 <= sizes[1] <= MOST_DIGITS:
            dtype = pl.Decimal(max(min(sizes[0], MOST_DIGITS), sizes[1]), sizes[1])
    if is_array:
        dtype = dtype if dtype == pl.Unknown else pl.List(dtype)
    digits = sizes[0] if sizes and category in "DT" else 6
    length = sizes[0] if sizes and category == "S" else None
    return Slot(name, spelled, dtype, has_default, digits, length)


def _chunks(batch: pl.DataFrame) -> Iterator[bytes]:
    """CSV, in which an empty text is in quotes and null is not."""
    cells = pl.DataFrame({f"c{i}": _cells(c.alias(""), c.name) for i, c in enumerate(batch)})
    for part in cells.iter_slices(_ROWS_IN_A_CHUNK):
        text = io.BytesIO()
        part.write_csv(text, include_header=False)
        yield text.getvalue()


def _cells(column: pl.Series, name: str) -> pl.Series:
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        item = _spelled(pl.element(), column.dtype.inner).cast(pl.String)
        quoted = '"' + item.str.replace_all(r'["\\]', r"\$0") + '"'
        return "{" + column.list.eval(quoted.fill_null("NULL")).list.join(",") + "}"
    if column.dtype.is_nested():
        raise LazyNBError(
            f"PostgreSQL cannot take the structs or lists of lists in {short_repr(name)}. Convert "
            "them to JSON text, or leave them out."
        )
    return pl.select(_spelled(pl.lit(column), column.dtype)).to_series()


def _spelled(values: pl.Expr, dtype: Any) -> pl.Expr:
    if dtype == pl.Binary:
        return "\\x" + values.bin.encode("hex")
    if dtype == pl.Duration:
        return values.dt.total_microseconds().cast(pl.String) + " microseconds"
    return values.dt.to_string("%T%.f") if dtype == pl.Time else values


def tables_read(table: Any) -> set[Hashable]:
    """The tables in the plans for reading it, which show those behind views too."""
    run, literal = table.session.run, POSTGRESQL.literal
    names = [] if table.is_query else [table.name]
    for source in {table.whole, table.relation.source}:
        [(plan,)] = run(f"EXPLAIN (VERBOSE, FORMAT XML) {select(table.every_column(), source)}")
        for step in ElementTree.fromstring(plan).iterfind(".//{*}Relation-Name/.."):
            parts = (step.findtext(f"{{*}}{tag}", "") for tag in ("Schema", "Relation-Name"))
            names.append(".".join(map(POSTGRESQL.identifier, parts)))
    listed = ", ".join(["NULL", *(f"to_regclass({literal(name)})" for name in names)])
    return set(run(f"SELECT {_IDENTITY} FROM pg_class WHERE oid IN ({listed})"))


def declared_types(table: Any) -> dict[str, str]:
    """Those of a query lack their sizes, but for decimals."""
    run = table.session.run
    if not table.is_query:
        return {row[0]: row[1] for row in run(_COLUMNS.format(POSTGRESQL.literal(table.name)))}
    items = (f"format_type(pg_typeof({table.reference(name)}), -1)" for name in table.names)
    [spelled] = run(select(items, f"(SELECT) AS one LEFT JOIN {table.whole} ON FALSE"))
    types = zip(table.described.values(), spelled, strict=True)
    return {c.name: name for c, name in types if c.family != "decimal" and name != "record"}


def open_connection(connection: Any, cleanup: ExitStack) -> Writer:
    """A writer on a connection, which `cleanup` gives back as it came."""
    return _Writer(driver_for(connection, cleanup))


def open_url(url: str, cleanup: ExitStack) -> Writer:
    """A writer on a connection that `cleanup` closes."""
    return open_connection(connect(url, cleanup), cleanup)
