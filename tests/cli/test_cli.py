import inspect
import io
import json
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests import backends
from tests.conftest import PENGUINS

MODEL = [PENGUINS, "--target", "species"]


def test_help_imports_no_engine():
    code = "import sys, lazynb.cli; print({'polars', 'numpy', 'duckdb', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_predict(lazynb):
    row = ["island=Dream", "bill_length_mm=45", "sex="]
    wanted = NaiveBayes(PENGUINS, "species").predict_proba(
        {"island": "Dream", "bill_length_mm": 45}
    )
    found = json.loads(lazynb("predict", *MODEL, *row, "--format", "json").stdout)
    assert found == {"prediction": "Chinstrap", "probabilities": approx(wanted)}
    assert lazynb("predict", *MODEL, *row).stdout.startswith("Prediction: Chinstrap")
    assert (
        lazynb("predict", *MODEL, *row, "-f", "csv")
        .stdout.splitlines()[1]
        .startswith("Chinstrap,0.")
    )


# Each option of NaiveBayes: its flags, and the value that they give it.
FLAGS = {
    "table": ("--table crm.leads", "crm.leads"),
    "query": ("--query 'SELECT 1'", "SELECT 1"),
    "features": ("--features a,b --feature c", ["a", "b", "c"]),
    "exclude": ("--exclude a,b", ["a", "b"]),
    "kinds": ("--kind a=binned --kinds b=poisson", {"a": "binned", "b": "poisson"}),
    "alpha": ("--alpha 0", 0),
    "prior": ("--prior A=1,B=2 --prior C=3", {"A": 1, "B": 2, "C": 3}),
    "ddof": ("--ddof 1", 1),
    "where": ("--where 'a > 1'", "a > 1"),
    "cost": ("--cost A,B=4", {("A", "B"): 4}),
    "threshold": ("--threshold yes=0.2", {"yes": 0.2}),
    "weight": ("--weight w", "w"),
    "by": ("--by a,b", ["a", "b"]),
    "interactions": ("--no-interactions", False),
    "time": ("--time t", "t"),
    "half_life": ("--half-life 30d", "30d"),
    "as_of": ("--as-of 2020-01-01", "2020-01-01"),
    "encoding": ("--encoding cp1252", "cp1252"),
    "separator": ("--separator tab", "\t"),
    "decimal": ("--decimal ,", ","),
    "header": ("--header a,b", ["a", "b"]),
    "missing": ("--missing tbd,?", ["tbd", "?"]),
    "calibrate": ("--calibrate", True),
    "storage_options": ("--storage-option region=a=b", {"region": "a=b"}),
}
OPTIONS = {
    name: parameter.default
    for name, parameter in inspect.signature(NaiveBayes).parameters.items()
    if parameter.kind == parameter.KEYWORD_ONLY
}


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_has_a_flag(lazynb, monkeypatch, option):
    assert option in FLAGS, "give the option a flag, and list it in FLAGS"
    flags, value = FLAGS[option]
    received = {}

    def record(self, source, target, **options):
        received.update(options)
        raise LazyNBError("Recorded.")

    monkeypatch.setattr(NaiveBayes, "__init__", record)
    lazynb("predict", *MODEL, *shlex.split(flags), check=False)
    assert value != OPTIONS[option]
    assert OPTIONS | received == OPTIONS | {option: value}


def test_many_flags_together_give_the_librarys_answer(lazynb):
    flags = (
        "--features island,body_mass_g --feature bill_length_mm --exclude island "
        "--kind body_mass_g=binned --alpha 0.5 --prior Adelie=1,Gentoo=2 --prior Chinstrap=3 "
        "--cost Adelie,Chinstrap=4 --by sex --weight flipper_length_mm --time year "
        "--half-life 1s --as-of 2020-01-01 --ddof 0 --calibrate "
        "--encoding ascii --separator , --decimal . --where bill_depth_mm>14"
    )
    model = NaiveBayes(
        PENGUINS,
        "species",
        features=["body_mass_g", "bill_length_mm"],
        alpha=0.5,
        by="sex",
        prior={"Adelie": 1, "Gentoo": 2, "Chinstrap": 3},
        cost={("Adelie", "Chinstrap"): 4},
        weight="flipper_length_mm",
        time="year",
        half_life="1s",
        calibrate=True,
        where="bill_depth_mm>14",
    )
    done = lazynb("predict", *MODEL, *flags.split(), "sex=male", "body_mass_g=4000", "-f", "json")
    row = {"sex": "male", "body_mass_g": 4000}
    assert json.loads(done.stdout) == {
        "prediction": model.predict(row),
        "probabilities": approx(model.predict_proba(row)),
    }


