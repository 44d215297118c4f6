"""SIGHUP: what changes, what stays, and what becomes of open connections."""

import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.endpoint import raises
from support.proxy import PASSWORD, executable, groundwire
from support.sqlite import sqlite_source
from support.system import PATIENCE, free_port, wait_until
from support.wire import Wire, bind, execute, message, parse, query, startup, SYNC

BROUGHT = json.dumps({"source": "other", "query": "SELECT %(value)s AS a",
                      "match": [{"column": "a", "value": "x"}]})


def reload(proxy, write=True):
    """Returns whether the files were applied."""
    def outcomes():
        return [line for line in proxy.log().splitlines()
                if "configuration reloaded" in line or "configuration not reloaded" in line]

    before = len(outcomes())
    if write:
        proxy.write_configuration()
    proxy.process.send_signal(signal.SIGHUP)
    return "not reloaded" not in wait_until(lambda: outcomes()[before:], "it has reloaded")[0]


def value(conn, sql):
    return conn.execute(sql).fetchone()[0]


def verdict(conn, amount):
    return value(conn, f"""SELECT * FROM ground.check('refund', '{{"amount": {amount}}}')""")


def limit(amount):
    return {"refund": {"policy": [f"amount <= {amount}"]}}


@pytest.fixture
def proxy(start_proxy, sqlite_path):
    return start_proxy({"lite": sqlite_source(sqlite_path), "other": sqlite_source(sqlite_path)},
                       rules=limit(200), users={"agent": {}, "bystander": {"sources": None}})


def test_rules_users_and_sources_apply_together(proxy, postgres):
    with proxy.connect() as first, proxy.connect() as second:
        assert verdict(first, 150) == "allow"
        proxy.rules = limit(100)
        proxy.sources["pg"] = postgres.source()
        proxy.users |= {"new": {"sources": "pg"}, "agent": {"max_rows": 1}}
        assert reload(proxy)
        for conn in (first, second):
            assert verdict(conn, 150) == "hold"
            with raises("54000"):
                conn.execute("SELECT 1 UNION SELECT 2")
    assert proxy.endpoint("pg", "new").query("SELECT current_database()") == [("billing",)]


def test_a_bad_file_changes_nothing_and_says_why(proxy):
    with proxy.connect() as conn:
        proxy.rules = limit(100)
        proxy.users = {"new": {}}
        proxy.sources["lite"]["pool_sise"] = 1
        assert not reload(proxy)
        assert 'grounding.yaml:6: unknown key "pool_sise"' in proxy.log()
        proxy.ini.unlink()
        assert not reload(proxy, write=False)
        assert "groundwire.ini: could not open the file" in proxy.log()
        assert verdict(conn, 150) == "allow"
    assert proxy.endpoint().refusal()["C"] == "28P01"


def test_keys_that_need_a_restart_say_so(proxy):
    proxy.settings = {"listen": f"127.0.0.1:{free_port()}", "workers": 3,
                      "http_listen": f"127.0.0.1:{free_port()}"}
    assert not reload(proxy)
    for key in proxy.settings:
        assert f'"{key}" cannot be changed without a restart' in proxy.log()


def test_only_a_source_that_changed_loses_its_connections(start_proxy, database, tmp_path):
    authority = tmp_path / "ca.crt"
    authority.write_bytes(database.server.certificate.read_bytes())
    proxy = start_proxy({"pg": database.source(pool_size=1, sslrootcert=authority)})
    with proxy.connect() as conn:
        def backend():
            pid = value(conn, "SELECT pg_backend_pid()")
            wait_until(lambda: len(database.backends()) == 1, "no other connection is left")
            return pid

        first = backend()
        proxy.rules = limit(1)
        assert reload(proxy) and backend() == first
        proxy.sources["pg"]["statement_timeout_ms"] = 4321
        assert reload(proxy) and (second := backend()) != first
        assert value(conn, "SHOW statement_timeout") == "4321ms"
        authority.write_bytes(authority.read_bytes() + b"\n")
        assert reload(proxy) and backend() != second


