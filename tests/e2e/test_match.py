"""ground.match: results are held until every row passes, and a failure tells nothing."""

import base64
import json
import re
from decimal import Decimal

import psycopg
import pytest

from support.endpoint import escape_options, raises
from support.sqlite import change_sqlite, sqlite_source
from support.wire import FLUSH, SYNC, bind, execute, parse

REFUND = "customer_id=ctx.customer_id,status=delivered,refundable_balance>=arg.amount"
LOOKUP = "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = %s"
VALUES = re.compile(r"\b(c[1-3]|o[1-5]|pending|120\.5|35\b|999\.99)")

formats = pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])


def refund(amount="120.50", **more):
    return {"ground.match": REFUND, "ground.ctx.customer_id": "c1", "ground.arg.amount": amount,
            **more}


def assert_blocked(replies):
    assert replies.sqlstate == "GW001", replies
    assert not set(replies.types) & set("DCsHd"), "neither rows nor their count may be sent"
    assert not VALUES.search(" ".join(replies.error.values()))


@formats
def test_the_right_order_is_returned(proxy, source, binary):
    with proxy.connect(source, options=refund(), channel_binding="require") as conn:
        assert conn.pgconn.ssl_in_use
        assert conn.info.parameter_status("ground.conditions") == "3"
        rows = conn.execute(LOOKUP, ["o1"], binary=binary).fetchall()
    assert rows == [("c1", "delivered", Decimal("120.50"))]


@formats
@pytest.mark.parametrize("where, amount, column", [
    ("order_id = 'o3'", "1", "customer_id"),
    ("order_id = 'o1'", "120.51", "refundable_balance"),
    ("order_id = 'o9'", "1", ""),
    ("customer_id = 'c1' ORDER BY order_id", "0", "status"),
], ids=["another customer", "one cent too much", "no row", "bad second row"])
def test_a_wrong_order_is_blocked(proxy, source, binary, where, amount, column):
    sql = f"SELECT customer_id, status, refundable_balance FROM orders WHERE {where}"
    with proxy.connect(source, options=refund(amount), channel_binding="require") as conn:
        with raises("GW001") as caught:
            conn.execute(sql, binary=binary)
        assert column in caught.value.diag.message_primary
    with proxy.wire(source, startup=refund(amount), tls=True) as wire:
        assert_blocked(wire.extended(sql, results=[binary]))
        assert_blocked(wire.simple(sql))
        assert wire.simple("SELECT 1").rows == [(b"1",)]


@formats
def test_a_dropped_column_blocks(start_proxy, database, sqlite_path, source, binary):
    proxy = start_proxy({"postgres": database.source(pool_size=1),
                         "sqlite": sqlite_source(sqlite_path, pool_size=1)})
    sql = "SELECT * FROM orders WHERE order_id = $1"
    drop = """DROP VIEW delivered_orders; ALTER TABLE orders DROP COLUMN status"""
    with proxy.wire(source, startup=refund(), tls=True) as wire:
        for _ in range(10):  # often enough to be prepared upstream
            assert len(wire.extended(sql, ["o1"], [binary]).rows) == 1
        database.admin.query(drop)
        change_sqlite(sqlite_path, drop)
        replies = wire.extended(sql, ["o1"], [binary])
    assert_blocked(replies)
    assert "status" in replies.error["M"]


# Each condition as the compact form and as fields, with an order that passes and one that fails.
OPERATORS = [
    ("status=delivered", {"value": "delivered"}, "o1", "o2"),
    ("status='delivered'", {"op": "eq", "value": "delivered"}, "o1", "o4"),
    ("status!=pending", {"op": "ne", "value": "pending"}, "o1", "o2"),
    ("refundable_balance=120.5", {"value": 120.5}, "o1", "o3"),
    ("refundable_balance>35", {"op": "gt", "value": 35}, "o1", "o3"),
    ("refundable_balance>=arg.amount", {"op": "gte", "arg": "amount"}, "o1", "o3"),
    ("refundable_balance<120.50", {"op": "lt", "value": "120.50"}, "o3", "o1"),
    ("refundable_balance<=arg.amount", {"op": "lte", "arg": "amount"}, "o1", "o5"),
    ("customer_id=ctx.customer_id", {"ctx": "customer_id"}, "o2", "o3"),
    ("status:contains:liver", {"op": "contains", "value": "liver"}, "o1", "o2"),
    ("status:in:pending|refunded", {"op": "in", "value": ["pending", "refunded"]}, "o4", "o1"),
    ("delivered_at:is_set", {"op": "is_set"}, "o1", "o2"),
    ("delivered_at:is_empty", {"op": "is_empty"}, "o2", "o1"),
    ("delivered_at>=now-36500d", {"op": "gte", "now": "-36500d"}, "o1", "o2"),
    ("delivered_at<2026-03-02T00:00:00Z", {"op": "lt", "value": "2026-03-02T00:00Z"}, "o1", "o3"),
    ("delivered_at!=2020-01-01", {"op": "ne", "value": "2020-01-01"}, "o1", "o2"),
]


