"""The flags that describe a model, which every command shares."""

import functools
import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Argument, Option

from lazynb.cli import parsing
from lazynb.cli.model import Model
from lazynb.cli.printing import log_to_stderr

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


def _list_flag(name: str, help: str, *spellings: str) -> _Flag:
    return _Flag(name, "A,B", help, list[str], parsing.names, spellings)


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
    _Flag("kinds", "COLUMN=KIND", _KINDS, list[str], parsing.kinds, ("--kind", "--kinds")),
    _Flag("alpha", "NUMBER", "Additive smoothing; 1 unless given.", float),
    _Flag("prior", "PRIOR", _PRIORS, list[str], parsing.prior),
    _Flag("ddof", "0|1", "1 for the sample variance.", int),
    _Flag(
        "cost",
        "ACTUAL,PREDICTED=COST",
        "Of a mistake, if not 1. Repeatable.",
        list[str],
        parsing.cost,
    ),
    _Flag(
        "threshold",
        "LABEL=P",
        "Predict LABEL once its probability reaches P.",
        parse=parsing.threshold,
    ),
    _Flag("weight", "COLUMN", "How many rows each row stands for."),
    _list_flag("by", "A separate model for each group."),
    _Flag("time", "COLUMN", "The column that dates each row."),
    _Flag("half_life", "AGE", "Halve a row's weight at this age, as 30d."),
    _Flag("as_of", "TIME", "Leave out later rows; by default, now."),
    _Flag("calibrate", None, "Choose and weigh bins and interactions, for the best answer.", bool),
    _Flag("no_interactions", None, "Under --calibrate, keep every term to one column.", bool),
    _Flag("encoding", "NAME", "Of text files, as utf-16 or cp1252; else UTF-8."),
    _Flag("separator", "CHAR", "Between cells (or 'tab'); else sniffed.", parse=parsing.separator),
    _Flag("decimal", ".|,", "The decimal mark; else sniffed."),
    _list_flag("header", "The columns' names, for a file that has no header."),
    _Flag("no_header", None, "The file has none; its columns are column_1 and so on.", bool),
    _list_flag("missing", "The cells that are missing, in place of NA, ? and so on."),
    _Flag(
        "storage_options",
        "KEY=VALUE",
        _STORAGE,
        list[str],
        parsing.storage_options,
        ("--storage-option",),
    ),
    _Flag("verbose", None, "Log each statement or plan.", bool, spellings=("--verbose", "-v")),
)
_INPUT_HELP = {
    "table": "The rows' table, in --input or else in SOURCE.",
    "query": "A SELECT of the rows.",
    **{n: f"If not --{n}." for n in ("encoding", "separator", "decimal", "header", "missing")},
    "no_header": "The rows have none.",
}
_INPUT_FLAGS = [replace(f, help=_INPUT_HELP[f.name]) for f in _MODEL_FLAGS if f.name in _INPUT_HELP]
