"""ground.require from every driver."""

import contextlib
import functools
import json
from urllib.parse import quote, urlencode

import asyncpg
import psycopg
import psycopg2
import pytest
import sqlalchemy
from psycopg.types.json import Jsonb

from support.drivers import JDBC_JAR, SQLALCHEMY, synchronous
from support.rules import refund
from support.system import ROOT, run

CONTEXT = {"ground.ctx.customer_id": "c1"}
REQUIRE = "SELECT * FROM ground.require(%s, %s)"
# Often enough for every driver that prepares statements to do so.
AMOUNTS = [1, 110, 500] + [100] * 7
OUTCOMES = ["allow:pass", "GW002", "GW001"] + ["allow:pass"] * 7
ACTIONS = [{"id": "o1", "amount": amount} for amount in AMOUNTS]


def outcome_of(row):
    verdict, _, checks = row
    return f"{verdict}:{(json.loads(checks) if isinstance(checks, str) else checks)[0]['outcome']}"


def by_psycopg(endpoint, **how):
    with endpoint.connect(autocommit=False, options=CONTEXT) as conn:
        for action in ACTIONS:
            try:
                yield outcome_of(conn.execute(REQUIRE, ("refund", Jsonb(action)), **how).fetchone())
            except psycopg.Error as error:
                conn.rollback()
                yield error.sqlstate


def by_psycopg2(endpoint):
    with contextlib.closing(psycopg2.connect(endpoint.dsn(options=CONTEXT))) as conn:
        for action in ACTIONS:
            try:
                with conn, conn.cursor() as cursor:
                    cursor.execute(REQUIRE, ("refund", json.dumps(action)))
                    yield outcome_of(cursor.fetchone())
            except psycopg2.Error as error:
                yield error.pgcode


@synchronous
async def by_asyncpg(endpoint):
    conn = await asyncpg.connect(**endpoint.asyncpg_keywords(CONTEXT))
    outcomes = []
    for action in ACTIONS:
        try:
            row = await conn.fetchrow(REQUIRE % ("$1", "$2"), "refund", json.dumps(action))
            outcomes.append(outcome_of(row))
        except asyncpg.PostgresError as error:
            outcomes.append(error.sqlstate)
    await conn.close()
    return outcomes


def by_sqlalchemy(endpoint, driver):
    def attempt(conn, action):
        try:
            return outcome_of(conn.execute(sqlalchemy.text(REQUIRE % (":rule", ":args")),
                                           {"rule": "refund", "args": json.dumps(action)}).one())
        except sqlalchemy.exc.DBAPIError as error:
            conn.rollback()
            return error.orig.pgcode

    return SQLALCHEMY[driver](endpoint, CONTEXT, lambda conn: [attempt(conn, a) for a in ACTIONS])


def by_node(endpoint):
    return run("node", ROOT / "tests/node/ground.js", endpoint.url(options=CONTEXT),
               *AMOUNTS).stdout.split()


def by_jdbc(endpoint):
    keywords = endpoint.keywords(CONTEXT, connect_timeout=None)
    address = "//{}:{}/{}".format(*map(keywords.pop, ("host", "port", "dbname")))
    return run("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", JDBC_JAR,
               ROOT / "tests/jdbc/Ground.java",
               f"jdbc:postgresql:{address}?{urlencode(keywords, quote_via=quote)}",
               *AMOUNTS).stdout.split()


DRIVERS = {
    "psycopg": by_psycopg,
    "psycopg-binary": functools.partial(by_psycopg, binary=True),
    "psycopg2": by_psycopg2,
    "asyncpg": by_asyncpg,
    **{f"sqlalchemy-{name}": functools.partial(by_sqlalchemy, driver=name) for name in SQLALCHEMY},
    "node": by_node,
}


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres):
    return start_module_proxy({"postgres": postgres.source()}, rules={"refund": refund("postgres")})


@pytest.mark.parametrize("dbname", ["postgres", "groundwire"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_require(proxy, driver, dbname):
    assert list(DRIVERS[driver](proxy.endpoint(dbname))) == OUTCOMES


def test_require_by_jdbc(proxy):
    assert by_jdbc(proxy.endpoint("groundwire")) == OUTCOMES
