"""Tells a sheet's table from what people put around it: titles above, totals below."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from lazynb.base.columns import name_key, numbered_names
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.sources.text.options import ReadContext

Row = list[str]
NO_HEADER_ADVICE = (
    "If the file has no header, give header=False or the columns' names (--no-header, --header)."
)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|合计|总计|合計):?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Where a table starts among a file's first rows, and what its columns are called."""

    cells: Row  # as written, so possibly blank or repeated
    position: int  # of its row; of the first row of data if the file has no header
    first_data_row: int

    @property
    def named(self) -> int:
        """The number of columns up to the last one that has a name."""
        return _extent(self.cells)


def find_header(rows: list[Row], context: ReadContext, title: str) -> Header:
    """The header among a file's first rows, or the one that the options give."""
    option = context.options.header
    filled = [position for position, row in enumerate(rows) if _extent(row)]
    if not filled:
        raise LazyNBError(f"The file {title} is empty.")
    if option is False or isinstance(option, tuple):
        return _given_header(rows, filled[0], option or (), title)
    position = _header_position(rows, context.known)
    cells = [cell.strip() for cell in rows[position]]
    if len(set(cells)) < len(cells) and all(re.fullmatch(r"-?[\d.]+", cell) for cell in cells):
        raise LazyNBError(f"The first row of {title} holds only numbers. {NO_HEADER_ADVICE}")
    # Survey exports put each question's wording and its id under the header.
    below = enumerate(rows[position + 1 : position + 3], position + 1)
    ids = (at for at, row in below if row and row[0].startswith('{"ImportId"'))
    return Header(cells, position, next(ids, position) + 1)


def _given_header(rows: list[Row], first: int, names: tuple[str, ...], title: str) -> Header:
    width = max(map(_extent, rows))
    cells = list(names or numbered_names(max(width, len(rows[first]))))
    # Files of query rows share the table's options, and may have the header that it lacks.
    if set(rows[first]) <= set(cells):
        return Header(rows[first], first, first + 1)
    if not width <= len(cells) <= max(map(len, rows)):
        raise LazyNBError(
            f"header gives {len(cells)} names ({comma_list(cells)}), but the rows of {title} have "
            f"{width} cells. Give one name for each cell."
        )
    return Header(cells, first, first)


def _header_position(rows: list[Row], known: Collection[str]) -> int:
    """The first row that names a known column and has only titles above it; else the first."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for position, (row, width) in enumerate(zip(rows, widths, strict=True)):
        above = widths[:position]
        is_set_apart = not above or not above[-1] or max(above) < width
        spans_the_table = 2 * _extent(row) > max(widths)
        if is_set_apart and spans_the_table and any(name_key(cell) in known for cell in row):
            return position
    return next(position for position, width in enumerate(widths) if 2 * width > max(widths))


def _extent(row: Row) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell.strip()), default=0)


def column_names(cells: Row) -> list[str]:
    """A header's cells as different names: blanks are numbered, and a repeat gets `_2`."""
    names: dict[str, None] = {}
    taken, repeats = set(cells), dict.fromkeys(cells, 1)
    for position, cell in enumerate(cells):
        name = cell or (f"Unnamed: {position}" if position else "")
        stem = name
        while name in names or (name != cell and name in taken):
            repeats[cell] += 1
            name = f"{stem}_{repeats[cell]}"
        names[name] = None
    return list(names)


def check_footer(last: Row, others: list[Row], title: str) -> None:
    """Refuses a row of totals, which would be counted as data."""
    for position, cell in enumerate(last):
        if _TOTAL.fullmatch(cell.strip()):
            rest = [other.strip() for other in last[:position] + last[position + 1 :]]
            is_a_value = sum(row[position : position + 1] == [cell] for row in others) > 1
            if not is_a_value and not any(re.search(r"[^\W\d]{2}", other) for other in rest):
                raise LazyNBError(
                    f"The last row of {title} is a row of totals ({short_repr(cell)}), not data. "
                    "Delete it."
                )
