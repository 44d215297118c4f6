"""What the tests of HTTP and MCP Sources share."""

import asyncio
import json

import asyncpg
import sqlalchemy

from support.endpoint import raises
from support.proxy import Proxy, groundwire

ORDER = {"id": "o1", "customer_id": "c1", "status": "delivered"}
SECRET = "hush-hush"
LIMIT = 16 << 20


def fetch(conn, path=None, select=None, **arguments):
    rows = conn.execute("SELECT * FROM ground.fetch(%s, %s, %s)",
                        (json.dumps(arguments), path, select))
    return [record for record, in rows]


def refusal(sqlstate, conn, path=None, select=None, **arguments):
    """Expects a fetch to fail without quoting SECRET, and returns the message."""
    with raises(sqlstate) as caught:
        fetch(conn, path, select, **arguments)
    assert SECRET not in str(caught.value)
    return str(caught.value)


def one_check(source, **check):
    """A rule that grounds the argument "id"."""
    return {"args": {"id": {"ground": {"checks": [{"source": source, **check}]}}}}


def verdict(conn, rule, **arguments):
    return conn.execute("SELECT * FROM ground.check(%s, %s)",
                        (rule, json.dumps(arguments))).fetchone()[0]


def check_command(folder, source, *options):
    return groundwire("check", "-c", Proxy(folder, None, {"it": source}).ini, *options)


def by_psycopg(endpoint, path):
    with endpoint.connect(autocommit=False) as conn:
        return fetch(conn, path, value="o1")


def by_asyncpg(endpoint, path):
    async def run():
        conn = await asyncpg.connect(**endpoint.asyncpg_keywords())
        try:
            return await conn.fetch("SELECT * FROM ground.fetch($1, $2)", '{"value": "o1"}', path)
        finally:
            await conn.close()

    return [json.loads(row["record"]) for row in asyncio.run(run())]


def by_sqlalchemy(endpoint, path):
    engine = sqlalchemy.create_engine(endpoint.url("postgresql+psycopg2"), future=True)
    try:
        with engine.connect() as conn:
            return conn.scalars(sqlalchemy.text("SELECT * FROM ground.fetch(:args, :path)"),
                                {"args": '{"value": "o1"}', "path": path}).all()
    finally:
        engine.dispose()


DRIVERS = [by_psycopg, by_asyncpg, by_sqlalchemy]
