"""Configuration, grounding and case files, in the forms in which people save them."""

import json
import re

import psycopg
import pytest
import yaml

from support.proxy import Proxy, groundwire
from support.system import free_port

FILES = {
    "groundwire.ini": """\
[proxy]
grounding = grounding.yaml
max_clients = 100

[user agent]
auth = trust
sources = billing
ctx.city = Zürich
""",
    "grounding.yaml": """\
sources:
  billing:
    adapter: sqlite
    path: billing.db
    pool_size: 100
rules:
  refund:
    policy:
      - cents <= 200
    args:
      id:
        ground:
          source: billing
          query: SELECT status, city FROM orders WHERE id = :value
          match:
            - column: status
              op: ne
              value: annulé
""",
    "cases.yaml": """\
schema_version: 1
cases:
  - name: cancelled 😀
    tool: refund
    args: {id: o1, cents: 100}
    expect: block
    fixtures:
      billing: {by_value: {o1: {status: annulé}}}
  - name: large
    tool: refund
    args: {id: o1, cents: 201}
    expect: hold
    fixtures:
      billing: {by_value: {o1: {status: paid}}}
""",
}
INI, GROUNDING, CASES = FILES
PASSED = "PASS  cancelled 😀\nPASS  large\n2 passed, 0 failed\n"


@pytest.fixture
def run_with(tmp_path, sqlite_path):
    """Runs `groundwire test`, with some of the files saved in another way."""
    def run(save, names):
        for name, text in FILES.items():
            saved = save(text) if name in names else text
            assert name not in names or saved != text
            (tmp_path / name).write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        done = groundwire("test", "-c", INI, CASES, cwd=tmp_path)
        return done.returncode, done.stdout + done.stderr.replace(f"{tmp_path}/", "")

    return run


def replacing(old, new):
    return lambda text: text.replace(old, new)


def as_json(**options):
    return lambda text: json.dumps(yaml.safe_load(text), **options)


def with_merge_keys(text):
    return ("x-lite: &lite {adapter: sqlite}\nx-tool: &tool {tool: refund, expect: allow}\n"
            + text.replace("adapter: sqlite", "<<: *lite").replace("tool: refund", "<<: *tool"))


YAML_FILES = [GROUNDING, CASES]
SAME = {
    "crlf": (replacing("\n", "\r\n"), FILES),
    "cr": (replacing("\n", "\r"), FILES),
    "bom": (lambda text: text.encode("utf-8-sig"), FILES),
    "no-final-newline": (str.rstrip, FILES),
    "trailing-blanks": (replacing("\n", " \t\n\n"), FILES),
    "indented": (lambda text: re.sub(r"(?m)^(?=.)", "    ", text), FILES),
    "tab-indented": (replacing("\n", "\n\t"), [INI]),
    "tabs-between": (lambda text: re.sub(r"(?<=[:=]) (?=[a-z0-9])", "\t", text), FILES),
    "colons": (replacing(" = ", ": "), [INI]),
    "quoted-numbers": (replacing("100\n", '"100"\n'), [INI, GROUNDING]),
    "quoted-in-cases": (lambda text: re.sub(r"\b(1|100|201)\b", r'"\1"', text), [CASES]),
    "comments": (lambda text: re.sub(r"(?<!Zürich)\n", " # “why”\u00a0not\n", text), FILES),
    "latin-1-comment": (lambda text: b"; f\xfcr\n" + text.encode(), [INI]),
    "long-comment": (lambda text: f"# {'=' * 200000}\n{text}", FILES),
    "long-value": (replacing("SELECT", "SELECT" + " 1 AS a," * 1000), [GROUNDING]),
    "upper-case-choices": (
        lambda text: re.sub(r"\b(trust|sqlite|ne|block)\b", lambda m: m[0].upper(), text), FILES),
    "merge-keys": (with_merge_keys, YAML_FILES),
    "document-markers": (lambda text: f"%YAML 1.1\n---\n{text}...\n", YAML_FILES),
    "json-escaped": (as_json(separators=",:"), YAML_FILES),
    "json-with-tabs": (as_json(indent="\t", ensure_ascii=False), YAML_FILES),
}


