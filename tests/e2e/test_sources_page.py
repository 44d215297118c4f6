"""The examples in docs/sources.md."""

import json
import re
import shutil

import pytest

from mock_http import MockHttp
from mock_mcp import MockMcp, structured
from records import ORDER
from support.proxy import Proxy, groundwire
from support.sqlite import create_sqlite
from support.system import ROOT

PAGE = (ROOT / "docs" / "sources.md").read_text(encoding="utf-8")
EXAMPLES = {re.search(r"adapter: (\w+)", block)[1]: block
            for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)}
ENV = dict.fromkeys(re.findall(r"\$\{env:(\w+)\}", PAGE), "token")
CHARGE = {"id": "ch_1", "amount": 20}


@pytest.fixture
def configure(tmp_path, certificates):
    """Gives a Proxy on an example, with the files that it names and some words replaced."""
    def configure(adapter, replacements=None, env=None):
        example = EXAMPLES[adapter]
        for old, new in (replacements or {}).items():
            assert old in example
            example = example.replace(old, new)
        name = re.search(r"sources:\s+(\w+):", example)[1]
        proxies.append(Proxy(tmp_path, None, {name: {}}, env=ENV | (env or {})))
        (tmp_path / "grounding.yaml").write_text(example)
        return proxies[-1]

    proxies = []
    shutil.copy(certificates / "ca.crt", tmp_path)
    create_sqlite(tmp_path / "billing.db")
    yield configure
    for proxy in proxies:
        proxy.stop()


def fetches(conn, dbname):
    statements = re.findall(rf"-- dbname={dbname}\n(.*)", PAGE)
    return [conn.execute(statement).fetchall() for statement in statements]


def check(conn, rule, *objects):
    return conn.execute("SELECT * FROM ground.check(%s, %s, %s)",
                        (rule, *map(json.dumps, objects))).fetchone()[0]


@pytest.mark.parametrize("adapter", ["postgres", "mysql", "sqlite", "http", "mcp"])
def test_an_example_loads_as_written(configure, adapter):
    done = groundwire("check", "-c", configure(adapter).ini, env=ENV)
    assert done.returncode == 0, done.stderr


def test_postgres(configure, postgres):
    source = postgres.source()
    proxy = configure("postgres", {"postgres.internal": f"{source['host']}:{source['port']}",
                                   "billing_reader": source["user"],
                                   "ca.crt": source["sslrootcert"]},
                      {"BILLING_DB_PASSWORD": source["password"]})
    proxy.start()
    assert proxy.endpoint().query("SELECT count(*) FROM orders") == [(5,)]


def test_sqlite(configure):
    proxy = configure("sqlite")
    proxy.start()
    assert proxy.endpoint().query("SELECT count(*) FROM orders") == [(5,)]


def test_http(configure):
    refunded = {"refund_of": "ch_1", "amount": 5}
    with MockHttp({
        "/v1/charges/ch_1": CHARGE,
        "/v1/charges?customer=c1": {"data": [CHARGE]},
        "/v1/charges/search": lambda request: {"data": [refunded] * (request.json == refunded)},
    }) as api:
        proxy = configure("http", {"https://payments.example": api.url})
        proxy.start()
        with proxy.connect() as conn:
            assert fetches(conn, "payments") == [[(CHARGE,)]] * 2
            assert [check(conn, "refund_charge", {"charge_id": "ch_1", "amount": amount}, {})
                    for amount in (20, 21, 5)] == ["allow", "block", "block"]


def test_mcp(configure):
    with MockMcp(lambda arguments: structured({"order": ORDER | arguments})) as server:
        proxy = configure("mcp", {"https://crm.example": server.url})
        proxy.start()
        with proxy.connect() as conn:
            assert fetches(conn, "crm") == [[(ORDER,)]]
            assert [check(conn, "cancel_order", {"order_id": "o1"}, {"customer_id": customer})
                    for customer in ("c1", "c2")] == ["allow", "block"]
