"""The rows that the weights are fitted on."""

from dataclasses import dataclass

import numpy as np

from lazynb.base.arrays import Floats, Indices, Singles
from lazynb.bayes.calibration.search.model import Sample

_USUAL_SCORES, _MOST_SCORES = 80_000, 1_000_000  # rows by classes
_FEWEST_ROWS = 2_000
_MOST_WEIGHT = 1e9


def fitted_rows(rows: int, classes: int) -> Indices:
    """Which of a sample's rows the weights are fitted on."""
    wanted = min(max(_USUAL_SCORES // classes, _FEWEST_ROWS), max(_MOST_SCORES // classes, 1))
    return evenly_spaced(rows, wanted)


def evenly_spaced(rows: int, most: int) -> Indices:
    """The middle row of each of at most so many equal stretches."""
    count = min(rows, most)
    return (2 * np.arange(count) + 1) * rows // max(2 * count, 1)


@dataclass(frozen=True)
class FittedRows:
    """The fitted rows, in single precision, which halves the time of every pass over them."""

    index: Indices  # in the sample
    label: Indices
    weight: Singles
    log_prior: Singles  # classes by rows, as is the next
    is_label: Singles

    @classmethod
    def of(cls, sample: Sample, index: Indices, log_prior: Floats) -> FittedRows:
        """These rows of the sample, with their leave-one-out log prior."""
        label, weight = sample.label[index], sample.weight[index]
        # Beyond this the penalties count for nothing anyway, and sums of squares could overflow.
        weight = weight / max(weight.sum() / _MOST_WEIGHT, 1.0)
        is_label = np.arange(sample.classes)[:, None] == label
        return cls(
            index,
            label,
            weight.astype(np.float32),
            np.ascontiguousarray(log_prior, np.float32),
            is_label.astype(np.float32),
        )
