"""The address of a remote file, in one spelling however the user wrote it."""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lazynb.base.paths import path_repr
from lazynb.base.remote.bucket import Bucket
from lazynb.base.remote.settings import checked_options
from lazynb.errors import LazyNBError, redacted

_AZURE = ("az", "azure", "adl", "abfs", "abfss")
_SCHEMES = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **{scheme: scheme for scheme in (*_AZURE, "http", "https")},
}


@dataclass(frozen=True, repr=False)
class RemotePath:
    """An object, a folder or a glob in a bucket; or a file on the web."""

    bucket: Bucket
    parts: tuple[str, ...]
    ends_in_slash: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return redacted(self.url)

    def __repr__(self) -> str:
        return f"RemotePath({str(self)!r})"

    @property
    def key(self) -> str:
        """What the bucket knows it by."""
        return "" if self.bucket.is_web else "/".join(self.parts)

    @property
    def url(self) -> str:
        """For libraries. It may be presigned, so messages use `str`."""
        return f"{self.bucket.url}/{self.key}" if self.key else self.bucket.url

    @property
    def name(self) -> str:
        """Its last part."""
        return self.parts[-1] if self.parts else ""

    @property
    def suffix(self) -> str:
        """Its extension, with the dot."""
        return PurePosixPath(self.name).suffix

    def at(self, parts: Iterable[str]) -> RemotePath:
        """Another path in the same bucket."""
        return replace(self, parts=tuple(parts), ends_in_slash=False)

    def parts_in(self, bucket: Bucket) -> tuple[str, ...] | None:
        """Its parts as an object of that bucket, or None if it cannot be one.

        Endpoints are not compared, since one server can have many names.
        """
        service, name = _identity(bucket)
        if not self.bucket.is_web:
            return self.parts if _identity(self.bucket) == (service, name) else None
        # A link to an object names the bucket in its host, or else as its first folder.
        if _identity(self.bucket)[1].startswith(f"{name}."):
            return self.parts
        return self.parts[1:] if self.parts[:1] == (name,) else None

    def read_bytes(self) -> bytes:
        """Its whole content; raises OSError."""
        return b"".join(self.bucket.pieces(self.key))

    def delta_root(self) -> RemotePath | None:
        """The Delta table that this folder is, or lies in."""
        for depth in range(len(self.parts), -1, -1):
            with suppress(PermissionError):  # keys are often limited to a folder
                if self.bucket.is_folder("/".join([*self.parts[:depth], "_delta_log"])):
                    return self.at(self.parts[:depth])
        return None


def is_remote(location: str) -> bool:
    """Whether this is the URL of a file, and not a local path or a database's URL."""
    scheme, separator, _ = location.partition("://")
    return bool(separator) and scheme.lower() in _SCHEMES


def path_at(location: str | os.PathLike[str], storage_options: object = None) -> Path | RemotePath:
    """The local or remote path that a user's text means."""
    options, text = checked_options(storage_options), os.fspath(location)
    if isinstance(text, str) and is_remote(text):
        return remote_path(text, options)
    return Path(os.path.expanduser(text))  # noqa: PTH111


def remote_path(url: str, options: dict[str, str]) -> RemotePath:
    """The path at a URL that `is_remote`. Nothing is contacted yet."""
    given, _, rest = url.partition("://")
    scheme = _SCHEMES[given.lower()]
    if scheme.startswith("http"):
        path = unquote(re.split("[?#]", rest)[0].partition("/")[2])
        return RemotePath(Bucket(f"{scheme}://{rest}", options), _parts(path))
    name, _, path = rest.lstrip("/").partition("/")
    if ":" in name and "@" in rest:
        raise LazyNBError(
            f"Keys do not belong in a {scheme}:// URL. Give them in the environment, or in "
            "storage_options."
        )
    if not re.fullmatch(r"[\w.$@-]+", name):
        raise LazyNBError(f"{path_repr(url)} names no bucket. Write {scheme}://BUCKET/PATH.")
    return RemotePath(Bucket(f"{scheme}://{name}", options), _parts(path), path.endswith("/"))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(filter(None, posixpath.normpath(f"/{path}").split("/")))


def _identity(bucket: Bucket) -> tuple[str, str]:
    scheme, _, name = bucket.url.lower().partition("://")
    return ("az", name.partition("@")[0]) if scheme in _AZURE else (scheme, name)
