"""A PostgreSQL Source fails, or the proxy runs short, while clients check every answer."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.endpoint import raises
from support.load import BLOCKED, CLOSED, Load, lookup, series, snapshot, verdicts
from support.postgres import Postgres
from support.process import cpu_seconds, descriptors, limited, threads
from support.proxy import PASSWORD, executable
from support.relay import Relay
from support.rules import ORDER, refund, rule
from support.system import PATIENCE, free_port, is_listening, wait_until
from support.wire import Wire, query

ERRANDS = (lookup, series, snapshot, verdicts)
POOL_SIZE = 2
LOST = ("08", BLOCKED)
LATE = ("57014", *LOST)


@pytest.fixture
def relay(postgres):
    with Relay(postgres.port) as relay:
        yield relay


@pytest.fixture
def start(start_proxy):
    """A proxy with one Source, a rule on it, and a user "operator"."""
    def start(source, **settings):
        return start_proxy({"pg": {"pool_size": POOL_SIZE, **source}}, settings=settings,
                           rules={"refund": refund("pg")},
                           users={"agent": {}, "operator": {"admin": True}})
    return start


@contextlib.contextmanager
def no_leak(proxy):
    """Once the clients have gone, only idle connections to the Source may be left of them."""
    def others():
        with proxy.wire("groundwire", "operator") as wire:
            *_, idle, busy, waiting = map(bytes.decode, wire.simple("SHOW POOLS").rows[0])
            return (busy, waiting) == ("0", "0") and descriptors(proxy) - int(idle)

    before = others()
    yield
    wait_until(lambda: 0 < others() <= before, "the descriptors are back")


def kill(server):
    """As a power cut would, so that no process says goodbye."""
    pid = server.process.pid
    server.process.send_signal(signal.SIGSTOP)
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    server.process.kill()
    server.process.wait()
    (server.data / "postmaster.pid").unlink()


def test_a_source_restarted_and_killed(start):
    with contextlib.closing(Postgres()) as server:
        proxy = start(server.source())
        with no_leak(proxy), Load(proxy.endpoint(), ERRANDS) as load:
            for end in (Postgres.stop, kill):
                with load.expecting(*LOST):
                    end(server)
                    load.wait_for("08001")
                    load.wait_for(BLOCKED)
                    server.start()
        proxy.stop()


@pytest.mark.parametrize("sslmode", ["disable", "verify-full"])
def test_a_source_cut_off_in_mid_result(start, postgres, relay, sslmode):
    proxy = start(postgres.source(port=relay.port, sslmode=sslmode))
    with no_leak(proxy), Load(proxy.endpoint(), ERRANDS) as load, load.expecting(*LOST):
        for turn in range(8):
            relay.cut_after(7 + turn * 9001, reset=turn % 2)
            wait_until(lambda: relay.cuts > turn, "the connection is cut")
    assert load.failures["08006"]


def test_a_source_frozen_and_thawed(start, postgres, relay):
    proxy = start(postgres.source(port=relay.port, statement_timeout_ms=1000))
    with no_leak(proxy), Load(proxy.endpoint(), ERRANDS) as load:
        with load.expecting(*LATE), relay.frozen():
            load.wait_for("57014")


@pytest.mark.parametrize("text", [b"pg_has_role", b"SELECT 7", b"pg_advisory_unlock_all"],
                         ids=["login", "statement", "sweep"])
def test_a_host_that_stays_frozen_gives_way_to_the_next(start, postgres, relay, text):
    proxy = start(postgres.source(host=[f"127.0.0.1:{relay.port}", "127.0.0.1"], pool_size=1,
                                  connect_timeout=1, statement_timeout_ms=300, sslmode="disable"))

    def is_served():
        with Wire("127.0.0.1", proxy.port) as wire:
            return (not wire.login(proxy.endpoint().identity, PASSWORD).error
                    and wire.simple("SELECT 7").rows == [(b"7",)])

    relay.freeze_at(text)
    wait_until(lambda: relay.is_frozen or is_served(), "the first host is used")
    wait_until(lambda: relay.is_frozen, "it freezes")
    wait_until(is_served, "the next host answers")


def test_sigterm_while_a_source_is_frozen(start, postgres, relay):
    proxy = start(postgres.source(port=relay.port, connect_timeout=1, statement_timeout_ms=1000))
    with Load(proxy.endpoint(), ERRANDS) as load, load.expecting(*LATE, "57P01", CLOSED):
        relay.freeze()
        load.wait_for("57014")
        proxy.stop()
        load.stop()


@pytest.mark.parametrize("how", ["terminated", "reset", "unnoticed"])
def test_clients_do_not_see_idle_connections_killed(start, database, relay, how):
    proxy = start(database.source(port=relay.port))
    with contextlib.ExitStack() as stack:
        stack.enter_context(no_leak(proxy))
        wires = [stack.enter_context(proxy.wire()) for _ in range(6)]
        for turn in range(3):
            with relay.frozen() if how == "unnoticed" else contextlib.nullcontext():
                if how == "reset":
                    relay.reset()
                else:
                    for pid, *_ in database.backends():
                        database.admin.query("SELECT pg_terminate_backend(%s)", [pid])
                for number, wire in enumerate(wires):
                    wire.send(query(f"SELECT {turn}, {number}"))
            for number, wire in enumerate(wires):
                assert wire.read_until().rows == [(b"%d" % turn, b"%d" % number)]
            wait_until(lambda: proxy.endpoint("groundwire", "operator").query("SHOW POOLS")[0][-2]
                       == 0, "all are idle")
    assert relay.accepted > 3


def test_a_wrong_password_is_tried_once_a_second(start, postgres, relay):
    role = postgres.create_role(attributes="IN ROLE reader")
    proxy = start(postgres.source(port=relay.port, user=role), workers=4)
    with no_leak(proxy), Load(proxy.endpoint(), ERRANDS, clients=8) as load, load.expecting(*LOST):
        postgres.admin.query(f"ALTER ROLE {role} PASSWORD 'changed'")
        logins, began = relay.accepted, time.monotonic()
        relay.reset()
        load.wait_for("08001", 8)
        logins, seconds = relay.accepted - logins, time.monotonic() - began
        postgres.admin.query(f"ALTER ROLE {role} PASSWORD '{postgres.password}'")
    assert 0 < logins <= POOL_SIZE + seconds


def test_descriptors_run_out(start, postgres, relay):
    proxy = start(postgres.source(port=relay.port))
    with no_leak(proxy), Load(proxy.endpoint(), ERRANDS) as load, contextlib.ExitStack() as stack:
        shortage = stack.enter_context(contextlib.ExitStack())
        shortage.enter_context(limited(proxy, resource.RLIMIT_NOFILE, 3))
        waiting = [stack.enter_context(Wire("127.0.0.1", proxy.port)) for _ in range(5)]
        wait_until(lambda: "Too many open files" in proxy.log(), "accepting fails")
        load.wait_for_answers()
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "not reloaded" in proxy.log(), "reloading fails")
        with load.expecting(*LOST):
            relay.reset()
            began, used = time.monotonic(), cpu_seconds(proxy)
            load.wait_for("08001", 8)
            assert cpu_seconds(proxy) - used < (time.monotonic() - began) / 4
            shortage.close()
        assert waiting[-1].login(proxy.endpoint().identity, PASSWORD).status == "I"


def test_the_audit_disk_fills_and_is_cleared(start, postgres, tmp_path):
    # A limit on the size of files, which the proxy's other log stays under.
    path, earlier = tmp_path / "audit.jsonl", 1 << 20
    path.write_text("\n" * earlier)
    proxy = start(postgres.source(), audit_log=path, audit_statements=True)
    with Load(proxy.endpoint(), ERRANDS) as load:
        with limited(proxy, resource.RLIMIT_FSIZE, path.stat().st_size + 1000):
            wait_until(lambda: "could not write the audit log" in proxy.log(), "the disk is full")
            load.wait_for_answers()
    proxy.stop()
    lines = path.read_text()[earlier:].splitlines()
    entries = [json.loads(line) for line in lines if line.endswith("}")]
    assert len(lines) - len(entries) <= 1  # the one that was torn
    lost = sum(entry["lines"] for entry in entries if entry["event"] == "dropped")
    assert 0 < lost == entries[-1]["seq"] - len(entries)


def test_nobody_reads_the_audit_log_and_the_log(start, postgres, relay):
    proxy = start(postgres.source(port=relay.port), audit_statements=True)
    proxy.stop()
    proxy.process = process = subprocess.Popen([executable(), "serve", "-c", proxy.ini],
                                               stderr=subprocess.PIPE)
    wait_until(lambda: is_listening(proxy.port), "the proxy listens")
    with process.stderr as pipe:
        end = os.open(f"/proc/{process.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
        with open(end, "wb", 0) as filler:
            while filler.write(b"\n"):
                pass
        with Load(proxy.endpoint(), ERRANDS) as load:
            with load.expecting(*LOST):
                relay.reset()
                relay.cut_after(0)
                wait_until(lambda: relay.cuts, "a connection fails")
            proxy.reload()
            proxy.rules |= {f"{'r' * 80}{number}": {"unknown": 1} for number in range(500)}
            with raises("F0000"):
                proxy.reload()
        process.terminate()
        log = pipe.read().decode()
    assert process.wait(PATIENCE) == 0, log
    assert "configuration reloaded" in log and '"event":"verdict"' in log
    assert "lines of this log were dropped" in log


def test_reloading_in_a_loop_leaks_nothing(start, postgres):
    proxy = start(postgres.source())
    with no_leak(proxy), Load(proxy.endpoint(), (lookup, series, verdicts)):
        before = threads(proxy)
        for turn in range(60):
            proxy.sources["pg"]["connect_timeout"] = 10 + turn // 6
            proxy.reload()
    wait_until(lambda: threads(proxy) <= before + POOL_SIZE, "the old Sources' threads end")


def test_a_check_that_waits_to_retry_outlives_its_sources_pool(start_proxy, postgres):
    check = {"source": "pg", "query": ORDER, "match": "status=delivered", "retries": 3}
    proxy = start_proxy({"pg": postgres.source(port=free_port())}, rules={"down": rule(check)},
                        users={"agent": {}, "operator": {"admin": True}})
    with proxy.wire("groundwire") as wire:
        wire.send(query("""SELECT * FROM ground.check('down', '{"id": "o1"}')"""))
        wait_until(lambda: "could not connect" in proxy.log(), "the first attempt fails")
        proxy.sources["pg"]["pool_size"] = 3
        proxy.reload()
        assert wire.read_until().rows[0][0] == b"block"
