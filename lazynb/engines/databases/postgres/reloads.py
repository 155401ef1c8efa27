"""Notices a snapshot that is older than the tables that it reads.

TRUNCATE, a rewriting ALTER and a swap of names do not keep old rows for old snapshots, and a
statement takes its snapshot before it waits for their lock. It would then find the table empty.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lazynb.engines.table import TableChangedError
from lazynb.errors import LazyNBError

# pg_class shows each table that is being read as of the snapshot; the functions show it as of now.
# Parents come before their partitions, as in a writer's locks, so that there is no deadlock.
LOCKED_TABLES = """\
SELECT now.identity, now.type = 'view', c.oid IS NULL OR quote_ident(c.relname) <> now.name
  OR c.relfilenode <> coalesce(pg_relation_filenode(l.relation), 0)
FROM pg_locks AS l
CROSS JOIN pg_identify_object(CAST('pg_class' AS regclass), l.relation, 0) AS now
LEFT JOIN pg_class AS c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND l.mode = 'AccessShareLock' AND l.relation >= 16384
  AND now.type IN ('table', 'view', 'materialized view')
ORDER BY now.type <> 'view', pg_partition_root(l.relation) <> l.relation, l.relation"""


@dataclass
class OutdatedError(Exception):
    """A table was replaced after the transaction's snapshot was taken."""

    replaced: str
    locked: list[str]  # every table and view that was being read, as SQL names them


@contextmanager
def explained(is_borrowed_transaction: bool) -> Iterator[None]:
    """Starts an outdated call again, unless its snapshot is the caller's."""
    try:
        yield
    except OutdatedError as error:
        if is_borrowed_transaction:
            raise LazyNBError(
                f"The table {error.replaced} was reloaded or rewritten after the connection's "
                "open transaction began, which cannot see its rows. Commit or roll back first."
            ) from None
        raise TableChangedError(
            f"The table {error.replaced} is being reloaded. Try again when its writer is done."
        ) from None
