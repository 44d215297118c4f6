"""The executable's commands, run as a user would."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
from urllib.request import Request, urlopen

import psycopg
import pytest
import sqlalchemy

from support.endpoint import raises
from support.proxy import Proxy, executable, groundwire
from support.rules import rule
from support.sqlite import sqlite_source
from support.system import PATIENCE, ROOT, free_port, run, wait_until


@contextlib.contextmanager
def running(folder, *arguments, until, env=None):
    """Yields the command's stdout once it holds `until`; then requires a clean end on SIGTERM."""
    out, err = folder / "stdout", folder / "stderr"
    with out.open("w") as stdout, err.open("w") as stderr:
        process = subprocess.Popen([executable(), *arguments], cwd=folder, stdout=stdout,
                                   stderr=stderr, env={**os.environ, **(env or {})})
    try:
        wait_until(lambda: until in out.read_text() or process.poll() is not None, "it is ready")
        assert process.poll() is None, out.read_text() + err.read_text()
        yield out.read_text()
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0, err.read_text()
    finally:
        process.kill()
        process.wait()


def test_version():
    assert re.fullmatch(r"groundwire \d+\.\d+\.\d+\n", groundwire("--version").stdout)


def test_each_command_has_help_and_is_in_the_manual():
    manual = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    commands = re.findall(r"^  (\w+) ", groundwire("--help").stdout, re.M)
    assert set(commands) >= {"serve", "demo", "check", "test", "passwd", "cert"}
    for command in commands:
        done = groundwire(command, "--help")
        assert done.returncode == 0 and f"Usage: groundwire {command}" in done.stdout
        assert f"| `{command}" in manual


