"""Training rows as a query, for scoring the model on its own table."""

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index
from lazynb.base.notices import PendingWarnings
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.kinds import likelihood_of
from lazynb.bayes.kinds.base import LeftOut
from lazynb.bayes.scorer import Scorer
from lazynb.stats.features import input_aliases
from lazynb.stats.statistics import decay


class HeldOut:
    """`rows` are what `Table.training_rows` gives for all of the scorer's features."""

    def __init__(self, rows: pl.DataFrame, scorer: Scorer) -> None:
        self.rows, self.scorer = rows, scorer
        layout = scorer.estimate.layout
        aliases, asked = input_aliases(i for f in layout.features for i in f.inputs), {}
        for feature in layout.features:
            values = rows[aliases[feature.column.name, feature.inputs[0].form]]
            asked[feature.name] = likelihood_of(feature).read(
                values, feature.column, PendingWarnings()
            )
        self.encoded = EncodedRows(len(rows), asked, [rows[f"k{i}"] for i in range(len(layout.by))])
        self.label = Index(scorer.grid.labels).find(rows["label"])  # -1 for a class it lacks
        self.frequency: Floats = rows["weight"].to_numpy() if layout.weight else np.ones(len(rows))

    def left_out(self, copies: Floats) -> LeftOut:
        """What this many copies of each row put into the statistics of one group."""
        estimate, length = self.scorer.estimate, len(self.rows)
        faded = np.ones(length)
        if (half_life := estimate.options.half_life) is not None:
            faded = decay(
                estimate.statistics.newest.max() - self.rows["time"].to_numpy(), half_life
            )
        weight = np.zeros((self.scorer.grid.shape[0], 1, length))
        weight[self.label, 0, np.arange(length)] = copies * faded
        return LeftOut(weight, faded)
