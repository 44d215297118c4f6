"""HTTP Sources, against a mock API on loopback."""

import concurrent.futures
import email.utils
import gzip
import itertools
import json
import threading
import time

import pytest

from mock_http import MockHttp, Raw, Reply, in_turn
from records import (DRIVERS, LIMIT, ORDER, SECRET, check_command, fetch, one_check, refusal,
                     verdict)
from support import wire
from support.endpoint import raises
from support.proxy import groundwire
from support.system import free_port, wait_until

DELIVERED = [{"column": "status", "value": "delivered"}]
LOOKUP = {"path": "/orders/{value}"}
RULES = {
    "exists": one_check("api", **LOOKUP, match=DELIVERED),
    "retried": one_check("api", **LOOKUP, match=DELIVERED, retries=2),
    "absent": one_check("api", **LOOKUP, expect="absent"),
    "gone": one_check("api", **LOOKUP, expect="absent", absent_status=[404], select="data"),
    "search": one_check("api", path="/shops/{shop}/search", method="POST", match=DELIVERED,
                        body={"id": "{value}", "all": [{"least": "{amount}"}, "at {shop}"]}),
}


@pytest.fixture(scope="module")
def server():
    with MockHttp() as mock:
        yield mock


@pytest.fixture(scope="module")
def proxy(start_module_proxy, server):
    source = server.source(base_url=server.url + "/v1/", pool_size=1, timeout=20,
                           headers={"Authorization": "Bearer ${env:TOKEN}"},
                           post_paths=["/shops/{name}/search"])
    return start_module_proxy({
        "api": source,
        "hasty": source | {"timeout": 0.3},
        "wide": source | {"pool_size": 3},
        "down": source | {"base_url": f"http://127.0.0.1:{free_port()}"},
    }, rules=RULES, env={"TOKEN": SECRET})


@pytest.fixture
def api(server):
    server.routes = {"/v1/orders/o1": ORDER}
    server.requests.clear()
    return server


@pytest.fixture
def conn(proxy, api):
    with proxy.connect("api") as connection:
        yield connection
        api.routes["/v1/ping"] = {}
        assert fetch(connection, "/ping") == [{}]
    assert SECRET not in proxy.log()


@pytest.mark.parametrize("driver", DRIVERS)
def test_drivers_fetch(proxy, api, driver):
    assert driver(proxy.endpoint("api"), "/orders/{value}") == [ORDER]
    [request] = api.requests
    assert (request.method, request.headers["Authorization"]) == ("GET", "Bearer " + SECRET)


def test_numbers_keep_every_digit_in_both_formats(proxy, api):
    record = b'{"a":19.90,"b":123456789012345678901234567890,"c":0.10000000000000000001}'
    api.routes["/v1/n"] = Reply(record)
    with proxy.wire("api") as client:
        for results, prefix in [([0], b""), ([1], b"\1")]:
            replies = client.extended("SELECT * FROM ground.fetch('{}', '/n')", results=results)
            [column] = replies.of("T")[0].columns
            assert (column.name, column.type, column.format) == ("record", 3802, *results)
            assert (replies.rows, replies.tags) == ([(prefix + record,)], ["SELECT 1"])


def test_a_row_limit_suspends_the_portal(proxy, api):
    api.routes["/v1/all"] = [{"n": n} for n in range(3)]
    with proxy.wire("api") as client:
        replies = client.exchange(wire.parse("SELECT * FROM ground.fetch('{}', '/all')"),
                                  wire.bind(), wire.execute(limit=2), wire.execute(), wire.SYNC)
    assert replies.types == "12DDsDCZ"


def test_select(conn, api):
    api.routes["/v1/page"] = {"data": [{"order": ORDER}], "none": None, "empty": [], "n": 1}
    assert fetch(conn, "/page", "data.0.order") == [ORDER]
    assert fetch(conn, "/page", "none") == fetch(conn, "/page", "empty") == []
    for select in ("missing", "data.1", "none.order", "n"):
        refusal("22000", conn, "/page", select)


def test_a_match_judges_records(proxy, api):
    api.routes["/v1/orders/o2"] = [ORDER, ORDER | {"customer_id": "c2"}]
    with proxy.connect("api", options={"ground.match": "customer_id=c1"}) as conn:
        assert fetch(conn, "/orders/o1") == [ORDER]
        refusal("GW001", conn, "/orders/o2")


def test_values_stay_where_they_are_put(conn, api):
    refusal("P0002", conn, "/orders/{a}?q={b}&n={n}", a="x?y#z é@", b="1&admin=1\r\nX: /..", n=7)
    assert [request.target for request in api.requests] == [
        "/v1/orders/x%3Fy%23z%20%C3%A9%40?q=1%26admin%3D1%0D%0AX%3A%20%2F..&n=7"]


def test_what_could_leave_base_url_is_never_sent(conn, api):
    for path in (None, "/../admin", "/%2e%2e/admin", api.url + "/admin", "/a\\b", "/a\r\nX: 1"):
        refusal("22023", conn, path)
    for value in ("..", "", f"{SECRET}/refunds", "%2e%2e"):
        refusal("22023", conn, "/orders/{value}", value=value)
    assert api.requests == []


