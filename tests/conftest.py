import importlib.util
import logging
import os
import shutil
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from tests import backends, command_line, mysql_server
from tests.postgres_server import Cluster, server_programs

ROOT = Path(__file__).parent.parent
PENGUINS = ROOT / "examples" / "penguins.csv"
DATABASES = ["duckdb", "sqlite", "postgresql", "mysql", "mariadb", "clickhouse", "spark"]
ENGINES = ["polars", *DATABASES]


def lacking(why):
    """A skip, or a failure where every engine has to be there."""
    (pytest.fail if os.environ.get("LAZYNB_REQUIRE_ENGINES") else pytest.skip)(why)


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in the same hook
def pytest_collection_modifyitems(items):
    for item in items:
        # A test that asks for its engine while it runs has "spark" among its parameters' ids.
        if "spark_engine" in item.fixturenames or "spark" in item.name:
            item.own_markers = [mark for mark in item.own_markers if mark.name != "xdist_group"]
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(scope="session")
def cluster():
    """Each worker has its own, so a test may stop the server or create a role."""
    if server_programs() is None:
        lacking("PostgreSQL's server is not installed (apt-get install postgresql)")
    with Cluster() as running:
        yield running


def _server(name, how):
    if mysql_server.server_program(name) is None:
        lacking(f"The {name} server is not on PATH ({how})")
    with mysql_server.Server(name) as running:
        yield running


@pytest.fixture(scope="session")
def mysql_running():
    yield from _server("mysql", "conda install -c conda-forge mysql-server")


@pytest.fixture(scope="session")
def mariadb_running():
    yield from _server("mariadb", "apt-get install mariadb-server")


@pytest.fixture(scope="session")
def polars_engine():
    return backends.Polars()


@pytest.fixture
def duckdb_engine():
    engine = backends.DuckDB()
    with engine.connection:
        yield engine


@pytest.fixture
def sqlite_engine():
    engine = backends.SQLite()
    yield engine
    engine.connection.close()


@pytest.fixture
def postgresql_engine(cluster):
    engine = backends.Postgres(cluster.url)
    with engine.connection:
        yield engine


@pytest.fixture
def mysql_engine(mysql_running):
    with closing(backends.MySQL(mysql_running)) as engine:
        yield engine


@pytest.fixture
def mariadb_engine(mariadb_running):
    with closing(backends.MySQL(mariadb_running)) as engine:
        yield engine


@pytest.fixture(scope="session")
def chdb_running():
    """ClickHouse in this process. It keeps its tables as long as one client is open."""
    if importlib.util.find_spec("chdb") is None:
        lacking("ClickHouse needs chdb (make test EXTRAS=test,test-engines)")
    with closing(backends.ClickHouse().connection):
        yield


@pytest.fixture
def clickhouse_engine(chdb_running):
    engine = backends.ClickHouse()
    with closing(engine.connection):
        yield engine


@pytest.fixture(scope="session")
def spark_engine(tmp_path_factory):
    if importlib.util.find_spec("pyspark") is None or shutil.which("java") is None:
        lacking("Spark needs Java 17 and the spark extra (make test EXTRAS=test,spark)")
    session = backends.local_spark(tmp_path_factory.mktemp("warehouse"))
    yield backends.Spark(session)
    session.stop()


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture(params=DATABASES)
def database(request):
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture
def penguins():
    return pl.read_csv(
        PENGUINS,
        null_values={
            "bill_length_mm": "NA",
            "bill_depth_mm": "NA",
            "flipper_length_mm": "NA",
            "body_mass_g": "NA",
        },
    )


@pytest.fixture
def statements(caplog):
    """A function that returns, and forgets, what lazynb has logged running."""
    caplog.set_level(logging.DEBUG, "lazynb")

    def taken():
        logged = [record.getMessage() for record in caplog.records if record.name == "lazynb"]
        caplog.clear()
        return logged

    return taken


def _checked(start):
    def run(*arguments, check=True, **options):
        done = start([*map(str, arguments)], **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == check, done.stderr
        return done

    return run


@pytest.fixture
def lazynb():
    """Runs the command line in this process. It takes `input`, `cwd`, and `check=False` to fail."""
    return _checked(command_line.in_this_process)


@pytest.fixture
def lazynb_process():
    """Runs the command line in a process of its own, with the options of `subprocess.run`."""
    return _checked(command_line.in_another_process)
