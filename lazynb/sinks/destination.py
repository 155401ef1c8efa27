"""A table of a database that a result is written to, all or nothing."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl

from lazynb.engines.databases.opening import open_writer, writing_module
from lazynb.engines.databases.writer import Fitted, Found, Slot, Writer, parts_of
from lazynb.engines.polars.spool import Spool
from lazynb.engines.sql.results import ROWS_AT_ONCE
from lazynb.engines.sql.session import ConnectionLostError
from lazynb.engines.table import Table
from lazynb.errors import LazyNBError, short_repr
from lazynb.sinks.fitting import fitted, matched, plain_type
from lazynb.sinks.values import refuse_objects

MODES = ("create", "append", "replace")


class Destination:
    """Making one looks the table up, so that a call can be refused before its work."""

    format = None  # rows come to it with their types, not as a file spells them

    def __init__(self, database: Any, name: str, mode: str) -> None:
        self._database, self._name, self._mode = database, name, mode
        self._title = short_repr(name, 200)
        self._declared: dict[str, str] = {}
        with ExitStack() as cleanup:
            writer = open_writer(database, cleanup)
            self._writer_module = type(writer).__module__
            self._found = _find(writer, name)
            spelled = writer.dialect.table_names(name)[0]
            if not (self._found or len(parts_of(spelled)) < 2 or writer.has_schema(spelled)):
                schema = short_repr(".".join(parts_of(spelled)[:-1]))
                raise LazyNBError(
                    f"The database has no schema {schema}. Create it, or put the table's name in "
                    "quotes if the dot is part of it."
                )
            writer.check_ready(self._found)
            # Where case tells tables apart, a user who writes TRAIN may still mean train.
            meant = self._found or _find(writer, name.lower())
        self._changed: frozenset[Hashable] = meant.identities if meant else frozenset()

    def refuse_changing(self, table: Table, role: str) -> None:
        """Raise if writing here would change a table that the call reads."""
        writing = self._writing_module(table)
        if writing and self._changed and not self._changed.isdisjoint(writing.tables_read(table)):
            raise LazyNBError(f"Writing {self._title} would change {role}. Write to another table.")

    def keep_types(self, table: Table) -> None:
        """Give the columns of this table their own types, if it is in such a database."""
        if writing := self._writing_module(table):
            self._declared = writing.declared_types(table)

    def _writing_module(self, table: Table) -> Any:
        module = writing_module(table)
        return module if module and module.__name__ == self._writer_module else None

    def refuse_existing(self) -> None:
        """Raise if the table is there, and cannot be written in this mode."""
        if (found := self._found) is None:
            return
        if self._mode == "create" and not found.obstacle:
            raise LazyNBError(
                f"The table {self._title} exists already. Name another, or give mode (--mode) as "
                "'append' or 'replace'."
            )
        if obstacle := found.obstacle or (self._mode == "replace" and found.obstacle_to_replacing):
            raise LazyNBError(f"Cannot write {self._title}: {obstacle}.")

    def write(self, batches: Iterable[pl.DataFrame]) -> None:
        """Write at least one batch, once all have been read: they may come by its connection."""
        spool = batches if isinstance(batches, Spool) else Spool(map(self._checked, batches))
        schema = self._checked(next(iter(spool))).schema
        is_sent = is_written = False

        def rows(slots: Sequence[Slot]) -> Iterator[pl.DataFrame]:
            nonlocal is_sent
            places = matched(schema.names(), slots, self._title)
            for batch in spool:
                for start in range(0, max(len(batch), 1), ROWS_AT_ONCE):
                    yield fitted(batch.slice(start, ROWS_AT_ONCE), places, self._declared)
            is_sent = True

        try:
            with ExitStack() as cleanup:
                self._write(open_writer(self._database, cleanup), schema, rows)
                is_written = True
        except ConnectionLostError as error:
            if is_written:  # only the tidying up failed, and a second try would add the rows again
                return
            if not is_sent:
                raise
            raise LazyNBError(
                f"{error} All the rows had been sent, so {self._title} may have been written, "
                "whole. Look before you try again."
            ) from None

    def _write(self, writer: Writer, schema: pl.Schema, rows: Fitted) -> None:
        self._found = found = _find(writer, self._name)
        self.refuse_existing()
        writer.check_ready(found)
        if found is not None:
            writer.fill(found, rows, replaces=self._mode == "replace")
        else:
            name = writer.dialect.table_names(self._name)[0]
            writer.create(name, self._types(writer, schema), rows)

    def _checked(self, batch: pl.DataFrame) -> pl.DataFrame:
        refuse_objects(batch, "table")
        if self._found is not None:
            matched(batch.columns, self._found.slots, self._title)
        return batch

    def _types(self, writer: Writer, schema: pl.Schema) -> dict[str, str]:
        types = {}
        for name, dtype in schema.items():
            if (spelled := self._declared.get(name) or writer.type_of(plain_type(dtype))) is None:
                raise LazyNBError(
                    f"{writer.dialect.name} has no type for the column {short_repr(name)}, which "
                    f"is {short_repr(dtype)}. Convert it to text, or leave it out."
                )
            types[name] = spelled
        return types


def _find(writer: Writer, name: str) -> Found | None:
    return next(filter(None, map(writer.find, writer.dialect.table_names(name))), None)