def test_a_newly_denied_function_is_refused_on_an_open_connection(start_proxy, postgres):
    proxy = start_proxy({"pg": postgres.source()})
    with proxy.wire() as wire:
        assert wire.exchange(parse("SELECT md5('a')", "s"), bind([], "s"), execute(), SYNC).rows
        proxy.sources["pg"]["deny_functions"] = ["md5"]
        assert reload(proxy)
        assert wire.exchange(bind([], "s"), execute(), SYNC).sqlstate == "25006"


def test_an_open_transaction_keeps_its_snapshot_or_fails(start_proxy, database):
    proxy = start_proxy({"pg": database.source()})
    with proxy.connect() as conn:
        conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        count = value(conn, "SELECT count(*) FROM orders")
        database.admin.query("DELETE FROM orders")
        assert reload(proxy)
        assert value(conn, "SELECT count(*) FROM orders") == count > 0
        proxy.sources["pg"]["pool_size"] = 3
        assert reload(proxy)
        with raises("08006"):
            conn.execute("SELECT count(*) FROM orders")
        conn.execute("ROLLBACK")
        assert value(conn, "SELECT count(*) FROM orders") == 0


def agent(**keys):
    return lambda proxy, _: proxy.users["agent"].update(keys)


@pytest.mark.parametrize("change, cause", [
    (lambda proxy, _: proxy.users.pop("agent"), 'user "agent" was removed'),
    (agent(password="another"), "has new credentials"),
    (agent(auth="password"), "has new credentials"),
    (agent(match="a=1"), "another pinned match or context"),
    (agent(**{"ctx.customer": "c1"}), "another pinned match or context"),
    (agent(require_match=True), "must now connect with a ground.match"),
    (agent(sql=False), "may no longer send SQL"),
    (agent(sources="other"), 'source "lite" is no longer open'),
    (agent(sources="lite"), 'source "other" is no longer open'),
    (lambda proxy, _: proxy.sources.pop("lite"), 'source "lite" is no longer open'),
    (lambda proxy, pg: proxy.sources.update(other=pg.source()), '"other" has another adapter'),
    (lambda proxy, _: proxy.rules.update(mine=limit(1)["refund"]), "is now a configured one"),
])
def test_a_connection_that_cannot_follow_is_ended(proxy, postgres, change, cause):
    with proxy.wire(startup={"ground.rule.mine": BROUGHT}) as wire, \
            proxy.connect("groundwire", "bystander") as bystander:
        wire.simple("BEGIN")
        change(proxy, postgres)
        assert reload(proxy)
        replies = wire.read_until("")
        assert (replies.types, replies.sqlstate) == ("E", "57P01")
        assert cause in replies.error["M"]
        assert verdict(bystander, 1) == "allow"


@pytest.mark.parametrize("sent", [
    query("SELECT pg_sleep(0.7)") + query("SELECT 2"),
    query("SELECT pg_sleep(0.7); SELECT 2"),
    parse("SELECT pg_sleep(0.7)") + bind() + execute() + parse("SELECT 2") + bind() + execute(),
], ids=["queries", "script", "pipeline"])
def test_a_statement_in_flight_finishes_and_is_the_last(start_proxy, database, sent):
    proxy = start_proxy({"pg": database.source()})
    with proxy.wire() as wire:
        wire.send(sent)
        wait_until(database.sleepers, "the statement runs")
        proxy.sources, proxy.users = {}, {"other": {}}
        assert reload(proxy)
        replies = wire.read_until("")
        assert (replies.rows, replies.tags, replies.sqlstate) == ([(b"",)], ["SELECT 1"], "57P01")
    wait_until(lambda: not database.backends(), "the Source's connections are closed")


def test_logins_under_way_meet_the_new_rules(proxy):
    proxy.users["agent"] = {"auth": "password"}
    assert reload(proxy)
    with Wire("127.0.0.1", proxy.port) as early, Wire("127.0.0.1", proxy.port) as asked:
        for wire in (early, asked):
            wire.start_tls(proxy.endpoint().tls_context())
        assert asked.exchange(startup(proxy.endpoint().identity), until="RE").types == "R"
        proxy.users = {"new": {}}
        assert reload(proxy)
        assert asked.exchange(message("p", PASSWORD.encode() + b"\0")).sqlstate == "57P01"
        assert early.login(proxy.endpoint().identity, PASSWORD).status == "I"


