"""The flags that describe a model, which every command shares."""

import csv
import functools
import inspect
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lazynb.base.paths import find_files, path_repr
from lazynb.base.remote.files import unlisted
from lazynb.base.remote.path import RemotePath, is_remote, path_at, remote_path
from lazynb.errors import LazyNBError, escape_controls_by_line, short_repr

if TYPE_CHECKING:
    from lazynb.model import NaiveBayes
    from lazynb.predictor import Predictor
    from lazynb.snapshot import Snapshot

SNAPSHOT_SUFFIX = ".lnb"
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_SOURCE = Argument(
    metavar="SOURCE",
    help="A file, folder, glob, database file, database or s3:// URL, saved snapshot (.lnb), "
    "or - for standard input.",
)


@dataclass(frozen=True)
class _Flag:
    """A flag, and the library's option of the same name."""

    name: str
    metavar: str | None
    help: str
    type: Any = str
    parse: Callable[[Any], Any] = lambda value: value
    spellings: tuple[str, ...] = ()  # if not just the name

    def parameter(self, prefix: str = "") -> inspect.Parameter:
        name = prefix + self.name
        spellings = self.spellings or ["--" + name.replace("_", "-")]
        option = Option(*spellings, metavar=self.metavar, help=self.help, show_default=False)
        annotation: Any = Annotated[self.type, option]
        default = False if self.type is bool else None
        return inspect.Parameter(name, _KEYWORD, default=default, annotation=annotation)


@dataclass
class Model:
    """What the shared flags describe."""

    source: str
    target: str | None
    options: dict[str, Any]
    cleanup: ExitStack

    def lazy(self) -> "NaiveBayes":
        """The model over the table itself."""
        from lazynb.model import NaiveBayes

        if self.is_snapshot:
            raise LazyNBError("This command needs the table itself, not a snapshot of it.")
        if self.target is None:
            raise LazyNBError("Say which column to predict, with --target.")
        return NaiveBayes(self.readable(self.source), self.target, **self.options)

    def predictor(self) -> "Predictor":
        """The saved snapshot if the source is one, and else the lazy model."""
        return self.saved() if self.is_snapshot else self.lazy()

    def saved(self) -> "Snapshot":
        """The snapshot at the source."""
        from lazynb.snapshot import load

        kept = [name for name in self.options if name != "storage_options"]
        if given := [*kept, *(["target"] if self.target else [])]:
            flag = "--" + given[0].replace("_", "-")
            raise LazyNBError(f"A snapshot keeps the options it was taken with. Leave out {flag}.")
        return load(self.source, storage_options=self.options.get("storage_options"))

    def output(self, location: str, read: list[str]) -> Path | RemotePath:
        """Where to write, unless it is under any name a file at one of the locations in `read`."""
        path = path_at(location, self.options.get("storage_options"))
        if any(_holds(source, path) for source in read):
            raise LazyNBError(
                f"Writing {path_repr(path)} would replace a file that this command "
                "reads. Write somewhere else."
            )
        return path

    @property
    def is_snapshot(self) -> bool:
        """Whether the source is named as a saved snapshot."""
        name = remote_path(self.source, {}).name if is_remote(self.source) else self.source
        return name.lower().endswith(SNAPSHOT_SUFFIX)

    def rows(self, location: str | None, input_options: dict[str, Any]) -> str:
        """Where the rows of --input are. A table or query alone is one of SOURCE."""
        if location is None and not {"table", "query"} & input_options.keys():
            raise LazyNBError("Say which rows, with --input or --input-table.")
        if location == "-" == self.source:
            raise LazyNBError("Standard input can be SOURCE or --input, not both.")
        return self.readable(location or self.source)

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


def _holds(location: str, path: Path | RemotePath) -> bool:
    if is_remote(location):
        return unlisted(remote_path(location, {})).holds(path)
    is_local = location != "-" and "://" not in location
    return (
        is_local and isinstance(path, Path) and path.exists() and find_files(location).holds(path)
    )


