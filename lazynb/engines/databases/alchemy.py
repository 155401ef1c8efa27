"""Borrows the driver's own connection from a SQLAlchemy engine, connection or session."""

import threading
from contextlib import ExitStack
from typing import Any

from lazynb.base.libraries import is_a
from lazynb.engines.databases import DATABASES
from lazynb.engines.databases.urls import IN_FILES, file_of, plain_url, require_file, scheme_of
from lazynb.errors import LazyNBError, error_summary, redacted

_ASYNC = ("sqlalchemy.ext.asyncio", "AsyncEngine", "AsyncConnection", "AsyncSession")
# By engine and thread. A call that reads two tables would otherwise wait on a full pool for itself.
_checked_out: dict[tuple[int, int], Any] = {}


def is_from_sqlalchemy(origin: object) -> bool:
    """Whether `borrow` is the way to open it."""
    return (
        is_a(origin, "sqlalchemy.engine", "Engine", "Connection")
        or is_a(origin, "sqlalchemy.orm", "Session")
        or is_a(origin, *_ASYNC)
    )


def has_begun(origin: Any) -> bool:
    """Whether it is a connection or session in a transaction, as far as SQLAlchemy knows."""
    return is_from_sqlalchemy(origin) and getattr(origin, "in_transaction", bool)()


def borrow(origin: Any, cleanup: ExitStack) -> Any:
    """The driver's connection, which `cleanup` puts back if it came out of a pool."""
    if is_a(origin, *_ASYNC):
        raise _is_async()
    url = None
    try:
        if is_a(origin, "sqlalchemy.orm", "Session"):
            # Asking an idle session for its connection would begin a transaction.
            origin = origin.connection() if origin.in_transaction() else origin.get_bind()
        if origin.dialect.is_async:
            raise _is_async()
        url = origin.engine.url
        if origin is origin.engine:
            return _unwrapped(_check_out(origin, cleanup))
        return _unwrapped(origin.connection.driver_connection)
    except LazyNBError:
        raise
    except Exception as error:  # a pool calls the user's own code, which may raise anything
        address = "" if url is None else url.render_as_string(hide_password=False)
        cause = redacted(str(getattr(error, "orig", None) or error), address)
        cause = error_summary(Exception(cause))
    # Raised out here, so that the driver's error, which may hold the password, is not attached.
    raise LazyNBError(f"SQLAlchemy gave no connection: {cause}.")


def _is_async() -> LazyNBError:
    return LazyNBError(
        "lazynb cannot use an asynchronous SQLAlchemy engine, connection or session. Give the "
        "engine's url, or an engine from create_engine()."
    )


def _check_out(engine: Any, cleanup: ExitStack) -> Any:
    key, pool = (id(engine), threading.get_ident()), engine.pool
    if key in _checked_out:
        return _checked_out[key]
    if not (is_a(pool, "sqlalchemy.pool", "QueuePool") and pool.checkedin() + pool.checkedout()):
        _refuse_missing_file(engine.url)
    # This pool has one connection for everyone, and taking it back rolls back their work.
    if is_a(pool, "sqlalchemy.pool", "StaticPool") and pool.connection.driver_connection:
        return pool.connection.driver_connection
    lent = cleanup.enter_context(engine.connect())
    connection = lent.connection.driver_connection
    # SQLAlchemy has not seen it fail, and would try to reset it.
    cleanup.callback(lambda: _is_closed(connection) and lent.invalidate())
    _checked_out[key] = connection
    cleanup.callback(_checked_out.pop, key)
    return connection


def _is_closed(connection: Any) -> bool:
    return bool(getattr(connection, "closed", False)) or not getattr(connection, "open", True)


def _refuse_missing_file(url: Any) -> None:
    if scheme_of(url) in IN_FILES and (path := file_of(plain_url(url))):
        require_file(path)


def _unwrapped(connection: Any) -> Any:
    """Some dialects, such as duckdb-engine, keep the real connection inside one of their own."""
    held = [connection, *getattr(connection, "__dict__", {}).values()]
    known = (x for x in held if not isinstance(x, str) and any(d.recognises(x) for d in DATABASES))
    return next(known, connection)
