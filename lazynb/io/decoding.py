"""Gives polars, which scans only plain UTF-8, a copy of any other text file."""

import codecs
import gzip
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any


def scratch_file(cleanup: ExitStack) -> Path:
    """A private path that is gone when the call ends."""
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lazynb-"))) / "copy"


def as_utf8(path: Path, encoding: str | None, file_format: str, cleanup: ExitStack) -> Path:
    """The file itself if polars can scan it; else a decoded copy."""
    with path.open("rb") as file:
        start = file.read(65_536)
    codec = codecs.lookup(encoding or "utf-8").name
    is_zipped, is_utf8 = start.startswith(b"\x1f\x8b"), codec.startswith("utf-8")
    is_marked_json = file_format == "jsonl" and start.startswith(codecs.BOM_UTF8)
    ends_lines_in_cr = not is_zipped and b"\r" in start.split(b"\n", 1)[0].rstrip(b"\r\0")
    if is_utf8 and not (is_zipped or is_marked_json or ends_lines_in_cr):
        return path
    opener: Callable[..., Any] = gzip.open if is_zipped else open
    decoded, newline = scratch_file(cleanup), None if ends_lines_in_cr else ""
    source = opener(path, "rt", encoding="utf-8-sig" if is_utf8 else codec, newline=newline)
    with source, decoded.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target, 1 << 20)
    return decoded
