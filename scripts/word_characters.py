"""Writes the ranges in lazynb/base/word_characters.py."""

import re
import sys
import textwrap
from itertools import groupby
from pathlib import Path

import polars as pl

WORD_CHARACTER = r"[\p{L}\p{M}\p{N}&&\p{Age=14.0}]"  # whatever Unicode polars has, as of version 14
MODULE = Path(__file__).parent.parent / "lazynb" / "base" / "word_characters.py"


def ranges(points):
    spans = []
    for _, run in groupby(enumerate(points), lambda pair: pair[1] - pair[0]):
        first, *rest = (point for _, point in run)
        spans.append(f"{first:x}-{rest[-1]:x}" if rest else f"{first:x}")
    return textwrap.fill(" ".join(spans), 100, break_on_hyphens=False)


def tables():
    """The letters, marks and numbers that are words alone, and those that form runs."""
    points = pl.Series([p for p in range(sys.maxunicode + 1) if not 0xD800 <= p <= 0xDFFF])
    characters = pl.Series(map(chr, points))
    in_words = characters.str.contains(WORD_CHARACTER)
    is_alone = characters.filter(in_words).str.contains(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
    numbers = points.filter(in_words)
    return {"ALONE": ranges(numbers.filter(is_alone)), "IN_RUNS": ranges(numbers.filter(~is_alone))}


if __name__ == "__main__":
    source = MODULE.read_text()
    for name, table in tables().items():
        source = re.sub(f'{name} = """.*?"""', f'{name} = """\n{table}\n"""', source, flags=re.S)
    MODULE.write_text(source)
