"""Seeded messy tables, on every engine, against the plain-Python reference."""

import polars as pl
import pytest
from pytest import approx

from tests import reference
from tests.tables import messy

pytestmark = pytest.mark.filterwarnings("ignore::lazynb.LazyNBWarning")

OPTIONS = {
    "default": {},
    "unsmoothed": {"alpha": 0, "prior": "empirical"},
    "sample": {"alpha": 0.5, "ddof": 1, "prior": "uniform"},
    "weighted": {"weight": "w"},
    "decayed": {"half_life": 86400},
    "everything": {"weight": "w", "half_life": 43200, "by": "g"},
}


def seeds(engine):
    return range(1 if engine.name == "spark" else 6)


def expected(frame, kinds, row, by=None, **options):
    rows = [other for other in frame.to_dicts() if by is None or other[by] == row[by]]
    return reference.posterior(reference.joint(rows, row, kinds, **options))


def build(engine, frame, kinds, options):
    if "half_life" in options:
        options = options | {"time": "t", "half_life": f"{options['half_life']}s"}
    return engine.model(frame, features=list(kinds), kinds=kinds, **options)


@pytest.mark.parametrize("text", [False, True], ids=["numbers", "words"])
@pytest.mark.parametrize("name", OPTIONS)
def test_agrees_with_the_reference(engine, name, text):
    options = OPTIONS[name]
    for seed in seeds(engine):
        frame, kinds = messy(seed, text=text)
        if options.get("alpha") == 0:
            kinds = {
                column: kind
                for column, kind in kinds.items()
                if kind not in ("complement", "poisson")
            }
        rows = pl.DataFrame({c.name: c.alias("").shuffle(i).head(8) for i, c in enumerate(frame)})
        model = build(engine, frame, kinds, options)
        batch = model.predict_proba(rows).to_dicts()
        alone = model.predict_proba(rows.row(0, named=True))
        assert {str(label): p for label, p in alone.items()} == approx(batch[0], abs=1e-7)
        for row, found in zip(rows.to_dicts(), batch, strict=True):
            wanted = {str(label): p for label, p in expected(frame, kinds, row, **options).items()}
            assert found == approx(
                dict.fromkeys(found, 0.0) | wanted, abs=1e-9 if text else 1e-6
            ), seed


def test_ordinary_numbers_agree_to_nine_digits(engine):
    for seed in seeds(engine):
        frame, kinds = messy(seed, rows=200)
        del kinds[list(kinds)[1]]  # the one that lies at 1.7e9
        row = frame.row(5, named=True)
        found = build(engine, frame, kinds, {}).predict_joint_log_proba(row)
        assert found == approx(reference.joint(frame.to_dicts(), row, kinds), abs=1e-9)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    "values", [[1e12, 1e12 + 0.01, 1e12 + 0.03], [1e-200, 0.0, 3.0], [1e100, -1e100, 0.0]]
)
def test_extreme_numbers(engine, values, weight):
    frame = pl.DataFrame({"x": [*values, 1.0, 2.0], "w": 1.0, "y": list("AAABB")})
    model = engine.model(frame, features=["x"], weight=weight)
    found = model.probabilities().filter(column="x", label="A")["variance"].item()
    assert found == approx(reference.moments([(x, 1, None) for x in values], 0)[1], rel=1e-4)


def test_a_table_in_many_batches_is_the_table_in_one(tmp_path, monkeypatch, polars_engine):
    monkeypatch.setattr("lazynb.engines.polars.table.batch_rows", lambda columns: 7)
    for text in (False, True):
        frame, kinds = messy(3, rows=60, text=text)
        frame.write_parquet(tmp_path / "t.parquet")
        for options in OPTIONS.values():
            if text and options.get("alpha") == 0:
                continue
            whole = build(polars_engine, frame, kinds, options)
            parts = build(polars_engine, tmp_path / "t.parquet", kinds, options)
            for rows in (frame.head(1), frame):
                wanted = whole.predict_proba(rows).to_numpy()
                assert parts.predict_proba(rows).to_numpy() == approx(wanted, abs=1e-6, nan_ok=True)
