"""The command line. It imports the library only once a command runs, so that help is instant."""

import errno
import os
import signal
import sys
import warnings
from typing import Any, NoReturn, TextIO

from lazynb.cli.commands import app
from lazynb.errors import LazyNBError, LazyNBWarning, error_summary, escape_controls, redacted

_BROKEN_PIPE_STATUS = 141  # as a shell reports SIGPIPE


class _Messages:
    """Standard error without passwords, which usage errors and logs would echo."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(redacted(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {escape_controls(str(message))}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("Warning", message)


def _prepare_streams() -> None:
    # Python drops what is printed to a closed stream. Losing results has to be an error.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    sys.stderr = _Messages(sys.stderr)


def _fail(error: LazyNBError | OSError) -> NoReturn:
    if isinstance(cause := error.__cause__ or error, OSError):
        # What standard output could not take would be tried again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if os.strerror(errno.EPIPE) in str(cause):  # polars' errors have no errno
            sys.exit(_BROKEN_PIPE_STATUS)
    if isinstance(error, OSError):
        name = error.filename or "standard output"
        _say("Error", f"Cannot write {name}: {error.strerror or error_summary(error)}.")
    else:
        _say("Error", error)
    sys.exit(1)


def main() -> None:
    """Run a command, and turn its errors and warnings into messages."""
    # Exiting, rather than dying, removes scratch files and cancels running queries.
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    _prepare_streams()
    warnings.simplefilter("always", LazyNBWarning)
    warnings.showwarning = _show_warning
    try:
        try:
            app(prog_name="lazynb")
        except SystemExit:
            sys.stdout.flush()
            raise
    except (LazyNBError, OSError) as error:
        _fail(error)
