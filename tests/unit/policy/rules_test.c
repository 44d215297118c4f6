#include "policy/rules/fixture.h"
#include "policy/rules/trial.h"
#include "protocol/values/type.h"
#include "tests/unit/runner.h"

#define PG "source: pg, query: 'SELECT * FROM t WHERE id = %(value)s'"

static struct rules *rules;
static struct error error;
static struct action action;
static struct trial *trial;

static bool vet(const struct source *, const struct lookup *lookup, struct error *why)
{
    return !slice_is(slice_of(lookup->path), "/gone") || error_set(why, "22023", "no such path");
}

static bool find(void *, struct slice name, struct rule_source *found)
{
    *found = (struct rule_source){.records = slice_is(name, "api"), .vet = vet};
    if (slice_is(name, "pg"))
        found->dialect = DIALECT_POSTGRES;
    if (slice_is(name, "lite"))
        found->dialect = DIALECT_SQLITE;
    return found->records || found->dialect != DIALECT_NONE;
}

static const struct rule_sources sources = {.find = find};

static void set_up()
{
    rules = rules_new();
}

static void tear_down()
{
    trial_free(trial);
    trial = nullptr;
    action_clear(&action);
    rules_free(rules);
}

static struct node *parse(const char *text)
{
    unsigned line;
    struct node *root = document_parse(slice_of(text), &line, &error);

    ck_assert_msg(root, "%s", error.message);
    return root;
}

static bool add(const char *text)
{
    return rules_add_text(rules, SLICE("r"), slice_of(text), &sources, &error);
}

static void assert_contains(struct buffer *text, const char *part)
{
    buffer_put_u8(text, 0);
    ck_assert_msg(strstr(text->data, part), "%s lacks %s", text->data, part);
    buffer_clear(text);
}

static void begin(const char *rule, const char *arguments, const char *context)
{
    static const struct pairs nothing;

    ck_assert_msg(add(rule), "%s", error.message);
    ck_assert(action_read(&action, slice_of(arguments), slice_of(context), &nothing, &error));
    trial = trial_new(rules_find(rules, SLICE("r")), &action, 0);
}

static const struct {
    const char *text;
    const char *fault; /* NULL if it loads */
} texts[] = {
    {"{" PG "}"},
    {"{ground: {checks: [{" PG ", match: {column: a, value: 1}, retries: '3', expect: ABSENT}]}}"},
    {"{policy: amount <= 200, mode: monitor}"},
    {"base64url:eyJwb2xpY3kiOiAiYTwxIn0"},
    {"{" PG ", match: [age <= 30d, until < infinity]}"},
    {"{source: api}"},
    {"{source: api, path: '/s', method: post, body: {q: '{value}'}, absent_status: 404}"},
    {"{source: pg, query: SELECT 1 IS NOVEL, server_version: 99}"},

    {"", "a rule must be a map"},
    {"{}", "no \"policy\" and no checks"},
    {"{policy: []}", "no \"policy\" and no checks"},
    {"{policy: amount <= $200}", "never be met"},
    {"{policy: age <= 30d}", "never be met"},
    {"{source: api, match: until < infinity}", "never be met"},
    {"{checks: []}", "\"checks\" is empty"},
    {"{polcy: a < 1}", "did you mean \"policy\"?"},
    {"{args: {id: {}}}", "\"ground\" is missing"},
    {"{policy: a < 1, mode: watch}", "unknown mode \"watch\""},
    {"{source: nowhere}", "unknown source \"nowhere\""},
    {"{source: pg}", "\"query\" is missing"},
    {"{" PG ", path: /a}", "\"path\" does not apply"},
    {"{" PG ", match: }", "a condition must be"},
    {"{" PG ", expect: any}", "unknown expect"},
    {"{" PG ", retries: 4}", "from 0 to 3"},
    {"{" PG ", on_error: alow}", "did you mean \"allow\"?"},
    {"{source: pg, query: DELETE FROM t}", "DELETE"},
    {"{source: pg, query: DELETE FROM t, server_version: 17}", "DELETE"},
    {"{source: pg, query: 'SELECT * FROM (SELECT 1) FOR UPDATE', server_version: 17}", "line 1"},
    {"{source: lite, query: DELETE FROM t}", "DELETE"},
    {"{source: pg, query: SELECT 1; SELECT 2}", "one SELECT"},
    {"{source: pg, query: SHOW timezone}", "one SELECT"},
    {"{source: pg, query: \"SELECT set_config('timezone', 'UTC', true)\"}", "change a setting"},
    {"{source: pg, query: SELECT 1 IS NOVEL}", "server_version"},
    {"{source: lite, query: SELECT a FROM t, server_version: 16}", "only to PostgreSQL"},
    {"{source: api, query: SELECT 1}", "\"query\" does not apply"},
    {"{source: api, path: /gone}", "no such path"},
    {"{source: api, method: POST}", "without a \"path\""},
    {"{source: api, path: '/a/{value'}", "brace"},
    {"{source: api, path: '/a/%(value)s'}", "{name}"},
    {"{source: api, path: '/a/:value'}", "{value}"},
    {"{source: api, path: /a, method: POST, body: {q: $value}}", "{value}"},
    {"{source: api, path: /a/value, expect: absent, absent_status: 404}", "{value}"},
    {"{" PG ", match: id != value}", "arg.NAME"},
    {"{source: api, path: /a, method: DELETE}", "unknown method"},
    {"{source: api, path: /a, body: {}}", "needs \"method: POST\""},
    {"{source: api, path: /a, absent_status: [500]}", "from 400 to 499"},
    {"{source: api, select: a..b}", "dotted path"},
};

