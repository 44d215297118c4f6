#include "protocol/message.h"
#include "protocol/values/codec.h"
#include "tests/unit/runner.h"

static struct buffer out;
static struct error error;

static void clear_output()
{
    buffer_clear(&out);
}

static void assert_output(struct slice expected)
{
    ck_assert_msg(slice_equal(buffer_slice(&out), expected), "got \"%.*s\"",
                  SLICE_ARGS(buffer_slice(&out)));
    buffer_reset(&out);
}

#define FORMS(type, text, binary) {type, text, binary, sizeof(binary) - 1}

static const struct {
    uint32_t type;
    const char *text;
    const char *binary;
    size_t size;
} forms[] = {
    FORMS(TYPE_BOOL, "t", "\1"),
    FORMS(TYPE_BOOL, "f", "\0"),
    FORMS(TYPE_BYTEA, "\\x00ff", "\0\xff"),
    FORMS(TYPE_CHAR, "r", "r"),
    FORMS(TYPE_CHAR, "", "\0"),
    FORMS(TYPE_CHAR, "\\377", "\xff"),
    FORMS(TYPE_INT2, "-32768", "\x80\0"),
    FORMS(TYPE_INT4, "2147483647", "\x7f\xff\xff\xff"),
    FORMS(TYPE_INT8, "-9223372036854775808", "\x80\0\0\0\0\0\0\0"),
    FORMS(TYPE_OID, "4294967295", "\xff\xff\xff\xff"),
    FORMS(TYPE_FLOAT4, "19.99", "\x41\x9f\xeb\x85"),
    FORMS(TYPE_FLOAT8, "0.1", "\x3f\xb9\x99\x99\x99\x99\x99\x9a"),
    FORMS(TYPE_FLOAT8, "-Infinity", "\xff\xf0\0\0\0\0\0\0"),
    FORMS(TYPE_NUMERIC, "120.50", "\0\2\0\0\0\0\0\2\0\x78\x13\x88"),
    FORMS(TYPE_NUMERIC, "-0.00001", "\0\1\xff\xfe\x40\0\0\5\x03\xe8"),
    FORMS(TYPE_NUMERIC, "100000000", "\0\1\0\2\0\0\0\0\0\1"),
    FORMS(TYPE_NUMERIC, "0.00", "\0\0\0\0\0\0\0\2"),
    FORMS(TYPE_NUMERIC, "NaN", "\0\0\0\0\xc0\0\0\0"),
    FORMS(TYPE_DATE, "1999-12-31", "\xff\xff\xff\xff"),
    FORMS(TYPE_DATE, "infinity", "\x7f\xff\xff\xff"),
    FORMS(TYPE_TIME, "00:00:01", "\0\0\0\0\0\x0f\x42\x40"),
    FORMS(TYPE_TIMESTAMP, "1999-12-31 23:59:59.999999", "\xff\xff\xff\xff\xff\xff\xff\xff"),
    FORMS(TYPE_TIMESTAMPTZ, "2000-01-01 00:00:00+00", "\0\0\0\0\0\0\0\0"),
    FORMS(TYPE_TIMESTAMPTZ, "-infinity", "\x80\0\0\0\0\0\0\0"),
    FORMS(TYPE_INTERVAL, "1 year 2 mons -1 days +00:00:01",
          "\0\0\0\0\0\x0f\x42\x40\xff\xff\xff\xff\0\0\0\x0e"),
    FORMS(TYPE_UUID, "30313233-3435-3637-3839-616263646566", "0123456789abcdef"),
    FORMS(TYPE_JSONB, "{}", "\1{}"),
    FORMS(TYPE_JSON, "{}", "{}"),
    FORMS(TYPE_TEXT, " é ", " é "),
    FORMS(TYPE_VARCHAR, "a", "a"),
    FORMS(TYPE_BPCHAR, "a ", "a "),
    FORMS(TYPE_NAME, "a", "a"),
    FORMS(TYPE_UNKNOWN, "a", "a"),
    FORMS(TYPE_VOID, "", ""),
};

START_TEST(each_form_gives_the_other)
{
    struct slice binary = {forms[_i].binary, forms[_i].size};

    ck_assert(codec_to_text(&out, forms[_i].type, binary, &error));
    assert_output(slice_of(forms[_i].text));
    ck_assert(codec_to_binary(&out, forms[_i].type, slice_of(forms[_i].text), &error));
    assert_output(binary);
}

START_TEST(a_numeric_that_is_cut_to_zero_has_no_sign)
{
    ck_assert(codec_to_text(&out, TYPE_NUMERIC, SLICE("\0\1\xff\xff\x40\0\0\2\0\x63"), &error));
    assert_output(SLICE("0.00"));
}