def with_model(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared flags, as its first argument: a `Model`.

    A command that takes `**input_options` also gets the --input-* flags, as those.
    """
    _, *declared = inspect.signature(command).parameters.values()
    own = [p.replace(kind=_KEYWORD) for p in declared if p.kind != p.VAR_KEYWORD]
    input_flags = _INPUT_FLAGS if len(own) < len(declared) else ()

    @functools.wraps(command)
    def run(source: str, target: str | None, **given: Any) -> None:
        options = _take_options(given, _MODEL_FLAGS, "")
        input_options = _take_options(given, input_flags, "input_")
        if options.pop("verbose", False):
            log_to_stderr(logging.DEBUG)
        with ExitStack() as cleanup:
            command(Model(source, target, options, cleanup), **given, **input_options)

    parameters = [
        inspect.Parameter("source", _KEYWORD, annotation=Annotated[str, _SOURCE]),
        _TARGET.parameter(),
        *own,
        *(flag.parameter("input_") for flag in input_flags),
        *(flag.parameter() for flag in _MODEL_FLAGS),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _take_options(given: dict[str, Any], flags: Sequence[_Flag], prefix: str) -> dict[str, Any]:
    """Remove these flags from `given`, and return those that were used as the library's options."""
    options = {}
    for flag in flags:
        if (value := given.pop(prefix + flag.name)) is not None and value is not False:
            options[flag.name] = flag.parse(value)
    if options.pop("no_header", False):
        options.setdefault("header", False)
    if options.pop("no_interactions", False):
        options["interactions"] = False
    return options


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_controls_by_line(record.getMessage())


def log_to_stderr(level: int) -> None:
    """Show the library's log from this level up, unless it is shown already."""
    log, handler = logging.getLogger("lazynb"), logging.StreamHandler()
    if not log.handlers:
        handler.setFormatter(_EscapingFormatter())
        log.addHandler(handler)
        log.setLevel(level)


def _items(text: str) -> list[str]:
    """Split at commas, as in a CSV line, so that quotes protect a name that holds one."""
    return next(csv.reader([text]), None) or [""]


def _names(given: list[str]) -> list[str]:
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


def _threshold(text: str) -> dict[str, float]:
    given = _settings([text], "--threshold LABEL=P")
    return {label: _number(p, "--threshold") for label, p in given.items()}


def _kinds(given: list[str]) -> dict[str, str]:
    return _settings(given, "--kind COLUMN=KIND")


def _storage(given: list[str]) -> dict[str, str]:
    if not all("=" in setting for setting in given):  # it may be a key, so it is not shown
        raise LazyNBError("Write --storage-option KEY=VALUE.")
    return dict(setting.split("=", 1) for setting in given)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def _list_flag(name: str, help: str, *spellings: str) -> _Flag:
    return _Flag(name, "A,B", help, list[str], _names, spellings)


_TARGET = _Flag("target", "COLUMN", "The column to predict.", spellings=("--target", "-t"))
_KINDS = (
    "categorical, gaussian, binned, calendar, poisson, multinomial, bernoulli, complement. "
    "Repeatable."
)
_PRIORS = "smoothed (the default), empirical, uniform, or LABEL=P for each class."
_STORAGE = "For s3:// and other remote paths. Repeatable. Keep keys in the environment."
_MODEL_FLAGS = (
    _Flag("table", "NAME", "The table of a database, or a sheet."),
    _Flag("query", "SQL", "A SELECT, in place of a table."),
    _Flag("where", "SQL", "Learn only from rows that meet this."),
    _list_flag("features", "Use only these columns.", "--features", "--feature"),
    _list_flag("exclude", "Leave these columns out."),
    _Flag("kinds", "COLUMN=KIND", _KINDS, list[str], _kinds, ("--kind", "--kinds")),
    _Flag("alpha", "NUMBER", "Additive smoothing; 1 unless given.", float),
    _Flag("prior", "PRIOR", _PRIORS, list[str], _prior),
    _Flag("ddof", "0|1", "1 for the sample variance.", int),
    _Flag("cost", "ACTUAL,PREDICTED=COST", "Of a mistake, if not 1. Repeatable.", list[str], _cost),
    _Flag(
        "threshold", "LABEL=P", "Predict LABEL once its probability reaches P.", parse=_threshold
    ),
    _Flag("weight", "COLUMN", "How many rows each row stands for."),
    _list_flag("by", "A separate model for each group."),
    _Flag("time", "COLUMN", "The column that dates each row."),
    _Flag("half_life", "AGE", "Halve a row's weight at this age, as 30d."),
    _Flag("as_of", "TIME", "Leave out later rows; by default, now."),
    _Flag("calibrate", None, "Choose and weigh bins and interactions, for the best answer.", bool),
    _Flag("no_interactions", None, "Under --calibrate, keep every term to one column.", bool),
    _Flag("encoding", "NAME", "Of text files, as utf-16 or cp1252; else UTF-8."),
    _Flag("separator", "CHAR", "Between cells (or 'tab'); else sniffed.", parse=_separator),
    _Flag("decimal", ".|,", "The decimal mark; else sniffed."),
    _list_flag("header", "The columns' names, for a file that has no header."),
    _Flag("no_header", None, "The file has none; its columns are column_1 and so on.", bool),
    _list_flag("missing", "The cells that are missing, in place of NA, ? and so on."),
    _Flag("storage_options", "KEY=VALUE", _STORAGE, list[str], _storage, ("--storage-option",)),
    _Flag("verbose", None, "Log each statement or plan.", bool, spellings=("--verbose", "-v")),
)
_INPUT_HELP = {
    "table": "The rows' table, in --input or else in SOURCE.",
    "query": "A SELECT of the rows.",
    **{n: f"If not --{n}." for n in ("encoding", "separator", "decimal", "header", "missing")},
    "no_header": "The rows have none.",
}
_INPUT_FLAGS = [replace(f, help=_INPUT_HELP[f.name]) for f in _MODEL_FLAGS if f.name in _INPUT_HELP]
