"""Which objects a remote path, folder or glob means right now, by the rules for local files."""

import glob
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path

from lazynb.base.paths import (
    DATABASES,
    SIGNATURE_BYTES,
    Files,
    Named,
    format_by_name,
    format_by_start,
    is_data,
    is_visible,
    matches,
    one_table,
    path_repr,
    reaches_delta_parts,
)
from lazynb.base.remote.bucket import Version, at_once
from lazynb.base.remote.path import RemotePath
from lazynb.errors import LazyNBError

Listing = dict[RemotePath, Version | None]  # a file on the web has no version


@dataclass(frozen=True, kw_only=True)
class RemoteFiles(Files):
    """The objects that make one table. `paths` is empty, since none of them is local."""

    place: RemotePath
    objects: Listing = field(default_factory=dict)
    list_again: Callable[[], Listing] = dict

    def partitions(self) -> list[dict[str, str | None]]:
        return [self._partition(path.parts) for path in self.objects]

    def holds(self, path: Named) -> bool:
        if not isinstance(path, RemotePath):
            return False
        return any(own.parts_in(path.bucket) == path.parts for own in (self.place, *self.objects))

    def would_read(self, path: Named) -> bool:
        if self.holds(path):
            return True
        if self.root is None or not isinstance(path, RemotePath):
            return False
        pattern = self.place.parts_in(path.bucket)
        if pattern is None:
            return False
        return path.parts[: len(pattern)] == pattern or matches(path.parts, pattern)

    def have_changed(self) -> bool:
        """Whether any has been replaced or removed since it was listed."""
        now = self.list_again()
        return any(now.get(path) != version for path, version in self.objects.items())


def unlisted(place: RemotePath) -> RemoteFiles:
    """Whatever another engine may read at a path, in a folder or under a glob."""
    return RemoteFiles(str(place), [], "", Path(), place=place)


def find_remote_files(place: RemotePath) -> RemoteFiles:
    """The data files at a path, in a folder or under a glob; raises OSError."""
    found = _found(place)
    if found.format in DATABASES:
        raise LazyNBError(
            f"{path_repr(place)} is a database, which can be opened only on a local disk. Download "
            "it, or export its table as Parquet."
        )
    return found


def _found(place: RemotePath) -> RemoteFiles:
    """As `find_files`: one object, a Delta table, or the data files of a folder or glob."""
    location, title = str(place), path_repr(place)
    if place.bucket.is_web:  # it is fetched by one request, and so in one state
        return RemoteFiles(location, [], remote_format(place), place=place, objects={place: None})
    if single := _single(place):
        again = partial(_single, place)
        is_empty = not any(version and version.size for version in single.values())
        file_format = (format_by_name(place) or "csv") if is_empty else remote_format(place)
        return RemoteFiles(location, [], file_format, place=place, objects=single, list_again=again)
    is_folder = place.bucket.is_folder(place.key)
    folder, again = place, partial(_below, place)
    if not is_folder:
        folder, again = _fixed_folder(place), partial(_matching, place)
    delta = folder.delta_root()
    if delta == place:
        return RemoteFiles(location, [], "delta", Path(*place.parts), place=place)
    listed, asked = again(), "" if is_folder else place.suffix
    data = [
        path
        for path, version in sorted(listed.items(), key=lambda item: item[0].parts)
        if version and version.size and is_data(path, asked) and _is_wanted(path, place, is_folder)
    ]
    formats = dict(zip(data, at_once(remote_format, data), strict=True))
    _refuse_delta_parts([p for p in data if formats[p] == "parquet"], delta, listed, location)
    paths, file_format = one_table(formats, is_folder, title)
    root, objects = Path(*place.parts) if is_folder else Path(), {p: listed[p] for p in paths}
    return RemoteFiles(
        location, [], file_format, root, place=place, objects=objects, list_again=again
    )


def scanned_objects(place: RemotePath) -> RemoteFiles:
    """What polars reads there, which includes hidden files."""
    folder = _fixed_folder(place)
    again = partial(_single if _single(place) else _below if folder == place else _matching, place)
    listed = again()
    objects = {
        path: version
        for path, version in listed.items()
        if folder == place or path == place or matches(path.parts, place.parts)
    }
    if place not in objects:
        parquet = [path for path in objects if path.suffix == ".parquet"]
        _refuse_delta_parts(parquet, folder.delta_root(), listed, str(place))
    return RemoteFiles(str(place), [], "", Path(), place=place, objects=objects, list_again=again)


def remote_format(path: RemotePath) -> str:
    """By its name, or else by its first bytes."""
    return format_by_name(path) or format_by_start(path.bucket.start(path.key, SIGNATURE_BYTES))


def _single(place: RemotePath) -> Listing:
    """The one object at this path, if there is one."""
    version = None if place.ends_in_slash or not place.key else place.bucket.version(place.key)
    if version is None or (not version.size and place.bucket.is_folder(place.key)):
        return {}  # some writers mark a folder with an empty object
    return {place: version}


def _below(folder: RemotePath) -> Listing:
    return _paths(folder, folder.bucket.below(folder.key))


def _paths(place: RemotePath, versions: dict[str, Version]) -> Listing:
    return {place.at(key.split("/")): version for key, version in versions.items()}


def _fixed_folder(pattern: RemotePath) -> RemotePath:
    """The folder above the first wildcard of a glob."""
    return pattern.at(takewhile(lambda part: glob.escape(part) == part, pattern.parts))


def _matching(pattern: RemotePath) -> Listing:
    """The objects that a glob matches, and perhaps more. Only folders that can match are listed."""
    folder = _fixed_folder(pattern)
    if folder == pattern:
        return {}
    depth = len(folder.parts) + 1
    if pattern.parts[depth - 1] == "**":
        return _below(folder)
    objects, keys = pattern.bucket.children(folder.key)
    start = (*pattern.parts[:depth], "*") if pattern.parts[depth:] else pattern.parts
    folders = (pattern.at(key.split("/")) for key in keys)
    entered = [inner for inner in folders if matches((*inner.parts, "any file"), start)]
    below = {path: v for listing in at_once(_below, entered) for path, v in listing.items()}
    return _paths(pattern, objects) | below


def _is_wanted(path: RemotePath, place: RemotePath, is_folder: bool) -> bool:
    if is_folder:
        return is_visible(path.parts[len(place.parts) :], ())
    return matches(path.parts, place.parts) and is_visible(path.parts, place.parts)


def _refuse_delta_parts(
    parquet: list[RemotePath], above: RemotePath | None, listed: Listing, location: str
) -> None:
    """Raise if a Parquet file is in a Delta table: the one `above`, or one that is listed."""
    logged = (path for path in listed if "_delta_log" in path.parts)
    roots = {path.at(path.parts[: path.parts.index("_delta_log")]) for path in logged}
    for root in [above] if above else sorted(roots, key=str):
        if any(path.parts[: len(root.parts)] == root.parts for path in parquet):
            raise reaches_delta_parts(location, root)
