"""Columns that share a scan, once ANALYZE has sized them, are counted as they are apart."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import NaiveBayes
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
