"""Turns a statement into a dbt model: a Jinja template that names its tables by `ref()`."""

import re

from lazynb.engines.sql.table import SqlTable
from lazynb.errors import LazyNBError

# Jinja's tags all start with a brace, and it would turn a carriage return into a line feed.
_SPECIAL = re.compile(r"[{\r]")
_MARK = "\0"  # which no name holds, and no literal


class References:
    """Marks the places of the tables' names, and fills them once the rest has been escaped."""

    def __init__(self, is_dbt: bool) -> None:
        self._is_dbt = is_dbt
        self._models: list[str] = []

    def source(self, table: SqlTable, source: str) -> str:
        """A FROM item that reads the table, with a mark in place of its name."""
        if not self._is_dbt:
            return source
        q = table.session.dialect.quote
        part = f"{q}((?:[^{q}]|{q}{q})+){q}"
        if (name := re.match(rf"(?:{part}\.)*{part}", table.name)) is None:
            raise LazyNBError(
                "sql(dbt=True) names the training table by ref(), which a query has no name for. "
                "Make the query a dbt model of its own, and give that as table."
            )
        mark = f"{_MARK}{len(self._models)}{_MARK}"
        self._models.append(name[2].replace(q * 2, q))
        # Under `where`, the name is in a subquery, whose layout indents it.
        place = rf"(^|\n *FROM ){re.escape(name[0])}"
        return re.sub(place, lambda found: found[1] + mark, source, count=1)

    def finished(self, sql: str) -> str:
        """The statement, as a template if it is for dbt."""
        if not self._is_dbt:
            return sql
        sql = _SPECIAL.sub(lambda found: f"{{{{ {found[0]!a} }}}}", sql)
        for at, model in enumerate(self._models):
            sql = sql.replace(f"{_MARK}{at}{_MARK}", f"{{{{ ref({model!a}) }}}}")
        return sql
