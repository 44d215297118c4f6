#include "policy/rules/trial.h"

#include "policy/match/json.h"

#include <stdlib.h>

static const char *const outcome_names[] = {
    [OUTCOME_OPEN] = "skipped",
    [OUTCOME_PASS] = "pass",
    [OUTCOME_FAIL] = "fail",
    [OUTCOME_ERROR] = "error",
};

static bool has_arguments(const struct conditions *policy, const struct action *action,
                          struct error *error)
{
    for (size_t i = 0; i < policy->count; i++) {
        const char *name = policy->items[i].column;
        struct json_object *found;
        if (!exact_json_find(action->arguments, name, &found))
            return error_set(error, SQLSTATE_BLOCKED, "argument \"%s\" is missing", name);
    }
    return true;
}

/* A person can weigh an action that breaks the policy, but not one that is incomplete. */
static enum verdict judge_policy(const struct conditions *policy, const struct action *action,
                                 struct scope *scope, int64_t now, struct error *error)
{
    if (policy->count == 0)
        return VERDICT_ALLOW;
    struct match *match = match_bind(policy, EXPECT_ROW, scope, error);
    if (!match)
        return VERDICT_BLOCK;
    bool passed = match_record(match, action->arguments, now, error);
    match_free(match);
    if (passed)
        return VERDICT_ALLOW;
    return has_arguments(policy, action, error) ? VERDICT_HOLD : VERDICT_BLOCK;
}

struct trial *trial_new(const struct rule *rule, const struct action *action, int64_t now)
{
    struct trial *trial = malloc(sizeof *trial + rule->check_count * sizeof(struct probe));
    struct scope scope = action_scope(action);
    struct error error;

    if (!trial)
        return nullptr;
    *trial = (struct trial){.rule = rule, .action = action, .count = rule->check_count};
    trial->policy = judge_policy(&rule->policy, action, &scope, now, &error);
    if (trial->policy != VERDICT_ALLOW)
        trial->policy_reason = strdup(error.message);
    for (size_t i = 0; i < trial->count; i++)
        probe_begin(&trial->probes[i], &rule->checks[i], action, &scope, now);
    return trial;
}

void trial_free(struct trial *trial)
{
    if (!trial)
        return;
    for (size_t i = 0; i < trial->count; i++)
        probe_clear(&trial->probes[i]);
    free(trial->policy_reason);
    free(trial);
}

const struct probe *trial_cause(const struct trial *trial, enum verdict verdict)
{
    for (size_t i = 0; i < trial->count; i++) {
        const struct probe *probe = &trial->probes[i];
        if (probe->outcome > OUTCOME_PASS && probe_verdict(probe) == verdict)
            return probe;
    }
    return nullptr;
}

bool trial_is_decided(const struct trial *trial)
{
    return trial->policy == VERDICT_BLOCK || trial_cause(trial, VERDICT_BLOCK);
}

enum verdict trial_verdict(const struct trial *trial)
{
    enum verdict verdict = trial->policy;

    for (size_t i = 0; i < trial->count; i++)
        if (probe_verdict(&trial->probes[i]) > verdict)
            verdict = probe_verdict(&trial->probes[i]);
    return verdict;
}

static const char *or_no_memory(const char *reason)
{
    return reason ? reason : "out of memory";
}

void trial_put_reason(const struct trial *trial, struct buffer *out)
{
    enum verdict verdict = trial_verdict(trial);
    const struct probe *cause = trial_cause(trial, verdict);

    if (verdict != VERDICT_ALLOW && verdict == trial->policy)
        buffer_printf(out, "policy: %s", or_no_memory(trial->policy_reason));
    else if (cause)
        buffer_printf(out, "check of \"%s\" on source \"%s\": %s", cause->check->argument,
                      cause->check->source, or_no_memory(cause->reason));
    else
        buffer_put(out, verdict == VERDICT_ALLOW ? SLICE("all checks passed")
                                                 : SLICE("a check was not run"));
}

static void put_member(struct buffer *out, struct slice opening, const char *value)
{
    buffer_put(out, opening);
    node_put_string(out, slice_of(value));
}

void trial_put_checks(const struct trial *trial, struct buffer *out)
{
    buffer_put_u8(out, '[');
    for (size_t i = 0; i < trial->count; i++) {
        const struct probe *probe = &trial->probes[i];
        if (i > 0)
            buffer_put(out, SLICE(", "));
        put_member(out, SLICE("{\"argument\": "), probe->check->argument);
        put_member(out, SLICE(", \"source\": "), probe->check->source);
        put_member(out, SLICE(", \"outcome\": "), outcome_names[probe->outcome]);
        if (probe->reason)
            put_member(out, SLICE(", \"reason\": "), probe->reason);
        buffer_put_u8(out, '}');
    }
    buffer_put_u8(out, ']');
}
