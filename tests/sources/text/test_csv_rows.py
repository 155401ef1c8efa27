"""Every row of a text file is read once, with the cells that its writer meant."""

import csv
import gzip
import io
import random

import duckdb
import polars as pl
import pytest
import xlsxwriter

from lazynb import LazyNBError, LazyNBWarning, NaiveBayes
from lazynb.sources.text import csv_body
from lazynb.sources.text.csv_check import RegularRecords, regular_records

NO_FEATURES = NaiveBayes(pl.DataFrame({"label": ["only"]}), "label")


def cells(path, **options):
    """The header and rows that `classify` passes on from a file."""
    NO_FEATURES.classify(path, to=path.with_name("out.csv"), **options)
    with path.with_name("out.csv").open(newline="", encoding="utf-8") as file:
        return [row[:-2] for row in csv.reader(file)]


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


READ_AS = {
    "inch mark": (
        'item,size\nTV 32" black,L\ncable,S\n',
        [['TV 32" black', "L"], ["cable", "S"]],
    ),
    "stray quotes in tabs": (
        'n\ttext\ty\n1\t"hi there\tA\n2\tbye"\tB\n',
        [["1", '"hi there', "A"], ["2", 'bye"', "B"]],
    ),
    "stray quotes around a row": (
        'n,text\n1,"hi\n2,b\n3,bye"\n',
        [["1", '"hi'], ["2", "b"], ["3", 'bye"']],
    ),
    "a quotation": (
        'y\ttext\na\t"Great" I said\nb\t"ok"\n',
        [["a", '"Great" I said'], ["b", "ok"]],
    ),
    "backslashes": (
        'y,text\na,"a 5\\" nail"\nb,"glue, 7\\", tape"\nc,"8\\""\nd,"C:\\"\n',
        [["a", 'a 5" nail'], ["b", 'glue, 7", tape'], ["c", '8"'], ["d", "C:\\"]],
    ),
    "an unclosed quote among closed ones": (
        'y,text\na,"oops\nb,"x, y"\n',
        [["a", '"oops'], ["b", "x, y"]],
    ),
    "addresses": (
        'n,address\n1,"12 Main St\nAustin, TX"\n',
        [["1", "12 Main St\nAustin, TX"]],
    ),
    "a row of nulls": ("\n,\na,b\nx,x\n,\n\ny,y\n,\n \n", [["x", "x"], ["", ""], ["y", "y"]]),
    "a carriage return in a cell": ("a,b\nx\ry,z\r\r\n1,2\n", [["x\ry", "z"], ["1", "2"]]),
    "a header like a compressed file's": ("x^2,b\n1,2\n", [["1", "2"]]),
}


@pytest.mark.parametrize("name", READ_AS)
def test_awkward_rows(tmp_path, name):
    text, rows = READ_AS[name]
    assert cells(written(tmp_path, text))[1:] == rows


@pytest.mark.parametrize("odd", ['TV 32" black,L', "", '"a\nb",L'])
def test_one_odd_row_deep_in_a_file(tmp_path, odd):
    lines = ["item,size", *['"cable, long",S'] * 50_000, odd, *["plug,S"] * 50_000]
    found = NaiveBayes(written(tmp_path, "\n".join(lines)), "size").probabilities()
    assert found.filter(pl.col("column").is_null())["count"].to_list() == [1] * bool(odd) + [
        100_000
    ]


def test_short_rows_are_padded_with_one_warning(tmp_path):
    for name in "ab":
        written(tmp_path, "y,note,amount\na,x,1\nb,z\nb\na,x,2\n", f"{name}.csv")
    with pytest.warns(LazyNBWarning, match=r"4 row\(s\) of .* and 1 more") as warned:
        assert NaiveBayes(tmp_path, "y").predict({"note": "z"}) == "b"
    assert len(warned) == 1
    with pytest.warns(LazyNBWarning, match=r"2 row\(s\)"):
        assert cells(tmp_path / "a.csv")[2:4] == [["b", "z", ""], ["b", "", ""]]


def test_carriage_returns_end_the_lines_of_a_gzipped_file(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"x,y\r1,a\r2,b\r"))
    assert cells(tmp_path / "t.csv.gz") == [["x", "y"], ["1", "a"], ["2", "b"]]


def test_a_long_cell_leaves_the_process_its_own_limit(tmp_path):
    before = csv.field_size_limit()
    path = written(tmp_path, f'x,y\n"{"a" * 2 * before}",b\n5",b\n')
    assert NaiveBayes(path, "y").predict({"x": '5"'}) == "b"
    assert csv.field_size_limit() == before


HEADERS = {
    "unnamed columns that hold something late": (
        "y,text,,,\n" + "a,hi,,,\n" * 120 + "b,one,two,three,\n",
        ["y", "text", "Unnamed: 2", "Unnamed: 3"],
    ),
    "a repeated name": (
        "Labels,Labels,Labels_2,y\n1,2,3,a\n",
        ["Labels", "Labels_3", "Labels_2", "y"],
    ),
    "a sparse header": (
        "Seen?,,,,y\nA,B,C,D,Male\n",
        ["Seen?", "Unnamed: 1", "Unnamed: 2", "Unnamed: 3", "y"],
    ),
    "R with spaces": ('"y" "x"\n"1" "a" 1.5\n"2" "b c" NA\n', ["", "y", "x"]),
    "R with tabs": ("y\tx\nr1\ta\t1.5\nr2\tb\t2\n", ["", "y", "x"]),
    "R with commas": ('"y","x"\n"1","a",1.5\n', ["", "y", "x"]),
}


