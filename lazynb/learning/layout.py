"""Decides, from the table's columns as they are now, which are used and as what kind."""

import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from lazynb.base.columns import CATEGORY, NUMERIC, Column, Family, Names, name_key
from lazynb.base.options import Kind, Options
from lazynb.engines.table import Table, TypeHint
from lazynb.errors import LazyNBError, short_repr
from lazynb.stats.features import Feature, feature_of
from lazynb.stats.layout import IDENTIFIER, POOLED_KINDS, Layout

_ROW_NUMBER = re.compile(
    r"id|index|row_?(names?|id|num|number|nr)|row\.names|level_0|__index_level_\d+__"
    r"|unnamed: 0|\.\.\.1|编号|序号|"
)
# What DuckDB and Spark call the unnamed first column of an exported frame.
_UNNAMED_FIRST = re.compile(r"column0+|_c0")
_UNNAMED_SECOND = re.compile(r"column0*1|_c1")
_CODE = re.compile(
    r"(?i:(^|[\s_.-])(id|code|zip|zipcode|postcode))$|[a-z0-9](ID|Id|Code)$|^(?i:id)[_ ]"
)
_OWN_OUTPUT = frozenset({"prediction", "probability"})

_SCALARS: frozenset[Family] = NUMERIC | {"text", "boolean", "time"}
_MEASURES: frozenset[Family] = NUMERIC | {"boolean", "time"}
_COUNTS: frozenset[Family] = NUMERIC | {"boolean"}
_BAGS: frozenset[Family] = _COUNTS | {"text", "list"}
_ACCEPTS: dict[Kind, frozenset[Family]] = {
    "categorical": _SCALARS,
    "gaussian": _MEASURES,
    "binned": _MEASURES,
    "calendar": frozenset({"time"}),
    "poisson": _COUNTS,
    "multinomial": _BAGS,
    "bernoulli": _BAGS,
    "complement": _BAGS,
}
_ROLE_HINTS: dict[str, TypeHint] = {"weight": "none", "time": "time"}


def lay_out(
    table: Table, options: Options, asked: Collection[str] | None = None, fold: str | None = None
) -> Layout:
    """The layout of the table, or of the part that a query of the `asked` columns needs."""
    names = Names(table.names, table.naming_advice)
    roles = _roles(names, options, fold)
    kinds = {names.require(name, "in kinds"): kind for name, kind in options.kinds.items()}
    left_out = {name: f"the {role}" for name, role in roles.items()}
    for name in options.exclude:
        left_out.setdefault(names.require(name, "in exclude"), "excluded")
    candidates, named = table.names, set(kinds)
    if options.features is not None:
        candidates = list(dict.fromkeys(names.require(n, "in features") for n in options.features))
        named.update(candidates)
        for name in set(table.names).difference(candidates):
            left_out.setdefault(name, "not in features")
    for name in set(table.date_partitions) - named:
        left_out.setdefault(name, "a partition's date; name it in kinds to use it")
    candidates = [name for name in candidates if name not in left_out]
    if asked is not None and not options.learns_bins:
        candidates = [n for n in candidates if n in asked or kinds.get(n) in POOLED_KINDS]

    hints: dict[str, TypeHint] = {name: "label" for name in candidates if _has_code_name(name)}
    hints |= {name: "counts" for name, held in table.contents.items() if held == "prose"}
    hints |= {name: _ROLE_HINTS.get(role, "label") for name, role in roles.items()}
    for name, declared in kinds.items():
        if name not in roles or (declared, hints[name]) == ("categorical", "label"):
            hints[name] = _hint(declared)
    columns = table.columns([*roles, *candidates], hints)
    features = []
    table.undecided.clear()
    for name in candidates:
        kind, why = _kind(columns[name], kinds.get(name), name in named, table.names, options)
        if kind is None:
            left_out[name] = why
        elif kind == "calendar" and name not in kinds:
            features.append(feature_of(_leniently_dated(columns[name]), kind))
        elif name in kinds or kind != "categorical":
            features.append(feature_of(columns[name], kind))
        elif feature := _by_content(table, columns[name], name in named):
            features.append(feature)
        else:
            left_out[name] = IDENTIFIER
    for name, role in roles.items():
        _check_role(columns[name], role)
    of_role = {role: columns[name] for name, role in roles.items()}
    by = tuple(columns[name] for name, role in roles.items() if role == "group")
    target, others = _as_target(of_role["target"]), map(of_role.get, ("weight", "time", "fold"))
    return Layout(names, target, tuple(features), left_out, by, *others)


