"""A backtest gives what refitting on the rows before each period would."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests.tables import messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")


def refitted(frame, starts, **options):
    """Each period's rows, accuracy and log-loss."""
    lines = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        rows = frame.filter(pl.col("t") >= start, end is None or pl.col("t") < end)
        found = NaiveBayes(frame.filter(pl.col("t") < start), "y", **options).evaluate(test=rows)
        lines += [found.rows, found.accuracy, found.log_loss, found.baseline_accuracy]
    return approx(lines, rel=1e-5)


def flat(periods):
    return periods.drop("start").to_numpy().ravel().tolist()


def shifting(days=100, rows=1_000):
    """x tells the class, and halfway through it starts to tell the other."""
    rng = np.random.default_rng(0)
    day, x = rng.integers(days, size=rows), rng.random(rows) < 0.5
    y = x ^ (day >= days / 2) ^ (rng.random(rows) < 0.05)
    return pl.DataFrame(
        {
            "t": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "x": x,
            "z": rng.random(rows),
            "y": y,
        }
    )


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", [{}, {"half_life": "2d", "weight": "w", "by": "g"}], ids=str)
def test_a_backtest_equals_refitting(engine, options, text):
    frame, kinds = messy(3, rows=90, text=text)
    options = options | {"features": list(kinds), "kinds": kinds, "time": "t"}
    found = engine.model(frame, **options).backtest("2d", 3)
    starts = [1.6e9 + day * 86400 for day in (4, 6, 8)]
    assert found.periods["start"].to_list() == starts
    assert flat(found.periods) == refitted(frame, starts, **options)
    assert found.accuracy == approx(
        np.average(found.periods["accuracy"], weights=found.periods["rows"])
    )


@pytest.mark.parametrize("options", [{"calibrate": True}, {"kinds": {"z": "binned"}}], ids=str)
def test_no_later_row_leaks_into_bins_or_weights(engine, options):
    frame = shifting(rows=300)
    found = engine.model(frame, time="t", **options).backtest(timedelta(weeks=2), 2).periods
    starts = found["start"].cast(pl.Date).to_list()
    assert starts[-1] > frame["t"].max() - timedelta(weeks=2)
    assert flat(found) == refitted(frame, starts, time="t", **options)


def test_it_shows_which_half_life_to_choose():
    plain, recent = (
        NaiveBayes(shifting(), "y", time="t", half_life=age).backtest("7d", 5)
        for age in (None, "5d")
    )
    assert plain.accuracy < 0.5 and recent.accuracy > 0.9
    assert recent.periods["start"].to_list() == [
        date(2024, 3, 6) + timedelta(7 * i) for i in range(5)
    ]
    assert "Backtest of 5 periods" in repr(recent) and "2024-03-06" in recent._repr_html_()


def test_rows_after_as_of_are_no_period():
    frame = shifting()
    found = NaiveBayes(frame, "y", time="t", as_of="2024-02-10").backtest("10d", 9).periods
    assert found["start"].to_list() == [date(2024, 1, 2) + timedelta(10 * i) for i in range(4)]
    past = frame.filter(pl.col("t") <= date(2024, 2, 10))
    assert flat(found) == refitted(past, found["start"].to_list(), time="t")


@pytest.mark.parametrize("is_last", [False, True])
def test_monthly_rows_fall_one_month_to_a_period(is_last):
    months = pl.date_range(date(2023, 1, 1), date(2024, 4, 1), "1mo", eager=True)
    months = months.dt.month_end() if is_last else months
    frame = pl.DataFrame({"t": months}).join(
        pl.DataFrame({"x": [*"rb"], "y": [*"AB"]}), how="cross"
    )
    found = NaiveBayes(frame, "y", time="t").backtest("1mo", 100).periods
    assert found["start"].equals(months[1:]) and set(found["rows"]) == {2}


def test_times_keep_their_zone_and_a_row_on_the_edge_is_the_past():
    last = datetime(2024, 5, 1, 12, 0, 0, 123457, UTC)
    times = pl.Series([last - timedelta(hours=hours) for hours in range(10)])
    frame = pl.DataFrame({"t": times.dt.convert_time_zone("Asia/Tokyo"), "x": 1, "y": [*"AB"] * 5})
    found = NaiveBayes(frame, "y", time="t").backtest("3h").periods
    assert found["start"].equals(frame["t"][[8, 5, 2]]) and set(found["rows"]) == {3}


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, ["7d"], "needs time"),
        ({"time": "t"}, ["weekly"], "every must be a positive timedelta"),
        ({"time": "t"}, ["7d", 0], "periods must be"),
        ({"time": "t"}, ["1y"], "within one period"),
    ],
)
def test_wrong_arguments(options, arguments, message):
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(shifting(), "y", **options).backtest(*arguments)


def test_on_the_command_line(lazynb, tmp_path):
    shifting().write_csv(path := tmp_path / "t.csv")
    command = ["backtest", path, "-t", "y", "--time", "t", "--every", "7d", "--periods", "3"]
    found = json.loads(lazynb(*command, "-f", "json", "--plot", tmp_path / "b.svg").stdout)
    wanted = NaiveBayes(shifting(), "y", time="t").backtest("7d", 3)
    assert (found["log_loss"], found["periods"][0]["start"]) == (
        approx(wanted.log_loss),
        "2024-03-20",
    )
    assert "Each period" in (tmp_path / "b.svg").read_text()
