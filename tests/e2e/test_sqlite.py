"""SQLite Sources: types, parameters, errors, and a file that others use."""

import asyncio
import contextlib
import datetime as dt
import math
import os
import random
import shutil
import sqlite3
from decimal import Decimal

import asyncpg
import psycopg
import psycopg2
import pytest

from support.endpoint import raises
from support.sqlite import change_sqlite, create_sqlite, sqlite_source
from support.wire import query

UTC = dt.timezone.utc
KINDS = """
    CREATE TABLE kinds (id integer PRIMARY KEY, price numeric(12,2), ratio real, flag boolean,
        day date, moment datetime, instant timestamptz, clock time, bytes blob, doc json, code text,
        loose);
    INSERT INTO kinds VALUES (1, 120.5, 0.1 + 0.2, 1, '2026-03-01', '2026-03-01T12:00:00.000+02:00',
        '2026-03-01 10:00:00', '10:30:00.000000', x'00ff', '{"n": 5}', '007', 5);
    INSERT INTO kinds (id, loose) VALUES (2, 2.5);
    CREATE VIEW totals (customer, placed, owed) AS
        SELECT customer_id, count(*), sum(refundable_balance) FROM orders GROUP BY 1;
    CREATE TABLE misfits (n integer, price numeric(12,2), moment datetime, flag boolean, day date,
        name text);
    INSERT INTO misfits VALUES (1.5, 'free', 1772359200, 2, '2026-03-01 10:00', x'ff');
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
    INSERT INTO boxes VALUES (1, 0, 1);
"""
FIRST_ROW = (1, Decimal("120.50"), 0.1 + 0.2, True, dt.date(2026, 3, 1),
             dt.datetime(2026, 3, 1, 10), dt.datetime(2026, 3, 1, 10, tzinfo=UTC), dt.time(10, 30),
             b"\0\xff", {"n": 5}, "007")
COLUMNS = "id price ratio flag day moment instant clock bytes doc code".split()
COMPARISONS = [pair for pair in zip(COLUMNS, FIRST_ROW) if pair[0] != "doc"]
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module")
def proxy(start_module_proxy, tmp_path_factory):
    path = create_sqlite(tmp_path_factory.mktemp("kinds") / "billing.db")
    change_sqlite(path, KINDS)
    return start_module_proxy({"lite": sqlite_source(path, pool_size=1)})


@pytest.fixture
def conn(proxy):
    with proxy.connect() as connection:
        yield connection


def by_asyncpg(proxy, sql, *parameters):
    async def fetch():
        connection = await asyncpg.connect(**proxy.endpoint().asyncpg_keywords())
        try:
            return [tuple(row) for row in await connection.fetch(sql, *parameters)]
        finally:
            await connection.close()

    return asyncio.run(fetch())


def by_psycopg2(proxy, sql, parameters=None):
    with contextlib.closing(psycopg2.connect(proxy.dsn())) as old, old.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


@pytest.mark.parametrize("binary", [False, True])
def test_columns_have_their_declared_types(conn, binary):
    rows = conn.execute(f"SELECT {', '.join(COLUMNS)} FROM kinds", binary=binary).fetchall()
    assert rows == [FIRST_ROW, (2, *[None] * 10)]
    assert repr(rows[0][:4]) == repr(FIRST_ROW[:4])


@pytest.mark.parametrize("sql, value", [
    ("SELECT count(*) FROM orders", 5),
    ("SELECT sum(refundable_balance) total FROM orders", Decimal("1155.49")),
    ("SELECT max(k.moment) FROM orders o JOIN kinds k ON k.id = 1", FIRST_ROW[5]),
    ("SELECT price - 120.49 FROM kinds WHERE id = 1", Decimal("0.01")),
    ("SELECT -price * 2 FROM kinds WHERE id = 1", Decimal("-241.00")),
    ("SELECT avg(id) FROM kinds", 1.5),
    ("SELECT 1 + 1", 2),
    ("SELECT EXISTS (SELECT 1 FROM orders)", 1),
    ("SELECT NOT EXISTS (SELECT 1 FROM orders) OR 2 NOT BETWEEN 1 AND 3", 0),
    ("SELECT CAST('12' AS INTEGER)", 12),
    ("SELECT CAST(id AS TEXT) FROM kinds LIMIT 1", "1"),
    ("SELECT coalesce(price, 0) FROM kinds WHERE id = 2", Decimal("0.00")),
    ("SELECT CASE WHEN id = 1 THEN ratio ELSE NULL END FROM kinds LIMIT 1", 0.1 + 0.2),
    ("SELECT (SELECT max(id) FROM kinds) * 2", 4),
    ("SELECT t.* FROM (SELECT length(code) AS n FROM kinds LIMIT 1) t", 3),
    (ENDLESS + "SELECT i FROM n LIMIT 1", 1),
    ("SELECT owed FROM totals WHERE customer = 'c1'", Decimal("120.50")),
    ("SELECT rank() OVER (ORDER BY id) FROM kinds LIMIT 1", 1),
    ("SELECT id FROM kinds WHERE 0 UNION ALL SELECT code FROM kinds LIMIT 1", "007"),
    ("SELECT id || code FROM kinds LIMIT 1", "1007"),
    ("SELECT max(pk) FROM pragma_table_info('kinds')", 1),
    ("PRAGMA user_version", 0),
    ("SELECT id FROM boxes", 1),
])
def test_expressions_are_typed_before_they_run(proxy, conn, sql, value):
    assert repr(conn.execute(sql).fetchall()) == repr([(value,)])
    assert repr(by_asyncpg(proxy, sql)) == repr([(value,)])


