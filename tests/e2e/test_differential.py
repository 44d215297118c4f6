"""Random conversations get the same replies through the proxy as from PostgreSQL itself.

A conversation is a list of rounds, each a Query, or messages that a Sync follows. Conversations
avoid the differences that docs/clients.md lists. One that fails is shrunk before it is shown.
For a longer search, set DIFFERENTIAL_SEEDS to the number of conversations for each theme.
"""

import os
import random

import pytest

from support import wire as protocol

SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", 30))
ROUNDS = 25

SCHEMA = """
    CREATE FUNCTION say(n int) RETURNS int LANGUAGE plpgsql
    AS $$BEGIN RAISE NOTICE 'n is %', n USING ERRCODE = '01T01'; RETURN n; END$$
"""

READS = [
    "SELECT 1",
    "SELECT order_id, refundable_balance FROM orders ORDER BY 1",
    "SELECT n FROM generate_series(1, 4) n",
    "SELECT * FROM orders WHERE false",
    "SELECT say(n) FROM generate_series(1, 3) n",
    "SELECT delivered_at, interval '90 min', 1 / 3::float8 FROM orders WHERE order_id = 'o1'",
    "",
]
PARAMETERIZED = ["SELECT $1::int + 1", "SELECT order_id FROM orders WHERE length(status) > $1"]
ERRORS = [
    "SELECT * FROM no_such_table",  # when parsed
    "SELECT 1 / 0",  # when planned
    "SELECT 6 / (3 - n) FROM generate_series(1, 4) n",  # after two rows
    "SELECT 1)",  # before any statement of its text runs
]
BLOCKS = ["BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "ROLLBACK"]
TRANSACTIONS = [
    "START TRANSACTION READ ONLY", "END", "ABORT", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN",
    "BEGIN ISOLATION LEVEL REPEATABLE READ", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "SHOW transaction_isolation", "SELECT current_setting('transaction_isolation')",
]
SAVEPOINTS = [f"{verb} {name}" for verb in ("SAVEPOINT", "RELEASE", "ROLLBACK TO") for name in "ab"]
VALUES = {
    "TimeZone": ["asia/tokyo", "UTC", "Nowhere"],
    "DateStyle": ["German", "dmy"],
    "IntervalStyle": ["iso_8601"],
    "application_name": ["two words"],
    "extra_float_digits": ["-3", "9"],
    "search_path": ["pg_catalog"],
}
SETTINGS = [
    form.format(name=name, value=value) for name, values in VALUES.items() for value in values
    for form in ("SET {name} = '{value}'", "SET LOCAL {name} = '{value}'",
                 "SELECT set_config('{name}', '{value}', false)",
                 "SELECT set_config('{name}', '{value}', true)",
                 "RESET {name}", "SHOW {name}", "SELECT current_setting('{name}')")
] + ["RESET ALL", "DISCARD ALL"] * 2
CURSORS = [
    "DECLARE c CURSOR FOR SELECT n FROM generate_series(1, 4) n",
    "DECLARE c SCROLL CURSOR FOR SELECT order_id, delivered_at FROM orders ORDER BY 1",
    f"DECLARE d CURSOR FOR {ERRORS[2]}",
    "FETCH c", "FETCH 2 FROM c", "FETCH PRIOR FROM c", "FETCH 2 FROM d", "MOVE 1 IN c",
    "CLOSE c", "CLOSE ALL",
]
PREPARED = [
    "PREPARE q AS SELECT order_id FROM orders ORDER BY 1", "PREPARE r(int) AS SELECT 6 / $1",
    "PREPARE r AS SELECT * FROM no_such_table", "EXECUTE q", "EXECUTE r(2)", "EXECUTE r(0)",
    "DEALLOCATE q", "DEALLOCATE s", "DEALLOCATE ALL", "DISCARD ALL",
]

# A theme draws one of its lists, then a statement from it.
THEMES = {
    "reads": [READS, READS, READS, PARAMETERIZED, ERRORS],
    "transactions": [READS, READS, ERRORS, BLOCKS, BLOCKS, TRANSACTIONS, SAVEPOINTS, SAVEPOINTS],
    "settings": [READS, BLOCKS, SAVEPOINTS, SETTINGS, SETTINGS, SETTINGS],
    "cursors": [READS, BLOCKS, SAVEPOINTS, CURSORS, CURSORS, CURSORS],
    "prepared": [READS, BLOCKS, PREPARED, PREPARED, PREPARED],
}
THEMES["everything"] = [group for groups in THEMES.values() for group in groups]


class Speaker:
    """Makes up messages, each as the name of a function of support.wire and its arguments."""

    def __init__(self, theme, seed):
        self.groups = THEMES[theme]
        self.chance = random.Random(f"{theme} {seed}")
        self.pick = self.chance.choice

    def sql(self):
        return self.pick(self.pick(self.groups))

    def query(self):
        return ("query", "; ".join(self.sql() for _ in range(self.pick([1, 1, 1, 2, 3]))))

    def portal(self):
        return self.pick(["", "", "p"])

    def statement(self):
        return self.pick(["", "", "", "s", "t"])

    def execute(self, portal):
        return ("execute", portal, self.pick([0, 0, 0, 1, 2]))

    def bind(self, values, statement, portal):
        return ("bind", values, statement, portal, (), self.pick([(), (), (1,)]))

    def whole_statement(self):
        sql, statement, portal = self.sql(), self.statement(), self.portal()
        values = [self.pick(["7", "8", "x", None])] if sql in PARAMETERIZED else []
        messages = [("close", "S", statement), ("parse", sql, statement),
                    ("describe", "S", statement), self.bind(values, statement, portal),
                    ("describe", "P", portal), self.execute(portal)]
        optional = ("describe",) if sql in ERRORS else ("close", "describe")
        return [message for message in messages
                if message[0] not in optional or self.chance.random() < 0.5]

    def stray_messages(self):
        sql, statement, portal = self.sql(), self.statement(), self.portal()
        return self.pick([
            [("parse", sql, "" if sql in ERRORS else statement)],
            [self.bind(self.pick([[], [], ["7"]]), statement, portal), self.execute(portal)],
            [self.execute(portal)],
            [self.pick([("describe", "S", statement), ("describe", "P", portal)])],
            [self.pick([("close", "S", statement), ("close", "P", portal)])],
            [("message", "H")],
        ])

    def round(self):
        kind = self.chance.random()
        if kind < 0.1:
            return [("query", "ROLLBACK; BEGIN" if BLOCKS in self.groups else "")]
        if kind < 0.5:
            return [self.query()]
        parts = [self.pick([self.whole_statement, self.whole_statement, self.stray_messages])()
                 for _ in range(self.pick([1, 1, 2, 3]))]
        return [message for part in parts for message in part]


def converse(endpoint, rounds):
    """Yields the outline of the replies to each round."""
    with endpoint.wire() as wire:
        for messages in rounds:
            wire.send(*(getattr(protocol, name)(*arguments) for name, *arguments in messages),
                      b"" if messages[0][0] == "query" else protocol.SYNC)
            replies = wire.read_until()
            yield replies.outline()
            if not replies.types.endswith("Z"):
                return
            if replies.error:
                # What is left of a portal that failed depends on where in the server it did.
                used = {arguments[2] for name, *arguments in messages if name == "bind"}
                wire.send(*(protocol.close("P", name) for name in used | {""}), protocol.SYNC)
                wire.read_until()


def first_difference(endpoints, rounds):
    """The number of the round and the two outlines, or None."""
    for number, outlines in enumerate(zip(*(converse(each, rounds) for each in endpoints))):
        if outlines[0] != outlines[1]:
            return number, *outlines
    return None


def shrink(endpoints, rounds):
    """Drops each round, then each message, that the conversation differs without."""
    def attempt(number, replacement):
        nonlocal rounds
        shorter = rounds[:number] + [replacement] + rounds[number + 1:]
        if first_difference(endpoints, list(filter(None, shorter))):
            rounds = shorter

    for number in reversed(range(len(rounds))):
        attempt(number, [])
        for place in reversed(range(len(rounds[number]))):
            attempt(number, rounds[number][:place] + rounds[number][place + 1:])
    return list(filter(None, rounds))


def report(endpoints, rounds):
    rounds = shrink(endpoints, rounds[:first_difference(endpoints, rounds)[0] + 1])
    _, proxied, direct = first_difference(endpoints, rounds)
    return "\n".join([*map(str, rounds), f"proxied: {proxied}", f"direct:  {direct}"])


@pytest.fixture(scope="module")
def endpoints(start_module_proxy, postgres):
    database = postgres.create_database()
    role = postgres.create_role(attributes="IN ROLE reader")
    database.admin.query(f"{SCHEMA}; ALTER ROLE {role} SET default_transaction_read_only = on")
    proxy = start_module_proxy({"billing": database.source(user=role, pool_size=2)})
    return proxy.endpoint(), database.endpoint(role)


@pytest.mark.parametrize("theme", THEMES)
def test_the_replies_agree(endpoints, theme):
    for seed in range(SEEDS):
        speaker = Speaker(theme, seed)
        rounds = [speaker.round() for _ in range(ROUNDS)]
        if first_difference(endpoints, rounds):
            pytest.fail(f"seed {seed} differs:\n{report(endpoints, rounds)}", pytrace=False)
