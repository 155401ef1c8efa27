"""Lets Ctrl-C stop a statement on a server, through a driver that waits for it and cannot."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

_PATIENCE = 0.5  # seconds


def cancellable[T](work: Callable[[], T], cancel: Callable[[], object]) -> T:
    """Does the work on another thread. If this one is interrupted, cancels it and lets it end.

    A driver that is interrupted itself leaves the statement running, and its connection unusable.
    """
    with ThreadPoolExecutor(1, "lazynb") as thread:
        result = thread.submit(work)
        try:
            while not result.done():
                wait([result], _PATIENCE)  # without a limit, Windows would not deliver Ctrl-C
        finally:
            # A statement that had not yet reached the server is not stopped by the first request.
            while not result.done():
                cancel()
                wait([result], _PATIENCE)
    return result.result()
