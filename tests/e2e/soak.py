"""Many connections and mixed traffic, for minutes. pytest finds it only by name: see scripts/soak.

A few threads go round all the connections. Each visit runs an errand that suits the connection,
and checks its answer, or replaces the connection. Meanwhile Sources are replaced by reloads.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import resource
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from mariadb import mariadb  # noqa: F401
from mock_http import MockHttp
from mock_mcp import MockMcp, structured
from support.load import STATUSES, Failure, answered, lookup, series, snapshot, verdicts
from support.process import descriptors, is_sanitized, memory, threads
from support.proxy import PASSWORD
from support.rules import ORDER, REFUNDABLE, rule
from support.sqlite import sqlite_source
from support.system import reset_on_close, wait_until
from support.wire import SYNC, Wire, bind, close, execute, parse, query

SECONDS = int(os.environ["SOAK_SECONDS"])
CONNECTIONS = int(os.environ["SOAK_CONNECTIONS"])

VISITORS = 12
RELOAD_SECONDS = 2
TIMEOUT = 20
POOL_SIZE = 6
ROWS_PRINTED = 10
# What the lowest reading of the last third may exceed that of the middle third by.
SLACK = {"MiB": 4, "descriptors": VISITORS, "threads": POOL_SIZE}

Sample = collections.namedtuple("Sample", "seconds errands MiB descriptors threads")


def record(order):
    return {"customer_id": "c1", "status": STATUSES[order], "refundable_balance": 120.5}


def fetch(wire, number):
    order = f"o{number % 2 + 1}"
    path = ", '/orders/{value}'" if wire.database == "http" else ""
    replies = wire.extended(f"SELECT * FROM ground.fetch($1{path})", [json.dumps({"value": order})])
    assert [json.loads(row[0]) for row in answered(replies).rows] == [record(order)], replies


def literal(wire, number):
    """A text that never comes again."""
    assert answered(wire.simple(f"SELECT {number} AS n{number}")).rows == [(b"%d" % number,)]


def fill_caches(wire, numbers):
    """Without this, the guard's verdicts and the audit log's queues would grow for minutes."""
    wire.send(*(query(f"SELECT {number} AS n{number}") for number in numbers))
    for number in numbers:
        assert answered(wire.read_until()).rows == [(b"%d" % number,)]


def prepared(wire, number):
    name = f"s{number}"
    replies = wire.exchange(parse("SELECT order_id FROM orders WHERE order_id = $1", name),
                            bind(["o1"], name), execute(), bind(["o3"], name), execute(),
                            close("S", name), SYNC)
    assert answered(replies).rows == [(b"o1",), (b"o3",)], replies


def setting(wire, number):
    answered(wire.simple(f"SET application_name = 'soak {number}'"))
    replies = wire.simple("SELECT current_setting('application_name')")
    assert answered(replies).rows == [(b"soak %d" % number,)], replies


def cursor(wire, _):
    try:
        answered(wire.simple("BEGIN; DECLARE c CURSOR FOR SELECT generate_series(1, 9)"))
        assert answered(wire.simple("FETCH 1 c; FETCH 1 c")).rows == [(b"1",), (b"2",)]
    finally:
        wire.simple("ROLLBACK")


def match(wire, number):
    order = f"o{number % len(STATUSES) + 1}"
    replies = wire.extended("SELECT status FROM orders WHERE order_id = $1", [order])
    expected = ([(b"delivered",)], None) if STATUSES[order] == "delivered" else ([], "GW001")
    assert (replies.rows, replies.sqlstate) == expected, replies


def refusal(wire, number):
    assert wire.simple(f"DELETE FROM orders WHERE order_id = '{number}'").sqlstate == "25006"


def mistake(wire, number):
    replies = wire.simple(f"SELECT * FROM missing_{number}")
    assert f"missing_{number}" in replies.error["M"], replies


def endless(wire):
    return {"postgres": "SELECT pg_sleep(60)", "mysql": "SELECT sleep(60)"}.get(
        wire.database, "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n FROM s)"
                       " SELECT count(*) FROM s")


def timeout(wire, _):
    answered(wire.simple("SET statement_timeout = 20"))
    assert wire.simple(endless(wire)).sqlstate == "57014"
    answered(wire.simple("RESET statement_timeout"))


def cancel(wire, _):
    """One that overtakes its statement does nothing, so it is sent until it works."""
    wire.send(query(endless(wire)))
    wait_until(lambda: wire.has_replied() or wire.cancel(), "the statement is canceled")
    assert "user request" in wire.read_until().error["M"]


def vanish(wire, _):
    wire.send(query(endless(wire)))
    reconnect(wire, _)


def reconnect(wire, _):
    wire.socket.close()


SQL = {lookup: 80, literal: 20, prepared: 10, series: 2, refusal: 6, mistake: 4, verdicts: 2,
       timeout: 0.5, vanish: 0.3, reconnect: 6}
RECORDS = {fetch: 10, verdicts: 1, reconnect: 1}
POSTGRES = SQL | {snapshot: 6, cursor: 4, setting: 6}

# Connections are of these kinds in turn. `errands` gives each one's weight.
Kind = collections.namedtuple("Kind", "database errands user startup", defaults=["trusted", {}])
KINDS = [
    *[Kind("postgres", POSTGRES | {cancel: 0.5})] * 7,
    *[Kind("postgres", POSTGRES, "secure")] * 2,
    *[Kind(database, {match: 20, reconnect: 1}, startup={"ground.match": "status=delivered"})
      for database in ("postgres", "postgres", "sqlite", "mysql")],
    *[Kind(database, SQL | {cancel: 0.5}) for database in ("sqlite", "mysql")] * 2,
    Kind("http", RECORDS),
    Kind("mcp", RECORDS),
    Kind("groundwire", {verdicts: 10, reconnect: 1}, "secure"),
]


class Soak:
    def __init__(self, proxy):
        self.proxy = proxy
        self.tls = proxy.endpoint().tls_context()
        self.counts = [collections.Counter() for _ in range(VISITORS)]
        self.reloads = 0  # steps: it is odd while one is under way
        self.numbers = itertools.count()
        self.all_connected = threading.Barrier(VISITORS + 1)
        self.over = threading.Event()

    def connect(self, kind):
        wire = Wire("127.0.0.1", self.proxy.port)
        wire.database = kind.database
        # A reset leaves no TIME_WAIT to use up the ports.
        reset_on_close(wire.socket)
        if kind.user == "secure":
            wire.start_tls(self.tls)
        answered(wire.login([("user", kind.user), ("database", kind.database),
                             *kind.startup.items()], PASSWORD))
        return wire

    def run(self, errand, wire):
        reloads = self.reloads
        try:
            errand(wire, next(self.numbers))
        except Failure as failure:
            # A transaction ends with the Source that a reload has replaced.
            reloaded = reloads % 2 or reloads != self.reloads
            if not (errand in (snapshot, cursor) and reloaded and failure.args[0] == "08006"):
                raise

    def visit(self, visitor):
        choices = random.Random(visitor)
        first, end = (part * CONNECTIONS // VISITORS for part in (visitor, visitor + 1))
        kinds = [KINDS[number % len(KINDS)] for number in range(first, end)]
        wires = []
        try:
            wires += map(self.connect, kinds)
            for wire in [wire for wire in wires if wire.database == "postgres"][:8]:
                fill_caches(wire, list(itertools.islice(self.numbers, 250)))
            self.all_connected.wait()
            for place, kind in itertools.cycle(enumerate(kinds)):
                errand, = choices.choices(list(kind.errands), kind.errands.values())
                self.run(errand, wires[place])
                self.counts[visitor][errand.__name__] += 1
                if wires[place].socket.fileno() < 0:
                    wires[place] = self.connect(kind)
                if self.over.is_set():
                    return
        finally:
            self.all_connected.abort()
            for wire in wires:
                wire.socket.close()

    def reload(self):
        self.reloads += 1
        sources = list(self.proxy.sources.values())
        sources[self.reloads // 2 % len(sources)]["pool_size"] ^= 1
        self.proxy.write_configuration()
        with self.proxy.wire("groundwire", "operator") as wire:
            answered(wire.simple("RELOAD; SHOW SOURCES; SHOW STATS"))
        self.reloads += 1

    def sample(self, seconds):
        return Sample(seconds, sum(sum(list(count.values())) for count in self.counts),
                      memory(self.proxy) / (1 << 20), descriptors(self.proxy), threads(self.proxy))

    def watch(self, visitors):
        """Yields a sample each second, until the time is up or a visitor has failed."""
        began = time.monotonic()
        for second in range(1, SECONDS + 1):
            if wait(visitors, max(0, began + second - time.monotonic()), FIRST_EXCEPTION).done:
                return
            yield self.sample(second)
            if second % RELOAD_SECONDS == 0:
                self.reload()


def growth(samples, name):
    """The first third is for the allocator to settle."""
    values = [getattr(sample, name) for sample in samples]
    third = max(1, len(values) // 3)
    return min(values[-third:]) - min(values[-2 * third:][:third])


def test_soak(start_proxy, postgres, mariadb, sqlite_path):  # noqa: F811
    most, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    assert CONNECTIONS + 500 < most, f"only {most} files may be open: raise ulimit -Hn"
    routes = {f"/orders/{order}": record(order) for order in STATUSES}
    with MockHttp(routes) as api, MockMcp(lambda call: structured(record(call["id"]))) as mcp:
        api.requests = mcp.requests = collections.deque(maxlen=0)
        sources = {
            "postgres": postgres.source(statement_timeout_ms=TIMEOUT * 1000),
            "sqlite": sqlite_source(sqlite_path, statement_timeout_ms=TIMEOUT * 1000),
            "mysql": mariadb.source(query_timeout=TIMEOUT),
            "http": api.source(timeout=TIMEOUT),
            "mcp": mcp.source(timeout=TIMEOUT),
        }
        questions = [{"query": ORDER}] * 3 + [{"path": "/orders/{value}"}, {}]
        proxy = start_proxy(
            {name: {**source, "pool_size": POOL_SIZE} for name, source in sources.items()},
            rules={"refund": rule(*({"source": name, "match": REFUNDABLE, **question}
                                    for name, question in zip(sources, questions)))},
            users={"trusted": {"auth": "trust", "password": None}, "secure": {},
                   "operator": {"admin": True}},
            settings={"max_clients": CONNECTIONS + 100, "audit_log": "/dev/null",
                      "audit_statements": True})
        soak, samples = Soak(proxy), []
        with ThreadPoolExecutor(VISITORS) as pool, contextlib.ExitStack() as stack:
            stack.callback(soak.over.set)
            stack.callback(soak.all_connected.abort)
            visitors = [pool.submit(soak.visit, visitor) for visitor in range(VISITORS)]
            with contextlib.suppress(threading.BrokenBarrierError):
                soak.all_connected.wait()
            print("\n" + "".join(f"{name:>12}" for name in Sample._fields))
            for sample in soak.watch(visitors):
                samples.append(sample)
                if sample.seconds % max(1, SECONDS // ROWS_PRINTED) == 0:
                    print("{:>12}{:>12}{:>12.1f}{:>12}{:>12}".format(*sample), flush=True)
        for visitor in visitors:
            if not isinstance(visitor.exception(), threading.BrokenBarrierError):
                visitor.result()
        counts = sum(soak.counts, collections.Counter(reload=soak.reloads // 2))
        print(", ".join(f"{count} {name}" for name, count in counts.most_common()))
        print("growth:", ", ".join(f"{growth(samples, name):.3g} {name}" for name in SLACK))
        proxy.stop()

    for name in SLACK.keys() - ({"MiB"} if is_sanitized() else set()):
        assert growth(samples, name) <= SLACK[name], f"{name} grew"
