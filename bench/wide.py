"""What grounding costs, the other kinds of Source, awkward statements, and ways to log in."""

import contextlib
import dataclasses
import functools
import json
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import psycopg
import psycopg2

import natives
from measure import LOOKUP, Bench, Figure, Suite, in_transaction
from servers import ORDERS, Server, Setup
from versus import contenders

CONDITIONS = "customer_id>0,status=delivered,refundable_balance>=arg.amount"
MATCHED = f" options='-c ground.match={CONDITIONS} -c ground.arg.amount=1'"
RULE = {"args": {"order_id": {"ground": {"checks": [{
    "source": "billing", "query": LOOKUP.replace(":id;", "%(value)s"), "match": CONDITIONS}]}}}}

# pgbench cannot put a number into JSON, so both sides of a rule's row ask about one order.
ONE_ORDER = ["-D", "order=4242", "-D", 'arguments={"order_id": 4242, "amount": 1}']
GROUND_CHECK = "SELECT * FROM ground.check('rule_0', :arguments);\n"


def briefly(bench: Bench) -> Bench:
    """For the rows that have no close target."""
    return dataclasses.replace(bench, seconds=max(1, bench.seconds // 2))


def closely(bench: Bench) -> Bench:
    """For the rows whose target is smaller than the difference between two turns."""
    return dataclasses.replace(briefly(bench), rounds=3 * bench.rounds)


def latency(bench: Bench, look_up: Callable[[int], object]) -> Callable[[], float]:
    """A contender that measures milliseconds for each lookup, in a quarter of a turn."""
    def measure() -> float:
        look_up(1)
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < bench.seconds / 4:
            look_up(random.randint(1, ORDERS))
            count += 1
        return 1000 * elapsed / count
    return measure


def expect(dsn: str, sql: str, value: object) -> None:
    """Guards against timing a refusal, or a match that is not in force."""
    with psycopg.connect(dsn) as conn:
        try:
            found = conn.execute(sql).fetchall()[0][0]
        except psycopg.Error as error:
            found = error.sqlstate
    if found != value:
        raise SystemExit(f"{sql} gave {found}, not {value}")


def matches(bench: Bench) -> Iterator[Figure]:
    everything = "SELECT customer_id, status, refundable_balance FROM orders;\n"
    for name, script, clients, target, turns in [
        ("A three-condition match over 1 row; 32 clients", LOOKUP, 32, "0.95x", closely(bench)),
        ("A three-condition match over 1 row; 1 client", LOOKUP, 1, "0.95x", closely(bench)),
        ("A three-condition match over 100,000 rows", everything, 1, "", briefly(bench)),
    ]:
        if not bench.wanted(name):
            continue
        with bench.rig.groundwire(Setup()) as server:
            expect(server.dsn() + MATCHED, everything.replace("status", "'lost' status"), "GW001")
            yield Figure(name, "tx/s", peer="Bare query", target=target, values=turns.medians({
                "Bare query": turns.pgbench(server.dsn(), script, clients),
                "Groundwire": turns.pgbench(server.dsn() + MATCHED, script, clients)}))


@contextlib.contextmanager
def with_rules(bench: Bench, count: int) -> Iterator[Server]:
    with bench.rig.groundwire(Setup(), None, {f"rule_{n}": RULE for n in range(count)}) as server:
        arguments = ONE_ORDER[-1].partition("=")[2]
        expect(server.dsn(), f"SELECT * FROM ground.check('rule_0', '{arguments}')", "allow")
        yield server


def checks(bench: Bench) -> Iterator[Figure]:
    for name, clients in [("ground.check with one check; 32 clients", 32),
                          ("ground.check with one check; 1 client", 1)]:
        if not bench.wanted(name):
            continue
        with with_rules(bench, 1) as server:
            scripts = {"Bare query": LOOKUP.replace(":id", ":order"), "Groundwire": GROUND_CHECK}
            turns = closely(bench)
            yield Figure(name, "tx/s", peer="Bare query", target="0.85x", values=turns.medians({
                who: turns.pgbench(server.dsn(), script, clients, options=ONE_ORDER)
                for who, script in scripts.items()}))


def many_rules(bench: Bench) -> Iterator[Figure]:
    name = "ground.check among 1,000 rules; 32 clients"
    if not bench.wanted(name):
        return
    with with_rules(bench, 1) as one, with_rules(bench, 1000) as many:
        yield Figure(name, "tx/s", peer="One rule", values=bench.medians({
            who: briefly(bench).pgbench(server.dsn(), GROUND_CHECK.replace("rule_0", rule),
                                        options=ONE_ORDER)
            for who, server, rule in [("One rule", one, "rule_0"),
                                      ("Groundwire", many, "rule_500")]}))


def other_sources(bench: Bench) -> Iterator[Figure]:
    for name, client, start in [("SQLite lookup from Python", "sqlite3", natives.sqlite),
                                ("MySQL lookup from Python", "mysqlclient", natives.mysql),
                                ("HTTP lookup from Python", "PycURL", natives.http),
                                ("MCP tool call from Python", "PycURL", natives.mcp)]:
        if not bench.wanted(name):
            continue
        with (start(bench.rig) as native,
              bench.rig.groundwire(Setup(), {"other": native.source}) as server,
              contextlib.closing(psycopg2.connect(server.dsn("other"))) as conn):
            conn.autocommit = True
            cursor = conn.cursor()

            def proxied(order: int) -> object:
                return natives.fetch_one(cursor, native.sql, native.argument(order))

            yield Figure(name, "ms", peer=client, values=bench.medians({
                client: latency(bench, native.look_up), "Groundwire": latency(bench, proxied)}))


def awkward_statements(bench: Bench) -> Iterator[Figure]:
    # A new label, and not just a new literal, so that no cache of shapes could help.
    fresh = "\\set n random(1, 1000000000000000)\nSELECT status AS s_:n FROM orders WHERE order_id"
    ids = ", ".join(str(n) for n in range(1_000_000, 1_055_556))
    for name, script, clients in [
        ("Statements that never repeat; 32 clients", f"{fresh} = :id;\n", 32),
        ("A 500 KB statement, repeated", f"SELECT 1 FROM orders WHERE order_id IN ({ids});\n", 1),
        ("A 500 KB statement, new each time", f"{fresh} IN ({ids});\n", 1),
    ]:
        if not bench.wanted(name):
            continue
        with contenders(bench, Setup()) as servers:
            yield Figure(name, "tx/s", bench.medians({
                who: briefly(bench).pgbench(server.dsn(), script, clients, "simple")
                for who, server in servers.items()}))


def client_certificate(bench: Bench) -> str:
    """Makes one for "reader", and returns the settings that present it."""
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                   "-subj /CN=reader -addext basicConstraints=CA:FALSE -CA ca.crt -CAkey ca.key "
                   "-keyout client.key -out client.crt".split(),
                   cwd=bench.rig.folder, check=True, capture_output=True)
    return f"sslcert={bench.rig.folder}/client.crt sslkey={bench.rig.folder}/client.key"


def logins(bench: Bench) -> Iterator[Figure]:
    def check(dsn: str, order: int) -> None:
        with psycopg.connect(dsn) as conn:
            conn.execute(natives.SQL, [order]).fetchone()

    local = f"host={bench.rig.folder}"
    for way, setup, settings in [
        ("TLS and a client certificate", Setup("cert", tls=True), client_certificate(bench)),
        ("Unix socket and SCRAM", Setup(unix=True), local),
        ("Unix socket in a private folder, trust", Setup("trust", unix=True), local),
    ]:
        name = f"Psycopg, a new connection for each check; {way}"
        if not bench.wanted(name):
            continue
        with bench.rig.groundwire(Setup(tls=True)) as usual, bench.rig.groundwire(setup) as quick:
            dsns = {"TLS and SCRAM": usual.dsn(), "Groundwire": f"{quick.dsn()} {settings}"}
            yield Figure(name, "ms", peer="TLS and SCRAM", values=bench.medians(
                {who: latency(bench, functools.partial(check, dsn)) for who, dsn in dsns.items()}))


def bench_command(bench: Bench) -> Iterator[Figure]:
    def own(server: Server, clients: int) -> float:
        done = subprocess.run(
            [bench.rig.executable, "bench", "-q", LOOKUP.replace(":id", "$1"), "-p",
             f"random:1..{ORDERS}", f"--clients={clients}", "--rounds=1", "--warmup=0",
             f"--seconds={briefly(bench).seconds}", "--json=-", server.dsn()],
            check=True, capture_output=True)
        report: dict[str, Any] = json.loads(done.stdout)
        return float(report["targets"][0]["throughput"])

    script = in_transaction(LOOKUP).replace("BEGIN", "BEGIN READ ONLY")
    for name, clients in [("`groundwire bench` beside pgbench; 1 client", 1),
                          ("`groundwire bench` beside pgbench; 8 clients", 8)]:
        if not bench.wanted(name):
            continue
        with bench.rig.groundwire(Setup()) as server:
            yield Figure(name, "tx/s", peer="pgbench", target="1x", values=bench.medians({
                "pgbench": briefly(bench).pgbench(server.dsn(), script, clients,
                                                  options=["-j", str(clients)]),
                "Groundwire": functools.partial(own, server, clients)}))


SUITES: list[Suite] = [matches, checks, many_rules, other_sources, awkward_statements, logins,
                       bench_command]
