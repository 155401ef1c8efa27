"""A cell means one thing: in a file, a mapping or a pandas frame, and wherever its row stands."""

import json
import random
from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from pytest import approx

import lazynb
from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.sources.text import cell_counts, column_formats
from tests.conftest import PENGUINS


def table(tmp_path, name="t.csv", separator=",", **columns):
    frame = pl.DataFrame(columns)
    if name.endswith(".csv"):
        frame.write_csv(tmp_path / name, separator=separator)
    else:
        (frame.write_excel if name.endswith(".xlsx") else frame.write_ndjson)(tmp_path / name)
    return tmp_path / name


def counts(model, column="x"):
    """The rows with each value of a column, over all classes."""
    found = model.probabilities().filter(column=column)
    return dict(found.group_by("value").agg(pl.col("count").sum()).rows())


def mean(model):
    return model.probabilities().filter(column="x")["mean"].item()


@pytest.fixture
def short_head(monkeypatch):
    """Makes a file of a few rows take the route of a large one."""
    monkeypatch.setattr(column_formats, "HEAD_ROWS", 8)
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 16)


def test_the_penguins_missing_sexes_are_filled(tmp_path):
    model = NaiveBayes(PENGUINS, "sex")
    assert model.fill(to=tmp_path / "out.csv") == 11
    assert set(model.fill()["sex"]) == {"female", "male"}
    assert "'NA' taken as missing" in model.describe().filter(column="sex")["note"][0]
    assert set(NaiveBayes(PENGUINS, "sex", missing=[]).predict_proba({})) == {
        "NA",
        "female",
        "male",
    }


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.jsonl"])
def test_marks_in_text_columns(tmp_path, name):
    marks = ["NA", "N/A", "#N/A", "null", "NULL", "NaN", "\\N", "?"]
    path = table(tmp_path, name, x=[*marks, "None", "-", "go"], y=["?", *["a"] * 10])
    assert counts(NaiveBayes(path, "y")) == {"None": 1, "-": 1, "go": 1}
    assert NaiveBayes(path, "y").predict_proba({"x": "?"}) == {"a": 1}
    assert set(counts(NaiveBayes(path, "y", missing=["go", "None"]))) == {*marks, "-"} - {"null"}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.jsonl"])
def test_a_number_listed_as_missing(tmp_path, name):
    path = table(tmp_path, name, x=[1, 3, -999], y=["a"] * 3)
    assert mean(NaiveBayes(path, "y", missing=["-999"])) == 2


@pytest.mark.parametrize(("last", "wanted"), [("4", {"NA", "EU", "APAC"}), ("NA", {"EU", "APAC"})])
def test_na_among_codes_is_a_code_unless_the_numbers_use_it(tmp_path, short_head, last, wanted):
    path = table(tmp_path, x=["EU", "APAC"] * 10 + ["NA"], n=["1"] * 20 + [last], y=["a"] * 21)
    assert set(counts(NaiveBayes(path, "y"))) == wanted


def test_na_in_query_rows_means_what_it_does_in_the_table(tmp_path):
    columns = {"x": ["NA", "EU", "EU"], "y": ["b", "a", "a"], "n": [1.0] * 3}
    rows = table(tmp_path, "rows.csv", x=["NA"], n=["NA"])
    for source in (table(tmp_path, **columns), pl.DataFrame(columns)):
        model = NaiveBayes(source, "y", prior="uniform")
        assert model.predict(rows).to_list() == ["b"] == [model.predict({"x": "NA"})]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_spellings_are_one_value(tmp_path, short_head, name):
    x = ["blue"] * 20 + ["RED", "red.", "ｒｅｄ", "red", "red", "a", "A"]
    path = table(
        tmp_path, name, x=x, y=["no"] * 20 + ["yes", "Yes", "Yes", "Yes", "YES", "no", "No"]
    )
    model = NaiveBayes(path, "y", prior={"yes": 1, "NO": 1})
    assert counts(model) == {"blue": 20, "red": 5, "a": 1, "A": 1}
    assert model.predict({"x": "Red"}) == "Yes" == model.predict(pl.DataFrame({"x": ["rED"]}))[0]
    assert model.score([{"x": "red", "y": "yEs"}]) == 1
    assert "merged into 'red'" in model.describe()["note"][0]
    apart = NaiveBayes(path, "y", kinds={"x": "categorical", "y": "categorical"})
    assert len(counts(apart)) == 7 and len(apart.predict_proba({})) == 5


