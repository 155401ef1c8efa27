"""The shape of a view in which a row stays one row, and holds its classes in lists."""

import re
from dataclasses import replace

from lazynb.base.sql_text import named, select
from lazynb.base.words import word_pattern
from lazynb.engines.sql.dialect import Lists
from lazynb.stats.features import Feature
from lazynb.tasks.view.asked import AskedRows
from lazynb.tasks.view.choice import Choice
from lazynb.tasks.view.index import INDEX, entry, indexed, with_groups
from lazynb.tasks.view.model import SqlModel
from lazynb.tasks.view.shape import Shape, in_steps


def in_lists(model: SqlModel, asked: AskedRows, choice: Choice, lists: Lists) -> Shape:
    """Joins each row with its group. All else is an expression, so any filter gets past it."""
    at, tables = lists.element.format, indexed(model, lists.collect, lists.collect, lists.index)
    held = {x: f"g.{x}" for x in ["label", *model.parameters, *model.lookups.group_id]}
    held["places"] = lists.places.format("g.label")
    source = with_groups(model, asked.select(model.derived))

    def of_classes(x: str) -> str:
        return lists.each.format("r.places", "k", x)

    def over(aggregate: str, x: str) -> str:
        return lists.aggregate.format(aggregate, of_classes(x))

    def of_class(place: str) -> Choice:
        return replace(choice, label=at("r.label", place), joint=at("r.joint", place))

    def total(found: str) -> str:
        amounts = lists.each.format(f"r.{found}", "amounts", at("amounts", "k"))
        return lists.aggregate.format("sum", amounts)

    entries, index = _entries(model, lists), "r.all_terms" if lists.index_is_joined else INDEX
    # The kinds' terms name the parameters of one class `m`, which are here the kth of each list.
    joint = re.sub(r"\bm\.(\w+)", at(r"r.\1", "k"), model.joint(map(total, entries)))
    steps = [
        {"all_terms": INDEX} if entries and lists.index_is_joined else {},
        {name: lists.find.format(x, index) for name, x in entries.items()},
        {"joint": of_classes(joint)},
        *of_class("k").steps(over),
        {"chosen": over("min", of_class("k").if_best("k"))},
        of_class("r.chosen").answers,
    ]
    source = in_steps(select(["r.*", *named(held)], source), steps)
    return Shape(tables, source, [f"r.{name}" for name in choice.answers])


def _entries(model: SqlModel, lists: Lists) -> dict[str, str]:
    """A row's values in lists: one for each text, and one for all the others."""
    plain, found = [], {}
    for term, lookup in model.lookups.all.items():
        value = entry(model, str(term), *model.lookups.value(term))
        if lookup.words_of is None:
            plain.append(f"\n    {value}")
        else:
            words = _words(model, lookup.words_of, lists)
            found[f"found{term}"] = lists.each.format(words, "word", value)
    return found | ({"found": lists.of.format(",".join(plain) + "\n  ")} if plain else {})


def _words(model: SqlModel, feature: Feature, lists: Lists) -> str:
    dialect, x = model.dialect, f"r.{model.sql.aliases[feature.name]}"
    if feature.column.family == "list":
        return lists.each.format(x, "token", dialect.exact_text.format("token"))
    tokens = dialect.words.format(f"coalesce({x}, '')", model.literal(word_pattern()))
    return lists.each.format(tokens, "token", dialect.lowered("token"))