@pytest.mark.parametrize("name", HEADERS)
def test_headers(tmp_path, name):
    text, names = HEADERS[name]
    filled = NaiveBayes(written(tmp_path, text), "y").fill()
    assert filled.columns == names and len(filled) == text.count("\n") - 1


def test_a_survey_export_keeps_only_its_answers(tmp_path):
    ids = '"{""ImportId"":""QID1""}"'
    path = written(tmp_path, f"age,y\nHow old are you?,Would you?\n{ids},{ids}\n30,yes\n60,no\n")
    assert NaiveBayes(path, "y").fill().rows() == [(30, "yes"), (60, "no")]


def test_an_arff_file_is_named(tmp_path):
    path = written(tmp_path, "% note\n@RELATION w\n@attribute y {a,b}\n@data\na\n", "t.txt")
    with pytest.raises(LazyNBError, match="ARFF"):
        NaiveBayes(path, "y").predict({})


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_file_without_a_header(tmp_path, suffix):
    rows, path = [(5, 1, 1, 2), (3, 4, 1, 4)], tmp_path / f"t.{suffix}"
    write = pl.DataFrame.write_csv if suffix == "csv" else pl.DataFrame.write_excel
    write(pl.DataFrame(rows, orient="row"), path, include_header=False)
    numbered = NaiveBayes(path, "column_4", header=False)
    assert numbered.fill().rows() == rows and numbered.predict(path).to_list() == [2, 4]
    assert NaiveBayes(path, "y", header=[*"abcy"]).fill().columns == [*"abcy"]
    with pytest.raises(LazyNBError, match="header=False"):
        NaiveBayes(path, "y").predict({})
    with pytest.raises(LazyNBError, match=r"3 names .* 4 cells"):
        NaiveBayes(path, "y", header=[*"aby"]).predict({})


def test_query_rows_of_a_table_without_a_header(tmp_path):
    table = written(tmp_path, "a,red,1\nb,blue,9\n")
    with pytest.raises(LazyNBError, match=r"no column 'y'.*--no-header"):
        NaiveBayes(table, "y").predict({})
    named = NaiveBayes(table, "y", header=["y", "c", "x"])
    assert named.predict(written(tmp_path, "x,c\n9,blue\n", "headed.csv")).to_list() == ["b"]
    bare = written(tmp_path, "blue,9\n", "bare.csv")
    assert named.classify(bare, header=["c", "x"])["prediction"].to_list() == ["b"]
    with pytest.raises(LazyNBError, match="unclear which"):
        NaiveBayes(table, "column_1", header=False).predict(bare)


def test_the_first_visible_sheet_is_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheets = {name: book.add_worksheet(name) for name in ("old", "new")}
        for name, sheet in sheets.items():
            sheet.write_column(0, 0, ["y", name])
        sheets["new"].activate()
        sheets["old"].hide()
    assert NaiveBayes(tmp_path / "t.xlsx", "y").predict({}) == "new"
    assert NaiveBayes(tmp_path / "t.xlsx", "y", table="old").predict({}) == "old"


PIECES = ['"', '""', ",", ";", "\t", "\n", "\r\n", "\r", "\\", " ", "NA", "?", "é", "a", "007"]
PIECES += ["1.10", "12345678901234567890123", "'", "#"]


def awkward_table(rng, rows=25):
    """The first and last rows are plain, since blank rows at the ends of a file are no rows."""
    width = rng.randint(2, 4)

    def row():
        if rng.random() < 0.1:
            return [""] * width
        return ["".join(rng.choices(PIECES, k=rng.randint(0, 4))) for _ in range(width)]

    plain = ["x"] * width
    return [[f"c{i}" for i in range(width)], plain, *(row() for _ in range(rows)), plain]


def as_frame(table):
    rows = [[cell or None for cell in row] for row in table[1:]]
    return pl.DataFrame(rows, dict.fromkeys(table[0], pl.String), orient="row")


def by_python(table, path, separator):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(table)


WRITERS = {
    "csv": by_python,
    "pandas": lambda table, path, separator: (
        as_frame(table).to_pandas().to_csv(path, index=False, sep=separator, lineterminator="\r\n")
    ),
    "polars": lambda table, path, separator: as_frame(table).write_csv(path, separator=separator),
    "duckdb": lambda table, path, separator: (
        duckdb.connect().from_arrow(as_frame(table).to_arrow()).write_csv(str(path), sep=separator)
    ),
}


@pytest.mark.parametrize("is_regular", [True, False])
@pytest.mark.parametrize("writer", WRITERS)
def test_what_a_library_writes_is_read_back(tmp_path, monkeypatch, writer, is_regular):
    """By polars where the file is regular, and by Python's parser when it is told otherwise."""
    monkeypatch.setattr(csv_body, "_BLOCK_BYTES", 100)
    if not is_regular:
        monkeypatch.setattr(csv_body, "regular_records", lambda *_: RegularRecords(0))
    for seed in range(12):
        table = awkward_table(random.Random(seed))
        WRITERS[writer](table, tmp_path / "t.csv", ",;\t"[seed % 3])
        assert cells(tmp_path / "t.csv") == table, seed


def test_on_regular_records_the_two_parsers_agree():
    rng, regular = random.Random(0), 0
    pieces = ['"', ",", "\n", "\r", "a", "b" * 30, '"a",', '"\n",', "a,b\n", '"",a\r\n']
    for _ in range(6_000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 5))) + "\n"
        if size := regular_records(text.encode(), ",", 2).size:
            regular += 1
            fast = pl.read_csv(text[:size].encode(), has_header=False, infer_schema=False)
            wanted = csv.reader(io.StringIO(text[:size], newline=""), strict=True)
            assert [*map(list, fast.fill_null("").rows())] == list(wanted), text
    assert regular > 200
