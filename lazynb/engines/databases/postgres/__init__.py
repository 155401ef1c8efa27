"""PostgreSQL's dialect, and the sources that it opens."""

from lazynb.engines.databases.records import DatabaseWithDrivers
from lazynb.engines.sql.dialect import IN_CALENDAR, Dialect, text_literal


def _text_literal(text: str) -> str:
    # Outside E'', a setting decides what a backslash means.
    return "E" + text_literal(text).replace("\\", "\\\\") if "\\" in text else text_literal(text)


POSTGRESQL = Dialect(
    "postgresql",
    double="DOUBLE PRECISION",
    seconds="date_part('epoch', {0})",
    now="date_part('epoch', statement_timestamp())",
    utc_offset="date_part('timezone', statement_timestamp())",
    exact_text='CAST({0} AS TEXT) COLLATE "C"',
    same="ARRAY[{0}] = ARRAY[{1}]",
    # Hashed again, because equal columns cancel in the low bits of a record's hash.
    hash="(hashint8extended(hash_record_extended(ROW({0}), 0), 0) & 4611686018427387903)",
    words="regexp_matches({0}, {1}, 'g')",
    bucket="width_bucket({0}, CAST(ARRAY[{1}] AS DOUBLE PRECISION[]))",
    pieces="string_to_array({0}, ' ')",
    # Zero times NaN or an infinity is NaN.
    levels={"decimal": "CASE WHEN {0} * 0 = 0 THEN {0} END", "time": IN_CALENDAR},
    type_levels={
        "inet": "abbrev(CAST({0} AS INET))",  # as text, an address would gain /32
        "numeric": "trim_scale(nullif({0}, 'NaN'))",  # too long for a decimal
    },
    text_literal=_text_literal,
    text_holds_nul=False,
    guard_is_cheap=False,
    filters_are_cheap=True,
    underflow_raises=True,
    subqueries_of_rows="lateral",
    has_jsonb=True,
    count_distinct_is_slow=True,
)
# It names no extra, since either driver will do: `open_url` asks for one if there is neither.
DATABASE = DatabaseWithDrivers(
    POSTGRESQL,
    f"{__name__}.connection",
    "psycopg",
    ("Connection",),
    schemes=("postgresql://", "postgres://"),
    others=(("psycopg2.extensions", "connection"),),
)
