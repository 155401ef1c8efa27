"""Opens whatever the user gave as a table, for the length of one call."""

import os
import re
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from lazynb.base.forks import refuse_after_fork
from lazynb.base.libraries import is_a, require
from lazynb.base.notices import warn
from lazynb.base.paths import DATABASES, Files, find_files, fingerprint
from lazynb.engines.polars.table import LazyTable, rescanned
from lazynb.engines.sql.table import Selection
from lazynb.engines.table import Table, TableChangedError, WrongGuessError
from lazynb.errors import LazyNBError, error_summary, short_repr
from lazynb.sources.files import open_files
from lazynb.sources.frames import frame_table
from lazynb.sources.scans import scanned_files
from lazynb.sources.text.options import TextOptions

T = TypeVar("T")
_ATTEMPTS = 5
_READ_ERRORS = (OSError, EOFError, zlib.error)
_CONNECTIONS = [
    ("duckdb", "duckdb", ("DuckDBPyConnection", "DuckDBPyRelation")),
    ("sqlite", "sqlite3", ("Connection",)),
    ("postgres", "psycopg", ("Connection",)),
    ("spark", "pyspark.sql", ("DataFrame", "SparkSession")),
]


@dataclass(frozen=True)
class Source:
    origin: Any = field(repr=False)
    selection: Selection = field(default_factory=Selection)
    text: TextOptions = field(default_factory=TextOptions)

    def __post_init__(self) -> None:
        table, query = self.selection.table, self.selection.query
        if not (isinstance(table, str | None) and isinstance(query, str | None)):
            raise LazyNBError("table and query must be text.")
        if table is not None and query is not None:
            raise LazyNBError("Give table or query, not both.")

    def __str__(self) -> str:
        if isinstance(self.origin, str | os.PathLike):
            return short_repr(str(os.fspath(self.origin)), 200)
        kind = type(self.origin)
        return f"<{kind.__module__.split('.')[0].lstrip('_')} {kind.__name__}>"


def engine_of(origin: object) -> str | None:
    return next(
        (name for name, module, types in _CONNECTIONS if is_a(origin, module, *types)), None
    )


def with_stable_table(source: Source, known: Collection[str], work: Callable[[Table], T]) -> T:
    """Do `work` on one state of the table, again if its files or guessed types prove unsound."""
    for attempt in range(_ATTEMPTS):
        try:
            with open_table(source, known) as table:
                while True:
                    try:
                        return work(table)
                    except WrongGuessError:
                        continue
                    except LazyNBError:
                        if not table.confirm_types():
                            raise
        except TableChangedError as error:
            if attempt == _ATTEMPTS - 1:
                raise LazyNBError(str(error)) from None
            time.sleep(0.02 * attempt)
    raise AssertionError("unreachable")


@contextmanager
def open_table(source: Source, known: Collection[str]) -> Iterator[Table]:
    """`known` are names that a text file's header is likely to hold."""
    refuse_after_fork()
    origin = source.origin
    if callable(origin) and engine_of(origin) is None:
        origin = origin()
    try:
        with ExitStack() as cleanup:
            table = _open(origin, source, known, cleanup)
            yield table
    except UnicodeError as error:
        raise _undecodable(source, error) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, *_READ_ERRORS) as error:
        if "utf-8" in str(error).lower().replace("utf8", "utf-8"):
            raise _undecodable(source, error) from None
        raise LazyNBError(f"Cannot read {source}: {error_summary(error)}.") from None
    for warning in table.warnings.values():
        warn(warning)


def _undecodable(source: Source, error: BaseException) -> LazyNBError:
    return LazyNBError(
        f"{source} is not {source.text.encoding or 'UTF-8'} text ({error_summary(error)}). Name "
        "its encoding, such as utf-16, cp1252 or gbk, with encoding (--encoding)."
    )


def _open(origin: Any, source: Source, known: Collection[str], cleanup: ExitStack) -> Table:
    selection = source.selection
    table: Table | None = frame_table(origin, selection.where)
    if isinstance(origin, pl.LazyFrame):
        table = _open_plan(origin, source, cleanup)
    if table is not None:
        _refuse_selection(selection)
        return table
    if engine := engine_of(origin):
        return cleanup.enter_context(_opened(engine, "open_connection", origin, selection))
    if not isinstance(origin, str | os.PathLike):
        raise LazyNBError(
            f"A {type(origin).__name__} is not a table. Give a frame, a path, a database "
            "connection or URL, or a function that returns one of these."
        )
    location = str(os.fspath(origin))
    if re.match("postgres(ql)?://", location):
        require("psycopg", "postgres")
        return cleanup.enter_context(_opened("postgres", "open_url", location, selection))
    files = find_files(location)
    if files.format in DATABASES:
        return cleanup.enter_context(_open_database(files, selection))
    if files.format != "excel" or selection.query is not None:
        _refuse_selection(selection)
    check = cleanup.enter_context(_unchanged(files.paths, source))
    table = open_files(files, selection.table, selection.where, source.text, known, cleanup)
    table.check_unchanged = check
    table.files = [files]
    return table


def _engine(name: str) -> Any:
    return import_module(
        f"lazynb.engines.databases.{name}" + ("" if name == "spark" else ".connection")
    )


def _opened(
    engine: str, opener: str, origin: object, selection: Selection
) -> AbstractContextManager[Table]:
    opened: AbstractContextManager[Table] = getattr(_engine(engine), opener)(origin, selection)
    return opened


def _open_database(files: Files, selection: Selection) -> AbstractContextManager[Table]:
    if len(files.paths) > 1:
        raise LazyNBError(f"{short_repr(files.location, 200)} matches several databases. Name one.")
    [path], engine = files.paths, files.format
    if engine == "database":
        engine = "duckdb" if _engine("sqlite").is_not_sqlite(path) else "sqlite"
    return _opened(engine, "open_file", path, selection)


def _open_plan(plan: pl.LazyFrame, source: Source, cleanup: ExitStack) -> Table:
    # Copying a plan that holds a frame takes seconds, so only those that scan are copied.
    steps = plan.explain(optimized=False)
    if " SCAN [" not in steps:
        return LazyTable(plan, source.selection.where, in_memory=True)
    files = scanned_files(plan)
    check = cleanup.enter_context(_unchanged([p for f in files for p in f.paths], source))
    table = LazyTable(rescanned(plan), source.selection.where)
    table.files, table.check_unchanged = files, check
    return table


def _refuse_selection(selection: Selection) -> None:
    if selection.table is not None or selection.query is not None:
        raise LazyNBError("table and query are for databases; this source is a table already.")


@contextmanager
def _unchanged(paths: list[Path], source: Source) -> Iterator[Callable[[], None]]:
    before = fingerprint(paths)

    def check() -> None:
        if fingerprint(paths) != before:
            raise TableChangedError(
                f"{source} changed while it was being read. Try again when its writer is done."
            )

    try:
        yield check
    except (Exception, pl.exceptions.PanicException):
        check()
        raise
    check()
