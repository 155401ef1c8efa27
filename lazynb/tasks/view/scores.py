"""The shapes of a view in which each class of each row is a row, and windows compare them."""

from lazynb.base.sql_text import group_by, named, nested, order_by, select, window
from lazynb.tasks.view.asked import AskedRows
from lazynb.tasks.view.choice import Choice
from lazynb.tasks.view.index import INDEX, entry, indexed, with_groups
from lazynb.tasks.view.lookups import VALUE
from lazynb.tasks.view.model import SqlModel
from lazynb.tasks.view.shape import Shape, in_steps

# Its columns are those of the row `r` of the outer query.
_THIS_ROW = "(SELECT 1 AS one) AS this_row"


def all_at_once(model: SqlModel, asked: AskedRows, choice: Choice) -> Shape:
    """Numbers the rows and joins them with the model. No filter gets past the numbering."""
    dialect, sql, keys = model.dialect, model.sql, model.sql.keys
    numbers, looked_up = {"row_id": dialect.row_id}, None
    source = f"nb_rows AS r\nLEFT JOIN nb_model AS m ON {sql.same_group('r', 'm')}"
    if model.lookups.all:
        row = "row_id"
        if dialect.repeats_named_tables:
            # Each use may meet the rows in another order. These numbers differ from one use to the
            # next only among rows that score alike.
            order, row = [*map(dialect.sort_key.format, asked.values)], "row_key"
            numbers[row] = f"row_number() {window([], order)}"
        sums = _sums(model, model.lookups.asked("nb_rows", [row, *keys]), row)
        source += f"\nLEFT JOIN {sums} ON s.{row} = r.{row} AND s.label = m.label"
        looked_up = "s.total"
    items = [f"r.{name}" for name in ["row_id", *asked.own]] + _scored(model, looked_up)
    place = f"row_number() {window(['row_id'], _best_first(choice))} AS place"
    compared = _compared(select(items, source), choice, ["row_id"])
    ranked = select(["*", place], compared)
    best = select([*asked.own, *named(choice.answers)], nested(ranked, "ranked"), ["place = 1"])
    tables = {"nb_rows": asked.select(numbers | model.derived)}
    return Shape(tables, nested(best, "r"), [f"r.{name}" for name in choice.answers])


def by_lateral(model: SqlModel, asked: AskedRows, choice: Choice) -> Shape:
    """Scores each row in a subquery of its own, which runs only if the row passes any filter."""
    rows = asked.select(model.derived)
    if model.dialect.has_jsonb:
        tables, scores = _from_arrays(model)
        source = with_groups(model, rows)
    else:
        tables, scores, source = {}, _from_tables(model, "nb_model", []), nested(rows, "r")
    best = nested(_of_best(named(choice.answers), scores, choice), "answer")
    source += f"\nLEFT JOIN LATERAL {best} ON TRUE"
    return Shape(tables, source, [f"answer.{name}" for name in choice.answers], [*tables])


def by_scalar(model: SqlModel, asked: AskedRows, choice: Choice) -> Shape:
    """The same without LATERAL: the subquery gives JSON, and json_each() runs it once a row."""
    # JSON would round a label that is a float, so it holds the class's number.
    tables = {"nb_numbered": select(["*", "row_number() OVER () AS class_id"], "nb_model")}
    _, *chances = choice.answers.values()
    packed = ",\n    ".join([choice.if_best("class_id"), *chances])
    scores = _from_tables(model, "nb_numbered", ["class_id"])
    best = nested(_of_best([f"json_array(json_array(\n    {packed}\n  ))"], scores, choice))
    class_id, *chances = (
        f"json_extract(answer.value, '$[{at}]')" for at in range(len(choice.answers))
    )
    source = (
        f"{nested(asked.select(model.derived), 'r')}\nLEFT JOIN json_each({best}) AS answer\n"
        f"LEFT JOIN nb_numbered AS chosen ON chosen.class_id = {class_id}"
    )
    return Shape(tables, source, ["chosen.label", *chances], [*tables, "nb_terms"])


def _from_tables(model: SqlModel, classes: str, carried: list[str]) -> str:
    """One row's scores, where the database indexes the tables of a WITH clause as it needs."""
    source, looked_up = f"{classes} AS m", None
    if model.lookups.all:
        sums = _sums(model, model.lookups.asked(_THIS_ROW, []))
        source, looked_up = f"{source}\nLEFT JOIN {sums} ON s.label = m.label", "s.total"
    return select([*carried, *_scored(model, looked_up)], source, [model.sql.same_group("r", "m")])


def _from_arrays(model: SqlModel) -> tuple[dict[str, str], str]:
    """Where it does not: a hash join finds the group `g`, and all terms are one jsonb object."""
    collect = "_agg({0} ORDER BY {1} ASC)"
    index = "SELECT jsonb_object_agg(entry, amounts) AS entries\nFROM {0}"
    tables = indexed(model, f"array{collect}", f"jsonb{collect}", index)
    arrays, looked_up = {name: f"g.{name}" for name in ["label", *model.parameters]}, None
    if model.lookups.all:
        values = nested(model.lookups.asked(_THIS_ROW, []), "a")
        amounts = f"{INDEX} -> {entry(model, *VALUE)} AS amounts"
        # The offset keeps each value from being looked up again for every class.
        found = nested(select(["n", amounts], values, tail="OFFSET 0"), "found")
        total = f"sum(n * CAST(amounts -> CAST(place - 1 AS INTEGER) AS {model.dialect.double}))"
        source = f"{found},\n  unnest(g.label) WITH ORDINALITY AS classes (label, place)"
        sums = select([total], source, tail=f"GROUP BY place {order_by(['place'])}")
        arrays["total"], looked_up = f"ARRAY{nested(sums)}", "m.total"
    classes = f"unnest({', '.join(arrays.values())}) AS m ({', '.join(arrays)})"
    # This offset keeps each score from being computed again for every use.
    return tables, select(_scored(model, looked_up), classes, tail="OFFSET 0")


def _sums(model: SqlModel, values: str, row: str | None = None) -> str:
    """The FROM item `s`: each class's total for the values of each `row`, or of the row `r`."""
    on = model.sql.same_group("a" if row else "r", "t", [f"a.{x} = t.{x}" for x in VALUE])
    # For one row, an outer join keeps the planner from starting with the terms.
    join, keys = ("JOIN", [f"a.{row}", "t.label"]) if row else ("LEFT JOIN", ["t.label"])
    source = f"{nested(values, 'a')}\n{join} nb_terms AS t ON {on}"
    return nested(select([*keys, "sum(a.n * t.amount) AS total"], source, (), group_by(keys)), "s")


def _scored(model: SqlModel, looked_up: str | None) -> list[str]:
    return named({"label": "m.label", "joint": model.joint([looked_up] if looked_up else [])})


def _compared(scores: str, choice: Choice, row: list[str]) -> str:
    """A FROM item of the scores and the steps of the choice. `row` tells rows apart."""
    return in_steps(scores, choice.steps(lambda name, x: f"{name}({x}) {window(row)}"))


def _of_best(items: list[str], scores: str, choice: Choice) -> str:
    """A SELECT of these items, of the class that is chosen from one row's scores."""
    first = f"{order_by(_best_first(choice))}\nLIMIT 1"
    return select(items, _compared(scores, choice, []), tail=first)


def _best_first(choice: Choice) -> list[str]:
    return [f"CASE WHEN {choice.is_best} THEN 0 ELSE 1 END", "label"]
