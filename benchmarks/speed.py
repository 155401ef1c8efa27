"""A fresh answer, beside refitting a peer. Usage: python -m benchmarks.speed [WORD...]"""

import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.databases import (
    NotInstalledError,
    in_clickhouse,
    in_duckdb,
    in_mysql,
    in_postgresql,
    in_spark,
    in_sqlite,
)
from benchmarks.peers import MixedNB
from benchmarks.tables import LEVELS, messages, mixed
from benchmarks.timing import duration, medians, print_header, print_row
from lazynb import NaiveBayes

M = 1_000_000


def one_row(frame, source, pull, **options):
    """The two calls that answer about one full row."""
    row, model = frame.drop("y").row(7, named=True), NaiveBayes(source, "y", **options)
    return lambda: [*model.predict_proba(row).values()], lambda: MixedNB(pull()).of_row(row)


def in_memory(folder, convert=lambda frame: frame, work=one_row, **shape):
    frame = mixed(**shape)
    pandas = frame.to_pandas()
    yield work(frame, convert(frame), lambda: pandas)


def parquet(folder):
    frame, path = mixed(2 * M), folder / "t.parquet"
    frame.write_parquet(path)
    yield one_row(frame, path, lambda: pd.read_parquet(path))


def csv(folder):
    frame, path = mixed(2 * M), folder / "t.csv"
    frame.write_csv(path)
    yield one_row(frame, path, lambda: pd.read_csv(path, engine="pyarrow"))


def in_database(folder, load, rows=M, work=one_row):
    frame = mixed(rows)
    with load(frame, folder) as loaded:
        yield work(frame, loaded.source, loaded.pull, table="t")


def hundred_rows(frame, source, pull, **options):
    rows, model = mixed(100, seed=1).drop("y"), NaiveBayes(source, "y", **options)
    asked = rows.to_pandas()
    return lambda: model.predict_proba(rows), lambda: MixedNB(pull()).of_frame(asked)


def five_folds(frame, source, pull, **options):
    model = NaiveBayes(source, "y", **options)
    return lambda: model.evaluate(5).accuracy, lambda: peers.cross_validated(pull(), 5)


def calibrated(frame, source, pull, **options):
    row = frame.drop("y").row(7, named=True)
    model = NaiveBayes(source, "y", calibrate=True, **options)
    return lambda: [*model.predict_proba(row).values()], lambda: peers.lightgbm(pull(), row)


def batch(folder):
    frame, rows = mixed(2 * M), mixed(2 * M, seed=1).drop("y")
    model, pandas, asked = NaiveBayes(frame, "y"), frame.to_pandas(), rows.to_pandas()
    yield lambda: model.predict_proba(rows), lambda: MixedNB(pandas).of_frame(asked)


def text(folder):
    frame = messages(220_000)
    model = NaiveBayes(frame, "y", kinds={"text": "multinomial"}, prior="empirical")
    texts, labels = frame["text"].to_list(), frame["y"].to_numpy()
    yield (
        lambda: [*model.predict_proba({"text": texts[7]}).values()],
        lambda: peers.of_text(texts, labels, texts[7]),
    )


def snapshot(folder):
    frame = mixed(100_000)
    row, taken, fitted = (
        frame.drop("y").row(7, named=True),
        NaiveBayes(frame, "y").snapshot(),
        MixedNB(frame.to_pandas()),
    )
    yield lambda: [*taken.predict_proba(row).values()], lambda: fitted.of_row(row)


def spark(folder):
    frame = mixed(5 * M)
    with in_spark(frame, folder) as loaded:
        row = frame.drop("y").row(7, named=True)
        yield one_row(frame, loaded.source, None)[0], partial(peers.mllib, loaded.source, row)


def backtest(folder):
    """Ten weeks out of a year."""
    frame, day = mixed(2 * M), np.random.default_rng(1).integers(0, 365, 2 * M)
    dates = np.datetime64("2024-01-01") + day.astype("timedelta64[D]")
    model = NaiveBayes(frame.with_columns(t=dates), "y", time="t")
    pandas, weeks = frame.to_pandas(), (364 - day) // 7
    yield lambda: model.backtest("7d").accuracy, lambda: peers.backtested(pandas, weeks, 10)


def check(ours, theirs, tolerance):
    """Without a tolerance the models differ, and need only share out the same classes."""
    if tolerance is None:
        assert ours.shape == theirs.shape
        np.testing.assert_allclose([ours.sum(), theirs.sum()], 1)
    else:
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)


def memory(rows, **shape):
    return partial(in_memory, rows=rows, **shape)


