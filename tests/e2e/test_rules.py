"""ground.check and ground.require: verdicts, context, and Sources that fail."""

import base64
import json

import pytest

from mock_http import MockHttp, Raw, Reply, in_turn
from support.endpoint import raises
from support.rules import C1, ORDER, check, refund, rule, verdict
from support.sqlite import create_sqlite, sqlite_source
from support.system import free_port, wait_until
from support.wire import SYNC, bind, describe, execute, parse, query

TEXT, VARCHAR, JSON, JSONB = 25, 1043, 114, 3802


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres, tmp_path_factory):
    path = create_sqlite(tmp_path_factory.mktemp("sqlite") / "billing.db")
    sleep = {"source": "postgres", "query": "SELECT pg_sleep(%(value)s)"}
    return start_module_proxy(
        {"postgres": postgres.source(), "sqlite": sqlite_source(path),
         "brief": postgres.source(statement_timeout_ms=200),
         "down": postgres.source(port=free_port())},
        rules={
            "postgres": refund("postgres"),
            "sqlite": refund("sqlite"),
            "watched": refund("postgres", mode="monitor"),
            "policy": {"policy": ["amount <= 100"]},
            "sleep": rule(sleep | {"on_error": "allow"}),
            "slow": rule(sleep | {"source": "brief"}),
            "number": rule({"source": "postgres", "on_error": "allow", "expect": "absent",
                            "query": 'SELECT 1 FROM "update" WHERE nextval = %(value)s'}),
            "total": rule({"source": "sqlite", "query": "SELECT 1 WHERE 2 + 7 >= :value"}),
            "cast": rule({"source": "sqlite", "expect": "absent",
                          "query": "SELECT 1 WHERE 2 + 7 >= %(value)s::numeric"}),
            "sum": rule({"source": "sqlite", "match": "total!=arg.id",
                         "query": "SELECT sum(length(order_id)) + 0 AS total FROM orders"}),
            "many": rule({"source": "postgres", "match": "n<=arg.id",
                          "query": "SELECT generate_series(1, 50000) AS n"}),
            "dblink": rule({"source": "postgres", "on_error": "allow",
                            "query": "SELECT dblink_get_connections()"}),
            **{f"down-{choice}": rule({"source": "down", "query": ORDER, "on_error": choice})
               for choice in ("allow", "hold", "block")},
        },
        users={"agent": {}, "host": {"sql": False, "sources": "postgres"},
               "pinned": {"ctx.customer_id": "c2"}})


@pytest.fixture(scope="module")
def conn(proxy):
    with proxy.connect("groundwire") as connection:
        yield connection


@pytest.mark.parametrize("arguments, expected, reason", [
    ({"id": "o1", "amount": 100}, "allow", "all checks passed"),
    ({"id": "o1", "amount": "99.5"}, "allow", "all checks passed"),
    ({"id": "o1", "amount": 120.5}, "hold", "amount"),
    ({"id": "o1", "amount": 120.51}, "block", "refundable_balance"),
    ({"id": "o2", "amount": 0}, "block", "status"),
    ({"id": "o3", "amount": 1}, "block", "customer_id"),
    ({"id": "o3", "amount": 1, "customer_id": "c2"}, "block", "customer_id"),
    ({"id": "o1' OR '1' = '1", "amount": 1}, "block", "no row"),
    ({"id": "o1\0", "amount": 1}, "block", "NUL"),
    ({"id": ["o1"], "amount": 1}, "block", "single value"),
    ({"id": "o1", "amount": "NaN"}, "block", "refundable_balance"),
    ({"id": "o1", "amount": True}, "block", "refundable_balance"),
    ({"id": "o1"}, "block", "missing"),
])
def test_verdicts(conn, source, arguments, expected, reason):
    row = check(conn, source, arguments, C1)
    assert row[0] == expected and reason in row[1], row
    assert not any(value in str(row) for value in ("o1", "o3", "c1", "c2", "120", "pending"))


def test_checks_has_each_outcome(conn):
    entry = {"argument": "id", "source": "postgres"}
    assert check(conn, "postgres", {"id": "o1", "amount": 1}, C1)[2] == [
        entry | {"outcome": "pass"}]
    assert check(conn, "postgres", {"id": "o1", "amount": 1})[2] == [
        entry | {"outcome": "fail", "reason": 'context field "customer_id" is missing'}]
    assert check(conn, "policy", {"amount": 1})[2] == []


