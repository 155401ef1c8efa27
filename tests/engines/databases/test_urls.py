"""URLs as SQLAlchemy writes them, and what is said of databases that lazynb does not speak."""

import duckdb
import pytest
from pytest import approx
from sqlalchemy import make_url

from lazynb import LazyNBError, NaiveBayes
from lazynb.engines.databases import DATABASES
from lazynb.engines.databases.opening import engine_of
from tests import backends
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE


@pytest.fixture(params=[backends.SQLite, backends.DuckDB], ids=["sqlite", "duckdb"])
def scheme(request, tmp_path, monkeypatch):
    """That of the file `a [1].db` in the working folder."""
    monkeypatch.chdir(tmp_path)
    writer = request.param(tmp_path / "a [1].db")
    writer.load(TABLE, "t")
    writer.connection.close()
    return writer.name


def test_the_url_of_a_file(scheme, tmp_path):
    urls = [f"{scheme}:///a [1].db", f"{scheme}+any:///{tmp_path}/a%20[1].db?timeout=1"]
    for url in [*urls, *map(make_url, urls), f"{scheme}:///file:a [1].db?mode=ro&uri=true"]:
        model = NaiveBayes(url, "y")
        assert model.predict_proba(ROW) == approx(ANSWER)
        assert model.predict(url).to_list() == TABLE["y"].to_list()


def test_a_url_creates_no_database(scheme, tmp_path):
    wrong = {"/typo.db": "no database file", "": "in memory", "/:memory:": "in memory"}
    for rest, cause in (wrong | {"typo.db": "three slashes"}).items():
        with pytest.raises(LazyNBError, match=cause):
            NaiveBayes(f"{scheme}://{rest}", "y").predict(ROW)
    assert [path.name for path in tmp_path.iterdir()] == ["a [1].db"]


def test_on_the_command_line(scheme, lazynb, tmp_path):
    url, before = f"{scheme}:///a [1].db", (tmp_path / "a [1].db").read_bytes()
    done = lazynb("classify", url, "-t", "y", "--input", url)
    assert len(done.stdout.splitlines()) == 6
    for command in ("classify", "fill", "snapshot"):
        lazynb(command, url, "-t", "y", "-o", "a [1].db", check=False)
    assert (tmp_path / "a [1].db").read_bytes() == before


def test_postgresql_urls(postgresql_engine):
    password = "sw0rd fish/+?#"
    postgresql_engine.run(f"CREATE ROLE by_url LOGIN SUPERUSER PASSWORD '{password}'")
    postgresql_engine.run("CREATE SCHEMA by_option")
    postgresql_engine.load(TABLE, "by_option.found")
    url = make_url(postgresql_engine.url).set(
        username="by_url", password=password, query={"options": "-c search_path=by_option"}
    )
    named = [url.set(drivername=f"postgresql+{name}") for name in ("psycopg", "psycopg2", "pg8000")]
    by_hand = str(named[1]).replace("***", password)
    for source in (url, by_hand, *(u.render_as_string(hide_password=False) for u in named)):
        model = NaiveBayes(source, "y", table="found")
        assert model.predict_proba(ROW) == approx(ANSWER) and "sw0rd" not in repr(model)
    for source in (url.set(password=password * 2), by_hand.replace("fish", "fist")):
        with pytest.raises(LazyNBError, match="authentication failed") as caught:
            NaiveBayes(source, "y").predict(ROW)
        assert "sw0rd" not in str(caught.value) and caught.value.__context__ is None


class OdbcConnection:
    def cursor(self):
        raise AssertionError("it is not to be used")


@pytest.mark.parametrize(
    "source",
    [
        "oracle://me:sw0rdfish@127.0.0.1/db",
        "mssql+pyodbc:///?odbc_connect=PWD%3Dsw0rdfish",
        "jdbc:postgresql://127.0.0.1/db?password=sw0rdfish",
        make_url("snowflake://me:sw0rdfish@127.0.0.1/db"),
        OdbcConnection(),
    ],
    ids=["oracle", "odbc", "jdbc", "object", "connection"],
)
def test_another_database_is_told_of_those_that_are_spoken(source):
    for model, rows in ((NaiveBayes(source, "y"), ROW), (NaiveBayes(TABLE, "y"), source)):
        with pytest.raises(LazyNBError, match="It speaks") as caught:
            model.predict(rows)
        assert all(database.dialect.name in str(caught.value) for database in DATABASES)
        assert "sw0rdfish" not in str(caught.value)


@pytest.mark.parametrize("start", ["s3", "S3", "gs", "az", "abfs", "abfss", "https", "file", "C"])
def test_the_url_of_a_file_is_no_database(start):
    assert engine_of(f"{start}://folder/t.parquet") is None


def test_a_duckdb_file_that_is_open_with_other_settings(tmp_path):
    path = tmp_path / "t.duckdb"
    with duckdb.connect(path, config={"custom_user_agent": "an engine's"}):
        model = NaiveBayes(f"duckdb:///{path}", "y")
        with pytest.raises(LazyNBError, match="Pass lazynb that connection"):
            model.predict(ROW)
