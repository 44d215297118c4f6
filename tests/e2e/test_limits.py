"""A client's limits: at each it is served, and just past it gets 54000 and stays connected."""

import pytest

from support.wire import SYNC, bind, execute, parse, query

MIB = 2**20


@pytest.fixture(scope="module")
def endpoint(start_module_proxy, postgres):
    return start_module_proxy({"billing": postgres.source(statement_timeout_ms=60000)}).endpoint()


@pytest.fixture
def wire(endpoint):
    with endpoint.wire() as wire:
        yield wire
        assert wire.simple("ROLLBACK; SELECT 1").rows == [(b"1",)]


def test_statement_size(wire):
    assert wire.simple("SELECT 1".ljust(MIB)).rows == [(b"1",)]
    assert wire.simple("SELECT 1".ljust(MIB + 1)).sqlstate == "54000"


def test_message_size(wire):
    room = 16 * MIB - (len(bind([""])) - 5)
    assert wire.extended("SELECT length($1)", ["x" * room]).rows == [(b"%d" % room,)]
    replies = wire.extended("SELECT length($1)", ["x" * (room + 1)])
    assert (replies.types, replies.sqlstate) == ("1EZ", "54000")
    assert wire.simple(" " * 16 * MIB).sqlstate == "54000"


@pytest.mark.parametrize("most, make", [
    (10000, lambda n: parse("COMMIT", f"s{n}")),
    (1000, lambda n: bind(portal=f"p{n}")),
    (10000, lambda n: parse("SAVEPOINT s") + bind() + execute()),
    (200, lambda n: parse(f"SET app.n{n} = 1") + bind() + execute()),
], ids=["prepared statements", "portals", "savepoints", "settings"])
def test_counts(wire, most, make):
    wire.exchange(query("BEGIN"))
    wire.exchange(parse("COMMIT"), SYNC)
    for start in range(0, most, 200):
        assert wire.exchange(*map(make, range(start, start + 200)), SYNC).error is None
    assert wire.exchange(make(most), SYNC).sqlstate == "54000"


def test_rows_held_for_a_match(endpoint):
    sql = "SELECT 'ok' AS status, repeat('x', 1024 * 1024 - 17) FROM generate_series(1, {})"
    with endpoint.wire({"ground.match": "status=ok"}) as wire:
        assert len(wire.simple(sql.format(16)).rows) == 16
        replies = wire.simple(sql.format(17))
        assert (replies.sqlstate, replies.rows) == ("54000", [])
