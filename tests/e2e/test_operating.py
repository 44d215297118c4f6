"""What an operator sees: health, admin statements, the HTTP listener and the audit log."""

import contextlib
import datetime
import http.client
import json
import os
import signal
import socket
import ssl

import asyncpg
import psycopg
import pytest

from mock_http import MockHttp, Reply, in_turn
from support.drivers import synchronous
from support.endpoint import raises
from support.proxy import PASSWORD, Proxy, groundwire
from support.rules import C1, check, refund, rule
from support.sqlite import sqlite_source
from support.system import PATIENCE, free_port, run, wait_until
from support.wire import SYNC, describe, parse, query

USERS = {"agent": {}, "boss": {"admin": True, "sources": None}}
VIEWS = ["SOURCES", "POOLS", "CLIENTS", "STATS"]
SMALL = {"policy": ["amount <= 10"]}
BROUGHT = json.dumps(SMALL)


@pytest.fixture
def start(start_proxy):
    def start(sources=None, host="127.0.0.1", rules=None, tls=False, **settings):
        port = free_port()
        proxy = start_proxy(sources, tls=tls, rules=rules, users=dict(USERS), settings={
            "http_listen": f"{host}:{port}", "audit_log": "audit.jsonl", **settings})
        proxy.http_port = port
        wait_until(lambda: "serving http" in proxy.log(), "it serves HTTP")
        return proxy

    return start


def show(proxy, view):
    with proxy.connect("groundwire", "boss") as conn:
        return conn.cursor(row_factory=psycopg.rows.dict_row).execute(f"SHOW {view}").fetchall()


def health(proxy):
    return {row["name"]: (row["health"], row["error_type"]) for row in show(proxy, "SOURCES")}


def fetch(proxy, path, method="GET", context=None, **request):
    kind = http.client.HTTPSConnection if context else http.client.HTTPConnection
    tls = {"context": context} if context else {}
    with contextlib.closing(kind("127.0.0.1", proxy.http_port, timeout=PATIENCE, **tls)) as conn:
        conn.request(method, path, **request)
        reply = conn.getresponse()
        return reply.status, reply.read().decode()


def metrics(proxy):
    lines = fetch(proxy, "/metrics")[1].splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("groundwire_"): float(value) for name, value in pairs}


def audit(proxy, name="audit.jsonl"):
    *lines, _ = (proxy.folder / name).read_bytes().split(b"\n")
    return [json.loads(line.decode()) for line in lines]


def having(entries, **fields):
    return [entry for entry in entries if fields.items() <= entry.items()]


def test_health_changes_only_with_use(start, postgres, sqlite_path):
    proxy = start({
        "up": postgres.source(), "lite": sqlite_source(sqlite_path),
        "down": postgres.source(port=free_port()), "locked": postgres.source(password="wrong"),
        "mighty": postgres.source(user="postgres"),
    }, rules={"refund": refund("lite"), 'a "b", c': refund("lite"), "small": SMALL})
    assert set(health(proxy).values()) == {("unknown", None)}
    assert show(proxy, "SOURCES")[1] == {
        "name": "lite", "adapter": "sqlite", "health": "unknown", "last_check": None,
        "error_type": None, "users": ["agent"], "rules": ["refund", 'a "b", c']}

    before = datetime.datetime.now(datetime.timezone.utc)
    proxy.endpoint("up").query("SELECT count(*) FROM orders")
    for name in ("down", "locked", "mighty"):
        with pytest.raises(psycopg.Error):
            proxy.endpoint(name).query("SELECT count(*) FROM orders")
    assert health(proxy) == {
        "up": ("healthy", None), "lite": ("unknown", None), "down": ("failing", "connection"),
        "locked": ("failing", "authentication"), "mighty": ("failing", "configuration")}
    first = show(proxy, "SOURCES")
    assert before <= first[0]["last_check"] <= datetime.datetime.now(datetime.timezone.utc)
    assert show(proxy, "SOURCES") == first


