"""A throw-away MariaDB on loopback, as the session fixture `mariadb`.

$MYSQL_BIN names the folder of another server's `mysqld`, such as Oracle's MySQL.
A test module takes part with `from mariadb import mariadb  # noqa: F401`.
"""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.system import GUARD, PATIENCE, free_port, is_listening, run, wait_until

PASSWORD = "mysql-test-password"
END = "end of script"
LOGINS = f"""
    CREATE DATABASE billing CHARACTER SET utf8mb4;
    CREATE USER admin IDENTIFIED BY '{PASSWORD}';
    GRANT ALL ON *.* TO admin;
    CREATE USER reader IDENTIFIED BY '{PASSWORD}';
    GRANT SELECT, SHOW VIEW ON billing.* TO reader;
"""


def for_oracle(schema):
    """MySQL has no sequences and no SET STATEMENT, and other names for two settings."""
    schema = re.sub(r"CREATE SEQUENCE.*|SET STATEMENT tx_read_only = 0 FOR ", "", schema)
    return (schema.replace("tx_read_only", "transaction_read_only")
            .replace("max_statement_time", "max_execution_time"))


class Server:
    """Its database "billing" holds tests/guard/schema-mysql.sql. It may write files in `mark`."""

    def __init__(self, certificates=None):
        self._cleanup = contextlib.ExitStack()
        self.folder = Path(self._cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="groundwire-mysql-")))
        self.mark = self.folder / "mark"
        self.mark.mkdir()
        self.port = free_port()
        self._path = os.environ.get("MYSQL_BIN", "/usr/sbin:/usr/bin")
        self._server = self._program("mariadbd", "mysqld")
        self.is_mariadb = "MariaDB" in run(self._server, "--version").stdout
        try:
            self._install(certificates)
            schema = (GUARD / "schema-mysql.sql").read_text(encoding="utf-8")
            schema = schema.replace("{mark}", str(self.mark))
            self.sql(f"{LOGINS} USE billing;\n{schema if self.is_mariadb else for_oracle(schema)}")
        except BaseException:
            self.close()
            raise

    def _program(self, *names):
        found = [path for name in names if (path := shutil.which(name, path=self._path))]
        assert found, f"no {names[0]} in {self._path}"
        return found[0]

    def _install(self, certificates):
        options = ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}",
                   "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=0",
                   *(["--user=root"] if os.geteuid() == 0 else [])]
        if self.is_mariadb:
            options.append("--innodb-log-file-size=4M")
            run(self._program("mariadb-install-db"), *options, "--skip-test-db",
                "--auth-root-authentication-method=normal")
        else:
            run(self._server, *options, "--initialize-insecure")
            options += ["--mysqlx=0", "--skip-log-bin"]
        if certificates:
            options += [f"--ssl-cert={certificates}/server.crt",
                        f"--ssl-key={certificates}/server.key"]
        else:
            options.append("--skip-ssl" if self.is_mariadb else "--tls-version=")
        self._command = [
            self._server, *options, "--bind-address=127.0.0.1", f"--port={self.port}",
            f"--socket={self.folder}/socket", f"--secure-file-priv={self.mark}",
            "--default-time-zone=+05:00"]  # so that a time which is not in UTC shows
        self.start()

    def start(self):
        """Also starts it again, once a test has killed `process`."""
        (self.folder / "socket").unlink(missing_ok=True)
        with open(self.folder / "log", "w") as log:
            self.process = process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._cleanup.callback(process.wait, PATIENCE)
        self._cleanup.callback(process.kill)
        wait_until(lambda: process.poll() is not None
                   or is_listening(self.port) and (self.folder / "socket").exists(),
                   "the server listens")
        assert process.poll() is None, (self.folder / "log").read_text()
        self._root = self._cleanup.enter_context(self.session())

    def close(self):
        self._cleanup.close()

    def session(self):
        """Another session of root's, for `sql`. It ends with its `with` block."""
        return subprocess.Popen(
            ["mariadb", "--no-defaults", f"--socket={self.folder}/socket", "--user=root",
             "--batch", "--raw", "--unbuffered", "--force", "--skip-column-names",
             "--default-character-set=utf8mb4"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            encoding="utf-8")

    def sql(self, script, session=None):
        """Runs a script, by default in root's shared session, and returns its rows as text."""
        client = session or self._root
        print(f"{script.rstrip().rstrip(';')};\nSELECT '{END}';", file=client.stdin, flush=True)
        lines = list(itertools.takewhile(f"{END}\n".__ne__, client.stdout))
        assert client.poll() is None, lines
        assert not any(line.startswith("ERROR ") for line in lines), lines
        return [tuple(line[:-1].split("\t")) for line in lines]

    def source(self, **fields):
        """The fields of a Source whose login can only read."""
        return {"adapter": "mysql", "host": "127.0.0.1", "port": self.port, "database": "billing",
                "user": "reader", "password": PASSWORD, **fields}


@pytest.fixture(scope="session")
def mariadb(certificates):
    with contextlib.closing(Server(certificates)) as server:
        yield server
