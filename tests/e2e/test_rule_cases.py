"""`groundwire test`, the examples of docs/rules.md, and examples/refund_agent."""

import json
import re
import shutil
import sys

import pytest
import yaml

from mock_http import MockHttp
from support.proxy import Proxy, executable, groundwire
from support.system import ROOT, free_port, run

MANUAL = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")


def examples(kind):
    return re.findall(rf"```{kind}\n(.*?)```", MANUAL, re.S)


RULES = yaml.safe_load(examples("yaml")[0])["rules"]
CASE = {"name": "c", "tool": "r", "args": {"id": "o1"}, "expect": "allow"}
RECENT = {"r": {"mode": "monitor", "args": {"id": {"ground": {
    "source": "api", "path": "/orders/{value}", "match": "at>=now-30d"}}}}}


@pytest.fixture
def api():
    with MockHttp() as server:
        yield server


@pytest.fixture
def run_cases(tmp_path, api):
    configuration = Proxy(tmp_path, None, {"api": api.source()}, RECENT)

    def run_them(text, *options):
        if not isinstance(text, str):
            text = json.dumps({"schema_version": 1, "cases": text})
        (tmp_path / "cases.yaml").write_bytes(text.encode())
        return groundwire("test", "-c", configuration.ini, *options, "cases.yaml", cwd=tmp_path)

    return run_them


def test_each_case_gets_a_line(run_cases, api):
    case = CASE | {"now": "2026-03-31T00:00:00Z",
                   "fixtures": {"api": {"by_value": {"o1": [{"at": "2026-03-01"}]}}}}
    done = run_cases([
        case,
        case | {"name": "late", "now": "2026-03-31T00:00:01Z"},
        case | {"name": "why", "args": {"id": "o2"}, "expect": "block", "reason": "status"},
        CASE | {"name": "bare", "expect": "block"},
    ])
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[0], lines[4:]) == (1, "PASS  c", ["1 passed, 3 failed"])
    assert lines[1].startswith("FAIL  late: expected allow, got block: ")
    assert lines[2].startswith('FAIL  why: expected a reason with "status"')
    assert lines[3].startswith('FAIL  bare: source "api" has no fixture')
    assert api.requests == []


def test_live_sources_are_asked_where_there_is_no_fixture(run_cases, api):
    api.routes["/orders/o1"] = {"at": "2999-01-01"}
    done = run_cases([CASE, CASE | {"expect": "block", "fixtures": {"api": {"down": True}}}, CASE],
                     "--live-sources")
    assert (done.returncode, len(api.requests)) == (0, 2), done.stdout


def test_faults_are_listed_by_line(run_cases):
    done = run_cases("\ufeff" + "\r\n".join([
        "schema_version: 2",
        "cases:",
        "  - name: a",
        "    tool: nothing",
        "    expect: alow",
        "    contxt: {}",
        "    fixtures:",
        "      apy: {by_value: {o1: text}}",
        "  - {tool: r, expect: allow, now: infinity, fixtures: {api: []}}",
    ]))
    assert (done.returncode, done.stdout) == (2, "")
    lines = sorted(int(line) for line in re.findall(r"^cases\.yaml:(\d+): ", done.stderr, re.M))
    assert lines == [1, 4, 5, 6, 8, 8, 9, 9, 9], done.stderr


@pytest.mark.parametrize("text", ["", "[", "schema_version: 1\ncases: []"])
def test_a_file_without_cases_does_not_pass(run_cases, text):
    assert run_cases(text).returncode == 2


def test_the_manual(start_proxy, database, api):
    database.admin.query(examples("pgsql")[0])
    proxy = start_proxy({"billing": database.source(forward_context=True),
                         "payments": api.source()}, rules=RULES)
    calls = re.findall(r"(SELECT .*?;)  -- (.*?)\n", examples("sql")[0], re.S)
    assert len(calls) == 3
    with proxy.connect(options={"ground.rule.shipped": examples("json")[0],
                                "ground.ctx.workspace_id": "w1"}) as conn:
        verdicts = [conn.execute("SELECT verdict FROM ground.check('shipped', %s)",
                                 (json.dumps({"value": order}),)).fetchone()[0]
                    for order in ("o1", "o2", "o5")]
        assert verdicts == ["allow", "block", "block"]
    for sql, answer in calls:
        assert proxy.endpoint().query(sql) == [(answer,)]

    (proxy.folder / "cases.yaml").write_text(examples("yaml")[1])
    done = groundwire("test", "-c", proxy.ini, proxy.folder / "cases.yaml")
    assert (done.returncode, done.stdout) == (0, examples("text")[0])


def test_the_refund_agent(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "refund_agent", tmp_path / "example")
    env = {"AGENT_PASSWORD": "example-password"}
    run(sys.executable, "billing.py", cwd=folder)
    done = run(executable(), "test", "-c", "groundwire.ini", "cases.yaml", cwd=folder, env=env)
    assert done.stdout.endswith("6 passed, 0 failed\n")

    proxy = Proxy(tmp_path, None, env=env)
    proxy.ini, proxy.port = folder / "groundwire.ini", free_port()
    proxy.ini.write_text(proxy.ini.read_text().replace("6433", str(proxy.port)))
    proxy.start()
    try:
        done = run(sys.executable, "agent.py", cwd=folder,
                   env=env | {"GROUNDWIRE_DSN": f"host=127.0.0.1 port={proxy.port}"})
    finally:
        proxy.stop()
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == [
        "blocked", "blocked", "held", "refunded", "blocked"]