def test_require_raises_and_the_connection_goes_on(conn):
    for sqlstate, amount in ("GW002", 110), ("GW001", 500):
        with raises(sqlstate) as caught:
            check(conn, "postgres", {"id": "o1", "amount": amount}, C1, "require")
        assert caught.value.diag.message_hint
    assert check(conn, "postgres", {"id": "o1", "amount": 1}, C1, "require")[0] == "allow"


def test_monitor_mode_logs_the_verdict_and_allows(proxy, conn):
    row = check(conn, "watched", {"id": "o3", "amount": 1}, C1, "require")
    assert row[0] == "allow" and "would block" in row[1]
    wait_until(lambda: '"rule":"watched","mode":"monitor"' in proxy.log(), "it is audited")


@pytest.mark.parametrize("sql, sqlstate", [
    ("SELECT * FROM ground.check('nothing', '{}')", "42704"),
    ("SELECT * FROM ground.check(NULL, '{}')", "42704"),
    ("SELECT * FROM ground.check('policy', NULL)", "22023"),
    ("SELECT * FROM ground.check('policy', '[1]')", "22023"),
    ("SELECT * FROM ground.check('policy', '{\"amount\": 900, \"amount\": 1}')", "22P02"),
    ("SELECT * FROM ground.check('policy', '{\"amount\": NaN}')", "22P02"),
    ("SELECT outcome FROM ground.check('policy', '{}')", "42703"),
    ("SELECT * FROM ground.fetch('{}')", "0A000"),
])
def test_a_faulty_call_is_an_error(conn, sql, sqlstate):
    with raises(sqlstate):
        conn.execute(sql)


def test_descriptions_and_formats(proxy):
    sql = "SELECT checks, verdict FROM ground.check($2, $1)"
    with proxy.wire("sqlite") as wire:
        for declared, types in ((), [JSONB, TEXT]), ((JSON, VARCHAR), [JSON, VARCHAR]):
            replies = wire.exchange(parse(sql, types=declared), describe("S"), SYNC)
            assert replies.of("t")[0].body[2:] == b"".join(n.to_bytes(4, "big") for n in types)
            assert [(column.name, column.type) for column in replies.of("T")[0].columns] == [
                ("checks", JSONB), ("verdict", TEXT)]
        replies = wire.exchange(
            parse(sql), bind([b'\1{"amount": 1}', "policy"], formats=[1], results=[1, 0]),
            execute(), SYNC)
        assert (replies.rows, replies.tags) == ([(b"\1[]", b"allow")], ["SELECT 1"])
        assert wire.exchange(parse(sql), bind(["{}"]), execute(), SYNC).sqlstate == "08P01"


def test_context_cannot_be_replaced(proxy):
    o3 = {"id": "o3", "amount": 1}
    with proxy.connect(options={"ground.ctx.customer_id": "c1"}) as conn:
        assert check(conn, "postgres", o3)[0] == "block"
        with raises("42501"):
            check(conn, "postgres", o3, {"other": "x"})
    with proxy.connect(user="pinned") as conn:
        assert check(conn, "postgres", o3, {"other": "x"})[0] == "allow"
        for name in "customer_id", "CUSTOMER_ID":
            with raises("42501"):
                check(conn, "postgres", o3, {name: "c1"})


def test_a_user_without_sql_has_only_the_rules_of_its_sources(proxy):
    with proxy.connect("postgres", user="host") as conn:
        assert check(conn, "postgres", {"id": "o1", "amount": 1}, C1, "require")[0] == "allow"
        for sql in ("SELECT * FROM orders", "SELECT * FROM ground.fetch('{}')",
                    "SELECT * FROM ground.check('sqlite', '{}')"):
            with raises("42501"):
                conn.execute(sql)


BLOCK = {"checks": [{"source": "postgres", "query": ORDER, "match": "status=delivered"}]}


@pytest.mark.parametrize("text", [
    json.dumps(BLOCK),
    json.dumps({"args": {"value": {"ground": BLOCK}}}),
    "base64url:" + base64.urlsafe_b64encode(json.dumps({"ground": BLOCK}).encode()).decode(),
])
def test_a_rule_from_startup(proxy, conn, text):
    with proxy.connect(options={"ground.rule.mine": text}) as own:
        assert [check(own, "mine", {"value": n})[0] for n in ("o1", "o2")] == ["allow", "block"]
        with raises("42704"):
            check(conn, "mine", {"value": "o1"})


