"""The console's API, and what guards it."""

import contextlib
import json
import os
import re
import socket

import psycopg
import pytest
import yaml
from support.console import Console, faults
from support.proxy import PASSWORD
from support.sqlite import change_sqlite, sqlite_source
from support.system import PATIENCE, free_port

SECRET = "s3cret-from-the-environment"
QUERY = "SELECT status FROM parcels WHERE id = %(value)s"


def shipping_rule(source="lite", **check):
    check = {"source": source, "query": QUERY, "match": [{"column": "status", "value": "packed"}],
             **check}
    return {"policy": ["weight <= 20"], "args": {"id": {"ground": {"checks": [check]}}}}


def verdict(console, rule, **arguments):
    with console.proxy.connect() as conn:
        return conn.execute("SELECT verdict FROM ground.check(%s, %s)",
                            [rule, json.dumps(arguments)]).fetchone()[0]


@pytest.fixture
def start_console(start_proxy, tmp_path):
    path = tmp_path / "parcels.db"
    change_sqlite(path, "CREATE TABLE parcels (id TEXT, status TEXT);"
                        "INSERT INTO parcels VALUES ('p1', 'packed'), ('p2', 'lost')")

    def start(sources=None, **keywords):
        console = Console(start_proxy, {"lite": sqlite_source(path), **(sources or {})},
                          rules={"fixed": shipping_rule()}, env={"SECRET": SECRET}, **keywords)
        assert console.log_in().status == 200
        return console

    return start


@pytest.fixture
def console(start_console):
    return start_console()


def test_the_page_loads_nothing_from_outside(console):
    page = console.call("/", headers={"Cookie": None})
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    names = re.findall(r'(?:src|href)="([^#"]+)"', page.text)
    assert "main.js" in names
    assert {console.call(f"/{name}").status for name in names} == {200}
    assert console.call("/../groundwire.ini").status == 404


def test_only_an_admins_login_opens_the_api(console):
    console.cookie = None
    for path, body in [("catalog", None), ("live", None), ("sources", {}), ("rules", {}),
                       ("test", {}), ("logout", {})]:
        assert console.call(f"/api/{path}", body).status == 401
    refusals = [console.log_in(*login) for login in
                [("admin", "wrong"), ("admin", ""), ("agent", PASSWORD), ("nobody", PASSWORD)]]
    assert {(each.status, each.text) for each in refusals} == {(401, refusals[0].text)}

    assert console.log_in().headers["Set-Cookie"].endswith("; HttpOnly; SameSite=Strict")
    assert console.call("/api/catalog", headers={"Cookie": console.cookie[:-2]}).status == 401
    assert console.ask("/api/catalog")["user"] == "admin"
    console.ask("/api/logout", {})
    assert console.call("/api/catalog").status == 401


def test_guessing_is_slowed_whether_or_not_the_user_exists(console):
    for user in ["admin", "nobody"]:
        statuses = [console.log_in(user, "guess").status for _ in range(8)]
        assert statuses[:5] == [401] * 5 and 429 in statuses[5:]


@pytest.mark.parametrize("keys", [{"admin": False}, {"admin": True, "password": "another"}])
def test_a_session_ends_with_the_right_or_the_password(console, keys):
    console.proxy.reload()
    assert console.call("/api/live").status == 200
    console.proxy.users["admin"] = keys
    console.proxy.reload()
    assert console.call("/api/live").status == 401


def test_a_login_may_be_8_kib(console):
    def status(size):
        login = json.dumps({"user": "admin", "password": PASSWORD})
        return console.call("/api/login", login.ljust(size)).status

    assert [status(8192), status(8193)] == [200, 413]


def test_other_sites_are_refused(console):
    change = {"name": "r", "body": {"policy": ["a = 1"]}}
    foreign = f"rebound.example:{console.port}"
    for headers in [{"Origin": None}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                    {"Origin": console.origin + "0"}, {"Sec-Fetch-Site": "same-site"},
                    {"Host": foreign, "Origin": f"http://{foreign}"}]:
        assert console.call("/api/rules", change, headers).status == 403, headers
    assert console.call("/api/rules", change, {"Content-Type": "text/plain"}).status == 415
    assert console.call("/api/rules").status == 405
    assert not console.file.exists()
    hosts = {foreign: 403, "127.0.0.1.example": 403, "localhost.example": 403,
             "localhost:9000": 200, "[::1]:9000": 200}
    assert {host: console.call("/", headers={"Host": host}).status for host in hosts} == hosts


def test_off_loopback_it_needs_tls(start_proxy, start_console):
    plain = Console(start_proxy, exposed=True).log_in()
    assert plain.status >= 400 and "tls_cert" in plain.text
    console = start_console(tls=True, exposed=True)
    assert console.log_in().headers["Set-Cookie"].endswith("; Secure")
    assert console.call("/", headers={"Host": "rebound.example"}).status == 403
    downgraded = {"Origin": f"http://127.0.0.1:{console.port}"}
    assert console.call("/api/logout", {}, downgraded).status == 403


