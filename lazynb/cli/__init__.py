"""The command line. It imports the library only once a command runs, so that help is instant."""

import os
import signal
import sys
import warnings
from typing import Any

from lazynb.cli.commands import app
from lazynb.errors import LazyNBError, LazyNBWarning, inert


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {inert(str(message))}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("Warning", message)


def main() -> None:
    # Exiting, rather than dying, removes half-written files and cancels running queries.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    warnings.simplefilter("always", LazyNBWarning)
    warnings.showwarning = _show_warning
    try:
        app(prog_name="lazynb")
    except LazyNBError as error:
        _say("Error", error)
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
