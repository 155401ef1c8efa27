"""The local files behind a table: which they are, and whether they have changed."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.base.paths import Files, find_files
from lazynb.engines.table import TableChangedError
from lazynb.errors import LazyNBError


class FilesOnDemand(Sequence[Files]):
    """Are looked for on first use, which a call that writes no file never makes."""

    def __init__(self, find: Callable[[], Iterable[Files]]) -> None:
        self._find = find

    @cached_property
    def _found(self) -> list[Files]:
        return list(self._find())

    def __len__(self) -> int:
        return len(self._found)

    def __getitem__(self, position: Any) -> Any:
        return self._found[position]


def exactly(paths: Iterable[str]) -> Iterator[Files]:
    """These files, unopened: closing one would drop this process's locks on a database."""
    return (Files(path, [Path(path)], "") for path in paths if path)


def files_at(locations: Iterable[str]) -> Iterator[Files]:
    """What each path, folder or glob holds, if it is local and there."""
    for given in locations:
        location = os.path.expanduser(given.removeprefix("file://"))  # noqa: PTH111
        if os.path.isfile(location):  # noqa: PTH113
            yield from exactly([location])
            continue
        try:
            yield find_files(location)
        except (LazyNBError, OSError):
            # The engine reads more than lazynb would, such as files of other formats.
            pattern = f"{glob.escape(location)}/**" if os.path.isdir(location) else location  # noqa: PTH112
            if paths := glob.glob(pattern, recursive=True):  # noqa: PTH207
                yield Files(location, list(map(Path, paths)), "", Path())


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
    except (Exception, pl.exceptions.PanicException):
        check()
        raise
    check()
