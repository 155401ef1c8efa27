"""The files of a folder are one table, and no value is altered to fit the others."""

from datetime import date, datetime

import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes

WRITERS = {
    "csv": "write_csv",
    "parquet": "write_parquet",
    "jsonl": "write_ndjson",
    "xlsx": "write_excel",
}


def folder_of(tmp_path, suffix, *frames):
    for number, columns in enumerate(frames):
        getattr(pl.DataFrame(columns), WRITERS[suffix])(tmp_path / f"{number}.{suffix}")
    return NaiveBayes(tmp_path, "y")


@pytest.mark.parametrize("suffix", WRITERS)
def test_names_match_apart_from_case_and_spaces(tmp_path, suffix):
    model = folder_of(tmp_path, suffix, {"c": ["p"], "y": ["a"]}, {"Y ": ["b"], "C": ["q"]})
    assert model.fill().rows() == [("p", "a"), ("q", "b")]


@pytest.mark.parametrize("suffix", WRITERS)
def test_integers_beside_floats(tmp_path, suffix):
    model = folder_of(tmp_path, suffix, {"x": [1], "y": ["a"]}, {"x": [2.5], "y": ["b"]})
    assert model.fill()["x"].to_list() == [1.0, 2.5]


def test_times_take_the_finest_unit(tmp_path):
    fine = pl.Series([1_700_000_000_000_000_001]).cast(pl.Datetime("ns"))
    coarse = pl.Series([datetime(2024, 1, 1)]).cast(pl.Datetime("ms"))
    frames = ({"t": times, "y": ["a"]} for times in (coarse, fine, [date(2024, 1, 2)]))
    found = folder_of(tmp_path, "parquet", *frames).fill()["t"].cast(pl.Int64)
    assert found.to_list() == [1_704_067_200 * 10**9, fine.cast(pl.Int64)[0], 1_704_153_600 * 10**9]


@pytest.mark.parametrize(
    ("one", "other"),
    [(2**53 + 1, 1.5), (date(2024, 1, 1), 7), (True, "true"), (1, "1"), (True, 2), ([1], ["a"])],
)
def test_types_that_no_one_type_holds_stop_only_the_calls_that_read_them(tmp_path, one, other):
    model = folder_of(tmp_path, "parquet", {"x": [one], "y": ["a"]}, {"x": [other], "y": ["b"]})
    with pytest.raises(LazyNBError, match=r"Column 'x' is .*[01].parquet.* but .*[01].parquet"):
        model.fill()
    assert len(model.predict_proba({})) == 2


def test_a_column_that_is_empty_in_one_file_takes_the_type_of_the_others(tmp_path):
    empty = {"x": pl.Series([None], dtype=pl.String), "y": ["a"]}
    model = folder_of(tmp_path, "parquet", {"x": [1.5], "y": ["a"]}, empty)
    assert model.fill()["x"].to_list() == [1.5, None]


def test_partition_values_are_not_respelled(tmp_path):
    for folder in ("v=1.10/n=1", "v=1.1/n=2"):
        (tmp_path / folder).mkdir(parents=True)
        pl.DataFrame({"y": ["a"]}).write_parquet(tmp_path / folder / "0.parquet")
    assert sorted(NaiveBayes(tmp_path, "y").fill()["v", "n"].rows()) == [("1.1", 2), ("1.10", 1)]
