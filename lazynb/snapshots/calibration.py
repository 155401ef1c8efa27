"""The members of format 2 that hold calibration's terms. See docs/snapshots.md.

Each is one flat array for all groups. The rows of `terms` and `curves` say, in order, how many
items of the other arrays belong to them.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from lazynb.base.arrays import Index, as_series
from lazynb.bayes.calibration.terms import Calibration, CellTerm, Curve, PairCounts
from lazynb.bayes.scorer import Estimate
from lazynb.snapshots.archive import Archive, expect
from lazynb.snapshots.checks import LARGEST_WEIGHT, are_weights
from lazynb.stats.calendar import HOUR, MONTH, WEEKDAY
from lazynb.stats.crossing import Axis, Categories, Crossing, DateLevels, Intervals, Standardised
from lazynb.stats.grid import Grid

_FOLDER = "calibration/"
_INTEGERS = ("terms", "values", "pairs")
_FLOATS = ("intercepts", "weights", "cuts", "rows", "curves", "moments")
_DATE_PARTS = (WEEKDAY, MONTH, HOUR)  # as the format numbers them
_MOST_AXES, _MOST_TERMS, _MOST_CUTS = 3, 1_000, 1_000  # the last two are beyond any search
_MOST_PAIRS = 2**62


def calibration_members(estimate: Estimate) -> dict[str, Any]:
    """The arrays to save, by their members' names."""
    position = {feature.name: at for at, feature in enumerate(estimate.layout.features)}
    pieces: dict[str, list[Any]] = defaultdict(list)
    for group, calibration in enumerate(estimate.calibrations):
        pieces["intercepts"].append(calibration.intercepts)
        for term in calibration.cell_terms:
            axes = [(-1, 0)] * _MOST_AXES
            for at, axis in enumerate(term.crossing.axes):
                axes[at] = position[axis.feature.name], _saved(axis, estimate, pieces)
            pieces["terms"].append([group, len(term.counts.pairs), *np.ravel(axes)])
            pieces["weights"].append([term.weight])
            pieces["pairs"].append(term.counts.pairs)
            pieces["rows"].append(term.counts.rows)
        for curve in calibration.curves:
            centre, scale = curve.standardised.centre, curve.standardised.scale
            feature = position[curve.feature.name]
            pieces["curves"].append([group, feature, centre, scale, curve.weight])
            pieces["moments"].append(curve.moments.ravel())
    types = dict.fromkeys(_INTEGERS, np.int64) | dict.fromkeys(_FLOATS, np.float64)
    return {
        _FOLDER + name: np.concatenate([np.empty(0, dtype), *pieces[name]], dtype=dtype)
        for name, dtype in types.items()
    }


def _saved(axis: Axis, estimate: Estimate, pieces: dict[str, list[Any]]) -> int:
    """Adds an axis's cuts or values, and returns their number or that of its date part."""
    if isinstance(axis, DateLevels):
        return _DATE_PARTS.index(axis.part)
    if isinstance(axis, Intervals):
        pieces["cuts"].append(axis.cuts)
    else:
        known = estimate.statistics.counts[axis.feature.name].values
        pieces["values"].append(Index(known).find(axis.values))
    return axis.width - 2


