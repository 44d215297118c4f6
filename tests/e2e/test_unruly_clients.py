"""Clients that vanish or stop reading, while others keep checking their own answers."""

import contextlib
import itertools
import select

import pytest

from support.load import Load, lookup, series, snapshot
from support.process import capped, descriptors
from support.rules import refund
from support.sqlite import sqlite_source
from support.system import MIB, reset_on_close, wait_until
from support.wire import FLUSH, SYNC, bind, close, describe, execute, parse, query

ORDERS = "SELECT * FROM orders"
# A million rows of 1 KB, made as they are read.
GIGABYTE = ("WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless"
            f" WHERE n < 1000000) SELECT n, '{'x' * 1000}' AS status FROM endless")
LEASE = "BEGIN ISOLATION LEVEL REPEATABLE READ"
CHECK = """SELECT * FROM ground.check('refund', '{"id": "o1", "amount": 1}', $1)"""

CONVERSATIONS = {
    "simple": [query(ORDERS), query(f"BEGIN; {ORDERS}; SELECT 1 / 0"), query("ROLLBACK")],
    "extended": [parse(ORDERS, "s"), describe("S", "s"), bind((), "s"), describe("P"), execute(),
                 close("S", "s"), SYNC],
    "copy": [parse("COPY orders TO STDOUT"), bind(), execute(), SYNC,
             query("COPY orders TO STDOUT")],
    "lease": [query(LEASE), query(f"DECLARE c CURSOR FOR {ORDERS}"), query("FETCH c"),
              parse(ORDERS), bind(portal="p"), execute("p", 1), SYNC, query("COMMIT")],
    "rule": [parse(CHECK), bind(['{"customer_id": "c1"}']), execute(), SYNC],
}


@pytest.fixture
def proxy(start_proxy, database, sqlite_path):
    """Its pools are small, so a connection that is not given back stops everyone."""
    patient = {"pool_size": 2, "statement_timeout_ms": 60000}
    return start_proxy(
        {"pg": database.source(**patient), "lite": sqlite_source(sqlite_path, **patient)},
        rules={"refund": refund("pg")},
        users={"agent": {"auth": "trust", "password": None, "admin": True}}, tls=False)


@contextlib.contextmanager
def others(proxy, database, source="pg"):
    """Afterwards nothing may be left of any client: in the proxy, its pools or the server."""
    errands = [lookup, series, snapshot] if source == "pg" else [lookup, series]
    with proxy.connect("groundwire") as admin:
        with Load(proxy.endpoint(source), errands, clients=2, pause=0.02):
            before = descriptors(proxy)
            yield

        def is_at_rest():
            pools = admin.execute("SHOW POOLS")
            names = [column.name for column in pools.description]
            return not any(row[names.index(name)] for row in pools for name in ("busy", "waiting"))

        wait_until(lambda: len(admin.execute("SHOW CLIENTS").fetchall()) == 1, "clients are gone")
        wait_until(is_at_rest, "the pools are at rest")
        wait_until(lambda: not database.backends("state <> 'idle'"), "the server is idle")
        wait_until(lambda: descriptors(proxy) <= before, "their sockets are closed")


def vanish(wire, reset):
    if reset:
        reset_on_close(wire.socket)
    wire.socket.close()


def test_clients_vanish_at_every_step(proxy, database):
    """Within each message; after it, with its work under way; and once that has been done."""
    with others(proxy, database):
        for messages, reset in itertools.product(CONVERSATIONS.values(), [False, True]):
            for step, when in itertools.product(range(len(messages)), ["within", "after", "done"]):
                wire = proxy.wire()
                wire.send(*messages[:step], messages[step][:-1 if when == "within" else None])
                if when == "done":
                    assert wire.exchange(close("S", "none"), FLUSH, until="3").types[-1] == "3"
                vanish(wire, reset)


@pytest.mark.parametrize("source", ["pg", "lite"])
def test_clients_vanish_in_mid_result(proxy, database, source):
    requests = [query(GIGABYTE), parse(GIGABYTE) + bind() + execute() + SYNC]
    if source == "pg":
        requests += [query(f"COPY ({GIGABYTE}) TO STDOUT"), query(f"{LEASE}; {GIGABYTE}")]
    with others(proxy, database, source):
        for request, reset in itertools.product(requests, [False, True]):
            wire = proxy.wire(source)
            assert wire.exchange(request, until="DdZ").types[-1] in "Dd"
            vanish(wire, reset)


@pytest.mark.parametrize("source, sql", [
    ("pg", GIGABYTE), ("pg", f"{LEASE}; COPY ({GIGABYTE}) TO STDOUT"), ("lite", GIGABYTE),
], ids=["postgres", "copy in a lease", "sqlite"])
def test_clients_stall_on_a_gigabyte(proxy, database, source, sql):
    """They take every connection, so the others are answered only if the deadline frees those."""
    with others(proxy, database, source), contextlib.ExitStack() as stack:
        with capped(proxy, growth=64 * MIB):
            stalled = [stack.enter_context(proxy.wire(source)) for _ in range(2)]
            for wire in stalled:
                wire.send(query(f"SET statement_timeout = 400; {sql}"))
            wait_until(lambda: all(wire.has_replied() for wire in stalled), "their results begin")
            assert proxy.endpoint(source).query("SELECT 1 FROM orders LIMIT 1") == [(1,)]
            wait_until(lambda: not database.backends("state <> 'idle' AND query LIKE '%endless%'"),
                       "the server has stopped their statements")

        replies = stalled[0].read_until()
        numbers = [row[0] for row in replies.rows]
        numbers += [data.body.partition(b"\t")[0] for data in replies.of("d")]
        assert numbers == [b"%d" % n for n in range(1, len(numbers) + 1)]
        assert replies.sqlstate == "57014"
        assert stalled[0].simple("ROLLBACK; SELECT 1").rows == [(b"1",)]


def test_a_client_pipelines_and_never_reads(proxy, database):
    def request(number):
        return parse("SELECT $1::text") + bind([f"{number:>30000}"]) + execute() + SYNC

    with others(proxy, database), proxy.wire() as wire:
        sent, size = 0, len(request(0))
        with capped(proxy, growth=64 * MIB):
            while select.select([], [wire.socket], [], 0.3)[1]:
                sent += wire.socket.send(request(sent // size)[sent % size:])
                assert sent < 64 * MIB, "the proxy reads on, though its answers have nowhere to go"
        assert proxy.endpoint().query("SELECT 1") == [(1,)]
        for number in range(sent // size):
            assert wire.read_until().rows == [(b"%30000d" % number,)]
