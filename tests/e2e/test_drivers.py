"""Each driver works unchanged on each kind of Source, with and without a ground.match."""

import asyncio
import dataclasses
import datetime
import uuid
from contextlib import closing, contextmanager
from decimal import Decimal

import asyncpg
import psycopg
import psycopg2
import psycopg_pool
import pytest
import sqlalchemy
from sqlalchemy import orm

from support.drivers import SQLALCHEMY, jdbc, node, probe_as_sqlalchemy_2, synchronous
from support.endpoint import Endpoint
from support.system import run

MATCH = {"ground.match": "customer_id=ctx.customer_id", "ground.ctx.customer_id": "c1"}
LOOKUP = "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = %s"
NUMBERED = LOOKUP % "$1"
OWN = ("c1", "delivered", Decimal("120.50"))
OTHER = ("c2", "delivered", Decimal("35.00"))
AWKWARD = "a\\'b\" %s $1 ? -- é表"


@dataclasses.dataclass
class Target:
    endpoint: Endpoint
    options: dict

    @property
    def dsn(self):
        return self.endpoint.dsn(options=self.options)

    @property
    def asyncpg(self):
        return self.endpoint.asyncpg_keywords(self.options)

    @contextmanager
    def blocked_if_matched(self):
        if self.options:
            with fails_with("GW001"):
                yield
        else:
            yield


@contextmanager
def fails_with(sqlstate):
    """Expects an error with this SQLSTATE, from any Python driver."""
    with pytest.raises(Exception) as caught:
        yield
    error = getattr(caught.value, "orig", caught.value)
    assert sqlstate in (getattr(error, "pgcode", None), getattr(error, "sqlstate", None)), error


@pytest.fixture(params=["unmatched", "matched"])
def target(request, proxy, source):
    return Target(proxy.endpoint(source), MATCH if request.param == "matched" else None)


@pytest.mark.parametrize("how", [{}, {"binary": True}, {"prepare": True}],
                         ids=["text", "binary", "prepared"])
@pytest.mark.parametrize("autocommit", [False, True], ids=["transaction", "autocommit"])
def test_psycopg(target, how, autocommit):
    with psycopg.connect(target.dsn, autocommit=autocommit) as conn:
        for _ in range(2):  # after a rollback Psycopg deallocates, and prepares again
            for _ in range(8):
                assert conn.execute(LOOKUP, ["o1"], **how).fetchall() == [OWN]
            with fails_with("25006"):
                conn.execute("DELETE FROM orders WHERE order_id = %s", ["o1"], **how)
            conn.rollback()
        with target.blocked_if_matched():
            assert conn.execute(LOOKUP, ["o3"], **how).fetchall() == [OTHER]


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg_parameters_come_back(proxy, source, binary):
    values = [1, 70000, 2 ** 40, 1.5, Decimal("120.50"), True, AWKWARD, b"\0\xff", uuid.UUID(int=7),
              datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 10, 0, 0, 123456)]
    casts = "int2 int4 int8 float8 numeric bool text bytea uuid date timestamp".split()
    sql = "SELECT " + ", ".join(f"%s::{cast}" for cast in casts)
    with proxy.connect(source) as conn:
        assert list(conn.execute(sql, values, binary=binary).fetchone()) == values


def test_psycopg_nested_transactions(target):
    with psycopg.connect(target.dsn) as conn, conn.transaction():
        with fails_with("25006"), conn.transaction():
            conn.execute("DELETE FROM orders")
        with conn.transaction():
            assert conn.execute(LOOKUP, ["o1"]).fetchall() == [OWN]


def test_psycopg_pipeline(target):
    with psycopg.connect(target.dsn) as conn:
        with conn.pipeline():
            cursors = [conn.execute(LOOKUP, ["o1"]) for _ in range(50)]
            assert cursors[0].fetchall() == [OWN]
        assert [cursor.fetchall() for cursor in cursors[1:]] == [[OWN]] * 49
        cursor = conn.cursor()
        with target.blocked_if_matched():
            cursor.executemany(LOOKUP, [["o1"], ["o3"]], returning=True)
            assert (cursor.fetchall(), cursor.nextset(), cursor.fetchall()) == (
                [OWN], True, [OTHER])


@synchronous
async def test_psycopg_async(target):
    async def work():
        async with await psycopg.AsyncConnection.connect(target.dsn) as conn:
            for _ in range(8):
                assert await (await conn.execute(LOOKUP, ["o1"])).fetchall() == [OWN]
            with target.blocked_if_matched():
                assert await (await conn.execute(LOOKUP, ["o3"])).fetchall() == [OTHER]

    await asyncio.gather(work(), work(), work())


def test_psycopg_pool(target):
    with psycopg_pool.ConnectionPool(target.dsn, min_size=2) as pool:
        pool.wait()
        for _ in range(4):
            with pool.connection() as conn:
                assert conn.execute(LOOKUP, ["o1"]).fetchall() == [OWN]
            pool.check()
        with target.blocked_if_matched(), pool.connection() as conn:
            assert conn.execute(LOOKUP, ["o3"]).fetchall() == [OTHER]
        assert pool.get_stats()["connections_num"] == 2


