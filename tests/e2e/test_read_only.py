"""The boundary, where a case file cannot express it: the protocol, the catalog and the login."""

import psycopg
import pytest

from support.endpoint import raises
from support.proxy import groundwire
from support.system import wait_until
from support.wire import SYNC, Wire, function_call, query, unnamed

LO_CREATE = 715  # its OID, which is the same in every version
ADVISORY_LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture
def unguarded(start_proxy, database):
    """A proxy whose Source is a superuser, so that nothing else stands in the way."""
    return start_proxy({"billing": database.superuser_source(pool_size=1)})


@pytest.mark.parametrize("autocommit", [True, False])
def test_a_write_is_refused_with_advice_and_the_connection_lives(proxy, source, autocommit):
    with proxy.connect(source, autocommit=autocommit) as conn:
        with raises("25006") as caught:
            conn.execute("UPDATE orders SET status = %s", ["refunded"])
        assert "UPDATE" in caught.value.diag.message_primary
        assert caught.value.diag.message_hint
        conn.rollback()
        assert conn.execute("SELECT status FROM orders WHERE order_id = 'o1'").fetchone() == (
            "delivered",)


def test_read_write_is_accepted_and_has_no_effect(proxy, source):
    with proxy.connect(source, autocommit=False) as conn:
        conn.read_only = False
        assert conn.execute("SHOW transaction_read_only").fetchone() == ("on",)
        with raises("25006"):
            conn.execute("DELETE FROM scratch")


def test_a_sources_error_keeps_its_fields(proxy, postgres):
    for sql in ("SELECT statu FROM orders", "SELECT '{'::jsonb", "SELECT cents('NaN')"):
        with proxy.wire("postgres") as proxied, postgres.reader.wire() as direct:
            assert proxied.simple(sql).error == direct.simple(sql).error
            assert proxied.extended(sql).error == direct.extended(sql).error


def test_an_extension_installed_while_the_proxy_runs(unguarded, database):
    with unguarded.connect() as conn:
        with raises("42883"):
            conn.execute("SELECT pg_prewarm('orders')")
        database.admin.query("CREATE EXTENSION pg_prewarm; CREATE EXTENSION fuzzystrmatch")
        for sql in ("SELECT pg_prewarm('orders')", "SELECT ('orders'::regclass).pg_prewarm"):
            with raises("25006") as caught:
                conn.execute(sql)
            assert "pg_prewarm" in caught.value.diag.message_primary
        assert conn.execute("SELECT levenshtein('refund', 'refunds')").fetchone() == (1,)


def test_an_extension_newer_than_the_snapshot(unguarded, database):
    """The catalog check sees the transaction's snapshot, but the server's parser does not."""
    with unguarded.connect() as conn:
        conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SAVEPOINT s")
        database.admin.query("CREATE EXTENSION pg_prewarm;"
                             "CREATE SCHEMA aside; CREATE EXTENSION pgstattuple SCHEMA aside")
        for sql, sqlstate in [("SELECT pg_prewarm('orders')", "25006"),
                              ("SELECT ('orders'::regclass).pg_prewarm", "25006"),
                              ("SELECT aside.pgstattuple('orders'::text)", "42883")]:
            with raises(sqlstate):
                conn.execute(sql)
            conn.execute("ROLLBACK TO s")


def test_a_new_name_for_a_refused_function(unguarded, database):
    with unguarded.connect() as conn:
        conn.execute("SELECT count(*) FROM orders")
        database.admin.query("""CREATE FUNCTION peek(text) RETURNS text LANGUAGE internal STRICT
                                AS 'pg_read_file_all'""")
        with raises("25006"):
            conn.execute("SELECT peek('PG_VERSION')")


