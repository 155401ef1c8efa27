"""Writes the ranges in lazynb/base/word_characters.py. Python 3.11 has their version of Unicode."""

import re
import sys
import textwrap
import unicodedata
from itertools import groupby
from pathlib import Path

import polars as pl

UNICODE = "14.0.0"
MODULE = Path(__file__).parent.parent / "lazynb" / "base" / "word_characters.py"


def ranges(points):
    spans = []
    for _, run in groupby(enumerate(points), lambda pair: pair[1] - pair[0]):
        first, *rest = (point for _, point in run)
        spans.append(f"{first:x}-{rest[-1]:x}" if rest else f"{first:x}")
    return textwrap.fill(" ".join(spans), 100, break_on_hyphens=False)


def tables():
    """The letters, marks and numbers that are words alone, and those that form runs."""
    points = [p for p in range(sys.maxunicode + 1) if unicodedata.category(chr(p))[0] in "LMN"]
    # unicodedata does not know scripts.
    is_alone = pl.Series(map(chr, points)).str.contains(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
    numbers = pl.Series(points)
    return {"ALONE": ranges(numbers.filter(is_alone)), "IN_RUNS": ranges(numbers.filter(~is_alone))}


if __name__ == "__main__":
    if unicodedata.unidata_version != UNICODE:
        sys.exit(f"This Python has Unicode {unicodedata.unidata_version}. Use Python 3.11.")
    source = MODULE.read_text()
    for name, table in tables().items():
        source = re.sub(f'{name} = """.*?"""', f'{name} = """\n{table}\n"""', source, flags=re.S)
    MODULE.write_text(source)
