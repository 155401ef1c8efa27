"""Runs numpy and polars calls, which release the interpreter's lock, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl


def thread_map[T, R](
    function: Callable[[T], R], items: Sequence[T], at_once: bool = True
) -> list[R]:
    """The results in order, computed on as many threads as polars has."""
    if not at_once or len(items) < 2:
        return [function(item) for item in items]
    threads = ThreadPoolExecutor(min(pl.thread_pool_size(), len(items)))
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)
