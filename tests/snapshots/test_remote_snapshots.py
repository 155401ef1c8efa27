"""Snapshots and charts in a bucket."""

from datetime import timedelta

import obstore
import pytest

from lazynb import LazyNBError, NaiveBayes, load
from tests.jobs import TABLE

pytest_plugins = ["tests.s3_server"]


def test_saved_and_loaded(bucket):
    url, table = f"{bucket.url}/m.lnb", bucket.put("t.csv", TABLE.write_csv())
    taken = NaiveBayes(table, "y", storage_options=bucket.options).snapshot()
    taken.save(url)
    assert load(url, storage_options=bucket.options).predict({"x": 9}) == "B"
    with pytest.raises(LazyNBError, match="would replace a table"):
        taken.save(table)
    with pytest.raises(LazyNBError, match="no such file"):
        load(f"{bucket.url}/other.lnb")


def test_on_the_command_line(bucket, lazynb):
    url, table = f"{bucket.url}/m.lnb", bucket.put("t.csv", TABLE.write_csv())
    flags = [f"--storage-option={name}={value}" for name, value in bucket.options.items()]
    lazynb("snapshot", table, "-t", "y", "-o", url, *flags)
    lazynb("snapshot", url, "--add", table, "-o", url, *flags)
    lazynb("explain", url, "x=9", "--plot", f"{bucket.url}/why.svg", *flags)
    assert bucket.get("why.svg").startswith(b"<svg") and "8 rows" in repr(load(url))
    link = obstore.sign(bucket.store, "GET", "m.lnb", timedelta(hours=1))
    assert lazynb("predict", link, "x=9").stdout.startswith("Prediction: B")
    over = ["-i", table, "-o", url.replace("s3:", "s3a:"), "--format", "csv"]
    assert "would replace" in lazynb("classify", url, *over, check=False).stderr