@pytest.mark.parametrize(
    ("arguments", "rows", "succeeds"),
    [
        (["classify", *MODEL, "-i", "-"], "body_mass_g,note\n5500,=é\n", True),
        (["fill", "-", "-t", "y"], "x,y\n1,a\n2,a\n9,b\n8,\n", True),
        (["predict", *MODEL, "year=late"], "", False),
    ],
    ids=["warning", "log", "error"],
)
def test_a_real_process_prints_the_same(lazynb, lazynb_process, arguments, rows, succeeds):
    here, there = (run(*arguments, input=rows, check=succeeds) for run in (lazynb, lazynb_process))
    assert (here.returncode, here.stdout) == (there.returncode, there.stdout)
    assert here.stderr == there.stderr != ""


def test_classify_in_a_pipe(lazynb):
    done = lazynb("classify", *MODEL, "--input", "-", input='{"tag": "007", "body_mass_g": 5500}\n')
    assert done.stdout.startswith("tag,body_mass_g,prediction,probability\n007,5500,Gentoo,")
    assert done.stderr.count("Warning") == 1
    shown = lazynb(
        "classify", *MODEL, "-i", "-", "-f", "table", input="body_mass_g;note\n5500;[red]\x1b[2J\n"
    )
    assert "[red]\\x1b[2J" in shown.stdout


@pytest.mark.parametrize("form", ["table", "json", "csv"])
@pytest.mark.parametrize(
    "command", ["describe", "probabilities", "importance", "evaluate", "explain"]
)
def test_reports(lazynb, command, form):
    printed = lazynb(command, *MODEL, "--format", form).stdout
    assert ("Gentoo" if command == "evaluate" else "body_mass_g") in printed
    if form != "table":
        assert len(json.loads(printed) if form == "json" else pl.read_csv(io.StringIO(printed))) > 2


def test_plots_snapshots_fill_and_score(lazynb, tmp_path):
    lazynb("explain", *MODEL, "island=Dream", "--plot", tmp_path / "why.png")
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")
    saved, more = tmp_path / "s.lnb", tmp_path / "more.csv"
    more.write_text("species,body_mass_g\nEmperor,30000\n")
    lazynb("snapshot", *MODEL, "-o", saved)
    lazynb("snapshot", saved, "--add", more, "-o", saved)
    assert "Prediction: Emperor" in lazynb("predict", saved, "body_mass_g=29000").stdout
    assert float(lazynb("score", saved, "-i", more).stdout) == 1
    done = lazynb("fill", "-", "-t", "y", input="x,y\n1,a\n2,a\n9,b\n8,\n")
    assert done.stdout.endswith("8,b\n") and done.stderr == "Filled 1 of 1 missing labels.\n"


@pytest.mark.parametrize("name", ["duckdb", "sqlite", "postgresql"])
def test_databases(lazynb, name, penguins, tmp_path, request):
    source = tmp_path / f"t.{name}"
    if name == "postgresql":
        database = request.getfixturevalue("postgresql_engine")
        source = database.url
    else:
        database = {"duckdb": backends.DuckDB, "sqlite": backends.SQLite}[name](source)
    table = database.load(penguins)
    database.connection.close()
    model = [source, "--table", table, "-t", "species"]
    done = lazynb("predict", *model, "body_mass_g=5500", "--verbose")
    assert "Gentoo" in done.stdout.splitlines()[0] and "GROUP BY" in done.stderr
    assert len(lazynb("classify", *model, "--input-table", table).stdout.splitlines()) == 345
    assert lazynb("sql", *model, "--input-table", table).stdout.startswith("WITH")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "absent.csv", "-t", "y"], "No file matches"),
        (["predict", PENGUINS], "--target"),
        (["predict", *MODEL, "year=late"], "needs a number"),
        (["predict", *MODEL, "Biscoe"], "NAME=VALUE"),
        (["predict", *MODEL, "--kind", "year"], "COLUMN=KIND"),
        (["classify", *MODEL, "-i", PENGUINS, "-o", "out.doc"], "formats are"),
        (["predict", "oracle://me:sw0rdfish@127.0.0.1/db", "-t", "y"], "me:***@"),
    ],
)
def test_a_mistake_is_one_line(lazynb, arguments, message):
    done = lazynb(*arguments, check=False)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1 and not done.stdout


