"""Runs a task on one state of a table, and again if what it read proves unsound."""

import time
from collections.abc import Callable, Collection
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from lazynb.base.options import Options
from lazynb.engines.table import Table, TableChangedError, WrongGuessError
from lazynb.errors import LazyNBError
from lazynb.sources.opening import Source, open_table
from lazynb.sources.rows import Rows, of_batch

P = ParamSpec("P")
T = TypeVar("T")
_PAUSES = (0, 0, 0.02, 0.04, 0.06)  # in seconds, before each attempt


def with_stable_table(
    task: Callable[Concatenate[Table, Options, P], T],
) -> Callable[Concatenate[Source, Options, P], T]:
    """Turns a task on an open table into one on a source, which it opens for that call alone."""

    @wraps(task)
    def run(source: Source, options: Options, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        known = [options.target]
        return _retried(source, known, lambda table: task(table, options, *arguments, **keywords))

    return run


def load_rows(rows: Rows | Source, known: Collection[str]) -> Rows:
    """The rows in memory. The `known` names of the training table locate a file's header."""
    if isinstance(rows, Rows):
        return rows
    return _retried(rows, known, lambda table: of_batch(table.load(), table))


def _retried(source: Source, known: Collection[str], work: Callable[[Table], T]) -> T:
    for pause in _PAUSES:
        if pause:
            time.sleep(pause)
        try:
            with open_table(source, known) as table:
                return _with_true_types(table, work)
        except TableChangedError as error:
            cause = str(error)
    raise LazyNBError(cause)


def _with_true_types(table: Table, work: Callable[[Table], T]) -> T:
    while True:
        try:
            return work(table)
        except WrongGuessError:
            continue
        except LazyNBError:
            # The question may have failed only against a wrongly guessed type.
            if not table.confirm_types():
                raise
