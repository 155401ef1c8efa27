"""Where one call gets its statistics: a table as it is now, or a snapshot."""

from collections.abc import Collection, Sequence
from typing import Protocol

from lazynb.base.arrays import as_list
from lazynb.base.columns import Names
from lazynb.base.options import Options
from lazynb.base.paths import Files
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.engines.table import MOST_SIMILAR, Table
from lazynb.learning.estimation import estimate, request_for
from lazynb.learning.layout import lay_out
from lazynb.stats.layout import Layout

_SEARCHED_VALUES = 10_000


class Knowledge(Protocol):
    @property
    def names(self) -> Names: ...

    @property
    def files(self) -> Sequence[Files]: ...

    def layout(self, asked: Collection[str] | None) -> Layout:
        """With at least the `asked` features; None is all of them."""

    def narrowed(self, layout: Layout, asked: Collection[str]) -> Layout:
        """The layout that `scorer` takes, to answer about the `asked` columns."""

    def scorer(self, layout: Layout, query: EncodedRows | None) -> Scorer:
        """One that can score this query; without one, any query."""

    def similar(self, layout: Layout, name: str, start: str) -> list[str]:
        """Some values of a text column that begin with these lower-case letters."""


class Live:
    def __init__(self, table: Table, options: Options) -> None:
        self.table, self.options = table, options
        self.names, self.files = Names(table.names), table.files

    def layout(self, asked: Collection[str] | None) -> Layout:
        return lay_out(self.table, self.options, asked)

    def narrowed(self, layout: Layout, asked: Collection[str]) -> Layout:
        return layout.narrowed(asked, self.options)

    def scorer(self, layout: Layout, query: EncodedRows | None) -> Scorer:
        request = request_for(layout, self.options, query)
        return Scorer(estimate(self.table, layout, self.options, request))

    def similar(self, layout: Layout, name: str, start: str) -> list[str]:
        [column] = [feature.column for feature in layout.features if feature.name == name]
        return self.table.similar(column, start) if column.family == "text" else []


class Stored:
    files: Sequence[Files] = ()

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.names = scorer.estimate.layout.finder

    def layout(self, asked: Collection[str] | None) -> Layout:
        return self._scorer.estimate.layout

    def narrowed(self, layout: Layout, asked: Collection[str]) -> Layout:
        return layout

    def scorer(self, layout: Layout, query: EncodedRows | None) -> Scorer:
        return self._scorer

    def similar(self, layout: Layout, name: str, start: str) -> list[str]:
        values = as_list(self._scorer.estimate.statistics.counts[name].values[:_SEARCHED_VALUES])
        alike = [v for v in values if isinstance(v, str) and v.strip().lower().startswith(start)]
        return alike[:MOST_SIMILAR]
