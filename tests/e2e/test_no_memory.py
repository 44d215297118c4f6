"""Allocations fail in the real executable. A client gets its right answer or an error, never a
wrong one, and all is well once memory is back. Under AddressSanitizer a leak fails too.

$NO_MEMORY_STRIDE=1 fails every allocation of the longer errands too, and not only a sample.
"""

import contextlib
import itertools
import os
import ssl

import pytest

from mock_http import MockHttp
from mock_mcp import MockMcp, structured
from support.load import (BLOCKED, CLOSED, Failure, Load, answered, lookup, series, snapshot,
                          verdicts)
from support.rules import C1, REFUNDABLE, check, refund, rule
from support.scarcity import Scarcity
from support.sqlite import sqlite_source
from support.system import wait_until
from support.wire import SSL_REQUEST, SYNC, Wire, bind, describe, execute, parse

STRIDE = int(os.environ.get("NO_MEMORY_STRIDE", 0))
MATCH = {"ground.match": "customer_id=ctx.customer,status=delivered", "ground.ctx.customer": "c1"}
TRUSTED = {"auth": "trust", "password": None}
# A link that cannot get memory is given up, and a reload that cannot is refused.
EXCUSES = ("53200", "08", "F0000", CLOSED, BLOCKED)


def matched(wire, number):
    sql = f"SELECT customer_id, status, {number} FROM orders WHERE order_id IN ($1, $2) ORDER BY 2"
    replies = wire.extended(sql, ["o1", "o2"])
    assert not replies.rows and not replies.tags, "rows passed a match that fails"
    if replies.sqlstate != "GW001":
        answered(replies)
    replies = answered(wire.extended(sql, ["o1", "o1"]))
    assert replies.rows == [(b"c1", b"delivered", b"%d" % number)]


def refused(wire, number):
    replies = wire.simple(f"WITH w AS (DELETE FROM scratch RETURNING {number}) TABLE w")
    assert not replies.tags and "F" not in (replies.error or ()), "it reached the server"
    if replies.sqlstate != "25006":
        answered(replies)


def portals(wire, number):
    """A statement with declared types, a setting, a savepoint and a portal that waits upstream."""
    sql, name = "SELECT $1 + n, current_setting('app.n') FROM generate_series(1, 3) n", f"s{number}"
    try:
        answered(wire.simple(f"BEGIN; SET LOCAL app.n = {number}; SAVEPOINT s"))
        answered(wire.exchange(parse(sql, name, [20]), describe("S", name), SYNC))
        replies = answered(wire.exchange(bind([bytes(8)], name, "p", [1]), execute("p", 1),
                                         execute("p"), SYNC))
        assert replies.rows == [(b"%d" % n, b"%d" % number) for n in (1, 2, 3)], replies
    finally:
        ended = wire.simple("ROLLBACK; DEALLOCATE ALL")
    answered(ended)


def order(name):
    return C1 | {"refundable_balance": 100, "status": "pending" if name == "o2" else "delivered"}


def reload(wire, number):
    assert answered(wire.simple("RELOAD")).tags == ["RELOAD"]


def show(wire, number):
    assert [row[0] for row in answered(wire.simple("SHOW SOURCES")).rows] == [b"pg", b"lite"]
    assert answered(wire.simple("SHOW CLIENTS")).rows


@pytest.fixture(scope="module")
def scarcity(tmp_path_factory):
    return Scarcity(tmp_path_factory.mktemp("scarcity"))


@pytest.fixture
def proxy(start_proxy, postgres, sqlite_path, scarcity):
    return start_proxy(
        {"pg": postgres.source(sslmode="disable", sslrootcert=None, pool_size=2),
         "lite": sqlite_source(sqlite_path, pool_size=2)},
        rules={"refund": refund("pg")}, settings={"audit_statements": True},
        users={"agent": TRUSTED | {"admin": True},
               "pinned": TRUSTED | {"match": "status=delivered"}},
        tls=False, env=scarcity.env)


def succeeds(errand, *arguments):
    try:
        errand(*arguments)
        return True
    except Failure as failure:
        code, message = failure.args
        assert code.startswith(EXCUSES) or message.endswith("out of memory"), failure
    except (ConnectionError, ssl.SSLError):
        pass
    return False


