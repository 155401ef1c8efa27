"""Training rows as a query, for scoring the model on its own table."""

from dataclasses import replace

import numpy as np
import polars as pl

from lazynb.base.arrays import Floats, Index
from lazynb.base.notices import Notices
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Scorer
from lazynb.stats.features import input_aliases
from lazynb.stats.statistics import decay


class HeldOut:
    """Labelled rows, and the scorer that judges them.

    Unless they come `encoded`, `rows` are what `Table.training_rows` gives for all its features.
    """

    def __init__(
        self, rows: pl.DataFrame, scorer: Scorer, encoded: EncodedRows | None = None
    ) -> None:
        self.rows, self.scorer = rows, scorer
        layout = scorer.estimate.layout
        aliases = input_aliases(i for f in layout.features for i in f.inputs)
        self.inputs = list(aliases.values())  # the columns of `rows` that features are made from
        if encoded is None:
            encoded = EncodedRows(len(rows), {}, [rows[f"k{i}"] for i in range(len(layout.by))])
            for feature in layout.features:
                values = rows[aliases[feature.column.name, feature.inputs[0].form]]
                encoded.asked[feature.name] = feature.inputs[0].encode(values, Notices())
        self.encoded = encoded
        self.label = Index(scorer.grid.labels).find(rows["label"])  # -1 for a class it lacks
        self.frequency: Floats = (
            rows["weight"].to_numpy() if "weight" in rows else np.ones(len(rows))
        )

    def decay(self) -> Floats:
        """The share of each row's weight that its age leaves."""
        estimate = self.scorer.estimate
        if (half_life := estimate.options.half_life) is None:
            return np.ones(len(self.rows))
        return decay(estimate.statistics.newest.max() - self.rows["time"].to_numpy(), half_life)

    def subtracted(self) -> HeldOut:
        """These rows, each now to be scored as if it were not in the table."""
        self.encoded = self.left_out(self.frequency)
        return self

    def left_out(self, copies: Floats) -> EncodedRows:
        """The rows, each to be scored without this much of its own weight."""
        length, faded = len(self.rows), self.decay()
        weight = np.zeros((self.scorer.grid.shape[0], 1, length))
        weight[self.label, 0, np.arange(length)] = copies * faded
        return replace(self.encoded, own_weight=weight, decay=faded)
