"""Many calls leave nothing behind, and a half-written file never gives an answer."""

import gc
import gzip
import threading
from pathlib import Path

import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from tests import backends

TABLE = pl.DataFrame({"y": ["a", "b"] * 200, "c": [*"uvwv"] * 100, "x": range(1_000, 1_400)})
WRITERS = {
    "parquet": TABLE.write_parquet,
    "arrow": TABLE.write_ipc,
    "xlsx": TABLE.write_excel,
    "jsonl": TABLE.write_ndjson,
    "csv": TABLE.write_csv,
    "csv.gz": lambda path: path.write_bytes(gzip.compress(TABLE.write_csv().encode())),
}


def held():
    gc.collect()
    return len(list(Path("/dev/fd").iterdir())), threading.active_count(), len(gc.get_objects())


@pytest.mark.parametrize("source", ["frame", "parquet", "csv.gz", "sqlite", "duckdb", "url"])
def test_many_calls_leave_nothing_behind(source, tmp_path, request):
    origin, options = tmp_path / f"t.{source}", {}
    if source in WRITERS:
        WRITERS[source](origin)
    elif source == "frame":
        origin = TABLE
    elif source == "url":
        database = request.getfixturevalue("postgresql_engine")
        origin, options = database.url, {"table": database.load(TABLE)}
    else:
        database = (backends.SQLite if source == "sqlite" else backends.DuckDB)(origin)
        database.load(TABLE)
        database.connection.close()
    model = NaiveBayes(origin, "y", **options)

    def ask(times):
        for number in range(times):
            model.predict({"c": "u", "x": number})
            with pytest.raises(LazyNBError):
                model.predict({"x": "many"})
        return held()

    before, after = ask(5), ask(20)
    assert after[0] <= before[0] and after[1] <= before[1] and after[2] < before[2] + 20


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_half_written_file_is_an_error(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    WRITERS[suffix](path)
    whole = path.read_bytes()
    cut = whole.index(b"\n", len(whole) // 2) + 3 if suffix == "csv" else len(whole) // 2 + 5
    model = NaiveBayes(path, "y")
    path.write_bytes(whole[:cut])
    with pytest.raises(LazyNBError, match=r"t\.\w+"):
        model.predict({"c": "u"})
    path.write_bytes(whole)
    assert model.predict({"c": "u"}) == "a"
