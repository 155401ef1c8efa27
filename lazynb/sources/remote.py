"""Brings remote files to their readers: Parquet as scans, and the rest as local copies."""

from contextlib import ExitStack
from pathlib import Path

import polars as pl

from lazynb.base.paths import path_repr
from lazynb.base.remote.bucket import PART_BYTES, at_once
from lazynb.base.remote.files import RemoteFiles
from lazynb.base.remote.path import RemotePath
from lazynb.sources.parts import Part
from lazynb.sources.text.decoding import scratch_file


def scanned_parts(files: RemoteFiles) -> list[Part]:
    """Parquet files, of which polars fetches only the columns that are used."""
    options = files.place.bucket.settings.for_polars()

    def scanned(path: RemotePath) -> Part:
        plan = pl.scan_parquet(path.url, glob=False, hive_partitioning=False, **options)
        plan.collect_schema()  # fetches the footer, which the plan keeps
        return Part(plan, path_repr(path))

    return at_once(scanned, files.objects)


def downloaded(files: RemoteFiles, cleanup: ExitStack) -> dict[RemotePath, Path]:
    """A copy of each file, which is gone when the call ends."""
    folder = scratch_file(cleanup).parent
    # The readers of workbooks go by the extension.
    copies = {path: folder / f"{n}{path.suffix[:8]}" for n, path in enumerate(files.objects)}

    def download(path: RemotePath) -> None:
        with copies[path].open("wb") as file:
            file.writelines(path.bucket.pieces(path.key))

    small = {path for path, seen in files.objects.items() if seen and seen.size <= PART_BYTES}
    at_once(download, small)
    for path in copies.keys() - small:  # in this thread, where they can be interrupted
        download(path)
    return copies
