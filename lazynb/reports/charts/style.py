"""What the charts share: colours, and names that fit."""

from collections.abc import Sequence

from lazynb.reports.render import shortened

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#4a5568"


def distinct_names(names: Sequence[str], width: int = 40) -> list[str]:
    """Shortened, and still different from each other, since an axis merges equal names."""
    distinct: dict[str, None] = {}
    for name in (shortened(name, width) for name in names):
        while name in distinct:
            name += " "
        distinct[name] = None
    return list(distinct)
