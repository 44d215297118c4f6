#include "policy/document/document.h"
#include "policy/document/faults.h"
#include "tests/unit/runner.h"

static struct error error;
static unsigned line;

static struct node *parse(const char *text)
{
    return document_parse(slice_of(text), &line, &error);
}

static void assert_text(struct buffer *buffer, const char *expected)
{
    buffer_put_u8(buffer, '\0');
    ck_assert_str_eq(buffer_slice(buffer).data, expected);
    buffer_clear(buffer);
}

static const struct {
    const char *text;
    const char *json;
} readings[] = {
    {"", "null"},
    {"# nothing\n", "null"},
    {"[19.90, '19.90', 007, 1., -0.5e+3, 0x1F]",
     "[19.90,\"19.90\",\"007\",\"1.\",-0.5e+3,\"0x1F\"]"},
    {"[True, false, 'true', no, ~, NULL, 'null', '']",
     "[true,false,\"true\",\"no\",null,null,\"null\",\"\"]"},
    {"\xef\xbb\xbfk: >-\r\n  one\r\n  two\r\n", "{\"k\":\"one two\"}"},
    {"---\na: 1\n---\n", "{\"a\":1}"},
    {"{\n\t\"a\":[{},[]],\n\t\"b\":\"\\/\\t\\\"\"\n}", "{\"a\":[{},[]],\"b\":\"/\\u0009\\\"\"}"},
    {"[\"Jos\\u00e9 \\ud83d\\uDE00\"]", "[\"José 😀\"]"},
    {"[\"\\\\ud83d\\\\ude00\", '\"\\ud83d\\ude00']",
     "[\"\\\\ud83d\\\\ude00\",\"\\\"\\\\ud83d\\\\ude00\"]"},
    {"[10\u00a0kg, '\u00a0', '“a”', “a” b, it’s]",
     "[\"10\u00a0kg\",\"\u00a0\",\"“a”\",\"“a” b\",\"it’s\"]"},
    {"{a: 1, b: , c: }", "{\"a\":1,\"b\":null,\"c\":null}"},
    {"[&a [1], *a, &a 2, *a]", "[[1],[1],2,2]"},
    {"[&a {x: 1, y: 1}, {<<: *a, x: 2}]", "[{\"x\":1,\"y\":1},{\"x\":2,\"y\":1}]"},
    {"{<<: [{x: 1}, {x: 2, y: 2}], '<<': 3}", "{\"<<\":3,\"x\":1,\"y\":2}"},
};

START_TEST(reads_yaml_and_json)
{
    struct node *root = parse(readings[_i].text);
    ck_assert_msg(root, "%s", error.message);
    struct buffer json = {};
    node_put_json(&json, root);
    assert_text(&json, readings[_i].json);
    document_free(root);
}
END_TEST

