"""Sources other than PostgreSQL, each with its own client. Every client here is a C extension."""

import contextlib
import dataclasses
import io
import itertools
import json
import os
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import MySQLdb
import pycurl

from measure import LOOKUP
from servers import ACCOUNT, ORDERS, PASSWORD, Rig, free_port, running

SQL = LOOKUP.replace(":id", "%s").rstrip(";\n")
TABLE = ("CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer_id INTEGER, "
         "status VARCHAR(20), refundable_balance DECIMAL(12, 2))")
MCP_VERSION = "2026-07-28"

# nginx answers from memory, so that the clients are what is measured. Its one reply to MCP has the
# members of a discovery, a list of tools and a tool's result.
RECORD = '{"customer_id": 7, "status": "delivered", "refundable_balance": 49.99}'
NGINX = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off; keepalive_requests 100000000; default_type application/json;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    map $request_body $id { '~"id": ?([0-9]+)' $1; }
    server {
        listen 127.0.0.1:%(port)d;
        location /orders/ { return 200 '%(record)s'; }
        location /mcp {
            echo_read_request_body;
            echo '{"jsonrpc": "2.0", "id": $id, "result": {"supportedVersions": ["%(version)s"],
                "tools": [{"name": "get_order", "inputSchema": {"type": "object"},
                           "annotations": {"readOnlyHint": true}}], "ttlMs": 60000,
                "content": [], "structuredContent": %(record)s}}';
        }
    }
}
"""


@dataclasses.dataclass(frozen=True)
class Native:
    """A Source, and two ways to look an order up in it."""

    source: dict[str, Any]
    look_up: Callable[[int], object]
    sql: str = SQL
    argument: Callable[[int], object] = int


def rows() -> list[tuple[int, int, str, float]]:
    return [(n, n % 10000 + 1, "delivered", n % 50000 / 100 + 1) for n in range(1, ORDERS + 1)]


def fetch_one(cursor: Any, sql: str, argument: object) -> object:
    cursor.execute(sql, [argument])
    [row] = cursor.fetchall()
    return row


@contextlib.contextmanager
def sqlite(rig: Rig) -> Iterator[Native]:
    path, sql = rig.folder / "billing.db", SQL.replace("%s", "?")
    with contextlib.closing(sqlite3.connect(path)) as conn:
        conn.execute(TABLE)
        conn.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows())
        conn.commit()
        cursor = conn.cursor()
        yield Native({"adapter": "sqlite", "path": str(path)},
                     lambda order: fetch_one(cursor, sql, order))


def connect_mysql(**login: Any) -> contextlib.AbstractContextManager[Any]:
    return contextlib.closing(MySQLdb.connect(**login, autocommit=True))


@contextlib.contextmanager
def mysql(rig: Rig) -> Iterator[Native]:
    port, socket = free_port(), f"{rig.folder}/mysql.socket"
    options = ["--no-defaults", f"--datadir={rig.folder}/mysql", "--innodb-log-file-size=16M",
               *(["--user=root"] if os.geteuid() == 0 else [])]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db",
                    "--auth-root-authentication-method=normal"], check=True, capture_output=True)
    options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={socket}", "--skip-ssl",
                "--gdb"]  # without which it ignores SIGINT
    with running(["/usr/sbin/mariadbd", *options], port, rig.folder / "mysql.log"):
        with connect_mysql(host="127.0.0.1", port=port, user="root") as admin:
            for statement in ["CREATE DATABASE billing", "USE billing", TABLE,
                              f"GRANT SELECT ON billing.* TO reader IDENTIFIED BY '{PASSWORD}'"]:
                admin.query(statement)
            admin.cursor().executemany("INSERT INTO orders VALUES (%s, %s, %s, %s)", rows())
        login = {"host": "127.0.0.1", "port": port, "database": "billing", "user": "reader",
                 "password": PASSWORD}
        with connect_mysql(**login) as conn:
            cursor = conn.cursor()
            yield Native({"adapter": "mysql", "ssl_mode": "disabled", **login},
                         lambda order: fetch_one(cursor, SQL, order))


@contextlib.contextmanager
def nginx(rig: Rig) -> Iterator[tuple[str, Any]]:
    """Yields its URL, and a libcurl handle that keeps its connection."""
    port, path = free_port(), rig.folder / "nginx.conf"
    path.write_text(NGINX % {"port": port, "record": RECORD, "version": MCP_VERSION})
    with (running(["/usr/sbin/nginx", "-e", "stderr", "-p", rig.folder, "-c", path], port,
                  rig.folder / "nginx.log", **ACCOUNT), contextlib.closing(pycurl.Curl()) as curl):
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.FAILONERROR, True)
        yield f"http://127.0.0.1:{port}", curl


def transfer(curl: Any, url: str) -> Any:
    reply = io.BytesIO()
    curl.setopt(pycurl.URL, url)
    curl.setopt(pycurl.WRITEDATA, reply)
    curl.perform()
    return json.loads(reply.getvalue())


def as_arguments(order: int) -> str:
    return json.dumps({"order": order})


@contextlib.contextmanager
def http(rig: Rig) -> Iterator[Native]:
    with nginx(rig) as (url, curl):
        yield Native({"adapter": "http", "base_url": url},
                     lambda order: transfer(curl, f"{url}/orders/{order}"),
                     "SELECT * FROM ground.fetch(%s, '/orders/{order}')", as_arguments)


@contextlib.contextmanager
def mcp(rig: Rig) -> Iterator[Native]:
    numbers = itertools.count(1)
    meta = {"io.modelcontextprotocol/protocolVersion": MCP_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {}}

    def call(order: int) -> object:
        curl.setopt(pycurl.POSTFIELDS, json.dumps({
            "jsonrpc": "2.0", "id": next(numbers), "method": "tools/call",
            "params": {"name": "get_order", "arguments": {"order": order}, "_meta": meta}}))
        return transfer(curl, f"{url}/mcp")["result"]["structuredContent"]

    with nginx(rig) as (url, curl):
        curl.setopt(pycurl.HTTPHEADER, [
            "Content-Type: application/json", "Accept: application/json, text/event-stream",
            f"MCP-Protocol-Version: {MCP_VERSION}", "Mcp-Method: tools/call",
            "Mcp-Name: get_order"])
        yield Native({"adapter": "mcp", "endpoint": f"{url}/mcp", "tool": "get_order",
                      "arguments": {"order": "{order}"}},
                     call, "SELECT * FROM ground.fetch(%s)", as_arguments)
