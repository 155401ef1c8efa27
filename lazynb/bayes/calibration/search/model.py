"""What the search for terms is given, and what it finds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lazynb.base.arrays import Floats, Indices


@dataclass(frozen=True)
class Part:
    """One column of a term, as levels. A number's level is how many cuts are at or below it."""

    column: int
    cuts: tuple[float, ...] | None  # None for a categorical column. Null has its own level.
    most: int | None = None  # categories that keep their own level; the rarer share one


type Term = tuple[Part, ...]  # one to three parts; its parent lacks the last


class Gaussian(NamedTuple):
    """A bell curve for each class, over a number that is standardised by `centre` and `scale`."""

    column: int
    centre: float
    scale: float
    weight: float = 0.0


@dataclass
class Sample:
    """Training rows, sorted by label and then by their columns."""

    columns: list[NDArray[Any]]  # floats, with NaN for null; or codes, 0 for null, commonest first
    label: Indices
    classes: int
    weight: Floats  # the rows that each stands for, times its decay
    own: Floats  # the part of that weight which goes when the row is left out


@dataclass(frozen=True)
class Selection:
    """A class's score is its log prior, plus its intercept, plus each term times its weight."""

    terms: list[Term]
    weights: Floats
    gaussians: list[Gaussian]
    other_weights: Floats
    intercepts: Floats
