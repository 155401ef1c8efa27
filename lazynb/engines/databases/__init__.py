"""The databases, each in its own module or package."""

from lazynb.engines.databases import clickhouse, duckdb, mysql, postgres, spark, sqlite

DATABASES = [
    sqlite.DATABASE,
    duckdb.DATABASE,
    postgres.DATABASE,
    *mysql.DATABASES,
    clickhouse.DATABASE,
    spark.DATABASE,
]
