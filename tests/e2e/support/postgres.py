"""A throw-away PostgreSQL on loopback, with TLS and SCRAM.

The role "postgres" is its superuser. The role "reader" can only SELECT, from the tables that the
schema "public" has or that the superuser later adds to it.
"""

import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from .endpoint import Endpoint
from .system import GUARD, PATIENCE, free_port, run, wait_until

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "ssl": "on",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "checkpoint_timeout": "1d",
    "jit": "off",
    "shared_buffers": "32MB",
    "max_prepared_transactions": "5",
    "timezone": "UTC",
}

GRANTS = """
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO reader;
"""


def find_binaries():
    if chosen := os.environ.get("POSTGRES_BIN"):
        return Path(chosen)
    found = [path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    assert found, "no PostgreSQL server: install the package postgresql, or set POSTGRES_BIN"
    return max(found, key=lambda path: float(path.parent.name))


class Database:
    """`admin` and `reader` are direct Endpoints, for the superuser and the SELECT-only role."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.admin = self.endpoint("postgres")
        self.reader = self.endpoint("reader")

    def endpoint(self, user):
        return Endpoint(self.server.port, self.name, user, self.server.password)

    def source(self, **fields):
        """A Source's fields, as "reader" over verify-full TLS. One set to None is left out."""
        fields = {
            "adapter": "postgres", "host": "127.0.0.1", "port": self.server.port,
            "dbname": self.name, "user": "reader", "password": self.server.password,
            "sslmode": "verify-full", "sslrootcert": str(self.server.certificate), **fields,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def superuser_source(self, **fields):
        return self.source(user="postgres", allow_privileged_role=True, **fields)

    def backends(self, condition="true"):
        """The pid, state and query of each other client of this database that meets `condition`."""
        return self.admin.query(
            "SELECT pid, state, query FROM pg_stat_activity WHERE datname = current_database()"
            f" AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND ({condition})")

    def sleepers(self):
        return self.backends("wait_event = 'PgSleep'")


class Postgres(Database):
    """The server, which also stands for its database "billing". All roles share one `password`."""

    def __init__(self):
        self.bin = find_binaries()
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="groundwire-postgres-"))
        self.data = self.folder / "data"
        self.certificate = self.data / "server.crt"
        self.process = None
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._account = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
        super().__init__(self, "billing")
        self._maintenance = Database(self, "postgres").admin
        try:
            self._initialize()
            self.start()
            self._load()
        except BaseException:
            self.close()
            raise

    def _initialize(self):
        if self._account:
            shutil.chown(self.folder, **self._account)
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        password_file.chmod(0o644)
        run(self.bin / "initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256",
            f"--pwfile={password_file}", "--encoding=UTF8", "--locale=C.UTF-8", self.data,
            cwd=self.folder, **self._account)
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=localhost", "-addext",
            "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout", "server.key",
            "-out", "server.crt", cwd=self.data, **self._account)
        with open(self.data / "postgresql.conf", "a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in SETTINGS.items())

    def _load(self):
        with self._maintenance.connect() as conn:
            self.version = conn.info.server_version // 10000
            conn.execute("CREATE DATABASE fixture")
        self.create_role("reader")
        schema = (GUARD / "schema-postgres.sql").read_text(encoding="utf-8")
        Database(self, "fixture").admin.query(schema + GRANTS)
        self.create_database(self.name)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self._maintenance.query("SELECT 1")
        except psycopg.OperationalError:
            return False

    def start(self):
        # With PGPASSWORD, a dblink back to this server would succeed if it were let through.
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [self.bin / "postgres", "-D", self.data, "-p", str(self.port)], cwd=self.folder,
                env={**os.environ, "PGPASSWORD": self.password}, stdout=log, stderr=log,
                **self._account)
        wait_until(self._is_ready, "PostgreSQL accepts connections")

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(PATIENCE)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def create_database(self, name=None):
        """A fresh copy of the guard schema."""
        name = name or f"billing_{next(self._numbers)}"
        self._maintenance.query(f"CREATE DATABASE {name} TEMPLATE fixture STRATEGY file_copy")
        return Database(self, name)

    def create_role(self, name=None, attributes=""):
        """Returns the name of a new login, with attributes such as "IN ROLE reader"."""
        name = name or f"role_{next(self._numbers)}"
        self._maintenance.query(f"CREATE ROLE {name} LOGIN PASSWORD '{self.password}' {attributes}")
        return name
