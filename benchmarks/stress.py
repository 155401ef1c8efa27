"""Larger tables under a cap on memory, and many calls, on Linux.

Usage: python -m benchmarks.stress [tenfold | calls]
"""

import multiprocessing
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.databases import ENGINES, NotInstalledError
from benchmarks.tables import LEVELS, mixed
from benchmarks.timing import print_header, print_row
from lazynb import LazyNBError, NaiveBayes

CAP_MIB = 2_048
CALLS = 10_000
# Each is one size of a table, as the arguments of `written`, and ten times that size.
GROWTH = {
    "rows: 500,000 to 5M": ({"rows": 500_000}, {"rows": 5_000_000}),
    "columns: 160 to 1,600": tuple(
        {"rows": 20_000, "levels": LEVELS * n, "floats": 8 * n} for n in (10, 100)
    ),
    "classes: 100 to 1,000": ({"classes": 100}, {"classes": 1_000}),
    "files: 200 to 2,000": ({"rows": 20_000, "files": 200}, {"files": 2_000}),
}


def status(name):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def written(folder, rows=200_000, files=1, **shape):
    """Fills a folder with Parquet files, and gives one of their rows."""
    frame = mixed(rows, **shape)
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(rows // files)):
        part.write_parquet(folder / f"{number}.parquet")
    return frame.drop("y").row(7, named=True)


def jobs(folder, row):
    model, out = NaiveBayes(folder, "y"), folder.with_name("out.parquet")
    return {
        "predict": partial(model.predict, row),
        "calibrate": partial(NaiveBayes(folder, "y", calibrate=True).predict, row),
        "strict classify with reasons": partial(
            model.classify, folder, to=out, reasons=3, strict=True
        ),
        "importance": model.importance,
        "snapshot": model.snapshot,
        "evaluate": model.evaluate,
        "suspects": model.suspects,
    }


def enforce_cap():
    """A resource limit would also count the addresses that allocators reserve and never use."""
    while status("VmHWM") < CAP_MIB * 1024:
        time.sleep(0.05)
    os._exit(1)


def capped(folder, row, name):
    """A job's seconds and peak MiB, in a process of its own."""
    threading.Thread(target=enforce_cap, daemon=True).start()
    job, started = jobs(folder, row)[name], time.perf_counter()
    job()
    return f"{time.perf_counter() - started:.2f} s, {status('VmHWM') / 1024:,.0f} MiB"


def measured(folder, row, name):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(capped, folder, row, name).result()
        except BrokenProcessPool:
            return "over the cap"


def tenfold():
    print_header("ten times the", "job", "smaller", "larger")
    for title, shapes in GROWTH.items():
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch) / size for size in ("small", "large")]
            rows = [written(folder, **shape) for folder, shape in zip(folders, shapes, strict=True)]
            for name in jobs(folders[0], rows[0]):
                print_row(title, name, *map(measured, folders, rows, [name] * 2, strict=True))


def held():
    return status("VmRSS") / 1024, len([*Path("/proc/self/fd").iterdir()]), status("Threads")


def calls():
    """Of a small table. One call in five fails, and the first thousand are not counted."""
    print_header("engine", "calls", "more MiB", "more open files", "more threads")
    frame = mixed(200, (2, 5), 2)
    row = frame.drop("y").row(7, named=True)
    for engine in [name for name in ENGINES if name != "Spark"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            suppress(NotInstalledError),
            ENGINES[engine](frame, Path(folder)) as loaded,
        ):
            model = NaiveBayes(loaded.source, "y", table=None if engine == "polars" else "t")
            mix = [partial(model.predict, row)] * 12 + [partial(model.predict, {"x0": "?!"})] * 4
            mix += [partial(model.classify, frame, reasons=1), partial(model.drift, frame)]
            mix += [partial(model.evaluate, 2), model.snapshot]
            for number, call in enumerate(islice(cycle(mix), 1_000 + CALLS)):
                if number == 1_000:
                    before = held()
                with suppress(LazyNBError):
                    call()
            more = (f"{now - then:.0f}" for now, then in zip(held(), before, strict=True))
            print_row(engine, f"{CALLS:,}", *more)


if __name__ == "__main__":
    for check in (tenfold, calls):
        if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
            check()
