"""Reads the arguments that say where a result goes: to a file, or into a table."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.sinks.destination import MODES, Destination
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, database_of


def output_of(
    to: str | os.PathLike[str] | None,
    file_format: str | None,
    escape_formulas: bool,
    storage_options: Mapping[str, Any] | None,
    into: str | None,
    mode: str,
    sources: Iterable[object],
) -> Output | Destination | None:
    """A table goes into the first of the `sources` that is a database."""
    if mode not in MODES:
        raise LazyNBError(f"mode must be one of {comma_list(MODES)}, not {short_repr(mode)}.")
    if into is None:
        if mode != MODES[0]:
            raise LazyNBError("mode says how to write a table. Name one with into (--into).")
        return None if to is None else Output.at(to, file_format, escape_formulas, storage_options)
    if to is not None or file_format is not None:
        raise LazyNBError("into writes a table, and to and format are for a file. Give only one.")
    if not isinstance(into, str) or not into.strip():
        raise LazyNBError(f"into must be the name of a table, not {short_repr(into)}.")
    for source in sources:
        if isinstance(source, Source) and (database := database_of(source)) is not None:
            return Destination(database, into, mode)
    raise LazyNBError(
        "into writes a table of the rows' database, or else of the model's, and neither is in a "
        "database. To write a file, use to (--output)."
    )
