"""DuckDB runs nothing while `execute` has a result open, as it has after `fetchone`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from lazynb.base.notices import warn
from lazynb.engines.databases.duckdb import DUCKDB

_MOST_ROWS_KEPT = 100_000


@contextmanager
def result_set_aside(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Frees the connection, and afterwards gives it back the rows that were left to fetch."""
    description, rows = connection.description, []
    try:
        if description is not None:
            connection.sql("SELECT 1").fetchall()
    except duckdb.ResourceInUseException:
        rows = connection.fetchmany(_MOST_ROWS_KEPT + 1)
        connection.abort()  # a statement that writes has finished by its first row
    try:
        yield
    finally:
        if rows and not _put_back(connection, description, rows):
            warn(
                "The connection had an unfinished result that could not be kept, so its other "
                "rows are gone. To go on fetching them, run that query on connection.cursor()."
            )


def _put_back(connection: duckdb.DuckDBPyConnection, description: Any, rows: list[Any]) -> bool:
    if len(rows) > _MOST_ROWS_KEPT:
        return False
    sql = "SELECT " + ", ".join(
        f"unnest(CAST(${number} AS {sql_type}[])) AS {DUCKDB.identifier(name)}"
        for number, (name, sql_type, *_) in enumerate(description, 1)
    )
    columns = [list(column) for column in zip(*rows, strict=True)]
    # Tried on a connection of its own first, since a failure would abort the caller's transaction.
    with suppress(duckdb.Error), connection.cursor() as trial:
        if repr(trial.execute(sql, columns).fetchall()) == repr(rows):
            connection.execute(sql, columns)
            return True
    return False
