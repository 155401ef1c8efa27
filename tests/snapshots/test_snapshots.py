import json
import random
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import lazynb
from lazynb import LazyNBError, NaiveBayes
from tests.tables import labelled, messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")
SAVED = Path(__file__).parent / "data"


def assert_alike(snapshot, model, rows, tolerance=1e-6):
    found, wanted = snapshot.predict_proba(rows), model.predict_proba(rows)
    assert found.columns == wanted.columns
    assert found.to_numpy() == approx(wanted.to_numpy(), abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"by": "g", "ddof": 1}], ids=str)
def test_any_adds_and_removes_equal_the_lazy_model(options, text, tmp_path):
    for seed in range(4):
        frame, kinds = messy(seed, text=text)
        settings = {"features": list(kinds), "kinds": kinds, **options}
        rng, held = random.Random(seed), list(range(12))
        snapshot = NaiveBayes(frame[held], "y", **settings).snapshot()
        for step in range(10):
            if rng.random() < 0.45:
                rows = rng.choices(range(len(frame)), k=rng.randint(1, 6))
                snapshot, held = snapshot.add(frame[rows]), held + rows
            else:
                rows = [held.pop(rng.randrange(1, len(held))) for _ in range(min(4, len(held) - 1))]
                snapshot = snapshot.remove(frame[rows].to_dicts())
            if step == 5:
                snapshot.save(tmp_path / "s.lnb")
                snapshot = lazynb.load(tmp_path / "s.lnb")
            assert_alike(snapshot, NaiveBayes(frame[held], "y", **settings), frame)


def test_every_engine_gives_a_snapshot_that_can_forget(engine):
    table = labelled(A=[0.1, 0.1, 0.1, 9999999999.0], B=[4.0, 6.0, 8.5])
    snapshot = engine.model(table).snapshot().remove({"x": 9999999999.0, "y": "A"})
    assert_alike(snapshot, NaiveBayes(table.filter(pl.col("x") < 9), "y"), table[4:], 1e-12)


def test_a_large_snapshot_is_exact_about_what_it_added_and_refuses_lost_precision():
    x = np.random.default_rng(0).normal(size=250_000)
    table, outlier = (
        pl.DataFrame({"x": x, "y": x > 0}),
        pl.DataFrame({"x": [9999999999.0], "y": [True]}),
    )
    model = NaiveBayes(table, "y")
    assert_alike(model.snapshot().add(outlier).remove(outlier), model, table[:9], 1e-12)
    assert_alike(
        model.snapshot().remove(table[:999]), NaiveBayes(table[999:], "y"), table[:9], 1e-9
    )
    with pytest.raises(LazyNBError, match="too little precision"):
        NaiveBayes(pl.concat([table, outlier]), "y").snapshot().remove(outlier)


def test_adding_is_never_refused_for_precision():
    x = 1.7e9 + np.random.default_rng(0).normal(size=250_000)
    table = pl.DataFrame({"x": x, "y": x > 1.7e9})
    for cut in (9, len(table) - 9):
        added = NaiveBayes(table[:cut], "y").snapshot().add(table[cut:])
        assert_alike(added, NaiveBayes(table, "y"), table[:9], 1e-4)


def test_adding_a_number_too_large_to_square():
    snapshot = NaiveBayes(labelled(A=[1.0, 2.0], B=[7.0, 8.0]), "y").snapshot()
    with pytest.raises(LazyNBError, match="'x' holds numbers too large to square"):
        snapshot.add({"x": 1e200, "y": "A"})


def test_the_last_row_of_a_large_class_is_precise_or_refused():
    x = np.random.default_rng(0).normal(size=250_000)
    table = pl.DataFrame({"x": x, "y": np.arange(len(x)) % 2})
    left = NaiveBayes(table, "y").snapshot().remove(table[2:])
    assert_alike(left, NaiveBayes(table[:2], "y"), table[:9], 1e-9)
    far = table.with_columns(pl.col("x") + 1e8)
    with pytest.raises(LazyNBError, match="too little precision"):
        NaiveBayes(far, "y").snapshot().remove(far[2:])


@pytest.mark.parametrize("outlier", [1e12, 1e17, 1e308])
def test_removing_a_count_that_swamped_its_total(outlier):
    model = NaiveBayes(labelled(A=[1.5, 2.0], B=[7.0, 8.0]), "y", kinds={"x": "poisson"})
    row, whole = {"x": outlier, "y": "A"}, {"x": 1e15, "y": "B"}
    assert model.snapshot().add(whole).remove(whole).probabilities().equals(model.probabilities())
    with pytest.raises(LazyNBError, match="too little precision in the sum of 'x'"):
        model.snapshot().add(row).remove(row)


def test_classes_and_values_come_and_go():
    first = NaiveBayes(labelled(A="rb", B="b"), "y").snapshot()
    second = first.add({"x": "g", "y": "C"})
    assert (second.predict({"x": "g"}), len(first.predict_proba({}))) == ("C", 2)
    assert second.remove({"x": "g", "y": "C"}).probabilities().equals(first.probabilities())
    emptied = first.remove(labelled(A="rb", B="b"))
    with pytest.raises(LazyNBError, match="empty"):
        emptied.predict({})
    assert emptied.add({"x": "r", "y": "D"}).predict({"x": "r"}) == "D"
    with pytest.raises(AttributeError):
        first.anything = 1


