"""The model with each group's classes side by side in lists, in the order of their labels."""

from lazynb.base.sql_text import group_by, named, nested, select
from lazynb.tasks.view.lookups import VALUE
from lazynb.tasks.view.model import SqlModel

INDEX = "(SELECT entries FROM nb_index)"


def indexed(model: SqlModel, collect: str, collect_amounts: str, index: str) -> dict[str, str]:
    """`nb_groups` has each group's labels and parameters, and `nb_index` all the lookups' terms.

    The templates are like those of `dialect.Lists`.
    """
    keys, group_id = model.sql.keys, model.lookups.group_id
    items = {x: collect.format(f"m.{x}", "m.label") for x in ["label", *model.parameters]}
    groups = select([*keys, *named(group_id | items)], "nb_model AS m", tail=group_by(keys))
    if not model.lookups.all:
        return {"nb_groups": groups}
    items = {"entry": entry(model, *VALUE), "amounts": collect_amounts.format("amount", "label")}
    by_value = select(named(items), "nb_terms", tail=group_by([*group_id, *VALUE]))
    return {"nb_groups": groups, "nb_index": index.format(nested(by_value, "by_value"))}


def with_groups(model: SqlModel, rows: str) -> str:
    """A FROM item of the rows `r`, each with its group `g`."""
    return f"{nested(rows, 'r')}\nLEFT JOIN nb_groups AS g ON {model.sql.same_group('r', 'g')}"


def entry(model: SqlModel, term: str, code: str, spelling: str) -> str:
    """A value and its `group_id` as one text, which is null if a part is."""
    # Adding 0 turns -0 into 0.
    numbers = [f"{code} + 0", term, *model.lookups.group_id]
    parts = [spelling, *(f"CAST({x} AS {model.dialect.text})" for x in numbers)]
    return "(" + " || ' ' || ".join(parts) + ")"
