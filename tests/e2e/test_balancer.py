"""PROXY headers, and what follows from a client's true address."""

import socket

import pytest

from support.proxy import PASSWORD, groundwire
from support.system import wait_until
from support.wire import Wire

BALANCER = "127.0.0.9"
V2 = b"\r\n\r\n\0\r\nQUIT\n"


def version_1(client):
    return f"PROXY TCP4 {client} 127.0.0.1 12345 6433\r\n".encode()


def version_2(client):
    return V2 + b"\x21\x11\0\x0c" + socket.inet_aton(client) + bytes(8)


@pytest.fixture(scope="module")
def proxy(start_module_proxy):
    return start_module_proxy(users={"agent": {}, "near": {"auth": "trust", "password": None}},
                              settings={"trusted_proxies": ["192.0.2.1", "127.0.0.8/31"]})


def login(proxy, header, user="agent", tls=False, source=BALANCER):
    with Wire("127.0.0.1", proxy.port, source) as wire:
        wire.send(header)
        if tls:
            wire.start_tls(proxy.endpoint().tls_context())
        return wire.login([("user", user), ("database", "groundwire")], PASSWORD)


@pytest.mark.parametrize("header", [version_1, version_2])
def test_the_true_address_decides(proxy, header):
    assert login(proxy, header("127.0.0.5"), "near").status == "I"
    assert login(proxy, header("192.0.2.7"), tls=True).status == "I"
    assert "require TLS" in login(proxy, header("192.0.2.7")).error["M"]
    assert "local connection" in login(proxy, header("192.0.2.7"), "near", tls=True).error["M"]
    wait_until(lambda: 'user "near" from 192.0.2.7 failed' in proxy.log(), "it is logged")


@pytest.mark.parametrize("header", [b"PROXY UNKNOWN\r\n", V2 + b"\x20\0\0\0"])
def test_a_client_with_no_address_is_not_local(proxy, header):
    assert login(proxy, header, "near", tls=True).sqlstate == "28000"
    assert login(proxy, header, tls=True).status == "I"


@pytest.mark.parametrize("header", [version_1("127.0.0.5"), version_2("127.0.0.5")])
def test_only_a_balancer_is_believed_and_only_once(proxy, header):
    assert "only from trusted_proxies" in login(proxy, header, source="127.0.0.10").error["M"]
    assert "accepted once" in login(proxy, version_1("192.0.2.7") + header).error["M"]


def test_a_balancer_must_send_a_header(proxy):
    assert "expected a PROXY header" in login(proxy, b"", "near").error["M"]
    assert login(proxy, b"", "near", source="127.0.0.10").status == "I"


def test_a_malformed_network_is_a_fault(tmp_path):
    (tmp_path / "a.ini").write_text("[proxy]\ntrusted_proxies = 10.0.0.1/8\n")
    checked = groundwire("check", "-c", tmp_path / "a.ini")
    assert checked.returncode == 2 and 'a.ini:2: invalid trusted proxy "10.' in checked.stderr
