"""Reads a large result by COPY, which polars parses without a Python object for each cell."""

import tempfile

import polars as pl

from lazynb.base.sql_text import nested, select
from lazynb.engines.databases.postgres.driver import Driver
from lazynb.engines.sql.results import ROWS_AT_ONCE, Batches, Schema, from_text

_PARSED_LATER = (pl.Boolean, pl.Date, pl.Datetime, pl.Decimal)


def can_export(schema: Schema) -> bool:
    """Whether polars reads the text of these columns."""
    return all(dtype not in (pl.Binary, pl.List, pl.Unknown) for dtype in schema.values())


def exported(driver: Driver, sql: str, schema: Schema) -> Batches:
    """The rows of a SELECT that binds no values, in at least one batch."""
    # After a first cell that is never empty, no row is a blank line.
    items, names = ["0"], [f"c{i}" for i in range(len(schema))]
    spelled: dict[str, pl.DataType] = {"first": pl.Int8()}
    for name, dtype in zip(names, schema.values(), strict=True):
        items.append(f"{name} AT TIME ZONE 'UTC'" if getattr(dtype, "time_zone", None) else name)
        spelled[name] = pl.String() if dtype in _PARSED_LATER else dtype
    rows = select(items, nested(sql, f"exported ({', '.join(names)})"))
    statement = f"COPY ({rows}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
    # The connection can do nothing else until the last row has come.
    with tempfile.TemporaryFile(prefix="lazynb-") as file:
        driver.export(statement, file)
        batches = iter([pl.DataFrame(schema=spelled)])
        if file.tell():
            file.seek(0)
            scan = pl.scan_csv(file, has_header=False, schema=spelled)
            batches = iter(scan.collect_batches(chunk_size=ROWS_AT_ONCE))
        for batch in batches:
            columns = zip(schema.items(), batch.get_columns()[1:], strict=True)
            yield pl.DataFrame({name: _parsed(text, dtype) for (name, dtype), text in columns})


def _parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    return text == "t" if dtype == pl.Boolean else from_text(text, dtype)
