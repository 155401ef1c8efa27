"""Drift is measured, a strict job stops at it, and an ordinary night passes in silence."""

import json
import math
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

import lazynb as package
from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.reports.charts.saving import save
from tests.tables import labelled, messy


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    minutes = rng.normal(180, 50, rows)
    words = [" ".join(f"w{n}" for n in rng.zipf(1.4, 8)) for _ in range(rows)]
    columns = {
        "minutes": minutes,
        "spend": np.where(rng.random(rows) < 0.02, np.nan, rng.lognormal(3, 1.5, rows)),
        "plan": rng.choice(["free", "pro", "team", "gold"], rows, p=[0.7, 0.2, 0.099, 0.001]),
        "town": [f"t{n}" for n in rng.zipf(1.2, rows) % 4_000],
        "note": words,
        "y": np.where(minutes + rng.normal(0, 50, rows) > 260, "left", "stayed"),
    }
    return pl.DataFrame(columns)


HISTORY, TONIGHT = customers(3_000), customers(1_000, 1).drop("y", "town")
IN_SECONDS = TONIGHT.with_columns(pl.col("minutes") * 60)
MODEL = NaiveBayes(HISTORY, "y", exclude="town")


def test_the_index_is_the_textbook_one(engine):
    table = labelled(A=[*"r" * 50, *[None] * 10], B=[*"b" * 40]).with_columns(
        z=pl.int_range(100) * 1.0
    )
    rows = pl.DataFrame({"x": [*"r" * 20, *"b" * 50, *"g" * 10, *[None] * 20], "other": 1})
    reading = {"table": engine.load(rows)} if engine.connection else {}
    found = engine.model(table).drift(engine.connection or rows, **reading)
    shares = [(0.5, 0.2), (0.4, 0.5), (0.1, 0.2), (0.5 / 100, 0.1)]
    index = sum((now - before) * math.log(now / before) for before, now in shares)
    assert found.columns == ["column", "drift", "missing_before", "missing_now", "unseen", "note"]
    assert found.row(0) == ("z", math.inf, 0, None, None, "absent from the rows")
    assert found.row(1)[:5] == approx(("x", index, 0.1, 0.2, 0.1))


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"calibrate": True}], ids=str)
def test_a_table_has_not_drifted_from_itself(engine, options, text):
    frame, kinds = messy(1, text=text)
    frame = frame.drop_nulls("y")
    model = engine.model(frame, features=list(kinds), kinds=kinds, **options)
    for found in (model.drift(frame), model.snapshot().drift(frame)):
        assert found["drift"].to_list() == approx([0] * (len(kinds) + ("by" in options)), abs=1e-6)


@pytest.mark.parametrize("is_snapshot", [False, True])
@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize(
    ("change", "note"),
    [
        (pl.col("minutes") * 60, "the values are higher"),
        (pl.col("minutes") / 60, "the values are lower"),
        (pl.lit(None).alias("plan"), "every value is missing"),
        (pl.when(pl.col("minutes") > 180).then("spend"), "more values are missing"),
        (pl.col("plan").str.to_uppercase(), "many values are new"),
        (pl.lit("team").alias("plan"), "the mix of values has changed"),
        (pl.col("note").str.replace_all("w", "mot"), "many values are new"),
    ],
    ids=range(7),
)
def test_a_broken_column_comes_first_and_stops_a_strict_run(change, note, calibrate, is_snapshot):
    model = NaiveBayes(HISTORY[:1_000], "y", exclude="town", calibrate=calibrate)
    model, rows = model.snapshot() if is_snapshot else model, TONIGHT.with_columns(change)
    name, found = change.meta.output_name(), model.drift(rows)
    assert found["column", "note"].row(0) == (name, note) and found["drift"][1] < 0.1
    with pytest.raises(LazyNBError, match=rf"strict run: '{name}' \({note}\)\. Nothing"):
        model.classify(rows, strict=True)


