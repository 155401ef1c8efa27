"""Each method on varied tables and every engine. Usage: python -m benchmarks.shapes [WORD...]

A word picks the engines or the tables that have it in their names.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import peers
from benchmarks.databases import ENGINES, NotInstalledError
from benchmarks.tables import LEVELS, messages, mixed
from benchmarks.timing import medians, print_header, print_row
from lazynb import LazyNBWarning, NaiveBayes
from tests.tables import public

ROWS = 200_000


def flights():
    table = public("nycflights13", "flights").with_columns(y=pl.col("arr_delay") > 15)
    numbers = pl.selectors.numeric().cast(pl.Float64)
    return table.drop("arr_delay", "time_hour").drop_nulls("y").with_columns(numbers)


def skewed():
    """One class has 97% of the rows, and the texts follow Zipf's law."""
    rng, plain = np.random.default_rng(1), mixed(ROWS)
    texts = {f"c{i}": (rng.zipf(1.5, ROWS) % (10 * n)).astype(str) for i, n in enumerate(LEVELS)}
    common = pl.when(pl.Series(rng.random(ROWS) < 0.96)).then(pl.lit("class_0")).otherwise("y")
    return plain.with_columns(y=common, **texts)


def with_nulls():
    rng, plain = np.random.default_rng(1), mixed(ROWS)
    gaps = (column.set(pl.Series(rng.random(ROWS) < 0.6), None) for column in plain.drop("y"))
    return plain.with_columns(gaps)


def with_column(name, low, high):
    return mixed(ROWS).with_columns(
        pl.Series(name, np.random.default_rng(1).integers(low, high, ROWS))
    )


# What makes each table, and the model's options. Only the first five are timed unless a word says.
SHAPES = {
    "long": (partial(mixed, 10 * ROWS, (7, 300), 2, 2), {}),
    "wide": (partial(mixed, 10_000, (4, 12, 60, 400) * 25, 100), {}),
    "skewed": (skewed, {}),
    "null-heavy": (with_nulls, {}),
    "categorical": (partial(mixed, ROWS, (2, 2, 4, 6, 9, 15, 40, 150) * 2, 1, 7), {}),
    "flights": (flights, {}),
    "100 classes": (partial(mixed, ROWS, classes=100), {}),
    "text": (partial(messages, ROWS), {"kinds": {"text": "multinomial"}}),
    "by 1,000 groups": (partial(with_column, "g", 0, 1_000), {"by": "g"}),
    "weight": (partial(with_column, "w", 1, 4), {"weight": "w"}),
    "half_life": (partial(with_column, "t", 1.6e9, 1.63e9), {"time": "t", "half_life": "30d"}),
    "calibrate": (partial(mixed, ROWS), {"calibrate": True}),
}
USUAL = [*SHAPES][:5]


def calls(model, frame):
    row, many = (
        frame.drop("y").row(7, named=True),
        frame.sample(100_000, with_replacement=True, seed=0),
    )
    return {
        "1 row": partial(model.predict, row),
        "100 rows": partial(model.predict, many[:100]),
        "100,000 rows": partial(model.classify, many),
        "explain": partial(model.explain, row),
        "drift": partial(model.drift, many),
        "importance": model.importance,
        "snapshot": model.snapshot,
        "evaluate": model.evaluate,
        "suspects": model.suspects,
    }


def refit(loaded):
    """Pulls the table and fits scikit-learn to it once, whatever the options."""
    frame = loaded.pull()
    if "text" in frame:
        return peers.of_text(frame["text"], frame["y"], "")
    return peers.refitted(frame)


def picked(names, words, otherwise):
    return [n for n in names if any(w.lower() in n.lower() for w in words)] or otherwise


def main(words):
    warnings.simplefilter("ignore", LazyNBWarning)
    tiny = mixed(8)
    print_header("table", "engine", "refit", *calls(NaiveBayes(tiny, "y"), tiny))
    for name in picked(SHAPES, words, USUAL):
        make, options = SHAPES[name]
        frame = make()
        for engine in picked(ENGINES, words, ENGINES):
            with (
                tempfile.TemporaryDirectory() as folder,
                suppress(NotInstalledError),
                ENGINES[engine](frame, Path(folder)) as loaded,
            ):
                table = None if engine in ("polars", "Spark") else "t"
                model = NaiveBayes(loaded.source, "y", table=table, **options)
                timed = [partial(refit, loaded), *calls(model, frame).values()]
                times, _ = medians(*timed, seconds=2, fewest=1)
                print_row(name, engine, *(f"{1000 * seconds:,.0f}" for seconds in times))


if __name__ == "__main__":
    main(sys.argv[1:])
