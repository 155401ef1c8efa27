"""Writes a ClickHouse table through Arrow.

There are no transactions. The rows go to a temporary table, which ends with its session, and one
statement then hands its parts to the real one.
"""

import re
import uuid
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import polars as pl
from clickhouse_connect.driver.exceptions import Error

from lazynb.engines.databases.clickhouse import CLICKHOUSE
from lazynb.engines.databases.clickhouse.columns import column_of_type
from lazynb.engines.databases.clickhouse.connection import connect, link_for
from lazynb.engines.databases.clickhouse.link import Link
from lazynb.engines.databases.writer import (
    NOT_A_TABLE,
    Fitted,
    Found,
    Slot,
    Writer,
    parts_of,
    refuse_where,
)
from lazynb.engines.sql.decimals import MOST_DIGITS
from lazynb.errors import LazyNBError, comma_list, short_repr

_TYPES: dict[type, str] = {pl.Boolean: "Bool", pl.String: "String", pl.Date: "Date32"}
_ENGINE = "MergeTree ORDER BY tuple()"
_DAY = 86_400
# The days since 1970 that each type holds. Beyond them, a value may wrap round without a word.
_DAYS = {
    r"DateTime64\(9": (-25_567, 106_750),
    "DateTime64|Date32": (-25_567, 120_529),
    "DateTime": (0, 2**32 // _DAY - 1),
    "Date": (0, 2**16 - 1),
}
# Otherwise a null could become a default, an insert could come late, or a repeated batch be lost.
_EXACT = {"input_format_null_as_default": 0, "async_insert": 0, "insert_deduplicate": 0}


class _Writer(Writer):
    def __init__(self, link: Link) -> None:
        super().__init__(CLICKHOUSE, _TYPES)
        self._link, self._client = link, link.client
        has_session = self._client.get_client_setting("session_id")
        self._session = {} if has_session else {"session_id": uuid.uuid4().hex}

    def _run(self, sql: str) -> Any:
        return self._client.raw_query(sql, settings=self._session)

    def type_of(self, dtype: pl.DataType) -> str | None:
        if isinstance(dtype, pl.List | pl.Array):
            inner: Any = dtype.inner
            return (item := self.type_of(inner)) and f"Array({item})"
        spelled = super().type_of(dtype)
        if isinstance(dtype, pl.Datetime):
            spelled = f"DateTime64({9 if dtype.time_unit == 'ns' else 6}, 'UTC')"
        elif dtype.is_integer() or dtype.is_float():
            spelled = str(dtype)
        return spelled and f"Nullable({spelled})"

    def find(self, name: str) -> Found | None:
        if len(_parts(name)) > 2 or not (found := self._listed(name)):
            return None
        [(*identity, engine, partition_key, followers)] = found
        obstacle = None
        if engine.endswith("View"):
            obstacle = NOT_A_TABLE
        elif "MergeTree" not in engine.split(" ")[0] or partition_key not in ("", "tuple()"):
            obstacle = (
                "ClickHouse can change at once only a table of the MergeTree family that has no "
                "PARTITION BY. Write to a new table, and insert from that"
            )
        elif followers:
            obstacle = (
                f"the materialized views {comma_list(followers)} would miss rows that are added "
                "all at once. Write to a new table, and insert from that"
            )
        return Found(name, frozenset([tuple(identity)]), self._slots(name), obstacle)

    def has_schema(self, name: str) -> bool:
        schema = CLICKHOUSE.literal(".".join(_parts(name)[:-1]))
        return bool(self._link.rows(f"SELECT 1 FROM system.databases WHERE name = {schema}"))

    def _listed(self, name: str, items: str = "engine, partition_key, dependencies_table") -> Any:
        *schema, table = map(CLICKHOUSE.literal, _parts(name))
        return self._link.rows(
            f"SELECT database, name, uuid, {items} FROM system.tables WHERE name = {table} "
            f"AND database = {schema[0] if schema else 'currentDatabase()'}"
        )

    def _slots(self, name: str) -> list[Slot]:
        [[zone]] = self._link.rows("SELECT timezone()")
        described = self._link.rows(f"DESCRIBE TABLE {name}")
        return [_slot(n, spelled, bool(default), zone) for n, spelled, default, *_ in described]

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        definition = f"{self.defined(types)} ENGINE = {_ENGINE}"
        slots = [_slot(column, spelled, False, "") for column, spelled in types.items()]
        with self._staged(definition, slots, rows) as (staged, has_rows):
            # A temporary table cannot be renamed, and the real one may not be seen empty.
            hidden = ".".join(map(CLICKHOUSE.identifier, [*_parts(name)[:-1], f"{staged}_new"]))
            try:
                self._run(f"CREATE TABLE {hidden} {definition}")
                if has_rows:
                    self._run(f"ALTER TABLE {hidden} ATTACH PARTITION tuple() FROM {staged}")
                self._run(f"RENAME TABLE {hidden} TO {name}")
            except BaseException:
                with suppress(Error):
                    self._run(f"DROP TABLE IF EXISTS {hidden}")
                raise

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        [(*_, sorting, primary, policy)] = self._listed(
            table.name, "sorting_key, primary_key, storage_policy"
        )
        keys = f"ORDER BY ({sorting}) PRIMARY KEY ({primary})"
        engine = f"MergeTree {keys} SETTINGS storage_policy = {CLICKHOUSE.literal(policy)}"
        with self._staged(f"AS {table.name} ENGINE = {engine}", table.slots, rows) as staging:
            staged, has_rows = staging
            if has_rows:
                action = "REPLACE" if replaces else "ATTACH"
                self._run(f"ALTER TABLE {table.name} {action} PARTITION tuple() FROM {staged}")
            elif replaces:
                self._run(f"ALTER TABLE {table.name} DROP PARTITION tuple()")

    @contextmanager
    def _staged(
        self, definition: str, slots: Sequence[Slot], rows: Fitted
    ) -> Iterator[tuple[str, bool]]:
        """A temporary table of the rows, and whether there are any."""
        staged, by_name = f"lazynb_{uuid.uuid4().hex}", {slot.name: slot for slot in slots}
        self._run(f"CREATE TEMPORARY TABLE {staged} {definition}")
        try:
            counts = Counter[str]()
            for batch in filter(len, rows(slots)):
                for column in batch:
                    _refuse_altering(column.alias(""), by_name[column.name])
                    counts[column.name] += column.count()
                self._insert(f"{staged} {self.listed(batch.columns)}", batch)
            self._refuse_lost(staged, counts)
            yield staged, bool(counts)
        finally:
            with suppress(Error):
                self._run(f"DROP TEMPORARY TABLE {staged}")

    def _refuse_lost(self, staged: str, counts: Mapping[str, int]) -> None:
        """A Nullable column makes null of what it cannot read, such as a bad UUID."""
        items = ["count()", *(f"count({CLICKHOUSE.identifier(name)})" for name in counts)]
        _, *kept = self._run(f"SELECT {', '.join(items)} FROM {staged} FORMAT TSV").split()
        for (name, count), found in zip(counts.items(), kept, strict=True):
            if int(found) < count:
                raise LazyNBError(
                    f"The column {short_repr(name)} cannot hold {count - int(found):,} of its "
                    "values. Nothing was written. Correct them, or write to another table."
                )

    def _insert(self, into: str, batch: pl.DataFrame) -> None:
        arrow = batch.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue()
        settings = self._session | _EXACT
        self._client.raw_insert(into, None, arrow, settings, fmt="Arrow")


def _parts(name: str) -> list[str]:
    return [part.replace("\\\\", "\\") for part in parts_of(name)]


def _slot(name: str, spelled: str, has_default: bool, server_zone: str) -> Slot:
    column = column_of_type(name, spelled)
    dtype = column.dtype
    if column.type == "wide number" and "Float" not in spelled:
        scale = re.search(r", (\d+)\)", spelled)
        dtype = pl.Decimal(MOST_DIGITS, min(int(scale[1]), MOST_DIGITS) if scale else 0)
    digits = re.search(r"DateTime64\((\d)", spelled)
    zone = re.search(r"DateTime.*'(.*)'", spelled)
    is_in_utc = (zone[1] if zone else server_zone) in ("UTC", "Etc/UTC")
    return Slot(name, spelled, dtype, has_default, int(digits[1]) if digits else 0, None, is_in_utc)


def _refuse_altering(column: pl.Series, slot: Slot) -> None:
    if not re.match(r"(LowCardinality\()?Nullable\(", slot.type):
        refuse_where(column, column.is_null(), slot)
    if column.dtype == pl.String and (size := re.search(r"FixedString\((\d+)", slot.type)):
        refuse_where(column, column.str.len_bytes() != int(size[1]), slot)  # it would be padded
    if column.dtype in (pl.Date, pl.Datetime):
        bounds = (days for name, days in _DAYS.items() if re.search(name, slot.type))
        first, last = next(bounds, _DAYS["Date"])
        refuse_where(column, ~column.cast(pl.Date).to_physical().is_between(first, last), slot)


def tables_read(table: Any) -> set[Hashable]:
    """The tables in its query tree, and in those of the views there."""
    link, read = table.session.link, set[Hashable]()
    queries = [f"SELECT * FROM {table.relation.source}"]
    for query in queries:  # which grows
        try:
            tree = link.text(f"EXPLAIN QUERY TREE SELECT * FROM (\n{query}\n)", "TabSeparatedRaw")
        except Error:
            if query == queries[0]:
                raise
            continue  # this user may read the view, but not what is behind it
        names = re.findall(r"\bTABLE id: .*?table_name: (.*?)(?:, final: .*)?$", tree, re.MULTILINE)
        listed = ", ".join(map(CLICKHOUSE.literal, ["", *names]))
        for *identity, behind in link.rows(
            "SELECT database, name, uuid, if(engine = 'View', as_select, '') FROM system.tables "
            f"WHERE concat(database, '.', name) IN ({listed})"
        ):
            read.add(tuple(identity))
            queries += [behind] if behind and behind not in queries else []
    return read


def declared_types(table: Any) -> dict[str, str]:
    """Those that are read exactly, and not as ClickHouse's own spelling of a value."""
    described = table.session.link.rows(f"DESCRIBE (SELECT * FROM {table.whole})")
    is_exact = {column.name: column.dtype != pl.Unknown for column in table.described.values()}
    return {name: spelled for name, spelled, *_ in described if is_exact.get(name)}


def open_connection(connection: Any, cleanup: ExitStack) -> Writer:
    """A writer on a client, or on the DB-API connection around one."""
    return _Writer(link_for(connection, cleanup))


def open_url(url: str, cleanup: ExitStack) -> Writer:
    """A writer on a client that `cleanup` closes."""
    return open_connection(connect(url, cleanup), cleanup)
