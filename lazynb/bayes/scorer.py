"""Turns statistics and a query into joint log-probabilities. Every answer derives from them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices
from lazynb.base.options import Options
from lazynb.base.threads import thread_map
from lazynb.bayes.calibration.terms import Calibration, CellTerm, Curve
from lazynb.bayes.decision import NO_CHOICE, Classes
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.kinds.base import Likelihood, Settings
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows
from lazynb.stats.layout import Layout
from lazynb.stats.statistics import Statistics, subtract_or_zero

# Rows are scored in ranges of about this many terms, which stay in the processor's cache.
_TERMS_AT_ONCE = 262_144
_SCORES_FOR_A_THREAD = 500_000
_SUMMED_FROM_ROWS = 2  # one row gets the very digits that `explain` shows


@dataclass(frozen=True)
class Estimate:
    """Everything that scoring needs. The lazy model makes one for each call and drops it."""

    layout: Layout
    options: Options
    statistics: Statistics
    edges: Mapping[str, list[Floats]] = field(default_factory=dict)  # for each group
    # Under `calibrate`: what each feature's own term is multiplied by (features by groups), and
    # each group's further terms.
    weights: Floats | None = None
    calibrations: Sequence[Calibration] = ()


@dataclass(slots=True)
class Scores:
    """For a range of a query's rows. Arrays are classes by rows, or broadcast to that."""

    rows: slice
    joint: Floats  # NaN for a row whose group is not in the table
    log_prior: Floats
    present: np.ndarray
    terms: list[Floats]  # if asked for, for each likelihood: classes by its features by rows


@dataclass(frozen=True, slots=True)
class FurtherTerm:
    """One of a calibration's terms, for the rows of its group."""

    term: CellTerm | Curve
    group: int
    rows: Indices
    encoded: EncodedRows  # those rows
    terms: Floats  # classes by those rows, times the weight


type Finish[T] = Callable[[Scores], T]
type Ranges = Iterator[tuple[slice, Floats, list[Floats]]]


