"""SQLAlchemy's engines, connections and sessions lend their driver's own connection."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from pytest import approx
from sqlalchemy import StaticPool, create_engine, text
from sqlalchemy.orm import Session, sessionmaker

from lazynb import LazyNBError, NaiveBayes
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE

INSERT = text("INSERT INTO lent VALUES (5, 'r', 'C')")
NEW = {"x": 5, "c": "r"}


def loaded(engine):
    with engine.begin() as connection:
        connection.execute(text("DROP TABLE IF EXISTS lent"))
        connection.execute(text("CREATE TABLE lent (x FLOAT, c TEXT, y TEXT)"))
        connection.execute(text("INSERT INTO lent VALUES (:x, :c, :y)"), TABLE.to_dicts())
    return engine


def model_of(source):
    return NaiveBayes(source, "y", table="lent")


@pytest.fixture(params=["sqlite", "postgresql+psycopg", "postgresql+psycopg2"])
def pooled(request, tmp_path):
    url = f"sqlite:///{tmp_path / 't.db'}"
    if request.param != "sqlite":
        url = request.getfixturevalue("cluster").url.replace("postgresql", request.param)
    engine = create_engine(url, pool_size=1, max_overflow=0, pool_timeout=5)
    yield loaded(engine)
    engine.dispose()


def test_an_engine_needs_one_connection_and_gets_it_back(pooled, tmp_path):
    model, wanted = model_of(pooled), NaiveBayes(TABLE, "y").classify(TABLE)["prediction"]
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert model.evaluate("loo").rows == 5
    assert model.classify(pooled, table="lent")["prediction"].equals(wanted)
    model.classify(pooled, table="lent", to=tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["prediction"].equals(wanted)
    with pytest.raises(LazyNBError, match="no table"):
        model.classify(pooled, table="absent")
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(model.predict_proba, [ROW] * 6)) == [approx(ANSWER)] * 6
    assert pooled.pool.checkedout() == 0
    with pooled.begin() as connection:
        connection.execute(INSERT)
    assert model.predict(NEW) == "C"


@pytest.mark.parametrize("kind", [lambda engine: engine.connect(), Session], ids=["core", "orm"])
@pytest.mark.parametrize(("ending", "label"), [("commit", "C"), ("rollback", "A")])
def test_an_open_transaction_is_seen_and_left_open(pooled, kind, ending, label):
    with kind(pooled) as connection:
        model = model_of(connection)
        assert model.predict_proba(ROW) == approx(ANSWER) and not connection.in_transaction()
        connection.execute(INSERT)
        connection.execute(text("CREATE TEMP TABLE mine AS SELECT * FROM lent"))
        assert model.predict(NEW) == NaiveBayes(connection, "y", table="mine").predict(NEW) == "C"
        getattr(connection, ending)()
    assert model_of(pooled).predict({"x": 5}) == label


def test_a_session_maker(pooled):
    assert model_of(sessionmaker(pooled)).predict_proba(ROW) == approx(ANSWER)
    assert pooled.pool.checkedout() == 0


@pytest.mark.parametrize("options", [{}, {"poolclass": StaticPool}], ids=["default", "static"])
def test_an_engine_in_memory_keeps_the_work_of_its_one_connection(options, tmp_path):
    engine = loaded(create_engine("sqlite://", **options))
    model = model_of(engine)
    assert model.classify(engine, table="lent", to=tmp_path / "out.parquet") == 5
    with engine.begin() as connection:
        connection.execute(INSERT)
        assert model.predict(NEW) == "C"
    assert model.predict(NEW) == "C"
    engine.dispose()


def test_an_engine_creates_no_file(tmp_path):
    with pytest.raises(LazyNBError, match="no database file"):
        model_of(create_engine(f"sqlite:///{tmp_path / 'typo.db'}")).predict(ROW)
    assert not list(tmp_path.iterdir())


class Wrapper:
    """As duckdb-engine and clickhouse-connect hand to SQLAlchemy."""

    def __init__(self):
        self.__inner = sqlite3.connect(":memory:")

    def __getattr__(self, name):
        return getattr(self.__inner, name)


def test_a_wrapped_connection():
    engine = loaded(create_engine("sqlite://", creator=Wrapper))
    assert model_of(engine).predict_proba(ROW) == approx(ANSWER)


def test_an_engine_of_another_driver():
    class Foreign:
        def __getattr__(self, name):
            return getattr(inner, name)

    inner = sqlite3.connect(":memory:")
    with pytest.raises(LazyNBError, match=r"Foreign.*postgresql \(psycopg, psycopg2"):
        model_of(create_engine("sqlite://", creator=Foreign)).predict(ROW)


def test_what_gives_no_connection(pooled):
    with pooled.connect() as connection:
        pass
    for source, cause in ((connection, "is closed"), (Session(), "bind")):
        with pytest.raises(LazyNBError, match=cause):
            model_of(source).predict(ROW)


def test_an_async_engine_is_refused(cluster):
    engine = create_engine(cluster.url.replace("postgresql", "postgresql+psycopg_async"))
    with pytest.raises(LazyNBError, match="asynchronous"):
        model_of(engine).predict(ROW)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_wrong_password_is_not_shown(cluster, driver):
    url = cluster.url.replace("://postgres@", f"+{driver}://nobody:sw0rdfish@")
    model = model_of(create_engine(url))
    with pytest.raises(LazyNBError, match="authentication failed") as caught:
        model.predict(ROW)
    assert "sw0rdfish" not in f"{caught.value} {model!r}" and caught.value.__context__ is None
