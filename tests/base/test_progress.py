"""The progress bar."""

import sys

import pytest

from lazynb.base import progress
from tests.tables import labelled

TABLE = labelled(A=[1.0, 2.0], B=[8.0, 9.0])


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert len(list(progress.with_progress([TABLE, TABLE]))) == 2
    assert ("8 rows" in capsys.readouterr().err) == is_terminal
