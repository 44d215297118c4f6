#include "policy/match/json.h"
#include "policy/match/matcher.h"
#include "protocol/message.h"
#include "protocol/values/codec.h"
#include "tests/unit/runner.h"

#include <stdio.h>

enum {
    TYPE_MONEY = 790,
    TYPE_INT4_ARRAY = 1007,
    TYPE_TEXT_ARRAY = 1009,
    TYPE_CUSTOM = 20000,
};

#define NOW INT64_C(1772359200000000) /* 2026-03-01 10:00 UTC */

static struct match *match;
static struct matcher matcher;
static struct pairs context;
static struct reading reading;
static struct buffer wire;
static struct error error;

static void set_up()
{
    reading = (struct reading){.now = NOW};
    ck_assert(pairs_set(&context, SLICE("list"), SLICE("[\"eu\", 7, null]")));
    ck_assert(pairs_set(&context, SLICE("blank"), SLICE("")));
    ck_assert(pairs_set(&context, SLICE("f"), SLICE("f")));
}

static void tear_down()
{
    match_free(match);
    match = nullptr;
    matcher_clear(&matcher);
    buffer_clear(&wire);
    pairs_clear(&context);
}

static void use(const char *text, enum expectation expect)
{
    struct conditions conditions = {};

    ck_assert_msg(conditions_parse(&conditions, slice_of(text), &error), "%s", text);
    match_free(match);
    match = match_new(&conditions, expect, &context, nullptr, &error);
    ck_assert_ptr_nonnull(match);
}

static struct slice describe(const struct column *columns, size_t count)
{
    buffer_reset(&wire);
    result_put_columns(&wire, columns, count);
    return count ? slice_after(buffer_slice(&wire), MESSAGE_HEADER_BYTES) : (struct slice){};
}

static bool begin(const struct column *columns, size_t count)
{
    return matcher_begin(&matcher, match, &reading, describe(columns, count), &error);
}

static bool row(struct slice value)
{
    buffer_reset(&wire);
    buffer_put_u16(&wire, 1);
    buffer_put_u32(&wire, value.data ? (uint32_t)value.size : UINT32_MAX);
    buffer_put(&wire, value);
    return matcher_row(&matcher, buffer_slice(&wire), &error);
}

/* Tries each of the conditions between semicolons on a column "v" that holds one value. */
static void assert_each(const char *list, bool passes, struct column column, struct slice value)
{
    char copy[512];
    char *rest = strcpy(copy, list ? list : "");

    for (const char *text = strsep(&rest, ";"); text && *text; text = strsep(&rest, ";")) {
        use(text, EXPECT_ROW);
        bool passed = begin(&column, 1) && row(value) && matcher_end(&matcher, &error);
        ck_assert_msg(passed == passes, "%s, binary %d", text, column.binary);
        ck_assert(passed || strcmp(error.sqlstate, SQLSTATE_BLOCKED) == 0);
    }
}

#define ANYTHING "v=1;v!=1;v>1;v<=1;v:in:1|2;v:contains:1"

