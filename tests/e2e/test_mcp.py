"""MCP Sources, against a server on the official SDK and against a mock that can misbehave."""

import contextlib
import itertools
import json
import subprocess
import urllib.request

import pytest

from mock_http import Raw, Reply, in_turn
from mock_mcp import EVENT_STREAM, MockMcp, event, rpc_error, structured, text, tool
from records import DRIVERS, ORDER, SECRET, check_command, fetch, one_check, refusal, verdict
from support.system import ROOT, wait_until

WAYS = ["modern/json", "modern/sse", "legacy/json", "legacy/sse", "stateless"]
OPENINGS = {
    "modern": ["server/discover"],
    "legacy": ["server/discover", "initialize", "notifications/initialized"],
}


@pytest.fixture(scope="module")
def sdk():
    """The address of tests/mcp-server."""
    with subprocess.Popen(["node", ROOT / "tests" / "mcp-server" / "server.js"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def ask_sdk(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read()


def named(way, name):
    return f"{way.replace('/', '-')}-{name}"


@pytest.fixture(scope="module")
def proxy(sdk, start_module_proxy):
    tools = {
        "get_order": {"select": "order"},
        "echo": {"arguments": {"id": "{value}", "page": {"size": "{size}"}}},
        "fail": {},
        "refund": {},
        "missing": {},
    }
    sources = {
        named(way, name): {"adapter": "mcp", "endpoint": f"{sdk}/{way}", "tool": name,
                           "arguments": {"id": "{value}"}, "pool_size": 1, **fields}
        for way in WAYS for name, fields in tools.items()}
    match = [{"column": "customer_id", "arg": "customer"}]
    rules = {named(way, "owns"): one_check(named(way, "get_order"), match=match) for way in WAYS}
    return start_module_proxy(sources, rules=rules)


@pytest.mark.parametrize("driver", DRIVERS)
def test_drivers_fetch(proxy, driver):
    assert driver(proxy.endpoint("modern-json-get_order"), None) == [ORDER]


@pytest.mark.parametrize("way", WAYS)
def test_sdk_grounds_an_action(proxy, sdk, way):
    with proxy.connect(named(way, "get_order")) as conn:
        assert fetch(conn, value="o1") == [ORDER]
        assert fetch(conn, value="o9") == []
        ask_sdk(sdk + "/expire")
        assert verdict(conn, named(way, "owns"), id="o1", customer="c1") == "allow"
        assert verdict(conn, named(way, "owns"), id="o1", customer="c2") == "block"


@pytest.mark.parametrize("way", WAYS)
def test_sdk_refusals(proxy, sdk, way):
    for name, sqlstate in {"refund": "25006", "fail": "38000", "missing": "42704"}.items():
        with proxy.connect(named(way, name)) as conn:
            refusal(sqlstate, conn, value=SECRET)
    assert ask_sdk(sdk + "/refunds") == b"0"


@pytest.mark.parametrize("way", ["modern/json", "legacy/sse"])
def test_sdk_accepts_mirrored_headers(proxy, way):
    """The SDK rejects a modern call whose headers disagree with its arguments."""
    with proxy.connect(named(way, "echo")) as conn:
        for value in ("o1", "", " o1 ", "José", "a\r\nX: 1", "=?base64?YQ==?="):
            assert fetch(conn, value=value, size=3) == [{"id": value, "page": {"size": 3}}]


@pytest.fixture
def start(start_proxy):
    """Gives a mock, a proxy with one link to it, and a connection to that."""
    with contextlib.ExitStack() as stack:
        def start(fields=None, **options):
            mock = stack.enter_context(MockMcp(**options))
            proxy = start_proxy({"crm": mock.source(pool_size=1, **fields or {})})
            return mock, proxy, stack.enter_context(proxy.connect())

        yield start


def last_id(mock):
    return mock.messages("tools/call")[-1]["id"]


@pytest.mark.parametrize("sse", [False, True])
@pytest.mark.parametrize("era", OPENINGS)
def test_the_whole_dialogue(start, era, sse):
    mock, proxy, conn = start({"headers": {"X-Key": SECRET}}, era=era, sse=sse)
    mock.pages = [[tool("a")], [], [tool("b"), tool()], [tool("c")]]
    assert mock.requests == []
    assert fetch(conn, value=7) == [{"id": 7}]
    assert mock.methods() == OPENINGS[era] + ["tools/list"] * 3 + ["tools/call"]
    assert fetch(conn, value="7") == [{"id": "7"}]
    assert len(mock.messages("server/discover")) == 1
    conn.close()
    proxy.stop()
    assert mock.sessions == {}
    assert all(request.headers["X-Key"] == SECRET for request in mock.requests)


def test_outputs(start):
    mock, _, conn = start()
    as_text = text(json.dumps(ORDER))
    for result in (as_text, text("{}") | {"structuredContent": ORDER}, structured([ORDER]),
                   as_text | {"structuredContent": None, "isError": False}):
        mock.call = in_turn(result)
        assert fetch(conn, value="o1") == [ORDER]
    mock.call = in_turn(structured({"result": ORDER}))
    assert fetch(conn, select="result", value="o1") == [ORDER]
    assert "takes no path" in refusal("22023", conn, "/orders", value="o1")
    assert "{value}" in refusal("22023", conn)


@pytest.mark.parametrize("era", OPENINGS)
def test_a_fault_is_an_error_without_values(start, era):
    mock, _, conn = start(era=era)

    def stream(*chunks):
        return Reply(iter(chunks), headers=EVENT_STREAM)

    for result, sqlstate in [
        (text(SECRET), "22P02"),
        (text("[]", "[]"), "22000"),
        (structured(None), "22000"),
        (text(SECRET) | {"isError": True, "structuredContent": []}, "38000"),
        (structured([]) | {"resultType": "input_required"}, "38000"),
        (Reply({"jsonrpc": "2.0", "id": -1, "result": structured([])}), "22000"),
        (Reply(SECRET.encode()), "22P02"),
        (Reply(status=202), "38000"),
        (Reply(status=307, headers={"Location": mock.url + "/mcp"}), "38000"),
        (Reply(status=404), "38000"),
        (Reply(status=503), "08006"),
        (Raw(), "08006"),
        (stream(event(id=-1, result=structured([]))), "08006"),
        (stream(f"data: {SECRET}\n\n".encode()), "22P02"),
        (stream(*itertools.repeat(b":" * (1 << 20), 17)), "54000"),
    ]:
        mock.call = in_turn(result)
        refusal(sqlstate, conn, value=SECRET)
    mock.call = lambda _: rpc_error(-32602, number=last_id(mock), message=SECRET)
    assert "-32602" in refusal("38000", conn, value=SECRET)
    mock.call = structured
    assert fetch(conn, value="o1") == [{"id": "o1"}]


def test_a_tool_that_is_not_read_only_is_never_called(start):
    mock, _, conn = start()
    for hint in (None, False, "true", 1):
        mock.pages = [[tool(annotations={"readOnlyHint": hint})]]
        refusal("25006", conn, value="o1")
    mock.pages = [[tool(), tool(annotations=None)]]
    refusal("25006", conn, value="o1")
    mock.pages = [[]] * 101
    refusal("54000", conn, value="o1")
    assert mock.messages("tools/call") == []


def test_the_list_is_not_trusted_for_ever(start):
    mock, _, conn = start(era="legacy")
    assert fetch(conn, value="o1")
    mock.pages = [[tool(annotations={})]]

    def refused():
        try:
            fetch(conn, value="o1")
        except conn.InternalError as error:
            return error

    assert wait_until(refused, "the tool is refused").sqlstate == "25006"
    assert mock.methods()[-1] == "tools/list"


def test_expired_sessions_and_changes_of_era_go_unseen(start):
    mock, _, conn = start(era="legacy")
    for mock.era, mock.expired_status, mock.version in [
            ("legacy", 404, "2025-11-25"), ("legacy", 404, "2025-11-25"),
            ("legacy", 400, "2025-11-25"), ("modern", 404, None), ("legacy", 404, "2025-03-26")]:
        mock.sessions.clear()
        mock.hang_up()
        assert fetch(conn, value="o1") == [{"id": "o1"}]
    mock.version = "2024-11-05"
    refusal("0A000", conn, value="o1")


def test_a_refused_login_says_nothing_of_the_era(start):
    mock, _, conn = start()
    mock.routes["/mcp"] = Reply(status=401)
    refusal("28000", conn, value="o1")
    assert mock.methods() == ["server/discover"]


def test_a_stream_that_never_ends(start):
    mock, _, conn = start()

    def events():
        yield event(id=last_id(mock), result=structured(ORDER | {"padding": "x" * 200000}))
        mock.closing.wait()

    mock.call = lambda _: Reply(events(), headers=EVENT_STREAM)
    for _ in range(2):
        assert fetch(conn, value="o1")[0].items() > ORDER.items()


def test_a_legacy_stream_is_resumed_and_its_requests_are_answered(start):
    mock, _, conn = start(era="legacy")

    def responses():
        return [message for message in mock.messages() if "method" not in message]

    def rest():
        yield event(id="p", method="ping")
        wait_until(responses, "the ping is answered")
        yield event(id=last_id(mock), method="roots/list")
        wait_until(lambda: len(responses()) == 2, "the request is refused")
        yield event(id=last_id(mock), result=structured(ORDER))

    mock.call = lambda _: Reply(iter([b"id: e1\nretry: 10\ndata:\n\ndata: {cut"]),
                                headers=EVENT_STREAM)
    refusal("08006", conn, value="o1")
    mock.resume = lambda request: Reply(rest(), headers=EVENT_STREAM)
    assert fetch(conn, value="o1") == [ORDER]
    assert {request.headers["Last-Event-ID"] for request in mock.requests
            if request.method == "GET"} == {"e1"}
    pong, refused = responses()
    assert (pong["id"], pong["result"], refused["error"]["code"]) == ("p", {}, -32601)


def test_a_slow_legacy_call_is_cancelled(start):
    mock, _, conn = start({"timeout": 1}, era="legacy")
    mock.call = in_turn(Reply(delay=60), structured(ORDER))
    refusal("57014", conn, value="o1")
    wait_until(lambda: not mock.sessions, "the session is ended")
    [cancelled] = mock.messages("notifications/cancelled")
    assert cancelled["params"] == {"requestId": last_id(mock)}
    assert fetch(conn, value="o1") == [ORDER]


def test_check_connect_lists_but_does_not_call(tmp_path, certificates):
    with MockMcp(era="legacy", certificates=certificates) as mock:
        source = mock.source(ca_file=certificates / "ca.crt")
        done = check_command(tmp_path, source, "--connect")
        assert done.returncode == 0 and "MCP 2025-11-25" in done.stdout
        assert mock.methods() == OPENINGS["legacy"] + ["tools/list"]
        assert mock.sessions == {}

        mock.pages = [[tool(annotations={})]]
        done = check_command(tmp_path, source, "--connect")
        assert done.returncode == 1 and "not read-only" in done.stdout
        assert "certificate" in check_command(tmp_path, mock.source(), "--connect").stdout
        assert "must map names" in check_command(tmp_path, source | {"arguments": [1]}).stderr