def test_a_question_finds_a_late_value_in_any_spelling(tmp_path, short_head):
    path = table(tmp_path, x=["blue"] * 20 + ["Red"] * 9, y=["a"] * 20 + ["b"] * 9)
    assert NaiveBayes(path, "y").predict({"x": "RED"}) == "b"
    NaiveBayes(path, "y").classify([{"x": "RED"}], to=tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["prediction"][0] == "b"


def test_a_snapshot_reads_cells_as_its_table_did(tmp_path):
    path = table(tmp_path, separator=";", c=["red", "NA"], x=["1.299,50", "19,90"], y=["Yes", "no"])
    NaiveBayes(path, "y").snapshot().save(tmp_path / "s.lnb")
    taken, row = lazynb.load(tmp_path / "s.lnb"), {"c": "RED", "x": "1.299"}
    assert taken.predict_proba(row) == approx(NaiveBayes(path, "y").predict_proba(row))
    added = taken.add([{"c": c, "x": 1, "y": "YES"} for c in ("Green", "green", "green", "?")])
    assert counts(added.add({"c": "GREEN", "y": "no"}), "c") == {"red": 1, "green": 4}


def test_labels_that_look_alike_in_a_typed_source_get_a_warning(engine):
    with pytest.warns(LazyNBWarning, match="both 'Yes' and 'yes'") as warned:
        assert len(engine.model(pl.DataFrame({"y": ["yes", "Yes"]})).predict_proba({})) == 2
    assert len(warned) == 1


def test_codes_are_not_respelled(tmp_path):
    path = table(tmp_path, x=["3.1", "3.10", "2.50"], y=["250.1", "250.10", "038.9"])
    model = NaiveBayes(path, "y", kinds={"x": "categorical"})
    assert model.predict(path).to_list() == ["250.1", "250.10", "038.9"]
    assert model.predict({"x": 2.5}) == "038.9"
    coded = table(tmp_path, icd_code=["250.1", "250.10"], y=["a", "b"])
    assert NaiveBayes(coded, "y").predict({"icd_code": "250.10"}) == "b"


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["($4.50)", "($1.50)", "$12.00"], 2),
        (["4.00-", "10.00"], 3),
        (["+ $1,100.00", "$67.40", "- $67.40", "-$100"], 250),
        (["$5", "1", "3"], 3),
        (["(5%)", "15%"], 5),
    ],
)
def test_amounts_as_accounts_write_them(tmp_path, cells, wanted):
    model = NaiveBayes(table(tmp_path, x=cells, y=["a"] * len(cells)), "y")
    assert mean(model) == approx(wanted)


def test_a_query_is_read_with_the_tables_decimal_mark(tmp_path):
    path = table(tmp_path, separator=";", x=["1.299,50", "1.300,50", "19,90", "18,90"], y=[*"aabb"])
    model = NaiveBayes(path, "y")
    for text, number in {"1.299": 1299, "19,90": 19.9, "19.90": 19.9, "(2)": -2}.items():
        wanted = model.predict_joint_log_proba({"x": number})
        assert model.predict_joint_log_proba({"x": text}) == wanted
        for rows in (
            [{"x": text}],
            table(tmp_path, "rows.csv", x=[text]),
            pd.DataFrame({"x": [text]}),
        ):
            assert [*model.predict_joint_log_proba(rows).to_numpy()[0]] == approx(
                [*wanted.values()]
            )
    for name in ("rows.xlsx", "rows.jsonl"):
        stored = model.predict_joint_log_proba(table(tmp_path, name, x=[1.299]))
        assert stored.row(0, named=True) == approx(model.predict_joint_log_proba({"x": 1.299}))


@pytest.mark.parametrize("odd", [" ", "?", "1,200"])
def test_pandas_reads_as_the_path_does(tmp_path, odd):
    path = table(tmp_path, x=[*map(str, range(99)), odd], y=[*"ab"] * 50)
    by_path, by_pandas = NaiveBayes(path, "y"), NaiveBayes(pd.read_csv(path), "y")
    assert by_pandas.predict_proba({"x": 5.5}) == approx(by_path.predict_proba({"x": 5.5}))
    assert by_pandas.fill()["x"].iloc[-1] == odd


def test_pandas_text_that_was_meant_as_text_or_has_a_stray():
    frame = pd.DataFrame({"x": [*map(str, range(99))], "y": "a"})
    assert NaiveBayes(frame, "y").describe()["type"][0] == "String"
    frame.loc[50, "x"] = "unknown"
    with pytest.raises(LazyNBError, match="also 'unknown'"):
        NaiveBayes(frame, "y").predict({"x": 1})
    assert mean(NaiveBayes(frame, "y", kinds={"x": "gaussian"})) == approx((99 * 49 - 50) / 98)


