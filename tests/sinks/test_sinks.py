"""Each format gives back the values that it was given, or refuses them."""

import csv
import io
import json
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.sinks.output import FORMATS, Output
from tests.tables import labelled

MODEL = NaiveBayes(labelled(A=[1.0, 2.0], B=[8.0, 9.0]), "y")
NANOSECONDS = pl.Series([1_700_000_000_123_456_789])
INFINITY = float("inf")
REFUSED = object()


@pytest.fixture
def write(tmp_path):
    def written(frame, form, verbatim=()):
        Output.at(tmp_path / f"out.{form}", None).write(iter([frame]), verbatim)
        return tmp_path / f"out.{form}"

    return written


def sheet_rows(path):
    """The cells as the file has them: text, a Boolean or a number, and never a formula."""

    def value(cell):
        assert cell.find("{*}f") is None
        text = "".join(cell.itertext())
        return {"inlineStr": str, "b": lambda t: t == "1", None: float}[cell.get("t")](text)

    with zipfile.ZipFile(path) as book:
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    assert sheet.find("{*}hyperlinks") is None
    return [[value(cell) for cell in row] for row in sheet.iterfind(".//{*}row")]


def same(text):
    return text, text, text


# A column, and its value in CSV, in JSON Lines and in a workbook.
TYPES = {
    "integer": (pl.Series([-5], dtype=pl.Int8), "-5", -5, -5.0),
    "16 digits": (pl.Series([10**15 + 1]), str(10**15 + 1), 10**15 + 1, str(10**15 + 1)),
    "UInt64": (pl.Series([2**64 - 1], dtype=pl.UInt64), str(2**64 - 1), 2**64 - 1, str(2**64 - 1)),
    "Int128": (pl.Series([2**100], dtype=pl.Int128), str(2**100), 2**100, str(2**100)),
    "UInt128": (pl.Series([7], dtype=pl.UInt128), "7", 7, 7.0),
    "double": (pl.Series([0.1 + 0.2]), "0.30000000000000004", 0.1 + 0.2, 0.1 + 0.2),
    "Float32": (pl.Series([0.5], dtype=pl.Float32), "0.5", 0.5, 0.5),
    "Float16": (pl.Series([0.5], dtype=pl.Float16), "0.5", 0.5, 0.5),
    "NaN": (pl.Series([float("nan")]), "NaN", None, "nan"),
    "infinity": (pl.Series([-INFINITY]), "-inf", REFUSED, "-inf"),
    "decimal": (pl.Series([Decimal("1.10")]), "1.10", "1.10", 1.1),
    "long decimal": (pl.Series([Decimal("1234567.123456789012")]), *same("1234567.123456789012")),
    "Boolean": (pl.Series([True]), "true", True, True),
    "digits": (pl.Series(["007"]), *same("007")),
    "URL": (pl.Series(["https://example.org"]), *same("https://example.org")),
    "markup": (pl.Series(["<r><t>a&b</t></r>"]), *same("<r><t>a&b</t></r>")),
    "Categorical": (pl.Series(["é"], dtype=pl.Categorical), *same("é")),
    "Enum": (pl.Series(["a"], dtype=pl.Enum(["a"])), *same("a")),
    "date": (pl.Series([date(2024, 1, 31)]), "2024-01-31", "2024-01-31", 45322.0),
    "old date": (pl.Series([date(1850, 1, 1)]), *same("1850-01-01")),
    "endless date": (pl.Series([2**63 - 1]).cast(pl.Datetime("us")), *same(REFUSED)),
    "datetime": (
        pl.Series([datetime(2024, 1, 31, 12)]),
        "2024-01-31T12:00:00.000000",
        "2024-01-31 12:00:00",
        45322.5,
    ),
    "nanoseconds": (
        NANOSECONDS.cast(pl.Datetime("ns")),
        "2023-11-14T22:13:20.123456789",
        *["2023-11-14 22:13:20.123456789"] * 2,
    ),
    "odd zone": (
        pl.Series([-4 * 10**12]).cast(pl.Datetime("ms", "Europe/Amsterdam")),
        "1843-03-31T16:53:20.000+0000",
        "1843-03-31T16:53:20+00:00",
        "1843-03-31 16:53:20.000+00:00",
    ),
    "time": (pl.Series([time(1, 2, 3)]), "01:02:03.000000000", "01:02:03", "01:02:03"),
    "duration": (pl.Series([timedelta(seconds=1.5)]), *same("PT1.5S")),
    "bytes": (pl.Series([b"\xff"]), *same(REFUSED)),
    "list": (pl.Series([[1, None]], dtype=pl.List(pl.Int128)), REFUSED, [1, None], REFUSED),
    "array": (pl.Series([[1.0, INFINITY]], dtype=pl.Array(pl.Float64, 2)), *same(REFUSED)),
    "struct": (pl.Series([{"a": 1}]), REFUSED, {"a": 1}, REFUSED),
    "deep bytes": (pl.Series([{"a": [b"x"]}]), *same(REFUSED)),
    "map": (pl.Series([{"a": INFINITY}], dtype=pl.Map(pl.String, pl.Float64)), *same(REFUSED)),
    "extension": (pl.Series([1]).ext.to(pl.Extension("mine", pl.Int64)), "1", 1, 1.0),
}
READERS = {
    "csv": lambda path: list(csv.reader(path.read_text("utf-8").splitlines()))[1][0],
    "jsonl": lambda path: json.loads(path.read_text("utf-8").splitlines()[0])["^v.*$"],
    "xlsx": lambda path: sheet_rows(path)[1][0],
}