@pytest.mark.parametrize("save, names", SAME.values(), ids=SAME)
def test_the_result_is_the_same(run_with, save, names):
    assert run_with(save, names) == (0, PASSED)


UTF_8 = "Save the text as UTF-8"
NO_BREAK = re.escape("the text holds a no-break space (U+00A0)")
REFUSED = [
    *((name, lambda text, encoding=encoding: text.encode(encoding), 1, UTF_8)
      for name in FILES for encoding in ("utf-16", "utf-16-be")),
    (INI, lambda text: text.encode("cp1252"), 8, UTF_8),
    (GROUNDING, lambda text: text.encode("cp1252"), 18, UTF_8),
    (INI, replacing("Zürich", "“Zürich”"), 8, "curly quotes"),
    (GROUNDING, replacing("annulé", "“annulé”"), 18, "curly quotes"),
    (CASES, replacing("paid", "‘paid’"), 14, "curly quotes"),
    (INI, replacing("Zürich", "Zürich\u00a0"), 8, NO_BREAK),
    (INI, replacing("user agent", "user\u00a0agent"), 5, NO_BREAK),
    (INI, replacing("\n\n", "\n\u00a0\n"), 4, NO_BREAK),
    (INI, replacing("[user", "\ufeff[user"), 5, "byte order mark"),
    (INI, replacing("agent", '"agent"'), 5, "no quotes"),
    (INI, replacing("billing", "billing,\n  shop"), 8, "all on one line"),
    (GROUNDING, replacing("annulé", "annulé\u00a0"), 18, NO_BREAK),
    (GROUNDING, replacing("annulé", "\u200bannulé"), 18, "zero-width space"),
    (GROUNDING, replacing("  ", "\u00a0 "), 2, NO_BREAK),
    (GROUNDING, replacing("adapter: ", "adapter:\u00a0"), 3, NO_BREAK),
    (GROUNDING, replacing("cents <=", "cents\u00a0<="), 9, NO_BREAK),
    (GROUNDING, replacing("cents <= 200", '"cents\u00a0<= 200"'), 9, NO_BREAK),
    (GROUNDING, replacing("cents <= 200", "kind != “gift”"), 9, "curly quotes"),
    (GROUNDING, replacing("SELECT ", "SELECT\u00a0"), 14, r"SELECT<U\+00A0>status"),
    (GROUNDING, replacing("  ", "\t"), 2, "Indent with spaces"),
    (CASES, replacing("  - name: l", "\t- name: l"), 9, "Indent with spaces"),
    (CASES, lambda text: f"```yaml\n{text}```\n", 1, "Markdown fence"),
    (CASES, replacing("paid", "paid, in full"), 14, "a comma ends the value"),
    (CASES, replacing("expect: hold", "Expect: hold"), 12, 'did you mean "expect"'),
]


@pytest.mark.parametrize("name, save, line, cause", REFUSED)
def test_the_fault_names_file_line_and_cause(run_with, name, save, line, cause):
    status, output = run_with(save, [name])
    assert status == 2 and re.match(f"{name}:{line}: .*{cause}", output), output


PASSWORDS = ["a;b#c", "a ;b #c", ";a", "#a", " a b ", "it's", '"a"', "'a", 'a" ;b', "a\\nb\\",
             "a=b:c, d", "[a]", "{a}", "&a b", "*a", "!a", "- a", "a: b", "null", "007", "$a",
             "“a”", "pä\tß"]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def refused_lines(ini):
    return [int(line) for line in re.findall(r"(?m)^/.*?:(\d+): ",
                                             groundwire("check", "-c", ini).stderr)]


