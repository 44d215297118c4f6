"""The two configuration files, as `check` and `serve` read them."""

import re

import psycopg
import pytest

from support.proxy import groundwire
from support.sqlite import sqlite_source
from support.system import ROOT

MANUAL = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
INI = """\
[proxy]
grounding = grounding.yaml

[user agent]
password = hunter2
sources = billing
"""
YAML = """\
sources:
  billing:
    adapter: sqlite
    path: billing.db
"""
RULE = """\
rules:
  known:
    args:
      id:
        ground:
          checks:
            - {source: billing, query: "SELECT 1 WHERE 1 = %(value)s"}
"""


@pytest.fixture
def check(tmp_path, sqlite_path):
    """Checks two texts from another folder than theirs, and returns the faults."""
    def run(ini=INI, yaml=YAML, **options):
        (tmp_path / "groundwire.ini").write_bytes(ini.encode())
        (tmp_path / "grounding.yaml").write_bytes(yaml.encode())
        done = groundwire("check", "-c", f"{tmp_path.name}/groundwire.ini", cwd=tmp_path.parent,
                          **options)
        faults = [re.sub(r"^[^:]*/", "", line) for line in done.stderr.splitlines()[:-1]]
        assert done.returncode == (2 if faults else 0), done.stderr
        assert "hunter2" not in done.stdout + done.stderr
        return faults

    return run


@pytest.mark.parametrize("save", [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("hunter2", "'hunter2'").replace("\n", "\t# für später\n\n"),
    lambda text: re.sub(r"proxy|user|password|sources|adapter|sqlite|path",
                        lambda word: word[0].upper(), text),
    lambda text: f"# {'=' * 100000}\n{text.rstrip()}",
], ids=["clean", "windows", "comments", "upper-case", "long-line"])
def test_files_as_people_save_them(check, save):
    assert check(save(INI), save(YAML)) == []


def proxy_with(lines):
    return INI.replace("\n\n", f"\n{lines}\n")


@pytest.mark.parametrize("ini, fault", [
    (proxy_with("listn = x"), '3: unknown key "listn"; did you mean "listen"?'),
    (proxy_with("listen = 0.0.0.0:6433"), '3: cannot listen on "0.0.0.0" without TLS'),
    (proxy_with("listen = 127.0.0.1:70000"), "3: invalid listen address"),
    (proxy_with("listen ="), '3: "listen" must be given a value'),
    (proxy_with("workers = 257"), '3: "workers" must be a whole number from 1 to 256'),
    (proxy_with("tls_cert = billing.db"), '3: "tls_cert" needs "tls_key"'),
    (proxy_with("tls_ca = billing.db"), '3: "tls_ca" needs "tls_cert"'),
    (proxy_with("tls_cert = billing.db\ntls_key = billing.db"), "3: could not load"),
    (proxy_with("audit_log = none/a.jsonl"), "3: could not open audit log"),
    (proxy_with("audit_log = billing.db/a.jsonl"), "3: could not open audit log"),
    (proxy_with("audit_log = logs/"), "3: could not open audit log"),
    (proxy_with("audit_log = ."), "3: could not open audit log"),
    (proxy_with("audit_log = False"), '3: "audit_log" must be a file, stderr or off'),
    (proxy_with("audit_log = stdout"), '3: "audit_log" must be a file, stderr or off'),
    (proxy_with("audit_log ="), '3: "audit_log" must be given a value'),
    (proxy_with("console_file = none/c.yaml"), "3: could not write console_file"),
    (INI.replace("hunter2", "$hunter2"), '5: "password" looks like a variable: write ${env:NAME}'),
    *((INI.replace("hunter2", spelling), '5: "password" looks like a variable')
      for spelling in ("{env:hunter2}", "$(env:hunter2)", "$(hunter2)", "%hunter2%", "env:hunter2",
                       "${hunter2}", "a ${hunter2}")),
    (INI.replace("hunter2", '"hunter2'), '5: cannot tell the value of "password" from a quote'),
    (INI.replace("grounding = ", "; "),
     '6: unknown source "billing": [proxy] names no "grounding"'),
    (INI + "ctx.tenant = $env:hunter2", '7: "tenant" looks like a variable'),
    ("workers = 1\n" + INI, '1: key "workers" comes before any [section]'),
    (INI + "[proxy]", '7: "proxy" is given twice, first on line 1'),
    (INI + "[porxy]", '7: unknown section "porxy"; did you mean "proxy"?'),
    (INI + "[user]", '7: unknown section "user"; did you mean "user NAME"?'),
    (INI + "[user  agent]\nauth = trust", '7: user "agent" is defined twice'),
    (INI + "[user empty]", '7: user "empty" needs a "password"'),
    (INI + "password = hunter2", '7: "password" is given twice, first on line 5'),
    (INI + "auth = trust", '5: "password" would never be checked'),
    (INI + "auth = password", "7: auth = password works only inside TLS"),
    (INI + "[user b]\nauth = cert", '8: auth = cert needs "tls_ca"'),
    (INI + "match = status", "7: "),
    (INI + "match =", "7: "),
    (INI + "match = a=1 ; b=2", '7: cannot tell the value of "match" from a comment'),
    ("", " the file has no [proxy]"),
    (INI + "ctx.tenant\xa0= t1", '7: the text holds a no-break space (U+00A0)'),
    (INI + "ctx.tenant =", '7: "ctx.tenant" needs a value'),
    (INI.replace("hunter2", ""), "5: password is empty"),
    (INI.replace("hunter2", "SCRAM-SHA-256$hunter2"), "5: malformed SCRAM-SHA-256 verifier"),
    (INI.replace("billing", "biling"), '6: unknown source "biling"; did you mean "billing"?'),
], ids=lambda value: "" if "\n" in value else value)
def test_a_fault_in_the_ini_file(check, ini, fault):
    [found] = check(ini=ini)
    assert found.startswith("groundwire.ini:" + fault)


