"""Connections that never log in, or never finish a request, while other clients are served."""

import base64
import concurrent.futures
import contextlib
import hashlib
import hmac
import itertools
import socket
import ssl
import struct
import time

import pytest

from support.load import Load, lookup
from support.process import is_sanitized, memory, sockets, stopped
from support.proxy import PASSWORD
from support.sqlite import create_sqlite, sqlite_source
from support.system import KIB, PATIENCE, free_port, reset_on_close, wait_until
from support.wire import GSSENC_REQUEST, SSL_REQUEST, Wire, message, startup

BALANCER = "127.0.0.9"


def cheap_verifier():
    """Of PASSWORD, with one iteration, so that thousands of logins take no time."""
    salted = hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), b"salt", 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    keys = map(base64.b64encode, (b"salt", stored, hmac.digest(salted, b"Server Key", "sha256")))
    return (b"SCRAM-SHA-256$1:%s$%s:%s" % tuple(keys)).decode()


def identity(user="guest"):
    return [("user", user), ("database", "billing")]


def launch(start, folder, **settings):
    cheap = {"password": cheap_verifier()}
    port = free_port()
    proxy = start({"billing": sqlite_source(create_sqlite(folder / "billing.db"))},
                  users={"regular": {"auth": "trust", "password": None}, "guest": cheap,
                         "plain": cheap | {"auth": "password"}},
                  settings={"trusted_proxies": BALANCER, "http_listen": f"127.0.0.1:{port}",
                            **settings})
    proxy.http_port = port
    wait_until(lambda: "serving http" in proxy.log(), "it serves HTTP")
    return proxy


@contextlib.contextmanager
def serving_others(proxy):
    """Two clients get right answers throughout, and no socket is left afterwards."""
    before = sockets(proxy)
    with Load(proxy.endpoint(), clients=2, pause=0.03) as load:
        yield load
    wait_until(lambda: sockets(proxy) <= before, "every socket is closed")


@pytest.fixture(scope="module")
def shared(start_module_proxy, tmp_path_factory):
    """A login that was left behind would outlast the test."""
    return launch(start_module_proxy, tmp_path_factory.mktemp("strangers"), login_timeout=600)


@pytest.fixture
def proxy(shared):
    with serving_others(shared):
        yield shared


class Vanished(Exception):
    pass


class Stranger(Wire):
    """Gives up after `allowance` bytes, those of TLS included. With a `pause`, each goes alone."""

    def __init__(self, proxy, source=None, allowance=2**30, pause=0):
        super().__init__("127.0.0.1", proxy.port, source)
        self.allowance = allowance
        self.pause = pause
        self.tls = None
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def _transmit(self, data):
        allowed = data[:self.allowance]
        for piece in [bytes([byte]) for byte in allowed] if self.pause else [allowed]:
            self.socket.sendall(piece)
            time.sleep(self.pause)
        self.allowance -= len(allowed)
        if not self.allowance:
            raise Vanished

    def _pump(self, step, *arguments):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return step(*arguments)
            self._transmit(self.outgoing.read())
            if not self.incoming.write(self.socket.recv(16 * KIB)):
                raise ConnectionResetError

    def shake_hands(self, context):
        self.tls = context.wrap_bio(self.incoming, self.outgoing)
        self._pump(self.tls.do_handshake)

    def send(self, *messages):
        if self.tls:
            self.tls.write(b"".join(messages))
        self._transmit(self.outgoing.read() if self.tls else b"".join(messages))

    def receive(self, size):
        if not self.tls:
            return super().receive(size)
        data = b""
        while len(data) < size:
            data += self._pump(self.tls.read, size - len(data))
        return data

    def ask(self, request, answer):
        self.send(request)
        assert self.receive(1) == answer

    def log_in(self, user="guest", *more):
        assert self.login([*identity(user), *more], PASSWORD).status == "I"
        lookup(self, 7)


