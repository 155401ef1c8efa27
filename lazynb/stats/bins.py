"""Where to cut a column of numbers into bins, and which bin each number falls in."""

import numpy as np

from lazynb.base.arrays import Floats, Indices

FEWEST_BINS, MOST_BINS = 4, 32
_ALLOWANCE = 1e-9  # keeps engines that round their sums differently on the same cuts


def quantile_edges(values: Floats, weights: Floats, rows: float, bins: int = 0) -> Floats:
    """Where to cut distinct, ascending values into `bins`, or about the cube root of `rows`."""
    bins = bins or min(max(round(rows ** (1 / 3)), FEWEST_BINS), MOST_BINS)
    if len(values) < 2:
        return np.empty(0)
    shares = weights / weights.sum() * bins
    last_in_bin = np.searchsorted(shares.cumsum(), np.arange(1, bins) - _ALLOWANCE)
    fills_a_bin = (shares >= 1 - _ALLOWANCE).nonzero()[0]
    cuts = np.unique(np.concatenate([last_in_bin, fills_a_bin, fills_a_bin - 1]))
    cuts = cuts[(cuts >= 0) & (cuts < len(values) - 1)]
    below, above = values[cuts], values[cuts + 1]
    halfway = below / 2 + above / 2
    edges: Floats = np.where(halfway > below, halfway, above)
    return edges


def bin_of(numbers: Floats, edges: Floats) -> Indices:
    """How many edges lie at or below each number. A missing number is one past the last bin."""
    return np.where(np.isfinite(numbers), edges.searchsorted(numbers, "right"), len(edges) + 1)
