"""A fresh answer, beside refitting a peer. Usage: python -m benchmarks.speed [WORD...]"""

import importlib.util
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.peers import MixedNB
from benchmarks.tables import LEVELS, messages, mixed
from benchmarks.timing import duration, medians, print_header, print_row
from lazynb import NaiveBayes
from tests.backends import local_spark
from tests.postgres_server import Cluster, server_programs

M = 1_000_000


def one_row(frame, source, pull, **options):
    """The two calls that answer about one full row."""
    row, model = frame.drop("y").row(7, named=True), NaiveBayes(source, "y", **options)
    return lambda: [*model.predict_proba(row).values()], lambda: MixedNB(pull()).of_row(row)


def in_memory(folder, convert=lambda frame: frame, **shape):
    frame = mixed(**shape)
    pandas = frame.to_pandas()
    yield one_row(frame, convert(frame), lambda: pandas)


def parquet(folder):
    frame, path = mixed(2 * M), folder / "t.parquet"
    frame.write_parquet(path)
    yield one_row(frame, path, lambda: pd.read_parquet(path))


def csv(folder):
    frame, path = mixed(2 * M), folder / "t.csv"
    frame.write_csv(path)
    yield one_row(frame, path, lambda: pd.read_csv(path, engine="pyarrow"))


def duckdb_table(folder, is_stored):
    """DuckDB compresses a file's text at once, and text in memory only at a CHECKPOINT."""
    frame = mixed(2 * M)
    with duckdb.connect(folder / "t.duckdb" if is_stored else ":memory:") as connection:
        connection.from_arrow(frame.to_arrow()).create("t")
        yield one_row(
            frame, connection, lambda: connection.table("t").to_arrow_table().to_pandas(), table="t"
        )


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


def through_adbc(driver, address, frame, source, afterwards):
    with driver.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("t", frame.to_arrow())
        afterwards(cursor)

        def pull():
            cursor.execute("SELECT * FROM t")
            return cursor.fetch_arrow_table().to_pandas()

        yield one_row(frame, source, pull, table="t")


def postgresql(folder):
    import psycopg
    from adbc_driver_postgresql import dbapi

    if server_programs() is not None:
        with Cluster() as cluster, psycopg.connect(cluster.url, autocommit=True) as connection:
            yield from through_adbc(
                dbapi,
                cluster.url,
                mixed(M),
                connection,
                lambda _: connection.execute("VACUUM ANALYZE t"),
            )


def sqlite(folder, by_path):
    from adbc_driver_sqlite import dbapi

    path = folder / "t.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        yield from through_adbc(
            dbapi, str(path), mixed(M), path if by_path else connection, lambda _: None
        )


def spark(folder):
    if importlib.util.find_spec("pyspark") and shutil.which("java"):
        frame, session = mixed(5 * M), local_spark(folder)
        frame.write_parquet(folder / "t.parquet", row_group_size=250_000)
        table = session.read.parquet(str(folder / "t.parquet"))
        yield (
            one_row(frame, table, None)[0],
            partial(peers.mllib, table, frame.drop("y").row(7, named=True)),
        )
        session.stop()


def evaluate(folder):
    frame = mixed(2 * M)
    model, pandas = NaiveBayes(frame, "y"), frame.to_pandas()
    yield lambda: model.evaluate(5).accuracy, lambda: peers.cross_validated(pandas, 5)


def calibrated(folder, rows, **options):
    frame = mixed(rows)
    row, pandas = frame.drop("y").row(7, named=True), frame.to_pandas()
    model = NaiveBayes(frame, "y", calibrate=True, **options)
    yield lambda: [*model.predict_proba(row).values()], lambda: peers.lightgbm(pandas, row)


def check(ours, theirs, tolerance):
    """Without a tolerance the models differ, and need only share out the same classes."""
    if tolerance is None:
        assert ours.shape == theirs.shape
        np.testing.assert_allclose([ours.sum(), theirs.sum()], 1)
    else:
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)