def test_a_client_cannot_be_blamed_on_its_source(start, database):
    proxy = start({"pg": database.source(), "slow": database.source(statement_timeout_ms=300)})
    with proxy.wire() as wire:
        wire.send(query("SELECT pg_sleep(4)"))
        wait_until(database.sleepers, "the statement runs")
        wire.cancel()
        assert wire.read_until().sqlstate == "57014"
        assert health(proxy)["pg"] == ("healthy", None)
        for sql in ("SELECT nothing FROM orders", "SELECT 1 / 0", "DELETE FROM orders",
                    "SET statement_timeout = 20; SELECT pg_sleep(4)"):
            assert wire.simple(sql).error
            assert health(proxy)["pg"] == ("healthy", None), sql

    with proxy.connect("slow") as conn:
        with raises("57014"):
            conn.execute("SELECT pg_sleep(4)")
        assert health(proxy)["slow"] == ("failing", "timeout")
        conn.execute("SELECT count(*) FROM orders")
    assert health(proxy)["slow"] == ("healthy", None)


def test_health_of_an_http_source(start):
    expected = {503: ("failing", "connection"), 404: ("healthy", None), 400: ("healthy", None),
                401: ("failing", "authentication"), 200: ("healthy", None)}
    replies = [Reply({"id": 1}, status) for status in expected]
    with MockHttp({"/thing": in_turn(*replies)}) as server:
        proxy = start({"api": server.source()})
        with proxy.connect() as conn:
            assert health(proxy)["api"] == ("unknown", None)
            for status, outcome in expected.items():
                with contextlib.suppress(psycopg.Error):
                    conn.execute("SELECT * FROM ground.fetch('{}', '/thing')")
                assert health(proxy)["api"] == outcome, status


def test_a_source_lists_each_user_and_rule_once_as_of_the_last_reload(start, sqlite_path):
    def dependants():
        return [(row["users"], row["rules"]) for row in show(proxy, "SOURCES")]

    def checking(*sources):
        return rule(*({"source": source, "query": "SELECT %(value)s"} for source in sources))

    proxy = start({name: sqlite_source(sqlite_path) for name in "abc"},
                  rules={"z": checking("a", "b", "a"), "small": SMALL, "y": checking("a")})
    assert dependants() == [(["agent"], ["z", "y"]), (["agent"], ["z"]), (["agent"], [])]
    proxy.rules = {"x": checking("b")}
    proxy.users |= {"agent": {"sources": "b, a, b"}, "aide": {"sources": "b"}}
    proxy.reload("boss")
    assert dependants() == [(["agent"], []), (["agent", "aide"], ["x"]), ([], [])]


def test_health_and_counts_survive_a_reload(start, sqlite_path):
    proxy = start({name: sqlite_source(sqlite_path) for name in ("kept", "changed")},
                  rules={"small": SMALL})
    for name in proxy.sources:
        with proxy.connect(name) as conn:
            conn.execute("SELECT count(*) FROM orders")
            check(conn, "small", {"amount": 1})
    proxy.sources["changed"]["pool_size"] = 3
    proxy.sources["new"] = sqlite_source(sqlite_path)
    proxy.rules["newer"] = refund("new")
    proxy.reload("boss")
    assert [state for state, _ in health(proxy).values()] == ["healthy", "unknown", "unknown"]
    with proxy.connect("changed") as conn:
        conn.execute("SELECT count(*) FROM orders")
        check(conn, "small", {"amount": 1})
        check(conn, "newer", {"id": "o1", "amount": 1}, C1)
    assert [row["requests"] for row in show(proxy, "STATS")] == [1, 2, 1]
    assert metrics(proxy)['rule_verdicts_total{rule="small",verdict="allow"}'] == 3

    proxy.settings["audit_log"] = "nowhere/audit.jsonl"
    del proxy.sources["new"], proxy.rules["newer"]
    with raises("F0000") as caught:
        proxy.reload("boss")
    assert "nowhere/audit.jsonl" in str(caught.value)
    assert set(health(proxy).values()) == {("healthy", None)} and "new" in health(proxy)
    proxy.stop()
    changes = sorted(having(audit(proxy), event="configuration"), key=lambda entry: entry["time"])
    assert [(entry["outcome"], entry.get("user")) for entry in changes] == [
        ("requested", "boss"), ("ok", None), ("requested", "boss"), ("error", None)]