@pytest.mark.filterwarnings("ignore:Values never seen")
@pytest.mark.parametrize("rows", [1, 3, 10, 30, 200])
def test_a_small_batch_does_not_fail_by_chance(rows):
    models = [NaiveBayes(HISTORY, "y"), NaiveBayes(HISTORY, "y").snapshot()]
    for seed in range(1, 41):
        batch = customers(rows, seed)
        assert len(models[seed > 4].classify(batch, strict=True)) == rows


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_plain_run_warns_of_what_is_gross(calibrate, tmp_path):
    model = NaiveBayes(HISTORY, "y", exclude="town", calibrate=calibrate)
    assert len(model.classify(TONIGHT)) == 1_000
    with pytest.warns(LazyNBWarning, match=r"far from the table in 'minutes' \(the values are hi"):
        model.classify(IN_SECONDS)
    with pytest.warns(LazyNBWarning, match=r"'plan' \(every value is missing"):
        model.classify(TONIGHT.with_columns(plan=None), to=tmp_path / "out.csv")


def test_rows_are_compared_with_their_own_groups():
    table = HISTORY.with_columns(pl.col("minutes") + 500 * (pl.col("plan") == "pro"))
    model = NaiveBayes(table, "y", by="plan", features=["minutes"])
    assert model.drift(table.filter(plan="pro"))["drift"].max() < 0.01
    lost = table.with_columns(plan=None)
    with pytest.warns(LazyNBWarning, match=r"'plan' \(it has none of their groups"):
        model.classify(lost)
    with pytest.raises(LazyNBError, match=r"'plan' \(every value is missing"):
        model.classify(lost, strict=True)


def test_a_strict_job_leaves_the_earlier_output_and_says_why(tmp_path):
    out, summary = tmp_path / "out.parquet", tmp_path / "run.json"
    assert MODEL.classify(TONIGHT, to=out, strict=True, summary=summary) == 1_000
    earlier, found = out.read_bytes(), json.loads(summary.read_text())
    counts = dict(pl.read_parquet(out)["prediction"].value_counts().rows())
    assert (found["status"], found["rows"], found["predictions"]) == ("ok", 1_000, counts)
    assert (found["warnings"], found["no_prediction"], len(found["drift"])) == ([], 0, 4)
    for rows in (IN_SECONDS, TONIGHT.drop("minutes")):
        with pytest.raises(LazyNBError, match="'minutes'"):
            MODEL.classify(rows, to=out, strict=True, summary=summary)
        found = json.loads(summary.read_text())
        assert (found["status"], found["drift"][0]["column"]) == ("failed", "minutes")
    assert out.read_bytes() == earlier and {*tmp_path.iterdir()} == {out, summary}
    with pytest.warns(LazyNBWarning) as caught:
        MODEL.classify(IN_SECONDS.drop("plan"), summary=summary)
    assert json.loads(summary.read_text())["warnings"] == [str(w.message) for w in caught]


def test_a_strict_run_of_no_rows_keeps_the_earlier_output(tmp_path):
    TONIGHT.clear().write_csv(empty := tmp_path / "empty.csv")
    MODEL.classify(TONIGHT, to=(out := tmp_path / "out.parquet"), strict=True)
    for rows in (empty, TONIGHT.clear()):
        with pytest.raises(LazyNBError, match="no rows"):
            MODEL.classify(rows, to=out, strict=True)
    assert len(pl.read_parquet(out)) == len(TONIGHT)


def test_a_run_without_its_tables_leaves_no_earlier_ok(tmp_path):
    history, summary = tmp_path / "history.csv", tmp_path / "run.json"
    TONIGHT.with_columns(y=pl.int_range(1_000) % 2).write_csv(history)
    model = NaiveBayes(history, "y")
    for rows in (tmp_path / "gone.csv", TONIGHT):
        model.classify(TONIGHT, summary=summary)
        if rows is TONIGHT:
            history.unlink()
        with pytest.raises(LazyNBError, match="No file") as raised:
            model.classify(rows, summary=summary)
        found = json.loads(summary.read_text())
        assert (found["status"], found["error"]) == ("failed", str(raised.value))


