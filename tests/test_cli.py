import io
import json
import signal
import sqlite3
import subprocess
import sys
import time

import polars as pl
import pytest
from pytest import approx

from lazynb import NaiveBayes
from tests import engines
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


def test_every_option_has_a_flag(lazynb):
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
        database = {"duckdb": engines.DuckDB, "sqlite": engines.SQLite}[name](source)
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
        (["predict", "mysql://me:sw0rdfish@127.0.0.1/db", "-t", "y"], "me:***@"),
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
