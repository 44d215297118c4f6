#include "policy/guard/guard.h"
#include "protocol/limits.h"
#include "tests/unit/runner.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const struct guard_options postgres = {DIALECT_POSTGRES, 15};
static const struct guard_options newer = {DIALECT_POSTGRES, 99};
static const struct guard_options legacy = {DIALECT_POSTGRES, 15, true};
static const struct guard_options sqlite = {DIALECT_SQLITE};
static const struct guard_options mysql = {DIALECT_MYSQL};
static const struct guard_options none = {DIALECT_NONE};

static void describe_call(struct buffer *out, const struct builtin_call *call)
{
    buffer_printf(out, " call");
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].literal)
            buffer_printf(out, " '%s'", call->arguments[i].literal);
        else
            buffer_printf(out, " $%u", call->arguments[i].parameter);
    for (size_t i = 0; i < call->column_count; i++)
        buffer_printf(out, " >%s", call->columns[i]);
}

/* The SQLSTATE of a refusal; else the tag and all that was found. */
static void describe(struct buffer *out, const struct statement *statement)
{
    static const char *const flags[] = {"chain",    "clock",    "freezes",
                                        "settings", "prepared", "exempt"};

    if (statement->kind == STATEMENT_REFUSED) {
        buffer_printf(out, "%s", statement->refusal->sqlstate);
        return;
    }
    buffer_printf(out, "%s", statement->kind == STATEMENT_EMPTY ? "empty" : statement->tag);
    if (statement->name)
        buffer_printf(out, " %s", statement->name);
    if (statement->kind == STATEMENT_CALL)
        describe_call(out, &statement->call);
    for (size_t i = 0; i < statement->function_count; i++)
        buffer_printf(out, " %s/%d", statement->functions[i].name,
                      statement->functions[i].arguments);
    for (size_t i = 0; i < statement->change_count; i++) {
        const struct setting_change *change = &statement->changes[i];

        buffer_printf(out, " %s%s=%s", change->local ? "local " : "", change->name,
                      change->value ? change->value : "-");
    }
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (statement->flags & 1U << i)
            buffer_printf(out, " +%s", flags[i]);
}

