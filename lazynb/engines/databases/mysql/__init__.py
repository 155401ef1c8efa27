"""The dialects of MySQL and MariaDB, and the sources that they open.

Their SQL means the same under every sql_mode and connection character set, so that the session's
own settings can stay in force for the user's `query` and `where`.
"""

import re
from dataclasses import dataclass, replace
from functools import partial

from lazynb.engines.sql.dialect import Dialect
from lazynb.engines.sql.session import Database
from lazynb.stats.calendar import FIRST_SECOND

_EPOCH = "TIMESTAMP '1970-01-01 00:00:00'"
# Zero dates, and days that their month lacks, are missing.
_REAL_DATE = "CASE WHEN year({0}) > 0 AND day({0}) BETWEEN 1 AND day(last_day({0})) THEN {0} END"
_WITHOUT_LAST_ZEROS = (
    "CASE WHEN locate('.', {0}) > 0 THEN trim(TRAILING '.' FROM trim(TRAILING '0' FROM {0})) "
    "ELSE CAST({0} AS CHAR) END"
)
_CASTS = {
    "datetime|timestamp": "DATETIME(6)",
    "double.*|wide decimal": "DOUBLE",
    ".* unsigned|bit.*": "UNSIGNED",
    ".*int|integer|boolean|year": "SIGNED",
}
# The capitals that MySQL's lower() gets wrong: it cuts a text short after the first two, and the
# others are newer than its Unicode 9.
_MISSED_CAPITALS = (
    "23a 23e 1c90-1cba 1cbd-1cbf 2c2f a7b8 a7ba a7bc a7be a7c0 a7c2 a7c4-a7c7 a7c9 a7d0 a7d6 a7d8 "
    "a7f5 10570-1057a 1057c-1058a 1058c-10592 10594-10595 16e40-16e5f"
)


def _text_literal(text: str) -> str:
    # sql_mode decides what a backslash means, and in MariaDB whether '' is null.
    is_plain = re.fullmatch(r"[ -&(-\[\]-~]+", text)
    return f"'{text}'" if is_plain else f"_utf8mb4 X'{text.encode().hex()}'"


def _collated_literal(collation: str, text: str) -> str:
    # Within an aggregate, the server would CONVERT even a constant for each row.
    return f"_utf8mb4 {_text_literal(text).removeprefix('_utf8mb4 ')} COLLATE {collation}"


def _type_name(name: str) -> str:
    casts = (cast for types, cast in _CASTS.items() if re.fullmatch(types, name.lower()))
    return next(casts, name)


def _lower_in_mysql() -> str:
    spans = [[int(end, 16) for end in span.split("-")] for span in _MISSED_CAPITALS.split()]
    capitals = "".join(chr(code) for span in spans for code in range(span[0], span[-1] + 1))
    mended = "{0}"
    for capital in capitals:
        mended = f"replace({mended}, {_text_literal(capital)}, {_text_literal(capital.lower())})"
    has_one = f"{{0}} REGEXP {_text_literal(f'[{capitals}]')}"
    is_not_ascii = "octet_length({0}) > char_length({0})"
    return f"lower(CASE WHEN {is_not_ascii} AND {has_one} THEN {mended} ELSE {{0}} END)"


def _pieces() -> str:
    """A text as a JSON array of its runs between spaces and backslashes.

    replace() takes quadratic time unless it keeps the length. So each gap first becomes a control
    character, which JSON spells with six, and those six become the gap between two elements.
    """
    backslash, gap, spelled = map(_text_literal, ["\\", "\x01", r"\u0001"])
    marked = f"replace(replace({{0}}, ' ', {gap}), {backslash}, {gap})"
    return f"""concat('[', replace(json_quote({marked}), {spelled}, '",   "'), ']')"""