@pytest.mark.parametrize("yaml, fault", [
    (YAML + "rule: {}", '5: unknown key "rule"; did you mean "rules"?'),
    (YAML + "    require_read_only: false", '5: "require_read_only" cannot be false'),
    (YAML + "    pool_size: 0", '5: "pool_size" must be a whole number'),
    (YAML + "    path: other.db", '5: key "path" is given twice'),
    (YAML + "\tpool_size: 1", "5: invalid YAML"),
    (YAML + "  b: {adapter: sqlite}", '5: "b" needs the key "path"'),
    (YAML + "  b: {path: billing.db}", '5: source "b" must be a map that names its "adapter"'),
    (YAML + "  -b: {adapter: sqlite, path: billing.db}", '5: invalid source name "-b"'),
    (YAML + "  groundwire: {adapter: sqlite, path: billing.db}", "5: invalid source name"),
    (YAML + f"  {'b' * 101}: {{adapter: sqlite, path: billing.db}}", "5: invalid source name"),
    (YAML + RULE.replace("billing", "other"), "11: "),
    (YAML.replace("sqlite", "sqllite"), '3: unknown adapter "sqllite"; did you mean "sqlite"?'),
    (YAML.replace("billing.db", "none.db"), "4: could not read"),
    (YAML.replace("billing.db", "${env:NO_SUCH}"),
     '4: environment variable "NO_SUCH" is not set; a running proxy sees a new one only after'),
    (YAML + "  b: {adapter: postgres, host: h, dbname: d, password: $hunter2}",
     '5: "password" looks like a variable'),
    (YAML + "  b: {adapter: postgres, host: h, dbname: 'postgres://u:hunter2@h/d'}",
     '5: "dbname" must be a name, not a URL'),
    (YAML + "  m: {adapter: mcp, url: 'https://h/', tool: t, arguments: {id: {value}}}",
     "5: a key has no colon after it"),
    (YAML + "rules: {r: {args: {a: {ground: {source: biling, query: SELECT 1}}}}}",
     '5: unknown source "biling"; did you mean "billing"?'),
    ("- billing", "1: expected a map"),
], ids=lambda value: "" if "\n" in value else value)
def test_a_fault_in_the_yaml_file(check, yaml, fault):
    [found] = check(yaml=yaml)
    assert found.startswith("grounding.yaml:" + fault)


@pytest.mark.parametrize("ini, yaml", [
    (proxy_with("listen = ${env:X}:70000"), YAML),
    (proxy_with("http_listen = ${env:X}:70000"), YAML),
    (proxy_with("trusted_proxies = ${env:X}"), YAML),
    (proxy_with("audit_log = ${env:X}/a"), YAML),
    (proxy_with("console_file = ${env:X}/a"), YAML),
    (INI.replace("grounding.yaml", "${env:X}"), YAML),
    (INI.replace("billing", "${env:X}"), YAML),
    (INI + "match = ${env:X}", YAML),
    (INI, YAML.replace("billing.db", "${env:X}")),
    (INI, "sources: {billing: {adapter: postgres, host: h, dbname: d,"
          " deny_functions: 'a.${env:X}'}}"),
])
def test_a_fault_shows_nothing_from_the_environment(check, ini, yaml):
    [fault] = check(ini, yaml, env={"X": "hunter2"})
    assert "${env:X}" in fault or "item 1" in fault


