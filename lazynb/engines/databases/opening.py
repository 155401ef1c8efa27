"""Finds the database that a connection, URL or file belongs to, and opens it."""

from contextlib import ExitStack
from typing import Any

from lazynb.base.paths import Files, path_repr
from lazynb.engines.databases import DATABASES
from lazynb.engines.files import checked_at_exit
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError


def open_database(origin: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection, URL or file that a database recognises, open until `cleanup`."""
    *others, last = (database for database in DATABASES if database.recognises(origin))
    if isinstance(origin, Files):
        if len(origin.paths) > 1:
            raise LazyNBError(f"{path_repr(origin.location)} matches several databases. Name one.")
        [origin] = origin.paths
        # Of the databases that share a format, each but the last is asked if the file is its own.
        opener = next((d for d in others if d.load().owns_file(origin)), last).load().open_file
    else:
        opener = last.load().open_url if isinstance(origin, str) else last.load().open_connection
    table: SqlTable = opener(origin, selection, cleanup)
    cleanup.enter_context(checked_at_exit(lambda: table.check_unchanged()))
    return table


def engine_of(origin: object) -> str | None:
    """The name of the database whose connection, URL or file this is."""
    return next((d.dialect.name for d in DATABASES if d.recognises(origin)), None)
