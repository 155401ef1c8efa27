"""Opens whatever the user gave as a table, for the length of one call."""

import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate

import polars as pl
from polars.exceptions import PanicException, PolarsError

from lazynb.base.forks import refuse_after_fork
from lazynb.base.notices import warn
from lazynb.base.options import Options
from lazynb.base.paths import Files, find_files, path_repr
from lazynb.base.remote.bucket import at_once
from lazynb.base.remote.files import RemoteFiles, find_remote_files
from lazynb.base.remote.path import is_remote, remote_path
from lazynb.base.remote.settings import checked_options
from lazynb.engines.databases.opening import engine_of, open_database
from lazynb.engines.files import change_check, checked_at_exit, fingerprint
from lazynb.engines.polars.table import LazyTable, rescanned
from lazynb.engines.sql.table import Selection
from lazynb.engines.table import Table, TableChangedError, WrongGuessError
from lazynb.errors import LazyNBError, error_summary, redact_chain
from lazynb.sources.files import date_partitions, open_files
from lazynb.sources.frames import frame_table
from lazynb.sources.rows import Rows, of_batch
from lazynb.sources.scans import scanned_files
from lazynb.sources.text.options import TextOptions

_PAUSES = (0, 0, 0.02, 0.04, 0.06)  # in seconds, before each attempt
_NOT_A_DATABASE = "table and query are for databases; this source is a table already."
_READ_ERRORS = (PolarsError, PanicException, OSError, EOFError, UnicodeError, zlib.error)
_two_connections = threading.RLock()


@dataclass(frozen=True)
class Source:
    """What the user gave as a table, with which of its rows to read and how."""

    origin: Any = field(repr=False)
    selection: Selection = field(default_factory=Selection)
    text: TextOptions = field(default_factory=TextOptions)
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        table, query = self.selection.table, self.selection.query
        if not (isinstance(table, str | None) and isinstance(query, str | None)):
            raise LazyNBError("table and query must be text.")
        if table is not None and query is not None:
            raise LazyNBError("Give table or query, not both.")

    def __str__(self) -> str:
        if isinstance(self.origin, str | os.PathLike):
            return path_repr(str(os.fspath(self.origin)))
        kind = type(self.origin)
        return f"<{kind.__module__.split('.')[0].lstrip('_')} {kind.__name__}>"


@dataclass(frozen=True)
class _Call:
    source: Source
    known: Collection[str]
    cleanup: ExitStack


@dataclass(frozen=True)
class _SourceKind:
    recognises: Callable[[Any], object]
    open: Callable[[Any, _Call], Table]


