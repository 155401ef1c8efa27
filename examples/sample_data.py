"""Writes the made-up tables that the walk-throughs use, into the working folder."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

random = np.random.default_rng(0)
WORDS = {
    "billing": "invoice charged refund card payment receipt twice price",
    "tech": "crashes error login slow sync export bug screen",
    "sales": "quote upgrade demo seats discount trial contract plan",
}
COMMON_WORDS = "the my please is we our again today help need after"


def customers(rows: int) -> pl.DataFrame:
    """Those on the free plan leave more, above all when they have had to call support."""
    plan = random.choice(["free", "plus", "team"], rows, p=[0.5, 0.35, 0.15])
    calls, months = random.poisson(1.4, rows), random.integers(1, 60, rows)
    minutes = random.gamma(9, 20, rows).round(1)
    risk = -2.2 + 0.7 * (plan == "free") + 2.6 * ((plan == "free") & (calls >= 3))
    risk += 1.3 * (months < 6) - (minutes - 180) / 70
    left = random.random(rows) < 1 / (1 + np.exp(-risk))
    columns = {"plan": plan, "months": months, "minutes": minutes, "calls": calls}
    return pl.DataFrame(columns | {"left": np.where(left, "yes", "no")})


def write_export(path: Path) -> None:
    """As a European spreadsheet saves it, with a title, gaps and careless spellings."""
    table = customers(4_000).with_row_index("customer", 10_000)
    lines = ["Customers, exported from the CRM", "", "customer;plan;months;minutes;calls;left"]
    for number, plan, months, minutes, calls, left in table.rows():
        plan = plan.upper() if random.random() < 0.05 else plan
        minutes = "N/A" if random.random() < 0.03 else str(minutes).replace(".", ",")
        left = "" if number >= 13_500 else left  # the current customers
        lines.append(f"C{number};{plan};{months};{minutes};{calls};{left}")
    path.write_text("\r\n".join(lines) + "\r\n", encoding="utf-8-sig")


def write_nights(folder: Path) -> None:
    """Ten days of history, tonight's rows, and the same with minutes turned into seconds."""
    for day in range(10):
        place = folder / "history" / f"day={date(2025, 3, 1) + timedelta(day)}"
        customers(400).write_parquet(place / "part.parquet", mkdir=True)
    tonight = customers(500).drop("left")
    tonight.write_csv(folder / "tonight.csv")
    tonight.with_columns(pl.col("minutes") * 60).write_csv(folder / "broken.csv")


def write_tickets(path: Path) -> None:
    """The last twenty have no team yet."""
    teams, texts = random.choice(list(WORDS), 600), []
    for team in teams:
        words = [*random.choice(WORDS[team].split(), 2), *random.choice(COMMON_WORDS.split(), 4)]
        words.append(random.choice(" ".join(WORDS.values()).split()))
        texts.append(" ".join(random.permutation(words)).capitalize())
    table = pl.DataFrame({"body": texts, "team": [*map(str, teams[:-20]), *[None] * 20]})
    table.with_row_index("id", 1).write_csv(path)


if __name__ == "__main__":
    write_export(Path("customers.csv"))
    write_nights(Path())
    write_tickets(Path("tickets.csv"))
