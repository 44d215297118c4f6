"""From the first byte of a connection to its first ReadyForQuery."""

import base64
import json
import ssl
import struct

import psycopg
import pytest

from support.proxy import PASSWORD, groundwire
from support.sqlite import create_sqlite, sqlite_source
from support.system import run, wait_until
from support.wire import GSSENC_REQUEST, SSL_REQUEST, Wire, message, query, startup

AGENT = [("user", "agent"), ("database", "billing")]
ORDER = "SELECT order_id, customer_id, status FROM orders WHERE order_id = '{}'"
ACCENTED = "cafe\u0301\u00a0\u2168"


def rule(source="billing"):
    check = {"source": source, "query": "SELECT status FROM orders WHERE order_id = %(value)s",
             "match": [{"column": "status", "value": "delivered"}]}
    return {"args": {"order_id": {"ground": {"checks": [check]}}}}


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres, certificates, tmp_path_factory):
    lite = sqlite_source(create_sqlite(tmp_path_factory.mktemp("sqlite") / "billing.db"))
    own = {"sources": "billing"}
    return start_module_proxy(
        {"billing": lite, "secret": lite, "east": postgres.source(), "west": postgres.source()},
        rules={"refund": rule()},
        users={
            "agent": own,
            "accented": own | {"password": ACCENTED},
            "plain": own | {"auth": "password", "password": ACCENTED},
            "trusted": own | {"auth": "trust", "password": None},
            "holder": own | {"auth": "cert", "password": None},
            "pinned": own | {"match": "customer_id=ctx.customer", "ctx.customer": "c1"},
            "strict": own | {"require_match": True},
            "host": own | {"sql": False},
            "one": {"sources": "east"},
            "two": {"sources": ["east", "west"]},
        },
        settings={"tls_ca": certificates / "ca.crt"})


@pytest.fixture
def wire(proxy):
    with Wire("127.0.0.1", proxy.port) as wire:
        yield wire


def works(proxy, user="agent", **keywords):
    with proxy.connect("billing", user, **keywords) as conn:
        return conn.execute("SELECT 'yes'").fetchone() == ("yes",)


def refusal(proxy, user="agent", dbname="billing", **keywords):
    with pytest.raises(psycopg.OperationalError) as caught:
        proxy.connect(dbname, user, **keywords)
    return str(caught.value)


def last_words(wire, *packets):
    """The SQLSTATE of the FATAL error with which the server answers, and closes."""
    replies = wire.exchange(*packets, until="")
    assert replies[-1].fields["S"] == "FATAL"
    return replies.sqlstate


def test_scram_with_and_without_tls_and_channel_binding(proxy):
    assert works(proxy, channel_binding="require")
    assert works(proxy, channel_binding="disable")
    assert works(proxy, sslmode="disable")


def test_psql_logs_in(proxy):
    assert run("psql", "-XAtc", "SELECT 'yes'", proxy.dsn()).stdout == "yes\n"


@pytest.mark.parametrize("user", ["accented", "plain"])
def test_passwords_are_normalised(proxy, user):
    assert works(proxy, user)
    assert works(proxy, user, password="caf\u00e9 IX")
    assert "password authentication failed" in refusal(proxy, user, password="cafe IX")


def test_an_unknown_user_looks_like_a_wrong_password(proxy):
    def attempt(user):
        with Wire("127.0.0.1", proxy.port) as wire:
            replies = wire.login([("user", user)], "not-the-password")
        assert replies.sqlstate == "28P01"
        salt = replies[1].body.split(b",")[1]
        return salt, [len(reply.body) for reply in replies], replies.error["M"].replace(user, "")

    assert attempt("ghost") == attempt("ghost")
    assert attempt("ghost")[0] != attempt("ghoul")[0]
    assert attempt("ghost")[1:] == attempt("agent")[1:]
    log = proxy.log()
    assert 'login of unknown user "ghost" from 127.0.0.1 failed' in log
    assert 'login of user "agent" from 127.0.0.1 failed' in log
    assert "not-the-password" not in log and PASSWORD not in log


