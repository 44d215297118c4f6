"""examples/haproxy, run from its own files: two instances, HAProxy, a primary and a replica."""

import contextlib
import csv
import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.endpoint import Endpoint
from support.postgres import Postgres
from support.proxy import PASSWORD, Proxy, groundwire
from support.system import PATIENCE, ROOT, free_port, is_listening, run, wait_until
from support.wire import Wire, query


class Replica(Postgres):
    def __init__(self, primary):
        self.primary = primary
        super().__init__()

    def _initialize(self):
        self.password = self.primary.password
        self._maintenance = self.endpoint("postgres")
        if self._account:
            shutil.chown(self.folder, **self._account)
        run(self.bin / "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync",
            "--pgdata", self.data, "--dbname", self.primary.admin.dsn(), cwd=self.folder,
            **self._account)

    def _load(self):
        wait_until(lambda: self.primary.admin.query(
            "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"), "the replica streams")


class Deployment:
    def __init__(self, folders, running):
        self.primary = running.enter_context(contextlib.closing(Postgres()))
        self.replica = running.enter_context(contextlib.closing(Replica(self.primary)))
        self.folder = shutil.copytree(ROOT / "examples" / "haproxy",
                                      folders.mktemp("haproxy") / "example")
        assert groundwire("cert", cwd=self.folder).returncode == 0
        shutil.copy(self.primary.certificate, self.folder / "postgres-ca.crt")
        self.front = Endpoint(free_port(), "billing", "agent", PASSWORD,
                              str(self.folder / "ca.crt"))
        self.instances = {name: self._start_instance(folders.mktemp(name), running)
                          for name in "ab"}
        self._start_haproxy(running)

    def _start_instance(self, folder, running):
        instance = Proxy(folder, None)
        instance.ini = self.folder / "groundwire.ini"
        instance.env = {
            "PORT": str(instance.port), "HTTP_PORT": str(free_port()),
            "PRIMARY": f"127.0.0.1:{self.primary.port}",
            "REPLICA": f"127.0.0.1:{self.replica.port}",
            "AGENT_PASSWORD": PASSWORD, "READER_PASSWORD": self.primary.password,
        }
        running.callback(instance.stop)
        instance.start()
        return instance

    def _start_haproxy(self, running):
        self._stats_port = free_port()
        stats = self.folder / "stats.cfg"
        stats.write_text(f"global\n    stats socket ipv4@127.0.0.1:{self._stats_port}\n")
        env = {f"{name.upper()}_{key}": instance.env[key]
               for name, instance in self.instances.items() for key in ("PORT", "HTTP_PORT")}
        haproxy = subprocess.Popen(
            ["/usr/sbin/haproxy", "-db", "-f", self.folder / "haproxy.cfg", "-f", stats],
            env={**os.environ, **env, "FRONT": f"127.0.0.1:{self.front.port}"})
        running.callback(haproxy.wait)
        running.callback(haproxy.terminate)
        wait_until(lambda: is_listening(self._stats_port), "HAProxy listens")

    def status(self, name):
        with socket.create_connection(("127.0.0.1", self._stats_port), PATIENCE) as stats:
            stats.sendall(b"show stat\n")
            rows = list(csv.DictReader(stats.makefile()))
        return next(row for row in rows if row["svname"] == name)

    def wait_for(self, name):
        wait_until(lambda: (row := self.status(name))["status"] == "UP"
                   and "L7OK" in row["check_status"], f"HAProxy finds {name} healthy")

    def logins(self, name):
        """The addresses in an instance's audit log."""
        lines = self.instances[name].log().splitlines()
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record["address"] for record in records if record["event"] == "login"]

    def instance_of(self, address):
        found = wait_until(lambda: [name for name in "ab" if address in self.logins(name)],
                           f"an audit log has {address}")
        assert len(found) == 1
        return found[0]

    def client(self, source):
        wire = Wire(self.front.host, self.front.port, source)
        wire.start_tls(self.front.tls_context())
        assert wire.login(self.front.identity, PASSWORD).status == "I"
        return wire

    def client_of(self, name, network):
        for source in (network + str(host) for host in range(1, 10)):
            wire = self.client(source)
            if self.instance_of(source) == name:
                return wire
            wire.socket.close()
        raise AssertionError(f"HAProxy sends nobody to {name}")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with contextlib.ExitStack() as running:
        yield Deployment(tmp_path_factory, running)


