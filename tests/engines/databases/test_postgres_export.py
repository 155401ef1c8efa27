"""Rows that come by COPY equal those that come by a cursor."""

from contextlib import closing
from unittest.mock import Mock

import psycopg
import psycopg2
import pytest
from polars.testing import assert_frame_equal

from lazynb.engines.databases.postgres import connection as postgres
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
