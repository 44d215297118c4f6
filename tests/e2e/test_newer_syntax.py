"""Syntax newer than the guard's grammar works on a server that has it, and fails on one without."""

import pytest

READS = [
    (16, "SELECT count(*) FROM (SELECT * FROM orders WHERE status = 'delivered')", [(b"3",)]),
    (16, "SELECT profile::text IS JSON OBJECT FROM customers WHERE customer_id = 'c1'", [(b"t",)]),
    (16, "SELECT JSON_OBJECT('id': order_id) FROM orders WHERE order_id = 'o1'",
     [(b'{"id" : "o1"}',)]),
    (17, """SELECT t.tier FROM customers c,
            JSON_TABLE(c.profile, '$' COLUMNS (tier text PATH '$.tier')) t ORDER BY 1 LIMIT 2""",
     [(b"free",), (b"gold",)]),
    (17, "SELECT JSON_VALUE(profile, '$.tier' RETURNING text) FROM customers ORDER BY 1 LIMIT 1",
     [(b"free",)]),
    (16, "WITH d AS (SELECT * FROM (SELECT 'delete' AS \"update\")) SELECT * FROM d",
     [(b"delete",)]),
]


@pytest.mark.parametrize("protocol", ["simple", "extended"])
@pytest.mark.parametrize("since, sql, rows", READS, ids=range(len(READS)))
def test_a_newer_read(proxy, postgres, protocol, since, sql, rows):
    with proxy.wire("postgres") as wire:
        replies = getattr(wire, protocol)(sql)
    if postgres.version >= since:
        assert (replies.error, replies.rows) == (None, rows)
    else:
        assert replies.sqlstate == "42601"


@pytest.mark.parametrize("sql", [
    "SELECT * FROM (SELECT pg_advisory_lock(1))",
    "SELECT * FROM (SELECT * FROM orders FOR UPDATE)",
    "SELECT * INTO made FROM (SELECT 1 AS n)",
    "WITH d AS (DELETE FROM scratch RETURNING *) SELECT * FROM (SELECT * FROM d)",
    "SELECT * FROM (SELECT 1); LOCK TABLE orders",
    "SELECT set_config('role', 'pg_monitor', false) IS JSON",
    "SELECT k.lo_unlink FROM (SELECT 1), unnest(ARRAY[424242::oid]) AS k",
    "SELECT JSON_OBJECT('a': lo_create(0))",
    "SELECT JSON_ARRAY(SELECT lo_create(0))",
    "SELECT JSON_ARRAYAGG(1 ORDER BY lo_create(0))",
    "SELECT JSON_OBJECTAGG('a': 1) FILTER (WHERE lo_create(0) > 0)",
    "SELECT JSON_VALUE('1', '$' PASSING 1 AS a DEFAULT lo_create(0) ON ERROR)",
    "SELECT * FROM JSON_TABLE('1', '$' PASSING lo_create(0) AS a COLUMNS (n int PATH '$'))",
    "EXPLAIN ANALYZE CREATE TABLE made AS SELECT * FROM (SELECT 1 AS n)",
    "COPY (SELECT * FROM (SELECT 1)) TO 'made'",
    "MERGE INTO scratch USING orders ON false WHEN NOT MATCHED BY SOURCE THEN DELETE",
])
def test_newer_syntax_hides_nothing(proxy, postgres, sql):
    with proxy.wire("postgres") as wire:
        error = wire.simple(sql).error
    assert error and error["C"] in ("25006", "42601")
    assert error["C"] == "42601" or "F" not in error, "the guard refuses it, not the server"


def test_newer_syntax_is_matched(proxy, postgres):
    with proxy.wire("postgres", startup={"ground.match": "status=delivered"}) as wire:
        replies = wire.simple("SELECT * FROM (SELECT status FROM orders)")
    assert replies.sqlstate == ("GW001" if postgres.version >= 16 else "42601")
