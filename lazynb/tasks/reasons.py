"""The terms that most favour a class, in plain words, for a whole batch of rows at once.

They are the lines of `explain` with the greatest log odds, with a text taken word by word.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices, as_series, first_true
from lazynb.bayes.calibration.terms import CellTerm
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.words import Words
from lazynb.bayes.log_odds import log_odds
from lazynb.bayes.scorer import FurtherTerm, Scorer
from lazynb.reports.phrases import Cells, ratios, worded
from lazynb.stats.bins import bin_of
from lazynb.stats.crossing import Intervals
from lazynb.stats.features import Feature
from lazynb.stats.statistics import sum_by

_LEAST_ODDS = np.log(1.05)  # below which a reason would read as 1.0x


@dataclass(frozen=True)
class _Candidate:
    """One possible reason for each row: its log odds, and how to word it for some of the rows."""

    odds: Floats
    phrases: Callable[[Indices], pl.Series | Cells]


@np.errstate(all="ignore")
def reasons(
    scorer: Scorer, encoded: EncodedRows, contrast: Floats, own_odds: Floats, most: int
) -> list[pl.Series]:
    """So many columns of reasons, strongest first; null where a row has no more.

    `own_odds` is what the features' own terms give to the `contrast`, as features by rows.
    """
    encoded.group = scorer.grid.find_groups(encoded.keys)
    candidates = [*_candidates(scorer, encoded, contrast, own_odds, most)]
    length = encoded.length
    chosen, odds = _greatest([candidate.odds for candidate in candidates], length, most)

    # Each candidate words all the places where it was chosen, in one go.
    order = chosen.ravel().astype(np.min_scalar_type(len(candidates))).argsort(kind="stable")
    ends = np.bincount(chosen.ravel(), minlength=len(candidates) + 1).cumsum()
    parts: list[pl.Series | Cells] = [pl.repeat(None, int(ends[0]), dtype=pl.String, eager=True)]
    for candidate, start, end in zip(candidates, ends, ends[1:], strict=False):
        if end > start:
            parts.append(candidate.phrases(order[start:end] % length))
    texts = pl.concat(worded(parts), rechunk=True).alias("") + ratios(odds.ravel()[order])
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return [texts.gather(places) for places in place.reshape(most, length)]


def _greatest(candidates: list[Floats], length: int, most: int) -> tuple[Indices, Floats]:
    """For each rank and row, the first candidate of the greatest odds that are left, and the odds.

    Candidates are numbered from 1, and 0 is no reason.
    """
    left = np.array([np.full(length, _LEAST_ODDS), *candidates])
    chosen, odds = np.empty((most, length), np.intp), np.empty((most, length))
    for rank in range(most):
        odds[rank] = np.fmax.reduce(left)
        chosen[rank] = first_true(left == odds[rank])
        left.put(chosen[rank] * length + np.arange(length), 0.0)
        left[0] = _LEAST_ODDS
    return chosen, odds


def _candidates(
    scorer: Scorer, encoded: EncodedRows, contrast: Floats, own_odds: Floats, most: int
) -> Iterator[_Candidate]:
    features, weights = scorer.estimate.layout.features, scorer.weights_of(encoded)
    odds = dict(zip((feature.name for feature in features), own_odds, strict=True))
    interactions = _Interactions([*odds], encoded.length)
    for further in scorer.further_terms(encoded):
        of_term = log_odds(further.terms, contrast[:, further.rows])
        if len(further.term.names) > 1:
            interactions.add(further, of_term)
        else:
            odds[further.term.names[0]][further.rows] += of_term
    for at, (feature, likelihood, within) in enumerate(scorer.by_feature()):
        asked = encoded.asked[feature.name]
        if not isinstance(likelihood, Words):
            values = as_series(asked, feature.inputs[0].dtype) if isinstance(asked, list) else asked
            yield _of_values(odds[feature.name], feature, values)
            continue
        found = likelihood.by_word(within, encoded)
        terms = found.terms if weights is None else found.terms * weights[at, found.row]
        of_words = log_odds(terms, contrast[:, found.row])
        phrases = f'{feature.name} has "' + found.vocabulary + '"'
        yield from _strongest(found.row, of_words, phrases, found.word, encoded.length, most)
        if feature.kind == "bernoulli":
            rest = odds[feature.name] - sum_by(found.row, of_words, encoded.length)
            lacks = pl.Series([f"the words that {feature.name} lacks"])
            yield _listed(np.where(np.isnan(rest), 0, rest), lacks, np.zeros(len(rest), np.intp))
    yield from interactions.candidates()


def _of_values(odds: Floats, feature: Feature, values: pl.Series | Floats) -> _Candidate:
    return _Candidate(odds, lambda rows: Cells(feature, values[rows]))


def _listed(odds: Floats, phrases: pl.Series, phrase_of_row: Indices) -> _Candidate:
    return _Candidate(odds, lambda rows: phrases.gather(phrase_of_row[rows]))


def _strongest(
    row: Indices, odds: Floats, phrases: pl.Series, phrase: Indices, length: int, most: int
) -> Iterator[_Candidate]:
    """Each row's strongest word, then its second, and so on. The entries are in row order."""
    left = np.flatnonzero(odds > _LEAST_ODDS)
    for _ in range(most):
        if not len(left):
            return
        best, of_row = np.zeros(length), np.zeros(length, np.intp)
        np.maximum.at(best, row[left], odds[left])
        tied = np.flatnonzero(odds[left] == best[row[left]])
        first = tied[np.diff(row[left[tied]], prepend=-1) > 0]
        of_row[row[left[first]]] = phrase[left[first]]
        left = np.delete(left, first)
        yield _listed(best, phrases, of_row)


