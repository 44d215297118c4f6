"""A user's table or function with a system name is not exempt from a match or from max_rows."""

import pytest

from support.endpoint import raises

MATCH = {"ground.match": "status=delivered"}


@pytest.fixture(scope="module")
def proxy(start_module_proxy, postgres):
    database = postgres.create_database()
    database.admin.query("""
        CREATE SCHEMA app;
        CREATE TABLE app.pg_user AS SELECT 'lost' AS status FROM generate_series(1, 3);
        CREATE FUNCTION app.rank(text) RETURNS text RETURN (SELECT min(status) FROM app.pg_user);
        CREATE EXTENSION citext SCHEMA app;
        GRANT USAGE ON SCHEMA app TO PUBLIC;
        GRANT SELECT ON app.pg_user TO PUBLIC""")
    return start_module_proxy({"billing": database.source()},
                              users={"agent": {}, "capped": {"max_rows": 2}})


@pytest.mark.parametrize("sql", [
    "SELECT status FROM pg_user", "SELECT count(*) FROM pg_user", "SELECT rank('o1') AS standing",
    "SELECT rank('o1') AS status FROM pg_catalog.pg_class LIMIT 1",
])
def test_a_shadow_is_matched(proxy, sql):
    with proxy.connect(options=MATCH) as conn:
        conn.execute("SET search_path = app, pg_catalog")
        for _ in range(3):  # until it is prepared upstream
            with raises("GW001"):
                conn.execute(sql)


@pytest.mark.parametrize("path, sql", [
    ("app", "SELECT count(*) > 0 FROM pg_user"),
    ("public", "SELECT rank() OVER () = 1"),
    ("app, pg_catalog", "SELECT max(usename) IS NOT NULL FROM pg_catalog.pg_user"),
])
def test_the_real_catalog_stays_exempt(proxy, path, sql):
    with proxy.connect(options=MATCH) as conn:
        conn.execute(f"SET search_path = {path}")
        assert conn.execute(sql).fetchall() == [(True,)]


def test_a_shadows_rows_are_counted(proxy):
    with proxy.connect(user="capped") as conn:
        conn.execute("SET search_path = app, pg_catalog")
        assert len(conn.execute("SELECT relname FROM pg_class").fetchall()) > 2
        with raises("54000"):
            conn.execute("SELECT status FROM pg_user")
