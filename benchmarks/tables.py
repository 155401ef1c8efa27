"""Seeded synthetic tables whose columns say a little about the class."""

import numpy as np
import polars as pl

LEVELS = (2, 3, 5, 10, 20, 50, 200, 1000)


def mixed(rows, levels=LEVELS, floats=8, classes=4, seed=0):
    """Text columns c0... with these numbers of values, float columns x0..., and text labels y."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    columns = {}
    for i, count in enumerate(levels):
        codes = np.where(rng.random(rows) < 0.1, y % count, rng.integers(0, count, rows))
        columns[f"c{i}"] = pl.Series([f"value_{j}" for j in range(count)]).gather(codes)
    for i in range(floats):
        columns[f"x{i}"] = rng.normal(10 * i + y / classes, 1 + i / 4)
    return pl.DataFrame(
        columns | {"y": pl.Series([f"class_{k}" for k in range(classes)]).gather(y)}
    )


def messages(rows, seed=0):
    """Short texts of about 16 words, with Zipf frequencies, capitals and punctuation."""
    rng = np.random.default_rng(seed)
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = ["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(20_000)]
    spellings = pl.Series(
        [*words, *map(str.capitalize, words), *(f"{w}," for w in words), *(f"{w}!" for w in words)]
    )
    is_spam = rng.random(rows) < 0.13
    row = np.repeat(np.arange(rows), 1 + rng.poisson(15, rows))
    chances = 1 / np.arange(1, len(words) + 1)
    word = rng.choice(len(words), len(row), p=chances / chances.sum())
    word = (word + 50 * (is_spam[row] & (rng.random(len(row)) < 0.3))) % len(words)
    style = rng.choice(4, len(row), p=[0.78, 0.1, 0.07, 0.05])
    tokens = pl.DataFrame({"row": row, "text": spellings.gather(word + len(words) * style)})
    texts = tokens.group_by("row", maintain_order=True).agg(pl.col("text").str.join(" "))
    return texts.select("text", y=pl.Series(np.where(is_spam, "spam", "ham")))
