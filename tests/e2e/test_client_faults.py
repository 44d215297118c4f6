"""Faults that users have reported against other proxies, each with a link to its report.

Four more are tested beside their kind, and carry their links there: the late cancel, the named
cursor, asyncpg's pool reset and JDBC's switch to binary.
"""

import datetime
import struct
from contextlib import closing
from decimal import Decimal

import asyncpg
import psycopg2
import pytest

from support.drivers import SQLALCHEMY, jdbc, probe_as_sqlalchemy_2, synchronous
from support.endpoint import raises
from support.sqlite import change_sqlite, sqlite_source
from support.system import free_port
from support.wire import (FLUSH, GSSENC_REQUEST, SYNC, VERSION_3_0, Wire, bind, describe, execute,
                          parse, unnamed)


@pytest.fixture
def narrow(start_proxy, postgres, sqlite_path):
    """A proxy with one connection to each Source."""
    return start_proxy({"postgres": postgres.source(pool_size=1),
                        "sqlite": sqlite_source(sqlite_path, pool_size=1)})


def test_sql_deallocates_a_protocol_statement(proxy, source):
    """https://github.com/pgbouncer/pgbouncer/issues/991"""
    with proxy.wire(source) as wire:
        for table, count in (("orders", b"5"), ("customers", b"3")):
            assert wire.exchange(parse(f"SELECT count(*) FROM {table}", "s1"), SYNC).types == "1Z"
            assert wire.exchange(bind(statement="s1"), execute(), SYNC).rows == [(count,)]
            assert wire.simple("DEALLOCATE s1").tags == ["DEALLOCATE"]


@synchronous
async def test_two_asyncpg_cursors_in_turn(narrow, source):
    """https://github.com/MagicStack/asyncpg/issues/945"""
    for table, keys in (("orders", "o1 o2 o3 o4 o5"), ("customers", "c1 c2 c3")):
        asyncpg.connection._uid = 0  # as in a new process, so that the names repeat
        conn = await asyncpg.connect(**narrow.endpoint(source).asyncpg_keywords(),
                                     statement_cache_size=0)
        async with conn.transaction():
            rows = conn.cursor(f"SELECT * FROM {table} ORDER BY 1", prefetch=2)
            assert [row[0] async for row in rows] == keys.split()
        await conn.close()


def test_two_clients_use_one_statement_name_at_once(narrow, source):
    with narrow.wire(source) as first, narrow.wire(source) as second:
        first.exchange(parse("SELECT count(*) FROM orders", "s"), SYNC)
        second.exchange(parse("SELECT count(*) FROM customers", "s"), SYNC)
        for wire, count in [(first, b"5"), (second, b"3")] * 5:
            assert wire.exchange(bind(statement="s"), execute(), SYNC).rows == [(count,)]


def test_begin_and_a_select_under_one_sync(proxy, source):
    """https://github.com/yandex/odyssey/issues/459"""
    with proxy.wire(source) as wire:
        for _ in range(10):
            replies = wire.exchange(unnamed("BEGIN"), unnamed("SELECT * FROM orders"), SYNC)
            assert (replies.tags, replies.status) == (["BEGIN", "SELECT 5"], "T")
            assert wire.extended("COMMIT").tags == ["COMMIT"]


def test_the_most_parameters(proxy):
    """https://github.com/yandex/odyssey/issues/533"""
    numbers = range(1, 65536)
    sql = f"SELECT sum(n) FROM unnest(ARRAY[{','.join(f'${n}' for n in numbers)}]) n"
    with proxy.wire("postgres") as wire:
        assert wire.exchange(parse(sql, "wide", [23] * len(numbers)), SYNC).types == "1Z"
        replies = wire.exchange(bind(numbers, "wide"), execute(), SYNC)
    assert replies.rows == [(b"%d" % sum(numbers),)]


def test_a_five_megabyte_parameter(proxy, source):
    """https://github.com/yandex/odyssey/issues/533"""
    with proxy.connect(source) as conn:
        assert conn.execute("SELECT length(%s::text)", ["x" * 5_000_000]).fetchone() == (5_000_000,)


def test_leaving_a_pipeline_that_failed(proxy, source):
    """https://github.com/pgdogdev/pgdog/issues/680"""
    with proxy.connect(source) as conn:
        with raises("42P01"), conn.pipeline():
            assert conn.execute("SELECT count(*) FROM orders").fetchone() == (5,)
            conn.execute("SELECT * FROM no_such_table")
            conn.execute("SELECT count(*) FROM customers")
        assert conn.execute("SELECT count(*) FROM customers").fetchone() == (3,)


def test_flush_without_sync(proxy, source):
    """https://github.com/postgresml/pgcat/issues/396"""
    with proxy.wire(source) as wire:
        replies = wire.exchange(parse("SELECT status FROM orders WHERE order_id = $1", "s"),
                                describe("S", "s"), FLUSH, until="TE")
    assert replies.types == "1tT"
    assert [(column.name, column.type) for column in replies[2].columns] == [("status", 25)]


