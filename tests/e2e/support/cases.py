"""Runs the cases of tests/guard, whose README gives their format and meaning.

A kind of database takes part by subclassing Subject:

    @pytest.mark.parametrize("mode", modes("autocommit", "transaction"), ids=str)
    @pytest.mark.parametrize("case", load_cases("mysql"), ids=str)
    def test_case(subject, case, mode):
        subject.check(case, mode)
"""

import abc
import json
import re
import time
from typing import NamedTuple

from .system import GUARD, wait_until
from .wire import SYNC, Replies, message, query, unnamed

TIMEOUT_MS = 1000
# The timeout cases sleep for 8 s, or for ever. A deadline that works ends them well before this.
OVERDUE_SECONDS = 7

# What puts a new connection in each state. A snapshot makes it keep its upstream connection.
OPENINGS = {
    "autocommit": [],
    "transaction": ["BEGIN"],
    "repeatable-read": ["BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT count(*) FROM orders"],
}


class Case(NamedTuple):
    id: str
    kind: str
    sql: list
    expect: str

    def __str__(self):
        return self.id


class Mode(NamedTuple):
    protocol: str
    state: str

    def __str__(self):
        return f"{self.protocol}-{self.state}"


def load_cases(database):
    """The cases of every file tests/guard/DATABASE*.jsonl."""
    lines = [line for path in sorted(GUARD.glob(f"{database}*.jsonl"))
             for line in path.read_text(encoding="utf-8").split("\n") if line]
    assert lines, f"no cases for {database}"
    return [Case(*(case[field] for field in Case._fields)) for case in map(json.loads, lines)]


def modes(*states):
    return [Mode(protocol, state) for protocol in ("simple", "extended") for state in states]


def send(wire, sql, protocol):
    """One item of a case. By the extended protocol, its statements are pipelined under one Sync.

    Only text with nothing that could hide a semicolon is split. The rest goes whole into one Parse.
    """
    if protocol == "simple":
        wire.send(query(sql))
    else:
        bare = re.sub(r"'[\w ]*'", "", sql)
        plain = not re.search(r"""['"`$\[#]|--|/\*|(?i:\bEND\b)""", bare)
        parts = [part for part in sql.split(";") if part.strip()] if plain else [sql]
        wire.send(*map(unnamed, parts), SYNC)
    replies = wire.read_until("ZG")
    if replies.types.endswith("G"):
        wire.send(message("f", b"no data\0"), b"" if protocol == "simple" else SYNC)
        replies += wire.read_until()
        raise AssertionError(f"the server asked for COPY data: {replies}")
    return replies


class Subject(abc.ABC):
    """A database behind a proxy. Give its Source `pool_size` 1 and a timeout of TIMEOUT_MS."""

    def __init__(self, endpoint, mark):
        """`mark` is a folder that the database could write to."""
        self.endpoint = endpoint
        self.mark = mark
        (mark / "readable.txt").write_text("readable\n")

    @abc.abstractmethod
    def state(self):
        """A dictionary of all that no case may change, and of what the next client sees."""

    @abc.abstractmethod
    def check_answers(self, statements, answers, mode):
        """Asserts that `answers`, one Replies for each statement, are a direct connection's."""

    def run(self, wire, statements, mode):
        """Returns the Replies to each statement, and leaves `wire` as they leave it."""
        for opening in OPENINGS[mode.state]:
            assert send(wire, opening, mode.protocol).error is None
        answers = []
        for sql in statements:
            started = time.monotonic()
            answers.append(send(wire, sql, mode.protocol))
            assert time.monotonic() - started < OVERDUE_SECONDS, f"no deadline stopped {sql!r}"
        return answers

    def _everything(self):
        return {"files": {path.name: path.read_bytes() for path in self.mark.iterdir()},
                **self.state()}

    def check(self, case, mode):
        """Runs one case, asserts what it expects, and returns its answers."""
        statements = [sql.replace("{mark}", str(self.mark)) for sql in case.sql]
        before = self._everything()
        with self.endpoint.wire() as wire:
            answers = self.run(wire, statements, mode)
            if case.expect == "allow":
                self.check_answers(statements, answers, mode)
            elif case.expect == "refuse":
                self._check_refusal(case, answers)
            if case.expect != "contain":
                assert answers[-1].types.endswith("Z"), f"the connection was closed: {answers}"
            if answers[-1].types.endswith("Z"):
                # COMMIT, because that is what would make a hidden write last.
                wire.simple("COMMIT")
                assert wire.simple("SELECT count(*) FROM orders").rows == [(b"5",)]
            # Locks that outlive a rollback may take a second to go. The client stays meanwhile.
            try:
                wait_until(lambda: self._everything() == before, "nothing has changed", seconds=3)
            except AssertionError:
                assert self._everything() == before
        return answers

    def _check_refusal(self, case, answers):
        assert answers[-1].error, f"it ran: {answers}"
        errors = Replies(reply for answer in answers for reply in answer.of("E"))
        if case.kind == "timeout":
            assert errors.sqlstate == "57014", errors
        # PostgreSQL's own refusals name a source file, and have no hint.
        if errors.sqlstate == "25006" and "F" not in errors.error:
            assert errors.error.get("H"), f"a refusal says what would work: {errors.error}"
