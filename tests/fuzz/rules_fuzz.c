/*
 * A rule, a call of it, and what its Sources answer. An input is the rule, the arguments, the
 * context and the fixtures, each ended by a NUL, and then replies for the checks that have no
 * fixture. The Sources are "pg", "my", "lite" and "api".
 */
#include "policy/match/json.h"
#include "policy/rules/fixture.h"
#include "policy/rules/query.h"
#include "policy/rules/template.h"
#include "tests/fuzz/fuzz.h"

#define NOW INT64_C(1772359200000000) /* 2026-03-01 10:00 UTC */
#define SECRET "s3cr3t"

static bool find_source(void *, struct slice name, struct rule_source *found)
{
    static const char *const names[] = {
        [DIALECT_NONE] = "api",
        [DIALECT_POSTGRES] = "pg",
        [DIALECT_MYSQL] = "my",
        [DIALECT_SQLITE] = "lite",
    };

    for (enum dialect dialect = 0; dialect < COUNT_OF(names); dialect++) {
        *found = (struct rule_source){.dialect = dialect, .records = dialect == DIALECT_NONE};
        if (slice_is(name, names[dialect]))
            return true;
    }
    return false;
}

/* What is read prints as JSON that json-c takes too, and that reads as the same again. */
static bool check_json(struct slice text)
{
    struct json_object *values[2] = {};
    struct error error;

    if (!exact_json_parse(text, &values[0], &error))
        return false;
    const char *printed = json_object_to_json_string(values[0]);
    REQUIRE(exact_json_parse(slice_of(printed), &values[1], &error));
    REQUIRE(strcmp(printed, json_object_to_json_string(values[1])) == 0);

    struct json_tokener *tokener = json_tokener_new_ex(EXACT_JSON_DEPTH + 1);
    char *copy = slice_copy(text);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object_put(json_tokener_parse_ex(tokener, copy, (int)text.size + 1));
    REQUIRE(json_tokener_get_error(tokener) == json_tokener_success);
    json_tokener_free(tokener);
    free(copy);
    json_object_put(values[0]);
    json_object_put(values[1]);
    return true;
}

static void check_template(struct slice text)
{
    struct template_part part;
    struct error error;
    size_t size = 0;

    for (struct slice rest = text; template_next(&rest, &part);) {
        REQUIRE(part.text.data == text.data + size + part.is_name);
        size += part.text.size + (part.is_name ? strlen("{}") : 0);
    }
    REQUIRE(size == text.size);
    REQUIRE(template_vet_path(text, &error) || strstr(error.message, "{name}"));
}

static void check_query(struct slice text, enum dialect dialect)
{
    struct buffer out = {};
    struct strings names = {};
    struct error error;

    if (query_rewrite(text, dialect, &out, &names, &error) && !memchr(text.data, '%', text.size))
        REQUIRE(names.count ? dialect == DIALECT_SQLITE : slice_equal(buffer_slice(&out), text));
    strings_clear(&names);
    buffer_clear(&out);
}

/* Each value reaches the Source whole, and apart from the query. */
static void check_question(const struct probe *probe, const struct action *action)
{
    const struct check *check = probe->check;
    struct cursor values = cursor_on(probe->bind.values);
    struct error error;

    REQUIRE(check->records || (check->query->statements->kind == STATEMENT_QUERY &&
                               check->query->statements->parameter_count == probe->bind.count));
    for (size_t i = 0; i < check->bindings.count; i++) {
        const char *name = check->bindings.items[i];
        struct slice sent =
            check->records ? exact_json_text(json_object_object_get(probe->lookup.values, name))
                           : cursor_value(&values);
        struct binding binding;
        REQUIRE(action_binding(action, name, check->argument, &binding, &error));
        REQUIRE(sent.data && slice_equal(sent, binding.text) && slice_is_utf8(sent));
        REQUIRE(!slice_is(slice_of(name), "tenant") || slice_is(sent, SECRET));
    }
}