def spellings(compact, fields):
    condition = {"column": re.match(r"\w+", compact)[0], **fields}
    block = "- " + "\n  ".join(f"{key}: {json.dumps(value)}" for key, value in condition.items())
    plain = [compact, json.dumps([condition]), block]
    return plain + ["base64url:" + base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")
                    for text in plain]


@pytest.mark.parametrize("compact, fields, good, bad", OPERATORS, ids=[row[0] for row in OPERATORS])
def test_every_operator_in_every_spelling(proxy, source, compact, fields, good, bad):
    sql = "SELECT * FROM orders WHERE order_id = $1"
    for spelling in spellings(compact, fields):
        # As a startup parameter of its own, the text needs no escaping.
        with proxy.wire(source, startup=refund(**{"ground.match": spelling})) as wire:
            for binary in (False, True):
                assert len(wire.extended(sql, [good], [binary]).rows) == 1, spelling
                assert_blocked(wire.extended(sql, [bad], [binary]))


@pytest.mark.parametrize("options", [
    "-c ground.match=status=delivered",
    "-cground.match=status=delivered",
    "--ground.match=status=delivered",
    "-c GROUND.Match=status=delivered",
    escape_options({"ground.match": '[{"column": "status", "value": "delivered"}]'}),
])
def test_the_forms_of_options(proxy, source, options):
    with proxy.connect(source, options=options) as conn:
        assert conn.execute(LOOKUP, ["o1"]).rowcount == 1
        with raises("GW001"):
            conn.execute(LOOKUP, ["o2"])


@pytest.mark.parametrize("sql", [
    "SELECT status FROM orders WHERE order_id = 'o1'",
    "SELECT customer_id, customer_id FROM orders WHERE order_id = 'o1'",
    "SELECT NULL AS customer_id FROM orders",
    "SELECT 'C1' AS customer_id FROM orders",
    "SELECT 'c1 ' AS customer_id FROM orders",
], ids=["missing", "ambiguous", "null", "letter case", "trailing space"])
def test_doubt_blocks(proxy, source, sql):
    with proxy.wire(source, startup={"ground.match": "customer_id=c1"}) as wire:
        assert_blocked(wire.simple(sql))


@pytest.mark.parametrize("expect, passing", [
    ("row", {"o1"}), ("any", {"o1", "o9"}), ("absent", {"o9"}),
])
def test_expect(proxy, source, expect, passing):
    match = {} if expect == "absent" else {"ground.match": "status=delivered"}
    with proxy.wire(source, startup={**match, "ground.expect": expect}) as wire:
        for order in ("o1", "o2", "o9"):
            replies = wire.extended("SELECT status FROM orders WHERE order_id = $1", [order])
            assert replies.sqlstate == (None if order in passing else "GW001"), order
        assert wire.simple("SELECT * FROM no_such_table").error, "an error is never absence"


@pytest.mark.parametrize("pairs, cause", [
    ([("ground.match", "status")], "status"),
    ([("ground.match", '[{"column": "status", "op": "like", "value": "d"}]')], "like"),
    ([("ground.match", "base64url:!")], "base64"),
    ([("ground.match", "customer_id=ctx.customer")], "customer"),
    ([("ground.match", "refundable_balance>=arg.amount")], "amount"),
    ([("ground.macth", "status=delivered")], "ground.macth"),
    ([("groundwire.match", "status=delivered")], 'did you mean "ground.match"'),
    ([("options", "-c groud.match=status=delivered")], 'did you mean "ground.match"'),
    ([("ground_match", "status=delivered")], 'did you mean "ground.match"'),
    ([("gw.ctx.id", "1")], 'did you mean "ground.ctx.id"'),
    ([("ground.match", "status!={ctx.status}")], "looks like a binding"),
    ([("ground.expect", "rows")], "rows"),
    ([("options", "-c ground.ctx.id=1 -c ground.ctx.id=2")], "ground.ctx.id"),
    ([("options", "-c ground.match=a=1"), ("ground.match", "a=2")], "ground.match"),
    ([("options", r"-c ground.ctx.name=Jos\u00e9")], "backslash"),
])
def test_a_faulty_rule_fails_the_login(proxy, pairs, cause):
    assert cause in proxy.endpoint().refusal(*pairs)["M"]


