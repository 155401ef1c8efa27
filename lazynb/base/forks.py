"""Fails at once in a forked process, where polars would wait for ever for its parent's threads."""

import os
import re
from contextlib import suppress
from pathlib import Path

from lazynb.errors import LazyNBError

_had_threads = _lost_threads = False


def refuse_after_fork() -> None:
    """Raise if this process was forked from one in which polars had begun to work."""
    if _lost_threads:
        raise LazyNBError(
            "This process was forked from one that had used polars, which hangs after a fork. "
            'Start workers with the spawn method, as in multiprocessing.get_context("spawn")'
            ".Pool(), or use threads."
        )


def _before_fork() -> None:
    # polars starts its workers on first use, by anyone, and until then a fork is harmless.
    global _had_threads
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            _had_threads |= bool(re.match(rb"polars-\d|async-executor", name.read_bytes()))


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _had_threads


if os.name == "posix":
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
