"""Each method on varied tables, beside the bare aggregate. Usage: python -m benchmarks.shapes"""

import sys
import warnings
from functools import partial

import duckdb
import numpy as np
import polars as pl

from benchmarks.tables import LEVELS, messages, mixed
from benchmarks.timing import medians, print_header, print_row
from lazynb import LazyNBWarning, NaiveBayes
from tests.tables import public

ROWS = 1_000_000


def shapes():
    """Each shape's name, table and options."""
    rng, plain = np.random.default_rng(0), mixed(ROWS)
    texts, floats = pl.col(r"^c\d$"), pl.col(pl.Float64)
    flights = public("nycflights13", "flights").with_columns(y=pl.col("arr_delay") > 15)
    yield "flights, 336,776 rows", flights.drop("arr_delay", "time_hour"), {}
    yield "1,000 rows", plain[:1_000], {}
    yield "plain", plain, {}
    common = pl.when(pl.Series(rng.random(ROWS) < 0.96)).then(pl.lit("class_0")).otherwise("y")
    yield "one class of 97%", plain.with_columns(y=common), {}
    gaps = (column.set(pl.Series(rng.random(ROWS) < 0.4), None) for column in plain.drop("y"))
    yield "40% nulls", plain.with_columns(gaps), {}
    yield "55-byte texts", plain.with_columns(texts + " and a long tail" * 3), {}
    codes = dict.fromkeys(plain.columns[:8], "categorical")
    yield "integer codes", plain.with_columns(texts.str.slice(6).cast(int)), {"kinds": codes}
    counts = dict.fromkeys(plain.columns[8:16], "poisson")
    yield "poisson", plain.with_columns(floats.abs().round()), {"kinds": counts}
    yield "100 classes", mixed(ROWS, classes=100), {}
    yield "20,000 rows, 400 columns", mixed(20_000, LEVELS * 25, 200), {}
    for kind in ("multinomial", "bernoulli"):
        yield f"200,000 texts, {kind}", messages(200_000), {"kinds": {"text": kind}}
    yield "`by`, 1,000 groups", plain.with_columns(g=rng.integers(0, 1_000, ROWS)), {"by": "g"}
    yield "`weight`", plain.with_columns(w=rng.integers(1, 4, ROWS)), {"weight": "w"}
    dated = plain.with_columns(t=rng.uniform(1.6e9, 1.63e9, ROWS))
    yield "`half_life`", dated, {"time": "t", "half_life": "30d"}
    yield "`calibrate`", plain, {"calibrate": True}


def bare_aggregates(frame, connection):
    """For each engine: every number's moments and every text's counts, by class."""
    numbers = [name for name, dtype in frame.drop("y").schema.items() if dtype.is_numeric()]
    texts = [name for name in frame.columns if name not in (*numbers, "y")]
    moments = [pl.len(), pl.col(numbers).mean().name.suffix("_mean"), pl.col(numbers).var()]
    plans = [frame.lazy().group_by("y", name).len() for name in texts]
    plans.append(frame.lazy().group_by("y").agg(moments))
    items = ", ".join(["count(*)", *(f"avg({x}), var_pop({x})" for x in numbers)])
    statements = [f"SELECT y, {name}, count(*) FROM t GROUP BY ALL" for name in texts]
    statements.append(f"SELECT y, {items} FROM t GROUP BY y")
    return partial(pl.collect_all, plans), lambda: [connection.sql(s).pl() for s in statements]


def calls(model, frame):
    row = frame.drop("y").row(7, named=True)
    return [
        partial(model.predict, row),
        partial(model.predict, frame[:100]),
        partial(model.classify, frame[:200_000]),
        partial(model.explain, row),
        model.importance,
        model.snapshot,
        model.evaluate,
    ]


def main(words):
    warnings.simplefilter("ignore", LazyNBWarning)
    methods = ["1 row", "100 rows", "200,000 rows", "explain", "importance", "snapshot", "evaluate"]
    print_header("table", "engine", "bare", *methods)
    for name, frame, options in shapes():
        if words and not any(word in name for word in words):
            continue
        with duckdb.connect() as connection:
            connection.from_arrow(frame.to_arrow()).create("t")
            connection.sql("CHECKPOINT")
            models = {
                "polars": NaiveBayes(frame, "y", **options),
                "DuckDB": NaiveBayes(connection, "y", table="t", **options),
            }
            bare = bare_aggregates(frame, connection)
            for (engine, model), aggregate in zip(models.items(), bare, strict=True):
                times, _ = medians(aggregate, *calls(model, frame), seconds=0, fewest=3)
                print_row(name, engine, *(f"{1000 * seconds:,.0f}" for seconds in times))


if __name__ == "__main__":
    main(sys.argv[1:])
