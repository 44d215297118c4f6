"""The programs in examples/ and in the README, run against `groundwire demo`."""

import re
import sys

import pytest

from support.system import ROOT, run
from test_commands import running


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the demo's connection string in its environment, and returns its output."""
    with running(tmp_path_factory.mktemp("demo"), "demo", until="Ctrl-C") as shown:
        env = {"GROUNDWIRE_DSN": re.search(r"postgresql://[^\s\"']+", shown)[0],
               "PYTHONDONTWRITEBYTECODE": "1"}
        yield lambda *arguments: run(sys.executable, *arguments, cwd=ROOT, env=env).stdout


@pytest.mark.parametrize("arguments, answer", [
    (("c1", "o1", "49.99"), "allowed"),
    (("c1", "o1", "50.00"), "blocked: .*refundable_balance"),
    (("c1", "o2", "1"), "blocked: .*customer_id"),
    (("c1", "o1' OR '' = '", "1"), "blocked"),
    (("c1 -c ground.expect=any", "o9", "1"), "blocked"),
])
def test_lookup(python, arguments, answer):
    assert re.match(answer, python("examples/lookup.py", *arguments))


@pytest.mark.parametrize("value", [
    "Bo O'Neill", "x -c ground.expect=any", "José 表\u00a0", r"Jos\u00e9", "ends in \\", " a  b ",
    "tab\tline\nreturn\r\f\v", '{"a": [1, "%41+="]}', "${env:HOME}", "base64url:YQ", "",
])
def test_any_value_can_be_escaped(python, value):
    assert python("examples/options.py", value).startswith("arrived unchanged")


def test_the_readme_gets_one_allowed_and_one_blocked_answer(python):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = python("-c", re.search(r"^```python\n(.*?)^```", readme, re.M | re.S)[1])
    allowed, blocked = shown.splitlines()[:2]
    assert "delivered" in allowed or "allow" in allowed.lower()
    assert "GW001" in blocked or "block" in blocked.lower()
