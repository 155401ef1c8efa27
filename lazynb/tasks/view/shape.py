"""What the shapes of a view have in common. A shape is the part that scores the rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lazynb.base.sql_text import named, nested, select


class Shape(NamedTuple):
    """The tables that follow the model's, and what the last SELECT reads."""

    tables: dict[str, str]
    source: str  # it has the rows' own columns in `r`
    answers: list[str]
    stored: Sequence[str] = ()  # tables that a subquery reads for each row


def in_steps(sql: str, steps: Iterable[Mapping[str, str]]) -> str:
    """A FROM item `r` that adds each step's columns to a SELECT.

    They nest, since MySQL would compute a table of a WITH clause for the first row alone.
    """
    for step in filter(None, steps):
        sql = select(["*", *named(step)], nested(sql, "r"))
    return nested(sql, "r")