static const struct sample {
    uint32_t type;
    const char *text;
    const char *passing;
    const char *blocking;
} samples[] = {
    {TYPE_TEXT, nullptr, "v:is_empty", ANYTHING ";v:is_set;v=''"},
    {TYPE_TEXT, "", "v:is_empty;v='';v=ctx.blank;v!=a", "v:is_set;v<ctx.f"},
    {TYPE_TEXT, "007", "v=007;v!=7;v>=7;v<10;v:contains:07", "v=7;v:in:ctx.list;v<ctx.f;v<now"},
    {TYPE_VARCHAR, "eu", "v:in:ctx.list;v:in:us|eu;v!=EU;v:is_set",
     "v=EU;v='eu ';v>ctx.f;v<ctx.f;v:contains:ctx.blank;v:contains:U;v!=now"},
    {TYPE_TEXT, "2026-03-01T12:00+02", "v=now;v>=2026-03-01;v<now+1s", "v=2026-03-01T10:00Z;v>1"},
    {TYPE_TEXT, "infinity", "v=infinity", "v>now;v>1;v>2026-01-01"},
    {TYPE_TEXT, "09:30", "v<10:00", "v<2026-01-01;v<1d"},
    {TYPE_BPCHAR, "12  ", "v=12;v='12 ';v<13", "v!=12;v:contains:'2 '"},
    {TYPE_BPCHAR, "  ", "v:is_empty", "v:is_set"},
    {TYPE_INT4, "7", "v=007;v=7.0;v<7.01;v:in:ctx.list;v:in:a|7", "v!=7;v!=a;v:contains:7;v<now"},
    {TYPE_INT8, "9007199254740993", "v>9007199254740992", "v=9007199254740992"},
    {TYPE_NUMERIC, "120.50", "v=120.5;v>=120.50;v<=1.205e2;v:is_set",
     "v>=120.51;v>120.5;v<Infinity"},
    {TYPE_NUMERIC, "NaN", nullptr, ANYTHING ";v=NaN;v:is_set;v:is_empty"},
    {TYPE_NUMERIC, "Infinity", nullptr, ANYTHING},
    {TYPE_FLOAT4, "19.99", "v=19.99;v>=19.99", "v<19.99"},
    {TYPE_FLOAT8, "-Infinity", nullptr, ANYTHING},
    {TYPE_BOOL, "t", "v=true;v=1;v=YES;v!=false", "v=f;v!=maybe;v>ctx.f"},
    {TYPE_UUID, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "v=A0EEBC999C0B4EF8BB6D6BB9BD380A11",
     "v=a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12;v!=a0ee;v:contains:a0ee"},
    {TYPE_BYTEA, "\\x00ff", "v=\\x00FF;v!=\\x00;v:is_set", "v!=00ff;v:is_empty"},
    {TYPE_DATE, "2026-03-01", "v=2026-03-01T00:00Z;v<now;v=now-10h", "v=now;v!=03/01/2026;v>5"},
    {TYPE_DATE, "0044-03-15 BC", "v<0001-01-01;v='0044-03-15 BC'", "v=0044-03-15"},
    {TYPE_TIME, "09:30:00.5", "v>09:30;v=9:30:00.50", "v<now;v!=9"},
    {TYPE_TIMESTAMP, "2026-03-01 10:00:00", "v=now;v=2026-03-01T11:00+01:00", "v>now;v<now"},
    {TYPE_TIMESTAMPTZ, "2026-03-01 15:30:07+05:30:07", "v=now;v>=now-30d", "v>=now+1s"},
    {TYPE_TIMESTAMPTZ, "infinity", "v>now;v=infinity", "v<now+100w"},
    {TYPE_INTERVAL, "1 mon 02:00:00", "v>30d;v=722 hours;v>24:00", "v>5;v<now"},
    {TYPE_JSONB, "\"a\"", "v=a", "v!=a"},
    {TYPE_JSONB, "null", "v:is_empty", ANYTHING ";v:is_set"},
    {TYPE_JSONB, "{\"1\": 1}", "v:is_set", ANYTHING},
    {TYPE_JSON, "[\"ab\", 1.50, true, null, [2]]", "v:contains:ab;v:contains:1.5;v:contains:true",
     "v:contains:a;v:contains:2;v:contains:'null';v!=1;v:is_empty"},
    {TYPE_JSON, "[]", "v:is_empty", "v:is_set;v:contains:1"},
    {TYPE_JSON, "123456789012345678901235", "v>123456789012345678901234", "v<1e20"},
};

START_TEST(both_formats_give_the_same_verdict)
{
    const struct sample *sample = &samples[_i];
    struct column column = {SLICE("v"), sample->type, false};
    struct slice value = slice_of(sample->text);
    struct buffer binary = {};

    assert_each(sample->passing, true, column, value);
    assert_each(sample->blocking, false, column, value);
    if (value.data) {
        ck_assert(codec_to_binary(&binary, sample->type, value, &error));
        value = buffer_slice(&binary);
    }
    column.binary = true;
    assert_each(sample->passing, true, column, value);
    assert_each(sample->blocking, false, column, value);
    buffer_clear(&binary);
}

#define BYTES(literal) {literal, sizeof(literal) - 1}