static void answer(struct trial *trial, struct slice fixtures, struct slice replies)
{
    struct faults faults = {};
    struct error error;
    unsigned line = 0;
    struct node *root = document_parse(fixtures, &line, &error);
    struct message message;

    for (size_t i = 0; root && root->kind == NODE_MAP && i < root->count; i++)
        fixture_vet(&root->children[i], trial->rule, &faults);
    fixtures_answer(faults.count ? nullptr : root, trial);
    document_free(root);
    faults_clear(&faults);

    for (struct probe *probe = trial->probes; probe < trial->probes + trial->count; probe++) {
        while (probe->outcome == OUTCOME_OPEN &&
               message_next(&replies, replies.size, &message) == DECODED_COMPLETE)
            probe_reply(probe, message);
        probe_end(probe);
    }
}

static void check_verdict(const struct trial *trial, bool may_name_secret)
{
    bool allows = trial_verdict(trial) == VERDICT_ALLOW;
    struct buffer words = {};

    REQUIRE(!allows || (trial->policy == VERDICT_ALLOW && !trial_is_decided(trial)));
    for (const struct probe *probe = trial->probes; probe < trial->probes + trial->count; probe++)
        REQUIRE(!allows || probe->outcome == OUTCOME_PASS ||
                (probe->outcome == OUTCOME_ERROR && probe->check->on_error == VERDICT_ALLOW));
    trial_put_checks(trial, &words);
    REQUIRE(check_json(buffer_slice(&words)));
    trial_put_reason(trial, &words);
    REQUIRE(slice_is_utf8(buffer_slice(&words)));
    REQUIRE(may_name_secret || !memmem(words.data, words.end, SECRET, strlen(SECRET)));
    buffer_clear(&words);
}

/* Escapes and base64url can spell it too. */
static bool may_spell_secret(struct slice rule)
{
    return strstr(rule.data, SECRET) || strchr(rule.data, '\\') ||
           strcasestr(rule.data, "base64url:");
}

static void try_rule(const struct rule *rule, const struct action *action, struct cursor *input,
                     bool may_name_secret)
{
    struct trial *trial = trial_new(rule, action, NOW);
    struct slice fixtures = cursor_string(input);
    bool decided = trial_is_decided(trial);

    REQUIRE(trial->count == 0 || trial_verdict(trial) == VERDICT_BLOCK);
    for (size_t i = 0; i < trial->count; i++)
        if (trial->probes[i].outcome == OUTCOME_OPEN)
            check_question(&trial->probes[i], action);
    answer(trial, fixtures, input->rest);
    REQUIRE(!decided || trial_verdict(trial) == VERDICT_BLOCK);
    check_verdict(trial, may_name_secret);
    trial_free(trial);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_on(fuzz_slice(data, size));
    struct slice text = cursor_string(&input);
    struct slice arguments = cursor_string(&input);
    struct slice fields = cursor_string(&input);
    struct rules *rules = rules_new();
    struct pairs pinned = {};
    struct action action;
    struct error error;

    check_json(arguments);
    check_template(text);
    check_query(text, DIALECT_POSTGRES);
    check_query(text, DIALECT_SQLITE);
    check_query(text, DIALECT_MYSQL);

    bool loaded =
        rules_add_text(rules, SLICE("r"), text, &(struct rule_sources){find_source}, &error);
    REQUIRE(loaded == rules_contain(rules, SLICE("r")));
    REQUIRE(pairs_set(&pinned, SLICE("tenant"), SLICE(SECRET)));
    if (action_read(&action, arguments, fields.size ? fields : (struct slice){}, &pinned, &error) &&
        loaded)
        try_rule(rules_first(rules), &action, &input, may_spell_secret(text));
    action_clear(&action);
    pairs_clear(&pinned);
    rules_free(rules);
    return 0;
}
