"""Rows to classify, in the form that the kinds score."""

from dataclasses import dataclass

from lazynb.base.arrays import Values
from lazynb.bayes.kinds.base import EncodedColumn


@dataclass(slots=True)
class EncodedRows:
    length: int
    asked: dict[str, EncodedColumn]  # for each feature of the layout
    keys: list[Values]  # for each `by` column

    def part(self, rows: slice) -> "EncodedRows":
        asked = {name: values[rows] for name, values in self.asked.items()}
        return EncodedRows(
            len(range(self.length)[rows]), asked, [values[rows] for values in self.keys]
        )