static const struct {
    const struct guard_options *options;
    const char *text;
    const char *verdict;
} cases[] = {
    {&postgres, " ; -- nothing", "empty"},
    {&postgres, "BEGIN; DELETE FROM t; END AND CHAIN", "BEGIN; 25006; COMMIT +chain"},
    {&postgres, "CLOSE ALL; UNLISTEN *; RESET ALL", "CLOSE CURSOR ALL; UNLISTEN; RESET"},
    {&postgres, "DEALLOCATE ALL; DEALLOCATE a; reload", "DEALLOCATE ALL; DEALLOCATE a; RELOAD"},
    {&postgres, "SHOW TIME ZONE; MOVE c; ROLLBACK TO s", "SHOW timezone; MOVE c; ROLLBACK s"},
    {&postgres, "SELECT 1 INTO t UNION SELECT 2", "25006"},
    {&postgres, "(TABLE t FOR SHARE) UNION SELECT 2", "25006"},
    {&postgres, "SELECT (WITH d AS (DELETE FROM t RETURNING 1) TABLE d)", "25006"},
    {&postgres, "EXPLAIN CREATE TABLE t AS SELECT 1; PREPARE p AS DELETE FROM t", "25006; 25006"},
    {&postgres, "COPY t FROM STDIN; COPY t TO ''; COPY t TO STDOUT", "25006; 25006; COPY"},
    {&postgres, "COPY (DELETE FROM t RETURNING 1) TO STDOUT", "25006"},
    {&postgres, "LOCK t; LISTEN c; DO ''; CALL p()", "25006; 25006; 25006; 25006"},
    {&postgres, "PREPARE TRANSACTION 'a'; SET TRANSACTION SNAPSHOT 'a'", "25006; 25006"},
    {&postgres, "DECLARE c CURSOR WITH HOLD FOR TABLE t; SET a FROM CURRENT", "0A000; 0A000"},
    {&postgres, "DECLARE c SCROLL CURSOR FOR SELECT f()", "DECLARE CURSOR c f/0"},
    {&postgres, "EXPLAIN EXECUTE p(f(1))", "EXPLAIN p f/1"},
    {&postgres, "SELECT 1; SELEC", "42601"},
    {&postgres, "SELECT 1; SELECT 1::float(0)", "22023"},
    {&postgres, "SELECT E'\\u12'", "22025"},
    {&newer, "SELECT UNIQUE (SELECT 1)", "SELECT unique/-1 +freezes"},
    {&postgres, "SELECT '\xe9'", "22021"},
    {&legacy, "SELECT '\xe9' FROM t; SELECT \xe9ta()", "SELECT; 25006"},

    {&postgres, "SELECT U&\"a\\005Fb\"(1, 2), k.f, (1).g, k.f FROM t k", "SELECT a_b/2 f/1 g/1"},
    {&postgres, "SELECT TREAT(1 AS f), u.set_config FROM u", "SELECT f/1 set_config/1"},
    {&postgres, "SELECT CURRENT_DATE FROM t", "SELECT +clock"},
    {&postgres, "SELECT 'Today 10:00', 'known' FROM t", "SELECT +clock +freezes"},
    {&postgres, "TABLE pg_prepared_statements", "SELECT +prepared"},

    {&postgres, "SELECT set_config('Jit', $1, true)", "SELECT local jit=- +settings +exempt"},
    {&postgres, "SELECT set_config($1, '', true); SELECT set_config('a', '', $1)", "25006; 25006"},
    {&postgres, "SELECT set_config('role.x'::varchar(4), '', true)", "25006"},
    {&postgres, "EXPLAIN SELECT set_config('jit', 'on', true)", "25006"},
    {&postgres, "SET a = -12, 0, 1.5, on; SET b = $1", "SET a=-12, 0, 1.5, on; 42601"},
    {&postgres, "SET search_path = \"$user\", b, ''", "SET search_path=\"$user\", b, \"\""},
    {&postgres, "SET LOCAL TIME ZONE INTERVAL '2' HOUR", "SET local timezone=INTERVAL '2 hours'"},
    {&postgres, "SET ROLE r; RESET \"DateStyle\"", "SET role=r; RESET datestyle=-"},

    {&postgres, "SELECT c.relname FROM pg_class c", "SELECT relname/1 +exempt"},
    {&postgres, "SELECT s.a FROM (SELECT 1 AS a) s", "SELECT a/1 +exempt"},
    {&postgres, "WITH RECURSIVE t AS (TABLE t) TABLE t", "SELECT +exempt"},
    {&postgres, "WITH t AS (TABLE t) TABLE t", "SELECT"},
    {&postgres, "WITH a AS (TABLE t), t AS (SELECT) TABLE a", "SELECT"},
    {&postgres, "SELECT (WITH t AS (SELECT 1) TABLE t) FROM t", "SELECT"},
    {&postgres, "TABLE pg_stats; TABLE public.pg_class", "SELECT; SELECT"},
    {&postgres, "SELECT k.f, 1 AS f FROM unnest($1) k", "SELECT f/1 unnest/1"},
    {&postgres, "SELECT 1::ticket; SELECT 1 ### 2", "SELECT; SELECT"},
    {&postgres, "SELECT app.version()", "SELECT version/0"},

    {&postgres, "SELECT c.verdict FROM ground.check($$r$$, $1::jsonb, NULL) c",
     "SELECT call 'r' $1 $0 >verdict"},
    {&postgres, "SELECT ground.check('r', '{}')", "0A000"},
    {&postgres, "SELECT * FROM ground.require('r', '{}') WHERE false", "0A000"},

    /* No grammar reads two literals in a row, so these stand for newer syntax. */
    {&newer, "BEGIN; SELECT f(1_000), t.g, 1 1 FROM t", "BEGIN; SELECT f/-1 g/1 +freezes"},
    {&newer, "COPY (SELECT 1 1) TO STDOUT; COPY (SELECT 1 1) TO 'f'",
     "COPY copy/-1 +freezes; 25006"},
    {&newer, "DECLARE C CURSOR FOR SELECT 1 1", "DECLARE CURSOR c +freezes"},
    {&newer, "SELECT 1 1 INTO t; SELECT 1 1 FOR KEY SHARE", "25006; 25006"},
    {&newer, "EXPLAIN (ANALYZE) CREATE TABLE t AS SELECT 1 1", "25006"},
    {&newer, "SELECT 1 1, TREAT(1 AS f); SELECT 1 1, U&\"f\"(1)", "25006; 25006"},
    {&newer, "SELECT 1 1, E'a' -- c\n'\\' ', f() -- '", "SELECT f/-1 +freezes"},
    {&newer, "SELECT 1 1, E'a'\v\n'\\' ', f() -- '", "SELECT f/-1 +freezes"},
    {&newer, "SELECT 1 1, set_config('a', 'b', true)", "25006"},

    {&sqlite, "select pg_catalog.version()", "SELECT call >version +exempt"},
    {&sqlite, "SELECT 1; SELECT version FROM t; END", "SELECT +exempt; SELECT; COMMIT"},
    {&sqlite,
     "SELECT typname AS name, oid, oid::regtype::text AS regtype FROM pg_type t "
     "WHERE t.oid = to_regtype($1) ORDER BY t.oid",
     "SELECT call $1 >name >oid >regtype +exempt"},
    {&mysql,
     "SELECT t.oid, typarray FROM pg_type t JOIN pg_namespace ns ON typnamespace = ns.oid "
     "WHERE typname = 'hstore';",
     "SELECT call 'hstore' >oid >typarray +exempt"},
    {&mysql, "SHOW TABLES; SHOW POOLS", "SELECT; SHOW pools"},
    {&none, "SELECT 1; TABLE t; DROP TABLE t", "SELECT call '1' >?column? +exempt; 0A000; 25006"},
};

