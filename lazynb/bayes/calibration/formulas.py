"""The log terms, from counts in the sample or the whole table. Arrays are classes by rows."""

from collections.abc import Sequence

import numpy as np

from lazynb.base.arrays import Floats

CLASS_PSEUDO_ROWS = 0.5
PARENT_PSEUDO_ROWS = 4.0
LEAST_SHARE = 1e-150  # keeps logs finite under the most enormous row weights
LEAST_VARIANCE = 0.01


def cell_term(chain: Sequence[Floats]) -> Floats:
    """How much a cell raises each class's log probability above that in its parent's cell.

    `chain` holds the class totals, then the class counts in the cell of each prefix of the term,
    ending with the whole term. An empty cell gives 0.
    """
    totals, *cells = chain
    parent = shares = _shares(totals + CLASS_PSEUDO_ROWS)
    for counts in cells:
        parent, shares = shares, _shares(counts + PARENT_PSEUDO_ROWS * shares)
    return np.log(shares / parent)


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts * (1 / counts.sum(axis=0))
    shares += LEAST_SHARE
    return shares


def gaussian_term(z: Floats, count: Floats, mean: Floats, squares: Floats) -> Floats:
    """Each class's log density at z, less the standard normal's. A missing z gives 0.

    `count`, `mean` and `squares` (the sum of squared deviations) describe each class's known z.
    One standard normal pseudo-row joins each class.
    """
    pseudo_share = 1 / (count + 1)
    centre = mean * (1 - pseudo_share)
    # With a floor, a class whose values are all alike is no sharper in a table than in its sample.
    variance = np.maximum((squares + mean * centre + 1) * pseudo_share, LEAST_VARIANCE)
    term = (z**2 - (z - centre) ** 2 / variance - np.log(variance)) / 2
    terms: Floats = np.where(np.isnan(z), 0.0, term)
    return terms
