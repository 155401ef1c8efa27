"""What is particular to a database stays in its module, and its driver loads only on use."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lazynb
from lazynb.engines.databases import DATABASES
from lazynb.engines.databases.records import drivers_of

PACKAGE = Path(lazynb.__file__).parent
SHARED = [
    *sorted((PACKAGE / "engines").glob("*.py")),
    *sorted((PACKAGE / "engines" / "sql").glob("*.py")),
    PACKAGE / "sources" / "opening.py",
]
DRIVERS = {"sqlalchemy", *(driver for database in DATABASES for driver in drivers_of(database))}
NAMES = DRIVERS | {database.dialect.name for database in DATABASES}


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", SHARED, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_shared_code_names_no_database(path):
    tree = parsed(path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring, like a comment, may name one to say why
    assert not re.findall("|".join(NAMES), ast.unparse(tree), re.IGNORECASE)


def test_no_code_compares_a_dialects_name():
    for path in PACKAGE.rglob("*.py"):
        tests = (ast.unparse(n) for n in ast.walk(parsed(path)) if isinstance(n, ast.Compare))
        assert not [test for test in tests if "dialect.name" in test], path


def test_recognising_a_source_imports_no_driver():
    code = (
        "import sys; from lazynb.sources.opening import engine_of; "
        "print([engine_of(x) for x in (object(), 'a.csv', 'postgres://', 'sqlite:///a')], "
        f"{DRIVERS} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[None, None, 'postgresql', 'sqlite'] set()"
