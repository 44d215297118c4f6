"""Listeners, the limit on clients, cancel requests and shutting down."""

import contextlib
import re
import resource
import signal
import socket
import struct
import tempfile
from pathlib import Path

import pytest

from support.process import descriptors, limited
from support.proxy import PASSWORD, groundwire
from support.system import PATIENCE, is_listening, wait_until
from support.wire import SSL_REQUEST, Wire, message, query

AGENT = [("user", "agent"), ("database", "groundwire")]


@pytest.fixture
def sockets():
    """A folder whose path is short enough for a Unix socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def restart(proxy, **settings):
    proxy.stop()
    proxy.settings |= settings
    proxy.write_configuration()
    proxy.start()


def start_sleeping(wire, database, seconds):
    wire.send(query(f"SELECT pg_sleep({seconds})"))
    wait_until(database.sleepers, "the statement runs")


def test_every_kind_of_address(start_proxy, sockets):
    proxy = start_proxy(tls=False)
    path = sockets / f".s.PGSQL.{proxy.port}"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    restart(proxy, listen=[sockets, f"localhost:{proxy.port}", "127.0.0.2:0"])
    picked = wait_until(lambda: re.search(r"listening on 127\.0\.0\.2:(\d+)", proxy.log()),
                        "the port is logged")[1]
    for where in ({"host": "localhost"}, {"host": "127.0.0.2", "port": picked},
                  {"host": str(sockets)}):
        with proxy.connect(**where) as conn:
            assert conn.info.parameter_status("ground.conditions") == "0"
    proxy.stop()
    assert not path.exists()


def test_an_address_in_use_is_left_to_its_server(start_proxy, sockets):
    proxy = start_proxy(tls=False)
    restart(proxy, listen=[f"127.0.0.1:{proxy.port}", sockets])
    proxy.connect().close()
    for address in (f"127.0.0.1:{proxy.port}", f"{sockets}:{proxy.port}"):
        proxy.settings["listen"] = address
        proxy.write_configuration()
        second = groundwire("serve", "-c", proxy.ini)
        assert second.returncode == 1 and "Address already in use" in second.stderr
    proxy.connect(host=str(sockets)).close()


def test_max_clients_turns_away_logins_but_not_cancels(start_proxy, database):
    proxy = start_proxy({"pg": database.source()}, settings={"max_clients": 3, "workers": 3})

    def try_login():
        with Wire("127.0.0.1", proxy.port) as wire:
            return wire.login(AGENT, PASSWORD).sqlstate

    with proxy.wire() as first, proxy.wire() as second, proxy.wire() as third:
        assert try_login() == "53300"
        for wire in (first, second, third):
            start_sleeping(wire, database, 60)
            wire.cancel()
            assert "user request" in wire.read_until().error["M"]
            wait_until(lambda: not database.sleepers(), "it has stopped")
    wait_until(lambda: try_login() is None, "there is room again")


def test_a_cancel_needs_the_right_key_and_may_use_tls(start_proxy, database):
    proxy = start_proxy({"pg": database.source()})

    def cancel(process, secret):
        with Wire("127.0.0.1", proxy.port) as other:
            other.start_tls(proxy.endpoint().tls_context())
            other.send(message("", struct.pack("!III", 80877102, process, secret)))
            assert other.receive(1) == b""

    with proxy.wire() as wire:
        process, secret = struct.unpack("!II", wire.greeting.of("K")[0].body)
        start_sleeping(wire, database, 60)
        cancel(process, secret ^ 1)
        cancel(process ^ 0xffffffff, secret)
        assert database.sleepers()
        cancel(process, secret)
        assert "user request" in wire.read_until().error["M"]


def test_stalled_logins_give_way_to_new_ones(start_proxy):
    proxy = start_proxy(settings={"max_clients": 1, "workers": 1})
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(Wire("127.0.0.1", proxy.port)) for _ in range(1001)]
        with proxy.wire() as wire:
            assert wire.greeting.status == "I"
        assert stalled[0].read_until().sqlstate == "53300"


def test_clients_wait_while_there_are_no_descriptors(start_proxy):
    proxy = start_proxy()
    proxy.connect().close()
    soft, hard = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard
    with contextlib.ExitStack() as stack:
        with limited(proxy, resource.RLIMIT_NOFILE, descriptors(proxy)):
            waiting = [stack.enter_context(Wire("127.0.0.1", proxy.port)) for _ in range(10)]
            wait_until(lambda: "Too many open files" in proxy.log(), "accepting fails")
        assert waiting[-1].login(AGENT, PASSWORD).status == "I"
    assert proxy.log().count("Too many open files") == 1


def test_sigterm_lets_a_statement_finish(start_proxy, database):
    proxy = start_proxy({"pg": database.source()})
    with proxy.wire() as idle, proxy.wire() as busy, Wire("127.0.0.1", proxy.port) as stranger, \
            Wire("127.0.0.1", proxy.port) as shaking:
        shaking.send(SSL_REQUEST)
        assert shaking.receive(1) == b"S"
        start_sleeping(busy, database, 1)
        proxy.process.send_signal(signal.SIGTERM)
        assert idle.read_until().sqlstate == stranger.read_until().sqlstate == "57P01"
        wait_until(lambda: not is_listening(proxy.port), "the listener is closed")
        replies = busy.read_until("")
        assert (replies.tags, replies.sqlstate) == (["SELECT 1"], "57P01")
        assert proxy.process.wait(PATIENCE) == 0


def test_a_second_signal_ends_busy_clients(start_proxy, database):
    proxy = start_proxy({"pg": database.source(statement_timeout_ms=300000)})
    with proxy.wire() as busy:
        start_sleeping(busy, database, 300)
        proxy.process.send_signal(signal.SIGINT)
        proxy.process.send_signal(signal.SIGTERM)
        assert busy.read_until().sqlstate == "57P01"
        assert proxy.process.wait(PATIENCE) == 0
    wait_until(lambda: not database.sleepers(), "it stops upstream")