def challenges(proxy, users):
    """The salt and the count of iterations that each user is given."""
    def challenge(user):
        with Wire("127.0.0.1", proxy.port) as wire:
            wire.exchange(startup([("user", user)]), until="R")
            first = b"SCRAM-SHA-256\0\0\0\0\x09n,,n=,r=a"
            salt, count = wire.exchange(message("p", first), until="R")[0].body.split(b",")[1:]
            return base64.b64decode(salt[2:]), int(count[2:])

    return [challenge(user) for user in users]


def verifier(iterations, salt):
    salt, key = (base64.b64encode(part).decode() for part in (salt, bytes(32)))
    return {"password": f"SCRAM-SHA-256${iterations}:{salt}${key}:{key}"}


def test_salts_are_alike_on_every_instance_and_owe_nothing_to_a_password(start_proxy, tmp_path):
    def salts(tls=True, password="one", **settings):
        proxy = start_proxy(users={"text": {"password": password}}, tls=tls, settings=settings)
        return set(challenges(proxy, ["text", "ghost"]))

    assert groundwire("cert", cwd=tmp_path).returncode == 0
    other_key = {"tls_cert": tmp_path / "server.crt", "tls_key": tmp_path / "server.key"}
    usual, given = salts(), salts(tls=False, salt_secret="x" * 32)
    assert salts(password="two") == usual
    assert salts(salt_secret="x" * 32) == given
    assert len(usual | given | salts(**other_key)) == 6


def test_unknown_users_take_after_every_kind_of_verifier(start_proxy):
    proxy = start_proxy(users={"agent": {}, "costly": verifier(10000, b"s" * 24)},
                        settings={"salt_secret": "x" * 32})
    found = challenges(proxy, [f"ghost{number}" for number in range(16)])
    assert {(len(salt), count) for salt, count in found} == {(16, 4096), (24, 10000)}


def test_a_plain_password_is_never_asked_for_in_clear(wire):
    replies = wire.login([("user", "plain")], ACCENTED)
    assert (replies.types, replies.sqlstate) == ("E", "28000")


def test_trust_asks_for_nothing_and_keeps_what_follows(wire):
    wire.send(startup([("user", "trusted"), ("database", "billing")]), query("SELECT 'yes'"))
    assert wire.read_until()[0] == ("R", bytes(4))
    assert wire.read_until().rows == [(b"yes",)]


def test_a_certificate_must_be_from_the_ca_and_name_the_user(proxy, certificates, tmp_path):
    def issue(name, *signer):
        cert, key = tmp_path / "client.crt", tmp_path / "client.key"
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-noenc", "-subj", f"/CN={name}", "-out", cert, "-keyout", key, *signer)
        return {"sslcert": str(cert), "sslkey": str(key)}

    ca = ("-CA", certificates / "ca.crt", "-CAkey", certificates / "ca.key")
    assert works(proxy, "holder", **issue("holder", *ca))
    for keywords in (issue("Holder", *ca), {}, {"sslmode": "disable"}):
        assert "certificate authentication failed" in refusal(proxy, "holder", **keywords)
    refusal(proxy, "holder", **issue("holder"))
    wait_until(lambda: "handshake failed: self-signed" in proxy.log(), "the cause is logged")


def test_gss_is_declined_and_tls_follows_on_the_same_socket(proxy, wire):
    wire.send(GSSENC_REQUEST)
    assert wire.receive(1) == b"N"
    wire.start_tls(proxy.endpoint().tls_context())
    assert wire.login(AGENT, PASSWORD).status == "I"
    assert not wire.socket.session.has_ticket


def test_without_a_certificate_tls_is_declined_once(start_proxy):
    with Wire("127.0.0.1", start_proxy(tls=False).port) as wire:
        wire.send(SSL_REQUEST)
        assert wire.receive(1) == b"N"
        assert last_words(wire, SSL_REQUEST) == "08P01"


def test_plaintext_after_an_ssl_request_is_refused(wire):
    assert last_words(wire, SSL_REQUEST, startup([("user", "trusted")])) == "08P01"


def test_tls_is_not_nested(proxy, wire):
    wire.start_tls(proxy.endpoint().tls_context())
    assert last_words(wire, SSL_REQUEST) == "08P01"