def test_psycopg2(target):
    with closing(psycopg2.connect(target.dsn)) as conn:
        def rows(sql, *values):
            with conn, conn.cursor() as cursor:
                cursor.execute(sql, values)
                return cursor.fetchall()

        assert rows(LOOKUP, "o1") == [OWN]
        assert rows("SELECT customer_id, %s, %s, %s FROM orders WHERE order_id = 'o1'",
                    AWKWARD, -1, datetime.date(2026, 3, 1)) == [
                        ("c1", AWKWARD, -1, datetime.date(2026, 3, 1))]
        with fails_with("25006"):
            rows("DELETE FROM orders")
        conn.set_session(readonly=True, autocommit=True)
        conn.reset()
        with target.blocked_if_matched():
            assert rows(LOOKUP, "o3") == [OTHER]


@pytest.mark.parametrize("cache", [100, 0], ids=["cached", "uncached"])
@synchronous
async def test_asyncpg(target, cache):
    conn = await asyncpg.connect(**target.asyncpg, statement_cache_size=cache)
    try:
        assert [tuple(row) for row in await conn.fetch(NUMBERED, "o1")] == [OWN]
        assert await conn.fetchval("SELECT * FROM orders WHERE length(status) = $1::int", 7) == "o2"
        with fails_with("25006"):
            await conn.execute("DELETE FROM orders WHERE order_id = $1", "o1")
        async with conn.transaction(readonly=True), conn.transaction():
            paged = conn.cursor("SELECT * FROM orders WHERE customer_id = $1 ORDER BY 1", "c1",
                                prefetch=1)
            assert [row["order_id"] async for row in paged] == ["o1", "o2"]
        with target.blocked_if_matched():
            # It asks for one row, which passes. The third does not.
            assert await conn.fetchval("SELECT * FROM orders ORDER BY order_id") == "o1"
    finally:
        await conn.close()


@synchronous
async def test_asyncpg_pool(target):
    """Also https://github.com/yugabyte/yugabyte-db/issues/3639: it resets on every release."""
    async with asyncpg.create_pool(**target.asyncpg, min_size=2, max_size=2) as pool:
        rows = await asyncio.gather(*(pool.fetchrow(NUMBERED, "o1") for _ in range(8)))
        assert [tuple(row) for row in rows] == [OWN] * 8
        with target.blocked_if_matched():
            assert tuple(await pool.fetchrow(NUMBERED, "o3")) == OTHER


class Order(orm.declarative_base()):
    __tablename__ = "orders"
    order_id = sqlalchemy.Column(sqlalchemy.Text, primary_key=True)
    customer_id = sqlalchemy.Column(sqlalchemy.Text)
    refundable_balance = sqlalchemy.Column(sqlalchemy.Numeric(12, 2))


@pytest.mark.parametrize("driver", SQLALCHEMY)
def test_sqlalchemy(target, driver):
    def work(conn):
        with orm.Session(conn) as session:
            def balance(order):
                chosen = sqlalchemy.select(Order).where(Order.order_id == order).limit(1)
                return session.scalars(chosen).one().refundable_balance

            assert balance("o1") == OWN[2]
            with fails_with("25006"), session.begin_nested():
                session.execute(sqlalchemy.delete(Order))
            with target.blocked_if_matched():
                assert balance("o3") == OTHER[2]

    SQLALCHEMY[driver](target.endpoint, target.options, work)


def test_sqlalchemy_2_probes(target):
    with psycopg.connect(target.dsn) as conn:
        probe_as_sqlalchemy_2(conn)


def test_psql(target, postgres):
    done = run(postgres.bin / "psql", "-XAt", "-v", "VERBOSITY=sqlstate", target.dsn, input="""
        SELECT customer_id, status FROM orders WHERE order_id = 'o1';
        DELETE FROM orders;
        SELECT customer_id, status FROM orders WHERE order_id = 'o3';
    """)
    assert done.stdout.split() == ["c1|delivered"] + ([] if target.options else ["c2|delivered"])
    assert done.stderr.split()[1::2] == ["25006"] + (["GW001"] if target.options else [])


def seen_by_a_client(target):
    own = [["c1", "delivered", 120.5]]
    return {"own": own, "other": "GW001" if target.options else [["c2", "delivered", 35]],
            "write": "25006", "repeated": [own] * 8, "pages": ["o1", "o2"]}


def test_node_postgres(target):
    assert node(target.endpoint, target.options) == seen_by_a_client(target)


def test_jdbc(target):
    """Also https://github.com/xtdb/xtdb/issues/4498: values stay right once it prepares."""
    assert jdbc(target.endpoint, target.options) == {
        **seen_by_a_client(target), "valid": True, "schema": "public",
        "types": [[["c1", 5000000000, 120.5]]] * 10}