@synchronous
async def test_admin_statements_by_either_protocol(start, sqlite_path):
    proxy = start({"lite": sqlite_source(sqlite_path), "idle": sqlite_source(sqlite_path)},
                  rules={"refund": refund("lite"), "null": refund("lite"), "a\\ b": refund("lite")})
    with proxy.connect() as agent:
        agent.execute("SELECT count(*) FROM orders")
        for statement in [f"SHOW {view}" for view in VIEWS] + ["RELOAD"]:
            with raises("42501"):
                agent.execute(statement)

    binary = await asyncpg.connect(**proxy.endpoint("groundwire", "boss").asyncpg_keywords())
    with proxy.connect("groundwire", "boss") as text:
        wait_until(lambda: len(text.execute("SHOW CLIENTS").fetchall()) == 2, "the agent has left")
        for view in VIEWS:
            rows = [tuple(row) for row in await binary.fetch(f"show {view.lower()}")]
            assert len(rows) == 2
            cut = 5 if view == "CLIENTS" else None  # the asker is the active one
            assert [row[:cut] for row in rows] == [
                row[:cut] for row in text.execute(f"SHOW {view}")]
    assert await (await binary.prepare("RELOAD")).fetch() == []
    await binary.close()

    with proxy.wire("groundwire", "boss") as wire:
        assert wire.exchange(parse("RELOAD"), describe("S"), SYNC).types == "1tnZ"
        assert wire.simple("SHOW POOLS; SHOW STATS").tags == ["SHOW", "SHOW"]
    assert metrics(proxy)['reloads_total{outcome="ok"}'] == 1


def test_pools_and_clients_of_every_worker(start, database):
    proxy = start({"pg": database.source(pool_size=1)})
    with proxy.wire(startup={"application_name": "one"}) as first, proxy.wire() as second:
        first.send(query("SELECT pg_sleep(4)"))
        wait_until(database.sleepers, "the statement runs")
        second.send(query("SELECT count(*) FROM orders"))
        wait_until(lambda: show(proxy, "POOLS") == [
            {"source": "pg", "pool_size": 1, "idle": 0, "busy": 1, "waiting": 1}], "one waits")
        assert metrics(proxy)['pool_waiting{source="pg"}'] == 1
        clients = having(show(proxy, "CLIENTS"), user="agent", source="pg", address="127.0.0.1",
                         state="active", has_match=False)
        assert sorted(client["application_name"] for client in clients) == ["", "one"]
        first.cancel()
        assert second.read_until().error is None


def test_leaving_during_an_admin_statement(start):
    proxy = start()
    for sql in ["SHOW CLIENTS", "RELOAD"] * 3:
        with proxy.wire("groundwire", "boss") as wire:
            wire.send(query(sql))
    proxy.stop()
    assert len(having(audit(proxy), event="login", outcome="ok")) == 6


