#include "policy/rules/template.h"
#include "protocol/buffer.h"
#include "tests/unit/runner.h"

/* Names are shown as <name>. */
static const char *const templates[][2] = {
    {"", ""},
    {"/a/{value}/{b_2.c-d}", "/a/<value>/<b_2.c-d>"},
    {"{a}{b}", "<a><b>"},
    {"{{a}} {{a} {a}}", "{a} {<a> <a>}"},
    {"{} { a } {1} {a", "{} { a } {1} {a"},
};

START_TEST(only_a_name_in_braces_is_a_hole)
{
    struct slice rest = slice_of(templates[_i][0]);
    struct buffer seen = {0};

    for (struct template_part part; template_next(&rest, &part);)
        buffer_printf(&seen, part.is_name ? "<%.*s>" : "%.*s", SLICE_ARGS(part.text));
    ck_assert(slice_is(buffer_slice(&seen), templates[_i][1]));
    buffer_clear(&seen);
}
END_TEST

START_TEST(names_are_listed_once)
{
    struct strings names = {0};

    ck_assert(template_names(SLICE("{\"a\":{\"b\":\"{x} {y} {x} {{z}}\"}}"), &names));
    ck_assert_uint_eq(names.count, 2);
    ck_assert_str_eq(names.items[0], "x");
    ck_assert_str_eq(names.items[1], "y");
    strings_clear(&names);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_a_name_in_braces_is_a_hole, 0, COUNT_OF(templates));
    tcase_add_test(tests, names_are_listed_once);
}
