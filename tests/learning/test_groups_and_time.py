import warnings
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from tests.tables import labelled

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


@pytest.mark.parametrize(
    "options", [{}, {"kinds": {"body_mass_g": "binned"}}, {"calibrate": True}], ids=str
)
def test_by_equals_a_model_for_each_group(engine, penguins, options):
    rows = penguins.gather_every(23)
    found = engine.model(penguins, "species", by="island", **options).predict_proba(rows)
    assert found.columns == ["Adelie", "Chinstrap", "Gentoo"]
    for row, chances in zip(rows.to_dicts(), found.to_dicts(), strict=True):
        alone = NaiveBayes(
            penguins,
            "species",
            where=pl.col("island") == row["island"],
            exclude="island",
            **options,
        )
        assert chances == approx(dict.fromkeys(chances, 0) | alone.predict_proba(row), abs=1e-9)


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_group_with_no_rows_predicts_null(engine, calibrate):
    table = labelled("shop area x", A=[(1, "n", 1.0)], B=[(2, "n", 2.0), (2, "s", 3.0)])
    model = engine.model(table, by=["shop", "area"], calibrate=calibrate)
    assert model.predict_proba({"shop": 1, "area": "n", "x": 2}) == {"A": 1, "B": 0}
    assert model.predict_proba({"shop": 9, "area": "n", "x": 2}) == {"A": None, "B": None}
    rows = pl.DataFrame({"shop": [1, 2, None], "area": "s", "x": 1})
    assert model.predict(rows).to_list() == [None, "B", None]


@pytest.mark.parametrize(
    "options",
    [{"ddof": 1}, {"calibrate": True}, {"kinds": {"sex": "bernoulli", "year": "poisson"}}],
    ids=str,
)
def test_whole_weights_equal_repeated_rows(engine, penguins, options):
    weighted = penguins.with_columns(w=pl.int_range(pl.len()) % 4)
    repeated = penguins[[i for i, w in enumerate(weighted["w"]) for _ in range(w)]]
    found = engine.model(weighted, "species", weight="w", **options).predict_proba(penguins)
    assert found.to_numpy() == approx(
        NaiveBayes(repeated, "species", **options).predict_proba(penguins).to_numpy(), abs=1e-9
    )


@pytest.mark.parametrize(
    "stamp",
    [datetime.date, lambda t: t, lambda t: t.replace(tzinfo=UTC)],
    ids=["date", "naive", "zoned"],
)
def test_age_counts_from_the_newest_row_kept(engine, stamp):
    days = [
        datetime(2001, 1, 1),
        datetime(2001, 1, 11),
        datetime(2001, 1, 21),
        datetime(9999, 1, 1),
    ]
    table = pl.DataFrame({"t": [*map(stamp, days), None], "y": list("ABCDE")})
    options = {"time": "t", "half_life": timedelta(days=10), "prior": "empirical"}
    assert engine.model(table, **options).predict_proba({}) == approx(
        {"A": 1 / 7, "B": 2 / 7, "C": 4 / 7}
    )
    earlier = engine.model(table, as_of=date(2001, 1, 11), **options)
    assert earlier.predict_proba({}) == approx({"A": 1 / 3, "B": 2 / 3})


def test_a_class_that_faded_long_ago_keeps_its_shape(engine):
    table = labelled("t x", old=[(0, 1.0), (0, 3.0), (1, 2.0)], new=[(10**6, 8.0), (10**6, 9.0)])
    found = (
        engine.model(table, time="t", half_life="1s")
        .probabilities()
        .filter(column="x", label="old")
    )
    assert found.select("mean", "variance").row(0) == approx((2.0, 0.5))


def test_a_row_written_just_now_counts_in_any_zone(monkeypatch):
    import time

    for zone in ("Asia/Tokyo", "America/Denver"):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        table = pl.DataFrame(
            {"t": [datetime.now(), datetime.now(UTC).replace(tzinfo=None)], "y": list("AB")}
        )
        assert len(NaiveBayes(table, "y", time="t").predict_proba({})) == 2
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({}, lambda model: model.predict({"x": 1})),
        ({"half_life": "9d", "by": "g"}, lambda model: model.predict({"x": 1, "g": "a"})),
        ({"calibrate": True, "by": "g"}, NaiveBayes.snapshot),
        ({}, lambda model: model.evaluate(2)),
        ({}, NaiveBayes.importance),
    ],
    ids=["predict", "decay", "snapshot", "evaluate", "importance"],
)
def test_one_warning_counts_the_labelled_rows_without_a_time(engine, options, call):
    days = [date(2024, 1, day) for day in range(1, 21)] + [None] * 4
    table = pl.DataFrame({"t": days, "x": range(24), "g": "a", "y": [*"AB" * 11, "A", None]})
    with warnings.catch_warnings(record=True, action="always", category=LazyNBWarning) as caught:
        call(engine.model(table, time="t", **options))
    assert [str(w.message) for w in caught if "no time" in str(w.message)] == [
        "3 labelled row(s) have no time in 't', and were left out."
    ]


@pytest.mark.parametrize(
    ("times", "calendar"),
    [
        ([2019, 2024], "years"),
        ([202312, 202401], "years and months"),
        ([20231231, 99991231], "dates without dashes"),
        ([45291.5, 45292.0], "serial days"),
        ([2460309.5, 2460310.5], "Julian days"),
        ([20231231235959, 20240101000000], "dates and times"),
        ([1_704_067_200_000, 1_704_153_600_000], "milliseconds"),
        ([1_704_067_200_000_000, 1_704_153_600_000_000], "microseconds"),
    ],
)
def test_numbers_of_another_calendar_are_refused(engine, times, calendar):
    model = engine.model(pl.DataFrame({"t": times, "y": list("AB")}), time="t", half_life="30d")
    with pytest.raises(LazyNBError, match=f"'t' holds numbers .*{calendar}.* Unix seconds"):
        model.predict({})


@pytest.mark.parametrize(
    ("times", "half_life"),
    [([1_704_067_200, 1_704_153_600], "1d"), ([0, 86_400], "1d"), ([2023, 2024], "1s")],
)
def test_numbers_are_seconds(engine, times, half_life):
    table = pl.DataFrame({"t": times, "y": list("AB")})
    model = engine.model(table, time="t", half_life=half_life, prior="empirical")
    assert model.predict_proba({}) == approx({"A": 1 / 3, "B": 2 / 3})


def test_julian_days_in_a_sqlite_date_column_are_refused(sqlite_engine):
    sqlite_engine.run("CREATE TABLE days (t DATE, y TEXT)")
    sqlite_engine.run("INSERT INTO days VALUES (julianday('2024-01-01'), 'A')")
    with pytest.raises(LazyNBError, match="Julian days"):
        NaiveBayes(sqlite_engine.connection, "y", time="t", as_of="2023-01-01").predict({})
