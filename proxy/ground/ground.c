#include "proxy/ground/ground.h"

#include "policy/match/json.h"
#include "policy/rules/template.h"
#include "proxy/ground/answer.h"
#include "proxy/ground/inquiry.h"
#include "proxy/pool/pool.h"
#include "proxy/watch/watch.h"

#include <stdlib.h>

enum {
    FETCH_PATH_BYTES = 16 << 10
};

/* A call of ground.fetch(), passed on to the connection's Source. */
struct fetch {
    struct request request;
    struct lookup lookup;
    struct grounding *grounding;
};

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
    if (grounding->fetch) {
        pool_abandon(&grounding->fetch->request);
        json_object_put(grounding->fetch->lookup.values);
        free(grounding->fetch);
    }
    inquiry_free(grounding->inquiry);
    trial_free(grounding->trial);
    action_clear(&grounding->action);
    grounding->fetch = NULL;
    grounding->inquiry = NULL;
    grounding->trial = NULL;
}

static void hand_over(struct grounding *grounding)
{
    struct slice rest = buffer_slice(&grounding->replies);
    struct message message;
    struct error error;

    if (grounding->request && grounding->replies.failed) {
        error_no_memory(&error);
        request_reply_error(grounding->request, &error);
        return;
    }
    while (grounding->request && message_next(&rest, rest.size, &message) == DECODED_COMPLETE)
        grounding->request->reply(grounding->request, message);
}

static void end(struct task *task)
{
    struct grounding *grounding = CONTAINER_OF(task, struct grounding, ending);

    stop_work(grounding);
    hand_over(grounding);
    if (grounding->request)
        grounding->request->done(grounding->request);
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
    struct buffer names = {0};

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
        return may_use(caller->user, rule, error) ? rule : NULL;
    if (rules_contain(caller->rules, name)) {
        error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may use only configured rules",
                  caller->user->name);
        return NULL;
    }
    refuse_rule(caller, name.data ? name.data : "", error);
    return NULL;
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
    struct inquiry_terms terms = {grounding->worker, caller->config, grounding->request->timeout_ms,
                                  on_tried,          grounding,      caller->user->name};
    grounding->inquiry = inquiry_start(grounding->trial, &terms, error);
    return grounding->inquiry != NULL;
}

static void on_fetch_reply(struct request *request, struct message message)
{
    struct request *asker = CONTAINER_OF(request, struct fetch, request)->grounding->request;
    asker->reply(asker, message);
}

static void on_fetch_done(struct request *request)
{
    end_soon(CONTAINER_OF(request, struct fetch, request)->grounding);
}

static struct json_object *fetch_values(const struct action *action, struct slice path,
                                        struct error *error)
{
    struct strings names = {0};
    struct json_object *values = NULL;

    if (!template_names(path, &names))
        error_no_memory(error);
    else
        values = action_values(action, "value", &names, error);
    strings_clear(&names);
    /* There is no action to block here, only a faulty call. */
    if (!values && strcmp(error->sqlstate, SQLSTATE_BLOCKED) == 0) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "could not fill the path: %s", error->message);
        error_hint(error, "Pass a string, a number or a boolean for each {name}.");
    }
    return values;
}

static bool start_fetch(struct grounding *grounding, struct slice arguments, struct slice path,
                        struct slice select, struct error *error)
{
    const struct caller *caller = grounding->caller;
    struct pool *pool = pool_of(grounding->worker, caller->source);

    if (path.size > FETCH_PATH_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "path is longer than %d bytes",
                         FETCH_PATH_BYTES);
    if (!template_vet_path(path, error) ||
        !action_read(&grounding->action, arguments, (struct slice){0}, &caller->context, error))
        return false;
    struct fetch *fetch = pool ? malloc(sizeof *fetch) : NULL;
    if (!fetch)
        return error_no_memory(error);
    grounding->fetch = fetch;
    *fetch = (struct fetch){
        .request = {.goal = REQUEST_EXECUTE,
                    .user = caller->user->name,
                    .lookup = &fetch->lookup,
                    .bind = bind_nothing,
                    .row_limit = grounding->request->row_limit,
                    .timeout_ms = grounding->request->timeout_ms,
                    .reply = on_fetch_reply,
                    .done = on_fetch_done},
        .lookup = {.path = path.data,
                   .select = select.data,
                   .values = fetch_values(&grounding->action, path, error)},
        .grounding = grounding,
    };
    if (!fetch->lookup.values)
        return false;
    fetch->request.bind.result_formats = grounding->request->bind.result_formats;
    pool_submit(pool, &fetch->request);
    return true;
}

static bool may_fetch(const struct caller *caller, struct error *error)
{
    if (!caller->user->sql)
        return error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may not call ground.fetch",
                         caller->user->name);
    if (caller->source && (caller->source->adapter->capabilities & ADAPTER_RECORDS))
        return true;
    error_set(error, SQLSTATE_UNSUPPORTED, "cannot fetch records from this database");
    return error_hint(error, "Connect with the name of an HTTP or MCP source as the database.");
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
        (fetches && !may_fetch(grounding->caller, error)))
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
        return NULL;
    *grounding = (struct grounding){.worker = worker, .caller = caller, .request = request};
    if (!start(grounding, &error)) {
        message_put_error(replies(grounding), SEVERITY_ERROR, &error);
        end_soon(grounding);
    }
    return grounding;
}

void grounding_abandon(struct grounding *grounding)
{
    grounding->request = NULL;
    stop_work(grounding);
    end_soon(grounding);
}
