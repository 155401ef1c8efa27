"""Sums many rows' normal log densities by one matrix product, since each is a parabola."""

from collections.abc import Sequence

import numpy as np

from lazynb.base.arrays import Floats

# Of a class's mean from the origin, times its steepness. A term's error grows with the square of
# that distance, and is about 1e-12 here.
_FARTHEST = 100
# For a larger product OpenBLAS starts threads, which would compete with the scorer's own.
_MULTIPLIED_AT_ONCE = 262_144
# It rounds the rows beyond its last whole tile in another way, so equal rows would not tie.
_TILE = 96


class Parabolas:
    """Each class's log density in each column, as multiples of 1, x and x squared."""

    def __init__(self, mean: Floats, steepness: Floats, log_peak: Floats) -> None:
        """The arrays are classes by columns, and NaN for a column that is skipped."""
        # The narrowest class would lose the most digits, so x is measured from its mean.
        self._origin = np.take_along_axis(mean, steepness.argmax(axis=0)[None], axis=0)[0]
        offset = (mean - self._origin) * steepness
        multiples = np.stack(
            [log_peak - offset**2, 2 * offset * steepness, -(steepness**2)], axis=1
        )
        multiples[..., np.isnan(log_peak[0])] = 0.0
        self._multiples = multiples.reshape(len(mean), -1)
        self.are_precise = not (np.abs(offset) > _FARTHEST).any()

    def total(self, columns: Sequence[Floats]) -> Floats:
        """Classes by rows, with nothing for a missing value. Not finite if a square overflows."""
        length = len(columns[0])
        padded = length + -length % _TILE
        powers = np.empty((3, len(columns), padded))
        is_given, x, squared = powers
        np.stack(columns, out=x[:, :length])
        x[:, length:] = self._origin[:, None]
        x -= self._origin[:, None]
        is_missing = np.isnan(x)
        np.logical_not(is_missing, out=is_given)
        if np.count_nonzero(is_missing):
            np.copyto(x, 0.0, where=is_missing)
        np.square(x, out=squared)
        stacked = powers.reshape(3 * len(columns), padded)
        total = np.empty((len(self._multiples), padded))
        step = max(_MULTIPLIED_AT_ONCE // self._multiples.size // _TILE, 1) * _TILE
        for rows in (slice(start, start + step) for start in range(0, padded, step)):
            np.matmul(self._multiples, stacked[:, rows], out=total[:, rows])
        return total[:, :length]
