"""Adds, round by round, the pairs and triples of parts that explain a fit's errors."""

import heapq
from collections import defaultdict
from functools import partial
from itertools import combinations

from lazynb.base.threads import thread_map
from lazynb.bayes.calibration.search.candidates import Scanner, errors_of
from lazynb.bayes.calibration.search.counting import SampleCounts
from lazynb.bayes.calibration.search.ensemble import Ensemble, Member
from lazynb.bayes.calibration.search.model import Gaussian, Term

_MOST_ROUNDS = 8
_COLUMNS_FOR_THREADS = 32
_USUALLY_ADDED, _MOST_ADDED = 16, 40  # sets of columns, in a round
_CLEAR_GAIN = 5.0  # nats, which earn a place beyond the usual number
_PARENT_COLUMNS, _PARENT_PAIRS, _FIRST_PARENT_COLUMNS = 8, 16, 32
_COARSE_BINS, _FINER_BINS, _FINER_FROM_ROWS = 4, 16, 128
_DEVIATIONS = 2.5  # a term that was picked for its fit must beat chance by this many
_LEAST_PROGRESS, _LEAST_LEAD = 3.0, 20.0  # nats: over the last round, and over the prior


def with_interactions(ensemble: Ensemble, counts: SampleCounts) -> Ensemble:
    """The ensemble, grown for as long as a round of new terms clearly lowers its loss."""
    rows, scanner = counts.rows, Scanner(counts)
    prior_loss = Ensemble.fitted(rows, [], ensemble.fit.intercepts).fit.loss
    tried = {member.parts for member in ensemble.members}
    for done in range(_MOST_ROUNDS):
        fit = ensemble.fit
        errors = errors_of(rows, fit.chances)
        # Two columns may tell much together and nothing alone, so the first round looks widely.
        parents = _parents(ensemble, counts, _PARENT_COLUMNS if done else _FIRST_PARENT_COLUMNS)
        cells, is_wide = [*map(counts.cells, parents)], len(counts.columns) >= _COLUMNS_FOR_THREADS
        splits = thread_map(partial(scanner.splits, errors=errors), cells, at_once=is_wide)
        gains = {
            (*parent, part): gain
            for parent, of_parent in zip(parents, splits, strict=True)
            for gain, part in of_parent
            if (*parent, part) not in tried and part not in parent
        }
        if max(gains.values(), default=0.0) < _LEAST_PROGRESS:
            break
        new = [Member.of(t, counts.log_term(t)) for t in _best(gains) if t not in tried]
        for member in new:
            member.penalty += _DEVIATIONS * member.deviation(rows, fit.chances)
            tried.add(member.parts)
        grown = ensemble.joined_by(new)
        if grown.fit.loss > min(fit.loss - _LEAST_PROGRESS, prior_loss - _LEAST_LEAD):
            break
        ensemble = grown
    return ensemble


def _parents(ensemble: Ensemble, counts: SampleCounts, coarse: int) -> list[Term]:
    """The columns and pairs that matter most, with this many columns at coarse bins."""
    of_column = dict.fromkeys(counts.columns, 0.0)
    of_pair: dict[Term, float] = defaultdict(float)
    for member, weight in ensemble.survivors():
        if isinstance(member.source, Gaussian):
            of_column[member.source.column] += weight * member.spread
        elif len({part.column for part in member.parts}) == 1:
            of_column[member.parts[0].column] += weight * member.spread
        else:
            for pair in combinations(member.parts, 2):
                of_pair[pair] += weight * member.spread
    ranked = [counts.columns[i] for i in heapq.nlargest(coarse, of_column, of_column.__getitem__)]
    parents: list[Term] = [(column.part(_COARSE_BINS),) for column in ranked]
    if counts.sample.weight.sum() >= _FINER_FROM_ROWS:
        parents += [(column.part(_FINER_BINS),) for column in ranked[:_PARENT_COLUMNS]]
    parents += heapq.nlargest(_PARENT_PAIRS, of_pair, of_pair.__getitem__)
    return list(dict.fromkeys(parents))


def _best(gains: dict[Term, float]) -> list[Term]:
    """The best term for each of the best sets of columns, also with its last two parts swapped."""
    best: dict[frozenset[int], Term] = {}
    for term in sorted(gains, key=gains.__getitem__, reverse=True):
        if len(best) < (_MOST_ADDED if gains[term] > _CLEAR_GAIN else _USUALLY_ADDED):
            best.setdefault(frozenset(part.column for part in term), term)
    # The gain is the same either way, but the terms differ in which parent they divide by.
    swapped = [(*term[:-2], term[-1], term[-2]) for term in best.values()]
    return list(dict.fromkeys([*best.values(), *swapped]))
