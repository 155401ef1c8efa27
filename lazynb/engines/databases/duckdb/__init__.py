"""DuckDB's dialect, and the sources that it opens."""

from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.session import Database

DUCKDB = Dialect(
    "duckdb",
    text="VARCHAR",
    byte_length="strlen({0})",
    seconds="epoch({0})",
    now="epoch(now())",
    utc_offset="date_part('timezone', now())",
    exact_text='CAST({0} AS VARCHAR) COLLATE "C"',
    same="{0} IS NOT DISTINCT FROM {1}",
    hash="CAST(hash({0}) >> 2 AS BIGINT)",
    words="regexp_extract_all({0}, {1})",
    pieces="string_split({0}, ' ')",
    # BETWEEN would trust Parquet statistics, which ignore NaN.
    finite="isfinite({0})",
    count_if="count_if({0})",
)
_CLASSES = ("DuckDBPyConnection", "DuckDBPyRelation")
DATABASE = Database(DUCKDB, f"{__name__}.connection", "duckdb", _CLASSES, ("duckdb", "database"))
