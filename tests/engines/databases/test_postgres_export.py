"""Rows that come by COPY, or by ranges of pages, equal those that come by a cursor."""

from contextlib import closing
from unittest.mock import Mock

import psycopg
import psycopg2
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes
from lazynb.engines.databases.postgres import connection as postgres
from lazynb.engines.databases.postgres import pages
from lazynb.engines.sql.table import Selection
from lazynb.sources.opening import Source, load_rows

CELLS = {
    "text": ["", " a ", "\ufeffé", 'a,"b"\r\n', "\r", "\\.", "NA", "null", "#", "\n\n"],
    "float8": ["NaN", "Infinity", "-Infinity", "-0", "5e-324", "0.30000000000000004", "1e300"],
    "float4": ["0.1", "NaN", "3.4e38", "-Infinity"],
    "bigint": [str(-(2**63))],
    "boolean": ["true", "false"],
    "numeric(30, 10)": ["12345678901234567890.0123456789", "-0.5"],
    "numeric": ["1e40", "NaN"],
    "date": ["0001-01-01", "9999-12-31"],
    "timestamp": ["2024-01-02 03:04:05.5", "0099-01-02"],
    "timestamptz": ["1900-01-02 03:04:05+01", "2024-01-02 03:04:05.000001Z"],
    "jsonb": ['{"a": ""}'],
}


@pytest.mark.parametrize("driver", [psycopg, psycopg2])
def test_both_routes_agree(postgresql_engine, driver, monkeypatch):
    monkeypatch.setattr(postgres, "exported", copies := Mock(wraps=postgres.exported))
    with closing(driver.connect(postgresql_engine.url, options="-c TimeZone=Asia/Kolkata")) as own:
        for spelled, cells in CELLS.items():
            listed = ", ".join(["(NULL)", *(f"($${cell}$$)" for cell in cells), "(NULL)"])
            for limit in ("ALL", "0"):
                query = f"SELECT CAST(column1 AS {spelled}) FROM (VALUES {listed}) v LIMIT {limit}"
                postgresql_engine.run(f"DROP TABLE IF EXISTS sent; CREATE TABLE sent AS {query}")
                source = Source(own, Selection("sent"))
                copies.reset_mock()
                copied = load_rows(source, []).frame()
                assert copies.called
                with monkeypatch.context() as patch:
                    patch.setattr(postgres, "can_export", lambda schema: False)
                    assert_frame_equal(copied, load_rows(source, []).frame(), check_exact=True)


@pytest.fixture
def paged(postgresql_engine, monkeypatch):
    """A table of several ranges, one of them empty, and a spy on the reading by pages."""
    monkeypatch.setattr(pages, "PAGES_AT_ONCE", 2)
    monkeypatch.setattr(postgres, "by_column", spy := Mock(wraps=postgres.by_column))
    items = ["i", "CAST(i % 3 AS TEXT) AS y", "CASE WHEN i = 700 THEN chr(31) ELSE '' END AS gap"]
    for at, (spelled, cells) in enumerate(CELLS.items()):
        listed = ", ".join(["NULL", *(f"$${cell}$$" for cell in cells if cell != "1e300")])
        items.append(f"CAST((ARRAY[{listed}])[i % {len(cells) + 1} + 1] AS {spelled}) AS c{at}")
    postgresql_engine.run(
        f"DROP TABLE IF EXISTS paged; CREATE TABLE paged AS SELECT {', '.join(items)} "
        "FROM generate_series(1, 1000) AS i; DELETE FROM paged WHERE i BETWEEN 100 AND 400"
    )
    return spy


@pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
@pytest.mark.parametrize("driver", [psycopg, psycopg2])
def test_pages_give_what_copy_does(postgresql_engine, paged, driver, monkeypatch):
    with closing(driver.connect(postgresql_engine.url, options="-c TimeZone=Asia/Kolkata")) as own:
        features = ["gap", "c0", "c1", "c2", "c4", "c5", "c7", "c9"]
        kinds = dict.fromkeys(["c5", "c7", "c9"], "categorical")
        model = NaiveBayes(own, "y", table="paged", features=features, kinds=kinds)
        by_pages = model.cross_classify(folds=3)
        assert paged.call_count == 1
        monkeypatch.setattr(pages, "PAGES_AT_ONCE", 10**6)
        assert_frame_equal(by_pages, model.cross_classify(folds=3), check_exact=True)
        assert (paged.call_count, len(by_pages)) == (1, 699)


def test_a_failure_among_the_pages_leaves_the_connection_idle(
    postgresql_engine, paged, monkeypatch
):
    monkeypatch.setattr(pages, "_frame", Mock(side_effect=KeyboardInterrupt))
    with closing(psycopg.connect(postgresql_engine.url)) as own:
        with pytest.raises(KeyboardInterrupt):
            NaiveBayes(own, "y", table="paged", features=["c4"]).evaluate(3)
        assert own.info.transaction_status == psycopg.pq.TransactionStatus.IDLE


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE more () INHERITS (paged); INSERT INTO more SELECT * FROM paged, "
        "LATERAL (SELECT FROM generate_series(1, 2)) AS twice",
        "INSERT INTO paged SELECT * FROM paged UNION ALL SELECT * FROM paged; UPDATE paged "
        "SET gap = (SELECT string_agg(md5(CAST(n AS TEXT)), '') FROM generate_series(1, 300) AS n) "
        "WHERE i = 1",
    ],
    ids=["inherited", "toasted"],
)
def test_rows_beyond_a_tables_own_pages_are_copied(postgresql_engine, paged, change):
    postgresql_engine.run(change)
    try:
        model = NaiveBayes(postgresql_engine.url, "y", table="paged", features=["c4"])
        assert (model.evaluate(3).rows, paged.called) == (3 * 699, False)
    finally:
        postgresql_engine.run("DROP TABLE paged CASCADE")
