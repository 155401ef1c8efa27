"""Feeds batches that Python makes into a polars plan."""

import queue
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import polars as pl
from polars.io.plugins import register_io_source

Schema = Mapping[str, pl.DataType]


@contextmanager
def fed_by(batches: Iterable[pl.DataFrame], schema: Schema) -> Iterator[pl.LazyFrame]:
    """A plan that reads the batches once. Their errors come out as they were raised."""
    errors: list[Exception] = []

    def feed(
        names: list[str] | None, keep: pl.Expr | None, most: int | None, size: int | None
    ) -> Iterator[pl.DataFrame]:
        try:
            for batch in batches:
                batch = batch if keep is None else batch.filter(keep)
                batch = batch if names is None else batch.select(pl.selectors.by_name(names))
                yield batch if most is None else batch.head(most)
                if most is not None and (most := most - len(batch)) <= 0:
                    return
        except Exception as error:
            errors.append(error)
            raise

    try:
        yield register_io_source(feed, schema=dict(schema))
    except Exception:
        if errors:
            raise errors[0] from None
        raise


def drain(
    batches: Iterable[pl.DataFrame], schema: Schema, sink: Callable[[pl.LazyFrame], object]
) -> None:
    """Run `sink` on a plan of the batches, which are made on this thread as connections need."""
    handed: queue.Queue[pl.DataFrame | None] = queue.Queue(maxsize=1)

    def received() -> Iterator[pl.DataFrame]:
        while (batch := handed.get()) is not None:
            yield batch

    with fed_by(received(), schema) as plan, ThreadPoolExecutor(1) as thread:
        sinking = thread.submit(sink, plan)

        def hand(batch: pl.DataFrame | None) -> None:
            while not sinking.done():
                with suppress(queue.Full):
                    handed.put(batch, timeout=0.1)
                    return
            with suppress(queue.Full):
                handed.put_nowait(None)
            sinking.result()

        try:
            for batch in batches:
                hand(batch)
        finally:
            hand(None)
        sinking.result()
