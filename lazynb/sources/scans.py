"""Which files a polars LazyFrame reads."""

import glob
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from lazynb.base.paths import Files, path_repr, refuse_delta_parts
from lazynb.base.remote.bucket import Bucket, at_once
from lazynb.base.remote.files import scanned_objects, unlisted
from lazynb.base.remote.path import RemotePath, is_remote, remote_path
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
    except pl.exceptions.PolarsError, ImportError:
        rescanned(plan)  # fails too, and says what to do
        raise
    places = list(_places(serialized.getvalue().decode()))
    local = {place.removeprefix("file://"): scan["glob"] for place, scan in places}
    remote = {place: scan.get("cloud_options") for place, scan in places if is_remote(place)}
    return [
        *(_listed(place, globs) for place, globs in local.items() if "://" not in place),
        *_listed_remotely(remote),
    ]


def _places(plan: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each path in a plan's JSON, and the arguments of its scan."""
    # Only these parts are decoded, since the plan may also hold a large frame.
    decode = json.JSONDecoder().raw_decode
    for start in re.finditer(r'\{"Scan":\{"sources":\{"Paths":', plan):
        scan = decode(plan, start.start())[0]["Scan"]
        for source in scan["sources"]["Paths"]:
            yield source["inner"], scan["unified_scan_args"]
    for start in re.finditer(r'\{"SQL":\{"query":', plan):
        for quoted in _READ_IN_SQL.findall(decode(plan, start.end())[0]):
            yield quoted.replace("''", "'"), {"glob": True}


def _listed(location: str, globs: bool) -> Files:
    """Unlike `find_files`, this lists hidden files too, because polars reads them."""
    is_glob = globs and glob.escape(location) != location
    if not (is_glob or Path(location).is_dir()):
        return Files(location, [Path(location)], "")
    paths = sorted(filter(Path.is_file, paths_under(location, include_hidden=True)))
    refuse_delta_parts((path for path in paths if path.suffix == ".parquet"), location)
    _refuse_unfinished(paths, location)
    return Files(location, paths, "", Path())


def _listed_remotely(scans: dict[str, dict[str, Any] | None]) -> list[Files]:
    """A scan has its own keys. Where lazynb cannot use them, only its place is known."""
    buckets: dict[object, Bucket] = {}  # a scan may name thousands of files in one
    listable, others = [], []
    for location, cloud in scans.items():
        options = _s3_options(cloud) if location.startswith("s3") else None
        place = remote_path(location, options or {})
        bucket = buckets.setdefault((place.bucket.url, *(options or {}).items()), place.bucket)
        if options is not None and bucket.can_connect:
            listable.append(replace(place, bucket=bucket))
        else:
            others.append(unlisted(place))
    return [*at_once(_objects, listable), *others]


def _objects(place: RemotePath) -> Files:
    try:
        files = scanned_objects(place)
    except PermissionError:  # the keys may read, but not list
        return unlisted(place)
    _refuse_unfinished(files.objects, str(place))
    return files


def _s3_options(cloud: dict[str, Any] | None) -> dict[str, str] | None:
    """The `storage_options` that a scan was given; None if a function supplies its keys."""
    provider = cloud and cloud["credential_provider"]
    if provider and "AutoInit" not in provider:
        return None
    options = {}
    for name, value in ((cloud and cloud["config"]) or {}).get("Aws", []):
        words = name if isinstance(name, str) else next(iter(name.values()))
        options[re.sub("(?<=.)(?=[A-Z])", "_", words).lower()] = value
    if profile := provider and provider["AutoInit"]["aws"]["profile_name"]:
        options["profile"] = profile
    return options


def _refuse_unfinished(paths: Iterable[Path | RemotePath], location: str) -> None:
    unfinished = [path for path in paths if "_temporary" in path.parts]
    if unfinished and "_temporary" not in location:
        raise LazyNBError(
            f"The scan of {path_repr(location)} reads {path_repr(unfinished[0])}, which its "
            "writer has not committed. Give lazynb the path in place of the scan."
        )
