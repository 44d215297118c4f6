#include "adapters/web/path.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

static struct error error;

/* The filled path for the caller to free, or NULL. */
static char *fill(const char *template, struct json_object *value)
{
    struct json_object *values = json_object_new_object();
    struct buffer out = {};

    json_object_object_add(values, "v", value);
    out.failed = !path_fill(&out, slice_of(template), values, &error);
    json_object_put(values);
    return buffer_take_string(&out);
}

static const struct {
    const char *template;
    const char *value;
    const char *path;
} filled[] = {
    {"/orders/{v}", "o1", "/orders/o1"},
    {"orders/{v}.json", "a.b", "/orders/a.b.json"},
    {"/{v}", "@host:80", "/%40host%3A80"},
    {"/{v}", "a?b#c;d", "/a%3Fb%23c%3Bd"},
    {"/{v}", "100%ab {v}", "/100%25ab%20%7Bv%7D"},
    {"/{v}", "...", "/..."},
    {"/a?q={v}&r=1", "../&x=+\n", "/a?q=..%2F%26x%3D%2B%0A&r=1"},
    {"/a?next=http://b/../{v}", "c", "/a?next=http://b/../c"},
    {"/café menu/a%2Fb:get", "", "/caf%C3%A9%20menu/a%2Fb:get"},
    {"/", "", "/"},
};

START_TEST(values_are_escaped)
{
    char *path = fill(filled[_i].template, json_object_new_string(filled[_i].value));

    ck_assert_pstr_eq(path, filled[_i].path);
    free(path);
}
END_TEST

static const char *const refused[][2] = {
    {"", "x"},
    {"http://a/b", "x"},
    {"//a/b", "x"},
    {"/a/..", "x"},
    {"..", "x"},
    {"/a/./b", "x"},
    {"/%2e%2E/b", "x"},
    {"/.%252e/b", "x"},
    {"/a%2f..%2fb", "x"},
    {"/..;x/b", "x"},
    {"/..%20/b", "x"},
    {"/..%3fa", "x"},
    {"/%c0%ae%c0%ae/", "x"},
    {"/%u002e", "x"},
    {"/%2525252525252e", "x"},
    {"/a\\b", "x"},
    {"/a%5cb", "x"},
    {"/a%00", "x"},
    {"/a%0d%0ab", "x"},
    {"/a?b=\n", "x"},
    {"/a#b", "x"},
    {"/{ v }", "x"},
    {"/{other}", "x"},
    {"/a/{v}", ""},
    {"/a/{v}", "."},
    {"/a/{v}", ".."},
    {"/a/{v}{v}", "."},
    {"/a/.{v}", "."},
    {"/a/{v}", "%2e%2e"},
    {"/a/{v}", "b/c"},
    {"/a/{v}", "b%2Fc"},
    {"/a/{v}{v}", "Fb%2"},
    {"/a/{v}2F", "%"},
    {"/a/%252{v}", "f"},
    {"/a/{v}", "b\\c"},
    {"/a/{v}", "b\n"},
    {"/a/b%{v}", "2f"},
    {"/a?q={v}", ""},
    {"/a?{v}=1", "x"},
    {"/a?q=1&{v}", "x"},
};

START_TEST(what_could_leave_its_place_is_refused)
{
    ck_assert_pstr_eq(fill(refused[_i][0], json_object_new_string(refused[_i][1])), nullptr);
    ck_assert_str_eq(error.sqlstate, SQLSTATE_BAD_PARAMETER);
}
END_TEST

START_TEST(a_path_may_be_as_long_as_the_limit)
{
    static char value[PATH_LIMIT_BYTES];

    memset(value, 'x', sizeof value);
    char *path = fill("/{v}", json_object_new_string_len(value, sizeof value - 1));
    ck_assert_ptr_nonnull(path);
    free(path);
    ck_assert_ptr_null(fill("/{v}", json_object_new_string_len(value, sizeof value)));
    ck_assert_str_eq(error.sqlstate, SQLSTATE_PAST_LIMIT);
}
END_TEST

START_TEST(shapes_ignore_only_names)
{
    ck_assert(path_same_shape(SLICE("/a/{id}/find"), SLICE("a/{value}/find")));
    ck_assert(!path_same_shape(SLICE("/a/find"), SLICE("/a/{find}")));
    ck_assert(!path_same_shape(SLICE("/a/{id}"), SLICE("/a/{id}/delete")));
    ck_assert(!path_same_shape(SLICE("/a/{id}/find"), SLICE("/a/{id}")));
    ck_assert(!path_same_shape(SLICE("/find"), SLICE("/find?do=delete")));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, values_are_escaped, 0, COUNT_OF(filled));
    tcase_add_loop_test(tests, what_could_leave_its_place_is_refused, 0, COUNT_OF(refused));
    tcase_add_test(tests, a_path_may_be_as_long_as_the_limit);
    tcase_add_test(tests, shapes_ignore_only_names);
}