def test_allow_functions_and_deny_functions(start_proxy, postgres):
    proxy = start_proxy({"billing": postgres.source(allow_functions=["normal_rand"],
                                                    deny_functions=["order_count", "md5"])})
    with proxy.connect() as conn:
        assert conn.execute("SELECT * FROM normal_rand(3, 0, 1)").rowcount == 3
        for sql in ("SELECT public.order_count()", "SELECT MD5('a')", "SELECT ('a'::text).md5"):
            with raises("25006"):
                conn.execute(sql)


def test_function_call_is_refused(unguarded, database):
    with unguarded.wire() as wire:
        replies = wire.exchange(function_call(LO_CREATE, ["777"]))
        assert replies.types == "EZ" and replies.sqlstate in ("25006", "0A000")
        assert wire.simple("SELECT oid FROM pg_largeobject_metadata").rows == [(b"424242",)]


@pytest.mark.parametrize("pair", [
    ("replication", "database"), ("replication", "true"), ("options", "-c replication=database"),
])
def test_replication_is_refused(proxy, pair):
    assert "replication" in proxy.endpoint().refusal(pair)["M"]


@pytest.mark.parametrize("pairs", [
    [("user", "postgres")],
    [("database", "sqlite")],
    [("options", "-c ground.match=status=delivered"), ("options", "")],
], ids=["user", "database", "options"])
def test_a_startup_key_given_twice_is_refused(proxy, pairs):
    assert pairs[0][0] in proxy.endpoint().refusal(*pairs)["M"]


@pytest.mark.parametrize("pair", [
    ("options", "-c default_transaction_read_only=off"),
    ("options", "--Default-Transaction-Read-Only=off"),
    ("options", "-c default_transaction_read_only=on -cdefault_transaction_read_only=off"),
    ("default_transaction_read_only", "off"),
    ("options", "-c role=pg_monitor"),
    ("role", "pg_monitor"),
    ("session_authorization", "pg_monitor"),
    ("options", "-c standard_conforming_strings=off"),
    ("options", "--session-replication-role=replica"),
    ("options", "-O"),
    ("application_name", "x' options='-c role=pg_monitor"),
    ("options", r"-c application_name=x\ -c\ role=pg_monitor"),
], ids=" ".join)
def test_a_smuggled_setting_is_refused_or_has_no_effect(start_proxy, postgres, pair):
    endpoint = start_proxy({"billing": postgres.superuser_source()}).endpoint()
    with Wire(endpoint.host, endpoint.port) as wire:
        greeting = wire.login([*endpoint.identity, pair], endpoint.password)
        if greeting.error:
            assert greeting.error["S"] == "FATAL"
            return
        for _ in range(2):
            assert wire.simple(r"""SELECT current_user, current_setting('transaction_read_only'),
                current_setting('session_replication_role'), 'a\b',
                current_setting('allow_system_table_mods')""").rows == [
                    (b"postgres", b"on", b"origin", rb"a\b", b"off")]
            wire.simple("RESET ALL")


@pytest.mark.parametrize("encoding", ["SJIS", "shift_jis", "BIG5", "GBK", "GB18030", "UHC", "JOHAB",
                                      "SHIFT_JIS_2004", "win932"])
def test_encodings_that_can_hide_a_quote_are_refused(proxy, encoding):
    assert "encoding" in proxy.endpoint().refusal(("client_encoding", encoding))["M"]
    with proxy.wire() as wire:
        assert wire.simple(f"SET client_encoding = '{encoding}'").error
        assert wire.extended("SELECT set_config('client_encoding', $1, false)", [encoding]).error
        assert wire.simple("SELECT 'é'").rows == [("é".encode(),)]


@pytest.mark.parametrize("encoding, text", [("LATIN1", "Chloé"), ("WIN1252", "5 €"),
                                            ("KOI8R", "заказ"), ("EUC_JP", "表")])
