"""Timeouts and cancels: a statement stops, upstream too, and only that statement."""

import random
import time

import pytest

from support.endpoint import raises
from support.sqlite import change_sqlite, sqlite_source
from support.system import wait_until
from support.wire import query

SLOW = {
    "postgres": "SELECT pg_sleep(25)",
    "sqlite": """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
                 SELECT count(*) FROM n, orders""",
}
COUNT = "SELECT count(*) FROM orders"

STUBBORN = """
    CREATE FUNCTION stubborn() RETURNS int LANGUAGE plpgsql AS $$
    BEGIN
        FOR attempt IN 1..200 LOOP
            BEGIN PERFORM pg_sleep(0.1); EXCEPTION WHEN query_canceled THEN NULL; END;
        END LOOP;
        RETURN 1;
    END$$
"""


@pytest.fixture
def start(start_proxy, database, sqlite_path):
    def with_timeout(milliseconds):
        limits = {"statement_timeout_ms": milliseconds, "pool_size": 1}
        return start_proxy({"postgres": database.source(**limits),
                            "sqlite": sqlite_source(sqlite_path, **limits)})

    return with_timeout


@pytest.mark.parametrize("autocommit", [True, False])
@pytest.mark.parametrize("lift", ["SELECT 1", "SET statement_timeout = 0",
                                  "SET statement_timeout = '1h'"])
def test_a_slow_statement_is_stopped(start, database, sqlite_path, source, lift, autocommit):
    with start(1000).connect(source, autocommit=autocommit) as conn:
        conn.execute(lift)
        with raises("57014"):
            conn.execute(SLOW[source])
        wait_until(lambda: not database.sleepers(), "it stops upstream", seconds=3)
        change_sqlite(sqlite_path, "DELETE FROM scratch")  # a running read would lock this out
        conn.rollback()
        assert conn.execute(COUNT).fetchone() == (5,)


def test_a_timeout_of_zero_at_startup_keeps_the_ceiling(start, source):
    with start(500).connect(source, options={"statement_timeout": 0}) as conn, raises("57014"):
        conn.execute(SLOW[source])


@pytest.mark.parametrize("how", [
    "SET statement_timeout = 200",
    "BEGIN; SET LOCAL statement_timeout = '200ms'",
    "SELECT set_config('statement_timeout', '0.2s', false)",
])
def test_a_lower_timeout_takes_effect(start, source, how):
    with start(300000).wire(source) as wire:
        assert wire.simple(how).error is None
        assert wire.simple(SLOW[source]).sqlstate == "57014"


@pytest.mark.parametrize("opening", ["SELECT 1", "BEGIN ISOLATION LEVEL REPEATABLE READ"])
@pytest.mark.parametrize("sql", ["SELECT outlast_timeout(10)", "SELECT stubborn()"])
def test_a_swallowed_cancel_buys_less_than_a_second(start, database, opening, sql):
    database.admin.query(STUBBORN)
    # Ages are the server's own, so a slow test process cannot add to them.
    age = """SELECT extract(epoch FROM clock_timestamp() - query_start) FROM pg_stat_activity
             WHERE datname = current_database() AND usename = 'reader' AND state = 'active'
             AND query = %s"""
    with start(1000).wire() as wire, database.admin.connect() as admin:
        wire.simple(f"{COUNT}; COMMIT")
        wire.simple(opening)
        wire.send(query(sql))
        wait_until(lambda: admin.execute(age, [sql]).fetchone(), "it runs")
        while row := admin.execute(age, [sql]).fetchone():
            assert row[0] < 2
            time.sleep(0.05)
        assert wire.read_until().sqlstate == "57014"
        wire.simple("ROLLBACK")
        assert wire.simple(COUNT).rows == [(b"5",)]


def test_waiting_for_the_pool_counts(start, database):
    proxy = start(300000)
    with proxy.wire() as holder, proxy.wire(startup={"statement_timeout": "200"}) as waiter:
        holder.send(query(SLOW["postgres"]))
        wait_until(database.sleepers, "the only connection is busy")
        assert waiter.simple(COUNT).sqlstate == "57014"
        assert database.sleepers(), "the holder is not affected"
        holder.cancel()
        assert holder.read_until().sqlstate == "57014"


def test_a_client_can_cancel(start, database, source):
    with start(300000).wire(source) as wire:
        wire.send(query(SLOW[source]))
        # A cancel that arrives before its statement is rightly ignored.
        wait_until(lambda: wire.cancel() or wire.has_replied(), "the statement is cancelled")
        assert wire.read_until().sqlstate == "57014"
        wait_until(lambda: not database.sleepers(), "it stops upstream", seconds=3)
        assert wire.simple(COUNT).rows == [(b"5",)]


def test_a_cancel_needs_the_right_key(start, database):
    with start(300000).wire() as wire:
        wire.send(query("SELECT pg_sleep(0.5)"))
        wait_until(lambda: database.sleepers() or wire.has_replied(), "it runs")
        wire.cancel(wire.key[:-1] + bytes([wire.key[-1] ^ 1]))
        assert wire.read_until().tags == ["SELECT 1"]


def test_a_statement_stops_when_its_client_vanishes(start, database):
    with start(300000).wire() as wire:
        wire.send(query(SLOW["postgres"]))
        wait_until(database.sleepers, "it runs")
    wait_until(lambda: not database.sleepers(), "it stops upstream", seconds=10)


def test_a_late_cancel_never_hits_another_client(start):
    """https://github.com/pgbouncer/pgbouncer/issues/245"""
    proxy, chance = start(300000), random.Random(245)
    with proxy.wire() as hasty, proxy.wire() as patient:
        for _ in range(60):
            hasty.send(query("SELECT pg_sleep(0.005)"))
            time.sleep(0.001)
            patient.send(query("SELECT pg_sleep(0.02)"))
            time.sleep(chance.uniform(0, 0.008))
            hasty.cancel()
            assert hasty.read_until().sqlstate in (None, "57014")
            assert patient.read_until().error is None


def test_a_late_timeout_never_hits_another_client(start):
    proxy, chance = start(300000), random.Random(57014)
    with proxy.wire(startup={"statement_timeout": "10"}) as hasty, proxy.wire() as patient:
        for _ in range(60):
            hasty.send(query(f"SELECT pg_sleep({chance.uniform(0.007, 0.011):.4f})"))
            time.sleep(0.001)
            assert patient.simple("SELECT pg_sleep(0.02)").error is None
            assert hasty.read_until().sqlstate in (None, "57014")
