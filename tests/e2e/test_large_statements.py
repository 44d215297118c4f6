"""Large and odd texts: each is answered, holds up nobody else, and can be timed out or canceled."""

import contextlib
import itertools

import pytest

from mariadb import mariadb  # noqa: F401
from support.sqlite import create_sqlite, sqlite_source
from support.system import wait_until
from support.wire import SYNC, parse, query, unnamed

KINDS = ["postgres", "sqlite", "mysql"]
RULER = "-=" * 1000
serial = itertools.count()


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres, mariadb, tmp_path_factory):  # noqa: F811
    path = create_sqlite(tmp_path_factory.mktemp("large") / "billing.db")
    sources = {"postgres": postgres.source(statement_timeout_ms=60000),
               "sqlite": sqlite_source(path, statement_timeout_ms=60000),
               "mysql": mariadb.source(query_timeout=60)}
    return start_module_proxy(sources, users={"agent": {}, "other": {}}, settings={"workers": 1})


def laborious():
    """A new text that takes long to check, and is then refused with 25006."""
    return f"SELECT {'a,' * 100000} {next(serial)} FOR UPDATE"


@pytest.mark.parametrize("text, sqlstates", [
    ("SELECT 1" + "+1" * 400000, ["54000", "54000", "54000"]),
    ("SELECT " + "+-" * 100000 + "1", ["54000", "54000", "42601"]),
    ("SELECT 1 " + "/*" * 200000, ["54000", "42601", "42601"]),
], ids=["chain", "operators", "comment openers"])
def test_odd_text_gets_an_error(proxy, text, sqlstates):
    found = []
    for kind in KINDS:
        with proxy.wire(kind) as wire, proxy.wire(kind) as bystander:
            wire.send(query(text))
            assert bystander.simple("SELECT 2").rows == [(b"2",)]
            found.append(wire.read_until().sqlstate)
            assert wire.simple("SELECT 1").rows == [(b"1",)]
    assert found == sqlstates


@pytest.mark.parametrize("kind", KINDS)
def test_long_lists_and_rulers_work(proxy, kind):
    items = ", ".join(map(str, range(50000)))
    with proxy.wire(kind) as wire:
        assert wire.simple(f"SELECT 7 WHERE 49999 IN ({items})").rows == [(b"7",)]
        assert wire.extended(f"SELECT 7 WHERE 50000 IN ({items})").tags == ["SELECT 0"]
        assert wire.simple(f"SELECT '{RULER}'").rows == [(RULER.encode(),)]
        assert wire.simple(f"/*{'*' * 2000}*/ SELECT 7 -- {RULER}").rows == [(b"7",)]


def test_a_long_list_hides_no_call(proxy):
    items = ", ".join(map(str, range(5000)))
    with proxy.wire() as wire:
        replies = wire.simple(f"SELECT 1 IN ({items}, lo_create(0), {items})")
        assert replies.sqlstate == "25006" and "lo_create" in replies.error["M"]


@contextlib.contextmanager
def backlog(proxy, count):
    """Clients of one user, whose texts wait for the judges."""
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(proxy.wire()) for _ in range(count)]
        for wire in wires:
            wire.send(query(laborious()))
        yield wires


def test_the_deadline_holds_while_a_text_waits(proxy):
    with proxy.wire() as wire, backlog(proxy, 20):
        wire.simple("SET statement_timeout = 1")
        replies = wire.exchange(parse(laborious()), unnamed("SELECT 1"), SYNC)
        assert (replies.types, replies.sqlstate) == ("EZ", "57014")
        assert wire.simple("SET statement_timeout = 0; SELECT 1").rows == [(b"1",)]


def test_checking_counts_against_the_deadline(proxy):
    """The sleep alone would fit. The comment makes this text the largest, and so the last."""
    with proxy.wire() as wire:
        wire.simple("SET statement_timeout = '1s'")
        with backlog(proxy, 8):
            replies = wire.simple(f"SELECT pg_sleep(0.95) -- {'x' * 400000}")
        assert replies.sqlstate == "57014"


def test_a_cancel_reaches_a_text_that_waits(proxy):
    with proxy.wire() as wire, backlog(proxy, 20):
        wire.send(query(laborious()))
        wait_until(lambda: wire.cancel() or wire.has_replied(), "the cancel lands")
        assert wire.read_until().sqlstate == "57014"
        assert wire.simple("SELECT 1").rows == [(b"1",)]


def test_a_backlog_does_not_hold_up_another_user(proxy):
    with proxy.wire(user="other") as wire, backlog(proxy, 20) as waiting:
        wait_until(lambda: any(other.has_replied() for other in waiting), "the judges have begun")
        assert wire.simple(laborious()).sqlstate == "25006"
        assert not all(other.has_replied() for other in waiting)
