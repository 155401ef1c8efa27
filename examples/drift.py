"""A stream whose rule flips halfway. With a half-life the model recovers; without, it does not."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from lazynb import NaiveBayes

DAYS, ROWS_A_DAY, START = 120, 50, datetime(2024, 1, 1)

rng = np.random.default_rng(0)
day = np.repeat(np.arange(DAYS), ROWS_A_DAY)
price = rng.normal(50, 10, len(day))
is_cheap = price + rng.normal(0, 2, len(day)) < 50
orders = pl.DataFrame(
    {
        "at": [START + timedelta(days=int(number)) for number in day],
        "price": price,
        "returned": is_cheap == (day < DAYS // 2),
    }
)

print("day  plain  half_life=5d")
for today in (50, 65, 80, 95):
    then = {"time": "at", "as_of": START + timedelta(days=today)}
    next_week = orders.filter((day > today) & (day <= today + 7))
    plain = NaiveBayes(orders, "returned", **then).score(next_week)
    recent = NaiveBayes(orders, "returned", half_life="5d", **then).score(next_week)
    print(f"{today:3}  {plain:5.0%}  {recent:5.0%}")
