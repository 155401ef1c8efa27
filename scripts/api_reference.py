"""Writes docs/api.md from the docstrings. Usage: python -m scripts.api_reference"""

import inspect
import re
import textwrap
from pathlib import Path

import lazynb
from lazynb.predictor import Predictor, Reading
from lazynb.reports.evaluation import Backtest, Evaluation
from lazynb.reports.explanation import Explanation
from lazynb.sklearn import LazyNBClassifier

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
INTRODUCTION = """# API reference

Every public class, method and function. `make docs` writes this page from their docstrings.
"""
SECTIONS = {
    "NaiveBayes": lazynb.NaiveBayes,
    "Methods of both NaiveBayes and Snapshot": Predictor,
    "Reading other rows": Reading,
    "Snapshot": lazynb.Snapshot,
    "load": lazynb.load,
    "Evaluation": Evaluation,
    "Backtest": Backtest,
    "Explanation": Explanation,
    "plot_drift": lazynb.plot_drift,
    "lazynb.sklearn.LazyNBClassifier": LazyNBClassifier,
    "LazyNBError": lazynb.LazyNBError,
    "LazyNBWarning": lazynb.LazyNBWarning,
}
CONSTRUCTED = (lazynb.NaiveBayes, LazyNBClassifier)


def signature(name, function):
    """Without annotations, which the descriptions say better."""
    own = inspect.signature(function).parameters.values()
    kept = [p.replace(annotation=p.empty) for p in own if p.name not in ("self", "unknown")]
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    return textwrap.fill(f"{name}{inspect.Signature(kept)}", 100, **indents)


def description(thing):
    """A docstring, with its list of arguments or attributes as a table."""
    text, *listed = re.split(r"\n\n(Args|Attributes):\n", inspect.getdoc(thing))
    if not listed:
        return text
    lines = [f"| {'argument' if listed[0] == 'Args' else 'attribute'} | meaning |", "|---|---|"]
    for entry in re.split(r"\n(?=\S)", textwrap.dedent(listed[1])):
        names, meaning = " ".join(entry.split()).split(": ", 1)
        quoted = ", ".join(f"`{name}`" for name in names.split(", "))
        lines.append(f"| {quoted} | {meaning[0].upper()}{meaning[1:]} |")
    return text + "\n\n" + "\n".join(lines)


def members(owner):
    """Its own public methods and properties that say what they do."""
    for name, member in vars(owner).items():
        is_shared = (
            owner is not Predictor and issubclass(owner, Predictor) and hasattr(Predictor, name)
        )
        if name.startswith("_") or is_shared:
            continue
        if isinstance(member, property):
            yield from (f"### {name}", description(member))
        elif inspect.isfunction(member) and member.__doc__:
            yield from (f"### {name}", signature(name, member), description(member))


def page():
    parts = [INTRODUCTION.rstrip()]
    for title, thing in SECTIONS.items():
        parts.append(f"## {title}")
        if inspect.isfunction(thing) or thing in CONSTRUCTED:
            parts.append(signature(thing.__name__, thing))
        parts.append(description(thing))
        if inspect.isclass(thing):
            parts += members(thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
