"""Database URLs as SQLAlchemy writes them, read without SQLAlchemy."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from lazynb.base.libraries import is_a
from lazynb.base.paths import path_repr
from lazynb.base.remote.path import is_remote
from lazynb.engines.databases import DATABASES
from lazynb.errors import LazyNBError

IN_FILES = {database.dialect.name: database for database in DATABASES if database.formats}
# One letter would be a Windows drive.
_SCHEME = re.compile(r"([a-z][\w:.-]+)(\+[\w+]+)?://", re.IGNORECASE)
_PASSWORD = re.compile(r"^([^:/]*:)([^@]*)(?=@)")


def scheme_of(origin: Any) -> str | None:
    """The database that a URL names, without its driver. None if it is no database's URL."""
    if not isinstance(origin, str):
        is_url = is_a(origin, "sqlalchemy.engine", "URL")
        return scheme_of(f"{origin.drivername}://") if is_url else None
    match = _SCHEME.match(origin)
    if match is None or is_remote(origin) or match[1].lower() == "file":
        return None
    return match[1].lower()


def plain_url(url: Any) -> str:
    """The URL as a driver reads it: with no driver's name, and with the usual escapes."""
    text = url if isinstance(url, str) else url.render_as_string(hide_password=False)
    scheme, rest = text.split("://", 1)
    if "+" in scheme or not isinstance(url, str):
        # SQLAlchemy lets a password hold any character but @, and writes a setting's spaces as +.
        rest = _PASSWORD.sub(lambda m: m[1] + quote(unquote(m[2]), safe=""), rest)
        address, mark, settings = rest.partition("?")
        rest = address.replace(" ", "%20") + mark + settings.replace("+", "%20")
    return f"{scheme_of(text)}://{rest}"


def file_of(url: str) -> Path | None:
    """The file that a URL such as `sqlite:///shop.db` names. None for a database in memory."""
    scheme, rest = url.split("://", 1)
    address, _, settings = rest.partition("?")
    host, _, name = address.partition("/")
    if host:
        raise LazyNBError(
            f"The URL names a host. Write {scheme}:///relative/path with three slashes, "
            f"or {scheme}:////absolute/path with four."
        )
    name = unquote(name)
    if re.search(r"\buri=", settings):
        name = re.sub("^file:(//(?=/))?", "", name)
    if not name or name.startswith(":memory:") or "mode=memory" in settings:
        return None
    return Path(os.path.expanduser(name)).absolute()  # noqa: PTH111


def require_file(path: Path) -> Path:
    """The path, if it is a file. A driver would make an empty database there."""
    if not path.is_file():
        raise LazyNBError(f"There is no database file at {path_repr(path)}. Check the URL's path.")
    return path
