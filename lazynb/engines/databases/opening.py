"""Finds the database that a connection, URL or file belongs to, and opens it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from lazynb.base.paths import Files, path_repr
from lazynb.engines.databases import DATABASES
from lazynb.engines.databases.alchemy import borrow, is_from_sqlalchemy
from lazynb.engines.databases.records import drivers_of
from lazynb.engines.databases.urls import IN_FILES, file_of, plain_url, require_file, scheme_of
from lazynb.engines.files import checked_at_exit
from lazynb.engines.sql.session import Database
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError, redacted

_Opening = tuple[Callable[[Any, Selection, ExitStack], SqlTable], Any]  # a function, and of what


def open_database(origin: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection, URL or file that `engine_of` names, open until `cleanup`."""
    if isinstance(origin, Files):
        opener, opened = _of_files(origin)
    elif scheme := scheme_of(origin):
        opener, opened = _of_url(origin, scheme)
    else:
        opened = borrow(origin, cleanup) if is_from_sqlalchemy(origin) else origin
        if (database := _database_of(opened)) is None:
            raise _cannot_speak(f"use a connection of the type {_type_name(opened)}")
        opener = database.load().open_connection
    table = opener(opened, selection, cleanup)
    cleanup.enter_context(checked_at_exit(lambda: table.check_unchanged()))
    return table


def engine_of(origin: object) -> str | None:
    """What the database of a connection, URL or file is called, even one that lazynb lacks."""
    if database := _database_of(origin):
        return database.dialect.name
    # Of the type, since a frame may have a column called cursor.
    if hasattr(type(origin), "cursor") or is_from_sqlalchemy(origin):
        return _type_name(origin)
    return scheme_of(origin)


def _database_of(origin: object) -> Database | None:
    return next((database for database in DATABASES if database.recognises(origin)), None)


def _type_name(origin: object) -> str:
    return f"{type(origin).__module__}.{type(origin).__name__}"


def _of_files(files: Files) -> _Opening:
    if len(files.paths) > 1:
        raise LazyNBError(f"{path_repr(files.location)} matches several databases. Name one.")
    [path] = files.paths
    # Of the databases that share a format, each but the last is asked if the file is its own.
    *others, last = (database for database in DATABASES if database.recognises(files))
    return next((d for d in others if d.load().owns_file(path)), last).load().open_file, path


def _of_url(given: object, scheme: str) -> _Opening:
    # A database may list a scheme with a plus in it, which then names no driver.
    for url in (given, plain := plain_url(given)):
        if database := _database_of(url):
            return database.load().open_url, url
    if scheme not in IN_FILES:
        # Only its start is shown: other databases keep secrets in other parts of a URL.
        start, mask, _ = redacted(plain).partition(":***@")
        raise _cannot_speak(f"open {path_repr((start + mask if mask else f'{scheme}://') + '...')}")
    if (path := file_of(plain)) is None:
        raise LazyNBError(
            f"This {scheme}:// URL would be a new, empty database in memory. Name a file, or give "
            "the connection or engine that holds the tables."
        )
    return IN_FILES[scheme].load().open_file, require_file(path)


def _cannot_speak(what: str) -> LazyNBError:
    def ways(database: Database) -> str:
        of_file = [f"{database.dialect.name}:///"] if database.formats else []
        return ", ".join([*drivers_of(database), *database.schemes, *of_file])

    spoken = "; ".join(f"{database.dialect.name} ({ways(database)})" for database in DATABASES)
    return LazyNBError(
        f"lazynb cannot {what}. It speaks these databases, through the synchronous connections "
        f"and the URLs in brackets, or SQLAlchemy on top of them: {spoken}. For any other, pass "
        "a function that returns the table as a frame."
    )
