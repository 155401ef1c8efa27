"""A progress bar for long reads, on a terminal or in a notebook and nowhere else."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import polars as pl

QUIET_SECONDS = 1.5


def with_progress(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same batches, with a count of their rows shown once they take a while."""
    started, rows, show = time.monotonic(), 0, None
    with ExitStack() as cleanup:
        for batch in batches:
            yield batch
            rows += len(batch)
            if show is None and time.monotonic() - started > QUIET_SECONDS:
                show = _display(cleanup)
            if show is not None:
                show(f"lazynb: {rows:,} rows")


def _display(cleanup: ExitStack) -> Callable[[str], object]:
    ipython: Any = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        handle = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)
        cleanup.callback(handle.update, {"text/plain": ""}, raw=True)
        return lambda text: handle.update({"text/html": f"<progress></progress> {text}"}, raw=True)
    if sys.stderr is None or not sys.stderr.isatty():
        return lambda text: None
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = cleanup.enter_context(bar).add_task("", total=None)
    return lambda text: bar.update(task, description=text)
