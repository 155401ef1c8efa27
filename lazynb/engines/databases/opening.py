"""Finds the database that a connection, URL or file belongs to, and opens it."""

from contextlib import ExitStack
from importlib import import_module
from typing import Any

from lazynb.base.paths import Files, path_repr
from lazynb.engines.databases import DATABASES
from lazynb.engines.databases.alchemy import borrow, has_begun, is_from_sqlalchemy
from lazynb.engines.databases.records import drivers_of
from lazynb.engines.databases.urls import IN_FILES, file_of, plain_url, require_file, scheme_of
from lazynb.engines.databases.writer import Writer
from lazynb.engines.files import checked_at_exit
from lazynb.engines.sql.session import Database
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError, redacted

_Opening = tuple[Database, str, Any]  # with the name of its function that opens it, and of what


def open_database(origin: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a connection, URL or file that `engine_of` names, open until `cleanup`."""
    database, opener, opened = _opening(origin, cleanup)
    table: SqlTable = getattr(database.load(), opener)(opened, selection, cleanup)
    cleanup.enter_context(checked_at_exit(lambda: table.check_unchanged()))
    return table


def open_writer(origin: Any, cleanup: ExitStack) -> Writer:
    """As `open_database`, to write a table."""
    database, opener, opened = _opening(origin, cleanup)
    writer: Writer = getattr(_writing(database), opener)(opened, cleanup)
    writer.is_in_lazy_transaction = has_begun(origin)
    return writer


def writing_module(table: object) -> Any:
    """The module that writes to the database of an open table. None if it is in none."""
    return next((_writing(d) for d in DATABASES if d.module == type(table).__module__), None)


def _writing(database: Database) -> Any:
    return import_module(f"{database.load().__package__}.writing")


def _opening(origin: Any, cleanup: ExitStack) -> _Opening:
    if isinstance(origin, Files):
        return _of_files(origin)
    if scheme := scheme_of(origin):
        return _of_url(origin, scheme)
    opened = borrow(origin, cleanup) if is_from_sqlalchemy(origin) else origin
    if (database := _database_of(opened)) is None:
        raise _cannot_speak(f"use a connection of the type {_type_name(opened)}")
    return database, "open_connection", opened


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
    return next((d for d in others if d.load().owns_file(path)), last), "open_file", path


def _of_url(given: object, scheme: str) -> _Opening:
    # A database may list a scheme with a plus in it, which then names no driver.
    for url in (given, plain := plain_url(given)):
        if database := _database_of(url):
            return database, "open_url", url
    if scheme not in IN_FILES:
        # Only its start is shown: other databases keep secrets in other parts of a URL.
        start, mask, _ = redacted(plain).partition(":***@")
        raise _cannot_speak(f"open {path_repr((start + mask if mask else f'{scheme}://') + '...')}")
    if (path := file_of(plain)) is None:
        raise LazyNBError(
            f"This {scheme}:// URL would be a new, empty database in memory. Name a file, or give "
            "the connection or engine that holds the tables."
        )
    return IN_FILES[scheme], "open_file", require_file(path)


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
