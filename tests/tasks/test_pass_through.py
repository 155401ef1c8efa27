"""In every format, each row comes out of classify and fill with its other columns unaltered."""

import csv
import json
import random
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from lazynb import NaiveBayes
from tests.tables import labelled

MODEL = NaiveBayes(labelled(A=[1.0, 2.0], B=[8.0, 9.0]), "y")


def through(tmp_path, text, source, target):
    (tmp_path / f"rows.{source}").write_text(text, encoding="utf-8")
    MODEL.classify(tmp_path / f"rows.{source}", to=tmp_path / f"out.{target}")
    return tmp_path / f"out.{target}"


@pytest.mark.parametrize(
    "cells",
    [
        ["1234567890123456789", "1.23457E+18"],
        ["1234567890123456789", "1.5"],
        ["1.5", "12345678901234567.89"],
        ["1.1", "1.10"],
        ["1", "12E3"],
        ["1.5", "038.9"],
        ["1", "+4915112345"],
        ["1", "1,200"],
        ["1", " 2"],
        ["0", "-0"],
        ["1", "-"],
        ["2024-01-31", "2024-1-5"],
    ],
    ids=str,
)
def test_a_column_stays_text_unless_every_cell_survives(tmp_path, cells):
    column = [cells[0]] * 2_500 + cells[1:]
    rows = pl.DataFrame({"x": 1, "other": column}).write_csv()
    found = pl.read_parquet(through(tmp_path, rows, "csv", "parquet"))["other"]
    assert found.to_list() == column or (cells[1], found.dtype) == ("-0", pl.Float64)


def test_columns_whose_cells_survive_get_their_types(tmp_path):
    text = (
        "x,n,f,flag,day\n1,7,18,TRUE,2024-01-31\n1,NA,1e-05,FALSE,\n1,-2,0.30000000000000004,,NA\n"
    )
    assert pl.read_parquet(through(tmp_path, text, "csv", "parquet"))[:, 1:5].rows() == [
        (7, 18.0, True, date(2024, 1, 31)),
        (None, 1e-5, False, None),
        (-2, 0.1 + 0.2, None, None),
    ]


RECORDS = [
    '{"x": 1, "n": 9007199254740993, "mixed": 1, "nested": {"a": 1}, "price": 1.10}',
    '{"x": 9, "n": 1.5, "mixed": true, "nested": {"b": [2]}, "price": 12345678901234567.89}',
    '{"mixed": "a", "x": null}',
]


@pytest.mark.parametrize("text", ["\n".join(RECORDS), "[\n" + ",\n".join(RECORDS) + "]"])
def test_json_records_go_on_as_they_were_written(tmp_path, text):
    lines = through(tmp_path, text, "json", "jsonl").read_text().splitlines()
    assert [line.partition(',"prediction"')[0] + "}" for line in lines] == RECORDS
    assert [json.loads(line)["prediction"] for line in lines] == ["A", "B", "A"]
    typed = pl.read_parquet(through(tmp_path, text, "json", "parquet"))
    assert typed["n"].to_list() == ["9007199254740993", "1.5", None]
    assert typed["price"][1] == "12345678901234567.89"
    assert [json.loads(text) for text in typed["nested"][:2]] == [{"a": 1}, {"b": [2]}]


def test_json_objects_of_one_shape_become_structs(tmp_path):
    text = '{"x": 1, "at": {"a": 1, "b": ["c"]}, "flag": 1}\n{"x": 2, "at": null, "flag": true}'
    assert pl.read_parquet(through(tmp_path, text, "jsonl", "parquet"))["at", "flag"].rows() == [
        ({"a": 1, "b": ["c"]}, "1"),
        (None, "true"),
    ]


def test_fill_changes_only_the_label_of_a_json_record(tmp_path):
    known = ['{"x": 1.0, "y": 1}', '{"x": 2.00, "y": 1}', '{"x": 9, "y": 2}']
    gaps = ['{"y" : null , "x": 1.50, "o": {"y": null}}', '{"x": 9}', "{}"]
    (tmp_path / "t.jsonl").write_text("\n".join(known + gaps))
    assert NaiveBayes(tmp_path / "t.jsonl", "y").fill(to=tmp_path / "out.jsonl") == 3
    filled = ['{"y" : 1 , "x": 1.50, "o": {"y": null}}', '{"x": 9,"y":2}', '{"y":1}']
    assert (tmp_path / "out.jsonl").read_text().splitlines() == known + filled


AWKWARD = ['a "b"', "c,d", "e;f\tg", "h\ni", " j ", "007", "1.10", "NA", "?", "é", "12E3", "9" * 25]


def write_workbook(frame, path):
    with xlsxwriter.Workbook(path, {"strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(number, 0, row)


def read_csv(path, separator):
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    frame = pl.DataFrame([[cell or None for cell in row] for row in rows], header, orient="row")
    return frame.cast({"x": pl.Float64, "id": pl.Int64})


def read_workbook(path):
    return pl.read_excel(path, drop_empty_rows=False, schema_overrides={"text": pl.String})


FORMATS = {
    "csv": (pl.DataFrame.write_csv, lambda path: read_csv(path, ",")),
    "tsv": (lambda rows, path: rows.write_csv(path, separator="\t"), lambda p: read_csv(p, "\t")),
    "jsonl": (pl.DataFrame.write_ndjson, pl.read_ndjson),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "arrow": (pl.DataFrame.write_ipc, pl.read_ipc),
    "xlsx": (write_workbook, read_workbook),
}


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_rows_in_are_rows_out(tmp_path, source, target):
    rng = random.Random(f"{source} {target}")

    def row():
        return rng.randint(0, 80) / 8, rng.randrange(10**14), rng.choice(AWKWARD)

    rows = [row(), *(row() if rng.random() < 0.8 else (None,) * 3 for _ in range(60)), row()]
    frame = pl.DataFrame(rows, ["x", "id", "text"], orient="row")
    FORMATS[source][0](frame, tmp_path / f"rows.{source}")
    assert MODEL.classify(tmp_path / f"rows.{source}", to=tmp_path / f"out.{target}") == len(rows)
    found = FORMATS[target][1](tmp_path / f"out.{target}")
    assert found["x", "id", "text"].rows() == rows
    assert found["prediction"].to_list() == MODEL.predict(frame).to_list()