@pytest.mark.parametrize("user, name, body, cause", [
    ("agent", "mine", {"source": "postgres", "query": "DELETE FROM orders"}, "DELETE"),
    ("agent", "postgres", BLOCK, "configured"),
    ("host", "mine", BLOCK, "configured"),
])
def test_a_faulty_rule_fails_the_login(proxy, user, name, body, cause):
    refusal = proxy.endpoint(user=user).refusal((f"ground.rule.{name}", json.dumps(body)))
    assert cause in refusal["M"]


def test_a_check_cannot_call_what_a_client_cannot(conn):
    assert "25006" in check(conn, "dblink", {"id": 1})[1]
    assert verdict(conn, "dblink", 1) == "block"


def test_sqlite_compares_a_number_as_a_number(conn):
    assert [verdict(conn, "total", n) for n in (9, 8.5, 10)] == ["allow", "allow", "block"]
    assert [verdict(conn, "sum", n) for n in (9, 10, 10.0)] == ["allow", "block", "block"]
    assert [verdict(conn, "cast", n) for n in (10, "10", 9, "9", "ten")] == [
        "allow", "allow", "block", "block", "block"]


def test_every_row_of_a_long_result_counts(conn):
    assert [verdict(conn, "many", n) for n in (5, 49999, 50000)] == ["block", "block", "allow"]


@pytest.mark.parametrize("choice", ["allow", "hold", "block"])
def test_on_error_decides_for_a_source_that_is_down(conn, choice):
    row = check(conn, f"down-{choice}", {"id": "o1"})
    assert (row[0], row[2][0]["outcome"]) == (choice, "error") and "SQLSTATE 08" in row[1]


def test_an_error_that_the_value_caused_is_not_excused_or_quoted(conn):
    assert [verdict(conn, "number", n) for n in (1, 2)] == ["allow", "block"]
    row = check(conn, "number", {"id": "2 secret"})
    assert row[0] == "block" and "22P02" in row[1] and "secret" not in str(row)


def test_a_slow_source_blocks(conn):
    row = check(conn, "slow", {"id": 30})
    assert row[0] == "block" and "57014" in row[1]


def test_a_client_cannot_bring_about_an_outage_with_its_timeout(proxy):
    with proxy.connect() as conn:
        conn.execute("SET statement_timeout = 100")
        assert verdict(conn, "sleep", 3) == "block"
        conn.execute("SET statement_timeout = 4000")
        assert verdict(conn, "down-allow", "o1") == "allow"


@pytest.mark.parametrize("leave", [False, True])
def test_a_check_stops_when_it_is_cancelled_or_its_client_leaves(proxy, postgres, conn, leave):
    wait_until(lambda: not postgres.sleepers(), "earlier checks have stopped")
    with proxy.wire("groundwire") as wire:
        wire.send(query("""SELECT * FROM ground.check('sleep', '{"id": 30}')"""))
        wait_until(postgres.sleepers, "the check runs")
        assert check(conn, "sqlite", {"id": "o1", "amount": 1}, C1)[0] == "allow"
        if not leave:
            wire.cancel()
            assert wire.read_until().sqlstate == "57014"
    wait_until(lambda: not postgres.sleepers(), "the check has stopped")


@pytest.fixture(scope="module")
def api():
    with MockHttp() as server:
        yield server


@pytest.fixture(scope="module")
def web(start_module_proxy, api):
    get = {"source": "api", "path": "/orders/{value}"}
    proxy = start_module_proxy({"api": api.source(post_paths=["/search"], timeout=3)}, rules={
        "row": rule(get | {"match": "status=delivered", "retries": 2}),
        "absent": rule(get | {"expect": "absent"}),
        "listed": rule(get | {"expect": "absent", "absent_status": [404]}),
        "search": rule({"source": "api", "path": "/search", "method": "POST", "select": "hits",
                        "body": {"id": "{value}", "for": "{who}", "said": "{arg.who}"}}),
    })
    with proxy.connect() as connection:
        yield connection


def requests_for(api, value):
    return sum(request.target == f"/orders/{value}" for request in api.requests)


def test_404_is_absence_only_where_it_is_listed(web):
    outcomes = [check(web, name, {"id": "none"})[2][0]["outcome"]
                for name in ("row", "absent", "listed")]
    assert outcomes == ["fail", "error", "pass"]


def test_a_body_gets_context_before_arguments(web, api):
    api.routes["/search"] = {"hits": [{}]}
    assert check(web, "search", {"id": 7, "who": "model"}, {"who": "host"})[0] == "allow"
    assert api.requests[-1].json == {"id": 7, "for": "host", "said": "model"}


