"""The files behind a table: which they are, and whether they have changed."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from lazynb.base.paths import Files, find_files
from lazynb.base.remote.files import unlisted
from lazynb.base.remote.path import is_remote, remote_path
from lazynb.engines.table import TableChangedError
from lazynb.errors import LazyNBError


def exactly(paths: Iterable[str]) -> list[Files]:
    """These files, unopened: closing one would drop this process's locks on a database."""
    return [Files(path, [Path(path)], "") for path in paths if path]


def files_at(locations: Iterable[str]) -> Iterator[Files]:
    """What each path, folder or glob holds, if it is there. Remote ones are not listed."""
    for given in locations:
        if is_remote(given):
            with suppress(LazyNBError):  # the engine takes URLs that lazynb does not
                yield unlisted(remote_path(given, {}))
            continue
        location = os.path.expanduser(given.removeprefix("file://"))  # noqa: PTH111
        if os.path.isfile(location):  # noqa: PTH113
            yield from exactly([location])
            continue
        try:
            yield find_files(location)
        except LazyNBError, OSError:
            # The engine reads more than lazynb would, such as files of other formats.
            if paths := paths_under(location, include_hidden=False):
                yield Files(location, paths, "", Path())


def paths_under(location: str, include_hidden: bool) -> list[Path]:
    """Everything in a folder or under a glob, whatever it holds."""
    pattern = f"{glob.escape(location)}/**" if os.path.isdir(location) else location  # noqa: PTH112
    return [*map(Path, glob.glob(pattern, recursive=True, include_hidden=include_hidden))]  # noqa: PTH207


def fingerprint(path: Path) -> object:
    """Changes whenever the file is replaced, written to or removed."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def change_check(state: Callable[[], object], complaint: str) -> Callable[[], None]:
    """A function that raises TableChangedError once `state` is no longer what it is now."""
    before = state()

    def check() -> None:
        if state() != before:
            raise TableChangedError(complaint)

    return check


@contextmanager
def checked_at_exit(check: Callable[[], None]) -> Iterator[None]:
    """Checks after a failure too, since a changed file may be its real cause."""
    try:
        yield
    except Exception, pl.exceptions.PanicException:
        check()
        raise
    check()
