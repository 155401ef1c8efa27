"""A bucket, for the length of one call. Its failures are OSErrors that show no key."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from lazynb.base.libraries import require
from lazynb.base.remote.settings import Settings, settings_for
from lazynb.errors import LazyNBError, error_summary, redact_chain

PART_BYTES = 8 << 20
_MOST_PARTS, _PARTS_AT_ONCE, _REQUESTS_AT_ONCE = 10_000, 4, 8
# obstore's own limit of 30 seconds is on a whole transfer, however well it is going.
_WRITING = {"timeout": "24h"}
_READING = _WRITING | {"read_timeout": "20s"}
_ADVICE = {
    "NoSuchBucket|ContainerNotFound": "there is no such bucket. Check its name, and the endpoint",
    "code: 40[13]": "access was denied{code}. Check the keys, and what they are allowed to do",
    "code: 404": "there is no such file",
    "redirect without LOCATION|AuthorizationHeaderMalformed": (
        "the bucket is in another region. Name it in AWS_REGION, or in the storage option region"
    ),
    "error sending request": "{host} does not answer. Check the endpoint and the network",
}


@dataclass(frozen=True)
class Version:
    """Differs whenever an object has been written again."""

    size: int
    tag: str | None
    time: object


class Bucket:
    """The bucket at a URL, or else one file on the web, whose key is empty."""

    def __init__(self, url: str, options: dict[str, str]) -> None:
        self.url, self._options = url, options
        self.is_web = url.startswith("http")

    @cached_property
    def settings(self) -> Settings:
        """The options, completed from the environment."""
        with _explained(Settings(self._options)):
            return settings_for(self.url, self._options)

    @cached_property
    def _store(self) -> Any:
        return _store(self.url, self.settings, _READING)

    @cached_property
    def can_connect(self) -> bool:
        """Whether the libraries are installed, and take these options. No object is asked for."""
        try:
            with _explained(self.settings):
                return self._store is not None
        except LazyNBError, OSError:
            return False

    def version(self, key: str) -> Version | None:
        """None if no object can be seen there. A listing tells more of why."""
        unseen = FileNotFoundError, require("obstore", "remote").exceptions.PermissionDeniedError
        with _explained(self.settings):
            try:
                return _version(self._store.head(key))
            except unseen:
                return None

    def below(self, folder: str) -> dict[str, Version]:
        """The objects in a folder, at any depth."""
        with _explained(self.settings):
            return {e["path"]: _version(e) for page in self._store.list(folder) for e in page}

    def children(self, folder: str) -> tuple[dict[str, Version], list[str]]:
        """The objects and the folders right in a folder."""
        with _explained(self.settings):
            listed = self._store.list_with_delimiter(folder)
        return {e["path"]: _version(e) for e in listed["objects"]}, listed["common_prefixes"]

    def is_folder(self, key: str) -> bool:
        """Whether any object lies below it."""
        with _explained(self.settings):
            return any(self._store.list(key, chunk_size=1))

    def start(self, key: str, length: int) -> bytes:
        """An object's first bytes."""
        options = None if self.is_web else {"range": (0, length)}  # not every server has ranges
        with _explained(self.settings):
            pieces = self._store.get(key, options=options).stream(length)
            return bytes(next(pieces, b""))[:length]

    def pieces(self, key: str) -> Iterator[bytes]:
        """An object's content."""
        with _explained(self.settings):
            yield from self._store.get(key).stream(PART_BYTES)

    def upload(self, key: str, file: IO[bytes], size: int) -> None:
        """Make the file's content the object's. obstore cancels an upload that does not finish."""
        with _explained(self.settings):
            store = _store(self.url, self.settings, _WRITING)
            part = max(PART_BYTES, size // _MOST_PARTS + 1)
            # An iterator runs Python code between parts, which lets a signal stop the upload.
            content = file.read() if size <= part else _parts(file, part)
            store.put(key, content, chunk_size=part, max_concurrency=_PARTS_AT_ONCE)


def at_once[T, R](request: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The results of many short requests, which mostly wait."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, items))


def _parts(file: IO[bytes], size: int) -> Iterator[bytes]:
    while part := file.read(size):
        yield part


def _version(entry: dict[str, Any]) -> Version:
    return Version(entry["size"], entry["e_tag"], entry["last_modified"])


def _store(url: str, settings: Settings, timeouts: dict[str, str]) -> Any:
    stores, arguments = require("obstore", "remote").store, settings.for_obstore(timeouts)
    if url.startswith("s3:"):  # `from_url` does not take every option
        return stores.S3Store(url.removeprefix("s3://"), **arguments)
    if not url.startswith("http"):
        return stores.from_url(url, **arguments)
    del arguments["config"], arguments["credential_provider"]
    return stores.HTTPStore.from_url(url, **arguments)


@contextmanager
def _explained(settings: Settings) -> Iterator[None]:
    """Turns the libraries' errors into OSErrors that give advice and show no key."""
    try:
        yield
    except LazyNBError:
        raise
    except BaseException as error:
        # Each cloud's library for keys has its own errors, and a panic's class has no module.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        redact_chain(error, settings.secrets)
        cause = _cause(str(error)) or error_summary(error)
        is_denied = cause.startswith("access was denied")
        raise (PermissionError if is_denied else OSError)(cause) from None


def _cause(text: str) -> str:
    if option := re.search(r"Configuration key: ('\w{1,40}') is not valid", text):
        return f"{option[1]} is not a storage option of this service. Check its spelling"
    code, host = re.search(r"\[(\w+): ", text), re.search(r"https?://[^/\s?]+", text)
    advice = next((words for sign, words in _ADVICE.items() if re.search(sign, text)), "")
    return advice.format(code=f" ({code[1]})" if code else "", host=host[0] if host else "it")