def test_fetch_binds_as_a_check_does_and_honours_a_row_limit(start_proxy, api):
    api.routes["/of/host"] = [{"n": 1}, {"n": 2}, {"n": 3}]
    proxy = start_proxy({"api": api.source()})
    sql = "SELECT record FROM ground.fetch($1, $2)"
    with proxy.wire(startup={"ground.ctx.who": "host"}) as wire:
        replies = wire.exchange(parse(sql), bind(['{"who": "model"}', "/of/{who}"], results=[1]),
                                execute(limit=2), execute(limit=2), SYNC)
        assert replies.types == "12DDsDCZ"
        assert [json.loads(row[0][1:]) for row in replies.rows] == api.routes["/of/host"]
        for arguments in "{}", '{"id": null}', '{"id": ["host"]}':
            assert wire.extended(sql, [arguments, "/of/{id}"]).sqlstate == "22023"


@pytest.mark.parametrize("reply", [
    Reply(b"<html>secret</html>"), Reply(b'"secret"'), Reply(b""), Raw(b"secret\r\n\r\n"),
    Reply({"error": "secret"}, 500), Reply(status=302, headers={"Location": "/secret"}),
])
def test_nonsense_blocks_and_is_not_quoted(web, api, reply):
    api.routes["/orders/odd"] = reply
    for name in "row", "listed":
        row = check(web, name, {"id": "odd"})
        assert (row[0], row[2][0]["outcome"]) == ("block", "error") and "secret" not in str(row)


@pytest.mark.parametrize("value, replies, expected, asked", [
    ("third", [Reply(status=503)] * 2 + [{"status": "delivered"}], "allow", 3),
    ("fourth", [Reply(status=503)] * 3 + [{"status": "delivered"}], "block", 3),
    ("wrong", [{"status": "pending"}, {"status": "delivered"}], "block", 1),
    ("broken", [Reply(status=500), {"status": "delivered"}], "block", 1),
    ("soon", [Reply(status=429, headers={"Retry-After": "1"}), {"status": "delivered"}],
     "allow", 2),
    ("later", [Reply(status=429, headers={"Retry-After": "60"}), {"status": "delivered"}],
     "block", 1),
])
def test_only_transport_failures_are_retried(web, api, value, replies, expected, asked):
    api.routes[f"/orders/{value}"] = in_turn(*replies)
    assert (verdict(web, "row", value), requests_for(api, value)) == (expected, asked)


def test_row_level_security_confines_checks_and_queries(start_proxy, database):
    database.admin.query("""
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON orders
            USING (workspace_id = current_setting('ground.ctx.workspace_id', true))""")
    proxy = start_proxy({"pg": database.source(forward_context=True, pool_size=1)},
                        rules={"exists": rule({"source": "pg", "query": ORDER})})
    with proxy.connect() as pooled:
        contexts = [{"workspace_id": "w2"}, None, {"workspace_id": "w1"}] * 3
        assert [check(pooled, "exists", {"id": "o5"}, context)[0] for context in contexts] == [
            "allow", "block", "block"] * 3
        assert pooled.execute("SELECT * FROM orders").fetchall() == []

    others = "SELECT order_id FROM orders WHERE workspace_id = 'w2'"
    with proxy.wire(startup={"ground.ctx.workspace_id": "w1"}) as wire:
        for attempt in [
            "SET ground.ctx.workspace_id = 'w2'",
            "SET \"GROUND.CTX.WORKSPACE_ID\" = 'w2'",
            "SELECT set_config('ground.ctx.workspace_id', 'w2', false)",
            f"SELECT set_config('ground.ctx.workspace_id', 'w2', true), ({others} LIMIT 1)",
            f"SELECT set_config('ground.' || 'ctx.workspace_id', 'w2', true), ({others} LIMIT 1)",
            f"SELECT query_to_xml('SELECT set_config(''ground.ctx.workspace_id'', ''w2'', true)',"
            f" false, false, ''), ({others} LIMIT 1)",
            "SET ROLE postgres",
            """SELECT * FROM ground.check('exists', '{"id": "o5"}', '{"workspace_id": "w2"}')""",
        ]:
            assert wire.simple(attempt).error, attempt
        for attempt in "RESET ALL", "DISCARD ALL", "SET row_security = off", "RESET ALL":
            wire.simple(attempt)
            assert wire.simple(others).rows == []
        assert wire.simple("SELECT count(*) FROM orders").rows == [(b"3",)]
        assert wire.simple(
            """SELECT verdict FROM ground.check('exists', '{"id": "o5", "workspace_id": "w2"}')"""
        ).rows == [(b"block",)]