def test_malformed_requests_are_refused(console):
    for path in ["sources", "rules", "test"]:
        for body in ["", "[1]", "{", {}, {"name": "x", "body": 7}, {"name": [], "body": {}}]:
            assert console.call(f"/api/{path}", body).status in (400, 422), (path, body)
    assert console.call("/api/login", {"user": "x" * 9000}).status == 413
    assert not console.file.exists()


def test_a_source_is_added_edited_and_removed_without_a_connection(console):
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        source = {"adapter": "postgres", "host": "127.0.0.1", "port": upstream.getsockname()[1],
                  "dbname": "billing", "password": "${env:SECRET}"}
        for body in [source, source | {"pool_size": 3}]:
            assert console.save("sources", "pg", body).status == 200
            assert yaml.safe_load(console.file.read_text()) == {"sources": {"pg": body}}
        assert "\n    password: ${env:SECRET}\n" in console.file.read_text()
        assert console.ask("/api/live")["sources"][1]["health"] == "unknown"
        upstream.setblocking(False)
        pytest.raises(BlockingIOError, upstream.accept)
    assert console.save("sources", "pg", None).status == 200
    assert not console.entry("sources", "pg")
    assert [path.name for path in console.file.parent.glob("console*")] == ["console.yaml"]


def test_a_literal_secret_is_refused(console):
    database = {"adapter": "MySQL", "host": "localhost", "database": "d"}
    for password in ["hunter2", "", 7, None, "x${env:SECRET}", "${env:SECRET}${env:SECRET}"]:
        [(place, message)] = faults(console.save("sources", "s", database | {"PassWord": password}))
        assert place == "password" and "exactly one reference" in message
    api = {"adapter": "http", "base_url": "http://localhost"}
    refused = console.save("sources", "s", api | {"headers": {"X-Key": "hunter2"}})
    assert faults(refused)[0][0] == "headers"
    pasted = console.save("sources", "s", database | {"host": "mysql://u:hunter2@localhost/d"})
    assert faults(pasted)[0][0] == "host" and "hunter2" not in pasted.text
    assert not console.file.exists()
    headers = {"Authorization": "Bearer ${env:SECRET}"}
    assert console.save("sources", "s", api | {"headers": headers}).status == 200


def test_no_secret_is_shown(start_console):
    database = {"adapter": "postgres", "host": "localhost", "dbname": "${env:SECRET}"}
    headers = {"A": "hunter2", "B": "hunter2${env:SECRET}", "C": "Bearer ${env:SECRET}"}
    console = start_console({
        "pg": database | {"password": "hunter2"},
        "tools": {"adapter": "mcp", "endpoint": "http://localhost/hunter2?key=hunter2", "tool": "t",
                  "headers": headers, "arguments": {"key": "hunter2"}}})
    assert console.entry("sources", "pg")["body"]["dbname"] == "${env:SECRET}"
    assert console.entry("sources", "tools")["body"]["headers"] == {
        "A": None, "B": None, "C": "Bearer ${env:SECRET}"}

    answers = [console.call("/api/catalog"), console.call("/api/live")]
    for key in ["sslrootcert", "port", "sslmode", "deny_functions", "adapter"]:
        answers.append(console.save("sources", "s", database | {key: "${env:SECRET}."}))
        assert answers[-1].status == 422
    (console.proxy.folder / "grounding.yaml").write_text(
        "sources: {pg: {adapter: postgres, password: half,hunter2}}")
    answers.append(console.save("sources", "s", database))
    assert faults(answers[-1])[0][0] == "grounding.yaml:1"
    assert not [each.text for each in answers if SECRET in each.text or "hunter2" in each.text]


def test_a_saved_rule_is_in_force_and_a_faulty_one_changes_nothing(console):
    assert console.save("rules", "ship", shipping_rule()).status == 200
    assert verdict(console, "ship", id="p1", weight=1) == "allow"
    before = console.file.read_text()
    assert "- {column: status, value: packed}\n" in before

    faulty = console.save("rules", "ship", shipping_rule(query="DELETE FROM parcels", retries=9))
    assert {place for place, _ in faults(faulty)} == {
        "args.id.ground.checks[1].query", "args.id.ground.checks[1].retries"}
    assert console.file.read_text() == before

    assert console.save("rules", "ship", None).status == 200
    pytest.raises(psycopg.errors.UndefinedObject, verdict, console, "ship")


def test_the_file_keeps_every_value_as_it_was_given(console):
    texts = ["007", "null", "true", "no", "1e3", "", " a", "a: b", "a #b", "<<", "x\n y\n\n", "é😀",
             "a\r\nb", "\x85", "2024-01-01", "[", "word " * 60]
    rules = {f"{text}!": {"policy": [{"column": "a", "value": text}]}
             for text in texts}
    for name, rule in rules.items():
        assert console.call("/api/rules", {"name": name, "body": rule}).status == 200, name
    assert yaml.safe_load(console.file.read_text()) == {"rules": rules}
    _, *shown = console.ask("/api/catalog")["rules"]
    assert {each["name"]: each["body"] for each in shown} == rules
    console.ask("/api/rules", '{"name": "n", "body": {"policy": {"column": "a", "value": 19.90}}}')
    assert "value: 19.90\n" in console.file.read_text()


