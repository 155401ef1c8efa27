"""The one definition of a word, for the query and for every engine."""

import re
from functools import cache

import polars as pl

from lazynb.base.word_characters import ALONE, IN_RUNS

# Engines disagree on lower-casing only for these two, so they are replaced before and after it.
DOTTED_I, FINAL_SIGMA = ("İ", "i"), ("ς", "σ")


@cache
def word_pattern() -> str:
    """A regular expression that means the same in Python, Rust, RE2, PostgreSQL and Java."""

    def characters(ranges: str) -> str:
        spans = (span.split("-") for span in ranges.split())
        return "".join("-".join(chr(int(end, 16)) for end in ends) for ends in spans)

    return f"[{characters(IN_RUNS)}]+|[{characters(ALONE)}]"


def lowered(text: str) -> str:
    """In lower case, as every engine makes it."""
    return text.replace(*DOTTED_I).lower().replace(*FINAL_SIGMA)


def split_text(text: str) -> list[str]:
    """The words of a text, in lower case."""
    if text.isascii():
        return re.findall("[a-z0-9]+", text.lower())
    words = re.findall(word_pattern(), text)
    return [lowered(word) for word in words]


def split_texts(texts: pl.Expr) -> pl.Expr:
    """`split_text` as a polars expression."""
    word = pl.element().str.replace_all(*DOTTED_I, literal=True).str.to_lowercase()
    word = word.str.replace_all(*FINAL_SIGMA, literal=True)
    return texts.str.extract_all(word_pattern()).list.eval(word)
