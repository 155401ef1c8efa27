"""The table's own labelled rows, each classified by a model that has not seen it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.options import Options
from lazynb.bayes.decision import log_posterior
from lazynb.bayes.held_out import HeldOut
from lazynb.bayes.scorer import Scores
from lazynb.engines.polars.spool import Spool
from lazynb.engines.table import PASSED_ON, Table
from lazynb.sinks.destination import Destination
from lazynb.sinks.output import Output
from lazynb.sources.opening import Source, with_stable_table
from lazynb.tasks.classify import refuse_changing_training
from lazynb.tasks.folds import Folds, folds_of
from lazynb.tasks.output_columns import OutputColumns, beside_pandas, refuse_clash

# The log probability of a row's own label, by which rows still rank once probabilities round to 0.
_BELIEF = "\x1fbelief"


def cross_classify(
    source: Source,
    options: Options,
    folds: int | str,
    columns: OutputColumns,
    output: Output | Destination | None,
) -> Any:
    """The rows with their predictions; or, with an output, their number."""
    result = _cross_classify(source, options, folds, columns, output)
    if not isinstance(output, Destination):
        return result
    output.write(result)  # only now is the training table closed, and its connection free
    return sum(map(len, result))


@with_stable_table
def _cross_classify(
    table: Table,
    options: Options,
    folds: int | str,
    columns: OutputColumns,
    output: Output | Destination | None,
) -> Any:
    refuse_changing_training(output, table)
    if isinstance(output, Destination):
        output.refuse_existing()
        output.keep_types(table)
    columns.refuse_clash(table.names, None)
    dealt = _with_own_columns(table, options, folds, None if output is None else output.format)
    columns.refuse_clash(table.names, dealt.scorer)
    batches = _classified(dealt, lambda held: columns.of(held.scorer, held.encoded))
    if isinstance(output, Destination):
        return Spool(map(_unpacked, batches))
    if output is None:
        return _result(table, pl.concat(batches))
    written = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal written
        for batch in batches:
            written += len(batch)
            yield _unpacked(batch)

    output.write(counted(), table.verbatim_columns(output.format))
    return written


@with_stable_table
def suspects(table: Table, options: Options, most: int, folds: int | str, prefix: str) -> Any:
    """The rows whose own label is least likely, worst first."""
    columns, own_name = OutputColumns(prefix), f"{prefix}label_probability"
    refuse_clash(table.names, [*columns.names(None), own_name])

    def judged(held: HeldOut) -> pl.DataFrame:
        def belief(scores: Scores) -> Any:
            return np.take_along_axis(log_posterior(scores.joint), held.label[None, scores.rows], 0)

        [beliefs] = np.hstack(held.scorer.score(held.encoded, belief))
        own = pl.DataFrame({own_name: np.exp(beliefs), _BELIEF: beliefs}, nan_to_null=True)
        return columns.of(held.scorer, held.encoded).hstack(own)

    worst: list[pl.DataFrame] = []
    for batch in _classified(_with_own_columns(table, options, folds, None), judged):
        rows = pl.concat([*worst, batch]).drop_nulls(_BELIEF)
        worst = [rows[rows[_BELIEF].to_numpy().argsort(kind="stable")[:most]]]
    return _result(table, worst[0].drop(_BELIEF))


def _with_own_columns(
    table: Table, options: Options, folds: int | str, file_format: str | None
) -> Folds:
    """Folds whose rows also carry the table's own columns, for the result."""
    dealt = folds_of(table, options, folds, lambda request: table.rows_beside(request, file_format))
    table.check_unchanged()  # while the call can still start again
    return dealt


def _classified(dealt: Folds, added: Callable[[HeldOut], pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches of the rows' own columns, as one struct, and the added ones."""
    for rows in filter(len, dealt.batches):
        places, parts = zip(*dealt.map(rows, added), strict=True)
        yield rows[[PASSED_ON]].hstack(pl.concat(parts)[np.concatenate(places).argsort()])


def _unpacked(batch: pl.DataFrame) -> pl.DataFrame:
    return batch[PASSED_ON].struct.unnest().hstack(batch.drop(PASSED_ON))


def _result(table: Table, rows: pl.DataFrame) -> Any:
    """The classified rows as one frame; as pandas, with its index, if the table is."""
    if table.pandas is None:
        return _unpacked(rows)
    own = table.pandas.iloc[rows[PASSED_ON].struct[0].to_numpy()]
    return beside_pandas(own, rows.drop(PASSED_ON))
