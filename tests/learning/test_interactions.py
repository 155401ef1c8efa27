"""calibrate=True crosses columns, and every count still comes from the table as it is."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import average_precision_score

import lazynb
from lazynb import NaiveBayes
from tests.tables import public

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
ASKED = {"plan": "free", "tenure": 3, "spend": 0.5, "joined": datetime(2024, 3, 5, 14)}


def customers(rows=1_200, seed=0):
    """New customers on the free plan leave, and so do old ones who pay."""
    rng = np.random.default_rng(seed)
    plan, tenure = rng.choice(["free", "it's paid"], rows), rng.integers(0, 12, rows)
    spend = rng.normal(size=rows)
    left = ((plan == "free") == (tenure < 6)) ^ (rng.random(rows) < 0.1) | (spend > 1.5)
    hours = rng.integers(0, 8_000, rows).tolist()
    return pl.DataFrame(
        {
            "plan": pl.Series(plan).scatter(range(0, rows, 40), None),
            "tenure": tenure,
            "spend": pl.Series(spend).scatter(range(1, rows, 30), None),
            "joined": [datetime(2023, 1, 1) + timedelta(hours=h) for h in hours],
            "churn": np.where(left, "yes", "no"),
        }
    )


def parity(rows, seed, dtype):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 2, (2, rows))
    noise = {f"number{i}": rng.normal(size=rows) for i in range(5)}
    noise |= {f"text{i}": rng.choice(list("pqrs"), rows) for i in range(5)}
    return pl.DataFrame(noise | {"a": a, "b": b, "y": a ^ b}).cast({"a": dtype, "b": dtype})


def chances(model, rows):
    return model.predict_proba(rows).to_numpy()


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Boolean])
def test_parity_is_learned_unless_interactions_are_off(dtype):
    table, others = parity(1_000, 0, dtype), parity(500, 1, dtype)
    assert NaiveBayes(table, "y", calibrate=True).score(others) == 1
    assert NaiveBayes(table, "y", calibrate=True, interactions=False).score(others) < 0.6


@pytest.mark.parametrize(
    "options",
    [{}, {"by": "shop"}, {"weight": "copies"}, {"time": "seen", "half_life": "400d"}],
    ids=str,
)
def test_every_engine_gives_one_answer_for_a_row_and_a_batch(engine, options):
    row = pl.int_range(pl.len())
    table = customers().with_columns(shop=row % 2, copies=row % 3 + 1, seen=pl.col("joined"))
    options = options | {"calibrate": True, "features": list(ASKED)}
    asked = table.head(50)
    wanted = chances(NaiveBayes(table, "churn", **options), asked)
    model = engine.model(table, "churn", **options)
    assert chances(model, asked) == approx(wanted, abs=1e-6)
    assert [*model.predict_proba(asked.row(7, named=True)).values()] == approx(wanted[7], abs=1e-6)
    assert np.mean((wanted[:, 1] > 0.5) == (asked["churn"] == "yes").to_numpy()) > 0.8


def test_a_group_is_calibrated_as_its_own_table():
    first = customers().with_columns(shop=1)
    second = customers(600, 1).with_columns(pl.col("churn").replace("no", "stayed"), shop=2)
    grouped = NaiveBayes(pl.concat([first, second]), "churn", by="shop", calibrate=True)
    together = grouped.predict_proba(pl.concat([second.head(9), first.head(9)]))
    alone = NaiveBayes(second.drop("shop"), "churn", calibrate=True).predict_proba(second.head(9))
    assert together.head(9)[alone.columns].to_numpy() == approx(alone.to_numpy(), abs=1e-9)
    assert together["no"].head(9).max() == 0


def test_rows_outside_the_sample_are_counted(monkeypatch):
    monkeypatch.setattr("lazynb.learning.calibration.SAMPLE_ROWS", 600)
    table = parity(3_000, 0, pl.String)
    lines = NaiveBayes(table, "y", calibrate=True).explain({"a": "1", "b": "0"}).table
    line = lines.filter(value="a = 1 and b = 0").row(0, named=True)
    assert (line["count_0"], line["count_1"]) == (0, len(table.filter(a="1", b="0")))


def test_an_inserted_row_changes_the_next_answer():
    tables, asked = [parity(500, 0, pl.String)["a", "b", "y"]], {"a": "1", "b": "0"}
    model = NaiveBayes(lambda: pl.concat(tables), "y", calibrate=True)
    before = model.predict_proba(asked)[0]
    tables.append(pl.DataFrame([asked | {"y": 0}]))
    assert model.predict_proba(asked)[0] > 2 * before


def test_null_is_a_level_and_an_absent_column_is_skipped():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.3
    table = pl.DataFrame({"x": np.where(y, np.nan, rng.random(600)), "z": rng.random(600), "y": y})
    model = NaiveBayes(table, "y", calibrate=True)
    assert model.predict_proba({"x": None, "z": 0.5})[True] > 0.95
    assert 0.1 < model.predict_proba({"z": 0.5})[True] < 0.5


def test_a_column_without_a_term_stands_in_for_absent_ones(penguins):
    model = NaiveBayes(penguins, "species", calibrate=True)
    for answers in (model, model.snapshot()):
        assert answers.predict_proba({"body_mass_g": 5_800})["Gentoo"] > 0.9
        assert answers.predict_proba({"bill_depth_mm": 14})["Gentoo"] > 0.9


@pytest.mark.parametrize("by", [None, "shop"])
def test_mappings_with_different_names_answer_in_a_list_as_alone(by):
    table = customers().with_columns(shop=pl.int_range(pl.len()) % 2)
    model = NaiveBayes(table, "churn", by=by, calibrate=True).snapshot()
    rows = [ASKED, {"tenure": 3}, {"plan": None, "tenure": 3}, {"plan": "free", "spend": 2}, {}]
    rows = [row | {"shop": number % 2} for number, row in enumerate(rows)]
    together = model.predict_joint_log_proba(rows).to_dicts()
    for row, joint in zip(rows, together, strict=True):
        assert model.predict_joint_log_proba(row) == approx(joint)
        assert model.explain(row).table["log_p_yes"].sum() == approx(joint["yes"])


def test_an_explanation_adds_up_and_spells_out_the_interaction():
    model = NaiveBayes(customers(), "churn", calibrate=True)
    why = model.explain(ASKED)
    said = "plan = free and tenure under 6"
    for label, joint in model.predict_joint_log_proba(ASKED).items():
        assert why.table[f"log_p_{label}"].sum() == approx(joint)
    assert why.table.filter(kind="interaction")["value"].str.starts_with(said).any()
    assert said in why._repr_html_()
    assert all(
        text in why.plot().to_json() for text in why.table.filter(kind="interaction")["value"]
    )


def test_importance_lists_the_interaction_first():
    ranked = NaiveBayes(parity(1_000, 0, pl.String), "y", calibrate=True).importance()
    assert ranked.row(0)[:2] == ("a × b", approx(1, abs=0.02))


@pytest.mark.parametrize("by", [None, "region"])
def test_an_interaction_is_as_important_under_survey_weights(by):
    rng = np.random.default_rng(0)
    region = np.arange(1_000) % 2
    weight = rng.uniform(50, 150, 1_000) * (1 + 9 * region)
    table = parity(1_000, 0, pl.String).with_columns(region=region, weight=weight)
    ranked = NaiveBayes(table, "y", weight="weight", by=by, calibrate=True).importance()
    assert ranked.row(0)[:2] == ("a × b", approx(1, abs=0.05))


def test_a_weekday_crosses_with_another_column(engine):
    table = customers().drop_nulls().with_columns(is_weekend=pl.col("joined").dt.weekday() > 5)
    table = table.select("plan", "joined", y=pl.col("is_weekend") == (pl.col("plan") == "free"))
    assert engine.model(table, "y", calibrate=True).score(table) == 1


def test_a_column_with_many_values_crosses_by_its_commonest(engine):
    rng = np.random.default_rng(0)
    town, is_new = np.minimum(rng.geometric(0.03, 6_000), 200), rng.random(6_000) < 0.5
    table = pl.DataFrame(
        {"town": [f"t{t}" for t in town], "new": is_new, "y": (town % 2) == is_new}
    )
    model = engine.model(table, "y", calibrate=True)
    assert model.score(table) > 0.95
    assert model.predict_proba({"town": "unknown", "new": True})[False] > 0.01


def test_rare_values_of_a_long_list_speak_together():
    rng = np.random.default_rng(0)
    is_rare = rng.random(3_000) < 0.2
    town = np.where(is_rare, rng.integers(100, 5_000, 3_000), rng.integers(0, 32, 3_000))
    table = pl.DataFrame({"town": [f"t{number}" for number in town], "y": is_rare})
    assert NaiveBayes(table, "y", calibrate=True).predict_proba({"town": "new"})[True] > 0.9


def test_the_users_prior_still_moves_the_answer():
    table = customers().filter((pl.col("churn") == "no") | (pl.int_range(pl.len()) % 5 == 0))
    usual, even = (
        NaiveBayes(table, "churn", calibrate=True, prior=prior).predict_proba({"spend": 0.0})["yes"]
        for prior in ("smoothed", "uniform")
    )
    assert even > usual + 0.2


def test_noise_teaches_nothing_even_in_evaluate():
    table = parity(1_000, 0, pl.String).drop("b")
    quality = NaiveBayes(table, "y", calibrate=True).evaluate()
    assert quality.log_loss == approx(quality.prior_log_loss, abs=0.01)


def test_evaluate_equals_calibrating_without_each_fold(engine):
    table = customers(600).with_columns(fold=pl.int_range(pl.len()) % 2)
    losses = []
    for fold in (0, 1):
        held, rest = (
            table.filter((pl.col("fold") == fold) == is_held) for is_held in (True, False)
        )
        logs = NaiveBayes(rest.drop("fold"), "churn", calibrate=True).predict_log_proba(held)
        losses += [-row[y] for row, y in zip(logs.to_dicts(), held["churn"], strict=True)]
    quality = engine.model(table, "churn", calibrate=True).evaluate("fold")
    assert quality.log_loss == approx(np.mean(losses), abs=1e-6)


def test_words_keep_their_terms_beside_an_interaction():
    table = customers().with_columns(
        note=pl.when(pl.col("spend") > 1.5).then(pl.lit("want out")).otherwise(pl.lit("all fine"))
    )
    model = NaiveBayes(table.drop("spend"), "churn", calibrate=True, kinds={"note": "multinomial"})
    calm = {"plan": "free", "tenure": 9, "note": "all fine"}
    assert model.predict([calm, calm | {"note": "out out"}, calm | {"tenure": 2}]).to_list() == [
        "no",
        "yes",
        "yes",
    ]


def test_rare_risks_rank_as_well_as_in_the_textbook_model():
    table = public("ISLR", "Default")
    learned, held = table.gather_every(2), table.gather_every(2, 1)
    textbook, calibrated = (
        average_precision_score(
            held["default"] == "Yes",
            NaiveBayes(learned, "default", calibrate=flag).predict_proba(held)["Yes"],
        )
        for flag in (False, True)
    )
    assert calibrated >= textbook > 0.45


@pytest.mark.parametrize("by", [None, "shop"])
def test_a_saved_snapshot_gives_the_models_answers(by, tmp_path):
    table = customers().with_columns(shop=pl.int_range(pl.len()) % 2)
    model = NaiveBayes(table, "churn", by=by, calibrate=True)
    model.snapshot().save(tmp_path / "m.lnb")
    loaded = lazynb.load(tmp_path / "m.lnb")
    assert chances(loaded, table) == approx(chances(model, table), abs=1e-12)
    assert loaded.explain(ASKED | {"shop": 1}).table.equals(
        model.explain(ASKED | {"shop": 1}).table
    )


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize(("dtype", "stray"), [(pl.Int8, 999), (pl.Boolean, "maybe")])
def test_a_skipped_value_is_not_taken_for_null(dtype, stray, by):
    codes = pl.Series([0, 1, None] * 100).cast(dtype)
    table = pl.DataFrame({"a": codes, "y": codes.is_null()}).with_columns(shop=1)
    model = NaiveBayes(table, "y", by=by, calibrate=True, kinds={"a": "categorical"})
    rows = [{"shop": 1}, {"shop": 1, "a": stray}, {"shop": 1, "a": None}]
    alone = [model.predict_proba(row)[True] for row in rows]
    assert alone[0] == alone[1] < 0.6 < 0.95 < alone[2]
    assert model.predict_proba(rows).to_numpy()[:, 1] == approx(alone)
    assert model.predict_proba(pl.DataFrame(rows[1:])).to_numpy()[:, 1] == approx(alone[1:])
    assert model.explain(rows[1]).probabilities[True] == approx(alone[1])


def test_evaluate_reports_weights_beyond_any_integer():
    table = parity(40, 0, pl.String)["a", "y"].with_columns(w=1e30)
    assert NaiveBayes(table, "y", weight="w").evaluate(2).rows == approx(4e31)


@pytest.mark.parametrize("scale", [1, 2, 10_000])
def test_the_weights_of_a_survey_do_not_make_it_memorise_rows(scale):
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 1_200) * scale
    table, others = customers().with_columns(w=weights), customers(500, 5)
    model = NaiveBayes(table, "churn", weight="w", calibrate=True)
    logs = model.predict_log_proba(others)
    assert -np.where(others["churn"] == "yes", logs["yes"], logs["no"]).mean() < 0.4
    line = model.explain(ASKED).table.filter(kind="interaction").row(0, named=True)
    assert 50 * scale < line["count_yes"] < 300 * scale


def test_a_table_of_counts_keeps_the_force_of_its_weights():
    table = parity(2_000, 0, pl.String).group_by("a", "b", "y").len()
    model = NaiveBayes(table, "y", weight="len", calibrate=True)
    assert model.predict_proba({"a": "1", "b": "0"})[1] > 0.98


def test_one_measurement_is_enough_to_tell_weighted_cases():
    table, others = (parity(200, seed, pl.String)["a", "b", "number0", "y"] for seed in (0, 1))
    model = NaiveBayes(table.with_columns(w=10_000), "y", weight="w", calibrate=True)
    assert model.score(others.with_columns(w=1)) == 1
