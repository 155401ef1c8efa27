"""Which local files a polars LazyFrame reads."""

import glob
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from lazynb.base.paths import Files, path_repr, refuse_delta_parts
from lazynb.engines.files import paths_under
from lazynb.engines.polars.table import rescanned
from lazynb.errors import LazyNBError

_READ_IN_SQL = re.compile(r"\bread_\w+\s*\(\s*'((?:[^']|'')*)'", re.IGNORECASE)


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
    places = _places(serialized.getvalue().decode())
    local = {place.removeprefix("file://"): globs for place, globs in places}
    return [_listed(place, globs) for place, globs in local.items() if "://" not in place]


def _places(plan: str) -> Iterator[tuple[str, bool]]:
    """Each path in a plan's JSON, and whether it may be a glob."""
    # Only these parts are decoded, since the plan may also hold a large frame.
    decode = json.JSONDecoder().raw_decode
    for start in re.finditer(r'\{"Scan":\{"sources":\{"Paths":', plan):
        scan = decode(plan, start.start())[0]["Scan"]
        for source in scan["sources"]["Paths"]:
            yield source["inner"], scan["unified_scan_args"]["glob"]
    for start in re.finditer(r'\{"SQL":\{"query":', plan):
        for quoted in _READ_IN_SQL.findall(decode(plan, start.end())[0]):
            yield quoted.replace("''", "'"), True


def _listed(location: str, globs: bool) -> Files:
    """Unlike `find_files`, this lists hidden files too, because polars reads them."""
    is_glob = globs and glob.escape(location) != location
    if not (is_glob or Path(location).is_dir()):
        return Files(location, [Path(location)], "")
    paths = sorted(filter(Path.is_file, paths_under(location, include_hidden=True)))
    refuse_delta_parts((path for path in paths if path.suffix == ".parquet"), location)
    unfinished = [path for path in paths if "_temporary" in path.parts]
    if unfinished and "_temporary" not in location:
        raise LazyNBError(
            f"The scan of {path_repr(location)} reads {path_repr(unfinished[0])}, which its "
            "writer has not committed. Give lazynb the path in place of the scan."
        )
    return Files(location, paths, "", Path())