static const struct {
    const char *text;
    unsigned line;
    const char *message;
    const char *hint;
} refusals[] = {
    {"a: 1\nb: 2\na: 3", 3, "key \"a\" is given twice", ""},
    {"<<: {}\n<<: {}", 2, "key \"<<\" is given twice", ""},
    {"a: 1\n<<: 2", 2, "takes a map", ""},
    {"a:\n  b: !hunter2", 2, "tags", "quotes"},
    {"a: !!set {}", 1, "tags", "quotes"},
    {"# c\n%TAG ! a\n---", 2, "tags", ""},
    {"a: *hunter2", 1, "alias", "quotes"},
    {"a: &a [*a]", 1, "alias", ""},
    {"[1]: 2", 1, "key must be text", ""},
    {"a: \"\\0\"", 1, "NUL", ""},
    {"a: 1\n---\nb: 2", 3, "one YAML document", "---"},
    {"a:\n\tb: 1", 2, "invalid YAML", "tabs"},
    {"a: 1\nb: {c: ${env:X}}", 2, "invalid YAML", "${env:NAME}"},
    {"a: \"C:\\data\"", 1, "invalid YAML", "backslash"},
    {"[\"\\ud83d\"]", 1, "invalid YAML", ""},
    {"a: 1\rb: 2\rc: Jos\xe9", 3, "invalid byte sequence", "UTF-8"},
    {"```yaml\na: 1\n```", 1, "invalid YAML", "Markdown"},
    {"{\n// why\n\"a\": 1}", 2, "invalid YAML", "//"},
    {"// why\n{\n\"a\": 1}", 1, "invalid YAML", "//"},
    {"a: 1\nb: {c: hunter,hunter2}", 2, "a comma ends", "quotes"},
    {"{c: a,hunter2, d: 1}", 1, "a comma ends", "quotes"},
    {"a:\n  id: {value}", 2, "no colon", "\"{name}\""},
    {"a: {id: { ctx.tenant }}", 1, "no colon", "\"{name}\""},
    {"a: [{{value}}]", 1, "no colon", "\"{name}\""},
    {"{a: 1, b:hunter2}", 1, "no space", "key: value"},
    {"{b:hunter2}", 1, "no space", "key: value"},
    {"a:\n  b:hunter2\n\n  # c\n  d: 1", 2, "expected \"key: value\"", "space"},
    {"a:\n  b = hunter2\n  d: 1", 2, "expected \"key: value\"", "colon"},
    {"a: 1\nb:hunter2\nd: 1", 2, "expected \"key: value\"", "space"},
    {"a: 1\nb:hunter2\n", 2, "expected \"key: value\"", "space"},
    {"a: 1\nb:hunter2", 2, "expected \"key: value\"", "space"},
    {"a: |\n  b = 1\nc: @hunter2", 3, "invalid YAML", "symbol in quotes"},
    {"{op: >=}", 1, "invalid YAML", "symbol in quotes"},
    {"op: >=", 1, "invalid YAML", "> or | in quotes"},
    {"a: b: hunter2", 1, "invalid YAML", "quote text"},
    {"a: 1\n  b: 2", 2, "invalid YAML", "Line up"},
    {"a: 1\nb: “hunter2”", 2, "curly quotes", "straight"},
    {"{“a”: 1}", 1, "curly quotes", "straight"},
    {"a: “b: c”", 1, "invalid YAML", "Curly"},
    {"a: 1\nb: hunter2\u00a0", 2, "a no-break space (U+00A0)", "plain space"},
    {"a:\n\u00a0\u00a0b: 1", 2, "U+00A0", ""},
    {"a:\u00a01\nb: 2", 1, "U+00A0", ""},
    {"- a\u00a0> 1", 1, "U+00A0", ""},
    {"a: 1\nb\u200b: 2", 2, "U+200B", ""},
    {"a: 1\nb: Jos\xe9\n\n", 2, "invalid byte sequence", "UTF-8"},
    {"a:\n\t\xf2\t\n", 2, "invalid byte sequence", "UTF-8"},
    {"a:\r\n\t\xf2\t\r\n", 2, "invalid byte sequence", "UTF-8"},
    {"a: 1\nb: \x1b[0m", 2, "control character", "escape"},
};

START_TEST(refuses_with_line_and_cause)
{
    ck_assert_ptr_null(parse(refusals[_i].text));
    ck_assert_uint_eq(line, refusals[_i].line);
    ck_assert_msg(strstr(error.message, refusals[_i].message), "%s", error.message);
    ck_assert_msg(strstr(error.hint, refusals[_i].hint), "%s", error.hint);
    ck_assert_ptr_null(strstr(error.message, "hunter2"));
}
END_TEST

START_TEST(notes_lines_and_comments)
{
    struct node *root =
        parse("\xef\xbb\xbfé: ü#ü\r\nb: x\t#y\r\n# z\r\nc:\r\n  'x' # y\r\nd: é # é");
    ck_assert(!node_get(root, "é")->commented);
    ck_assert(node_get(root, "b")->commented);
    ck_assert(!node_get(root, "c")->commented);
    ck_assert(node_get(root, "d")->commented);
    ck_assert_uint_eq(node_get(root, "c")->line, 4);
    ck_assert_ptr_null(node_get(root, "e"));
    ck_assert_ptr_null(node_get(node_get(root, "b"), "b"));
    document_free(root);
}
END_TEST

