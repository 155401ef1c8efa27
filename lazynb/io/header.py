"""Tells a sheet's table from what people put around it: titles above, totals below."""

import re
from collections import Counter
from collections.abc import Collection

from lazynb.columns import folded
from lazynb.errors import LazyNBError, shown

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|合计|总计|合計):?", re.IGNORECASE)


def header_row(rows: list[list[str]], known: Collection[str], title: str) -> int:
    """The first row that names a known column and has only titles above it; else the first."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise LazyNBError(f"The file {title} is empty.")
    wanted = {folded(name) for name in known} - {""}
    for position, (row, width) in enumerate(zip(rows, widths, strict=True)):
        above = widths[:position]
        is_set_apart = not above or not above[-1] or max(above) < width
        if is_set_apart and 2 * width > max(widths) and wanted.intersection(map(folded, row)):
            return position
    return next(position for position, width in enumerate(widths) if 2 * width > max(widths))


def header_names(header: list[str], below: list[list[str]], title: str) -> list[str]:
    names = [name.strip() for name in header]
    # A separator at the end of each line is not a column.
    while not names[-1] and not any("".join(row[len(names) - 1 :]).strip() for row in below):
        names.pop()
    names = [name or (f"Unnamed: {i}" if i else "") for i, name in enumerate(names)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise LazyNBError(
            f"The header of {title} names {shown(name)} {times} times. "
            "Give each column its own name, in one header row."
        )
    return names


def check_footer(last: list[str], others: list[list[str]], title: str) -> None:
    """Refuses a row of totals, which would be counted as data."""
    for position, cell in enumerate(last):
        if _TOTAL.fullmatch(cell.strip()):
            rest = [other.strip() for other in last[:position] + last[position + 1 :]]
            is_a_value = sum(row[position : position + 1] == [cell] for row in others) > 1
            if not is_a_value and not any(re.search(r"[^\W\d]{2}", other) for other in rest):
                raise LazyNBError(
                    f"The last row of {title} is a row of totals ({shown(cell)}), not data. "
                    "Delete it."
                )
