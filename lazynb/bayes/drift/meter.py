"""Measures the drift of all of a model's columns, batch by batch."""

import math
from collections.abc import Iterator

import numpy as np

from lazynb.base.arrays import Index
from lazynb.base.times import are_dates
from lazynb.bayes.drift.profiles import BinProfile, CategoryProfile, DateProfile, MeanProfile
from lazynb.bayes.drift.stability import Drift, Profile
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Estimate
from lazynb.stats.features import Feature, feature_of
from lazynb.stats.grid import Grid
from lazynb.stats.statistics import Counts

_MOST_LEVELS = 30  # beyond which neighbouring values share one


def _profile(feature: Feature, counted: Estimate, grid: Grid, is_thorough: bool) -> Profile:
    """The most telling profile that the estimate has the statistics for."""
    statistics, name, size = counted.statistics, feature.name, grid.size.sum(axis=0)
    counts = statistics.counts.get(name)
    if counts is not None:
        non_null = counts.non_null
    else:
        measured = statistics.moments if feature.kind == "gaussian" else statistics.sums
        non_null = measured.count[:, measured.columns.index(name)]
    known = grid.amounts(non_null).sum(axis=0)[:, None]
    whole = counts if is_thorough and feature.inputs[0].form != "number" else None
    holds_dates = whole is not None and not feature.is_words and are_dates(whole.values)
    if feature.column.family == "time" or holds_dates:
        return DateProfile(feature, size, known)
    if feature.kind == "binned":
        return BinProfile(feature, grid, counted.edges[name])
    if feature.kind == "gaussian":
        return MeanProfile(feature, grid)
    if whole is not None:
        return CategoryProfile(feature, grid, whole, _MOST_LEVELS)
    return Profile(feature, size, known)


def _key_profiles(counted: Estimate, grid: Grid) -> Iterator[Profile]:
    """Of the `by` columns. Rows may well be of one group, so only new and missing keys count."""
    strata, size = counted.statistics.strata, counted.statistics.size
    for column, keys in zip(counted.layout.by, strata, strict=False):
        values = keys.drop_nulls().unique()
        value = Index(values).find(keys)
        held = np.flatnonzero(value >= 0)
        counts = Counts(values, held, value[held], size[held], size * (value >= 0))
        profile = CategoryProfile(feature_of(column, "categorical"), grid, counts, 1)
        profile.is_by_group = False
        yield profile


class DriftMeter:
    """Compares batch after batch of rows with the statistics of an estimate.

    Unless it `is_thorough`, it looks only for what is gross, and needs no whole count tables.
    """

    def __init__(self, counted: Estimate, is_thorough: bool) -> None:
        self._grid = grid = Grid(counted.statistics, counted.options.half_life)
        features = counted.layout.features
        self._features = [_profile(feature, counted, grid, is_thorough) for feature in features]
        self._keys = [*_key_profiles(counted, grid)]
        self._rows = np.zeros(grid.shape[1] + 1)  # of each group; the last is for unknown ones

    @np.errstate(all="ignore")
    def add(self, encoded: EncodedRows) -> None:
        """Count more rows. Features that they were not encoded for stay without any."""
        group = self._grid.find_groups(encoded.keys)
        np.add.at(self._rows, 0 if group is None else group, encoded.length if group is None else 1)
        for profile in self._features:
            if profile.feature.name in encoded.asked:
                profile.add(encoded.asked[profile.feature.name], group)
        for profile, keys in zip(self._keys, encoded.keys, strict=True):
            profile.add(keys, None)

    @np.errstate(all="ignore")
    def drifts(self, absent: list[str]) -> list[Drift]:
        """Worst first. The features that are `absent` from the rows have drifted without limit."""
        size = self._grid.size.sum(axis=0)
        # Each group is scaled to its number of rows. Rows of no known group are spread over all.
        mix = np.divide(self._rows[:-1], size, out=np.zeros(len(size)), where=size > 0)
        mix += (self._rows[-1] + (not self._rows.any())) / size.sum()
        drifts = [profile.drift(mix) for profile in (*self._features, *self._keys)]
        lacking = "absent from the rows"
        drifts = [
            Drift(d.column, math.inf, d.missing_before, cause=lacking) if d.column in absent else d
            for d in drifts
        ]
        return sorted(drifts, key=lambda drift: -(drift.index or 0))
