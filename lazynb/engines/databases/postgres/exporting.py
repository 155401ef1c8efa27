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
    names = column_names(schema)
    # After a first cell that is never empty, no row is a blank line.
    items = ["0", *map(spelled, names, schema.values(), strict=True)]
    read: dict[str, pl.DataType] = {"first": pl.Int8()}
    for name, dtype in zip(names, schema.values(), strict=True):
        read[name] = pl.String() if dtype in _PARSED_LATER else dtype
    rows = select(items, nested(sql, f"exported ({', '.join(names)})"))
    statement = f"COPY ({rows}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
    # The connection can do nothing else until the last row has come.
    with tempfile.TemporaryFile(prefix="lazynb-") as file:
        driver.export(statement, file)
        batches = iter([pl.DataFrame(schema=read)])
        if file.tell():
            file.seek(0)
            scan = pl.scan_csv(file, has_header=False, schema=read)
            batches = iter(scan.collect_batches(chunk_size=ROWS_AT_ONCE))
        for batch in batches:
            columns = zip(schema.items(), batch.get_columns()[1:], strict=True)
            yield pl.DataFrame({name: parsed(text, dtype) for (name, dtype), text in columns})


def column_names(schema: Schema) -> list[str]:
    """What an export calls the columns of its SELECT."""
    return [f"c{i}" for i in range(len(schema))]


def spelled(name: str, dtype: pl.DataType) -> str:
    """A column in the form whose text `parsed` reads."""
    return f"{name} AT TIME ZONE 'UTC'" if getattr(dtype, "time_zone", None) else name


def parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column in its type. COPY spells true as t."""
    return text.str.starts_with("t") if dtype == pl.Boolean else from_text(text, dtype)
