"""The limits on rules, conditions and JSON: at each and just past it, in capped memory and time."""

import json

import psycopg
import pytest

from support.endpoint import raises
from support.process import asan_env, capped
from support.proxy import Proxy, groundwire
from support.rules import check, rule
from support.sqlite import sqlite_source
from support.system import MIB

ONE = {"source": "pg", "query": "SELECT 1 AS n"}


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres):
    series = "SELECT n FROM generate_series(1, %(value)s::int) n"
    return start_module_proxy(
        {"pg": postgres.source(statement_timeout_ms=60000)},
        rules={"small": {"policy": "a <= 200"},
               "listed": rule({"source": "pg", "query": series, "match": "n:in:arg.x|ctx.y"}),
               "shared": rule(*[ONE | {"match": "n:in:arg.x"}] * 100)},
        settings={"workers": 1}, env=asan_env("quarantine_size_mb=4"))  # not its usual 256


@pytest.fixture
def conn(proxy):
    with capped(proxy, peak=256 * MIB, seconds=8), proxy.connect() as connection:
        yield connection


def call(conn, name, arguments, context=None):
    """With JSON as text."""
    return conn.execute("SELECT verdict FROM ground.check(%s, %s, %s)",
                        [name, arguments, context]).fetchone()[0]


def members(count):
    return json.dumps({"a": 1} | {f"f{n}": 0 for n in range(count - 1)})


def around(value):
    return '{"a": 1, "b": %s}' % value


SHAPES = {
    "bytes": (MIB, lambda n: around(1).ljust(n)),
    "levels": (200, lambda n: around("[" * (n - 1) + "]" * (n - 1))),
    "objects and arrays": (10000, lambda n: around([{}] * (n - 2))),
    "items": (100000, lambda n: around([0] * (n - 2))),
}


@pytest.mark.parametrize("place, unit", [
    (place, unit) for place in ("args", "ctx") for unit in [*SHAPES, "fields"]])
def test_the_json_of_a_call(conn, place, unit):
    most, make = SHAPES.get(unit, (1000 if place == "args" else 200, members))
    before = [] if place == "args" else [around(1)]
    assert call(conn, "small", *before, make(most)) == "allow"
    with raises("54000") as caught:
        call(conn, "small", *before, make(most + 1))
    assert f"than {most} {unit}" in str(caught.value) and place in str(caught.value)


@pytest.mark.parametrize("number, expected", [
    ("1e-999999999999999", "allow"),
    ("1e999999999999999", "hold"),
    ("-1e999999999999999", "allow"),
    ("1e-1000000000000000", "hold"),
    ("199." + "9" * (MIB - 20), "allow"),
    ("200." + "0" * (MIB - 20) + "1", "hold"),
], ids=["tiny", "huge", "hugely negative", "a longer exponent", "long below", "long above"])
def test_numbers_of_any_size(conn, number, expected):
    assert call(conn, "small", '{"a": %s}' % number) == expected


def test_lists_do_not_cost_their_length_for_each_row(conn):
    """A pass over the lists for each row would take five billion steps."""
    arguments = {"id": 100000, "x": list(range(1, 100001, 2))}
    evens = list(range(2, 100001, 2))
    assert check(conn, "listed", arguments, {"y": evens})[0] == "allow"
    assert check(conn, "listed", arguments, {"y": evens[:-1]})[1].endswith("is not met")
    verdict, reason, _ = check(conn, "listed", arguments, {"y": [0, *evens]})
    assert verdict == "block" and "at most 100000" in reason


def test_checks_share_the_limit_on_lists(conn):
    assert check(conn, "shared", {"id": 1, "x": [1] * 1000})[0] == "allow"
    assert "at most 100000" in check(conn, "shared", {"id": 1, "x": [1] * 1001})[1]


def test_a_list_holds_single_values(conn):
    assert "single values" in check(conn, "shared", {"id": 1, "x": [1, [2]]})[1]


def test_a_match_at_its_limits(proxy, conn):
    def connect(conditions):
        return proxy.connect(options={"ground.match": ",".join(conditions)})

    choices = "n:in:" + "|".join(map(str, range(1, 10001)))
    with connect([choices] + ["n>0"] * 999) as matched:
        assert len(matched.execute("SELECT generate_series(9001, 10000) n").fetchall()) == 1000
        with raises("GW001"):
            matched.execute("SELECT generate_series(9901, 10001) n")
    with pytest.raises(psycopg.OperationalError, match="more than 1000 conditions"):
        connect(["n>0"] * 1001)


@pytest.mark.parametrize("name, form", [("ground.match", "%s"), ("ground.rule.r", "policy: %s")])
def test_aliases_do_not_multiply_what_a_connection_keeps(proxy, conn, name, form):
    def connect(aliases):
        text = form % f"[&c 'n:in:{'1|' * 5000}1'{', *c' * aliases}]"
        return proxy.connect(options={name: text})

    connect(9).close()
    with pytest.raises(psycopg.OperationalError, match="more than 10 times as long"):
        connect(10)


@pytest.mark.parametrize("tls", [False, True])
def test_many_held_rows_arrive_whole_and_in_order(proxy, conn, tls):
    sql = "SELECT n, md5(n::text) FROM generate_series(1, 20000) n"
    with proxy.wire() as plain, proxy.wire(startup={"ground.match": "n>0"}, tls=tls) as matched:
        for wire_sql in (sql, f"SELECT 1 AS n; {sql}; {sql}"):
            expected, replies = plain.simple(wire_sql), matched.simple(wire_sql)
            assert (replies.types, replies.rows) == (expected.types, expected.rows)


def lite(**keys):
    return {"source": "lite", "query": "SELECT 1 AS n"} | keys


@pytest.mark.parametrize("most, make, fault", [
    (100, lambda n: rule(*[lite()] * n), "more than 100 checks"),
    (16384, lambda n: rule(lite(query="SELECT 1".rjust(n))), "longer than 16384 bytes"),
    (16384, lambda n: rule({"source": "api", "path": "/".ljust(n, "a")}), "path is longer than"),
    (16384, lambda n: rule({"source": "api", "path": "/search", "method": "POST",
                            "body": ["a" * (n - 4)]}), "body is longer than"),
    (3, lambda n: rule(lite(retries=n)), "from 0 to 3"),
    (8, lambda n: rule({"source": "api", "path": "/{value}", "absent_status": [404] * n}),
     "more than 8 statuses"),
    (36500000, lambda n: {"policy": f"a > now-{n}d"}, "offset from now"),
    (1000, lambda n: {"policy": ["a > 0"] * n}, "more than 1000 conditions"),
], ids=["checks", "query", "path", "body", "retries", "statuses", "offset", "conditions"])
def test_what_loads(tmp_path, sqlite_path, most, make, fault):
    sources = {"lite": sqlite_source(sqlite_path),
               "api": {"adapter": "http", "base_url": "http://127.0.0.1:1",
                       "post_paths": ["/search"]}}
    for count, status in ((most, 0), (most + 1, 2)):
        files = Proxy(tmp_path, None, sources, {"r": make(count)})
        done = groundwire("check", "-c", files.ini, timeout=30)
        assert (done.returncode, fault in done.stderr) == (status, bool(status)), done.stderr
