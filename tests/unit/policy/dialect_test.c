#include "policy/dialect/dialect.h"
#include "policy/dialect/infer.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

#define LITE DIALECT_SQLITE
#define MY DIALECT_MYSQL

static const struct {
    enum dialect dialect;
    const char *text;
    const char *native;
} rewrites[] = {
    {LITE, "/* a */ SELECT $2, $1::int, '$3' -- b", "SELECT ?, ?, '$3'"},
    {LITE, "SELECT $1::numeric(12, 2), $1::TIMESTAMP WITH TIME ZONE x", "SELECT ?, ? x"},
    {LITE, "SELECT '\\x78'::bytea, NULL::int, '1.5'::float", "SELECT X'78', NULL, 1.5e0"},
    {LITE, "SELECT 1-'-1'::int, E'a\\\\''b\\''", "SELECT 1- -1, 'a\\''b'''"},
    {LITE, "\xef\xbb\xbfPRAGMA main.table_info(t)", "PRAGMA main.table_info(t)"},
    {MY, "SELECT '2026-01-01T12:00+02:00'::timestamptz", "SELECT '2026-01-01 10:00:00'"},
    {MY, "SELECT /*+ SET_VAR(a=1) */ t.update, 1--1 # c", "SELECT t.update, 1--1"},
};

static const struct {
    enum dialect dialect;
    const char *text;
    const char *sqlstate;
} refusals[] = {
    {LITE, "EXPLAIN PRAGMA query_only = 0", "25006"},
    {LITE, "WITH x AS (SELECT 1) REPLACE INTO t VALUES (1)", "25006"},
    {LITE, "SELECT [LOAD_EXTENSION] /**/ ('x')", "25006"},
    {LITE, "SELECT :name", "42601"},
    {LITE, "SELECT 'open", "42601"},
    {LITE, "SELECT $0", "42P02"},
    {LITE, "SELECT $65536", "42P02"},
    {LITE, "SELECT a::int", "0A000"},
    {LITE, "SELECT $1::int[]", "0A000"},
    {LITE, "SELECT '1abc'::int", "22P02"},
    {LITE, "SELECT 1 FROM t WHERE a = any($1)", "0A000"},
    {MY, "SELECT 1 FROM t WHERE a <> ALL (ARRAY[1])", "0A000"},
    {MY, "SELECT relname FROM pg_class", "0A000"},
    {LITE, "SELECT * FROM information_schema.tables", "0A000"},
    {MY, "ANALYZE TABLE t", "25006"},
    {MY, "EXPLAIN ANALYZE UPDATE (t) SET a = 1", "25006"},
    {MY, "SELECT 1.INTO @a", "25006"},
    {MY, "SELECT 1e1INTO @a", "25006"},
    {MY, "SELECT 1 FOR/**/SHARE", "25006"},
    {MY, "SELECT g\xc3\xa9t_lock('a', 0)", "25006"},
    {MY, "SHOW TABLES WHERE \"get_lock\"('a', 0)", "25006"},
    {MY, "SELECT \\NINTO @a", "42601"},
    {MY, "SELECT get_lock 1.e('a', 0)", "42601"},
    {MY, "SELECT 1--/**/'\n'", "42601"},
    {MY, "SELECT $$'$$", "42601"},
};

START_TEST(text_is_rewritten)
{
    struct statement statement = {.text = slice_of(rewrites[_i].text)};
    struct error error;

    ck_assert_msg(dialect_judge(rewrites[_i].dialect, &statement, &error), "%s", error.message);
    ck_assert_msg(slice_is(statement.native.text, rewrites[_i].native), "%.*s",
                  SLICE_ARGS(statement.native.text));
    dialect_clear(&statement);
}

START_TEST(text_is_refused)
{
    struct statement statement = {.text = slice_of(refusals[_i].text)};
    struct error error;

    ck_assert(!dialect_judge(refusals[_i].dialect, &statement, &error));
    ck_assert_str_eq(error.sqlstate, refusals[_i].sqlstate);
}

