"""Text and list columns as bags of words, each column with its own vocabulary."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Indices, Values, as_series, distinct
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds.base import MISSING, Conditionals, Evidence, Likelihood, Settings, Terms
from lazynb.bayes.kinds.lookup import UNKNOWN, Lookup
from lazynb.bayes.kinds.sql_terms import (
    SqlContext,
    SqlKey,
    SqlLookup,
    SqlTerms,
    SqlWriter,
    smoothed_share,
)
from lazynb.stats.features import Feature
from lazynb.stats.grid import Grid, of_rows
from lazynb.stats.request import FeatureSpec
from lazynb.stats.statistics import absent_words, smoothed, subtract_or_zero, sum_by


@dataclass(frozen=True, slots=True)
class _Bag:
    """The known words of some rows: an entry for each word of a row, in row order."""

    non_null: np.ndarray  # for each row
    row: Indices
    slot: Indices
    times: Floats

    def at(self, rows: slice) -> _Bag:
        start, stop, _ = rows.indices(len(self.non_null))
        part = slice(*np.searchsorted(self.row, (start, stop)))
        return _Bag(self.non_null[rows], self.row[part] - start, self.slot[part], self.times[part])

    def by_row(self, by_word: Floats) -> Floats:
        """Classes by words, summed to classes by rows."""
        return np.array([sum_by(self.row, amounts, len(self.non_null)) for amounts in by_word])


@dataclass(frozen=True, slots=True)
class WordTerms:
    """An entry for each known word of each row, in row order."""

    row: Indices
    word: Indices  # its position in `vocabulary`
    vocabulary: pl.Series
    slot: Indices
    terms: Floats  # classes by entries, with every occurrence counted


class Words(Likelihood):
    """What the kinds of text share."""

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        self.tables = [grid.statistics.counts[feature.name] for feature in features]
        self.lookup = Lookup(self.tables, grid)
        self.vocabulary = [grid.distinct(table) for table in self.tables]
        self.totals = [
            grid.amounts(table.non_null) if self.measure == "presence" else grid.totals(table)
            for table in self.tables
        ]

    @classmethod
    def spec(cls, feature: Feature, asked: Any, alpha: float) -> FeatureSpec:
        words = None if asked is None else distinct(flattened(asked)[1])
        return FeatureSpec(feature, cls.measure, words, smoothing=alpha)

    def _bag(self, position: int, asked: Any, group: Indices | None) -> _Bag:
        lengths, words = flattened(asked)
        row = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 0))
        slot = self.lookup.find(position, words, None if group is None else group[row])
        width = max(self.lookup.slots, 1)
        pairs, times = np.unique((row * width + slot)[slot != UNKNOWN], return_counts=True)
        if self.measure == "presence":
            times = np.ones_like(times)
        return _Bag(lengths >= 0, pairs // width, pairs % width, times.astype(np.float64))

    def terms(self, encoded: EncodedRows) -> Terms:
        group, own_weight = encoded.group, encoded.own_weight
        bags = [self._bag(at, encoded.asked[name], group) for at, name in enumerate(self.names)]
        for name, bag in zip(self.names, bags, strict=True):
            _note_unknown(name, bag, encoded)

        def of_column(position: int, rows: slice) -> Floats:
            bag = bags[position].at(rows)
            groups = np.zeros(len(bag.non_null), np.intp) if group is None else group[rows]
            removed = None if own_weight is None else own_weight[:, 0, rows] * bag.non_null
            return np.where(bag.non_null, self.log_terms(position, bag, groups, removed), 0.0)

        return lambda rows: np.stack([of_column(i, rows) for i in range(len(bags))], axis=1)

    @abstractmethod
    def log_terms(self, position: int, bag: _Bag, group: Indices, removed: Floats | None) -> Floats:
        """Classes by rows. `removed` is each row's own weight in each class."""

    @abstractmethod
    def word_terms(
        self, position: int, bag: _Bag, group: Indices, removed: Floats | None
    ) -> Floats:
        """As `log_terms`, for each entry of the bag."""

    def by_word(self, position: int, encoded: EncodedRows) -> WordTerms:
        """A feature's terms for the words that the rows hold. Their groups must be known."""
        bag = self._bag(position, encoded.asked[self.names[position]], encoded.group)
        group = np.zeros(encoded.length, np.intp) if encoded.group is None else encoded.group
        removed = None if encoded.own_weight is None else encoded.own_weight[:, 0] * bag.non_null
        word = self.lookup.value[bag.slot] - self.lookup.offsets[position]
        vocabulary = as_series(self.tables[position].values, pl.String())
        terms = self.word_terms(position, bag, group, removed)
        return WordTerms(bag.row, word, vocabulary, bag.slot, terms)

    def word_evidence(self, position: int, slot: int, group: int) -> Evidence:
        """What stands behind one word's term."""
        shares = self._shares_of(position, np.array([slot]))
        outcomes = 2 if self.measure == "presence" else self.vocabulary[position][group]
        return Evidence.of_share(
            shares["count"][:, 0], shares["total"][:, 0], outcomes, self.settings.alpha
        )

    @abstractmethod
    def shares(self, count: Floats, total: Floats, vocabulary: Floats) -> dict[str, Floats]:
        """Each word's `count`, `total` and `probability`."""

    def evidence(self, position: int, asked: Any, group: int) -> Evidence:
        if asked[0] is None:
            return Evidence(note=MISSING)
        bag = self._bag(position, asked, np.array([group]))
        note = f"{len(bag.slot):,} of {len(set(asked[0])):,} different words are known"
        count = self.lookup.counts(bag.slot).sum(axis=1)
        return Evidence({"count": count, "total": self.totals[position][:, group]}, note)

    def conditionals(self, position: int) -> Conditionals:
        slots, words = self.lookup.of_table(position)
        return Conditionals(self.lookup.group[slots], words, self._shares_of(position, slots))

    def _shares_of(self, position: int, slots: Indices) -> dict[str, Floats]:
        group = self.lookup.group[slots]
        total, vocabulary = self.totals[position][:, group], self.vocabulary[position][group]
        return self.shares(self.lookup.counts(slots), total, vocabulary)

    def _counts_without(
        self, position: int, bag: _Bag, group: Indices, removed: Floats | None
    ) -> tuple[Floats, Floats]:
        """The counts of the bag's words and each row's vocabulary, without the row itself."""
        count, vocabulary = self.lookup.counts(bag.slot), self.vocabulary[position][group]
        if removed is None:
            return count, vocabulary
        count = subtract_or_zero(count, removed[:, bag.row] * bag.times)
        emptied = np.where(count.any(axis=0), 0.0, 1.0)
        return count, vocabulary - sum_by(bag.row, emptied, len(group))