def test_sigterm_stops_a_background_job_in_a_long_statement(tmp_path):
    sqlite3.connect(tmp_path / "t.sqlite").execute("CREATE TABLE t (x)").connection.close()
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS y FROM n"
    arguments = ["predict", tmp_path / "t.sqlite", "-t", "y", "--query", endless, "--verbose"]
    with subprocess.Popen(
        [sys.executable, "-m", "lazynb", *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    ) as job:
        assert b"statement" in job.stderr.readline()
        time.sleep(0.3)
        job.terminate()
        try:
            assert job.wait(20) > 0
        finally:
            job.kill()


URL = "postgresql://me@corp:sw0rdfish@127.0.0.1:1/db"


@pytest.mark.parametrize(
    "arguments",
    [
        [URL],
        ["classify", *MODEL, "-i", PENGUINS, "-o", URL],
        ["classify", *MODEL, "-i", PENGUINS, "-o", URL + ".csv"],
        ["snapshot", *MODEL, "-o", URL + ".lnb"],
        ["explain", *MODEL, "--plot", URL + ".svg"],
        ["describe", *MODEL, URL],
        ["describe", *MODEL, "--kind", URL],
        ["describe", *MODEL, "--format", "host=h password=sw0rdfish"],
        ["describe", PENGUINS, "-t", URL],
    ],
)
def test_no_argument_echoes_a_password(lazynb, arguments, tmp_path):
    said = lazynb(*arguments, check=False, cwd=tmp_path).stderr
    assert "***" in said and "sw0rdfish" not in said and not list(tmp_path.iterdir())


def test_nor_does_the_library():
    assert "sw0rdfish" not in repr(NaiveBayes(URL, "y")) + repr(NaiveBayes(Path(URL), "y"))
    with pytest.raises(ValueError, match=r"me@corp:\*\*\*@") as caught:
        NaiveBayes(PENGUINS, "species").fill(to=URL)
    assert isinstance(caught.value, LazyNBError)


@pytest.mark.parametrize(
    "command",
    [
        "predict",
        "describe",
        "probabilities",
        "importance",
        "evaluate",
        "explain",
        "fill",
        "classify",
    ],
)
def test_every_csv_escapes_formulas(lazynb, command, tmp_path):
    table = tmp_path / "t.parquet"
    pl.DataFrame({"@f(": ["=p", "=q"] * 5, "y": ["=a", "=b"] * 5}).write_parquet(table)
    more = {"classify": ["-i", table], "explain": ["@f(==p"]}.get(command, [])
    done = lazynb(command, table, "-t", "y", "-f", "csv", *more)
    assert not re.search("(^|,)[=@]", done.stdout, re.MULTILINE)
    assert done.stderr.count("apostrophe") == 1
    plain = lazynb(command, table, "-t", "y", "-f", "csv", "--no-escape-formulas", *more)
    assert plain.stdout.count("'") == 0 < done.stdout.count("'") and "Warning" not in plain.stderr


def test_rows_as_json_are_exact(lazynb, tmp_path):
    time = pl.lit(1_700_000_000_123_456_789).cast(pl.Datetime("ns"))
    pl.select(island=pl.lit("Dream"), time=time, note=pl.lit("é\x9b\U0001f427")).write_parquet(
        tmp_path / "rows.parquet"
    )
    printed = lazynb("classify", *MODEL, "-i", tmp_path / "rows.parquet", "-f", "json").stdout
    [row] = json.loads(printed)
    assert printed.isascii() and row["note"] == "é\x9b\U0001f427"
    assert row["time"].endswith(".123456789")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("form", ["table", "csv", "jsonl", "parquet", "xlsx"])
def test_standard_output_that_cannot_be_written(redirection, form):
    command = f'"$0" -m lazynb classify "$1" -t species -i "$1" -f {form} {redirection}'
    done = subprocess.run(["sh", "-c", command, sys.executable, PENGUINS], capture_output=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    assert done.stderr.startswith(b"Error: Cannot write standard output")


def test_a_reader_that_stops_early_is_no_error_to_report(tmp_path):
    pl.select(n=pl.int_range(200_000)).write_parquet(tmp_path / "rows.parquet")
    (tmp_path / "t.csv").write_text("n,y\n1,a\n2,b\n")
    command = [sys.executable, "-m", "lazynb", "classify", "t.csv", "-t", "y", "-i", "rows.parquet"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as job:
        job.stdout.readline()
        job.stdout.close()
        assert (job.stderr.read(), job.wait()) == (b"", 141)


def test_no_command_replaces_what_it_reads(lazynb, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("x,y\n1,a\n2,b\n")
    for name in ("link.lnb", "link.svg"):
        (tmp_path / name).symlink_to(table)
    lazynb("snapshot", table, "-t", "y", "-o", tmp_path / "new" / "s.lnb")
    for arguments in [
        "snapshot t.csv -t y -o link.lnb",
        "snapshot new/s.lnb --add t.csv -o link.lnb",
        "explain t.csv -t y --plot link.svg",
        "classify new/s.lnb -i t.csv -f csv -o new/s.lnb",
    ]:
        assert "would replace" in lazynb(*arguments.split(), cwd=tmp_path, check=False).stderr
    assert table.read_text() == "x,y\n1,a\n2,b\n"


def test_header_and_missing_flags(lazynb, tmp_path):
    (tmp_path / "t.csv").write_text("1,a\n2,a\n9,b\n8,b\n8,tbd\n")
    done = lazynb(
        "fill", "t.csv", "-t", "column_2", "--no-header", "--missing", "tbd", cwd=tmp_path
    )
    assert done.stdout == "column_1,column_2\n1,a\n2,a\n9,b\n8,b\n8,b\n"
    rows = ["-i", "-", "--input-header", "x", "--input-missing", "99"]
    done = lazynb(
        "classify", "t.csv", "-t", "y", "--header", "x,y", *rows, input="9\n99", cwd=tmp_path
    )
    assert [line[:4] for line in done.stdout.splitlines()] == ["x,pr", "9,b,", "99,a"]
