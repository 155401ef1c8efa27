"""ClickHouse's dialect, and the sources that it opens.

Its SQL needs no setting that a read-only user could not choose, or that would change what the
user's own `query` and `where` mean.
"""

from lazynb.engines.databases.records import DatabaseWithDrivers
from lazynb.engines.sql.dialect import Dialect, Lists
from lazynb.stats.calendar import FIRST_SECOND

_ESCAPES = str.maketrans({"\\": "\\\\", "'": r"\x27", "\0": r"\0", "\n": r"\n"})
_TIMES = {"DateTime": "DateTime64(6, 'UTC')", "DateTime64(9)": "DateTime64(9, 'UTC')"}
_CASTS = _TIMES | {"Date": "Date32", "wide number": "Float64"}


def _text_literal(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


CLICKHOUSE = Dialect(
    "clickhouse",
    double="Nullable(Float64)",
    text="Nullable(String)",
    type_name=lambda name: f"Nullable({_CASTS.get(name, name)})",
    nullable="toNullable({0})",
    seconds="(toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC')) / 1e6)",
    hours=f"accurateCastOrNull(floor({{0}} / 3600), 'Int64') + {-FIRST_SECOND // 3600}",
    month="toMonth(toDateTime64(accurateCastOrNull(floor({0}), 'Int64'), 0, 'UTC'))",
    now="toUnixTimestamp64Micro(now64(6)) / 1e6",
    utc_offset="timeZoneOffset(now())",
    exact_text="toString({0})",
    same="{0} IS NOT DISTINCT FROM {1}",
    hash="toInt64(bitShiftRight(cityHash64(tuple({0})), 2))",
    words="extractAll(assumeNotNull({0}), {1})",
    explode="arrayJoin({0})",
    pieces="splitByChar(' ', assumeNotNull({0}))",
    lower="lowerUTF8({0})",
    length="lengthUTF8({0})",
    finite="isFinite({0})",
    count_if="countIf({0})",
    variance="varPopStable({0})",  # varPop subtracts one sum from another
    materialized="",
    quote="`",
    text_literal=_text_literal,
    times_take_offsets=False,
    # Arrow would give a DateTime as an integer, and older servers a Date too.
    readers={
        "Date": "toDate32({0})",
        "DateTime": "toDateTime64({0}, 6, 'UTC')",
        "DateTime64(9)": "toDateTime64({0}, 9, 'UTC')",
    },
    levels={"float": "({0} + 0)"},  # or -0 would be a value of its own
    guard_is_cheap=False,
    escapes_in_names=True,
    unions_need_casts=True,
    repeats_named_tables=True,
    lists=Lists(
        of="[{0}]",
        each="arrayMap({1} -> {2}, {0})",
        element="{0}[{1}]",
        places="arrayEnumerate({0})",
        aggregate="arrayReduce('{0}', {1})",
        collect="arrayMap(pair -> pair.2, arraySort(groupArray(({1}, {0}))))",
        index="SELECT groupArray((assumeNotNull(entry), amounts)) AS entries\nFROM {0}",
        find="arrayMap(e -> {1}.2[transform(ifNull(e, ''), {1}.1, arrayEnumerate({1}), 0)], {0})",
    ),
)
SECURE_SCHEMES = ("clickhouses://", "clickhouse+https://")
DATABASE = DatabaseWithDrivers(
    CLICKHOUSE,
    f"{__name__}.connection",
    "clickhouse_connect.driver",
    ("Client",),
    schemes=("clickhouse://", *SECURE_SCHEMES, "clickhousedb://"),
    extra="clickhouse",
    others=(("clickhouse_connect.dbapi.connection", "Connection"),),
)
