"""Gathers what a call has to warn about, so that each warning comes once."""

import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from lazynb.base.missing import TEXT_MARKS
from lazynb.errors import LazyNBWarning, comma_list, short_repr

_PACKAGE = str(Path(__file__).parent)
EXAMPLES = 3


@dataclass(slots=True)
class PendingWarnings:
    absent: list[str] = field(default_factory=list)
    unseen: dict[str, object] = field(default_factory=dict)  # a column and one of its new values
    near: dict[str, str] = field(default_factory=dict)
    impossible: bool = False

    def add_unseen(self, column: str, value: object) -> None:
        """Note a value that the column never held. A mark such as NA is simply missing."""
        if not (isinstance(value, str) and value in TEXT_MARKS):
            self.unseen.setdefault(column, value)

    def warn(self) -> None:
        if self.absent:
            warn(f"The rows lack these columns, which were skipped: {comma_list(self.absent)}.")
        if self.unseen:
            names = list(self.unseen)
            examples = "; ".join(map(self._example, names[:EXAMPLES]))
            rest = f"; and in {comma_list(names[EXAMPLES:])}" if names[EXAMPLES:] else ""
            is_prose = any(len(str(self.unseen[name]).split()) > 3 for name in names)
            advice = " To count a text's words, give its column the kind multinomial." * is_prose
            warn(f"Values never seen in the table were skipped: {examples}{rest}.{advice}")
        if self.impossible:
            warn(
                "Every class has probability 0 for some rows, so their prediction is null. "
                "With alpha=0 one zero count rules a class out; an alpha above 0 avoids that."
            )

    def _example(self, name: str) -> str:
        hint = f" (did you mean {short_repr(self.near[name])}?)" if name in self.near else ""
        return f"{short_repr(self.unseen[name])} in {short_repr(name)}{hint}"


def warn(message: str) -> None:
    # Point at the caller's line, however deep in the package the warning starts.
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LazyNBWarning, stacklevel=level)
