"""A session's limits. At each a client is served; just past it comes a 54000 that names it.

Each test has a proxy of its own, whose memory and CPU time are capped, and which must then serve.
"""

import contextlib

import pytest

from support.process import asan_env, capped
from support.system import MIB
from support.wire import SYNC, bind, execute, parse, query

MATCH = {"ground.match": "status=ok"}
# As a DataRow, each takes exactly 1 MiB; the last takes `extra` bytes more.
ROWS = ("SELECT 'ok' AS status, repeat('x', 1048576 - 17 + (n = {count})::int * {extra})"
        " FROM generate_series(1, {count}) n")


def rows(count, extra=0):
    return ROWS.format(count=count, extra=extra)


@pytest.fixture
def client(start_proxy, postgres):
    """Yields a raw client of a proxy that may grow by `mebibytes`, as its `proxy` member."""
    @contextlib.contextmanager
    def connect(mebibytes, startup=None, **settings):
        proxy = start_proxy(
            {"billing": postgres.source(statement_timeout_ms=60000, pool_size=1,
                                        sslmode="disable", sslrootcert=None)},
            settings={"workers": 1, **settings}, tls=False,
            env=asan_env("quarantine_size_mb=1"))
        with proxy.wire(startup=startup) as wire, capped(proxy, growth=mebibytes * MIB, seconds=9):
            wire.proxy = proxy
            yield wire
            assert wire.simple("ROLLBACK; SELECT 1").rows == [(b"1",)]
    return connect


def assert_past(replies, words):
    assert replies.sqlstate == "54000" and words in replies.error["M"], replies.error


def test_statement_size(client):
    with client(48) as wire:
        for send in (wire.simple, wire.extended):
            assert send("SELECT 1".ljust(MIB)).rows == [(b"1",)]
            assert_past(send("SELECT 1".ljust(MIB + 1)), f"limit of {MIB} bytes")


def test_message_size(client):
    room = 16 * MIB - (len(bind([""])) - 5)
    with client(96) as wire:
        assert wire.extended("SELECT length($1)", ["x" * room]).rows == [(b"%d" % room,)]
        replies = wire.extended("SELECT length($1)", ["x" * (room + 1)])
        assert replies.types == "1EZ"
        assert_past(replies, f"limit of {16 * MIB} bytes")


def test_a_message_past_the_limit_is_never_kept(client):
    with client(8) as wire:
        assert_past(wire.simple(" " * 64 * MIB), f"limit of {16 * MIB} bytes")


COUNTS = {
    "prepared statements": (10000, lambda n: parse("COMMIT", f"s{n}")),
    "portals": (1000, lambda n: bind(portal=f"p{n}")),
    "savepoints": (10000, lambda n: parse("SAVEPOINT s") + bind() + execute()),
    "settings": (200, lambda n: parse(f"SET app.n{n} = 1") + bind() + execute()),
}


@pytest.mark.parametrize("what", COUNTS)
def test_counts(client, what):
    most, make = COUNTS[what]
    with client(24) as wire:
        wire.simple("BEGIN")
        wire.exchange(parse("COMMIT"), SYNC)
        for start in range(0, most, 200):
            assert wire.exchange(*map(make, range(start, start + 200)), SYNC).error is None
        assert_past(wire.exchange(make(most), SYNC), f"{most} {what}")


def test_cursors_that_failed_and_may_be_open_upstream(client):
    """They have an allowance of twice the portals' names. A lost lease makes them fail quickly."""
    def declare(n):
        replies = wire.simple(f"DECLARE c{n:062} CURSOR FOR SELECT 1")
        assert wire.simple("ROLLBACK TO s").error is None
        return replies

    with client(24, hold_timeout=0.001) as wire:
        wire.simple("BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s; SELECT 1")
        assert wire.proxy.endpoint().query("SELECT 2") == [(2,)]
        assert {declare(n).sqlstate for n in [0, 0, *range(2001)]} == {"25P03"}
        assert_past(declare(2001), "1000 portals")


