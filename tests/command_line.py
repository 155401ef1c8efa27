"""Runs the command line, in the test's own process or in another."""

import contextlib
import logging
import signal
import subprocess
import sys
import tempfile
import warnings

import pytest

from lazynb.cli import main


def in_another_process(arguments, **options):
    command = [sys.executable, "-m", "lazynb", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def in_this_process(arguments, input="", cwd="."):
    """The same result as from `in_another_process`, without the cost of importing the engines."""
    with contextlib.ExitStack() as stack:
        streams = {
            name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
            for name in ("stdin", "stdout", "stderr")
        }
        streams["stdin"].write(input)
        streams["stdin"].seek(0)
        with _process_state() as patch, contextlib.chdir(cwd):
            for name, value in {"argv": ["lazynb", *arguments], **streams}.items():
                patch.setattr(sys, name, value)
            try:
                main()
                status = 0
            except SystemExit as stop:
                status = stop.code or 0
        for stream in streams.values():
            stream.seek(0)
        printed = streams["stdout"].read(), streams["stderr"].read()
    return subprocess.CompletedProcess(arguments, status, *printed)


@contextlib.contextmanager
def _process_state():
    """Undoes what a program may set for good: signal handlers, logging and warning filters."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    log = logging.getLogger("lazynb")
    level = log.level
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(log, "handlers", [])
        try:
            yield patch
        finally:
            log.setLevel(level)
            for number, handler in handlers.items():
                signal.signal(number, handler)
