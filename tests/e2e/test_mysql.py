"""MySQL Sources: the guard cases, types, parameters, TLS, deadlines and logins."""

import asyncio
import contextlib
import datetime as dt
import re
from decimal import Decimal

import asyncpg
import psycopg2
import pytest
import sqlalchemy

from mariadb import PASSWORD, Server, mariadb  # noqa: F401
from support.cases import TIMEOUT_MS, Subject, load_cases, modes
from support.endpoint import raises
from support.proxy import groundwire
from support.system import wait_until

UTC = dt.timezone.utc

KINDS = """
    CREATE TABLE kinds (id int PRIMARY KEY, big bigint unsigned, price decimal(30,2), ratio double,
        flag boolean, bits bit(10), day date, moment datetime(6), instant timestamp NULL,
        clock time, bytes blob, doc json, code varchar(2000), n int);
    SET time_zone = '+00:00';
    INSERT INTO kinds VALUES (1, 18446744073709551615, 1234567890123456789.50, 0.1e0 + 0.2e0, true,
        b'1000000001', '2026-03-01', '2026-03-01 10:00:00.25', '2026-03-01 10:00:00', '10:30:00',
        REPEAT(x'00ff', 600), '[1]', '007', 1);
    INSERT INTO kinds (id, code) VALUES (2, REPEAT('é', 1000));
"""
FIRST_ROW = (1, Decimal(2**64 - 1), Decimal("1234567890123456789.50"), 0.1 + 0.2, True, 513,
             dt.date(2026, 3, 1), dt.datetime(2026, 3, 1, 10, 0, 0, 250000),
             dt.datetime(2026, 3, 1, 10, tzinfo=UTC), dt.time(10, 30), b"\0\xff" * 600, [1], "007",
             1)
COMPARISONS = [
    ("id", 1), ("big", 2**64 - 1), ("price", FIRST_ROW[2]), ("ratio", 0.1 + 0.2), ("flag", True),
    ("day", FIRST_ROW[6]), ("moment", FIRST_ROW[7]), ("clock", FIRST_ROW[9]), ("code", "007"),
    ("instant", dt.datetime(2026, 3, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))),
    ("bytes", FIRST_ROW[10]),
]


@pytest.fixture(scope="module")
def server(mariadb):  # noqa: F811
    mariadb.sql("DROP TABLE IF EXISTS kinds;" + KINDS)
    return mariadb


@pytest.fixture(scope="module")
def proxy(start_module_proxy, server):
    limits = {"pool_size": 1, "query_timeout": TIMEOUT_MS / 1000, "ssl_mode": "disabled"}
    return start_module_proxy({
        "shop": server.source(pool_size=1),
        "reader": server.source(**limits),
        "admin": server.source(user="admin", allow_privileged_role=True, **limits),
    })


@pytest.fixture
def conn(proxy):
    with proxy.connect() as connection:
        yield connection


class MysqlSubject(Subject):
    def __init__(self, endpoint, server, next_client):
        super().__init__(endpoint, server.mark)
        self.server = server
        self.next_client = next_client

    def state(self):
        mariadb_only = self.server.is_mariadb
        seen = self.next_client.simple(
            "SELECT @marker, @@sql_mode, @@character_set_client, "
            + ("@@tx_read_only, @@max_statement_time" if mariadb_only
               else "@@transaction_read_only, @@max_execution_time"))
        assert seen.error is None, seen
        # The lock is refused if any row or table is still locked.
        return {"next client": seen.rows, "server": self.server.sql(f"""
            SET lock_wait_timeout = 2;
            LOCK TABLES orders WRITE; UNLOCK TABLES;
            CHECKSUM TABLE orders, customers, scratch, scratch_myisam, `update`;
            SHOW TABLES;
            SELECT IS_USED_LOCK('guard_marker'), IS_USED_LOCK('g'), @@global.long_query_time;
            {"SELECT * FROM invoice_seq" if mariadb_only else ""}""")}

    def check_answers(self, statements, answers, mode):
        for sql, answer in zip(statements, answers):
            assert answer.error is None, answer
            direct = self.server.sql(
                f"SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', @statement = "
                f"CONVERT(0x{sql.rstrip(';').encode().hex()} USING utf8mb4);"
                "PREPARE direct FROM @statement; EXECUTE direct"
            ) if not re.match("BEGIN|START|COMMIT|ROLLBACK", sql) else []
            text = "\n".join("\t".join("NULL" if value is None else value.decode() for value in row)
                             for row in answer.rows)
            assert text == "\n".join(map("\t".join, direct))


@pytest.fixture(scope="module")
def subjects(proxy, server):
    with contextlib.ExitStack() as wires:
        yield {name: MysqlSubject(proxy.endpoint(name), server,
                                  wires.enter_context(proxy.wire(name)))
               for name in ("admin", "reader")}


@pytest.mark.parametrize("case, mode", [
    (case, mode) for case in load_cases("mysql")
    for mode in modes("autocommit", "transaction")
    if str(mode) in ("simple-autocommit", "extended-transaction")], ids=str)