def start_direct_tls(proxy, wire, protocols):
    context = proxy.endpoint().tls_context()
    context.set_alpn_protocols(protocols)
    wire.socket = context.wrap_socket(wire.socket, server_hostname="127.0.0.1")


def test_direct_tls(proxy, wire):
    start_direct_tls(proxy, wire, ["h2", "postgresql"])
    assert wire.socket.selected_alpn_protocol() == "postgresql"
    assert wire.login(AGENT, PASSWORD).status == "I"


def test_direct_tls_needs_alpn(proxy, wire):
    start_direct_tls(proxy, wire, [])
    assert last_words(wire) == "08P01"


def test_another_alpn_protocol_fails_the_handshake(proxy, wire):
    with pytest.raises(ssl.SSLError):
        start_direct_tls(proxy, wire, ["http/1.1"])


def test_a_newer_minor_version_is_negotiated_down(wire):
    replies = wire.login([*AGENT, ("_pq_.novelty", "on")], PASSWORD, version=3 << 16 | 9999)
    assert replies[0] == ("v", struct.pack("!ii", 3 << 16, 1) + b"_pq_.novelty\0")
    assert replies.status == "I"


def test_a_login_may_come_a_byte_at_a_time(wire):
    wire.send = lambda data: [wire.socket.sendall(bytes([byte])) for byte in data]
    assert wire.login(AGENT, PASSWORD).status == "I"


def padded(size):
    pairs = [*AGENT, ("ground.arg.pad", "")]
    return [*AGENT, ("ground.arg.pad", "x" * (size - len(startup(pairs))))]


def test_a_startup_packet_may_reach_the_limit(wire):
    assert wire.login(padded(65536), PASSWORD).status == "I"


BAD_OPENINGS = {
    "past the limit": (startup(padded(65537)), "54000"),
    "far past the limit": (startup(padded(4 << 20)), "54000"),
    "version 2": (startup(AGENT, 2 << 16), "0A000"),
    "too short": (struct.pack("!i", 3), "08P01"),
    "no user": (startup([("database", "billing")]), "28000"),
    "two users": (startup([*AGENT, ("user", "trusted")]), "22023"),
    "replication": (startup([*AGENT, ("replication", "database")]), "0A000"),
    "a query for a password": (startup(AGENT) + query("SELECT 1"), "08P01"),
    "a long password": (startup(AGENT) + b"p" + struct.pack("!i", 4 + 8193), "54000"),
    "an empty SASL message": (startup(AGENT) + message("p"), "08P01"),
}


@pytest.mark.parametrize("name", BAD_OPENINGS)
def test_a_bad_opening_is_refused(wire, name):
    packet, sqlstate = BAD_OPENINGS[name]
    assert last_words(wire, packet) == sqlstate


def test_a_login_that_stalls_is_ended(start_proxy):
    port = start_proxy(settings={"login_timeout": 0.3}).port
    with Wire("127.0.0.1", port) as silent, Wire("127.0.0.1", port) as asked, \
            Wire("127.0.0.1", port) as shaking:
        asked.send(startup(AGENT))
        shaking.send(SSL_REQUEST)
        assert last_words(silent) == last_words(asked) == "54000"
        assert shaking.receive(2) == b"S"


def test_a_source_out_of_reach_looks_like_none(proxy):
    assert 'database "secret" does not exist' in refusal(proxy, dbname="secret")
    assert refusal(proxy, dbname="secret").replace("secret", "absent") == \
        refusal(proxy, dbname="absent")


def test_a_database_is_found_by_its_upstream_name(proxy):
    with proxy.connect("billing", "one") as conn:
        assert conn.execute("SELECT current_database()").fetchone() == ("billing",)
    assert "is ambiguous" in refusal(proxy, "two")


def test_settings_arrive_in_every_spelling(proxy):
    options = r"-c lock_timeout=1s --extra-float-digits=2 -cApplication_Name=a\ b"
    with proxy.wire("east", "one", startup={"options": options, "TimeZone": "Asia/Tokyo"}) as wire:
        shown = [wire.simple(f"SHOW {name}").rows[0][0] for name in
                 ("lock_timeout", "extra_float_digits", "application_name", "timezone")]
    assert shown == [b"1s", b"2", b"a b", b"Asia/Tokyo"]


