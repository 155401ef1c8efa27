"""DuckDB's dialect, and the sources that it opens."""

from lazynb.engines.sql.dialect import Dialect, Lists
from lazynb.engines.sql.session import Database

# A map is searched from end to end, so an index deals its entries into many small ones.
_BUCKETS = 8192
_BUCKET = f"CAST(hash(entry) % {_BUCKETS} AS BIGINT)"
_INDEX = f"""SELECT list(held ORDER BY bucket ASC) AS entries
FROM range({_BUCKETS}) AS buckets (bucket)
LEFT JOIN (
  SELECT {_BUCKET} AS bucket, map(list(entry), list(amounts)) AS held
  FROM {{0}}
  GROUP BY bucket
) AS filled USING (bucket)"""
_LISTS = Lists(
    of="[{0}]",
    each="list_transform({0}, lambda {1}: {2})",
    element="{0}[{1}]",
    places="generate_series(1, len({0}))",
    aggregate="list_{0}({1})",
    collect="list({0} ORDER BY {1} ASC)",
    index=_INDEX,
    find=f"list_transform({{0}}, lambda entry: {{1}}[{_BUCKET} + 1][entry])",
    index_is_joined=True,
)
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
    grouping_sets_are_fast=True,
    lists=_LISTS,
)
_CLASSES = ("DuckDBPyConnection", "DuckDBPyRelation")
DATABASE = Database(DUCKDB, f"{__name__}.connection", "duckdb", _CLASSES, ("duckdb", "database"))
