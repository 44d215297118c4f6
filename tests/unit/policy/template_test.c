#include "policy/rules/template.h"
#include "protocol/buffer.h"
#include "tests/unit/runner.h"

/* Names are shown as <name>. */
static const char *const templates[][2] = {
    {"", ""},
    {"/a/{value}/{b_2.c-d}", "/a/<value>/<b_2.c-d>"},
    {"{a}{b}", "<a><b>"},
    {"{{a}} {{a} {a}}", "{<a>} {<a> <a>}"},
    {"{} { a } {1} {a", "{} { a } {1} {a"},
};

START_TEST(only_a_name_in_braces_is_a_hole)
{
    struct slice rest = slice_of(templates[_i][0]);
    struct buffer seen = {};

    for (struct template_part part; template_next(&rest, &part);)
        buffer_printf(&seen, part.is_name ? "<%.*s>" : "%.*s", SLICE_ARGS(part.text));
    ck_assert(slice_is(buffer_slice(&seen), templates[_i][1]));
    buffer_clear(&seen);
}
END_TEST

START_TEST(names_are_listed_once)
{
    struct strings names = {};

    ck_assert(template_names(SLICE("{\"a\":{\"b\":\"{x} {y} {x}\"}}"), &names));
    ck_assert_uint_eq(names.count, 2);
    ck_assert_str_eq(names.items[0], "x");
    ck_assert_str_eq(names.items[1], "y");
    strings_clear(&names);
}
END_TEST

static const char *const misspelt[] = {
    "/d/:value", "/d/:id/x", "/d/${value}", "/d/$id",       "/d/{{id}}",   "/d/<id>",
    "/d/(id)",   "/d/[id]",  "/d/%(id)s",   "/d?o=:id&a=1", "/d/x-$value", "/d/@ctx.c",
};
static const char *const well_spelt[] = {
    "/v1/items:search",   "/v1/{value}:cancel",  "/Orders({value})/$count", "/o?$filter=a&$top={n}",
    "/o?filter[value]=1", "/o?fields=items(id)", "/@scope/{value}",         "/d/%3Ame",
};

START_TEST(another_spelling_in_a_path_is_refused)
{
    struct error error;

    for (size_t i = 0; i < COUNT_OF(misspelt); i++)
        ck_assert_msg(!template_vet_path(slice_of(misspelt[i]), &error), "%s", misspelt[i]);
    for (size_t i = 0; i < COUNT_OF(well_spelt); i++)
        ck_assert_msg(template_vet_path(slice_of(well_spelt[i]), &error), "%s", well_spelt[i]);
}
END_TEST

START_TEST(another_spelling_in_json_is_refused)
{
    struct error error;

    ck_assert(!template_vet_json("{\"a\":[\"$id\"]}", "body", &error));
    ck_assert(!template_vet_json("{\"a\":\"id:{{ id }}\"}", "body", &error));
    ck_assert(!template_vet_json("{\"a\":\"{ value }\"}", "body", &error));
    ck_assert(template_vet_json("{\"$eq\":true,\"b\":\"#{value} (net)\",\"q\":"
                                "\"query($value: ID) { o(id: $value) { value } }\"}",
                                "body", &error));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, another_spelling_in_a_path_is_refused);
    tcase_add_test(tests, another_spelling_in_json_is_refused);
    tcase_add_loop_test(tests, only_a_name_in_braces_is_a_hole, 0, COUNT_OF(templates));
    tcase_add_test(tests, names_are_listed_once);
}