def fail_each_in_turn(scarcity, attempt, stride):
    """`attempt` takes the context in which memory is short, and says whether it succeeded."""
    assert attempt(contextlib.nullcontext())
    for lasting in (False, True):
        for nth in itertools.count(1, STRIDE or stride):
            before = scarcity.failures
            served = attempt(scarcity.failing(nth, lasting))
            wait_until(lambda: attempt(contextlib.nullcontext()), "the proxy serves again")
            if scarcity.failures == before and served:
                assert nth > 1, "nothing was made to fail"
                break


def fail_each_of(errand, connect, scarcity, stride):
    numbers = itertools.count()

    def attempt(shortage):
        with connect() as wire, shortage:
            return succeeds(errand, wire, next(numbers))

    fail_each_in_turn(scarcity, attempt, stride)


@pytest.mark.parametrize("source, startup, errand, stride", [
    ("pg", MATCH, matched, 1), ("lite", MATCH, matched, 7), ("pg", {}, refused, 1),
    ("pg", {}, verdicts, 1), ("pg", {}, snapshot, 1), ("pg", {}, portals, 1),
    ("pg", {}, series, 1), ("pg", {}, show, 1),
], ids=lambda value: getattr(value, "__name__", value if isinstance(value, str) else ""))
def test_each_allocation_of_an_errand(proxy, scarcity, source, startup, errand, stride):
    fail_each_of(errand, lambda: proxy.wire(source, startup=startup), scarcity, stride)


@pytest.mark.parametrize("serve, path, stride", [
    # A request that has lost its query gets an order that passes.
    (lambda: MockHttp({"/": lambda request: order(request.target[-2:])}), "/?id={value}", 1),
    (lambda: MockMcp(lambda arguments: structured(order(arguments["id"]))), None, 13),
], ids=["http", "mcp"])
def test_each_allocation_of_a_web_check(start_proxy, scarcity, serve, path, stride):
    checked = {"source": "api", "match": REFUNDABLE, **({"path": path} if path else {})}
    with serve() as server:
        proxy = start_proxy({"api": server.source(timeout=30)}, rules={"refund": rule(checked)},
                            users={"agent": TRUSTED}, tls=False, env=scarcity.env)
        fail_each_of(verdicts, proxy.wire, scarcity, stride)


def test_each_allocation_of_a_reload(proxy, scarcity):
    """Whether or not it succeeds, no part of a rule or of a user may go missing."""
    def attempt(shortage):
        with proxy.wire() as admin, shortage:
            served = succeeds(reload, admin, 0)
        assert [check(conn, "refund", {"id": name, "amount": amount}, C1)[0] for name, amount in [
            ("o1", 1), ("o1", 110), ("o2", 0), ("o3", 1), ("o1", 121),
        ]] == ["allow", "hold", "block", "block", "block"]
        assert pinned.simple("TABLE orders").sqlstate == "GW001"
        return served

    with proxy.connect() as conn, proxy.wire(user="pinned") as pinned:
        fail_each_in_turn(scarcity, attempt, 7)


@pytest.mark.parametrize("tls", [False, True], ids=["clear", "tls"])
def test_each_allocation_of_a_login(start_proxy, postgres, scarcity, tls):
    endpoint = start_proxy({"pg": postgres.source()}, tls=tls, env=scarcity.env).endpoint()
    context = endpoint.tls_context()
    startup = MATCH | {"application_name": "a", "ground.rule.own": '{"policy": ["amount < 5"]}'}

    def log_in(wire):
        if tls:
            wire.send(SSL_REQUEST)
            if wire.receive(1) != b"S":
                raise Failure(CLOSED, "")
            wire.socket = context.wrap_socket(wire.socket, server_hostname=endpoint.host)
        replies = answered(wire.login([*endpoint.identity, *startup.items()], endpoint.password))
        assert replies.parameters.items() >= {("ground.conditions", "2"), ("application_name", "a")}

    def attempt(shortage):
        with shortage, Wire(endpoint.host, endpoint.port) as wire:
            return succeeds(log_in, wire)

    fail_each_in_turn(scarcity, attempt, 61 if tls else 1)


def test_allocations_fail_at_random_under_load(proxy, scarcity):
    errands = [lookup, series, snapshot, verdicts, portals, refused]
    with (Load(proxy.endpoint("pg"), errands, pause=0.002) as load,
          Load(proxy.endpoint("lite"), [matched], clients=1, startup=MATCH) as matching,
          load.expecting(*EXCUSES), matching.expecting(*EXCUSES)):
        goal = scarcity.failures + 200
        with scarcity.failing(lasting=True, one_in=50):
            wait_until(lambda: scarcity.failures > goal, "many allocations have failed")