def test_metrics(start, sqlite_path):
    proxy = start({"lite": sqlite_source(sqlite_path)},
                  rules={"refund": refund("lite"), 'odd "\\\né': SMALL})
    with proxy.connect(options={"ground.rule.mine": BROUGHT, "ground.match": "status=x"}) as conn:
        for order, amount in (("o1", 5), ("o1", 6), ("o1", 110), ("none", 5)):
            check(conn, "refund", {"id": order, "amount": amount}, C1)
        check(conn, "mine", {"amount": 1})
        conn.execute("SELECT 'x' AS status FROM orders")
        for sqlstate, sql in (("25006", "DELETE FROM orders"), ("42703", "SELECT no FROM orders"),
                              ("GW001", "SELECT status FROM orders"), ("42501", "SHOW STATS")):
            with raises(sqlstate):
                conn.execute(sql)
        found = metrics(proxy)
    page = fetch(proxy, "/metrics")[1]
    run("promtool", "check", "metrics", input=page)
    assert "mine" not in page
    assert {name: value for name, value in found.items() if value and "_seconds" not in name
            and not name.startswith(("pool_connections", "statements", "source_connects"))} == {
        "clients": 1, "max_clients": 10000, 'logins_total{outcome="ok"}': 1,
        'refusals_total{reason="read_only"}': 1, 'refusals_total{reason="permission"}': 1,
        'match_verdicts_total{verdict="allow"}': 1, 'match_verdicts_total{verdict="block"}': 1,
        'rule_verdicts_total{rule="",verdict="allow"}': 1,
        'rule_verdicts_total{rule="refund",verdict="allow"}': 2,
        'rule_verdicts_total{rule="refund",verdict="hold"}': 1,
        'rule_verdicts_total{rule="refund",verdict="block"}': 1,
        'source_health{source="lite",health="healthy"}': 1, 'pool_size{source="lite"}': 10,
        'source_errors_total{source="lite",type="statement"}': 1}
    for name in ("source_duration_seconds", "pool_wait_seconds"):
        buckets = [value for key, value in found.items() if key.startswith(f"{name}_bucket")]
        assert buckets == sorted(buckets)
        assert buckets[-1] == found[f'{name}_count{{source="lite"}}'] >= 6


def test_healthz_fails_while_draining(start, database):
    proxy = start({"pg": database.source(statement_timeout_ms=60000)})
    assert fetch(proxy, "/healthz?probe") == (200, "ok\n")
    with proxy.wire() as wire:
        wire.send(query("SELECT pg_sleep(30)"))
        wait_until(database.sleepers, "the statement runs")
        proxy.process.send_signal(signal.SIGTERM)
        wait_until(lambda: fetch(proxy, "/healthz") == (503, "draining\n"), "it says so")
        assert metrics(proxy)["clients"] == 1
        proxy.stop()


def test_http_limits(start):
    proxy = start()
    assert fetch(proxy, "/metrics", "HEAD") == (200, "")
    assert fetch(proxy, "/metrics", "POST")[0] == 405
    assert fetch(proxy, "/healthz", headers={"Long": "x" * 17000})[0] in (400, 413)
    assert fetch(proxy, "/healthz", "POST", headers={"Content-Length": 2 << 20})[0] == 413
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", proxy.http_port), 5))
                  for _ in range(128)]
        assert fetch(proxy, "/healthz")[0] == 200
        assert silent[0].recv(1) == b""
        silent[1].sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert silent[1].recv(12) == b"HTTP/1.0 200"
        proxy.stop()


def test_bytes_after_a_request_are_ignored(start):
    proxy = start()
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", proxy.http_port), PATIENCE) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(ConnectionError):
                for _ in range(50):
                    client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
    assert metrics(proxy)["clients"] == 0


def test_http_off_loopback(start, certificates, tmp_path):
    bare = start(host="0.0.0.0")
    assert [fetch(bare, path)[0] for path in ("/healthz", "/metrics", "/")] == [200, 200, 404]

    proxy = start(host="0.0.0.0", tls=True)
    context = ssl.create_default_context(cafile=certificates / "ca.crt")
    context.set_alpn_protocols(["h2", "http/1.1"])
    assert [fetch(proxy, path, context=context)[0] for path in ("/metrics", "/")] == [200, 200]
    with pytest.raises((OSError, http.client.HTTPException)):
        fetch(proxy, "/healthz")

    assert groundwire("cert", cwd=tmp_path).returncode == 0
    proxy.settings |= {"tls_cert": tmp_path / "server.crt", "tls_key": tmp_path / "server.key"}
    proxy.reload("boss")
    renewed = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    assert fetch(proxy, "/healthz", context=renewed)[0] == 200