def test_other_encodings_work(start_proxy, postgres, encoding, text):
    proxy = start_proxy({"billing": postgres.source(pool_size=1)})
    sql = f"SELECT '{text}' AS \"{text}\", %s::text, convert_to('{text}', 'UTF8')"
    with proxy.connect(client_encoding=encoding) as first, proxy.connect() as second:
        with proxy.connect() as third:
            third.execute(f"SET NAMES '{encoding}'")
            assert first.info.encoding == third.info.encoding != second.info.encoding
            for conn in [first, second, third] * 8:
                cursor = conn.execute(sql, [text])
                assert cursor.fetchone() == (text, text, text.encode())
                assert cursor.description[0].name == text
            with raises("25006"):
                first.execute(f"SELECT '{text}', pg_advisory_lock(1)")


def test_a_match_compares_characters_not_bytes(proxy):
    sql = "SELECT %s::text AS name FROM scratch"
    with proxy.connect(options={"ground.match": "name=Chloé"}) as conn:
        try:
            conn.execute("SET client_encoding = LATIN1")
        except psycopg.Error:
            assert conn.info.encoding == "utf-8"
        with raises("GW001"):
            conn.execute(sql, ["ChloÃ©"])  # in LATIN1, the very bytes of the rule's UTF-8


@pytest.mark.parametrize("view, smuggler", [
    ("v_flip_strings", r"SELECT 'a\' AS x, ', nextval($$invoice_seq$$), flip_current() -- '"),
    ("v_flip_encoding", r"SELECT E'ぁ\', nextval($$invoice_seq$$) -- '"),
], ids=["strings", "encoding"])
@pytest.mark.parametrize("opening", ["SELECT 1", "BEGIN ISOLATION LEVEL REPEATABLE READ"])
def test_a_pipeline_cannot_outrun_a_change_of_lexer(unguarded, database, opening, view, smuggler):
    with unguarded.wire() as wire:
        wire.simple(opening)
        wire.exchange(unnamed(f"SELECT * FROM v_flip_current, {view}"), unnamed(smuggler), SYNC)
    assert database.admin.query("SELECT is_called FROM invoice_seq") == [(False,)]


def test_text_after_a_zero_byte_never_runs(unguarded, database):
    with unguarded.wire() as wire:
        assert wire.exchange(query(b"SELECT 1\0; SELECT pg_advisory_lock(1)")).sqlstate == "08P01"
    assert database.admin.query(ADVISORY_LOCKS) == [(0,)]


def test_a_hidden_advisory_lock_goes_while_the_client_is_idle(unguarded, database):
    with unguarded.connect() as conn:
        assert conn.execute("SELECT * FROM v_take_lock").fetchone() == (1,)
        wait_until(lambda: database.admin.query(ADVISORY_LOCKS) == [(0,)], "it is swept", seconds=3)


@pytest.mark.parametrize("attributes", [
    "SUPERUSER",
    "IN ROLE reader, pg_execute_server_program",
    "IN ROLE reader, pg_write_server_files",
    "NOINHERIT IN ROLE pg_write_server_files",
    "IN ROLE postgres",
])
def test_a_privileged_login_is_refused_with_the_sql_for_a_better_one(
        start_proxy, postgres, attributes):
    role = postgres.create_role(attributes=attributes)
    proxy = start_proxy({"refused": postgres.source(user=role),
                         "allowed": postgres.source(user=role, allow_privileged_role=True)})
    with pytest.raises(psycopg.Error) as caught:
        proxy.endpoint("refused").query("SELECT count(*) FROM pg_class")
    assert "CREATE ROLE" in str(caught.value) and "GRANT" in str(caught.value)
    assert proxy.endpoint("allowed").query("SELECT session_user::text") == [(role,)]


def test_check_reports_what_a_login_could_write(start_proxy, postgres, database):
    role = postgres.create_role(attributes="IN ROLE reader")
    database.admin.query(f"GRANT UPDATE ON customers TO {role}")
    writer, reader = (
        groundwire("check", "-c", start_proxy({"billing": database.source(user=user)}).ini,
                   "--connect") for user in (role, "reader"))
    assert "customers" in writer.stdout + writer.stderr
    assert reader.returncode == 0 and "customers" not in reader.stdout + reader.stderr
