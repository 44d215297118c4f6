"""One user cannot keep another from a Source's connections."""

import contextlib
import time

import pytest

from support.rules import rule
from support.sqlite import sqlite_source
from support.system import PATIENCE, wait_until
from support.wire import query

USERS = {"hog": {}, "other": {}, "operator": {"admin": True}}
LEASES = {
    "snapshot": "BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE scratch",
    "cursor": "BEGIN; DECLARE c CURSOR FOR TABLE orders",
    "clock": "BEGIN; SELECT now()",
}


@pytest.fixture
def clients():
    """Opens raw clients of a user, until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda proxy, user, count: [stack.enter_context(proxy.wire(user=user))
                                          for _ in range(count)]


def waiting(proxy):
    return proxy.endpoint("groundwire", "operator").query("SHOW POOLS")[0][-1]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_newcomer_goes_ahead_of_another_users_queue(start_proxy, database, clients, workers):
    proxy = start_proxy({"pg": database.source(pool_size=1, statement_timeout_ms=PATIENCE * 1000)},
                        users=USERS, settings={"workers": workers})
    hogs = clients(proxy, "hog", 7)
    others = clients(proxy, "other", 2)
    with database.admin.connect(autocommit=False) as gate:
        gate.execute("LOCK scratch")
        for ahead, wire in enumerate(hogs + others):
            wire.send(query("SELECT clock_timestamp() FROM scratch, pg_sleep(0.01)"))
            wait_until(lambda: database.backends("wait_event_type = 'Lock'")
                       and waiting(proxy) == ahead, "it waits")
    times = {wire: wire.read_until().rows[0] for wire in hogs + others}
    order = "".join("o" if wire in others else "h" for wire in sorted(times, key=times.get))
    assert order == "hohohhhhh"


def test_checks_take_their_users_turn_on_any_kind_of_source(start_proxy, sqlite_path, clients):
    endless = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n FROM s) SELECT count(*) FROM s"
    proxy = start_proxy(
        {"lite": sqlite_source(sqlite_path, pool_size=1, statement_timeout_ms=PATIENCE * 2000)},
        users=USERS, rules={name: rule({"source": "lite", "match": "n=1",
                                        "query": f"SELECT ({sql}) AS n, :value"})
                            for name, sql in (("endless", endless), ("quick", "SELECT 1"))})
    call = """SELECT * FROM ground.check('{}', '{{"id": 1}}')""".format
    running, *queued = clients(proxy, "hog", 4)
    other, = clients(proxy, "other", 1)
    assert running.simple("SELECT 1").error is None
    running.send(query(call("endless")))
    wait_until(lambda: proxy.endpoint("groundwire", "operator").query("SHOW POOLS")[0][-2:]
               == (1, 0), "it runs")
    for wire in queued:
        wire.send(query(call("endless")))
    other.send(query(call("quick")))
    wait_until(lambda: waiting(proxy) == 4, "all wait")
    running.cancel()
    assert other.read_until().rows[0][0] == b"allow"
    for wire in queued:
        wire.cancel()


@pytest.fixture
def start_narrow(start_proxy, database):
    """Leases are recalled after a second."""
    return lambda size: start_proxy(
        {"pg": database.source(pool_size=size, statement_timeout_ms=2000)}, users=USERS)


def test_the_latest_lease_gives_way_to_another_user(start_narrow, clients):
    proxy = start_narrow(3)
    hogs = clients(proxy, "hog", 3)
    other, = clients(proxy, "other", 1)
    for wire, opening in zip(hogs, LEASES.values()):
        latest = time.monotonic()
        assert wire.simple(opening).status == "T"
    assert other.simple("SELECT 7").rows == [(b"7",)]
    assert time.monotonic() - latest >= 1
    assert [wire.simple("SELECT 1").sqlstate for wire in hogs] == [None, None, "40001"]
    assert hogs[-1].simple("ROLLBACK; SELECT 8").rows == [(b"8",)]


def test_a_busy_lease_gives_way_even_to_a_user_in_a_hurry(start_narrow, database, clients):
    proxy = start_narrow(1)
    hog, = clients(proxy, "hog", 1)
    other, = clients(proxy, "other", 1)
    other.simple("SET statement_timeout = 300")
    assert hog.simple(LEASES["snapshot"]).status == "T"
    hog.send(query("SELECT pg_sleep(60)"))
    wait_until(lambda: other.simple("SELECT 7").rows == [(b"7",)], "the other user is served")
    assert "kept another user" in hog.read_until().error["M"]
    assert not database.sleepers()


def test_a_lease_stays_if_its_user_has_no_more_than_the_one_who_waits(start_narrow, clients):
    proxy = start_narrow(3)
    *hogs, another_hog = clients(proxy, "hog", 3)
    other, another_other = clients(proxy, "other", 2)
    for wire in (*hogs, other):
        assert wire.simple(LEASES["clock"]).status == "T"
    for wire in (another_hog, another_other):
        wire.send(query("SELECT 7"))
    assert [wire.read_until().sqlstate for wire in (another_hog, another_other)] == ["57014"] * 2
    assert [wire.simple("SELECT 1").sqlstate for wire in (*hogs, other)] == [None] * 3
