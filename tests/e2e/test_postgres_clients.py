"""What clients do only on PostgreSQL: cursors, COPY, catalogs and reflection."""

from contextlib import closing

import asyncpg
import psycopg
import psycopg2
import pytest
import sqlalchemy

from support.drivers import SQLALCHEMY, synchronous
from support.endpoint import raises
from support.system import run

matches = pytest.mark.parametrize("options", [None, {"ground.match": "status=delivered"}],
                                  ids=["unmatched", "matched"])


def test_named_cursors(proxy):
    """Also https://github.com/psycopg/psycopg/issues/648: a Describe of a portal never bound."""
    with proxy.connect("postgres", autocommit=False) as conn:
        with conn.cursor("numbers", scrollable=True) as numbers, conn.cursor("orders") as orders:
            numbers.execute("SELECT n FROM generate_series(1, %s::int) n", [500])
            orders.execute("SELECT order_id FROM orders ORDER BY 1")
            assert [column.name for column in numbers.description] == ["n"]
            assert numbers.fetchmany(2) == [(1,), (2,)]
            assert orders.fetchone() == ("o1",)
            numbers.scroll(100, "absolute")
            assert [n for n, in numbers] == list(range(101, 501))


def test_psycopg2_named_cursor(proxy):
    with closing(psycopg2.connect(proxy.dsn("postgres"))) as conn, conn.cursor("c") as cursor:
        cursor.itersize = 2
        cursor.execute("SELECT order_id FROM orders ORDER BY 1")
        assert [order for order, in cursor] == ["o1", "o2", "o3", "o4", "o5"]


def test_a_cursor_with_hold_is_unsupported(proxy):
    with proxy.connect("postgres") as conn, raises("0A000"):
        conn.execute("DECLARE c CURSOR WITH HOLD FOR SELECT 1")


@pytest.mark.parametrize("form", ["text", "binary"])
def test_copy_to(proxy, form):
    sql = f"COPY (SELECT n, 'é' || n FROM generate_series(1, 5000) n) TO STDOUT (FORMAT {form})"
    with proxy.connect("postgres") as conn:
        with conn.cursor().copy(sql) as copy:
            copy.set_types(["int4", "text"])
            assert list(copy.rows()) == [(n, f"é{n}") for n in range(1, 5001)]
        failing = "COPY (SELECT 1 / (5 - n) FROM generate_series(1, 9) n) TO STDOUT"
        with raises("22012"), conn.cursor().copy(failing) as copy:
            list(copy)
        assert conn.execute("SELECT count(*) FROM orders").fetchone() == (5,)


def test_repeatable_read_through_the_driver(proxy):
    with proxy.connect("postgres", autocommit=False) as conn:
        conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert conn.execute("SELECT current_setting('transaction_isolation')").fetchone() == (
            "repeatable read",)


@matches
@pytest.mark.parametrize("command", [r"\d", r"\d orders", r"\d+ delivered_orders", r"\di", r"\dn",
                                     r"\df balance_of", r"\dx", r"\l billing"])
def test_psql_describes(proxy, postgres, options, command):
    proxied, direct = (run(postgres.bin / "psql", "-X", "-c", command, dsn).stdout
                       for dsn in (proxy.dsn("postgres", options=options), postgres.reader.dsn()))
    assert proxied == direct != ""


@matches
@pytest.mark.parametrize("driver", SQLALCHEMY)
def test_sqlalchemy_reflection(proxy, postgres, options, driver):
    def reflect(conn):
        metadata = sqlalchemy.MetaData()
        metadata.reflect(conn, views=True)
        return {name: str(sqlalchemy.schema.CreateTable(table).compile(conn))
                for name, table in metadata.tables.items()}

    tables = SQLALCHEMY[driver](proxy.endpoint("postgres"), options, reflect)
    assert tables == SQLALCHEMY[driver](postgres.reader, None, reflect)
    assert "REFERENCES customers" in tables["orders"]


@matches
@synchronous
async def test_asyncpg_looks_up_unknown_types(start_proxy, database, options):
    database.admin.query("CREATE TYPE mood AS ENUM ('calm', 'cross')")
    endpoint = start_proxy({"billing": database.source()}).endpoint()
    conn = await asyncpg.connect(**endpoint.asyncpg_keywords(options))
    try:
        # Later versions of asyncpg put this round the look-up.
        await conn.fetch("SELECT current_setting('jit'), set_config('jit', 'off', false)")
        row = await conn.fetchrow(
            "SELECT status, $1::mood, $2::int8[] FROM orders WHERE order_id = 'o1'", "calm", [1, 2])
        assert tuple(row) == ("delivered", "calm", [1, 2])
    finally:
        await conn.close()


def test_notices_reach_the_client(proxy):
    with proxy.wire("postgres") as wire:
        notices = wire.simple("SELECT to_tsquery('english', 'the')").of("N")
    assert ["stop words" in notice.fields["M"] for notice in notices] == [True]