def database(load, rows=M, work=one_row, **settings):
    return partial(in_database, load=partial(load, **settings), rows=rows, work=work)


# How far the two answers may differ, for the work in which it is more than rounding.
# MLlib smooths over all columns together, and the peer's folds are other ones.
TOLERANCES = {"Spark": 1e-2, "evaluate": 4e-3, "calibrate": None}
NO_INTERACTIONS = partial(calibrated, interactions=False)
# The work, its set-up, the ratio that it must reach, and its goal.
ROWS = [
    ("polars frame, 5M rows", memory(5 * M), 16, 30),
    ("100,000 rows", memory(100_000), 6, 12),
    ("1,000 rows, 12 columns", memory(1000, levels=LEVELS[:6], floats=6), 4, 8),
    ("50,000 rows, 400 columns", memory(50_000, levels=LEVELS * 25, floats=200), 5, 10),
    ("1M rows, 100 classes", memory(M, classes=100), 80, 150),
    (
        "2M rows, 5 columns, one of 500,000 values",
        memory(2 * M, levels=(10, 500_000), floats=3),
        10,
        20,
    ),
    ("in-memory LazyFrame, 2M rows", memory(2 * M, convert=lambda f: f.lazy()), 13, 25),
    ("pandas frame, 2M rows", memory(2 * M, convert=lambda f: f.to_pandas()), 6, 15),
    ("Parquet file, 2M rows", parquet, 6, 15),
    ("CSV file, 2M rows", csv, 2, 5),
    ("2M query rows against 2M rows", batch, 6, 15),
    ("220,000 text messages", text, 10, 20),
    ("snapshot, against a fitted model", snapshot, 5, 20),
    ("5-fold evaluate, 2M rows", memory(2 * M, work=five_folds), 10, 25),
    ("backtest of 10 periods, 2M rows", backtest, 10, 25),
    ("DuckDB table in a file, 2M rows", database(in_duckdb, 2 * M), 10, 20),
    ("DuckDB table in memory, 2M rows", database(in_duckdb, 2 * M, is_stored=False), 5, 10),
    ("PostgreSQL, 1M rows", database(in_postgresql), 3, 6),
    ("PostgreSQL, 100 query rows", database(in_postgresql, work=hundred_rows), 1.8, 4),
    ("PostgreSQL, 5-fold evaluate", database(in_postgresql, work=five_folds), 2, 4),
    ("SQLite connection, 1M rows", database(in_sqlite, by_path=False), 0.7, 2),
    ("SQLite file, 1M rows", database(in_sqlite), 1.3, 2),
    (
        "SQLite file of 300,000 rows, 100 query rows",
        database(in_sqlite, 300_000, hundred_rows),
        1,
        2,
    ),
    (
        "SQLite file of 300,000 rows, 5-fold evaluate",
        database(in_sqlite, 300_000, five_folds),
        1,
        2,
    ),
    ("MySQL, 1M rows", database(in_mysql), 1, 3),
    ("MariaDB, 1M rows", database(in_mysql, name="mariadb"), 1, 3),
    ("ClickHouse, 2M rows", database(in_clickhouse, 2 * M), 5, 15),
    ("Spark local[2], 5M rows", spark, 4, 8),
    ("calibrate, 1M rows", memory(M, work=calibrated), 10, 25),
    ("calibrate, 100,000 rows", memory(100_000, work=calibrated), 2.5, 6),
    ("calibrate, 5,000 rows", memory(5_000, work=calibrated), 1.5, 4),
    ("calibrate with interactions=False, 1M rows", memory(M, work=NO_INTERACTIONS), 30, 60),
    ("calibrate on PostgreSQL, 1M rows", database(in_postgresql, work=calibrated), 3, 8),
]


def main(words):
    print_header("work", "lazynb", "peer", "ratio", "target", "goal")
    for name, prepare, target, goal in ROWS:
        if words and not any(word.lower() in name.lower() for word in words):
            continue
        cells = ["not installed", "", ""]
        tolerance = next((TOLERANCES[word] for word in TOLERANCES if word in name), 1e-9)
        with tempfile.TemporaryDirectory() as folder, suppress(NotInstalledError):
            for calls in prepare(Path(folder)):
                (ours, theirs), answers = medians(*calls)
                check(*map(np.asarray, answers), tolerance)
                verdict = "" if theirs / ours >= target else " (missed)"
                cells = [duration(ours), duration(theirs), f"{theirs / ours:.1f}x{verdict}"]
        print_row(name, *cells, f"{target}x", f"{goal}x")


if __name__ == "__main__":
    main(sys.argv[1:])