/* Types that have no codec. */
static const struct {
    struct sample sample;
    struct slice binary;
} others[] = {
    {{TYPE_CUSTOM, "Paid", "v=Paid;v!=open;v:in:open|Paid;v:is_set", "v=paid;v!=paid;v>ctx.f"},
     BYTES("Paid")},
    {{TYPE_CUSTOM, "Émile", "v=Émile;v!=Éric", "v!=émile"}, BYTES("Émile")},
    {{TYPE_CUSTOM, "2", "v=2", "v>1"}, BYTES("2")},
    {{TYPE_CUSTOM, "(1)", nullptr, ANYTHING ";v='(1)'"},
     BYTES("\0\0\0\1\0\0\0\x17\0\0\0\4\0\0\0\1")},
    {{TYPE_MONEY, "$0.01", "v:is_set", ANYTHING ";v=$0.01"}, BYTES("\0\0\0\0\0\0\0\1")},
    {{TYPE_INT4_ARRAY, "[0:1]={NULL,7}", "v:contains:7.0;v:is_set", ANYTHING ";v:contains:0"},
     BYTES("\0\0\0\1\0\0\0\1\0\0\0\x17\0\0\0\2\0\0\0\0\xff\xff\xff\xff\0\0\0\4\0\0\0\7")},
    {{TYPE_TEXT_ARRAY, "{\"a,\\\"\",NULL}", "v:contains:'a,\"'", "v:contains:a;v:contains:'NULL'"},
     BYTES("\0\0\0\1\0\0\0\1\0\0\0\x19\0\0\0\2\0\0\0\1\0\0\0\3a,\"\xff\xff\xff\xff")},
    {{TYPE_TEXT_ARRAY, "{}", "v:is_empty", "v:is_set;v:contains:''"},
     BYTES("\0\0\0\0\0\0\0\0\0\0\0\x19")},
    {{TYPE_TEXT_ARRAY, "{{1}}", nullptr, ANYTHING},
     BYTES("\0\0\0\2\0\0\0\0\0\0\0\x19\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0\0011")},
    {{TYPE_TEXT_ARRAY, "{\"1}", nullptr, ANYTHING},
     BYTES("\0\0\0\1\0\0\0\0\0\0\0\x19\0\0\0\1\0\0\0\1\0\0\0\0021")},
};

START_TEST(arrays_and_custom_types_agree_too)
{
    const struct sample *sample = &others[_i].sample;

    for (int binary = 0; binary <= 1; binary++) {
        struct column column = {SLICE("v"), sample->type, binary};
        struct slice value = binary ? others[_i].binary : slice_of(sample->text);
        assert_each(sample->passing, true, column, value);
        assert_each(sample->blocking, false, column, value);
    }
}

/* Numbers of every length, from below to above. */
static const char *const numbers[] = {"-1e999999999999999",
                                      "-1000000000000000000",
                                      "-999999999999999999.999999999",
                                      "-1.5",
                                      "-1.25",
                                      "-1",
                                      "-0.000000001",
                                      "-0.0000000001",
                                      "-0",
                                      "1e-999999999999999",
                                      "0.000000001",
                                      "0.0000000011",
                                      ".09",
                                      "0.1",
                                      "1.",
                                      "+2",
                                      "999999999999999999",
                                      "9999999999999999999",
                                      "1e999999999999999"};

START_TEST(short_and_long_numbers_are_in_one_order)
{
    const struct column column = {SLICE("v"), TYPE_NUMERIC, false};
    char less[64];
    char more[64];

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        (void)snprintf(less, sizeof less, "v<%s", numbers[i]);
        (void)snprintf(more, sizeof more, "v>%s", numbers[i]);
        assert_each(less, (size_t)_i < i, column, slice_of(numbers[_i]));
        assert_each(more, (size_t)_i > i, column, slice_of(numbers[_i]));
    }
}

START_TEST(a_long_list_is_searched_by_the_type_of_each_result)
{
    static const struct sample results[] = {
        {TYPE_TEXT, nullptr, "007", "7"},
        {TYPE_NUMERIC, nullptr, "7.00", "11"},
        {TYPE_BPCHAR, nullptr, "eu  ", "e"},
        {TYPE_CUSTOM, nullptr, "eu", "EU"},
        {TYPE_BOOL, nullptr, "t", "f"},
        {TYPE_BYTEA, nullptr, "\\xab", "\\xac"},
        {TYPE_INTERVAL, nullptr, "1 day", "2d"},
        {TYPE_TIMESTAMP, nullptr, "2026-03-01 10:00", "2026-03-01"},
        {TYPE_JSON, nullptr, "3", "\"7\""},
    };

    use("v:in:9|8|007|6|5|4|3|2|yes|eu|\\xAB|24h|now|1e30", EXPECT_ROW);
    for (const struct sample *result = results; result < results + COUNT_OF(results); result++) {
        ck_assert(begin(&(struct column){SLICE("v"), result->type}, 1));
        for (int i = 0; i < 40; i++) {
            ck_assert_msg(row(slice_of(result->passing)), "%s", result->passing);
            ck_assert_msg(!row(slice_of(result->blocking)), "%s", result->blocking);
        }
    }
}