@pytest.mark.parametrize("sql", [
    "SET ground.match = ''",
    "SET ground.ctx.customer_id = 'c2'",
    "SET ground.expect = 'any'",
    "SELECT set_config('ground.ctx.customer_id', 'c2', false)",
    "RESET ground.match",
    "RESET ALL",
    "DISCARD ALL",
])
def test_nothing_changes_the_match(proxy, source, sql):
    with proxy.connect(source, options=refund("1")) as conn:
        try:
            conn.execute(sql)
        except psycopg.Error:
            assert not sql.endswith("ALL")
        for order in ("o3", "o9"):
            with raises("GW001"):
                conn.execute(LOOKUP, [order])
        assert conn.execute(LOOKUP, ["o1"]).rowcount == 1


@pytest.mark.parametrize("statements", [
    ["COPY orders TO STDOUT"],
    ["BEGIN", "DECLARE c CURSOR FOR SELECT * FROM orders", "MOVE ALL IN c"],
    ["EXPLAIN ANALYZE SELECT * FROM orders WHERE customer_id = 'c2'"],
    ["PREPARE p AS SELECT * FROM orders", "EXECUTE p"],
    ["SELECT balance_of('o3')"],
    ["SELECT relname, (SELECT max(name) FROM customers) FROM pg_class LIMIT 1"],
    ["WITH pg_class AS (SELECT * FROM orders) SELECT * FROM pg_class"],
    ["SELECT table_to_xml('orders', true, true, '')"],
    ["SELECT query FROM pg_stat_activity"],
    ["SELECT most_common_vals::text FROM pg_stats"],
    ["SELECT set_config('application_name', (SELECT max(name) FROM customers), false)"],
    ["SELECT lo_get(424242)"],
], ids=lambda statements: statements[-1][:40])
def test_there_is_no_way_round_the_match(proxy, statements):
    with proxy.wire("postgres", startup=refund()) as wire:
        replies = [wire.simple(sql) for sql in statements][-1]
        assert replies.error and not set(replies.types) & set("DCdS"), replies
        wire.simple("ROLLBACK")
        assert wire.simple("SHOW application_name").rows == [(b"",)]


def test_a_row_limit_is_judged_on_all_rows(proxy, source):
    sql = "SELECT status FROM orders WHERE order_id IN ('o1', $1) ORDER BY order_id"
    with proxy.wire(source, startup={"ground.match": "status=delivered"}) as wire:
        assert_blocked(wire.exchange(parse(sql), bind(["o2"]), execute(limit=1), SYNC))
        first = wire.exchange(parse(sql), bind(["o3"]), execute(limit=1), FLUSH, until="sE")
        assert first.types == "12Ds"
        assert wire.exchange(execute(), SYNC).types == "DCZ"


def test_a_block_fails_the_transaction_like_any_error(proxy, source):
    with proxy.connect(source, options=refund("1"), autocommit=False) as conn:
        with raises("GW001"):
            conn.execute(LOOKUP, ["o3"])
        with raises("25P02"):
            conn.execute(LOOKUP, ["o1"])
        conn.rollback()
        assert conn.execute(LOOKUP, ["o1"]).rowcount == 1


def test_many_rows_pass_unchanged_and_the_last_can_block_them(proxy, source):
    sql = """WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %s)
             SELECT n FROM s, scratch ORDER BY n"""
    with proxy.connect(source, options={"ground.match": "n<=20000"}) as conn:
        assert conn.execute(sql, [20000]).fetchall() == [(n,) for n in range(1, 20001)]
        with raises("GW001"):
            conn.execute(sql, [20001])


@pytest.mark.parametrize("match, name", [("name=Chloé", "ChloÃ©"), ("name!=Chloé", "Chloé")])
def test_a_statement_cannot_pass_by_changing_its_own_encoding(proxy, match, name):
    with proxy.wire(startup={"ground.match": match}) as wire:
        replies = wire.extended(
            "SELECT set_config('Client_Encoding', 'LATIN1', true), $1::text AS name", [name])
        assert (replies.sqlstate, replies.rows) == ("GW001", [])


def test_text_that_a_function_has_recoded_is_in_doubt(start_proxy, database):
    database.admin.query("""CREATE FUNCTION recoded(text) RETURNS text STABLE LANGUAGE sql AS
                            $$SELECT $1 FROM set_config('client_encoding', 'LATIN1', true)$$""")
    proxy = start_proxy({"billing": database.source()})
    with proxy.wire(startup={"ground.match": "name!=Chloé"}) as wire:
        assert_blocked(wire.extended("SELECT recoded($1) AS name", ["Chloé"]))
        assert wire.extended("SELECT recoded($1) AS name", ["Ann"]).rows == [(b"Ann",)]
        assert wire.extended("SELECT $1::text AS name", ["Zoé"]).rows == [("Zoé".encode(),)]
