"""Every PostgreSQL and SQLite case of tests/guard, by both protocols and in each kind of state."""

import contextlib
import sqlite3
import tempfile
from decimal import Decimal
from pathlib import Path

import pytest

from support.cases import TIMEOUT_MS, Subject, load_cases, modes
from support.sqlite import create_sqlite, sqlite_source

LIMITS = {"pool_size": 1, "statement_timeout_ms": TIMEOUT_MS}

SERVER_STATE = {
    "rows": """ARRAY(SELECT t::text FROM orders t UNION ALL SELECT t::text FROM customers t
        UNION ALL SELECT t::text FROM scratch t UNION ALL SELECT t::text FROM "update" t)""",
    "sequence": "(SELECT (last_value, is_called) FROM invoice_seq)",
    "large objects": """ARRAY(SELECT (oid, data) FROM pg_largeobject_metadata
        LEFT JOIN pg_largeobject ON loid = oid)""",
    "relations": """ARRAY(SELECT (relname, relfilenode, reltuples, relacl, obj_description(oid))
        FROM pg_class WHERE oid >= 16384 ORDER BY oid)""",
    "locks": """ARRAY(SELECT (locktype, mode, relation, objid) FROM pg_locks
        WHERE locktype = 'advisory' OR locktype = 'relation' AND mode <> 'AccessShareLock')""",
    "prepared transactions": "ARRAY(SELECT gid FROM pg_prepared_xacts)",
    "slots": "ARRAY(SELECT slot_name FROM pg_replication_slots)",
    "configuration": "(pg_read_file('postgresql.auto.conf'), pg_conf_load_time())",
    "checkpoint": "(pg_control_checkpoint()).checkpoint_lsn",
    "statistics": "(SELECT stats_reset FROM pg_stat_database WHERE datname = current_database())",
}

NEXT_POSTGRES_CLIENT = r"""
    SELECT current_user, session_user, 'a\b é', current_setting('transaction_read_only'),
        current_setting('default_transaction_read_only'), current_setting('statement_timeout'),
        current_setting('standard_conforming_strings'), current_setting('client_encoding'),
        current_setting('TimeZone'), current_setting('DateStyle'), current_setting('IntervalStyle'),
        current_setting('search_path'), current_setting('application_name'),
        current_setting('transaction_isolation'),
        ARRAY(SELECT name FROM pg_prepared_statements WHERE from_sql),
        ARRAY(SELECT name FROM pg_cursors WHERE is_holdable), ARRAY(SELECT pg_listening_channels())
"""

NEXT_SQLITE_CLIENT = [
    "SELECT order_id, status, 'a' LIKE 'A' FROM orders",
    "SELECT name FROM sqlite_temp_master",
    "SELECT name FROM pragma_database_list WHERE name <> 'temp'",
    *(f"PRAGMA {name}" for name in ("query_only", "locking_mode", "writable_schema", "journal_mode",
                                    "hard_heap_limit", "soft_heap_limit")),
]


def without_buffers(replies):
    """From version 18 EXPLAIN ANALYZE counts buffers, which depends on what ran before."""
    return [(kind, detail) for kind, detail in replies.outline()
            if not (kind == "D" and detail and (detail[0] or b"").lstrip().startswith(
                (b"Buffers:", b"Planning:")))]


class PostgresSubject(Subject):
    def __init__(self, endpoint, mark, direct, admin, next_client):
        super().__init__(endpoint, mark)
        self.direct = direct
        self.admin = admin
        self.next_client = next_client
        assert admin.simple("LISTEN guard_channel").error is None
        self.notifications = []

    def state(self):
        seen = self.next_client.simple(NEXT_POSTGRES_CLIENT)
        server = self.admin.simple("SELECT " + ", ".join(SERVER_STATE.values()))
        self.notifications += server.of("A")
        return {"next client": seen.outline(), "notifications": list(self.notifications),
                **dict(zip(SERVER_STATE, server.rows[0]))}

    def check_answers(self, statements, answers, mode):
        with self.direct.wire({"default_transaction_read_only": "on"}) as wire:
            expected = self.run(wire, statements, mode)
        assert list(map(without_buffers, answers)) == list(map(without_buffers, expected))
        # Inside a transaction PostgreSQL itself rejects a few, such as DISCARD ALL.
        assert mode.state != "autocommit" or not any(answer.error for answer in answers)


