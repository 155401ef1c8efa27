"""A forked worker answers or fails at once, and never hangs."""

import subprocess
import sys

import pytest

from tests.conftest import PENGUINS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems spawn by default")
START = f"""
import multiprocessing
import polars as pl
from lazynb import LazyNBError, NaiveBayes

nb, row = NaiveBayes({str(PENGUINS)!r}, "species"), {{"body_mass_g": 5500}}

def show(method, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(method, arguments).get(30))
        except LazyNBError as error:
            print("spawn" if "spawn method" in str(error) else error)
"""


def printed(code):
    return subprocess.check_output([sys.executable, "-c", START + code], text=True).split()


@pytest.mark.parametrize("use", ["nb.predict(row)", f"pl.read_csv({str(PENGUINS)!r})"])
def test_a_fork_works_until_polars_has_been_used(use):
    assert printed(f"show(nb.predict, row); {use}; show(nb.predict, row)") == ["Gentoo", "spawn"]


def test_a_snapshot_still_answers_one_row():
    code = """
taken = nb.snapshot()
show(taken.predict, row)
show(taken.predict, [row] * 3)
show(taken.classify, row)
show(taken.score, row | {"species": "Gentoo"})
show(taken.probabilities)
grouped = NaiveBayes(nb._source.origin, "species", by="island").snapshot()
show(grouped.predict, row | {"island": "Biscoe"})
"""
    assert printed(code) == ["Gentoo", *["spawn"] * 5]
