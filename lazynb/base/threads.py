"""Runs numpy and polars calls, which release the interpreter's lock, side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import polars as pl


def thread_map[T, R](
    function: Callable[[T], R], items: Sequence[T], at_once: bool = True
) -> list[R]:
    """The results in order, computed on as many threads as polars has. The first failure raises."""
    others = min(pl.thread_pool_size(), len(items)) - 1 if at_once else 0
    if others < 1:
        return [function(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}
    failures: dict[int, Exception] = {}

    def work() -> None:
        with suppress(IndexError):  # none is left
            while True:
                at, item = waiting.popleft()
                try:
                    results[at] = function(item)
                except Exception as error:
                    failures[at] = error
                    waiting.clear()

    # This thread works too. New ones take milliseconds to spread over the processors.
    with ThreadPoolExecutor(others) as threads:
        helpers = [threads.submit(work) for _ in range(others)]
        try:
            work()
        finally:
            waiting.clear()
    for helper in helpers:
        helper.result()
    if failures:
        raise failures[min(failures)]
    return [results[at] for at in range(len(items))]
