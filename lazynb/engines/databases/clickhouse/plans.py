"""What a statement would read, as ClickHouse's plan for it shows."""

import json
from collections.abc import Iterator
from typing import Any

from lazynb.engines.databases.clickhouse import CLICKHOUSE
from lazynb.engines.databases.clickhouse.link import Link

_MERGE_TREE = "ReadFromMergeTree"
_UNCHANGING = ("ReadNothing", "ReadFromSystemOne", "ReadFromSystemNumbers")


class Plan:
    """The steps that read tables for a FROM item."""

    def __init__(self, link: Link, source: str) -> None:
        self._link, self._source = link, source
        sql = f"EXPLAIN json = 1, actions = 1 SELECT * FROM {source}"
        [explained] = json.loads(link.text(sql, "TabSeparatedRaw"))
        self._reads = list(_leaves(explained["Plan"]))

    @property
    def has_snapshots(self) -> bool:
        """Whether all the parts of one statement can be shown the same rows."""
        return all(step["Node Type"] in (_MERGE_TREE, *_UNCHANGING) for step in self._reads)

    def lacking_final(self) -> str | None:
        """A table that may give rows that have been replaced, but not yet merged away."""
        local = [step for step in self._reads if step["Node Type"] == _MERGE_TREE]
        is_remote = any("Remote" in step["Node Type"] for step in self._reads)
        if is_remote and not local and "FINAL" not in self._source.upper():
            return "a table on another server"
        if not (names := sorted({step["Description"] for step in local if not step.get("FINAL")})):
            return None
        plain = self._link.rows(
            "SELECT concat(database, '.', name) AS full_name FROM system.tables "
            f"WHERE full_name IN ({', '.join(map(CLICKHOUSE.literal, names))}) "
            "AND engine IN ('MergeTree', 'ReplicatedMergeTree', 'SharedMergeTree')"
        )
        return next((name for name in names if [name] not in plain), None)


def _leaves(step: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not step.get("Plans"):
        yield step
    for child in step.get("Plans", ()):
        yield from _leaves(child)