static void put_nested(struct buffer *out, int depth, const char *core)
{
    for (int i = 0; i < depth; i++)
        buffer_put_u8(out, '[');
    buffer_put(out, slice_of(core));
    for (int i = 0; i < depth; i++)
        buffer_put_u8(out, ']');
}

/* Clears the text. */
static bool fits(struct buffer *text)
{
    struct node *root = document_parse(buffer_slice(text), &line, &error);
    bool parsed = root != nullptr;
    ck_assert(parsed || strcmp(error.sqlstate, SQLSTATE_PAST_LIMIT) == 0);
    document_free(root);
    buffer_clear(text);
    return parsed;
}

START_TEST(limits_depth_through_aliases)
{
    struct buffer text = {};
    put_nested(&text, DOCUMENT_DEPTH + _i, "1");
    ck_assert(fits(&text) == (_i == 0));

    buffer_put(&text, SLICE("- &a "));
    put_nested(&text, 30, "1");
    buffer_put(&text, SLICE("\n- "));
    put_nested(&text, DOCUMENT_DEPTH - 31 + _i, "*a");
    ck_assert(fits(&text) == (_i == 0));
}
END_TEST

START_TEST(limits_size_through_aliases)
{
    struct buffer text = {};
    buffer_put(&text, SLICE("[&a ["));
    for (int i = 0; i < 998; i++)
        buffer_put(&text, SLICE("1,"));
    buffer_put(&text, SLICE("]"));
    for (int i = 1; i < (DOCUMENT_NODES - 1) / 999; i++)
        buffer_put(&text, SLICE(",*a"));
    buffer_printf(&text, "%s]", _i ? ",1" : "");
    ck_assert(fits(&text) == (_i == 0));

    buffer_printf(&text, "[&a %0*d", DOCUMENT_BYTES / 1024, 0);
    for (int i = 1; i < 1024; i++)
        buffer_put(&text, SLICE(",*a"));
    buffer_printf(&text, "%s]", _i ? ",1" : "");
    ck_assert(fits(&text) == (_i == 0));
}
END_TEST

START_TEST(suggests_names)
{
    static const char *const known[] = {"host", "port", "statement_timeout_ms", nullptr};
    struct faults faults = {.file = "f"};
    faults_unknown(&faults, 1, "key", "hots", known);
    faults_unknown(&faults, 2, "key", "PORT", known);
    faults_unknown(&faults, 3, "key", "statement", known);
    faults_unknown(&faults, 0, "key", "a\nb", known);
    ck_assert_uint_eq(faults.count, 4);
    assert_text(
        &faults.text,
        "f:1: unknown key \"hots\"; did you mean \"host\"?\n"
        "f:2: unknown key \"PORT\"; did you mean \"port\"?\n"
        "f:3: unknown key \"statement\"; did you mean \"statement_timeout_ms\"?\n"
        "f: unknown key \"a b\"; expected \"host\", \"port\" or \"statement_timeout_ms\"\n");
}
END_TEST

START_TEST(lists_only_so_many_faults)
{
    struct faults faults = {};
    for (int i = 0; i < FAULTS_LISTED + _i; i++)
        faults_add(&faults, 0, "a\u00a0b");
    ck_assert_uint_eq(faults.count, FAULTS_LISTED + (size_t)_i);
    buffer_consume(&faults.text, FAULTS_LISTED * strlen("a<U+00A0>b\n"));
    assert_text(&faults.text, _i ? "only the first 1000 faults are listed\n" : "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, reads_yaml_and_json, 0, COUNT_OF(readings));
    tcase_add_loop_test(tests, refuses_with_line_and_cause, 0, COUNT_OF(refusals));
    tcase_add_test(tests, notes_lines_and_comments);
    tcase_add_loop_test(tests, limits_depth_through_aliases, 0, 2);
    tcase_add_loop_test(tests, limits_size_through_aliases, 0, 2);
    tcase_add_test(tests, suggests_names);
    tcase_add_loop_test(tests, lists_only_so_many_faults, 0, 3);
}
