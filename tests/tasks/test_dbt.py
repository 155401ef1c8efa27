"""`sql(dbt=True)`, in real dbt on DuckDB."""

import os
import shutil
import subprocess

import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from tests.backends import DuckDB
from tests.conftest import lacking
from tests.tables import labelled
from tests.tasks.views import assert_same

PROJECT = """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
"""
PROFILE = """
shop:
  target: here
  outputs:
    here: {type: duckdb, path: shop.duckdb}
"""
LABELS = ["{{ 1 + 1 }}", "{% endraw %}{# a\r\nb"]


def test_a_model_runs_in_dbt(tmp_path, lazynb):
    if shutil.which("dbt") is None:
        lacking("dbt is not on PATH (pip install dbt-core dbt-duckdb, in a venv of its own)")
    frame = pl.DataFrame(
        {"{{ body }}": ["refund me", "it crashes", "Refund", "crashes"], "y": LABELS * 2}
    )
    rows = frame.drop("y").with_columns(position_=pl.int_range(4))
    file, models = tmp_path / "shop.duckdb", tmp_path / "models"
    database = DuckDB(file)
    with database.connection:
        for name, table in {"tickets": frame, "waiting": rows}.items():
            database.load(table, f"raw_{name}")
            database.run(f"CREATE VIEW {name} AS FROM raw_{name}")
    options = ["--table", "main.tickets", "--target", "y", "--where", "y <> '{%'"]
    options += ["--kind", "{{ body }}=multinomial", "--input-table", "waiting"]
    model = lazynb("sql", file, *options, "--probabilities", "--dbt").stdout
    assert "{{ ref('tickets') }}" in model and "{{ ref('waiting') }}" in model

    models.mkdir()
    (models / "routed.sql").write_text(model, encoding="utf-8")
    for name in ("tickets", "waiting"):
        (models / f"{name}.sql").write_text(f"SELECT * FROM raw_{name}")
    (tmp_path / "dbt_project.yml").write_text(PROJECT)
    (tmp_path / "profiles.yml").write_text(PROFILE)
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "PYTHONPATH": ""}
    done = subprocess.run(
        ["dbt", "run", "--select", "+routed", "--profiles-dir", "."],
        cwd=tmp_path,
        env=os.environ | quiet,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and "PASS=3" in done.stdout, done.stdout

    database = DuckDB(file)
    with database.connection:
        database.connection.execute("INSERT INTO raw_tickets VALUES ('me too', ?)", [LABELS[1]])
        kinds = {"{{ body }}": "multinomial"}
        model = NaiveBayes(database.connection, "y", table="tickets", kinds=kinds)
        assert_same(database, "routed", model.classify(rows, probabilities=True))


@pytest.mark.parametrize("where", [None, "x > 0"])
def test_only_the_two_names_differ(database, where):
    table, rows = database.load(labelled(A=[1, 2], B=[8, 9])), database.load(labelled(A=[1]))
    model = NaiveBayes(database.connection, "y", table=table, where=where)
    template = model.sql(rows, dbt=True)
    assert template.count("{{") == 2
    for name in (table, rows):
        template = template.replace(f"{{{{ ref('{name}') }}}}", name)
    assert database.run(template) == database.run(model.sql(rows))


def test_a_query_has_no_name(duckdb_engine):
    table = duckdb_engine.load(labelled(A=[1], B=[2]))
    with pytest.raises(LazyNBError, match="a dbt model of its own"):
        NaiveBayes(duckdb_engine.connection, "y", query=f"FROM {table}").sql(table, dbt=True)
