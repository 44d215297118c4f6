#include "proxy/ground/proofread.h"

#include "policy/match/matcher.h"
#include "policy/rules/rule.h"
#include "proxy/ground/lone.h"
#include "proxy/pool/pool.h"

struct proofreading {
    struct request request;
    const struct rule *rule;
    const struct check *check;
    struct faults *faults;
    bool done;
};

static void add_fault(const struct proofreading *reading, const struct error *error)
{
    faults_add(reading->faults, 0,
               "rule \"%s\", check of \"%s\" on source \"%s\": %s (SQLSTATE %s)%s%s",
               reading->rule->name, reading->check->argument, reading->check->source,
               error->message, error->sqlstate, *error->hint ? ". " : "", error->hint);
}

static void on_reply(struct request *request, struct message message)
{
    const struct proofreading *reading = CONTAINER_OF(request, struct proofreading, request);
    struct error error;

    if (message.type == BACKEND_ERROR) {
        message_read_error(message.body, &error);
        add_fault(reading, &error);
    } else if (message.type == BACKEND_ROW_DESCRIPTION &&
               !conditions_fit(&reading->check->conditions, message.body, &error)) {
        add_fault(reading, &error);
    }
}

static void on_done(struct request *request)
{
    CONTAINER_OF(request, struct proofreading, request)->done = true;
}

static void proofread(struct worker *worker, const struct rule *rule, const struct check *check,
                      struct faults *faults)
{
    struct pool *pool = pool_of(worker, config_source(worker->config, slice_of(check->source)));
    struct proofreading reading = {
        .request = {.goal = REQUEST_DESCRIBE,
                    .statement = check->query->statements,
                    .bind = bind_nothing,
                    .reply = on_reply,
                    .done = on_done},
        .rule = rule,
        .check = check,
        .faults = faults,
    };

    if (!pool) {
        faults_no_memory(faults);
        return;
    }
    pool_submit(pool, &reading.request);
    lone_wait(worker, &reading.done);
}

void proofread_rules(struct config *config, const struct strings *left_out, struct faults *faults)
{
    struct worker worker;

    if (!lone_open(&worker, config)) {
        faults_no_memory(faults);
        return;
    }
    for (const struct rule *rule = rules_first(config->rules); rule; rule = rule->next)
        for (size_t i = 0; i < rule->check_count; i++)
            if (rule->checks[i].query &&
                !strings_contain(left_out, slice_of(rule->checks[i].source)))
                proofread(&worker, rule, &rule->checks[i], faults);
    lone_close(&worker);
}