@pytest.mark.parametrize("key, value, complaint", [
    ("http_listen", "127.0.0.1", "needs a host and a port"),
    ("audit_log", "nowhere/audit.jsonl", "could not open audit log"),
])
def test_bad_settings_stop_the_start(tmp_path, key, value, complaint):
    done = groundwire("serve", "-c", Proxy(tmp_path, None, settings={key: value}).ini)
    assert done.returncode == 2 and complaint in done.stderr


@pytest.mark.parametrize("everything", [False, True])
def test_audit_log(start, postgres, everything):
    proxy = start({"pg": postgres.source()}, audit_statements=everything,
                  rules={"refund": refund("pg"), "trial": refund("pg", mode="monitor")})
    with pytest.raises(psycopg.OperationalError):
        proxy.connect(password="hush-password")
    with proxy.connect(options={"ground.ctx.customer_id": "hush-context"}) as conn:
        conn.execute("SELECT name FROM customers WHERE name = %s", ["hush-parameter"])
        with raises("22P02"):
            conn.execute("SELECT name::int FROM customers -- hush-comment")
        with raises("25006"):
            conn.execute("UPDATE orders SET status = 'hush-literal',\n \"é\" = 987654321")
        check(conn, "trial", {"id": "hush-argument", "amount": 1})
        with raises("GW001"):
            conn.execute("""SELECT * FROM ground.require('refund',
                            '{"id": "o1", "amount": 1, "note": "hush"}')""")
    with proxy.connect(options={"ground.match": "name=hush-match"}) as conn, raises("GW001"):
        conn.execute("SELECT name FROM customers")
    page = fetch(proxy, "/metrics")[1]
    proxy.stop()

    entries = audit(proxy)
    for secret in ("hush", "Ada", "987654321", PASSWORD, postgres.password):
        assert secret not in json.dumps(entries) + page + proxy.log()
    assert [entry["seq"] for entry in entries] == list(range(1, len(entries) + 1))
    assert having(entries, user="agent", address="127.0.0.1", source="pg") == entries
    age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.fromisoformat(
        entries[0]["time"])
    assert 0 < age.total_seconds() < 10 * PATIENCE
    assert all(entry["duration_ms"] >= 0 for entry in entries if entry["event"] != "login")
    for expected in (
        {"event": "login", "outcome": "refused", "sqlstate": "28P01"},
        {"event": "refusal", "outcome": "refused", "sqlstate": "25006",
         "statement": 'UPDATE orders SET status = ?, "é" = ?'},
        {"event": "verdict", "outcome": "block", "rule": "trial", "mode": "monitor"},
        {"event": "verdict", "outcome": "block", "rule": "refund"},
        {"event": "verdict", "outcome": "block", "statement": "SELECT name FROM customers"},
    ):
        assert len(having(entries, **expected)) == 1, (expected, entries)
    assert "customer_id" in having(entries, rule="refund")[0]["reason"]
    assert [(entry["outcome"], entry.get("sqlstate"))
            for entry in having(entries, event="statement")] == everything * [
        ("ok", None), ("error", "22P02"), ("ok", None), ("error", "GW001")]
    assert len(entries) == 7 + 4 * everything


def test_any_text_makes_one_valid_line(start, postgres):
    proxy = start({"pg": postgres.source()})
    with proxy.wire(startup={"client_encoding": "LATIN1"}) as wire:
        assert wire.simple(b'DELETE FROM "caf\xe9\n\x1b\\"').sqlstate == "25006"
        assert wire.simple("DELETE FROM t WHERE a = 'hush' OR " + "b OR " * 5000 + "c").error
    proxy.stop()
    odd, long = having(audit(proxy), event="refusal")
    assert odd["statement"] == 'DELETE FROM "caf\ufffd\n\x1b\\"'
    assert (long["statement"], long["truncated"]) == ("DELETE FROM t WHERE a = ?", True)