def verdicts(wire):
    """For a delivered order of c1's, a pending one of c1's, one of c2's, and no order."""
    return [wire.simple(ORDER.format(order)).sqlstate for order in ("o1", "o2", "o3", "o0")]


@pytest.mark.parametrize("user, parameters, conditions, passes", [
    ("agent", {}, 0, "1111"),
    ("agent", {"ground.expect": "row"}, 0, "1110"),
    ("agent", {"ground.expect": "absent"}, 0, "0001"),
    ("agent", {"Ground.Match": "customer_id=ctx.customerId,status=arg.wanted",
               "options": "-c ground.ctx.customerId=c1 --ground.arg.wanted=pending"}, 2, "0100"),
    ("strict", {"ground.match": "status=delivered"}, 1, "1010"),
    ("pinned", {}, 1, "1100"),
    ("pinned", {"ground.match": "status=delivered"}, 2, "1000"),
    ("pinned", {"ground.expect": "any"}, 1, "1101"),
    ("pinned", {"ground.expect": "absent"}, 1, "0001"),
])
def test_the_match_in_force(proxy, user, parameters, conditions, passes):
    with proxy.wire("billing", user, startup=parameters) as wire:
        assert wire.greeting.parameters["ground.conditions"] == str(conditions)
        assert verdicts(wire) == [None if passed == "1" else "GW001" for passed in passes]


@pytest.mark.parametrize("padding", [0, 15000])
def test_a_client_brings_a_rule(proxy, padding):
    body = rule()
    body["args"]["order_id"]["ground"]["checks"][0]["query"] += " /*" + "x" * padding + "*/"
    text = "base64url:" + base64.urlsafe_b64encode(json.dumps(body).encode()).decode()
    with proxy.connect("groundwire", options={"ground.rule.Pay-Out": text}) as conn:
        answers = [conn.execute("SELECT * FROM ground.check('Pay-Out', %s)",
                                [json.dumps({"order_id": order})]).fetchone()[0]
                   for order in ("o1", "o2")]
    assert answers == ["allow", "block"]


def test_a_rule_cannot_tell_a_source_out_of_reach_from_none(proxy):
    hidden, absent = (refusal(proxy, options={"ground.rule.r": json.dumps(rule(name))})
                      for name in ("secret", "absent"))
    assert hidden.replace("secret", "absent") == absent


@pytest.mark.parametrize("user, options, cause", [
    ("agent", {"ground.matches": "a=b"}, 'unrecognized startup parameter "ground.matches"'),
    ("agent", {"ground.ctx.": "a"}, 'unrecognized startup parameter "ground.ctx."'),
    ("agent", {"ground.match": "status"}, "cannot use ground.match: "),
    ("agent", {"ground.match": ""}, "cannot use ground.match: "),
    ("agent", {"ground.match": "[]"}, "cannot use ground.match: "),
    ("agent", {"ground.match": "a=ctx.nobody"}, "nobody"),
    ("agent", {"ground.expect": "rows"}, "cannot use ground.expect: "),
    ("agent", {"ground.rule.r": "{"}, "cannot use ground.rule.r: "),
    ("agent", {"ground.rule.r": "{" + " " * 9000}, "cannot use ground.rule.r: "),
    ("agent", {"ground.rule.refund": json.dumps(rule())}, "would hide a configured rule"),
    ("agent", "-c ground.match=a=b -c GROUND.MATCH=c=d", '"ground.match" is given twice'),
    ("agent", r"-c ground.ctx.name=Jos\u00e9", "backslash"),
    ("agent", "-c ground.ctx.status=in transit", "expected -c name=value"),
    ("host", {"ground.rule.r": json.dumps(rule())}, "may use configured rules only"),
    ("pinned", {"ground.ctx.customer": "c2"}, "is pinned"),
    ("pinned", {"ground.ctx.CUSTOMER": "c2"}, "is pinned"),
    ("strict", {"ground.expect": "row"}, "must connect with a ground.match"),
], ids=lambda value: str(value)[:40])
def test_the_cause_is_in_the_message(proxy, user, options, cause):
    assert cause in refusal(proxy, user, options=options).splitlines()[0]
