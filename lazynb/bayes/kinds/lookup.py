"""Finds the counts of query values in sparse count tables."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from lazynb.base.arrays import Floats, Index, Indices, Values, as_list
from lazynb.stats.grid import Grid
from lazynb.stats.statistics import Counts

UNKNOWN = -1


class Lookup:
    """Numbers each (table, value, group) that has rows with a slot.

    Counts stay sparse until `counts` is asked for some slots, so that memory follows the pairs
    of value and class that exist, not their grid.
    """

    def __init__(self, tables: Sequence[Counts], grid: Grid) -> None:
        self.classes, self.groups = grid.shape
        self.indexes = [Index(table.values) for table in tables]
        self.offsets = [0, *accumulate(len(table.values) for table in tables)]
        stratum = np.concatenate([table.stratum for table in tables])
        value = np.concatenate([t.value + o for t, o in zip(tables, self.offsets, strict=False)])
        key = value * self.groups + grid.group[stratum]
        order = key.argsort()
        key, stratum = key[order], stratum[order]
        self._label = grid.label[stratum]
        self._count = np.concatenate([table.count for table in tables])[order] * grid.scale[stratum]
        is_first = np.ones(len(key), dtype=bool)
        is_first[1:] = key[1:] != key[:-1]
        first = is_first.nonzero()[0]
        self._keys = key[first]
        # The last slot, which UNKNOWN indexes, is empty.
        self._starts = np.concatenate([first, (len(key), len(key))])
        self.slots = len(first)
        self.value, self.group = np.divmod(self._keys, self.groups)
        self.table: Indices = np.digitize(self.value, self.offsets[1:])
        # Without groups: each table's slots by value, and after them one that -1 indexes.
        self._slot_of_value = np.full(self.offsets[-1] + len(tables), UNKNOWN)
        self._slot_of_value[self.value + self.table] = np.arange(self.slots)
        self._table_starts = [offset + table for table, offset in enumerate(self.offsets)]

    def find(self, table: int, values: Values, group: Indices | None) -> Indices:
        """The slot of each value in its row's group."""
        position = self.indexes[table].find(values)
        if group is None:
            start, end = self._table_starts[table : table + 2]
            return self._slot_of_value[start:end].take(position)
        if not self.slots:
            return np.full(len(position), UNKNOWN)
        key = (position + self.offsets[table]) * self.groups + group
        slot = np.minimum(np.searchsorted(self._keys, key), self.slots - 1)
        return np.where((position >= 0) & (self._keys[slot] == key), slot, UNKNOWN)

    def find_row(self, row: Sequence[Values]) -> Indices:
        """As `find` without groups, for one value of each table."""
        position = [
            -1 if (at := index.positions.get(values[0])) is None else at + start
            for index, values, start in zip(self.indexes, row, self._table_starts, strict=False)
        ]
        return self._slot_of_value.take(position)[:, None]

    def slots_of(self, table: int) -> dict[object, int]:
        """Without groups: the slot of each of a table's values that has rows."""
        slots = self._slot_of_value[self._table_starts[table] : self._table_starts[table + 1] - 1]
        known = zip(as_list(self.indexes[table].known), slots.tolist(), strict=True)
        return {value: slot for value, slot in known if slot != UNKNOWN}

    def counts(self, slots: Indices) -> Floats:
        """Classes by the shape of `slots`."""
        flat = slots.ravel() % (self.slots + 1)
        starts = self._starts[flat]
        lengths = self._starts[flat + 1] - starts
        owner = np.repeat(np.arange(len(flat)), lengths)
        entry = np.arange(len(owner)) + (starts - lengths.cumsum() + lengths)[owner]
        dense = np.zeros((self.classes, len(flat)))
        dense[self._label[entry], owner] = self._count[entry]
        return dense.reshape(self.classes, *slots.shape)

    def of_table(self, table: int) -> tuple[Indices, list[object]]:
        """All the slots of one table, in the order of their values, and those values."""
        slots = (self.table == table).nonzero()[0]
        known = as_list(self.indexes[table].known)
        values = [known[value] for value in self.value[slots] - self.offsets[table]]
        order = sorted((i for i, v in enumerate(values) if v is not None), key=values.__getitem__)
        return slots[order], [values[i] for i in order]
