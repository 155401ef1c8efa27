"""The SQL that splits a text or list column into words and counts them."""

from lazynb.base.columns import Column
from lazynb.base.sql_text import group_by, nested, select
from lazynb.base.words import word_pattern
from lazynb.engines.sql.dialect import Dialect, Parameters
from lazynb.engines.sql.rows import TrainingRows, one_of
from lazynb.engines.sql.statement import Part
from lazynb.stats.request import FeatureSpec
from lazynb.stats.statistics import EMPTY_SHARE


def word_parts(rows: TrainingRows, alias: str, spec: FeatureSpec, bind: Parameters) -> list[Part]:
    """Adds a table of (stratum, word, n) to `rows.shared`, and reads the answer off it."""
    request, table = rows.request, f"lazynb_words_{alias}"
    rows.shared[table] = _word_counts(rows, alias, spec, bind)
    asked = [] if spec.values is None else [one_of("word", spec.values, spec.feature.output, bind)]
    word, count = ("word", spec.feature.output), {"count": "sum(n)"}
    parts = [Part(f"the words of {alias}", table, request.stratum, count, asked, word, role=alias)]
    if spec.values is None:
        return parts
    distinct = {f"{alias}.distinct": "count(DISTINCT word)"}
    parts.append(
        Part(f"the size of {alias}'s vocabulary", table, request.keys, distinct, sorts=True)
    )
    if spec.measure == "words":
        total = {f"{alias}.total": "sum(n)"}
        return [*parts, Part(f"all the words of {alias}", table, request.stratum, total)]
    return [*parts, _absent_words(rows, alias, spec, table)]


def _explode(dialect: Dialect, carried: list[str], array: str, name: str, source: str) -> str:
    items = [*carried, f"{dialect.explode.format(array)} AS {name}"]
    return nested(select(items, source + dialect.explode_join.format(array)), f"{name}s")


def _word_counts(rows: TrainingRows, alias: str, spec: FeatureSpec, bind: Parameters) -> str:
    request, dialect = rows.request, rows.relation.dialect
    stratum, once_a_row = request.stratum, spec.measure == "presence"
    items = [*stratum, f"{'weight' if request.is_weighted else '1'} AS n", f"{alias} AS piece"]
    if once_a_row:
        items.append(f"{dialect.row_id} AS document")
    source = nested(select(items, rows.source([alias]), [f"{alias} IS NOT NULL"]), "texts")
    return counted_words(dialect, source, stratum, spec.feature.output, bind, once_a_row)


def counted_words(
    dialect: Dialect,
    source: str,
    keys: list[str],
    column: Column,
    bind: Parameters,
    once_a_row: bool = False,
) -> str:
    """A SELECT of (keys, word, n), from a FROM item of (keys, n, piece), whose piece is a text.

    To count each word once a row, the item must also number its rows, in `document`.
    """
    carried = [*keys, "n", *["document"] * once_a_row]

    def summed(key: str, source: str) -> str:
        held = [*keys, key]
        return select([*held, "sum(n) AS n"], source, [f"{key} IS NOT NULL"], group_by(held))

    if column.family == "list":
        source = _explode(dialect, carried, "piece", "token", source)
        word = dialect.exact_text.format("token")
    else:
        text = "piece"
        if dialect.pieces is not None and (dialect.long_texts_are_slow or not once_a_row):
            # Splitting at spaces is far cheaper than the pattern, which then sees each piece once.
            text = "run"
            source = _explode(dialect, carried, dialect.pieces.format("piece"), text, source)
            source = source if once_a_row else nested(summed(text, source), "counted_runs")
        pattern = bind(word_pattern()) if "{1}" in dialect.words else ""
        source = _explode(dialect, carried, dialect.words.format(text, pattern), "token", source)
        word = dialect.lowered("token")
    once = "DISTINCT " if once_a_row else ""
    words = select([once + carried[0], *carried[1:], f"{word} AS word"], source)
    return summed("word", nested(words, "words"))


def _absent_words(rows: TrainingRows, alias: str, spec: FeatureSpec, table: str) -> Part:
    """The SQL form of `statistics.absent_words`."""
    request, dialect = rows.request, rows.relation.dialect
    size = "sum(weight)" if request.is_weighted else "count(*)"
    scale = "1" if request.half_life is None else "max(scale)"
    items = [*request.stratum, f"{size} AS filled", f"{scale} AS scale"]
    texts = select(items, rows.source([alias]), [f"{alias} IS NOT NULL"], group_by(request.stratum))
    same = " AND ".join(dialect.same.format(f"w.{key}", f"c.{key}") for key in request.stratum)
    alpha = dialect.literal(float(spec.smoothing))
    items = [
        *(f"w.{key}" for key in request.stratum),
        f"CAST(c.filled * c.scale AS {dialect.double}) AS filled",
        f"CAST((c.filled - w.n) * c.scale + {alpha} AS {dialect.double}) AS rest",
    ]
    source = nested(select(items, f"{table} AS w\nJOIN {nested(texts, 'c')} ON {same}"), "lacking")
    possible = f"rest > {EMPTY_SHARE} * filled"
    numbers = {
        f"{alias}.absent": f"sum(CASE WHEN {possible} THEN ln(rest / (filled + {alpha})) END)",
        f"{alias}.certain": dialect.count_if.format(f"rest <= {EMPTY_SHARE} * filled"),
    }
    return Part(f"the words that a row of {alias} lacks", source, request.stratum, numbers)
