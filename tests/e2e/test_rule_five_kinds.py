"""One rule over every kind of Source."""

import contextlib
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

from mariadb import mariadb  # noqa: F401
from mock_http import MockHttp
from mock_mcp import MockMcp, structured
from support.rules import C1, ORDER, REFUNDABLE, check, rule
from support.sqlite import sqlite_source
from support.system import PATIENCE, wait_until


def threads_in(server, state):
    return server.sql(f"SELECT id FROM information_schema.processlist WHERE state = '{state}'")


def test_all_are_asked_at_once(start_proxy, database, mariadb, sqlite_path):  # noqa: F811
    released = threading.Event()
    record = {"customer_id": "c1", "status": "delivered", "refundable_balance": 120.5}

    def answer(_):
        released.wait(PATIENCE)
        return record

    with contextlib.ExitStack() as stack:
        api = stack.enter_context(MockHttp({"/orders/o1": answer}))
        mcp = stack.enter_context(MockMcp(lambda arguments: structured(answer(arguments))))
        sources = {
            "sqlite": sqlite_source(sqlite_path, statement_timeout_ms=PATIENCE * 1000),
            "postgres": database.source(statement_timeout_ms=PATIENCE * 1000),
            "mysql": mariadb.source(query_timeout=PATIENCE),
            "http": api.source(timeout=PATIENCE),
            "mcp": mcp.source(timeout=PATIENCE),
        }
        questions = [{"query": ORDER}] * 3 + [{"path": "/orders/{value}"}, {}]
        proxy = start_proxy(sources, rules={"all": rule(
            *({"source": name, "match": REFUNDABLE, **question}
              for name, question in zip(sources, questions)), policy="amount <= 100")})
        conn = stack.enter_context(proxy.connect("groundwire"))

        def outcomes(amount):
            verdict, _, checks = check(conn, "all", {"id": "o1", "amount": amount}, C1)
            return verdict, [entry["outcome"] for entry in checks]

        # SQLite, the first, is held until the other four are seen to be waiting too.
        with ThreadPoolExecutor() as threads, contextlib.ExitStack() as gates:
            gates.callback(released.set)
            gates.enter_context(contextlib.closing(sqlite3.connect(sqlite_path))).execute(
                "BEGIN EXCLUSIVE")
            gates.enter_context(database.admin.connect(autocommit=False)).execute("LOCK orders")
            mariadb.sql("LOCK TABLES billing.orders WRITE", gates.enter_context(mariadb.session()))
            pending = threads.submit(outcomes, 100)
            wait_until(lambda: database.backends("wait_event_type = 'Lock'")
                       and threads_in(mariadb, "Waiting for table metadata lock")
                       and api.requests and mcp.messages("tools/call"), "all have been asked")
            assert not pending.done()
        assert pending.result() == ("allow", ["pass"] * 5)
        assert outcomes(120.5) == ("hold", ["pass"] * 5)
        assert outcomes(120.51) == ("block", ["fail"] * 5)
        record["status"] = "disputed"
        assert outcomes(110) == ("block", ["pass"] * 3 + ["fail"] * 2)
