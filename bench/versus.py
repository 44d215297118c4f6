"""Groundwire against PgBouncer and a direct connection, on one PostgreSQL."""

import contextlib
import dataclasses
import functools
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence

import psycopg

from measure import JOIN, LOOKUP, Bench, Figure, in_transaction
from servers import Server, Setup


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    target: str
    script: str
    clients: int = 32
    mode: str = "extended"
    setup: Setup = Setup()
    options: Sequence[str] = ()


CHECK = in_transaction(LOOKUP)
BY_SESSION = Setup(pool_size=32, pool_mode="session")

WORKLOADS = [
    Workload("BEGIN, lookup, ROLLBACK; 32 clients", "2.5x", CHECK),
    Workload("BEGIN, join, ROLLBACK; 32 clients", "2.5x", in_transaction(JOIN)),
    Workload("Autocommit lookup; 32 clients", "2x", LOOKUP),
    Workload("Client-prepared lookup; pools of 32", "1.5x", LOOKUP, 32, "prepared", BY_SESSION),
    Workload("Simple protocol, new literals; pools of 32", "1x", LOOKUP, 32, "simple", BY_SESSION),
    Workload("BEGIN, lookup, ROLLBACK; 1 client", "1.5x", CHECK, 1),
    Workload("A new connection for each; trust", "1.8x", CHECK, 1, setup=Setup(login="trust"),
             options=["-C"]),
    Workload("A new connection for each; SCRAM", "", CHECK, 1, options=["-C"]),
    Workload("Autocommit lookup; 1 client", "1x", LOOKUP, 1),
    Workload("BEGIN, lookup, ROLLBACK; TLS; 32 clients", "", CHECK, setup=Setup(tls=True)),
    Workload("BEGIN, lookup, ROLLBACK; 500 clients", "", CHECK, 500, setup=Setup(login="trust")),
    Workload("BEGIN, lookup, ROLLBACK; 5,000 clients", "", CHECK, 5000, setup=Setup(login="trust")),
]


@contextlib.contextmanager
def contenders(bench: Bench, setup: Setup, direct: bool = True,
               **fields: int) -> Iterator[dict[str, Server]]:
    with (bench.rig.pgbouncer(setup) as pgbouncer,
          bench.rig.groundwire(setup, None, None, **fields) as groundwire):
        servers = {"Direct": bench.rig.direct(setup)} if direct else {}
        yield servers | {"PgBouncer": pgbouncer, "Groundwire": groundwire}


def throughput(bench: Bench) -> Iterator[Figure]:
    for load in (load for load in WORKLOADS if bench.wanted(load.name)):
        direct = load.setup.login != "trust" and load.clients < 99
        with contenders(bench, load.setup, direct) as servers:
            yield Figure(load.name, "tx/s", target=load.target, values=bench.medians({
                who: bench.pgbench(server.dsn(), load.script, load.clients, load.mode, load.options)
                for who, server in servers.items()}))


def timed(work: Callable[[], object], times: int = 1) -> float:
    """Milliseconds for each."""
    start = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - start) * 1000 / times


def streaming(bench: Bench) -> Iterator[Figure]:
    name = "A 500 MB result, streamed"
    if not bench.wanted(name):
        return

    def stream(server: Server) -> float:
        sql = "COPY (SELECT repeat('x', 999) FROM orders, generate_series(1, 5)) TO STDOUT"
        return 500_000 / timed(lambda: subprocess.run(
            [bench.rig.bin / "psql", "-Xc", sql, server.dsn()], stdout=subprocess.DEVNULL,
            check=True))

    with contenders(bench, Setup(), statement_timeout_ms=60_000) as servers:
        yield Figure(name, "MB/s", target="1x", values=bench.medians(
            {who: functools.partial(stream, server) for who, server in servers.items()}))
        yield Figure("Peak memory after streaming", "MiB", target="constant", values={
            who: servers[who].memory("VmHWM") / 2**20 for who in ("PgBouncer", "Groundwire")})


def idle_memory(bench: Bench) -> Iterator[Figure]:
    name, count = "Memory for an idle client that has run a lookup", 5000
    if not bench.wanted(name):
        return

    sql = LOOKUP.replace(":id", "$1").encode()

    def growth(server: Server) -> float:
        with contextlib.ExitStack() as stack:
            def connect() -> None:
                # Psycopg's own waiting uses select(), which cannot take so many descriptors.
                conn = psycopg.pq.PGconn.connect(f"{server.dsn()} application_name=agent".encode())
                stack.callback(conn.finish)
                if conn.exec_params(sql, [b"1"], [23]).ntuples != 1:
                    raise SystemExit(conn.error_message)

            # These fill what does not grow with the clients, such as the audit log's queue.
            timed(lambda: psycopg.pq.PGconn.connect(server.dsn().encode()).finish(), 20_000)
            timed(connect, 100)
            before = server.memory()
            timed(connect, count)
            after = server.memory()
        return (after - before) / count

    with contenders(bench, Setup(login="trust"), direct=False) as servers:
        yield Figure(name, "bytes", {who: growth(server) for who, server in servers.items()},
                     target="1 KiB")


def psycopg_checks(bench: Bench) -> Iterator[Figure]:
    def check(server: Server) -> None:
        with psycopg.connect(server.dsn()) as conn:
            conn.execute(LOOKUP.replace(":id", "%s"), [1]).fetchone()

    for login, setup in [("TLS and SCRAM", Setup(tls=True)), ("SCRAM", Setup())]:
        name = f"Psycopg, a new connection for each check; {login}"
        if not bench.wanted(name):
            continue
        with contenders(bench, setup) as servers:
            yield Figure(name, "ms", target="1x", values=bench.medians({
                who: functools.partial(timed, functools.partial(check, server), 50 * bench.seconds)
                for who, server in servers.items()}))


def slow_neighbours(bench: Bench) -> Iterator[Figure]:
    """One text that is quick 99 times in 100, so that nothing tells the slow runs apart."""
    name = "p99 of the others while 1% of statements sleep for a second"
    if not bench.wanted(name):
        return
    script = "\\set nap {}\n" + LOOKUP.replace("SELECT", "SELECT pg_sleep(:nap),")

    def p99(server: Server) -> float:
        bench.run_pgbench(server.dsn(), [(script.format(0), 99), (script.format(1), 1)], 32,
                          "extended", ["--log", "--log-prefix=latencies"])
        latencies = []
        for log in bench.rig.folder.glob("latencies.*"):
            rows = [line.split() for line in log.read_text().splitlines()]
            latencies += [int(row[2]) for row in rows if row[3] == "0"]
            log.unlink()
        return sorted(latencies)[len(latencies) * 99 // 100] / 1000

    with contenders(bench, Setup(pool_size=48), direct=False) as servers:
        yield Figure(name, "ms", target="10 ms", values=bench.medians(
            {who: functools.partial(p99, server) for who, server in servers.items()}))


SUITES = [throughput, streaming, idle_memory, psycopg_checks, slow_neighbours]