def test_salts_do_not_show_who_exists(proxy):
    def salts():
        found = []
        for user in ("agent", "bystander", "new", "nobody"):
            with Wire("127.0.0.1", proxy.port) as wire:
                challenge = wire.login([("user", user)], "wrong").of("R")[1].body
                found.append(challenge.split(b",", 1)[1])
        return found

    before = salts()
    proxy.users = {"agent": {"password": "another"}, "new": {}}
    assert reload(proxy)
    assert salts() == before and len(set(before)) == 4


def test_a_new_certificate_serves_new_connections(proxy, tmp_path):
    assert groundwire("cert", cwd=tmp_path).returncode == 0
    old = proxy.endpoint()
    with old.connect() as conn:
        proxy.settings = {"tls_cert": tmp_path / "server.crt"}
        assert not reload(proxy) and old.query("SELECT 1") == [(1,)]
        proxy.settings, proxy.certificates = {}, tmp_path
        assert reload(proxy) and proxy.endpoint().query("SELECT 1") == [(1,)]
        assert value(conn, "SELECT 1") == 1
    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        old.connect()


def test_the_console_file_is_loaded_once_it_exists(proxy):
    proxy.rules, proxy.settings = {}, {"console_file": "console.yaml"}
    assert reload(proxy)
    (proxy.folder / "console.yaml").write_text(json.dumps({"rules": limit(5)}))
    assert reload(proxy)
    with proxy.connect() as conn:
        assert (verdict(conn, 5), verdict(conn, 6)) == ("allow", "hold")


def test_a_server_with_no_files_keeps_its_password(sqlite_path):
    with subprocess.Popen([executable(), "serve", sqlite_path, "--listen", "127.0.0.1:0"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            with psycopg.connect(url) as conn:
                server.send_signal(signal.SIGHUP)
                assert "not" not in next(line for line in server.stderr if "reloaded" in line)
                with psycopg.connect(url) as later:
                    assert value(conn, "SELECT 1") == value(later, "SELECT 1") == 1
        finally:
            server.terminate()
        assert server.wait(PATIENCE) == 0


def test_reload_statements_may_overlap_each_other_and_the_end(start_proxy):
    proxy = start_proxy(users={"agent": {"admin": True}})
    wires = [proxy.wire() for _ in range(4)]
    for wire in wires:
        wire.send(query("RELOAD") * 5)
    for wire in wires:
        assert [wire.read_until().tags for _ in range(5)] == [["RELOAD"]] * 5
        wire.send(query("RELOAD") * 50)
    wires[0].socket.close()
    proxy.stop()
    for wire in wires[1:]:
        with wire:
            assert wire.read_until("")[-1].fields["C"] == "57P01"


def test_reloads_under_load_fail_no_statement(start_proxy, postgres, sqlite_path):
    check = {"source": "lite", "query": "SELECT %(value)s AS a",
             "match": [{"column": "a", "op": "is_set"}]}
    proxy = start_proxy({"pg": postgres.source(), "lite": sqlite_source(sqlite_path)},
                        rules={"refund": {"args": {"amount": {"ground": check}}}})
    told = threading.Event()

    def client(source):
        rounds = 0
        while not (rounds and told.is_set()):
            with proxy.connect(source, autocommit=False) as conn:
                for number in range(20):
                    assert conn.execute("SELECT %s + 1", [number]).fetchone() == (number + 1,)
                    assert verdict(conn, number) == "allow"
                    conn.commit()
            rounds += 1

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(client, source) for source in ("pg", "pg", "lite")]
        try:
            for turn in range(24):
                proxy.sources["pg" if turn % 3 else "lite"]["pool_size"] = 2 + turn % 2
                assert reload(proxy)
            for _ in range(20):
                proxy.process.send_signal(signal.SIGHUP)
        finally:
            told.set()
    for each in clients:
        each.result()
