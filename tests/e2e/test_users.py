"""The keys of a [user] section: sources, match, ctx.NAME, require_match and max_rows."""

import psycopg
import pytest

from support.endpoint import raises
from support.sqlite import create_sqlite, sqlite_source
from support.wire import SYNC, bind, execute, parse

LOOKUP = "SELECT customer_id, status FROM orders WHERE order_id = %s"


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres, tmp_path_factory):
    path = create_sqlite(tmp_path_factory.mktemp("users") / "billing.db")
    return start_module_proxy(
        {"postgres": postgres.source(), "sqlite": sqlite_source(path), "twin": postgres.source()},
        users={
            "everything": {},
            "nothing": {"sources": None},
            "one": {"sources": "postgres"},
            "pinned": {"match": "customer_id=ctx.customer_id", "ctx.customer_id": "c1"},
            "strict": {"require_match": True},
            "limited": {"max_rows": 3},
        })


@pytest.mark.parametrize("user, dbname", [
    ("one", "sqlite"), ("one", "twin"), ("nothing", "postgres"), ("nothing", "billing"),
])
def test_a_user_reaches_only_the_listed_sources(proxy, user, dbname):
    assert proxy.endpoint(dbname, user).refusal()["C"] in ("42501", "3D000")


def test_the_upstream_name_picks_a_source_only_if_it_is_the_only_one(proxy):
    assert proxy.endpoint("billing", "one").query(LOOKUP, ["o1"]) == [("c1", "delivered")]
    assert "billing" in proxy.endpoint("billing", "everything").refusal()["M"]


def test_a_pinned_match_needs_nothing_from_the_client(proxy, source):
    with proxy.connect(source, "pinned") as conn:
        assert conn.info.parameter_status("ground.conditions") == "1"
        assert conn.execute(LOOKUP, ["o2"]).fetchall() == [("c1", "pending")]
        with raises("GW001"):
            conn.execute(LOOKUP, ["o3"])


def test_a_clients_match_is_added_to_the_pinned_one(proxy, source):
    with proxy.connect(source, "pinned", options={"ground.match": "status=delivered"}) as conn:
        assert conn.info.parameter_status("ground.conditions") == "2"
        assert conn.execute(LOOKUP, ["o1"]).rowcount == 1
        for order in ("o2", "o3"):
            with raises("GW001"):
                conn.execute(LOOKUP, [order])


@pytest.mark.parametrize("name", ["ground.ctx.customer_id", "GROUND.CTX.Customer_ID"])
def test_pinned_context_cannot_be_replaced(proxy, name):
    assert "customer_id" in proxy.endpoint(user="pinned").refusal((name, "c2"))["M"].lower()


def test_expect_absent_does_not_lift_a_pinned_match(proxy, source):
    with proxy.connect(source, "pinned", options={"ground.expect": "absent"}) as conn:
        with raises("GW001"):
            conn.execute(LOOKUP, ["o3"])


@pytest.mark.parametrize("options", [None, {"ground.match": ""}, {"ground.match": "[]"}])
def test_require_match_refuses_a_login_without_one(proxy, options):
    with pytest.raises(psycopg.OperationalError, match=r"ground\.match"):
        proxy.connect(user="strict", options=options)


def test_require_match_admits_a_login_with_one(proxy):
    with proxy.connect(user="strict", options={"ground.match": "status=delivered"}) as conn:
        assert conn.execute(LOOKUP, ["o1"]).rowcount == 1


def test_more_than_max_rows_is_an_error(proxy, source):
    with proxy.connect(source, "limited") as conn:
        with raises("54000"):
            conn.execute("SELECT * FROM orders LIMIT 4")
        assert conn.execute("SELECT * FROM orders LIMIT 3").rowcount == 3


def test_max_rows_counts_a_portal_across_its_fetches(proxy, source):
    with proxy.wire(source, "limited") as wire:
        replies = wire.exchange(parse("SELECT * FROM orders"), bind(), execute(limit=2) * 3, SYNC)
    assert replies.sqlstate == "54000" and len(replies.rows) <= 3


def test_max_rows_covers_copy(proxy):
    with proxy.wire("postgres", "limited") as wire:
        replies = wire.simple("COPY orders TO STDOUT")
    assert replies.error and len(replies.of("d")) <= 3