@pytest.mark.parametrize("sql, values", [
    ("SELECT doc ->> 'n' FROM kinds", ["5", None]),
    ("SELECT (doc ->> 'n') + 1 FROM kinds", [Decimal(6), None]),
    ("SELECT loose FROM kinds", ["5", "2.5"]),
    ("SELECT value FROM json_each('[1, \"007\", 2.0]')", ["1", "007", "2.0"]),
])
def test_a_value_of_unknown_type_is_the_same_for_every_client(proxy, conn, sql, values):
    for rows in (conn.execute(sql), conn.execute(sql, prepare=True), by_asyncpg(proxy, sql)):
        assert repr([value for value, in rows]) == repr(values)


@pytest.mark.parametrize("column", ["n", "price", "moment", "flag", "day", "name"])
def test_a_value_that_does_not_fit_is_an_error(conn, column):
    with pytest.raises(psycopg.Error, match=f'column "{column}"'):
        conn.execute(f"SELECT {column} FROM misfits")


@pytest.mark.parametrize("column, value", COMPARISONS, ids=[name for name, _ in COMPARISONS])
def test_each_driver_finds_a_row_by_each_type(proxy, conn, column, value):
    sql = f"SELECT id FROM kinds WHERE {column} = %s"
    assert conn.execute(sql, [value]).fetchall() == [(1,)]
    assert by_psycopg2(proxy, sql, [value]) == [(1,)]
    assert by_asyncpg(proxy, sql % "$1", value) == [(1,)]


def test_parameters_take_the_type_of_what_they_meet(proxy, conn):
    sql = """SELECT customer FROM totals WHERE placed IN ($3, $1) AND $2 <= owed
             AND placed BETWEEN $1 AND $1 + $3 ORDER BY 1 LIMIT $3 OFFSET $4"""
    assert by_asyncpg(proxy, sql, 1, Decimal("35.01"), 2, 1) == [("c3",)]
    assert by_asyncpg(proxy, "SELECT $2::int, $1", "a", 2) == [(2, "a")]
    assert conn.execute("SELECT count(*) > %s FROM orders", ["4"]).fetchone() == (1,)
    with raises("22P02"):
        conn.execute("SELECT 1 FROM kinds WHERE id = %s", ["1abc"])


def test_inlined_values_stay_what_they_are(proxy, conn):
    values = [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 10, tzinfo=UTC), -math.inf,
              Decimal("-1.50"), "a\\'b", True, None, b"x\0", math.nan]
    sql = "SELECT " + ", ".join(["%s"] * len(values))
    for row in (by_psycopg2(proxy, sql, values)[0], conn.execute(sql, values).fetchone(),
                psycopg.ClientCursor(conn).execute(sql, values).fetchone()):
        assert list(row[:-2]) == values[:-2]
        assert bytes(row[-2]) == b"x\0" and math.isnan(row[-1])


def test_a_decimal_is_never_rounded_to_match(conn):
    with raises("22003"):
        conn.execute("SELECT 1 FROM kinds WHERE price >= %s", [Decimal("120.500000000000000001")])


@pytest.mark.parametrize("sql, sqlstate", [
    ("SELECT * FROM missing", "42P01"),
    ('SELECT "missing" FROM orders', "42703"),
    ("SELECT missing()", "42883"),
    ("SELECT 1 FROM", "42601"),
    ("SELEC 1", "42601"),
    ("SELECT zeroblob(100000000)", "54000"),
    ("SELECT sql FROM sqlite_stmt", "25006"),
    ("SELECT * FROM pragma_optimize", "25006"),
])
def test_errors_have_postgres_codes(conn, sql, sqlstate):
    with raises(sqlstate):
        conn.execute(sql)
    assert conn.execute("SELECT count(*) FROM orders").fetchone() == (5,)