def test_a_post_keeps_json_types(conn, api):
    api.routes["/v1/shops/s%221/search"] = [ORDER]
    arguments = '{"id": "o\\"1", "amount": 19.90, "shop": "s\\"1"}'
    assert conn.execute("SELECT * FROM ground.check('search', %s)",
                        [arguments]).fetchone()[0] == "allow"
    [request] = api.requests
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    assert request.body == rb'{"id":"o\"1","all":[{"least":19.90},"at s\"1"]}'


def test_a_post_goes_only_to_post_paths(proxy, api):
    for path in ("/refunds", "/shops/{value}/search?do=delete", "/shops/{value}/{value}"):
        rule = json.dumps(one_check("api", path=path, method="POST", match=DELIVERED))
        assert "post_paths" in proxy.endpoint("api").refusal(("ground.rule.own", rule))["M"]
    assert api.requests == []


def test_only_a_listed_status_is_absence(conn, api):
    api.routes["/v1/orders/broken"] = Reply([], 500)
    api.routes["/v1/orders/blank"] = Reply(status=204)
    assert verdict(conn, "exists", id="o1") == verdict(conn, "gone", id="o9") == "allow"
    assert verdict(conn, "exists", id="o9") == verdict(conn, "absent", id="o9") == "block"
    assert verdict(conn, "gone", id="broken") == verdict(conn, "gone", id="blank") == "block"


def test_retries_wait_out_retry_after(conn, api):
    api.routes["/v1/orders/o1"] = in_turn(Reply(status=429, headers={"Retry-After": 1}), ORDER)
    started = time.monotonic()
    assert verdict(conn, "retried", id="o1") == "allow"
    assert time.monotonic() - started > 0.95


@pytest.mark.parametrize("failure, tries", [
    (Reply(status=503), 2),
    (Reply(status=500), 1),
    (Reply(b"nonsense"), 1),
    (Reply(status=503, headers={"Retry-After": 99999999999}), 1),
    (Reply(status=503, headers={
        "Retry-After": email.utils.formatdate(time.time() + 86400, usegmt=True)}), 1),
])
def test_what_is_retried(conn, api, failure, tries):
    api.routes["/v1/orders/o1"] = in_turn(failure, ORDER)
    assert verdict(conn, "retried", id="o1") == ("allow" if tries == 2 else "block")
    assert len(api.requests) == tries


