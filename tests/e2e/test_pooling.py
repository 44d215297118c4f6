"""Many clients share few connections, and none of them can tell."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.endpoint import raises
from support.system import wait_until
from support.wire import SYNC, bind, execute, parse

STATUS = "SELECT status FROM orders WHERE order_id = %s"


def test_a_thousand_open_transactions_share_four_connections(start_proxy, database, monkeypatch):
    # Psycopg 3.1 waits with select(), which cannot take descriptors past 1023.
    monkeypatch.setattr(psycopg.waiting, "wait", psycopg.waiting.wait_selector)
    proxy = start_proxy({"billing": database.source(pool_size=4)},
                        users={"agent": {"auth": "trust", "password": None}})
    with contextlib.ExitStack() as stack:
        clients = []
        for _ in range(1000):
            conn = stack.enter_context(proxy.connect(autocommit=False, sslmode="disable"))
            assert conn.execute(STATUS, ["o1"]).fetchone() == ("delivered",)
            clients.append(conn)
        assert {conn.info.transaction_status.name for conn in clients} == {"INTRANS"}
        wait_until(lambda: not database.backends("state <> 'idle'"), "none is in a transaction", 3)
        with ThreadPoolExecutor(16) as threads:
            answers = threads.map(lambda conn: conn.execute(STATUS, ["o2"]).fetchone(), clients)
            assert list(answers) == [("pending",)] * 1000
        assert 1 <= len(database.backends()) <= 4


def test_the_pool_size_is_a_cap_across_workers(start_proxy, database):
    proxy = start_proxy({"billing": database.source(pool_size=3)}, settings={"workers": 4})

    def work(client):
        with proxy.connect(application_name=f"client {client}") as conn:
            rows = [conn.execute("""SELECT %s::int, current_setting('application_name'),
                                    pg_backend_pid() FROM pg_sleep(0.002)""", [n]).fetchone()
                    for n in range(20)]
        assert [row[:2] for row in rows] == [(n, f"client {client}") for n in range(20)]
        return {row[2] for row in rows}

    with ThreadPoolExecutor(12) as threads:
        assert len(set().union(*threads.map(work, range(12)))) <= 3


@pytest.mark.parametrize("level, seen", [("READ COMMITTED", "refunded"),
                                         ("REPEATABLE READ", "delivered"),
                                         ("SERIALIZABLE", "delivered")])
@pytest.mark.parametrize("as_default", [False, True], ids=["asked", "server default"])
def test_isolation_levels_keep_their_meaning(start_proxy, database, level, seen, as_default):
    if as_default:
        database.admin.query(
            f"ALTER DATABASE {database.name} SET default_transaction_isolation = '{level}'")
    with start_proxy({"billing": database.source()}).connect() as conn:
        conn.execute("BEGIN" if as_default else f"BEGIN ISOLATION LEVEL {level}")
        assert conn.execute(STATUS, ["o1"]).fetchone() == ("delivered",)
        database.admin.query("UPDATE orders SET status = 'refunded'")
        assert conn.execute(STATUS, ["o1"]).fetchone() == (seen,)
        conn.execute("COMMIT")
        assert conn.execute(STATUS, ["o1"]).fetchone() == ("refunded",)


def test_sqlite_does_not_pretend_to_repeatable_read(proxy):
    with proxy.connect("sqlite") as conn, raises("0A000"):
        conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        conn.execute(STATUS, ["o1"])


def test_a_kept_connection_has_an_idle_limit(start_proxy, database):
    proxy = start_proxy({"billing": database.source(pool_size=1)}, settings={"hold_timeout": 1})
    with proxy.wire() as idler:
        assert idler.simple("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE scratch").status == "T"
        assert proxy.endpoint().query(STATUS, ["o1"]) == [("delivered",)]
        assert idler.simple("TABLE scratch").sqlstate == "25P03"


@pytest.mark.parametrize("clock", ["now()", "CURRENT_TIMESTAMP", "'now'::timestamptz"])
def test_the_clock_stands_still_in_a_transaction_and_only_there(proxy, clock):
    with proxy.connect("postgres") as conn:
        conn.prepare_threshold = None

        def readings():
            return {conn.execute(f"SELECT {clock}, %s", [1]).fetchone() for _ in range(12)}

        assert len(readings()) == 12
        with conn.transaction():
            assert len(readings()) == 1


def test_a_repeated_statement_follows_the_schema_and_the_settings(start_proxy, database):
    database.admin.query("""CREATE SCHEMA other; CREATE TABLE other.scratch AS SELECT 7 AS n;
        GRANT USAGE ON SCHEMA other TO reader; GRANT SELECT ON other.scratch TO reader""")
    sql = "SELECT *, '01/02/2026'::date - '2026-01-01'::date FROM scratch"
    proxy = start_proxy({"billing": database.source(pool_size=1)})
    with proxy.wire() as usual, proxy.wire(
            startup={"search_path": "other", "DateStyle": "ISO, DMY"}) as other:
        for _ in range(10):
            assert usual.extended(sql).rows == [(b"seed", b"1")]
            assert other.extended(sql).rows == [(b"7", b"31")]
        database.admin.query("ALTER TABLE scratch ADD COLUMN more int DEFAULT 3")
        assert usual.extended(sql).rows == [(b"seed", b"3", b"1")]


def test_a_clients_prepared_statement_never_changes_shape_unannounced(start_proxy, database):
    with start_proxy({"billing": database.source()}).wire() as wire:
        wire.exchange(parse("SELECT * FROM scratch", "s"), SYNC)
        assert wire.exchange(bind(statement="s"), execute(), SYNC).rows == [(b"seed",)]
        database.admin.query("ALTER TABLE scratch ADD COLUMN more int")
        error = wire.exchange(bind(statement="s"), execute(), SYNC).error
    # asyncpg prepares again only when it sees this routine's name.
    assert error and (error["C"], error.get("R")) == ("0A000", "RevalidateCachedQuery")


def test_a_large_result_arrives_whole(proxy, source):
    sql = """WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300)
             SELECT n, %s FROM s"""
    with proxy.connect(source) as conn:
        text = "0123456789" * 4000
        assert conn.execute(sql, [text]).fetchall() == [(n, text) for n in range(1, 301)]
