"""Where to cut a column of numbers into bins, and which bin each number falls in."""

import numpy as np

from lazynb.base.arrays import Floats, Indices

_STEPS = 8_192
FEWEST_BINS, MOST_BINS = 4, 32


def quantile_edges(values: Floats, weights: Floats, rows: float) -> Floats:
    """Where to cut distinct, ascending values into about the cube root of `rows` bins."""
    bins = min(max(round(rows ** (1 / 3)), FEWEST_BINS), MOST_BINS)
    if len(values) < 2:
        return np.empty(0)
    # The allowance keeps engines that round their sums differently on the same cuts.
    shares = weights / weights.sum() * bins
    last_in_bin = np.searchsorted(shares.cumsum(), np.arange(1, bins) - 1e-9)
    fills_a_bin = (shares >= 1 - 1e-9).nonzero()[0]
    cuts = np.unique(np.concatenate([last_in_bin, fills_a_bin, fills_a_bin - 1]))
    cuts = cuts[(cuts >= 0) & (cuts < len(values) - 1)]
    below, above = values[cuts], values[cuts + 1]
    halfway = below / 2 + above / 2
    return np.where(halfway > below, halfway, above)


def bin_of(numbers: Floats, edges: Floats) -> Indices:
    """How many edges lie at or below each number. A missing number is one past the last bin."""
    found: Indices
    if len(numbers) < _STEPS or not len(edges) or abs(edges).max() > 1e300:
        found = edges.searchsorted(numbers, side="right")
    else:
        # Only the numbers that share one of many even steps with an edge need a search.
        of_edges = _step(edges, edges)
        of_step = of_edges.searchsorted(np.arange(_STEPS + 3))
        of_step[of_edges] = -1
        found = of_step.take(_step(numbers, edges), mode="clip")
        near = (found < 0).nonzero()[0]
        found[near] = edges.searchsorted(numbers[near], side="right")
    if not (is_finite := np.isfinite(numbers)).all():
        found[~is_finite] = len(edges) + 1
    return found


def _step(numbers: Floats, edges: Floats) -> Indices:
    """Never falls as a number rises, however it rounds."""
    with np.errstate(all="ignore"):
        steps: Floats = numbers - edges[0]
        steps *= _STEPS / max(edges[-1] - edges[0], 1e-300)
        steps += 1
        return steps.clip(0, _STEPS + 2, out=steps).astype(np.intp)
