/* What is counted and audited of logins, statements, verdicts and the operator's own doings. */
#include "proxy/watch/watch.h"

#include "proxy/watch/internal.h"

struct ending {
    const char *sqlstate;
    const char *event;
    const char *outcome;
    enum tally_kind tally;
};

static const struct ending success = {"", "statement", "ok", TALLY_STATEMENTS_OK};
static const struct ending failure = {"", "statement", "error", TALLY_STATEMENTS_FAILED};
static const struct ending passed = {"", "verdict", "allow", TALLY_MATCHES_ALLOWED};
static const struct ending refusals[] = {
    {SQLSTATE_READ_ONLY, "refusal", "refused", TALLY_REFUSED_READ_ONLY},
    {SQLSTATE_NOT_PERMITTED, "refusal", "refused", TALLY_REFUSED_PERMISSION},
    {SQLSTATE_PAST_LIMIT, "refusal", "refused", TALLY_REFUSED_LIMIT},
    {SQLSTATE_UNSUPPORTED, "refusal", "refused", TALLY_REFUSED_UNSUPPORTED},
    {SQLSTATE_BLOCKED, "verdict", "block", TALLY_MATCHES_BLOCKED},
};

static void count(struct instruments *instruments, unsigned page, enum tally_kind tally)
{
    counter_add(&book_page(&instruments->proxy, instruments->tallies, page)[tally], 1);
}

static const struct ending *ending_of(const struct statement_outcome *outcome)
{
    if (!*outcome->sqlstate)
        return outcome->matched && !outcome->is_rule ? &passed : &success;
    if (outcome->is_rule && slice_starts(slice_of(outcome->sqlstate), "GW"))
        return &failure;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strcmp(outcome->sqlstate, refusals[i].sqlstate) == 0)
            return &refusals[i];
    return &failure;
}

static struct audit_entry entry_for(const struct caller *caller, const char *event,
                                    const char *outcome, int64_t took_us)
{
    return (struct audit_entry){
        .event = event,
        .outcome = outcome,
        .timed = true,
        .took_us = took_us,
        .texts = {[ENTRY_USER] = slice_of(caller->user->name),
                  [ENTRY_ADDRESS] = slice_of(caller->address),
                  [ENTRY_SOURCE] = slice_of(caller->source ? caller->source->name : nullptr)},
    };
}

void watch_statement(struct worker *worker, const struct caller *caller,
                     const struct statement_outcome *outcome)
{
    struct instruments *instruments = worker->staff->instruments;
    const struct ending *ending = ending_of(outcome);

    count(instruments, worker->index, ending->tally);
    if ((ending == &success || ending == &failure) && !worker->config->audit_statements)
        return;
    struct audit_entry entry = entry_for(caller, ending->event, ending->outcome, outcome->took_us);
    entry.dialect = outcome->dialect;
    entry.texts[ENTRY_SQLSTATE] = slice_of(outcome->sqlstate);
    entry.texts[ENTRY_STATEMENT] = outcome->text;
    audit_add(instruments->audit, worker->index, &entry);
}

void watch_login(struct worker *worker, const struct login_outcome *outcome)
{
    struct instruments *instruments = worker->staff->instruments;
    bool refused = *outcome->sqlstate != '\0';
    struct audit_entry entry = {
        .event = "login",
        .outcome = refused ? "refused" : "ok",
        .texts = {[ENTRY_USER] = slice_of(outcome->user),
                  [ENTRY_ADDRESS] = slice_of(outcome->address),
                  [ENTRY_SOURCE] = slice_of(outcome->database),
                  [ENTRY_SQLSTATE] = slice_of(outcome->sqlstate)},
    };

    count(instruments, worker->index, refused ? TALLY_LOGINS_REFUSED : TALLY_LOGINS_OK);
    audit_add(instruments->audit, worker->index, &entry);
}

void watch_verdict(struct worker *worker, const struct caller *caller, const struct trial *trial,
                   int64_t took_us)
{
    struct instruments *instruments = worker->staff->instruments;
    const struct rule *rule = trial->rule;
    bool configured = rules_find(caller->config->rules, slice_of(rule->name)) == rule;
    struct account *account = book_find(&instruments->rules, configured ? rule->name : "");
    enum verdict verdict = trial_verdict(trial);
    const struct probe *cause = trial_cause(trial, verdict);
    struct audit_entry entry = entry_for(caller, "verdict", verdict_names[verdict], took_us);
    struct buffer reason = {};

    counter_add(&book_page(&instruments->rules, account, worker->index)[verdict], 1);
    if (verdict != VERDICT_ALLOW || cause) {
        loop_lend(worker->loop, &reason);
        trial_put_reason(trial, &reason);
    }
    if (trial->count)
        entry.texts[ENTRY_SOURCE] = slice_of((cause ? cause : trial->probes)->check->source);
    entry.texts[ENTRY_RULE] = slice_of(rule->name);
    entry.texts[ENTRY_MODE] = slice_of(rule->monitor ? "monitor" : nullptr);
    entry.texts[ENTRY_REASON] = buffer_slice(&reason);
    audit_add(instruments->audit, worker->index, &entry);
    loop_reclaim(worker->loop, &reason);
}

void watch_reload_request(struct worker *worker, const struct caller *caller)
{
    struct audit_entry entry = entry_for(caller, "configuration", "requested", 0);

    entry.timed = false;
    audit_add(worker->staff->instruments->audit, worker->index, &entry);
}

void watch_configuration(struct staff *staff, bool applied, struct slice reason)
{
    struct instruments *instruments = staff->instruments;

    count(instruments, instruments->home, applied ? TALLY_RELOADS_OK : TALLY_RELOADS_FAILED);
    audit_add(instruments->audit, instruments->home,
              &(struct audit_entry){"configuration", applied ? "ok" : "error",
                                    .texts[ENTRY_REASON] = reason});
}

void watch_console(struct staff *staff, const char *user, const char *address, const char *action,
                   bool succeeded)
{
    struct audit_entry entry = {
        .event = "console",
        .outcome = succeeded ? "ok" : "refused",
        .texts = {[ENTRY_USER] = slice_of(user),
                  [ENTRY_ADDRESS] = slice_of(address),
                  [ENTRY_REASON] = slice_of(action)},
    };

    audit_add(staff->instruments->audit, staff->instruments->home, &entry);
}
