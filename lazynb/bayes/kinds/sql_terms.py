"""What a kind contributes to the SELECT that `sql()` writes, and what it is given to do so."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lazynb.base.arrays import Floats
from lazynb.stats.features import Feature, SqlDialect
from lazynb.stats.grid import Grid

# Stands for log 0, since not every database has an infinity, and a sum would skip a null.
IMPOSSIBLE = "(-1e300)"

GROUP_WINDOW = "each_group"  # the name by which `pooled` and `parameters` know that window


@dataclass(frozen=True)
class SqlKey:
    """A value as a number, a text or both. It is missing if either is null."""

    code: str | None = None
    spelling: str | None = None


@dataclass(frozen=True)
class SqlContext:
    """The model's options as SQL, and what was learned on the day that the view is generated."""

    dialect: SqlDialect
    keys: list[str]  # of the groups
    is_weighted: bool  # the training rows then have a `weight` and a `decay`
    alpha: str
    ddof: int
    aliases: Mapping[str, str]  # of the features that the rows give, by name
    categories: Mapping[str, SqlKey]  # of the categorical ones, by name
    grid: Grid
    edges: Mapping[str, list[Floats]]
    in_group: Callable[[int], str]  # the condition that a row is in one of the grid's groups

    @property
    def each_group(self) -> str:
        """A window over the classes of one group."""
        return self.dialect.partitioned(self.keys)

    @property
    def weight(self) -> str:
        """A factor to put before a value, or nothing."""
        return "weight * " if self.is_weighted else ""

    def count(self, x: str | None = None) -> str:
        """An aggregate: the rows, or those that have a value in `x`, by their weights."""
        if not self.is_weighted:
            return f"CAST(count({x or '*'}) AS {self.dialect.double})"
        return f"sum(CASE WHEN {x} IS NULL THEN 0 ELSE weight END)" if x else "sum(weight)"

    def same_group(self, left: str, right: str, also: Iterable[str] = ()) -> str:
        """The condition that joins two tables by group."""
        same = [self.dialect.same.format(f"{left}.{key}", f"{right}.{key}") for key in self.keys]
        return " AND ".join([*same, *also]) or "1 = 1"

    def by_group(self, expressions: Sequence[str | None]) -> str:
        """For each of the grid's groups, its own expression or null."""
        if expressions[0] is not None and len({*expressions}) == 1:
            return expressions[0]
        cases = (f"WHEN {self.in_group(at)} THEN {x}" for at, x in enumerate(expressions) if x)
        return f"CASE {' '.join(cases)} END"

    def levels(self, feature: Feature) -> Floats:
        """How many values a counted feature has in each group."""
        return self.grid.distinct(self.grid.statistics.counts[feature.name])


# Gives columns in steps, each of which may use the earlier ones. The last is `log_p`. It starts
# from a row for each class and each value that the class's group holds, with the columns:
#   term, code, spelling   which lookup and value it is
#   n, value_n             the value's count in the class, and in the group
#   class_n, group_n       the size of the class, and of the group
#   classes                how many the group has
type SqlFormula = Callable[[SqlContext], list[dict[str, str]]]


@dataclass(frozen=True)
class SqlLookup:
    """A term that depends on the counts of a row's value. An unseen value has the term 0."""

    formula: SqlFormula
    key: SqlKey  # from the aliases of a row, or of a training row
    levels: float = 0  # about how many values there are
    words_of: Feature | None = None  # its values are this feature's words, in place of the key
    constants: Mapping[str, str] = field(default_factory=dict)  # more columns for the formula
    weight: str = "1"


@dataclass(frozen=True)
class SqlTerms:
    """One feature's SQL. Each mapping gives named columns, which the later ones may use."""

    term: str | None = None  # a log term, of the row `r` and the class `m`
    totals: Mapping[str, str] = field(default_factory=dict)  # aggregates of each class
    centred: Mapping[str, str] = field(default_factory=dict)  # of its rows `t` and totals `c`
    pooled: Mapping[str, str] = field(default_factory=dict)  # over all the classes
    parameters: Mapping[str, str] = field(default_factory=dict)  # the columns of `m`
    derived: Mapping[str, str] = field(default_factory=dict)  # of rows and training rows alike
    lookups: Sequence[SqlLookup] = ()


type SqlWriter = Callable[[Feature, SqlContext], SqlTerms]


def smoothed_share(sql: SqlContext) -> list[dict[str, str]]:
    """The SQL form of the log of `statistics.smoothed`."""
    over, alpha = sql.dialect.partitioned(["term", *sql.keys, "label"]), sql.alpha
    log_p = (
        f"CASE WHEN total = 0 THEN -ln(levels) WHEN n + {alpha} = 0 THEN {IMPOSSIBLE}\n"
        f"    ELSE ln((n + {alpha}) / (total + {alpha} * levels)) END"
    )
    levels = f"CAST(count(*) {over} AS {sql.dialect.double})"
    return [{"total": f"sum(n) {over}", "levels": levels}, {"log_p": log_p}]
