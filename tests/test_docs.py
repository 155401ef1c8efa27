"""Every example in the README, the docs and examples/ runs, and shows what it says."""

import ast
import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer.main

from lazynb.cli.commands import app
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_python(code, names):
    """An expression followed by `# => text` must show as that text; `...` matches anything."""
    for statement in ast.parse(code).body:
        source = ast.unparse(statement)
        _, claims, shown = code.splitlines()[statement.end_lineno - 1].partition("  # => ")
        if claims:
            found = repr(eval(source, names))
            assert doctest.OutputChecker().check_output(shown, found, doctest.ELLIPSIS), found
        else:
            exec(source, names)


def run_shell(code):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", code]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def anchors(page):
    """The page's headings, as GitHub spells them in links."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_links_to_every_page():
    readme, *manual = PAGES
    text = readme.read_text(encoding="utf-8")
    assert [page.name for page in manual if f"(docs/{page.name})" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    text = page.read_text(encoding="utf-8")
    if "DATABASE_URL" in text:
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("cluster").url)
    if "import SparkSession" in text:
        request.getfixturevalue("spark_engine")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            run_python(code, names)
        elif language == "text":
            assert printed.split() == code.split()
        elif "pip install" not in code:  # .ci/run tries installing and the make targets
            printed = run_shell(code)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            assert anchor in anchors(linked)


def test_each_command_and_flag_is_documented():
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", manual))
    for name, command in typer.main.get_command(app).commands.items():
        assert f"`lazynb {name}`" in manual
        flags = [p.opts for p in command.params if p.opts[0].startswith("-")]
        assert [names for names in flags if documented.isdisjoint(names)] == []


def test_half_life_recovers_from_drift_and_the_plain_model_does_not():
    lines = run_shell(f"python '{ROOT}/examples/drift.py'").replace("%", "").splitlines()
    (_, *before), *_, (_, plain, recent) = ([*map(int, line.split())] for line in lines[1:])
    assert min(before) > 90 and plain < 50 and recent > 90


def test_the_tour(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PLATFORM_DIRS", "1")
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=ROOT / "examples")
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"text/plain": "'Macaroni'"} in shown
    assert sum("text/html" in forms for forms in shown) == 9
