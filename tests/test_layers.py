"""Imports run downward through the layers, and never in a circle."""

import ast
import graphlib

from tests.conftest import ROOT

PACKAGE = ROOT / "lazynb"
# From the bottom up. Parts on one line may not import each other.
LAYERS = [
    ["errors"],
    ["base"],
    ["stats"],
    ["engines", "bayes"],
    ["sources", "sinks"],
    ["learning"],
    ["reports", "snapshots"],
    ["tasks"],
    ["predictor"],
    ["snapshot"],
    ["model"],
    ["sklearn", "cli", "__init__"],
    ["__main__"],
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def imports():
    """Each module of the package, and those that it imports, as in `base.columns`."""
    paths = {
        ".".join(p.relative_to(PACKAGE).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")
    }
    found = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            for name in (n.removeprefix("lazynb.") for n in names if n.startswith("lazynb.")):
                owner = name.rpartition(".")[0]
                forms = (name, f"{name}.__init__", owner, f"{owner}.__init__".lstrip("."))
                found[module].add(next(form for form in forms if form in paths))
    return found


def test_imports_run_downward():
    for module, imported in imports().items():
        own = module.split(".")[0]
        others = {name.split(".")[0] for name in imported} - {own}
        assert not [part for part in others if HEIGHT[part] >= HEIGHT[own]], module


def test_no_import_runs_in_a_circle():
    assert "model" in graphlib.TopologicalSorter(imports()).static_order()


def test_few_files_lie_loose():
    assert len([path for path in PACKAGE.iterdir() if path.is_file()]) <= 10
