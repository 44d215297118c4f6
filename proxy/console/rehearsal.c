/*
 * A test action. The request has a rule's "body", saved or not, and "arguments" and "context" as
 * JSON text. It is tried on a worker, as a client's would be, but counts towards no rule.
 */
#include "proxy/console/draft.h"
#include "proxy/console/emit.h"
#include "proxy/console/visit.h"
#include "proxy/ground/inquiry.h"
#include "proxy/server/server.h"
#include "proxy/watch/watch.h"

#include <stdlib.h>

#define RULE_NAME "test"

struct rehearsal {
    struct task task; /* goes to the worker, and comes home */
    struct visit *visit;
    struct worker *worker;
    struct rules *rules;
    struct action action;
    struct trial *trial;
    struct inquiry *inquiry;
    struct error error; /* has a SQLSTATE if the Sources could not be asked */
    int64_t started;
};

static void rehearsal_free(struct rehearsal *rehearsal)
{
    trial_free(rehearsal->trial);
    action_clear(&rehearsal->action);
    rules_free(rehearsal->rules);
    free(rehearsal);
}

static void put_findings(struct buffer *out, const struct trial *trial, int64_t took_us)
{
    struct buffer reason = {};

    trial_put_reason(trial, &reason);
    char *text = buffer_take_string(&reason);
    buffer_put_u8(out, '{');
    emit_text(out, "verdict", verdict_names[trial_verdict(trial)]);
    emit_text(out, "reason", text);
    emit_number(out, "took_us", (uint64_t)took_us);
    if (trial->rule->policy.count) {
        emit_raw(out, "policy", "{");
        emit_text(out, "outcome", trial->policy == VERDICT_ALLOW ? "pass" : "fail");
        emit_text(out, "reason", trial->policy_reason);
        buffer_put_u8(out, '}');
    }
    emit_key(out, "checks");
    trial_put_checks(trial, out);
    buffer_put_u8(out, '}');
    free(text);
}

static void report(struct task *task)
{
    struct rehearsal *rehearsal = CONTAINER_OF(task, struct rehearsal, task);
    struct visit *visit = rehearsal->visit;
    bool asked = !*rehearsal->error.sqlstate;

    watch_console(visit->console->staff, visit->admin->name, visit->peer.address, "test action",
                  asked);
    if (asked) {
        put_findings(&visit->out, rehearsal->trial, clock_monotonic() - rehearsal->started);
        visit_answer(visit, HTTP_OK);
    } else {
        visit_refuse(visit, HTTP_IN_CONFLICT, "%s", rehearsal->error.message);
    }
    rehearsal_free(rehearsal);
}

static void go_home(void *context)
{
    struct rehearsal *rehearsal = context;

    inquiry_free(rehearsal->inquiry);
    rehearsal->task.run = report;
    loop_post(rehearsal->worker->staff->home, &rehearsal->task);
}

/* An exit waits for the visit, so the Sources get no longer than a client's statement would. */
static void ask(struct task *task)
{
    struct rehearsal *rehearsal = CONTAINER_OF(task, struct rehearsal, task);
    struct worker *worker = rehearsal->worker;
    struct inquiry_terms terms = {
        worker, rehearsal->visit->config, SERVER_DRAIN_MS, go_home, rehearsal, nullptr};

    rehearsal->inquiry = inquiry_start(rehearsal->trial, &terms, &rehearsal->error);
    if (!rehearsal->inquiry)
        go_home(rehearsal);
}

/* By way of the text that a save would write, so that faults have the same places. */
static bool load_rule(struct rehearsal *rehearsal)
{
    struct visit *visit = rehearsal->visit;
    struct draft draft = {RULE_NAME, "rules", RULE_NAME, node_get(visit->body, "body")};
    struct rule_sources sources = config_rule_sources(visit->config);
    struct faults faults = {.file = draft.path};
    struct error error;

    bool ok = draft_write(&draft, nullptr, &error) ||
              visit_refuse(visit, HTTP_FAULTY, "%s", error.message);
    if (ok && !rules_load(rehearsal->rules, node_get(draft.root, "rules"), &sources, &faults)) {
        draft_put_faults(&draft, buffer_slice(&faults.text), &visit->out);
        visit_answer(visit, HTTP_FAULTY);
        ok = false;
    }
    faults_clear(&faults);
    draft_clear(&draft);
    return ok;
}

/* Sets `trial`, or ends the visit. */
static void open_trial(struct rehearsal *rehearsal)
{
    static const struct pairs nothing_pinned;
    struct visit *visit = rehearsal->visit;
    const struct rule *rule = rules_find(rehearsal->rules, SLICE(RULE_NAME));
    struct error error;

    if (!rule)
        visit_refuse(visit, HTTP_BADREQUEST, "a test needs the \"body\" of a rule");
    else if (!action_read(&rehearsal->action, slice_of(visit_text(visit, "arguments")),
                          slice_of(visit_text(visit, "context")), &nothing_pinned, &error))
        visit_refuse(visit, HTTP_FAULTY, "%s", error.message);
    else if (!(rehearsal->trial = trial_new(rule, &rehearsal->action, clock_wall())))
        visit_refuse(visit, HTTP_SERVUNAVAIL, "out of memory");
}

void rehearsal_start(struct visit *visit)
{
    struct rehearsal *rehearsal = malloc(sizeof *rehearsal);
    struct rules *rules = rehearsal ? rules_new() : nullptr;

    if (!rules) {
        free(rehearsal);
        visit_refuse(visit, HTTP_SERVUNAVAIL, "out of memory");
        return;
    }
    *rehearsal = (struct rehearsal){{.run = ask},
                                    visit,
                                    staff_worker(visit->console->staff, 0),
                                    rules,
                                    .started = clock_monotonic()};
    if (load_rule(rehearsal))
        open_trial(rehearsal);
    if (!rehearsal->trial)
        rehearsal_free(rehearsal);
    else if (rehearsal->trial->count == 0 || trial_is_decided(rehearsal->trial))
        report(&rehearsal->task);
    else
        loop_post(rehearsal->worker->loop, &rehearsal->task);
}