@pytest.mark.parametrize("names", ["md5 sha256", "md5;sha256", "public.md5", "md5()", "dblink_*"])
def test_a_denied_function_that_would_never_apply_is_a_fault(check, names):
    [fault] = check(yaml="sources: {billing: {adapter: postgres, host: h, dbname: d,"
                         f" deny_functions: '{names}'}}}}")
    assert "item 1 of deny_functions must be one bare name" in fault


def test_mcp_arguments_in_another_spelling_are_a_fault(check):
    [fault] = check(yaml="sources: {billing: {adapter: mcp, endpoint: 'http://127.0.0.1:1/mcp',"
                         " tool: t, arguments: {id: $value}}}")
    assert "Write {value}" in fault


@pytest.mark.parametrize("source", ["postgres, dbname: d", "mysql, database: d, user: u"])
def test_a_host_is_only_a_host(check, source):
    def with_host(host):
        return check(yaml=YAML + f"  b: {{adapter: {source}, host: '{host}'}}")

    for host in ("postgresql://u:hunter2@h:5432/d", "u:hunter2@h", "//u:hunter2@h", "u:hunter2",
                 "host=h password=hunter2", "h:5432:d:u:hunter2", "h,u:hunter2@h"):
        [found] = with_host(host)
        assert found.startswith('grounding.yaml:5: "host" must be a name or an address'), host
    for host in ("db-1.internal", "10.0.0.5:5433", "::1", "[fe80::1%eth0]:5433", "/run/my db"):
        assert with_host(host) == []


def test_a_check_writes_nothing(check, tmp_path):
    (tmp_path / "old.jsonl").write_text("kept")
    assert check(proxy_with("audit_log = old.jsonl")) == []
    assert check(proxy_with("audit_log = ./stdout\nconsole_file = new.yaml")) == []
    assert (tmp_path / "old.jsonl").read_text() == "kept"
    assert not (tmp_path / "stdout").exists() and not (tmp_path / "new.yaml").exists()


def test_a_quoted_secret_may_look_like_a_variable(check):
    assert check(INI.replace("hunter2", "'$hunter2'"),
                 YAML + "  b: {adapter: postgres, host: h, dbname: d, password: '$hunter2'}") == []


def test_every_fault_is_listed_at_once(check):
    faults = check(proxy_with("workers = 0\nnonsense") + "sql = maybe", YAML + "    colour: red")
    assert sorted(fault.split(": ")[0] for fault in faults) == [
        "grounding.yaml:5", "groundwire.ini:3", "groundwire.ini:4", "groundwire.ini:8"]


def test_several_files_share_their_sources(check, tmp_path):
    ini = INI.replace("grounding.yaml", "grounding.yaml, more/sources.yaml")
    assert check(ini, RULE) == [f'groundwire.ini:2: could not read grounding '
                                f'"{tmp_path}/more/sources.yaml": No such file or directory']
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "sources.yaml").write_text(
        "x-common: &lite {adapter: sqlite, path: ../billing.db}\nsources: {billing: {<<: *lite}}")
    assert check(ini, RULE) == []
    assert check(ini) == ['sources.yaml:2: source "billing" is already defined in another file']


def test_awkward_names_and_passwords_arrive_whole(start_proxy, sqlite_path):
    name = "x" * 60
    passwords = {name + "a": "a;b#c d", name + "b": "a ;b #c", "zoë": " pä'ss\" ",
                 "long": "p" * 900}
    proxy = start_proxy({"billing": sqlite_source(sqlite_path)}, env={"SECRET": passwords["zoë"]},
                        users={name + "a": {"password": "a;b#c d"},
                               name + "b": {"password": '"a ;b #c" ; a comment'},
                               "zoë": {"password": "${env:SECRET}"},
                               "long": {"password": passwords["long"]}})
    for user, password in passwords.items():
        proxy.connect(user=user, password=password).close()
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            proxy.connect(user=user, password=password[:-1])


def test_the_manuals_example_is_valid(check):
    ini, yaml = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.S)[1] for kind in ("ini", "yaml"))
    assert check(ini, yaml, env={"AGENT_PASSWORD": "a", "BILLING_DB_PASSWORD": "b"}) == []


@pytest.mark.parametrize("heading, file", [
    ("### `[proxy]`", "deployment.c"), ("### `[user NAME]`", "users.c"),
    ("## The YAML files", "sources.c"),
])
def test_the_manual_has_every_key_and_default(heading, file):
    code = (ROOT / "proxy" / "config" / file).read_text()
    declared = dict(re.findall(r'\{"(\w+)", FIELD_\w+, \w+\(.*?\),\s+(?:nullptr|"(.*?)")', code))
    section = MANUAL.split(f"\n{heading}\n")[1].split("\n#")[0]
    documented = dict(re.findall(r"^\| `(\w+)(?:\.NAME)?` \| (?:`(.*?)`)?", section, re.M))
    documented.pop("adapter", None)
    assert declared and documented == declared
