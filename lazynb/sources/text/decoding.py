"""Gives polars, which scans only plain UTF-8, a copy of any other text file."""

import codecs
import gzip
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

_SAMPLE_CHARACTERS = 16_384


def scratch_file(cleanup: ExitStack) -> Path:
    """A private path that is gone when the call ends."""
    folder = tempfile.TemporaryDirectory(prefix="lazynb-", ignore_cleanup_errors=True)
    return Path(cleanup.enter_context(folder)) / "copy"


def as_utf8(path: Path, encoding: str | None, cleanup: ExitStack) -> Path:
    """The file itself if it is UTF-8 whose lines end in line feeds; else a copy that is."""
    with path.open("rb") as file:
        is_zipped = file.read(2) == b"\x1f\x8b"
    opener: Callable[..., Any] = gzip.open if is_zipped else open
    codec = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    with opener(path, "rt", encoding=codec, newline="") as source:
        start = source.read(_SAMPLE_CHARACTERS)
    ends_lines_in_cr = "\r" in start.partition("\n")[0].rstrip("\r") and (
        start.count("\r") > 2 * start.count("\n")
    )
    if codec == "utf-8" and not (is_zipped or ends_lines_in_cr):
        return path
    decoded = scratch_file(cleanup)
    source = opener(path, "rt", encoding=codec, newline=None if ends_lines_in_cr else "")
    with source, decoded.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target, 1 << 20)
    return decoded
