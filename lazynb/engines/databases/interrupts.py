"""Lets Ctrl-C stop a statement that runs inside this process.

SQLite never looks for signals. DuckDB does, but then waits for its workers, which run on.
"""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def _stops(number: int) -> bool:
    return number == signal.SIGINT or signal.getsignal(number) is signal.default_int_handler


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """Calls `interrupt`, from another thread, on Ctrl-C or any signal that is handled like it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())

    def watch() -> None:
        while signals := reader.recv(64):
            if any(map(_stops, signals)):
                interrupt()
            if previous != -1:
                with suppress(OSError), socket.socket(fileno=socket.dup(previous)) as earlier:
                    earlier.send(signals)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        writer.close()
        watcher.join()
        reader.close()
