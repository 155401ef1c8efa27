"""Dates and times count as their weekday, month and hour, in UTC, on every engine."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes, load
from lazynb.engines.databases import DATABASES
from lazynb.snapshots.checks import check_estimate
from lazynb.stats import calendar
from tests import reference
from tests.tables import labelled
from tests.tasks.test_evaluate import refitted

KINDS = {"day": "calendar", "at": "calendar", "zoned": "calendar"}
X = {"x": "calendar"}
EDGES = [
    datetime(1, 1, 1),
    datetime(1500, 3, 1),
    datetime(1900, 2, 28, 23, 59, 59),
    datetime(1969, 12, 31, 23, 59, 59, 500_000),
    datetime(1970, 1, 1),
    datetime(2024, 2, 29, 23, 59, 59, 999_000),
    datetime(2024, 3, 1),
    datetime(9999, 12, 31, 23),
]


def dated(rows=40):
    """Times on both sides of 1970, with gaps."""
    rng = np.random.default_rng(0)
    hours = rng.integers(-30_000, 30_000, rows - 3).tolist()
    at = pl.Series([*EDGES[3:6], *(datetime(1970, 1, 1) + timedelta(hours=h) for h in hours)])
    return pl.DataFrame(
        {
            "day": at.dt.date().shift(2),
            "at": at.shift(-1, fill_value=None).scatter(0, EDGES[3]),
            "zoned": at.reverse().dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
            "g": rng.choice(["u", "v"], rows),
            "w": rng.integers(1, 4, rows),
            "t": 1.7e9 + 40_000.0 * np.arange(rows),
            "y": rng.choice(["A", "B", "C"], rows),
        }
    )


def weekends():
    days = pl.date_range(date(2023, 1, 1), date(2023, 12, 31), eager=True)
    return pl.DataFrame({"x": days, "y": days.dt.weekday() > 5})


@pytest.fixture
def abroad(engine):
    """The engine, in a session whose zone is far from UTC."""
    if engine.name in ("polars", "sqlite"):
        yield engine
    elif engine.name == "spark":
        zone = engine.connection.conf.get("spark.sql.session.timeZone")
        engine.run("SET TIME ZONE 'America/St_Johns'")
        yield engine
        engine.connection.conf.set("spark.sql.session.timeZone", zone)
    elif engine.name == "clickhouse":
        engine.run("SET session_timezone = 'America/St_Johns'")
        yield engine
    elif engine.name in ("mysql", "mariadb"):
        engine.run("SET time_zone = '-03:30'")
        yield engine
    else:
        engine.run("SET TimeZone = 'America/St_Johns'")
        yield engine


@pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0}, {"weight": "w", "half_life": 400_000}, {"by": "g"}], ids=str
)
def test_scores_follow_the_formula(abroad, options):
    frame, asked = dated(), dated(46).tail(12)
    timed = {"time": "t", "half_life": timedelta(seconds=400_000)} if "half_life" in options else {}
    model = abroad.model(frame, features=list(KINDS), kinds=KINDS, **options | timed)
    plain = {name: value for name, value in options.items() if name != "by"}
    found = model.predict_joint_log_proba(asked).to_dicts()
    for row, scores in zip(asked.to_dicts(), found, strict=True):
        rows = frame.filter(g=row["g"]) if "by" in options else frame
        assert scores == approx(reference.joint(rows.to_dicts(), row, KINDS, **plain))
    assert model.predict_joint_log_proba(row) == approx(scores)


def test_each_part_is_the_same_in_numpy_polars_and_sql(engine):
    seconds = [*(t.replace(tzinfo=UTC).timestamp() for t in EDGES), None, 1e18, -1e18]
    expected = [(t.weekday(), t.month - 1, t.hour) for t in EDGES] + [(None,) * 3] * 3
    frame = pl.DataFrame({"x": seconds}).with_row_index("i").cast({"i": pl.Int64})
    transforms = [*calendar.PARTS, calendar.CALENDAR_CODE]
    if engine.name == "polars":
        numbers = calendar.date_parts(frame["x"].to_numpy()).T.tolist()
        assert [tuple(None if n < 0 else n for n in row) for row in numbers] == expected
        found = frame.select(
            t.expression(pl.col("x")).alias(str(i)) for i, t in enumerate(transforms)
        ).rows()
    else:
        [dialect] = [d.dialect for d in DATABASES if d.dialect.name == engine.name]
        items = ", ".join(transform.sql(dialect, "x") for transform in transforms)
        found = engine.run(f"SELECT {items} FROM {engine.load(frame)} ORDER BY i")
    assert [row[:3] for row in found] == expected
    codes = np.array([row[3] for row in found[: len(EDGES)]])
    assert [*map(tuple, calendar.parts_of_codes(codes).T)] == expected[: len(EDGES)]


def test_the_hour_adds_nothing_to_a_date(engine):
    days = engine.model(weekends(), kinds=X)
    midnights = engine.model(weekends().cast({"x": pl.Datetime}), kinds=X)
    expected = days.predict_joint_log_proba({"x": date(2024, 3, 5)})
    for model in (days, midnights):
        assert model.predict_joint_log_proba({"x": "2024-03-05 14:00:00"}) == approx(expected)
        assert model.explain({"x": "2024-03-05"}).table["note"][1] == "Tuesday, March"
        assert model.probabilities()["value"].drop_nulls().n_unique() == 7 + 12


def test_explain_and_probabilities_name_the_parts(engine):
    table = labelled(A=[datetime(2024, 3, 5, 14)] * 2, B=[datetime(2024, 3, 6, 9)])
    model = engine.model(table, kinds=X)
    explained = model.explain({"x": "2025-03-04T15:30:00+01:00"})
    assert explained.table["note"][1] == "Tuesday, March, 14h"
    assert explained.table["log_p_A"][1] == approx(np.log(3 / 4 * 1 * 3 / 4))
    assert "2 rows" in repr(explained)
    assert model.explain({"x": "2024-04-03 09:00"}).table["note"][1] == (
        "Wednesday, April (never seen), 9h"
    )
    assert model.explain({"x": None}).table["note"][1] == "skipped: no value"
    listed = model.probabilities().filter(column="x", label="A")
    assert listed["value"].to_list() == ["Tuesday", "Wednesday", "March", "9h", "14h"]
    assert listed["probability"].to_list() == approx([3 / 4, 1 / 4, 1, 1 / 4, 3 / 4])


def test_calibrate_uses_dates_but_not_the_time_column(engine):
    frame = weekends().with_columns(t=date(2024, 1, 1))
    plain = engine.model(frame).describe()
    assert plain["kind"][0] is None and "calendar" in plain["note"][0]
    model = engine.model(frame, calibrate=True, time="t")
    assert model.describe()["kind"].to_list() == ["calendar", None, None]
    assert model.predict([{"x": "2024-03-08"}, {"x": "2024-03-09"}]).to_list() == [False, True]
    assert model.evaluate(2).accuracy == 1
    assert model.importance().row(0)[:2] == ("x", approx(0.86, abs=0.02))


@pytest.mark.parametrize("options", [{"kinds": X}, {"calibrate": True}], ids=str)
@pytest.mark.parametrize("by", [None, "g"])
def test_a_column_without_any_date_says_nothing(engine, options, by, tmp_path):
    frame = pl.DataFrame({"x": pl.Series([None] * 4, dtype=pl.Date), "g": "u", "y": list("AAAB")})
    model, row = engine.model(frame, by=by, **options), {"x": "2024-03-05", "g": "u"}
    model.snapshot().save(tmp_path / "s.lnb")
    for asked in (model, load(tmp_path / "s.lnb")):
        assert asked.predict_proba(row)["A"] == approx(4 / 6, abs=0.05)
        assert asked.probabilities().filter(column="x").is_empty()
    assert model.importance().filter(column="x")["importance"].item() == 0


@pytest.mark.parametrize(
    "options", [{}, {"weight": "w", "by": "g"}, {"time": "t", "half_life": "2d"}], ids=str
)
@pytest.mark.parametrize("folds", ["fold", "loo"])
def test_evaluate_equals_refitting(engine, options, folds):
    frame = dated(20).with_columns(fold=pl.int_range(20) % (20 if folds == "loo" else 3))
    options = options | {"features": list(KINDS), "kinds": KINDS}
    found = engine.model(frame, **options).evaluate(folds)
    assert (found.accuracy, found.log_loss) == refitted(frame, frame["fold"], **options)


def test_snapshots_save_add_and_remove(engine, tmp_path):
    frame, options = dated(), {"features": list(KINDS), "kinds": KINDS, "by": "g", "weight": "w"}
    engine.model(frame[:30], **options).snapshot().save(tmp_path / "s.lnb")
    changed = load(tmp_path / "s.lnb").add(frame[30:]).remove(frame[:10])
    changed.save(tmp_path / "s.lnb")
    found = load(tmp_path / "s.lnb").predict_proba(frame).to_numpy()
    assert found == approx(NaiveBayes(frame[10:], "y", **options).predict_proba(frame).to_numpy())
    with pytest.raises(LazyNBError, match="never added"):
        changed.remove(frame[:10])


def test_a_snapshot_cannot_hold_a_code_of_no_month():

    taken = NaiveBayes(weekends(), "y", kinds=X).snapshot()._estimate
    counts = taken.statistics.counts["x"]
    taken.statistics.counts["x"] = replace(counts, values=pl.Series(counts.values) + calendar.CODES)
    with pytest.raises(ValueError, match="not of its type"):
        check_estimate(taken)


def test_dates_of_a_text_file(tmp_path, lazynb):
    path = tmp_path / "t.csv"
    weekends().with_columns(local=pl.col("x").dt.strftime("%d/%m/%y")).write_csv(path)
    model = NaiveBayes(path, "y", calibrate=True)
    assert model.describe()["kind"].to_list() == ["calendar", None, None]
    assert model.score(path) == 1
    with pytest.raises(LazyNBError, match="either month"):
        NaiveBayes(path, "y", kinds={"local": "calendar"}).predict({"local": "2024-03-09"})
    answer = lazynb("predict", path, "--target", "y", "--kind", "x=calendar", "x=2024-03-09")
    assert "true" in answer.stdout.lower()


def test_sqlite_text_that_is_no_date_fails_only_a_model_that_names_it():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (x DATE, y TEXT)")
        connection.execute("INSERT INTO t VALUES ('01/02/2024', 'A'), ('2024-01-02', 'B')")
        model = NaiveBayes(connection, "y", table="t", calibrate=True)
        assert model.predict({"x": "01/02/2024"}) == "A"
        with pytest.raises(LazyNBError, match=r"01/02/2024.*Correct the cell\.$"):
            NaiveBayes(connection, "y", table="t", kinds=X).predict({"x": "2024-01-02"})


def test_what_calendar_refuses():
    with pytest.raises(LazyNBError, match="cannot be calendar"):
        NaiveBayes(labelled(A=[1], B=[2]), "y", kinds=X).describe()
