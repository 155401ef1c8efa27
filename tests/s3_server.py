"""A throwaway S3 server on loopback, and the fixtures that give a test its own bucket.

Test modules both import this and name it in `pytest_plugins`, hence PYTEST_DONT_REWRITE.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path

import pytest
from obstore.store import S3Store

from tests.conftest import lacking

KEY, SECRET = "DUMMYKEYID0123", "dummy/secret+0123456789"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="lazynb-s3-"))
        self.data, self.port = self.folder / "data", free_port()

    def __enter__(self):
        settings = {
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.data]
        self.data.mkdir()
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
        try:
            self._wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _wait(self):
        bucket, deadline = Bucket(self), time.monotonic() + 60
        while True:
            try:
                return bucket.put("ready", b"yes")
            except Exception:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"MinIO did not start: {(self.folder / 'log').read_text()}")
                time.sleep(0.1)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def unfinished_uploads(self):
        """A part that was on its way may leave a bare folder, so only an upload's record counts."""
        return list((self.data / ".minio.sys" / "multipart").glob("*/*/xl.meta"))


class Bucket:
    def __init__(self, server):
        self.server, self.name = server, f"b{uuid.uuid4().hex[:12]}"
        (server.data / self.name).mkdir()  # MinIO takes each folder for a bucket
        self.url, self.options = f"s3://{self.name}", options_for(server.port)
        self.store = S3Store(self.name, config=self.options, client_options={"allow_http": True})

    def put(self, key, content):
        self.store.put(key, content.encode() if isinstance(content, str) else content)
        return f"{self.url}/{key}"

    def put_folder(self, folder):
        for path in filter(Path.is_file, folder.rglob("*")):
            self.put(path.relative_to(folder).as_posix(), path.read_bytes())

    def get(self, key):
        return bytes(self.store.get(key).bytes())

    def listed(self):
        return sorted(entry["path"] for entry in self.store.list().collect())


def options_for(port):
    return {
        "aws_endpoint_url": f"http://127.0.0.1:{port}",
        "aws_region": "us-east-1",
        "aws_access_key_id": KEY,
        "aws_secret_access_key": SECRET,
    }


class Relay:
    """Passes connections on to the server, and counts the bytes that go each way."""

    def __init__(self, server):
        self._listener, self._target = socket.create_server(("127.0.0.1", 0)), server.port
        self.options = options_for(self._listener.getsockname()[1])
        self.passed = {"up": 0, "down": 0}
        self.on_data = lambda: None
        self._sockets, self._lock = [self._listener], threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [client, server]
                for way in ((client, server, "up"), (server, client, "down")):
                    threading.Thread(target=self._pass, args=way, daemon=True).start()

    def _pass(self, source, target, direction):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                with self._lock:
                    self.passed[direction] += len(data)
                    self.on_data()
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="session")
def s3_server():
    if shutil.which("minio") is None:
        lacking("MinIO is not installed (conda-forge's minio-server)")
    with Server() as running:
        yield running


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path_factory):
    """An empty bucket. The environment names the same server, so no client looks for another."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made, home = Bucket(s3_server), tmp_path_factory.mktemp("home")
    for name, value in {**made.options, "aws_ec2_metadata_disabled": "true"}.items():
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", made.options["aws_endpoint_url"])
    monkeypatch.setenv("HOME", str(home))
    return made