START_TEST(a_rule_loads_or_says_why_not)
{
    bool ok = add(texts[_i].text);

    ck_assert_msg(ok == !texts[_i].fault, "%s", error.message);
    ck_assert_msg(ok || strstr(error.message, texts[_i].fault), "%s", error.message);
    ck_assert_int_eq(rules_contain(rules, SLICE("r")), ok);
}
END_TEST

START_TEST(every_fault_has_its_line)
{
    struct faults faults = {.file = "g.yaml"};
    struct node *root = parse("r:\n"
                              "  policy: a < 1\n"
                              "s:\n"
                              "  args:\n"
                              "    id:\n"
                              "      ground:\n"
                              "        source: api\n"
                              "        retries: many\n");

    ck_assert(add("policy: a < 1"));
    ck_assert(!rules_load(rules, root, &sources, &faults));
    assert_contains(&faults.text, "g.yaml:1: rule \"r\" is defined twice\ng.yaml:8: \"retries\"");
    document_free(root);
}
END_TEST

#define REFUND                                                                     \
    "{policy: [amount <= 200], args: {id: {ground: {" PG ", match: 'owner=ctx.me," \
    "balance>=arg.amount'}}}}"
#define ORDERS \
    "pg: {by_value: {a: {owner: c1, balance: 300}, b: [{owner: c1, balance: 9}, {owner: c2}]}}"

static const struct {
    const char *rule;
    const char *arguments;
    const char *fixtures;
    enum verdict verdict;
    const char *reason;
} trials[] = {
    {REFUND, "{\"id\": \"a\", \"amount\": 200}", ORDERS, VERDICT_ALLOW, "all checks passed"},
    {REFUND, "{\"id\": \"a\", \"amount\": 200.000000000000000001}", ORDERS, VERDICT_HOLD, "policy"},
    {REFUND, "{\"id\": \"a\", \"amount\": 301}", ORDERS, VERDICT_BLOCK, "balance"},
    {REFUND, "{\"id\": \"a\", \"amount\": 18446744073709551617}", ORDERS, VERDICT_BLOCK, "balance"},
    {REFUND, "{\"id\": \"a\", \"amount\": \"lots\"}", ORDERS, VERDICT_BLOCK, "balance"},
    {REFUND, "{\"id\": \"b\", \"amount\": 1}", ORDERS, VERDICT_BLOCK, "owner"},
    {REFUND, "{\"id\": \"z\", \"amount\": 1}", ORDERS, VERDICT_BLOCK, "no row"},
    {REFUND, "{\"id\": \"a\"}", ORDERS, VERDICT_BLOCK, "argument \"amount\" is missing"},
    {REFUND, "{\"id\": \"a\", \"amount\": 1}", "{}", VERDICT_BLOCK, "not run"},
    {"policy: a < 1", "{}", "{}", VERDICT_BLOCK, "argument \"a\" is missing"},
    {"policy: a != x", "{\"a\": [\"x\"]}", "{}", VERDICT_HOLD, "policy"},
    {"policy: a != arg.b", "{\"a\": \"x\", \"b\": [\"x\"]}", "{}", VERDICT_BLOCK, "single value"},
    {"policy: a = ctx.you", "{\"a\": 1, \"you\": 1}", "{}", VERDICT_BLOCK, "field \"you\""},
    {"policy: 'a:in:ctx.list'", "{\"a\": \"y\"}", "{}", VERDICT_ALLOW, "passed"},
    {"policy: a != ctx.list", "{\"a\": \"y\"}", "{}", VERDICT_BLOCK, "single value"},

    {"{" PG ", expect: absent}", "{\"value\": \"z\"}", ORDERS, VERDICT_ALLOW, "passed"},
    {"{" PG ", expect: absent}", "{\"value\": \"a\"}", ORDERS, VERDICT_BLOCK, "a row was found"},
    {"{" PG ", expect: absent}", "{\"value\": [\"a\"]}", ORDERS, VERDICT_BLOCK, "single value"},
    {"{" PG ", expect: absent}", "{\"value\": null}", ORDERS, VERDICT_BLOCK, "is null"},
    {"{" PG ", expect: absent}", "{\"value\": \"z\\u0000\"}", ORDERS, VERDICT_BLOCK, "NUL"},
    {"{" PG ", expect: absent}", "{\"value\": 1}", "pg: {down: true}", VERDICT_BLOCK, "08001"},
    {"{" PG ", on_error: hold}", "{\"value\": 1}", "pg: {down: true}", VERDICT_HOLD, "08001"},
    {"{" PG ", on_error: allow}", "{\"value\": 1}", "pg: {down: true}", VERDICT_ALLOW, "08001"},
    {"{" PG ", on_error: allow}", "{}", "pg: {down: true}", VERDICT_BLOCK, "missing"},
    {"{source: api, path: '/{nil}'}", "{\"value\": 1, \"nil\": 1}", "{}", VERDICT_BLOCK, "field"},
};

