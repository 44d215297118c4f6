#include "proxy/ground/ground.h"

#include "proxy/ground/answer.h"
#include "proxy/ground/fetch.h"
#include "proxy/ground/inquiry.h"
#include "proxy/watch/watch.h"

#include <stdlib.h>

struct grounding {
    struct worker *worker;
    const struct caller *caller;
    struct request *request; /* NULL once abandoned */
    struct selection selection;
    struct buffer arguments;
    struct action action;

    struct trial *trial;
    int64_t tried_from; /* by clock_monotonic() */
    struct inquiry *inquiry;
    struct fetch *fetch;

    /* It always ends in this task, which hands over `replies` and frees it. */
    struct task ending;
    struct buffer replies;
};

/* Lets go of everything that is borrowed from the caller or the request. */
static void stop_work(struct grounding *grounding)
{
    fetch_free(grounding->fetch);
    inquiry_free(grounding->inquiry);
    trial_free(grounding->trial);
    action_clear(&grounding->action);
    grounding->fetch = nullptr;
    grounding->inquiry = nullptr;
    grounding->trial = nullptr;
}

static void end(struct task *task)
{
    struct grounding *grounding = CONTAINER_OF(task, struct grounding, ending);

    stop_work(grounding);
    request_answer(&grounding->request, &grounding->replies);
    loop_reclaim(grounding->worker->loop, &grounding->arguments);
    loop_reclaim(grounding->worker->loop, &grounding->replies);
    free(grounding);
}

static void end_soon(struct grounding *grounding)
{
    if (grounding->ending.run)
        return;
    grounding->ending.run = end;
    loop_defer(grounding->worker->loop, &grounding->ending);
}

static struct buffer *replies(struct grounding *grounding)
{
    loop_lend(grounding->worker->loop, &grounding->replies);
    return &grounding->replies;
}

static void on_tried(void *context)
{
    struct grounding *grounding = context;

    watch_verdict(grounding->worker, grounding->caller, grounding->trial,
                  clock_monotonic() - grounding->tried_from);
    answer_put(replies(grounding), grounding->trial, grounding->request->statement->call.function,
               &grounding->selection);
    end_soon(grounding);
}

static bool may_use(const struct user *user, const struct rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->check_count; i++) {
        const char *source = rule->checks[i].source;
        if (strings_contain(&user->sources, slice_of(source)))
            continue;
        error_set(error, SQLSTATE_NOT_PERMITTED,
                  "permission denied for source \"%s\", which rule \"%s\" checks", source,
                  rule->name);
        return error_hint(error, "The operator can add it to the \"sources\" of user \"%s\".",
                          user->name);
    }
    return true;
}

/* Lists only the rules that this user could call. */
static void refuse_rule(const struct caller *caller, const char *name, struct error *error)
{
    struct buffer names = {};

    for (const struct rule *rule = rules_first(caller->config->rules);
         rule && buffer_size(&names) < sizeof error->hint; rule = rule->next)
        if (may_use(caller->user, rule, error))
            buffer_printf(&names, "%s%s", buffer_size(&names) ? ", " : " Configured: ", rule->name);
    error_set(error, SQLSTATE_UNDEFINED_OBJECT, "rule \"%s\" does not exist", name);
    error_hint(error, "Name a rule from the configuration, or one from ground.rule.NAME.%.*s%s",
               SLICE_ARGS(buffer_slice(&names)), buffer_size(&names) ? "." : "");
    buffer_clear(&names);
}

static const struct rule *find_rule(const struct caller *caller, struct slice name,
                                    struct error *error)
{
    const struct rule *rule = rules_find(caller->config->rules, name);

    if (!rule && caller->user->sql)
        rule = rules_find(caller->rules, name);
    if (rule)
        return may_use(caller->user, rule, error) ? rule : nullptr;
    if (rules_contain(caller->rules, name)) {
        error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may use only configured rules",
                  caller->user->name);
        return nullptr;
    }
    refuse_rule(caller, name.data ? name.data : "", error);
    return nullptr;
}

static bool start_trial(struct grounding *grounding, struct slice name, struct slice arguments,
                        struct slice fields, struct error *error)
{
    const struct caller *caller = grounding->caller;
    const struct rule *rule = find_rule(caller, name, error);

    if (!rule)
        return false;
    if (fields.data && caller->brought_context) {
        error_set(error, SQLSTATE_NOT_PERMITTED,
                  "cannot pass ctx on a connection that brought its context at startup");
        return error_hint(error, "Leave out the third argument.");
    }
    if (!action_read(&grounding->action, arguments, fields, &caller->context, error))
        return false;
    grounding->tried_from = clock_monotonic();
    grounding->trial = trial_new(rule, &grounding->action, clock_wall());
    if (!grounding->trial)
        return error_no_memory(error);
    if (rule->check_count == 0 || trial_is_decided(grounding->trial)) {
        on_tried(grounding);
        return true;
    }
    struct inquiry_terms terms = {.worker = grounding->worker,
                                  .config = caller->config,
                                  .timeout_ms = grounding->request->timeout_ms,
                                  .user = caller->user->name,
                                  .done = on_tried,
                                  .context = grounding};
    grounding->inquiry = inquiry_start(grounding->trial, &terms, error);
    return grounding->inquiry != nullptr;
}

static void on_fetched(void *grounding)
{
    end_soon(grounding);
}

static bool start_fetch(struct grounding *grounding, struct slice arguments, struct slice path,
                        struct slice select, struct error *error)
{
    const struct caller *caller = grounding->caller;
    struct fetch_terms terms = {.worker = grounding->worker,
                                .caller = caller,
                                .asker = grounding->request,
                                .action = &grounding->action,
                                .path = path,
                                .select = select,
                                .done = on_fetched,
                                .context = grounding};

    if (!action_read(&grounding->action, arguments, (struct slice){}, &caller->context, error))
        return false;
    grounding->fetch = fetch_start(&terms, error);
    return grounding->fetch != nullptr;
}

static void describe(struct grounding *grounding)
{
    if (grounding->request->goal == REQUEST_DESCRIBE)
        signature_put_parameters(replies(grounding), grounding->request);
    result_put_columns(replies(grounding), grounding->selection.columns,
                       grounding->selection.count);
    end_soon(grounding);
}

static bool start(struct grounding *grounding, struct error *error)
{
    const struct request *request = grounding->request;
    bool fetches = request->statement->call.function == BUILTIN_GROUND_FETCH;
    struct slice given[SIGNATURE_ARGUMENTS];

    if (!signature_select(request, &grounding->selection, error) ||
        (fetches && !fetch_is_permitted(grounding->caller, error)))
        return false;
    if (request->goal != REQUEST_EXECUTE) {
        describe(grounding);
        return true;
    }
    loop_lend(grounding->worker->loop, &grounding->arguments);
    if (!signature_arguments(request, &grounding->arguments, given, error))
        return false;
    return (fetches ? start_fetch : start_trial)(grounding, given[0], given[1], given[2], error);
}

struct grounding *grounding_start(struct worker *worker, const struct caller *caller,
                                  struct request *request)
{
    struct grounding *grounding = malloc(sizeof *grounding);
    struct error error;

    if (!grounding)
        return nullptr;
    *grounding = (struct grounding){.worker = worker, .caller = caller, .request = request};
    if (!start(grounding, &error)) {
        message_put_error(replies(grounding), SEVERITY_ERROR, &error);
        end_soon(grounding);
    }
    return grounding;
}

void grounding_abandon(struct grounding *grounding)
{
    grounding->request = nullptr;
    stop_work(grounding);
    end_soon(grounding);
}
