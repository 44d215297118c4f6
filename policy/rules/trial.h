/* One rule applied to one action. The caller carries each probe's question to its Source. */
#pragma once

#include "policy/rules/probe.h"
#include "policy/rules/rule.h"

struct trial {
    const struct rule *rule;
    const struct action *action;
    enum verdict policy;
    char *policy_reason;
    size_t count;
    struct probe probes[]; /* one for each check */
};

/* Judges the policy and binds the checks. Borrows both, until it is freed. NULL without memory. */
struct trial *trial_new(const struct rule *rule, const struct action *action, int64_t now);
/* Harmless for NULL. */
void trial_free(struct trial *trial);

/* The action is blocked whatever the open probes find, so they need not be asked. */
bool trial_is_decided(const struct trial *trial);

/*
 * The first probe that was answered and comes to `verdict` without having passed; or NULL. For
 * VERDICT_ALLOW, that is one that `on_error: allow` has let through.
 */
const struct probe *trial_cause(const struct trial *trial, enum verdict verdict);

/* What the rule finds, even in monitor mode. A probe that is still open blocks. */
enum verdict trial_verdict(const struct trial *trial);
/* These append that verdict's reason, and each check's outcome as JSON. They hold no value. */
void trial_put_reason(const struct trial *trial, struct buffer *out);
void trial_put_checks(const struct trial *trial, struct buffer *out);
