"""Statements that share an upstream write still get their own rows, errors and cancels."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.process import stopped
from support.system import wait_until
from support.wire import SYNC, unnamed

SCHEMA = """
    CREATE FUNCTION nap(seconds float8) RETURNS int LANGUAGE plpgsql
    AS $$BEGIN IF seconds > 0 THEN PERFORM pg_sleep(seconds); END IF; RETURN 0; END$$
"""
# One text, so that the proxy cannot tell a quick run from a slow or a failing one.
SQL = """SELECT 60 / $1::int + nap($2), current_setting('app.who', true), pg_backend_pid()"""


@pytest.fixture
def billing(database):
    database.admin.query(SCHEMA)
    return database


@pytest.fixture
def crowd(start_proxy, billing):
    """Six clients of one worker, and a function that makes their statements arrive together."""
    proxy = start_proxy({"billing": billing.source(statement_timeout_ms=60000)},
                        settings={"workers": 1})
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(proxy.endpoint().wire({"app.who": str(n)})) for n in range(6)]

        def send_together(*values):
            for _ in range(20):
                wires[0].extended(SQL, ["1", "0"])
            with stopped(proxy):
                for wire, each in zip(wires, values):
                    wire.send(unnamed(SQL, each), SYNC)

        yield wires, send_together


def answer(replies):
    return replies.sqlstate or (int(replies.rows[0][0]), int(replies.rows[0][1]))


def test_quick_statements_share_a_connection(crowd):
    wires, send_together = crowd

    def backends_used():
        send_together(*[[str(n + 1), "0"] for n in range(6)])
        answers = [wire.read_until() for wire in wires]
        assert [answer(each) for each in answers] == [(60 // (n + 1), n) for n in range(6)]
        return {each.rows[0][2] for each in answers}

    # Sleeping statements open spare connections, which unshared ones would spread over.
    send_together(*[["1", "0.1"]] * 6)
    assert len({wire.read_until().rows[0][2] for wire in wires}) > 1
    wait_until(lambda: len(backends_used()) == 1, "all six share a write")


def test_an_error_stays_with_its_client(crowd):
    wires, send_together = crowd
    for culprit in range(6):
        send_together(*[["0" if n == culprit else "2", "0"] for n in range(6)])
        assert [answer(wire.read_until()) for wire in wires] == [
            "22012" if n == culprit else (30, n) for n in range(6)]


@pytest.mark.parametrize("culprit", [0, 3, 5])
def test_a_statement_that_turns_slow_holds_up_no_other(crowd, billing, culprit):
    wires, send_together = crowd
    send_together(*[["2", "50" if n == culprit else "0"] for n in range(6)])
    for n, wire in enumerate(wires):
        if n != culprit:
            assert answer(wire.read_until()) == (30, n)
    wires[culprit].cancel()
    assert answer(wires[culprit].read_until()) == "57014"
    wait_until(lambda: not billing.sleepers(), "every copy of it has stopped")


def test_under_load(start_proxy, billing):
    proxy = start_proxy({"billing": billing.source(pool_size=5, statement_timeout_ms=60000)})

    def work(who):
        chance = random.Random(who)
        with proxy.endpoint().wire({"app.who": str(who)}) as wire:
            for _ in range(150):
                divisor = chance.randrange(12)
                seconds = chance.choices(["0", "0.01", "50"], [95, 4, 1])[0] if divisor else "0"
                wire.send(unnamed(SQL, [str(divisor), seconds]), SYNC)
                while seconds == "50" and not wire.has_replied():
                    wire.cancel()
                expected = (60 // divisor, who) if divisor else "22012"
                assert answer(wire.read_until()) == ("57014" if seconds == "50" else expected)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(work, range(16)))
    wait_until(lambda: not billing.sleepers(), "no canceled statement is still running")
