"""Which files a path, a folder or a glob means right now, and what format they are in."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from lazynb.errors import LazyNBError, short_repr

_SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab", ".txt"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".ipc", ".feather", ".arrows"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "duckdb": (".duckdb", ".ddb"),
    "sqlite": (".sqlite", ".sqlite3"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_SIGNATURES = {
    b".{8}DUCK": "duckdb",
    b"SQLite f": "sqlite",
    b"PAR1": "parquet",
    b"ARROW1|\xff{4}": "arrow",
    b"PK\3\4": "excel",
    b"[{]": "jsonl",
}
SIGNATURE_BYTES = 12
DATABASES = ("duckdb", "sqlite", "database")
# What people keep beside a table's files.
_NOTES = {"readme", "license", "licence", "copying", "notice", "notes", "changelog", "makefile"}
_OTHER_SUFFIXES = {
    *(".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".png", ".jpg", ".jpeg", ".svg"),
    *(".py", ".ipynb", ".r", ".sql", ".sh", ".yml", ".yaml", ".toml", ".ini", ".lnb"),
    *(".log", ".lock", ".crc", ".md5", ".sha256", ".bak", ".tmp"),
}


class Named(Protocol):
    """A local or a remote file, as far as its name goes."""

    @property
    def name(self) -> str: ...


def path_repr(path: Named | os.PathLike[str] | str) -> str:
    """A path or a glob, for a message."""
    return short_repr(str(path), 200)


def format_by_name(path: Named) -> str | None:
    """The format that a file's extension names, if any."""
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def format_of(path: Path) -> str:
    """By its name, or else by its first bytes."""
    if named := format_by_name(path):
        return named
    # Closing any handle on a file drops this process's locks on it, which one of its SQLite
    # connections may be holding, so a `.db` file is left for SQLite to recognise.
    if path.suffix.lower() == ".db":
        return "database"
    with path.open("rb") as file:
        return format_by_start(file.read(SIGNATURE_BYTES))


def format_by_start(start: bytes) -> str:
    """The format of a file that begins with these bytes."""
    signed = (name for signature, name in _SIGNATURES.items() if re.match(signature, start, re.S))
    return next(signed, "csv")


@dataclass(frozen=True)
class Files:
    """The files that make one table, and the path, folder or glob that gave them."""

    location: str
    paths: list[Path]
    format: str
    root: Path | None = None  # partition folders are read below it; None for a single file

    def partitions(self) -> list[dict[str, str | None]]:
        """The `name=value` folders above each file."""
        return [self._partition(path.parts) for path in self.paths]

    def _partition(self, parts: Sequence[str]) -> dict[str, str | None]:
        below = () if self.root is None else parts[len(self.root.parts) : -1]
        pairs = (map(unquote, folder.split("=", 1)) for folder in below if "=" in folder)
        return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}

    def holds(self, path: Named) -> bool:
        """Whether `path` is one of these files, under any name."""
        if not isinstance(path, Path):
            return False
        return path.exists() and any(p.exists() and path.samefile(p) for p in self.paths)

    def would_read(self, path: Named) -> bool:
        """Whether a file written at `path` would replace one of these, or join them."""
        if self.holds(path):
            return True
        if self.root is None or not isinstance(path, Path):
            return False
        pattern = Path(self.location)
        pattern = pattern / "**" if pattern.is_dir() else pattern
        # Links give one place several names, and the pattern may match any of them.
        target, folders = Path(os.path.realpath(path)), {file.parent for file in self.paths}
        linked = (folder / target.name for folder in folders if folder.resolve() == target.parent)
        forms, names = (pattern.absolute(), pattern.resolve()), (path, target, *linked)
        return any(matches(n.absolute().parts, form.parts) for n in names for form in forms)


def matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether a glob reaches a path. Both are given as their parts."""
    if not (parts and pattern):
        return not parts and not pattern
    if pattern[0] == "**":
        return any(matches(parts[start:], pattern[1:]) for start in range(len(parts) + 1))
    if parts[0] != pattern[0] and not fnmatch(parts[0], pattern[0]):
        return False
    return (len(pattern) == 1 and _holds_parts(parts[0])) or matches(parts[1:], pattern[1:])


def find_files(location: str) -> Files:
    """The data files at a path, in a folder or under a glob."""
    location = os.path.expanduser(location)  # noqa: PTH111
    path, title = Path(location), path_repr(location)
    if re.match(r"(s3a?|gs|az|abfss?|https?):[/\\](?!/)", location) and not path.exists():
        raise LazyNBError(f"{title} has lost a slash, as a URL does in a Path. Give it as text.")
    if "://" in location:
        raise LazyNBError(
            f"lazynb cannot open {title}: it is not the URL of a database that it speaks, nor of "
            "a file at s3://, gs://, az:// or https://."
        )
    if (path / "_delta_log").is_dir():
        return Files(location, [], "delta", path)
    if path.is_file():
        return Files(location, [path], format_of(path))
    is_folder = path.is_dir()
    if path.exists() and not is_folder:
        raise LazyNBError(f"{title} is not a regular file. For a pipe, use - and standard input.")
    listed = _below(path, {path.resolve()}) if is_folder else _matching(location)
    asked = "" if is_folder else path.suffix
    data = (file for file in sorted(set(listed)) if is_data(file, asked) and file.stat().st_size)
    formats = {file: format_of(file) for file in data}
    refuse_delta_parts((file for file in formats if formats[file] == "parquet"), location)
    return Files(location, *one_table(formats, is_folder, title), path if is_folder else Path())


def one_table[F: Named](formats: dict[F, str], is_folder: bool, title: str) -> tuple[list[F], str]:
    """The table's files and their format, given those of all that a folder or glob holds."""
    if is_folder:
        formats = _without_strays(formats, title)
    if not formats:
        raise LazyNBError(
            f"The folder {title} holds no data files." if is_folder else f"No file matches {title}."
        )
    examples = {name: file for file, name in formats.items()}
    if len(examples) > 1:
        mixed = ", ".join(f"{path_repr(file)} is {name}" for name, file in examples.items())
        raise LazyNBError(f"{title} mixes formats: {mixed}. Use a glob that picks one.")
    return list(formats), next(iter(examples))


def _is_hidden(name: str) -> bool:
    """Whether it is a writer's or an editor's own, as `_SUCCESS` is and `_region=EU` is not."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _holds_parts(folder: str) -> bool:
    """Whether a folder is named as a table or a partition, as Spark's `jan.parquet/` is."""
    return "=" in folder or format_by_name(Path(folder)) is not None


def _below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name):
            continue
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) not in seen:  # a link may lead to a folder twice
            seen.add(real)
            yield from _below(path, seen)


def _matching(pattern: str) -> Iterator[Path]:
    asked = Path(pattern).parts
    for path in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207
        if is_visible(path.parts, asked):
            if not path.is_dir():
                yield path
            elif _holds_parts(path.name):
                yield from _below(path, {path.resolve()})


def is_visible(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """A hidden name counts only where the glob asks for one, as in `_raw/*.csv`."""
    spelled, hidden = [*filter(_is_hidden, pattern)], filter(_is_hidden, parts)
    return all(any(name == part or fnmatch(name, part) for part in spelled) for name in hidden)


def is_data(file: Named, asked: str) -> bool:
    """Whether its name allows it to be data. `asked` is the extension that a glob ends in."""
    path = Path(file.name)
    suffix = path.suffix.lower()
    is_note = path.stem.lower() in _NOTES and suffix in ("", ".txt")
    is_other = path.suffix != asked and (suffix in _OTHER_SUFFIXES or path.name.endswith("~"))
    return not (is_note or is_other)


def _without_strays[F: Named](formats: dict[F, str], title: str) -> dict[F, str]:
    """Any file can be read as CSV, so in a folder its name has to say that it is a part."""
    kept = {}
    is_text = set(formats.values()) == {"csv"}
    for path, name in formats.items():
        is_plain_text = Path(path.name).suffix.lower() == ".txt"
        is_numbered = not Path(path.name.removesuffix(".gz")).suffix and re.search(r"\d", path.name)
        if name != "csv" or is_numbered or (format_by_name(path) and not is_plain_text):
            kept[path] = name
        elif is_text or not is_plain_text:
            raise LazyNBError(
                f"Cannot tell whether {path_repr(path)} is part of the table in "
                f"{title}. Use a glob that picks the table's files."
            )
    return kept


def delta_root(paths: Iterable[Path]) -> Path | None:
    """The Delta table that one of these files lies in."""
    folders = [folder.resolve() for folder in {path.parent for path in paths}]
    above = sorted({parent for folder in folders for parent in (folder, *folder.parents)})
    return next((folder for folder in above if (folder / "_delta_log").is_dir()), None)


def refuse_delta_parts(paths: Iterable[Path], location: str) -> None:
    """Raise if a Parquet file belongs to a Delta table, whose old files hold deleted rows."""
    if root := delta_root(paths):
        raise reaches_delta_parts(location, root)


def reaches_delta_parts(location: str, root: Named) -> LazyNBError:
    """The error for a source that holds files of the Delta table at `root`."""
    return LazyNBError(
        f"{path_repr(location)} reaches files of the Delta table {path_repr(root)}, and only "
        "its log tells which rows are current. Give that folder as the source, and choose rows "
        "with where."
    )