@pytest.mark.parametrize("arguments, cause", [
    ("", "name a command"),
    ("sevre", 'did you mean "serve"?'),
    ("serve", "serve takes one of"),
    ("serve -c a.ini b.db", "serve takes one of"),
    ("serve -c", "option -c needs a value"),
    ("serve -c a.ini -c b.ini", "given twice"),
    ("serve -c none.ini", "none.ini: could not open the file"),
    ("serve groundwire.ini", "with -c"),
    ("serve none.db", "none.db"),
    ("serve postgresql://u:hunter2%@localhost/d", "invalid URL"),
    ("serve postgresql://u:hunter2@localhost/d?sslmode=verify", "did you mean"),
    ("serve postgresql://u:hunter2@localhost/d --listen 0.0.0.0:0", "without TLS"),
    ("serve u:hunter2@localhost/d", "invalid URL"),
    ("serve password=hunter2", '"host"'),
    ("serve pasword=hunter2.ini", "invalid URL"),
    ("serve mysql://u:hunter2@localhost/d", "needs a configuration"),
    ("serve sqlite:///a.db", "by its path"),
    ("serve g.yaml", "as grounding"),
    ("serve -c postgresql://u:hunter2@localhost/d", "INI file"),
    ("postgresql://u:hunter2@localhost/d", "serve URL"),
    ("check", "-c FILE"),
    ("check -c grounding.yaml", "takes the INI file"),
    ("check --once", "check has no option --once"),
    ("check -x", "check has no option -x"),
    ("test -c a.ini", "CASES.yaml"),
    ("passwd hunter2", "too many arguments"),
    ("cert a,b", "neither a host name nor an IP address"),
])
def test_bad_usage(tmp_path, arguments, cause):
    done = groundwire(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "hunter2" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_serve_fails_on_a_port_in_use(sqlite_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = groundwire("serve", sqlite_path, "--listen", "%s:%d" % taken.getsockname())
    assert done.returncode == 1 and "in use" in done.stderr


def assert_serves_read_only(url):
    with psycopg.connect(url, autocommit=True) as conn:
        assert conn.execute("SELECT count(*) FROM orders").fetchone()[0] > 0
        with raises("25006"):
            conn.execute("DELETE FROM orders")
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url, password="wrong")


@pytest.mark.parametrize("file, name, listen", [
    ("billing.db", "billing", "127.0.0.1:0"), ('my "b" #1: ü.db', "source", "./:6433"),
])
def test_serve_a_sqlite_file(tmp_path, sqlite_path, file, name, listen):
    sqlite_path.rename(tmp_path / file)
    with running(tmp_path, "serve", file, "--listen", listen, until="\n") as url:
        assert url.endswith(f"/{name}\n")
        assert_serves_read_only(url.strip())


def test_serve_a_url(tmp_path, postgres):
    upstream = f"postgresql://reader@127.0.0.1:{postgres.port}/billing"
    with running(tmp_path, "serve", upstream, "--listen", "127.0.0.1:0", until="\n",
                 env={"PGPASSWORD": postgres.password}) as url:
        assert_serves_read_only(url.strip())


@pytest.mark.parametrize("command, advice", [
    (r"\d", "sqlite_master"), (r"\dt", "sqlite_master"), (r"\d orders", "sqlite_master"),
    (r"\l", "sqlite_master"), ("show tables", "sqlite_master"),
    ("SELECT * FROM ground.chek('a', '{}')", "ground.check"),
    ("SELECT sql FROM sqlite_master", "CREATE TABLE"),
])
def test_psql_on_sqlite_is_told_what_works(tmp_path, sqlite_path, command, advice):
    with running(tmp_path, "serve", sqlite_path, "--listen", "127.0.0.1:0", until="\n") as url:
        done = subprocess.run(["psql", "-X", url.strip(), "-c", command], capture_output=True,
                              text=True, timeout=PATIENCE)
    assert advice in done.stdout + done.stderr


@pytest.mark.parametrize("ask", [
    lambda inspector: inspector.get_table_names(),
    lambda inspector: inspector.get_columns("orders"),
])
def test_sqlalchemys_inspection_of_sqlite_is_told_what_works(tmp_path, sqlite_path, ask):
    with running(tmp_path, "serve", sqlite_path, "--listen", "127.0.0.1:0", until="\n") as url:
        engine = sqlalchemy.create_engine(url.strip(), poolclass=sqlalchemy.pool.NullPool)
        with pytest.raises(sqlalchemy.exc.NotSupportedError, match="sqlite_master"):
            ask(sqlalchemy.inspect(engine))


def keywords(postgres, **changes):
    fields = {"host": "127.0.0.1", "port": postgres.port, "dbname": "billing", "user": "reader",
              "password": postgres.password, "application_name": "x", **changes}
    return " ".join(f"{key}={value}" for key, value in fields.items())


def test_serve_libpqs_keywords(tmp_path, postgres):
    with running(tmp_path, "serve", keywords(postgres), "--listen", "127.0.0.1:0",
                 until="\n") as url:
        assert_serves_read_only(url.strip())


def test_serve_waits_only_for_what_may_clear(tmp_path, postgres):
    (tmp_path / "notes.txt").write_text("no database " * 100)
    for target in (keywords(postgres, password="hunter2"), keywords(postgres, dbname="none"),
                   tmp_path / "notes.txt"):
        done = groundwire("serve", target, "--listen", "127.0.0.1:0")
        assert (done.returncode, done.stdout) == (1, "") and "hunter2" not in done.stderr
    with running(tmp_path, "serve", keywords(postgres, port=free_port()), "--listen",
                 "127.0.0.1:0", until="\n") as url:
        assert url.startswith("postgresql://")


def test_check_finds_a_slip_in_a_rules_query(tmp_path, postgres, sqlite_path):
    sources = {"lite": sqlite_source(sqlite_path), "up": postgres.source()}
    for column, status in (("status", 0), ("statsu", 1)):
        query = f"SELECT {column} FROM orders WHERE order_id = %(value)s"
        rules = {name: rule({"source": name, "query": query}) for name in sources}
        done = groundwire("check", "-c", Proxy(tmp_path, None, sources, rules).ini, "--connect")
        assert done.returncode == status, done.stdout
        assert re.findall(r'rule "(\w+)".*statsu', done.stdout) == status * ["lite", "up"]


def test_check_finds_a_slip_in_a_match_though_another_source_is_down(tmp_path, postgres):
    sources = {"up": postgres.source(), "down": postgres.source(port=free_port()),
               "api": {"adapter": "http", "base_url": f"http://127.0.0.1:{free_port()}"}}
    query = "SELECT status, 1 AS n, 2 AS n FROM orders WHERE order_id = %(value)s"
    rules = {f"{name}_{column}": rule({"source": name, "query": query, "match": f"{column}=1"})
             for name in ("up", "down") for column in ("status", "statsu", "n")}
    done = groundwire("check", "-c", Proxy(tmp_path, None, sources, rules).ini, "--connect")
    assert done.returncode == 1 and "could not connect: Connection refused" in done.stdout
    assert re.findall(r'rule "(\w+)".*column is (\w+)', done.stdout) == [
        ("up_statsu", "missing"), ("up_n", "ambiguous")]
    assert 'rule "down' not in done.stdout


def test_check_says_how_to_reach_a_server_without_tls(tmp_path, postgres):
    def decline():
        with server.accept()[0] as client:
            client.recv(8)
            client.sendall(b"N")
            client.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=decline, daemon=True).start()
        sources = {"plain": postgres.source(port=server.getsockname()[1])}
        done = groundwire("check", "-c", Proxy(tmp_path, None, sources).ini, "--connect")
    assert done.returncode == 1 and '"sslmode: disable"' in done.stdout


def test_serve_a_superusers_url_only_when_told_to(tmp_path, postgres):
    serve = ("serve", postgres.admin.url(), "--listen", "127.0.0.1:0")
    refused = groundwire(*serve)
    assert refused.returncode == 1 and "--allow-privileged-role" in refused.stderr
    with running(tmp_path, *serve, "--allow-privileged-role", until="\n") as url:
        assert_serves_read_only(url.strip())