START_TEST(an_action_gets_its_verdict)
{
    struct node *fixtures = parse(trials[_i].fixtures);
    struct buffer reason = {};

    begin(trials[_i].rule, trials[_i].arguments,
          "{\"me\": \"c1\", \"list\": [\"x\", \"y\"], \"nil\": null}");
    fixtures_answer(fixtures, trial);
    trial_put_reason(trial, &reason);
    assert_contains(&reason, trials[_i].reason);
    ck_assert_int_eq(trial_verdict(trial), trials[_i].verdict);
    document_free(fixtures);
}
END_TEST

static const struct {
    const char *rule;
    const char *sqlstate;
    enum verdict verdict;
} failures[] = {
    {"{" PG ", on_error: allow}", "57014", VERDICT_ALLOW},
    {"{" PG ", on_error: allow}", "22P02", VERDICT_BLOCK},
    {"{" PG ", on_error: allow}", "08o1\"", VERDICT_BLOCK},
    {"{" PG ", on_error: hold}", "22P02", VERDICT_HOLD},
    {"{source: api, on_error: hold}", "P0002", VERDICT_BLOCK},
    {"{source: api, on_error: hold, expect: absent}", "P0002", VERDICT_HOLD},
};

START_TEST(only_an_outage_is_excused_and_its_words_are_dropped)
{
    struct buffer out = {};
    struct message message;

    begin(failures[_i].rule, "{\"value\": 1}", nullptr);
    error_set(&error, failures[_i].sqlstate, "secret");
    message_put_error(&out, SEVERITY_ERROR, &error);
    struct slice wire = buffer_slice(&out);
    ck_assert_int_eq(message_next(&wire, wire.size, &message), DECODED_COMPLETE);
    probe_reply(trial->probes, message);
    ck_assert_int_eq(trial_verdict(trial), failures[_i].verdict);
    ck_assert_ptr_null(strstr(trial->probes->reason, "secret"));
    buffer_clear(&out);
}
END_TEST

START_TEST(context_hides_an_argument_and_sqlite_is_told_types)
{
    static const char *const values[] = {"7", "host", "model", "1.50"};
    static const uint32_t types[] = {TYPE_INT8, 0, 0, TYPE_NUMERIC};

    begin("{source: lite, query: 'SELECT :value, :who, %(arg.who)s, :n FROM t'}",
          "{\"value\": 7, \"who\": \"model\", \"n\": 1.50}", "{\"who\": \"host\", \"value\": 8}");
    struct cursor cursor = cursor_on(trial->probes->bind.values);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        ck_assert(slice_is(cursor_value(&cursor), values[i]));
        ck_assert_uint_eq(bind_declared_type(trial->probes->types, i), types[i]);
    }
    ck_assert(cursor_finished(&cursor));
}
END_TEST

static const struct {
    const char *arguments;
    const char *context;
    const char *sqlstate;
} calls[] = {
    {nullptr, nullptr, "22023"},
    {"[]", nullptr, "22023"},
    {"{\"a\": 1, \"a\": 2}", nullptr, "22P02"},
    {"{}", "null", "22023"},
    {"{}", "{\"Tenant\": \"w2\"}", "42501"},
    {"{}", "{\"tenant\": null}", "42501"},
    {"{}", "{\"a\": 1, \"A\": 2}", "22023"},
    {"{}", "{\"a\": \"x\\u0000role\"}", "22023"},
};

START_TEST(a_call_that_is_in_doubt_is_refused)
{
    struct pairs pinned = {};

    ck_assert(pairs_set(&pinned, SLICE("tenant"), SLICE("w1")));
    ck_assert(!action_read(&action, slice_of(calls[_i].arguments), slice_of(calls[_i].context),
                           &pinned, &error));
    ck_assert_str_eq(error.sqlstate, calls[_i].sqlstate);
    pairs_clear(&pinned);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_rule_loads_or_says_why_not, 0, COUNT_OF(texts));
    tcase_add_test(tests, every_fault_has_its_line);
    tcase_add_loop_test(tests, an_action_gets_its_verdict, 0, COUNT_OF(trials));
    tcase_add_loop_test(tests, only_an_outage_is_excused_and_its_words_are_dropped, 0,
                        COUNT_OF(failures));
    tcase_add_test(tests, context_hides_an_argument_and_sqlite_is_told_types);
    tcase_add_loop_test(tests, a_call_that_is_in_doubt_is_refused, 0, COUNT_OF(calls));
}
