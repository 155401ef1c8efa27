"""Reads a server's URL for a driver that takes its parts one by one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from lazynb.errors import LazyNBError, error_summary, redacted


@dataclass(frozen=True)
class Address:
    """The parts of a URL, without their escapes."""

    host: str | None
    port: int | None
    user: str
    password: str = field(repr=False)
    database: str | None
    settings: dict[str, str] = field(repr=False)

    def switch(self, name: str) -> bool:
        """A setting that is true or false, and by default false."""
        if (value := self.settings.get(name, "false").lower()) not in ("true", "1", "false", "0"):
            raise ValueError(f"{name} is true or false")
        return value in ("true", "1")


def _address(url: str) -> Address:
    parts = urlsplit(url)
    # Part of the password would otherwise be taken for the host.
    if url.count("@") > parts.netloc.count("@"):
        raise ValueError("write / ? # @ in a password or setting as %2F %3F %23 %40")
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    database, settings = unquote(parts.path[1:]) or None, dict(parse_qsl(parts.query))
    return Address(parts.hostname, parts.port, user, password, database, settings)


def connected[T](url: str, connect: Callable[[Address], T], *errors: type[Exception]) -> T:
    """A connection to the URL. The driver's `errors` become ours, without the password."""
    failures: tuple[type[Exception], ...] = (ValueError, OSError, *errors)
    try:
        return connect(_address(url))
    except failures as error:
        words = error.args[-1] if error.args else error
        cause = error_summary(Exception(redacted(str(words), url)))
    # Raised out here, so that the driver's error, which may hold the password, is not attached.
    raise LazyNBError(f"Cannot connect to {redacted(url)}: {cause}.")
