"""A text gets PostgreSQL's own answer, whether or not one like it has been judged before."""

import itertools

import pytest

serial = itertools.count()

# A form, a harmless value that is judged first, and the value under test.
ALIKE = [
    ("SELECT {}", "'a'", "'it''s; SELECT 2 --'"),
    ("SELECT {}, 'b' -- '", "'a'", r"'\'"),
    ("SELECT {}, 'b' -- '", "E'a'", r"E'\''"),
    ("SELECT {}", "'a'", "'a'\n'b'"),
    ("SELECT {}", "'a'", "'a' 'b'"),
    ("SELECT {}", "$a$x$a$", "$a$'$$;$a$"),
    ("SELECT U&{} UESCAPE '!'", "'a'", "'!0062'"),
    ("SELECT B{0}, X{0}", "'1'", "'2'"),
    ("SELECT date {}", "'2020-01-02'", "'never'"),
    ("SELECT {}::regclass", "'orders'", "'customers'"),
    ("SELECT {} /* 1 /* ' */ */; -- '", "1", "99999999999999999999.5"),
    ("SELECT {}", "1", "1x"),
    ("SELECT {}", "1", "1..2"),
    ("SELECT pg_typeof(1::float({}))", "1", "53"),
    ("SELECT 1::float({})", "1", "0"),
    ("SELECT 'a'::varchar({})", "1", "1.5"),
    ("SELECT 3 IN ({})", "1, 2", "1, 2, 3, 4"),
    ("SELECT ARRAY[{}]", "1, 2", "1, 2,, 3"),
]


def answers(wire, form, model, value):
    """To the text when it is new, and when it follows its model. A comment sets them apart."""
    fresh, known = (f"/* {next(serial):06} */ {form}" for _ in range(2))
    assert wire.simple(known.format(model)).error is None
    return [wire.simple(text.format(value)) for text in (fresh, known)]


@pytest.mark.parametrize("form, model, value", ALIKE)
def test_the_answer_is_the_servers(proxy, postgres, form, model, value):
    with postgres.reader.wire() as direct, proxy.wire("postgres") as wire:
        expected = direct.simple(form.format(value)).outline()
        assert [each.outline() for each in answers(wire, form, model, value)] == [expected] * 2


@pytest.mark.parametrize("form, model, value", [
    ("SELECT set_config({}, 'on', true)", "'jit'", "'role'"),
    ("SELECT 1 IN ({})", "1, 2", "1, 2, lo_create(0), 3"),
    ("SELECT {}, lo_create(0) -- '", "E'\\'", "E'\\\\'"),
    ("SELECT 1 -- {}", "1", "1\r, lo_create(0)"),
])
def test_a_model_hides_no_refusal(proxy, form, model, value):
    with proxy.wire("postgres") as wire:
        for replies in answers(wire, form, model, value):
            assert replies.sqlstate == "25006" and "F" not in replies.error


@pytest.mark.parametrize("value", ["'now'", "' NOW '", "'n'\n'ow'", r"E'\156ow'", "$$now$$"])
def test_a_model_hides_no_clock(proxy, value):
    with proxy.wire("postgres") as wire:
        wire.simple("BEGIN")
        fresh, known = answers(wire, "SELECT {}::timestamptz", "'2020-01-02'", value)
        assert fresh.error is None and fresh.rows == known.rows


@pytest.mark.parametrize("sql", [
    "SELECT E'a' -- it's\n'\\'', lo_create(0) -- '",
    "SELECT U&\"lo!005Fcreate\" /* */ UESCAPE '!' (0)",
    "SELECT 1 NOT /* */ IN (lo_create(0))",
])
def test_a_comment_that_the_grammar_misreads_hides_no_call(proxy, sql):
    with proxy.wire("postgres") as wire:
        error = wire.simple(sql).error
    assert error["C"] in ("25006", "42601") and "F" not in error
