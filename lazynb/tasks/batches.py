"""Reads rows that may not fit in memory, batch by batch, as a query of the model's columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from lazynb.base.notices import Notices
from lazynb.bayes.encoded import EncodedRows
from lazynb.engines.table import Table, TableChangedError
from lazynb.errors import LazyNBError
from lazynb.learning.encoding import encode_rows, match_columns
from lazynb.sources.opening import Source, open_table
from lazynb.sources.rows import Rows, header_only, of_batch
from lazynb.stats.layout import Layout


class RowBatches:
    """Rows in memory, as one batch; or stored rows, read anew by each iteration.

    Stored rows are also opened once at the start, for their names. `inspect` is given that table,
    and may raise to refuse it.
    """

    def __init__(
        self,
        rows: Rows | Source,
        layout: Layout,
        inspect: Callable[[Table], None] = lambda table: None,
    ) -> None:
        self.rows, self.layout, self.notices = rows, layout, Notices()
        if isinstance(rows, Rows):
            self.header = rows
        else:
            with open_table(rows, layout.names) as table:
                inspect(table)
                table.warnings.clear()  # they come again when the rows are read
                self.header = header_only(table.names)
        self.matched = match_columns(self.header, layout, self.notices)

    @contextmanager
    def _opened(self, source: Source) -> Iterator[Table]:
        with no_second_try(), open_table(source, self.layout.names) as table:
            if table.names != self.header.names:
                raise TableChangedError(f"The columns of {source} changed. Try again.")
            yield table

    def __iter__(self) -> Iterator[Rows]:
        if isinstance(self.rows, Rows):
            yield self.rows
            return
        with self._opened(self.rows) as table:
            yield from (of_batch(batch, table) for batch in table.rows())

    def for_output(self, file_format: str | None) -> Iterator[tuple[Rows, pl.DataFrame]]:
        """Each batch, with what an output in this format gets of it."""
        if isinstance(self.rows, Rows):
            yield self.rows, self.rows.frame()
            return
        # The rows are closed before the output takes its place, which may be theirs.
        with self._opened(self.rows) as table:
            yield from checked_rows(table, file_format)

    def encoded(self, rows: Rows) -> EncodedRows:
        """A batch in the form that a scorer of `layout` takes."""
        return encode_rows(rows, self.matched, self.layout, self.notices)


@contextmanager
def no_second_try() -> Iterator[None]:
    """Within it, a table that changes fails the call, which may have written rows already."""
    try:
        yield
    except TableChangedError as error:
        raise LazyNBError(str(error)) from None


def checked_rows(table: Table, file_format: str | None) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Each batch of a table and what an output gets of it, and then a check that none changed."""
    for batch, passed_on in table.rows_for(file_format):
        yield of_batch(batch, table), passed_on
    table.check_unchanged()
