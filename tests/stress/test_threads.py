"""Threads that share models, connections and files get the answers that one thread gets."""

import sqlite3
import threading
from concurrent.futures import Future

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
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


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, rows: len(model.classify(rows)),
        lambda model, rows: len(model.classify(rows, strict=True)),
        lambda model, rows: len(model.drift(rows)),
        lambda model, rows: model.score(rows),
    ],
    ids=["classify", "strict", "drift", "score"],
)
def test_two_connections_may_swap_their_roles(ask):
    first, second = (sqlite3.connect(":memory:", check_same_thread=False) for _ in range(2))
    for connection in (first, second):
        connection.execute("CREATE TABLE t (y TEXT, c TEXT, x REAL)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", TABLE.rows())

    def job(table, rows):
        return lambda: [ask(NaiveBayes(table, "y"), rows) for _ in range(10)]

    expected = [approx(ask(NaiveBayes(TABLE, "y"), TABLE))] * 10
    assert together(job(first, second), job(second, first)) == [expected] * 2


def test_threads_share_a_model_and_its_connection(engine):
    model = engine.model(TABLE, "y")

    def answers():
        with pytest.raises(LazyNBError):
            model.predict({"x": "many"})
        return [
            model.predict_proba(ROW)["a"],
            model.classify(TABLE, reasons=1)["probability"].sum(),
            model.evaluate(3).accuracy,
            model.drift(TABLE[:50])["drift"].sum(),
            model.suspects(3)["x"].sum(),
        ]

    assert together(*[answers] * 3) == [approx(answers())] * 3