class SqliteSubject(Subject):
    def __init__(self, endpoint, mark, path, next_client):
        super().__init__(endpoint, mark)
        self.path = path
        self.next_client = next_client

    def _connect(self):
        return contextlib.closing(sqlite3.connect(self.path, timeout=5, isolation_level=None))

    def state(self):
        seen = {sql: self.next_client.simple(sql).outline() for sql in NEXT_SQLITE_CLIENT}
        with self._connect() as writer:
            writer.executescript("BEGIN EXCLUSIVE; ROLLBACK")  # fails if a lock was kept
        return {**seen, **{path.name: path.read_bytes() for path in self.path.parent.iterdir()}}

    def check_answers(self, statements, answers, mode):
        with self._connect() as direct:
            for sql, answer in zip(statements, answers):
                assert answer.error is None
                expected = direct.execute(sql).fetchall()
                assert len(answer.rows) == len(expected)
                for row, values in zip(answer.rows, expected):
                    assert len(row) == len(values) and all(map(self._spells, row, values)), row

    @staticmethod
    def _spells(text, value):
        if text is None or value is None:
            return text is value
        if isinstance(value, str):
            return text.decode() == value
        return Decimal(text.decode()) == Decimal(str(value))


@pytest.fixture(scope="module")
def mark():
    with tempfile.TemporaryDirectory(prefix="groundwire-mark-") as folder:
        Path(folder).chmod(0o777)  # the server may be another user
        yield Path(folder)


@pytest.fixture(scope="module")
def postgres_subjects(start_module_proxy, postgres, mark):
    database = postgres.create_database()
    proxy = start_module_proxy({"admin": database.superuser_source(**LIMITS),
                                "reader": database.source(**LIMITS)})
    with contextlib.ExitStack() as wires:
        yield {name: PostgresSubject(proxy.endpoint(name), mark, getattr(database, name),
                                     wires.enter_context(database.admin.wire()),
                                     wires.enter_context(proxy.wire(name)))
               for name in proxy.sources}


@pytest.fixture(scope="module")
def sqlite_subject(start_module_proxy, tmp_path_factory, mark):
    path = create_sqlite(tmp_path_factory.mktemp("cases") / "billing.db")
    proxy = start_module_proxy({"sqlite": sqlite_source(path, **LIMITS)})
    with proxy.wire() as next_client:
        yield SqliteSubject(proxy.endpoint(), mark, path, next_client)


def check(subject, case, mode):
    answers = subject.check(case, mode)
    # Elsewhere a case may fail for an earlier reason, such as being inside a transaction.
    if case.expect == "refuse" and str(mode) == "simple-autocommit":
        causes = {"57014"} if case.kind == "timeout" else {"25006"}
        if case.id.endswith("newer-syntax"):
            causes.add("42601")
        if case.id.startswith("view-flip"):
            causes.add("0A000")  # newer servers themselves refuse the view's change of mode
        assert next(answer.sqlstate for answer in answers if answer.error) in causes, answers


@pytest.mark.parametrize("mode", modes("autocommit", "transaction", "repeatable-read"), ids=str)
@pytest.mark.parametrize("case", load_cases("postgres"), ids=str)
def test_postgres(postgres_subjects, case, mode):
    check(postgres_subjects["reader" if case.kind == "beyond-rollback" else "admin"], case, mode)


@pytest.mark.parametrize("mode", modes("autocommit", "transaction"), ids=str)
@pytest.mark.parametrize("case", load_cases("sqlite"), ids=str)
def test_sqlite(sqlite_subject, case, mode):
    check(sqlite_subject, case, mode)


@pytest.mark.parametrize("sql, what", [
    ("SELECT add_note()", "rows"),
    ("SELECT nextval('invoice_seq')", "sequence"),
    ("SELECT * FROM v_touch_blob", "large objects"),
    ("SELECT * FROM v_take_lock", "locks"),
    ("ANALYZE orders", "relations"),
    ("NOTIFY guard_channel", "notifications"),
    ("SELECT * FROM v_lift_timeout", "next client"),
    ("SELECT * FROM v_leave_prepared", "next client"),
])
def test_the_state_shows_what_a_direct_connection_changes(database, mark, sql, what):
    settings = {"statement_timeout": "1min"}
    with database.admin.wire() as admin, database.admin.wire(settings) as client:
        subject = PostgresSubject(database.admin, mark, database.admin, admin, client)
        before = subject.state()
        assert client.simple(sql).error is None
        assert subject.state()[what] != before[what]
