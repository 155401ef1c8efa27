"""Columns that share a scan, once ANALYZE has sized them, are counted as they are apart."""

import polars as pl
import psycopg
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lazynb import NaiveBayes
from lazynb.engines.databases.postgres import planning
from tests.tables import messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0}, {"weight": "w", "time": "t", "half_life": "3d"}], ids=str
)
def test_both_routes_agree(postgresql_engine, statements, options):
    frame, kinds = messy(7, rows=600, text=True)
    frame = frame.with_columns(pl.col(pl.Float64).abs())  # either zero may stand for both
    frame = frame.with_columns(wide=pl.int_range(600).cast(pl.String), few=pl.int_range(600) % 9)
    kinds = {name: kind for name, kind in kinds.items() if kind != "complement"}
    kinds |= {"wide": "categorical", "few": "categorical"}
    table = postgresql_engine.load(frame)
    postgresql_engine.run(f"ANALYZE {table}")
    options = options | {"features": list(kinds), "kinds": kinds}
    packed = NaiveBayes(postgresql_engine.connection, "y", table=table, **options)
    apart = NaiveBayes(postgresql_engine.connection, "y", query=f"TABLE {table}", **options)
    for ask in (lambda model: model.predict_proba(frame[:30]), NaiveBayes.probabilities):
        found = ask(packed)
        assert "lazynb_pack_0" in "".join(statements())
        assert_frame_equal(found, ask(apart))
        assert "lazynb_pack" not in "".join(statements())


@pytest.fixture
def long_table(postgresql_engine, monkeypatch):
    """A table that is long enough for the values of its first rows to be expected in the rest."""
    monkeypatch.setattr(planning, "FIRST_ROWS", 200)
    monkeypatch.setattr(planning, "_LEAST_ROWS", 1_000)
    number = pl.int_range(2_000)
    frame = pl.select(
        y=number % 3 == 0,
        text=pl.Series(["it's", "a\\b", "", " ", "É", None, "%s $1"]).gather(
            pl.select(number % 7).to_series()
        ),
        code=number % 5,
        day=(number % 4).cast(pl.Date),
        late=(number // 1_500).cast(pl.String),
        w=1 + number % 2,
    )
    table = postgresql_engine.load(frame)
    postgresql_engine.run(f"ANALYZE {table}")
    return table, frame.drop("y", "w").row(0, named=True)


@pytest.mark.parametrize("weight", [None, "w"])
def test_expected_values_give_the_same_answer(postgresql_engine, long_table, statements, weight):
    (table, row), connection = long_table, postgresql_engine.connection
    options = {"kinds": dict.fromkeys(row, "categorical"), "weight": weight}
    quick = NaiveBayes(connection, "y", table=table, **options)
    plain = NaiveBayes(connection, "y", query=f"TABLE {table}", **options)

    def groupings():
        expected = plain.predict_proba(row)
        statements()
        assert quick.predict_proba(row) == approx(expected, rel=1e-12)
        return [sql.count("how many values") for sql in statements()]

    assert groupings() == [0, 1]  # the first rows lack a value that ANALYZE saw in `late`
    postgresql_engine.run(f"INSERT INTO {table} VALUES (true, 'new', 9, NULL, '0', 1)")
    assert groupings() == [0, 1, 2]
    postgresql_engine.run(f"DELETE FROM {table} WHERE text IN ('new', 'É')")
    assert groupings()[0] == 0


def test_no_values_are_expected_without_a_snapshot(postgresql_engine, long_table, statements):
    table, row = long_table
    with psycopg.connect(postgresql_engine.url) as connection:
        connection.execute("SELECT 1")  # which begins a READ COMMITTED transaction
        NaiveBayes(connection, "y", table=table).predict({"text": row["text"]})
    assert len(statements()) == 1


def test_counting_bins_leaves_the_callers_planner_settings(postgresql_engine, long_table):
    table, _ = long_table
    with psycopg.connect(postgresql_engine.url) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("SET LOCAL enable_sort = off")
        NaiveBayes(connection, "y", table=table, kinds={"code": "binned"}).predict({"code": 1})
        assert connection.execute("SHOW enable_sort").fetchone() == ("off",)
