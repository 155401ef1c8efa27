"""A copy of the training table with its missing labels predicted."""

from typing import Any

import numpy as np
import polars as pl

from lazynb.base.arrays import Indices, as_series
from lazynb.base.options import Options
from lazynb.base.values import to_text
from lazynb.engines.table import RECORD, Table, log
from lazynb.learning.encoding import read_levels
from lazynb.learning.layout import lay_out
from lazynb.sinks.json_lines import json_texts, with_member
from lazynb.sinks.output import Output
from lazynb.sources.opening import with_stable_table
from lazynb.sources.rows import Rows, header_only, in_memory_rows, of_batch
from lazynb.tasks.batches import checked_rows, no_second_try
from lazynb.tasks.classify import BatchClassifier, Job
from lazynb.tasks.output_columns import OutputColumns


@with_stable_table
def fill(table: Table, options: Options, columns: OutputColumns, output: Output | None) -> Any:
    """The filled table; or, with an output, how many labels were filled."""
    if output is not None:
        output.refuse_overwriting(table.files)
    table.hold_state()
    layout = lay_out(table, options)
    classifier = BatchClassifier(Job(header_only(table.names)), layout)
    classifier.columns = columns  # which are not added, and so cannot clash
    classifier.count(table, options)
    filler = _Filler(classifier)
    if output is not None:
        batches = (filler.batch(*batch, output) for batch in checked_rows(table, output.format))
        with no_second_try():
            output.write(batches, table.verbatim_columns(output.format))
        result: Any = filler.filled
    elif table.pandas is not None:
        result = filler.pandas(table.pandas)
    else:
        result = pl.concat(filler.batch(*batch, None) for batch in checked_rows(table, None))
    log.info("Filled %s of %s missing labels.", f"{filler.filled:,}", f"{filler.missing:,}")
    table.warnings.update(classifier.rows.notices.messages())
    return result


class _Filler:
    """Predicts the missing labels of batch after batch, and counts them."""

    def __init__(self, classifier: BatchClassifier) -> None:
        self.classifier, self.target = classifier, classifier.scorer.estimate.layout.target
        self.filled = self.missing = 0

    def _gaps(self, rows: Rows) -> Indices:
        labels = read_levels(rows, self.target.name, self.target)
        return np.flatnonzero(as_series(labels, self.target.level_dtype).is_null().to_numpy())

    def _predicted(self, gaps: Indices, unlabelled: Rows) -> tuple[Indices, pl.Series]:
        """The gaps that get a label, and those labels."""
        predicted = pl.concat(self.classifier.added_columns(unlabelled))["prediction"]
        self.missing += len(gaps)
        self.filled += predicted.count()
        return gaps[predicted.is_not_null().to_numpy()], predicted.drop_nulls()

    def batch(self, rows: Rows, frame: pl.DataFrame, output: Output | None) -> pl.DataFrame:
        """`frame`, which is what the output gets of the rows, with their new labels."""
        gaps, name = self._gaps(rows), self.target.name
        where, new = self._predicted(gaps, of_batch(rows.frame(as_written=True)[gaps], rows.table))
        if name not in frame.columns:
            texts = zip(frame[RECORD][where], json_texts(new), strict=True)
            name, new = RECORD, pl.Series([with_member(text, name, y) for text, y in texts])
        elif output and rows.table and name in rows.table.verbatim_columns(output.format):
            new = output.formulas.escaped(new)
        labels = frame.get_column(name).alias("")
        if labels.dtype == pl.String and new.dtype != pl.String:
            new = pl.Series([to_text(label) for label in new], dtype=pl.String)
        position = np.arange(len(labels))
        position[where] = len(labels) + np.arange(len(where))
        labels = pl.concat([labels, new.alias("").cast(labels.dtype)]).gather(position)
        return frame.clone().replace_column(frame.columns.index(name), labels.alias(name))

    def pandas(self, frame: Any) -> Any:
        """Through pandas itself, which keeps the index and every column's type."""
        rows, copy = in_memory_rows(frame), frame.copy()
        gaps = self._gaps(rows)
        where, new = self._predicted(gaps, in_memory_rows(frame.iloc[gaps]))
        if len(where):
            copy.iloc[where, rows.names.index(self.target.name)] = new.to_list()
        return copy
