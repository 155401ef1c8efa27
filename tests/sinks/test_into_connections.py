"""`classify(into=)` through each kind of connection, in transactions, and when it is killed."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import polars as pl
import psycopg
import psycopg2
import pytest
import sqlalchemy

from lazynb import LazyNBError, NaiveBayes
from lazynb.sinks import destination
from lazynb.tasks.output_columns import OutputColumns
from tests import backends
from tests.engines.databases.test_spark_connect import remote  # noqa: F401
from tests.sinks.test_into import ROWS, TRAIN, ids, is_there, made, new_name, read

SERVERS = ["postgresql", "mysql", "mariadb"]
SCORED = "id INTEGER PRIMARY KEY, x TEXT, prediction TEXT, probability DOUBLE PRECISION"
KILLED = """
import os, signal, sys
import polars as pl
from lazynb import NaiveBayes
from lazynb.sinks import destination
from lazynb.tasks.output_columns import OutputColumns

def fitted(batch, *rest, whole=destination.fitted):
    if batch["id"][0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return whole(batch, *rest)

destination.fitted, OutputColumns.rows_at_once = fitted, lambda *_: 100_000
source, train, name, mode = sys.argv[1:]
rows = pl.select(id=pl.int_range(100_001), x=pl.lit("a"))
NaiveBayes(source, "y", table=train).classify(rows, into=name, mode=mode)
"""


def engines(*names):
    return pytest.mark.parametrize("database", names, indirect=True)


class InFile:
    """A database file that is open only for each statement."""

    def __init__(self, name, folder):
        self.name, self.connection = name, folder / f"shop.{name}"
        self.url = f"{name}:///{self.connection}"

    def __getattr__(self, method):
        def call(*arguments):
            engine = {"duckdb": backends.DuckDB, "sqlite": backends.SQLite}[self.name]
            with closing((opened := engine(self.connection)).connection):
                return getattr(opened, method)(*arguments)

        return call


@pytest.fixture(params=["duckdb", "sqlite", *SERVERS])
def located(request, tmp_path):
    """A database that has a URL."""
    if request.param in SERVERS:
        return request.getfixturevalue(f"{request.param}_engine")
    return InFile(request.param, tmp_path)


def test_a_url_is_written_and_is_known_for_the_same_database(located):
    train, rows, name = located.load(TRAIN), located.load(ROWS), new_name()
    nb = NaiveBayes(located.connection, "y", table=train)
    assert nb.classify(located.url, table=rows, into=name) == 3
    assert nb.classify(lambda: located.connection, table=rows, into=name, mode="append") == 3
    assert ids(located, name) == [1, 1, 2, 2, 3, 3]
    with pytest.raises(LazyNBError, match="the training table"):
        nb.classify(located.url, table=rows, into=train, mode="replace")


@pytest.mark.parametrize("mode", ["create", "replace"])
def test_a_killed_run_changes_nothing(located, mode):
    train, name = located.load(TRAIN), new_name()
    nb = NaiveBayes(located.url, "y", table=train)
    if mode == "replace":
        nb.classify(ROWS, into=name)
    killed = subprocess.run([sys.executable, "-c", KILLED, located.url, train, name, mode])
    assert killed.returncode == -9
    assert nb.predict({"x": "a"}) == "p"
    assert ids(located, name) == [1, 2, 3] if mode == "replace" else not is_there(located, name)


@engines(*SERVERS)
def test_a_reader_sees_the_old_rows_until_the_end(database, monkeypatch):
    nb, name, seen = NaiveBayes(database.url, "y", table=database.load(TRAIN)), new_name(), []
    nb.classify(ROWS[:1], into=name)

    def fitted(*arguments, whole=destination.fitted):
        seen.append(ids(database, name))
        return whole(*arguments)

    monkeypatch.setattr(OutputColumns, "rows_at_once", lambda *_: 1)
    monkeypatch.setattr(destination, "fitted", fitted)
    database.run(
        "BEGIN ISOLATION LEVEL REPEATABLE READ" if database.name == SERVERS[0] else "BEGIN"
    )
    database.run("SELECT 1")
    nb.classify(ROWS, into=name, mode="replace")
    assert [*seen, ids(database, name)] == [[1]] * 4
    database.run("COMMIT")
    assert ids(database, name) == [1, 2, 3]


@engines("duckdb", "sqlite", *SERVERS)
def test_a_broken_constraint_leaves_the_table(database):
    nb, name = database.model(TRAIN), made(database, SCORED)
    for _ in range(2):
        nb.classify(ROWS[:2], into=name, mode="replace")
    for mode in ("append", "replace"):
        with pytest.raises(LazyNBError, match=r"(?i)unique|duplicate"):
            nb.classify(ROWS[[2, 0, 0]], into=name, mode=mode)
        assert ids(database, name) == [1, 2]


@engines("duckdb", "sqlite", *SERVERS)
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_the_callers_transaction_stays_theirs(database, ending, monkeypatch):
    nb, own, name = database.model(TRAIN), database.load(ROWS), new_name()
    nb.classify(ROWS[:1], into=name)
    database.run("BEGIN")
    database.run(f"DELETE FROM {own} WHERE id = 1")
    assert nb.classify(database.connection, table=own, into=name, mode="replace") == 2
    monkeypatch.setattr(OutputColumns, "rows_at_once", lambda *_: 1)
    with pytest.raises(LazyNBError, match="cannot hold"):
        nb.classify(ROWS.with_columns(id=pl.Series(["4", "5", "06"])), into=name, mode="replace")
    database.run(ending)
    expected = ([2, 3], [2, 3]) if ending == "COMMIT" else ([1, 2, 3], [1])
    assert (ids(database, own), ids(database, name)) == expected


@engines("duckdb", "sqlite", *SERVERS)
def test_a_new_table_is_part_of_the_callers_transaction_or_refused(database):
    nb, own, name = database.model(TRAIN), database.load(ROWS), new_name()
    database.run("BEGIN")
    database.run(f"DELETE FROM {own}")
    if database.name in ("mysql", "mariadb"):
        with pytest.raises(LazyNBError, match="would commit your open transaction"):
            nb.classify(ROWS, into=name)
    else:
        with pytest.raises(LazyNBError):
            nb.classify(ROWS, into=f"nowhere.{name}")
        assert nb.classify(ROWS, into=name) == len(ids(database, name))
    assert ids(database, own) == []
    database.run("ROLLBACK")
    assert ids(database, own) == [1, 2, 3] and not is_there(database, name)


@engines("duckdb")
def test_duckdb_risks_no_constraint_in_the_callers_transaction(database):
    nb, name = database.model(TRAIN), made(database, SCORED)
    database.run("BEGIN")
    with pytest.raises(LazyNBError, match="no savepoints"):
        nb.classify(ROWS, into=name, mode="append")
    assert ids(database, name) == []


@engines("sqlite", *SERVERS)
def test_replace_deletes_no_rows_of_another_table(database):
    nb, name = database.model(TRAIN), made(database, SCORED)
    nb.classify(ROWS, into=name, mode="append")
    if database.name == "sqlite":
        database.run("PRAGMA foreign_keys = ON")
    child = made(database, f"id INTEGER, FOREIGN KEY (id) REFERENCES {name} (id) ON DELETE CASCADE")
    with pytest.raises(LazyNBError, match=f"rows of '{child}'"):
        nb.classify(ROWS, into=name, mode="replace")


@engines("duckdb", "sqlite", *SERVERS)
def test_columns_with_defaults_may_be_left_out_and_case_does_not_matter(database):
    nb, name = database.model(TRAIN), made(database, f"run INTEGER DEFAULT 7, {SCORED}")
    nb.classify(ROWS.rename({"id": "ID"}), into=name, mode="append")
    assert database.run(f"SELECT sum(run), sum(id) FROM {name}") == [(21, 6)]


OWN_TYPES = {
    "duckdb": {
        "UUID": "'61f0c404-5cb3-11e7-907b-a6006ad3dba0'",
        "ENUM('a', 'b')": "'b'",
        "INTERVAL": "'1 month 2 days'",
        "HUGEINT": str(2**127 - 1),
        "DATE": "'infinity'",
        "TIMESTAMP_NS": "'2024-01-02 03:04:05.123456789'",
        "TIMESTAMP_S": "'2024-01-02 03:04:05'",
        "TIME": "'03:04:05.5'",
        "STRUCT(a INT, b TEXT[])": "{a: 1, b: ['c']}",
        "MAP(TEXT, INT)": "MAP {'a': 1}",
        "INT[2]": "[1, 2]",
        "BLOB": "'\\xFF'",
        "JSON": "'[1]'",
    },
    "sqlite": {"VARCHAR(9)": "'007'", "DATE": "'2024-01-02'", "BOOLEAN": "1", "BLOB": "X'FF'"},
    "postgresql": {
        "uuid": "'61f0c404-5cb3-11e7-907b-a6006ad3dba0'",
        "jsonb": "'{\"a\": [1]}'",
        "interval": "'1 month -2 days'",
        "numeric": "1" * 50 + ".5",
        "numeric(5, 2)": "1.5",
        "timestamptz": "'infinity'",
        "timestamp(0)": "'2024-01-02 03:04:05'",
        "varchar(9)": "'a '",
        "char(3)": "'a'",
        "real": "0.1",
        "inet": "'10.0.0.0/8'",
        "text[]": "ARRAY['a,\"b', NULL, 'NULL']",
        "int[]": "'{}'",
        "date[]": "'{2024-01-02}'",
        "bytea": "'\\xff00'",
    },
    "mysql": {
        "ENUM('a', 'b''c')": "'b''c'",
        "JSON": "'{\"a\": [1]}'",
        "DECIMAL(60, 5)": "1" * 50 + ".5",
        "BIT(9)": "257",
        "BOOLEAN": "1",
        "YEAR": "2024",
        "TIME(3)": "'-100:00:01.5'",
        "TIMESTAMP(3) NULL": "'2024-01-02 03:04:05.5'",
        "FLOAT": "0.1",
        "VARCHAR(9) CHARACTER SET latin1": "'é'",
        "VARBINARY(9)": "X'FF00'",
    },
    "clickhouse": {
        "UUID": "'61f0c404-5cb3-11e7-907b-a6006ad3dba0'",
        "LowCardinality(String)": "'a'",
        "Enum8('a' = 1)": "'a'",
        "DateTime('Asia/Tokyo')": "'2024-01-02 03:04:05'",
        "Date": "'2024-01-02'",
        "Int256": "'" + "1" * 50 + "'",
        "IPv4": "'10.0.0.1'",
        "FixedString(2)": "'ab'",
        "Array(Int8)": "[1]",
    },
}


@engines("duckdb", "sqlite", *SERVERS, "clickhouse")
def test_the_rows_own_types_are_kept(database):
    types = OWN_TYPES.get(database.name, OWN_TYPES["mysql"])
    columns = [f"c{i}" for i in range(len(types))]
    rows = made(database, ", ".join([*map("{} {}".format, columns, types, strict=True), "x TEXT"]))
    if database.name in ("mysql", "mariadb"):
        database.run("SET time_zone = '+05:00'")
    database.run(f"INSERT INTO {rows} VALUES ({', '.join(types.values())}, 'a')")
    nb, name = database.model(TRAIN), new_name()
    for mode in ("create", "replace"):
        nb.classify(database.connection, table=rows, into=name, mode=mode)
        assert read(database, name)[columns].rows() == read(database, rows)[columns].rows()
    described = {
        "sqlite": "SELECT name, type FROM pragma_table_info('{}')",
        "postgresql": "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
        "WHERE attrelid = '{}'::regclass AND attnum > 0 ORDER BY attnum",
        "clickhouse": "SELECT name, type FROM system.columns WHERE table = '{}' ORDER BY position",
    }.get(database.name, "DESCRIBE {}")
    kept, own = ([c[:2] for c in database.run(described.format(t))] for t in (name, rows))
    assert kept[:-2] == own
    query = f"SELECT * FROM {rows}"
    nb.classify(database.connection, query=query, into=(other := new_name()))
    assert read(database, other)[columns].rows() == read(database, rows)[columns].rows()


@pytest.mark.parametrize("driver", [psycopg, psycopg2])
@pytest.mark.parametrize("autocommit", [False, True])
def test_either_postgres_driver_commits_its_own_transaction(postgresql_engine, driver, autocommit):
    database, name = postgresql_engine, new_name()
    with closing(driver.connect(database.url)) as connection:
        connection.autocommit = autocommit
        nb = NaiveBayes(connection, "y", table=database.load(TRAIN))
        assert nb.classify(ROWS.with_columns(note=pl.lit("é%s")), into=name) == 3
        with pytest.raises(LazyNBError, match=r"cannot hold 0\.5"):
            nb.classify(ROWS.with_columns(id=0.5, note=None), into=name, mode="replace")
        assert (connection.info.transaction_status, connection.autocommit) == (0, autocommit)
    assert database.run(f"SELECT note FROM {name}") == [("é%s",)] * 3


@engines("postgresql")
def test_postgres_keeps_grants_cuts_no_name_and_knows_partitions(database):
    nb, name = database.model(TRAIN), made(database, SCORED)
    database.run(f"GRANT SELECT ON {name} TO PUBLIC")
    nb.classify(ROWS, into=name, mode="replace")
    assert database.run(f"SELECT has_table_privilege('public', '{name}', 'SELECT')") == [(True,)]
    for rows, table in ((ROWS, "é" * 32), (ROWS.rename({"id": "i" * 64}), new_name())):
        with pytest.raises(LazyNBError, match="would cut the name"):
            nb.classify(rows, into=table)
    database.run(f"CREATE TABLE {name}_all (x text, y text) PARTITION BY LIST (x)")
    database.run(f"CREATE TABLE {name}_part PARTITION OF {name}_all DEFAULT")
    for train, into in (("all", "part"), ("part", "all")):
        nb = NaiveBayes(database.url, "y", table=f"{name}_{train}")
        with pytest.raises(LazyNBError, match="the training table"):
            nb.classify(ROWS, into=f"{name}_{into}", mode="append")


@engines("mysql", "mariadb")
def test_a_lax_mysql_session_alters_nothing_and_is_given_back(database):
    nb, name = database.model(TRAIN), made(database, SCORED.replace("x TEXT", "x CHAR(1)"))
    database.run("SET sql_mode = 'NO_BACKSLASH_ESCAPES', autocommit = 0")
    settings = "SELECT @@sql_mode, @@autocommit, @@time_zone, @@collation_connection, @@sql_notes"
    before = database.run(settings)
    with pytest.raises(LazyNBError, match="too long"):
        nb.classify([{"id": 1, "x": "a"}, {"id": 2, "x": "ab"}], into=name, mode="append")
    with pytest.warns(match=r"never|seen"):
        nb.classify([{"id": 3, "x": "\\"}], into=name, mode="append")
    assert database.run(settings) == before
    database.run("ROLLBACK")
    assert database.run(f"SELECT id, x FROM {name}") == [(3, "\\")]
    database.run(f"ALTER TABLE {name} ENGINE = MyISAM")
    with pytest.raises(LazyNBError, match="MyISAM, has no transactions"):
        nb.classify(ROWS, into=name, mode="append")


@engines("clickhouse")
def test_clickhouse_writes_only_what_it_can_at_once_and_exactly(database):
    nb, name = database.model(TRAIN), new_name()
    columns = "(id Int8, x String, prediction String, probability Float64, INDEX i x TYPE set(9))"
    database.run(f"CREATE TABLE {name} {columns} ENGINE = ReplacingMergeTree ORDER BY (id, x)")
    assert nb.classify(ROWS, into=name, mode="replace") == len(ids(database, name))
    with pytest.raises(LazyNBError, match="cannot hold None"):
        nb.classify([{"id": None, "x": "a"}], into=name, mode="append")
    with pytest.raises(LazyNBError, match="cannot hold '1800-01-01'"):
        nb.classify(ROWS.with_columns(day=pl.date(1800, 1, 1)), into=new_name())
    for spelled in ("Nullable(UUID)", "Nullable(Int128)", "Decimal(60, 1)", "FixedString(9)"):
        other = made(database, f"x String, v {spelled}, prediction String, probability Float64")
        with pytest.raises(LazyNBError, match="cannot hold"):
            nb.classify([{"x": "a", "v": "1.55"}], into=other, mode="append")
    database.run(f"CREATE MATERIALIZED VIEW {name}_v ENGINE = Memory AS SELECT id FROM {name}")
    with pytest.raises(LazyNBError, match="materialized views"):
        nb.classify(ROWS, into=name, mode="append")
    for engine in ("Log", "MergeTree PARTITION BY id ORDER BY id"):
        database.run(f"CREATE TABLE {(name := new_name())} (id Int8) ENGINE = {engine}")
        with pytest.raises(LazyNBError, match="no PARTITION BY"):
            nb.classify(ROWS, into=name, mode="append")


@engines("spark")
def test_spark_refuses_what_it_cannot_do_at_once(database):
    nb, name = database.model(TRAIN), new_name()
    assert nb.classify(database.frame(ROWS), into=name) == 3
    with pytest.raises(LazyNBError, match="delete its files before"):
        nb.classify(ROWS, into=name, mode="replace")
    with pytest.raises(LazyNBError, match="the rows are read from"):
        nb.classify(database.connection.table(name), into=name, mode="append", prefix="new_")
    assert ids(database, name) == [1, 2, 3]
    database.connection.table(name).write.partitionBy("x").saveAsTable(f"{name}_parts")
    with pytest.raises(LazyNBError, match="one by one"):
        nb.classify(ROWS, into=f"{name}_parts", mode="append")


def test_spark_connect_writes_too(remote):  # noqa: F811
    nb, name = remote.model(TRAIN), new_name()
    assert nb.classify(remote.frame(ROWS), into=name) == 3
    assert nb.classify(ROWS[:1], into=name, mode="append") == 1
    assert ids(remote, name) == [1, 1, 2, 3]


@engines("duckdb")
def test_a_duckdb_relation_is_written_beside(database):
    rows, nb = database.load(ROWS), NaiveBayes(TRAIN, "y")
    relation = database.connection.table(rows).filter("id > 1")
    assert nb.classify(relation, into="scored") == len(ids(database, "scored")) == 2
    with pytest.raises(LazyNBError, match="the rows are read from"):
        nb.classify(relation, into=rows, mode="replace")


def test_sqlalchemy_engines_and_connections(located):
    if located.name == "duckdb":
        pytest.skip("SQLAlchemy itself has no dialect for DuckDB")
    drivers = {"postgresql": "+psycopg2://", "sqlite": "://"}
    url = located.url.replace("://", drivers.get(located.name, "+pymysql://"))
    engine, train, name = sqlalchemy.create_engine(url), located.load(TRAIN), new_name()
    assert NaiveBayes(engine, "y", table=train).classify(ROWS, into=name) == 3
    with engine.connect() as connection:
        nb = NaiveBayes(connection, "y", table=train)
        nb.classify(ROWS[:2], into=name, mode="replace")
        with connection.begin() as transaction:
            nb.classify(ROWS, into=name, mode="append")
            transaction.rollback()
        assert ids(located, name) == [1, 2]
        with connection.begin():
            nb.classify(ROWS[2:], into=name, mode="append")
    engine.dispose()
    assert ids(located, name) == [1, 2, 3]


def test_a_table_of_the_same_name_elsewhere_is_not_the_training_table():
    for connect in (duckdb.connect, lambda: sqlite3.connect(":memory:", isolation_level=None)):
        with closing(connect()) as first, closing(connect()) as second:
            first.execute("CREATE TABLE t AS SELECT 'a' AS x, 'p' AS y")
            first.execute("ATTACH ':memory:' AS other")
            second.execute("CREATE TABLE r AS SELECT 'a' AS x")
            nb = NaiveBayes(first, "y", table="t")
            for mode in ("create", "replace"):
                assert nb.classify(second, table="r", into="t", mode=mode) == 1
                assert nb.classify(ROWS[:1], into="other.t", mode=mode) == 1


def test_the_command_line(lazynb, tmp_path):
    shop = InFile("duckdb", tmp_path)
    model = [shop.connection, "-t", "y", "--table", shop.load(TRAIN)]
    command = ["classify", *model, "--input-table", shop.load(ROWS), "--into", "scored"]
    done = lazynb(*command)
    assert (done.stdout, done.stderr) == ("", "Classified 3 rows into scored.\n")
    assert "exists already" in lazynb(*command, check=False).stderr
    assert "Leave out --output" in lazynb(*command, "-o", "x.csv", check=False).stderr
    lazynb(*command, "--mode", "append")
    assert ids(shop, "scored") == [1, 1, 2, 2, 3, 3]


@engines(*SERVERS)
def test_two_runs_at_once_leave_the_rows_of_one(database):
    nb, name = NaiveBayes(database.url, "y", table=database.load(TRAIN)), new_name()
    rows = pl.concat([ROWS] * 5_000)
    nb.classify(ROWS, into=name)
    with ThreadPoolExecutor(2) as threads:
        counts = list(threads.map(lambda _: nb.classify(rows, into=name, mode="replace"), range(4)))
    assert counts == [len(ids(database, name))] * 4