def _by_content(table: Table, column: Column, named: bool) -> Feature | None:
    """A column that its type makes categorical, as what it holds; None for an identifier."""
    content = table.contents.get(column.name)
    if content == "prose":
        return feature_of(column, "multinomial")
    if content == "identifiers" and not named:
        return None
    # Numbers with a stray cell are an error to report, not an identifier to drop.
    if content is None and column.family in NUMERIC | {"text"} and not column.problem:
        table.undecided[column.name] = column
    return feature_of(column, "categorical")


def _as_target(column: Column) -> Column:
    # Labels come back as they are spelled.
    return replace(column, ignores="") if column.ignores == "case" else column


def _leniently_dated(column: Column) -> Column:
    # SQLite's date columns may hold any text, which must not fail a model that did not name them.
    return replace(column, is_forced=True) if column.dtype == pl.String else column


def _hint(kind: Kind) -> TypeHint:
    if kind == "categorical":
        return "category"
    if kind == "calendar":
        return "time"
    return "counts" if "text" in _ACCEPTS[kind] else "number"


def _roles(names: Names, options: Options, fold: str | None) -> dict[str, str]:
    given: list[tuple[str, str | None]] = [("target", options.target)]
    given += [("group", name) for name in options.by]
    given += [("weight", options.weight), ("time", options.time), ("fold", fold)]
    roles: dict[str, str] = {}
    for role, name in given:
        if name is not None:
            column = names.require(name, f"the {role}")
            if roles.setdefault(column, role) != role:
                raise LazyNBError(
                    f"Column {short_repr(column)} cannot be both the {roles[column]} and the "
                    f"{role}."
                )
    return roles


def _check_role(column: Column, role: str) -> None:
    accepted, wanted = {
        "weight": (_COUNTS, "numbers"),
        "time": (NUMERIC | {"time"}, "dates, times or Unix seconds"),
    }.get(role, (_SCALARS, "text, numbers, booleans or dates"))
    if column.problem:
        raise LazyNBError(column.problem)
    if column.family not in accepted:
        raise LazyNBError(
            f"The {role} column {short_repr(column.name)} must hold {wanted}, but it is "
            f"{column.type}. Convert it in the source."
        )


def _kind(
    column: Column, kind: Kind | None, named: bool, names: list[str], options: Options
) -> tuple[Kind | None, str]:
    """The column's kind, or why it is left out."""
    if kind is None:
        if not named and (why := _why_left_out(column, names, options)):
            return None, why
        kind = "categorical"
        if column.family == "list":
            kind = "multinomial"
        elif options.calibrate and _is_dated(column):
            kind = "calendar"
        elif column.family in NUMERIC and not _is_code(column):
            kind = "binned" if options.calibrate else "gaussian"
    if column.family not in _ACCEPTS[kind]:
        raise LazyNBError(
            column.problem
            or f"Column {short_repr(column.name)} is {column.type}, which cannot be {kind}. "
            "Convert it in the source, or choose another kind."
        )
    return kind, ""


def _is_dated(column: Column) -> bool:
    """Whether it holds times that can be read, as a text file's 01/02/2024 cannot."""
    return column.family == "time" and not (column.is_from_text and column.dtype == pl.String)


def _is_code(column: Column) -> bool:
    return column.type == CATEGORY or _has_code_name(column.name)


def _has_code_name(name: str) -> bool:
    return _CODE.search(name.strip()) is not None


def _why_left_out(column: Column, names: list[str], options: Options) -> str:
    name = name_key(column.name)
    unnamed = _UNNAMED_FIRST.fullmatch(name) and not any(map(_UNNAMED_SECOND.fullmatch, names))
    if re.fullmatch(r"unnamed: [1-9]\d*", name):
        return "a column with no name; name it in kinds to use it"
    if column.name in _OWN_OUTPUT and _OWN_OUTPUT.issubset(names):
        return "lazynb's own earlier output; name it in kinds to use it"
    # A float called "index" is a measurement.
    if (unnamed or _ROW_NUMBER.fullmatch(name)) and (column.family != "float" or name != "index"):
        return "a row number; name it in kinds to use it"
    if _is_dated(column):
        advice = "a date or time; set calibrate, or give it the kind calendar, to use it"
        return "" if options.calibrate else advice
    return {
        "time": "a date or time in an unclear form; write it as 2024-01-31 to use it",
        "list": "a list; name it in kinds to count its items",
        "other": "no kind fits this type",
    }.get(column.family, "")