START_TEST(verdicts)
{
    struct script *script = guard_judge(slice_of(cases[_i].text), cases[_i].options);
    struct buffer out = {};

    for (size_t i = 0; i < script->count; i++) {
        buffer_put(&out, slice_of(i ? "; " : ""));
        describe(&out, &script->statements[i]);
    }
    char *verdict = buffer_take_string(&out);
    ck_assert_str_eq(verdict, cases[_i].verdict);
    free(verdict);
    script_free(script);
}
END_TEST

START_TEST(errors_name_the_cause)
{
    struct script *script = guard_judge(SLICE("RELOAD; SELECT 'é' FROM;"), &postgres);

    ck_assert(script->malformed);
    ck_assert_str_eq(script->statements->refusal->message, "syntax error at or near \";\"");
    ck_assert_uint_eq(script->statements->refusal->position, 24);
    script_free(script);

    script = guard_judge(SLICE("create temp table t ()"), &postgres);
    ck_assert_str_eq(script->statements->refusal->message,
                     "cannot execute CREATE TEMP TABLE on a read-only connection");
    script_free(script);
}
END_TEST

#define RUN "run of operator characters and comment openers is past the limit of 64"
#define TERMS "query is past the limit of 200000 words, values and operator characters"
#define DEPTH "statement is nested past the limit of 100000 levels"
#define SIZE "statement is longer than the limit of 1048576 bytes"
#define COUNT "query is past the limit of 10000 statements"
#define REWRITTEN "query is past the limit of 16777216 bytes when rewritten for its source"
#define EXPONENT "numeric value is out of range for this source"

