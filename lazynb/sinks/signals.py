"""Lets a writer tidy up when a signal that the program does not handle is about to end it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def on_stop(handle: Callable[[int], None]) -> Iterator[None]:
    """`handle` gets the signal's number, and has to see that it is raised again."""

    def handler(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        handle(number)

    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _STOP_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
