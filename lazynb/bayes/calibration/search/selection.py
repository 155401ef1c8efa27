"""Weights a few terms for each column, then hands them on to the search for interactions."""

import heapq
from collections.abc import Iterator

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.bayes.calibration.search.columns import Number
from lazynb.bayes.calibration.search.counting import SampleCounts
from lazynb.bayes.calibration.search.ensemble import Ensemble, Member
from lazynb.bayes.calibration.search.interactions import with_interactions
from lazynb.bayes.calibration.search.model import Gaussian, Sample, Selection, Term
from lazynb.bayes.calibration.search.rows import FittedRows, evenly_spaced, fitted_rows
from lazynb.bayes.calibration.search.simplifying import simplified

_FINE_BINS, _FINE_FROM_ROWS = 256, 2_048
_MOST_VALUES = 16_000_000  # starting terms by classes by rows
_MOST_TERMS = 256
_FEWEST_ROWS = 400
_TERMS_PER_COLUMN = 3


def select_terms(
    sample: Sample, log_prior: Floats, other_terms: Floats, interactions: bool
) -> Selection:
    """The terms and weights that best predict the sample's rows, each left out in turn.

    `log_prior` is classes by `fitted_rows`, and `other_terms` classes by terms by the same rows.
    """
    index, others = fitted_rows(len(sample.label), sample.classes), other_terms.shape[1]
    # The only row of its class cannot be predicted without itself.
    used = np.isfinite(log_prior[sample.label[index], np.arange(len(index))]).nonzero()[0]
    if sample.classes < 2 or not len(used):
        return Selection([], np.empty(0), [], np.zeros(others), np.zeros(sample.classes))
    # To fit in memory, a table with many columns or classes gets fewer rows, and then fewer terms.
    terms = min(_TERMS_PER_COLUMN * len(sample.columns), _MOST_TERMS) + others
    affordable = _MOST_VALUES // (sample.classes * max(terms, 1))
    used = used[evenly_spaced(len(used), max(affordable, _FEWEST_ROWS))]
    rows = FittedRows.of(sample, index[used], log_prior[:, used])
    room = min(max(_MOST_VALUES // rows.is_label.size, 1), _MOST_TERMS)

    counts = SampleCounts(sample, rows)
    members = _starting_members(counts, room)
    members += [Member.of_other(i, other_terms[:, i, used]) for i in range(others)]
    ensemble = Ensemble.fitted(rows, [(m, 0.0) for m in members], np.zeros(sample.classes))
    if interactions and counts.columns:
        ensemble = with_interactions(ensemble, counts)
    return simplified(ensemble.pruned(), counts).selection(others)


def _starting_members(counts: SampleCounts, room: int) -> list[Member]:
    """Every starting term, or as many as there is room for of those that tell most alone."""
    sources, rows = list(_starting_terms(counts)), counts.rows
    members = (Member.of(source, counts.log_term(source)) for source in sources)
    if len(sources) <= room:
        return list(members)
    prior = np.exp(rows.log_prior)
    surprise = ((rows.is_label - prior) * rows.weight)[1:]

    def significance(member: Member) -> float:
        return float((member.odds * surprise).sum()) / (1 + member.deviation(rows, prior))

    return heapq.nlargest(room, members, key=significance)


def _starting_terms(counts: SampleCounts) -> Iterator[Term | Gaussian]:
    for column in counts.columns.values():
        usual = column.part()
        yield (usual,)
        if isinstance(column, Number):
            if counts.sample.weight.sum() >= _FINE_FROM_ROWS and column.part(_FINE_BINS) != usual:
                yield (column.part(_FINE_BINS),)
            if gaussian := column.gaussian():
                yield gaussian
        elif pooled := column.pooled():
            # Rare values have noisy counts, which the search would otherwise pool by interactions.
            yield (pooled,)
