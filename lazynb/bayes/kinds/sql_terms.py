"""What a kind contributes to the SELECT that `sql()` writes, and what it is given to do so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lazynb.stats.features import SqlDialect


@dataclass(frozen=True)
class SqlContext:
    """The view's training rows are `nb_training`, and its totals by class `nb_classes`."""

    dialect: SqlDialect
    keys: list[str]  # of the groups
    weight: str  # a factor to put before a value, or nothing
    alpha: str
    ddof: int

    @property
    def each_group(self) -> str:
        """A window over the classes of one group."""
        return self.dialect.partitioned(self.keys)

    def count(self, x: str | None = None) -> str:
        """An aggregate: the rows, or those that have a value in `x`, by their weights."""
        if not self.weight:
            return f"CAST(count({x or '*'}) AS {self.dialect.double})"
        return f"sum(CASE WHEN {x} IS NULL THEN 0 ELSE weight END)" if x else "sum(weight)"

    def same_group(self, left: str, right: str, also: Iterable[str] = ()) -> str:
        """The condition that joins two tables by group."""
        same = [self.dialect.same.format(f"{left}.{key}", f"{right}.{key}") for key in self.keys]
        return " AND ".join([*same, *also]) or "1 = 1"


@dataclass(frozen=True)
class SqlTerms:
    """One feature's SQL. Each mapping gives named columns, which the later ones may use."""

    term: str  # its log term: of the row `r` and class `m`, or with a `join` of the row `s`
    totals: Mapping[str, str] = field(default_factory=dict)  # aggregates of each class
    centred: Mapping[str, str] = field(default_factory=dict)  # of its rows `t` and totals `c`
    pooled: Mapping[str, str] = field(default_factory=dict)  # over all the classes
    parameters: Mapping[str, str] = field(default_factory=dict)  # the columns of `m`
    tables: Mapping[str, str] = field(default_factory=dict)
    join: str = ""
