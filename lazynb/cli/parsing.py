"""Turns the text of an argument or a flag into the value that the library takes."""

import csv
from typing import Any

from lazynb.errors import LazyNBError, short_repr


def folds(text: str) -> int | str:
    """A number of folds, or else "loo" or a column's name."""
    return int(text) if text.removeprefix("-").isdecimal() else text


def row(pairs: list[str] | None) -> dict[str, str | None]:
    """One row from NAME=VALUE pairs. An empty value is null."""
    values: dict[str, str | None] = {}
    for pair in pairs or []:
        name, is_pair, value = pair.partition("=")
        if not is_pair:
            raise LazyNBError(
                f"Write each value as NAME=VALUE, not {short_repr(pair)}. If SOURCE is a "
                "glob, put it in quotes."
            )
        if name in values:
            raise LazyNBError(f"{short_repr(name)} is given twice.")
        values[name] = value or None
    return values


def _items(text: str) -> list[str]:
    """Split at commas, as in a CSV line, so that quotes protect a name that holds one."""
    return next(csv.reader([text]), None) or [""]


def names(given: list[str]) -> list[str]:
    """From a flag that may be repeated, each time with a list such as A,B."""
    return [name for text in given for name in _items(text)]


def _settings(given: list[str], form: str) -> dict[str, str]:
    """NAME=VALUE pairs, given one to a flag or with commas between them. `form` is for errors."""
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


def prior(given: list[str]) -> Any:
    """A prior's name, or LABEL=P for each class."""
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    return {k: _number(p, "--prior") for k, p in _settings(given, "--prior LABEL=P").items()}


def cost(given: list[str]) -> dict[tuple[str, ...], float]:
    """From ACTUAL,PREDICTED=COST."""
    costs = {}
    for text in given:
        pair, _, amount = text.rpartition("=")
        if len(labels := _items(pair)) != 2:
            raise LazyNBError(f"Write --cost ACTUAL,PREDICTED=COST, not {short_repr(text)}.")
        costs[tuple(labels)] = _number(amount, "--cost")
    return costs


def threshold(text: str) -> dict[str, float]:
    """From LABEL=P."""
    given = _settings([text], "--threshold LABEL=P")
    return {label: _number(p, "--threshold") for label, p in given.items()}


def kinds(given: list[str]) -> dict[str, str]:
    """From COLUMN=KIND."""
    return _settings(given, "--kind COLUMN=KIND")


def storage_options(given: list[str]) -> dict[str, str]:
    """From KEY=VALUE."""
    if not all("=" in setting for setting in given):  # it may be a key, so it is not shown
        raise LazyNBError("Write --storage-option KEY=VALUE.")
    return dict(setting.split("=", 1) for setting in given)


def separator(text: str) -> str:
    """A tab is hard to type, so it may be given by name."""
    return "\t" if text in ("tab", "\\t") else text
