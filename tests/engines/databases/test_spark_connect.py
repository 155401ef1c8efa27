"""Spark Connect, against a server in a process of its own."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from unittest import mock

import polars as pl
import pytest
from pytest import approx

from lazynb import LazyNBError, NaiveBayes
from tests import backends
from tests.conftest import ROOT, lacking
from tests.engines.databases.test_connections import ANSWER, ROW, TABLE

SERVER = """
import sys
from pyspark.sql import SparkSession
from tests.backends import local_spark

SparkSession.builder = SparkSession.builder.config(map={
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[2],
})
session = local_spark(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
session.stop()
"""


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    if not all(map(importlib.util.find_spec, ["pyspark", "grpc"])) or not shutil.which("java"):
        lacking("Spark Connect needs Java 17 and pyspark[connect] (EXTRAS=test,test-engines)")
    from pyspark.sql.connect.session import SparkSession

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    folder = tmp_path_factory.mktemp("connect")
    command = [sys.executable, "-c", SERVER, folder, str(port)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with (
        subprocess.Popen(command, stdin=-1, stdout=-1, cwd=folder, env=environment) as server,
        mock.patch.dict(os.environ),  # pyspark notes there that it is in Connect mode
    ):
        assert b"ready\n" in iter(server.stdout.readline, b"")
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        yield backends.Spark(session)
        session.stop()


def test_a_spark_connect_session(remote, tmp_path):
    frame = pl.concat([TABLE, TABLE.head(1).with_columns(y=None)], how="vertical_relaxed")
    session, table = remote.connection, remote.load(frame)
    model, wanted = NaiveBayes(session, "y", table=table), NaiveBayes(frame, "y")
    assert model.predict_proba(ROW) == approx(ANSWER)
    assert model.fill().sort("x").equals(wanted.fill().sort("x"))
    assert wanted.classify(session, table=table, to=tmp_path / "out.csv") == 6
    with pytest.raises(LazyNBError, match=f"no table 'absent'.*{table}"):
        NaiveBayes(session, "y", table="absent").predict(ROW)
    with pytest.raises(LazyNBError, match=r"Spark failed.*CAST_INVALID_INPUT"):
        NaiveBayes(session, "y", table=table, where="CAST(c AS INT) > 0").predict(ROW)


def test_a_spark_connect_frame_is_classified_on_the_cluster(remote):
    frame = TABLE.rename({"c": "${c} `"})
    training, views = remote.frame(frame), remote.run("SHOW TABLES")
    found = NaiveBayes(training, "y", where="x > 0").classify(training, probabilities=True)
    wanted = NaiveBayes(frame, "y").classify(frame, probabilities=True)
    assert type(found) is type(training) and found.columns == wanted.columns
    assert sorted(map(tuple, found.collect())) == [approx(row) for row in wanted.rows()]
    assert remote.run("SHOW TABLES") == views


def test_spark_connect_follows_and_guards_files(remote, tmp_path):
    for name, part in (("flat", "."), ("split", "day=1")):
        folder = tmp_path / name
        (folder / part).mkdir(parents=True)
        TABLE.write_parquet(folder / part / "0.parquet")
        model = NaiveBayes(remote.connection.read.parquet(str(folder)), "y", features=["x", "c"])
        assert model.predict_proba(ROW) == approx(ANSWER)
        TABLE.with_columns(y=pl.lit("C")).write_parquet(folder / part / "1.parquet")
        assert "C" in model.predict_proba({})
        for guarded in (folder / part / "1.parquet", folder / "new.parquet"):
            with pytest.raises(LazyNBError, match="somewhere else"):
                model.classify(TABLE, to=guarded)
        assert model.classify(TABLE, to=tmp_path / "out.parquet") == 5


def test_ctrl_c_cancels_a_spark_connect_query(remote):
    endless = "SELECT id AS x, id % 2 AS y FROM range(1000000000000)"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ctrl_c = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])

    def once_it_runs(inflight_tasks, **_):
        """Spark can miss a cancellation that comes while it is still starting the job."""
        if inflight_tasks and ctrl_c.ident is None:
            ctrl_c.start()

    remote.connection.registerProgressHandler(once_it_runs)
    with pytest.raises(KeyboardInterrupt):
        NaiveBayes(remote.connection, "y", query=endless).predict({"x": 1})
    remote.connection.clearProgressHandlers()
    # Both of the server's cores would still be busy otherwise.
    assert remote.model(TABLE).predict_proba(ROW) == approx(ANSWER)
