#include "policy/match/json.h"
#include "protocol/buffer.h"
#include "tests/unit/runner.h"

static struct error error;

static bool parses(struct slice text)
{
    struct json_object *value = nullptr;
    bool ok = exact_json_parse(text, &value, &error);

    json_object_put(value);
    return ok;
}

START_TEST(values_print_as_they_came)
{
    static const char *const texts[] = {
        "19.90",
        "-1.5E-7",
        "1e999",
        "[-0,1E+000,9223372036854775807,9223372036854775808]",
        "[123456789012345678901234,-9223372036854775809]",
        "18446744073709551615",
        "{\"a:\\\"\":[true,false,null,\"é/\\u0000\"],\"b\":{\"a\":0}}"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct json_object *value = nullptr;
        ck_assert_msg(exact_json_parse(slice_of(texts[i]), &value, &error), "%s", texts[i]);
        ck_assert_str_eq(exact_json_text(value).data, texts[i]);
        json_object_put(value);
    }
    ck_assert(parses(SLICE(" null\r\n")));
}

START_TEST(escapes_stand_for_their_characters)
{
    static const char *const texts[][2] = {
        {"\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"", "\"\\/\b\f\n\r\t"},
        {"\"\\u007f\\u00E9\\u07ff\\u0800\\uffff\"", "\x7f\u00e9\u07ff\u0800\uffff"},
        {"\"\\ud800\\udc00\\ud836\\udc00\\udbff\\udfff\"", "\U00010000\U0001d800\U0010ffff"},
        {"\"\\ud83d.\\ude00\\ud83d\\ud83d\\ude00\\ud83d\"", "\ufffd.\ufffd\ufffd\U0001f600\ufffd"},
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct json_object *value = nullptr;
        ck_assert(exact_json_parse(slice_of(texts[i][0]), &value, &error));
        ck_assert_str_eq(exact_json_text(value).data, texts[i][1]);
        json_object_put(value);
    }
}

START_TEST(only_json_is_read)
{
    static const char *const texts[] = {"",
                                        " ",
                                        "NaN",
                                        "[-Infinity]",
                                        "TRUE",
                                        "01",
                                        "1.",
                                        ".5",
                                        "1e",
                                        "1-2",
                                        "+1",
                                        "1 2",
                                        "{} x",
                                        "[1,]",
                                        "[,1]",
                                        "{\"a\":1,}",
                                        "{\"a\" 1}",
                                        "{1:1}",
                                        "\"\\u12g4\"",
                                        "\"\\u12",
                                        "[1",
                                        "{'a':1}",
                                        "/**/1",
                                        "\"a\nb\"",
                                        "\"\\",
                                        "\"\\x\"",
                                        "\"\xff\"",
                                        "nullnull",
                                        "{\"a\":1,\"a\":2}",
                                        "[{\"a\":1,\"\\u0061\":1}]",
                                        "{\"a\\u0000b\":1}"};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!parses(slice_of(texts[i])), "read %s", texts[i]);
    ck_assert(!parses(SLICE("1\0")));
}

static bool repetition_parses(const char *first, const char *second, size_t count)
{
    struct buffer text = {};

    buffer_put_u8(&text, '[');
    for (size_t i = 0; i < count; i++)
        buffer_put(&text, slice_of(first));
    buffer_put_u8(&text, '0');
    for (size_t i = 0; i < count; i++)
        buffer_put(&text, slice_of(second));
    buffer_put_u8(&text, ']');
    bool ok = parses(buffer_slice(&text));
    buffer_clear(&text);
    ck_assert(ok || strcmp(error.sqlstate, SQLSTATE_PAST_LIMIT) == 0);
    return ok;
}

START_TEST(size_and_depth_are_limited)
{
    ck_assert(repetition_parses("[", "]", EXACT_JSON_DEPTH - 1));
    ck_assert(!repetition_parses("[", "]", EXACT_JSON_DEPTH));
    ck_assert(repetition_parses("[],", "", EXACT_JSON_CONTAINERS - 1));
    ck_assert(!repetition_parses("[],", "", EXACT_JSON_CONTAINERS));
    ck_assert(repetition_parses("null,", "", EXACT_JSON_ITEMS - 1));
    ck_assert(!repetition_parses("null,", "", EXACT_JSON_ITEMS));
}

START_TEST(paths_lead_to_one_place)
{
    static const char *const paths[][2] = {{"a.b.1", "2"}, {"x.y", "4"}, {"a.c"},     {"a.b.2"},
                                           {"a.b.-1"},     {"a.b."},     {"a.b.0.z"}, {""}};
    struct json_object *root = nullptr;
    struct json_object *found = nullptr;

    ck_assert(exact_json_parse(
        SLICE("{\"a\":{\"b\":[1,2],\"c\":3},\"a.c\":3,\"x.y\":4,\"n\":null}"), &root, &error));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        bool there = exact_json_find(root, paths[i][0], &found);
        ck_assert_pstr_eq(there ? exact_json_text(found).data : nullptr, paths[i][1]);
    }
    ck_assert(exact_json_find(root, "n", &found) && !found);
    json_object_put(root);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, values_print_as_they_came);
    tcase_add_test(tests, escapes_stand_for_their_characters);
    tcase_add_test(tests, only_json_is_read);
    tcase_add_test(tests, size_and_depth_are_limited);
    tcase_add_test(tests, paths_lead_to_one_place);
}
