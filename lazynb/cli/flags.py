"""The flags that describe a model, which every command shares."""

import functools
import inspect
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lazynb.errors import LazyNBError, escape_controls_by_line, short_repr

if TYPE_CHECKING:
    from lazynb.model import NaiveBayes
    from lazynb.predictor import Predictor
    from lazynb.snapshot import Snapshot

SNAPSHOT_SUFFIX = ".lnb"
Text = str | None
Texts = list[str] | None


def _flag(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def _shared(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A file, folder, glob, database file, postgresql:// URL, saved snapshot (.lnb), "
            "or - for standard input.",
        ),
    ],
    target: Annotated[
        Text, _flag("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ] = None,
    table: Annotated[
        Text, _flag(metavar="NAME", help="The table of a database, or a sheet.")
    ] = None,
    query: Annotated[Text, _flag(metavar="SQL", help="A SELECT, in place of a table.")] = None,
    where: Annotated[
        Text, _flag(metavar="SQL", help="Learn only from rows that meet this.")
    ] = None,
    features: Annotated[
        Texts, _flag("--features", "--feature", metavar="A,B", help="Use only these columns.")
    ] = None,
    exclude: Annotated[Texts, _flag(metavar="A,B", help="Leave these columns out.")] = None,
    kinds: Annotated[
        Texts,
        _flag(
            "--kind",
            "--kinds",
            metavar="COLUMN=KIND",
            help="categorical, gaussian, binned, poisson, multinomial, bernoulli or complement. "
            "Repeatable.",
        ),
    ] = None,
    alpha: Annotated[
        float | None, _flag(metavar="NUMBER", help="Additive smoothing; 1 unless given.")
    ] = None,
    prior: Annotated[
        Texts,
        _flag(
            metavar="PRIOR",
            help="smoothed (the default), empirical, uniform, or LABEL=P for each class.",
        ),
    ] = None,
    ddof: Annotated[int | None, _flag(metavar="0|1", help="1 for the sample variance.")] = None,
    cost: Annotated[
        Texts,
        _flag(metavar="ACTUAL,PREDICTED=COST", help="What a mistake costs, if not 1. Repeatable."),
    ] = None,
    weight: Annotated[
        Text, _flag(metavar="COLUMN", help="How many rows each row stands for.")
    ] = None,
    by: Annotated[Texts, _flag(metavar="A,B", help="A separate model for each group.")] = None,
    time: Annotated[Text, _flag(metavar="COLUMN", help="The column that dates each row.")] = None,
    half_life: Annotated[
        Text, _flag(metavar="AGE", help="Halve a row's weight at this age, as 30d.")
    ] = None,
    as_of: Annotated[
        Text, _flag(metavar="TIME", help="Leave out later rows; by default, now.")
    ] = None,
    calibrate: Annotated[
        bool,
        _flag("--calibrate", help="Bin numbers and weigh columns, for trustworthy probabilities."),
    ] = False,
    encoding: Annotated[
        Text, _flag(metavar="NAME", help="Of text files, as utf-16 or cp1252; else UTF-8.")
    ] = None,
    separator: Annotated[
        Text, _flag(metavar="CHAR", help="Between cells (or 'tab'); else sniffed.")
    ] = None,
    decimal: Annotated[Text, _flag(metavar=".|,", help="The decimal mark; else sniffed.")] = None,
    header: Annotated[
        Texts, _flag(metavar="A,B", help="The columns' names, for a file that has no header.")
    ] = None,
    no_header: Annotated[
        bool, _flag("--no-header", help="The file has none; its columns are column_1 and so on.")
    ] = False,
    missing: Annotated[
        Texts, _flag(metavar="A,B", help="The cells that are missing, in place of NA, ? and so on.")
    ] = None,
    verbose: Annotated[
        bool, _flag("--verbose", "-v", help="Log each statement or plan that runs.")
    ] = False,
) -> None:
    """Only its signature is used."""


@dataclass
class Model:
    """What the shared flags describe."""

    source: str
    target: str | None
    options: dict[str, Any]
    cleanup: ExitStack

    def lazy(self) -> "NaiveBayes":
        from lazynb.model import NaiveBayes

        if self.is_snapshot:
            raise LazyNBError("This command needs the table itself, not a snapshot of it.")
        if self.target is None:
            raise LazyNBError("Say which column to predict, with --target.")
        return NaiveBayes(self.readable(self.source), self.target, **self.options)

    def predictor(self) -> "Predictor":
        return self.saved() if self.is_snapshot else self.lazy()

    def saved(self) -> "Snapshot":
        from lazynb.snapshot import load

        if given := [*self.options, *(["target"] if self.target else [])]:
            flag = "--" + given[0].replace("_", "-")
            raise LazyNBError(f"A snapshot keeps the options it was taken with. Leave out {flag}.")
        return load(self.source)

    @property
    def is_snapshot(self) -> bool:
        return self.source.lower().endswith(SNAPSHOT_SUFFIX)

    def readable(self, location: str) -> str:
        """Standard input as a file, since a table is read more than once."""
        if location != "-":
            return location
        if sys.stdin is None:
            raise LazyNBError("Standard input is closed. Give a file in place of -.")
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lazynb-"))
        path = Path(folder) / "stdin"
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        except OSError as error:
            raise LazyNBError(
                f"Cannot keep standard input in {folder}: {error.strerror}."
            ) from None
        return str(path)


def refuse_replacing(path: Path | None, locations: list[str]) -> None:
    """Raise if `path` is, under any name, a file that is read at one of these locations."""
    from lazynb.base.paths import find_files

    for location in locations:
        is_local = location != "-" and "://" not in location
        if path is not None and path.exists() and is_local and find_files(location).holds(path):
            raise LazyNBError(
                f"Writing {short_repr(str(path), 200)} would replace a file that this command "
                "reads. Write somewhere else."
            )


def with_model(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared flags, as its first argument: a `Model`."""
    source, target, *shared = inspect.signature(_shared).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def run(source: str, target: str | None, **given: Any) -> None:
        flags = {parameter.name: given.pop(parameter.name) for parameter in shared}
        if flags.pop("verbose"):
            _log_statements()
        options = {
            name: value for name, value in flags.items() if value is not None and value is not False
        }
        options = {name: _PARSERS.get(name, lambda v: v)(value) for name, value in options.items()}
        if options.pop("no_header", False):
            options.setdefault("header", False)
        with ExitStack() as cleanup:
            command(Model(source, target, options, cleanup), **given)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (source, target, *own, *shared)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


class _Inert(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_controls_by_line(record.getMessage())


def _log_statements() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Inert())
    logging.getLogger("lazynb").addHandler(handler)
    logging.getLogger("lazynb").setLevel(logging.DEBUG)


def _items(text: str) -> list[str]:
    """Split at commas, as in a CSV line, so that quotes protect a name that holds one."""
    import csv

    return next(csv.reader([text]), None) or [""]


def split_names(given: list[str]) -> list[str]:
    return [name for text in given for name in _items(text)]


def _settings(given: list[str], form: str) -> dict[str, str]:
    pairs = []
    for text in given:
        several = _items(text)
        pairs += several if all("=" in item for item in several) else [text]
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise LazyNBError(f"Write {form}, not {short_repr(wrong[0])}.")
    return {name: value for name, _, value in (pair.rpartition("=") for pair in pairs)}


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise LazyNBError(f"{flag} needs a number after the =, not {short_repr(text)}.") from None


def _prior(given: list[str]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    return {k: _number(p, "--prior") for k, p in _settings(given, "--prior LABEL=P").items()}


def _cost(given: list[str]) -> dict[tuple[str, ...], float]:
    costs = {}
    for text in given:
        pair, _, amount = text.rpartition("=")
        if len(labels := _items(pair)) != 2:
            raise LazyNBError(f"Write --cost ACTUAL,PREDICTED=COST, not {short_repr(text)}.")
        costs[tuple(labels)] = _number(amount, "--cost")
    return costs


def separator_named(text: str | None) -> str | None:
    return "\t" if text in ("tab", "\\t") else text


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "features": split_names,
    "exclude": split_names,
    "by": split_names,
    "header": split_names,
    "missing": split_names,
    "kinds": lambda given: _settings(given, "--kind COLUMN=KIND"),
    "prior": _prior,
    "cost": _cost,
    "separator": separator_named,
}
