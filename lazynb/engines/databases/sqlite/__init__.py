"""SQLite's dialect, and the sources that it opens."""

from collections.abc import Iterable

from lazynb.base.missing import MISSING_MARKS
from lazynb.base.spellings import BOOLEAN_WORDS
from lazynb.engines.sql.dialect import Dialect, text_literal
from lazynb.engines.sql.session import Database
from lazynb.stats.calendar import FIRST_SECOND

UNREADABLE = "lazynb cannot read the cell "


def _is_among(words: Iterable[str]) -> str:
    """SQLite's test that a cell is one of these words, but for case and outer spaces."""
    listed = ", ".join(map(text_literal, sorted(words)))
    return f"lower(trim({{0}}, char(9, 10, 13, 32, 160))) IN ({listed})"


SQLITE_MISSING = _is_among(MISSING_MARKS | {"inf", "-inf"})
SQLITE = Dialect(
    "sqlite",
    double="REAL",
    byte_length="length(CAST({0} AS BLOB))",
    seconds=(
        # julianday() would also take '2024' or '12:30' for a day.
        "CASE WHEN typeof({0}) <> 'text' THEN {0} WHEN {0} GLOB '????-*' OR {0} GLOB '24?????*' "
        "THEN round((julianday({0}) - 2440587.5) * 86400, 3) END"
    ),
    hours=f"CAST({{0}} + {-FIRST_SECOND} AS INTEGER) / 3600",  # not every build has floor()
    month="CAST(strftime('%m', {0}, 'unixepoch') AS INTEGER)",
    now="round((julianday('now') - 2440587.5) * 86400, 3)",
    utc_offset="round((julianday('now', 'localtime') - julianday('now')) * 86400)",
    exact_text="CAST({0} AS TEXT) COLLATE BINARY",
    same="{0} IS {1}",
    hash=None,
    samples_by_rank=True,
    words="lazynb_words({0})",
    explode="element.value",
    explode_join=", json_each({0}) AS element",
    lower=None,
    one_key="json_array({0})",
    least="min",
    placeholder=":p{0}",
    text_literal=lambda text: text_literal(text, nul="char(0)"),
    levels={
        "integer": "CASE WHEN typeof({0}) = 'integer' THEN {0} {1}END",
        "boolean": (
            "CASE WHEN {0} IN (0, 1) THEN CAST({0} AS INTEGER) "
            f"WHEN {_is_among(word for word, is_true in BOOLEAN_WORDS.items() if is_true)} THEN 1 "
            f"WHEN {_is_among(BOOLEAN_WORDS)} THEN 0 {{1}}END"
        ),
        "time": f"CASE WHEN NOT {SQLITE_MISSING} THEN CAST({{0}} AS TEXT) END",
    },
    # A SELECT cannot raise in SQLite, but a bad JSON path fails it, and the error quotes the path.
    refusal=(
        f"CASE WHEN NOT {SQLITE_MISSING} THEN json_extract('0', '{UNREADABLE}' || quote({{0}})) END"
    ),
    subqueries_of_rows="scalar",
    has_variance=False,
    words_need_python=True,
    is_loosely_typed=True,
    guard_is_cheap=False,
    filters_are_cheap=True,
)
_FORMATS = ("sqlite", "database")
DATABASE = Database(SQLITE, f"{__name__}.connection", "sqlite3", ("Connection",), _FORMATS)
