#include "proxy/ground/cases.h"

#include "policy/rules/fixture.h"
#include "policy/rules/member.h"
#include "protocol/values/codec.h"
#include "protocol/values/moment.h"
#include "proxy/config/origin.h"
#include "proxy/ground/inquiry.h"
#include "proxy/ground/lone.h"

#include <stdlib.h>

static const struct pairs no_context;

/* It borrows the document and the configuration. */
struct rule_case {
    const char *name;
    const struct rule *rule;
    struct action action;
    int64_t now;
    const struct node *fixtures; /* or NULL */
    enum verdict expect;
    const char *reason; /* what the reason must contain; or NULL */
};

struct suite {
    struct config *config;
    struct rule_case *cases;
    size_t count;
    struct faults *faults;
    struct worker worker; /* it has a loop only if Sources may be asked */
};

static void load_rule(struct suite *suite, struct rule_case *item, const struct node *tool)
{
    const char *name = member_text(tool, suite->faults);

    item->rule = name ? rules_find(suite->config->rules, slice_of(name)) : nullptr;
    if (name && !item->rule)
        faults_unknown(suite->faults, tool->line, "rule", name, nullptr);
}

/* A member that may be left out or left empty, and is otherwise a map. */
static const struct node *optional_map(const struct node *node, const char *key,
                                       struct faults *faults)
{
    const struct node *member = node_get(node, key);

    return member && member->kind != NODE_NULL && member_map(member, key, nullptr, faults)
               ? member
               : nullptr;
}

static struct slice json_of(struct buffer *out, const struct node *map)
{
    if (!map)
        return SLICE("{}");
    node_put_json(out, map);
    return buffer_slice(out);
}

static void load_action(struct rule_case *item, const struct node *node, struct faults *faults)
{
    struct buffer arguments = {};
    struct buffer context = {};
    struct error error;

    if (!action_read(&item->action, json_of(&arguments, optional_map(node, "args", faults)),
                     json_of(&context, optional_map(node, "context", faults)), &no_context, &error))
        faults_add_error(faults, node->line, &error);
    buffer_clear(&arguments);
    buffer_clear(&context);
}

static int64_t load_now(const struct node *now, struct faults *faults)
{
    const char *text = member_text(now, faults);
    struct buffer binary = {};
    struct error error;

    if (!text)
        return clock_wall();
    bool ok = codec_to_binary(&binary, TYPE_TIMESTAMPTZ, slice_of(text), &error);
    struct cursor cursor = cursor_on(buffer_slice(&binary));
    int64_t micros = (int64_t)cursor_u64(&cursor);
    buffer_clear(&binary);
    if (ok && llabs(micros / 2) < INT64_MAX / 4)
        return micros + EPOCH_MICROS;
    return faults_add(faults, now->line, "\"now\" must be a time, such as 2026-03-01T10:00:00Z");
}

static void load_fixtures(struct suite *suite, struct rule_case *item, const struct node *node)
{
    item->fixtures = optional_map(node, "fixtures", suite->faults);
    for (size_t i = 0; item->fixtures && i < item->fixtures->count; i++) {
        const struct node *fixture = &item->fixtures->children[i];
        if (!config_source(suite->config, slice_of(fixture->key)))
            config_refuse_source(suite->config, fixture->key, fixture->line, suite->faults);
        fixture_vet(fixture, item->rule, suite->faults);
    }
}

static void load_case(struct suite *suite, struct rule_case *item, const struct node *node)
{
    static const char *const keys[] = {"name",     "tool",   "args",   "context",     "now",
                                       "fixtures", "expect", "reason", "description", nullptr};
    struct faults *faults = suite->faults;

    if (!member_map(node, "a case", keys, faults))
        return;
    item->name = member_text(member_required(node, "name", faults), faults);
    load_rule(suite, item, member_required(node, "tool", faults));
    load_action(item, node, faults);
    item->now = load_now(node_get(node, "now"), faults);
    item->expect =
        (enum verdict)member_choice(member_required(node, "expect", faults), verdict_names, faults);
    item->reason = member_text(node_get(node, "reason"), faults);
    load_fixtures(suite, item, node);
}

