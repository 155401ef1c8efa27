"""A throwaway MySQL or MariaDB server on loopback, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import pymysql

_START_SECONDS = 120
_SMALL = [
    "--innodb-buffer-pool-size=64M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--performance-schema=0",
    "--skip-log-bin",
]
_OWN = {
    "mysql": ["--mysqlx=OFF", "--innodb-flush-method=nosync"],
    "mariadb": ["--innodb-log-file-size=16M", "--debug-no-sync"],
}


@cache
def server_program(name):
    """The server of "mysql" or "mariadb", or None. MariaDB answers to the name mysqld too."""
    for folder in [*os.get_exec_path(), "/usr/sbin"]:
        for program in filter(None, (shutil.which(p, path=folder) for p in ("mysqld", "mariadbd"))):
            version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
            if version and ("MariaDB" in version) == (name == "mariadb"):
                return Path(program)
    return None


class Server:
    """`settings` are further options for the server, such as a larger buffer pool."""

    def __init__(self, name, *settings):
        self.name, self._settings = name, settings
        self.folder = Path(tempfile.mkdtemp(prefix=f"lazynb-{name}-"))
        self._common = ["--no-defaults", f"--datadir={self.folder / 'data'}", *_SMALL, *_OWN[name]]
        # A server that starts deletes every server's scratch tables in its temporary folder.
        self._common.append(f"--tmpdir={self.folder}")
        if os.geteuid() == 0:
            self._common.append("--user=root")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"{name}://root@127.0.0.1:{self.port}/lazynb"

    def connect(self, **options):
        """A PyMySQL connection, by default as root and in autocommit."""
        usual = {"user": "root", "database": "lazynb", "autocommit": True, "ssl_disabled": True}
        return pymysql.connect(host="127.0.0.1", port=self.port, **usual | options)

    def start(self):
        log = self.folder / "log"
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        command = [server_program(self.name), *self._common, *place, *self._settings]
        with log.open("a") as file:
            self._process = subprocess.Popen(command, stdout=file, stderr=file)
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                with self.connect(database=None) as connection:
                    connection.query("CREATE DATABASE IF NOT EXISTS lazynb CHARACTER SET utf8mb4")
                return
            except pymysql.OperationalError:
                time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"{self.name} did not start:\n{log.read_text()}")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        program = server_program(self.name)
        command = [program, *self._common, "--initialize-insecure"]
        if self.name == "mariadb":
            install = program.parent.parent / "bin" / "mariadb-install-db"
            access = ["--auth-root-authentication-method=normal", "--skip-test-db"]
            command = [install, *self._common, *access]
        subprocess.run(command, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