def test_a_users_password_arrives_whole_or_is_a_fault(start_proxy, tmp_path):
    bare = {f"bare{i}": password for i, password in enumerate(PASSWORDS)}
    trial = Proxy(tmp_path, None, users={name: {"password": bare[name]} for name in bare})
    lines = trial.ini.read_text().splitlines()
    refused = {lines[line - 2][len("[user "):-1] for line in refused_lines(trial.ini)}
    assert [bare[name] for name in bare if name in refused] == [
        "a ;b #c", ";a", "#a", "'a", 'a" ;b', "$a", "“a”"]

    # As the manual says, blanks and quotes round a value are not part of it.
    meant = {" a b ": "a b", '"a"': "a"}
    written = {name: (text, meant.get(text, text)) for name, text in bare.items()
               if name not in refused}
    written |= {f"quoted{i}": (quoted(text), text) for i, text in enumerate(PASSWORDS)}
    proxy = start_proxy(tls=False, users={name: {"password": written[name][0]} for name in written})
    for name, (_, password) in written.items():
        proxy.connect(user=name, password=password).close()
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            proxy.connect(user=name, password=password[:-1] or "x")


def test_a_sources_password_arrives_whole_or_is_a_fault(postgres, tmp_path):
    configuration = Proxy(tmp_path, None)
    role = postgres.create_role()
    login = json.dumps(postgres.source(user=role, password=None, sslmode="disable"))

    def status(source):
        (tmp_path / "grounding.yaml").write_text(f"x-a: &login {login}\nsources:\n  pg:{source}")
        done = groundwire("check", "-c", configuration.ini, "--connect")
        assert done.returncode != 2 or re.search(r"grounding.yaml:\d+: ", done.stderr)
        return done.returncode

    for password in ["a;b#c, it's \"d\\n\"", "a #b", "a,b", "&a b", "“a”"]:
        postgres.admin.query(f"ALTER ROLE {role} PASSWORD {quoted(password)}")
        assert status(f"\n    <<: *login\n    password: {quoted(password)}") == 0, password
        assert status(f"\n    <<: *login\n    password: {password}") in (0, 2), password
        assert status(f" {{<<: *login, password: {password}}}") in (0, 2), password
    assert status(" {<<: *login, password: 7}") == 1


def test_a_failed_connection_shows_nothing_from_the_environment(start_proxy, postgres):
    env = {"WORD": "hunter2", "LONG": "hunter2 \"'" * 12, "FOLDER": "/nowhere/hunter2",
           "HOSTS": f"127.0.0.77:{free_port()},[::1]:{free_port()}", "NAME": "named",
           "HOST": "77"}
    sources = {
        "user": (postgres.source(user="${env:WORD}"), 'user "${env:WORD}"'),
        "cut": (postgres.source(user="${env:LONG}"), 'user "${env:LONG}"'),
        "database": (postgres.source(dbname="db_${env:WORD}"), 'database "db_${env:WORD}"'),
        "socket": (postgres.source(host=["${env:FOLDER}"]), '"${env:FOLDER}/.s.PGSQL'),
        "hosts": (postgres.source(host="${env:HOSTS}"), 'server at "${env:HOSTS}"'),
        "mysql": ({"adapter": "mysql", "host": "127.0.0.${env:HOST}", "port": free_port(),
                   "database": "d"}, "'127.0.0.${env:HOST}'"),
        "named": (postgres.source(dbname="${env:NAME}"), 'source "named"'),
    }
    proxy = start_proxy({name: source for name, (source, _) in sources.items()}, env=env)
    checked = groundwire("check", "-c", proxy.ini, "--connect", env=env).stdout
    for name, (_, shown) in sources.items():
        with pytest.raises(psycopg.Error) as caught:
            proxy.endpoint(name).query("SELECT * FROM orders")
        assert shown in str(caught.value) and shown in checked
    assert not re.search(r"hunter2|0\.0\.77", checked + proxy.log())


def test_the_audit_log_says_why_a_reload_failed(start_proxy):
    proxy = start_proxy(users={"boss": {"admin": True}})
    proxy.ini.write_text("[proxy]\nhunter2=\nworkers = 0\n")
    with pytest.raises(psycopg.errors.ConfigFileError):
        proxy.endpoint().query("RELOAD")
    proxy.stop()
    [entry] = [json.loads(line) for line in proxy.log().splitlines() if '"outcome":"error"' in line]
    assert re.fullmatch(rf'{proxy.ini}:2: unknown key "\.\.\." \(and \d more\)', entry["reason"])
