"""Rows to classify, in the form that the kinds score."""

from collections.abc import Iterable
from dataclasses import dataclass, field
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

    def taken(self, rows: Indices) -> "EncodedRows":
        """These rows, which must be in order, none of them left out."""

        def taken(values: Any) -> Any:
            if len(rows) == self.length:
                return values
            return [values[row] for row in rows] if isinstance(values, list) else values[rows]

        asked = {name: taken(values) for name, values in self.asked.items()}
        absent = {name: lacking[rows] for name, lacking in self.absent.items()}
        return EncodedRows(len(rows), asked, [*map(taken, self.keys)], self.notices, absent)

    def part(self, rows: slice) -> "EncodedRows":
        """A range of the rows, none of them left out."""
        asked = {name: values[rows] for name, values in self.asked.items()}
        keys = [values[rows] for values in self.keys]
        absent = {name: lacking[rows] for name, lacking in self.absent.items()}
        return EncodedRows(len(range(self.length)[rows]), asked, keys, self.notices, absent)
