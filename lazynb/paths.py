"""Which files a path, a folder or a glob means right now, and what format they are in."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from lazynb.errors import LazyNBError, listing, redacted, shown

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
    b"SQLite f": "sqlite",
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"PK\3\4": "excel",
    b"{": "jsonl",
}


def format_by_name(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _format(path: Path) -> str:
    if named := format_by_name(path):
        return named
    # Closing any handle on a file drops this process's locks on it, which one of its SQLite
    # connections may be holding, so a `.db` file is left for SQLite to recognise.
    if path.suffix.lower() == ".db":
        return "database"
    with path.open("rb") as file:
        start = file.read(12)
    signed = (name for signature, name in _SIGNATURES.items() if start.startswith(signature))
    return "duckdb" if start[8:] == b"DUCK" else next(signed, "csv")


@dataclass(frozen=True)
class Files:
    location: str
    paths: list[Path]
    format: str
    root: Path | None = None  # partition folders are read below it; None for a single file

    def partition(self, path: Path) -> dict[str, str | None]:
        """The `name=value` folders above a file."""
        if self.root is None:
            return {}
        folders = (
            path.parent.relative_to(self.root).parts if self.root != Path() else path.parent.parts
        )
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}

    def would_read(self, path: Path) -> bool:
        """Whether a file written at `path` would replace one of these, or join them."""
        if path.exists() and any(other.exists() and path.samefile(other) for other in self.paths):
            return True
        if self.root is None:
            return False
        if Path(self.location).is_dir():
            return path.resolve().is_relative_to(Path(self.location).resolve())
        pattern = Path(self.location).absolute()
        deep = "**" in pattern.parts and path.absolute().match(pattern.name)
        if deep:
            return path.absolute().is_relative_to(Path(*pattern.parts[: pattern.parts.index("**")]))
        return Path(os.path.abspath(path)).match(os.path.normpath(pattern))  # noqa: PTH100


def find_files(location: str) -> Files:
    location = os.path.expanduser(location)  # noqa: PTH111
    path, title = Path(location), shown(redacted(location), 200)
    if "://" in location:
        raise LazyNBError(
            f"lazynb cannot open {title}: it takes local files and postgresql:// URLs. For remote "
            "files, pass a function that returns a polars scan of them."
        )
    if (path / "_delta_log").is_dir():
        return Files(location, [], "delta", path)
    if path.is_file():
        return Files(location, [path], _format(path))
    if path.is_dir():
        root, found = path, [p for p in path.rglob("*") if _is_data(p.relative_to(path))]
    elif path.exists():
        raise LazyNBError(f"{title} is not a regular file. For a pipe, use - and standard input.")
    else:
        root, found = Path(), list(map(Path, glob.glob(location, recursive=True)))  # noqa: PTH207
    paths = sorted(p for p in found if p.is_file())
    if not paths:
        raise LazyNBError(
            f"The folder {title} holds no data files."
            if path.is_dir()
            else f"No file matches {title}."
        )
    formats = sorted(set(map(_format, paths)))
    if len(formats) > 1:
        raise LazyNBError(f"{title} mixes formats ({listing(formats)}). Use a glob that picks one.")
    return Files(location, paths, formats[0], root)


def _is_data(path: Path) -> bool:
    is_hidden = any(part[0] in "._" and "=" not in part for part in path.parts)
    return not is_hidden and path.suffix.lower() != ".txt" and format_by_name(path) is not None


def fingerprint(paths: Iterable[Path]) -> list[object]:
    """Changes whenever one of the files is replaced, written to or removed."""
    found: list[object] = []
    for path in paths:
        try:
            status = path.stat()
            found.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            found.append(None)
    return found
