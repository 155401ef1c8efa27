"""Scores one ordinary row from a snapshot, without the steps that only other rows need."""

from collections.abc import Mapping
from math import isfinite, nan
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.gaussian import Gaussian, log_density
from lazynb.bayes.scorer import Scorer

# By family: the type whose values a column takes as they are.
_PLAIN_TYPES = {"text": str, "integer": int, "boolean": bool}
_LARGEST_INTEGER = 2**63


class PlainRowScorer:
    """For a model of categories and Gaussian columns, without groups or calibration."""

    def __init__(self, scorer: Scorer) -> None:
        self._log_prior = scorer.log_prior[:, 0]
        self._categories: dict[str, tuple[type | None, dict[Any, int]]] = {}
        self._numbers: dict[str, int] = {}
        self._is_plain = not (scorer.grid.is_grouped or scorer.estimate.options.calibrate)
        for feature, likelihood, position in scorer.by_feature() if self._is_plain else ():
            if type(likelihood) is Gaussian:
                self._normal, self._numbers[feature.name] = likelihood.normal, position
            elif type(likelihood) is Categorical and likelihood.tabulated is not None:
                self._tabulated, slots = likelihood.tabulated, likelihood.lookup.slots_of(position)
                self._categories[feature.name] = _PLAIN_TYPES.get(feature.column.family), slots
            else:
                self._is_plain = False
        layout = scorer.estimate.layout
        self._unused = set(layout.names).difference(f.name for f in layout.features)

    @np.errstate(all="ignore")
    def joint(self, row: Mapping[str, Any]) -> Floats | None:
        """Classes by one row. None if a name or a value needs converting, or a warning."""
        if not self._is_plain:
            return None
        slots, numbers = [], [nan] * len(self._numbers)
        for name, value in row.items():
            if name in self._numbers:
                if type(value) is float or (type(value) is int and abs(value) < _LARGEST_INTEGER):
                    numbers[self._numbers[name]] = value
                elif value is not None:
                    return None
            elif name in self._categories:
                plain_type, known = self._categories[name]
                if type(value) is plain_type and value in known:
                    slots.append(known[value])
                elif value is not None:
                    return None
            elif name not in self._unused:
                return None
        joint = self._log_prior
        if slots:
            joint = joint + np.add.reduce(self._tabulated.take(slots, axis=0))
        if numbers:
            normal, x = self._normal, np.array(numbers, np.float64)[:, None]
            terms = log_density(x, normal.mean, normal.steepness, normal.log_peak)
            joint = joint + np.add.reduce(terms, (1, 2))
        return joint[:, None] if isfinite(sum(joint.tolist())) else None