def with_a_null(column):
    return pl.DataFrame({"^v.*$": pl.concat([column, column.clear(1)])})


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("name", TYPES)
def test_each_type_as_text(write, name, form):
    column, *values = TYPES[name]
    wanted = dict(zip(READERS, values, strict=True))[form]
    if wanted is REFUSED:
        with pytest.raises(LazyNBError, match=r"cannot hold .* column '\^v"):
            write(with_a_null(column), form)
    else:
        found = READERS[form](write(with_a_null(column), form))
        assert (found, type(found)) == (wanted, type(wanted))


@pytest.mark.parametrize("name", TYPES)
def test_each_type_in_parquet_and_arrow(write, name):
    frame = with_a_null(TYPES[name][0]).rename({"^v.*$": "v"})
    readers = {
        "parquet": (pl.read_parquet, pd.read_parquet),
        "arrow": (pl.read_ipc, pd.read_feather),
    }
    for form, (by_polars, by_pandas) in readers.items():
        path = write(frame, form)
        assert len(by_pandas(path)) == 2
        found = by_polars(path)
        assert_frame_equal(found.cast(frame.schema) if "128" in str(frame.schema) else found, frame)


@pytest.mark.parametrize("form", FORMATS)
def test_objects_are_refused(write, form):
    with pytest.raises(LazyNBError, match="Python objects in 'v'"):
        write(pl.DataFrame({"v": pl.Series([object()], dtype=pl.Object)}), form)


def test_an_integer_too_long_for_parquet(write):
    with pytest.raises(LazyNBError, match="38 digits"):
        write(pl.DataFrame({"v": pl.Series([2**127 - 1], dtype=pl.Int128)}), "parquet")


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64])
def test_a_lone_column_of_nulls_keeps_its_rows(write, dtype):
    path = write(pl.DataFrame({"v": pl.Series([None] * 3, dtype=dtype)}), "csv")
    assert pd.read_csv(path)["v"].isna().tolist() == [True] * 3


FORMULAS = ["=1+1", "+SUM(A1)", "-2+3|x", "@é(", "-\nf("]
PLAIN = ["-5", "+44 (20) 7946", "@home", "a=b(", "- a list"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_are_escaped_and_counted(tmp_path, dtype):
    rows = pl.DataFrame({"=note": pl.Series([*FORMULAS, *PLAIN, None], dtype=dtype), "x": -1.0})
    with pytest.warns(LazyNBWarning, match="^6 cells") as caught:
        MODEL.classify(rows, to=tmp_path / "out.csv")
    assert len(caught) == 1
    escaped = ["'" + text for text in FORMULAS]
    assert pl.read_csv(tmp_path / "out.csv")["'=note"].to_list() == [*escaped, *PLAIN, None]
    MODEL.classify(rows, to=tmp_path / "out.csv", escape_formulas=False)
    assert pl.read_csv(tmp_path / "out.csv")["=note"].to_list() == [*FORMULAS, *PLAIN, None]
    MODEL.classify(rows, to=tmp_path / "out.xlsx")
    assert pl.read_excel(tmp_path / "out.xlsx")["=note"].to_list() == [*FORMULAS, *PLAIN, None]


def test_cells_from_a_csv_go_back_as_they_were_but_new_labels_are_escaped(tmp_path):
    table, out = tmp_path / "t.csv", tmp_path / "out.csv"
    table.write_text("=n,y\n=1,=a\n=2,b\n=1,\n")
    model = NaiveBayes(table, "y")
    with pytest.warns(LazyNBWarning, match="^1 cell "):
        model.fill(to=out)
    assert out.read_text() == "=n,y\n=1,=a\n=2,b\n=1,'=a\n"
    model.fill(to=out, escape_formulas=False)
    assert out.read_text().endswith("=1,=a\n")
    with pytest.warns(LazyNBWarning, match="^2 cells"):
        model.classify(table, to=out)
    assert out.read_text().startswith("=n,y,prediction,probability\n=1,=a,'=a,0.6")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (lambda: pl.select(n=pl.int_range(1_048_576)), "1,048,575 rows"),
        (lambda: pl.DataFrame({str(i): [1] for i in range(16_385)}), "16,384 columns"),
        (lambda: pl.DataFrame({"v": ["a" * 32_768]}), "32,767 characters in column 'v'"),
        (lambda: pl.DataFrame({"v": ["\U0001f427" * 16_384]}), "32,767 characters"),
        (lambda: pl.DataFrame({"v" * 32_768: [1]}), "too long"),
    ],
)
def test_past_excels_limits(write, tmp_path, frame, message):
    with pytest.raises(LazyNBError, match=message):
        write(frame(), "xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_of_several_batches(tmp_path):
    batches = [pl.DataFrame({"n": [i], "v": ["é" * 32_767]}) for i in range(3)]
    Output.at(tmp_path / "out.xlsx", None).write(iter(batches))
    assert pl.read_excel(tmp_path / "out.xlsx").rows() == pl.concat(batches).rows()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_escape_codes_do_not_reach_a_terminal(monkeypatch, form, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stdout", screen)
    MODEL.classify([{"x": 1, "note": "é\x1b[2J\x9b2J\r"}], to="-", format=form)
    assert "é" in screen.getvalue()
    assert screen.getvalue().replace("\n", "").isprintable() == is_terminal
    with pytest.raises(LazyNBError, match="not text"):
        MODEL.classify([{"x": 1}], to="-", format="parquet")
    screen.close()
    with pytest.raises(LazyNBError, match="closed"):
        MODEL.classify([{"x": 1}], to="-", format=form)
