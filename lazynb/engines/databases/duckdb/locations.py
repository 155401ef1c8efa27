"""Finds the paths that a DuckDB query reads, in its syntax tree and those of its views."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

_VIEWS = "SELECT sql FROM duckdb_views() WHERE NOT internal AND lower(view_name) = lower($1)"
_MACROS = (
    "SELECT macro_definition FROM duckdb_functions() "
    "WHERE function_type = 'table_macro' AND lower(function_name) = lower($1)"
)


def locations(connection: duckdb.DuckDBPyConnection, sql: str) -> list[str]:
    """Every text that the query may use as a path or a glob."""
    paths: list[str] = []
    for node, _ in nodes_behind(connection, sql):
        if node.get("type") == "BASE_TABLE":
            # FROM t.csv, without quotes, has two parts.
            spellings = {node["table_name"], ".".join(node["qualified_name"]["path"])}
            paths += [name for name in spellings if "." in name]
        elif node.get("type") == "TABLE_FUNCTION":
            name = node["function"]["function_name"]
            if _texts(connection, _MACROS, name) or re.search("^read_|_scan$", name, re.IGNORECASE):
                paths += _first_argument(connection, node["function"])
    [searched] = _texts(connection, "SELECT current_setting('file_search_path')")
    folders = filter(None, searched.split(","))
    return paths + [f"{folder}/{name}" for folder in folders for name in paths]


def nodes_behind(
    connection: duckdb.DuckDBPyConnection, sql: str
) -> Iterator[tuple[dict[str, Any], bool]]:
    """The nodes of a query and of the views and macros that it uses, and which are of those."""
    queries = [sql]
    for query in queries:  # which grows
        for node in _nodes(_tree(connection, query)):
            yield node, query != sql
            used = []
            if node.get("type") == "BASE_TABLE":
                used = [*map(_select_of, _texts(connection, _VIEWS, node["table_name"]))]
            elif node.get("type") == "TABLE_FUNCTION":
                used = _texts(connection, _MACROS, node["function"]["function_name"])
            queries += [text for text in used if text not in queries]


def _texts(connection: duckdb.DuckDBPyConnection, sql: str, *values: str) -> list[str]:
    return [text for (text,) in connection.sql(sql, params=[*values] or None).fetchall()]


def _select_of(view: str) -> str:
    """What follows the AS of a CREATE VIEW."""
    text = view.encode()  # tokens are placed by bytes
    starts = (at for at, kind in duckdb.tokenize(view) if kind == duckdb.token_type.keyword)
    return next((text[at + 3 :].decode() for at in starts if text[at : at + 3] == b"AS "), "")


def _tree(connection: duckdb.DuckDBPyConnection, sql: str) -> Any:
    return json.loads(*_texts(connection, "SELECT json_serialize_sql(CAST($1 AS VARCHAR))", sql))


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _first_argument(connection: duckdb.DuckDBPyConnection, function: dict[str, Any]) -> list[str]:
    """Its texts. DuckDB works them out, since it may be a list, a variable or an expression."""
    arguments = [argument["expression"] for argument in function["arguments"][:1]]
    if not arguments or arguments[0]["class"] == "SUBQUERY":
        return []
    tree = _tree(connection, "SELECT 1")
    tree["statements"][0]["node"]["select_list"] = arguments
    [sql] = _texts(connection, "SELECT json_deserialize_sql(CAST($1 AS JSON))", json.dumps(tree))
    try:
        [(value,)] = connection.sql(sql).fetchall()
    except duckdb.BinderException:  # a column, or a macro's parameter
        return []
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str) and text]