START_TEST(what_the_client_would_read_differently_blocks)
{
    struct column date = {SLICE("v"), TYPE_DATE, false};
    struct column text = {SLICE("v"), TYPE_TEXT, false};
    struct column real = {SLICE("v"), TYPE_FLOAT8, false};

    assert_each("v<now;v>=now;v!=now", false, date, SLICE("01-02-2026"));
    reading.legacy_encoding = reading.rounded_floats = true;
    assert_each("v!=é;v=Ã©", false, text, SLICE("\xe9"));
    assert_each("v=é", false, text, SLICE("é"));
    assert_each("v=a;v!=é", true, text, SLICE("a"));
    assert_each("v>=20", false, real, SLICE("2e+01"));
}

START_TEST(records_have_keys_for_columns)
{
    const struct slice record =
        SLICE("{\"id\": \"007\", \"n\": 7, \"a\": {\"b\": [true]}, \"z\": null}");
    struct column column = {SLICE("record"), TYPE_JSONB, false};

    reading.records = true;
    assert_each("id=007;n=007;a.b.0=true;a.b:contains:true;z:is_empty", true, column, record);
    assert_each("id=7;a!=1;z!=1;missing:is_empty;record:is_set", false, column, record);
    assert_each("a=1", false, column, SLICE("{\"a\": 2, \"a\": 1}"));
    assert_each("a:is_empty", false, column, (struct slice){});
    column.type = TYPE_TEXT;
    assert_each("n=7", false, column, record);
}

START_TEST(arguments_are_judged_as_a_record)
{
    struct json_object *record = nullptr;

    ck_assert(exact_json_parse(SLICE("{\"amount\": 200.01, \"text\": \"150\"}"), &record, &error));
    use("amount <= 200.01, text <= 200", EXPECT_ROW);
    ck_assert(match_record(match, record, NOW, &error));
    use("amount <= 200", EXPECT_ROW);
    ck_assert(!match_record(match, record, NOW, &error));
    ck_assert_str_eq(error.message, "condition \"lte\" on argument \"amount\" is not met");
    json_object_put(record);
}

START_TEST(columns_are_checked_before_any_row)
{
    const struct column columns[] = {{SLICE("a")}, {SLICE("v")}, {SLICE("v")}};

    use("v=1", EXPECT_ANY);
    for (size_t count = 0; count <= COUNT_OF(columns); count++) {
        ck_assert_int_eq(match_concerns(match, describe(columns, count)), count >= 2);
        ck_assert_int_eq(begin(columns, count), count == 2);
        ck_assert(count == 2 || strstr(error.message, count < 2 ? "missing" : "ambiguous"));
    }
}

START_TEST(the_expectation_decides_on_no_rows_and_on_some)
{
    const struct column column = {SLICE("v"), TYPE_TEXT, false};
    enum expectation expect = (enum expectation)_i;

    use("v=a", expect);
    ck_assert(begin(&column, 1));
    ck_assert_int_eq(row(SLICE("a")) && matcher_end(&matcher, &error), expect != EXPECT_ABSENT);
    ck_assert(!row(SLICE("b")));
    ck_assert(begin(&column, 1));
    ck_assert_int_eq(matcher_end(&matcher, &error), expect != EXPECT_ROW);
}

START_TEST(a_malformed_message_blocks)
{
    const struct column column = {SLICE("v"), TYPE_TEXT, false};
    const struct slice whole = SLICE("\0\1\0\0\0\1a?");

    use("v:is_set", EXPECT_ROW);
    struct slice description = describe(&column, 1);
    for (size_t size = 0; size < description.size; size++)
        ck_assert(!matcher_begin(&matcher, match, &reading, (struct slice){description.data, size},
                                 &error));
    ck_assert(begin(&column, 1));
    for (size_t size = 0; size <= whole.size; size++)
        ck_assert_int_eq(matcher_row(&matcher, (struct slice){whole.data, size}, &error),
                         size == whole.size - 1);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, both_formats_give_the_same_verdict, 0, COUNT_OF(samples));
    tcase_add_loop_test(tests, arrays_and_custom_types_agree_too, 0, COUNT_OF(others));
    tcase_add_loop_test(tests, short_and_long_numbers_are_in_one_order, 0, COUNT_OF(numbers));
    tcase_add_test(tests, a_long_list_is_searched_by_the_type_of_each_result);
    tcase_add_test(tests, what_the_client_would_read_differently_blocks);
    tcase_add_test(tests, records_have_keys_for_columns);
    tcase_add_test(tests, arguments_are_judged_as_a_record);
    tcase_add_test(tests, columns_are_checked_before_any_row);
    tcase_add_loop_test(tests, the_expectation_decides_on_no_rows_and_on_some, 0, EXPECT_ANY + 1);
    tcase_add_test(tests, a_malformed_message_blocks);
}