def tls_context(version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = version
    context.set_ecdh_curve("prime256v1")
    context.set_alpn_protocols(["postgresql"])
    return context


TLS_1_2, TLS_1_3 = tls_context(ssl.TLSVersion.TLSv1_2), tls_context(ssl.TLSVersion.TLSv1_3)


def in_clear(wire):
    wire.log_in()


def through_a_balancer(wire):
    wire.send(b"PROXY TCP4 127.0.0.5 127.0.0.1 12345 6433\r\n")
    wire.log_in("regular")


def over_tls(wire):
    wire.ask(GSSENC_REQUEST, b"N")
    wire.ask(SSL_REQUEST, b"S")
    wire.shake_hands(TLS_1_3)
    wire.log_in()


def over_direct_tls_1_2_by_password(wire):
    wire.shake_hands(TLS_1_2)
    wire.log_in("plain")


def to_cancel(wire):
    wire.ask(message("", struct.pack("!III", 80877102, 1 << 22 | 1, 7)), b"")


OPENINGS = [in_clear, through_a_balancer, over_tls, over_direct_tls_1_2_by_password, to_cancel]


def source_of(opening):
    return BALANCER if opening is through_a_balancer else None


@pytest.mark.parametrize("opening", OPENINGS)
def test_vanishing_after_any_byte(proxy, opening):
    for allowance in itertools.count():
        with Stranger(proxy, source_of(opening), allowance) as wire:
            if allowance % 2:
                reset_on_close(wire.socket)
            with contextlib.suppress(Vanished):
                opening(wire)
                break
    assert allowance > 16


@pytest.mark.parametrize("opening", OPENINGS)
def test_trickling_a_byte_at_a_time(proxy, opening):
    with Stranger(proxy, source_of(opening), pause=0.0002) as wire:
        opening(wire)


def test_vanishing_while_another_thread_reads_the_startup_packet(proxy):
    for _ in range(5):
        with Stranger(proxy) as wire:
            reset_on_close(wire.socket)
            wire.send(startup([*identity("regular"), ("ground.arg.pad", "x" * 60 * KIB)]))


@pytest.mark.parametrize("handshake", [False, True])
def test_plaintext_after_the_answer_to_an_ssl_request_is_never_read(proxy, handshake):
    with Stranger(proxy) as wire:
        wire.ask(SSL_REQUEST, b"S")
        if handshake:
            wire.shake_hands(TLS_1_3)
        # In one write with the end of the handshake, so that it is read along with it.
        wire.socket.sendall(wire.outgoing.read() + startup(identity("regular")))
        answer = Wire.receive(wire, 1000)
    assert answer == b"" or (answer[0] in (21, 23) and len(answer) < 30), "more than an alert"


@pytest.mark.parametrize("tls", [False, True])
def test_trickling_wins_no_time(start_proxy, tmp_path, tls):
    proxy = launch(start_proxy, tmp_path, login_timeout=1.5)
    with serving_others(proxy), Stranger(proxy, pause=0.1) as wire:
        with pytest.raises(ConnectionError):
            wire.shake_hands(TLS_1_3) if tls else wire.send(startup(identity("x" * 200)))
        assert "login took longer than the limit of 1500 ms" in proxy.log()


def test_a_flood_of_failed_logins(start_proxy, tmp_path):
    def fail(number):
        user = ["guest", f"ghost{number}", ""][number % 3]
        with Wire("127.0.0.1", proxy.port) as wire:
            pairs = [*identity(user), ("ground.arg.pad", "x" * 4 * KIB)]
            assert wire.login(pairs, "wrong").sqlstate == ("28P01" if user else "28000")

    def attempt(number):
        if number % 100:
            return fail(number)
        with Stranger(proxy) as wire:
            wire.log_in()

    proxy = launch(start_proxy, tmp_path, login_timeout=600, max_clients=10)
    with serving_others(proxy), contextlib.ExitStack() as stalled, \
            concurrent.futures.ThreadPoolExecutor(4) as pool:
        for _ in range(50):  # five times max_clients, each asked for its password
            stalled.enter_context(Stranger(proxy)).exchange(startup(identity()), until="R")
        list(pool.map(attempt, range(200)))
        before = memory(proxy)
        list(pool.map(attempt, range(1500)))
        assert memory(proxy) - before < 1500 * KIB or is_sanitized()


def test_a_burst_of_handshakes_holds_up_nobody_else(start_proxy, tmp_path):
    proxy = launch(start_proxy, tmp_path, login_timeout=600, workers=1)
    hello = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        TLS_1_3.wrap_bio(ssl.MemoryBIO(), hello).do_handshake()
    with serving_others(proxy), contextlib.ExitStack() as stack:
        *burst, last, other = (stack.enter_context(Stranger(proxy)) for _ in range(500))
        other.ask(GSSENC_REQUEST, b"N")
        for wire in (last, *burst):
            wire.ask(SSL_REQUEST, b"S")
        # The log then shows the order in which it saw to them.
        with stopped(proxy):
            for wire, data in zip(burst, itertools.repeat(hello.read())):
                wire.send(data)
            last.send(b"no handshake")
            other.send(startup([]))
        wait_until(lambda: "handshake failed" in proxy.log(), "the last has had its turn")
        assert proxy.log().index("no user name") < proxy.log().index("handshake failed")
        assert [wire.receive(1) for wire in burst] == [b"\x16"] * len(burst)


@pytest.mark.parametrize("in_options", [0, 497])
def test_the_count_of_startup_parameters(proxy, in_options):
    def login(count):
        names = [f"ground.arg.a{number}" for number in range(count - 3)]
        options = " ".join(f"-c {name}=1" for name in names[:in_options])
        with Stranger(proxy) as wire:
            return wire.login([*identity(), ("options", options),
                               *((name, "1") for name in names[in_options:])], PASSWORD)

    assert login(500).status == "I"
    assert login(501).sqlstate == "54000" and "500 parameters" in login(501).error["M"]


def test_the_size_of_a_scram_message(proxy):
    def answer(size):
        first = b"n,,n=,r=".ljust(size - 18, b"a")
        with Stranger(proxy) as wire:
            wire.exchange(startup(identity()), until="R")
            body = b"SCRAM-SHA-256\0" + struct.pack("!i", len(first)) + first
            return wire.exchange(message("p", body), until="RE")

    assert answer(8 * KIB).types == "R"
    assert answer(8 * KIB + 1).sqlstate == "54000"
    assert "8192 bytes" in answer(8 * KIB + 1).error["M"]


def test_the_size_of_a_password(proxy):
    def answer(size):
        with Stranger(proxy) as wire:
            wire.shake_hands(TLS_1_3)
            return wire.login(identity("plain"), "x" * (size - 1)).sqlstate

    assert (answer(8 * KIB), answer(8 * KIB + 1)) == ("28P01", "54000")


def test_the_size_of_a_proxy_header(proxy):
    def login(size):
        with Stranger(proxy, BALANCER) as wire:
            wire.send(b"PROXY UNKNOWN ".ljust(size - 2, b"x") + b"\r\n")
            return wire.login(identity()).error["M"]

    assert (login(107), login(108)) == ("connections from other hosts require TLS",
                                        "invalid PROXY header")


def visit(proxy):
    return socket.create_connection(("127.0.0.1", proxy.http_port), PATIENCE)


def status(proxy, *parts):
    """None if it hangs up without an answer."""
    with visit(proxy) as client:
        with contextlib.suppress(ConnectionError):
            for part in parts:
                client.sendall(part)
        with contextlib.suppress(ConnectionError):
            return int(client.recv(12)[9:] or 0) or None


HEALTH = b"GET /healthz HTTP/1.1\r\n"
POST = b"POST /healthz HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def test_the_size_of_http_headers(proxy):
    def ask(size):  # the ends of lines do not count
        return status(proxy, HEALTH, b"X: ".ljust(size - len(HEALTH) + 2, b"x"), b"\r\n\r\n")

    assert (ask(16 * KIB), ask(16 * KIB + 1)) == (200, 400)


def test_the_size_of_an_http_body(proxy):
    def sized(size):
        return POST + b"Content-Length: %d\r\n\r\n" % size

    body = bytes(KIB * KIB)
    assert status(proxy, sized(len(body)), body) == 405
    assert status(proxy, sized(len(body) + 1)) == 413
    assert status(proxy, CHUNKED, b"100000\r\n", body, b"\r\n0\r\n\r\n") == 405
    assert status(proxy, CHUNKED, b"100000\r\n", body, b"\r\n1\r\n") == 413


def test_the_size_of_a_whole_http_request(proxy):
    assert status(proxy, CHUNKED.ljust(2 * KIB * KIB - 4, b"0"), b"\r\n\r\n") == 405
    with visit(proxy) as client, contextlib.suppress(ConnectionResetError):
        client.sendall(CHUNKED.ljust(2 * KIB * KIB + 1, b"0"))
        client.settimeout(9)  # sooner than a request that is merely slow
        assert client.recv(1) == b""


@pytest.mark.parametrize("start, filler", [
    (b"GET /", b"x"),
    (HEALTH, b"X: y\r\n"),
    (HEALTH + b"X: y\r\n", b" z\r\n"),
    (CHUNKED, b"\r\n"),
    (CHUNKED + b"0\r\n", b"X: y\r\n"),
], ids=["path", "headers", "folded header", "blank lines", "trailers"])
def test_an_endless_http_request_is_cut_off(proxy, start, filler):
    piece = filler * (KIB * KIB // len(filler))
    with visit(proxy) as client, pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(64):  # more than the kernel's buffers take
            client.sendall(piece)
    assert status(proxy, HEALTH, b"\r\n") == 200


def test_an_http_request_may_be_cut_short_anywhere(proxy):
    request = b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
    for size in range(len(request) + 1):
        with visit(proxy) as client:
            client.sendall(request[:size])
    assert status(proxy, request) == 200


def test_a_slow_http_request_is_ended_while_others_are_answered(proxy):
    def is_open(client):
        with contextlib.suppress(ConnectionError):
            return client.send(b"x")

    def all_are_closed():
        assert status(proxy, HEALTH, b"\r\n") == 200
        time.sleep(0.2)
        return not [client for client in (header, body) if is_open(client)]

    began = time.monotonic()
    with visit(proxy) as silent, visit(proxy) as header, visit(proxy) as body:
        header.sendall(HEALTH + b"X: ")
        body.sendall(POST + b"Content-Length: 1000\r\n\r\n")
        wait_until(all_are_closed, "those that trickle are closed")
        assert time.monotonic() - began > 9.9 and silent.recv(1) == b""
