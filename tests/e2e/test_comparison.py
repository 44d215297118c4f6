"""How values compare under ground.match: as in PostgreSQL, and alike in text and in binary."""

import base64
import json
import operator
import random
from datetime import datetime, timedelta, timezone
from decimal import Context, Decimal

import psycopg
import pytest

from support.sqlite import change_sqlite, sqlite_source

SEED = 20260301
SYMBOLS = {"eq": "=", "ne": "!=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
# Before standard time, their offsets have seconds.
ZONES = ["UTC", "Asia/Kolkata", "America/St_Johns", "Africa/Monrovia", "Pacific/Kiritimati"]


def verdict(conn, sql, parameters=None):
    """Whether the result passes, which must not depend on its format."""
    verdicts = set()
    for binary in (False, True):
        try:
            verdicts.add(conn.execute(sql, parameters, binary=binary).rowcount == 1)
        except psycopg.Error as error:
            assert error.sqlstate == "GW001", error
            verdicts.add(False)
    assert len(verdicts) == 1, f"text and binary disagree on {sql} with {parameters}"
    return verdicts.pop()


# Each of these makes an operand, and values at it, next to it and far from it.

def numerics(rng):
    exact = Context(prec=200)
    number = Decimal(f"{rng.randint(-10 ** 30, 10 ** 30) // 10 ** rng.randint(0, 30)}"
                     f"e{rng.randint(-30, 10)}")
    steps = [Decimal(f"{sign}e{rng.randint(-40, 10)}") for sign in (0, 1, -1)]
    return rng.choice([f"{number:e}", f"{number:f}"]), [
        exact.minus(number), 0, *(exact.add(number, step) for step in steps)]


def integers(rng):
    number = rng.randint(-2 ** 62, 2 ** 62) >> rng.choice([0, 0, 32, 60])
    return f"{number}{rng.choice(['', '.00', '.5'])}", [number + 1, number, number - 1, -number]


def floats(rng):
    digits, exponent = rng.randint(-999999, 999999), rng.randint(-12, 1)
    return f"{digits}e{exponent}", [f"{digits + step}e{exponent}" for step in (-1, 0, 1, 5000)]


def instants(rng):
    instant = datetime(rng.choice([2, 1600, 1880, 1969, 2000, 2026, 4712]), 1, 1,
                       tzinfo=timezone.utc) + timedelta(days=rng.randrange(366))
    instant += rng.choice([0, 1]) * timedelta(microseconds=rng.randrange(86400 * 10 ** 6))
    zone = timezone(timedelta(seconds=rng.choice([0, 19800, rng.randint(-50000, 50000)])))
    steps = [timedelta(microseconds=step) for step in (-1, 0, 1, rng.randint(0, 10 ** 12))]
    return instant.astimezone(zone).isoformat(rng.choice("T ")), [
        *(instant + step for step in steps), f"{instant} BC".replace("-02-29", "-02-28"),
        rng.choice(["infinity", "-infinity", "12026-03-01"])]


def times(rng):
    moment = datetime(2000, 1, 1) + timedelta(microseconds=rng.randrange(86400 * 10 ** 6))
    return moment.time().isoformat(), [
        "24:00", *((moment + timedelta(microseconds=step)).time() for step in (-1, 0, 1))]


def intervals(rng):
    days = rng.randint(-400, 400)
    return f"{days} days", [f"{days * 24} hours", f"{days // 30} months {days % 30} days",
                            f"{days} days -00:00:00.000001", f"{days - 1} days 24:00:01"]


@pytest.mark.parametrize("column_type, operand_type, make", [
    ("numeric", "numeric", numerics), ("int8", "numeric", integers),
    ("float4", "float4", floats), ("float8", "float8", floats),
    ("timestamptz", "timestamptz", instants), ("timestamp", "timestamptz", instants),
    ("date", "timestamptz", instants), ("time", "time", times), ("interval", "interval", intervals),
])
def test_comparison_agrees_with_postgresql(proxy, postgres, column_type, operand_type, make):
    rng = random.Random(f"{SEED} {column_type}")
    select = f"SELECT %s::text::{column_type} AS v FROM orders LIMIT 1"
    with postgres.reader.connect() as direct:
        for symbol in list(SYMBOLS.values()) * 3:
            operand, values = make(rng)
            options = {"ground.match": f"v{symbol}arg.x", "ground.arg.x": operand,
                       "TimeZone": rng.choice(ZONES)}
            oracle = f"SELECT v {symbol} %s::text::{operand_type} FROM ({select}) AS t"
            with proxy.connect("postgres", options=options, sslmode="disable") as conn:
                for value in map(str, values):
                    expected, = direct.execute(oracle, [operand, value]).fetchone()
                    assert verdict(conn, select, [value]) == expected, (value, options)


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

# Three rising values of each column, and another way to write the second.
LADDERS = {
    "whole": ("BIGINT", [-1, 2 ** 53 + 1, 2 ** 53 + 2], "09007199254740993.0"),
    "amount": ("NUMERIC(12,2)", [19.98, 19.99, 20], "1.999e1"),
    "ratio": ("DOUBLE PRECISION", [-0.1, 0.1, 0.10000000000000002], ".10"),
    "day": ("DATE", ["2024-02-28", "2024-02-29", "2024-03-01"], "2024-02-29T02:00+02:00"),
    "seen": ("TIMESTAMP", ["2026-03-01 09:59:59.999", "2026-03-01 10:00:00", "2026-03-02 00:00:00"],
             "2026-03-01T10:00Z"),
    "code": ("TEXT", ["9", "10", "100"], "10"),
}

SCHEMA = f"""
    CREATE TABLE ladder (step INTEGER,
        {", ".join(f"{name} {column_type}" for name, (column_type, _, _) in LADDERS.items())});
    INSERT INTO ladder VALUES
        {", ".join(map(str, zip(range(3), *(values for _, values, _ in LADDERS.values()))))};
    CREATE TABLE sample (id INTEGER, note TEXT, paid BOOLEAN, seen TIMESTAMP);
    INSERT INTO sample VALUES
        (0, 'it''s in transit, José', true, '2000-01-01 00:00:00'),
        (1, '', false, '9000-01-01 00:00:00'),
        (2, NULL, NULL, NULL);
"""


@pytest.fixture(scope="module")
def samples(start_module_proxy, postgres, tmp_path_factory):
    database = postgres.create_database()
    database.admin.query(SCHEMA + """
        CREATE EXTENSION IF NOT EXISTS citext;
        CREATE TYPE stage AS ENUM ('open', 'closed');""")
    path = tmp_path_factory.mktemp("samples") / "samples.db"
    change_sqlite(path, SCHEMA)
    return start_module_proxy({"postgres": database.source(), "sqlite": sqlite_source(path)},
                              tls=False)


@pytest.mark.parametrize("column", LADDERS)
def test_every_ordering_on_every_type(samples, source, column):
    for name, symbol in SYMBOLS.items():
        holds = getattr(operator, name.replace("te", "e"))
        options = {"ground.match": f"{column}{symbol}{LADDERS[column][2]}"}
        with samples.connect(source, options=options) as conn:
            for step in range(3):
                passed = verdict(conn, "SELECT * FROM ladder WHERE step = %s", [step])
                assert passed == holds(step, 1), (options, step)


@pytest.mark.parametrize("compact, spaced, fields, passing", [
    ("note='it''s in transit, José'", 'note == "it\'s in transit, José"',
     {"value": "it's in transit, José"}, {0}),
    ("note!=ctx.word", "note <> ctx.word", {"op": "ne", "ctx": "word"}, {0, 1}),
    ("note:contains:ctx.word", "note CONTAINS ctx.word", {"op": "contains", "ctx": "word"}, {0}),
    ("note:is_set", "note is set", {"op": "is_set"}, {0}),
    ("note:is_empty", "note IS EMPTY", {"op": "IS_EMPTY"}, {1, 2}),
    ("id:in:0|002", "id in [0, 002]", {"op": "in", "value": [0, "002"]}, {0, 2}),
    ("id:in:arg.ids", "id in arg.ids", {"op": "in", "arg": "ids"}, {1, 2}),
    ("paid=true", "paid = YES", {"value": True}, {0}),
    ("paid!=true", "paid != 1", {"op": "!=", "value": True}, {1}),
    ("seen>now+1w", "seen > now + 1w", {"op": "gt", "now": "+1w"}, {1}),
    ("seen>=now-30d", "seen >= NOW - 30d", {"op": "gte", "now": "-30d"}, {1}),
    ("seen<now", "seen < now()", {"op": "lt", "now": 0}, {0}),
    ("seen<=now-90m", "seen lte now-90m", {"op": "lte", "now": "-90m"}, {0}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_every_spelling(samples, source, compact, spaced, fields, passing):
    condition = {"column": spaced.split()[0], **fields}
    block = "- " + "\r\n  ".join(f"{key}: {json.dumps(value)}" for key, value in condition.items())
    wrapped = "base64url:" + base64.urlsafe_b64encode(block.encode()).decode()
    for spelling in (compact, spaced, json.dumps([condition]), block, wrapped):
        options = {"ground.match": spelling, "ground.ctx.word": "José", "ground.arg.ids": "[1,2]"}
        with samples.connect(source, options=options) as conn:
            assert passing == {row for row in range(3) if verdict(
                conn, "SELECT * FROM sample WHERE id = %s", [row])}, spelling


@pytest.mark.parametrize("value, passing, blocking", [
    ("'ab'::char(5)", "v=ab", "v!=ab"),
    (f"'{UUID}'::uuid", f"v={UUID.upper().replace('-', '')}", f"v!={UUID.upper()}"),
    ("'NaN'::numeric", None, "v!=1"),
    ("'Infinity'::float8", None, "v>1"),
    ("'open'::stage", "v:in:open|held,v!=closed", "v>1"),
    ("'Ann'::citext", "v=Ann,v!=Bob", "v!=ann"),
    ("ARRAY['open']::stage[]", None, "v!=closed"),
    ("'1'::money", "v:is_set", "v!=2"),
    ("ARRAY['a,\"b', NULL, 'NULL']", "v:contains:'a,\"b',v:contains:'NULL'", "v:contains:a"),
    ("ARRAY[1.50, 2]", "v:contains:1.5", "v:contains:1"),
    ("ARRAY[timestamptz '2026-03-01 10:00Z']", "v:contains:2026-03-01T12:00+02", "v:is_empty"),
    ("ARRAY[[1], [2]]", None, "v:contains:1"),
    ("'{}'::uuid[]", "v:is_empty", "v:is_set"),
    ("""'["ab", 12345678901234567890123]'::jsonb""", "v:contains:12345678901234567890123",
     "v:contains:12345678901234567890124"),
    ("'19.90'::json", "v=19.9", "v>19.9"),
    ("'\\x00ff'::bytea", "v=\\x00FF", "v=\\x00"),
])
def test_the_types_of_postgresql(samples, value, passing, blocking):
    for match, expected in ((passing, True), (blocking, False)):
        if match:
            with samples.connect("postgres", options={"ground.match": match}) as conn:
                assert verdict(conn, f"SELECT {value} AS v FROM sample LIMIT 1") == expected


@pytest.mark.parametrize("setting, match", [
    ("DateStyle = 'SQL, DMY'", "day!=2024-02-29"),
    ("DateStyle = 'Postgres, MDY'", "day!=2024-02-29"),
    ("DateStyle = German", "seen!=2026-03-01T10:00Z"),
    ("extra_float_digits = -14", "cents>=20"),
])
def test_no_setting_turns_a_block_into_a_pass(samples, setting, match):
    sql = "SELECT *, amount::float8 AS cents FROM ladder WHERE step = 1"
    with samples.wire("postgres", startup={"ground.match": match}) as wire:
        wire.simple(f"SET {setting}")
        assert wire.simple(sql).sqlstate == "GW001"