START_TEST(parameters_keep_their_numbers_and_casts)
{
    struct statement statement = {.text = SLICE("SELECT $3, $1, $3::date")};
    struct error error;

    ck_assert(dialect_judge(MY, &statement, &error));
    ck_assert_uint_eq(statement.parameter_count, 3);
    ck_assert_mem_eq(statement.parameter_types, ((uint32_t[]){0, 0, TYPE_DATE}), 12);
    ck_assert_uint_eq(statement.native.placeholder_count, 3);
    ck_assert_mem_eq(statement.native.placeholders, ((uint16_t[]){3, 1, 3}), 6);
    dialect_clear(&statement);
}

START_TEST(each_scanner_splits_by_its_own_quotes)
{
    struct slice rest = SLICE(";SELECT [a;b];; -- c;");
    struct slice text;

    ck_assert(scanner_split(LITE, &rest, &text) && slice_is(text, "SELECT [a;b]"));
    ck_assert(!scanner_split(LITE, &rest, &text));
    rest = SLICE("SELECT [a#;\n;b]");
    ck_assert(scanner_split(MY, &rest, &text) && slice_is(text, "SELECT [a#;\n"));
}

static void list_columns(struct schema *, struct slice, struct inference *inference)
{
    infer_add_column(inference, SLICE("a"), shape_of(TYPE_DATE));
}

/* Gives the number of columns found. The text has no slack after it. */
static size_t infer(enum dialect dialect, struct slice text, struct parameter_type *parameter)
{
    struct schema schema = {list_columns};
    struct buffer shapes = {};
    char *exact = memcpy(malloc(text.size), text.data, text.size);
    struct statement statement = {.text = {exact, text.size}};
    struct error error;

    if (dialect_judge(dialect, &statement, &error))
        dialect_clear(&statement);
    ck_assert(infer_query(scanner_on(dialect, statement.text), &schema, parameter, 1, &shapes));
    size_t count = buffer_size(&shapes) / sizeof(struct shape);
    buffer_clear(&shapes);
    free(exact);
    return count;
}

START_TEST(any_sequence_of_lexemes_is_survived)
{
    static const char *const pieces[] = {
        "SELECT ", "WITH ", "FROM ", "VALUES ", "UNION ", "AS ", "CASE ", "WHEN ", "CAST(", "IN ",
        "JOIN ",   "max(",  "(",     "(",       ")",      ",",   ".",     "*",     "a ",    "$1",
        "::",      "int ",  "1.5",   "'x'",     "E'\\",   "=",   "-",     "/*",    "NOT ",  "\"",
    };
    struct buffer text = {};
    unsigned seed = 1;

    for (int round = 0; round < 3000; round++) {
        struct parameter_type parameter = {};
        buffer_reset(&text);
        buffer_put(&text, slice_of(pieces[round % 2]));
        for (int i = rand_r(&seed) % 24; i > 0; i--)
            buffer_put(&text, slice_of(pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]));
        infer(round % 3 ? LITE : MY, buffer_slice(&text), &parameter);
    }
    buffer_clear(&text);
}

START_TEST(deep_nesting_hides_nothing_beside_it)
{
    enum {
        DEPTH = 20000
    };
    struct parameter_type parameter = {};
    struct buffer text = {};

    buffer_put(&text, SLICE("SELECT 1, "));
    for (int i = 0; i < 2 * DEPTH; i++)
        buffer_put(&text, i < DEPTH ? SLICE("(") : SLICE(")"));
    buffer_put(&text, SLICE(" FROM t WHERE t.a < $1"));
    ck_assert_uint_eq(infer(LITE, buffer_slice(&text), &parameter), 2);
    ck_assert_uint_eq(parameter.peer, TYPE_DATE);
    buffer_clear(&text);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, text_is_rewritten, 0, COUNT_OF(rewrites));
    tcase_add_loop_test(tests, text_is_refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, parameters_keep_their_numbers_and_casts);
    tcase_add_test(tests, each_scanner_splits_by_its_own_quotes);
    tcase_add_test(tests, any_sequence_of_lexemes_is_survived);
    tcase_add_test(tests, deep_nesting_hides_nothing_beside_it);
}
