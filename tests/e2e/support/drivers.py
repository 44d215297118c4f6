"""Drivers other than Psycopg 3, pointed at an Endpoint."""

import asyncio
import functools
import json
from urllib.parse import quote, urlencode

import sqlalchemy
from psycopg.types import TypeInfo
from sqlalchemy.ext.asyncio import create_async_engine

from .system import PATIENCE, ROOT, run

JDBC_JAR = "/usr/share/java/postgresql.jar"


def synchronous(test):
    """Lets pytest run a coroutine."""
    @functools.wraps(test)
    def wrapper(*arguments, **keywords):
        return asyncio.run(asyncio.wait_for(test(*arguments, **keywords), 2 * PATIENCE))

    return wrapper


def node(endpoint, options=None):
    """What tests/node/client.js saw."""
    url = endpoint.url(options=options)
    return json.loads(run("node", ROOT / "tests/node/client.js", url).stdout)


def jdbc(endpoint, options=None, **properties):
    """What tests/jdbc/Client.java saw."""
    keywords = endpoint.keywords(options, connect_timeout=None, **properties)
    host, port, dbname = (keywords.pop(name) for name in ("host", "port", "dbname"))
    url = f"jdbc:postgresql://{host}:{port}/{dbname}?{urlencode(keywords, quote_via=quote)}"
    return json.loads(run("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                          "-cp", JDBC_JAR, ROOT / "tests/jdbc/Client.java", url).stdout)


def _with_psycopg2(endpoint, options, work):
    engine = sqlalchemy.create_engine(endpoint.url("postgresql+psycopg2", options=options),
                                      future=True, pool_pre_ping=True)
    try:
        engine.connect().close()
        with engine.connect() as conn:
            return work(conn)
    finally:
        engine.dispose()


@synchronous
async def _with_asyncpg(endpoint, options, work):
    engine = create_async_engine("postgresql+asyncpg://", pool_pre_ping=True,
                                 connect_args=endpoint.asyncpg_keywords(options))
    try:
        await (await engine.connect()).close()
        async with engine.connect() as conn:
            return await conn.run_sync(work)
    finally:
        await engine.dispose()


# Each calls work(connection) on a connection that has been through the pool and its ping.
SQLALCHEMY = {"psycopg2": _with_psycopg2, "asyncpg": _with_asyncpg}


def probe_as_sqlalchemy_2(conn):
    """What SQLAlchemy 2 sends through Psycopg 3 as it connects. Debian 12 has only version 1.4."""
    assert conn.execute("select pg_catalog.version()").fetchone()[0].startswith("PostgreSQL 1")
    assert conn.execute("select current_schema()").fetchone() == ("public",)
    assert conn.execute("show transaction isolation level").fetchone() == ("read committed",)
    assert conn.execute("show standard_conforming_strings").fetchone() == ("on",)
    assert TypeInfo.fetch(conn, "hstore") is None
    conn.rollback()
    conn.execute(";")