def test_compact_dates_in_the_time_column(tmp_path):
    path = table(tmp_path, t=[20240101, 20240601], y=["old", "new"])
    for source in (path, pd.read_csv(path, dtype=str)):
        assert NaiveBayes(source, "y", time="t", as_of="2024-03-01").predict_proba({}) == {"old": 1}


# Each has a usual cell and rarer ones, which a shuffle puts inside or beyond the first rows.
COLUMNS = [
    (lambda n: str(n), ["2.5"]),
    (lambda n: str(n), ["007", "2.5"]),
    (lambda n: str(n), ["007"]),
    (lambda n: str(n), ["1,200"]),
    (lambda n: str(n), ["unknown"] * 20),
    (lambda n: str(n), ["$5", "NA"]),
    (lambda n: "", ["1", "2"]),
    (lambda n: "NA", ["EU", "US"]),
    (lambda n: f"1.{n + 100}", ["2,5"]),
    (lambda n: f"1.{n + 100}", ["2.5"]),
    (lambda n: f"{n} kg", ["1", "2"] * 20),
    (lambda n: f"{n % 3} months", [f"{n} months" for n in range(12)]),
    (lambda n: "true", ["FALSE", "maybe"]),
    (lambda n: "2024-01-31", ["2024-01-31 12:00"]),
    (lambda n: "01/02/2024", ["soon", "late"] * 5),
    (lambda n: "red", ["RED", " Red"] * 20),
    (lambda n: f"{n % 3}.5", ["1.50"]),
]


def outcome(model):
    try:
        kinds = model.describe().rows()
        return kinds, model.probabilities().with_columns(
            pl.col(pl.Float64).round_sig_figs(8)
        ).rows()
    except LazyNBError as error:
        return str(error)


@pytest.mark.parametrize("kind", [None, "gaussian", "categorical"])
@pytest.mark.parametrize("column", range(len(COLUMNS)))
def test_the_order_of_the_rows_changes_nothing(tmp_path, monkeypatch, column, kind):
    usual, rare = COLUMNS[column]
    rows = [(cell, "ab"[n % 2]) for n, cell in enumerate([*map(usual, range(40)), *rare])]
    model = NaiveBayes(tmp_path / "t.csv", "y", kinds=kind and {"x": kind})

    def of(ordered):
        table(tmp_path, separator=";", x=[x for x, _ in ordered], y=[y for _, y in ordered])
        return outcome(model)

    wanted = of(rows)
    monkeypatch.setattr(column_formats, "HEAD_ROWS", 8)
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 32)
    for ordered in (rows, rows[::-1], random.Random(column).sample(rows, len(rows))):
        assert of(ordered) == wanted


@pytest.mark.parametrize("stray", ["2.5", "unknown"])
def test_one_stray_is_found_among_more_cells_than_are_kept(
    tmp_path, short_head, monkeypatch, stray
):
    monkeypatch.setattr(cell_counts, "MOST_CELLS", 10)
    model = NaiveBayes(table(tmp_path, x=[*map(str, range(100)), stray], y=["a"] * 101), "y")
    described = model.describe().row(0, named=True)
    assert described["type"] == "Float64" if stray == "2.5" else "'unknown'" in described["note"]


def test_json_objects_with_differing_keys_are_no_feature(tmp_path):
    records = ({"x": n % 2, "y": "ab"[n % 2], "extra": {f"k{n}": n}} for n in range(3_000))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    model = NaiveBayes(tmp_path / "t.jsonl", "y")
    assert model.describe()["type", "kind"].row(2) == ("JSON", None)
    assert json.loads(model.fill()["extra"][7]) == {"k7": 7}


def test_a_workbooks_own_types_are_kept(tmp_path):
    rows = [["y", "text", "whole", "day", "flag", "mixed"]]
    rows += [["a", "123", 7, date(2024, 1, 1), True, 1e-12], ["b", "4", 8, None, 1, "NA"]]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number + 3, 2, row)
    assert NaiveBayes(tmp_path / "t.xlsx", "y").fill().rows() == [
        ("a", "123", 7, date(2024, 1, 1), "true", "1e-12"),
        ("b", "4", 8, None, "1", "NA"),
    ]


def test_the_year_0_is_no_date(tmp_path):
    assert NaiveBayes(table(tmp_path, y=["0000-01-01"]), "y").predict({}) == "0000-01-01"
