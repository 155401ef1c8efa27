"""Runs statements on a clickhouse-connect client, with settings that last for each alone."""

import json
import math
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import IO, Any

import clickhouse_connect
import polars as pl
from clickhouse_connect.driver.exceptions import DatabaseError, Error
from urllib3.exceptions import ProtocolError

from lazynb.engines.sql.cancelling import cancellable
from lazynb.engines.sql.results import ROWS_AT_ONCE
from lazynb.errors import LazyNBError

# With other values, an answer could be old, approximate or cut short without a word.
_NEEDED = {
    "use_query_cache": "0",
    "count_distinct_implementation": "uniqExact",
    "empty_result_for_aggregation_by_empty_set": "0",
    "skip_unavailable_shards": "0",
    **{
        f"{limit}_overflow_mode": "throw"
        for limit in ("read", "group_by", "sort", "result", "timeout", "set", "join", "distinct")
    },
}
FINAL, SHARED_SNAPSHOT = "final", "enable_shared_storage_snapshot_in_query"
_WANTED = {FINAL: "1", SHARED_SNAPSHOT: "1"}
_SIZES = ("max_query_size", "max_ast_elements", "max_expanded_ast_elements")
_LONG_STATEMENT = 50_000  # characters, below which none of those limits is reached by default
_ARROW_END = b"ARROW1"
_ERROR_BYTES = 16_384  # the most that the server appends to a result when it fails midway


class Link:
    """A client for the length of one call."""

    def __init__(self, client: Any) -> None:
        self.client = client
        # system.settings does not show these two. Even a read-only user may set them.
        self._settings = {"limit": "0", "offset": "0"}
        self._sizes: dict[str, int] = {}
        self._mark = f"/* lazynb {uuid.uuid4().hex} */"
        wanted = _NEEDED | _WANTED
        names = ", ".join(f"'{name}'" for name in [*wanted, *_SIZES])
        # In one row, which no limit on results can cut.
        listed = "groupArray([name, value, toString(readonly)])"
        [[found]] = self.rows(f"SELECT {listed} FROM system.settings WHERE name IN ({names})")
        values = {name: value for name, value, _ in found}
        free = {name for name, _, is_locked in found if is_locked == "0"}
        differing = [name for name, value in wanted.items() if values.get(name, value) != value]
        if locked := [name for name in differing if name in _NEEDED and name not in free]:
            raise LazyNBError(
                f"This ClickHouse user's setting {locked[0]} = {values[locked[0]]} could make an "
                f"answer wrong, and is locked. Have it set to {wanted[locked[0]]} in the user's "
                "profile, or have readonly set to 2."
            )
        self._settings |= {name: wanted[name] for name in differing if name in free}
        self._sizes = {name: int(values[name]) for name in _SIZES if name in free}
        longest = "max_query_size"
        self.longest_statement = math.inf if longest in free else int(values[longest]) or math.inf
        self.in_force = {n for n in _WANTED if n in self._settings or values.get(n) == "1"}

    def text(self, sql: str, result_format: str) -> str:
        """A small result in one of the server's text formats."""
        found: bytes = self._run(self.client.raw_query, sql, result_format, lambda result: result)
        return found.decode(errors="replace")

    def rows(self, sql: str) -> list[list[Any]]:
        """A small result as JSON values."""
        return [json.loads(row) for row in self.text(sql, "JSONCompactEachRow").split("\n") if row]

    def frames(self, sql: str, small: bool) -> Iterator[pl.DataFrame]:
        """A result through Arrow, in at least one batch."""
        sql = f"SELECT * FROM (\n{sql}\n)"  # so that the settings hold for all of a UNION
        if small:
            yield self._run(self.client.raw_query, sql, "Arrow", _whole)
            return
        # A session takes one statement at a time, and the server drops a reader that pauses.
        with tempfile.TemporaryFile(prefix="lazynb-") as file:
            self._run(self.client.raw_stream, sql, "Arrow", lambda result: _download(result, file))
            scan = pl.scan_ipc(file)
            empty = pl.DataFrame(schema=scan.collect_schema())
            batches = iter(scan.collect_batches(chunk_size=ROWS_AT_ONCE))
            yield next(batches, empty)
            yield from batches

    def _run[T](self, send: Callable[..., Any], sql: str, fmt: str, read: Callable[[Any], T]) -> T:
        sizes = {}  # which must be known before the statement is parsed
        # A table of a WITH clause counts once for each use.
        size = len(sql.encode()) * (sql.count("FROM lazynb_") or 1)
        if size > _LONG_STATEMENT:
            size *= 2
            sizes = {name: size for name, most in self._sizes.items() if 0 < most < size}
        settings = ", ".join(f"{name} = '{value}'" for name, value in self._settings.items())
        marked = f"{self._mark} {sql}\nSETTINGS {settings}"
        return cancellable(lambda: read(send(marked, settings=sizes, fmt=fmt)), self._cancel)

    def _cancel(self) -> None:
        kill = f"KILL QUERY WHERE startsWith(query, '{self._mark}') AND user = currentUser() ASYNC"
        with suppress(Error):
            if not self.client.uri.startswith("chdb:"):
                # The client's own session is busy.
                self.client.raw_query(kill, settings={"session_id": uuid.uuid4().hex})
                return
            other = clickhouse_connect.get_client(interface="chdb", path=self.client.path)
            with closing(other):
                other.raw_query(kill)


def _whole(result: bytes) -> pl.DataFrame:
    _check_end(result[-_ERROR_BYTES:])
    return pl.read_ipc(result)


def _download(result: Any, file: IO[bytes]) -> None:
    # After an error, the server drops the connection.
    with closing(result), suppress(ProtocolError):
        shutil.copyfileobj(result, file)
    file.seek(max(file.tell() - _ERROR_BYTES, 0))
    _check_end(file.read())
    file.seek(0)


def _check_end(end: bytes) -> None:
    """The status is sent first, so a later error shows only at the end of the Arrow file."""
    if not end.endswith(_ARROW_END):
        error = re.search(rb"Code: \d+\. DB::.*", end)
        raise DatabaseError(error[0].decode(errors="replace") if error else "the result broke off")