def test_a_summary_replaces_no_table(tmp_path):
    HISTORY.write_csv(history := tmp_path / "history.csv")
    TONIGHT.write_csv(tonight := tmp_path / "tonight.csv")
    before = history.read_bytes(), tonight.read_bytes()
    for summary in (history, tonight, tmp_path / "x" / ".." / "out.csv", "-"):
        with pytest.raises(LazyNBError, match="summary"):
            NaiveBayes(history, "y").classify(tonight, to=tmp_path / "out.csv", summary=summary)
    assert (history.read_bytes(), tonight.read_bytes()) == before


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("folder", ["dt=%F", "day=%Y%m%d", "run=%FT00", "year=%Y/month=%m/day=%d"])
def test_the_date_of_a_partition_is_no_news(folder, calibrate, tmp_path):
    for day, rows in enumerate(HISTORY.drop("town", "note").iter_slices(500)):
        place = tmp_path / ("history" if day < 5 else "new") / f"{date(2024, 1, 1 + day):{folder}}"
        rows.write_parquet(place / "part.parquet", mkdir=True)
    model = NaiveBayes(tmp_path / "history", "y", calibrate=calibrate)
    for tonight in (tmp_path / "new", place / "part.parquet"):
        assert len(model.classify(tonight, strict=True)) == 500
    assert "partition's date" in model.describe()["note"][-1]


@pytest.mark.parametrize("as_text", [False, True])
def test_nor_is_a_new_date_in_a_column(as_text):
    day = pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.int_range(pl.len()) % 20)
    dated = [day.alias("day"), pl.lit(date(2024, 1, 1) + timedelta(40)).alias("day")]
    history, tonight = (d.cast(pl.String) if as_text else d for d in dated)
    model = NaiveBayes(
        HISTORY.with_columns(history), "y", features=["day", "minutes"], calibrate=True
    )
    assert len(model.classify(TONIGHT.with_columns(tonight), strict=True)) == 1_000


def test_a_strict_run_on_a_spark_frame(spark_engine):
    assert MODEL.classify(spark_engine.frame(TONIGHT), strict=True, reasons=1).count() == 1_000
    with pytest.raises(LazyNBError, match="'minutes'"):
        MODEL.classify(spark_engine.frame(IN_SECONDS), strict=True)


def test_text_stays_text_in_the_chart(tmp_path):
    nasty = "<script>alert(1)</script>"
    table = labelled(A="rr", B="b").rename({"x": nasty})
    save(package.plot_drift(NaiveBayes(table, "y").drift(table)), tmp_path / "d.html")
    assert "<script" not in (page := (tmp_path / "d.html").read_text()) and "&lt;script" in page


def test_on_the_command_line(lazynb, tmp_path):
    HISTORY.drop("town").write_csv(tmp_path / "history.csv")
    IN_SECONDS.write_csv(tmp_path / "tonight.csv")
    flags = ["history.csv", "-t", "y", "-i", "tonight.csv"]
    done = lazynb(
        "classify", *flags, "--strict", "--summary", "run.json", cwd=tmp_path, check=False
    )
    assert done.stdout == "" and "'minutes' (the values are higher)" in done.stderr
    found = lazynb("drift", *flags, "-f", "json", "--plot", "drift.svg", cwd=tmp_path).stdout
    assert json.loads(found) == json.loads((tmp_path / "run.json").read_text())["drift"]
    assert "Drift by column" in (tmp_path / "drift.svg").read_text()


def test_a_strict_run_excuses_no_absent_column_in_a_single_row():
    with pytest.raises(LazyNBError, match=r"'plan' \(absent from the rows"):
        MODEL.classify(TONIGHT.drop("plan").row(0, named=True), strict=True)


@pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
@pytest.mark.parametrize("has_numbers", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"by": "g"}, {"weight": "w", "time": "t", "half_life": "2d"}], ids=str
)
def test_a_summary_has_the_drift_of_its_rows(engine, options, has_numbers, tmp_path):
    frame, kinds = messy(1, text=True)
    if not has_numbers:
        kinds = {name: kind for name, kind in kinds.items() if frame[name].dtype == pl.String}
    model = engine.model(frame, features=list(kinds), kinds=kinds, **options)
    for rows in (frame[::3], frame[::3].drop(next(iter(kinds)))):
        model.classify(rows, summary=(path := tmp_path / "run.json"))
        found = {line["column"]: line["drift"] for line in json.loads(path.read_text())["drift"]}
        wanted = model.drift(rows).filter(pl.col("drift").is_finite())
        assert len(wanted) and [found[x] for x in wanted["column"]] == approx([*wanted["drift"]])