def _sql_terms(feature: Feature, sql: SqlContext) -> SqlTerms:
    return SqlTerms(lookups=[SqlLookup(smoothed_share, SqlKey(), words_of=feature)])


class MultinomialWords(Words):
    """Each occurrence of a word counts."""

    measure = "words"
    sign = 1.0
    sql_terms: ClassVar[SqlWriter | None] = _sql_terms

    def shares(self, count: Floats, total: Floats, vocabulary: Floats) -> dict[str, Floats]:
        share = smoothed(count, total, vocabulary, self.settings.alpha)
        return {"count": count, "total": total, "probability": share}

    def log_terms(self, position: int, bag: _Bag, group: Indices, removed: Floats | None) -> Floats:
        return bag.by_row(self.word_terms(position, bag, group, removed))

    def word_terms(
        self, position: int, bag: _Bag, group: Indices, removed: Floats | None
    ) -> Floats:
        count, vocabulary = self._counts_without(position, bag, group, removed)
        total = of_rows(self.totals[position], group)
        if removed is not None:
            total = subtract_or_zero(total, removed * sum_by(bag.row, bag.times, len(group)))
        share = self.shares(count, total[:, bag.row], vocabulary[bag.row])["probability"]
        return np.where(count.any(axis=0), self.sign * bag.times * np.log(share), 0.0)


class ComplementWords(MultinomialWords):
    """A word counts against a class by how common it is in all the others."""

    sign = -1.0
    sql_terms = None

    def shares(self, count: Floats, total: Floats, vocabulary: Floats) -> dict[str, Floats]:
        return super().shares(count.sum(axis=0) - count, total.sum(axis=0) - total, vocabulary)


