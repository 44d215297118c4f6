"""MySQL, HTTP, MCP and SQLite Sources that fail while clients are asking."""

import contextlib
import json
import os
import shutil
import sqlite3
import time

import pytest

from mariadb import Server
from mock_http import MockHttp
from mock_mcp import MockMcp, structured
from support.load import BLOCKED, Load, answered, lookup, series, verdicts
from support.process import descriptors, stopped
from support.relay import Relay
from support.rules import REFUNDABLE, refund, rule
from support.sqlite import change_sqlite, sqlite_source
from support.system import wait_until
from support.wire import query

POOL = 2
LATE = "57014"
SQL_ERRANDS = [lookup, series, verdicts]


@contextlib.contextmanager
def hasty_load(proxy, errands, *codes):
    """Its deadline is so near that a busy machine may miss it too."""
    load = Load(proxy.endpoint(), errands, startup={"statement_timeout": "200"})
    with load.expecting(LATE, BLOCKED, *codes), load:
        yield load


@contextlib.contextmanager
def leaking_nothing(proxy, descriptors_per_link):
    before = descriptors(proxy)
    yield
    wait_until(lambda: descriptors(proxy) <= before + POOL * descriptors_per_link,
               "only the pool's descriptors are left")


def cut_everywhere(load, relay, sizes):
    for number, size in enumerate(sizes, relay.cuts + 1):
        relay.cut_after(size, reset=number % 2)
        wait_until(lambda: relay.cuts == number, "a reply is cut")
    load.wait_for_answers()


def ask_each(wire, errands):
    for number, errand in enumerate(errands):
        errand(wire, number)


def test_mysql(start_proxy):
    """One test, since each server takes seconds to make."""
    with contextlib.closing(Server()) as server, Relay(server.port) as relay:
        source = server.source(port=relay.port, ssl_mode="disabled", pool_size=POOL,
                               query_timeout=30)
        proxy = start_proxy({"shop": source, "wrong": source | {"password": "wrong"}},
                            rules={"refund": refund("shop")})
        with leaking_nothing(proxy, descriptors_per_link=2):
            mysql_loses_idle_connections(proxy, server, relay)
            with Load(proxy.endpoint(), SQL_ERRANDS) as load:
                with load.expecting("08", BLOCKED):
                    cut_everywhere(load, relay, [1, 9, 40, 150, 400, 5000, 80000, 100000])
                server.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 1;"  # or it would lose rows
                           "INSERT INTO scratch VALUES ('durable')")
                with load.expecting("08", BLOCKED):
                    server.process.kill()
                    server.process.wait()
                    load.wait_for("08", 3)
                    server.start()
                    assert server.sql("SELECT count(*) FROM billing.orders") == [("5",)]
            mysql_freezes(proxy, server)
            mysql_refuses_the_password(proxy, relay)


def mysql_loses_idle_connections(proxy, server, relay):
    def kill():
        listed = "SELECT id FROM information_schema.processlist WHERE user = 'reader'"
        server.sql("".join(f"KILL {number};" for number, in server.sql(listed)))
        wait_until(lambda: not server.sql(listed), "the connections have gone")

    with proxy.wire() as wire:
        for fault in (kill, relay.reset):
            ask_each(wire, SQL_ERRANDS)
            fault()
        ask_each(wire, SQL_ERRANDS)


def mysql_freezes(proxy, server):
    with hasty_load(proxy, SQL_ERRANDS) as load, stopped(server):
        load.wait_for(LATE, 2 * POOL)


def mysql_refuses_the_password(proxy, relay):
    before, started = relay.accepted, time.monotonic()
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(proxy.wire("wrong")) for _ in range(12)]
        for wire in wires:
            wire.send(query("SELECT * FROM orders"))
        assert {wire.read_until("Z").sqlstate for wire in wires} == {"28000"}
    assert relay.accepted - before <= 1 + (time.monotonic() - started)


def order(name):
    """Larger than what a loop reads itself, if the name ends in 0."""
    return {"id": name, "customer_id": "c1", "refundable_balance": 100,
            "status": "pending" if name == "o2" else "delivered",
            "notes": name.rjust(40000 if name.endswith("0") else 0)}


def serve_http(port=0):
    return MockHttp({"/orders": lambda request: order(request.target.partition("=")[2])}, port=port)


def serve_mcp(**options):
    return lambda port=0: MockMcp(lambda arguments: structured(order(arguments["id"])), port=port,
                                  **options)


