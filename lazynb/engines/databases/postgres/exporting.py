"""Reads a whole table by COPY, which polars parses without a Python object for each cell."""

import tempfile

import polars as pl

from lazynb.base.columns import Column
from lazynb.base.sql_text import select
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.engines.sql.results import ROWS_AT_ONCE, Batches
from lazynb.engines.sql.table import Stored
from lazynb.engines.table import log

_PARSED_LATER = (pl.Boolean, pl.Date, pl.Datetime, pl.Decimal)


def can_export(column: Column) -> bool:
    """Whether polars reads the column's text."""
    return column.dtype not in (pl.Binary, pl.List)


def exported(driver: Driver, stored: Stored, source: str) -> Batches:
    """The rows of a FROM item, in at least one batch."""
    # After a first cell that is never empty, no row is a blank line.
    items = ["0"]
    spelled: dict[str, pl.DataType] = {"first": pl.Int8()}
    for i, (sql, dtype) in enumerate(stored.values()):
        items.append(f"{sql} AT TIME ZONE 'UTC'" if getattr(dtype, "time_zone", None) else sql)
        spelled[f"c{i}"] = pl.String() if dtype in _PARSED_LATER else dtype
    statement = f"COPY ({select(items, source)}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
    log.debug("postgresql statement:\n%s", statement)
    # The connection can do nothing else until the last row has come.
    with tempfile.TemporaryFile(prefix="lazynb-") as file:
        driver.export(statement, file)
        batches = iter([pl.DataFrame(schema=spelled)])
        if file.tell():
            file.seek(0)
            scan = pl.scan_csv(file, has_header=False, schema=spelled)
            batches = iter(scan.collect_batches(chunk_size=ROWS_AT_ONCE))
        for batch in batches:
            columns = zip(stored.items(), batch.get_columns()[1:], strict=True)
            yield pl.DataFrame({name: _parsed(text, dtype) for (name, (_, dtype)), text in columns})


def _parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.Datetime):
        times = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us")
        return times.dt.replace_time_zone(dtype.time_zone)
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d")
    return text == "t" if dtype == pl.Boolean else text.cast(dtype)