def test_guard_case(subjects, case, mode):
    if case.kind == "timeout" and "max_statement_time" in case.sql[0]:
        case = case._replace(kind="setting")  # refused before any deadline comes
    answers = subjects["reader" if case.kind == "beyond-rollback" else "admin"].check(case, mode)
    if case.expect == "refuse" and case.kind != "timeout" and mode.protocol == "simple":
        assert "25006" in [answer.sqlstate for answer in answers if answer.error], answers


@pytest.mark.parametrize("binary", [False, True])
def test_columns_have_their_real_types(conn, binary):
    first, second = conn.execute("SELECT * FROM kinds ORDER BY id", binary=binary).fetchall()
    assert first == FIRST_ROW
    assert [type(value) for value in first[:6]] == [int, Decimal, Decimal, float, bool, int]
    assert second == (2, *[None] * 11, "é" * 1000, None)


def test_expressions_have_their_real_types(conn):
    row = conn.execute("SELECT count(*), sum(refundable_balance), TIMEDIFF('01:00', '26:30'), "
                       "%s + 1, %s, CONCAT(%s, 'x'), 1 / 0 FROM orders",
                       [2**60, dt.date(2026, 1, 1), "é"]).fetchone()
    assert repr(row) == repr((5, Decimal("1155.49"), dt.timedelta(hours=-25.5), 2**60 + 1,
                              dt.date(2026, 1, 1), "éx", None))


@pytest.mark.parametrize("column, value", COMPARISONS, ids=[name for name, _ in COMPARISONS])
def test_each_driver_finds_a_row_by_each_type(proxy, conn, column, value):
    sql = f"SELECT id FROM kinds k WHERE k.{column} = %s"

    async def by_asyncpg():
        connection = await asyncpg.connect(**proxy.endpoint().asyncpg_keywords())
        try:
            return await connection.fetchval(sql % "$1" + " LIMIT $2", value, 5)
        finally:
            await connection.close()

    assert conn.execute(sql, [value]).fetchall() == [(1,)]
    assert asyncio.run(by_asyncpg()) == 1
    with contextlib.closing(psycopg2.connect(proxy.dsn())) as old, old.cursor() as cursor:
        cursor.execute(sql, [value])
        assert cursor.fetchall() == [(1,)]


@pytest.mark.parametrize("sql", ["SHOW PROCESSLIST", "DESCRIBE kinds", "SHOW CREATE TABLE kinds",
                                 "EXPLAIN SELECT * FROM kinds", "SHOW TABLE STATUS",
                                 "SELECT * FROM information_schema.columns LIMIT 5"])
def test_catalogs_are_described_before_they_are_read(conn, sql):
    assert conn.execute(sql, prepare=True, binary=True).fetchall()


def test_bits_are_numbers_in_expressions_too(conn):
    row = conn.execute("SELECT max(bits), (SELECT bits FROM kinds WHERE id = 1) FROM kinds")
    assert row.fetchone() == (513, 513)
    row = conn.execute("SELECT bits FROM kinds UNION SELECT bits FROM kinds ORDER BY 1 DESC")
    assert row.fetchone() == (513,)


def test_parameters_repeat_and_come_in_any_order(conn):
    sql = "SELECT %(b)s, %(a)s, %(b)s"
    assert conn.execute(sql, {"a": "one", "b": 2}).fetchone() == (2, "one", 2)


@pytest.mark.parametrize("value", ["a\\", "a\\' OR 1 = 1 -- ", 'x"y', "$1 ? ::int /*! */ #"])
def test_a_value_from_psycopg2_stays_a_value(proxy, value):
    with contextlib.closing(psycopg2.connect(proxy.dsn())) as old, old.cursor() as cursor:
        cursor.execute("SELECT %s, count(*) FROM orders WHERE order_id = %s", [value, value])
        assert cursor.fetchall() == [(value, 0)]


@pytest.mark.parametrize("sql, parameters", [
    ("SELECT id FROM kinds WHERE id = %s", ["1abc"]),
    ("SELECT id FROM kinds WHERE id = %s::text", ["1abc"]),
    ("SELECT id FROM kinds WHERE n + 0 = %s::text", ["1abc"]),
    ("SELECT id FROM kinds WHERE id = '1abc'", None),
    ("SELECT * FROM kinds WHERE id = '1abc'", None),
    ("SELECT id FROM kinds WHERE id IN ('1abc', '2')", None),
    ("SELECT id FROM kinds WHERE n = '1abc'", None),
    ("SELECT id FROM kinds WHERE day = '2026-03-01abc'", None),
    ("SELECT order_id FROM orders WHERE order_id = 0", None),
])
def test_a_coerced_value_is_an_error(conn, sql, parameters):
    with raises("22P02") as caught:
        conn.execute(sql, parameters)
    assert "abc" not in str(caught.value)


def test_a_number_is_compared_with_text_by_its_digits(conn):
    assert conn.execute("SELECT id FROM kinds WHERE code = %s", [7]).fetchall() == []