@pytest.mark.parametrize("serve, path", [
    (serve_http, "/orders?id={value}"),
    (serve_mcp(), None),
    (serve_mcp(era="legacy", sse=True), None),
], ids=["http", "mcp", "legacy-mcp"])
def test_web(start_proxy, serve, path):
    def record(wire, number):
        replies = wire.extended("SELECT * FROM ground.fetch($1, $2)",
                                [json.dumps({"value": f"n{number}"}), path])
        assert [json.loads(text) for text, in answered(replies).rows] == [order(f"n{number}")]

    errands = [record, verdicts]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(serve())
        port = server.server_address[1]
        relay = stack.enter_context(Relay(port))
        source = json.loads(json.dumps(server.source(pool_size=POOL, timeout=30))
                            .replace(f":{port}", f":{relay.port}"))
        check = {"source": "api", "match": REFUNDABLE, **({"path": path} if path else {})}
        proxy = start_proxy({"api": source}, rules={"refund": rule(check)})
        # A connection, and the pair with which libcurl can be woken.
        stack.enter_context(leaking_nothing(proxy, descriptors_per_link=3))

        with proxy.wire() as wire:
            # More often than libcurl would try again, if it counted them together.
            for fault in [server.hang_up, relay.reset] * 4:
                ask_each(wire, errands)
                fault()
        with Load(proxy.endpoint(), errands) as load:
            with load.expecting("08", BLOCKED):
                cut_everywhere(load, relay, [1, 20, 100, 170, 250, 20000])
            with load.expecting("08", BLOCKED):
                server.close()
                load.wait_for("08", 3)
                stack.enter_context(serve(port))
        with hasty_load(proxy, errands) as load, relay.frozen():
            load.wait_for(LATE, 2 * POOL)


@contextlib.contextmanager
def locked(path, spare):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute("UPDATE orders SET status = 'delivered'")
        yield


def damage(harm):
    @contextlib.contextmanager
    def fault(path, spare):
        harm(path)
        yield
        shutil.copyfile(spare, path)

    return fault


def scribble(path):
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * (path.stat().st_size - 4096))


FILE_FAULTS = [
    (locked, LATE),
    (damage(os.unlink), "08"),
    (damage(lambda path: os.truncate(path, 5000)), "XX001"),
    (damage(lambda path: os.truncate(path, 0)), "42P01"),
    (damage(scribble), "XX001"),
    (damage(lambda path: path.write_text("not a database" * 100)), "08"),
]


def test_sqlite(start_proxy, sqlite_path, tmp_path):
    spare = shutil.copyfile(sqlite_path, tmp_path / "spare.db")
    proxy = start_proxy({"lite": sqlite_source(sqlite_path, pool_size=POOL,
                                               statement_timeout_ms=30000)},
                        rules={"refund": refund("lite")})
    with leaking_nothing(proxy, descriptors_per_link=1):
        with Load(proxy.endpoint(), SQL_ERRANDS) as load:
            for _ in range(3):
                os.replace(shutil.copyfile(spare, tmp_path / "new.db"), sqlite_path)
                load.wait_for_answers()
                change_sqlite(sqlite_path, "INSERT INTO scratch VALUES ('more')")
                load.wait_for_answers()
        with hasty_load(proxy, SQL_ERRANDS, "08", "XX001", "42P01") as load:
            for fault, sqlstate in FILE_FAULTS:
                with fault(sqlite_path, spare):
                    load.wait_for(sqlstate)
                load.wait_for_answers()


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_file_that_changes_in_mid_result(start_proxy, sqlite_path, tmp_path, journal):
    """Its own log may be copied into it. Another file may not."""
    change_sqlite(sqlite_path, f"""
        PRAGMA journal_mode = {journal};
        CREATE TABLE wide AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
            SELECT 'old' AS age, zeroblob(3000) AS filling FROM n LIMIT 400""")
    proxy = start_proxy({"lite": sqlite_source(sqlite_path, statement_timeout_ms=30000)})
    with proxy.wire() as wire, contextlib.closing(sqlite3.connect(sqlite_path)) as writer:
        writer.executescript("UPDATE scratch SET note = 'logged'")
        wire.send(query("SELECT age, zeroblob(30000) FROM wide"))
        wire.read_until("D")
        if journal == "wal":
            assert writer.execute("PRAGMA wal_checkpoint").fetchone() == (0, 1, 1)
        else:
            with open(sqlite_path, "r+b") as file:
                file.write(sqlite_path.read_bytes().replace(b"old", b"new"))
        assert wire.read_until("Z").sqlstate == (None if journal == "wal" else "08006")