class Scorer:
    """The log prior and the likelihoods of an estimate."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        layout, options = estimate.layout, estimate.options
        self.grid = Grid(estimate.statistics, options.half_life)
        self.classes = Classes(self.grid.labels, layout.target, options)
        by_kind: dict[type[Likelihood], list[int]] = {}
        for position, feature in enumerate(layout.features):
            by_kind.setdefault(likelihood_of(feature), []).append(position)
        settings = Settings(options.alpha, options.ddof, estimate.edges)
        with np.errstate(all="ignore"):
            self.log_prior = np.log(self.classes.prior(self.grid.size))
            self.likelihoods = [
                (kind([layout.features[i] for i in positions], self.grid, settings), positions)
                for kind, positions in by_kind.items()
            ]
        widest = max(map(len, by_kind.values()), default=1)
        self._rows_at_once = max(_TERMS_AT_ONCE // (widest * self.grid.shape[0]), 16)
        self._rows_for_a_thread = max(_SCORES_FOR_A_THREAD // max(self.grid.shape[0], 4), 2_000)

    def labels_of(self, choices: Indices) -> pl.Series:
        """The chosen classes, in the target's own type; null where there is no choice."""
        labels, dtype = self.grid.labels, self.estimate.layout.target.dtype
        if dtype != pl.Null:
            labels = labels.cast(dtype)
        position = np.where(choices == NO_CHOICE, len(labels), choices)
        return labels.extend_constant(None, 1).gather(position).alias("prediction")

    def by_feature(self) -> list[tuple[Feature, Likelihood, int]]:
        """Each feature, in the layout's order, with its likelihood and its position there."""
        places = {n: (kind, at) for kind, _ in self.likelihoods for at, n in enumerate(kind.names)}
        return [(feature, *places[feature.name]) for feature in self.estimate.layout.features]

    def score[T](
        self, encoded: EncodedRows, finish: Finish[T], by_feature: bool = False
    ) -> list[T]:
        """What `finish` makes of each range of rows, in order; never all scores at once.

        With `by_feature`, the scores have each feature's term.
        """
        size = self._rows_for_a_thread
        is_summed = not by_feature and encoded.length >= _SUMMED_FROM_ROWS
        if encoded.length <= size or encoded.own_weight is not None:
            return self._score_part(encoded, finish, 0, is_summed)

        def of_part(start: int) -> list[T]:
            part = encoded.part(slice(start, start + size))
            return self._score_part(part, finish, start, is_summed)

        parts = thread_map(of_part, range(0, encoded.length, size))
        return [result for part in parts for result in part]

    def choices(self, encoded: EncodedRows) -> Indices:
        """The position of each row's predicted class."""
        parts = self.score(encoded, lambda s: self.classes.choose(s.joint, s.present))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @np.errstate(all="ignore")
    def _score_part[T](
        self, encoded: EncodedRows, finish: Finish[T], start: int, is_summed: bool
    ) -> list[T]:
        ranges = self.terms(encoded, is_summed)
        results, further = [], self._calibrated_terms(encoded)
        for rows, log_prior, terms in ranges:
            joint = log_prior if terms else log_prior + np.zeros(rows.stop - rows.start)
            for block in terms:
                joint = np.add(
                    joint, block[:, 0] if block.shape[1] == 1 else block.sum(1), order="C"
                )
            if further is not None:
                joint = joint + further[:, rows]
            if encoded.group is not None:
                joint[:, encoded.group[rows] < 0] = np.nan
            present = of_rows(self.grid.present, encoded.group, rows)
            if encoded.own_weight is not None:
                present = log_prior > -np.inf
            elif np.count_nonzero(joint[0] == -np.inf):
                encoded.notices.impossible |= bool((joint.max(axis=0) == -np.inf).any())
            span = slice(start + rows.start, start + rows.stop)
            results.append(finish(Scores(span, joint, log_prior, present, terms)))
        return results

    @cached_property
    def classes_of_groups(self) -> list[Indices]:
        """For each group, the positions of the classes that it holds."""
        return np.split(self.grid.label, np.flatnonzero(np.diff(self.grid.group)) + 1)

    def _by_group(self, encoded: EncodedRows) -> Iterator[tuple[int, Indices, EncodedRows]]:
        """Each group that has some of the rows, with their positions and those rows."""
        if (group := encoded.group) is None:
            yield 0, np.arange(encoded.length), encoded
            return
        for number in np.unique(group[group >= 0]).tolist():
            rows = np.flatnonzero(group == number)
            yield number, rows, encoded.taken(rows)

    def _calibrated_terms(self, encoded: EncodedRows) -> Floats | None:
        """The sum of each row's further terms, classes by rows."""
        if not (calibrations := self.estimate.calibrations):
            return None
        total = np.zeros((self.grid.shape[0], encoded.length))
        for group, rows, of_group in self._by_group(encoded):
            total[np.ix_(self.classes_of_groups[group], rows)] = calibrations[group].total(of_group)
        return total

    def further_terms(self, encoded: EncodedRows) -> Iterator[FurtherTerm]:
        """What `_calibrated_terms` adds to the intercepts, term by term."""
        for group, rows, of_group in self._by_group(encoded) if self.estimate.calibrations else ():
            for term, added in self.estimate.calibrations[group].weighted_terms(of_group):
                terms = np.zeros((self.grid.shape[0], len(rows)))
                terms[self.classes_of_groups[group]] = added
                yield FurtherTerm(term, group, rows, of_group, terms)

    def weights_of(self, encoded: EncodedRows) -> Floats | None:
        """What each feature's own term is multiplied by: features by rows of known groups."""
        if (by_group := self.estimate.weights) is None:
            return None
        shape = (len(by_group), encoded.length)
        weights = np.broadcast_to(of_rows(by_group, encoded.group), shape)
        if encoded.absent and (calibrations := self.estimate.calibrations):
            weights, names = weights.copy(), [f.name for f in self.estimate.layout.features]
            for group, rows, of_group in self._by_group(encoded):
                own = dict(zip(names, by_group[:, group], strict=True))
                weights[:, rows] += calibrations[group].spare_weights(of_group, own)
        return weights

    def terms(self, encoded: EncodedRows, is_summed: bool = False) -> Ranges:
        """Finds the rows' groups. For each range of rows, gives the log prior and the weighed log
        terms of each likelihood, which `is_summed` lets it add up."""
        encoded.group = self.grid.find_groups(encoded.keys)
        return self._ranges(encoded, is_summed)

    def _ranges(self, encoded: EncodedRows, is_summed: bool) -> Ranges:
        group, weights = encoded.group, self.weights_of(encoded)
        is_summed &= weights is None
        bound = [(kind.total if is_summed else kind.terms)(encoded) for kind, _ in self.likelihoods]
        for start in range(0, max(encoded.length, 1), self._rows_at_once):
            rows = slice(start, min(start + self._rows_at_once, encoded.length))
            log_prior = of_rows(self.log_prior, group, rows)
            if encoded.own_weight is not None:
                size = of_rows(self.grid.size, group, rows)
                size = subtract_or_zero(size, encoded.own_weight[:, 0, rows])
                log_prior = np.log(self.classes.prior(size))
            terms = [of_range(rows) for of_range in bound]
            if weights is not None:
                for block, (_, positions) in zip(terms, self.likelihoods, strict=True):
                    block *= weights[positions, rows]
            yield rows, log_prior, terms

    def in_feature_order(self, terms: list[Floats], rows: int, classes: int = 0) -> Floats:
        """The blocks of `terms` as one array: classes by features by rows."""
        ordered = np.empty(
            (classes or self.grid.shape[0], len(self.estimate.layout.features), rows)
        )
        for block, (_, positions) in zip(terms, self.likelihoods, strict=True):
            ordered[:, positions] = block
        return ordered