class BernoulliWords(Words):
    """Scores a text as if it held no word, then corrects for each word that it does hold."""

    measure = "presence"

    def __init__(self, features: Sequence[Feature], grid: Grid, settings: Settings) -> None:
        super().__init__(features, grid, settings)
        by_stratum = [grid.absent(table, settings.alpha) for table in self.tables]
        self.absent = [np.moveaxis(grid.spread(sums), 1, 0) for sums in by_stratum]

    def shares(self, count: Floats, total: Floats, vocabulary: Floats) -> dict[str, Floats]:
        share = smoothed(count, total, 2, self.settings.alpha)
        return {"count": count, "total": total, "probability": share}

    def log_terms(self, position: int, bag: _Bag, group: Indices, removed: Floats | None) -> Floats:
        alpha = self.settings.alpha
        rows, absent = of_rows(self.totals[position], group), of_rows(self.absent[position], group)
        if removed is not None:
            rows = subtract_or_zero(rows, removed)
            self._recount_absent(position, absent, rows, group, removed)
        count, vocabulary = self._counts_without(position, bag, group, removed)
        known = count.any(axis=0)
        held = absent_words(self.lookup.counts(bag.slot), rows[:, bag.row], alpha)
        # The chance of lacking a word that the class has never held, which `absent` is relative to.
        lacking = np.log1p(-smoothed(np.zeros(1), rows, 2, alpha))
        holding = np.log(smoothed(count, rows[:, bag.row], 2, alpha)) - lacking[:, bag.row]
        terms = vocabulary * lacking + absent[0] + bag.by_row(np.where(known, holding, 0) - held[0])
        is_impossible = absent[1] - bag.by_row(held[1]) > 0.5
        possible: Floats = np.where(is_impossible, -np.inf, terms)
        return possible

    def word_terms(
        self, position: int, bag: _Bag, group: Indices, removed: Floats | None
    ) -> Floats:
        count, _ = self._counts_without(position, bag, group, removed)
        rows = of_rows(self.totals[position], group)
        rows = rows if removed is None else subtract_or_zero(rows, removed)
        share = smoothed(count, rows[:, bag.row], 2, self.settings.alpha)
        return np.where(count.any(axis=0), np.log(share), 0.0)

    def _recount_absent(
        self, position: int, absent: Floats, rows: Floats, group: Indices, removed: Floats
    ) -> None:
        """Redo the sum over absent words for each row's own class, which has lost that row."""
        table, grid = self.tables[position], self.grid
        label, row = removed.nonzero()
        cases, case = np.unique([label, group[row], rows[label, row]], axis=1, return_inverse=True)
        labels, groups = grid.label[table.stratum], grid.group[table.stratum]
        counts = grid.weighed(table)
        sums = [
            absent_words(counts[(labels == k) & (groups == g)], left, self.settings.alpha).sum(1)
            for k, g, left in cases.T
        ]
        absent[:, label, row] = np.reshape(sums, (-1, 2))[case.ravel()].T


def _note_unknown(name: str, bag: _Bag, encoded: EncodedRows) -> None:
    """Note the first text that has words, none of which the table holds."""
    is_unknown = bag.non_null & (encoded.group is None or encoded.group >= 0)
    is_unknown[bag.row] = False
    if name in encoded.notices.unseen or not is_unknown.any():
        return
    asked = encoded.asked[name]
    if len(rows := np.flatnonzero(is_unknown & (flattened(asked)[0] > 0))):
        encoded.notices.add_unknown_text(name, " ".join(asked[int(rows[0])]))


def flattened(asked: Any) -> tuple[Indices, Values]:
    """Each row's number of words (-1 if it is missing), and all the words."""
    if isinstance(asked, list):
        lengths = [-1 if words is None else len(words) for words in asked]
        return np.array(lengths, dtype=np.intp), list(chain.from_iterable(filter(None, asked)))
    sizes = asked.list.len().cast(pl.Int64).fill_null(-1).to_numpy()
    return sizes, asked.explode().drop_nulls()
