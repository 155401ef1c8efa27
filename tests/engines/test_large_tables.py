"""Large tables take other routes than small ones. Each must give DuckDB's answer."""

import sqlite3
import threading
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.hashing import HashIndex
from lazynb.engines.polars.distinct import DistinctValues

ROWS = 600_000
ROW = {"few": "v1", "many": "v77", "late": "v0", "store_id": 3, "x": 0.4, "far": 1e4 + 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    y = rng.integers(0, 3, ROWS)
    frame = pl.DataFrame(
        {
            "few": (y + rng.integers(0, 3, ROWS)) % 4,
            "many": rng.integers(0, 90_000, ROWS),
            "late": np.where(np.arange(ROWS) % 100_003 == 100_001, np.arange(ROWS), 0),
            "store_id": rng.integers(0, 900, ROWS) // (y + 1),
            "x": rng.normal(y / 2),
            "far": rng.normal(1e4 + y, 2),
            "w": rng.integers(0, 4, ROWS),
            "shop": rng.integers(0, 3, ROWS),
            "y": y,
        }
    ).with_columns(pl.format("v{}", c).alias(c) for c in ("few", "many", "late", "y"))
    gaps = {name: rng.random(ROWS) < 0.05 for name in ("few", "x", "shop", "y")}
    return frame.with_columns(frame[name].set(pl.Series(gap), None) for name, gap in gaps.items())


def in_duckdb(frame, **options):
    connection = duckdb.connect()
    connection.from_arrow(frame.to_arrow()).create("t")
    return NaiveBayes(connection, "y", table="t", **options)


def stored(frame, folder):
    frame.write_parquet(folder / "t.parquet")
    return folder / "t.parquet"


FORMS = {
    "frame": lambda frame, folder: frame,
    "categorical": lambda frame, folder: frame.cast({"few": pl.Categorical, "y": pl.Categorical}),
    "pandas": lambda frame, folder: frame.to_pandas(),
    "arrow": lambda frame, folder: frame.to_arrow(),
    "parquet": stored,
    "scan": lambda frame, folder: pl.scan_parquet(stored(frame, folder)),
}


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"by": "shop"}, {"where": "w > 0"}])
@pytest.mark.parametrize("form", FORMS)
def test_one_row_and_a_batch(table, form, options, tmp_path):
    options, row = options | {"features": list(ROW)}, ROW | {"shop": 1}
    model, wanted = (
        NaiveBayes(FORMS[form](table, tmp_path), "y", **options),
        in_duckdb(table, **options),
    )
    assert model.predict_proba(row) == approx(wanted.predict_proba(row), abs=1e-9)
    rows = table.drop_nulls("y").filter(pl.col("w") > 0).head(12_000)
    found = model.predict_proba(rows)
    assert_frame_equal(found, wanted.predict_proba(rows), abs_tol=1e-9, rel_tol=0)
    assert found.row(5, named=True) == approx(
        model.predict_proba(rows.row(5, named=True)), abs=1e-11
    )


def test_a_scan_that_meets_nan_or_an_id_for_a_target(table, tmp_path):
    path = stored(table.with_columns(pl.col("x").fill_null(np.nan)), tmp_path)
    assert NaiveBayes(path, "y").predict_proba(ROW) == approx(in_duckdb(table).predict_proba(ROW))
    with pytest.raises(LazyNBError, match="more than 10,000 classes"):
        NaiveBayes(path, "many").predict({"x": 1})


def test_bins_hold_the_rows_between_their_edges(table):
    kinds = {"x": "binned", "far": "binned"}
    found = NaiveBayes(table, "y", features=kinds, kinds=kinds).snapshot()
    [edges] = found._estimate.edges["x"]
    counted = found.probabilities().filter(column="x", label="v1")["count"]
    values = table.filter(y="v1")["x"].drop_nulls().to_numpy()
    assert counted.to_list() == np.bincount(edges.searchsorted(values, "right")).tolist()
    assert np.ptp(np.diff(np.searchsorted(np.sort(table["x"].drop_nulls()), edges))) < 3_000


