"""A PostgreSQL Source fails, and the proxy runs short, while clients check every answer."""

import pytest

from support.load import BLOCKED, Load, Relay, lookup, series, snapshot, verdicts
from support.rules import refund
from support.system import wait_until

ERRANDS = (lookup, series, snapshot, verdicts)


@pytest.fixture
def relay(postgres):
    with Relay(postgres.port) as relay:
        yield relay


@pytest.mark.parametrize("sslmode", ["disable", "verify-full"])
def test_a_source_cut_off_in_mid_result(start_proxy, postgres, relay, sslmode):
    proxy = start_proxy({"pg": postgres.source(port=relay.port, sslmode=sslmode, pool_size=2)},
                        rules={"refund": refund("pg")})
    with Load(proxy.endpoint(), ERRANDS) as load, load.expecting("08", BLOCKED):
        for turn in range(8):
            relay.cut_after(7 + turn * 9001, reset=turn % 2)
            wait_until(lambda: relay.cuts > turn, "the connection is cut")
        relay.reset()
