"""Puts a frame into each database as the table t, and pulls it out again by the fastest route."""

import importlib.util
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import duckdb

from tests import backends
from tests.mysql_server import Server, server_program
from tests.postgres_server import Cluster, server_programs


class NotInstalledError(Exception):
    pass


@dataclass
class Loaded:
    source: Any  # what lazynb is given
    pull: Callable[[], Any]  # the table as a pandas frame


@contextmanager
def in_polars(frame, folder):
    pandas = frame.to_pandas()
    yield Loaded(frame, lambda: pandas)


@contextmanager
def in_duckdb(frame, folder, is_stored=True):
    """DuckDB compresses a file's text at once, and text in memory only at a CHECKPOINT."""
    with duckdb.connect(folder / "t.duckdb" if is_stored else ":memory:") as connection:
        connection.from_arrow(frame.to_arrow()).create("t")
        yield Loaded(connection, lambda: connection.table("t").to_arrow_table().to_pandas())


@contextmanager
def _through_adbc(driver, address, frame):
    with driver.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("t", frame.to_arrow())

        def pull():
            cursor.execute("SELECT * FROM t")
            return cursor.fetch_arrow_table().to_pandas()

        yield pull


@contextmanager
def in_postgresql(frame, folder):
    import psycopg
    from adbc_driver_postgresql import dbapi

    if server_programs() is None:
        raise NotInstalledError
    with (
        Cluster() as cluster,
        psycopg.connect(cluster.url, autocommit=True) as connection,
        _through_adbc(dbapi, cluster.url, frame) as pull,
    ):
        connection.execute("VACUUM ANALYZE t")
        yield Loaded(connection, pull)


@contextmanager
def in_sqlite(frame, folder, by_path=True):
    from adbc_driver_sqlite import dbapi

    path = folder / "t.sqlite"
    with (
        closing(sqlite3.connect(path)) as connection,
        _through_adbc(dbapi, str(path), frame) as pull,
    ):
        yield Loaded(path if by_path else connection, pull)


@contextmanager
def in_mysql(frame, folder, name="mysql"):
    """The table fits in the server's memory."""
    import connectorx

    if server_program(name) is None:
        raise NotInstalledError
    with (
        Server(name, "--innodb-buffer-pool-size=2G") as server,
        closing(backends.MySQL(server)) as engine,
    ):
        engine.load(frame, "t")
        engine.run("ANALYZE TABLE t")
        url = server.url.replace("mariadb:", "mysql:")
        yield Loaded(
            engine.connection,
            lambda: connectorx.read_sql(url, "SELECT * FROM t", return_type="arrow").to_pandas(),
        )


@contextmanager
def in_clickhouse(frame, folder):
    if importlib.util.find_spec("chdb") is None:
        raise NotInstalledError
    engine = backends.ClickHouse()
    with closing(engine.connection) as client:
        engine.load(frame, "t")
        engine.run("OPTIMIZE TABLE t FINAL")
        yield Loaded(client, lambda: client.query_arrow("SELECT * FROM t").to_pandas())


@contextmanager
def in_spark(frame, folder):
    """The source is a Spark frame that reads a Parquet file."""
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        raise NotInstalledError
    frame.write_parquet(folder / "t.parquet", row_group_size=250_000)
    with backends.local_spark(folder) as session:
        table = session.read.parquet(str(folder / "t.parquet"))
        yield Loaded(table, lambda: table.toArrow().to_pandas())


ENGINES = {
    "polars": in_polars,
    "DuckDB": in_duckdb,
    "SQLite": in_sqlite,
    "PostgreSQL": in_postgresql,
    "MySQL": in_mysql,
    "MariaDB": partial(in_mysql, name="mariadb"),
    "ClickHouse": in_clickhouse,
    "Spark": in_spark,
}