static const struct large {
    const struct guard_options *options;
    const char *head;
    const char *unit;
    size_t count;
    const char *tail;
    const char *refusal;
} large[] = {
    {&postgres, "SELECT ", "+", GUARD_LIMIT_OPERATOR_RUN, "1"},
    {&postgres, "SELECT ", "+", GUARD_LIMIT_OPERATOR_RUN + 1, "1", RUN},
    {&postgres, "SELECT 1", "+/**/", 100000, "1", RUN},
    {&postgres, "SELECT 1", " ", LIMIT_STATEMENT_BYTES - 8, ""},
    {&postgres, "SELECT 1", " ", LIMIT_STATEMENT_BYTES - 7, "", SIZE},
    {&postgres, "", "END;", GUARD_LIMIT_STATEMENTS, ""},
    {&postgres, "", "END;", GUARD_LIMIT_STATEMENTS + 1, "", COUNT},
    {&sqlite, "", "VALUES (1);", GUARD_LIMIT_STATEMENTS, ""},
    {&sqlite, "", "VALUES (1);", GUARD_LIMIT_STATEMENTS + 1, "", COUNT},
    {&postgres, "SELECT a", ",a", GUARD_LIMIT_TERMS - 2, ""},
    {&postgres, "SELECT a", ",a", GUARD_LIMIT_TERMS - 1, "", TERMS},
    {&postgres, "SELECT 1 IN (0", ",7", 500000, ")"},
    {&postgres, "SELECT ARRAY[''::date", ",'1'::date", 100000, "]"},
    /* Twelve levels are there without the operators. */
    {&postgres, "SELECT 1", "+1", (GUARD_LIMIT_DEPTH - 12) / 2, ""},
    {&postgres, "SELECT 1", "+1", (GUARD_LIMIT_DEPTH - 12) / 2 + 1, "", DEPTH},
    {&postgres, "SELECT $65535", "", 0, ""},
    {&postgres, "SELECT $65536", "", 0, "", "parameter number is past the limit of 65535"},
    {&mysql, "SELECT $1", ",$1", 65534, ""},
    {&mysql, "SELECT $1", ",$1", 65535, "", "a statement can use parameters at most 65535 times"},
    /* Each takes 64 KiB: 10 bytes of text, 2 for its placeholder and 4 for each parameter. */
    {&mysql, "", "SELECT   $16381;", 256, ""},
    {&mysql, "", "SELECT   $16381;", 255, "SELECT    $16381", REWRITTEN},
    {&mysql, "SELECT '1e-324'::numeric", "", 0, ""},
    {&mysql, "SELECT '1e-325'::numeric", "", 0, "", EXPONENT},
    {&mysql, "SELECT 1", ",' 1e130000'::numeric", 40000, "", EXPONENT},
};

static struct buffer text_of(const struct large *form)
{
    struct buffer text = {};

    buffer_put(&text, slice_of(form->head));
    for (size_t i = 0; i < form->count; i++)
        buffer_put(&text, slice_of(form->unit));
    buffer_put(&text, slice_of(form->tail));
    return text;
}

static void *judge_large(void *argument)
{
    const struct large *form = argument;
    struct buffer text = text_of(form);
    struct script *script = guard_judge(buffer_slice(&text), form->options);

    buffer_clear(&text);
    return script;
}

START_TEST(limits)
{
    const struct large *form = &large[_i];
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              (1 << 20) + GUARD_STACK_PER_BYTE * form->count * strlen(form->unit));
    ck_assert_int_eq(pthread_create(&thread, &attributes, judge_large, (void *)form), 0);
    pthread_join(thread, &result);

    struct script *script = result;
    const struct error *refusal = script->statements->refusal;
    ck_assert_pstr_eq(refusal ? refusal->message : nullptr, form->refusal);
    script_free(script);
}
END_TEST

/* A sanitizer cannot run under a cap on memory. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static void cap_memory(rlim_t bytes)
{
    struct rlimit limit;

    ck_assert_int_eq(getrlimit(RLIMIT_DATA, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_DATA, &limit), 0);
}

/* As the cap rises, memory runs out in the grammar, then in writing the tree, then in reading it.
 */
START_TEST(running_out_of_memory_is_survived)
{
    struct buffer text = text_of(&(struct large){nullptr, "SELECT a", ",a", 20000, ""});
    struct script *script = nullptr;
    int failures = -1;

    script_free(guard_judge(SLICE("SELECT"), &postgres));
    ck_assert(freopen("/dev/null", "w", stderr)); /* where the parser lists its memory */
    for (rlim_t cap = 1 << 20; !script; cap += 1 << 19, failures++) {
        cap_memory(cap);
        script = guard_judge(buffer_slice(&text), &postgres);
        cap_memory(RLIM_INFINITY);
    }
    ck_assert_int_gt(failures, 10);
    ck_assert_int_eq(script->statements->kind, STATEMENT_QUERY);
    script_free(script);
    buffer_clear(&text);
}
END_TEST

START_TEST(the_largest_tree_fits_in_200_mib)
{
    cap_memory(200 << 20);
    struct script *script =
        judge_large(&(struct large){&postgres, "SELECT f()", ",f()", GUARD_LIMIT_TERMS - 2, ""});

    ck_assert(script && script->statements->kind == STATEMENT_QUERY);
    script_free(script);
}
END_TEST