static bool load_suite(struct suite *suite, const struct node *root)
{
    static const char *const keys[] = {"schema_version", "cases", nullptr};
    static const char *const versions[] = {"1", nullptr};
    struct faults *faults = suite->faults;

    if (!member_map(root, "a cases file", nullptr, faults))
        return false;
    for (const struct node *part = root->children; part < root->children + root->count; part++)
        if (strcmp(part->key, keys[0]) != 0 && strcmp(part->key, keys[1]) != 0 &&
            !node_is_extension(part))
            faults_unknown(faults, part->line, "key", part->key, keys);
    member_choice(member_required(root, "schema_version", faults), versions, faults);
    const struct node *cases = member_required(root, "cases", faults);
    if (!cases)
        return false;
    if (cases->kind != NODE_LIST || cases->count == 0)
        return faults_add(faults, cases->line, "\"cases\" must be a list of at least one case");
    suite->cases = calloc(cases->count, sizeof *suite->cases);
    if (!suite->cases)
        return faults_no_memory(faults);
    for (; suite->count < cases->count; suite->count++)
        load_case(suite, &suite->cases[suite->count], &cases->children[suite->count]);
    return faults->count == 0;
}

static void raise_flag(void *flag)
{
    *(bool *)flag = true;
}

static const struct probe *first_open(const struct trial *trial)
{
    for (size_t i = 0; i < trial->count; i++)
        if (trial->probes[i].outcome == OUTCOME_OPEN)
            return &trial->probes[i];
    return nullptr;
}

/* A case must not pass merely because a Source that nobody answered for blocks. */
static bool settle(struct suite *suite, struct trial *trial, struct error *error)
{
    const struct probe *open = first_open(trial);
    bool done = false;

    if (!open || trial_is_decided(trial))
        return true;
    if (!suite->worker.loop)
        return error_set(error, SQLSTATE_CONFIGURATION,
                         "source \"%s\" has no fixture; add one, or pass --live-sources",
                         open->check->source);
    struct inquiry_terms terms = {&suite->worker, suite->config, 0, raise_flag, &done, nullptr};
    struct inquiry *inquiry = inquiry_start(trial, &terms, error);
    if (!inquiry)
        return false;
    lone_wait(&suite->worker, &done);
    inquiry_free(inquiry);
    return true;
}

static bool compare(const struct rule_case *item, const struct trial *trial, struct error *error)
{
    enum verdict verdict = trial_verdict(trial);
    struct buffer text = {};

    trial_put_reason(trial, &text);
    char *reason = buffer_take_string(&text);
    if (!reason)
        return error_no_memory(error);
    bool ok = true;
    if (verdict != item->expect)
        ok = error_set(error, SQLSTATE_BLOCKED, "expected %s, got %s: %s",
                       verdict_names[item->expect], verdict_names[verdict], reason);
    else if (item->reason && !strstr(reason, item->reason))
        ok = error_set(error, SQLSTATE_BLOCKED, "expected a reason with \"%s\", got: %s",
                       item->reason, reason);
    free(reason);
    return ok;
}

static bool run_case(struct suite *suite, const struct rule_case *item, struct error *error)
{
    struct trial *trial = trial_new(item->rule, &item->action, item->now);

    if (!trial)
        return error_no_memory(error);
    fixtures_answer(item->fixtures, trial);
    bool ok = settle(suite, trial, error) && compare(item, trial, error);
    trial_free(trial);
    return ok;
}

static bool run_suite(struct suite *suite, FILE *out)
{
    size_t failed = 0;

    for (size_t i = 0; i < suite->count; i++) {
        struct error error;
        if (run_case(suite, &suite->cases[i], &error)) {
            (void)fprintf(out, "PASS  %s\n", suite->cases[i].name);
            continue;
        }
        (void)fprintf(out, "FAIL  %s: %s\n", suite->cases[i].name, error.message);
        failed++;
    }
    (void)fprintf(out, "%zu passed, %zu failed\n", suite->count - failed, failed);
    return failed == 0;
}

static bool run_live(struct suite *suite, FILE *out)
{
    if (!lone_open(&suite->worker, suite->config))
        return faults_no_memory(suite->faults);
    bool passed = run_suite(suite, out);
    lone_close(&suite->worker);
    return passed;
}

bool cases_run(struct config *config, bool live_sources, FILE *out, struct faults *faults)
{
    struct suite suite = {.config = config, .faults = faults};
    struct node *root = origin_read_document(faults);
    bool passed = root && load_suite(&suite, root) &&
                  (live_sources ? run_live(&suite, out) : run_suite(&suite, out));

    for (size_t i = 0; i < suite.count; i++)
        action_clear(&suite.cases[i].action);
    free(suite.cases);
    document_free(root);
    return passed;
}
