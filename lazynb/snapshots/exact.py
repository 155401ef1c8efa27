"""A snapshot's moments as exact fractions, so that removing a row undoes adding it.

In floats, taking one huge value out of a variance leaves only its rounding error.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats, Indices

# Tables and batches of up to this many numbers are summed exactly. Larger ones are summed by
# their engine, and carry a bound on its rounding.
MOST_EXACT_VALUES = 200_000
_ROUNDING = 1e-13
_SAFETY = 1e6


@dataclass(frozen=True, slots=True)
class PowerSums:
    """Of one column in one stratum: the weights, and the weighted values and squares."""

    count: Fraction = Fraction(0)
    total: Fraction = Fraction(0)
    sum_squares: Fraction = Fraction(0)
    noise: float = 0.0  # how wrong the squared deviations may be

    @classmethod
    def of_moments(cls, count: float, mean: float, sum_sq_dev: float) -> PowerSums:
        """From an engine's floats, with a bound on their rounding."""
        rows, centre = Fraction(count), Fraction(mean)
        cross = abs(mean) * math.sqrt(sum_sq_dev) * math.sqrt(count)
        noise = _ROUNDING * (sum_sq_dev + cross / 100)
        return cls(rows, rows * centre, Fraction(sum_sq_dev) + rows * centre**2, noise)

    def plus(self, other: PowerSums, sign: int) -> PowerSums:
        """With the other's rows added (1) or removed (-1)."""
        return PowerSums(
            self.count + sign * other.count,
            self.total + sign * other.total,
            self.sum_squares + sign * other.sum_squares,
            self.noise + other.noise,
        )

    @property
    def sum_sq_dev(self) -> Fraction:
        return self.sum_squares - self.total**2 / self.count if self.count > 0 else Fraction(0)

    @property
    def variance(self) -> Fraction:
        return self.sum_sq_dev / self.count if self.count else Fraction(0)

    @property
    def is_precise(self) -> bool:
        """Whether rounding is a negligible part of the spread."""
        return self.sum_sq_dev >= _SAFETY * self.noise

    def moments(self) -> tuple[float, float, float]:
        """The count, the mean and the sum of squared deviations."""
        mean = self.total / self.count if self.count else 0
        return float(self.count), float(mean), float(self.sum_sq_dev)


def _integers(numbers: Floats) -> tuple[Any, Fraction]:
    """Floats as Python integers, and the unit that they count."""
    mantissa, exponent = np.frexp(numbers)
    least = int(exponent.min(initial=0))
    whole = (mantissa * 2.0**53).astype(np.int64).astype(object)
    return whole << (exponent - least).astype(object), Fraction(2) ** (least - 53)


def power_sums(
    stratum: Indices, values: Floats, weights: Floats, times: Floats, strata: int
) -> list[PowerSums]:
    """For each stratum, from its values, each with a weight and a whole number of repeats."""
    (x, unit), (weight, weight_unit) = _integers(values), _integers(weights)
    term = weight * times.astype(np.int64).astype(object)
    sums = np.zeros((3, strata), dtype=object)
    for power in sums:
        np.add.at(power, stratum, term)
        term = term * x
    units = [weight_unit, weight_unit * unit, weight_unit * unit**2]
    return [
        PowerSums(n * units[0], total * units[1], sum_squares * units[2])
        for n, total, sum_squares in sums.T
    ]


# For some strata, by their keys and label, the power sums of each Gaussian column.
type ExactSums = dict[tuple[Any, ...], list[PowerSums]]
