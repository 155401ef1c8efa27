"""Identifiers are left out and prose becomes words, alike on every engine and route."""

import uuid
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBWarning, NaiveBayes, load
from lazynb.sklearn import LazyNBClassifier

EXPLICIT = {"exclude": "customer_id", "kinds": {"payee": "multinomial"}}
ROW = {"customer_id": "C-7", "payee": "PETROLUX 77", "plan": "a", "shop": "north"}


def customers(rows=120):
    random = np.random.default_rng(0)
    shops = random.choice(["PETROLUX", "GREENMART"], rows)
    return pl.DataFrame(
        {
            "customer_id": [f"C-{i}" for i in range(rows)],
            "payee": [f"{shop} {4000 + i}" for i, shop in enumerate(shops)],
            "plan": random.choice(["a", "b"], rows),
            "shop": ["north"] * 20 + ["south"] * (rows - 20),
            "y": np.where(shops == "PETROLUX", "fuel", "food"),
        }
    )


def kind_of(engine, values, name="x", weights=None):
    frame = pl.DataFrame({name: values, "y": [i % 2 for i in range(len(values))]})
    if weights is None:
        return engine.model(frame).describe()["kind"][0]
    return engine.model(frame.with_columns(w=pl.Series(weights)), weight="w").describe()["kind"][0]


@pytest.mark.parametrize("calibrate", [False, True])
def test_an_identifier_does_not_leak_the_label(engine, calibrate):
    random = np.random.default_rng(1)
    frame = customers(5000).select("customer_id", "plan", y=pl.Series(random.random(5000) < 0.5))
    chance = engine.model(frame, calibrate=calibrate).predict_proba(frame).to_numpy()[:, 1]
    y = frame["y"].to_numpy()
    auc = (np.sign(chance[y][:, None] - chance[~y]).mean() + 1) / 2
    assert auc == approx(0.5, abs=0.03)


def test_a_new_payee_gets_the_class_of_its_words(engine):
    model = engine.model(customers())
    assert model.predict_proba({"payee": "PETROLUX 77"})["fuel"] > 0.95
    notes = dict(model.describe().select("column", "note").rows())
    assert "identifier" in notes["customer_id"] and "prose" in notes["payee"]


def test_what_the_counts_make_of_a_column(engine):
    def of(pattern, distinct, rows=100):
        return kind_of(engine, [pattern.format(i % distinct) for i in range(rows)])

    assert [of("k{}", 90), of("k{}", 89)] == [None, "categorical"]
    assert [of("shop {}", 50), of("shop {}", 49)] == ["multinomial", "categorical"]
    assert [of("k{}", 50, 50), of("k{}", 49, 49)] == [None, "categorical"]
    assert [of("магазин {}", 100), of("今天天气很好{}", 100)] == ["multinomial"] * 2
    assert [of(" k{} ", 100), of("555 01{}", 100), of("u{}@example.com", 100)] == [None] * 3
    assert kind_of(engine, [str(uuid.UUID(int=i)) for i in range(60)]) is None
    assert kind_of(engine, [f"k{i}" for i in range(60)] + [None] * 200) is None
    assert kind_of(engine, list(range(60)), "order_id") is None
    assert kind_of(engine, list(range(60)), "amount") == "gaussian"


def test_a_weight_repeats_its_row(engine):
    cities = [f"city {i}" for i in range(60)]
    assert kind_of(engine, cities, weights=[30.0] * 60) == "categorical"
    assert kind_of(engine, cities * 4, weights=[0.1] * 240) == "categorical"
    keys = [f"k{i}" for i in range(120)]
    assert kind_of(engine, keys, weights=[30.0] * 120) == "categorical"
    assert kind_of(engine, keys, weights=[0.0, 0.0, 0.5, 0.5] * 30) is None


@pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0}, {"by": "shop"}, {"calibrate": True}, {"time": "day", "half_life": "1d"}],
    ids=lambda options: next(iter(options), "plain"),
)
def test_every_route_decides_alike(engine, options):
    frame = customers().with_columns(
        day=pl.lit(date(2020, 1, 1)) + pl.duration(days=pl.int_range(120) % 9)
    )
    frame = frame.with_columns(y=pl.when(pl.int_range(120) != 5).then("y"))
    routes = [
        lambda model: model.predict_proba(ROW),
        lambda model: model.predict_proba(ROW | {"payee": None}),
        lambda model: model.predict_proba({"customer_id": "C-7", "shop": "north"}),
        lambda model: model.predict_proba(frame.head(30)).to_numpy(),
        lambda model: model.classify(frame)["probability"].to_numpy(),
        lambda model: model.snapshot().predict_proba(ROW),
        lambda model: model.evaluate().log_loss,
        lambda model: len(model.probabilities()),
        lambda model: model.fill()["y"].to_list().count("fuel"),
        lambda model: model.importance()["importance"].sum(),
    ]
    expected = engine.model(frame, **options, **EXPLICIT)
    answers = [route(expected) for route in routes]
    model = engine.model(frame, **options)
    for route, answer in zip(routes, answers, strict=True):
        assert route(model) == approx(answer)