START_TEST(a_binary_value_of_the_wrong_size_fails)
{
    uint32_t type = forms[_i].type;

    if (type != TYPE_NUMERIC && (type_size(type) < 0 || type == TYPE_NAME || type == TYPE_VOID))
        return;
    for (size_t size = 0; size <= forms[_i].size + 1; size++) {
        buffer_reset(&out);
        bool ok = codec_to_text(&out, type, (struct slice){forms[_i].binary, size}, &error);
        ck_assert_int_eq(ok, size == forms[_i].size);
        ck_assert(ok || (strcmp(error.sqlstate, "22P03") == 0 && buffer_size(&out) == 0));
    }
}

/* NULL where the text does not fit the type. */
static const struct {
    uint32_t type;
    const char *text;
    const char *printed;
} spellings[] = {
    {TYPE_BOOL, " TRUE ", "t"},
    {TYPE_BOOL, "0", "f"},
    {TYPE_BOOL, "2", nullptr},
    {TYPE_INT2, "+007", "7"},
    {TYPE_INT2, "2.0", "2"},
    {TYPE_INT2, "2.5", nullptr},
    {TYPE_INT2, "32768", nullptr},
    {TYPE_INT4, "1abc", nullptr},
    {TYPE_INT4, "", nullptr},
    {TYPE_INT8, "9223372036854775808", nullptr},
    {TYPE_INT8, "1e30", nullptr},
    {TYPE_OID, "-1", nullptr},
    {TYPE_NUMERIC, "1.50e1", "15.0"},
    {TYPE_NUMERIC, "-.0", "0.0"},
    {TYPE_NUMERIC, "-inf", "-Infinity"},
    {TYPE_NUMERIC, "1e131072", nullptr},
    {TYPE_NUMERIC, "1e-16384", nullptr},
    {TYPE_NUMERIC, "1,5", nullptr},
    {TYPE_FLOAT4, "100000", "100000"},
    {TYPE_FLOAT4, "1000000", "1e+06"},
    {TYPE_FLOAT4, "1e39", nullptr},
    {TYPE_FLOAT8, "0.0001", "0.0001"},
    {TYPE_FLOAT8, "0.00001", "1e-05"},
    {TYPE_FLOAT8, "1e14", "100000000000000"},
    {TYPE_FLOAT8, "1e15", "1e+15"},
    {TYPE_FLOAT8, "0.30000000000000004", "0.30000000000000004"},
    {TYPE_FLOAT8, "1e23", "9.999999999999999e+22"},
    {TYPE_FLOAT8, "5.6843418860808015e-14", "5.684341886080802e-14"},
    {TYPE_FLOAT8, "4.9e-324", "5e-324"},
    {TYPE_FLOAT8, "-0.0", "-0"},
    {TYPE_FLOAT8, "nan", "NaN"},
    {TYPE_FLOAT8, "1e-999", nullptr},
    {TYPE_FLOAT8, "0x10", nullptr},
    {TYPE_DATE, "2024-02-29T00:00:00", "2024-02-29"},
    {TYPE_DATE, "0001-02-29 BC", "0001-02-29 BC"},
    {TYPE_DATE, "2026-02-29", nullptr},
    {TYPE_DATE, "0000-00-00", nullptr},
    {TYPE_DATE, "2026-03-01 10:00", nullptr},
    {TYPE_DATE, "9999999-01-01", nullptr},
    {TYPE_DATE, "4714-11-24 BC", "4714-11-24 BC"},
    {TYPE_DATE, "4714-11-23 BC", nullptr},
    {TYPE_DATE, "5874897-12-31", "5874897-12-31"},
    {TYPE_DATE, "5874898-01-01", nullptr},
    {TYPE_TIME, "9:05", "09:05:00"},
    {TYPE_TIME, "24:00:00", "24:00:00"},
    {TYPE_TIME, "24:00:01", nullptr},
    {TYPE_TIMESTAMP, "2026-03-01T01:00:00.50+02:00", "2026-02-28 23:00:00.5"},
    {TYPE_TIMESTAMP, "2026-12-31 23:59:59.9999996", "2027-01-01 00:00:00"},
    {TYPE_TIMESTAMP, "300000-01-01", nullptr},
    {TYPE_TIMESTAMP, "294276-12-31 23:59:59.999999", "294276-12-31 23:59:59.999999"},
    {TYPE_TIMESTAMP, "294277-01-01", nullptr},
    {TYPE_TIMESTAMP, "294277-01-09 04:00:54.775807", nullptr}, /* the bits of infinity */
    {TYPE_TIMESTAMP, "4714-11-24 BC", "4714-11-24 00:00:00 BC"},
    {TYPE_TIMESTAMP, "4714-11-23 23:59:59.999999 BC", nullptr},
    {TYPE_TIMESTAMPTZ, "2026-03-01T10:00Z", "2026-03-01 10:00:00+00"},
    {TYPE_TIMESTAMPTZ, "0001-01-01 00:00:00+05:53:28", "0001-12-31 18:06:32+00 BC"},
    {TYPE_INTERVAL, "36 hours", "36:00:00"},
    {TYPE_INTERVAL, "-Infinity", "-infinity"},
    {TYPE_INTERVAL, "-2562047788:00:54.775808", "-2562047788:00:54.775808"},
    {TYPE_INTERVAL, "2147483647 mons 2147483647 days 2562047788:00:54.775807", nullptr},
    {TYPE_INTERVAL, "0s", "00:00:00"},
    {TYPE_INTERVAL, "-1 2:03:04", nullptr},
    {TYPE_INTERVAL, "9999999999 days", nullptr},
    {TYPE_UUID, "{A0EEBC999C0B4EF8BB6D6BB9BD380A11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
    {TYPE_UUID, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1", nullptr},
    {TYPE_BYTEA, "a\\\\\\001", "\\x615c01"},
    {TYPE_BYTEA, "\\x0", nullptr},
    {TYPE_TEXT, "\xff", nullptr},
};

START_TEST(a_row_holds_text_as_postgresql_prints_it)
{
    struct column column = {SLICE("c"), spellings[_i].type, false};
    struct slice value = slice_of(spellings[_i].text);
    bool fits = spellings[_i].printed != nullptr;

    ck_assert_int_eq(codec_put_row(&out, &column, &value, 1, &error), fits);
    buffer_consume(&out, fits ? MESSAGE_HEADER_BYTES + sizeof(uint16_t) + sizeof(uint32_t) : 0);
    assert_output(slice_of(spellings[_i].printed));
    column.binary = true;
    ck_assert_int_eq(codec_put_row(&out, &column, &value, 1, &error), fits);
}

START_TEST(a_row_is_written_whole_or_not_at_all)
{
    const struct column columns[] = {{SLICE("a"), TYPE_TEXT}, {SLICE("b"), TYPE_INT2, true}};

    ck_assert(codec_put_row(&out, columns, (struct slice[]){{}, SLICE("7")}, 2, &error));
    ck_assert(
        !codec_put_row(&out, columns, (struct slice[]){SLICE(""), SLICE("secret")}, 2, &error));
    assert_output(SLICE("D\0\0\0\x10\0\2\xff\xff\xff\xff\0\0\0\2\0\7"));
    ck_assert_str_eq(error.message,
                     "invalid or out-of-range value for type smallint in column \"b\"");
}

START_TEST(parameters_become_text)
{
    struct bind bind;
    bool is_null = false;

    ck_assert(bind_decode(SLICE("\0\4\0\1\0\0\0\0\0\1\0\4"
                                "\0\0\0\2\1\0"
                                "\0\0\0\1x"
                                "\xff\xff\xff\xff"
                                "\0\0\0\1x"
                                "\0\0"),
                          &bind, &error));
    struct cursor values = cursor_on(bind.values);
    for (size_t i = 0; i < 3; i++) {
        ck_assert(codec_read_parameter(&out, &bind, &values, i, TYPE_INT2, &is_null, &error));
        ck_assert_int_eq(is_null, i == 2);
    }
    assert_output(SLICE("256x"));
    ck_assert(!codec_read_parameter(&out, &bind, &values, 3, 600, &is_null, &error));
    ck_assert_str_eq(error.sqlstate, "0A000");
    ck_assert(!codec_read_parameter(&out, &bind, &values, 4, TYPE_TEXT, &is_null, &error));
    ck_assert_str_eq(error.sqlstate, "08P01");
}

START_TEST(casts_name_types)
{
    ck_assert_uint_eq(type_named(SLICE("Double Precision")), TYPE_FLOAT8);
    ck_assert_uint_eq(type_named(SLICE("INT")), TYPE_INT4);
    ck_assert_uint_eq(type_named(SLICE("point")), 0);
    ck_assert_int_eq(type_size(TYPE_UUID), 16);
    ck_assert_int_eq(type_size(600), -1);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, clear_output);
    tcase_add_loop_test(tests, each_form_gives_the_other, 0, COUNT_OF(forms));
    tcase_add_test(tests, a_numeric_that_is_cut_to_zero_has_no_sign);
    tcase_add_loop_test(tests, a_binary_value_of_the_wrong_size_fails, 0, COUNT_OF(forms));
    tcase_add_loop_test(tests, a_row_holds_text_as_postgresql_prints_it, 0, COUNT_OF(spellings));
    tcase_add_test(tests, a_row_is_written_whole_or_not_at_all);
    tcase_add_test(tests, parameters_become_text);
    tcase_add_test(tests, casts_name_types);
}
