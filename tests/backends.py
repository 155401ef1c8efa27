"""Puts a polars frame into each real engine, so that one test can run on all of them."""

import itertools
import math
import sqlite3
from datetime import UTC, date, datetime

import duckdb
import polars as pl
from pymysql.cursors import Cursor

from lazynb import NaiveBayes

_numbers = itertools.count()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    name = ""
    connection = None
    quoted = staticmethod(quoted)

    def load(self, frame, table=None):
        """Create or replace a table, and return its name."""
        table = table or f"t{next(_numbers)}"
        self._load(frame, table)
        return table

    def model(self, frame, target="y", **options):
        return NaiveBayes(self.connection, target, table=self.load(frame), **options)

    def run(self, sql):
        cursor = self.connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def _create(self, frame, table, types):
        def spelled(dtype):
            if isinstance(dtype, pl.Decimal):
                return f"NUMERIC({dtype.precision}, {dtype.scale})"
            is_zoned = getattr(dtype, "time_zone", None)
            return "TIMESTAMPTZ" if is_zoned else types.get(dtype.base_type(), "TEXT")

        columns = ", ".join(f"{quoted(name)} {spelled(t)}" for name, t in frame.schema.items())
        self.run(f"DROP TABLE IF EXISTS {table}")
        self.run(f"CREATE TABLE {table} ({columns})")


_TYPES = {
    pl.Boolean: "BOOLEAN",
    pl.Int32: "INTEGER",
    pl.Int64: "BIGINT",
    pl.Float32: "REAL",
    pl.Float64: "DOUBLE PRECISION",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.List: "TEXT[]",
}


class Polars(Engine):
    name = "polars"

    def model(self, frame, target="y", **options):
        return NaiveBayes(frame, target, **options)


class DuckDB(Engine):
    name = "duckdb"

    def __init__(self, path=":memory:"):
        self.connection = duckdb.connect(path)

    def _load(self, frame, table):
        self.connection.register("incoming", frame.to_arrow())
        self.run(f"CREATE OR REPLACE TABLE {table} AS FROM incoming")
        self.connection.unregister("incoming")


class SQLite(Engine):
    name = "sqlite"

    def __init__(self, path=":memory:"):
        self.connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)

    def _load(self, frame, table):
        self._create(frame, table, _TYPES)
        rows = ([str(v) if isinstance(v, date) else v for v in row] for row in frame.iter_rows())
        self.run("BEGIN")
        marks = ", ".join("?" * frame.width)
        self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        self.run("COMMIT")


class Postgres(Engine):
    name = "postgresql"

    def __init__(self, url):
        import psycopg

        self.url = url
        self.connection = psycopg.connect(url, autocommit=True)

    def _load(self, frame, table):
        self._create(frame, table, _TYPES)
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)


def backticked(name):
    return "`" + name.replace("`", "``") + "`"


class MySQL(Engine):
    """MySQL or MariaDB. Neither has NaN or infinities, so those are stored as null."""

    quoted = staticmethod(backticked)

    def __init__(self, server):
        self.name, self.url, self.server = server.name, server.url, server
        self.connection = server.connect()

    def close(self):
        if self.connection.open:
            self.connection.close()

    def run(self, sql):
        with self.connection.cursor(Cursor) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def _load(self, frame, table):
        def spelled(column):
            dtype = column.dtype
            if isinstance(dtype, pl.Decimal):
                return f"DECIMAL({dtype.precision}, {dtype.scale})"
            if isinstance(dtype, pl.Datetime):
                fits = dtype.time_zone and column.dt.year().is_between(1971, 2037).all()
                return "TIMESTAMP(6) NULL" if fits else "DATETIME(6)"
            if dtype.base_type() in _TYPES:
                return "FLOAT" if dtype == pl.Float32 else _TYPES[dtype.base_type()]
            longest = column.alias("").cast(pl.String).str.len_chars().max() or 1
            return f"VARCHAR({longest})" if longest < 200 else "LONGTEXT"

        def stored(value):
            if isinstance(value, datetime) and value.tzinfo:
                return value.astimezone(UTC)
            return None if isinstance(value, float) and not math.isfinite(value) else value

        columns = ", ".join(f"{backticked(c.name)} {spelled(c)}" for c in frame)
        self.run(f"DROP TABLE IF EXISTS {table}")
        self.run(f"CREATE TABLE {table} ({columns})")
        [(zone,)] = self.run("SELECT @@time_zone")
        self.run("SET time_zone = '+00:00'")
        rows = [[*map(stored, row)] for row in frame.iter_rows()]
        marks = ", ".join(["%s"] * frame.width)
        self.connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        self.run(f"SET time_zone = '{zone}'")


class ClickHouse(Engine):
    """Through chdb. A column is Nullable only if it holds a null; a list cannot be."""

    name = "clickhouse"

    def __init__(self, **options):
        import clickhouse_connect

        self.connection = clickhouse_connect.get_client(interface="chdb", **options)

    @staticmethod
    def quoted(name):
        return backticked(name.replace("\\", "\\\\"))

    def run(self, sql):
        if not sql.startswith(("SELECT", "WITH")):
            self.connection.raw_query(sql)
            return []
        return self.connection.query(sql).result_rows

    def _load(self, frame, table):
        def spelled(dtype):
            if isinstance(dtype, pl.Decimal):
                return f"Decimal({dtype.precision}, {dtype.scale})"
            if isinstance(dtype, pl.List):
                return f"Array(Nullable({spelled(dtype.inner)}))"
            others = {pl.Boolean: "Bool", pl.Date: "Date32", pl.Datetime: "DateTime64(6, 'UTC')"}
            return str(dtype) if dtype.is_numeric() else others.get(dtype.base_type(), "String")

        def declared(column):
            is_nullable = column.has_nulls() and column.dtype != pl.List
            return ("Nullable({})" if is_nullable else "{}").format(spelled(column.dtype))

        columns = ", ".join(f"{self.quoted(c.name)} {declared(c)}" for c in frame)
        self.run(f"DROP TABLE IF EXISTS {table} SYNC")
        self.run(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY tuple()")
        if len(frame):
            rows = frame.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue()
            self.connection.raw_insert(table, insert_block=rows, fmt="Arrow")


class Spark(Engine):
    name = "spark"

    def __init__(self, session):
        self.connection = session

    def frame(self, frame):
        from pyspark.sql.pandas.types import from_arrow_schema

        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return self.connection.createDataFrame(table, schema)

    def _load(self, frame, table):
        self.frame(frame).createOrReplaceTempView(table)

    def run(self, sql):
        return [tuple(row) for row in self.connection.sql(sql).collect()]


def local_spark(folder):
    import os
    import sys

    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    return session
