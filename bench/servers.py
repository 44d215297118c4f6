"""The servers that the benchmarks compare, on loopback, each stopped when its block ends."""

import contextlib
import dataclasses
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

PASSWORD = "bench-password"
ORDERS = 100_000

SCHEMA = f"""
CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
CREATE TABLE customers AS
  SELECT n AS customer_id, 'Customer ' || n AS name FROM generate_series(1, 10000) n;
CREATE TABLE orders AS
  SELECT n AS order_id, n % 10000 + 1 AS customer_id, 'delivered' AS status,
         (n % 50000 / 100.0 + 1)::numeric(12, 2) AS refundable_balance,
         timestamptz '2026-01-01' + n * interval '1 minute' AS delivered_at
  FROM generate_series(1, {ORDERS}) n;
ALTER TABLE customers ADD PRIMARY KEY (customer_id);
ALTER TABLE orders ADD PRIMARY KEY (order_id);
GRANT SELECT ON customers, orders TO reader;
VACUUM ANALYZE;
"""

# PostgreSQL and PgBouncer refuse to run as root.
ACCOUNT: dict[str, Any] = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}


@dataclasses.dataclass(frozen=True)
class Setup:
    """What both proxies are given alike."""

    login: str = "scram-sha-256"
    tls: bool = False
    pool_size: int = 8
    pool_mode: str = "transaction"  # PgBouncer's; Groundwire has no modes
    unix: bool = False  # Groundwire also listens in the rig's folder


@dataclasses.dataclass(frozen=True)
class Server:
    port: int
    pid: int
    ca: Path | None = None

    def dsn(self, database: str = "billing") -> str:
        tls = f"sslmode=verify-full sslrootcert={self.ca}" if self.ca else "sslmode=disable"
        return (f"host=127.0.0.1 port={self.port} dbname={database} user=reader "
                f"password={PASSWORD} gssencmode=disable {tls}")

    def memory(self, field: str = "RssAnon") -> int:
        """Bytes, from /proc."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(command: Sequence[str | Path], port: int, log: Path, **account: Any) -> Iterator[int]:
    """Yields the process id once it listens."""
    with open(log, "a") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent, **account)
    try:
        for _ in range(1000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                    break
            time.sleep(0.02)
        if process.poll() is not None:
            raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
        yield process.pid
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Rig:
    """A scratch folder with certificates and a loaded PostgreSQL, to put proxies in front of."""

    def __init__(self, executable: Path, stack: contextlib.ExitStack) -> None:
        self.executable = executable
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="groundwire-")))
        self.ca = self.folder / "ca.crt"
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: int(p.parent.name))
        subprocess.run([executable, "cert"], cwd=self.folder, check=True, capture_output=True)
        if ACCOUNT:
            for path in [self.folder, *self.folder.iterdir()]:
                shutil.chown(path, pwd.getpwnam("nobody").pw_uid)
        self.postgres = stack.enter_context(self._postgres())

    @contextlib.contextmanager
    def _postgres(self) -> Iterator[Server]:
        data, port = self.folder / "data", free_port()
        subprocess.run([self.bin / "initdb", "--no-sync", "-U", "postgres", "-E", "UTF8",
                        "--locale=C.UTF-8", "-A", "trust", "--auth-host=scram-sha-256", data],
                       check=True, capture_output=True, cwd=self.folder, **ACCOUNT)
        settings = ["listen_addresses=127.0.0.1", f"unix_socket_directories={self.folder}",
                    "max_connections=200", "fsync=off", "autovacuum=off", "ssl=on",
                    f"ssl_cert_file={self.folder}/server.crt",
                    f"ssl_key_file={self.folder}/server.key"]
        command: list[str | Path] = [self.bin / "postgres", "-D", data, "-p", str(port)]
        command += [f"--{setting}" for setting in settings]
        with running(command, port, self.folder / "postgres.log", **ACCOUNT) as pid:
            local = ["-h", str(self.folder), "-p", str(port), "-U", "postgres"]
            while subprocess.run([self.bin / "pg_isready", "-q", *local]).returncode == 1:
                time.sleep(0.05)
            subprocess.run([self.bin / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", *local], text=True,
                           input=f"CREATE DATABASE billing;\n\\c billing\n{SCHEMA}", check=True)
            yield Server(port, pid)

    def direct(self, setup: Setup) -> Server:
        return dataclasses.replace(self.postgres, ca=self.ca if setup.tls else None)

    @contextlib.contextmanager
    def pgbouncer(self, setup: Setup) -> Iterator[Server]:
        port = free_port()
        secret = self._secret(setup)
        if secret:  # PgBouncer logs in upstream with its client's keys, so the verifiers must agree
            subprocess.run([self.bin / "psql", "-Xq", "-h", self.folder, "-U", "postgres", "-p",
                            str(self.postgres.port), "-c",
                            f"ALTER ROLE reader PASSWORD '{secret}'"], check=True)
        (self.folder / "users.txt").write_text(f'"reader" "{secret}"\n')
        tls = ("client_tls_sslmode = require\nclient_tls_cert_file = server.crt\n"
               "client_tls_key_file = server.key\n")
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\nbilling = host=127.0.0.1 port={self.postgres.port} user=reader "
            f"password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = {setup.login}\nauth_file = users.txt\npool_mode = {setup.pool_mode}\n"
            f"default_pool_size = {setup.pool_size}\nmax_client_conn = 10000\n"
            f"listen_backlog = 4096\nserver_tls_sslmode = disable\n"
            f"log_disconnections = 0\n{tls if setup.tls else ''}")
        with running(["/usr/sbin/pgbouncer", "pgbouncer.ini"], port, self.folder / "pgbouncer.log",
                     **ACCOUNT) as pid:
            yield Server(port, pid, self.ca if setup.tls else None)

    def _secret(self, setup: Setup) -> str:
        """A verifier, so that neither proxy derives keys from a password at each login."""
        done = subprocess.run([self.executable, "passwd"], input=PASSWORD, text=True, check=True,
                              capture_output=True)
        return done.stdout.strip() if setup.login != "trust" else ""

    @contextlib.contextmanager
    def groundwire(self, setup: Setup, sources: dict[str, Any] | None = None,
                   rules: dict[str, Any] | None = None, **fields: Any) -> Iterator[Server]:
        """With default settings. `fields` are added to the Source "billing"."""
        port = free_port()
        sources = {"billing": {
            "adapter": "postgres", "host": "127.0.0.1", "port": self.postgres.port,
            "dbname": "billing", "user": "reader", "password": PASSWORD, "sslmode": "disable",
            "pool_size": setup.pool_size, **fields}, **(sources or {})}
        (self.folder / "grounding.yaml").write_text(
            json.dumps({"sources": sources, "rules": rules or {}}))
        tls = "tls_cert = server.crt\ntls_key = server.key\n"
        tls += "tls_ca = ca.crt\n" if setup.login == "cert" else ""
        password = f"password = {self._secret(setup)}\n" if "scram" in setup.login else ""
        unix = f", {self.folder}:{port}" if setup.unix else ""
        (self.folder / "groundwire.ini").write_text(
            f"[proxy]\nlisten = 127.0.0.1:{port}{unix}\ngrounding = grounding.yaml\n"
            f"{tls if setup.tls else ''}"
            f"[user reader]\nauth = {setup.login}\n{password}sources = {', '.join(sources)}\n")
        with running([self.executable, "serve", "-c", "groundwire.ini"], port,
                     self.folder / "groundwire.log") as pid:
            yield Server(port, pid, self.ca if setup.tls else None)