def test_the_longest_statement_that_is_audited_whole(start):
    proxy = start()
    with proxy.wire() as wire:
        for size in (16384, 16385):
            assert wire.simple("DELETE FROM t WHERE a = 1 OR".ljust(size - 1) + "b").error
    proxy.stop()
    whole, cut = having(audit(proxy), event="refusal")
    assert whole["statement"].endswith("b") and "truncated" not in whole
    assert (cut["statement"], cut["truncated"]) == ("DELETE FROM t WHERE a = ?", True)


def test_audit_log_is_reopened_even_by_a_failed_reload(start):
    proxy = start()
    show(proxy, "POOLS")
    wait_until(lambda: audit(proxy), "the login is written")
    (proxy.folder / "audit.jsonl").rename(proxy.folder / "old.jsonl")
    proxy.ini.write_text("[proxy]\nnonsense = 1\n")
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "not reloaded" in proxy.log(), "the reload fails")
    proxy.stop()
    assert [entry["event"] for entry in audit(proxy, "old.jsonl")] == ["login"]
    assert [(entry["event"], entry["outcome"]) for entry in audit(proxy)] == [
        ("configuration", "error")]


def test_a_stalled_audit_log_stops_nothing_and_counts_what_it_drops(start, postgres, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        proxy = start({"pg": postgres.source()}, audit_log=tmp_path / "pipe")
        with proxy.wire() as wire:
            for _ in range(400):
                assert wire.simple("DELETE FROM t WHERE " + "abcdefgh OR " * 600 + "z").error
        dropped = metrics(proxy)["audit_dropped_total"]
        proxy.process.send_signal(signal.SIGTERM)
        os.set_blocking(pipe.fileno(), True)
        entries = [json.loads(line) for line in pipe]
    proxy.process.wait(PATIENCE)
    assert sum(entry["lines"] for entry in having(entries, event="dropped")) == dropped > 0
    assert len(having(entries, event="refusal")) + dropped == 400


def test_a_full_disk_is_reported_once_there_is_room(start):
    proxy = start(audit_log="/dev/full")
    proxy.connect().close()
    wait_until(lambda: metrics(proxy)["audit_dropped_total"] == 1, "the line is dropped")
    assert "could not write the audit log" in proxy.log()
    proxy.settings["audit_log"] = "audit.jsonl"
    proxy.reload("boss")
    proxy.stop()
    entries = audit(proxy)
    lost = sum(entry["lines"] for entry in having(entries, event="dropped"))
    assert lost + len(having(entries, event="login")) == 2 and lost > 0


def test_audit_goes_to_stderr_unless_it_is_off(start):
    proxy = start(audit_log=None)
    proxy.connect().close()
    wait_until(lambda: '"event":"login"' in proxy.log(), "the login is written")
    silent = start(audit_log="off")
    silent.connect().close()
    silent.stop()
    assert '"event"' not in silent.log() and not (silent.folder / "off").exists()
    demo = groundwire("demo", "--once")
    assert demo.returncode == 0 and '"event"' not in demo.stdout + demo.stderr


def test_an_excused_allow_is_audited_with_its_reason(start, postgres):
    lenient = {"source": "down", "query": "SELECT %(value)s", "on_error": "allow"}
    proxy = start({"down": postgres.source(port=free_port())},
                  rules={"lenient": {"args": {"id": {"ground": lenient}}}})
    proxy.endpoint("groundwire").query("""SELECT * FROM ground.check('lenient', '{"id": 1}')""")
    [entry] = wait_until(lambda: having(audit(proxy), rule="lenient"), "it is audited")
    assert entry["outcome"] == "allow" and "SQLSTATE 08" in entry["reason"]
