"""Threads that share models, connections and files get the answers that one thread gets."""

import threading
from concurrent.futures import Future

import numpy as np
import polars as pl
from pytest import approx

from lazynb import NaiveBayes
from tests import backends

_rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {"y": _rng.choice([*"ab"], 120), "c": _rng.choice([*"uvw"], 120), "x": _rng.normal(size=120)}
)
ROW = {"c": "u", "x": 0.5}


def together(*jobs):
    """Each job's result. The threads are daemons, so that a deadlock fails the test and no more."""
    results, start = [Future() for _ in jobs], threading.Barrier(len(jobs))

    def run(job, result):
        start.wait()
        try:
            result.set_result(job())
        except BaseException as error:
            result.set_exception(error)

    for pair in zip(jobs, results, strict=True):
        threading.Thread(target=run, args=pair, daemon=True).start()
    return [result.result(timeout=120) for result in results]


def test_a_duckdb_file_is_written_while_other_threads_read_it(tmp_path):
    database = backends.DuckDB(path := tmp_path / "t.duckdb")
    name = database.load(TABLE)
    database.connection.close()
    model = NaiveBayes(path, "y", table=name)
    expected, done = model.predict_proba(ROW), threading.Event()

    def read():
        while not done.is_set():
            assert model.predict_proba(ROW) == approx(expected)
            assert len(model.classify(path, table=name)) == len(TABLE)

    def write():
        try:
            return [model.classify(TABLE, into=f"out{number}") for number in range(4)]
        finally:
            done.set()

    assert together(read, read, write)[-1] == [len(TABLE)] * 4
