"""Two shapes of the part of a view that scores the rows.

Each takes the names of the new columns, and gives its tables, their hints, and the last SELECT.
"""

from typing import TypeAlias

from lazynb.base.sql_text import group_by, named, nested, order_by, select, window, with_tables
from lazynb.tasks.view.asked import AskedRows
from lazynb.tasks.view.choice import choice
from lazynb.tasks.view.lookups import VALUE
from lazynb.tasks.view.model import SqlModel

Shape: TypeAlias = tuple[dict[str, str], dict[str, str], str]


def all_at_once(model: SqlModel, asked: AskedRows, names: list[str]) -> Shape:
    """Numbers the rows, joins them with the model, and decides by windows over each number."""
    dialect, sql, keys = model.dialect, model.sql, model.sql.keys
    numbers, row_key = {"row_id": dialect.row_id}, "row_id"
    if dialect.repeats_named_tables and model.lookups.all:
        # Each use may meet the rows in another order. These numbers differ from one use to the
        # next only among rows that score alike.
        order, row_key = [*map(dialect.sort_key.format, asked.values)], "row_key"
        numbers[row_key] = f"row_number() {window([], order)}"
    tables = {"nb_rows": _rows(model, asked, numbers)}
    source, looked_up = f"nb_rows AS r\nLEFT JOIN nb_model AS m ON {sql.same_group('r', 'm')}", None
    if model.lookups.all:
        tables["nb_asked"] = model.lookups.asked("nb_rows", [row_key, *keys])
        on = sql.same_group("a", "t", [f"a.{part} = t.{part}" for part in VALUE])
        items = {row_key: f"a.{row_key}", "label": "t.label", "total": "sum(a.n * t.amount)"}
        joined, grouping = f"nb_asked AS a\nJOIN nb_terms AS t ON {on}", [f"a.{row_key}", "t.label"]
        tables["nb_sums"] = select(named(items), joined, tail=group_by(grouping))
        source += f"\nLEFT JOIN nb_sums AS s ON s.{row_key} = r.{row_key} AND s.label = m.label"
        looked_up = "s.total"
    items = {name: f"r.{name}" for name in ["row_id", *asked.own]}
    tables["nb_scores"] = select(named(items | _scored(model, looked_up)), source)
    steps, answers = choice(model, ["row_id"], len(names))
    output = _output(asked, answers, names)
    last = select(output, "nb_ranked AS r", ["r.place = 1"], order_by(["r.row_id"]))
    return tables | steps, {"nb_rows": dialect.materialized}, last


def row_by_row(model: SqlModel, asked: AskedRows, names: list[str]) -> Shape:
    """Scores each row in a lateral subquery, so that a filter on the view spares the other rows.

    A table of a WITH clause has no index. So each group's classes are arrays in one row, which a
    hash join finds, and all the terms are one jsonb object, whose keys are sorted.
    """
    sql, keys, by_label = model.sql, model.sql.keys, order_by(["label"])
    columns = ["label", *model.parameters]
    items = {column: f"array_agg({column} {by_label})" for column in columns}
    selected = [*keys, "row_number() OVER () AS group_id", *named(items)]
    tables = {"nb_groups": select(selected, "nb_model", tail=group_by(keys))}
    arrays, looked_up = [f"g.{column}" for column in columns], None
    if model.lookups.all:
        # Adding 0 turns -0 into 0.
        entry = "concat_ws(' ', g.group_id, term, code + 0, spelling)"
        source = f"nb_terms AS t\nJOIN nb_groups AS g ON {sql.same_group('t', 'g')}"
        items = {"entry": entry, "amounts": f"jsonb_agg(amount {order_by(['t.label'])})"}
        entries = select(named(items), source, tail=group_by(["g.group_id", *VALUE]))
        index = "jsonb_object_agg(entry, amounts) AS entries"
        tables["nb_index"] = select([index], nested(entries, "by_value"))
        values = nested(model.lookups.asked("(SELECT) AS this_row", []), "a")
        amounts = f"(SELECT entries FROM nb_index) -> {entry} AS amounts"
        # The offset keeps each value from being looked up again for every class.
        found = nested(select(["n", amounts], values, tail="OFFSET 0"), "found")
        total = f"sum(n * CAST(amounts -> CAST(place - 1 AS INTEGER) AS {model.dialect.double}))"
        source = f"{found},\n  unnest(g.label) WITH ORDINALITY AS classes (label, place)"
        sums = select([total], source, tail=f"GROUP BY place {order_by(['place'])}")
        arrays, columns, looked_up = (
            [*arrays, f"ARRAY{nested(sums)}"],
            [*columns, "total"],
            "m.total",
        )
    classes = f"unnest({', '.join(arrays)}) AS m ({', '.join(columns)})"
    steps, answers = choice(model, [], len(names))
    steps = {"nb_scores": select(named(_scored(model, looked_up)), classes), **steps}
    aliases = [f"a{at}" for at in range(len(answers))]
    best = select(
        named(dict(zip(aliases, answers, strict=True))), "nb_ranked AS r", ["r.place = 1"]
    )
    source = (
        f"{nested(_rows(model, asked, {}), 'r')}\n"
        f"LEFT JOIN nb_groups AS g ON {sql.same_group('r', 'g')}\n"
        f"LEFT JOIN LATERAL {nested(with_tables(steps, best), 'answer')} ON TRUE"
    )
    last = select(_output(asked, [f"answer.{alias}" for alias in aliases], names), source)
    return tables, dict.fromkeys(tables, model.dialect.materialized), last


def _rows(model: SqlModel, asked: AskedRows, numbers: dict[str, str]) -> str:
    sql = select(named(asked.own | asked.values), asked.source)
    further = numbers | model.derived
    return select(["*", *named(further)], nested(sql, "given")) if further else sql


def _scored(model: SqlModel, looked_up: str | None) -> dict[str, str]:
    """The class `m`, and its joint log-probability with the row `r`."""
    summed = ["m.log_prior", *(terms.term for terms in model.terms if terms.term)]
    summed += [f"coalesce({looked_up}, 0)"] if looked_up else []
    return {"label": "m.label", "joint": "\n  + ".join(summed)}


def _output(asked: AskedRows, answers: list[str], names: list[str]) -> list[str]:
    # Qualified, since the rows' own columns may have any of the statement's names.
    columns = zip(
        [*(f"r.{own}" for own in asked.own), *answers], [*asked.names, *names], strict=True
    )
    return [f"{sql} AS {asked.dialect.identifier(name)}" for sql, name in columns]
