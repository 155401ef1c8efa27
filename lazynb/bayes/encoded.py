"""Rows to classify, in the form that the kinds score."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from lazynb.base.arrays import Floats, Indices, Values
from lazynb.base.notices import Notices


@dataclass(slots=True)
class EncodedRows:
    """Each feature's values, as numbers, levels or lists of words."""

    length: int
    asked: dict[str, Any]  # by feature; each can be sliced
    keys: list[Values]  # for each `by` column
    notices: Notices = field(default_factory=Notices)
    # For some features, which rows do not give them, even as null.
    absent: dict[str, np.ndarray] = field(default_factory=dict)
    group: Indices | None = None  # of each row, once the scorer has looked it up
    # To score training rows as if they were not in the table: what each put into the statistics
    # (classes by 1 by rows, with 0 outside its own class), and its decay.
    own_weight: Floats | None = None
    decay: Floats | None = None

    def gives(self, names: Iterable[str]) -> np.ndarray:
        """Which rows give all of these features."""
        given = np.ones(self.length, bool)
        for name in self.absent.keys() & names:
            given &= ~self.absent[name]
        return given

    def taken(self, rows: Indices) -> EncodedRows:
        """The rows at these positions, which must ascend."""

        def take(values: Any) -> Any:
            if len(rows) == self.length:
                return values
            return [values[row] for row in rows] if isinstance(values, list) else values[rows]

        return self._subset(len(rows), take)

    def part(self, rows: slice) -> EncodedRows:
        """A range of the rows."""
        return self._subset(len(range(self.length)[rows]), itemgetter(rows))

    def _subset(self, length: int, take: Callable[[Any], Any]) -> EncodedRows:
        """It has no `group` yet, and no `own_weight`, so it cannot serve for leave-one-out."""
        asked = {name: take(values) for name, values in self.asked.items()}
        absent = {name: take(lacking) for name, lacking in self.absent.items()}
        return EncodedRows(length, asked, [*map(take, self.keys)], self.notices, absent)
