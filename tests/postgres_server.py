"""A throwaway PostgreSQL cluster on loopback, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def server_programs():
    """The folder that holds initdb, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian and debian[-1])
    return Path(found).parent if found else None


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="lazynb-pg-"))
        # PostgreSQL refuses to run as root.
        self._account = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        if self._account:
            shutil.chown(self.folder, "postgres")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def _run(self, program, *arguments):
        command = [server_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._account)

    def start(self):
        settings = f"-c listen_addresses=127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "-l", "log", "-w", "-o", settings, "start")

    def stop(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def __enter__(self):
        self._run(
            "initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"
        )
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