def test_evaluate_deals_equal_rows_evenly_and_repeats_itself(table):
    model = NaiveBayes(table, "y", features=["few"])
    found, exact = model.evaluate(), in_duckdb(table, features=["few"]).evaluate()
    assert (found.rows, found.accuracy) == (exact.rows, approx(exact.accuracy, abs=1e-3))
    assert found.log_loss == approx(exact.log_loss, abs=1e-5)
    assert_frame_equal(found.confusion, model.evaluate().confusion)


def test_a_batch_with_extreme_values_scores_as_single_rows_do():
    table = pl.DataFrame({"x": [1.0, 2, 5, 7], "flat": 3.0, "y": [*"aabb"]})
    taken = NaiveBayes(table, "y").snapshot()
    for odd in (None, 1e9, -1e200):
        rows = pl.DataFrame({"x": [odd, *np.linspace(0, 9, 2_000)], "flat": 4.0})
        with pytest.warns() if odd == -1e200 else np.errstate():
            found = taken.predict_joint_log_proba(rows)
            singly = [taken.predict_joint_log_proba(row) for row in rows[:20].to_dicts()]
        assert found[:20].to_dicts() == [approx(row, rel=1e-12) for row in singly]


@pytest.mark.parametrize("values", [3, 9_000, 400_000])
def test_hash_tables_find_and_count(values):
    codes = np.random.default_rng(0).integers(0, values, ROWS)
    texts, known = pl.Series(codes).cast(pl.String), min(values - 1, 8_000)
    found = HashIndex(pl.Series(np.arange(known)).cast(pl.String)).find(texts)
    assert (found == np.where(codes < known, codes, -1)).all()
    held = DistinctValues()
    for batch in (texts[:10], texts.extend_constant(None, 1), texts[:0]):
        held.add(batch)
    assert held.count() == len(set(codes.tolist()))


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_large_sqlite_file_is_read_in_one_state(tmp_path, journal, statements):
    path, row = tmp_path / "t.sqlite", {"c": "u"}
    rows = [("uv"[i % 5 == 0], "ab"[i % 2], "padding" * 700) for i in range(1_000)]
    with closing(sqlite3.connect(path, check_same_thread=False)) as writer:
        writer.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (c, y, note)")
        with writer:
            writer.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        model = NaiveBayes(path, "y")
        assert model.predict_proba(row) == approx({"a": 0.5, "b": 0.5})
        assert pl.thread_pool_size() == 1 or "connections" in statements()[-1]
        done = threading.Event()

        def write():
            # The classes stay alike, so any mix of two states would favour one.
            while not done.wait(0.002):
                with writer:
                    writer.execute("INSERT INTO t VALUES ('u', 'a', ''), ('u', 'b', '')")

        thread = threading.Thread(target=write)
        thread.start()
        try:
            found = [model.predict_proba(row)["a"] for _ in range(60)]
        finally:
            done.set()
            thread.join()
    assert found == approx([0.5] * 60, abs=1e-12)


def test_sqlite_columns_that_share_a_sort_are_counted_as_they_are_apart(tmp_path, statements):
    rng, path = np.random.default_rng(0), tmp_path / "t.sqlite"
    sizes = {"a": 5, "b": 8, "c": 40, "d": 50, "wide": 700, "y": 3}
    frame = pl.DataFrame({name: rng.integers(0, n, 1_000).astype(str) for name, n in sizes.items()})
    frame = frame.with_columns(pl.col("a").replace("0", None))
    with closing(sqlite3.connect(path)) as writer, writer:
        writer.execute(f"CREATE TABLE t ({', '.join(sizes)}, note DEFAULT '{'padding' * 700}')")
        writer.executemany("INSERT INTO t (a, b, c, d, wide, y) VALUES (?,?,?,?,?,?)", frame.rows())
    options = {"features": [*sizes][:-1], "kinds": {"wide": "categorical"}}
    found = NaiveBayes(path, "y", **options).predict_proba(frame[:30])
    assert "lazynb_pack_1" in statements()[-1]
    assert_frame_equal(found, NaiveBayes(frame, "y", **options).predict_proba(frame[:30]))
