"""A training file and a file of rows, for tests of jobs that write results."""

import polars as pl

from tests.tables import labelled

TABLE = labelled(A=[1.0, 2.0], B=[8.0, 9.0])
READERS = {
    "csv": pl.read_csv,
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
    "arrow": pl.read_ipc,
}


def with_files(folder):
    TABLE.write_csv(folder / "train.csv")
    rows = pl.select(n=pl.int_range(20_000)).with_columns(x=pl.col("n") % 10 + 0.5)
    rows.write_csv(folder / "rows.csv")
    return folder