def test_numbers_print_as_postgres_prints_them(proxy, postgres):
    seeded = random.Random(5)
    reals = [0.0, 1e-4, 1e-5, 0.00011, 99999999999.9999, 1e11, 1e15, 123456789012345.0, -0.5]
    reals += [seeded.randint(-10**size, 10**size) / 10**places
              for size in range(1, 18) for places in range(8)]
    with proxy.wire() as ours, postgres.reader.wire() as theirs:
        for start in range(0, len(reals), 50):
            values = [repr(real) for real in reals[start:start + 50]]
            sql = "SELECT " + ", ".join(f"${n + 1}::float8" for n in range(len(values)))
            expected = theirs.extended(sql, values).rows
            assert expected and ours.extended(sql, values).rows == expected


@pytest.mark.parametrize("call", [
    "instr('héllo', 'l')", "instr(x'0102', x'02')", "instr(NULL, 'a')", "instr(1234, 3)",
    "replace('a.b.c', '.', 'é')", "replace(12.5, '', 'x')", "replace('a', 'a', NULL)",
    "trim('éxaxé', 'xé')", "ltrim(1101, 1)", "rtrim('a  ', ' ')", "trim(' a ')",
    "json_array(json_patch('{\"a\": 1}', '{\"b\": [2]}'))",
])
def test_bounded_functions_answer_as_sqlites_own(conn, call):
    with contextlib.closing(sqlite3.connect(":memory:")) as direct:
        sql = f"SELECT quote({call})"
        assert conn.execute(sql).fetchall() == direct.execute(sql).fetchall()


def test_bounded_functions_keep_their_errors_and_indexes(start_proxy, sqlite_path):
    change_sqlite(sqlite_path, "CREATE INDEX bare ON orders (ltrim(order_id, 'o'))")
    with start_proxy({"lite": sqlite_source(sqlite_path)}).connect() as conn:
        sql = "SELECT status FROM orders WHERE ltrim(order_id, 'o') = '2'"
        assert conn.execute(sql).fetchall() == [("pending",)]
        assert "USING INDEX bare" in conn.execute("EXPLAIN QUERY PLAN " + sql).fetchone()[-1]
        with raises("22P02"):
            conn.execute("SELECT json_patch('{', '{}')")


def test_a_large_result_streams(conn):
    rows = conn.execute(ENDLESS + "SELECT i, printf('%100d', i) FROM n LIMIT 50000").fetchall()
    assert [i for i, _ in rows] == list(range(1, 50001))


def test_a_client_that_leaves_in_mid_result_frees_the_file(start_proxy, sqlite_path):
    proxy = start_proxy({"lite": sqlite_source(sqlite_path, pool_size=1,
                                               statement_timeout_ms=300000)})
    with proxy.wire() as wire:
        wire.send(query(ENDLESS + "SELECT zeroblob(100000) FROM n CROSS JOIN orders"))
        wire.read_until("D")
    assert proxy.endpoint().query("SELECT count(*) FROM orders") == [(5,)]
    change_sqlite(sqlite_path, "DELETE FROM scratch")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_changed_schema_is_noticed(start_proxy, sqlite_path, journal):
    change_sqlite(sqlite_path, f"PRAGMA journal_mode = {journal}; CREATE TABLE t AS SELECT 'a' x")
    with start_proxy({"lite": sqlite_source(sqlite_path, pool_size=1)}).connect() as conn:
        assert conn.execute("SELECT * FROM t").fetchall() == [("a",)]
        change_sqlite(sqlite_path, "DROP TABLE t; CREATE TABLE t (x boolean, y numeric(3,1));"
                                   "INSERT INTO t VALUES (1, 2)")
        assert repr(conn.execute("SELECT * FROM t").fetchall()) == "[(True, Decimal('2.0'))]"
        assert repr(conn.execute("SELECT y + 1 FROM t").fetchall()) == "[(Decimal('3.0'),)]"


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_a_replaced_file_is_noticed(start_proxy, sqlite_path, tmp_path, replace):
    other = shutil.copyfile(sqlite_path, tmp_path / "other.db")
    change_sqlite(sqlite_path, "UPDATE scratch SET note = 'old'")
    change_sqlite(other, "UPDATE scratch SET note = 'new'")
    with start_proxy({"lite": sqlite_source(sqlite_path, pool_size=1)}).connect() as conn:
        assert conn.execute("SELECT note FROM scratch").fetchone() == ("old",)
        replace(other, sqlite_path)
        assert conn.execute("SELECT note FROM scratch").fetchone() == ("new",)


def test_the_deadline_ends_a_wait_for_a_writer(start_proxy, sqlite_path):
    proxy = start_proxy({"lite": sqlite_source(sqlite_path, pool_size=1)})
    with proxy.connect() as conn, contextlib.closing(sqlite3.connect(sqlite_path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        conn.execute("SET statement_timeout = 100")
        with raises("57014"):
            conn.execute("SELECT count(*) FROM orders")
        writer.rollback()
        conn.execute("RESET statement_timeout")
        assert conn.execute("SELECT count(*) FROM orders").fetchone() == (5,)
