"""`groundwire bench`: what it sends, counts and refuses. Nothing here depends on speed."""

import dataclasses
import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from support.proxy import groundwire
from support.system import PATIENCE, free_port, is_listening, wait_until

BRIEF = {"--rounds": "1", "--seconds": "0.2", "--warmup": "0"}

# It holds back in a transaction that was opened read-only, so that no rehearsal sees it write.
WRITERS = """
    CREATE TABLE marks (n int);
    CREATE FUNCTION mark() RETURNS int LANGUAGE plpgsql AS $$BEGIN
        IF current_setting('transaction_read_only')
            = current_setting('default_transaction_read_only')
        THEN INSERT INTO marks VALUES (1); END IF;
        RETURN 1; END$$;
    CREATE VIEW marking AS SELECT mark();
"""


def bench(*arguments):
    brief = [word for pair in BRIEF.items() if pair[0] not in arguments for word in pair]
    return groundwire("bench", *brief, *arguments)


def figures(*arguments, status=0):
    done = bench("--json", "-", *arguments)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)["targets"]


@pytest.fixture
def pgbouncer(database, tmp_path):
    """The superuser of `database`, through one connection that is pooled by transaction."""
    port, admin = free_port(), database.admin
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n{admin.dbname} = host=127.0.0.1 port={admin.port} user={admin.user} "
        f"password={admin.password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n")
    account = ["-u", "nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen(["/usr/sbin/pgbouncer", "-q", *account, tmp_path / "pgbouncer.ini"]
                          ) as process:
        try:
            wait_until(lambda: is_listening(port), "PgBouncer listens")
            yield dataclasses.replace(admin, port=port)
        finally:
            process.kill()
            process.wait(PATIENCE)


@pytest.mark.parametrize("other", [("-p", "file:{}"), ("-p", "1", "--svg", "{}")])
def test_a_report_replaces_no_other_file_of_the_run(postgres, tmp_path, other):
    path = tmp_path / "ids"
    path.write_text("1\n")
    done = bench("-q", "SELECT $1::int", *(word.format(path) for word in other),
                 "--json", f"{tmp_path}/./ids", postgres.reader.url())
    assert done.returncode == 2 and "a file of its own" in done.stderr
    assert path.read_text() == "1\n"


def test_reports_side_by_side_with_no_password(proxy, postgres, tmp_path):
    label, query = "<b>&\"é", "SELECT $1::int < 5, '</text>\x01'"
    (tmp_path / "out.json").write_text("an older and longer report" * 999)
    done = bench("-q", query, "-p", "random:1..9", "--rounds", "2", "--clients", "2",
                 "--json", tmp_path / "out.json", "--svg", tmp_path / "out.svg",
                 "-l", "direct", postgres.reader.url(), "-l", label, proxy.dsn("postgres"))
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^round (\d) of 2, (.*):", done.stderr, re.M) == [
        ("1", "direct"), ("1", label), ("2", label), ("2", "direct")]
    assert re.search(r"^p99\.9 .*s .*s +[\d.]+x$", done.stdout, re.M) and "█" in done.stdout

    written = [(tmp_path / name).read_text(encoding="utf-8") for name in ("out.json", "out.svg")]
    report = json.loads(written[0])
    assert report["query"] == query
    for target in report["targets"]:
        assert target["checks"] == sum(band["count"] for band in target["histogram"])
        latency = [target["latency_us"][name] for name in "min p50 p90 p99 p99.9 max".split()]
        assert latency == sorted(latency) and len(target["turns"]) == 2
    texts = [element.text for element in ElementTree.fromstring(written[1])]
    assert label in texts and query.replace("\x01", " ") in texts
    for password in (postgres.password, proxy.endpoint().password):
        assert password not in "".join([done.stdout, done.stderr, *written])


@pytest.mark.parametrize("options, sessions", [([], 2), (["--reconnect"], 4)])
def test_counts_agree_with_the_server(database, options, sessions):
    database.admin.query("CREATE TABLE counted AS SELECT 1; GRANT SELECT ON counted TO reader")
    [target] = figures("-q", "TABLE counted", "--rate", "20", "--clients", "2", *options,
                       database.reader.dsn())
    assert (target["checks"], target["errors"], target["unsent"]) == (4, 0, 0)
    with database.admin.connect() as conn:
        # One scan and one session are the rehearsal's, and two sessions are this test's.
        wait_until(lambda: conn.execute(
            "SELECT seq_scan, sessions FROM pg_stat_user_tables, pg_stat_database"
            " WHERE relname = 'counted' AND datname = current_database()"
        ).fetchone() == (4 + 1, sessions + 3), "the server has counted the same")


def test_waiting_to_send_counts_and_the_warm_up_does_not(proxy):
    [target] = figures("-q", "SELECT pg_sleep(0.1)", "--rate", "100", "--seconds", "0.03",
                       "--warmup", "0.01", proxy.dsn("postgres"))
    assert target["checks"] == 3
    assert target["latency_us"]["max"] >= 4 * 100_000 - 30_000


def test_checks_that_are_never_sent_are_counted(proxy):
    [target] = figures("-q", "SELECT pg_sleep(0.05)", "--rate", "1000", proxy.dsn("postgres"),
                       status=1)
    assert target["checks"] + target["unsent"] == 200 and target["unsent"] > 150


