"""The model that a command's flags describe, and the files that it reads and writes."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lazynb.base.paths import find_files, path_repr
from lazynb.base.remote.files import unlisted
from lazynb.base.remote.path import RemotePath, is_remote, path_at, remote_path
from lazynb.errors import LazyNBError

if TYPE_CHECKING:
    from lazynb.model import NaiveBayes
    from lazynb.predictor import Predictor
    from lazynb.snapshot import Snapshot

SNAPSHOT_SUFFIX = ".lnb"


@dataclass
class Model:
    """What the shared flags describe."""

    source: str
    target: str | None
    options: dict[str, Any]
    cleanup: ExitStack

    def lazy(self) -> NaiveBayes:
        """The model over the table itself."""
        from lazynb.model import NaiveBayes

        if self.is_snapshot:
            raise LazyNBError("This command needs the table itself, not a snapshot of it.")
        if self.target is None:
            raise LazyNBError("Say which column to predict, with --target.")
        return NaiveBayes(self.readable(self.source), self.target, **self.options)

    def predictor(self) -> Predictor:
        """The saved snapshot if the source is one, and else the lazy model."""
        return self.saved() if self.is_snapshot else self.lazy()

    def saved(self) -> Snapshot:
        """The snapshot at the source."""
        from lazynb.snapshot import load

        kept = [name for name in self.options if name != "storage_options"]
        if given := [*kept, *(["target"] if self.target else [])]:
            flag = "--" + given[0].replace("_", "-")
            raise LazyNBError(f"A snapshot keeps the options it was taken with. Leave out {flag}.")
        return load(self.source, storage_options=self.options.get("storage_options"))

    def output(self, location: str, read: list[str]) -> Path | RemotePath:
        """The path to write to. Raises if it is, under any name, one of the files in `read`."""
        path = path_at(location, self.options.get("storage_options"))
        if any(_holds(source, path) for source in read):
            raise LazyNBError(
                f"Writing {path_repr(path)} would replace a file that this command "
                "reads. Write somewhere else."
            )
        return path

    @property
    def is_snapshot(self) -> bool:
        """Whether the source is named as a saved snapshot."""
        name = remote_path(self.source, {}).name if is_remote(self.source) else self.source
        return name.lower().endswith(SNAPSHOT_SUFFIX)

    def rows(self, location: str | None, input_options: dict[str, Any]) -> str:
        """Where the rows of --input are. A table or query alone is one of SOURCE."""
        if location is None and not {"table", "query"} & input_options.keys():
            raise LazyNBError("Say which rows, with --input or --input-table.")
        if location == "-" == self.source:
            raise LazyNBError("Standard input can be SOURCE or --input, not both.")
        return self.readable(location or self.source)

    def readable(self, location: str) -> str:
        """The location as it is; or, for "-", a copy of standard input, which can be read twice."""
        if location != "-":
            return location
        if sys.stdin is None:
            raise LazyNBError("Standard input is closed. Give a file in place of -.")
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lazynb-"))
        path = Path(folder) / "stdin"
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        except OSError as error:
            raise LazyNBError(
                f"Cannot keep standard input in {folder}: {error.strerror}."
            ) from None
        return str(path)


def _holds(location: str, path: Path | RemotePath) -> bool:
    """Whether a file, folder or glob includes the file at `path`."""
    if is_remote(location):
        return unlisted(remote_path(location, {})).holds(path)
    is_local = location != "-" and "://" not in location
    return (
        is_local and isinstance(path, Path) and path.exists() and find_files(location).holds(path)
    )
