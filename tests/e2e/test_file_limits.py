"""The limits on files, at each and just past it, under a cap on memory and on processor time."""

import pytest

from support.process import asan_env, is_sanitized
from support.proxy import SANITIZER_REPORT, executable
from support.system import MIB, run

INI = "[proxy]\ngrounding = grounding.yaml\n"
RULES = "rules: {r: {policy: a > 1}}\n"
CASES = "schema_version: 1\ncases: [{name: c, tool: r, args: {a: 2}, expect: allow}]\n"
SOURCE = "{adapter: postgres, host: h, dbname: d}"


def caps():
    """Under a sanitizer, the cap on memory is its own."""
    if is_sanitized():
        return ["prlimit", "--cpu=60"]
    return ["prlimit", "--cpu=10", f"--data={512 * MIB}"]


@pytest.fixture
def faults_in(tmp_path):
    def run_cases(ini="", yaml="", cases="", rules=RULES):
        (tmp_path / "groundwire.ini").write_text(INI + ini)
        (tmp_path / "grounding.yaml").write_text(rules + yaml)
        (tmp_path / "cases.yaml").write_text(CASES + cases)
        done = run(*caps(), executable(), "test", "-c", "groundwire.ini", "cases.yaml",
                   cwd=tmp_path, check=False, env=asan_env("hard_rss_limit_mb=2048"))
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert done.returncode == (2 if done.stderr else 0), done.stderr
        return done.stderr.replace(f"{tmp_path}/", "").splitlines()

    return run_cases


def comment(size):
    return "#" * (size - 1) + "\n"


def aliases(item, count):
    return f"x-a: [&a {item}{', *a' * (count - 1)}]\n"


def values(count):
    """That many, and 11 more: the keys and values that hold them, and those of RULES."""
    return aliases(f"[{'1,' * 999}]", count // 1000) + f"x-b: [{'1,' * (count % 1000)}]\n"


LIMITS = {
    "ini-size": (lambda more: {"ini": comment(16 * MIB - len(INI) + more)},
                 "groundwire.ini: the file is larger than 16 MiB"),
    "yaml-size": (lambda more: {"yaml": comment(16 * MIB - len(RULES) + more)},
                  "grounding.yaml: the file is larger than 16 MiB"),
    "cases-size": (lambda more: {"cases": comment(16 * MIB - len(CASES) + more)},
                   "cases.yaml: the file is larger than 16 MiB"),
    "line": (lambda more: {"ini": "[user a]\nauth = trust\nctx.a=" + "x" * (65536 - 6 + more)},
             "groundwire.ini:5: the line is longer than 65536 bytes"),
    "keys": (lambda more: {"ini": "[user a]\nauth = trust\n"
                           + "".join(f"ctx.k{i} = 1\n" for i in range(256 + more))},
             'groundwire.ini:5: "ctx" has more than 256 keys'),
    "nesting": (lambda more: {"yaml": "x-a: " + "[" * (63 + more) + "]" * (63 + more)},
                "grounding.yaml:2: document is nested more than 64 levels deep"),
    "values": (lambda more: {"yaml": values(1_000_000 - 11 + more)},
               "grounding.yaml:3: document expands to more than 1000000 values or 64 MiB"),
    "text": (lambda more: {"yaml": aliases("x" * MIB, 63)
                           + "x-b: " + "x" * (MIB - len("rulesrpolicya > 1x-ax-b") + more)},
             "grounding.yaml:3: document expands to more than 1000000 values or 64 MiB"),
    "source-name": (lambda more: {"yaml": f"sources: {{{'s' * (100 + more)}: {SOURCE}}}"},
                    "grounding.yaml:2: invalid source name"),
}


@pytest.mark.parametrize("files, fault", LIMITS.values(), ids=LIMITS)
def test_at_a_limit_and_past_it(faults_in, files, fault):
    assert faults_in(**files(0)) == []
    assert faults_in(**files(1))[0].startswith(fault)


def test_a_million_sections_are_read_and_a_thousand_faults_are_listed(faults_in):
    faults = faults_in(ini="[a]\n" * 999_998)
    assert faults[999:] == [faults[0].replace(":3:", ":1002:"),
                            "only the first 1000 faults are listed",
                            "groundwire: the configuration has 999998 faults"]
    assert faults_in(ini="[a]\n" * 999_999)[0] == (
        "groundwire.ini:1000001: the file has more than 1000000 sections and keys")


def laughs():
    return "x-0: &a0 [x]\n" + "".join(
        f"x-{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30))


@pytest.mark.parametrize("yaml, fault", [
    (laughs, "expands to more than"),
    (lambda: "x-a: " + "[" * MIB, "nested more than"),
    (lambda: "sources: {a: {adapter: sqlite, %s}}" % ",".join(f"k{i}: 1" for i in range(100_000)),
     '"a" has more than 256 keys'),
], ids=["aliases", "nesting", "keys"])
def test_far_past_a_limit(faults_in, yaml, fault):
    assert fault in faults_in(yaml=yaml())[0]


def test_ten_thousand_users_sources_and_rules(faults_in):
    def each(line):
        return "".join(line.replace("#", str(i)) for i in range(10_000))

    rule = "  r#: {args: {a: {ground: {source: s#, query: SELECT %(value)s}}}}\n"
    assert faults_in(ini=each("[user u#]\nauth = trust\nsources = s#\n"),
                     yaml="sources:\n" + each(f"  s#: {SOURCE}\n"),
                     rules="rules:\n  r: {policy: a > 1}\n" + each(rule)) == []


def test_a_list_of_a_million_items(faults_in):
    names = "f," * 1_000_000
    assert faults_in(yaml=f"sources: {{s: {SOURCE[:-1]}, deny_functions: '{names}'}}}}") == []
