"""Compares a view from `sql()` with the library's own answers."""

import itertools

import polars as pl
from pytest import approx

from lazynb import NaiveBayes
from tests.backends import backticked

_numbers = itertools.count()


def numbered(database, rows):
    """Loads the rows with their positions, and returns the table's name."""
    return database.load(rows.with_columns(position_=pl.int_range(pl.len())))


def assert_same(database, source, wanted, tolerance=1e-6):
    """The FROM item has the answers of the frame from `classify`."""
    names = wanted.columns[wanted.columns.index("prediction") :]
    listed = ", ".join(map(backticked if database.name == "spark" else database.quoted, names))
    found = database.run(f"SELECT {listed} FROM {source} ORDER BY position_")
    assert [row[0] for row in found] == wanted["prediction"].to_list()
    assert [row[1:] for row in found] == [
        approx(row, abs=tolerance) for row in wanted[names[1:]].rows()
    ]


def assert_matches(database, model, rows, tolerance=1e-6, probabilities=False):
    sql = model.sql(numbered(database, rows), probabilities=probabilities)
    wanted = model.classify(rows, probabilities=probabilities)
    assert_same(database, f"({sql}) AS v", wanted, tolerance)
    return sql


class LiveView:
    """A stored view over a table that can grow."""

    def __init__(self, database, frame, rows, probabilities=False, **options):
        self.database, self.frame, self.name = database, frame, f"view_{next(_numbers)}"
        self.table = database.load(frame)
        self.model = NaiveBayes(database.connection, "y", table=self.table, **options)
        self.sql = self.model.sql(numbered(database, rows), probabilities=probabilities)
        view = "TEMPORARY VIEW" if database.name == "spark" else "VIEW"
        database.run(f"CREATE {view} {self.name} AS {self.sql}")

    def insert(self, more):
        if self.database.name == "spark":  # whose test tables are views of frames
            self.frame = pl.concat([self.frame, more])
            self.database.load(self.frame, self.table)
        else:
            self.database.run(f"INSERT INTO {self.table} SELECT * FROM {self.database.load(more)}")

    def assert_gives(self, wanted, tolerance=1e-6):
        assert_same(self.database, self.name, wanted, tolerance)