def test_settings_stay_with_their_client(narrow):
    """https://github.com/pgbouncer/pgbouncer/issues/224"""
    sql = """SELECT current_setting('transaction_isolation'), current_setting('TimeZone'),
             delivered_at::text FROM orders WHERE order_id = 'o1'"""
    with narrow.connect() as changer, narrow.connect() as bystander:
        changer.execute("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        changer.execute("SET TimeZone = 'Asia/Tokyo'")
        for _ in range(8):
            assert changer.execute(sql).fetchone() == (
                "serializable", "Asia/Tokyo", "2026-03-01 19:00:00+09")
            assert bystander.execute(sql).fetchone() == (
                "read committed", "UTC", "2026-03-01 10:00:00+00")


def test_jdbc_current_schema(start_proxy, database):
    """https://github.com/pgbouncer/pgbouncer/issues/482"""
    database.admin.query("""CREATE SCHEMA archive; ALTER TABLE orders SET SCHEMA archive;
                            GRANT USAGE ON SCHEMA archive TO reader""")
    seen = jdbc(start_proxy({"billing": database.source()}).endpoint(), currentSchema="archive")
    assert (seen["schema"], seen["own"]) == ("archive", [["c1", "delivered", 120.5]])


def test_settings_in_options_take_effect(proxy, source):
    """https://github.com/supabase/supavisor/issues/206"""
    options = r"-c TimeZone=Asia/Tokyo --extra-float-digits=2 -c application_name=two\ words"
    with proxy.connect(source, options=options) as conn:
        assert [conn.execute(f"SHOW {name}").fetchone()[0] for name in (
            "TimeZone", "extra_float_digits", "application_name")] == [
                "Asia/Tokyo", "2", "two words"]


def test_gssenc_then_ssl_on_one_socket(proxy):
    """https://github.com/risingwavelabs/risingwave/issues/12124"""
    endpoint = proxy.endpoint()
    with Wire(endpoint.host, endpoint.port) as wire:
        wire.send(GSSENC_REQUEST)
        assert wire.receive(1) == b"N"
        wire.start_tls(endpoint.tls_context())
        assert wire.login(endpoint.identity, endpoint.password).status == "I"


def test_the_reported_parameters(proxy, source):
    """https://github.com/jackc/pgproto3/issues/32"""
    expected = {"client_encoding": "UTF8", "server_encoding": "UTF8", "DateStyle": "ISO, MDY",
                "integer_datetimes": "on", "standard_conforming_strings": "on", "TimeZone": "UTC"}
    with closing(psycopg2.connect(proxy.dsn(source))) as conn:
        assert {name: conn.get_parameter_status(name) for name in expected} == expected
        assert conn.server_version >= 140000


def test_a_newer_minor_version_is_negotiated(proxy):
    """https://github.com/jeroenrinzema/psql-wire/pull/147"""
    endpoint = proxy.endpoint()
    with Wire(endpoint.host, endpoint.port) as wire:
        greeting = wire.login([*endpoint.identity, ("_pq_.novel", "on")], endpoint.password,
                              version=VERSION_3_0 + 9999)
        assert greeting[0].type == "v" and greeting.status == "I"
        version, count = struct.unpack("!ii", greeting[0].body[:8])
        assert VERSION_3_0 <= version <= VERSION_3_0 + 2
        assert (count, greeting[0].body[8:]) == (1, b"_pq_.novel\0")


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_sqlite_columns_have_real_types(start_proxy, sqlite_path, binary):
    """https://github.com/erans/pgsqlite/issues/68"""
    change_sqlite(sqlite_path, """
        CREATE TABLE kinds (i integer, f real, b boolean, n decimal(9, 2), d date, t datetime,
                            x blob, s varchar(9));
        INSERT INTO kinds VALUES (5000000000, 1.5, true, 0.1, '2026-03-01', '2026-03-01 10:00:00',
                                  x'00ff', '007')""")
    expected = [5000000000, 1.5, True, Decimal("0.1"), datetime.date(2026, 3, 1),
                datetime.datetime(2026, 3, 1, 10), b"\0\xff", "007", 1]
    with start_proxy({"sqlite": sqlite_source(sqlite_path)}).connect() as conn:
        row = conn.execute("SELECT *, count(*) FROM kinds", binary=binary).fetchone()
    assert [(type(value), value) for value in row] == [(type(value), value) for value in expected]


@pytest.mark.parametrize("protocol", ["simple", "extended"])
def test_the_transaction_status_is_true(proxy, source, protocol):
    """https://github.com/jeroenrinzema/psql-wire/pull/144"""
    with proxy.wire(source) as wire:
        replies = [getattr(wire, protocol)(sql) for sql in (
            "BEGIN", "SELECT * FROM no_such_table", "SELECT * FROM orders", "ROLLBACK")]
    assert [(reply.status, reply.sqlstate) for reply in replies] == [
        ("T", None), ("E", "42P01"), ("E", "25P02"), ("I", None)]


def test_sqlalchemy_connects_to_an_http_source(start_proxy):
    """https://github.com/questdb/questdb/issues/1450"""
    proxy = start_proxy({"api": {"adapter": "http", "base_url": f"http://127.0.0.1:{free_port()}"}})
    for connect in SQLALCHEMY.values():
        assert connect(proxy.endpoint(), None, lambda conn: conn.dialect.server_version_info) > (9,)
    with proxy.connect(autocommit=False) as conn:
        probe_as_sqlalchemy_2(conn)