def with_stable_table[**P, T](
    task: Callable[Concatenate[Table, Options, P], T],
) -> Callable[Concatenate[Source, Options, P], T]:
    """Turns a task on an open table into one on a source, which it opens for that call alone."""

    @wraps(task)
    def run(source: Source, options: Options, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        known = [options.target]
        return _retried(source, known, lambda table: task(table, options, *arguments, **keywords))

    return run


def two_connections(source: Source, rows: Rows | Source) -> AbstractContextManager[object]:
    """To hold while the rows are opened beside the table.

    Two threads that each had one connection and wanted the other's would wait for ever.
    """

    def may_be_borrowed(origin: object) -> bool:
        return not isinstance(origin, str) and (callable(origin) or engine_of(origin) is not None)

    if not isinstance(rows, Source) or rows.origin is source.origin:
        return nullcontext()
    are_two = may_be_borrowed(rows.origin) and may_be_borrowed(source.origin)
    return _two_connections if are_two else nullcontext()


def load_rows(rows: Rows | Source, known: Collection[str]) -> Rows:
    """The rows in memory. The `known` names of the training table locate a file's header."""
    if isinstance(rows, Rows):
        return rows
    return _retried(rows, known, lambda table: of_batch(table.load(), table))


def _retried[T](source: Source, known: Collection[str], work: Callable[[Table], T]) -> T:
    for pause in _PAUSES:
        if pause:
            time.sleep(pause)
        try:
            with open_table(source, known) as table:
                return _with_true_types(table, work)
        except TableChangedError as error:
            cause = str(error)
    raise LazyNBError(cause)


def _with_true_types[T](table: Table, work: Callable[[Table], T]) -> T:
    while True:
        try:
            return work(table)
        except WrongGuessError:
            continue
        except LazyNBError:
            # The question may have failed only against a wrongly guessed type.
            if not table.confirm_types():
                raise


@contextmanager
def open_table(source: Source, known: Collection[str]) -> Iterator[Table]:
    """`known` are names that a text file's header is likely to hold."""
    refuse_after_fork()
    origin = _located(source)
    kind = next(kind for kind in _KINDS if kind.recognises(origin))
    with _read_errors(source), ExitStack() as cleanup:
        table = kind.open(origin, _Call(source, known, cleanup))
        yield table
    for warning in table.warnings.values():
        warn(warning)


def database_of(source: Source) -> Any:
    """The connection, URL or file of a source that is a database, and else None."""
    refuse_after_fork()
    origin = _located(source)
    return origin if engine_of(origin) else None


def _located(source: Source) -> Any:
    """What a function returns, and the files at a path."""
    origin = source.origin
    if callable(origin) and engine_of(origin) is None:
        origin = origin()
    if not isinstance(origin, str | os.PathLike):
        return origin
    location = str(os.fspath(origin))
    with _read_errors(source):
        return location if engine_of(location) else _files(location, source)


@contextmanager
def _read_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        redact_chain(error)
        if isinstance(error, UnicodeError) or re.search("utf-?8", str(error).lower()):
            raise LazyNBError(
                f"{source} is not {source.text.encoding or 'UTF-8'} text ({error_summary(error)}). "
                "Name its encoding, such as utf-16, cp1252 or gbk, with encoding (--encoding)."
            ) from None
        raise LazyNBError(f"Cannot read {source}: {error_summary(error)}.") from None


def _files(location: str, source: Source) -> Files:
    options = checked_options(source.storage_options)
    if is_remote(location):
        return find_remote_files(remote_path(location, options))
    return find_files(location)


def _open_files(files: Files, call: _Call) -> Table:
    selection, text = call.source.selection, call.source.text
    if files.format != "excel" or selection.query is not None:
        selection.refuse_table(_NOT_A_DATABASE)
    check = _watch([files], call)
    table = open_files(files, selection.table, selection.where, text, call.known, call.cleanup)
    table.files, table.check_unchanged = [files], check
    table.date_partitions = date_partitions(files)
    return table


def _open_plan(plan: pl.LazyFrame, call: _Call) -> Table:
    selection = call.source.selection
    # Serializing a plan that holds a frame takes seconds, so only those that scan are copied,
    # and the printed plan is the one cheap way to tell them.
    if " SCAN [" in plan.explain(optimized=False):
        scanned = scanned_files(plan)
        check = _watch(scanned, call)
        table = LazyTable(rescanned(plan), selection.where)
        table.files, table.check_unchanged = scanned, check
    else:
        table = LazyTable(plan, selection.where, in_memory=True)
    selection.refuse_table(_NOT_A_DATABASE)
    return table


def _open_frame(frame: Any, call: _Call) -> Table:
    if (table := frame_table(frame, call.source.selection.where)) is None:
        raise LazyNBError(
            f"A {type(frame).__name__} is not a table. Give a frame, a path, a database "
            "connection or URL, or a function that returns one of these."
        )
    call.source.selection.refuse_table(_NOT_A_DATABASE)
    return table


def _watch(watched: list[Files], call: _Call) -> Callable[[], None]:
    complaint = f"{call.source} changed while it was being read. Try again when its writer is done."
    paths = [path for files in watched for path in files.paths]
    remote = [files for files in watched if isinstance(files, RemoteFiles)]
    check_local = change_check(lambda: [fingerprint(path) for path in paths], complaint)

    def check() -> None:
        check_local()
        if remote and any(at_once(RemoteFiles.have_changed, remote)):
            raise TableChangedError(complaint)

    call.cleanup.enter_context(checked_at_exit(check))
    return check


# The first that recognises a source opens it.
_KINDS = [
    _SourceKind(engine_of, lambda origin, c: open_database(origin, c.source.selection, c.cleanup)),
    _SourceKind(lambda origin: isinstance(origin, Files), _open_files),
    _SourceKind(lambda origin: isinstance(origin, pl.LazyFrame), _open_plan),
    _SourceKind(lambda origin: True, _open_frame),
]
