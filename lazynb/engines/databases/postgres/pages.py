"""Reads a large table some pages at a time, with each column of those pages as a single value.

That spares the server spelling floats, and both sides their work for each row.
"""

import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.sql_text import nested, select
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.engines.databases.postgres.exporting import column_names, parsed, spelled
from lazynb.engines.sql.results import Batches, Schema, Select
from lazynb.engines.table import log

# Values stored outside the pages could add up to more than one value may hold.
_PAGES = (
    "SELECT pg_relation_size(c.oid) / CAST(current_setting('block_size') AS INTEGER) "
    "FROM pg_class AS c JOIN pg_am AS m ON m.oid = c.relam "
    "WHERE c.oid = to_regclass({0}) AND m.amname = 'heap' AND NOT c.relhassubclass "
    "AND coalesce(pg_relation_size(c.reltoastrelid), 0) = 0 "
    "AND has_table_privilege(c.oid, 'SELECT')"
)
PAGES_AT_ONCE = 400
_NULL_FLOAT = 0x7FF8_6C61_7A79_6E62  # a NaN that no arithmetic gives
_SEPARATOR = "\x1f"


def page_ranges(driver: Driver, name: str) -> list[str]:
    """Conditions that share out the rows of a table, or none unless it is a plain one.

    `name` is a literal. Call it once the snapshot is taken, since rows may go on later pages.
    """
    [pages] = driver.run(_PAGES.format(name)).fetchone() or [0]
    starts = range(0, pages, PAGES_AT_ONCE)
    return [f"ctid >= '({at},0)' AND ctid < '({at + PAGES_AT_ONCE},0)'" for at in starts]


def by_column(driver: Driver, thread: Executor, selects: Iterable[Select]) -> Batches:
    """A batch for each of the selects. The server works on the next one meanwhile."""
    null = secrets.token_hex(8)

    def start(rows: Select, separator: str = _SEPARATOR) -> Future[tuple[Any, ...]]:
        source = nested(rows.sql, f"exported ({', '.join(column_names(rows.schema))})")
        sql = select(["count(*)", *_aggregates(rows.schema, separator, null)], source)
        log.debug("postgresql statement:\n%s", sql)
        return thread.submit(lambda: driver.run(sql, rows.values, binary=True).fetchone())

    def finish(rows: Select, result: Future[tuple[Any, ...]]) -> pl.DataFrame:
        separator = _SEPARATOR
        while (batch := _frame(result.result(), rows.schema, separator, null)) is None:
            separator = secrets.token_hex(8)
            result = start(rows, separator)
        return batch

    started: list[tuple[Select, Future[tuple[Any, ...]]]] = []
    for rows in selects:
        started.append((rows, start(rows)))
        if len(started) > 1:
            yield finish(*started.pop(0))
    yield from starmap(finish, started)


def _aggregates(schema: Schema, separator: str, null: str) -> Iterator[str]:
    for name, dtype in zip(column_names(schema), schema.values(), strict=True):
        if dtype == pl.Float64:
            stored = f"float8send(CAST({name} AS DOUBLE PRECISION))"
            yield f"string_agg(coalesce({stored}, CAST(E'\\\\x{_NULL_FLOAT:x}' AS BYTEA)), '')"
        else:
            text = f"CAST({spelled(name, dtype)} AS TEXT)"
            yield f"string_agg(coalesce({text}, '{null}'), '{separator}')"


def _frame(row: tuple[Any, ...], schema: Schema, separator: str, null: str) -> pl.DataFrame | None:
    """None if a text holds the separator."""
    (rows, *joined), columns = row, {}
    if not rows:
        return pl.DataFrame(schema=schema)
    for (name, dtype), whole in zip(schema.items(), joined, strict=True):
        if dtype == pl.Float64:
            bits = np.frombuffer(whole, ">u8").astype(np.uint64)
            cells, nulls = pl.Series(bits.view(np.float64)), np.flatnonzero(bits == _NULL_FLOAT)
            columns[name] = cells.scatter(nulls, None) if len(nulls) else cells
            continue
        cells = pl.Series([whole]).str.split(separator).explode()
        if len(cells) != rows:
            return None
        columns[name] = parsed(cells.set(cells == null, None) if null in whole else cells, dtype)
    return pl.DataFrame(columns)