def _dialect(name: str, collation: str, flags: str, group: str) -> Dialect:
    """`collation` compares bytes, trailing spaces too. `flags` and `group` are a regex's."""
    # Only JSON can become rows. Each word turns into "word", and any other character into "",
    quoted = _text_literal(f'"{group}",')
    marked = f"regexp_replace({{0}}, concat('(?{flags})(', {{1}}, ')|.'), {quoted})"
    column = f"value LONGTEXT CHARACTER SET utf8mb4 COLLATE {collation} PATH '$'"
    return Dialect(
        name,
        text="CHAR CHARACTER SET utf8mb4",
        type_name=_type_name,
        seconds=f"(timestampdiff(MICROSECOND, {_EPOCH}, {{0}}) / 1e6)",
        hours=f"CAST(floor({{0}} / 3600) AS SIGNED) + {-FIRST_SECOND // 3600}",
        month="month(DATE '1970-01-01' + INTERVAL floor({0} / 86400) DAY)",
        now=f"timestampdiff(MICROSECOND, {_EPOCH}, utc_timestamp(6)) / 1e6",
        utc_offset="timestampdiff(SECOND, utc_timestamp(), now())",
        join_key="unhex(sha2({0}, 256))",
        exact_text=f"CONVERT({{0}} USING utf8mb4) COLLATE {collation}",
        exact_literals={"varchar": partial(_collated_literal, collation)},
        same="{0} <=> {1}",
        hash="CAST(conv(left(sha2(json_array({0}), 256), 15), 16, 10) AS SIGNED)",
        samples_by_rank=True,  # a window with a partition for each row is slow
        words=f"""concat('[', replace({marked}, '"",', '   '), 'null]')""",
        pieces=_pieces(),
        long_texts_are_slow=True,
        explode="element.value",
        explode_join=f", JSON_TABLE({{0}}, '$[*]' COLUMNS ({column})) AS element",
        remainder="MOD",  # MariaDB's Oracle mode has no %
        length="char_length({0})",
        finite=None,
        count_if="count(CASE WHEN {0} THEN 1 END)",
        materialized="",
        quote="`",
        text_literal=_text_literal,
        times_take_offsets=False,
        readers={
            "bit": "({0} + 0)",
            "bit(1)": "({0} + 0)",
            "year": "({0} + 0)",  # which would equal 24 as well as 2024
            "date": _REAL_DATE,
            "datetime": _REAL_DATE,
            # In UTC, whatever the session's zone. The zero timestamp is missing.
            "timestamp": (
                f"({_EPOCH} + INTERVAL nullif(unix_timestamp({{0}}), 0) * 1000000 MICROSECOND)"
            ),
        },
        levels={"float": "({0} + 0)"},  # or MySQL 8.0 would group -0 apart from 0
        type_levels={"wide decimal": _WITHOUT_LAST_ZEROS},
    )


MYSQL = replace(
    _dialect("mysql", "utf8mb4_0900_bin", "s", "$1"),
    lower=_lower_in_mysql(),
    subqueries_of_rows="lateral",
)
MARIADB = replace(
    _dialect("mariadb", "utf8mb4_nopad_bin", "s-U", r"\1"),
    lower="lower(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_uca1400_ai_ci)",  # of Unicode 14
    sort_key="sha2({0}, 256)",  # it sorts by the first max_sort_length bytes alone
    repeats_named_tables=True,
    window_extremes_are_quadratic=True,
)


def is_mariadb(connection: object) -> bool:
    """Whether a PyMySQL connection is to MariaDB, which says so when it greets a client."""
    return "mariadb" in getattr(connection, "server_version", "").lower()


@dataclass(frozen=True)
class _Database(Database):
    def recognises(self, origin: object) -> bool:
        if not super().recognises(origin):  # a frame may answer to any attribute with a column
            return False
        return isinstance(origin, str) or is_mariadb(origin) == (self.dialect is MARIADB)


DATABASES = [
    _Database(
        d, f"{__name__}.connection", "pymysql", ("Connection",), (), (f"{d.name}://",), "mysql"
    )
    for d in (MYSQL, MARIADB)
]