def test_check_connects_only_on_request(tmp_path, postgres, sqlite_path):
    sources = {"lite": sqlite_source(sqlite_path), "up": postgres.source()}
    ini = Proxy(tmp_path, None, sources).ini
    assert groundwire("check", "-c", ini, "--connect").returncode == 0
    ini = Proxy(tmp_path, None, {"down": postgres.source(port=free_port()), **sources}).ini
    assert groundwire("check", "-c", ini).returncode == 0
    done = groundwire("check", "-c", ini, "--connect")
    assert done.returncode == 1
    assert re.findall(r'^source "(\w+)" .*: (\w+)$', done.stdout, re.M) == [
        ("down", "failed"), ("lite", "ok"), ("up", "ok")]
    assert postgres.password not in done.stdout + done.stderr


def test_a_verifier_from_passwd_logs_in(start_proxy):
    verifier = groundwire("passwd", input=" pä ss \r\n").stdout.strip()
    proxy = start_proxy(users={"agent": {"password": verifier}})
    proxy.connect(password=" pä ss ").close()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        proxy.connect(password=verifier)


@pytest.mark.parametrize("text, status", [
    ("", 2), ("\n", 2), ("a\nb\n", 2), ("p" * 1024 + "\r\n", 0), ("p" * 1025, 2),
], ids=["nothing", "empty", "two-lines", "longest", "too-long"])
def test_passwd_takes_one_whole_line(text, status):
    assert groundwire("passwd", input=text).returncode == status


def test_cert_names_its_hosts_and_never_overwrites(tmp_path):
    assert groundwire("cert", "-d", "tls", "gw.internal", "10.0.0.5", cwd=tmp_path).returncode == 0
    folder = tmp_path / "tls"
    for name in (["-verify_hostname", "gw.internal"], ["-verify_ip", "10.0.0.5"]):
        run("openssl", "verify", "-CAfile", "ca.crt", *name, "server.crt", cwd=folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    again = groundwire("cert", cwd=folder)
    assert again.returncode != 0 and "exists" in again.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_cert_renews_under_the_same_ca(tmp_path):
    def renew(*names):
        before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        status = groundwire("cert", "--renew", *names, cwd=tmp_path).returncode
        return status, {path.name for path in tmp_path.iterdir()
                        if path.read_bytes() != before.get(path.name)}

    def verify(*name):
        run("openssl", "verify", "-CAfile", "ca.crt", *name, "server.crt", cwd=tmp_path)
        shown = run("openssl", "x509", "-in", tmp_path / "server.crt", "-pubkey", "-noout")
        key = run("openssl", "pkey", "-in", tmp_path / "server.key", "-pubout")
        assert shown.stdout == key.stdout

    assert renew() == (2, set())
    groundwire("cert", "gw.internal", "10.0.0.5", "fd00::5", cwd=tmp_path)
    assert "--renew" in groundwire("cert", cwd=tmp_path).stderr
    assert renew() == (0, {"server.crt"})
    verify("-verify_hostname", "gw.internal", "-verify_ip", "10.0.0.5")
    verify("-verify_ip", "fd00::5")
    (tmp_path / "server.key").unlink()
    assert renew("new.internal") == (0, {"server.crt", "server.key"})
    verify("-verify_hostname", "new.internal")
    (tmp_path / "ca.key").write_bytes((tmp_path / "server.key").read_bytes())
    assert renew() == (2, set())


def test_the_demo_shows_each_outcome_even_if_its_port_is_taken(tmp_path):
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # then something else has it
            held.enter_context(socket.create_server(("127.0.0.1", 6433)))
        done = groundwire("demo", "--once", env={"TMPDIR": str(tmp_path), "PGSSLMODE": "require"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"^ +([A-Z]+)  +", done.stdout, re.M) == [
        "ALLOWED", "BLOCKED", "ALLOWED", "BLOCKED", "HELD", "REFUSED", "STOPPED", "ALLOWED"]
    assert not list(tmp_path.iterdir())


def test_what_the_demo_prints_can_be_pasted(tmp_path):
    with running(tmp_path, "demo", until="Ctrl-C") as shown:
        assert "(4 rows)" in run(*shlex.split(re.search(r"^psql .*", shown, re.M)[0]), "-X").stdout
        program = re.search(r"^import psycopg\n.*?\n\n", shown, re.M | re.S)[0]
        row = run(sys.executable, "-c", program).stdout
        assert row == "('o1', 'c1', 'delivered', Decimal('49.99'))\n"
        url, user, password = re.search(r"^(http:\S+) +user: (\S+) +password: (\S+)", shown,
                                        re.M).groups()
        login = json.dumps({"user": user, "password": password}).encode()
        headers = {"Origin": url, "Content-Type": "application/json"}
        with urlopen(Request(f"{url}/api/login", login, headers)) as answer:
            assert "HttpOnly" in answer.headers["Set-Cookie"]
