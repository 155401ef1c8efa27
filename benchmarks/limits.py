"""How time and memory grow. Usage: python -m benchmarks.limits [times | memory | ...]"""

import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.databases import NotInstalledError, in_postgresql
from benchmarks.tables import mixed
from benchmarks.timing import duration, medians, print_header, print_row
from lazynb import NaiveBayes

LAZYNB = [sys.executable, "-m", "lazynb"]
# A child's peak starts from its parent's size, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def compare(name, limit, first, second):
    (one, other), _ = medians(first, second)
    print_row(name, f"{duration(one)} / {duration(other)} = {one / other:.2f}", limit)


def times():
    frame = mixed(5_000_000)
    row = frame.drop("y").row(7, named=True)
    large, small = NaiveBayes(frame, "y"), NaiveBayes(frame[:500_000], "y")
    two = {name: row[name] for name in ("c4", "x4")}
    compare(
        "2 of 16 columns against all, 5M rows",
        0.25,
        lambda: large.predict(two),
        lambda: large.predict(row),
    )
    compare("5M rows against 500,000", 12, lambda: large.predict(row), lambda: small.predict(row))
    rows = mixed(200_000, seed=1).drop("y")
    for name, model in (("500,000 rows", small), ("a snapshot", small.snapshot())):
        plain = partial(model.classify, rows)
        title = f"`classify` of 200,000 rows with `reasons=3` against without, from {name}"
        compare(title, 4, partial(plain, reasons=3), plain)


def postgresql():
    """The model is that of a table of 1M rows, and `into` classifies that same table."""
    with (
        tempfile.TemporaryDirectory() as folder,
        in_postgresql(mixed(1_000_000), Path(folder)) as t,
    ):
        db, model = t.source, NaiveBayes(t.source, "y", table="t")

        def into():
            db.execute("DROP TABLE IF EXISTS scored")
            model.classify(db, table="t", into="scored")

        def copy():
            db.execute("DROP TABLE IF EXISTS copied; CREATE TABLE copied (LIKE scored)")
            with db.cursor().copy("COPY copied FROM STDIN (FORMAT csv)") as rows:
                rows.write(finished)

        into()
        with db.cursor().copy("COPY scored TO STDOUT (FORMAT csv)") as rows:
            finished = b"".join(rows)
        compare("PostgreSQL: `into` of 1M rows against `COPY` of the finished rows", 3, into, copy)

        db.execute("CREATE TABLE asked AS SELECT * FROM t LIMIT 1000; ANALYZE asked")
        db.execute(f"CREATE VIEW answered AS {model.sql('asked')}")
        compare(
            "PostgreSQL: a view of 1,000 rows against `classify` of them",
            2,
            lambda: db.execute("SELECT * FROM answered").fetchall(),
            lambda: model.classify(db, table="asked"),
        )


def commands():
    penguins = ["examples/penguins.csv", "--target", "species"]
    for arguments, limit in (
        (["--help"], "0.3 s"),
        (["predict", *penguins, "island=Dream", "body_mass_g=3500"], ""),
        (["evaluate", *penguins], ""),
    ):
        run = partial(subprocess.run, [*LAZYNB, *arguments], capture_output=True, check=True)
        [seconds], _ = medians(run, seconds=2)
        print_row(f"`lazynb {' '.join(arguments[:2])}`", duration(seconds), limit)


def peak_mib(command, path, *flags):
    job = [*LAZYNB, command, path, "--target", "y", *flags]
    peak = int(
        subprocess.run(
            [sys.executable, "-c", MEASURE, *job], capture_output=True, check=True
        ).stdout.split()[-1]
    )
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    """Of classifying a file against itself, so that both the table and the rows are large."""
    million = mixed(1_000_000).with_columns(pl.col(pl.Float64).round(3)).lazy()
    for suffix in ("parquet", "csv"):
        peaks = []
        for millions in (3, 30):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"t.{suffix}"
                getattr(pl.concat([million] * millions), f"sink_{suffix}")(path)
                peaks.append(peak_mib("classify", path, "-i", path, "-o", path.with_stem("out")))
        found = f"{peaks[1]:.0f} MiB / {peaks[0]:.0f} MiB = {peaks[1] / peaks[0]:.2f}"
        print_row(f"peak memory of `classify`, 30M rows against 3M, {suffix}", found, "1 GiB, 1.5")


def memory_of_judging():
    rng, peaks = np.random.default_rng(0), {}
    days = np.datetime64("2024-01-01") + rng.integers(0, 365, 1_000_000).astype("timedelta64[D]")
    million = mixed(1_000_000).with_columns(t=days).lazy()
    for millions in (2, 20):
        with tempfile.TemporaryDirectory() as folder:
            path, out = Path(folder) / "t.parquet", Path(folder) / "out.parquet"
            pl.concat([million] * millions).sink_parquet(path)
            jobs = {
                "evaluate": [],
                "evaluate --test": [path],
                "backtest": ["--time", "t", "--every", "30d"],
                "suspects": [],
                "cross-classify": ["-o", out],
                "classify --strict": ["--reasons", "3", "-i", path, "-o", out],
            }
            for name, flags in jobs.items():
                command, *own = name.split()
                peaks.setdefault(name, []).append(peak_mib(command, path, *own, *flags))
    for name, (small, large) in peaks.items():
        found = f"{large:.0f} MiB / {small:.0f} MiB = {large / small:.2f}"
        print_row(f"peak memory of `{name}`, 20M rows against 2M, parquet", found, 1.5)


if __name__ == "__main__":
    print_header("check", "measured", "limit")
    for check in (times, postgresql, commands, memory, memory_of_judging):
        if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with suppress(NotInstalledError):
                check()
