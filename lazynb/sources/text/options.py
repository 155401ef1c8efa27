"""The options that say how text files and workbooks are written."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from typing import Any

from lazynb.errors import LazyNBError, short_repr

FIRST_ROWS = 100  # that are searched for the header


@dataclass(frozen=True)
class TextOptions:
    """None leaves an option to the file itself, or to its default."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | tuple[str, ...] | None = None
    missing: tuple[str, ...] | None = None

    def over(self, other: TextOptions) -> TextOptions:
        """These options, and the other's where these give none."""
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return TextOptions(*(theirs if mine is None else mine for mine, theirs in pairs))


@dataclass(frozen=True)
class ReadContext:
    """What the readers of one table's files share."""

    options: TextOptions
    sheet: str | None
    known: Collection[str]  # the `name_key` of each name that the header is likely to hold
    cleanup: ExitStack


def text_options(
    encoding: Any = None,
    separator: Any = None,
    decimal: Any = None,
    header: Any = None,
    missing: Any = None,
) -> TextOptions:
    """The user's arguments, checked."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError, TypeError, ValueError:
        raise LazyNBError(
            f"{short_repr(encoding)} is not an encoding. Try utf-8, utf-16, cp1252 or gbk."
        ) from None
    is_a_byte = isinstance(separator, str) and len(separator) == 1 and separator.isascii()
    if separator is not None and not (is_a_byte and separator not in '"\r\n\0'):
        raise LazyNBError(f"separator must be one ASCII character, not {short_repr(separator)}.")
    if decimal not in (None, ".", ","):
        raise LazyNBError(f"decimal must be '.' or ',', not {short_repr(decimal)}.")
    return TextOptions(encoding or None, separator, decimal, _header(header), _missing(missing))


def _header(header: Any) -> bool | tuple[str, ...] | None:
    if header is None or isinstance(header, bool):
        return header
    names = tuple(header) if isinstance(header, Iterable) and not isinstance(header, str) else ()
    if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
        raise LazyNBError(
            f"header must be True, False or a list of different names, not {short_repr(header)}."
        )
    return names


def _missing(missing: Any) -> tuple[str, ...] | None:
    if missing is None:
        return None
    is_several = isinstance(missing, Iterable) and not isinstance(missing, str)
    marks = tuple(missing) if is_several else (missing,)
    if not all(isinstance(mark, str | int | float) and mark is not False for mark in marks):
        raise LazyNBError(f"missing must be a list such as ['NA'], not {short_repr(missing)}.")
    return tuple(str(mark).strip() for mark in marks)


@dataclass
class FileContext:
    """What the rest of the file tells about a column. This base stands for a column by itself."""

    options: TextOptions = field(default_factory=TextOptions)

    def usual_decimal(self) -> str | None:
        """The mark that the file's numbers show."""
        return "."

    def has_na_among_numbers(self) -> bool:
        """Whether the file's writer used NA for missing values, as R does."""
        return False