class _Interactions:
    """Terms of several columns. For a row, those that name the same conditions are one reason."""

    def __init__(self, order: list[str], length: int) -> None:
        self._order, self._length = order, length
        self._phrases: dict[frozenset[str], tuple[int, str]] = {}
        # The nth term of each group shares one candidate: its odds, and its phrase for each row.
        self._slots: list[tuple[Floats, Indices]] = []
        self._names: dict[int, list[frozenset[str]]] = {}  # of each group's terms so far

    def add(self, further: FurtherTerm, odds: Floats) -> None:
        rows, names, phrase = further.rows, frozenset(further.term.names), self._phrased(further)
        earlier = self._names.setdefault(further.group, [])
        for (their_odds, their_phrase), theirs in zip(self._slots, earlier, strict=False):
            if theirs == names:
                is_same = their_phrase[rows] == phrase
                their_odds[rows[is_same]] += odds[is_same]
                odds = np.where(is_same, 0.0, odds)
        if len(earlier) == len(self._slots):
            self._slots.append((np.zeros(self._length), np.zeros(self._length, np.intp)))
        own_odds, own_phrase = self._slots[len(earlier)]
        own_odds[rows], own_phrase[rows] = odds, phrase
        earlier.append(names)

    def _phrased(self, further: FurtherTerm) -> Indices:
        """The number of each row's phrase. The rows of one cell are worded once."""
        assert isinstance(further.term, CellTerm)
        crossing, asked = further.term.crossing, further.encoded.asked
        cells = crossing.cells(asked)
        for axis in crossing.axes:
            if isinstance(axis, Intervals):
                is_near = _is_near_a_cut(np.asarray(asked[axis.feature.name], float), axis)
                cells[is_near] = -1 - np.flatnonzero(is_near)
        _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
        numbers = []
        for at in first.tolist():
            row = {name: asked[name][at : at + 1] for name in further.term.names}
            said = crossing.conditions(row, self._order)
            entry = len(self._phrases), " and ".join(said)
            numbers.append(self._phrases.setdefault(frozenset(said), entry)[0])
        return np.array(numbers, np.intp)[cell]

    def candidates(self) -> Iterator[_Candidate]:
        phrases = pl.Series([phrase for _, phrase in self._phrases.values()], dtype=pl.String)
        return (_listed(odds, phrases, phrase) for odds, phrase in self._slots)


def _is_near_a_cut(numbers: Floats, axis: Intervals) -> np.ndarray:
    """Which numbers need more than the usual digits of a cut, to be on the right side of it."""
    if axis.feature.column.family == "integer":
        return np.zeros(len(numbers), bool)
    rounded = np.array([float(f"{cut:.4g}") for cut in axis.cuts])
    is_near: np.ndarray = bin_of(numbers, axis.cuts) != bin_of(numbers, rounded)
    return is_near