def check_cancel(deployment, client):
    for tls in (None, deployment.front.tls_context()):
        client.send(query("SELECT pg_sleep(60)"))
        wait_until(deployment.primary.sleepers, "the statement runs")
        client.cancel(tls_context=tls)
        assert client.read_until().error["M"] == "canceling statement due to user request"
        wait_until(lambda: not deployment.primary.sleepers(), "it stops upstream")


def check_addresses_and_cancels(deployment):
    used = set()
    for source in ("127.0.0.11", "127.0.0.12"):
        with deployment.client(source) as client:
            used.add(deployment.instance_of(source))
            check_cancel(deployment, client)
    assert used == {"a", "b"}


def check_cancel_after_an_instance_returns(deployment):
    """A hash of the address would send some of these cancels to the instance that came back."""
    deployment.instances["a"].stop()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(deployment.client(f"127.0.0.{n}")) for n in range(21, 24)]
        deployment.instances["a"].start()
        deployment.wait_for("a")
        # The table's entries must outlast their `expire` while a connection is open.
        clients[0].simple("SELECT pg_sleep(1.1)")
        for client in clients:
            check_cancel(deployment, client)


def read_until_told(front, told, answered):
    """Sends each statement until it is answered, and reconnects only if it is disconnected."""
    conn = None
    for number in itertools.takewhile(lambda _: not told.is_set(), itertools.count()):
        for attempts_left in (2, 1, 0):
            try:
                conn = conn or front.connect()
                row = conn.execute("SELECT %s::int, pg_sleep(0.01)", [number]).fetchone()
                break
            except psycopg.OperationalError:
                if not attempts_left or (conn and not conn.broken):
                    raise
                conn = None
        assert row[0] == number
        answered.append(number)
    conn.close()


@contextlib.contextmanager
def readers(front):
    """Yields a function that waits until each reader has had a few more answers."""
    told = threading.Event()
    answers = [[] for _ in range(3)]
    with ThreadPoolExecutor() as threads:
        futures = [threads.submit(read_until_told, front, told, each) for each in answers]

        def progress():
            for future, each in zip(futures, answers):
                goal = len(each) + 3
                wait_until(lambda: len(each) >= goal or future.done(), "a reader goes on")
        try:
            progress()
            yield progress
        finally:
            told.set()
        for future in futures:
            future.result()


def check_restarts(deployment):
    with readers(deployment.front) as progress:
        for turn, name in enumerate("ab"):
            with deployment.client_of(name, f"127.0.{turn + 1}.") as busy:
                busy.send(query("SELECT 'slow', pg_sleep(0.5)"))
                wait_until(lambda: deployment.primary.backends("query LIKE '%slow%'"), "it runs")
                deployment.instances[name].stop()
                assert busy.read_until().rows == [(b"slow", b"")]
            progress()
            deployment.instances[name].start()
            deployment.wait_for(name)


def check_failover(deployment):
    with deployment.front.connect() as conn:
        def is_on_replica():
            return conn.execute("SELECT pg_is_in_recovery()").fetchone()[0]

        orders = deployment.primary.reader.query("SELECT * FROM orders ORDER BY 1")
        assert not is_on_replica()
        with readers(deployment.front) as progress:
            deployment.primary.stop()
            progress()
            assert is_on_replica()
            assert conn.execute("SELECT * FROM orders ORDER BY 1").fetchall() == orders
            deployment.primary.start()
            deployment.replica.stop()
            progress()
            assert not is_on_replica()


def test_the_example(deployment):
    """One test, because xdist would make a deployment for each, and that is most of the time."""
    for name in "ab":
        deployment.wait_for(name)
    check_addresses_and_cancels(deployment)
    check_cancel_after_an_instance_returns(deployment)
    check_restarts(deployment)
    check_failover(deployment)