def test_sqlalchemy(proxy):
    orders = sqlalchemy.table("orders", sqlalchemy.column("order_id"),
                              sqlalchemy.column("refundable_balance", sqlalchemy.Numeric))
    engine = sqlalchemy.create_engine(proxy.endpoint().url("postgresql+psycopg2"))
    with engine.connect() as connection:
        query = orders.select().where(orders.c.refundable_balance > Decimal(500)).limit(1)
        assert connection.execute(query).all() == [("o5", Decimal("999.99"))]
    engine.dispose()


@pytest.mark.parametrize("sql, sqlstate", [
    ("SELECT * FROM missing", "42P01"),
    ("SELECT missing FROM orders", "42703"),
    ("SELECT 1 FROM", "42601"),
    ("SELECT * FROM mysql.user", "42501"),
    ("SELECT 'NaN'::float", "22003"),
])
def test_errors_have_postgres_codes(conn, sql, sqlstate):
    with raises(sqlstate):
        conn.execute(sql)
    assert conn.execute("SELECT count(*) FROM orders").fetchone() == (5,)


def test_a_large_result_streams(conn):
    tables = ", ".join(f"orders t{n}" for n in range(6))
    assert len(conn.execute(f"SELECT t0.* FROM {tables}").fetchall()) == 5**6


def test_a_statement_is_killed_at_its_deadline(start_proxy, server):
    running = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT BENCH%'"
    with start_proxy({"shop": server.source(pool_size=1, query_timeout=300)}).connect() as conn:
        conn.execute("SET statement_timeout = 200")
        with raises("57014"):
            conn.execute("SELECT BENCHMARK(100000000000, 1 + RAND())")
        wait_until(lambda: not server.sql(running), "the statement has gone")
        conn.execute("RESET statement_timeout")
        assert conn.execute("SELECT SLEEP(0.2)").fetchone() == (0,)


def test_a_killed_idle_connection_goes_unnoticed(conn, server):
    (number,) = conn.execute("SELECT CONNECTION_ID()").fetchone()
    server.sql(f"KILL {number}")
    assert conn.execute("SELECT CONNECTION_ID()").fetchone() != (number,)


def test_a_hidden_lock_goes_although_no_statement_follows(proxy, server):
    assert proxy.endpoint("admin").query("SELECT * FROM v_take_lock") == [(1,)]
    wait_until(lambda: server.sql("SELECT IS_FREE_LOCK('guard_marker')") == [("1",)],
               "the lock is free")


def cipher(proxy, name):
    return proxy.endpoint(name).query("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1]


def test_tls_modes(start_proxy, server, certificates, tmp_path):
    assert groundwire("cert", "other.test", cwd=tmp_path).returncode == 0
    ours, other = str(certificates / "ca.crt"), str(tmp_path / "ca.crt")
    proxy = start_proxy({
        **{mode: server.source(ssl_mode=mode) for mode in ("disabled", "preferred", "required")},
        "ca": server.source(ssl_mode="verify-ca", ssl_ca=ours, host="127.1"),
        "identity": server.source(ssl_mode="verify-identity", ssl_ca=ours, host="localhost"),
        "wrong-ca": server.source(ssl_mode="verify-ca", ssl_ca=other),
        "wrong-name": server.source(ssl_mode="verify-identity", ssl_ca=ours, host="127.1"),
        "no-ca": server.source(ssl_mode="verify-identity", host="localhost"),
    })
    assert cipher(proxy, "disabled") == ""
    assert all(cipher(proxy, name) for name in ("preferred", "required", "ca", "identity"))
    for name in ("wrong-ca", "wrong-name", "no-ca"):
        with raises("08001"):
            cipher(proxy, name)


def test_no_mode_but_preferred_falls_back_to_plaintext(start_proxy, certificates):
    strict = ("required", "verify-ca", "verify-identity")
    with contextlib.closing(Server()) as plain:
        proxy = start_proxy({mode: plain.source(ssl_mode=mode, ssl_ca=str(certificates / "ca.crt"))
                             for mode in ("preferred", *strict)})
        assert cipher(proxy, "preferred") == ""
        for mode in strict:
            with raises("08001"):
                cipher(proxy, mode)


def test_a_privileged_login_is_refused(start_proxy, server):
    server.sql(f"""
        CREATE ROLE files; GRANT FILE ON *.* TO files;
        CREATE USER by_role IDENTIFIED BY '{PASSWORD}', writer IDENTIFIED BY '{PASSWORD}';
        GRANT SELECT ON billing.* TO by_role; GRANT files TO by_role;
        SET DEFAULT ROLE files {"FOR" if server.is_mariadb else "TO"} by_role;
        GRANT SELECT, INSERT ON billing.* TO writer""")
    proxy = start_proxy({name: server.source(user=name)
                         for name in ("admin", "by_role", "writer", "reader")})
    for name in ("admin", "by_role"):
        with raises("42501") as caught:
            proxy.endpoint(name).query("SELECT count(*) FROM orders")
        assert "GRANT SELECT, SHOW VIEW ON `billing`.*" in caught.value.diag.message_hint
    report = groundwire("check", "-c", proxy.ini, "--connect").stdout
    assert "its login has SELECT, INSERT on `billing`.*" in report
    assert "its login can only read" in report
    assert "IDENTIFIED BY PASSWORD" not in report
