"""Files as people save them give the clean file's answer, or say what is ambiguous."""

import json
import math
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from lazynb.sources.text.column_formats import HEAD_ROWS

ROWS = [
    ("Año", "1200.5", "3", "sí"),
    ("Año", "900.25", "4", "sí"),
    ("b", "", "9", "no"),
    ("b", "2500", "7", "no"),
    ("Año", "3100.75", "8", "no"),
]
HEADER = ("plan", "spend", "calls", "y")
CLEAN = pl.DataFrame(ROWS, HEADER, orient="row").cast(
    {"spend": pl.Float64, "calls": pl.Int64}, strict=False
)


def text(separator=",", end="\n", number=str, cell=str, header=HEADER):
    rows = [(plan, spend and number(spend), calls, y) for plan, spend, calls, y in ROWS]
    return "".join(separator.join(map(cell, row)) + end for row in [header, *rows])


def grouped(number):
    return f"{float(number):,}"


SAME = {
    "clean": (text(), {}),
    "bom": ("\ufeff" + text(), {}),
    "crlf": (text(end="\r\n"), {}),
    "cr": (text(end="\r"), {}),
    "utf-16": (text("\t", "\r\n"), {"encoding": "utf-16"}),
    "cp1252": (text(), {"encoding": "cp1252"}),
    "gb18030": (text(), {"encoding": "gb18030"}),
    "semicolons": (text(";"), {}),
    "colons": (text(":"), {"separator": ":"}),
    "decimal commas": (text(";", number=lambda n: n.replace(".", ",")), {}),
    "thousands commas": (text(number=lambda n: f'"{grouped(n)}"'), {}),
    "thousands points": (
        text(";", number=lambda n: grouped(n).translate(str.maketrans(",.", ".,"))),
        {},
    ),
    "thousands spaces": (
        text(";", number=lambda n: grouped(n).translate(str.maketrans(",.", "\xa0,"))),
        {},
    ),
    "currency": (text(number=lambda n: f"${n}"), {}),
    "title": ("Customers, 2024\n\n" + text(), {}),
    "padded title": ("Customers,,,\n,,,\n" + text(), {}),
    "excel hint": ("sep=;\n" + text(";"), {}),
    "blank rows": (text(end="\n\n") + " \n,,,\n", {}),
    "NA": (text().replace(",,", ",NA,"), {}),
    "spaces": (text(cell=lambda c: f" {c} "), {}),
    "quoted": (text(", ", cell=lambda c: f'"{c}"'), {}),
    "upper case": (text(header=[name.upper() + " " for name in HEADER]), {}),
    "trailing separator": (text(end=",\n"), {}),
    "decomposed": (text().replace("ñ", "n\u0303", 1), {}),
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_answer_as_table_and_as_rows(tmp_path, name):
    content, options = SAME[name]
    path = tmp_path / "t.csv"
    path.write_bytes(content.encode(options.get("encoding", "utf-8")))
    wanted = approx(NaiveBayes(CLEAN, "y").predict_proba(CLEAN).to_numpy())
    model = NaiveBayes(path, "y", **options)
    assert model.predict_proba(CLEAN).to_numpy() == wanted
    assert model.predict_proba(path).to_numpy() == wanted


AMBIGUOUS = {
    "encoding": (text().encode("cp1252"), "--encoding"),
    "utf-16": (text().encode("utf-16"), "--encoding"),
    "stray word": (text().replace("2500", "about 2500"), "'about 2500'.*--kind"),
    "point or comma": ("spend;y\n1.200;a\n950;b\n", "'1.200'.*--decimal"),
    "long row": (text() + "b,1,000,2,no\n", "Line 7 .* 5 cells"),
    "short row": (text() + "b,2\n", "Line 7 .* 2 cells"),
    "totals": (text() + "Total,7701.5,31,\n", "totals"),
    "open quote": (text() + '"b,c,1,2,no\nb,1,2,no\n', "Line 7 .* quote"),
    "cut inside a quote": (text() + 'b,1,2,"n', "Line 7 .* quote"),
    "header only": ("spend,y\n", "empty"),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_names_what_it_cannot_settle(tmp_path, name):
    content, message = AMBIGUOUS[name]
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(LazyNBError, match=message):
        NaiveBayes(tmp_path / "t.csv", "y").predict({"spend": 1})


def mean_of(path, **options):
    return NaiveBayes(path, "y", **options).probabilities().filter(column="x")["mean"].item()


def test_flags_settle_it(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x;y\n1.200;a\n800;a\n")
    assert (mean_of(path, decimal=","), mean_of(path, decimal=".")) == (1000, approx(400.6))
    path.write_text("x,y\n1,a\n2,a\n3,a\nunknown,a\n")
    assert mean_of(path, kinds={"x": "gaussian"}) == 2
    assert len(NaiveBayes(path, "y", kinds={"x": "categorical"}).probabilities()) == 5
    assert "unknown" in NaiveBayes(path, "y").describe()["note"][0]


@pytest.mark.parametrize("early", ["1", "", "NA"])
def test_types_come_from_the_whole_file(tmp_path, early):
    path, rows = tmp_path / "t.csv", 60_000
    path.write_text("x,y\n" + f"{early},7\n" * rows + "2.6,7\n")
    assert mean_of(path) == approx((rows + 2.6) / (rows + 1) if early == "1" else 2.6)
    assert NaiveBayes(path, "y").describe()["type"][0] == "Float64"
    path.write_text("x,y\n" + f"{early},7\n" * rows + "1,007\n")
    assert list(NaiveBayes(path, "y", where="x IS NULL OR x > 0").predict_proba({})) == ["007", "7"]


def test_late_trouble_is_found(tmp_path):
    path, start = (
        tmp_path / "t.csv",
        "x,note,y\n" + "1,some words to make the file large,a\n" * 120_000,
    )
    for late, message in {"lots,n,a": "'lots'", "1,5,n,a": "4 cells"}.items():
        path.write_text(f"{start}{late}\n1,n,a\n")
        with pytest.raises(LazyNBError, match=message):
            NaiveBayes(path, "y").predict({"x": 1})


@pytest.mark.parametrize(
    "labels",
    [["F", "T"], ["007", "7"], ["EU", "NA"], ["12345678901234567890", "12345678901234567891"]],
)
def test_labels_stay_as_written(tmp_path, labels):
    (tmp_path / "t.csv").write_text("y\n" + "\n".join(labels))
    assert list(NaiveBayes(tmp_path / "t.csv", "y").predict_proba({})) == labels


def test_kinds_of_cells(tmp_path):
    lines = [
        f"{i},2024-01-0{i % 9 + 1},01/02/2024,{i % 2 * 24 + 36} months,{i}.5 kg,"
        f"{'0123'[i % 4]}{'+' * (i % 4 == 3)},TRUE,a"
        for i in range(20)
    ]
    (tmp_path / "t.csv").write_text("\n".join([",day,local,term,mass,kids,flag,y", *lines]))
    model = NaiveBayes(tmp_path / "t.csv", "y")
    assert model.describe()["kind"].to_list() == [
        None,
        None,
        None,
        "categorical",
        "gaussian",
        "categorical",
        "categorical",
        None,
    ]
    assert model.predict({"mass": "3 kg", "flag": True}) == "a"
    assert (
        NaiveBayes(tmp_path / "t.csv", "y", time="day", as_of="2024-01-01").probabilities()[
            "count"
        ][0]
        == 3
    )
    with pytest.raises(LazyNBError, match="either month"):
        NaiveBayes(tmp_path / "t.csv", "y", time="local").predict({})


def test_a_percentage_is_not_taken_for_a_plain_number(tmp_path):
    (tmp_path / "rows.csv").write_text("plan,spend,calls\nb,45%,1\n")
    with pytest.raises(LazyNBError, match="45%"):
        NaiveBayes(CLEAN, "y").predict(tmp_path / "rows.csv")


def test_a_where_that_spans_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("lazynb.sources.parts.batch_rows", lambda columns: 500)
    pl.DataFrame({"x": range(2 * HEAD_ROWS), "y": "a"}).write_csv(tmp_path / "t.csv")
    assert (
        mean_of(tmp_path / "t.csv", where=pl.col("x") > pl.col("x").mean()) == 1.5 * HEAD_ROWS - 0.5
    )


def test_json_lines(tmp_path):
    records = [{"x": 1, "y": "1"}] * 200 + [
        {"x": "NA", "y": "1"},
        {"x": 202.5, "y": "1", "new": True},
    ]
    (tmp_path / "t.jsonl").write_text("\ufeff" + "\n".join(map(json.dumps, records)) + "\n\n")
    assert mean_of(tmp_path / "t.jsonl") == approx(402.5 / 201)
    assert NaiveBayes(tmp_path / "t.jsonl", "y").predict({"new": True}) == "1"


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("Cover").write(0, 0, "About this file")
        sheet = book.add_worksheet("Data")
        rows = [
            ["Report"],
            [],
            ["x", "day", "y"],
            [1e-12, date(2024, 1, 1), "007"],
            [],
            ["NA", None, "007"],
            [3e-12, None, "007"],
        ]
        for number, row in enumerate(rows):
            sheet.write_row(number, 1, row)
    for options in ({}, {"table": "Data"}):
        assert mean_of(tmp_path / "t.xlsx", **options) == approx(2e-12, abs=0)
    assert NaiveBayes(tmp_path / "t.xlsx", "y").describe()["kind"].to_list() == [
        "gaussian",
        None,
        None,
    ]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_partitioned_folders_whose_files_differ(tmp_path, suffix):
    write = {"jsonl": "write_ndjson"}.get(suffix, f"write_{suffix}")
    for (label,), rows in CLEAN.group_by("y"):
        (tmp_path / f"y={label}").mkdir()
        kept = (
            rows.select("calls", "spend", "plan") if label == "no" else rows.select("plan", "spend")
        )
        getattr(kept, write)(tmp_path / f"y={label}" / f"part.{suffix}")
    (tmp_path / "_SUCCESS").touch()
    whole = CLEAN.with_columns(pl.when(pl.col("y") == "no").then("calls"))
    wanted = NaiveBayes(whole, "y").predict_proba(CLEAN).to_numpy()
    for source in (tmp_path, f"{tmp_path}/*/*.{suffix}"):
        assert NaiveBayes(source, "y").predict_proba(CLEAN).to_numpy() == approx(wanted)


@pytest.mark.parametrize("as_array", [False, True])
def test_json_as_python_writes_it(tmp_path, as_array):
    rows = [
        {"x": x, "y": y} for x, y in zip([1, 2, math.nan, 7, 9, math.inf], "aaabbb", strict=True)
    ]
    path = tmp_path / "t.json"
    path.write_text(json.dumps(rows, indent=1) if as_array else "\n".join(map(json.dumps, rows)))
    wanted = NaiveBayes(pl.DataFrame(rows, {"x": pl.Float64, "y": pl.String}), "y")
    assert NaiveBayes(path, "y").predict_proba({"x": 4}) == approx(wanted.predict_proba({"x": 4}))


def test_broken_json_names_its_line(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"x": 1, "y": "a"}\n\n{"x": 2, "y": "b",}\n')
    with pytest.raises(LazyNBError, match=r"Line 3 of .* is not valid JSON"):
        NaiveBayes(tmp_path / "t.jsonl", "y").predict({"x": 1})


def test_late_cells_of_a_large_file_are_tidied(tmp_path):
    lines = ["red,a", "blue,b"] * 30_000 + [" red ,b", "  ,b", "cafe\u0301,a"]
    (tmp_path / "t.csv").write_text("\n".join(["c,y", *lines]), encoding="utf-8")
    found = NaiveBayes(tmp_path / "t.csv", "y").probabilities().filter(column="c", label="b")
    assert found["value", "count"].rows() == [("blue", 30_000), ("café", 0), ("red", 1)]


@pytest.mark.parametrize("where", [None, "y IS NOT NULL"])
@pytest.mark.parametrize("form", ["csv", "pandas", "arrow"])
def test_names_that_polars_would_misread(tmp_path, form, where):
    names = {"": [1, 2, 2], "^a$": [*"uvv"], "*": [1.5, 2.5, None], "y": ["a", "b", None]}
    frame, options = pl.DataFrame(names), {"kinds": {"": "categorical"}, "where": where}
    frame.write_csv(tmp_path / "t.csv")
    source = {"csv": tmp_path / "t.csv", "pandas": frame.to_pandas(), "arrow": frame.to_arrow()}
    model = NaiveBayes(source[form], "y", **options)
    assert model.predict_proba({"": 1, "^a$": "u", "*": 2}) == approx({"a": 0.8, "b": 0.2})
    assert list(model.fill().columns) == list(names)
    assert list(model.classify(source[form]).columns) == [*names, "prediction", "probability"]
