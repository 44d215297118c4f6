"""The limits of SQLite, HTTP and MCP Sources: at each there is an answer, and past it an error."""

import http.client
import struct

import pytest

from mock_http import MockHttp, Raw, Reply
from mock_mcp import MockMcp, structured, tool
from records import LIMIT, fetch, refusal
from support.endpoint import raises
from support.sqlite import create_sqlite, sqlite_source
from support.system import KIB, MIB
from support.wire import SYNC, bind, execute, parse


@pytest.fixture(scope="module")
def api():
    with MockHttp() as mock:
        yield mock


@pytest.fixture(scope="module")
def proxy(start_module_proxy, api, tmp_path_factory):
    path = create_sqlite(tmp_path_factory.mktemp("limits") / "billing.db")
    return start_module_proxy({"lite": sqlite_source(path, statement_timeout_ms=30000),
                               "api": api.source(timeout=30)})


def letters(size):
    return f"printf('%.*c', {size}, 'a')"


@pytest.mark.parametrize("most, call, value", [
    (64 * MIB, "length(zeroblob({}))", 64 * MIB),
    (KIB, f"'a' LIKE {letters('{}')}", 0),
    (64 * KIB, f"instr({letters('{}')}, {letters(64 * KIB)})", 1),
], ids=["value", "pattern", "product"])
def test_sqlite_sizes(proxy, most, call, value):
    with proxy.connect("lite") as conn:
        assert conn.execute("SELECT " + call.format(most)).fetchall() == [(value,)]
        with raises("54000") as caught:
            conn.execute("SELECT " + call.format(most + 1))
        assert "at most" in caught.value.diag.message_detail


@pytest.mark.parametrize("call", ["instr({})", "replace({}, '')", "trim({})", "ltrim({})",
                                  "rtrim({})", "json_patch({})"])
def test_a_sqlite_function_that_would_take_hours_is_refused(proxy, call):
    with raises("54000"):
        proxy.endpoint("lite").query("SELECT " + call.format("zeroblob(4e6), zeroblob(2e6)"))


def test_sqlite_memory(proxy):
    with proxy.connect("lite") as conn:
        with raises("53200"):
            conn.execute("SELECT " + ", ".join(f"zeroblob({64 * MIB - n})" for n in range(17)))
        assert conn.execute("SELECT count(*) FROM orders").fetchall() == [(5,)]


def test_parameters_as_text(proxy):
    numeric, text = 1700, 25
    longest = struct.pack("!hhhhh", 1, 2**15 - 1, 0, 0, 1000)  # 128 KiB of digits
    sql = "SELECT " + " + ".join(f"length(${n + 1}::text)" for n in range(513))
    with proxy.wire("lite") as wire:
        wire.exchange(parse(sql, types=[numeric] * 512 + [text]), SYNC)
        at, past = (wire.exchange(bind([longest] * 512 + [last], formats=[1]), execute(), SYNC)
                    for last in (b"", b"x"))
    assert (at.rows, past.sqlstate) == ([(b"%d" % (64 * MIB),)], "54000")


def with_headers_of(size):
    start, end = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n", b"\r\n"
    whole, rest = divmod(size - len(start + end), 8000)
    lines = [b"X: ".ljust(length - 2, b"x") + b"\r\n" for length in [8000] * whole + [rest]]
    return Raw(start + b"".join(lines) + end + b"{}")


@pytest.mark.parametrize("most, reply", [
    (LIMIT, lambda size: Reply(b"{}".ljust(size))),
    (256 * KIB, with_headers_of),
], ids=["body", "headers"])
def test_http_replies(proxy, api, most, reply):
    api.routes = {"/at": reply(most), "/past": reply(most + 1)}
    with proxy.connect("api") as conn:
        assert str(most) in refusal("54000", conn, "/past")
        assert fetch(conn, "/at") == [{}]


def test_http_path(proxy, api):
    value = "x" * (16 * KIB - len("/a?q=%20"))
    api.routes = {"/a": {}}
    with proxy.connect("api") as conn:
        assert fetch(conn, "/a?q={v}", v=value + " ") == [{}]
        assert str(16 * KIB) in refusal("54000", conn, "/a?q={v}", v=value + " x")


def marked(count):
    return tool(inputSchema={"properties": {
        f"p{n}": {"type": "string", "x-mcp-header": f"P{n}"} for n in range(count)}})


def test_mcp(start_proxy, monkeypatch):
    monkeypatch.setattr(http.client, "_MAXLINE", MIB)
    with MockMcp(lambda arguments: structured({})) as mock:
        source = mock.source(timeout=30, pool_size=1)
        proxy = start_proxy({"paged": source,
                             "marked": source | {"arguments": {"p0": "{value}"}},
                             "large": source | {"arguments": {"all": ["{value}"] * 32}}})
        with proxy.connect("large") as conn:
            assert fetch(conn, value="x" * (LIMIT // 32)) == [{}]
            assert str(LIMIT) in refusal("54000", conn, value="x" * (LIMIT // 32 + 1))
        with proxy.connect("paged") as conn:
            mock.pages = [[]] * 100 + [[tool()]]
            assert "100 pages" in refusal("54000", conn, value="o1")
            del mock.pages[0]
            assert fetch(conn, value="o1") == [{}]
        with proxy.connect("marked") as conn:
            mock.pages = [[marked(101)]]
            assert "limit of 100" in refusal("54000", conn, value="o1")
            mock.pages = [[marked(100)]]
            assert fetch(conn, value="x" * 64 * KIB) == [{}]
            assert str(64 * KIB) in refusal("54000", conn, value="x" * (64 * KIB + 1))
