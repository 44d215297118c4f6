"""The harness of the end-to-end tests.

    GROUNDWIRE=build/plain/proxy/commands/groundwire /usr/bin/python3 -m pytest tests/e2e -n 4

$POSTGRES_BIN names another PostgreSQL than Debian's. Every pytest process starts its own servers,
so tests run under xdist; they must not depend on each other's order.

    def test_lookup(start_proxy, postgres, sqlite_path):
        proxy = start_proxy(
            sources={"pg": postgres.source(pool_size=1), "lite": sqlite_source(sqlite_path)},
            rules={"refund": {"policy": ["amount <= 200"]}},
            users={"agent": {}, "host": {"sql": False, "sources": "pg"}},
            settings={"max_clients": 5},
        )
        with proxy.connect("pg", options={"ground.match": "status=delivered"}) as conn:
            ...

Fixtures
    postgres            The server (support/postgres.py), with tests/guard/schema-postgres.sql in
                        its database "billing". Leave that database as it is.
    database            A private copy of "billing", for a test that changes it or watches it.
    sqlite_path         A private file that holds tests/guard/schema-sqlite.sql.
    start_proxy         Starts a proxy (support/proxy.py). After the test it gets SIGTERM, and a
                        failing exit status or a sanitizer report fails the test.
    start_module_proxy  The same, for fixtures that last for a module.
    proxy               A module's shared proxy, with the Sources "postgres" and "sqlite".
    source              Runs the test once with each of those two names.
    certificates        The folder that `groundwire cert` filled.

Support modules
    support.endpoint    Where a client connects, direct or proxied: DSNs, URLs, `options`, errors.
    support.wire        A raw protocol client.
    support.load        Background clients that check their answers.
    support.relay       A network that freezes, resets or cuts a reply short.
    support.process     A proxy's memory, CPU time and descriptors, and caps on them.
    support.scarcity    Allocations that fail.
    support.cases       The runner of the case files in tests/guard.
    support.system      ROOT, free_port(), wait_until(), run().
"""

import contextlib
import resource

import pytest

pytest.register_assert_rewrite("support")

from support.postgres import Postgres  # noqa: E402
from support.proxy import Proxy, groundwire  # noqa: E402
from support.sqlite import create_sqlite, sqlite_source  # noqa: E402


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def database(postgres):
    return postgres.create_database()


@pytest.fixture
def sqlite_path(tmp_path):
    return create_sqlite(tmp_path / "billing.db")


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    made = groundwire("cert", cwd=folder)
    assert made.returncode == 0, made.stderr
    return folder


def proxy_starter(tmp_path_factory, certificates):
    with contextlib.ExitStack() as running:
        def start(sources=None, *, tls=True, **configuration):
            folder = tmp_path_factory.mktemp("proxy")
            proxy = Proxy(folder, certificates if tls else None, sources, **configuration)
            running.callback(proxy.stop)
            proxy.start()
            return proxy

        yield start


start_proxy = pytest.fixture(proxy_starter, name="start_proxy")
start_module_proxy = pytest.fixture(proxy_starter, name="start_module_proxy", scope="module")


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres, tmp_path_factory):
    path = create_sqlite(tmp_path_factory.mktemp("sqlite") / "billing.db")
    return start_module_proxy({"postgres": postgres.source(), "sqlite": sqlite_source(path)})


@pytest.fixture(params=["postgres", "sqlite"])
def source(request):
    return request.param
