"""Which local files a polars LazyFrame reads."""

import glob
import io
import json
import re
from pathlib import Path

import polars as pl

from lazynb.engines.polars import rescanned
from lazynb.errors import LazyNBError, shown
from lazynb.paths import Files, refuse_delta_parts


def scanned_files(plan: pl.LazyFrame) -> list[Files]:
    """The files now at each path, folder or glob that the plan was given."""
    # The serialized plan alone keeps a glob as it was written. This is what
    # `serialize(format="json")` calls, without its deprecation warning.
    serialized = io.BytesIO()
    try:
        plan._ldf.serialize_json(serialized)
    except (pl.exceptions.PolarsError, ImportError):
        rescanned(plan)  # fails too, and says what to do
        raise
    text, found = serialized.getvalue().decode(), []
    # Only the scans are decoded, since the plan may also hold a large frame.
    for start in re.finditer(r'\{"Scan":\{"sources":\{"Paths":', text):
        scan = json.JSONDecoder().raw_decode(text, start.start())[0]["Scan"]
        for source in scan["sources"]["Paths"]:
            location = source["inner"].removeprefix("file://")
            if "://" not in location:
                found.append(_listed(location, scan["unified_scan_args"]["glob"]))
    return found


def _listed(location: str, globs: bool) -> Files:
    """Unlike `find_files`, this lists hidden files too, because polars reads them."""
    if Path(location).is_dir():
        pattern = f"{glob.escape(location)}/**"
    elif globs and glob.escape(location) != location:
        pattern = location
    else:
        return Files(location, [Path(location)], "")
    matches = glob.glob(pattern, recursive=True, include_hidden=True)  # noqa: PTH207
    paths = sorted(filter(Path.is_file, map(Path, matches)))
    refuse_delta_parts((path for path in paths if path.suffix == ".parquet"), location)
    unfinished = [path for path in paths if "_temporary" in path.parts]
    if unfinished and "_temporary" not in location:
        raise LazyNBError(
            f"The scan of {shown(location, 200)} reads {shown(str(unfinished[0]), 200)}, which its "
            "writer has not committed. Give lazynb the path in place of the scan."
        )
    return Files(location, paths, "", Path())