def test_a_source_that_is_in_use_cannot_be_removed(console):
    assert console.save("sources", "copy", console.proxy.sources["lite"]).status == 200
    assert console.save("rules", "ship", shipping_rule("copy")).status == 200
    console.proxy.users["agent"] = {"sources": "copy"}
    console.proxy.reload()
    [(_, message)] = faults(console.save("sources", "copy", None))
    assert message.startswith('rule "ship" uses this Source')
    assert console.save("rules", "ship", None).status == 200
    [(_, message)] = faults(console.save("sources", "copy", None))
    assert message.startswith('user "agent" uses this Source')


def test_a_save_undoes_nobodys_work(console):
    rule = {"policy": ["a = 1"]}
    assert console.save("rules", "r", rule).status == 200
    stale = {"name": "r", "body": rule, "revision": console.entry("rules", "r")["revision"]}
    assert console.save("rules", "r", {"policy": ["a = 2"]}).status == 200
    assert console.call("/api/rules", stale).status == 409
    assert console.call("/api/rules", {"name": "r", "body": rule}).status == 409

    console.file.write_text("rules: {by_hand: {policy: [b = 1]}}")
    assert "reload" in faults(console.save("rules", "other", rule))[0][1]
    console.proxy.reload()
    assert console.save("rules", "other", rule).status == 200
    assert list(yaml.safe_load(console.file.read_text())["rules"]) == ["by_hand", "other"]


def test_a_save_is_undone_if_its_reload_fails(console):
    assert console.save("rules", "r", {"policy": ["a = 1"]}).status == 200
    before = console.file.read_text()
    os.mkfifo(console.proxy.folder / "unread")  # only opening it shows that nothing reads it
    console.proxy.settings["audit_log"] = "unread"
    console.proxy.write_configuration()
    assert console.save("rules", "r", {"policy": ["a = 2"]}).status == 422
    assert console.file.read_text() == before
    assert console.entry("rules", "r")["body"] == {"policy": ["a = 1"]}


def test_an_exit_waits_for_a_test_action_whose_client_has_gone(start_console):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        console = start_console({"slow": {"adapter": "http", "base_url": url, "timeout": 0.5}})
        rule = {"args": {"id": {"ground": {"source": "slow", "path": "/{value}"}}}}
        action = {"body": rule, "arguments": '{"id": 1}', "context": "{}"}
        with contextlib.closing(console.send("/api/test", action)):
            silent.settimeout(PATIENCE)
            asked, _ = silent.accept()
        with asked:
            console.proxy.stop()
    assert "test action" in console.proxy.log()


def test_other_files_are_read_only_and_so_is_all_without_a_file(console, start_console):
    assert console.entry("sources", "lite")["editable"] is False
    assert console.save("sources", "lite", None).status == 403
    assert console.save("rules", "fixed", shipping_rule()).status == 403
    viewer = start_console(settings={"console_file": None})
    assert "console_file" in faults(viewer.save("rules", "r", shipping_rule()))[0][1]
    assert not console.file.exists() and not viewer.file.exists()


def test_a_test_action_agrees_with_a_client_and_shows_each_check(start_console):
    down = {"adapter": "http", "base_url": f"http://127.0.0.1:{free_port()}"}
    console = start_console({"down": down})

    def attempt(rule, **arguments):
        found = console.ask("/api/test", {"body": rule, "context": "{}",
                                          "arguments": json.dumps(arguments)})
        return found["verdict"], found["policy"]["outcome"], *(
            check["outcome"] for check in found["checks"])

    for arguments, expected in [({"id": "p1", "weight": 1}, ("allow", "pass", "pass")),
                                ({"id": "p1", "weight": 21}, ("hold", "fail", "pass")),
                                ({"id": "p2", "weight": 1}, ("block", "pass", "fail")),
                                ({"id": "p1"}, ("block", "fail", "skipped"))]:
        assert attempt(shipping_rule(), **arguments) == expected
        assert verdict(console, "fixed", **arguments) == expected[0]
    unsaved = shipping_rule()
    unsaved["args"]["id"]["ground"]["checks"].append(
        {"source": "down", "path": "/{value}", "on_error": "hold"})
    assert attempt(unsaved, id="p1", weight=1) == ("hold", "pass", "pass", "error")

    live = console.ask("/api/live")
    assert live["rules"] == [{"name": "fixed", "monitor": False, "allow": 1, "hold": 1, "block": 2}]
    assert [source["health"] for source in live["sources"]] == ["healthy", "failing"]
    assert live["sources"][0]["p95_us"] >= live["sources"][0]["p50_us"] > 0
