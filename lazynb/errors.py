"""The one error and the one warning that lazynb raises, and help with their wording."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from urllib.parse import unquote

# A user's name may hold an @, and a Path keeps only one of the two slashes.
_URL_PASSWORD = re.compile(r":/+[^:/]*:(.+)@", re.DOTALL)
_PASSWORD_SETTING = re.compile(
    r"(?:password|pwd|access_key(?:_id)?|account_key|sas_key|client_secret|token)"
    r"\s*(?:=|%3D)\s*('[^']*'|[^&\s]+)",
    re.IGNORECASE,
)
# A web address's query may be what grants access. Elsewhere a question mark may be a glob's.
_URL_QUERY = re.compile(
    r"""(https?:/[^\s?]*\?|\?(?=[^\s'"]*\b(?:sig|signature|credential)=))[^\s'"\]]+""",
    re.IGNORECASE,
)
# S3 answers a bad request by quoting it, with the key's id and any session token.
_S3_ERROR = re.compile(
    r"(?:<\?xml[^>]*>\s*)?<Error>\s*<Code>(\w+)</Code>\s*<Message>([^<]*).*?(?:</Error>|\Z)",
    re.DOTALL,
)
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%3[Dd]))"  # the second is an escaped equals sign
_SEPARATE = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


class LazyNBError(ValueError):
    """A ValueError for any failure that you can fix. Its message says why, and what to do."""


class LazyNBWarning(UserWarning):
    """The call succeeded, but there is something to know, as when an unseen value was skipped."""


def short_repr(value: object, width: int = 60) -> str:
    """A value as it appears in a message: quoted, escaped, short and without a password."""
    text = repr(redacted(value)) if type(value) is str else redacted(repr(value))
    return text if len(text) <= width else text[: width - 3] + "..."


def escape_controls(text: str) -> str:
    """With control characters spelled out, so that no value can drive a terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _SEPARATE or c in _REORDERING else c
        for c in text
    )


def escape_controls_by_line(text: str) -> str:
    """As `escape_controls`, but line feeds stay."""
    return "\n".join(map(escape_controls, text.split("\n")))


def comma_list[T](
    values: Iterable[T], most: int = 12, show: Callable[[T], str] = short_repr
) -> str:
    """A short comma-separated list for a message."""
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, items[:most])) + rest


def nearest(text: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `text` is most likely a slip for."""
    folded = {candidate.strip().casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(text.strip().casefold(), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def suggestion(text: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the nearest candidate, or nothing."""
    match = nearest(text, candidates)
    return "" if match is None else f" Did you mean {short_repr(match)}?"


def error_summary(error: BaseException) -> str:
    """The first paragraph of another library's error, on one line."""
    paragraph = re.split(r"\n\s*\n|\nLINE \d", redacted(str(error)).strip())[0]
    return " ".join(paragraph.split())[:400].rstrip(".") or type(error).__name__


def redacted(text: str, address: str | None = None) -> str:
    """`text` without any password or key that `address` (by default the text itself) holds."""
    text = _S3_ERROR.sub(r"[\1: \2]", _URL_QUERY.sub(r"\1***", text))
    address = text if address is None else address
    secrets = _URL_PASSWORD.findall(address) + _PASSWORD_SETTING.findall(address)
    # A driver that misparses a URL quotes the password in pieces.
    pieces = [piece for secret in secrets for piece in re.split(r"[@/:?#&]", secret) if piece]
    return _without(text, {*secrets, *pieces, *map(unquote, secrets)})


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"{_WORD_START}{re.escape(secret)}(?![A-Za-z0-9])", "***", text)
    return text


def redact_chain(error: BaseException | None, secrets: Collection[str] = ()) -> None:
    """Take keys out of another library's error and those behind it, which ours will carry."""

    def cleaned(text: str) -> str:
        # obstore adds a dump of the whole request.
        return redacted(_without(text.partition("\n\nDebug source:")[0], secrets))

    while error is not None:
        error.args = tuple(cleaned(a) if isinstance(a, str) else a for a in error.args)
        error = error.__context__