def test_bytes_of_settings(client):
    room = 64 * 1024 - len("app.a\0\0")
    with client(24) as wire:
        assert wire.simple(f"SET app.a = '{'x' * room}'").error is None
        assert_past(wire.simple(f"SET app.a = '{'y' * (room + 1)}'"), "65536 bytes")
        assert wire.simple("SHOW app.a").rows == [(b"x" * room,)]


def test_bytes_of_a_session(client):
    def bound(name, size):
        return wire.exchange(bind(["x" * size], "s", name), SYNC)

    with client(128) as wire:
        wire.exchange(parse("SELECT length($1)", "s"), query("BEGIN"))
        for name in range(63):
            assert bound(f"p{name}", MIB).error is None
        wire.simple("SAVEPOINT s")
        # Each portal also counts for its statement, which is less than 2 KiB.
        assert bound("last", MIB - 128 * 1024).error is None
        assert_past(bound("past", 128 * 1024), f"{64 * MIB} bytes")
        wire.simple("ROLLBACK TO s")
        assert bound("again", MIB - 128 * 1024).error is None
        assert wire.exchange(execute("p0"), SYNC).rows == [(b"%d" % MIB,)]


def test_rows_held_for_a_match(client):
    with client(80, MATCH) as wire:
        assert len(wire.simple(rows(16)).rows) == 16
        replies = wire.simple(rows(16, extra=1))
        assert replies.types == "TEZ"
        assert_past(replies, f"{16 * MIB} bytes")


def test_rows_held_past_a_row_limit(start_proxy, sqlite_path):
    sql = ("WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 17)"
           " SELECT printf('%.*c', 1048576 - 11 + (n = 17) * {}, 'x') FROM s")
    proxy = start_proxy({"lite": {"adapter": "sqlite", "path": sqlite_path,
                                  "statement_timeout_ms": 60000}})
    with proxy.wire() as wire:
        first, rest = bind() + execute(limit=1), execute() + SYNC
        replies = wire.exchange(parse(sql.format(0)), first, rest)
        assert (len(replies.rows), replies.error) == (17, None)
        replies = wire.exchange(parse(sql.format(1)), first, rest)
        assert replies.types == "12Ds" + "D" * 15 + "EZ"
        assert_past(replies, f"{16 * MIB} bytes")
        assert wire.simple("SELECT 1").rows == [(b"1",)]


def test_a_portal_keeps_no_memory_for_rows_that_it_has_sent(client):
    with client(40, MATCH) as wire:
        wire.exchange(parse(rows(4), "s"), query("BEGIN"))
        for name in map(str, range(20)):
            assert len(wire.exchange(bind((), "s", name), execute(name), SYNC).rows) == 4


def test_a_workers_backlog(client):
    """Each client leaves 9 MiB of rows in a portal, which then takes a little over 16 MiB."""
    def hoard():
        wire = stack.enter_context(first.proxy.wire(startup=MATCH))
        wire.simple("BEGIN")
        assert wire.exchange(parse(rows(9)), bind(), execute(limit=1), SYNC).types == "12DsZ"
        return wire

    with client(700) as first, contextlib.ExitStack() as stack:
        oldest, second, *_ = (hoard() for _ in range(31))
        assert len(oldest.exchange(execute(limit=1), SYNC).rows) == 1
        assert not second.has_replied()
        hoard()
        assert_past(second.read_until(), f"limit of {512 * MIB} bytes")
        assert len(oldest.exchange(execute(), SYNC).rows) == 7


def test_time_idle_while_holding_a_connection(client):
    with client(8, hold_timeout=0.2) as wire:
        assert wire.simple("BEGIN; SELECT now()").status == "T"
        # The pool's only connection serves another client, so it has been taken back.
        assert wire.proxy.endpoint().query("SELECT 2") == [(2,)]
        replies = wire.simple("SELECT now()")
        assert replies.sqlstate == "25P03" and "hold_timeout" in replies.error["M"]