def test_explain_tells_the_kinds_of_columns_that_the_row_lacks():
    lines = NaiveBayes(customers(), "y").explain({"plan": "a"}).table
    kinds = dict(lines.select("column", "kind").rows())
    assert kinds["payee"] == "multinomial" and "customer_id" not in kinds


def test_rows_need_not_have_the_identifier(engine):
    model, rows = engine.model(customers()), customers().drop("customer_id")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert model.predict(rows).equals(model.classify(rows)["prediction"], check_names=False)


@pytest.mark.parametrize("rows", [120, 3000])
def test_a_csv_file_and_its_saved_snapshot(tmp_path, rows):
    frame = customers(rows)
    frame[0, "payee"], frame[1, "payee"] = "PETRO LUX 1", "PETROLUX 1"
    frame.write_csv(tmp_path / "t.csv")
    expected = approx(NaiveBayes(frame, "y", **EXPLICIT).predict_proba(ROW))
    model = NaiveBayes(tmp_path / "t.csv", "y")
    model.snapshot().save(tmp_path / "t.nb")
    loaded = load(tmp_path / "t.nb")
    assert model.predict_proba(ROW) == expected and loaded.predict_proba(ROW) == expected
    assert "merged" not in model.describe()["note"][1]
    assert loaded.predict([[*ROW.values()]]).to_list() == ["fuel"]


@pytest.mark.parametrize("rows", [30, 120])
def test_an_identifier_keeps_its_place_in_a_row_without_names(rows):
    frame = customers(rows)
    features, model = frame.drop("y"), NaiveBayes(frame, "y")
    assert model.predict_proba(features.rows()).equals(model.predict_proba(features))
    fitted = LazyNBClassifier().fit(features.to_numpy(), frame["y"])
    assert fitted.predict_proba(features.to_numpy()) == approx(
        model.predict_proba(features).to_numpy()
    )


def test_named_columns_are_kept():
    def kinds(**options):
        return NaiveBayes(customers(), "y", **options).describe()["kind"].to_list()[:2]

    assert (
        kinds(kinds={"customer_id": "categorical", "payee": "categorical"}) == ["categorical"] * 2
    )
    assert kinds(features=["customer_id", "payee"]) == ["categorical", "multinomial"]


def test_sql_leaves_out_identifiers_and_splits_prose(duckdb_engine):
    duckdb_engine.load(customers().drop("y"), "asked")
    written = duckdb_engine.model(customers()).sql("asked")
    assert written.count('t."customer_id"') == 1  # where it is passed on
    assert "regexp_extract_all" in written


def test_prose_stays_categorical_where_words_cannot_be_split(postgresql_engine, monkeypatch):
    from lazynb.engines.databases.postgres.connection import _Session

    monkeypatch.setattr(_Session, "_with_unicode", lambda self: None)
    model = postgresql_engine.model(customers())
    assert model.predict({"payee": customers()["payee"][0]}) == customers()["y"][0]
    assert "cannot split" in model.describe()["note"][1]


@pytest.mark.parametrize("alpha", [0, 1])
def test_an_ordinary_table_is_counted_once(duckdb_engine, statements, alpha):
    frame = customers(400).select("y", town=pl.format("town {}", pl.int_range(400) % 100))
    logged = []
    for kinds in ({}, {"town": "categorical"}):
        model = duckdb_engine.model(frame, kinds=kinds, alpha=alpha)
        statements()
        model.predict({"town": "town 3"})
        logged.append(len(statements()))
    assert logged[0] == logged[1]


def test_row_names_and_earlier_output_are_left_out():
    frame = pl.DataFrame({"row.names": [1, 2], "prediction": "A", "probability": 0.5, "y": "A"})
    assert NaiveBayes(frame, "y").describe()["kind"].null_count() == 4
    assert NaiveBayes(frame.drop("prediction"), "y").describe()["kind"][1] == "gaussian"


def test_a_text_with_no_known_word_is_warned_of(engine):
    model = engine.model(customers().select("payee", "y"))
    for asked in ({"payee": "A b c d e"}, pl.DataFrame({"payee": ["PETROLUX", "", "A b c d e"]})):
        with pytest.warns(LazyNBWarning, match=r"never seen.*'a b c d e' in 'payee'\.$"):
            model.predict(asked)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(pl.DataFrame({"payee": ["PETROLUX new", "", None]}))