@pytest.mark.parametrize(
    "row",
    [
        ("r", 1.0, "C"),
        ("g", 1.0, "A"),
        ("r", 8.0, "B"),
        ("r", 50.0, "A"),
        ("b", 7.0, "B"),
        (None, 1.0, "A"),
        ("r", None, "A"),
    ],
)
def test_removing_what_was_never_added(row):
    snapshot = NaiveBayes(
        labelled("c x", A=[("r", 1.0), ("r", 2.0)], B=[("b", 8.0)]), "y"
    ).snapshot()
    with pytest.raises(LazyNBError, match="never added"):
        snapshot.remove(dict(zip("cxy", row, strict=True)))


@pytest.mark.parametrize(
    "options",
    [
        {"where": "year > 2007"},
        {"time": "year", "half_life": "1s", "cost": {("Adelie", "Gentoo"): 3}},
        {"kinds": {"body_mass_g": "binned"}, "by": "island"},
        {"calibrate": True, "by": "sex", "prior": {"Adelie": 1, "Gentoo": 2, "Chinstrap": 3}},
    ],
    ids=str,
)
def test_some_snapshots_predict_and_save_but_do_not_update(penguins, options, tmp_path):
    model = NaiveBayes(penguins, "species", **options)
    model.snapshot().save(tmp_path / "s.lnb")
    loaded = lazynb.load(tmp_path / "s.lnb")
    assert_alike(loaded, model, penguins, 1e-12)
    assert loaded.predict(penguins).equals(model.predict(penguins))
    with pytest.raises(LazyNBError, match="cannot add or remove"):
        loaded.add(penguins)


def test_damaged_and_newer_files(tmp_path):
    path, whole = tmp_path / "s.lnb", (SAVED / "format_1.lnb").read_bytes()
    wanted = lazynb.load(SAVED / "format_1.lnb").probabilities()
    for place in range(0, len(whole), 97):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                assert lazynb.load(path).probabilities().equals(wanted)  # a byte that nothing reads
            except LazyNBError as error:
                assert "damaged" in str(error)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "lazynb snapshot", "version": 99}))
    with pytest.raises(LazyNBError, match="newer lazynb"):
        lazynb.load(path)


TICKETS = pl.DataFrame(
    {
        "shop": [1, 1, 1, 1, 2, 2],
        "text": [
            "card declined",
            "refund my card",
            "app crashes",
            "app is slow",
            "refund",
            "crashes",
        ],
        "tags": [["pay"], ["pay", "mail"], ["ios"], [], ["mail"], None],
        "plan": ["pro", "free", "pro", None, "free", "pro"],
        "age": [30.5, 41.0, 25.0, 28.0, 50.0, 33.0],
        "calls": [0, 2, 5, 1, 0, 3],
        "rows": [1, 2, 1, 3, 1, 1],
        "team": ["billing", "billing", "tech", "tech", "billing", "tech"],
    }
)
KINDS = {"text": "multinomial", "tags": "bernoulli", "calls": "poisson"}
SAVED_WITH = {
    "format_1.lnb": {
        "kinds": KINDS,
        "by": "shop",
        "weight": "rows",
        "alpha": 0.5,
        "cost": {("tech", "billing"): 2},
    },
    "format_1_binned.lnb": {
        "kinds": {"age": "binned"},
        "where": "shop = 1",
        "prior": {"billing": 1, "tech": 3},
    },
}


def test_files_of_format_1_still_open():
    """Never regenerate these files: they stand for what users have saved."""
    for name, options in SAVED_WITH.items():
        assert_alike(
            lazynb.load(SAVED / name), NaiveBayes(TICKETS, "team", **options), TICKETS, 1e-12
        )
    fewer = NaiveBayes(TICKETS[1:], "team", **SAVED_WITH["format_1.lnb"])
    assert_alike(lazynb.load(SAVED / "format_1.lnb").remove(TICKETS[0]), fewer, TICKETS, 1e-12)


def test_files_of_format_1_answer_as_they_did_when_saved():
    """The answers are those of lazynb 0.1.0, which saved these files from orders.csv."""
    recorded = json.loads((SAVED / "format_1_answers.json").read_text(encoding="utf-8"))
    for name, answers in recorded["files"].items():
        snapshots = {"joint": lazynb.load(SAVED / name)}
        if "joint_after_adding" in answers:
            snapshots["joint_after_adding"] = snapshots["joint"].add(recorded["added"])
        for key, snapshot in snapshots.items():
            for row, wanted in zip(recorded["queries"], answers[key], strict=True):
                assert snapshot.predict_joint_log_proba(row) == approx(wanted, rel=1e-12)


def test_files_of_format_2_answer_as_they_did_when_saved():
    """Never regenerate these files either."""
    recorded = json.loads((SAVED / "format_2_answers.json").read_text(encoding="utf-8"))
    for name, answers in recorded["joint"].items():
        snapshot = lazynb.load(SAVED / name)
        for row, wanted in zip(recorded["queries"], answers, strict=True):
            assert snapshot.predict_joint_log_proba(row) == approx(wanted, rel=1e-12)


def test_saving_does_not_replace_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("y\na\n")
    with pytest.raises(LazyNBError, match="would replace a table"):
        NaiveBayes(tmp_path / "t.csv", "y").snapshot().save(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "y\na\n"