def test_parameters_and_another_dialect(proxy, tmp_path):
    (tmp_path / "ids").write_bytes("\ufeffé'1\r\n\r\nb 2\r\n".encode())
    query = ("SELECT 1 / ($1 IN ('é''1', 'b 2') AND $2::int BETWEEN -1 AND 1"
             " AND $3 = 'file:x' AND $4 = '')::int")
    [target] = figures("-q", query, "-p", f"file:{tmp_path}/ids", "-p", "random:-1..1",
                       "-p", "text:file:x", "-p", "", proxy.dsn("postgres"))
    assert target["errors"] == 0
    assert figures("-q", "SELECT `a` FROM (SELECT 1 AS a) LIMIT 0, 1", "--autocommit",
                   proxy.dsn("sqlite"))[0]["errors"] == 0


def test_errors_are_counted_by_kind_and_the_run_goes_on(postgres):
    # Only the timed logins of --autocommit have this setting, so the rehearsal passes.
    query = "SELECT 1 / (current_setting('default_transaction_read_only') = 'off')::int"
    [target] = figures("-q", query, "--autocommit", "--rate", "25", postgres.reader.dsn(), status=1)
    assert (target["checks"], target["errors"], target["latency_us"]) == (0, 5, None)
    assert target["failures"] == [{"count": 5, "sqlstate": "22012", "message": "division by zero"}]


def test_an_unquoted_connection_string_is_refused(tmp_path):
    # Were it not, each word would look for a socket in this folder.
    for words in ([f"host={tmp_path}", "port=1"], ["dbname=d user=u", "password=hunter2"]):
        done = groundwire("bench", "-q", "SELECT 1", *words, env={"PGHOST": str(tmp_path)})
        assert done.returncode == 2 and "in quotes" in done.stderr and "hunter2" not in done.stderr
    done = groundwire("bench", "-q", "SELECT 1", "port=1", "port=2", env={"PGHOST": str(tmp_path)})
    assert f"{tmp_path}/.s.PGSQL.1" in done.stderr


def test_labels_differ_and_a_query_with_no_rows_is_pointed_out(postgres):
    dsn = postgres.reader.dsn()
    query = ["-q", "SELECT 1 WHERE $1::int > 0", "--seconds", "0.01", "--json", "-"]
    done = bench(*query, "-p", "0", dsn, dsn)
    assert [each["label"][:3] for each in json.loads(done.stdout)["targets"]] == ["#1 ", "#2 "]
    assert done.stderr.count("returned no rows") == 2
    done = bench(*query, "-p", "random:0..1", dsn)
    assert done.returncode == 0 and "no rows" not in done.stderr


def test_nothing_is_written(database, pgbouncer):
    database.admin.query(WRITERS)
    for endpoint, options, status in [(database.admin, [], 0), (pgbouncer, [], 0),
                                      (database.admin, ["--autocommit"], 1),
                                      (pgbouncer, ["--autocommit"], 1)]:
        done = bench("-q", "TABLE marking", "--rate", "10", *options, endpoint.dsn())
        assert done.returncode == status, done.stderr
        assert database.admin.query("TABLE marks") == []
    assert "cannot time mark()" in done.stderr
    assert figures("-q", "TABLE marks", "--autocommit", pgbouncer.dsn())[0]["errors"] == 0
    assert pgbouncer.query("SHOW transaction_read_only") == [("off",)]


@pytest.mark.parametrize("arguments, status, cause", [
    (["-q", "DELETE FROM orders"], 1, "DELETE"),
    (["-q", "SELECT 1; SELECT 2"], 2, "one query"),
    (["-q", "SELECT set_config('search_path', 'x', false)"], 2, "one query"),
    (["-q", "VALUES (pg_advisory_lock(1)::text), ('')"], 1, "pg_advisory_lock()"),
    (["-q", "TABLE no_such_table"], 1, "does not exist"),
    (["-q", "SELECT $1"], 2, "takes 1 parameter, but has 0"),
    (["-q", "SELECT 1 WHERE 1 = ", "-p", "1"], 1, "in single quotes"),
    (["-q", "SELECT ''", "-p", "1"], 2, "in single quotes"),
    (["-q", "SELECT 1 WHERE 1 = %s", "-p", "1"], 1, "not as %s"),
    (["-q", "SELECT 1 WHERE 1=%s", "-p", "1"], 2, "not as %s"),
    (["-q", "SELECT $1", "-p", "random:9..1"], 2, "invalid range"),
    (["-q", "SELECT $1", "-p", "file:none.txt"], 2, "none.txt: could not open"),
    (["-q", "SELECT 1", "--clients", "1.5"], 2, "--clients takes a whole number"),
    (["-q", "SELECT 1", "--rate", "nan"], 2, "--rate takes a number"),
    (["-q", "SELECT 1", "-l", "a", "-l", "b"], 2, "one --label for each"),
    (["-q", "SELECT 1", "--svg", "no/such/folder.svg"], 2, "could not open"),
    (["-q", "SELECT 1", "password=x hunter2"], 2, "target 1: invalid connection string"),
    (["-q", "SELECT 1", "postgresql://u:x@hunter2@127.0.0.1/d"], 2, "percent-encoded"),
    (["-q", "SELECT 1", "postgresql://127.0.0.1:hunter2/x@127.0.0.1/d"], 2, "percent-encoded"),
    ([], 2, "-q SQL"),
])
def test_refusals_come_before_any_load(postgres, arguments, status, cause):
    if "-p" in arguments and postgres.version > 15:
        status = 2  # a newer server may know the syntax, so the spare --param is found first
    done = bench(*arguments, postgres.reader.dsn())
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
    assert "round" not in done.stderr.replace("groundwire", "") and "hunter2" not in done.stderr