# The work, its set-up, the ratio that it must reach, its goal, and how far answers may differ.
ROWS = [
    ("polars frame, 5M rows", partial(in_memory, rows=5 * M), 10, 20, 1e-9),
    ("100,000 rows", partial(in_memory, rows=100_000), 4, 10, 1e-9),
    (
        "1,000 rows, 12 columns",
        partial(in_memory, rows=1000, levels=LEVELS[:6], floats=6),
        3,
        8,
        1e-9,
    ),
    (
        "50,000 rows, 400 columns",
        partial(in_memory, rows=50_000, levels=LEVELS * 25, floats=200),
        3,
        8,
        1e-9,
    ),
    ("1M rows, 100 classes", partial(in_memory, rows=M, classes=100), 30, 80, 1e-9),
    (
        "2M rows, 5 columns, one of 500,000 values",
        partial(in_memory, rows=2 * M, levels=(10, 500_000), floats=3),
        6,
        15,
        1e-9,
    ),
    (
        "in-memory LazyFrame, 2M rows",
        partial(in_memory, rows=2 * M, convert=lambda f: f.lazy()),
        8,
        20,
        1e-9,
    ),
    (
        "pandas frame, 2M rows",
        partial(in_memory, rows=2 * M, convert=lambda f: f.to_pandas()),
        5,
        10,
        1e-9,
    ),
    ("Parquet file, 2M rows", parquet, 5, 15, 1e-9),
    ("DuckDB table in a file, 2M rows", partial(duckdb_table, is_stored=True), 7, 15, 1e-9),
    (
        "DuckDB table in memory, uncompressed, 2M rows",
        partial(duckdb_table, is_stored=False),
        7,
        15,
        1e-9,
    ),
    ("2M query rows against 2M rows", batch, 6, 15, 1e-9),
    ("220,000 text messages", text, 8, 20, 1e-9),
    ("snapshot, against a fitted model", snapshot, 5, 20, 1e-9),
    ("PostgreSQL, 1M rows", postgresql, 2, 5, 1e-9),
    ("SQLite connection, 1M rows", partial(sqlite, by_path=False), 1, 2, 1e-9),
    ("SQLite file, 1M rows", partial(sqlite, by_path=True), 1, 2, 1e-9),
    ("Spark local[2], 5M rows", spark, 2, 4, 1e-2),  # MLlib smooths over all columns together
    ("CSV file, 2M rows", csv, 2, 5, 1e-9),
    ("5-fold evaluate, 2M rows", evaluate, 10, 25, 2e-3),  # the folds differ
    ("calibrate against LightGBM, 1M rows", partial(calibrated, rows=M), 10, 25, None),
    ("calibrate against LightGBM, 100,000 rows", partial(calibrated, rows=100_000), 2.5, 6, None),
    ("calibrate against LightGBM, 5,000 rows", partial(calibrated, rows=5_000), 1.5, 4, None),
    (
        "calibrate with interactions=False against LightGBM, 1M rows",
        partial(calibrated, rows=M, interactions=False),
        30,
        60,
        None,
    ),
]


def main(words):
    print_header("work", "lazynb", "peer", "ratio", "target", "goal")
    for name, prepare, target, goal, tolerance in ROWS:
        if words and not any(word.lower() in name.lower() for word in words):
            continue
        cells = ["not installed", "", ""]
        with tempfile.TemporaryDirectory() as folder:
            for calls in prepare(Path(folder)):
                (ours, theirs), answers = medians(*calls)
                check(*map(np.asarray, answers), tolerance)
                verdict = "" if theirs / ours >= target else " (missed)"
                cells = [duration(ours), duration(theirs), f"{theirs / ours:.1f}x{verdict}"]
        print_row(name, *cells, f"{target}x", f"{goal}x")


if __name__ == "__main__":
    main(sys.argv[1:])
