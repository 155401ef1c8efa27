"""The Python and polars forms of each definition agree."""

from datetime import UTC, datetime

import polars as pl

from lazynb.base.missing import are_missing, is_missing
from lazynb.base.spellings import tidy, tidy_text
from lazynb.base.times import read_moments, to_moment


def test_one_cell_and_a_column_of_cells_are_read_alike():
    cells = [" NA ", "n/a", "x", "", "cafe\u0301 ", "\xa0-", "#DIV/0!", "0"]
    assert are_missing(pl.Series(cells), ["0"]).to_list() == [is_missing(c, ["0"]) for c in cells]
    assert tidy(pl.Series(cells)).to_list() == [tidy_text(cell) or None for cell in cells]
    times = [
        "2024-01-31",
        "2024-01-31T00:00:00",
        "2024-01-31 01:00+01",
        "20240131",
        "2024-01-31T00:00Z",
    ]
    wanted = [datetime(2024, 1, 31, tzinfo=UTC)] * len(times)
    assert read_moments(pl.Series(times)).to_list() == wanted == [*map(to_moment, times)]
