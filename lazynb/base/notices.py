"""Gathers what a call has to warn about, so that each warning comes once."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from lazynb.base.missing import TEXT_MARKS
from lazynb.base.times import are_dates
from lazynb.errors import LazyNBWarning, comma_list, nearest, short_repr

_OWN_CODE = (str(Path(__file__).parent.parent), contextlib.__file__)
_recorded: ContextVar[list[str] | None] = ContextVar("recorded", default=None)
_EXAMPLES = 3
_MOST_WORDS_IN_A_CATEGORY = 3


@dataclass(slots=True)
class Notices:
    """What a call has noticed about the rows that it was asked about."""

    absent: list[str] = field(default_factory=list)
    unseen: dict[str, object] = field(default_factory=dict)  # a column and one of its new values
    near: dict[str, str] = field(default_factory=dict)  # and a known value that is like it
    texts: set[str] = field(default_factory=set)  # the `unseen` columns that are bags of words
    impossible: bool = False
    drifted: str = ""  # the columns that are far from the table's, and how

    def add_unseen(self, column: str, value: object) -> None:
        """Note a value that the column never held. A mark such as NA is simply missing.

        A date that is held as text is new every day, which is no mistake.
        """
        if not (isinstance(value, str) and (value in TEXT_MARKS or are_dates([value]))):
            self.unseen.setdefault(column, value)

    def add_unknown_text(self, column: str, text: str) -> None:
        """Note a text none of whose words the column ever held."""
        self.unseen.setdefault(column, text)
        self.texts.add(column)

    def suggest(self, similar: Callable[[str, str], list[str]]) -> None:
        """Look for near matches. `similar` gives a column's values that start with some letters."""
        for name, value in list(self.unseen.items())[:_EXAMPLES]:
            if name not in self.texts and isinstance(value, str) and value.strip().isprintable():
                starts = dict.fromkeys([value.strip().lower(), value.strip().lower()[:2]])
                matches = (
                    nearest(value, sorted({*similar(name, start)} - {value})) for start in starts
                )
                if match := next(filter(None, matches), None):
                    self.near[name] = match

    def messages(self) -> dict[str, str]:
        """One for each subject."""
        messages = {}
        if self.absent:
            absent = comma_list(self.absent)
            messages["absent"] = f"The rows lack these columns, which were skipped: {absent}."
        if self.unseen:
            messages["unseen"] = f"Values never seen in the table were skipped: {self._examples()}"
        if self.drifted:
            messages["drifted"] = (
                f"The rows are far from the table in {self.drifted}, so their predictions may be "
                "wrong. drift() (lazynb drift) shows more, and strict=True (--strict) stops such "
                "a run."
            )
        if self.impossible:
            messages["impossible"] = (
                "Every class has probability 0 for some rows, so their prediction is null. "
                "With alpha=0 one zero count rules a class out; an alpha above 0 avoids that."
            )
        return messages

    def warn(self) -> None:
        """Issue the warnings."""
        for message in self.messages().values():
            warn(message)

    def _examples(self) -> str:
        names, examples = list(self.unseen), []
        for name in names[:_EXAMPLES]:
            hint = f" (did you mean {short_repr(self.near[name])}?)" if name in self.near else ""
            examples.append(f"{short_repr(self.unseen[name])} in {short_repr(name)}{hint}")
        if names[_EXAMPLES:]:
            examples.append(f"and in {comma_list(names[_EXAMPLES:])}")
        categories = (value for name, value in self.unseen.items() if name not in self.texts)
        words = max((len(str(value).split()) for value in categories), default=0)
        advice = " To count a text's words, give its column the kind multinomial."
        return "; ".join(examples) + "." + (advice if words > _MOST_WORDS_IN_A_CATEGORY else "")


@contextlib.contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """The warnings of this thread, which are still issued too."""
    recorded: list[str] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)


def warn(message: str) -> None:
    """Warn at the caller's line, however deep in the package the warning starts."""
    if (recorded := _recorded.get()) is not None:
        recorded.append(message)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_OWN_CODE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LazyNBWarning, stacklevel=level)