class _Reader:
    """Takes the arrays apart again, reading no more of each than the terms account for."""

    def __init__(self, archive: Archive, estimate: Estimate) -> None:
        self._archive, self._estimate = archive, estimate
        self._left: dict[str, Any] = {}

    def load(self, name: str, most: float, width: int = 1) -> Any:
        """A member of at most so many rows of this width."""
        shape = self._archive.shape(_FOLDER + name)
        fits = len(shape) == 1 and shape[0] <= most * width and shape[0] % width == 0
        expect(fits, f"{_FOLDER}{name}.npy has the wrong length")
        dtype = np.intp if name in _INTEGERS else np.float64
        self._left[name] = array = self._archive.array(_FOLDER + name, dtype)
        expect(np.isfinite(array).all(), f"a number in {_FOLDER}{name}.npy is not finite")
        return array.reshape(-1, width)

    def take(self, name: str, length: int) -> Any:
        """The next items of a member."""
        expect(0 <= length <= len(self._left[name]), f"{_FOLDER}{name}.npy is too short")
        taken, self._left[name] = self._left[name][:length], self._left[name][length:]
        return taken

    def axis(self, position: int, number: int) -> Axis:
        """The reverse of `_saved`."""
        feature = self._estimate.layout.features[position]
        if feature.kind == "calendar":
            return DateLevels(feature, _DATE_PARTS[number])
        if feature.kind == "binned":
            cuts = self.take("cuts", number)
            expect(number <= _MOST_CUTS and (np.diff(cuts) >= 0).all(), "its cuts are wrong")
            return Intervals(feature, cuts)
        expect(feature.kind == "categorical", "a term crosses a column of another kind")
        known = self._estimate.statistics.counts[feature.name].values
        listed = self.take("values", number)
        is_within = (listed >= 0) & (listed < len(known))
        expect(is_within.all() and len({*listed}) == number, "a term lists the wrong values")
        return Categories(feature, as_series(known, feature.column.level_dtype)[listed])

    def cell_term(self, line: list[int], classes: int) -> CellTerm:
        """From a row of `terms`."""
        _, length, *axes = line
        described = zip(axes[::2], axes[1::2], strict=True)
        crossing = Crossing(tuple(self.axis(at, number) for at, number in described if at >= 0))
        pairs, rows = self.take("pairs", length), self.take("rows", length)
        most = classes * math.prod(axis.width for axis in crossing.axes)
        fits = crossing.axes and length and 0 <= pairs[0] <= pairs[-1] < most < _MOST_PAIRS
        expect(
            fits and (np.diff(pairs) > 0).all() and (rows >= 0).all(), "a term's counts are wrong"
        )
        [weight] = self.take("weights", 1)
        return CellTerm(crossing, float(weight), PairCounts(pairs, rows, classes))

    def curve(self, line: list[float], classes: int) -> Curve:
        """From a row of `curves`."""
        _, position, centre, scale, weight = line
        feature = self._estimate.layout.features[int(position)]
        moments = self.take("moments", 3 * classes).reshape(3, classes)
        fits = feature.kind == "binned" and scale > 0 and (moments[::2] >= 0).all()
        expect(fits and are_weights(np.array(weight)), "a curve is wrong")
        return Curve(feature, Standardised(centre, scale), weight, moments)


def read_calibrations(archive: Archive, estimate: Estimate) -> list[Calibration]:
    """What `calibration_members` saved, for an estimate that has been checked."""
    reader, classes = (
        _Reader(archive, estimate),
        np.bincount(Grid(estimate.statistics, None).group).tolist(),
    )
    terms = reader.load("terms", _MOST_TERMS * len(classes), 2 + 2 * _MOST_AXES)
    curves = reader.load("curves", len(estimate.layout.features) * len(classes), 5)
    expect(are_weights(reader.load("weights", len(terms))), "its weights do not fit")
    intercepts = reader.load("intercepts", sum(classes))
    expect((abs(intercepts) < LARGEST_WEIGHT).all(), "its intercepts do not fit")
    reader.load("moments", 3 * len(curves) * max(classes))
    for name in ("pairs", "rows"):
        reader.load(name, terms[:, 1].sum(dtype=float))
    for name in ("cuts", "values"):
        reader.load(name, terms[:, 3::2].sum(dtype=float))
    calibrations = [Calibration(reader.take("intercepts", count), [], []) for count in classes]
    for line in terms.tolist():
        calibrations[line[0]].cell_terms.append(reader.cell_term(line, classes[line[0]]))
    for line in curves.tolist():
        group = int(line[0])
        calibrations[group].curves.append(reader.curve(line, int(classes[group])))
    return calibrations