TELLTALE = json.dumps({"secret": SECRET}).encode()
GZIP = {"Content-Encoding": "gzip"}
FAULTS = {
    **{str(status): (Reply(TELLTALE, status), sqlstate) for status, sqlstate in {
        202: "38000", 206: "38000", 400: "38000", 401: "28000", 403: "42501", 404: "P0002",
        429: "08006", 500: "38500", 502: "08006", 503: "08006", 504: "08006"}.items()},
    "redirect": (Reply(status=302, headers={"Location": "/v1/orders/o1"}), "38000"),
    "empty": (Reply(), "22P02"),
    "html": (Reply(b"<p>" + TELLTALE), "22P02"),
    "two documents": (Reply(TELLTALE * 2), "22P02"),
    "repeated key": (Reply(b'{"a": 1, "a": 2}'), "22P02"),
    "not utf-8": (Reply(b'{"a": "\xff"}'), "22021"),
    "not http": (Raw(TELLTALE + b"\r\n\r\n"), "22000"),
    "not gzip": (Reply(TELLTALE, headers=GZIP), "22000"),
    "cut off": (Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n[]"), "08006"),
    "hung up": (Raw(), "08006"),
    "deep": (Reply(b"[" * 10000), "54000"),
    "crowded": (lambda _: Reply(b"[" + b"{}," * 249999 + b"{}]"), "54000"),
    "huge": (lambda _: Reply(itertools.repeat(b" " * 65536, 1000)), "54000"),
    "huge headers": (Reply({}, headers={f"X-{n}": "x" * 9000 for n in range(30)}), "54000"),
    "gzip bomb": (lambda _: Reply(gzip.compress(bytes(2 * LIMIT), 1), headers=GZIP), "54000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_an_error_without_values(conn, api, fault):
    api.routes["/v1/" + SECRET], sqlstate = FAULTS[fault]
    assert 'source "api"' in refusal(sqlstate, conn, "/{value}", value=SECRET)
    assert {request.target for request in api.requests} == {"/v1/" + SECRET}


@pytest.mark.parametrize("whole", [
    b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n0\r\n\r\n",
], ids=["counted", "chunked"])
def test_a_reply_cut_at_any_byte_is_a_failed_connection(conn, api, whole):
    for size in range(len(whole) - 1):  # a chunked reply is whole without its last byte
        api.routes["/v1/cut"] = Raw(whole[:size])
        refusal("08006", conn, "/cut")
    api.routes["/v1/cut"] = Raw(whole)
    assert fetch(conn, "/cut") == []


def test_the_limit_counts_decoded_bytes(conn, api):
    padded = json.dumps(ORDER).encode().ljust(LIMIT)
    api.routes["/v1/at"] = Reply(gzip.compress(padded, 1), headers=GZIP)
    api.routes["/v1/past"] = Reply(gzip.compress(padded + b" ", 1), headers=GZIP)
    assert fetch(conn, "/at") == [ORDER]
    refusal("54000", conn, "/past")


def test_a_source_that_is_down(proxy):
    with proxy.connect("down") as conn:
        refusal("08001", conn, "/orders/o1")


def test_a_slow_source_times_out_and_recovers(proxy, api):
    api.routes["/v1/slow"] = Reply(ORDER, delay=60)
    with proxy.connect("hasty") as conn:
        refusal("57014", conn, "/slow")
        assert fetch(conn, "/orders/o1") == [ORDER]


def test_a_stalled_source_delays_no_other_and_can_be_cancelled(proxy, conn, api):
    api.routes["/v1/slow"] = Reply(ORDER, delay=60)
    with proxy.connect("wide") as stalled, concurrent.futures.ThreadPoolExecutor() as threads:
        waiting = threads.submit(fetch, stalled, "/slow")
        wait_until(lambda: api.requests, "the request arrives")
        assert fetch(conn, "/orders/o1") == [ORDER]
        assert not waiting.done()
        stalled.cancel()
        with raises("57014"):
            waiting.result()


def test_a_connection_is_kept_and_its_death_goes_unseen(conn, api):
    for _ in range(3):
        assert fetch(conn, "/orders/o1") == [ORDER]
    assert len({request.connection for request in api.requests}) == 1
    api.hang_up()
    assert fetch(conn, "/orders/o1") == [ORDER]
    api.routes["/v1/orders/o1"] = in_turn(Raw(), ORDER)  # it dies just as it is used again
    assert fetch(conn, "/orders/o1") == [ORDER]


def test_clients_share_the_pool_and_get_their_own_records(proxy, api):
    # The padding is enough to send some replies to a helper thread.
    api.routes["/v1/echo"] = lambda request: {
        "target": request.target, "padding": "x" * (50000 if request.target[-1] == "0" else 0)}
    together = threading.Barrier(8)

    def client(number):
        with proxy.connect("wide") as conn:
            together.wait()
            for n in range(number * 100, number * 100 + 20):
                assert fetch(conn, "/echo?n={n}", n=n)[0]["target"] == f"/v1/echo?n={n}"

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(client, range(8)))
    assert len({request.connection for request in api.requests}) <= 3


def test_proxy_variables_are_ignored(start_proxy, api):
    with MockHttp() as bystander:
        env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"], bystander.url)
        proxy = start_proxy({"api": api.source()}, env=env | {"no_proxy": "", "NO_PROXY": ""})
        with proxy.connect() as conn:
            assert fetch(conn, "/v1/orders/o1") == [ORDER]
        assert bystander.requests == []


def test_tls_trusts_only_ca_file(start_proxy, certificates, tmp_path):
    assert groundwire("cert", "db.example", cwd=tmp_path).returncode == 0
    with MockHttp({"/o1": ORDER}, certificates) as api, MockHttp({}, tmp_path) as misnamed:
        proxy = start_proxy({
            "trusted": api.source(ca_file=certificates / "ca.crt"),
            "system": api.source(),
            "other-ca": api.source(ca_file=tmp_path / "ca.crt"),
            "misnamed": misnamed.source(ca_file=tmp_path / "ca.crt"),
        })
        for name in ("system", "other-ca", "misnamed"):
            with proxy.connect(name) as conn:
                assert "certificate" in refusal("08001", conn, "/o1")
        assert api.requests == misnamed.requests == []
        with proxy.connect("trusted") as conn:
            assert fetch(conn, "/o1") == [ORDER]


@pytest.mark.parametrize("fields, cause", [
    ({"base_url": "ftp://127.0.0.1"}, "must start with https://"),
    ({"base_url": f"http://me:{SECRET}@127.0.0.1"}, "credentials belong in headers"),
    ({"base_url": f"http://127.0.0.1/?key={SECRET}"}, "cannot have a query"),
    ({"base_url": "http:///v1"}, "no host"),
    ({"ca_file": "groundwire.ini"}, "when ca_file is set"),
    ({"headers": {"X-Key": SECRET + "\n"}}, '"X-Key" has a line break'),
    ({"headers": {"content-length": "0"}}, "cannot be set"),
    ({"post_paths": ["/a/../b"]}, "item 1 of post_paths"),
])
def test_bad_settings_are_named(tmp_path, api, fields, cause):
    done = check_command(tmp_path, api.source(**fields))
    assert done.returncode == 2
    assert cause in done.stderr and SECRET not in done.stderr


def test_check_connect(tmp_path, api):
    done = check_command(tmp_path, api.source(post_paths=["/search"]), "--connect")
    assert done.returncode == 0
    assert "status 404" in done.stdout and "POST is allowed to /search" in done.stdout
    assert [request.method for request in api.requests] == ["HEAD"]

    api.routes["/"] = Reply(delay=60)
    done = check_command(tmp_path, api.source(timeout=0.1), "--connect")
    assert done.returncode == 1 and "did not answer in time" in done.stdout