static void add_capped_tests(TCase *tests)
{
    tcase_add_test(tests, running_out_of_memory_is_survived);
    tcase_add_test(tests, the_largest_tree_fits_in_200_mib);
}
#else
#define add_capped_tests(tests)
#endif

static const struct {
    const char *text;
    const char *outline; /* NULL for none */
} outlines[] = {
    {"SELECT a7, 7.5, 'it''s', $2 -- 7", "SELECT a7, 1, '', $2 -- 7"},
    {"SELECT 'Now', 'to'\n'day', '\xe9'", "SELECT 'Now', 'to'\n'day', '\xe9'"},
    {"a IN (5, 6, 7, 8, NULL, 9) OR f(5, 6, 7, 8)", "a IN (1, 1, NULL, 1) OR f(1, 1, 1, 1)"},
    {"ARRAY[5,6,7,f(5,6,7,8)], 5,6,7,8", "ARRAY[1,f(1,1,1,1)], 1,1,1,1"},
    {"s.in(5,6,7,8) IN (SELECT 5,6,7,8)", "s.in(1,1,1,1) IN (SELECT 1,1,1,1)"},
    {"SELECT U&\"a!005Fb\" UESCAPE '!' (1)"},
    {"SELECT E'a'"},
    {"SELECT X'1'"},
    {"SELECT $$a$$"},
    {"SELECT 1e5"},
};

START_TEST(outlines_keep_what_a_verdict_depends_on)
{
    struct buffer out = {};
    bool outlined = guard_outline(&out, slice_of(outlines[_i].text), &postgres);
    char *outline = buffer_take_string(&out);

    ck_assert_pstr_eq(outlined ? outline : nullptr, outlines[_i].outline);
    free(outline);
}
END_TEST

static const struct {
    enum dialect dialect;
    const char *text;
    const char *redacted;
} secrets[] = {
    {DIALECT_POSTGRES, "f(\"a\", 1.5,E'\\'x', $q$x$q$, $1) /* x /* x */ */",
     "f(\"a\", ?,?, ?, $1)"},
    {DIALECT_POSTGRES, "a = 'O'Brien' AND b = 'x'", "a = ?"},
    {DIALECT_MYSQL, "`a` = \"x\" # x\nOR b", "`a` = ? OR b"},
    {DIALECT_POSTGRES, "set ground.ctx.to = x", "set ground.ctx.to = ?"},
    {DIALECT_POSTGRES, "TABLE t; SET LOCAL a TO \"x\", x-1; TABLE u",
     "TABLE t; SET LOCAL a TO ?; TABLE u"},
    {DIALECT_SQLITE, "SET ground.ctx.a x x", "SET ground.ctx.a ?"},
    {DIALECT_POSTGRES, "SET TRANSACTION READ WRITE", "SET TRANSACTION READ WRITE"},
    {DIALECT_POSTGRES, "UPDATE t SET a = b WHERE c", "UPDATE t SET a = b WHERE c"},
    {DIALECT_SQLITE, "a /* x /* x */ x x */ b", "a ?"},
    {DIALECT_MYSQL, "/* x /* x */ x */ b", "?"},
    {DIALECT_MYSQL, "a = 7f3a OR b = $$x x$$", "a = ? OR b = ?"},
    {DIALECT_MYSQL, "a /*! x */ b", "a ?"},
    {DIALECT_SQLITE, "/* x */ a /* x/*.x */ b", "a b"},
};

START_TEST(redaction)
{
    struct buffer out = {};

    guard_redact(&out, slice_of(secrets[_i].text), secrets[_i].dialect);
    char *text = buffer_take_string(&out);
    ck_assert_str_eq(text, secrets[_i].redacted);
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, verdicts, 0, COUNT_OF(cases));
    tcase_add_test(tests, errors_name_the_cause);
    tcase_add_loop_test(tests, limits, 0, COUNT_OF(large));
    add_capped_tests(tests);
    tcase_add_loop_test(tests, outlines_keep_what_a_verdict_depends_on, 0, COUNT_OF(outlines));
    tcase_add_loop_test(tests, redaction, 0, COUNT_OF(secrets));
}
